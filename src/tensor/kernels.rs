//! Our kernels' binaries and sources, which are built in, and their launch.

use std::sync::OnceLock;

use super::Error;
use crate::Arch;
use crate::report::Sources;
use crate::runtime::{self, Argument, Executable, Grid, Kernel, Options, Report, Watch};
use crate::zebin::Module;

/// Runs an operation's kernel. [`Options`] is one; another might show progress as well.
pub trait Launcher {
    /// Why an operation failed.
    type Error: From<Error>;

    /// Runs one kernel to its end.
    fn launch(
        &self,
        kernel: &Kernel<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Result<Report, Self::Error>;
}

impl Launcher for Options {
    type Error = Error;

    fn launch(
        &self,
        kernel: &Kernel<'_>,
        grid: &Grid,
        arguments: &[Argument<'_>],
    ) -> Result<Report, Error> {
        Ok(kernel.launch_watched(grid, arguments, self, Watch::default())?)
    }
}

/// The text of our kernels, which findings point into.
pub fn sources() -> Sources {
    Sources::default()
        .with_text("gemm.cl", include_str!("../../opencl/gemm.cl"))
        .with_text("gemm_narrow.cl", include_str!("../../opencl/gemm_narrow.cl"))
        .with_text("tensor.h", include_str!("../../opencl/tensor.h"))
        .with_text("contract.cl", include_str!("../../opencl/contract.cl"))
        .with_text("interpreter.h", include_str!("../../opencl/interpreter.h"))
        .with_text("elementwise.cl", include_str!("../../opencl/elementwise.cl"))
}

/// One source's code. Each chip's is loaded when it is first wanted.
pub(super) struct Binaries {
    /// By the chip's name. lnl runs bmg's, and the other Xe3 parts run ptl's.
    zebins: &'static [(&'static str, &'static [u8])],
    loaded: [OnceLock<Executable>; Arch::Wcl as usize + 1],
}

macro_rules! binaries {
    ($name:literal: $($chip:literal),+) => {
        Binaries {
            zebins: &[$(($chip, include_bytes!(concat!("../../opencl/bin/", $name, ".", $chip, ".zebin")))),+],
            loaded: [const { OnceLock::new() }; _],
        }
    };
}

pub(super) static GEMM: Binaries = binaries!("gemm": "pvc", "bmg", "ptl", "cri", "nvl-p");
pub(super) static NARROW_GEMM: Binaries = binaries!("gemm_narrow": "cri", "nvl-p");
pub(super) static CONTRACT: Binaries = binaries!("contract": "pvc", "bmg", "ptl", "cri", "nvl-p");
pub(super) static ELEMENTWISE: Binaries =
    binaries!("elementwise": "pvc", "bmg", "ptl", "cri", "nvl-p");

/// The rows of the result that a work-group of any of our kernels covers.
const GROUP_ROWS: usize = 128;

/// A launch of one of our kernels.
pub(super) struct Call<'a> {
    pub binaries: &'a Binaries,
    pub name: &'a str,
    /// The batch, rows and columns of the result.
    pub shape: [usize; 3],
    /// The columns that a work-group covers.
    pub group_columns: usize,
}

impl Call<'_> {
    pub fn launch<L: Launcher>(
        &self,
        arch: Arch,
        arguments: &[Argument<'_>],
        launcher: &L,
    ) -> Result<Report, L::Error> {
        let executable = self.binaries.load(arch)?;
        let kernel = executable.kernel(self.name).map_err(Error::from)?;
        let [batch, rows, columns] = self.shape;
        let groups = [columns.div_ceil(self.group_columns), rows.div_ceil(GROUP_ROWS), batch];
        let items = kernel.info().required_group_size.unwrap_or([1; 3]);
        launcher.launch(
            &kernel,
            &Grid::new([0, 1, 2].map(|axis| groups[axis] as u32 * items[axis])),
            arguments,
        )
    }
}

impl Binaries {
    fn load(&self, arch: Arch) -> Result<&Executable, Error> {
        let chip: &str =
            if arch == Arch::Lnl { Arch::Bmg } else { arch.get_representative() }.into();
        let (_, bytes) =
            self.zebins.iter().find(|zebin| zebin.0 == chip).ok_or(Error::Chip(arch))?;
        let slot = &self.loaded[arch as usize];
        if let Some(executable) = slot.get() {
            return Ok(executable);
        }
        let mut module = Module::parse(bytes).map_err(runtime::Error::from)?;
        module.arch = arch;
        let executable = Executable::new(module)?.with_sources(sources());
        Ok(slot.get_or_init(|| executable))
    }
}
