//! COMPUTE_WALKER and Xe3p's COMPUTE_WALKER_2, which launch a kernel.

use xesim::Arch;

use super::fields::{Error, Fields};
use super::types::{Atomic, Command, Walker, Write};

/// The axes, fastest first.
const WALK_ORDERS: [[usize; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]];
const LOCAL_KIB: [u32; 15] = [0, 1, 2, 4, 8, 16, 32, 64, 24, 48, 96, 128, 192, 256, 384];
const XE3P_LOCAL_KIB: [u32; 27] = [
    0, 1, 2, 4, 8, 16, 32, 64, 24, 48, 96, 128, 192, 256, 320, 384, 3, 5, 6, 7, 9, 10, 11, 12, 13,
    14, 15,
];
const BARRIER_COUNTS: [u32; 8] = [0, 1, 2, 4, 8, 16, 24, 32];

pub fn read_walker(arch: Arch, f: Fields) -> Result<Walker, Error> {
    let descriptor = arch.get_info().interface_descriptor_dword;
    let post_sync = descriptor + 8;
    let address = f.qword(post_sync + 1)?;
    let write = match f.bits(post_sync, 0..=1)? {
        0 => None,
        1 => Some(Write::Value { address, value: f.qword(post_sync + 3)? }),
        3 => Some(Write::Timestamp { address }),
        _ => return f.unknown(),
    };
    Ok(Walker {
        indirect_data: (f.dword(3)? & !63).into(),
        binding_table: f.bits(descriptor + 4, 5..=20)? << 5,
        sampler_table: f.dword(descriptor + 3)? & !31,
        afterwards: write.into_iter().map(Command::Write).collect(),
        ..read_shared_fields(arch, f, 32)?
    })
}

/// COMPUTE_WALKER_2. Its addresses have 64 bits, and that of the indirect data starts the inline data.
pub fn read_heapless_walker(arch: Arch, f: Fields) -> Result<Walker, Error> {
    let descriptor = arch.get_info().interface_descriptor_dword;
    let post_syncs =
        [27, 48, 53, 58].into_iter().filter_map(|index| read_post_sync(f, index).transpose());
    Ok(Walker {
        instruction_base: Some(u64::from(f.dword(descriptor + 1)?) << 32),
        indirect_data: f.qword(descriptor + 13)?,
        afterwards: post_syncs.collect::<Result<_, _>>()?,
        ..read_shared_fields(arch, f, 64)?
    })
}

/// The POSTSYNC_DATA_2 at dword `index`.
fn read_post_sync(f: Fields, index: usize) -> Result<Option<Command>, Error> {
    let (address, value) = (f.qword(index + 1)?, f.qword(index + 3)?);
    Ok(Some(match f.bits(index, 16..=17)? {
        0 => return Ok(None),
        1 if f.flag(index, 21)? => Command::Store { address, bytes: f.bytes(index + 3, 4)?.into() },
        1 => Command::Write(Write::Value { address, value }),
        3 => Command::Write(Write::Timestamp { address }),
        // Bit 5 of an atomic's opcode repeats its size.
        _ => match Atomic::from_opcode(f.bits(index, 24..=31)? & !0x20) {
            None | Some(Atomic::CompareAndWrite) => return f.unknown(),
            Some(operation) => {
                let bytes = f.choice(index, 20..=20, &[4, 8])?;
                Command::Atomic {
                    address,
                    bytes,
                    operation,
                    operands: Some([value, 0]),
                    returns: false,
                }
            }
        },
    }))
}

/// The fields that lie alike in both commands, which differ in their `inline_bytes`.
fn read_shared_fields(arch: Arch, f: Fields, inline_bytes: usize) -> Result<Walker, Error> {
    let descriptor = arch.get_info().interface_descriptor_dword;
    let local_kib = if arch.is_xe3p() { &XE3P_LOCAL_KIB[..] } else { &LOCAL_KIB };
    let three = |at| Ok([f.dword(at)?, f.dword(at + 1)?, f.dword(at + 2)?]);
    let partitioned = f.flag(0, 9)?;
    if partitioned {
        return f.unknown();
    }
    let lanes = f.choice(4, 30..=31, &[8, 16, 32])?;
    let channels = [f.flag(4, 26)?, f.flag(4, 27)?, f.flag(4, 28)?];
    let registers = 32 * (f.bits(descriptor + 2, 26..=30)? + 1);
    Ok(Walker {
        entry: f.dword(descriptor)? & !63,
        instruction_base: None,
        indirect_data: 0,
        inline_data: f.flag(4, 25)?.then_some(f.bytes(descriptor + 13, inline_bytes)?.into()),
        local_size: [f.bits(6, 0..=9)?, f.bits(6, 10..=19)?, f.bits(6, 20..=29)?].map(|n| n + 1),
        walk_order: f.choice(4, 22..=24, &WALK_ORDERS)?,
        generated_ids: f.flag(4, 29)?.then_some(channels),
        end_group: (!f.flag(0, 10)?).then_some(three(7)?),
        first_group: three(10)?,
        threads_per_group: f.bits(descriptor + 5, 0..=9)?,
        lanes,
        last_thread_mask: f.bits(5, 0..=lanes - 1)?,
        registers: arch.get_info().has_variable_register_count.then_some(registers),
        local_bytes: f.choice(descriptor + 5, 16..=20, local_kib)? << 10,
        barrier_count: f.choice(descriptor + 5, 28..=30, &BARRIER_COUNTS)?,
        binding_table: 0,
        afterwards: Vec::new(),
        sampler_table: 0,
    })
}
