//! Decides when a kernel that polls memory has hung, rather than waiting for the host or another queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use xesim::machine::Observer;

use crate::sync::HostWait;

/// A stalled launch calls [`Observer::may_write`] continuously. One that has not for this long runs.
const MAX_REPORT_INTERVAL: Duration = Duration::from_millis(500);

/// The start of a launch's latest stall, and when it last reported that stall.
type Stall = Mutex<Option<(Instant, Instant)>>;

pub struct HangWatchdog {
    timeout: Option<Duration>,
    host_wait: Arc<HostWait>,
    launches: Mutex<Vec<Arc<Stall>>>,
    last_launch_end: Mutex<Instant>,
}

/// Observes one launch.
pub struct LaunchMonitor<'a> {
    watchdog: &'a HangWatchdog,
    stall: Arc<Stall>,
}

impl HangWatchdog {
    pub fn new(timeout: Option<Duration>, host_wait: Arc<HostWait>) -> Self {
        Self {
            timeout,
            host_wait,
            launches: Mutex::default(),
            last_launch_end: Instant::now().into(),
        }
    }

    pub fn monitor_launch(&self) -> LaunchMonitor<'_> {
        let stall = Arc::<Stall>::default();
        self.launches.lock().push(stall.clone());
        LaunchMonitor { watchdog: self, stall }
    }

    /// The last time at which any launch made progress.
    fn find_last_progress(&self, now: Instant) -> Instant {
        let launches = self.launches.lock();
        let progress_times = launches.iter().map(|stall| match *stall.lock() {
            Some((start, last_report)) if now - last_report <= MAX_REPORT_INTERVAL => start,
            _ => now,
        });
        progress_times.fold(*self.last_launch_end.lock(), Instant::max)
    }
}

impl Observer for LaunchMonitor<'_> {
    fn may_write(&self, stall_duration: Duration) -> bool {
        let (watchdog, now) = (self.watchdog, Instant::now());
        *self.stall.lock() = Some((now - stall_duration, now));
        let blocked_duration = watchdog.host_wait.measure_since(watchdog.find_last_progress(now));
        watchdog.timeout.zip(blocked_duration).is_none_or(|(timeout, blocked)| blocked < timeout)
    }
}

impl Drop for LaunchMonitor<'_> {
    fn drop(&mut self) {
        *self.watchdog.last_launch_end.lock() = Instant::now();
        self.watchdog.launches.lock().retain(|stall| !Arc::ptr_eq(stall, &self.stall));
    }
}
