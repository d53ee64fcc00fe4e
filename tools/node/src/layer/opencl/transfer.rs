//! Copies and fills of SVM and USM, whose sizes the driver does not check.

use std::ffi::CStr;

use super::device_loss::{OUT_OF_RESOURCES, call_unless_lost};
use super::dispatch::{Extension, Handle, Override, Slot};
use crate::api::Api;
use crate::layer::transfer::{check_copy, check_fill};

type CopyBytes = unsafe extern "C" fn(Handle, u32, u64, u64, u64, u32, usize, usize) -> i32;
type Fill = unsafe extern "C" fn(Handle, u64, usize, usize, u64, u32, usize, usize) -> i32;
type Set = unsafe extern "C" fn(Handle, u64, i32, u64, u32, usize, usize) -> i32;

const SVM_COPY: Slot<CopyBytes> = Slot::new(129);
const SVM_FILL: Slot<Fill> = Slot::new(130);
static USM_COPY: Extension<CopyBytes> = Extension::new(c"clEnqueueMemcpyINTEL");
static USM_FILL: Extension<Fill> = Extension::new(c"clEnqueueMemFillINTEL");
static USM_SET: Extension<Set> = Extension::new(c"clEnqueueMemsetINTEL");

pub fn list_overrides() -> Vec<Override> {
    vec![SVM_COPY.override_with(copy_memory::<false>), SVM_FILL.override_with(fill_memory::<false>)]
}

pub fn wrap_extension(name: &CStr, address: usize) -> Option<usize> {
    (USM_COPY.wrap_with(copy_memory::<true>, name, address))
        .or_else(|| USM_FILL.wrap_with(fill_memory::<true>, name, address))
        .or_else(|| USM_SET.wrap_with(set_memory, name, address))
}

unsafe extern "C" fn copy_memory<const IS_USM: bool>(
    queue: Handle,
    blocks: u32,
    target: u64,
    source: u64,
    size: u64,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    let (copy, name) = match IS_USM {
        true => (USM_COPY.get_next(), "clEnqueueMemcpyINTEL"),
        false => (SVM_COPY.get_next(), "clEnqueueSVMMemcpy"),
    };
    check_copy(Api::OpenCl, name, target, source, size);
    // SAFETY: the program's own arguments.
    unsafe {
        let copy = || copy(queue, blocks, target, source, size, wait_count, waits, event);
        call_unless_lost(queue, blocks != 0, copy).unwrap_or(OUT_OF_RESOURCES)
    }
}

unsafe extern "C" fn fill_memory<const IS_USM: bool>(
    queue: Handle,
    target: u64,
    pattern: usize,
    pattern_size: usize,
    size: u64,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    let (fill, name) = match IS_USM {
        true => (USM_FILL.get_next(), "clEnqueueMemFillINTEL"),
        false => (SVM_FILL.get_next(), "clEnqueueSVMMemFill"),
    };
    check_fill(Api::OpenCl, name, target, size);
    // SAFETY: the program's own arguments.
    unsafe { fill(queue, target, pattern, pattern_size, size, wait_count, waits, event) }
}

unsafe extern "C" fn set_memory(
    queue: Handle,
    target: u64,
    value: i32,
    size: u64,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    check_fill(Api::OpenCl, "clEnqueueMemsetINTEL", target, size);
    // SAFETY: the program's own arguments.
    unsafe { USM_SET.get_next()(queue, target, value, size, wait_count, waits, event) }
}
