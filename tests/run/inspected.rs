//! Launches the kernels of `inspected.cl`.

use std::fs;

use xesim::Arch;
use xesim::debug::HostArray;
use xesim::inspection::{InspectionOptions, InspectionResults, Inspector};
use xesim::runtime::{Argument, Executable, Grid, Options, Report, Watch};

use crate::{fixture, zebin};

pub const ARCHS: [Arch; 3] = [Arch::Pvc, Arch::Bmg, Arch::Ptl];

/// One launch, in work-groups of 16.
pub struct Launch<'a> {
    pub arch: Arch,
    pub kernel: &'a str,
    pub global_size: u32,
    pub options: Options,
    pub inspection: InspectionOptions,
    pub arrays: &'a [HostArray<'a>],
}

impl<'a> Launch<'a> {
    pub fn new(arch: Arch, kernel: &'a str, global_size: u32) -> Self {
        let (options, inspection, arrays) = Default::default();
        Self { arch, kernel, global_size, options, inspection, arrays }
    }

    pub fn run(self, arguments: &[Argument]) -> (Report, InspectionResults) {
        let executable = Executable::load(&zebin(&format!("inspected.{}", self.arch))).unwrap();
        let (kernel, inspector) =
            (executable.kernel(self.kernel).unwrap(), Inspector::new(self.inspection));
        let watch = Watch { inspector: Some(&inspector), arrays: self.arrays, ..Watch::default() };
        let grid = Grid::new([self.global_size]).local([16]);
        (
            kernel.launch_watched(&grid, arguments, &self.options, watch).unwrap(),
            inspector.take_results(),
        )
    }
}

/// The number of the line that ends with `comment`.
pub fn find_line(comment: &str) -> u32 {
    let source = fs::read_to_string(fixture("kernels/inspected.cl")).unwrap();
    source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap() as u32 + 1
}

/// The arguments of `multiply`.
pub fn list_multiply_arguments<'a>(
    [a, b]: &'a mut [[half::bf16; 1024]; 2],
    c: &'a mut [f32; 128],
    [m, k, y]: [i32; 3],
) -> Vec<Argument<'a>> {
    let buffers = [Argument::buffer(a), Argument::buffer(b), Argument::buffer(c)];
    buffers.into_iter().chain([m, k, y].map(Argument::value)).collect()
}
