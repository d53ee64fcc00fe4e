//! Passes what both layers observe to the device.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use xesim::Checks;
use xesim::machine::WrittenBytes;

use crate::api::Api;
use crate::caller::Backtrace;
use crate::device::Device;
use crate::launch::SourceTexts;
use crate::leaks;
use crate::memory::{AddressSpace, ApiAllocation, BufferObject, PoolPieces};

thread_local! {
    /// What the driver has done so far during [`capture_driver_calls`].
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

/// What the driver did during one API call.
#[derive(Default)]
pub struct Capture {
    pub first_object: Option<Arc<BufferObject>>,
    /// Ranges of the program's memory, and the GPU addresses that they were bound at.
    host_bindings: Vec<(Range<u64>, u64)>,
}

impl Capture {
    /// Marks the new buffer of `size` bytes as unwritten, if kernels are checked for that.
    pub fn mark_unwritten(&self, size: usize) -> Option<Arc<WrittenBytes>> {
        // Marking touches every page, and a larger buffer is usually a sparsely used pool.
        const MAX_SIZE: usize = 1 << 30;
        let object = self
            .first_object
            .as_ref()
            .filter(|object| size <= MAX_SIZE && object.may_back(size))?;
        has_check(Checks::UNINITIALISED).then(|| object.mark_unwritten(size).into())
    }

    /// Makes the first object a buffer of `size` bytes, if it can be that buffer's memory.
    pub fn name_object(
        &self,
        api: Api,
        kind: &str,
        size: usize,
        is_unwritten: bool,
    ) -> Option<&ApiAllocation> {
        let object = self.first_object.as_ref().filter(|object| object.may_back(size))?;
        let allocation = object.allocation.get_or_init(|| ApiAllocation {
            written: is_unwritten.then(|| self.mark_unwritten(size)).flatten(),
            ..describe_allocation(kind, size)
        });
        list_address_spaces(api).for_each(|space| space.invalidate_object(object));
        Some(allocation)
    }

    /// The GPU address of the program's memory at `pointer`: the same, unless it was bound elsewhere.
    pub fn translate_host_pointer(&self, pointer: usize) -> usize {
        let binding =
            self.host_bindings.iter().find(|(range, _)| range.contains(&(pointer as u64)));
        binding
            .map_or(pointer, |(range, address)| (address + (pointer as u64 - range.start)) as usize)
    }
}

pub fn list_address_spaces(api: Api) -> impl Iterator<Item = Arc<AddressSpace>> {
    Device::get_owned().into_iter().flat_map(move |device| device.list_address_spaces(api))
}

/// Buffers are numbered in the order that the process allocates them.
pub fn describe_allocation(kind: &str, size: usize) -> ApiAllocation {
    static ALLOCATION_COUNT: AtomicU64 = AtomicU64::new(0);
    let name = format!("{kind} #{}", ALLOCATION_COUNT.fetch_add(1, Relaxed) + 1);
    let allocation = ApiAllocation::capture(name, size as u64);
    if kind != ApiAllocation::VIRTUAL_MEMORY && has_check(Checks::LEAKS) {
        leaks::add_allocation(&allocation);
    }
    allocation
}

fn has_check(check: Checks) -> bool {
    Device::get_owned().is_some_and(|it| it.engines.launcher.get_options().has_check(check))
}

/// The live SVM or USM allocation that contains `address`, and its start.
pub fn find_pointer_allocation(api: Api, address: u64) -> Option<(u64, ApiAllocation)> {
    list_address_spaces(api).find_map(|space| space.find_pointer_allocation(address))
}

/// Records a buffer at `pointer`, unless that is null, and returns its name.
pub fn record_allocation(
    api: Api,
    kind: &str,
    pointer: *mut c_void,
    size: usize,
    written: Option<Arc<WrittenBytes>>,
) -> Option<Arc<str>> {
    (!pointer.is_null()).then(|| {
        let allocation = ApiAllocation { written, ..describe_allocation(kind, size) };
        for space in list_address_spaces(api) {
            space.add_allocation(pointer as u64, allocation.clone());
        }
        allocation.name
    })
}

/// Records that the buffer at `pointer` is about to be freed.
pub fn record_free(api: Api, pointer: *mut c_void) {
    if let Some((start, allocation)) = find_pointer_allocation(api, pointer as u64) {
        PoolPieces::remove_range(start..start.saturating_add(allocation.size));
    }
    let backtrace = Backtrace::capture();
    list_address_spaces(api)
        .for_each(|space| space.free_allocation(pointer as u64, backtrace.clone()));
}

/// Records a binary, which may end in a trailer, and the `texts` that it was just built from.
pub fn record_binary(binary: &[u8], texts: SourceTexts) {
    let (zebin, mut all_texts) = SourceTexts::split_trailer(binary);
    all_texts.0.extend(texts.0);
    if let Some(Device { engines, .. }) = Device::get_owned() {
        engines.catch_errors(|| {
            engines.launcher.register_binary(zebin, all_texts);
            Ok(())
        });
    }
}

pub fn record_created_object(object: &Arc<BufferObject>) {
    update_capture(|capture| _ = capture.first_object.get_or_insert_with(|| object.clone()));
}

pub fn record_host_binding(host_range: Range<u64>, address: u64) {
    update_capture(|capture| capture.host_bindings.push((host_range, address)));
}

fn update_capture(update: impl FnOnce(&mut Capture)) {
    let _ = CAPTURE.try_with(|capture| capture.borrow_mut().as_mut().map(update));
}

/// Returns the result of `call`, and what the driver did during it.
pub fn capture_driver_calls<T>(call: impl FnOnce() -> T) -> (T, Capture) {
    begin_capture();
    (call(), end_capture())
}

pub fn begin_capture() {
    let _ = CAPTURE.try_with(|capture| capture.replace(Some(Capture::default())));
}

pub fn end_capture() -> Capture {
    CAPTURE.try_with(RefCell::take).ok().flatten().unwrap_or_default()
}
