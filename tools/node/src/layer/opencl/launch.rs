//! Kernel launches.

use super::arguments::list_arguments;
use super::device_loss::{OUT_OF_RESOURCES, call_unless_lost};
use super::dispatch::{GET_KERNEL_INFO, Handle, Override, SUCCESS, Slot, is_simulated};
use crate::device::Device;
use crate::launch::{CallOrigins, LaunchOrigin};

type Sizes = *const u64;
type EnqueueRange =
    unsafe extern "C" fn(Handle, Handle, u32, Sizes, Sizes, Sizes, u32, usize, usize) -> i32;

const FLUSH: Slot<unsafe extern "C" fn(Handle) -> i32> = Slot::new(46);
const ENQUEUE_RANGE: Slot<EnqueueRange> = Slot::new(59);
const ENQUEUE_TASK: Slot<unsafe extern "C" fn(Handle, Handle, u32, usize, usize) -> i32> =
    Slot::new(60);

const FUNCTION_NAME: u32 = 0x1190;

pub fn list_overrides() -> Vec<Override> {
    vec![ENQUEUE_RANGE.override_with(enqueue_range), ENQUEUE_TASK.override_with(enqueue_task)]
}

/// Calls `enqueue`, and attaches its origin to the batch that runs `kernel`.
unsafe fn track_launch(
    queue: Handle,
    kernel: Handle,
    [global_size, local_size]: [Option<[u64; 3]>; 2],
    enqueue: impl FnOnce() -> i32,
) -> i32 {
    // The driver runs no kernel for an empty grid.
    let is_empty = global_size.is_none_or(|size| size.contains(&0));
    // SAFETY: the program's own handles.
    unsafe {
        let enqueue = || call_unless_lost(queue, false, enqueue).unwrap_or(OUT_OF_RESOURCES);
        let Some(device) = Device::get_owned().filter(|_| !is_empty && is_simulated(queue)) else {
            return enqueue();
        };
        let name = GET_KERNEL_INFO.query::<u8>(kernel, FUNCTION_NAME);
        // The driver may still hold deferred launches, which must not share this call's batch.
        let deferred = &device.engines.launcher.deferred;
        if !deferred.is_empty() {
            FLUSH.get_next()(queue);
        }
        CallOrigins::begin_call([LaunchOrigin {
            global_size,
            local_size: local_size.map(|size| size.map(|length| length as u32)),
            ..LaunchOrigin::capture(&name, list_arguments(kernel))
        }]);
        let status = enqueue();
        // The driver would otherwise collect launches, and submit them during some later call.
        if status == SUCCESS {
            FLUSH.get_next()(queue);
        }
        if let Some(call) = CallOrigins::end_call().filter(|_| status == SUCCESS) {
            deferred.add_call(queue.addr(), &call);
        }
        status
    }
}

unsafe extern "C" fn enqueue_range(
    queue: Handle,
    kernel: Handle,
    dimensions: u32,
    offset: Sizes,
    global_size: Sizes,
    local_size: Sizes,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    // SAFETY: the program's own arguments. Each array is null or has `dimensions` elements.
    unsafe {
        let sizes = [global_size, local_size].map(|sizes| {
            let read_axis = |axis| if axis < dimensions as usize { *sizes.add(axis) } else { 1 };
            (!sizes.is_null() && dimensions <= 3).then(|| std::array::from_fn(read_axis))
        });
        track_launch(queue, kernel, sizes, || {
            let enqueue = ENQUEUE_RANGE.get_next();
            enqueue(
                queue,
                kernel,
                dimensions,
                offset,
                global_size,
                local_size,
                wait_count,
                waits,
                event,
            )
        })
    }
}

unsafe extern "C" fn enqueue_task(
    queue: Handle,
    kernel: Handle,
    wait_count: u32,
    waits: usize,
    event: usize,
) -> i32 {
    // SAFETY: the program's own arguments.
    unsafe {
        let enqueue = || ENQUEUE_TASK.get_next()(queue, kernel, wait_count, waits, event);
        track_launch(queue, kernel, [Some([1; 3]); 2], enqueue)
    }
}
