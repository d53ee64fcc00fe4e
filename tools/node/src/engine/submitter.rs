//! Delays a batch until its submitting thread has left the driver, as a GPU's latency would.
//!
//! The driver updates a submission's allocations just after the ioctl, and another of the program's
//! threads frees them once the batch has ended. Waking an engine often takes the submitter's core.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use crate::chip;

/// Several times the processor time that the driver needs.
const DELAY_NANOSECONDS: u64 = 200_000;

pub struct Submitter {
    thread: libc::pid_t,
    clock: libc::clockid_t,
    /// The thread's processor time at the submission.
    submit_time: u64,
}

impl Submitter {
    /// The calling thread, unless it is the only one that has ever submitted.
    pub fn capture() -> Option<Self> {
        static FIRST: AtomicI32 = AtomicI32::new(0);
        static SEVERAL: AtomicBool = AtomicBool::new(false);
        // SAFETY: this has no arguments.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
        let first = FIRST.compare_exchange(0, thread, Relaxed, Relaxed).err().unwrap_or(thread);
        (SEVERAL.fetch_or(first != thread, Relaxed) || first != thread).then(|| {
            let mut clock = 0;
            // SAFETY: the thread is alive, and `clock` is writable.
            unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut clock) };
            Self { thread, clock, submit_time: chip::read_nanoseconds(clock) }
        })
    }

    /// Whether it has run for `DELAY_NANOSECONDS`, or sleeps, or has ended.
    pub fn has_returned(&self) -> bool {
        let is_runnable = |status: String| {
            status
                .rsplit_once(')')
                .is_some_and(|(_, state)| state.starts_with(" R") || state.starts_with(" D"))
        };
        chip::read_nanoseconds(self.clock) >= self.submit_time + DELAY_NANOSECONDS
            || !fs::read_to_string(format!("/proc/self/task/{}/stat", self.thread))
                .is_ok_and(is_runnable)
    }
}
