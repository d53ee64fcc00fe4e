//! Tells a sub-group's block load or store, which has an element for each work-item, from the
//! compiler's accesses of uniform vectors. The messages are the same, but not the uses of their data.

use super::def_use::AnalyzedFunction;
use crate::machine::ir::{Action, Effect, Message, Op};

/// The most instructions between a block message and the one that shares its data.
const MAX_DISTANCE: usize = 256;
/// A byte for each work-item of the smallest sub-group.
const MIN_BLOCK_BYTES: usize = 16;

impl AnalyzedFunction {
    /// Whether the instruction at `index` is such a block message, in a function whose lanes can diverge.
    #[inline]
    pub fn is_sub_group_block(&self, index: usize) -> bool {
        let Some(message) = self.get_shared_access(index) else { return false };
        let is_candidate = self.slot_count > 0
            && message.is_block
            && message.get_span() >= MIN_BLOCK_BYTES
            && !message.space.is_payload();
        is_candidate
            && *self.results[index].is_sub_group_block.get_or_init(|| match message.effect {
                Effect::Load => self.is_read_by_lanes(index),
                Effect::Store => self.is_written_by_lanes(index, message.data),
                _ => false,
            })
    }

    /// Whether each lane of some instruction reads its own part of what `load` fetches.
    fn is_read_by_lanes(&self, load: usize) -> bool {
        let mut data = self.get_action_def_use(load).writes.clone();
        for index in (load + 1..self.instructions.len()).take(MAX_DISTANCE) {
            let reads_by_lane = |op: &Op| {
                let mut vectors = op.inputs.iter().filter(|it| it.size != 0 && it.stride != 0);
                is_per_lane(op) && vectors.any(|input| data.contains(input.offset.into()))
            };
            if self.get_ops(index).iter().any(reads_by_lane)
                || self.is_per_lane_message(index)
                    && self.get_action_def_use(index).reads.intersects(&data)
            {
                return true;
            }
            self.get_def_uses(index).iter().for_each(|def_use| data.remove(&def_use.writes));
            if data.is_empty() {
                break;
            }
        }
        false
    }

    /// Whether the instruction that writes the byte `data` for `store` does so lane by lane.
    fn is_written_by_lanes(&self, store: usize, data: usize) -> bool {
        let writes =
            |&index: &usize| self.get_def_uses(index).iter().any(|it| it.writes.contains(data));
        (store.saturating_sub(MAX_DISTANCE)..store).rfind(writes).is_some_and(|writer| {
            self.get_ops(writer).iter().any(is_per_lane) || self.is_per_lane_message(writer)
        })
    }

    fn is_per_lane_message(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        matches!(&instruction.action, Action::Send(Message::Untyped(message)) if !message.is_block)
            && instruction.mask.is_masked()
            && instruction.mask.all > 1
    }
}

fn is_per_lane(op: &Op) -> bool {
    op.mask.is_masked() && op.mask.all > 1
}
