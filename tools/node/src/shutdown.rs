//! Delivers the findings and trace records of running kernels before the process ends.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use crate::device::Device;
use crate::leaks;
use crate::sync::Activity;

/// How long `exit` lets submitted work finish before it counts as still running.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long cancelled kernels have to report. The interrupted thread may hold a lock that they need.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(2500);

/// Runs after the program's own exit handlers, which may still wait for the device.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = handle_exit;

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

extern "C" fn report_leaks(_: *mut c_void) {
    Device::get_owned().into_iter().for_each(leaks::report_leaks);
}

extern "C" fn handle_exit() {
    // SAFETY: this library is never unloaded. A handler that is registered now, for no library, runs
    // after the destructors of all libraries.
    unsafe { __cxa_atexit(report_leaks, ptr::null_mut(), ptr::null_mut()) };
    if let Some(activity) = Device::get_owned().map(|device| &device.engines.activity)
        && !wait_until_idle(activity, EXIT_TIMEOUT)
    {
        flush_kernels(activity);
        // The driver's own destructor must not wait for the cancelled work.
        activity.mark_device_lost();
    }
}

/// Handles each termination signal that still has its default action.
pub fn install_signal_handlers() {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        if get_disposition(signal) == libc::SIG_DFL {
            // SAFETY: the handler is async-signal-safe.
            unsafe { libc::signal(signal, handle_signal as *const () as libc::sighandler_t) };
        }
    }
}

extern "C" fn handle_signal(signal: c_int) {
    // A handler that the program installed later may chain to this one, and does not expect to exit.
    if get_disposition(signal) != handle_signal as *const () as libc::sighandler_t {
        return;
    }
    if let Some(device) = Device::get_owned() {
        flush_kernels(&device.engines.activity);
    }
    // SAFETY: neither call takes a pointer. The signal is delivered when this handler returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn get_disposition(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, which the call overwrites.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

fn flush_kernels(activity: &Activity) {
    activity.cancel_work();
    wait_until_idle(activity, FLUSH_TIMEOUT);
}

/// Returns whether the engines became idle within `timeout`. It takes no lock.
fn wait_until_idle(activity: &Activity, timeout: Duration) -> bool {
    let start = Instant::now();
    while !activity.is_idle() && start.elapsed() < timeout {
        thread::sleep(Duration::from_millis(1));
    }
    activity.is_idle()
}
