//! The state of the engines, and waiting for it or for device memory to change.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// The host writes memory without notification, so a wait polls, at an interval between these.
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct Activity {
    notification_count: AtomicU64,
    lock: Mutex<()>,
    notified: Condvar,
    /// Batches that have been submitted and have not ended.
    pending_batch_count: AtomicU32,
    cancelled: Arc<AtomicBool>,
    lost: AtomicBool,
}

impl Activity {
    /// Signals that memory or the engines' state has changed.
    pub fn notify_waiters(&self) {
        self.notification_count.fetch_add(1, SeqCst);
        drop(self.lock.lock());
        self.notified.notify_all();
    }

    /// Waits until `poll` returns a value.
    pub fn wait_until<T>(&self, mut poll: impl FnMut() -> Option<T>) -> T {
        let mut interval = MIN_POLL_INTERVAL;
        loop {
            let notification_count = self.notification_count.load(SeqCst);
            match poll() {
                Some(value) => return value,
                None => self.wait_with_timeout(notification_count, interval),
            }
            interval = MAX_POLL_INTERVAL.min(2 * interval);
        }
    }

    fn wait_with_timeout(&self, notification_count: u64, timeout: Duration) {
        if let Ok(lock) = self.lock.lock()
            && self.notification_count.load(SeqCst) == notification_count
        {
            drop(self.notified.wait_timeout(lock, timeout));
        }
    }

    /// Sleeps for one polling interval if a batch is pending, and returns whether it slept.
    pub fn sleep_if_busy(&self) -> bool {
        let notification_count = self.notification_count.load(SeqCst);
        let is_busy = !self.is_idle();
        if is_busy {
            self.wait_with_timeout(notification_count, MAX_POLL_INTERVAL);
        }
        is_busy
    }

    pub fn begin_batch(&self) {
        self.pending_batch_count.fetch_add(1, SeqCst);
    }

    pub fn end_batch(&self) {
        self.pending_batch_count.fetch_sub(1, SeqCst);
        self.notify_waiters();
    }

    pub fn is_idle(&self) -> bool {
        self.pending_batch_count.load(SeqCst) == 0
    }

    /// Ends running kernels early, and starts no more. Async-signal-safe.
    pub fn cancel_work(&self) {
        self.cancelled.store(true, SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    /// The flag that [`cancel_work`](Self::cancel_work) sets.
    pub fn share_cancel_flag(&self) -> Arc<AtomicBool> {
        self.cancelled.clone()
    }

    /// Makes all work fail from now on, as after a GPU reset.
    pub fn mark_device_lost(&self) {
        self.lost.store(true, SeqCst);
        self.cancel_work();
        self.notify_waiters();
    }

    pub fn is_lost(&self) -> bool {
        self.lost.load(SeqCst)
    }

    /// Whether the device is lost and will write no more fences.
    pub fn has_halted(&self) -> bool {
        self.is_lost() && self.is_idle()
    }
}
