//! The functions by which the loader installs the layer, and the program looks up extensions.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::dispatch::{Handle, INVALID_VALUE, NEXT_TABLE, SUCCESS, Slot, write_info};
use super::{
    arguments, buffer, device_loss, image, launch, order, program, program_source, transfer,
    unified_memory,
};
use crate::api::{self, Api, HAS_OPENCL_LAYER};

const GET_EXTENSION: Slot<unsafe extern "C" fn(*const c_char) -> usize> = Slot::new(65);
const GET_PLATFORM_EXTENSION: Slot<unsafe extern "C" fn(Handle, *const c_char) -> usize> =
    Slot::new(107);

#[unsafe(export_name = "clGetLayerInfo")]
unsafe extern "C" fn get_layer_info(
    property: u32,
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    let value: &[u8] = match property {
        0x4240 => &100u32.to_ne_bytes(),
        0x4241 => b"xesim\0",
        _ => return INVALID_VALUE,
    };
    // SAFETY: the loader passes its own buffers.
    unsafe { write_info(value, capacity, output, size) }
}

#[unsafe(export_name = "clInitLayer")]
unsafe extern "C" fn init_layer(
    entry_count: u32,
    next_table: *const usize,
    layer_entry_count: *mut u32,
    layer_table: *mut *const usize,
) -> i32 {
    // SAFETY: the loader passes its table with its length.
    let mut table =
        unsafe { std::slice::from_raw_parts(next_table, entry_count as usize) }.to_vec();
    // A process may contain several loaders. Below each is the same driver, so one table serves.
    NEXT_TABLE.write().clone_from(&table);
    let overrides = [
        vec![
            GET_EXTENSION.override_with(get_extension),
            GET_PLATFORM_EXTENSION.override_with(get_platform_extension),
        ],
        arguments::list_overrides(),
        buffer::list_overrides(),
        device_loss::list_overrides(),
        image::list_overrides(),
        launch::list_overrides(),
        program_source::list_overrides(),
        program::list_overrides(),
        transfer::list_overrides(),
        unified_memory::list_overrides(),
    ];
    for (index, function) in overrides.concat() {
        table.get_mut(index).into_iter().for_each(|entry| *entry = function);
    }
    order::list_overrides(&table).into_iter().for_each(|(index, function)| table[index] = function);
    HAS_OPENCL_LAYER.store(true, Relaxed);
    // SAFETY: the loader passes writable pointers.
    unsafe { (*layer_entry_count, *layer_table) = (entry_count, table.leak().as_ptr()) };
    SUCCESS
}

/// Later loaders require this and `clDeinitLayer`, and pass properties that can be ignored.
#[unsafe(export_name = "clInitLayerWithProperties")]
unsafe extern "C" fn init_layer_with_properties(
    entry_count: u32,
    next_table: *const usize,
    layer_entry_count: *mut u32,
    layer_table: *mut *const usize,
    _: *const u64,
) -> i32 {
    // SAFETY: the loader's own arguments.
    unsafe { init_layer(entry_count, next_table, layer_entry_count, layer_table) }
}

#[unsafe(export_name = "clDeinitLayer")]
extern "C" fn deinit_layer() -> i32 {
    SUCCESS
}

/// The layer's wrapper of the GPU driver's extension function at `address`, or else `address`.
unsafe fn wrap_extension(name: *const c_char, address: usize) -> usize {
    if api::find_library(address as _).and_then(Api::from_library).is_none() {
        return address;
    }
    // SAFETY: the driver has found a function of that name, so it is a C string.
    let name = unsafe { CStr::from_ptr(name) };
    let wrappers = [
        arguments::wrap_extension,
        buffer::wrap_extension,
        transfer::wrap_extension,
        unified_memory::wrap_extension,
    ];
    let address = wrappers.into_iter().find_map(|wrap| wrap(name, address)).unwrap_or(address);
    order::wrap_extension(name, address).unwrap_or(address)
}

unsafe extern "C" fn get_extension(name: *const c_char) -> usize {
    // SAFETY: the program's own argument.
    unsafe { wrap_extension(name, GET_EXTENSION.get_next()(name)) }
}

unsafe extern "C" fn get_platform_extension(platform: Handle, name: *const c_char) -> usize {
    // SAFETY: the program's own arguments.
    unsafe { wrap_extension(name, GET_PLATFORM_EXTENSION.get_next()(platform, name)) }
}
