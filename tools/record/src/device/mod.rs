//! What the recorder needs of a device, whichever API reaches it.

mod level_zero;
mod opencl;

use anyhow::{Context, Result, bail};
pub use level_zero::LevelZero;
pub use opencl::OpenCl;
use xesim::Arch;
use xesim::zebin::Module;

const INTEL: u32 = 0x8086;

/// A device as its driver describes it.
#[derive(Clone, Debug)]
pub struct Listing {
    pub name: String,
    pub driver: String,
    pub is_gpu: bool,
    pub vendor: u32,
}

pub enum Code<'a> {
    /// OpenCL C, and its build options.
    Source(&'a str, &'a str),
    Zebin(&'a [u8]),
}

pub enum Argument<'a, B> {
    /// A pointer so many bytes into a buffer.
    Pointer(&'a B, usize),
    Null,
    Value(&'a [u8]),
    /// So many bytes of local memory.
    Local(usize),
}

/// Work-items along one to three axes. An empty `local` is the driver's to choose.
#[derive(Default)]
pub struct Grid<'a> {
    pub global: &'a [u32],
    pub local: &'a [u32],
    pub offset: &'a [u32],
}

/// All three axes of a size or an offset.
fn axes(given: &[u32], rest: u32) -> [u32; 3] {
    [0, 1, 2].map(|axis| *given.get(axis).unwrap_or(&rest))
}

/// An open device. Every call returns when its work is done.
pub trait Device: Sized {
    const API: &str;
    type Handle;
    type Buffer;
    type Program;

    fn list() -> Result<Vec<(Listing, Self::Handle)>>;
    fn open(handle: Self::Handle) -> Result<Self>;

    fn build(&self, code: Code) -> Result<Self::Program>;
    /// What the driver compiled a program to.
    fn binary(&self, program: &Self::Program) -> Result<Vec<u8>>;

    fn allocate(&self, len: usize) -> Result<Self::Buffer>;
    fn write(&self, buffer: &Self::Buffer, bytes: &[u8]) -> Result<()>;
    fn read(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<()>;
    /// A buffer's address, if the API lets a kernel find pointers inside its other arguments.
    fn address(&self, buffer: &Self::Buffer) -> Option<u64>;

    /// Runs a kernel, which is trusted to keep within its buffers.
    fn launch(
        &self,
        program: &Self::Program,
        kernel: &str,
        grid: &Grid,
        arguments: &[Argument<Self::Buffer>],
    ) -> Result<()>;

    fn upload(&self, bytes: &[u8]) -> Result<Self::Buffer> {
        // Neither API has empty buffers.
        let buffer = self.allocate(bytes.len().max(1))?;
        if !bytes.is_empty() {
            self.write(&buffer, bytes)?;
        }
        Ok(buffer)
    }

    fn download(&self, buffer: &Self::Buffer, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() { Ok(()) } else { self.read(buffer, bytes) }
    }
}

/// The device in use, and what it is.
pub struct Target<D> {
    pub device: D,
    pub listing: Listing,
    /// Its chip, if it takes the messages that xesim models.
    pub chip: Option<Arch>,
    /// Whether that chip has a matrix unit. PVC-VG has none.
    pub has_dpas: bool,
}

impl<D: Device> Target<D> {
    /// Of the devices whose name has `wanted` in it: an Xe GPU, or else a GPU, or else the first.
    pub fn choose(wanted: &str) -> Result<Self> {
        let mut devices = D::list().with_context(|| format!("cannot list {} devices", D::API))?;
        let names: Vec<_> = devices.iter().map(|(listing, _)| listing.name.clone()).collect();
        devices.retain(|(listing, _)| listing.name.to_lowercase().contains(&wanted.to_lowercase()));
        devices.sort_by_key(|(listing, _)| (!listing.is_gpu, listing.vendor != INTEL));

        let mut first = None;
        for (listing, handle) in devices {
            let may_be_xe = listing.is_gpu && listing.vendor == INTEL;
            if first.is_some() && !may_be_xe {
                break;
            }
            let device =
                D::open(handle).with_context(|| format!("cannot open {}", listing.name))?;
            let (chip, has_dpas) = if may_be_xe { query_chip(&device)? } else { None }.unzip();
            let target = Self { device, listing, chip, has_dpas: has_dpas == Some(true) };
            if chip.is_some() {
                return Ok(target);
            }
            first.get_or_insert(target);
        }
        match first {
            Some(target) => Ok(target),
            None if names.is_empty() => bail!("no {} device was found: install a driver", D::API),
            None => bail!("no device is named like `{wanted}`; there are: {}", names.join(", ")),
        }
    }

    /// The chip to act as: an Xe GPU's own, or else the one asked for.
    pub fn arch(&self, asked: Option<Arch>) -> Result<Arch> {
        match (self.chip, asked) {
            (Some(chip), Some(asked)) if chip != asked => {
                bail!("{} is a {chip}, not a {asked}", self.listing.name)
            }
            (chip, asked) => Ok(chip.or(asked).unwrap_or(Arch::Bmg)),
        }
    }
}

/// It defines `has_dpas` only if the device has a matrix unit.
const QUERY_SOURCE: &str = "kernel void nothing() {}
#ifdef cl_intel_subgroup_matrix_multiply_accumulate
kernel void has_dpas() {}
#endif
";

/// The chip that an Intel driver compiles for, and whether it has `dpas`.
fn query_chip(device: &impl Device) -> Result<Option<(Arch, bool)>> {
    let program = device.build(Code::Source(QUERY_SOURCE, ""))?;
    let module = Module::parse(&device.binary(&program)?).ok();
    let module = module;
    Ok(module.map(|module| (module.arch, module.kernel("has_dpas").is_ok())))
}
