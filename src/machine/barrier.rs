//! A work-group's barriers. A thread signals one with a message and waits for it with `sync.bar`.

use bitfield_struct::bitfield;

use super::Fault;
use super::fault::STEP_LIMIT;
use super::site::Site;
use crate::Severity;

pub(super) const BARRIER_UNDECLARED: &str = "barrier-undeclared";

pub(super) const BARRIER_DIVERGENCE: &str = "barrier-divergence";

pub(super) const BARRIER_MISMATCH: &str = "barrier-mismatch";

impl Fault {
    pub(super) fn barrier_mismatch(other: Site) -> Self {
        let headline = "the threads of a work-group meet at different barriers".into();
        Self {
            severity: Severity::Warning,
            other: Some((other, "another thread waits here".into())),
            ..Self::error(BARRIER_MISMATCH, headline)
                .note("the hardware only counts arrivals, but OpenCL and SYCL leave this undefined")
        }
    }

    pub(super) fn barrier_divergence(enabled: u32, absent: u32) -> Self {
        let headline = format!(
            "{} of a sub-group's {} work-items do not reach this barrier",
            absent.count_ones(),
            (enabled | absent).count_ones()
        );
        Self::error(BARRIER_DIVERGENCE, headline).note(format!("the execution mask is {enabled:#x}; every work-item of the work-group must reach a barrier, or none"))
    }

    pub(super) fn barrier_undeclared(id: usize, barrier_count: u32) -> Self {
        let headline =
            format!("barrier {id} is used, but the kernel's barrier count is {barrier_count}");
        Self::error(BARRIER_UNDECLARED, headline).note(
            "a work-group is allocated only the barriers that its kernel declares, numbered from 0",
        )
    }

    pub(super) fn barrier_step_limit(limit: u64) -> Self {
        let headline = format!(
            "the threads of a work-group have signalled barriers more than {limit} times in total"
        );
        Self::error(STEP_LIMIT, headline)
            .note("the run stops here; raise the step limit if the kernel is meant to run longer")
    }
}

/// Dword 2 of a barrier message.
#[bitfield(u32)]
pub(super) struct Signal {
    #[bits(5)]
    pub barrier: usize,
    #[bits(3)]
    __: u8,
    /// Threads that have ended count as arrived.
    pub active_only: bool,
    #[bits(5)]
    __: u8,
    pub only_produces: bool,
    pub only_consumes: bool,
    producers: u8,
    consumers: u8,
}

impl Signal {
    /// The bits in which the signals of a plain barrier are all alike.
    pub const PLAIN_BITS: u32 = !Self::new().with_active_only(true).into_bits();

    /// Those bits of the signal of barrier 0, where all of a group's threads produce and consume.
    pub fn create_plain(thread_count: u32) -> Self {
        Self::new().with_producers(thread_count as u8).with_consumers(thread_count as u8)
    }
}

/// A bit for each thread of a group.
pub(super) type Threads = u128;

#[derive(Clone, Copy, Default, Hash)]
struct Barrier {
    /// The latest signal.
    signal: u32,
    produced: u32,
    consumed: u32,
    /// The consumers of the round in progress.
    consumers: Threads,
}

/// Barriers by number. Most kernels have only the first.
#[derive(Default, Hash)]
pub(super) struct Barriers {
    barriers: Vec<Barrier>,
    pub ended: Threads,
    /// The first signal of barrier 0's round in progress.
    first_signal: Option<Site>,
}

impl Barriers {
    pub fn reset(&mut self) {
        self.barriers.clear();
        (self.ended, self.first_signal) = (0, None);
    }

    /// Records the `site` of a plain barrier's signal that is about to be sent. Gives the site of the
    /// round's first signal, if that is another instruction.
    #[inline(always)]
    pub fn find_mismatch(&mut self, site: Site) -> Option<Site> {
        if self.barriers.first().is_none_or(|barrier| barrier.produced == 0) {
            self.first_signal = Some(site);
        }
        self.first_signal.filter(|first| first.address != site.address)
    }

    /// Whether no thread has ended, and no barrier is in progress.
    pub fn is_idle(&self) -> bool {
        self.ended == 0
            && self.barriers.iter().all(|barrier| barrier.produced | barrier.consumed == 0)
    }

    /// Returns whether the signal completes the barrier.
    #[inline(always)]
    pub fn signal(&mut self, thread: u32, signal: Signal) -> bool {
        if self.barriers.len() <= signal.barrier() {
            self.barriers.resize(signal.barrier() + 1, Barrier::default());
        }
        let barrier = &mut self.barriers[signal.barrier()];
        barrier.signal = signal.into();
        barrier.produced += u32::from(!signal.only_consumes());
        if !signal.only_produces() {
            barrier.consumed += 1;
            barrier.consumers |= 1 << thread;
        }
        barrier.complete(0)
    }

    /// Whether `thread` has signalled barrier `number` as a consumer, and the round is not over.
    #[inline(always)]
    pub fn holds(&self, thread: u32, number: usize) -> bool {
        self.barriers.get(number).is_some_and(|barrier| barrier.consumers >> thread & 1 != 0)
    }

    /// Completes barrier `number` if it waits only for threads that have ended, and may do without them.
    pub fn complete_without_ended(&mut self, number: usize) -> bool {
        let barrier = &mut self.barriers[number];
        Signal::from(barrier.signal).active_only()
            && barrier.complete((self.ended & !barrier.consumers).count_ones())
    }
}

impl Barrier {
    #[inline(always)]
    fn complete(&mut self, absent: u32) -> bool {
        let signal = Signal::from(self.signal);
        let (producers, consumers) = (signal.producers().into(), signal.consumers().into());
        let complete = self.produced + absent >= producers && self.consumed + absent >= consumers;
        if complete {
            self.produced = self.produced.saturating_sub(producers);
            (self.consumed, self.consumers) = (0, 0);
        }
        complete
    }
}
