//! The events that actions emit themselves, in whichever loop runs the thread.

use zerocopy::FromBytes;

use super::context::{ExecutionContext, Suspension};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Action, Addresses, Branch, Instruction, Untyped};
use crate::machine::message_view::MessageView;
use crate::machine::observer::Event;
use crate::machine::operation_view::{OperationSnapshot, OperationView};
use crate::machine::registers::{ENABLED, Registers};

impl ExecutionContext<'_, '_> {
    /// Takes a branch, and emits [`Event::BasicBlockEnd`].
    #[inline(never)]
    pub fn take_observed_branch(
        &mut self,
        instruction: &Instruction,
        branch: &Branch,
    ) -> Result<(), Suspension> {
        let lanes = self.thread.frame.registers.read(ENABLED);
        let result = self.take_branch(instruction, branch);
        let target = Some(self.thread.translation.instructions[self.thread.pc].address);
        self.emit_event(instruction, &Event::BasicBlockEnd { lanes, target });
        result
    }

    /// Sends a message, and emits [`Event::Message`].
    #[inline(never)]
    pub fn send_observed_untyped(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
    ) -> Result<(), Suspension> {
        let region = self.resolve_region(message);
        // The response may overwrite the addresses.
        let mut addresses = [0; 32];
        read_addresses(message, lanes, &self.thread.frame.registers, &mut addresses);
        let first = addresses[lanes.trailing_zeros() as usize];
        let base = region.guest_address(first).wrapping_sub(first);
        addresses.iter_mut().for_each(|address| *address = address.wrapping_add(base));

        let result = self.transfer_untyped(instruction, message, lanes);
        let (site, space) = (self.site(instruction), self.get_address_space(message, region));
        let registers = &self.thread.frame.registers.0;
        let view = MessageView { lanes, addresses: &addresses, registers, message };
        self.group.emit_event(site, &Event::Message { space, view }, self.worker);
        result
    }

    /// Emits [`Event::DpasStart`] for the current instruction and each `dpas` up to index `last`.
    #[inline(never)]
    pub fn emit_dpas_starts(&mut self, last: usize) {
        for instruction in &self.thread.translation.instructions[self.thread.pc - 1..=last] {
            if let Action::Dpas(each) = &instruction.action {
                let registers = &self.thread.frame.registers.0;
                let event = Event::DpasStart { dpas: &each.dpas, registers };
                self.group.emit_event(self.site(instruction), &event, self.worker);
            }
        }
    }

    /// Runs the operations of the thread's next instruction, and emits [`Event::Operation`] for each.
    #[inline(never)]
    pub fn run_observed_operations(&mut self) {
        let (translation, index) = (self.thread.translation, self.thread.pc);
        let site = self.site(&translation.instructions[index]);
        for op in translation.get_handlers(index..index + 1) {
            let registers = &mut self.thread.frame.registers;
            if let Some(shadow) = &mut self.thread.shadow {
                shadow.propagate(op, registers, self.launch.options.simd);
            }
            let snapshot = OperationSnapshot::capture(op, registers);
            op.run(registers);
            let view = OperationView { op, snapshot: &snapshot, registers };
            self.group.emit_event(site, &Event::Operation(view), self.worker);
        }
    }
}

/// As [`Untyped::get_address`] for each of `lanes`, in vector code for the usual forms.
#[inline(always)]
fn read_addresses(message: &Untyped, lanes: u32, registers: &Registers, addresses: &mut [u64; 32]) {
    match (message.addresses, message.address_bytes) {
        (Addresses::PerLane(start), 8)
            if let Ok((stated, _)) = <[u64; 32]>::ref_from_prefix(&registers.0[start..]) =>
        {
            *addresses = stated.map(|address| address.wrapping_add_signed(message.offset.into()));
        }
        (Addresses::PerLane(start), 4)
            if let Ok((stated, _)) = <[u32; 32]>::ref_from_prefix(&registers.0[start..]) =>
        {
            *addresses = stated.map(|address| address.wrapping_add_signed(message.offset).into());
        }
        _ => {
            lanes_in(lanes).for_each(|lane| addresses[lane] = message.get_address(lane, registers))
        }
    }
}
