//! The two APIs, and which of their drivers is on the call stack.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether an OpenCL loader has installed the layer. Old loaders do not support layers.
pub static HAS_OPENCL_LAYER: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    OpenCl,
    LevelZero,
}

impl Api {
    /// The API whose GPU driver is the library at `path`.
    pub fn from_library(path: &CStr) -> Option<Self> {
        let drivers = [("libigdrcl", Self::OpenCl), ("libze_intel_gpu", Self::LevelZero)];
        drivers.into_iter().find(|(name, _)| has_name(path, name)).map(|(_, api)| api)
    }

    /// Whether the layer, and not the driver, reports a lost device to the program. The OpenCL driver
    /// double-frees an image whose upload fails, and spins in a release until the batch completes, so
    /// its batches must still signal completion.
    pub fn layer_reports_loss(self) -> bool {
        self == Self::OpenCl && HAS_OPENCL_LAYER.load(Relaxed)
    }
}

/// The path of the library that contains `address`.
pub fn find_library<'a>(address: *const c_void) -> Option<&'a CStr> {
    // SAFETY: `dladdr` takes any address, and returns a name that is valid while the library is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address, &raw mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// The libraries of the innermost `DEPTH` stack frames, innermost first, without this library.
pub fn list_callers<'a, const DEPTH: usize>() -> impl Iterator<Item = &'a CStr> {
    let mut frames = [std::ptr::null_mut(); DEPTH];
    // SAFETY: the array has `DEPTH` elements.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), DEPTH as _) };
    let this_library = find_library((&raw const HAS_OPENCL_LAYER).cast());
    let libraries = frames.into_iter().take(count as usize).filter_map(|frame| find_library(frame));
    libraries.filter(move |&library| Some(library) != this_library)
}

/// Whether a GPU driver called the current function of this library.
pub fn is_called_by_driver() -> bool {
    list_callers::<12>().next().and_then(Api::from_library).is_some()
}

/// Whether the driver created this thread: no stack frame is the program's.
pub fn is_driver_thread() -> bool {
    let is_runtime =
        |path| ["libc.so", "libpthread", "libstdc++"].iter().any(|name| has_name(path, name));
    list_callers::<64>().all(|path| Api::from_library(path).is_some() || is_runtime(path))
}

fn has_name(path: &CStr, prefix: &str) -> bool {
    let mut components = path.to_bytes().rsplit(|&byte| byte == b'/');
    components.next().is_some_and(|name| name.starts_with(prefix.as_bytes()))
}
