//! Finds data races: two threads access one byte, one of them writes it, and nothing orders them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::claims::Overlap;
use super::clock::{Epoch, Stage};
use super::history::{Access, Kind, Line, MemoryBudget, get_byte_mask, split_range};
use super::order::{Order, Releases};
use super::pages::Pages;
use super::phase::PhaseFilter;
use super::replay::are_loads_unused;
use super::report::{Cause, Race, Races};
use crate::host::lock;
use crate::machine::{
    AccessKind, AccessRange, AllocationView, Batch, BatchEnd, DATA_RACE, Dispatch, EntryKind,
    Event, EventMask, Findings, LINE_BYTES, Memory, MemoryAccess, Observer, Options, Outcome,
    Program, Site, Subscriber,
};

const EVENTS: EventMask = EventMask::new().with_contended_access(true).with_synchronization(true);

/// The history of each allocation that has been accessed, by its address.
type PagesByAddress = HashMap<u64, Arc<Pages>, foldhash::fast::FixedState>;

/// What the work-groups of a launch share.
pub struct RaceDetector<'a> {
    dispatch: &'a Dispatch,
    pages: Mutex<PagesByAddress>,
    worker_count: usize,
    subscriber_count: AtomicUsize,
    budget: MemoryBudget,
    releases: Mutex<Releases>,
    races: Mutex<Races>,
}

/// Follows one work-group at a time.
struct GroupDetector<'a> {
    detector: &'a RaceDetector<'a>,
    /// Each worker creates one subscriber at its start, so this selects its list in a backlog.
    number: usize,
    order: Order,
    history: History<'a>,
    /// What the atomics on local memory have released.
    local_releases: Releases,
    /// The addresses that the next response acquires from, and whether they are local.
    acquired_addresses: Vec<u64>,
    acquires_locally: bool,
    barriers: Vec<LatestBarrier>,
    filter: PhaseFilter,
    /// By thread: the epochs of its latest recorded local access and local store. Empty if none has any.
    local_epochs: Vec<[Epoch; 2]>,
    /// Every thread knows all that has been recorded, so that another barrier would add nothing.
    is_synchronized: bool,
}

/// The instructions of a thread's latest use of barrier 0.
#[derive(Clone, Default)]
struct LatestBarrier {
    signal: u32,
    /// The signal and the wait of the last one that it has passed.
    passed: Option<[u32; 2]>,
}

/// The history of the memory that one work-group can reach.
struct History<'a> {
    detector: &'a RaceDetector<'a>,
    local: Vec<Line>,
    /// A cache of the detector's, which needs no lock.
    global: PagesByAddress,
}

impl<'a> RaceDetector<'a> {
    pub fn new(dispatch: &'a Dispatch, worker_count: usize) -> Self {
        let (pages, subscriber_count, budget, releases, races) = Default::default();
        Self { dispatch, pages, worker_count, subscriber_count, budget, releases, races }
    }

    /// Adds the races to the `outcome` of the launch, except those of loads that nothing uses.
    pub fn add_findings(
        self,
        outcome: &mut Outcome,
        program: &Program,
        memory: &Memory,
        options: &Options,
    ) {
        let Self { dispatch, races, pages, .. } = self;
        drop(pages);
        let mut races = lock(&races);
        if races.create_replay(dispatch).is_some_and(|replay| {
            are_loads_unused(replay, outcome, program, dispatch, memory, options)
        }) {
            races.remove_load_races();
        }
        outcome.findings.extend(races.to_findings(dispatch, program));
        // The machine may have reported the same store, for the lanes of one sub-group.
        outcome.findings.reverse();
        let mut reported = HashSet::new();
        outcome.findings.retain(|finding| {
            finding.fault.rule != DATA_RACE || reported.insert(finding.site.address)
        });
        outcome.findings.reverse();
        outcome.findings.sort_by_key(|finding| finding.site.address);
    }

    fn get_offset(&self, site: Site) -> u32 {
        site.address.wrapping_sub(self.dispatch.bases.instruction) as u32
    }
}

impl Observer for RaceDetector<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let subscriber = GroupDetector {
            detector: self,
            number: self.subscriber_count.fetch_add(1, Relaxed),
            order: Order::default(),
            history: History { detector: self, local: Vec::new(), global: Default::default() },
            local_releases: Releases::default(),
            acquired_addresses: Vec::new(),
            acquires_locally: false,
            barriers: Vec::new(),
            filter: PhaseFilter::default(),
            local_epochs: Vec::new(),
            is_synchronized: true,
        };
        Some((Box::new(subscriber), EVENTS))
    }
}

impl Subscriber for GroupDetector<'_> {
    fn start_group(&mut self, index: u64, _: [u32; 3]) {
        let dispatch = self.detector.dispatch;
        self.order.start(index as u32, dispatch.threads_per_group as usize);
        self.clear_local_history();
        self.is_synchronized = true;
        self.barriers.clear();
        self.barriers.resize(dispatch.threads_per_group as usize, LatestBarrier::default());
    }

    fn handle_batch(&mut self, batch: &Batch, findings: &mut Findings) -> bool {
        if batch.end == BatchEnd::Interrupted || !self.is_local_history_ordered() {
            return false;
        }
        if !self.filter.is_race_free(batch, self.detector.dispatch.local_bytes as usize) {
            return false;
        }
        self.clear_local_history();
        self.order.has_unrecorded_fence |= batch.has_local(EntryKind::Fence);
        if batch.has_global_entries() || !self.is_synchronized {
            batch.emit_events(
                EVENTS,
                |header| !header.is_local(),
                |site, event| self.handle_event(site, event, findings),
            );
            self.is_synchronized = true;
        } else {
            for (thread, barrier) in batch.get_threads().zip(&mut self.barriers) {
                let base = self.detector.dispatch.bases.instruction as u32;
                barrier.passed =
                    thread.get_barrier().map(|pair| pair.map(|address| address.wrapping_sub(base)));
            }
        }
        true
    }

    fn handle_event(&mut self, site: Site, event: &Event, _: &mut Findings) {
        let thread = site.thread as usize;
        self.is_synchronized = false;
        match *event {
            Event::Access(ref access) if access.ranges.iter().all(may_race) => {
                self.handle_access(site, access);
            }
            Event::Access(access) => {
                let ranges: SmallVec<_, 4> =
                    access.ranges.iter().copied().filter(may_race).collect();
                if !ranges.is_empty() {
                    self.handle_access(site, &MemoryAccess { ranges: &ranges, ..access });
                }
            }
            Event::Response if !self.acquired_addresses.is_empty() => {
                let addresses = self.acquired_addresses.drain(..);
                if self.acquires_locally {
                    self.order.acquire(thread, &self.local_releases, addresses);
                } else {
                    self.order.acquire(thread, &lock(&self.detector.releases), addresses);
                }
            }
            Event::Fence { local, reaches_other_groups } => {
                self.order.fence(thread, get_fence_stage(local), reaches_other_groups);
            }
            Event::Signal { barrier, produces, consumes, completes } => {
                if produces || consumes {
                    self.order.signal(thread, barrier, consumes);
                    self.barriers[thread].signal = self.detector.get_offset(site);
                }
                if completes {
                    self.order.complete(barrier);
                }
            }
            Event::Passed { barrier } => {
                self.order.pass(thread, barrier);
                let LatestBarrier { signal, passed } = &mut self.barriers[thread];
                *passed = (barrier == 0).then_some([*signal, self.detector.get_offset(site)]);
            }
            _ => {}
        }
    }
}

impl GroupDetector<'_> {
    /// Whether every recorded access to local memory happens before what any thread does next.
    fn is_local_history_ordered(&self) -> bool {
        let (order, epochs) = (&self.order, &self.local_epochs);
        (0..epochs.len()).all(|thread| {
            epochs.iter().enumerate().all(|(other, &[accessed, stored])| {
                let get_known = |stage| order.get_known_epoch(thread, order.group, other, stage);
                other == thread
                    || get_known(Stage::Ran) >= accessed
                        && get_known(Stage::FencedLocally) >= stored
            })
        })
    }

    fn clear_local_history(&mut self) {
        if !self.local_epochs.is_empty() {
            self.local_epochs.clear();
            self.history.local.iter_mut().for_each(Line::clear);
            self.local_releases = Releases::default();
        }
    }

    fn note_local_access(&mut self, access: Access) {
        let dispatch = self.detector.dispatch;
        self.history
            .local
            .resize_with((dispatch.local_bytes as usize).div_ceil(LINE_BYTES), Line::default);
        self.local_epochs.resize(dispatch.threads_per_group as usize, [0; 2]);
        let [accessed, stored] = &mut self.local_epochs[usize::from(access.thread)];
        *accessed = access.epoch;
        if access.kind == Kind::Store {
            *stored = access.epoch;
        }
    }

    fn handle_access(&mut self, site: Site, event: &MemoryAccess) {
        let (thread, ranges) = (site.thread as usize, event.ranges);
        let access = Access {
            kind: match event.kind {
                AccessKind::Load | AccessKind::Prefetch => Kind::Load,
                AccessKind::Store => Kind::Store,
                AccessKind::Atomic => Kind::Atomic,
            },
            group: self.order.group,
            epoch: self.order.get_epoch(thread),
            thread: thread as u8,
            instruction: self.detector.get_offset(site),
        };
        if ranges[0].allocation.is_none() {
            self.note_local_access(access);
        }
        let overlap = self.defer(access, ranges);
        if overlap.is_none() {
            self.record_access(access, ranges);
        }
        if event.is_flag {
            lock(&self.detector.races).exempt(access);
        }
        if access.kind == Kind::Store && overlap != Some(Overlap::None) {
            self.compare_lanes(access, ranges);
        } else if event.compares {
            self.exempt_initial_loads(access, &ranges[0]);
        }

        // Sums of floats are data, and far too many to remember.
        if event.is_flag || access.kind == Kind::Atomic && !event.sums_floats {
            let is_local = ranges[0].allocation.is_none();
            let addresses = ranges.iter().map(AccessRange::get_address);
            if event.has_response {
                self.acquired_addresses.extend(addresses.clone());
                self.acquires_locally = is_local;
            }
            match access.kind != Kind::Load
                && self.order.can_release(thread, get_fence_stage(is_local))
            {
                true if is_local => self.order.release(thread, &mut self.local_releases, addresses),
                true => self.order.release(thread, &mut lock(&self.detector.releases), addresses),
                false => {}
            }
        }
    }

    /// Puts a load or a store in one allocation in its backlog, if that will take it.
    fn defer(&mut self, access: Access, ranges: &[AccessRange]) -> Option<Overlap> {
        let first = ranges[0].allocation.filter(|_| access.kind != Kind::Atomic)?;
        let is_one_allocation = ranges.iter().all(|range| range.allocation == Some(first));
        is_one_allocation
            .then(|| self.history.get_pages(first).defer(self.number, access, ranges))?
    }

    fn record_access(&mut self, access: Access, ranges: &[AccessRange]) {
        let Self { detector, order, history, barriers, .. } = self;
        for range in ranges {
            let has_reached = |earlier: &Access, stage| {
                let (thread, other) = (access.thread.into(), earlier.thread.into());
                order.get_known_epoch(thread, earlier.group, other, stage) >= earlier.epoch
            };
            let is_ordered = |earlier: &Access| match earlier.kind {
                _ if earlier.shares_thread(&access) => true,
                Kind::Load => has_reached(earlier, Stage::Ran),
                Kind::Atomic => {
                    has_reached(earlier, Stage::Ran) || has_reached(earlier, Stage::Released)
                }
                _ if earlier.group != access.group => has_reached(earlier, Stage::FencedForDevice),
                _ => has_reached(earlier, get_fence_stage(range.allocation.is_none())),
            };
            history.visit_lines(range, |line, part| {
                let changed = match access.kind {
                    Kind::Store => line
                        .store(part.start, &range.data[part.start - range.offset..][..part.len()]),
                    _ => 0,
                };
                let report_race = |earlier: Access, bytes: u64| {
                    let offset =
                        part.start / LINE_BYTES * LINE_BYTES + bytes.trailing_zeros() as usize;
                    let is_across_groups = earlier.group != access.group;
                    let cause = if !has_reached(&earlier, Stage::Ran) {
                        let barrier = barriers[usize::from(access.thread)].passed;
                        Cause::Unordered { barrier: barrier.filter(|_| !is_across_groups) }
                    } else if is_across_groups && has_reached(&earlier, Stage::FencedGlobally) {
                        Cause::NarrowFence
                    } else {
                        Cause::Unfenced
                    };
                    let race = Race::new([earlier, access], offset, cause);
                    lock(&detector.races).add(race, range, bytes);
                };
                let bytes = get_byte_mask(&part);
                line.add((access, bytes), changed, &detector.budget, is_ordered, report_race);
            });
        }
    }

    /// Reports two lanes of one store that give one byte different values.
    fn compare_lanes(&self, access: Access, ranges: &[AccessRange]) {
        let get_end = |range: &AccessRange| range.get_address() + range.len as u64;
        if ranges.is_sorted_by(|a, b| get_end(a) <= b.get_address()) {
            return;
        }
        let mut sorted: Vec<_> = ranges.iter().collect();
        sorted.sort_by_key(|range| range.get_address());
        let mut furthest = sorted[0];
        for range in sorted {
            let overlap =
                furthest.data.iter().skip((range.get_address() - furthest.get_address()) as usize);
            if let Some(byte) = overlap.zip(range.data).position(|(a, b)| a != b) {
                let race = Race::new([access; 2], range.offset + byte, Cause::Lanes);
                return lock(&self.detector.races).add(race, range, 0);
            }
            furthest = std::cmp::max_by_key(furthest, range, |range| get_end(range));
        }
    }

    /// A thread's load of what its own `atomic` then compares is only the start of a retry loop.
    fn exempt_initial_loads(&mut self, atomic: Access, range: &AccessRange) {
        self.history.visit_lines(range, |line, part| {
            line.find_loads(get_byte_mask(&part))
                .filter(|load| load.shares_thread(&atomic))
                .for_each(|load| lock(&self.detector.races).exempt(load));
        });
    }
}

impl History<'_> {
    #[inline]
    fn get_pages(&mut self, allocation: AllocationView) -> &Pages {
        let (address, detector) = (allocation.get_address(), self.detector);
        let create = || Pages::new(allocation.get_bytes().len(), detector.worker_count).into();
        let find_shared = || lock(&detector.pages).entry(address).or_insert_with(create).clone();
        self.global.entry(address).or_insert_with(find_shared)
    }

    /// Visits each line that `range` reaches, with the offsets of its part in that line.
    #[inline(always)]
    fn visit_lines(&mut self, range: &AccessRange, mut visit: impl FnMut(&mut Line, Range<usize>)) {
        let (offsets, budget) = (range.offset..range.offset + range.len, &self.detector.budget);
        match range.allocation {
            Some(allocation) => self.get_pages(allocation).visit_lines(offsets, budget, visit),
            None => split_range(offsets, LINE_BYTES)
                .for_each(|(line, part)| visit(&mut self.local[line], part)),
        }
    }
}

/// Whether another thread can reach the bytes, and their value matters.
#[inline(always)]
fn may_race(range: &AccessRange) -> bool {
    !range.is_unused && !range.allocation.is_some_and(AllocationView::is_private)
}

fn get_fence_stage(is_local: bool) -> Stage {
    if is_local { Stage::FencedLocally } else { Stage::FencedGlobally }
}
