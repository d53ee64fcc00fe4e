//! Cancels a launch at a deadline.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::runtime::Options;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Whether `deadline` has passed, or the caller has set the `cancel` flag of `options`.
pub(super) fn is_expired(deadline: Option<Instant>, options: &Options) -> bool {
    deadline.is_some_and(|deadline| Instant::now() > deadline) || options.is_cancelled()
}

/// Calls `launch` with options that cancel it once it [is expired](is_expired), and returns `None`
/// if they did.
pub(super) fn run_until<T>(
    deadline: Option<Instant>,
    options: &Options,
    launch: impl FnOnce(&Options) -> T,
) -> Option<T> {
    let cancel = Arc::new(AtomicBool::new(false));
    let cancellable = Options { cancel: Some(cancel.clone()), ..options.clone() };
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let cancel = &cancel;
        scope.spawn(move || {
            while finished.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                cancel.store(is_expired(deadline, options), Relaxed);
            }
        });
        let _running = running;
        let result = launch(&cancellable);
        (!cancel.load(Relaxed)).then_some(result)
    })
}
