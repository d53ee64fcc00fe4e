//! Passes the order of commands to the [`CommandGraph`]. These wrappers lie above the other overrides.

use std::ffi::CStr;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use xesim::machine::AccessKind;

use super::buffer::describe_range;
use super::device_loss::{EXECUTION_STATUS, GET_EVENT_INFO};
use super::dispatch::{GetInfo, Override, Slot, is_simulated};
use crate::api::Api;
use crate::launch::BufferUse;
use crate::layer::transfer::{describe_pointer_range, record_transfer};
use crate::sync::CommandKind::{Barrier, Marker, Wait, Work};
use crate::sync::{CommandGraph, CommandKind, LAUNCH_COMMANDS};

const GET_QUEUE_INFO: Slot<GetInfo> = Slot::new(12);

const QUEUE_REFERENCE_COUNT: u32 = 0x1092;
const QUEUE_PROPERTIES: u32 = 0x1093;
const EVENT_REFERENCE_COUNT: u32 = 0x11d2;
const OUT_OF_ORDER: u64 = 1;

/// Every argument and result of these functions is an integer or a pointer, and so fills one word.
/// The upper half of a 32-bit one is undefined.
type Word = usize;
/// Calls the function below a wrapper with the wrapper's arguments.
type Forward<'a> = &'a dyn Fn() -> Word;

struct Wrapper {
    /// A dispatch table index, or else `name` is that of an extension.
    index: Option<usize>,
    name: &'static str,
    next: &'static AtomicUsize,
    address: usize,
}

/// Each row has a function's dispatch table index, name and parameters. The expression is its body.
macro_rules! wrap_calls {
    ($call:ident; $($($index:literal)? $name:ident($($argument:ident),*) => $body:expr;)*) => {
        [$({
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            unsafe extern "C" fn wrapper($($argument: Word),*) -> Word {
                // SAFETY: `NEXT` is the function of this row, and the arguments are the program's own.
                unsafe {
                    let next: unsafe extern "C" fn($($argument: Word),*) -> Word = transmute(NEXT.load(Relaxed));
                    let $call = Call { name: stringify!($name), forward: &|| next($($argument),*), arguments: &[$($argument),*] };
                    $body
                }
            }
            let index = [$($index)?].into_iter().next();
            Wrapper { index, name: stringify!($name), next: &NEXT, address: wrapper as *const () as usize }
        }),*]
    };
}

fn list_wrappers() -> impl Iterator<Item = Wrapper> {
    use AccessKind::{Load, Store};
    wrap_calls! { call;
        9 clCreateCommandQueue(context, device, properties, status) => call.create_queue();
        123 clCreateCommandQueueWithProperties(context, device, properties, status) => call.create_queue();
        11 clReleaseCommandQueue(queue) => call.release_queue();
        47 clFinish(queue) => call.update_on_success(|graph| graph.retire_queue(queue));
        41 clWaitForEvents(count, events) => call.update_on_success(|graph| {
            read_events(count, events).iter().for_each(|&event| graph.retire_event(event));
        });
        42 clGetEventInfo(event, property, capacity, output, size) => call.update_on_success(|graph| {
            let is_status = property as u32 == EXECUTION_STATUS && output != 0;
            if is_status && (output as *const i32).read_unaligned() <= 0 {
                graph.retire_event(event);
            }
        });
        44 clReleaseEvent(event) => call.release_event();
        45 clGetEventProfilingInfo(event, property, capacity, output, size) =>
            call.update_on_success(|graph| graph.retire_event(event));
        85 clSetUserEventStatus(event, status) => {
            CommandGraph::lock().into_iter().for_each(|mut graph| graph.signal_from_host(event));
            (call.forward)()
        };
        48 clEnqueueReadBuffer(queue, buffer, blocks, offset, size, host, count, waits, event) =>
            call.enqueue_transfer(blocks, &[describe_range(buffer, Load, offset, size)]);
        49 clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, host, count, waits, event) =>
            call.enqueue_transfer(blocks, &[describe_range(buffer, Store, offset, size)]);
        50 clEnqueueCopyBuffer(queue, source, target, source_offset, offset, size, count, waits, event) =>
            call.enqueue_transfer(0, &[
                describe_range(source, Load, source_offset, size),
                describe_range(target, Store, offset, size),
            ]);
        102 clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size, count, waits, event) =>
            call.enqueue_transfer(0, &[describe_range(buffer, Store, offset, size)]);
        129 clEnqueueSVMMemcpy(queue, blocks, target, source, size, count, waits, event) =>
            call.enqueue_pointer_transfer(blocks, target, source, size);
        clEnqueueMemcpyINTEL(queue, blocks, target, source, size, count, waits, event) =>
            call.enqueue_pointer_transfer(blocks, target, source, size);
        130 clEnqueueSVMMemFill(queue, target, pattern, pattern_size, size, count, waits, event) =>
            call.enqueue_pointer_transfer(0, target, 0, size);
        clEnqueueMemFillINTEL(queue, target, pattern, pattern_size, size, count, waits, event) =>
            call.enqueue_pointer_transfer(0, target, 0, size);
        clEnqueueMemsetINTEL(queue, target, value, size, count, waits, event) =>
            call.enqueue_pointer_transfer(0, target, 0, size);
        51 clEnqueueReadImage(queue, image, blocks, origin, region, row_pitch, slice_pitch, host, count, waits, event) =>
            call.enqueue_work(blocks);
        52 clEnqueueWriteImage(queue, image, blocks, origin, region, row_pitch, slice_pitch, host, count, waits, event) =>
            call.enqueue_work(blocks);
        53 clEnqueueCopyImage(queue, source, target, source_origin, origin, region, count, waits, event) => call.enqueue_work(0);
        54 clEnqueueCopyImageToBuffer(queue, source, target, origin, region, offset, count, waits, event) => call.enqueue_work(0);
        55 clEnqueueCopyBufferToImage(queue, source, target, offset, origin, region, count, waits, event) => call.enqueue_work(0);
        56 clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, count, waits, event, status) =>
            call.enqueue_command(Work, blocks, [count, waits, event], |pointer| pointer != 0, &[]);
        57 clEnqueueMapImage(queue, image, blocks, flags, origin, region, row_pitch, slice_pitch, count, waits, event, status) =>
            call.enqueue_command(Work, blocks, [count, waits, event], |pointer| pointer != 0, &[]);
        58 clEnqueueUnmapMemObject(queue, buffer, pointer, count, waits, event) => call.enqueue_work(0);
        59 clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global_size, local_size, count, waits, event) =>
            call.enqueue_work(0);
        clEnqueueNDCountKernelINTEL(queue, kernel, dimensions, offset, group_count, local_size, count, waits, event) =>
            call.enqueue_work(0);
        60 clEnqueueTask(queue, kernel, count, waits, event) => call.enqueue_work(0);
        62 clEnqueueMarker(queue, event) => call.enqueue_command(Marker, 0, [0, 0, event], is_success, &[]);
        63 clEnqueueWaitForEvents(queue, count, waits) => call.enqueue_command(Wait, 0, [count, waits, 0], is_success, &[]);
        64 clEnqueueBarrier(queue) => call.enqueue_command(Barrier, 0, [0; 3], is_success, &[]);
        105 clEnqueueMarkerWithWaitList(queue, count, waits, event) =>
            call.enqueue_command(Marker, 0, [count, waits, event], is_success, &[]);
        106 clEnqueueBarrierWithWaitList(queue, count, waits, event) =>
            call.enqueue_command(Barrier, 0, [count, waits, event], is_success, &[]);
        86 clEnqueueReadBufferRect(queue, buffer, blocks, origin, host_origin, region, row_pitch, slice_pitch,
            host_row_pitch, host_slice_pitch, host, count, waits, event) => call.enqueue_work(blocks);
        87 clEnqueueWriteBufferRect(queue, buffer, blocks, origin, host_origin, region, row_pitch, slice_pitch,
            host_row_pitch, host_slice_pitch, host, count, waits, event) => call.enqueue_work(blocks);
        88 clEnqueueCopyBufferRect(queue, source, target, source_origin, origin, region, source_row_pitch,
            source_slice_pitch, row_pitch, slice_pitch, count, waits, event) => call.enqueue_work(0);
        103 clEnqueueFillImage(queue, image, color, origin, region, count, waits, event) => call.enqueue_work(0);
        104 clEnqueueMigrateMemObjects(queue, buffer_count, buffers, flags, count, waits, event) => call.enqueue_work(0);
        128 clEnqueueSVMFree(queue, pointer_count, pointers, callback, data, count, waits, event) => call.enqueue_work(0);
        131 clEnqueueSVMMap(queue, blocks, flags, pointer, size, count, waits, event) => call.enqueue_work(blocks);
        132 clEnqueueSVMUnmap(queue, pointer, count, waits, event) => call.enqueue_work(0);
        139 clEnqueueSVMMigrateMem(queue, pointer_count, pointers, sizes, flags, count, waits, event) => call.enqueue_work(0);
        clEnqueueMigrateMemINTEL(queue, pointer, size, flags, count, waits, event) => call.enqueue_work(0);
        clEnqueueMemAdviseINTEL(queue, pointer, size, advice, count, waits, event) => call.enqueue_work(0);
    }
    .into_iter()
    .filter(|_| CommandGraph::lock().is_some())
}

/// The wrappers of the functions in `table`.
pub fn list_overrides(table: &[usize]) -> Vec<Override> {
    let wrap = |Wrapper { index, next, address, .. }| {
        next.store(*table.get(index?)?, Relaxed);
        Some((index?, address))
    };
    list_wrappers().filter_map(wrap).collect()
}

pub fn wrap_extension(name: &CStr, address: usize) -> Option<usize> {
    let wrapper = list_wrappers().find(|it| it.index.is_none() && name.to_str() == Ok(it.name))?;
    wrapper.next.store(address, Relaxed);
    Some(wrapper.address)
}

fn is_success(status: Word) -> bool {
    status as i32 == 0
}

/// # Safety
/// `events` is null or has `count` elements.
unsafe fn read_events<'a>(count: Word, events: Word) -> &'a [Word] {
    // SAFETY: as the caller promises.
    unsafe { std::ptr::slice_from_raw_parts(events as *const Word, count as u32 as _).as_ref() }
        .unwrap_or_default()
}

/// A call in progress. Its methods are unsafe unless the arguments are those that they name.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: &'static str,
    forward: Forward<'a>,
    arguments: &'a [Word],
}

impl Call<'_> {
    fn update_on_success(self, update: impl FnOnce(&mut CommandGraph)) -> Word {
        let status = (self.forward)();
        if let Some(mut graph) = CommandGraph::lock().filter(|_| is_success(status)) {
            update(&mut graph);
        }
        status
    }

    /// The result is a queue.
    unsafe fn create_queue(self) -> Word {
        let queue = (self.forward)();
        // SAFETY: the driver's own handle.
        unsafe {
            if is_simulated(queue as _) {
                let properties = GET_QUEUE_INFO.query::<u64>(queue as _, QUEUE_PROPERTIES);
                let is_in_order = properties.iter().all(|flags| flags & OUT_OF_ORDER == 0);
                CommandGraph::lock()
                    .into_iter()
                    .for_each(|mut it| it.add_queue(queue, is_in_order));
            }
        }
        queue
    }

    /// The argument is a queue. The driver waits for one that it destroys.
    unsafe fn release_queue(self) -> Word {
        let queue = self.arguments[0];
        // SAFETY: the program's own handle.
        let count = unsafe { GET_QUEUE_INFO.query::<u32>(queue as _, QUEUE_REFERENCE_COUNT) };
        if let Some(mut graph) = CommandGraph::lock().filter(|_| count == [1]) {
            graph.remove_queue(queue);
        }
        (self.forward)()
    }

    /// The argument is an event.
    unsafe fn release_event(self) -> Word {
        let event = self.arguments[0];
        // SAFETY: the program's own handle.
        let count = unsafe { GET_EVENT_INFO.query::<u32>(event as _, EVENT_REFERENCE_COUNT) };
        if let Some(mut graph) = CommandGraph::lock().filter(|_| count == [1]) {
            graph.clear_signal(event);
        }
        (self.forward)()
    }

    /// As [`enqueue_transfer`](Self::enqueue_transfer).
    unsafe fn enqueue_work(self, blocks: Word) -> Word {
        // SAFETY: as the caller promises.
        unsafe { self.enqueue_transfer(blocks, &[]) }
    }

    /// As [`enqueue_transfer`](Self::enqueue_transfer). A fill has a null `source`.
    unsafe fn enqueue_pointer_transfer(
        self,
        blocks: Word,
        target: Word,
        source: Word,
        size: Word,
    ) -> Word {
        let uses =
            [(target, AccessKind::Store), (source, AccessKind::Load)].map(|(pointer, kind)| {
                describe_pointer_range(Api::OpenCl, kind, pointer as _, size as _)
            });
        // SAFETY: as the caller promises.
        unsafe { self.enqueue_transfer(blocks, &uses) }
    }

    /// The arguments start with a queue, and end with a wait list and the address of an event.
    unsafe fn enqueue_transfer(self, blocks: Word, uses: &[Option<BufferUse>]) -> Word {
        let events = self.arguments.last_chunk().copied().unwrap_or_default();
        // SAFETY: as the caller promises.
        unsafe { self.enqueue_command(Work, blocks, events, is_success, uses) }
    }

    /// The first argument is a queue, `waits` has `count` events, and `event` is null or writable.
    unsafe fn enqueue_command(
        self,
        kind: CommandKind,
        blocks: Word,
        [count, waits, event]: [Word; 3],
        has_succeeded: fn(Word) -> bool,
        uses: &[Option<BufferUse>],
    ) -> Word {
        let queue = self.arguments[0];
        // SAFETY: as the caller promises.
        let (is_simulated, waits) =
            unsafe { (is_simulated(queue as _), read_events(count, waits)) };
        let graph = CommandGraph::lock().filter(|_| is_simulated);
        let Some(command) = graph.map(|mut graph| graph.submit_command(queue, kind, waits)) else {
            return (self.forward)();
        };
        let _ = LAUNCH_COMMANDS.try_with(|commands| commands.replace(vec![command.clone()]));
        let result = (self.forward)();
        if has_succeeded(result) {
            record_transfer(self.name, &command, uses.iter().flatten().cloned().collect());
            let Some(mut graph) = CommandGraph::lock() else { return result };
            // SAFETY: as the caller promises.
            if let Some(&event) = unsafe { (event as *const Word).as_ref() } {
                graph.set_signal(event, command.id);
            }
            if blocks as u32 != 0 {
                graph.retire_commands(vec![command.id]);
            }
        }
        result
    }
}
