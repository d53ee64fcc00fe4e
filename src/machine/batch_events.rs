//! Turns a batch of generated code's log into the events that the interpreter would have emitted.

use super::fault::AccessKind;
use super::log::{Batch, BatchEnd, BlockEnd, Entry, EntryHeader, EntryKind, ThreadLog};
use super::memory::{Allocation, Hint};
use super::observer::{AccessRange, AddressSpace, Event, EventMask, MemoryAccess};
use super::site::Site;

/// An empty vector with the allocation of `ranges`, whose elements may have another lifetime.
fn reuse_buffer<'b>(mut ranges: Vec<AccessRange>) -> Vec<AccessRange<'b>> {
    ranges.clear();
    ranges.into_iter().map(|_| unreachable!()).collect()
}

/// A `send` is never compacted.
const SEND_BYTES: u32 = 16;

impl<'a> ThreadLog<'a> {
    /// The instructions that signal the barrier at its end and wait for it.
    pub fn get_barrier(&self) -> Option<[u32; 2]> {
        self.signal.map(|signal| [signal, signal.wrapping_add(SEND_BYTES)])
    }
}

impl<'a> Batch<'a> {
    /// Emits its events of the kinds in `mask`, leaving out the entries that are not `is_selected`.
    pub fn emit_events(
        &self,
        mask: EventMask,
        is_selected: impl Fn(EntryHeader) -> bool,
        mut emit: impl FnMut(Site, &Event),
    ) {
        let has_accesses = mask.shared_access() || mask.contended_access();
        let (hint, last, mut ranges) = (Hint::default(), self.marks.len() - 1, Vec::new());
        for (nth, thread) in self.get_threads().enumerate() {
            let mut emit =
                |instruction, event: &Event| emit(self.get_site(thread.number, instruction), event);
            let mut entries = thread.get_entries();
            while let Some(entry @ Entry { header, .. }) = entries.next() {
                match header.kind() {
                    _ if header.is_continuation() || !is_selected(header) => {}
                    EntryKind::Fence if mask.synchronization() => {
                        let event =
                            Event::Fence { local: header.is_local(), reaches_other_groups: false };
                        emit(header.instruction(), &event);
                    }
                    EntryKind::Fence => {}
                    _ if has_accesses => {
                        let rest = entries.clone().take_while(|next| next.header.is_continuation());
                        let message = std::iter::once(entry).chain(rest);
                        self.emit_access(header, message, (&hint, &mut ranges), |event| {
                            emit(header.instruction(), event)
                        });
                    }
                    _ => {}
                }
            }
            for &BlockEnd { instruction, lanes, target } in
                thread.path.iter().filter(|_| mask.basic_block_end())
            {
                emit(instruction, &Event::BasicBlockEnd { lanes, target: self.get_target(target) });
            }
            if let Some(signal) = thread.signal.filter(|_| mask.synchronization()) {
                let completes = self.end == BatchEnd::Barrier && nth == last;
                emit(
                    signal,
                    &Event::Signal { barrier: 0, produces: true, consumes: true, completes },
                );
            }
        }
        for thread in
            self.get_threads().filter(|_| self.end == BatchEnd::Barrier && mask.synchronization())
        {
            if let Some([_, wait]) = thread.get_barrier() {
                emit(self.get_site(thread.number, wait), &Event::Passed { barrier: 0 });
            }
        }
    }

    /// The address of a logged [`BlockEnd::target`].
    #[inline(always)]
    pub fn get_target(&self, target: u32) -> Option<u64> {
        (target != BlockEnd::NO_TARGET).then(|| self.get_address(target))
    }

    /// Records its stores to buffers that began unwritten.
    pub(super) fn record_stores(&self) {
        let (hint, entries) =
            (Hint::default(), self.get_threads().flat_map(|thread| thread.get_entries()));
        for entry in entries.filter(|entry| entry.header.kind() == EntryKind::Store) {
            self.visit_spans(
                entry,
                &hint,
                #[inline(always)]
                |allocation, offset, _| {
                    if let Some(Allocation { written: Some(written), .. }) = allocation {
                        written.record_past_store(offset..offset + entry.header.byte_count());
                    }
                },
            );
        }
    }

    /// Visits the allocation of `entry` with the offset and the number of each of its lanes.
    #[inline(always)]
    fn visit_spans(
        &self,
        entry: Entry,
        hint: &Hint,
        mut visit: impl FnMut(Option<&'a Allocation<'a>>, usize, usize),
    ) {
        let mut allocation = None;
        entry.visit_addresses(
            #[inline(always)]
            |lane, address| {
                if allocation.is_none() && !entry.header.is_local() {
                    allocation = self.memory.find_near(address, hint);
                }
                let start = allocation.map_or(0, |allocation| allocation.address);
                visit(allocation, (address - start) as usize, lane);
            },
        );
    }

    /// Emits the access of the message that has this `header` and these `entries`. `ranges` is a buffer.
    #[inline(always)]
    fn emit_access(
        &self,
        header: EntryHeader,
        entries: impl Iterator<Item = Entry<'a>> + Clone,
        (hint, ranges): (&Hint, &mut Vec<AccessRange<'a>>),
        emit: impl FnOnce(&Event),
    ) {
        let kind = match header.kind() {
            EntryKind::Store => AccessKind::Store,
            EntryKind::Atomic => AccessKind::Atomic,
            _ => AccessKind::Load,
        };
        // The data of a lane with several dwords must be put together.
        let is_split = |entry: &Entry| {
            kind == AccessKind::Store
                && entry.header.is_scattered()
                && entry.header.byte_count() > 4
        };
        let mut packed = Vec::new();
        for entry in entries.clone().filter(is_split) {
            let arrays = entry.split_tail().1.as_chunks::<4>().0.as_chunks::<32>().0;
            (0..32).for_each(|lane| {
                arrays.iter().for_each(|array| packed.extend_from_slice(&array[lane]))
            });
        }
        let (mut parts, mut packed) = (reuse_buffer(std::mem::take(ranges)), &packed[..]);
        for entry in entries {
            let (len, data) = (entry.header.byte_count(), entry.split_tail().1);
            let data = if is_split(&entry) {
                packed.split_off(..data.len()).unwrap_or_default()
            } else {
                data
            };
            let (stride, mut first_lane, mut next_lane) = (len.max(4), 0, usize::MAX);
            let merges = kind == AccessKind::Load || kind == AccessKind::Store && len == stride;
            self.visit_spans(
                entry,
                hint,
                #[inline(always)]
                |allocation, offset, lane| {
                    let get_data = |first_lane: usize, len| {
                        data.get(first_lane * stride..first_lane * stride + len).unwrap_or_default()
                    };
                    match parts.last_mut() {
                        Some(last)
                            if lane == next_lane && last.offset + last.len == offset && merges =>
                        {
                            last.len += len;
                            last.data = get_data(first_lane, last.len);
                        }
                        _ => {
                            let (allocation, data) =
                                (allocation.map(Into::into), get_data(lane, len));
                            parts.push(AccessRange {
                                allocation,
                                offset,
                                len,
                                data,
                                is_unused: false,
                            });
                            first_lane = lane;
                        }
                    }
                    next_lane = lane + 1;
                },
            );
        }
        if !parts.is_empty() {
            emit(&Event::Access(MemoryAccess {
                kind,
                space: if header.is_local() { AddressSpace::Local } else { AddressSpace::Global },
                ranges: &parts,
                has_response: kind == AccessKind::Load,
                compares: header.compares(),
                sums_floats: false,
                is_flag: false,
            }));
        }
        *ranges = reuse_buffer(parts);
    }
}
