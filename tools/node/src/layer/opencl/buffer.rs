//! `cl_mem` buffers.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::Mutex;
use xesim::machine::{AccessKind, Buffer};

use super::arguments::{add_buffer, remove_buffer};
use super::dispatch::{Extension, GET_BUFFER_INFO, Handle, Override, Slot, is_simulated};
use crate::api::Api;
use crate::caller::Backtrace;
use crate::launch::BufferUse;
use crate::layer::image::record_image_free;
use crate::layer::tracking;
use crate::memory::BufferHistory;
use crate::sync::set_blocking_call;

type Create = unsafe extern "C" fn(Handle, u64, usize, *mut c_void, *mut i32) -> Handle;
type CreateWithProperties =
    unsafe extern "C" fn(Handle, *const u64, u64, usize, *mut c_void, *mut i32) -> Handle;

const CREATE: Slot<Create> = Slot::new(14);
const RELEASE: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(18);
const CREATE_WITH_PROPERTIES: Slot<CreateWithProperties> = Slot::new(146);
static CREATE_WITH_PROPERTIES_INTEL: Extension<CreateWithProperties> =
    Extension::new(c"clCreateBufferWithPropertiesINTEL");

/// The property that is non-null for a buffer created with `CL_MEM_USE_HOST_PTR`.
const HOST_POINTER: u32 = 0x1103;
const REFERENCE_COUNT: u32 = 0x1105;
const PARENT_BUFFER: u32 = 0x1107;
const PARENT_OFFSET: u32 = 0x1108;

pub fn list_overrides() -> Vec<Override> {
    vec![
        CREATE.override_with(create_buffer),
        CREATE_WITH_PROPERTIES.override_with(create_buffer_with_properties::<false>),
        RELEASE.override_with(release_buffer),
    ]
}

pub fn wrap_extension(name: &CStr, address: usize) -> Option<usize> {
    CREATE_WITH_PROPERTIES_INTEL.wrap_with(create_buffer_with_properties::<true>, name, address)
}

/// What is released together with a buffer.
#[derive(Default)]
struct Attachments {
    name: Option<Arc<str>>,
    /// The GPU address of the program's memory that backs it.
    address: Option<usize>,
    guard_buffer: Option<usize>,
    /// The history of a buffer that has its own object.
    history: Option<Arc<BufferHistory>>,
}

static ATTACHMENTS: Mutex<BTreeMap<usize, Attachments>> = Mutex::new(BTreeMap::new());

/// Calls `create` and records its buffer. No query returns a buffer's address, but it is the start of
/// the first object that the driver creates for it.
unsafe fn track_buffer(
    context: Handle,
    size: usize,
    host: *mut c_void,
    create: impl FnOnce() -> Handle,
) -> Handle {
    // SAFETY: the program's own context.
    if !unsafe { is_simulated(context) } {
        return create();
    }
    // SAFETY: as above.
    let guard_buffer = unsafe { allocate_guard_buffer(context, size) };
    let mut attachments = Attachments { guard_buffer, ..Attachments::default() };
    let (buffer, capture) = tracking::capture_driver_calls(create);
    match &capture.first_object {
        _ if buffer.is_null() => {
            release_attachments(attachments);
            return buffer;
        }
        _ if let Some(allocation) =
            capture.name_object(Api::OpenCl, "cl_mem", size, host.is_null()) =>
        {
            attachments.name = Some(allocation.name.clone());
            attachments.history = Some(allocation.history.clone());
        }
        Some(_) => {}
        None => {
            // SAFETY: the driver's own handle.
            let pointer =
                unsafe { GET_BUFFER_INFO.query(buffer, HOST_POINTER) }.pop().unwrap_or(0usize);
            let address = capture.translate_host_pointer(pointer);
            attachments.name =
                tracking::record_allocation(Api::OpenCl, "cl_mem", address as _, size, None);
            attachments.address = (address != 0).then_some(address);
        }
    }
    ATTACHMENTS.lock().insert(buffer.addr(), attachments);
    // SAFETY: the driver's own handle.
    unsafe { add_buffer(buffer, false) };
    buffer
}

/// An access to `size` bytes at `offset` of a buffer or a sub-buffer.
///
/// # Safety
/// `buffer` is what the program passed as one.
pub unsafe fn describe_range(
    buffer: usize,
    kind: AccessKind,
    offset: usize,
    size: usize,
) -> Option<BufferUse> {
    let [parent, parent_offset] = [PARENT_BUFFER, PARENT_OFFSET].map(|property| {
        // SAFETY: as the caller promises.
        unsafe { GET_BUFFER_INFO.query::<usize>(buffer as _, property) }.pop().unwrap_or(0)
    });
    let name = ATTACHMENTS.lock().get(if parent == 0 { &buffer } else { &parent })?.name.clone()?;
    // Only the name identifies it, since its address is not known.
    let (buffer, offset) =
        (Buffer { name, address: 0, size: 0 }, offset.wrapping_add(parent_offset));
    Some(BufferUse::from_transfer(buffer, kind, offset as u64, size as u64))
}

/// The driver allocates buffers contiguously, so an overrun of one that fills its pages would access
/// the next undetected. An unused buffer, large enough to come from the same heap, separates them.
unsafe fn allocate_guard_buffer(context: Handle, size: usize) -> Option<usize> {
    let (padding, size) = (size.wrapping_neg() % (64 << 10), size.min(8 << 20));
    // SAFETY: the program's own context, and no pointers.
    let create = || unsafe { CREATE.get_next()(context, 0, size, null_mut(), null_mut()) }.addr();
    (padding < 4096).then(create).filter(|&buffer| buffer != 0)
}

fn release_attachments(Attachments { address, guard_buffer, history, .. }: Attachments) {
    if let Some(history) = history {
        history.freed_at.get_or_init(Backtrace::capture);
    }
    if let Some(address) = address {
        tracking::record_free(Api::OpenCl, address as _);
    }
    if let Some(buffer) = guard_buffer {
        // SAFETY: only this layer holds the guard buffer.
        unsafe { RELEASE.get_next()(buffer as _) };
    }
}

unsafe extern "C" fn create_buffer(
    context: Handle,
    flags: u64,
    size: usize,
    host: *mut c_void,
    status: *mut i32,
) -> Handle {
    // SAFETY: the program's own arguments.
    unsafe {
        track_buffer(context, size, host, || CREATE.get_next()(context, flags, size, host, status))
    }
}

unsafe extern "C" fn create_buffer_with_properties<const IS_EXTENSION: bool>(
    context: Handle,
    properties: *const u64,
    flags: u64,
    size: usize,
    host: *mut c_void,
    status: *mut i32,
) -> Handle {
    let create = match IS_EXTENSION {
        true => CREATE_WITH_PROPERTIES_INTEL.get_next(),
        false => CREATE_WITH_PROPERTIES.get_next(),
    };
    // SAFETY: the program's own arguments.
    unsafe {
        track_buffer(context, size, host, || create(context, properties, flags, size, host, status))
    }
}

unsafe extern "C" fn release_buffer(buffer: Handle) -> i32 {
    // SAFETY: the program's own handle.
    unsafe {
        if GET_BUFFER_INFO.query::<u32>(buffer, REFERENCE_COUNT) == [1] {
            remove_buffer(buffer);
            record_image_free(buffer.addr());
            let attachments = ATTACHMENTS.lock().remove(&buffer.addr());
            attachments.into_iter().for_each(release_attachments);
        }
        // The driver waits here, with no hang check, for a buffer that several engines use.
        set_blocking_call(true);
        let status = RELEASE.get_next()(buffer);
        set_blocking_call(false);
        status
    }
}
