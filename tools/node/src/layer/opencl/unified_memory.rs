//! SVM, and the USM of Intel's extension.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use super::dispatch::{Extension, GetInfo, Handle, Override, Slot, is_simulated};
use crate::api::Api;
use crate::layer::quarantine::{self, Owner, avoid_freed_addresses, release_placeholders};
use crate::layer::tracking::{Capture, capture_driver_calls, record_allocation, record_free};
use crate::memory::ApiAllocation;

type List = *const u64;
type Free = unsafe extern "C" fn(Handle, *mut c_void) -> i32;
type HostAlloc = unsafe extern "C" fn(Handle, List, usize, u32, *mut i32) -> *mut c_void;
type DeviceAlloc = unsafe extern "C" fn(Handle, Handle, List, usize, u32, *mut i32) -> *mut c_void;
type EnqueueFree =
    unsafe extern "C" fn(Handle, u32, *const *mut c_void, Handle, Handle, u32, List, Handle) -> i32;

const RELEASE_CONTEXT: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(7);
const GET_CONTEXT_INFO: Slot<GetInfo> = Slot::new(8);
const SVM_ALLOC: Slot<unsafe extern "C" fn(Handle, u64, usize, u32) -> *mut c_void> =
    Slot::new(126);
const SVM_FREE: Slot<unsafe extern "C" fn(Handle, *mut c_void)> = Slot::new(127);
const ENQUEUE_SVM_FREE: Slot<EnqueueFree> = Slot::new(128);
static HOST_ALLOC: Extension<HostAlloc> = Extension::new(c"clHostMemAllocINTEL");
static DEVICE_ALLOC: Extension<DeviceAlloc> = Extension::new(c"clDeviceMemAllocINTEL");
static SHARED_ALLOC: Extension<DeviceAlloc> = Extension::new(c"clSharedMemAllocINTEL");
static FREE: Extension<Free> = Extension::new(c"clMemFreeINTEL");
static BLOCKING_FREE: Extension<Free> = Extension::new(c"clMemBlockingFreeINTEL");

pub fn list_overrides() -> Vec<Override> {
    vec![
        RELEASE_CONTEXT.override_with(release_context),
        SVM_ALLOC.override_with(allocate_svm),
        SVM_FREE.override_with(free_svm),
        ENQUEUE_SVM_FREE.override_with(enqueue_svm_free),
    ]
}

pub fn wrap_extension(name: &CStr, address: usize) -> Option<usize> {
    (HOST_ALLOC.wrap_with(allocate_host_usm, name, address))
        .or_else(|| DEVICE_ALLOC.wrap_with(allocate_device_usm::<false>, name, address))
        .or_else(|| SHARED_ALLOC.wrap_with(allocate_device_usm::<true>, name, address))
        .or_else(|| FREE.wrap_with(free_usm::<false>, name, address))
        .or_else(|| BLOCKING_FREE.wrap_with(free_usm::<true>, name, address))
}

unsafe extern "C" fn release_context(context: Handle) -> i32 {
    const REFERENCE_COUNT: u32 = 0x1080;
    // SAFETY: the program's own handle.
    unsafe {
        if GET_CONTEXT_INFO.query::<u32>(context, REFERENCE_COUNT) == [1] {
            release_placeholders(context);
        }
        RELEASE_CONTEXT.get_next()(context)
    }
}

/// Calls `allocate` with the program's `status`, and again until the address is not in quarantine.
fn allocate_memory(
    context: Handle,
    size: usize,
    status: *mut i32,
    allocate: impl Fn(*mut i32) -> *mut c_void,
) -> (*mut c_void, Capture) {
    // SAFETY: the quarantine passes what `allocate` returned, and the driver frees USM as it does SVM.
    let free: quarantine::Free =
        |context, pointer| unsafe { SVM_FREE.get_next()(context, pointer) };
    let owner = Owner { api: Api::OpenCl, context: context.addr(), free };
    let first = capture_driver_calls(|| allocate(status));
    avoid_freed_addresses(owner, size, first, || allocate(null_mut()))
}

unsafe extern "C" fn allocate_svm(
    context: Handle,
    flags: u64,
    size: usize,
    alignment: u32,
) -> *mut c_void {
    // SAFETY: the program's own arguments.
    let allocate = |size| unsafe { SVM_ALLOC.get_next()(context, flags, size, alignment) };
    // SAFETY: as above.
    if size == 0 || !unsafe { is_simulated(context) } {
        return allocate(size);
    }
    // No query returns an SVM allocation's size, so the program cannot observe a red zone.
    let (pointer, _) = allocate_memory(context, size, null_mut(), |_| {
        let padded = allocate(size.saturating_add(4096));
        if padded.is_null() { allocate(size) } else { padded }
    });
    record_allocation(Api::OpenCl, "SVM", pointer, size, None);
    pointer
}

unsafe extern "C" fn free_svm(context: Handle, pointer: *mut c_void) {
    record_free(Api::OpenCl, pointer);
    // SAFETY: the program's own arguments.
    unsafe { SVM_FREE.get_next()(context, pointer) }
}

unsafe extern "C" fn enqueue_svm_free(
    queue: Handle,
    count: u32,
    pointers: *const *mut c_void,
    callback: Handle,
    data: Handle,
    event_count: u32,
    events: List,
    event: Handle,
) -> i32 {
    // SAFETY: the program's own arguments.
    unsafe {
        if callback.is_null() && !pointers.is_null() {
            (0..count as usize).for_each(|index| record_free(Api::OpenCl, *pointers.add(index)));
        }
        ENQUEUE_SVM_FREE.get_next()(
            queue,
            count,
            pointers,
            callback,
            data,
            event_count,
            events,
            event,
        )
    }
}

unsafe extern "C" fn allocate_host_usm(
    context: Handle,
    properties: List,
    size: usize,
    alignment: u32,
    status: *mut i32,
) -> *mut c_void {
    // SAFETY: the program's own arguments.
    let allocate =
        |status| unsafe { HOST_ALLOC.get_next()(context, properties, size, alignment, status) };
    let (pointer, _) = allocate_memory(context, size, status, allocate);
    record_allocation(Api::OpenCl, "host USM", pointer, size, None);
    pointer
}

unsafe extern "C" fn allocate_device_usm<const IS_SHARED: bool>(
    context: Handle,
    device: Handle,
    properties: List,
    size: usize,
    alignment: u32,
    status: *mut i32,
) -> *mut c_void {
    let (extension, kind) = if IS_SHARED {
        (&SHARED_ALLOC, "shared USM")
    } else {
        (&DEVICE_ALLOC, ApiAllocation::DEVICE_USM)
    };
    // SAFETY: the program's own arguments.
    let allocate = |status| unsafe {
        extension.get_next()(context, device, properties, size, alignment, status)
    };
    let (pointer, capture) = allocate_memory(context, size, status, allocate);
    let written = (!IS_SHARED).then(|| capture.mark_unwritten(size)).flatten();
    record_allocation(Api::OpenCl, kind, pointer, size, written);
    pointer
}

unsafe extern "C" fn free_usm<const IS_BLOCKING: bool>(
    context: Handle,
    pointer: *mut c_void,
) -> i32 {
    record_free(Api::OpenCl, pointer);
    let extension = if IS_BLOCKING { &BLOCKING_FREE } else { &FREE };
    // SAFETY: the program's own arguments.
    unsafe { extension.get_next()(context, pointer) }
}
