//! The few calls and structures of `ze_api.h` that the recorder uses, from the loader.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use libloading::Library;

pub type Handle = *mut c_void;

const LOADER: &str = "libze_loader.so.1";
pub const GPU: u32 = 1;
pub const SYNCHRONOUS: u32 = 1;
pub const INDIRECT_DEVICE_ACCESS: u32 = 2;
pub const NATIVE: u32 = 1;
/// A module format of Intel's driver that the header leaves out. oneDNN and OpenVINO use it too.
pub const OPENCL_C: u32 = 3;

/// A structure behind the two fields that each one starts with.
#[repr(C)]
pub struct Tagged<T> {
    stype: u32,
    next: *mut c_void,
    pub body: T,
}

pub trait Structure: Sized {
    const TYPE: u32;

    fn tagged(self) -> Tagged<Self> {
        Tagged { stype: Self::TYPE, next: ptr::null_mut(), body: self }
    }
}

macro_rules! structures {
    ($($(#[$meta:meta])* $name:ident = $stype:literal { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$meta])*
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        impl Structure for $name {
            const TYPE: u32 = $stype;
        }
    )*};
}

structures! {
    #[derive(zerocopy::FromZeros)]
    DriverProperties = 0x1 { uuid: [u8; 16], version: u32 }
    #[derive(zerocopy::FromZeros)]
    DeviceProperties = 0x3 { kind: u32, vendor: u32, unused: [u64; 11], name: [u8; 256] }
    ContextDesc = 0xd { flags: u32 }
    QueueDesc = 0xe { ordinal: u32, index: u32, flags: u32, mode: u32, priority: u32 }
    MemoryDesc = 0x15 { flags: u32, ordinal: u32 }
    ModuleDesc = 0x1b {
        format: u32, len: usize, input: *const u8, options: *const c_char, constants: *const c_void,
    }
    KernelDesc = 0x1d { flags: u32, name: *const c_char }
}

static LIBRARY: LazyLock<Result<Library, libloading::Error>> =
    // SAFETY: the loader's initialisers ask nothing of the program, and it is never unloaded.
    LazyLock::new(|| unsafe { Library::new(LOADER) });

fn check(call: &str, status: u32) -> Result<()> {
    let meaning = match status {
        0 => return Ok(()),
        0x7000_0001 => " (the device was lost)",
        0x7000_0002 | 0x7000_0003 => " (out of memory)",
        0x7000_0004 => " (the build failed)",
        0x7800_0001 => " (no driver found a device)",
        0x7800_0009 => " (the size is not supported)",
        0x7800_0013 => " (the local size is not supported)",
        _ => "",
    };
    bail!("{call} failed with {status:#x}{meaning}")
}

/// Each is unsafe as its C function is, and turns its status into an error.
macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[allow(non_snake_case)]
        pub unsafe fn $name($($argument: $type),*) -> Result<()> {
            let library = LIBRARY.as_ref().map_err(|_| anyhow!("cannot load {LOADER}"))?;
            // SAFETY: the signature is the header's, and the caller answers for the arguments.
            let status = unsafe {
                library.get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name))?($($argument),*)
            };
            check(stringify!($name), status)
        }
    )*};
}

calls! {
    zeInit(flags: u32);
    zeDriverGet(count: &mut u32, drivers: *mut Handle);
    zeDriverGetProperties(driver: Handle, properties: &mut Tagged<DriverProperties>);
    zeDeviceGet(driver: Handle, count: &mut u32, devices: *mut Handle);
    zeDeviceGetProperties(device: Handle, properties: &mut Tagged<DeviceProperties>);
    zeContextCreate(driver: Handle, desc: &Tagged<ContextDesc>, context: &mut Handle);
    zeMemAllocDevice(
        context: Handle, desc: &Tagged<MemoryDesc>, len: usize, alignment: usize, device: Handle,
        memory: &mut Handle
    );
    zeMemFree(context: Handle, memory: Handle);
    zeModuleCreate(
        context: Handle, device: Handle, desc: &Tagged<ModuleDesc>, module: &mut Handle,
        log: &mut Handle
    );
    zeModuleDestroy(module: Handle);
    zeModuleGetNativeBinary(module: Handle, len: &mut usize, binary: *mut u8);
    zeModuleBuildLogGetString(log: Handle, len: &mut usize, text: *mut u8);
    zeModuleBuildLogDestroy(log: Handle);
    zeKernelCreate(module: Handle, desc: &Tagged<KernelDesc>, kernel: &mut Handle);
    zeKernelDestroy(kernel: Handle);
    zeKernelSetArgumentValue(kernel: Handle, index: u32, len: usize, value: *const u8);
    zeKernelSetIndirectAccess(kernel: Handle, flags: u32);
    zeKernelSetGlobalOffsetExp(kernel: Handle, x: u32, y: u32, z: u32);
    zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32);
    zeKernelSuggestGroupSize(
        kernel: Handle, across: u32, down: u32, deep: u32, x: &mut u32, y: &mut u32, z: &mut u32
    );
    zeCommandListCreateImmediate(
        context: Handle, device: Handle, desc: &Tagged<QueueDesc>, list: &mut Handle
    );
    zeCommandListAppendMemoryCopy(
        list: Handle, to: *mut u8, from: *const u8, len: usize, signal: Handle, waits: u32,
        events: *mut Handle
    );
    zeCommandListAppendLaunchKernel(
        list: Handle, kernel: Handle, groups: &[u32; 3], signal: Handle, waits: u32,
        events: *mut Handle
    );
}
