//! USM, images and virtual memory.

use std::ptr::null_mut;

use super::dispatch::{
    AFTER, Arguments, BEFORE, Driver, Handle, Registration, SUCCESS, read_argument,
};
use crate::api::Api;
use crate::device::Device;
use crate::error::DeviceError;
use crate::layer::image::{record_image, record_image_free};
use crate::layer::quarantine::{self, Owner, avoid_freed_addresses, release_placeholders};
use crate::layer::tracking;
use crate::layer::transfer::{check_copy, check_fill};
use crate::memory::ApiAllocation;

pub const CALLBACKS: &[Registration] = &[
    ("MemAllocHost", AFTER, after_allocation::<0, 2, 4>),
    ("MemAllocDevice", BEFORE, before_allocation),
    ("MemAllocDevice", AFTER, after_allocation::<1, 2, 5>),
    ("MemAllocShared", AFTER, after_allocation::<2, 3, 6>),
    ("ContextDestroy", BEFORE, before_context_destroy),
    ("ImageCreate", BEFORE, before_allocation),
    ("ImageCreate", AFTER, after_image_create),
    ("ImageDestroy", BEFORE, before_image_destroy),
    ("MemFree", BEFORE, before_free::<1>),
    ("MemFreeExt", BEFORE, before_free::<2>),
    ("CommandListAppendMemoryCopy", BEFORE, before_copy),
    ("CommandListAppendMemoryFill", BEFORE, before_fill),
    ("VirtualMemReserve", AFTER, after_virtual_reserve),
    ("VirtualMemFree", AFTER, after_virtual_free),
];

extern "C" fn before_allocation(_: Arguments, _: u32, _: Handle, _: Handle) {
    tracking::begin_capture();
}

unsafe extern "C" fn before_copy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the arguments are a list, two pointers and a size.
    let [target, source, size] = [1, 2, 3].map(|index| unsafe { read_argument(arguments, index) });
    check_copy(Api::LevelZero, "zeCommandListAppendMemoryCopy", target, source, size);
}

unsafe extern "C" fn before_fill(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the arguments are a list, a pointer, a pattern with its size, and a size.
    let [target, size] = [1, 4].map(|index| unsafe { read_argument(arguments, index) });
    check_fill(Api::LevelZero, "zeCommandListAppendMemoryFill", target, size);
}

unsafe extern "C" fn after_allocation<
    const KIND: usize,
    const SIZE: usize,
    const POINTER: usize,
>(
    arguments: Arguments,
    result: u32,
    _: Handle,
    _: Handle,
) {
    let capture = tracking::end_capture();
    if let (SUCCESS, Some(driver)) = (result, Driver::get()) {
        // SAFETY: `CALLBACKS` gives each call's positions, and each argument is one word.
        let read_word = |index| unsafe { read_argument::<Handle>(arguments, index) };
        let (context, output) = (read_word(0), read_word(POINTER).cast::<Handle>());
        let [size, alignment] = [SIZE, SIZE + 1].map(|index| read_word(index).addr());
        let allocate = || {
            let (description, mut pointer) = (read_word(1), null_mut());
            let output = &raw mut pointer;
            // SAFETY: the program's own arguments.
            let status = unsafe {
                match KIND {
                    0 => (driver.allocate_host)(context, description, size, alignment, output),
                    1 => (driver.allocate_device)(
                        context,
                        description,
                        size,
                        alignment,
                        read_word(4),
                        output,
                    ),
                    _ => (driver.allocate_shared)(
                        context,
                        description,
                        read_word(2),
                        size,
                        alignment,
                        read_word(5),
                        output,
                    ),
                }
            };
            if status == SUCCESS { pointer } else { null_mut() }
        };
        let free: quarantine::Free = |context, pointer| {
            // SAFETY: the quarantine passes what `allocate` returned.
            _ = Driver::get().map(|driver| unsafe { (driver.free_memory)(context, pointer) });
        };
        let owner = Owner { api: Api::LevelZero, context: context.addr(), free };
        // SAFETY: the call has written its pointer to `output`, and the program has not read it yet.
        let (pointer, capture) = unsafe {
            // An extension may name the memory to import, which a second call would return again.
            let is_plain = (1..SIZE).all(|index| {
                read_word(index)
                    .cast::<[usize; 2]>()
                    .as_ref()
                    .is_none_or(|header| header[1] == 0 || is_relaxed_limit(header[1]))
            });
            let first = (*output, capture);
            let result =
                if is_plain { avoid_freed_addresses(owner, size, first, allocate) } else { first };
            *output = result.0;
            result
        };
        tracking::record_allocation(
            Api::LevelZero,
            ["host USM", ApiAllocation::DEVICE_USM, "shared USM"][KIND],
            pointer,
            size,
            (KIND == 1).then(|| capture.mark_unwritten(size)).flatten(),
        );
    }
}

/// Whether a chain of extensions only lifts the limit on an allocation's size.
///
/// # Safety
/// `extension` is the address of an extension's structure.
unsafe fn is_relaxed_limit(extension: usize) -> bool {
    // SAFETY: as the caller promises. It starts with its type and the address of the next.
    let [structure_type, next] = unsafe { *(extension as *const [usize; 2]) };
    matches!(structure_type as u32, 0x1_0016 | 0x2_0001) && next == 0
}

unsafe extern "C" fn after_image_create(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    let capture = tracking::end_capture();
    if result == SUCCESS {
        // SAFETY: the third argument is a description, and the fourth receives the image.
        let ([_, extension], image): ([usize; 2], usize) = unsafe {
            (*read_argument::<*const _>(arguments, 2), *read_argument::<*const _>(arguments, 3))
        };
        // An extension may give it memory that has been written.
        record_image(Api::LevelZero, image, &capture, extension == 0);
    }
}

unsafe extern "C" fn before_image_destroy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is an image.
    record_image_free(unsafe { read_argument(arguments, 0) });
}

unsafe extern "C" fn before_context_destroy(arguments: Arguments, _: u32, _: Handle, _: Handle) {
    // SAFETY: the argument is a context.
    release_placeholders(unsafe { read_argument(arguments, 0) });
}

unsafe extern "C" fn before_free<const POINTER: usize>(
    arguments: Arguments,
    _: u32,
    _: Handle,
    _: Handle,
) {
    // SAFETY: `CALLBACKS` gives each call's position.
    tracking::record_free(Api::LevelZero, unsafe { read_argument(arguments, POINTER) });
}

unsafe extern "C" fn after_virtual_reserve(
    arguments: Arguments,
    result: u32,
    _: Handle,
    _: Handle,
) {
    let (SUCCESS, Some(device)) = (result, Device::get_owned()) else { return };
    // SAFETY: the arguments are a context, the requested start, the size, and the result's address.
    let (requested_start, size, start): (u64, usize, u64) = unsafe {
        (
            read_argument(arguments, 1),
            read_argument(arguments, 2),
            *read_argument::<*const u64>(arguments, 3),
        )
    };
    let (reservation, address) = (
        tracking::describe_allocation(ApiAllocation::VIRTUAL_MEMORY, size),
        device.engines.chip.canonical(start),
    );
    for space in device.list_address_spaces(Api::LevelZero) {
        // A program grows a reservation by requesting the addresses next to it.
        let range = address..address.saturating_add(size as u64);
        let result = space.add_reservation(range, reservation.clone(), start == requested_start);
        device.engines.catch_errors(|| result.map_err(DeviceError::Mapping));
    }
}

unsafe extern "C" fn after_virtual_free(arguments: Arguments, result: u32, _: Handle, _: Handle) {
    let (SUCCESS, Some(device)) = (result, Device::get_owned()) else { return };
    // SAFETY: the second argument is the reservation's start.
    let address = device.engines.chip.canonical(unsafe { read_argument(arguments, 1) });
    device.list_address_spaces(Api::LevelZero).for_each(|space| space.remove_reservation(address));
}
