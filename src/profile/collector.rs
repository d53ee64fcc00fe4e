//! The observer that counts. Instructions are counted by basic block, so only messages, branches
//! and `dpas` cost anything.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use foldhash::fast::FixedState;

use super::line_set::{LINE_BYTES, LineSet};
use super::pattern::{Pattern, Run};
use super::{BankModel, Counters, padding};
use crate::block::{Access, Operation};
use crate::host::lock;
use crate::machine::{
    AccessKind, AddressSpace, AllocationView, Buffer, Dispatch, Event, EventMask, Findings, Memory,
    MessageView, Observer, Site, Subscriber, lanes_in,
};

/// What a launch has counted, by guest address.
#[derive(Default)]
pub struct Counts {
    /// By the address of the first instruction.
    pub blocks: HashMap<u64, BlockCounts, FixedState>,
    pub accesses: Vec<AccessCounts>,
    /// The index in `accesses` for an instruction's address and its buffer's.
    access_indices: HashMap<(u64, Option<u64>), usize, FixedState>,
    pub loaded: LineSet,
    pub stored: LineSet,
}

/// The executions of the instructions from a branch's target to the next branch.
pub struct BlockCounts {
    /// The last instruction, in the first thread that ran it.
    pub end: Site,
    pub execution_count: u64,
    /// For each lane, the executions that enabled it, without the `pending` ones.
    pub lane_counts: [u64; 32],
    /// The latest execution mask, and the executions with it in a row.
    pending: (u32, u64),
}

/// What one instruction did with its data, in one global buffer or in none.
#[derive(Default)]
pub struct AccessCounts {
    pub address: u64,
    pub buffer: Option<Buffer>,
    pub counters: Counters,
    pub prefetched: LineSet,
}

impl BlockCounts {
    fn flush_pending(&mut self) {
        let (lanes, count) = std::mem::take(&mut self.pending);
        self.execution_count += count;
        lanes_in(lanes).for_each(|lane| self.lane_counts[lane] += count);
    }
}

impl Counts {
    fn find_access_index(&mut self, address: u64, buffer: Option<Buffer>) -> usize {
        let key = (address, buffer.as_ref().map(|buffer| buffer.address));
        *self.access_indices.entry(key).or_insert_with(|| {
            self.accesses.push(AccessCounts { address, buffer, ..AccessCounts::default() });
            self.accesses.len() - 1
        })
    }

    fn merge(&mut self, other: Self) {
        for (start, mut added) in other.blocks {
            added.flush_pending();
            let Some(known) = self.blocks.get_mut(&start) else {
                self.blocks.insert(start, added);
                continue;
            };
            known.end = std::cmp::min_by_key(known.end, added.end, Site::start_order);
            known.execution_count += added.execution_count;
            known
                .lane_counts
                .iter_mut()
                .zip(added.lane_counts)
                .for_each(|(sum, count)| *sum += count);
        }
        for added in other.accesses {
            let index = self.find_access_index(added.address, added.buffer);
            self.accesses[index].counters += &added.counters;
            self.accesses[index].prefetched.merge(&added.prefetched);
        }
        self.loaded.merge(&other.loaded);
        self.stored.merge(&other.stored);
    }
}

/// Adds one dispatch to `counts`.
pub struct Collector<'a> {
    pub dispatch: &'a Dispatch,
    pub memory: &'a Memory<'a>,
    pub bank_model: BankModel,
    pub counts: &'a Mutex<Counts>,
}

impl Observer for Collector<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let (counts, block_starts, instructions) = Default::default();
        let subscriber = GroupCollector { collector: self, counts, block_starts, instructions };
        let mask = EventMask::new().with_basic_block_end(true).with_dpas_start(true);
        Some((Box::new(subscriber), mask.with_message(true).with_block(true)))
    }
}

/// Counts one work-group after another, and adds its counts to the launch's when it is dropped.
struct GroupCollector<'a> {
    collector: &'a Collector<'a>,
    counts: Counts,
    /// For each thread, the address of its current block.
    block_starts: Vec<u64>,
    instructions: HashMap<u64, Box<InstructionState>, FixedState>,
}

/// What is cached for an instruction that has events.
#[derive(Default)]
struct InstructionState {
    pattern: Pattern,
    target: Target,
}

/// The memory that an instruction accessed last.
#[derive(Default)]
struct Target {
    /// The guest addresses of its allocation; empty if it has none.
    extent: Range<u64>,
    is_private: bool,
    /// Its index in [`Counts::accesses`].
    index: Option<usize>,
}

impl Target {
    /// Selects `allocation` for the instruction at `address`, and returns its index in `counts`.
    fn select(
        &mut self,
        address: u64,
        allocation: Option<AllocationView>,
        counts: &mut Counts,
    ) -> usize {
        let buffer = allocation.map(Buffer::from);
        self.extent =
            buffer.as_ref().map_or(0..0, |it| it.address..it.address.saturating_add(it.size));
        self.is_private = allocation.is_some_and(AllocationView::is_private);
        *self.index.insert(counts.find_access_index(address, buffer.filter(|_| !self.is_private)))
    }

    /// The same for the allocation that has the byte at `guest_address`.
    #[inline(always)]
    fn select_global(
        &mut self,
        address: u64,
        guest_address: u64,
        memory: &Memory,
        counts: &mut Counts,
    ) -> usize {
        match self.index {
            Some(index) if self.extent.contains(&guest_address) => index,
            _ => self.select(address, memory.find(guest_address).map(Into::into), counts),
        }
    }

    /// The same for no allocation, and returns the counters.
    #[inline(always)]
    fn select_on_chip<'a>(&mut self, address: u64, counts: &'a mut Counts) -> &'a mut Counters {
        let index = self.index.filter(|_| self.extent.is_empty());
        let index = index.unwrap_or_else(|| self.select(address, None, counts));
        &mut counts.accesses[index].counters
    }
}

impl Counts {
    /// Adds the ascending `runs` of a global message to the access at `index`, and returns their number of lines.
    #[inline(always)]
    fn add_runs(
        &mut self,
        index: usize,
        kind: AccessKind,
        runs: impl Iterator<Item = Range<u64>>,
    ) -> u64 {
        let AccessCounts { counters, prefetched, .. } = &mut self.accesses[index];
        let set = match kind {
            AccessKind::Load | AccessKind::Atomic => &mut self.loaded,
            AccessKind::Store => &mut self.stored,
            AccessKind::Prefetch => prefetched,
        };
        let (mut line_count, mut whole_count, mut next_line) = (0, 0, 0);
        for Range { start, end } in runs {
            let lines = next_line.max(start / LINE_BYTES)..end.div_ceil(LINE_BYTES);
            whole_count += (end / LINE_BYTES).saturating_sub(start.div_ceil(LINE_BYTES));
            next_line = lines.end;
            for line in lines {
                set.insert(line);
                line_count += 1;
            }
        }
        match kind {
            AccessKind::Load => counters.cache_lines_read += line_count,
            AccessKind::Store => {
                counters.cache_lines_written += line_count;
                counters.partial_line_stores += u64::saturating_sub(line_count, whole_count);
            }
            AccessKind::Atomic | AccessKind::Prefetch => {}
        }
        line_count
    }
}

#[inline(always)]
fn add_global_bytes(counters: &mut Counters, kind: AccessKind, byte_count: u64) {
    match kind {
        AccessKind::Load => counters.global_bytes_read += byte_count,
        AccessKind::Store => counters.global_bytes_written += byte_count,
        AccessKind::Prefetch => counters.global_bytes_prefetched += byte_count,
        AccessKind::Atomic => {}
    }
}

impl GroupCollector<'_> {
    #[inline(always)]
    fn count_block_end(&mut self, end: Site, lanes: u32, target: Option<u64>) {
        let start =
            std::mem::replace(&mut self.block_starts[end.thread as usize], target.unwrap_or(0));
        let create =
            || BlockCounts { end, execution_count: 0, lane_counts: [0; _], pending: (lanes, 0) };
        let block = self.counts.blocks.entry(start).or_insert_with(create);
        if block.pending.0 != lanes {
            block.flush_pending();
        }
        block.pending = (lanes, block.pending.1 + 1);
    }

    #[inline(always)]
    fn count_message(&mut self, address: u64, space: AddressSpace, view: &MessageView) {
        let Self { collector, counts, instructions, .. } = self;
        let InstructionState { pattern, target } = &mut **instructions.entry(address).or_default();
        let (kind, lane_count) = (view.get_kind(), u64::from(view.lanes.count_ones()));
        let lane_bytes = (view.get_element_count() * view.get_element_bytes()) as u64;
        if space == AddressSpace::Scratch {
            return target.select_on_chip(address, counts).spill_bytes += lane_count * lane_bytes;
        }
        pattern.update(view);
        if space == AddressSpace::Local {
            let counters = target.select_on_chip(address, counts);
            counters.bank_conflicts += pattern.count_conflicts(collector.bank_model);
            return match kind {
                AccessKind::Store => counters.local_bytes_written += lane_count * lane_bytes,
                AccessKind::Atomic => counters.atomics += lane_count,
                _ => counters.local_bytes_read += lane_count * lane_bytes,
            };
        }
        // Each iteration takes the runs that start in one allocation.
        let mut runs = pattern.list_runs().peekable();
        while let Some(first) = runs.peek().map(|run| run.bytes.start) {
            let index = target.select_global(address, first, collector.memory, counts);
            let (mut lane_count, mut misaligned_count, mut distinct_bytes) = (0, 0, 0);
            let is_inside =
                |run: &Run| run.bytes.start == first || target.extent.contains(&run.bytes.start);
            let inside = std::iter::from_fn(|| runs.next_if(is_inside)).map(|run| {
                lane_count += run.lane_count;
                misaligned_count += if run.bytes.start % 4 == 0 { 0 } else { run.lane_count };
                distinct_bytes += run.bytes.end - run.bytes.start;
                run.bytes
            });
            if target.is_private {
                inside.for_each(drop);
                counts.accesses[index].counters.spill_bytes += lane_count * lane_bytes;
                continue;
            }
            let line_count = counts.add_runs(index, kind, inside);
            let counters = &mut counts.accesses[index].counters;
            add_global_bytes(counters, kind, lane_count * lane_bytes);
            if kind == AccessKind::Atomic {
                counters.atomics += lane_count;
            } else if kind != AccessKind::Prefetch {
                let consecutive_count = (first % LINE_BYTES + distinct_bytes).div_ceil(LINE_BYTES);
                counters.excess_cache_lines += line_count.saturating_sub(consecutive_count);
                counters.misaligned_accesses += misaligned_count;
            }
        }
    }

    #[inline(always)]
    fn count_2d_message(&mut self, address: u64, access: &Access) {
        let Self { collector, counts, instructions, .. } = self;
        let (descriptor, target) =
            (access.descriptor(), &mut instructions.entry(address).or_default().target);
        let first = access.footprint().map_or(descriptor.base, |footprint| footprint.first);
        let index = target.select_global(address, first, collector.memory, counts);
        let (kind, mut byte_count) = (descriptor.op.into(), 0);
        let rows = access.spans().map(|span| {
            byte_count += span.len as u64;
            span.address..span.address.saturating_add(span.len as u64)
        });
        counts.add_runs(index, kind, rows);
        let counters = &mut counts.accesses[index].counters;
        add_global_bytes(counters, kind, byte_count);
        if descriptor.op != Operation::Prefetch {
            let element_count =
                descriptor.array_len * descriptor.block_width * descriptor.block_height;
            let block_bytes = u64::from(element_count * descriptor.element.bytes());
            counters.clipped_bytes += block_bytes.saturating_sub(byte_count);
        }
    }
}

impl Subscriber for GroupCollector<'_> {
    fn start_group(&mut self, _: u64, _: [u32; 3]) {
        let dispatch = self.collector.dispatch;
        let entry = dispatch.bases.instruction.wrapping_add(dispatch.entry.into());
        self.block_starts.clear();
        self.block_starts.resize(dispatch.threads_per_group as usize, entry);
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        match *event {
            Event::BasicBlockEnd { lanes, target } => self.count_block_end(site, lanes, target),
            Event::Message { space: AddressSpace::Payload, .. } => {}
            Event::Message { space, ref view } => self.count_message(site.address, space, view),
            Event::Block { access, .. } => self.count_2d_message(site.address, access),
            Event::DpasStart { dpas, registers } => {
                let (total, padding) = padding::count_operations(dpas, registers);
                let target = &mut self.instructions.entry(site.address).or_default().target;
                let counters = target.select_on_chip(site.address, &mut self.counts);
                counters.dpas_operations += total;
                counters.dpas_padding_operations += padding;
            }
            _ => {}
        }
    }
}

impl Drop for GroupCollector<'_> {
    fn drop(&mut self) {
        lock(self.collector.counts).merge(std::mem::take(&mut self.counts));
    }
}
