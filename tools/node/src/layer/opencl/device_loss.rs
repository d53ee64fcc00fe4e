//! Reports a lost device to the program. The driver sees its batches complete: see
//! [`Api::layer_reports_loss`](crate::api::Api::layer_reports_loss).

use std::ffi::c_void;
use std::ptr::null_mut;

use super::dispatch::{GetInfo, Handle, Override, SUCCESS, Slot, is_simulated};
use crate::device::Device;
use crate::sync::CommandGraph;

type EventCallback = unsafe extern "C" fn(Handle, i32, *mut c_void);
type MapSvm = unsafe extern "C" fn(Handle, u32, u64, usize, usize, u32, usize, *mut Handle) -> i32;
type SetEventCallback =
    unsafe extern "C" fn(Handle, i32, Option<EventCallback>, *mut c_void) -> i32;

const WAIT_FOR_EVENTS: Slot<unsafe extern "C" fn(u32, *const Handle) -> i32> = Slot::new(41);
pub const GET_EVENT_INFO: Slot<GetInfo> = Slot::new(42);
const RELEASE_EVENT: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(44);
const MAP_SVM: Slot<MapSvm> = Slot::new(131);
const SET_EVENT_CALLBACK: Slot<SetEventCallback> = Slot::new(81);

pub const OUT_OF_RESOURCES: i32 = -5;
const EVENT_FAILED: i32 = -14;
pub const EXECUTION_STATUS: u32 = 0x11d3;

/// Overrides functions that take a queue first. After `=>` is whether the call waits for the queue,
/// and after `with` the parameter that receives the status of a function that returns a pointer.
macro_rules! override_queue_calls {
    ($($index:literal: $name:ident($($argument:ident: $type:ty),*) => $blocks:expr $(, with $status:ident)?;)*) => {
        vec![$(override_queue_calls!(@one $index $name ($($argument: $type),*) ($blocks) $($status)?)),*]
    };
    (@one $index:literal $name:ident ($($argument:ident: $type:ty),*) ($blocks:expr)) => {{
        const SLOT: Slot<unsafe extern "C" fn(Handle, $($type),*) -> i32> = Slot::new($index);
        unsafe extern "C" fn $name(queue: Handle, $($argument: $type),*) -> i32 {
            // SAFETY: the program's own arguments.
            unsafe {
                call_unless_lost(queue, $blocks, || SLOT.get_next()(queue, $($argument),*)).unwrap_or(OUT_OF_RESOURCES)
            }
        }
        SLOT.override_with($name)
    }};
    (@one $index:literal $name:ident ($($argument:ident: $type:ty),*) ($blocks:expr) $status:ident) => {{
        const SLOT: Slot<unsafe extern "C" fn(Handle, $($type,)* *mut i32) -> Handle> = Slot::new($index);
        unsafe extern "C" fn $name(queue: Handle, $($argument: $type,)* $status: *mut i32) -> Handle {
            // SAFETY: the program's own arguments.
            unsafe {
                map_unless_lost(queue, $blocks, $status, || SLOT.get_next()(queue, $($argument,)* $status))
            }
        }
        SLOT.override_with($name)
    }};
}

/// Covers every call that can wait or return the device's data to the host, and that has no other
/// override.
pub fn list_overrides() -> Vec<Override> {
    let mut overrides = override_queue_calls! {
        47: finish() => true;
        48: read_buffer(buffer: Handle, blocks: u32, offset: usize, size: usize, host: usize,
            wait_count: u32, waits: usize, event: usize) => blocks != 0;
        49: write_buffer(buffer: Handle, blocks: u32, offset: usize, size: usize, host: usize,
            wait_count: u32, waits: usize, event: usize) => blocks != 0;
        51: read_image(image: Handle, blocks: u32, origin: usize, region: usize, row_pitch: usize,
            slice_pitch: usize, host: usize, wait_count: u32, waits: usize, event: usize) => blocks != 0;
        52: write_image(image: Handle, blocks: u32, origin: usize, region: usize, row_pitch: usize,
            slice_pitch: usize, host: usize, wait_count: u32, waits: usize, event: usize) => blocks != 0;
        57: map_image(image: Handle, blocks: u32, flags: u64, origin: usize, region: usize, row_pitch: usize,
            slice_pitch: usize, wait_count: u32, waits: usize, event: usize) => blocks != 0, with status;
        86: read_buffer_rect(buffer: Handle, blocks: u32, origin: usize, host_origin: usize, region: usize,
            row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: usize,
            wait_count: u32, waits: usize, event: usize) => blocks != 0;
        87: write_buffer_rect(buffer: Handle, blocks: u32, origin: usize, host_origin: usize, region: usize,
            row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: usize,
            wait_count: u32, waits: usize, event: usize) => blocks != 0;
    };
    overrides.extend([
        MAP_SVM.override_with(map_svm),
        WAIT_FOR_EVENTS.override_with(wait_for_events),
        GET_EVENT_INFO.override_with(get_event_info),
        SET_EVENT_CALLBACK.override_with(set_event_callback),
    ]);
    overrides
}

/// Whether `object` belongs to the simulated device, and that is lost.
unsafe fn is_lost(object: Handle) -> bool {
    // SAFETY: the program's own handle.
    Device::get()
        .is_some_and(|device| device.engines.activity.is_lost() && unsafe { is_simulated(object) })
}

/// The result of `call`, unless the device was lost before it or, if it `blocks`, during it.
pub unsafe fn call_unless_lost<T>(
    queue: Handle,
    blocks: bool,
    call: impl FnOnce() -> T,
) -> Option<T> {
    // SAFETY: the program's own handle.
    unsafe { (!is_lost(queue)).then(call).filter(|_| !(blocks && is_lost(queue))) }
}

/// [`call_unless_lost`] for a `map`, which returns a pointer and writes its error to `status`.
pub unsafe fn map_unless_lost(
    queue: Handle,
    blocks: bool,
    status: *mut i32,
    map: impl FnOnce() -> Handle,
) -> Handle {
    // SAFETY: the program's own handle and pointer.
    unsafe {
        call_unless_lost(queue, blocks, map).unwrap_or_else(|| {
            status.as_mut().into_iter().for_each(|status| *status = OUT_OF_RESOURCES);
            null_mut()
        })
    }
}

/// A blocking map also waits for its event, since Intel's driver 26.27 does not block on Xe3p.
unsafe extern "C" fn map_svm(
    queue: Handle,
    blocks: u32,
    flags: u64,
    pointer: usize,
    size: usize,
    wait_count: u32,
    waits: usize,
    event: *mut Handle,
) -> i32 {
    let mut own_event = null_mut();
    let output = if event.is_null() && blocks != 0 { &raw mut own_event } else { event };
    // SAFETY: the program's own arguments. A call that succeeds has written an event to `output`.
    unsafe {
        let map = || match MAP_SVM.get_next()(
            queue, blocks, flags, pointer, size, wait_count, waits, output,
        ) {
            SUCCESS if blocks != 0 => WAIT_FOR_EVENTS.get_next()(1, output),
            status => status,
        };
        let status = call_unless_lost(queue, blocks != 0, map).unwrap_or(OUT_OF_RESOURCES);
        if !own_event.is_null() {
            RELEASE_EVENT.get_next()(own_event);
        }
        status
    }
}

unsafe extern "C" fn wait_for_events(count: u32, events: *const Handle) -> i32 {
    // SAFETY: the program's own arguments. The call succeeds only if there is a first event.
    unsafe {
        let status = WAIT_FOR_EVENTS.get_next()(count, events);
        if status == SUCCESS && is_lost(*events) { EVENT_FAILED } else { status }
    }
}

unsafe extern "C" fn get_event_info(
    event: Handle,
    property: u32,
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    // SAFETY: the program's own arguments. The call succeeds only if a status fits in `output`.
    unsafe {
        let status = GET_EVENT_INFO.get_next()(event, property, capacity, output, size);
        if (status, property) == (SUCCESS, EXECUTION_STATUS) && !output.is_null() && is_lost(event)
        {
            output.cast::<i32>().write_unaligned(OUT_OF_RESOURCES);
        }
        status
    }
}

unsafe extern "C" fn set_event_callback(
    event: Handle,
    trigger: i32,
    callback: Option<EventCallback>,
    data: *mut c_void,
) -> i32 {
    unsafe extern "C" fn call_back(event: Handle, status: i32, closure: *mut c_void) {
        // SAFETY: `closure` is the box below, and the driver calls each callback once.
        unsafe {
            let (callback, data) = *Box::from_raw(closure.cast::<(EventCallback, *mut c_void)>());
            if let Some(mut graph) = CommandGraph::lock().filter(|_| status <= SUCCESS) {
                graph.retire_event(event.addr());
            }
            callback(event, if is_lost(event) { OUT_OF_RESOURCES } else { status }, data);
        }
    }
    // SAFETY: the program's own arguments. The driver does not keep the box if it fails.
    unsafe {
        let Some(callback) = callback else {
            return SET_EVENT_CALLBACK.get_next()(event, trigger, None, data);
        };
        let closure = Box::into_raw(Box::new((callback, data)));
        let status = SET_EVENT_CALLBACK.get_next()(event, trigger, Some(call_back), closure.cast());
        if status != SUCCESS {
            drop(Box::from_raw(closure));
        }
        status
    }
}
