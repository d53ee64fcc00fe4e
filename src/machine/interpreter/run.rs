//! The run loop. It enters generated code wherever there is any, and interprets the rest.

use super::action::MAX_POLL_COUNT;
use super::context::{ExecutionContext, Suspension};
use crate::machine::analysis::Liveness;
use crate::machine::ir::{Action, Effect, Instruction, Message};
use crate::machine::jit::{CodeCache, Exit, ExitReason, Profile};
use crate::machine::log::BatchEnd;
use crate::machine::observer::Event;
use crate::machine::semantics::run_handlers;
use crate::machine::state::Thread;
use crate::machine::tier::Tier;

/// The executions of a segment that are profiled before it is compiled.
const SAMPLE_COUNT: u32 = 24;
/// The TLB entries that one entry to a segment may fill. More would mean that they evict each other.
const MAX_TLB_FILLS: u32 = 256;

impl<'a> ExecutionContext<'a, '_> {
    /// Runs the thread's time slice, of about `slice` instructions. `pending` is an exit of
    /// generated code that has not been handled yet.
    #[inline(always)]
    pub fn run(&mut self, slice: u64, mut pending: Option<Exit>) -> Suspension {
        let deadline = self.launch.options.step_limit.min(self.thread.slice_start + slice);
        self.pass_barrier();
        loop {
            let result = match (self.group.find_code(self.thread), pending.take()) {
                (Some(code), Some(exit)) => self.handle_exit(code, exit, deadline),
                (Some(code), None) => self.run_compiled(code, deadline),
                (None, _) => self.interpret_segment(None, deadline),
            };
            match result {
                Ok(()) | Err(Suspension::Instrumented) => {}
                Err(suspension) => return suspension,
            }
        }
    }

    /// Takes the thread past the barrier that it has waited at, if any.
    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        if let Some(barrier) = self.thread.waiting.take()
            && self.group.events.synchronization()
        {
            let instruction = &self.thread.translation.instructions[self.thread.pc - 1];
            self.emit_event(instruction, &Event::Passed { barrier });
        }
    }

    #[inline(always)]
    fn is_instrumented(&self) -> bool {
        self.thread.shadow.is_some() || self.group.is_instrumented()
    }

    #[inline(always)]
    fn enter_code(&mut self, code: &CodeCache, start: Exit) -> Exit {
        let before = self.thread.frame.instruction_count;
        let exit = code.run(start, &mut self.thread.frame, &mut self.worker.workspace);
        let count = self.thread.frame.instruction_count - before;
        self.worker.statistics.compiled_instructions += count;
        if let Some(log) = &mut self.worker.log
            && count > 0
        {
            log.mark_thread(&self.worker.workspace, self.thread.number, None);
            self.group.deliver_log(self.launch, self.worker, BatchEnd::Interrupted);
        }
        exit
    }

    /// Runs generated code until it returns, and then does what it has left to the run loop.
    #[inline(always)]
    fn run_compiled(
        &mut self,
        code: (&Liveness, &CodeCache),
        deadline: u64,
    ) -> Result<(), Suspension> {
        self.thread.frame.deadline = if self.thread.polls > MAX_POLL_COUNT { 0 } else { deadline };
        let exit = self.enter_code(code.1, ExitReason::NoCode.at(self.thread.pc));
        if !exit.reason().has_action() {
            return self.handle_exit(code, exit, deadline);
        }
        self.finish_instruction(exit.index(), deadline)
    }

    /// Goes on in generated code for as long as its exits need nothing that emits an event. Gives the
    /// first other one.
    #[inline(never)]
    pub fn resume_code(&mut self, code: &CodeCache, mut exit: Exit) -> Exit {
        let mut fill_count = 0;
        loop {
            let index = exit.index();
            self.thread.pc = index;
            match exit.reason() {
                ExitReason::TlbMiss
                    if fill_count < MAX_TLB_FILLS && self.fill_tlb_entry(exit) == Some(true) =>
                {
                    fill_count += 1
                }
                ExitReason::Declined
                    if matches!(
                        self.thread.translation.instructions[index].action,
                        Action::None
                    ) =>
                {
                    self.run_declined();
                    // The caller counts every instruction as compiled.
                    self.worker.statistics.compiled_instructions =
                        self.worker.statistics.compiled_instructions.wrapping_sub(1);
                }
                _ => return exit,
            }
            exit = code.run(
                ExitReason::NoCode.at(self.thread.pc),
                &mut self.thread.frame,
                &mut self.worker.workspace,
            );
        }
    }

    /// Runs the operations of the next instruction, and takes the thread past it.
    fn run_declined(&mut self) {
        if self.is_instrumented() {
            return self.run_operations_instrumented();
        }
        let Thread { translation, frame, pc, .. } = self.thread;
        run_handlers(translation.get_handlers(*pc..*pc + 1), &mut frame.registers);
        (frame.instruction_count, *pc) = (frame.instruction_count + 1, *pc + 1);
    }

    #[inline(never)]
    fn handle_exit(
        &mut self,
        (liveness, code): (&Liveness, &CodeCache),
        mut exit: Exit,
        deadline: u64,
    ) -> Result<(), Suspension> {
        let (translation, mut fill_count) = (self.thread.translation, 0);
        let compile =
            |exit, sample_count| code.compile_if_hot(exit, translation, liveness, sample_count);
        loop {
            self.thread.pc = exit.index();
            let start = match exit.reason() {
                ExitReason::End => return Err(Suspension::Ended),
                ExitReason::Action | ExitReason::Barrier => {
                    return self.finish_instruction_out_of_line(exit.index(), deadline);
                }
                ExitReason::Declined => {
                    self.run_declined();
                    return self.finish_instruction_out_of_line(exit.index(), deadline);
                }
                ExitReason::TlbMiss
                    if fill_count < MAX_TLB_FILLS && self.fill_tlb_entry(exit) == Some(true) =>
                {
                    fill_count += 1;
                    ExitReason::NoCode.at(exit.index())
                }
                ExitReason::TlbMiss | ExitReason::Interpret => {
                    self.worker.statistics.guard_failures += 1;
                    return self.interpret_segment(None, deadline);
                }
                ExitReason::NoCode if self.launch.options.tier == Tier::Compiled => {
                    code.with_profile(exit, |profile| {
                        profile.map(|profile| profile.sample_entry(&self.thread.frame.registers))
                    });
                    if !compile(exit, 1) {
                        return self.interpret_segment(None, deadline);
                    }
                    exit
                }
                ExitReason::NoCode if code.count_execution(exit) < self.launch.warm_up_count => {
                    return self.interpret_segment(None, deadline);
                }
                ExitReason::NoCode if compile(exit, SAMPLE_COUNT) => exit,
                ExitReason::NoCode => {
                    return code
                        .with_profile(exit, |profile| self.interpret_segment(profile, deadline));
                }
            };
            exit = self.enter_code(code, start);
        }
    }

    /// Interprets up to the end of the block, or to an action that generated code would leave to
    /// the run loop.
    #[inline(never)]
    fn interpret_segment(
        &mut self,
        mut profile: Option<&mut Profile>,
        deadline: u64,
    ) -> Result<(), Suspension> {
        let translation = self.thread.translation;
        if let Some(profile) = &mut profile {
            profile.sample_entry(&self.thread.frame.registers);
        }
        if self.is_instrumented() {
            return self.interpret_instrumented(profile, deadline);
        }
        loop {
            let thread = &mut *self.thread;
            let first = &translation.instructions[thread.pc];
            let (index, ops) =
                (first.stop as usize, first.ops.start as usize..first.stop_ops as usize);
            if !ops.is_empty() {
                run_handlers(&translation.handlers[ops], &mut thread.frame.registers);
            }
            thread.frame.instruction_count += (index + 1 - thread.pc) as u64;
            let instruction = &translation.instructions[index];
            let Action::Send(Message::Untyped(message)) = &instruction.action else {
                return self.finish_instruction(index, deadline);
            };
            let lanes = instruction.mask.get_enabled_lanes(&thread.frame.registers);
            if let Some(profile) = &mut profile {
                profile.sample_message(index, message, lanes, &thread.frame.registers);
            }
            thread.pc = index + 1;
            if lanes != 0 {
                self.send_untyped(instruction, message, lanes)?;
            }
            if index + 1 == first.block_end as usize
                || matches!(message.effect, Effect::Atomic(_)) && message.response.is_some()
            {
                return Ok(());
            }
        }
    }

    #[inline(never)]
    pub fn finish_instruction_out_of_line(
        &mut self,
        index: usize,
        deadline: u64,
    ) -> Result<(), Suspension> {
        self.finish_instruction(index, deadline)
    }

    /// Executes the action of the instruction at `index`, whose operations have run and which has
    /// been counted.
    #[inline(always)]
    fn finish_instruction(&mut self, index: usize, deadline: u64) -> Result<(), Suspension> {
        let instructions = &self.thread.translation.instructions;
        self.thread.pc = index + 1;
        if self.is_instrumented() {
            self.execute_action_instrumented(&instructions[index], deadline)?;
        } else {
            self.execute_action(&instructions[index], deadline)?;
        }
        // A barrier's wait usually follows its signal at once.
        if let Action::Send(Message::Signal(_)) = instructions[index].action
            && let next @ Instruction { action: Action::Wait(number), .. } =
                &instructions[index + 1]
            && next.ops.is_empty()
            && !self.visits_instructions()
        {
            self.thread.frame.instruction_count += 1;
            self.thread.pc += 1;
            self.wait_for_barrier(next, *number)?;
            // The last thread to arrive also stops, so that threads run in the order of lockstep.
            return Err(Suspension::AtBarrier);
        }
        Ok(())
    }
}
