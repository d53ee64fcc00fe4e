//! Tracks when the program is blocked on the device.
//!
//! The driver waits mostly by polling in user space, so a blocked thread is known by its heartbeats:
//! the driver's hang check, which runs every 500 ms of one wait, a fence wait, and polls inside an
//! API call that a layer knows to block. Status queries poll too, and produce no heartbeat.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::api;

/// Heartbeats further apart than this belong to separate waits.
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(1500);
/// A blocking call that polls no more often than this has not started to wait.
const MAX_POLLS_BEFORE_WAIT: u8 = 8;

thread_local! {
    /// The number of polls so far, if this thread is in an API call that blocks with no timeout.
    static POLL_COUNT: Cell<Option<u8>> = const { Cell::new(None) };
    static IS_DRIVER_THREAD: bool = api::is_driver_thread();
}

/// Marks the start or the end of an API call that blocks with no timeout.
pub fn set_blocking_call(is_blocking: bool) {
    POLL_COUNT.set(is_blocking.then_some(0));
}

/// The first and last heartbeats of the latest wait.
#[derive(Default)]
pub struct HostWait(Mutex<Option<Range<Instant>>>);

impl HostWait {
    /// Counts one poll, and returns whether this thread is waiting in a blocking call.
    pub fn count_poll() -> bool {
        POLL_COUNT.set(POLL_COUNT.get().map(|count| count.saturating_add(1)));
        POLL_COUNT.get() > Some(MAX_POLLS_BEFORE_WAIT)
    }

    /// Records that this thread is blocked, unless the driver created it, as it does for callbacks.
    pub fn record_heartbeat(&self) {
        if IS_DRIVER_THREAD.try_with(|&is_driver_thread| is_driver_thread) != Ok(true) {
            let (mut wait, now) = (self.0.lock(), Instant::now());
            let current = wait.take().filter(|wait| now - wait.end <= MAX_HEARTBEAT_INTERVAL);
            *wait = Some(current.map_or(now, |wait| wait.start)..now);
        }
    }

    /// The duration of the part of the latest wait that follows `start`, if there is one.
    pub fn measure_since(&self, start: Instant) -> Option<Duration> {
        self.0
            .lock()
            .as_ref()
            .and_then(|wait| wait.end.checked_duration_since(wait.start.max(start)))
    }
}
