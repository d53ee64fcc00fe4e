//! The instrumented loop: one instruction at a time, for a thread that has undefined data, an
//! observer or a livelock detector.

use crate::machine::dpas;
use crate::machine::interpreter::context::{ExecutionContext, Suspension};
use crate::machine::ir::{Action, BranchKind, DpasInstruction, Effect, Instruction, Message};
use crate::machine::jit::Profile;
use crate::machine::observer::Event;
use crate::machine::registers::{ENABLED, GENERAL_END};
use crate::machine::semantics::run_handlers;
use crate::machine::shadow::{BlockSummary, Origin, Shadow};

impl<'a> ExecutionContext<'a, '_> {
    /// Interprets up to the end of the block, or to an action that generated code would leave to the run loop.
    #[inline(never)]
    pub fn interpret_instrumented(
        &mut self,
        mut profile: Option<&mut Profile>,
        deadline: u64,
    ) -> Result<(), Suspension> {
        if !self.group.shadow_memory.is_empty() {
            self.thread.shadow.get_or_insert_with(Shadow::new);
        }
        let translation = self.thread.translation;
        let (block_end, mut instrumented_count) = (translation.get_block_end(self.thread.pc), 0);
        while self.thread.pc < block_end {
            if instrumented_count == 0 {
                instrumented_count = self.run_summarized();
            }
            instrumented_count -= 1;
            let (index, instruction) = (self.thread.pc, &translation.instructions[self.thread.pc]);
            self.run_operations_instrumented();
            match &instruction.action {
                Action::None => {}
                Action::Send(Message::Untyped(message))
                    if message.response.is_none() || message.effect == Effect::Load =>
                {
                    let registers = &self.thread.frame.registers;
                    if let Some(profile) = &mut profile {
                        profile.sample_message(
                            index,
                            message,
                            instruction.mask.get_enabled_lanes(registers),
                            registers,
                        );
                    }
                    self.execute_action_instrumented(instruction, deadline)?;
                }
                action if action.is_idle() => {
                    self.execute_action_instrumented(instruction, deadline)?
                }
                _ => return self.finish_instruction_out_of_line(index, deadline),
            }
        }
        Ok(())
    }

    /// Whether something needs each instruction to be run on its own.
    #[inline(always)]
    pub fn visits_instructions(&self) -> bool {
        self.group.livelock_detector.is_some()
            || self.group.events.instruction()
            || self.group.events.operation()
    }

    /// Runs the operations of the next instruction, and takes the thread past it.
    #[inline(always)]
    pub fn run_operations_instrumented(&mut self) {
        let (translation, index) = (self.thread.translation, self.thread.pc);
        let instruction = &translation.instructions[index];
        let (site, thread) = (self.site(instruction), &mut *self.thread);
        if let Some(detector) = &mut self.group.livelock_detector {
            detector.visit(translation, index, thread.number);
        }
        if self.group.events.instruction() {
            let registers = &thread.frame.registers;
            let (lanes, registers) =
                (instruction.mask.get_enabled_lanes(registers), &registers.0[..GENERAL_END]);
            self.group.emit_event(site, &Event::Instruction { lanes, registers }, self.worker);
        }
        if self.group.events.operation() {
            self.run_observed_operations();
        } else {
            for op in translation.get_handlers(index..index + 1) {
                if let Some(shadow) = &mut thread.shadow {
                    shadow.propagate(op, &thread.frame.registers, self.launch.options.simd);
                }
                op.run(&mut thread.frame.registers);
            }
        }
        let thread = &mut *self.thread;
        thread.frame.instruction_count += 1;
        thread.pc += 1;
        if let Some(shadow) = &mut thread.shadow {
            shadow.attribute_results(|| self.group.origins.add(Origin::Register(Some(site))));
        }
    }

    /// The thread is already past `instruction`.
    #[inline(never)]
    pub fn execute_action_instrumented(
        &mut self,
        instruction: &'a Instruction,
        deadline: u64,
    ) -> Result<(), Suspension> {
        match &instruction.action {
            Action::Send(message) => return self.send_instrumented(instruction, message),
            Action::Dpas(dpas_instruction) => {
                let summary = self.thread.translation.get_summary(self.thread.pc - 1);
                if self.group.events.dpas()
                    || !summary.is_some_and(|summary| self.pass_summary(summary))
                {
                    self.run_dpas_instrumented(instruction, dpas_instruction);
                    return Ok(());
                }
            }
            Action::Branch(branch) => self.instrument_branch(instruction, branch.kind),
            _ => {}
        }
        self.execute_action_out_of_line(instruction, deadline)
    }

    /// Marks the results of `summary`, if its instructions need no instrumentation. Gives whether it did.
    #[inline(always)]
    fn pass_summary(&mut self, summary: &BlockSummary) -> bool {
        let simd = self.launch.options.simd;
        !self.visits_instructions()
            && self
                .thread
                .shadow
                .as_mut()
                .is_none_or(|shadow| shadow.pass(summary, &self.thread.frame.registers, simd))
    }

    /// Runs arithmetic at full speed for as long as its summaries pass. Gives the number of
    /// instructions that then need instrumentation.
    #[inline(always)]
    fn run_summarized(&mut self) -> usize {
        let translation = self.thread.translation;
        while let Action::None = translation.instructions[self.thread.pc].action
            && let Some(summary) = translation.get_summary(self.thread.pc)
        {
            let first = self.thread.pc;
            if !self.pass_summary(summary) {
                return summary.end - first;
            }
            run_handlers(
                translation.get_handlers(first..summary.end),
                &mut self.thread.frame.registers,
            );
            self.thread.frame.instruction_count += (summary.end - first) as u64;
            self.thread.pc = summary.end;
        }
        1
    }

    fn instrument_branch(&mut self, instruction: &Instruction, kind: BranchKind) {
        let enabled = self.thread.frame.registers.read::<u32>(ENABLED);
        let lanes = if instruction.mask.all == 1 {
            u32::from(enabled != 0)
        } else {
            enabled >> instruction.mask.channel & instruction.mask.all
        };
        self.check_flags_defined(instruction, lanes);
        if let (BranchKind::Call { link, .. }, Some(shadow)) = (kind, &mut self.thread.shadow) {
            shadow.clear(link..link + 8);
        }
    }

    fn run_dpas_instrumented(
        &mut self,
        instruction: &Instruction,
        dpas_instruction: &DpasInstruction,
    ) {
        let (dpas, footprint) = (&dpas_instruction.dpas, dpas::footprint(&dpas_instruction.dpas));
        if instruction.mask.get_enabled_lanes(&self.thread.frame.registers) == 0 {
            return;
        }
        let reader = Origin::Register(Some(self.site(instruction)));
        if let Some(shadow) = &mut self.thread.shadow {
            if [footprint.a, footprint.b, footprint.c]
                .into_iter()
                .chain(dpas::list_scale_ranges(dpas))
                .any(|operand| shadow.find(operand).is_some())
            {
                let reader = self.group.origins.add(reader);
                let origins = dpas::taint(dpas, self.thread.frame.registers.general(), |at| {
                    shadow.find(at..at + 1).map(|origin| if origin == 0 { reader } else { origin })
                });
                for (at, mark) in footprint.d.clone().zip(origins) {
                    match mark {
                        Some(origin) => shadow.mark(at..at + 1, origin),
                        None => shadow.clear(at..at + 1),
                    }
                }
            } else {
                shadow.clear(footprint.d.clone());
            }
        }
        if !self.group.events.dpas() {
            return self.run_dpas_alone(instruction, dpas_instruction);
        }
        let [a, b, c] = dpas::copy_operands(dpas, self.thread.frame.registers.general());
        self.run_dpas_alone(instruction, dpas_instruction);
        let (site, keeps_denormals) = (self.site(instruction), self.keeps_systolic_denormals());
        let event = Event::Dpas {
            dpas,
            keeps_denormals,
            a: &a,
            b: &b,
            c: &c,
            d: &self.thread.frame.registers.0[footprint.d],
        };
        self.group.emit_event(site, &event, self.worker);
    }
}
