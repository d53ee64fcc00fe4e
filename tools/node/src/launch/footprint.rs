//! The bytes of the program's buffers that a launch accesses.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use xesim::machine::{
    AccessKind, AddressSpace, Buffer, Event, EventMask, Findings, Observer, Site, Subscriber,
};

use crate::memory::{DRIVER_MEMORY, HOST_MEMORY};

/// The most ranges that one subscriber keeps. It drops later accesses.
const MAX_RANGES: usize = 1 << 16;

/// What one instruction, or one copy or fill, does to one buffer.
#[derive(Clone)]
pub struct BufferUse {
    pub buffer: Buffer,
    pub kind: AccessKind,
    /// It is an atomic or a flag, through which two kernels may synchronize.
    pub synchronizes: bool,
    /// The instruction, and a thread that ran it.
    pub site: Option<Site>,
    /// Sorted and disjoint after [`merge_ranges`](Self::merge_ranges).
    pub offsets: Vec<Range<u64>>,
}

impl BufferUse {
    /// One side of a copy, or a fill.
    pub fn from_transfer(buffer: Buffer, kind: AccessKind, offset: u64, size: u64) -> Self {
        let offsets = Vec::from_iter((size > 0).then(|| offset..offset.saturating_add(size)));
        Self { buffer, kind, synchronizes: false, site: None, offsets }
    }

    fn merge_ranges(&mut self) {
        self.offsets.sort_by_key(|range| range.start);
        self.offsets.dedup_by(|next, range| try_extend(range, next));
    }

    /// The first offset that both access.
    pub fn find_overlap(&self, other: &Self) -> Option<u64> {
        // Names are unique, while a freed buffer's address may be reused.
        (self.buffer.name == other.buffer.name).then_some(())?;
        let [mut a, mut b] = [&self.offsets[..], &other.offsets[..]];
        loop {
            let start = a.first()?.start.max(b.first()?.start);
            if start < a[0].end.min(b[0].end) {
                return Some(start);
            }
            [a, b] = [a, b].map(|all| &all[all.partition_point(|range| range.end <= start)..]);
        }
    }
}

/// Extends `range` over `next`, if that starts in it or at its end.
fn try_extend(range: &mut Range<u64>, next: &Range<u64>) -> bool {
    let is_adjacent = (range.start..=range.end).contains(&next.start);
    if is_adjacent {
        range.end = range.end.max(next.end);
    }
    is_adjacent
}

/// By the addresses of the instruction and of the allocation.
type Uses = HashMap<(u64, u64), BufferUse, RandomState>;

#[derive(Default)]
pub struct FootprintRecorder(Mutex<Uses>);

struct SlotRecorder<'a> {
    recorder: &'a FootprintRecorder,
    uses: Uses,
    range_count: usize,
}

impl FootprintRecorder {
    /// The uses, by instruction, without those of the driver's stacks and output buffers.
    pub fn into_uses(self) -> Vec<BufferUse> {
        let mut uses = Vec::from_iter(self.0.into_inner().into_values());
        uses.retain(|each| ![DRIVER_MEMORY, HOST_MEMORY].contains(&&*each.buffer.name));
        uses.sort_by_key(|each| (each.site.map(|site| site.address), each.buffer.address));
        uses.iter_mut().for_each(BufferUse::merge_ranges);
        uses
    }
}

impl Observer for FootprintRecorder {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let subscriber = SlotRecorder { recorder: self, uses: Uses::default(), range_count: 0 };
        Some((Box::new(subscriber), EventMask::new().with_shared_access(true)))
    }
}

impl Subscriber for SlotRecorder<'_> {
    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        let Event::Access(access) = event else { return };
        if access.space != AddressSpace::Global {
            return;
        }
        for ranges in access.ranges.chunk_by(|a, b| a.allocation == b.allocation) {
            let Some(allocation) = ranges[0].allocation.filter(|it| !it.is_private()) else {
                continue;
            };
            let entry = self.uses.entry((site.address, allocation.get_address()));
            let buffer_use = entry.or_insert_with(|| BufferUse {
                buffer: allocation.into(),
                kind: access.kind,
                synchronizes: access.is_flag || access.kind == AccessKind::Atomic,
                site: Some(site),
                offsets: Vec::new(),
            });
            for range in ranges.iter().filter(|range| !range.is_unused) {
                let (range, offsets) = (
                    range.offset as u64..(range.offset + range.len) as u64,
                    &mut buffer_use.offsets,
                );
                let is_merged = offsets.last_mut().is_some_and(|last| try_extend(last, &range));
                if is_merged || self.range_count >= MAX_RANGES {
                    continue;
                }
                offsets.push(range);
                self.range_count += 1;
                if offsets.len() == offsets.capacity() {
                    self.range_count -= offsets.len();
                    buffer_use.merge_ranges();
                    buffer_use.offsets.reserve(buffer_use.offsets.len());
                    self.range_count += buffer_use.offsets.len();
                }
            }
        }
    }
}

impl Drop for SlotRecorder<'_> {
    fn drop(&mut self) {
        let mut uses = self.recorder.0.lock();
        for (key, mut new) in self.uses.drain() {
            let offsets = std::mem::take(&mut new.offsets);
            uses.entry(key).or_insert(new).offsets.extend(offsets);
        }
    }
}
