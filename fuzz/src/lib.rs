//! What the targets and their seeds share.

use std::sync::LazyLock;

use xesim::Arch;
use xesim::block::Payload;
use xesim::machine::Tier;
use xesim::runtime::{Argument, Executable, Grid, Options, Watch};
use xesim::trace::Recording;
use xesim::zebin::{Module, ParameterKind};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The input of the `block` target.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Send {
    pub chip: u8,
    pub src1_len: u8,
    pub desc: U32,
    pub exdesc: U32,
    pub payload: Payload,
    /// Picks the data, and the allocation's ends.
    pub seed: U64,
}

/// Any byte as a chip.
pub fn chip(byte: u8) -> Arch {
    Arch::ALL[usize::from(byte) % Arch::ALL.len()]
}

/// Our own binaries.
pub const BINARIES: [&[u8]; 8] = [
    include_bytes!("../../tests/run/kernels/bin/tile.bmg.zebin"),
    include_bytes!("../../tests/run/kernels/bin/inlined.bmg.zebin"),
    include_bytes!("../../tests/run/kernels/bin/launch.pvc.zebin"),
    include_bytes!("../../tests/run/kernels/bin/launch.bmg.zebin"),
    include_bytes!("../../tests/run/kernels/bin/launch.ptl.zebin"),
    include_bytes!("../../benches/kernels/bin/simple.bmg.zebin"),
    include_bytes!("../../opencl/bin/gemm.pvc.zebin"),
    include_bytes!("../../opencl/bin/gemm.bmg.zebin"),
];

/// Each of their kernels, alone in its module.
pub static KERNELS: LazyLock<Vec<Module>> = LazyLock::new(|| {
    let modules = BINARIES.map(|bytes| Module::parse(bytes).unwrap());
    let alone = |module: &Module, index: usize| {
        let mut module = module.clone();
        let kernel = module.kernels.swap_remove(index);
        for other in std::mem::replace(&mut module.kernels, vec![kernel]) {
            module.sections[other.section] = Default::default();
        }
        module
    };
    modules.iter().flat_map(|m| (0..m.kernels.len()).map(move |index| alone(m, index))).collect()
});

/// Runs two work-groups of a module's first kernel briefly, on whatever arguments it takes, and
/// words the result.
pub fn launch(
    module: Module,
    check_all: bool,
    recording: Option<&mut Recording>,
) -> Option<String> {
    let executable = Executable::new(module).ok()?;
    let kernel = executable.kernel(&*executable.module().kernels.first()?.name).ok()?;
    let mut buffer = vec![1u8; 1 << 14];
    let buffer = Argument::buffer(&mut buffer[..]);
    let arguments = kernel.info().parameters.iter().map(|parameter| match &parameter.kind {
        ParameterKind::Value(sizes) => {
            let dwords = 64u32.to_le_bytes().into_iter().cycle();
            Argument::bytes(Vec::from_iter(dwords.take(*sizes.start().min(&4096))))
        }
        ParameterKind::Local => Argument::Local(256),
        _ => buffer.clone(),
    });
    let [x, y, z] = kernel.info().required_group_size.unwrap_or([48, 1, 1]);
    let grid = Grid::new([x.saturating_mul(2), y, z]).local([x, y, z]);
    // Without the checks that only the interpreter makes, it runs as generated code.
    let options = Options { threads: 1, check_all, tier: Tier::Compiled, step_limit: 2000, ..Options::default() };
    let watch = Watch { recording, ..Watch::default() };
    let report = kernel.launch_watched(&grid, &Vec::from_iter(arguments), &options, watch);
    Some(report.map_or_else(|error| error.to_string(), |report| report.to_string()))
}
