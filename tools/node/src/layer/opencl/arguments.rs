//! Kernel arguments, and the state of the buffers that they name.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};

use parking_lot::Mutex;
use xesim::machine::Permissions;

use super::device_loss::map_unless_lost;
use super::dispatch::{
    Extension, GET_BUFFER_INFO, GET_KERNEL_INFO, Handle, Override, SUCCESS, Slot, is_simulated,
};
use crate::launch::{BufferAccess, KernelArgument, KernelArguments};

type SetPointer = unsafe extern "C" fn(Handle, u32, *const c_void) -> i32;
type CreateSubBuffer = unsafe extern "C" fn(Handle, u64, u32, *const c_void, *mut i32) -> Handle;
type Map = unsafe extern "C" fn(
    Handle,
    Handle,
    u32,
    u64,
    usize,
    usize,
    u32,
    usize,
    usize,
    *mut i32,
) -> Handle;

const RELEASE_KERNEL: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(37);
const SET_ARGUMENT: Slot<unsafe extern "C" fn(Handle, u32, usize, *const c_void) -> i32> =
    Slot::new(38);
const MAP: Slot<Map> = Slot::new(56);
const UNMAP: Slot<unsafe extern "C" fn(Handle, Handle, Handle, u32, usize, usize) -> i32> =
    Slot::new(58);
const CREATE_SUB_BUFFER: Slot<CreateSubBuffer> = Slot::new(82);
const SET_SVM_POINTER: Slot<SetPointer> = Slot::new(134);
static SET_USM_POINTER: Extension<SetPointer> = Extension::new(c"clSetKernelArgMemPointerINTEL");

const BUFFER_FLAGS: u32 = 0x1101;
const BUFFER_SIZE: u32 = 0x1102;
const KERNEL_REFERENCE_COUNT: u32 = 0x1192;
const WRITE_ONLY: u64 = 1 << 1;
const READ_ONLY: u64 = 1 << 2;
/// `CL_MAP_WRITE` and `CL_MAP_WRITE_INVALIDATE_REGION`.
const MAP_FOR_WRITING: u64 = 0b110;

#[derive(Clone, Copy)]
enum Argument {
    Local(u64),
    Buffer(usize),
}

/// By handle.
static BUFFERS: Mutex<BTreeMap<usize, BufferAccess>> = Mutex::new(BTreeMap::new());
static KERNELS: Mutex<BTreeMap<usize, BTreeMap<usize, Argument>>> = Mutex::new(BTreeMap::new());

pub fn list_overrides() -> Vec<Override> {
    vec![
        RELEASE_KERNEL.override_with(release_kernel),
        SET_ARGUMENT.override_with(set_argument),
        SET_SVM_POINTER.override_with(set_pointer::<false>),
        CREATE_SUB_BUFFER.override_with(create_sub_buffer),
        MAP.override_with(map_buffer),
        UNMAP.override_with(unmap_buffer),
    ]
}

pub fn wrap_extension(name: &CStr, address: usize) -> Option<usize> {
    SET_USM_POINTER.wrap_with(set_pointer::<true>, name, address)
}

/// # Safety
/// `buffer` is one that the driver has just created.
pub unsafe fn add_buffer(buffer: Handle, is_sub_buffer: bool) {
    let [flags, size] = [BUFFER_FLAGS, BUFFER_SIZE].map(|property| {
        // SAFETY: as the caller promises.
        unsafe { GET_BUFFER_INFO.query::<u64>(buffer, property) }.pop().unwrap_or(0)
    });
    let (is_readable, is_writable) = (flags & WRITE_ONLY == 0, flags & READ_ONLY == 0);
    let permissions = Permissions { is_readable, is_writable, ..Permissions::UNRESTRICTED };
    BUFFERS.lock().insert(buffer.addr(), BufferAccess { size, is_sub_buffer, permissions });
}

pub fn remove_buffer(buffer: Handle) {
    BUFFERS.lock().remove(&buffer.addr());
}

/// The arguments of a launch of `kernel` that is enqueued now.
pub fn list_arguments(kernel: Handle) -> KernelArguments {
    let (kernels, buffers) = (KERNELS.lock(), BUFFERS.lock());
    let is_restricted = |access: &&BufferAccess| {
        access.is_sub_buffer || access.permissions != Permissions::UNRESTRICTED
    };
    let resolve = |(&index, argument): (&usize, &Argument)| match *argument {
        Argument::Local(size) => Some((index, KernelArgument::Local(size))),
        Argument::Buffer(handle) => {
            Some((index, KernelArgument::Buffer(*buffers.get(&handle).filter(is_restricted)?)))
        }
    };
    kernels.get(&kernel.addr()).into_iter().flatten().filter_map(resolve).collect()
}

fn record_argument(kernel: Handle, index: u32, argument: Option<Argument>) {
    let mut kernels = KERNELS.lock();
    match argument {
        Some(argument) => {
            kernels.entry(kernel.addr()).or_default().insert(index as usize, argument)
        }
        None => kernels.get_mut(&kernel.addr()).and_then(|all| all.remove(&(index as usize))),
    };
}

unsafe extern "C" fn set_argument(
    kernel: Handle,
    index: u32,
    size: usize,
    value: *const c_void,
) -> i32 {
    // SAFETY: the program's own arguments.
    let status = unsafe { SET_ARGUMENT.get_next()(kernel, index, size, value) };
    if status == SUCCESS {
        // SAFETY: the driver has accepted `size` bytes at `value`.
        let read_handle = || unsafe { value.cast::<usize>().read_unaligned() };
        let argument = match value.is_null() {
            true => Some(Argument::Local(size as u64)),
            false => (size == size_of::<Handle>()).then(read_handle).map(Argument::Buffer),
        };
        record_argument(kernel, index, argument);
    }
    status
}

unsafe extern "C" fn set_pointer<const IS_USM: bool>(
    kernel: Handle,
    index: u32,
    pointer: *const c_void,
) -> i32 {
    record_argument(kernel, index, None);
    let set = if IS_USM { SET_USM_POINTER.get_next() } else { SET_SVM_POINTER.get_next() };
    // SAFETY: the program's own arguments.
    unsafe { set(kernel, index, pointer) }
}

unsafe extern "C" fn release_kernel(kernel: Handle) -> i32 {
    // SAFETY: the program's own handle.
    unsafe {
        if GET_KERNEL_INFO.query::<u32>(kernel, KERNEL_REFERENCE_COUNT) == [1] {
            KERNELS.lock().remove(&kernel.addr());
        }
        RELEASE_KERNEL.get_next()(kernel)
    }
}

unsafe extern "C" fn create_sub_buffer(
    parent: Handle,
    flags: u64,
    kind: u32,
    region: *const c_void,
    status: *mut i32,
) -> Handle {
    // SAFETY: the program's own arguments, and the driver's own handle.
    unsafe {
        let buffer = CREATE_SUB_BUFFER.get_next()(parent, flags, kind, region, status);
        if is_simulated(buffer) {
            add_buffer(buffer, true);
        }
        buffer
    }
}

unsafe extern "C" fn map_buffer(
    queue: Handle,
    buffer: Handle,
    blocks: u32,
    flags: u64,
    offset: usize,
    size: usize,
    wait_count: u32,
    waits: usize,
    event: usize,
    status: *mut i32,
) -> Handle {
    // SAFETY: the program's own arguments.
    let pointer = unsafe {
        let map = || {
            MAP.get_next()(
                queue, buffer, blocks, flags, offset, size, wait_count, waits, event, status,
            )
        };
        map_unless_lost(queue, blocks != 0, status, map)
    };
    // A map that waits for an event may follow kernels that are enqueued later.
    let is_writing =
        !pointer.is_null() && flags & MAP_FOR_WRITING != 0 && (blocks != 0 || wait_count == 0);
    BUFFERS.lock().entry(buffer.addr()).and_modify(|access| {
        access.permissions.is_mapped |= is_writing && size as u64 == access.size;
    });
    pointer
}

unsafe extern "C" fn unmap_buffer(
    queue: Handle,
    buffer: Handle,
    pointer: Handle,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    BUFFERS.lock().entry(buffer.addr()).and_modify(|access| access.permissions.is_mapped = false);
    // SAFETY: the program's own arguments.
    unsafe { UNMAP.get_next()(queue, buffer, pointer, wait_count, waits, event) }
}
