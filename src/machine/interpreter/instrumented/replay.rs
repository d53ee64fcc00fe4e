//! Messages in a [`Replay`]: racing bytes become undefined, and global memory stays as it is.

use crate::block::{Access, Operation};
use crate::machine::interpreter::context::ExecutionContext;
use crate::machine::interpreter::space::Region;
use crate::machine::ir::{Block, Effect, Instruction, Untyped};
use crate::machine::memory::Allocation;
use crate::machine::registers::GENERAL_END;
use crate::machine::replay::Replay;
use crate::machine::shadow::{Origin, Shadow};
use crate::machine::state::AccessSegment;

impl ExecutionContext<'_, '_> {
    /// Gives whether the message may run.
    pub(super) fn replay_untyped(
        &mut self,
        replay: &Replay,
        (instruction, message): (&Instruction, &Untyped),
        region: Region,
        segments: &[AccessSegment],
    ) -> bool {
        if matches!(message.effect, Effect::Load | Effect::Prefetch) {
            let Some(response) = message.response else { return true };
            for &segment in segments.iter().filter(|_| region != Region::Scratch) {
                let register = response + segment.register;
                self.mark_racing_bytes(replay, instruction, AccessSegment { register, ..segment });
            }
            return true;
        }
        let is_global =
            |segment: &AccessSegment| segment.allocation.is_some_and(|it| it.initialised);
        let is_dropped = segments.is_empty() || segments.iter().any(is_global);
        // The response of an atomic that does not run is not known.
        if is_dropped && message.response.is_some() {
            replay.assume_use();
        }
        !is_dropped
    }

    pub(super) fn replay_block(
        &mut self,
        replay: &Replay,
        (instruction, block): (&Instruction, &Block),
        access: &Access,
        allocation: &Allocation,
    ) {
        let len = block.message.element.bytes() as usize;
        for element in access.elements().filter(|_| block.message.op == Operation::Load) {
            let register = block.data + element.register_byte;
            if let Some(address) = element.address.filter(|it| allocation.extent().contains(it))
                && register < GENERAL_END
            {
                let offset = (address - allocation.address) as usize;
                let segment = AccessSegment { allocation: Some(allocation), offset, len, register };
                self.mark_racing_bytes(replay, instruction, segment);
            }
        }
    }

    /// Here the `register` of `segment` counts from the start of the register file.
    fn mark_racing_bytes(
        &mut self,
        replay: &Replay,
        instruction: &Instruction,
        segment: AccessSegment,
    ) {
        let (site, allocation) = (self.site(instruction), segment.allocation.map(|it| it.address));
        for distance in replay.record_load(site, allocation, segment.offset, segment.len) {
            let (byte, origin) =
                (segment.register + distance, self.group.origins.add(Origin::Race(site)));
            self.thread.shadow.get_or_insert_with(Shadow::new).mark(byte..byte + 1, origin);
        }
    }
}
