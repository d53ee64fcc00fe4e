//! The checks of an untyped message that need more than its window.

use super::context::ExecutionContext;
use super::space::Region;
use crate::machine::bits::lanes_in;
use crate::machine::fault::{Fault, PARTIAL_SUB_GROUP, Reach};
use crate::machine::ir::{Instruction, Untyped};
use crate::machine::registers::{ENABLED, PARKED};

impl ExecutionContext<'_, '_> {
    #[inline(always)]
    pub fn check_usage(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
        region: Region,
    ) {
        if message.is_block && self.thread.frame.registers.read::<u32>(PARKED) != 0 {
            self.check_divergent_block(instruction, message, region);
        }
        if !self.launch.table_accesses.is_empty() {
            self.check_variable(instruction, message, lanes);
        }
    }

    /// A sub-group's block load or store needs all of its work-items.
    #[cold]
    fn check_divergent_block(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        region: Region,
    ) {
        let registers = &self.thread.frame.registers;
        let [enabled, absent] = [ENABLED, PARKED].map(|offset| registers.read::<u32>(offset));
        // A call saves whole registers on the stack.
        let is_private = || {
            let (address, lookup) =
                (message.get_address(0, registers), self.get_lookup(&message.hint));
            let window = region.find_global_window(address, lookup);
            window.and_then(|window| window.allocation).is_some_and(|it| !it.initialised)
        };
        if enabled != 0
            && self.launch.dispatch.has_work_item_lanes
            && self.thread.translation.is_sub_group_block(self.thread.pc - 1)
            && !is_private()
        {
            self.report(instruction, PARTIAL_SUB_GROUP, || {
                Fault::partial_block(message.get_kind(), enabled, absent)
            });
        }
    }

    #[inline(never)]
    fn check_variable(&mut self, instruction: &Instruction, message: &Untyped, lanes: u32) {
        let access = self.launch.find_table_access(self.thread.translation, self.thread.pc - 1);
        let Some((access, variable)) = access.and_then(|it| Some((it, it.variable.as_ref()?)))
        else {
            return;
        };
        let reaches = lanes_in(lanes).map(|lane| Reach {
            kind: message.get_kind(),
            lane,
            address: message.get_address(lane, &self.thread.frame.registers),
            size: message.get_span(),
        });
        // The message itself reports what is outside the segment.
        let segment = access.segment.buffer.extent();
        variable.record_access(
            self.site(instruction),
            reaches.filter(|it| segment.contains(&it.address)),
        );
    }
}
