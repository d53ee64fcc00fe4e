//! The ioctls of Linux's xe driver. Their pointers are trusted: the caller is in this process.

mod abi;
mod query;

use std::ffi::{c_int, c_void};
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use libc::{ECANCELED, EINVAL, EIO, ENODEV, ENOENT, ENOMEM, EOPNOTSUPP, ETIME};

use crate::command::Comparison;
use crate::device::Device;
use crate::engine::{Batch, EngineContext, Queue};
use crate::error::DeviceError;
use crate::launch::BatchOrigins;
use crate::memory::{AddressSpace, DeviceFile, Span};
use crate::{chip, layer};

/// A fence wait that lasts this long counts as the program being blocked.
const MIN_BLOCKING_WAIT: Duration = Duration::from_millis(10);

/// The error is an `errno` value.
type IoctlResult = Result<(), c_int>;

pub fn is_drm(request: u32) -> bool {
    (request >> 8) as u8 == b'd'
}

/// # Safety
/// `argument` is what `request` takes.
pub unsafe fn handle_ioctl(
    device: &'static Device,
    request: u32,
    argument: *mut c_void,
) -> IoctlResult {
    let number = request as u8;
    if device.is_inherited() {
        return handle_in_forked_child(device, number);
    }
    // SAFETY: as the caller promises, and so are the pointers that the argument holds.
    let dispatch = || unsafe {
        Ok(match number {
            abi::VERSION => get_version(&mut *argument.cast()),
            abi::DEVICE_QUERY => query_device(device, &mut *argument.cast()),
            abi::GEM_CREATE => create_object(device, &mut *argument.cast()),
            abi::GEM_MMAP_OFFSET => get_mmap_offset(device, &mut *argument.cast()),
            abi::GEM_CLOSE => require_handle(device.objects.remove(*argument.cast())).map(drop),
            abi::VM_CREATE => create_address_space(device, &mut *argument.cast()),
            abi::VM_DESTROY => {
                require_handle(device.address_spaces.remove(*argument.cast())).map(drop)
            }
            abi::VM_BIND => bind_memory(device, &*argument.cast()),
            abi::QUEUE_CREATE => create_queue(device, &mut *argument.cast()),
            abi::QUEUE_DESTROY => require_handle(device.queues.remove(*argument.cast())).map(drop),
            abi::QUEUE_GET_PROPERTY => get_queue_property(device, &mut *argument.cast()),
            abi::EXEC => submit_batch(device, &*argument.cast()),
            abi::WAIT_USER_FENCE => wait_for_fence(device, &mut *argument.cast()),
            // Placement and priority change nothing here.
            abi::MADVISE | abi::QUEUE_SET_PROPERTY => Ok(()),
            // The driver tells the program that it cannot share memory or read counters.
            abi::PRIME_HANDLE_TO_FD | abi::PRIME_FD_TO_HANDLE | abi::OBSERVATION => Err(EOPNOTSUPP),
            _ => return Err(DeviceError::UnsupportedIoctl(request)),
        })
    };
    device.engines.catch_errors(dispatch).unwrap_or(Err(EINVAL))
}

/// Lets a child's copy of the driver shut down, and leaves the parent's device as it is.
fn handle_in_forked_child(device: &Device, number: u8) -> IoctlResult {
    match number {
        abi::GEM_CLOSE | abi::VM_DESTROY | abi::VM_BIND | abi::QUEUE_DESTROY => Ok(()),
        abi::WAIT_USER_FENCE => Ok(()),
        _ => {
            device.engines.reporter.report_error(&DeviceError::Forked);
            Err(ENODEV)
        }
    }
}

fn require_handle<T>(value: Option<T>) -> Result<T, c_int> {
    value.ok_or(ENOENT)
}

/// # Safety
/// `start` points to `count` values, if there are any.
unsafe fn read_array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count as usize) } }
}

unsafe fn get_version(version: &mut abi::Version) -> IoctlResult {
    const NAME: &[u8] = b"xe";
    if !version.name.is_null() {
        // SAFETY: the name's buffer has room for `name_len` bytes.
        unsafe { version.name.copy_from(NAME.as_ptr(), version.name_len.min(NAME.len())) };
    }
    (version.numbers, version.name_len) = ([1, 1, 0], NAME.len());
    (version.date_len, version.description_len) = (0, 0);
    Ok(())
}

/// A size of zero asks for the response's size.
unsafe fn query_device(device: &Device, query: &mut abi::DeviceQuery) -> IoctlResult {
    // SAFETY: the buffer has `size` bytes.
    let request = unsafe { read_array(query.data, query.size) };
    let response =
        query::build_response(&device.engines.chip, query.query, request).ok_or(ENODEV)?;
    match query.size as usize {
        0 => query.size = response.len() as u32,
        // SAFETY: as above.
        size if size == response.len() => unsafe { query.data.copy_from(response.as_ptr(), size) },
        _ => return Err(EINVAL),
    }
    Ok(())
}

fn create_object(device: &'static Device, create: &mut abi::GemCreate) -> IoctlResult {
    let object = device.file.create_object(create.size).map_err(|_| ENOMEM)?.into();
    layer::record_created_object(&object);
    create.handle = device.objects.insert(object);
    Ok(())
}

fn get_mmap_offset(device: &Device, map: &mut abi::GemMmapOffset) -> IoctlResult {
    map.offset = match map.flags {
        abi::MMAP_PCI_BARRIER => DeviceFile::SPARE_PAGE,
        _ => require_handle(device.objects.get(map.handle))?.file_offset,
    };
    Ok(())
}

fn create_address_space(device: &'static Device, create: &mut abi::VmCreate) -> IoctlResult {
    // Without recoverable page faults, the driver binds and migrates all memory itself.
    if create.flags & abi::VM_FAULT_MODE != 0 {
        return Err(EINVAL);
    }
    create.vm = device.address_spaces.insert(AddressSpace::new(layer::attach_to_caller(device)));
    Ok(())
}

/// Addresses, and the values to write there once an ioctl's work is done.
unsafe fn read_fences(start: *const abi::Fence, count: u32) -> Result<Vec<(u64, u64)>, c_int> {
    // SAFETY: the argument gives the array's length.
    let fences = unsafe { read_array(start, count) }.iter();
    let user = |fence: &abi::Fence| match fence.kind {
        abi::USER_FENCE => Ok((fence.address, fence.value)),
        _ => Err(EOPNOTSUPP),
    };
    fences.map(user).collect()
}

unsafe fn bind_memory(device: &Device, bind: &abi::VmBind) -> IoctlResult {
    let space = require_handle(device.address_spaces.get(bind.vm))?;
    let first = if bind.count == 1 { &raw const bind.first } else { bind.first.extensions };
    // SAFETY: the argument gives the arrays' lengths.
    let (operations, fences) =
        unsafe { (read_array(first, bind.count), read_fences(bind.fences, bind.fence_count)?) };
    for operation in operations {
        let (address, bytes) =
            (device.engines.chip.canonical(operation.address), operation.bytes as usize);
        match operation.operation {
            _ if operation.flags & abi::BIND_UNBACKED != 0 => return Err(EOPNOTSUPP),
            abi::BIND_MAP => {
                let object = require_handle(device.objects.get(operation.object))?;
                let part = Span::from_object(object).slice(operation.source as usize, bytes);
                space.bind(address, part.ok_or(EINVAL)?).map_err(|_| ENOMEM)?;
            }
            abi::BIND_MAP_USERPTR => {
                // SAFETY: the driver unbinds host memory before it frees it.
                let span = unsafe { Span::from_host(operation.source, bytes) };
                space.bind(address, span).map_err(|_| ENOMEM)?;
                let host_range = operation.source..operation.source.saturating_add(operation.bytes);
                layer::record_host_binding(host_range, address);
            }
            abi::BIND_UNMAP => space.unbind(address..address.saturating_add(operation.bytes)),
            abi::BIND_PREFETCH => {}
            _ => return Err(EINVAL),
        }
    }
    for (address, value) in fences {
        // SAFETY: a bind's fence is an aligned qword of the host's.
        unsafe { AtomicU64::from_ptr(address as *mut u64) }.store(value, SeqCst);
    }
    device.engines.activity.notify_waiters();
    Ok(())
}

fn create_queue(device: &Device, create: &mut abi::QueueCreate) -> IoctlResult {
    let space = require_handle(device.address_spaces.get(create.vm).filter(|_| create.width == 1))?;
    create.queue = device.queues.insert(Queue::new(space));
    Ok(())
}

/// The only readable property is whether the queue is banned: the hang check of a waiting thread.
fn get_queue_property(device: &Device, property: &mut abi::QueueProperty) -> IoctlResult {
    device.engines.host_wait.record_heartbeat();
    property.value = device.engines.activity.has_halted().into();
    Ok(())
}

unsafe fn submit_batch(device: &'static Device, exec: &abi::Exec) -> IoctlResult {
    // SAFETY: the argument gives the array's length.
    let fences = unsafe { read_fences(exec.fences, exec.fence_count) }?;
    let queue = require_handle(device.queues.get(exec.queue))?;
    if device.engines.activity.is_lost() && !queue.address_space.api.layer_reports_loss() {
        return Err(ECANCELED);
    }
    queue.submit_batch(
        &device.engines,
        Batch { address: exec.address, fences, origins: BatchOrigins::capture() },
    );
    Ok(())
}

unsafe fn wait_for_fence(device: &Device, wait: &mut abi::WaitUserFence) -> IoctlResult {
    use Comparison::*;
    let comparisons = [Equal, NotEqual, Greater, AtLeast, Less, AtMost];
    let comparison = comparisons.get(usize::from(wait.comparison)).ok_or(EINVAL)?;
    // SAFETY: a fence is an aligned qword of the host's.
    let fence = unsafe { AtomicU64::from_ptr(wait.address) };
    let is_met = || comparison.holds(fence.load(SeqCst) & wait.mask, wait.value & wait.mask);
    let absolute = wait.flags & abi::WAIT_ABSOLUTE != 0;
    let epoch = if absolute { chip::read_nanoseconds(libc::CLOCK_MONOTONIC) } else { 0 };
    let timeout =
        u64::try_from(wait.timeout).map(|end| Duration::from_nanos(end.saturating_sub(epoch)));
    let (start, timeout) = (Instant::now(), timeout.unwrap_or(Duration::MAX));
    let EngineContext { activity, host_wait, .. } = &device.engines;
    activity.wait_until(|| {
        // A draining batch writes its fence before the device halts.
        let (has_halted, elapsed) = (activity.has_halted(), start.elapsed());
        if elapsed >= MIN_BLOCKING_WAIT {
            host_wait.record_heartbeat();
        }
        match is_met() {
            true => Some(Ok(())),
            false if has_halted => Some(Err(EIO)),
            false => (elapsed >= timeout).then_some(Err(ETIME)),
        }
    })
}
