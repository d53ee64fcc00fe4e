//! Images, and the image extensions that the device lists.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::dispatch::{GetInfo, Handle, Override, Slot, is_simulated, write_info};
use crate::api::Api;
use crate::layer::image::record_image;
use crate::layer::tracking::capture_driver_calls;

/// `cl_image_desc`, whose last word is the buffer or image that it shares memory with.
type Description = *const [usize; 9];
type Status = *mut i32;

const GET_DEVICE_INFO: Slot<GetInfo> = Slot::new(3);
const CREATE_2D: Slot<
    unsafe extern "C" fn(Handle, u64, Handle, usize, usize, usize, Handle, Status) -> Handle,
> = Slot::new(15);
const CREATE: Slot<
    unsafe extern "C" fn(Handle, u64, Handle, Description, Handle, Status) -> Handle,
> = Slot::new(96);
const CREATE_WITH_PROPERTIES: Slot<
    unsafe extern "C" fn(Handle, Handle, u64, Handle, Description, Handle, Status) -> Handle,
> = Slot::new(147);

const EXTENSIONS: u32 = 0x1030;
const EXTENSIONS_WITH_VERSION: u32 = 0x1060;
/// The start of the names of the extensions that are not modelled, and that no setting turns off.
const HIDDEN_PREFIX: &[u8] = b"cl_khr_mipmap_image";

pub fn list_overrides() -> Vec<Override> {
    vec![
        GET_DEVICE_INFO.override_with(get_device_info),
        CREATE_2D.override_with(create_image_2d),
        CREATE.override_with(create_image),
        CREATE_WITH_PROPERTIES.override_with(create_image_with_properties),
    ]
}

unsafe extern "C" fn get_device_info(
    device: Handle,
    property: u32,
    capacity: usize,
    output: *mut c_void,
    size: *mut usize,
) -> i32 {
    // SAFETY: the program's own arguments.
    unsafe {
        if !matches!(property, EXTENSIONS | EXTENSIONS_WITH_VERSION) || !is_simulated(device) {
            return GET_DEVICE_INFO.get_next()(device, property, capacity, output, size);
        }
        let bytes = GET_DEVICE_INFO.query::<u8>(device, property);
        // A `cl_name_version` is a version of 4 bytes and a name of 64.
        let (mut entries, name_start): (Vec<_>, _) = match property {
            EXTENSIONS => (bytes.split_inclusive(|&byte| byte == b' ').collect(), 0),
            _ => (bytes.chunks(68).collect(), 4),
        };
        entries.retain(|entry| !entry[name_start..].starts_with(HIDDEN_PREFIX));
        write_info(&entries.concat(), capacity, output, size)
    }
}

/// Calls `create`, and records its image unless that shares another object's memory.
unsafe fn track_image(
    description: Description,
    host: Handle,
    create: impl FnOnce() -> Handle,
) -> Handle {
    let (image, capture) = capture_driver_calls(create);
    // SAFETY: the driver's own handle, and a description that it has accepted.
    if unsafe { is_simulated(image) && description.as_ref().is_none_or(|words| words[8] == 0) } {
        record_image(Api::OpenCl, image.addr(), &capture, host.is_null());
    }
    image
}

unsafe extern "C" fn create_image_2d(
    context: Handle,
    flags: u64,
    format: Handle,
    width: usize,
    height: usize,
    pitch: usize,
    host: Handle,
    status: Status,
) -> Handle {
    // SAFETY: the program's own arguments.
    unsafe {
        track_image(null_mut(), host, || {
            CREATE_2D.get_next()(context, flags, format, width, height, pitch, host, status)
        })
    }
}

unsafe extern "C" fn create_image(
    context: Handle,
    flags: u64,
    format: Handle,
    description: Description,
    host: Handle,
    status: Status,
) -> Handle {
    // SAFETY: the program's own arguments.
    unsafe {
        track_image(description, host, || {
            CREATE.get_next()(context, flags, format, description, host, status)
        })
    }
}

unsafe extern "C" fn create_image_with_properties(
    context: Handle,
    properties: Handle,
    flags: u64,
    format: Handle,
    description: Description,
    host: Handle,
    status: Status,
) -> Handle {
    let create = CREATE_WITH_PROPERTIES.get_next();
    // SAFETY: the program's own arguments.
    unsafe {
        track_image(description, host, || {
            create(context, properties, flags, format, description, host, status)
        })
    }
}
