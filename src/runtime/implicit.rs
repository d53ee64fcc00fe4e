//! The structure in which called functions find the grid and the driver's buffers.

use zerocopy::{Immutable, IntoBytes};

use super::grid::{Part, Shape};
use super::space::Slot;
use super::{Error, surface};
use crate::zebin::{Kernel, Module};

/// The symbol through which a prologue learns how far to skip to reach the cross-thread data.
pub(super) const SIZE_SYMBOL: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";

/// For each version, the size that the structure declares and the room that it takes.
const SIZES: [(u8, usize); 3] = [(112, 128), (140, 192), (156, 160)];

/// The fields that every version starts with.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Common {
    size: u8,
    version: u8,
    dimensions: u8,
    simd: u8,
    local_size: [u32; 3],
    global_size: [u64; 3],
    printf_buffer: u64,
    global_offset: [u64; 3],
    local_id_table: u64,
    group_count: [u32; 3],
    padding: u32,
    ray_tracing_globals: u64,
    assert_buffer: u64,
}

/// The room that the structure takes before the cross-thread data; 0 if the kernel needs none.
pub(super) fn size(module: &Module, kernel: &Kernel) -> Result<usize, Error> {
    let env = &kernel.info.execution_env;
    let mut relocations = module.sections[kernel.section].relocations.iter();
    let needed = env.require_iab
        || kernel.info.has_field("implicit_arg_buffer")
        || env.has_stack_calls && relocations.any(|r| module.symbols[r.symbol].name == SIZE_SYMBOL);
    match (needed, module.implicit_arguments_version) {
        (false, _) => Ok(0),
        (true, version @ 0..3) => Ok(SIZES[version as usize].1),
        (true, version) => Err(Error::Feature(format!(
            "the binary uses version {version} of the implicit arguments"
        ))),
    }
}

/// The structure, for a kernel whose [`size`] is not 0.
pub(super) fn encode(
    version: u32,
    simd: u32,
    shape: &Shape,
    part: &Part,
    local_id_table: u64,
) -> Vec<u8> {
    let (declared, room) = SIZES[version as usize];
    let common = Common {
        size: declared,
        version: version as u8,
        dimensions: shape.dimensions as u8,
        simd: if version < 2 { simd as u8 } else { 0 },
        local_size: part.local,
        global_size: shape.global.map(u64::from),
        printf_buffer: Slot::Printf.address(),
        global_offset: shape.offset.map(u64::from),
        local_id_table,
        group_count: shape.groups(),
        padding: 0,
        ray_tracing_globals: 0,
        assert_buffer: Slot::Assert.address(),
    };
    let mut bytes = common.as_bytes().to_vec();
    if version == 1 {
        // A scratch pointer, which only Xe3p uses.
        bytes.extend(u64::from(surface::SCRATCH).as_bytes());
    }
    if version >= 1 {
        bytes.extend(Slot::Sync.address().as_bytes());
        bytes.extend(shape.local.as_bytes());
    }
    bytes.resize(room, 0);
    bytes
}
