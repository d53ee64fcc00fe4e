//! Level Zero, through its loader.

mod ffi;

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use ffi::*;
use zerocopy::FromZeros;

use super::{Argument, Code, Device, Grid, Listing, axes};

/// The context and the list last as long as the program does.
pub struct LevelZero {
    device: Handle,
    context: Handle,
    /// Immediate and synchronous: a command is done when it has been appended.
    list: Handle,
}

pub struct Memory {
    context: Handle,
    start: Handle,
    len: usize,
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this context allocated it, and no command is still running.
        let _ = unsafe { zeMemFree(self.context, self.start) };
    }
}

/// A module, a log or a kernel, and the call that destroys it.
pub struct Owned(Handle, unsafe fn(Handle) -> Result<()>);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the call suits the handle, which nothing uses again.
        let _ = (!self.0.is_null()).then(|| unsafe { self.1(self.0) });
    }
}

/// Makes a call twice: with null to learn a list's length, and then with room for it.
fn listed<N: Copy + Default + TryInto<usize>, T: Clone + Default>(
    call: impl Fn(&mut N, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut len = N::default();
    call(&mut len, null_mut())?;
    let mut list = vec![T::default(); len.try_into().ok().context("a list is too long")?];
    call(&mut len, list.as_mut_ptr())?;
    Ok(list)
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into()
}

impl LevelZero {
    /// # Safety
    /// Both pointers must have room for `len` bytes.
    unsafe fn copy(&self, to: *mut u8, from: *const u8, len: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the copy ends before the call does.
        unsafe {
            zeCommandListAppendMemoryCopy(self.list, to, from, len, null_mut(), 0, null_mut())
        }
    }
}

impl Device for LevelZero {
    const API: &str = "Level Zero";
    /// A driver and one of its devices.
    type Handle = (Handle, Handle);
    type Buffer = Memory;
    type Program = Owned;

    fn list() -> Result<Vec<(Listing, Self::Handle)>> {
        let mut devices = Vec::new();
        // SAFETY: each handle is the loader's, and `listed` gives the room that was asked for.
        unsafe {
            zeInit(GPU)?;
            for driver in listed(|count, drivers| zeDriverGet(count, drivers))? {
                let mut release = DriverProperties::new_zeroed().tagged();
                zeDriverGetProperties(driver, &mut release)?;
                // Intel's driver packs a major, a minor and a build number.
                let [major, minor, high, low] = release.body.version.to_be_bytes();
                let version = format!("{major}.{minor}.{}", u16::from_be_bytes([high, low]));
                for device in listed(|count, devices| zeDeviceGet(driver, count, devices))? {
                    let mut properties = DeviceProperties::new_zeroed().tagged();
                    zeDeviceGetProperties(device, &mut properties)?;
                    let DeviceProperties { kind, vendor, name, .. } = properties.body;
                    let (name, is_gpu) = (text(&name), kind == GPU);
                    let listing = Listing { name, driver: version.clone(), is_gpu, vendor };
                    devices.push((listing, (driver, device)));
                }
            }
        }
        Ok(devices)
    }

    fn open((driver, device): Self::Handle) -> Result<Self> {
        let (mut context, mut list) = (null_mut(), null_mut());
        // The first group of queues runs kernels, on every Intel GPU.
        let queue = QueueDesc { ordinal: 0, index: 0, flags: 0, mode: SYNCHRONOUS, priority: 0 };
        // SAFETY: the handles are the loader's.
        unsafe {
            zeContextCreate(driver, &ContextDesc { flags: 0 }.tagged(), &mut context)?;
            zeCommandListCreateImmediate(context, device, &queue.tagged(), &mut list)?;
        }
        Ok(Self { device, context, list })
    }

    fn build(&self, code: Code) -> Result<Owned> {
        let (format, input, options) = match code {
            Code::Source(text, options) => {
                (OPENCL_C, CString::new(text)?.into_bytes_with_nul(), CString::new(options)?)
            }
            Code::Zebin(zebin) => (NATIVE, zebin.into(), CString::default()),
        };
        let (len, input, options) = (input.len(), input.as_ptr(), options.as_ptr());
        let desc = ModuleDesc { format, len, input, options, constants: null() }.tagged();
        let mut module = Owned(null_mut(), zeModuleDestroy);
        let mut log = Owned(null_mut(), zeModuleBuildLogDestroy);
        // SAFETY: the input and the options outlive the call, and the log is read only if it exists.
        unsafe {
            let built = zeModuleCreate(self.context, self.device, &desc, &mut module.0, &mut log.0);
            if built.is_err() && !log.0.is_null() {
                let log = listed(|len, text| zeModuleBuildLogGetString(log.0, len, text))?;
                return built.map(|()| module).context(text(&log));
            }
            built.map(|()| module)
        }
    }

    fn binary(&self, program: &Owned) -> Result<Vec<u8>> {
        // SAFETY: the module is alive, and `listed` gives the room that was asked for.
        listed(|len, binary| unsafe { zeModuleGetNativeBinary(program.0, len, binary) })
    }

    fn allocate(&self, len: usize) -> Result<Memory> {
        let (desc, mut start) = (MemoryDesc { flags: 0, ordinal: 0 }.tagged(), null_mut());
        // SAFETY: the handles are alive.
        unsafe { zeMemAllocDevice(self.context, &desc, len, 4096, self.device, &mut start)? };
        Ok(Memory { context: self.context, start, len })
    }

    fn write(&self, buffer: &Memory, bytes: &[u8]) -> Result<()> {
        // SAFETY: the length is the shorter side's.
        unsafe { self.copy(buffer.start.cast(), bytes.as_ptr(), bytes.len().min(buffer.len)) }
    }

    fn read(&self, buffer: &Memory, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the length is the shorter side's.
        unsafe { self.copy(bytes.as_mut_ptr(), buffer.start.cast(), bytes.len().min(buffer.len)) }
    }

    fn address(&self, buffer: &Memory) -> Option<u64> {
        Some(buffer.start as u64)
    }

    fn launch(
        &self,
        program: &Owned,
        kernel: &str,
        grid: &Grid,
        arguments: &[Argument<Memory>],
    ) -> Result<()> {
        let name = CString::new(kernel)?;
        let desc = KernelDesc { flags: 0, name: name.as_ptr() }.tagged();
        let mut owner = Owned(null_mut(), zeKernelDestroy);
        let (global, mut local) = (axes(grid.global, 1), axes(grid.local, 1));
        // SAFETY: each value is read during its own call. The kernel is trusted, and its buffers
        // live until it has finished.
        unsafe {
            zeKernelCreate(program.0, &desc, &mut owner.0)?;
            let kernel = owner.0;
            zeKernelSetIndirectAccess(kernel, INDIRECT_DEVICE_ACCESS)?;
            for (index, argument) in (0..).zip(arguments) {
                let set = |len, value| zeKernelSetArgumentValue(kernel, index, len, value);
                match *argument {
                    Argument::Pointer(buffer, offset) => {
                        set(8, (buffer.start as usize + offset).to_ne_bytes().as_ptr())?;
                    }
                    Argument::Null => set(8, null())?,
                    Argument::Value(bytes) => set(bytes.len(), bytes.as_ptr())?,
                    Argument::Local(len) => set(len, null())?,
                }
            }
            if let offset @ [x, y, z] = axes(grid.offset, 0)
                && offset != [0; 3]
            {
                zeKernelSetGlobalOffsetExp(kernel, x, y, z)?;
            }
            if grid.local.is_empty() {
                let [x, y, z] = &mut local;
                zeKernelSuggestGroupSize(kernel, global[0], global[1], global[2], x, y, z)?;
            }
            ensure!(
                (0..3).all(|axis| global[axis].is_multiple_of(local[axis])),
                "Level Zero needs a local size that divides the global size"
            );
            zeKernelSetGroupSize(kernel, local[0], local[1], local[2])?;
            let groups = [0, 1, 2].map(|axis| global[axis] / local[axis]);
            zeCommandListAppendLaunchKernel(self.list, kernel, &groups, null_mut(), 0, null_mut())
        }
    }
}
