//! Starts work-groups in order on a private pool of workers. A group that waits for another is
//! parked and the next started, up to what the chip holds at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, fence};
use std::time::{Duration, Instant};

use super::group::{Group, GroupStatus, Livelock};
use crate::host::{DefaultFloatControl, pool};
use crate::machine::fault::{Fault, NO_PROGRESS};
use crate::machine::observer::Observer;
use crate::machine::state::{Launch, Worker};

/// The epoch of a worker that has no groups left.
const RETIRED: u64 = u64::MAX;

struct Scheduler<'a> {
    launch: &'a Launch<'a>,
    next_group: AtomicU64,
    /// The next unused slot for a group. Each worker starts with one of its own.
    next_slot: AtomicU32,
    /// Counts the time slices that may have changed memory.
    epoch: AtomicU64,
    /// Whether any group has been probed. Until then nothing reads the epoch, and it stays as it is.
    has_probed: AtomicBool,
    /// For each worker, the last epoch in which all of its groups were stuck.
    stuck_in: Vec<AtomicU64>,
    stopped: AtomicBool,
    hung: AtomicBool,
}

/// A group that has started and not finished.
struct Resident<'a> {
    group: Group<'a>,
    /// Its index in the launch.
    index: u64,
    /// How often it has been parked. It is probed each time that this doubles.
    parks: u64,
    /// The epoch in which a probe found it stuck, and where.
    stuck: Option<(u64, Livelock)>,
}

pub fn run<'a>(launch: &'a Launch<'a>) -> Worker {
    let threads = launch.options.host_threads();
    let most = launch.dispatch.group_count().min(launch.dispatch.resident_groups().into());
    let workers = most.min(threads as u64).max(1) as u32;
    let (next_group, stopped, hung) = Default::default();
    let stuck_in = (0..workers).map(|_| AtomicU64::new(0)).collect();
    let scheduler = Scheduler {
        launch,
        next_group,
        next_slot: workers.into(),
        epoch: 1.into(),
        has_probed: false.into(),
        stuck_in,
        stopped,
        hung,
    };

    if workers == 1 {
        return scheduler.work(0);
    }
    let mut others: Vec<_> = (1..workers).map(|_| Worker::new()).collect();
    let own = pool::lend(threads - 1, |pool| {
        pool.in_place_scope(|scope| {
            for (worker, number) in others.iter_mut().zip(1..) {
                let scheduler = &scheduler;
                scope.spawn(move |_| *worker = scheduler.work(number));
            }
            scheduler.work(0)
        })
    });
    others.into_iter().fold(own, Worker::merge)
}

impl<'a> Scheduler<'a> {
    fn work(&self, number: u32) -> Worker {
        let _float_control = DefaultFloatControl::enter();
        let (launch, mut worker) = (self.launch, Worker::new());
        let (mut idle, mut parked) = (Vec::new(), VecDeque::new());
        let (mut own_slot, mut claimed, mut reported) = (Some(number), 0..0, 0);
        let (mut retry_parked, mut waiting_since) = (false, None);
        let mut report_progress = |worker: &Worker| {
            launch
                .observers
                .iter()
                .for_each(|observer| observer.add_progress(worker.statistics.groups - reported));
            reported = worker.statistics.groups;
        };
        while !self.is_stopped() {
            let start_next = || {
                let has_more = !claimed.is_empty() || self.unstarted() > 0;
                let slot = || {
                    own_slot
                        .take()
                        .or_else(|| self.allocate_slot())
                        .map(|slot| Group::new(launch, slot))
                };
                let mut group = has_more.then(|| idle.pop().or_else(slot))??;
                if claimed.is_empty() {
                    report_progress(&worker);
                    claimed = self.claim_groups();
                }
                let index = claimed.next()?;
                group.start(launch, index);
                Some(Resident { group, index, parks: 0, stuck: None })
            };
            // Time slices alternate between a new group and the one that has been parked longest.
            retry_parked = !retry_parked;
            let next = parked.pop_front_if(|_| retry_parked).or_else(start_next).or_else(|| {
                self.check_for_hang(number, &parked, &mut waiting_since);
                parked.pop_front()
            });
            let Some(mut resident) = next else { break };
            let mut status = self.run_time_slice(&mut resident, &mut worker);
            // The oldest runnable group gets as many time slices as all others together, so that the time
            // in which an endless loop reaches the step limit does not grow with the group count.
            if parked.iter().all(|other| other.stuck.is_some() || other.index > resident.index) {
                for _ in 0..parked.len() {
                    if !matches!(status, GroupStatus::Parked) || self.is_stopped() {
                        break;
                    }
                    status = self.run_time_slice(&mut resident, &mut worker);
                }
            }
            match status {
                GroupStatus::Finished => idle.push(resident.group),
                GroupStatus::Parked | GroupStatus::Stuck(_) => parked.push_back(resident),
                GroupStatus::Abort => self.stopped.store(true, Relaxed),
            }
        }
        self.stuck_in[number as usize].store(RETIRED, SeqCst);
        launch.entry.0.add_execution_count(worker.statistics.instructions);
        report_progress(&worker);
        for (_, Livelock { site, .. }) in
            parked.iter().filter_map(|resident| resident.stuck).filter(|_| self.hung.load(SeqCst))
        {
            worker.findings.add(site, NO_PROGRESS, || {
                Fault::no_progress(self.unstarted(), launch.dispatch.resident_groups())
            });
        }
        worker
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed) || self.launch.options.is_cancelled()
    }

    fn run_time_slice(&self, resident: &mut Resident<'a>, worker: &mut Worker) -> GroupStatus {
        let Resident { group, parks, stuck, .. } = resident;
        let probes = stuck.is_some() || *parks >= 4 && parks.is_power_of_two();
        if probes {
            self.has_probed.store(true, SeqCst);
            fence(SeqCst);
        }
        let epoch = if probes { self.epoch.load(SeqCst) } else { 0 };
        let status = if probes {
            group.probe(self.launch, worker, 64 + *parks / 4)
        } else {
            group.run(self.launch, worker)
        };
        *stuck =
            if let GroupStatus::Stuck(livelock) = status { Some((epoch, livelock)) } else { None };
        if stuck.is_none() && self.launch.entry.0.has_loop {
            *parks += 1;
            // Either a probe sees what this time slice wrote, or it has set the flag by now.
            fence(SeqCst);
            if self.has_probed.load(SeqCst) {
                self.epoch.fetch_add(1, SeqCst);
            }
        }
        status
    }

    /// This worker can start no group. Stops the launch if no resident of any worker can go on.
    fn check_for_hang(
        &self,
        number: u32,
        parked: &VecDeque<Resident>,
        waiting_since: &mut Option<(u64, Instant)>,
    ) {
        let epoch = self.epoch.load(SeqCst);
        if parked.is_empty()
            || parked.iter().any(|resident| resident.stuck.is_none_or(|stuck| stuck.0 != epoch))
        {
            return;
        }
        self.stuck_in[number as usize].store(epoch, SeqCst);
        let all_stuck =
            self.stuck_in.iter().all(|stuck| [epoch, RETIRED].contains(&stuck.load(SeqCst)));
        let (_, since) = *waiting_since.insert(
            waiting_since.filter(|since| since.0 == epoch).unwrap_or((epoch, Instant::now())),
        );
        let is_final = all_stuck && self.epoch.load(SeqCst) == epoch;
        // No write can end a loop that reads no global memory, so the launch cannot complete.
        let mut livelocks = parked.iter().filter_map(|resident| resident.stuck);
        let may_be_released = livelocks.all(|(_, livelock)| livelock.reads_global_memory);
        let may_write = |observer: &&dyn Observer| observer.may_write(since.elapsed());
        if is_final && !(may_be_released && self.launch.observers.iter().any(may_write)) {
            self.hung.store(true, SeqCst);
            self.stopped.store(true, SeqCst);
        } else {
            std::thread::sleep(Duration::from_micros(20));
        }
    }

    fn unstarted(&self) -> u64 {
        self.launch.dispatch.group_count().saturating_sub(self.next_group.load(Relaxed))
    }

    /// The next groups to start: several at once only if none of them can wait for another.
    fn claim_groups(&self) -> Range<u64> {
        let count = self.launch.dispatch.group_count();
        let function = self.launch.entry.0;
        let batch = if function.has_loop && function.may_synchronize {
            1
        } else {
            (count / (32 * self.stuck_in.len() as u64)).clamp(1, 256)
        };
        let first = self.next_group.fetch_add(batch, Relaxed);
        first..count.min(first.saturating_add(batch))
    }

    fn allocate_slot(&self) -> Option<u32> {
        let slot_count = self.launch.dispatch.resident_groups();
        self.next_slot
            .try_update(Relaxed, Relaxed, |slot| (slot < slot_count).then_some(slot + 1))
            .ok()
    }
}
