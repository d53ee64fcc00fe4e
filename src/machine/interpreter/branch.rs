//! Takes branches, calls and returns.

use super::context::{ExecutionContext, Suspension};
use crate::machine::fault::{BAD_JUMP, Fault};
use crate::machine::ir::{Branch, BranchKind, Destination, Instruction, Slot};
use crate::machine::registers::{ENABLED, OUTSIDE_CALL, RETURNED};
use crate::machine::semantics::{
    MaskLogic, disable_lanes, reconverge_lanes, take_local_branch, widen_predicate,
};
use crate::machine::state::Thread;

impl MaskLogic for Thread<'_> {
    type Mask = u32;

    #[inline(always)]
    fn constant(&mut self, bits: u32) -> u32 {
        bits
    }

    #[inline(always)]
    fn and(&mut self, a: u32, b: u32) -> u32 {
        a & b
    }

    #[inline(always)]
    fn or(&mut self, a: u32, b: u32) -> u32 {
        a | b
    }

    #[inline(always)]
    fn not(&mut self, a: u32) -> u32 {
        !a
    }

    #[inline(always)]
    fn shift_left(&mut self, a: u32, count: u32) -> u32 {
        a << count
    }

    #[inline(always)]
    fn is_empty(&mut self, a: u32) -> u32 {
        if a == 0 { u32::MAX } else { 0 }
    }

    #[inline(always)]
    fn read_register(&mut self, offset: usize) -> u32 {
        self.frame.registers.read(offset)
    }

    #[inline(always)]
    fn write_register(&mut self, offset: usize, mask: u32) {
        self.frame.registers.write(offset, &mask);
    }

    #[inline(always)]
    fn read_waiting(&mut self, slot: Slot) -> u32 {
        self.waiting_lanes[slot.0]
    }

    #[inline(always)]
    fn write_waiting(&mut self, slot: Slot, lanes: u32) {
        self.waiting_lanes[slot.0] = lanes;
    }
}

impl ExecutionContext<'_, '_> {
    /// Takes the branch of `instruction`, which the thread is just past.
    #[inline(always)]
    pub fn take_branch(
        &mut self,
        instruction: &Instruction,
        branch: &Branch,
    ) -> Result<(), Suspension> {
        let flags = instruction.mask.get_predicate(&self.thread.frame.registers);
        if !branch.is_local() {
            return self.take_far_branch(instruction, branch, flags);
        }
        let (function, index) = (self.thread.translation, self.thread.pc - 1);
        let (cases, default) = take_local_branch(self.thread, function, branch, index, flags);
        self.thread.pc = cases.iter().find(|case| case.0 != 0).map_or(default, |case| case.1);
        Ok(())
    }

    #[inline(never)]
    fn take_far_branch(
        &mut self,
        instruction: &Instruction,
        branch: &Branch,
        flags: u32,
    ) -> Result<(), Suspension> {
        let (thread, base) = (&mut *self.thread, self.launch.dispatch.bases.instruction);
        let (function, next) = (thread.translation, thread.pc);
        let predicate = widen_predicate(thread, branch, &instruction.mask, flags);
        let (present, outside_call) =
            (thread.read_register(ENABLED) & branch.scope, thread.read_register(OUTSIDE_CALL));
        let get_offset =
            |index: usize| function.instructions[index].address.wrapping_sub(base) as u32;
        let resolve = |destination, thread: &mut Thread| match destination {
            Destination::Index(index) => get_offset(index),
            Destination::Absolute(offset) => offset,
            Destination::Register { offset, absolute: true } => thread.read_register(offset),
            Destination::Register { offset, .. } => {
                get_offset(next - 1).wrapping_add(thread.read_register(offset))
            }
        };
        let target = match branch.kind {
            BranchKind::Jump(to) if flags & 1 != 0 => resolve(to, thread),
            BranchKind::Call { to, link }
                if present & predicate != 0 || !instruction.mask.is_masked() && predicate != 0 =>
            {
                let target = resolve(to, thread);
                disable_lanes(thread, function, next, present & !predicate);
                thread.frame.registers.write(link, &[get_offset(next), !outside_call]);
                thread.write_register(OUTSIDE_CALL, !(present & predicate));
                if let Destination::Index(index) = to {
                    thread.pc = index;
                    return Ok(());
                }
                target
            }
            BranchKind::Return { link } => {
                let ([target, callers], leaving): ([u32; 2], _) =
                    (thread.frame.registers.read(link), present & predicate);
                let is_last = branch.scope & !(outside_call | leaving) == 0 && predicate != 0;
                let returned = thread.read_register(RETURNED) | leaving;
                thread.disable(leaving);
                thread.write_register(
                    OUTSIDE_CALL,
                    if is_last { !callers } else { outside_call | leaving },
                );
                let returned = thread.enable(returned, if is_last { u32::MAX } else { 0 });
                thread.write_register(RETURNED, returned);
                if is_last {
                    self.jump(instruction, base.wrapping_add(target.into()))?;
                }
                let (function, index) = (self.thread.translation, self.thread.pc);
                reconverge_lanes(self.thread, function, index, u32::MAX);
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.jump(instruction, base.wrapping_add(target.into()))
    }

    /// Goes to an address that a register gave, which may be in another function.
    fn jump(&mut self, instruction: &Instruction, address: u64) -> Result<(), Suspension> {
        let current = self.thread.translation;
        let here = current.find_index(address).map(|index| (current, index));
        let Some((translation, index)) = here.or_else(|| self.launch.find_translation(address))
        else {
            self.report(instruction, BAD_JUMP, || Fault::bad_jump(address));
            return Err(Suspension::Ended);
        };
        // What hot code calls is hot too.
        self.launch.optimize_if_hot(translation, || {
            if current.get_optimized().is_some() { u64::MAX } else { 0 }
        });
        self.thread.enter(translation, index);
        Ok(())
    }
}
