//! Executes an instruction's action, once its operations have run.

use super::context::{ExecutionContext, Suspension};
use crate::machine::fault::{Fault, STEP_LIMIT};
use crate::machine::ir::{Action, BarrierNumber, Instruction};
use crate::machine::observer::Event;
use crate::machine::registers::TIMESTAMP;

/// Reads that found nothing new, after which a thread ends its time slice early.
pub const MAX_POLL_COUNT: u32 = 16;
/// The `dpas` after which a thread lets the rest of its group catch up. They load the same tiles,
/// which are then still in the host's cache.
const DPAS_YIELD_INTERVAL: u32 = 64;
/// Threads that share a barrier advance together, so the time to reach the step limit grows with
/// the group's size. Their barrier signals therefore have a common limit: the step limit divided by
/// this, and at least its value for the default step limit.
const STEPS_PER_SIGNAL: u64 = 16;
const MIN_SIGNAL_LIMIT: u64 = (1 << 32) / STEPS_PER_SIGNAL;

impl<'a> ExecutionContext<'a, '_> {
    #[inline(never)]
    pub fn execute_action_out_of_line(
        &mut self,
        instruction: &'a Instruction,
        deadline: u64,
    ) -> Result<(), Suspension> {
        self.execute_action(instruction, deadline)
    }

    /// The thread is already past `instruction`.
    #[inline(always)]
    pub fn execute_action(
        &mut self,
        instruction: &'a Instruction,
        deadline: u64,
    ) -> Result<(), Suspension> {
        match &instruction.action {
            Action::None => {}
            Action::Send(message) => return self.send(instruction, message),
            Action::Dpas(dpas) => {
                self.thread.dpas_since_yield += self.run_dpas(instruction, dpas);
                if self.thread.dpas_since_yield >= DPAS_YIELD_INTERVAL {
                    self.thread.dpas_since_yield = 0;
                    // A trace is easier to read a thread at a time.
                    if self.group.events.can_be_logged() {
                        return Err(Suspension::DpasYield);
                    }
                }
            }
            Action::Branch(branch) => {
                if self.group.events.basic_block_end() {
                    self.take_observed_branch(instruction, branch)?;
                } else {
                    self.take_branch(instruction, branch)?;
                }
                if branch.is_backward
                    && (self.thread.frame.instruction_count > deadline
                        || self.thread.polls > MAX_POLL_COUNT)
                {
                    return Err(self.end_time_slice(instruction));
                }
            }
            Action::Wait(number) => return self.wait_for_barrier(instruction, *number),
            Action::UpdateTimestamp => {
                let frame = &mut self.thread.frame;
                frame.registers.write(TIMESTAMP, &frame.instruction_count);
            }
            Action::Unsupported(feature) => {
                return Err(self.refuse(instruction, (**feature).clone()));
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn wait_for_barrier(
        &mut self,
        instruction: &Instruction,
        number: BarrierNumber,
    ) -> Result<(), Suspension> {
        let thread = &mut *self.thread;
        let number = usize::from(match number {
            BarrierNumber::Constant(number) => number,
            BarrierNumber::Register(offset) => thread.frame.registers.read(offset),
        }) % 32;
        if instruction.mask.get_predicate(&thread.frame.registers) & 1 != 0
            && self.group.barriers.holds(thread.number, number)
        {
            thread.waiting = Some(number);
            return Err(Suspension::AtBarrier);
        }
        self.emit_event(instruction, &Event::Passed { barrier: number });
        Ok(())
    }

    #[cold]
    fn end_time_slice(&mut self, instruction: &Instruction) -> Suspension {
        let (count, limit) = (self.thread.frame.instruction_count, self.launch.options.step_limit);
        self.launch.optimize_if_hot(self.thread.translation, || count);
        let signal_limit = (limit / STEPS_PER_SIGNAL).max(MIN_SIGNAL_LIMIT);
        if self.group.signal_count > signal_limit {
            self.report(instruction, STEP_LIMIT, || Fault::barrier_step_limit(signal_limit));
            return Suspension::Abort;
        } else if count > limit {
            self.report(instruction, STEP_LIMIT, || Fault::step_limit(limit));
            return Suspension::Abort;
        }
        self.thread.slice_start = count;
        Suspension::Yielded { polling: std::mem::take(&mut self.thread.polls) > MAX_POLL_COUNT }
    }
}
