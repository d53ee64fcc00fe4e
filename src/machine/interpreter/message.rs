//! Sends a message to its unit.

use std::sync::atomic::{Ordering::SeqCst, fence};

use super::context::{ExecutionContext, Suspension};
use crate::arch::REGISTER_BYTES;
use crate::isa::{SendDescriptor, SendPayload};
use crate::machine::barrier::{BARRIER_DIVERGENCE, BARRIER_MISMATCH, BARRIER_UNDECLARED, Signal};
use crate::machine::fault::Fault;
use crate::machine::ir::{IndirectSend, Instruction, Message};
use crate::machine::lower::Descriptor;
use crate::machine::observer::Event;
use crate::machine::registers::{ADDRESS, ENABLED, PARKED, SCALAR, TEMPORARIES};

impl ExecutionContext<'_, '_> {
    #[inline(always)]
    pub fn send(&mut self, instruction: &Instruction, message: &Message) -> Result<(), Suspension> {
        let lanes = instruction.mask.get_enabled_lanes(&self.thread.frame.registers);
        match message {
            Message::End => {
                let lanes = self.thread.frame.registers.read(ENABLED);
                self.emit_event(instruction, &Event::BasicBlockEnd { lanes, target: None });
                return Err(Suspension::Ended);
            }
            Message::Block(block) => return self.send_block(instruction, block, lanes),
            _ if lanes == 0 => {}
            Message::Untyped(untyped) => return self.send_untyped(instruction, untyped, lanes),
            Message::Fence { reaches_other_groups: true, .. } => fence(SeqCst),
            Message::Fence { .. } => {}
            Message::Signal(at) => {
                let signal = Signal::from(self.thread.frame.registers.read_halves(at + 8));
                let (id, count) = (signal.barrier(), self.launch.dispatch.barrier_count);
                if id >= count as usize {
                    self.report(instruction, BARRIER_UNDECLARED, || {
                        Fault::barrier_undeclared(id, count)
                    });
                }
                let [enabled, absent] =
                    [ENABLED, PARKED].map(|offset| self.thread.frame.registers.read(offset));
                if enabled != 0 && absent != 0 {
                    self.report(instruction, BARRIER_DIVERGENCE, || {
                        Fault::barrier_divergence(enabled, absent)
                    });
                }
                let (dispatch, site) = (self.launch.dispatch, self.site(instruction));
                let plain = Signal::create_plain(dispatch.threads_per_group).into_bits();
                if signal.into_bits() & Signal::PLAIN_BITS == plain
                    && let Some(other) = self.group.barriers.find_mismatch(site)
                    && dispatch.has_work_item_lanes
                {
                    self.report(instruction, BARRIER_MISMATCH, || Fault::barrier_mismatch(other));
                }
                self.group.signal_count += 1;
                let completes = self.group.barriers.signal(self.thread.number, signal);
                let (produces, consumes) = (!signal.only_consumes(), !signal.only_produces());
                self.emit_event(
                    instruction,
                    &Event::Signal { barrier: signal.barrier(), produces, consumes, completes },
                );
            }
            Message::Image(image) => return self.send_image(instruction, image, lanes),
            Message::Indirect(indirect) => return self.send_indirect(instruction, indirect),
        }
        Ok(())
    }

    #[inline(never)]
    fn send_indirect(
        &mut self,
        instruction: &Instruction,
        indirect: &IndirectSend,
    ) -> Result<(), Suspension> {
        let message = self.decode_indirect(instruction, indirect)?;
        self.send(instruction, &message)
    }

    /// Reads the descriptors in `a0`, and gathers a payload that `s0` lists into the temporaries.
    pub fn decode_indirect(
        &mut self,
        instruction: &Instruction,
        indirect: &IndirectSend,
    ) -> Result<Message, Suspension> {
        let registers = &self.thread.frame.registers;
        let [descriptor, extended] =
            [indirect.send.descriptor, indirect.send.extended].map(|descriptor| match descriptor {
                SendDescriptor::Immediate(bits) => bits,
                SendDescriptor::Sendg(_) => unreachable!("a sendg is lowered to a direct message"),
                SendDescriptor::Address(element) => {
                    registers.read(ADDRESS + 4 * usize::from(element % 16))
                }
            });
        if let SendPayload::Gather(list) = indirect.send.address {
            for index in 0..Descriptor::from(descriptor).address_registers() {
                let registers = &mut self.thread.frame.registers;
                let register =
                    registers.read::<u8>(SCALAR + (usize::from(list) + index) % REGISTER_BYTES);
                let from = usize::from(register) * REGISTER_BYTES;
                let (from, to) =
                    (from..from + REGISTER_BYTES, TEMPORARIES + index * REGISTER_BYTES);
                registers.0.copy_within(from.clone(), to);
                if let Some(shadow) = &mut self.thread.shadow {
                    shadow.copy(from.clone(), to);
                }
                self.emit_event(instruction, &Event::RegisterCopy { from, to });
            }
        }
        indirect.decode(descriptor, extended).map_err(|what| self.refuse(instruction, what))
    }
}
