//! Bytes to commands. The layouts are those of the driver's `hw_cmds_generated_*.inl`.

use xesim::Arch;

use super::fields::{Error, Fields};
use super::types::{Atomic, Command, Comparison, Condition, Operand, Rows, Write, register};
use super::walker::{read_heapless_walker, read_walker};

/// The length of the longest command.
pub const MAX_BYTES: usize = 4 * (0x3ff + 2);

/// Who a command is for, in the top three bits of its header.
const MEMORY_INTERFACE: u32 = 0;
const BLITTER: u32 = 2;
const PIPELINE: u32 = 3;
const RESOURCE_BARRIER: u32 = 5;

/// By color depth.
const PIXEL_SIZES: [u32; 6] = [1, 2, 4, 8, 12, 16];

const STORE_DATA_IMM: u32 = 0x20;
const FLUSH_DW: u32 = 0x26;
const PIPELINE_SELECT: u32 = 0x6904;

/// The bytes in the command that starts with `header`.
pub fn length(header: u32) -> usize {
    let dwords = match (header >> 29, header >> 23 & 0x3f) {
        (MEMORY_INTERFACE, ..0x10) => 1,
        (MEMORY_INTERFACE, STORE_DATA_IMM) => (header & 0x3ff) + 2,
        (MEMORY_INTERFACE, FLUSH_DW) => (header & 0x3f) + 2,
        _ if header >> 16 == PIPELINE_SELECT => 1,
        _ => (header & 0xff) + 2,
    };
    4 * dwords as usize
}

/// The command that `bytes` start with.
pub fn read(arch: Arch, bytes: &[u8]) -> Result<Command, Error> {
    let header = Fields(bytes.as_chunks().0).dword(0)?;
    let fields = Fields(bytes.get(..length(header)).ok_or(Error::Truncated)?.as_chunks().0);
    match header >> 29 {
        MEMORY_INTERFACE => memory_interface(header >> 23, fields),
        BLITTER => blit(header >> 22 & 0x7f, fields),
        PIPELINE => pipeline(arch, header >> 16, fields),
        RESOURCE_BARRIER => Ok(Command::Nothing),
        _ => fields.unknown(),
    }
}

impl Fields<'_> {
    /// An address whose lowest two bits are flags.
    fn address(self, index: usize) -> Result<u64, Error> {
        Ok(self.qword(index)? & !3)
    }

    /// A register's offset. The copy and compute engines have the same registers at other bases.
    fn register(self, index: usize) -> Result<u32, Error> {
        let offset = self.bits(index, 2..=22)? << 2;
        Ok(if matches!(offset >> 12, 0x1a | 0x22) { 0x2000 | offset & 0xfff } else { offset })
    }

    /// A flush's write, whose kind is in bits 14 and 15 of a dword, and its address and value next.
    fn write(self, kind: usize) -> Result<Command, Error> {
        let address = self.address(kind + 1)? & !if kind == 0 { 7 } else { 0 };
        Ok(match self.bits(kind, 14..=15)? {
            0 => Command::Nothing,
            1 => Command::Write(Write::Value { address, value: self.qword(kind + 3)? }),
            3 => Command::Write(Write::Timestamp { address }),
            _ => return self.unknown(),
        })
    }

    fn predicated(self, bit: u32, command: Command) -> Result<Command, Error> {
        Ok(if self.flag(0, bit)? { Command::Predicated(command.into()) } else { command })
    }
}

fn memory_interface(opcode: u32, f: Fields) -> Result<Command, Error> {
    use Comparison::*;
    const COMPARISONS: [Comparison; 6] = [Greater, AtLeast, Less, AtMost, Equal, NotEqual];
    let load = |register, operand| Command::Load(vec![(register, operand)]);
    Ok(match opcode {
        // MI_NOOP, MI_USER_INTERRUPT, MI_ARB_CHECK, MI_ARB_ON_OFF, MI_MEM_FENCE
        0x00 | 0x02 | 0x05 | 0x08 | 0x09 => Command::Nothing,
        0x01 => Command::SkipWhile(match f.bits(0, 0..=5)? {
            0 => Condition::Constant(false),
            15 => Condition::Constant(true),
            code @ 1..=4 => Condition::Bit {
                register: if code < 3 { register::SECOND_PREDICATE } else { register::PREDICATE },
                is_set: code % 2 == 0,
            },
            _ => return f.unknown(),
        }),
        0x0a => Command::End,
        0x1a => Command::Math(f.0[1..].iter().copied().map(u32::from_le_bytes).collect()),
        0x1c if !f.flag(0, 16)? => Command::Wait {
            address: f.address(2)?,
            comparison: f.choice(0, 12..=14, &COMPARISONS)?,
            // Bit 19 compares 64 bits, with the first general register.
            value: match f.flag(0, 17)? || f.flag(0, 19)? {
                true => Operand::Register(register::GENERAL),
                false => Operand::Constant(f.dword(1)?),
            },
            high: f.flag(0, 19)?.then_some(Operand::Register(register::GENERAL + 4)),
        },
        // MI_SEMAPHORE_WAIT_64
        0x3b if !f.flag(0, 16)? => {
            let [value, high] = match f.flag(0, 17)? {
                true => [0, 4].map(|offset| Operand::Register(register::GENERAL + offset)),
                false => [f.dword(1)?, f.dword(2)?].map(Operand::Constant),
            };
            let (address, comparison) = (f.address(3)?, f.choice(0, 12..=14, &COMPARISONS)?);
            Command::Wait { address, comparison, value, high: (!f.flag(0, 19)?).then_some(high) }
        }
        STORE_DATA_IMM => {
            let len = if f.flag(0, 21)? { 8 } else { 4 };
            Command::Store { address: f.address(1)?, bytes: f.bytes(3, len)?.into() }
        }
        0x22 => {
            let pair = |at| Ok((f.register(at)?, Operand::Constant(f.dword(at + 1)?)));
            Command::Load((1..f.0.len()).step_by(2).map(pair).collect::<Result<_, _>>()?)
        }
        0x24 => f.predicated(
            21,
            Command::StoreRegister { register: f.register(1)?, address: f.address(2)? },
        )?,
        FLUSH_DW => f.write(0)?,
        0x29 => load(f.register(1)?, Operand::Memory(f.address(2)?)),
        0x2a => load(f.register(2)?, Operand::Register(f.register(1)?)),
        0x2f => atomic(f)?,
        // MI_BATCH_BUFFER_START, unless a register holds the address
        0x31 if !f.flag(0, 18)? => {
            (if f.flag(0, 22)? { Command::Call } else { Command::Jump })(f.address(1)?)
        }
        _ => return f.unknown(),
    })
}

fn atomic(f: Fields) -> Result<Command, Error> {
    let Some(operation) = Atomic::from_opcode(f.bits(0, 8..=12)?) else { return f.unknown() };
    // The two operands' dwords alternate.
    let operand = |at| Ok(u64::from(f.dword(at + 2).unwrap_or(0)) << 32 | u64::from(f.dword(at)?));
    let operands = if f.flag(0, 18)? { Some([operand(3)?, operand(4)?]) } else { None };
    let (bytes, returns) = (f.choice(0, 13..=15, &[4, 8])?, f.flag(0, 16)?);
    Ok(Command::Atomic { address: f.address(1)?, bytes, operation, operands, returns })
}

fn blit(opcode: u32, f: Fields) -> Result<Command, Error> {
    // Sizes are stored minus one, and a linear transfer has one row whatever its height says.
    let rows = |pitch, address| {
        let height = if f.choice(0, 17..=20, &[false, true])? { f.bits(2, 0..=17)? } else { 0 };
        let [width, height, pitch] =
            [f.bits(1, 0..=23)?, height, f.bits(pitch, 0..=17)?].map(|n| n + 1);
        Ok(Rows { address: f.qword(address)?, width, height, pitch })
    };
    Ok(match opcode {
        0x5a => Command::Copy { from: rows(3, 5)?, to: rows(4, 7)? },
        0x5b => Command::Fill { to: rows(3, 4)?, pattern: f.bytes(6, 4)?[3..].into() },
        0x41 => read_block_copy(f)?,
        // XY_FAST_COLOR_BLT, on an untiled surface from its corner
        0x44 if f.bits(1, 30..=31)? == 0 && f.dword(2)? == 0 => {
            let pixel = f.choice(0, 19..=21, &PIXEL_SIZES)?;
            let (width, height) = (f.bits(3, 0..=15)? * pixel, f.bits(3, 16..=31)?);
            let to = Rows { address: f.qword(4)?, width, height, pitch: f.bits(1, 0..=17)? + 1 };
            Command::Fill { to, pattern: f.bytes(7, pixel as usize)?.into() }
        }
        _ => return f.unknown(),
    })
}

/// XY_BLOCK_COPY_BLT. Like the machine, this stores a tiled surface row by row.
fn read_block_copy(f: Fields) -> Result<Command, Error> {
    let pixel = f.choice(0, 19..=21, &PIXEL_SIZES)?;
    let [width, height] =
        [0..=15, 16..=31].map(|bits| Ok(f.bits(3, bits.clone())?.saturating_sub(f.bits(2, bits)?)));
    let (width, height) = (width? * pixel, height?);
    // The dwords of a surface's pitch, corner, address and layers.
    let read_rows = |pitch, corner, address, layers| {
        let (is_tiled, has_offset) =
            (f.bits(pitch, 30..=31)? != 0, f.bits(address + 2, 0..=29)? != 0);
        if has_offset || f.bits(layers, 0..=3)? != 0 {
            return f.unknown();
        }
        let pitch = (f.bits(pitch, 0..=17)? + 1) * if is_tiled { 4 } else { 1 };
        let row =
            f.bits(layers + 1, 21..=31)? * 4 * f.bits(layers, 4..=18)? + f.bits(corner, 16..=31)?;
        let offset = u64::from(row) * u64::from(pitch) + u64::from(f.bits(corner, 0..=15)? * pixel);
        Ok(Rows { address: f.qword(address)?.wrapping_add(offset), width, height, pitch })
    };
    Ok(Command::Copy { from: read_rows(8, 7, 9, 20)?, to: read_rows(1, 2, 4, 17)? })
}

fn pipeline(arch: Arch, opcode: u32, f: Fields) -> Result<Command, Error> {
    let page = |at| Ok(f.qword(at)? & !0xfff);
    Ok(match opcode {
        // STATE_PREFETCH, STATE_SIP, STATE_SYSTEM_MEM_FENCE_ADDRESS, STATE_CONTEXT_DATA_BASE_ADDRESS
        0x6003 | 0x6102 | 0x6109 | 0x610b | PIPELINE_SELECT => Command::Nothing,
        // 3DSTATE_BTD, which prepares for ray tracing
        0x6106 => Command::Nothing,
        0x6101 => {
            let base = |at| Ok(f.flag(at, 0)?.then_some(page(at)?));
            Command::SetBases([base(1)?, base(10)?, base(4)?, base(16)?, base(6)?])
        }
        // STATE_COMPUTE_MODE changes only the bits that its upper half selects.
        0x6105 if f.flag(1, 31)? => Command::SetLargeRegisterFile(f.flag(1, 15)?),
        0x6105 => Command::Nothing,
        0x7200 => Command::SetScratch(f.bits(1, 10..=31)? << 6),
        0x7208 => f.predicated(8, Command::Walk(read_walker(arch, f)?.into()))?,
        0x7220 if arch.is_xe3p() => {
            f.predicated(8, Command::Walk(read_heapless_walker(arch, f)?.into()))?
        }
        0x7919 => Command::SetBindingTablePool(page(1)?),
        0x7a00 => f.predicated(8, f.write(1)?)?,
        _ => return f.unknown(),
    })
}
