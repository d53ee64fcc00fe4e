//! Builds: adds line tables to those from source, and records their binaries.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use super::dispatch::{Handle, Override, SUCCESS, Slot, is_simulated, write_info};
use super::program_source::{self, INFO, read_binaries, read_source};
use crate::layer::line_tables::{LINE_TABLES, append_line_tables};
use crate::layer::tracking;

type Notify = Option<unsafe extern "C" fn(Handle, *mut c_void)>;
type List = *const Handle;
type Build = unsafe extern "C" fn(Handle, u32, List, *const c_char, Notify, *mut c_void) -> i32;
type Compile = unsafe extern "C" fn(
    Handle,
    u32,
    List,
    *const c_char,
    u32,
    List,
    List,
    Notify,
    *mut c_void,
) -> i32;
type Link = unsafe extern "C" fn(
    Handle,
    u32,
    List,
    *const c_char,
    u32,
    List,
    Notify,
    *mut c_void,
    *mut i32,
) -> Handle;
type BuildInfo = unsafe extern "C" fn(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> i32;

const BUILD: Slot<Build> = Slot::new(30);
const BUILD_INFO: Slot<BuildInfo> = Slot::new(33);
const COMPILE: Slot<Compile> = Slot::new(98);
const LINK: Slot<Link> = Slot::new(99);

const BUILD_FAILED: i32 = -11;

const DEVICES: u32 = 0x1163;
const BUILD_OPTIONS: u32 = 0x1182;
const BINARY_TYPE: u32 = 0x1184;

const EXECUTABLE: u32 = 4;

pub fn list_overrides() -> Vec<Override> {
    vec![
        BUILD.override_with(build_program),
        COMPILE.override_with(compile_program),
        LINK.override_with(link_program),
        BUILD_INFO.override_with(get_build_info),
    ]
}

/// The options with line tables, unless the program has no source or asks for debug data itself.
unsafe fn add_line_tables(program: Handle, options: *const c_char) -> Option<CString> {
    // SAFETY: the program's own arguments.
    let (source, options) = unsafe {
        let options = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        (is_simulated(program).then(|| read_source(program))?, options)
    };
    append_line_tables(options).filter(|_| !source.is_empty())
}

/// Whether the program has machine code for the simulated device: a library has only intermediate code.
unsafe fn is_simulated_executable(program: Handle) -> bool {
    // SAFETY: the program's own handle, and a buffer of the size that is passed.
    unsafe {
        is_simulated(program)
            && INFO.query::<usize>(program, DEVICES).into_iter().any(|device| {
                let mut binary_type = 0u32;
                let (size, output) = (size_of::<u32>(), (&raw mut binary_type).cast());
                BUILD_INFO.get_next()(program, device as _, BINARY_TYPE, size, output, null_mut());
                binary_type == EXECUTABLE
            })
    }
}

unsafe fn record_binaries(program: Handle) {
    // SAFETY: the program's own handle.
    unsafe {
        if !is_simulated_executable(program) {
            return;
        }
        for binary in read_binaries(program).into_iter().filter(|binary| !binary.is_empty()) {
            tracking::record_binary(&binary, program_source::collect_texts(program));
        }
    }
}

unsafe extern "C" fn build_program(
    program: Handle,
    count: u32,
    devices: List,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> i32 {
    // SAFETY: the program's own arguments.
    unsafe {
        // Line tables crash the compiler on a few sources, which are then built as the program asked.
        let build = |options| BUILD.get_next()(program, count, devices, options, None, null_mut());
        let built =
            add_line_tables(program, options).is_some_and(|added| build(added.as_ptr()) == SUCCESS);
        let status = if built { SUCCESS } else { build(options) };
        if status == SUCCESS {
            record_binaries(program);
        }
        if let Some(notify) = notify.filter(|_| [SUCCESS, BUILD_FAILED].contains(&status)) {
            notify(program, data);
        }
        status
    }
}

unsafe extern "C" fn compile_program(
    program: Handle,
    count: u32,
    devices: List,
    options: *const c_char,
    header_count: u32,
    headers: List,
    names: List,
    notify: Notify,
    data: *mut c_void,
) -> i32 {
    // SAFETY: the program's own arguments.
    unsafe {
        let added = add_line_tables(program, options);
        let options = added.as_deref().map_or(options, CStr::as_ptr);
        program_source::record_headers(program, header_count, headers, names);
        COMPILE.get_next()(
            program,
            count,
            devices,
            options,
            header_count,
            headers,
            names,
            notify,
            data,
        )
    }
}

unsafe extern "C" fn link_program(
    context: Handle,
    count: u32,
    devices: List,
    options: *const c_char,
    part_count: u32,
    parts: List,
    notify: Notify,
    data: *mut c_void,
    status: *mut i32,
) -> Handle {
    // SAFETY: the program's own arguments.
    unsafe {
        let program = LINK.get_next()(
            context, count, devices, options, part_count, parts, notify, data, status,
        );
        if !program.is_null() {
            program_source::record_link(program, part_count, parts);
            record_binaries(program);
        }
        program
    }
}

/// Returns the options as the program wrote them.
unsafe extern "C" fn get_build_info(
    program: Handle,
    device: Handle,
    property: u32,
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    // SAFETY: the program's own arguments, and a buffer of the size that the driver gave.
    unsafe {
        let query = |capacity, output, size| {
            BUILD_INFO.get_next()(program, device, property, capacity, output, size)
        };
        let mut length = 0;
        if property != BUILD_OPTIONS || query(0, null_mut(), &raw mut length) != SUCCESS {
            return query(capacity, output, size);
        }
        let mut options = vec![0u8; length];
        query(length, options.as_mut_ptr().cast(), null_mut());
        match options.strip_suffix(format!("{LINE_TABLES}\0").as_bytes()) {
            Some(own) => write_info(&[own, &[0]].concat(), capacity, output, size),
            None => query(capacity, output, size),
        }
    }
}
