//! Runs `dpas` on a thread's registers.

use super::context::ExecutionContext;
use crate::machine::bits::lanes_in;
use crate::machine::dpas::{self, Run};
use crate::machine::ir::{DpasInstruction, Instruction};
use crate::machine::registers::CONTROL;

impl ExecutionContext<'_, '_> {
    pub fn keeps_systolic_denormals(&self) -> bool {
        !self.launch.dispatch.arch.get_info().has_systolic_denormal_mode
            || self.thread.frame.registers.read::<u32>(CONTROL) >> 30 & 1 != 0
    }

    /// Runs a `dpas`, with those that follow it if it can. Gives their number.
    pub fn run_dpas(
        &mut self,
        instruction: &Instruction,
        dpas_instruction: &DpasInstruction,
    ) -> u32 {
        let every_lane = instruction.mask.get_enabled_lanes(&self.thread.frame.registers)
            == instruction.mask.all;
        let (Some((run, count, last)), true) = (&dpas_instruction.run, every_lane) else {
            self.run_dpas_alone(instruction, dpas_instruction);
            return 1;
        };
        if self.group.events.dpas_start() {
            self.emit_dpas_starts(*last);
        }
        let keeps_denormals = self.keeps_systolic_denormals();
        run.execute(self.thread.frame.registers.general(), keeps_denormals);
        self.thread.frame.instruction_count += (last + 1 - self.thread.pc) as u64;
        self.thread.pc = last + 1;
        self.worker.statistics.dpas += u64::from(*count);
        *count
    }

    /// One `dpas`. A disabled lane keeps its column of the destination.
    pub fn run_dpas_alone(
        &mut self,
        instruction: &Instruction,
        dpas_instruction: &DpasInstruction,
    ) {
        let enabled = instruction.mask.get_enabled_lanes(&self.thread.frame.registers);
        if enabled == 0 {
            return;
        } else if self.group.events.dpas_start() {
            self.emit_dpas_starts(self.thread.pc - 1);
        }
        let keeps_denormals = self.keeps_systolic_denormals();
        let (registers, disabled) =
            (&mut self.thread.frame.registers, instruction.mask.all & !enabled);
        let bind = || {
            Run::bind(self.launch.options.simd, &[dpas_instruction.dpas])
                .expect("it was bound before")
        };
        let (result, size) = (
            dpas::footprint(&dpas_instruction.dpas).d,
            dpas_instruction.dpas.destination.ty.bytes(),
        );
        let before = if disabled == 0 { Vec::new() } else { registers.0[result.clone()].to_vec() };
        dpas_instruction.alone.get_or_init(bind).execute(registers.general(), keeps_denormals);
        for (row, before) in before.chunks(16 * size).enumerate() {
            for at in lanes_in(disabled & 0xffff).map(|lane| lane * size) {
                registers.write(result.start + row * 16 * size + at, &before[at..at + size]);
            }
        }
        self.worker.statistics.dpas += 1;
    }
}
