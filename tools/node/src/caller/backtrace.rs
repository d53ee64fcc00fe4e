//! Backtraces, which are captured at every launch and allocation but symbolized only for a finding.

use std::collections::HashSet;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use parking_lot::Mutex;
use xesim::report::Frame;

use super::modules::find_module_addresses;
use super::python::INTERPRETER;
use super::symbols::symbolize_addresses;

const MAX_NATIVE_FRAMES: usize = 32;
const MAX_PYTHON_FRAMES: usize = 24;
/// The path component of pytest's own frames, which are the same for every test.
const PYTEST_DIRECTORY: &str = "/_pytest/";

static THIS_LIBRARY: LazyLock<Range<usize>> =
    LazyLock::new(|| find_module_addresses((&raw const THIS_LIBRARY).addr()));
/// Equal backtraces are stored once, since a loop may allocate any number of buffers.
static INTERNED: LazyLock<Mutex<HashSet<Arc<Backtrace>, RandomState>>> =
    LazyLock::new(Mutex::default);

/// Native frames up to the Python interpreter, if there is one, and then Python frames.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Backtrace {
    /// An address inside each native frame's current instruction.
    native_addresses: Vec<usize>,
    /// Each Python frame's function and file, with a NUL after each.
    python_names: String,
    python_lines: Vec<Option<u32>>,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        callback: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        argument: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_signal_frame: *mut c_int) -> usize;
}

impl Backtrace {
    /// The calling thread's stack, without this library's frames.
    pub fn capture() -> Arc<Self> {
        Self::capture_with(capture_native_addresses())
    }

    /// In a signal handler, the stack of the interrupted instruction at `address`.
    pub fn capture_interrupted(address: usize) -> Arc<Self> {
        let callers = capture_native_addresses().into_iter().skip_while(|&it| it != address);
        Self::capture_with([address].into_iter().chain(callers.skip(1)).collect())
    }

    fn capture_with(native_addresses: Vec<usize>) -> Arc<Self> {
        let (mut python_names, mut python_lines) = (String::new(), Vec::new());
        if INTERPRETER.is_some() {
            python_names.reserve(64 * MAX_PYTHON_FRAMES);
            python_lines.reserve(MAX_PYTHON_FRAMES);
        }
        for frame in INTERPRETER.iter().flat_map(|it| it.iter_frames()).take(MAX_PYTHON_FRAMES) {
            let start = python_names.len();
            frame.append_names(&mut python_names);
            if python_names[start..].contains(PYTEST_DIRECTORY) {
                python_names.truncate(start);
                break;
            }
            python_lines.push(frame.get_line());
        }
        Self { native_addresses, python_names, python_lines }.intern()
    }

    fn intern(self) -> Arc<Self> {
        let mut interned = INTERNED.lock();
        if let Some(backtrace) = interned.get(&self) {
            return backtrace.clone();
        }
        if interned.len() == interned.capacity() {
            interned.retain(|backtrace| Arc::strong_count(backtrace) > 1);
            let live_count = interned.len();
            interned.reserve(live_count.max(256));
        }
        let backtrace = Arc::new(self);
        interned.insert(backtrace.clone());
        backtrace
    }

    /// Its frames, innermost first.
    pub fn symbolize(&self) -> Vec<Frame> {
        let mut names = self.python_names.split('\0').map(String::from);
        let mut frames = symbolize_addresses(&self.native_addresses);
        frames.extend(self.python_lines.iter().map(|&line| {
            let (function, file) = (names.next(), names.next());
            Frame { function, file, line, ..Frame::default() }
        }));
        frames
    }
}

/// Stops at the interpreter, whose many native frames are slow to unwind and name no caller.
fn capture_native_addresses() -> Vec<usize> {
    unsafe extern "C" fn add_frame(context: *mut c_void, addresses: *mut c_void) -> c_int {
        let mut is_signal_frame = 0;
        // SAFETY: the unwinder passes its context, and the vector below.
        let (address, addresses) = unsafe {
            (
                _Unwind_GetIPInfo(context, &raw mut is_signal_frame),
                &mut *addresses.cast::<Vec<usize>>(),
            )
        };
        // A return address follows its call, and may belong to the next line.
        let address = address.wrapping_sub((is_signal_frame == 0).into());
        let is_interpreter = INTERPRETER.as_ref().is_some_and(|it| it.addresses.contains(&address));
        if !is_interpreter && !THIS_LIBRARY.contains(&address) {
            addresses.push(address);
        }
        // Any value but 0 stops the unwinder.
        (is_interpreter || addresses.len() == MAX_NATIVE_FRAMES).into()
    }
    let mut addresses = Vec::with_capacity(MAX_NATIVE_FRAMES);
    // SAFETY: the callback expects this vector.
    unsafe { _Unwind_Backtrace(add_frame, (&raw mut addresses).cast()) };
    addresses
}
