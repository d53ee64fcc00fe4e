//! Reads the calling thread's CPython frames.
//!
//! Frameworks call the driver without the GIL, and acquiring it could deadlock on their own locks. So
//! this reads the interpreter's structures, as `faulthandler` does: a thread's frames, and their code
//! objects, cannot change while that thread is in a native call.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute_copy;
use std::ops::Range;
use std::sync::LazyLock;
use std::{iter, slice, str};

use super::modules::find_module_addresses;

/// The interpreter in this process, if its version has a [`Layout`].
pub static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(Interpreter::find);

/// Field offsets in a 64-bit build with the GIL, from each version's headers.
#[derive(Clone, Copy)]
struct Layout {
    /// The chain of pointers from `PyThreadState` to the innermost frame.
    current_frame: &'static [usize],
    previous_frame: usize,
    frame_code: usize,
    /// The instruction pointer, or in 3.10 the instruction's index.
    frame_instruction: usize,
    /// The offsets of a frame's `owner` and a code object's bytecode, which 3.10 does not have.
    frame_owner_and_bytecode: Option<(usize, usize)>,
    code_file: usize,
    code_name: usize,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`.
    string_headers: [usize; 2],
}

const V3_10: Layout = Layout {
    current_frame: &[24],
    previous_frame: 24,
    frame_code: 32,
    frame_instruction: 96,
    frame_owner_and_bytecode: None,
    code_file: 104,
    code_name: 112,
    string_headers: [48, 72],
};
const V3_11: Layout = Layout {
    current_frame: &[56, 8],
    previous_frame: 48,
    frame_instruction: 56,
    frame_owner_and_bytecode: Some((69, 184)),
    code_file: 112,
    code_name: 120,
    ..V3_10
};
const V3_12: Layout = Layout {
    current_frame: &[56, 0],
    previous_frame: 8,
    frame_code: 0,
    frame_owner_and_bytecode: Some((70, 192)),
    string_headers: [40, 56],
    ..V3_11
};
const V3_13: Layout =
    Layout { current_frame: &[72], frame_owner_and_bytecode: Some((70, 200)), ..V3_12 };
const V3_14: Layout = Layout { frame_owner_and_bytecode: Some((74, 208)), ..V3_13 };

/// Frames with this `owner` or a greater one are the interpreter's own, and run no Python function.
const FIRST_INTERNAL_OWNER: u8 = 3;
/// The bits of a frame's reference to its code that are not part of the address.
const TAG_BITS: usize = 3;

pub struct Interpreter {
    /// The addresses of the executable or library that contains it.
    pub addresses: Range<usize>,
    layout: Layout,
    get_thread_state: unsafe extern "C" fn() -> usize,
    get_line_number: unsafe extern "C" fn(usize, c_int) -> c_int,
}

pub struct PythonFrame {
    interpreter: &'static Interpreter,
    address: usize,
}

impl Interpreter {
    fn find() -> Option<Self> {
        // SAFETY: the types are those of CPython's public API.
        unsafe {
            let get_version: unsafe extern "C" fn() -> *const c_char =
                find_symbol(c"Py_GetVersion")?;
            let description = CStr::from_ptr(get_version()).to_str().ok()?;
            let (minor, patch) =
                description.strip_prefix("3.")?.split(' ').next()?.split_once('.')?;
            let minor: usize = minor.parse().ok()?;
            // Layouts differ in pre-releases, free-threaded builds and, before 3.13, builds that trace
            // references.
            let is_standard = patch.trim_end_matches('+').parse::<u32>().is_ok()
                && !description.contains("free-threading")
                && (minor >= 13 || find_symbol::<&u8>(c"_Py_ForgetReference").is_none());
            let layouts = [V3_10, V3_11, V3_12, V3_13, V3_14, V3_14];
            let layout = layouts.get(minor.checked_sub(10)?);
            Some(Self {
                addresses: find_module_addresses(get_version as usize),
                layout: *layout.filter(|_| is_standard)?,
                get_thread_state: find_symbol(c"PyGILState_GetThisThreadState")?,
                get_line_number: find_symbol(c"PyCode_Addr2Line")?,
            })
        }
    }

    /// The calling thread's frames, innermost first. They are valid until it returns to Python.
    pub fn iter_frames(&'static self) -> impl Iterator<Item = PythonFrame> {
        let Layout { current_frame, previous_frame, frame_owner_and_bytecode, .. } = self.layout;
        // SAFETY: each address is that of the structure which the offset belongs to.
        unsafe {
            let follow = |address: usize, offset| {
                (address != 0).then(|| read::<usize>(address + offset)).filter(|&next| next != 0)
            };
            let innermost =
                current_frame.iter().copied().try_fold((self.get_thread_state)(), follow);
            iter::successors(innermost, move |&frame| follow(frame, previous_frame))
                .filter(move |frame| {
                    frame_owner_and_bytecode
                        .is_none_or(|(owner, _)| read::<u8>(frame + owner) < FIRST_INTERNAL_OWNER)
                })
                .map(move |address| PythonFrame { interpreter: self, address })
        }
    }
}

impl PythonFrame {
    fn get_code(&self) -> usize {
        // SAFETY: a frame that runs a function refers to its code object.
        unsafe { read::<usize>(self.address + self.interpreter.layout.frame_code) & !TAG_BITS }
    }

    /// Appends the function's name and its file's path to `text`, each followed by a NUL.
    pub fn append_names(&self, text: &mut String) {
        let Layout { code_name, code_file, string_headers, .. } = self.interpreter.layout;
        for offset in [code_name, code_file] {
            // SAFETY: both fields of a code object are strings.
            unsafe { append_string(text, read(self.get_code() + offset), string_headers) };
            text.push('\0');
        }
    }

    pub fn get_line(&self) -> Option<u32> {
        let (Interpreter { layout, get_line_number, .. }, code) =
            (self.interpreter, self.get_code());
        let instruction = self.address + layout.frame_instruction;
        // SAFETY: the field has that type, and `PyCode_Addr2Line` only reads the code object.
        let line = unsafe {
            let byte_offset = match layout.frame_owner_and_bytecode {
                Some((_, bytecode)) => {
                    read::<usize>(instruction).wrapping_sub(code + bytecode) as _
                }
                None => 2 * read::<c_int>(instruction),
            };
            get_line_number(code, byte_offset)
        };
        line.try_into().ok()
    }
}

/// # Safety
/// `string` is the address of a `str` object.
unsafe fn append_string(text: &mut String, string: usize, [ascii, compact]: [usize; 2]) {
    const IS_COMPACT: u8 = 1 << 5;
    const IS_ASCII: u8 = 1 << 6;
    // SAFETY: a compact string's code points follow its header, with the width that `state` gives.
    unsafe {
        let (length, state) = (read::<usize>(string + 16), read::<u8>(string + 32));
        if state & IS_COMPACT == 0 {
            return;
        }
        if state & IS_ASCII != 0 {
            let bytes = slice::from_raw_parts((string + ascii) as *const u8, length);
            return text.push_str(str::from_utf8_unchecked(bytes));
        }
        let code_points = (0..length).map(|index| match state >> 2 & 7 {
            1 => read::<u8>(string + compact + index).into(),
            2 => read::<u16>(string + compact + 2 * index).into(),
            _ => read::<u32>(string + compact + 4 * index),
        });
        text.extend(code_points.map(|code| char::from_u32(code).unwrap_or('\u{fffd}')));
    }
}

/// # Safety
/// A `T` is at `address`.
unsafe fn read<T>(address: usize) -> T {
    // SAFETY: as the caller promises.
    unsafe { (address as *const T).read() }
}

/// # Safety
/// `T` is a non-null pointer to the symbol's type.
unsafe fn find_symbol<T>(name: &CStr) -> Option<T> {
    // SAFETY: as the caller promises.
    unsafe { transmute_copy(&libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
}
