//! The register bytes that instructions read and write.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::OnceLock;

use super::byte_set::RegisterByteSet;
use super::provenance::Provenance;
use crate::arch::REGISTER_BYTES;
use crate::block::Operation;
use crate::machine::bits::lanes_in;
use crate::machine::dpas;
use crate::machine::ir::{
    Action, Addresses, BarrierNumber, BranchKind, Destination, Effect, ExecutionMask, Function,
    Instruction, Message, Op, OpKind,
};
use crate::machine::registers::{ADDRESS, CONTROL, EVERY_LANE, GENERAL_END, SCALAR};
use crate::machine::semantics::{Kernel, Role, ShadowRule, get_kernel};

/// What an operation or an action may read and may write.
#[derive(Default)]
pub struct DefUse {
    pub reads: RegisterByteSet,
    pub writes: RegisterByteSet,
    /// No predicate or run-time address decides whether `writes` are written.
    pub overwrites: bool,
    /// The lanes of the execution mask that decide it too.
    pub lanes: u32,
    /// What it reads can change memory or the thread's path.
    pub has_side_effects: bool,
}

impl DefUse {
    fn under(mask: &ExecutionMask) -> Self {
        let flags = usize::from(mask.flags);
        let overwrites = flags == EVERY_LANE;
        let len = if overwrites { 0 } else { mask.all.ilog2() as usize / 8 + 1 };
        let lanes = if mask.is_masked() { mask.all << mask.channel } else { 0 };
        Self {
            reads: RegisterByteSet::of(flags..flags + len),
            overwrites,
            lanes,
            ..Self::default()
        }
    }

    fn of_op(op: &Op) -> Self {
        let mut def_use = Self::under(&op.mask);
        for lane in lanes_in(op.mask.all) {
            let output = op.output.get_cell(lane);
            let (access, packed, spread) = match op.kind {
                OpKind::Lanewise(computation) => {
                    let kernel =
                        get_kernel(computation).expect("every lowered computation has a kernel");
                    for (nth, input) in op.inputs.iter().enumerate().take(kernel.inputs) {
                        let needed = input
                            .get_cell(lane)
                            .enumerate()
                            .filter(|&(byte, _)| is_input_byte_used(op, kernel, nth, byte));
                        needed.for_each(|(_, at)| def_use.reads.insert(at..at + 1));
                    }
                    let flag = usize::from(op.output.offset) + lane / 8;
                    def_use.writes.insert(if kernel.traits.role == Role::Test {
                        flag..flag + 1
                    } else {
                        output
                    });
                    def_use.overwrites |= kernel.traits.role == Role::Select;
                    continue;
                }
                OpKind::Gather(access) => (access, &mut def_use.writes, &mut def_use.reads),
                OpKind::Scatter(access) => (access, &mut def_use.reads, &mut def_use.writes),
            };
            packed.insert(output);
            let at = access.get_direct_offset(lane);
            spread.insert(if access.address_word.is_some() {
                0..GENERAL_END
            } else {
                at..at + usize::from(access.size)
            });
            if access.address_word.is_some() {
                def_use.reads.insert(ADDRESS..SCALAR);
                def_use.overwrites &= matches!(op.kind, OpKind::Gather(_));
            }
        }
        def_use
    }

    fn of_action(action: &Action, mask: &ExecutionMask) -> Self {
        let mut def_use = Self { has_side_effects: true, ..Self::under(mask) };
        let Self { reads, writes, .. } = &mut def_use;
        match action {
            Action::Branch(branch) => match branch.kind {
                BranchKind::Jump(Destination::Register { offset, .. }) => {
                    reads.insert(offset..offset + 4)
                }
                // A callee, or the caller, can read any register.
                BranchKind::Call { .. } | BranchKind::Return { .. } => reads.insert(0..CONTROL),
                _ => {}
            },
            Action::Dpas(instruction) => {
                let dpas::Footprint { a, b, c, d } = dpas::footprint(&instruction.dpas);
                [a, b, c]
                    .into_iter()
                    .chain(dpas::list_scale_ranges(&instruction.dpas))
                    .for_each(|operand| reads.insert(operand));
                writes.insert(d);
                def_use.has_side_effects = false;
            }
            Action::Send(Message::Block(block)) => {
                reads.insert(block.payload..block.payload + 32);
                let data = block.data
                    ..block.data
                        + usize::from(block.message.registers.unwrap_or(0)) * REGISTER_BYTES;
                if block.message.op == Operation::Store {
                    reads.insert(data)
                } else {
                    writes.insert(data)
                }
            }
            Action::Send(Message::Untyped(message)) => {
                let all = if message.is_block { 1 } else { mask.all };
                match message.addresses {
                    Addresses::PerLane(at) => {
                        reads.insert(at..at + all.count_ones() as usize * message.address_bytes)
                    }
                    Addresses::Strided(at) => reads.insert(at..at + 12),
                    Addresses::Consecutive => {}
                }
                for (_, at) in lanes_in(all).flat_map(|lane| message.get_elements(lane)) {
                    let operands = match message.effect {
                        Effect::Store => 1,
                        Effect::Atomic(atomic) => atomic.operands(),
                        _ => 0,
                    };
                    for start in (0..operands).map(|nth| message.data + at + nth * message.stride) {
                        reads.insert(start..start + message.size);
                    }
                    if let Some(response) = message.response {
                        writes.insert(response + at..response + at + message.cell);
                    }
                }
            }
            Action::Send(Message::Image(image)) => {
                image.list_inputs().for_each(|register| reads.insert(register));
                reads.insert(ADDRESS..SCALAR);
                writes.insert(image.response.clone());
                def_use.overwrites = false;
            }
            Action::Send(Message::Indirect(_)) => reads.insert(0..CONTROL),
            Action::Send(Message::Signal(at)) => reads.insert(at + 8..at + 12),
            Action::Wait(BarrierNumber::Register(at)) => reads.insert(*at..at + 1),
            _ => {}
        }
        def_use
    }
}

/// Whether byte `byte` of an operation's `nth` input can change its result.
pub fn is_input_byte_used(op: &Op, kernel: &Kernel, nth: usize, byte: usize) -> bool {
    let others_constant =
        (0..kernel.inputs).all(|other| other == nth || op.inputs[other].size == 0);
    match kernel.traits.shadow_rule {
        ShadowRule::Carry => byte < usize::from(op.output.size),
        ShadowRule::Bitwise if others_constant && nth == 0 && kernel.traits.role == Role::Map => {
            let result = |cell: u64| {
                kernel.evaluate(op, [cell, 0, 0], false) << (64 - 8 * u32::from(op.output.size))
            };
            result(0) != result(0xff << (8 * byte))
        }
        _ => true,
    }
}

/// A function, with the results of the analyses that checks ask for.
pub struct AnalyzedFunction {
    function: Function,
    provenance: Provenance,
    pub(super) results: Vec<InstructionResults>,
    pub(super) table_accesses: OnceLock<BTreeMap<usize, Option<i64>>>,
}

/// Each is computed when it is first needed.
#[derive(Default)]
pub(super) struct InstructionResults {
    def_uses: OnceLock<Vec<DefUse>>,
    pub unused_bytes: OnceLock<RegisterByteSet>,
    pub is_flag: OnceLock<bool>,
    pub is_sub_group_block: OnceLock<bool>,
    pub incremented_load: OnceLock<Option<usize>>,
    pub written_back_load: OnceLock<Option<usize>>,
}

impl Deref for AnalyzedFunction {
    type Target = Function;

    #[inline(always)]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl AnalyzedFunction {
    pub fn new(function: Function) -> Self {
        let results = function.instructions.iter().map(|_| InstructionResults::default()).collect();
        Self {
            provenance: Provenance::new(&function),
            function,
            results,
            table_accesses: OnceLock::new(),
        }
    }

    #[inline(always)]
    pub fn get_provenance(&self) -> &Provenance {
        &self.provenance
    }

    /// What each of an instruction's operations reads and writes, and then its action.
    pub fn get_def_uses(&self, index: usize) -> &[DefUse] {
        let Instruction { action, mask, .. } = &self.instructions[index];
        self.results[index].def_uses.get_or_init(|| {
            let ops = self.get_ops(index).iter().map(DefUse::of_op);
            ops.chain([DefUse::of_action(action, mask)]).collect()
        })
    }

    pub fn get_action_def_use(&self, index: usize) -> &DefUse {
        self.get_def_uses(index).last().expect("every instruction has an action")
    }
}
