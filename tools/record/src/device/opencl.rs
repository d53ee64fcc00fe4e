//! OpenCL, through the ocl crate.

use std::ffi::CString;
use std::ptr;

use anyhow::{Context as _, Result, bail};
use ocl::core::{self, ArgVal, BufferRegion, Event, Mem};
use ocl::enums::{DeviceInfo, DeviceInfoResult, ProgramInfo, ProgramInfoResult};
use ocl::{Buffer, Context, DeviceType, MemFlags, Platform, Program, Queue};

use super::{Argument, Code, Device, Grid, Listing, axes};

pub struct OpenCl {
    context: Context,
    queue: Queue,
}

/// ocl waits ten seconds for a platform to appear, so this asks first.
fn has_platforms() -> bool {
    let mut count = 0;
    // SAFETY: with no list, the call writes only the count.
    unsafe { ocl::ffi::clGetPlatformIDs(0, ptr::null_mut(), &mut count) };
    count > 0
}

fn describe(device: ocl::Device) -> Result<Listing> {
    let (DeviceInfoResult::Type(kind), DeviceInfoResult::VendorId(vendor)) =
        (device.info(DeviceInfo::Type)?, device.info(DeviceInfo::VendorId)?)
    else {
        bail!("the driver does not say what its device is");
    };
    Ok(Listing {
        name: device.name()?.trim().into(),
        driver: device.info(DeviceInfo::DriverVersion)?.to_string(),
        is_gpu: kind.contains(DeviceType::GPU),
        vendor,
    })
}

impl Device for OpenCl {
    const API: &str = "OpenCL";
    type Handle = (Platform, ocl::Device);
    type Buffer = Buffer<u8>;
    type Program = Program;

    fn list() -> Result<Vec<(Listing, Self::Handle)>> {
        let platforms = if has_platforms() { core::get_platform_ids()? } else { Vec::new() };
        // A driver whose hardware is absent answers with an error.
        let devices = platforms.into_iter().map(Platform::new).flat_map(|platform| {
            let devices = ocl::Device::list_all(platform).unwrap_or_default();
            devices.into_iter().map(move |device| Ok((describe(device)?, (platform, device))))
        });
        devices.collect()
    }

    fn open((platform, device): Self::Handle) -> Result<Self> {
        let context = Context::builder().platform(platform).devices(device).build()?;
        Ok(Self { queue: Queue::new(&context, device, None)?, context })
    }

    fn build(&self, code: Code) -> Result<Program> {
        let (context, devices) = (&self.context, [self.queue.device()]);
        Ok(match code {
            Code::Source(text, options) => {
                let (text, options) = (CString::new(text)?, CString::new(options)?);
                Program::with_source(context, &[text], Some(&devices), &options)?
            }
            Code::Zebin(zebin) => {
                Program::with_binary(context, &devices, &[zebin], &CString::default())?
            }
        })
    }

    fn binary(&self, program: &Program) -> Result<Vec<u8>> {
        match program.info(ProgramInfo::Binaries)? {
            ProgramInfoResult::Binaries(binaries) => Ok(binaries.concat()),
            _ => bail!("the driver gave no binary"),
        }
    }

    fn allocate(&self, len: usize) -> Result<Self::Buffer> {
        Ok(Buffer::builder().queue(self.queue.clone()).len(len).build()?)
    }

    fn write(&self, buffer: &Self::Buffer, bytes: &[u8]) -> Result<()> {
        Ok(buffer.write(bytes).enq()?)
    }

    fn read(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<()> {
        Ok(buffer.read(bytes).enq()?)
    }

    fn address(&self, _: &Self::Buffer) -> Option<u64> {
        None
    }

    fn launch(
        &self,
        program: &Program,
        kernel: &str,
        grid: &Grid,
        arguments: &[Argument<Self::Buffer>],
    ) -> Result<()> {
        let kernel = core::create_kernel(program, kernel)?;
        let mut tails: Vec<Mem> = Vec::new();
        for (index, argument) in (0..).zip(arguments) {
            let value = match argument {
                Argument::Pointer(buffer, 0) => ArgVal::mem(buffer),
                Argument::Pointer(buffer, offset) => {
                    let region = BufferRegion::<u8>::new(*offset, buffer.len() - offset);
                    let tail = core::create_sub_buffer(buffer, MemFlags::empty(), &region);
                    ArgVal::mem(tails.push_mut(tail.with_context(|| {
                        format!("OpenCL cannot point {offset} bytes into argument {index}")
                    })?))
                }
                Argument::Null => ArgVal::mem_null(),
                Argument::Value(bytes) => {
                    // SAFETY: the pointer and the length are one slice's, which outlives the call.
                    unsafe { ArgVal::from_raw(bytes.len(), bytes.as_ptr().cast(), false) }
                }
                Argument::Local(len) => ArgVal::local::<u8>(len),
            };
            core::set_kernel_arg(&kernel, index, value)?;
        }
        let size = |given, rest| axes(given, rest).map(|extent| extent as usize);
        let (global, offset) = (size(grid.global, 1), Some(size(grid.offset, 0)));
        let local = (!grid.local.is_empty()).then(|| size(grid.local, 1));
        let (queue, count) = (&self.queue, grid.global.len() as u32);
        let (after, done) = (None::<Event>, None::<&mut Event>);
        // SAFETY: the kernel is trusted, and its buffers live until the queue has finished.
        unsafe {
            core::enqueue_kernel(queue, &kernel, count, offset, &global, local, after, done)?
        };
        Ok(queue.finish()?)
    }
}
