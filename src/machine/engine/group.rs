//! A work-group: a resumable value whose threads run round-robin.

use super::lockstep::run_in_lockstep;
use crate::machine::fault::{BARRIER_DEADLOCK, BARRIER_SKIPPED, Fault};
use crate::machine::interpreter::{ExecutionContext, MAX_POLL_COUNT, Suspension};
use crate::machine::jit::{CodeCache, Exit};
use crate::machine::observer::Event;
use crate::machine::outcome::Statistics;
use crate::machine::shadow::{Shadow, ShadowMemory};
use crate::machine::site::Site;
use crate::machine::state::{Launch, LivelockDetector, Thread, WorkGroupState, Worker};

/// Instructions in a thread's time slice, and in one under a probe.
const SLICE: u64 = 1 << 18;
const PROBE_SLICE: u64 = 1 << 8;
/// Rounds in which a thread polls, or runs out of time, before the group yields to another.
const POLLING_ROUNDS: u32 = 2;
const BUSY_ROUNDS: u32 = 16;

/// One of the chip's slots for a work-group, reused by one group after another.
pub struct Group<'a> {
    threads: Vec<Thread<'a>>,
    state: WorkGroupState<'a>,
}

/// How a group's time slice ended.
pub enum GroupStatus {
    Finished,
    /// It may be waiting for another group.
    Parked,
    Stuck(Livelock),
    /// See [`Suspension::Abort`].
    Abort,
}

/// A loop that a group repeats without changing memory.
#[derive(Clone, Copy)]
pub struct Livelock {
    /// The backward branch that ends the loop.
    pub site: Site,
    /// It reads global memory, so a write from outside the group may end it.
    pub reads_global_memory: bool,
}

/// Why threads yielded in one round.
#[derive(Default)]
struct Round {
    polled: bool,
    busy: bool,
}

impl<'a> Group<'a> {
    pub fn new(launch: &Launch<'a>, slot: u32) -> Self {
        let count = launch.dispatch.threads_per_group;
        let threads =
            (0..count).map(|number| Thread::new(launch, number, slot * count + number)).collect();
        let mut group = Self { threads, state: WorkGroupState::new(launch) };
        let Self { threads, state } = &mut group;
        if launch.options.checks_uninitialised() {
            state.shadow_memory = ShadowMemory::new_undefined(
                state.local.len(),
                launch.dispatch.scratch_bytes as usize,
                count,
            );
        }
        for thread in threads {
            // SAFETY: the group owns both, and never resizes its local memory.
            unsafe {
                thread.frame.set_local_memory(
                    state.local.as_mut_slice().into(),
                    &launch.dispatch.local_arguments,
                )
            };
            if let Some(memory) = state.shadow_memory.get_on_chip_bits(thread.number) {
                // SAFETY: the group owns these too, and keeps each shadow while definedness is checked.
                unsafe {
                    thread.frame.set_shadows(&mut thread.shadow.insert(Shadow::new()).bits, memory)
                };
            }
        }
        group
    }

    pub fn start(&mut self, launch: &Launch<'a>, index: u64) {
        let state = &mut self.state;
        state.id = launch.dispatch.group_id(index);
        if !state.local.is_empty() {
            state.local.fill(0);
        }
        state.barriers.reset();
        state.signal_count = 0;
        state.shadow_memory.reset();
        state.origins.clear();
        state
            .subscribers
            .iter_mut()
            .for_each(|(subscriber, _)| subscriber.start_group(index, state.id));
        Thread::start_all(&mut self.threads, launch, state.id);
    }

    /// Runs the group until it finishes or should yield.
    pub fn run(&mut self, launch: &'a Launch<'a>, worker: &mut Worker) -> GroupStatus {
        if self.state.has_log() {
            worker.open_log();
        }
        let (mut polling_rounds, mut busy_rounds) = (0, 0);
        while polling_rounds < POLLING_ROUNDS && busy_rounds < BUSY_ROUNDS {
            let pending = match self.find_lockstep_code(launch) {
                Some(code) => match run_in_lockstep(
                    launch,
                    code,
                    &mut self.threads,
                    &mut self.state,
                    worker,
                    SLICE,
                ) {
                    None => return self.finish(launch, worker),
                    pending => pending,
                },
                None => None,
            };
            match self.round(launch, worker, SLICE, pending) {
                Ok(_) if launch.options.is_cancelled() => break,
                Ok(Round { polled, busy }) => {
                    polling_rounds += u32::from(polled);
                    busy_rounds += u32::from(busy);
                }
                Err(status) => return status,
            }
        }
        GroupStatus::Parked
    }

    /// Runs it for at most `rounds` short rounds, watching for a state that it has been in before.
    pub fn probe(
        &mut self,
        launch: &'a Launch<'a>,
        worker: &mut Worker,
        rounds: u64,
    ) -> GroupStatus {
        let mut probe = Box::<LivelockDetector>::default();
        for _ in 0..rounds {
            self.state.livelock_detector = Some(probe);
            let round = self.round(launch, worker, PROBE_SLICE, None);
            probe = self.state.livelock_detector.take().unwrap_or_default();
            if let Err(status) = round {
                return status;
            } else if probe.changed_memory {
                break;
            } else if probe.repeats(&self.threads, &self.state.barriers)
                && let Some((address, thread)) = probe.loop_end()
            {
                let site = Site { address, group: self.state.id, thread };
                return GroupStatus::Stuck(Livelock {
                    site,
                    reads_global_memory: probe.reads_global_memory(),
                });
            }
        }
        GroupStatus::Parked
    }

    /// The generated code of the threads, if all can run it and none is in a barrier.
    #[inline(always)]
    fn find_lockstep_code(&self, launch: &Launch<'a>) -> Option<&'a CodeCache> {
        let (_, code) = self.state.find_code(&self.threads[0])?;
        let is_ready = |thread: &Thread| {
            std::ptr::eq(thread.translation, launch.entry.0)
                && thread.shadow.is_some() == launch.options.checks_uninitialised()
                && thread.polls <= MAX_POLL_COUNT
        };
        (self.state.barriers.is_idle() && self.threads.iter().all(is_ready)).then_some(code)
    }

    /// Gives each thread that can run a time slice. The first of them may have a `pending` exit.
    #[inline(never)]
    fn round(
        &mut self,
        launch: &'a Launch<'a>,
        worker: &mut Worker,
        slice: u64,
        mut pending: Option<Exit>,
    ) -> Result<Round, GroupStatus> {
        let (mut round, mut ran) = (Round::default(), false);
        for thread in &mut self.threads {
            let (number, barriers) = (thread.number, &self.state.barriers);
            if barriers.ended >> number & 1 != 0
                || thread.waiting.is_some_and(|at| barriers.holds(number, at))
            {
                continue;
            }
            ran = true;
            match (ExecutionContext { launch, thread, group: &mut self.state, worker })
                .run(slice, pending.take())
            {
                Suspension::Ended => self.state.barriers.ended |= 1 << number,
                Suspension::AtBarrier | Suspension::DpasYield | Suspension::Instrumented => {}
                Suspension::Yielded { polling: true } => round.polled = true,
                Suspension::Yielded { polling: false } => round.busy = true,
                Suspension::Abort => return Err(GroupStatus::Abort),
            }
        }
        if self.state.barriers.ended.count_ones() < launch.dispatch.threads_per_group
            && (ran || self.unblock(worker))
        {
            return Ok(round);
        }
        Err(self.finish(launch, worker))
    }

    #[inline(always)]
    fn finish(&mut self, launch: &Launch<'a>, worker: &mut Worker) -> GroupStatus {
        worker.statistics.groups += 1;
        worker.statistics.threads += self.threads.len() as u64;
        worker.statistics.instructions +=
            self.threads.iter().map(|thread| thread.frame.instruction_count).sum::<u64>();
        self.state.subscribers.iter_mut().for_each(|(subscriber, _)| subscriber.finish_group());
        let Statistics { instructions, groups, .. } = worker.statistics;
        launch.optimize_if_hot(self.threads[0].translation, || {
            (instructions / groups).saturating_mul(launch.dispatch.group_count())
        });
        GroupStatus::Finished
    }

    /// Every live thread waits at a barrier. Reports why, and says whether they can go on.
    #[cold]
    fn unblock(&mut self, worker: &mut Worker) -> bool {
        let (group, barriers) = (self.state.id, &mut self.state.barriers);
        let (ended, threads) = (barriers.ended.count_ones(), self.threads.len());
        let waits = || self.threads.iter().filter_map(|thread| Some((thread, thread.waiting?)));
        let site = |thread: &Thread| Site {
            address: thread.translation.instructions[thread.pc - 1].address,
            group,
            thread: thread.number,
        };
        if let Some((thread, barrier)) =
            waits().find(|&(_, barrier)| barriers.complete_without_ended(barrier))
        {
            worker
                .findings
                .add(site(thread), BARRIER_SKIPPED, || Fault::barrier_skipped(ended, threads));
            self.state.emit_event(
                site(thread),
                &Event::Signal { barrier, produces: false, consumes: false, completes: true },
                worker,
            );
            return true;
        }
        if let Some((thread, barrier)) = waits().next() {
            let waiting = waits().filter(|wait| wait.1 == barrier).count() as u32;
            worker.findings.add(site(thread), BARRIER_DEADLOCK, || {
                Fault::barrier_deadlock(barrier, waiting, ended, threads)
            });
        }
        false
    }
}
