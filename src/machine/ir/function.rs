//! Instructions, and the functions that they form.

use std::ops::Range;
use std::sync::OnceLock;

use super::branch::{Branch, Slot};
use super::message::Message;
use super::op::{ExecutionMask, Op};
use crate::isa;
use crate::machine::dpas::Run;
use crate::machine::unsupported::Feature;

/// The instructions that can be reached from one address by constant jumps, in address order.
pub struct Function {
    pub instructions: Vec<Instruction>,
    pub ops: Vec<Op>,
    /// The index of the instruction that it was decoded from.
    pub entry: usize,
    /// Whether a thread could stay in it for ever.
    pub has_loop: bool,
    /// Whether it has what work-groups need to order their accesses: an atomic or a fence of global
    /// memory, or something that may turn out to be one.
    pub may_synchronize: bool,
    /// One more than its highest [`Slot`].
    pub slot_count: usize,
}

/// One Xe instruction: some operations on registers, then an action.
pub struct Instruction {
    pub address: u64,
    /// Its own operations.
    pub ops: Range<u32>,
    /// The first instruction from here on that has an action or ends the block, and the end of that
    /// one's operations.
    pub stop: u32,
    pub stop_ops: u32,
    /// The index after its basic block.
    pub block_end: u32,
    /// The lanes that its action is for.
    pub mask: ExecutionMask,
    pub action: Action,
    /// Where lanes wait for it, if any can.
    pub slot: Option<Slot>,
}

#[repr(u8)]
pub enum Action {
    None,
    Branch(Branch),
    Dpas(Box<DpasInstruction>),
    Send(Message),
    /// `sync.bar`.
    Wait(BarrierNumber),
    /// Advances `tm0`, which the instruction has read, to the thread's count of instructions.
    UpdateTimestamp,
    Unsupported(Box<Feature>),
}

#[derive(Clone, Copy, Debug)]
pub enum BarrierNumber {
    Constant(u8),
    /// At this offset of the registers.
    Register(usize),
}

pub struct DpasInstruction {
    pub dpas: isa::Dpas,
    pub alone: OnceLock<Run>,
    /// For the first of consecutive ones: all of them, their count, and the index of the last.
    pub run: Option<(Run, u32, usize)>,
}

impl Action {
    /// Whether a thread with no observer can pass over it.
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::None | Self::Send(Message::Fence { reaches_other_groups: false, .. }))
    }
}

impl Instruction {
    pub fn get_op_indices(&self) -> Range<usize> {
        self.ops.start as usize..self.ops.end as usize
    }
}

impl Function {
    /// The indices of the operations of some instructions.
    #[inline(always)]
    pub fn get_op_indices(&self, instructions: Range<usize>) -> Range<usize> {
        self.instructions[instructions.start].ops.start as usize
            ..self.instructions[instructions.end - 1].ops.end as usize
    }

    pub fn get_ops(&self, index: usize) -> &[Op] {
        &self.ops[self.instructions[index].get_op_indices()]
    }

    pub fn get_block_end(&self, index: usize) -> usize {
        self.instructions[index].block_end as usize
    }

    /// The basic blocks, as ranges of instructions.
    pub fn get_blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let from = |start: usize| {
            (start < self.instructions.len()).then(|| start..self.get_block_end(start))
        };
        std::iter::successors(from(0), move |block| from(block.end))
    }

    pub fn find_index(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    /// The instructions that can follow the one at `index`, but for those that a register names.
    /// One may be given more than once.
    pub fn get_successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let (targets, count) = match &self.instructions[index].action {
            Action::Send(Message::End) | Action::Unsupported(_) => ([0; 3], 0),
            Action::Branch(branch) => (branch.get_targets(index), 3),
            _ => ([index + 1; 3], 1),
        };
        targets.into_iter().take(count)
    }
}
