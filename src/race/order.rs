//! The happens-before order that barriers, fences and atomics give the threads of a work-group.

use std::collections::HashMap;
use std::rc::Rc;

use super::clock::{Epoch, GroupClock, LaunchClock, Stage};

/// What happens before, in a thread's own group and in others.
#[derive(Clone, Default)]
struct VectorClock {
    own_group: GroupClock,
    other_groups: LaunchClock,
}

impl VectorClock {
    fn join(&mut self, other: &Self) {
        self.own_group.join(&other.own_group);
        if !self.other_groups.is(&other.other_groups) {
            self.other_groups = self.other_groups.joined(&other.other_groups);
        }
    }

    fn reset(&mut self, threads: usize) {
        self.own_group.0.clear();
        self.own_group.0.resize(threads, [0; _]);
        self.other_groups = LaunchClock::default();
    }
}

#[derive(Default)]
struct Thread {
    epoch: Epoch,
    known: VectorClock,
    /// What its atomics release, until its clock advances.
    release: Option<LaunchClock>,
    /// Barriers that it has signalled and not passed, and the clock of each once it is complete.
    awaited: Vec<(usize, Option<Rc<VectorClock>>)>,
}

/// What the atomics on each address have released.
#[derive(Default)]
pub struct Releases(HashMap<u64, LaunchClock>);

/// The order of events in one work-group.
#[derive(Default)]
pub struct Order {
    pub group: u32,
    /// A fence of local memory has run that the clocks do not show.
    pub has_unrecorded_fence: bool,
    threads: Vec<Thread>,
    /// Whether any thread's clock may have changed since the start.
    has_advanced: bool,
    /// For each barrier, the join of the clocks of its signals.
    barriers: Vec<Rc<VectorClock>>,
}

impl Order {
    pub fn start(&mut self, group: u32, threads: usize) {
        (self.group, self.has_unrecorded_fence) = (group, false);
        if self.threads.len() == threads && !std::mem::take(&mut self.has_advanced) {
            return;
        }
        self.barriers.clear();
        self.threads.resize_with(threads, Thread::default);
        for thread in &mut self.threads {
            (thread.epoch, thread.release) = (1, None);
            thread.known.reset(threads);
            thread.awaited.clear();
        }
    }

    pub fn get_epoch(&self, thread: usize) -> Epoch {
        self.threads[thread].epoch
    }

    /// The last epoch of `other`, a thread of `group`, that `thread` knows to have reached `stage`.
    #[inline]
    pub fn get_known_epoch(&self, thread: usize, group: u32, other: usize, stage: Stage) -> Epoch {
        let known = &self.threads[thread].known;
        let clock = if group == self.group {
            Some(&known.own_group)
        } else {
            known.other_groups.get(group)
        };
        clock.map_or(0, |clock| clock.get(other, stage))
    }

    /// A fence also covers the stores of other threads that a barrier has put before it.
    pub fn fence(&mut self, thread: usize, stage: Stage, reaches_other_groups: bool) {
        for stages in &mut self.end_epoch(thread).known.own_group.0 {
            stages[stage as usize] = stages[Stage::Ran as usize];
            if reaches_other_groups {
                stages[Stage::FencedForDevice as usize] = stages[Stage::Ran as usize];
            }
        }
    }

    pub fn signal(&mut self, thread: usize, barrier: usize, waits: bool) {
        while self.barriers.len() <= barrier {
            let mut empty = VectorClock::default();
            empty.reset(self.threads.len());
            self.barriers.push(Rc::new(empty));
        }
        self.end_epoch(thread);
        let thread = &mut self.threads[thread];
        Rc::make_mut(&mut self.barriers[barrier]).join(&thread.known);
        if waits {
            thread.awaited.retain(|(number, clock)| *number != barrier || clock.is_some());
            thread.awaited.push((barrier, None));
        }
    }

    pub fn complete(&mut self, barrier: usize) {
        let awaited = self.threads.iter_mut().flat_map(|thread| &mut thread.awaited);
        for (_, clock) in awaited.filter(|(number, _)| *number == barrier) {
            clock.get_or_insert_with(|| self.barriers[barrier].clone());
        }
    }

    pub fn pass(&mut self, thread: usize, barrier: usize) {
        let Thread { known, release, awaited, .. } = &mut self.threads[thread];
        let passed = awaited.extract_if(.., |(number, _)| *number == barrier);
        passed.filter_map(|(_, clock)| clock).for_each(|clock| known.join(&clock));
        *release = None;
    }

    /// Whether the atomics of `thread` release anything: it must know of a fence of this `stage`.
    pub fn can_release(&self, thread: usize, stage: Stage) -> bool {
        self.has_unrecorded_fence && matches!(stage, Stage::FencedLocally)
            || self.threads[thread]
                .known
                .own_group
                .0
                .iter()
                .any(|stages| stages[stage as usize] != 0)
    }

    pub fn release(
        &mut self,
        thread: usize,
        to: &mut Releases,
        addresses: impl Iterator<Item = u64>,
    ) {
        self.has_advanced = true;
        let Thread { epoch, known, release, .. } = &mut self.threads[thread];
        let release = release.get_or_insert_with(|| {
            let mut own_group = known.own_group.clone();
            own_group.0[thread][Stage::Released as usize] = *epoch;
            known.other_groups.joined(&LaunchClock::of(self.group, own_group))
        });
        // Neighbouring addresses mostly have one clock, and so can share the join.
        let (mut before, mut after) = (LaunchClock::default(), release.clone());
        for address in addresses {
            let clock = to.0.entry(address).or_default();
            if !clock.is(&before) && !clock.is(&after) {
                (before, after) = (clock.clone(), release.joined(clock));
            }
            clock.clone_from(&after);
        }
    }

    pub fn acquire(
        &mut self,
        thread: usize,
        from: &Releases,
        addresses: impl Iterator<Item = u64>,
    ) {
        self.has_advanced = true;
        let Thread { known, release, .. } = &mut self.threads[thread];
        for clock in addresses.filter_map(|address| from.0.get(&address)) {
            let joined = known.other_groups.joined(clock);
            if !joined.is(&known.other_groups) {
                joined.get(self.group).inspect(|own_group| known.own_group.join(own_group));
                (known.other_groups, *release) = (joined, None);
            }
        }
    }

    fn end_epoch(&mut self, number: usize) -> &mut Thread {
        self.has_advanced = true;
        let thread = &mut self.threads[number];
        thread.known.own_group.0[number][Stage::Ran as usize] = thread.epoch;
        (thread.epoch, thread.release) = (thread.epoch.saturating_add(1), None);
        thread
    }
}
