//! The system libraries' functions that this library interposes. Calls unrelated to a GPU pass through.
//!
//! Linux passes integer arguments alike whether or not a function is variadic, so these name theirs.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::off_t;
use xesim::toolchain::preload::{ASAN_OPTION, NODE_NAME};

use crate::device::Device;
use crate::sync::HostWait;
use crate::{api, chip, host_access, ioctl, shutdown};

const DEVICE_DIRECTORY: &[u8] = b"/dev/dri/";
const BY_PATH: &[u8] = b"by-path";

thread_local! {
    /// Whether the driver has run on this thread, which may then be waiting for the device.
    static HAS_CALLED_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// AddressSanitizer's defaults, which apply even if a script replaces `ASAN_OPTIONS`.
#[unsafe(export_name = "__asan_default_options")]
extern "C" fn get_asan_options() -> *const c_char {
    ASAN_OPTION.as_ptr()
}

/// C++'s `system_clock::now`. Level Zero polls for a timed event with no call but this, which would
/// take a core from the kernel.
#[unsafe(export_name = "_ZNSt6chrono3_V212system_clock3nowEv")]
extern "C" fn read_system_clock() -> u64 {
    if HostWait::count_poll() {
        sleep_if_busy(true);
    }
    chip::read_nanoseconds(libc::CLOCK_REALTIME)
}

fn sleep_if_busy(is_blocked: bool) -> bool {
    Device::get_owned().is_some_and(|device| {
        let has_slept = device.engines.activity.sleep_if_busy();
        if has_slept && is_blocked {
            device.engines.host_wait.record_heartbeat();
        }
        has_slept
    })
}

/// The definition of a C function that this library's own definition hides.
macro_rules! find_next {
    ($name:ident: $signature:ty) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if NEXT.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            NEXT.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut c_void, $signature>(NEXT.load(Relaxed))
    }};
}

/// Defines a function of the C library. Its body returns `None` to forward the call to the real one.
macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            type Next = unsafe extern "C-unwind" fn($($type),*) -> $result;
            // SAFETY: the caller keeps the C function's contract, and the real one has this type.
            unsafe { $body.unwrap_or_else(|| find_next!($name: Next)($($argument),*)) }
        }
    )*};
}

/// Rust's standard library calls `open` too, so its definition must have exactly C's signature.
/// `pthread_cancel` unwinds through it only while it has no landing pad, which would abort: it must
/// call only `extern "C"` functions, and not inline one.
#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mut arguments: ...) -> c_int {
    type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;
    #[inline(never)]
    unsafe extern "C" fn select_open(path: *const c_char) -> Open {
        // SAFETY: the caller passes a C string, and both functions have this type.
        unsafe {
            match parse_device_name(path) {
                Some(_) => std::mem::transmute::<*const (), Open>(open64 as _),
                None => find_next!(open: Open),
            }
        }
    }
    let has_mode = flags & libc::O_CREAT != 0 || flags & libc::O_TMPFILE == libc::O_TMPFILE;
    // SAFETY: the caller keeps the C function's contract, which passes a mode with these flags.
    unsafe {
        let mode: c_uint = if has_mode { arguments.next_arg() } else { 0 };
        select_open(path)(path, flags, mode)
    }
}

interpose! {
    fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int { open_device(path) }
    fn __open_2(path: *const c_char, flags: c_int) -> c_int { open_device(path) }
    fn __open64_2(path: *const c_char, flags: c_int) -> c_int { open_device(path) }
    fn openat(directory: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int { open_device(path) }
    fn openat64(directory: c_int, path: *const c_char, flags: c_int, mode: c_uint) -> c_int { open_device(path) }

    fn opendir(path: *const c_char) -> *mut libc::DIR {
        let device = parse_device_name(path).filter(|name| *name == BY_PATH).and_then(|_| Device::get_or_create());
        device.map(|device| libc::opendir(device.by_path_directory.as_ptr()))
    }

    fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
        let device = Device::get().filter(|_| ioctl::is_drm(request as u32));
        device.filter(|device| device.file.matches_descriptor(descriptor)).map(|device| {
            HAS_CALLED_DRIVER.set(true);
            ioctl::handle_ioctl(device, request as u32, argument).map_or_else(fail_with, |()| 0)
        })
    }

    fn mmap(address: *mut c_void, length: usize, protection: c_int, flags: c_int, descriptor: c_int, offset: off_t) -> *mut c_void {
        map_from_pool(address, length, protection, flags, descriptor, offset)
    }

    fn mmap64(address: *mut c_void, length: usize, protection: c_int, flags: c_int, descriptor: c_int, offset: off_t) -> *mut c_void {
        map_from_pool(address, length, protection, flags, descriptor, offset)
    }

    fn munmap(address: *mut c_void, length: usize) -> c_int {
        let result = find_pool_owner(address).and_then(|device| device.file.release_addresses(address.addr(), length));
        result.map(|result| result.map_or_else(|error| fail_with(error.raw_os_error().unwrap_or(libc::EINVAL)), |()| 0))
    }

    // The driver protects shared USM while it is on the device. Whole slots merge into one mapping.
    fn mprotect(address: *mut c_void, length: usize, protection: c_int) -> c_int {
        let slot_size = find_pool_owner(address).and_then(|device| device.file.find_reservation_size(address.addr()));
        slot_size.filter(|&size| size > length && api::is_called_by_driver()).map(|size| libc::mprotect(address, size, protection))
    }

    fn sigaction(signal: c_int, new_action: *const libc::sigaction, old_action: *mut libc::sigaction) -> c_int {
        type Sigaction = unsafe extern "C" fn(c_int, Option<&libc::sigaction>, &mut libc::sigaction) -> c_int;
        let next = find_next!(sigaction: Sigaction);
        let emulate = || host_access::emulate_default_action(new_action.as_ref().copied(), |new, old| next(signal, new, old));
        (signal == libc::SIGSEGV).then(emulate).flatten().map(|(status, action)| {
            old_action.as_mut().into_iter().for_each(|old_action| *old_action = action);
            status
        })
    }

    // The driver waits by polling and yielding, which would take a core from the kernel.
    fn sched_yield() -> c_int {
        let is_blocked = HostWait::count_poll();
        ((is_blocked || HAS_CALLED_DRIVER.get()) && sleep_if_busy(is_blocked)).then_some(0)
    }
}

/// What follows `/dev/dri/` in `path`.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn parse_device_name<'a>(path: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    path.to_bytes().strip_prefix(DEVICE_DIRECTORY)
}

/// Opens `path` if it is in `/dev/dri`, where only the simulated node exists.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn open_device(path: *const c_char) -> Option<c_int> {
    // SAFETY: as the caller promises.
    let name = unsafe { parse_device_name(path) }?;
    Some(match name.ends_with(NODE_NAME.as_bytes()).then(Device::get_or_create).flatten() {
        Some(device) => {
            shutdown::install_signal_handlers();
            host_access::install_fault_handler();
            device.file.duplicate_descriptor()
        }
        None => fail_with(libc::ENOENT),
    })
}

/// Serves the driver's mappings of small objects, and its reservations for them, from the pool.
fn map_from_pool(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: off_t,
) -> Option<*mut c_void> {
    const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
    const SHARED_ANONYMOUS: c_int = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
    const SHARED_FIXED: c_int = libc::MAP_SHARED | libc::MAP_FIXED;
    let mapped = match (protection, flags) {
        (libc::PROT_NONE, SHARED_ANONYMOUS) if address.is_null() => {
            let device = Device::get_owned().filter(|_| api::is_called_by_driver())?;
            device.file.reserve_addresses(length)?
        }
        (READ_WRITE, libc::MAP_SHARED | SHARED_FIXED) => {
            let device = Device::get_owned().filter(|it| it.file.matches_descriptor(descriptor))?;
            let mapped = device.file.find_mapping(offset as usize, length)?;
            (flags != SHARED_FIXED || mapped == address.addr()).then_some(mapped)?
        }
        _ => return None,
    };
    Some(mapped as *mut c_void)
}

/// The device, if `address` is in the driver's view of its pool.
fn find_pool_owner(address: *mut c_void) -> Option<&'static Device> {
    Device::get()
        .filter(|device| device.file.is_pool_address(address.addr()) && !device.is_inherited())
}

fn fail_with(errno: c_int) -> c_int {
    // SAFETY: the C library gives each thread a writable errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}
