//! A quick test of the local accesses between two barriers. A phase that passes it has no race, and
//! happens before all that follows, so the detector needs no history of it.

use super::history::{get_byte_mask, split_range};

use crate::machine::{Batch, BatchEnd, Entry, EntryKind, LINE_BYTES};

/// The bytes of one line that the phase has accessed, for loads, stores and atomics.
#[derive(Clone, Default)]
struct LineUse {
    /// By earlier threads, and by the thread of `message`.
    others: [u64; 3],
    own: [u64; 3],
    /// The latest message to access the line, and its bytes.
    message: u64,
    message_bytes: u64,
}

#[derive(Default)]
pub struct PhaseFilter {
    lines: Vec<LineUse>,
    /// Numbers the messages of all phases, so that no line needs clearing.
    message: u64,
    /// The last message before this phase, and before this thread.
    phase_start: u64,
    thread_start: u64,
}

impl PhaseFilter {
    /// Whether no two threads conflict in `batch`, no two lanes store one byte, and a barrier after
    /// it orders every access. Local memory has `local_bytes`.
    #[inline]
    pub fn is_race_free(&mut self, batch: &Batch, local_bytes: usize) -> bool {
        let may_conflict = batch.has_local(EntryKind::Store)
            || batch.has_local(EntryKind::Atomic) && batch.has_local(EntryKind::Load);
        if !may_conflict {
            return true;
        }
        self.lines.resize(local_bytes.div_ceil(LINE_BYTES), LineUse::default());
        self.phase_start = self.message;
        batch.get_threads().all(|thread| {
            self.thread_start = self.message;
            let (mut conflicts, mut is_unfenced) = (0, false);
            for entry in thread.get_entries().filter(|entry| entry.header.is_local()) {
                match entry.header.kind() {
                    EntryKind::Fence => is_unfenced = false,
                    kind => {
                        is_unfenced |= kind == EntryKind::Store;
                        conflicts |= self.add_entry(entry);
                    }
                }
            }
            conflicts == 0 && !(is_unfenced && batch.end == BatchEnd::Barrier)
        })
    }

    /// Gives a mask that is not zero if the access of `entry` conflicts.
    #[inline(always)]
    fn add_entry(&mut self, entry: Entry) -> u64 {
        let (header, kind, len) = (entry.header, entry.header.kind(), entry.header.byte_count());
        self.message += u64::from(!header.is_continuation());
        // Lanes in one line are added together.
        let (mut conflicts, mut repeats, mut line, mut bytes) = (0, 0, 0, 0);
        let lane_bytes = u64::MAX >> (LINE_BYTES - len.clamp(1, LINE_BYTES));
        entry.visit_addresses(
            #[inline(always)]
            |_, offset| {
                let (offset, start) = (offset as usize, offset as usize % LINE_BYTES);
                if start + len > LINE_BYTES {
                    for (index, part) in split_range(offset..offset + len, LINE_BYTES) {
                        conflicts |= self.add_line(index, kind, get_byte_mask(&part));
                    }
                    return;
                } else if offset / LINE_BYTES != line && bytes != 0 {
                    conflicts |= self.add_line(line, kind, std::mem::take(&mut bytes));
                }
                repeats |= bytes & lane_bytes << start;
                (line, bytes) = (offset / LINE_BYTES, bytes | lane_bytes << start);
            },
        );
        if bytes != 0 {
            conflicts |= self.add_line(line, kind, bytes);
        }
        conflicts | if kind == EntryKind::Store { repeats } else { 0 }
    }

    /// Gives those of `bytes` that conflict.
    #[inline(always)]
    fn add_line(&mut self, index: usize, kind: EntryKind, bytes: u64) -> u64 {
        let line = &mut self.lines[index];
        if line.message <= self.thread_start {
            let kept = if line.message > self.phase_start { u64::MAX } else { 0 };
            line.others = std::array::from_fn(|kind| (line.others[kind] | line.own[kind]) & kept);
            line.own = [0; 3];
        }
        let [loads, stores, atomics] = line.others;
        let earlier_lanes = if line.message == self.message { line.message_bytes } else { 0 };
        (line.message, line.message_bytes) = (self.message, earlier_lanes | bytes);
        line.own[kind as usize % 3] |= bytes;
        bytes
            & match kind {
                EntryKind::Load => stores | atomics,
                EntryKind::Store => stores | atomics | loads | earlier_lanes,
                _ => stores | loads,
            }
    }
}
