//! The source strings of programs, and the binaries that carry them into a framework's cache.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use parking_lot::Mutex;
use xesim::report::Resident;
use zerocopy::IntoBytes;

use super::dispatch::{GetInfo, Handle, Override, SUCCESS, Slot, is_simulated, write_info};
use crate::launch::SourceTexts;

const RELEASE: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(29);
pub const INFO: Slot<GetInfo> = Slot::new(32);

const REFERENCE_COUNT: u32 = 0x1160;
const SOURCE: u32 = 0x1164;
const BINARY_SIZES: u32 = 0x1165;
const BINARIES: u32 = 0x1166;

/// By program, the texts that no query returns: headers, and the sources of a link's inputs.
static EXTRA_TEXTS: Mutex<BTreeMap<usize, SourceTexts>> = Mutex::new(BTreeMap::new());

pub fn list_overrides() -> Vec<Override> {
    vec![RELEASE.override_with(release_program), INFO.override_with(get_program_info)]
}

pub unsafe fn read_source(program: Handle) -> String {
    // SAFETY: the program's own handle.
    String::from_utf8_lossy(&unsafe { INFO.query(program, SOURCE) }).trim_end_matches('\0').into()
}

/// The driver's binary for each device.
pub unsafe fn read_binaries(program: Handle) -> Vec<Vec<u8>> {
    // SAFETY: the program's own handle, and a buffer of the size that the driver gave for each device.
    unsafe {
        let sizes = INFO.query::<usize>(program, BINARY_SIZES);
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let mut starts: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        INFO.get_next()(
            program,
            BINARIES,
            size_of_val(&*starts),
            starts.as_mut_ptr().cast(),
            null_mut(),
        );
        binaries
    }
}

pub unsafe fn collect_texts(program: Handle) -> SourceTexts {
    // SAFETY: the program's own handle.
    let mut texts = SourceTexts::from_program(unsafe { read_source(program) });
    texts.0.extend(EXTRA_TEXTS.lock().get(&program.addr()).cloned().unwrap_or_default().0);
    texts
}

/// Records the headers of `clCompileProgram`, whose arguments these are.
pub unsafe fn record_headers(
    program: Handle,
    count: u32,
    headers: *const Handle,
    names: *const Handle,
) {
    // SAFETY: each array is null or has `count` elements.
    unsafe {
        if !headers.is_null() && !names.is_null() && is_simulated(program) {
            let indices = (0..count as usize).filter(|&index| !(*names.add(index)).is_null());
            let texts = indices.map(|index| {
                let name = CStr::from_ptr((*names.add(index)).cast()).to_string_lossy();
                (name.into(), read_source(*headers.add(index)))
            });
            EXTRA_TEXTS.lock().insert(program.addr(), SourceTexts(texts.collect()));
        }
    }
}

/// Records the texts of the `count` inputs that `program` was linked from. A name that stands for
/// different texts gets none.
pub unsafe fn record_link(program: Handle, count: u32, inputs: *const Handle) {
    let mut texts = BTreeMap::<String, String>::new();
    for index in 0..count as usize {
        // SAFETY: the link has accepted the inputs.
        let mut input_texts = unsafe { collect_texts(*inputs.add(index)) }.0;
        input_texts.entry(Resident::SOURCE.into()).or_default();
        for (name, text) in input_texts {
            let known_text = texts.entry(name).or_insert_with(|| text.clone());
            if *known_text != text {
                known_text.clear();
            }
        }
    }
    texts.retain(|_, text| !text.is_empty());
    EXTRA_TEXTS.lock().insert(program.addr(), SourceTexts(texts));
}

unsafe extern "C" fn release_program(program: Handle) -> i32 {
    // SAFETY: the program's own handle.
    unsafe {
        if INFO.query::<u32>(program, REFERENCE_COUNT) == [1] {
            EXTRA_TEXTS.lock().remove(&program.addr());
        }
        RELEASE.get_next()(program)
    }
}

/// Appends the source trailer to each binary.
unsafe extern "C" fn get_program_info(
    program: Handle,
    property: u32,
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    // SAFETY: the program's own arguments. Its buffers have the sizes that this function gave it.
    unsafe {
        let status = INFO.get_next()(program, property, capacity, output, size);
        let has_binaries = status == SUCCESS && matches!(property, BINARY_SIZES | BINARIES);
        if !has_binaries || output.is_null() || !is_simulated(program) {
            return status;
        }
        let trailer = collect_texts(program).encode_trailer();
        let mut sizes = INFO.query::<usize>(program, BINARY_SIZES);
        for (index, size) in sizes.iter_mut().enumerate().filter(|(_, size)| **size > 0) {
            if property == BINARIES
                && let binary = output.cast::<*mut u8>().add(index).read()
                && !binary.is_null()
            {
                binary.add(*size).copy_from(trailer.as_ptr(), trailer.len());
            }
            *size += trailer.len();
        }
        if property == BINARIES {
            status
        } else {
            write_info(sizes.as_bytes(), capacity, output, size)
        }
    }
}
