//! Lowers decoded instructions to a function, and divides that into blocks.

use std::sync::OnceLock;

use super::builder::Builder;
use super::decode::Code;
use super::sendg::mark_argument_loads;
use crate::Arch;
use crate::host::Simd;
use crate::isa::{self, Alu, Location, Operation, Register, Source, SyncFunction, Value};
use crate::machine::dpas::{self, Run};
use crate::machine::ir::{
    Action, BarrierNumber, Branch, DpasInstruction, Effect, ExecutionMask, Function, IndirectSend,
    Instruction, Message, Op, Slot, Space,
};
use crate::machine::registers;
use crate::machine::unsupported::Feature;

/// The most instructions in a block, which bounds the time to compile one segment.
const MAX_BLOCK_LENGTH: usize = 192;

/// The function of `code`, which starts at the address `entry`. `get_slot` gives the slot for the
/// lanes that wait at an address.
pub fn lower_function(
    code: &Code,
    entry: u64,
    arch: Arch,
    simd: Simd,
    mut get_slot: impl FnMut(u64) -> Slot,
) -> Function {
    let mut lowerer = Lowerer { code, arch, simd, ops: Vec::with_capacity(2 * code.len()) };
    let wide = lowerer.find_wide_accumulators().into_iter().enumerate();
    let mut instructions =
        Vec::from_iter(wide.map(|(index, wide)| lowerer.lower_instruction(index, wide)));
    lowerer.join_dpas(&mut instructions);

    let entry = code.partition_point(|instruction| instruction.0 < entry);
    if arch.is_xe3p() {
        mark_argument_loads(&mut instructions[entry..], &lowerer.ops);
    }
    let (mut starts_block, mut has_loop, mut slot_count) = (vec![false; code.len() + 1], false, 0);
    (starts_block[entry], starts_block[code.len()]) = (true, true);
    for index in 0..instructions.len() {
        match &instructions[index].action {
            Action::Branch(branch) => {
                has_loop |= branch.is_backward;
                branch
                    .get_targets(index)
                    .into_iter()
                    .for_each(|target| starts_block[target] = true);
                if let Some(resume) = branch.get_resume_index(index) {
                    let slot = get_slot(code[resume].0);
                    (starts_block[resume], instructions[resume].slot) = (true, Some(slot));
                    slot_count = slot_count.max(slot.0 + 1);
                }
            }
            Action::Send(Message::End) | Action::Unsupported(_) => starts_block[index + 1] = true,
            _ => {}
        }
    }
    let (mut block_end, mut stop) = (0, (0, 0));
    for (index, instruction) in instructions.iter_mut().enumerate().rev() {
        let ends_block = starts_block[index + 1] || block_end - index > MAX_BLOCK_LENGTH;
        if ends_block {
            block_end = index + 1;
        }
        if ends_block || !instruction.action.is_idle() {
            stop = (index as u32, instruction.ops.end);
        }
        (instruction.block_end, (instruction.stop, instruction.stop_ops)) =
            (block_end as u32, stop);
    }
    let may_synchronize = instructions.iter().any(|instruction| match &instruction.action {
        Action::Send(Message::Untyped(message)) => {
            matches!(message.effect, Effect::Atomic(_)) && message.space != Space::Local
        }
        Action::Send(message) => matches!(
            message,
            Message::Fence { reaches_other_groups: true, .. } | Message::Indirect(_)
        ),
        Action::Branch(branch) => !branch.is_local(),
        _ => false,
    });
    Function { instructions, ops: lowerer.ops, entry, has_loop, may_synchronize, slot_count }
}

struct Lowerer<'a> {
    code: &'a Code,
    arch: Arch,
    simd: Simd,
    ops: Vec<Op>,
}

impl Lowerer<'_> {
    /// For each instruction, whether a `mach` may yet continue from what it leaves in the accumulator.
    fn find_wide_accumulators(&self) -> Vec<bool> {
        let (mut awaited, mut wide) = (0u64, vec![false; self.code.len()]);
        for (wide, (_, instruction)) in wide.iter_mut().zip(self.code).rev() {
            *wide = awaited != 0;
            if let Ok(isa::Instruction { operation: Operation::Alu(alu), .. }) = instruction
                && let Location::Direct { byte, .. } = alu.destination.location
            {
                match alu.function {
                    isa::Function::Mach => awaited |= 1 << (byte % 64),
                    isa::Function::Macl => awaited &= !(1 << (byte % 64)),
                    _ => {}
                }
            }
        }
        wide
    }

    fn lower_instruction(&mut self, index: usize, wide: bool) -> Instruction {
        let first = self.ops.len();
        let (mask, action) = self.lower_action(index, wide).unwrap_or_else(|feature| {
            self.ops.truncate(first);
            (ExecutionMask::always(1), Action::Unsupported(feature.into()))
        });
        let (address, ops) = (self.code[index].0, first as u32..self.ops.len() as u32);
        Instruction { address, ops, stop: 0, stop_ops: 0, block_end: 0, mask, action, slot: None }
    }

    fn lower_action(
        &mut self,
        index: usize,
        wide: bool,
    ) -> Result<(ExecutionMask, Action), Feature> {
        let (address, instruction) = &self.code[index];
        let instruction = instruction.as_ref().map_err(|error| Feature::Encoding(error.clone()))?;
        let end = address.wrapping_add(instruction.size.into());
        let ends = matches!(instruction.operation, Operation::Send(send) if send.end_of_thread);
        if instruction.operation == Operation::Illegal {
            return Err(Feature::IllegalOpcode);
        } else if !ends && self.code.get(index + 1).is_none_or(|next| next.0 != end) {
            return Err(Feature::OverlappingInstruction);
        } else if u32::from(instruction.channel_offset) + u32::from(instruction.width) > 32 {
            return Err(Feature::Channels {
                offset: instruction.channel_offset,
                size: instruction.width,
            });
        }
        let mut builder = Builder::new(&mut self.ops, instruction, self.arch);
        let action = match &instruction.operation {
            Operation::Alu(alu) => {
                builder.lower(instruction, alu, wide)?;
                return Ok((
                    ExecutionMask::always(1),
                    if reads_clock(alu) { Action::UpdateTimestamp } else { Action::None },
                ));
            }
            Operation::Dpas(dpas) => {
                dpas::validate_for(dpas, self.arch)?;
                Action::Dpas(Box::new(DpasInstruction {
                    dpas: *dpas,
                    alone: OnceLock::new(),
                    run: None,
                }))
            }
            Operation::Send(send) => Action::Send(Message::lower(
                IndirectSend::new(*send, instruction, self.arch),
                &mut builder,
            )?),
            Operation::Branch(branch) => {
                Action::Branch(Branch::lower(branch, instruction, index, self.code)?)
            }
            Operation::Sync(SyncFunction::Bar, operand) => {
                Action::Wait(lower_barrier_number(*operand)?)
            }
            Operation::Sync(SyncFunction::Host, _) => return Err(Feature::SyncHost),
            Operation::Sync(..) | Operation::Nop | Operation::Illegal => {
                return Ok((ExecutionMask::always(1), Action::None));
            }
        };
        Ok((builder.lower_mask(instruction), action))
    }

    /// Gives the first of each run of `dpas`, with only waits between them, a plan for them all.
    fn join_dpas(&self, instructions: &mut [Instruction]) {
        let mut first = 0;
        while first < instructions.len() {
            let (mut all, mut last) = (Vec::new(), first);
            for (index, instruction) in instructions.iter().enumerate().skip(first) {
                match &instruction.action {
                    _ if index > first && (all.is_empty() || !instruction.ops.is_empty()) => break,
                    Action::Dpas(dpas) if instruction.mask == instructions[first].mask => {
                        all.push(dpas.dpas);
                        last = index;
                    }
                    Action::None => {}
                    _ => break,
                }
            }
            if let Action::Dpas(dpas) = &mut instructions[first].action {
                dpas.run = Run::bind(self.simd, &all).ok().map(|run| (run, all.len() as u32, last));
            }
            first = last + 1;
        }
    }
}

fn reads_clock(alu: &Alu) -> bool {
    let is_clock = |source: &Source| {
        matches!(
            source.value,
            Value::Registers(Location::Direct { register: Register::Timestamp, .. }, _)
        )
    };
    alu.sources.iter().any(is_clock)
}

fn lower_barrier_number(operand: Option<Source>) -> Result<BarrierNumber, Feature> {
    Ok(match operand.map(|operand| operand.value) {
        None | Some(Value::Registers(Location::Direct { register: Register::Null, .. }, _)) => {
            BarrierNumber::Constant(0)
        }
        Some(Value::Immediate(number)) => BarrierNumber::Constant(number as u8),
        Some(Value::Registers(location, _)) => {
            BarrierNumber::Register(registers::locate(location, 1)?)
        }
    })
}
