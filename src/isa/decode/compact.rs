//! Expands an 8-byte instruction, whose fields are mostly indices into tables, to 16 bytes.

use super::error::{DecodeError, Result, reject_reserved};
use super::opcode::Format;
use super::operand::immediate_type;
use super::tables::{self, Tables, Ternary};
use super::word::Word;
use crate::arch::Generation;
use crate::isa::Type;

#[inline(always)]
pub(super) fn expand(compact: Word, format: Format) -> Result<Word> {
    let tables = match compact.generation {
        Generation::XeHpc => &tables::XE_HPC,
        _ => &tables::XE2,
    };
    let operands = match format {
        Format::Dpas { is_scaled: false } => ternary(compact, tables, &tables::DPAS),
        Format::Alu(_, 3) if compact.is_xe3p() => ternary(compact, tables, &tables::XE3P_TERNARY),
        Format::Alu(_, 3) => ternary(compact, tables, &tables.ternary),
        Format::Alu(_, sources) => basic(compact, tables, sources)?,
        Format::Sync => basic(compact, tables, 1)?,
        _ => return reject_reserved("opcode for a compact instruction", compact.field(0..=6)),
    };
    let bits = operands
        | at(0, compact.field(0..=6)) // opcode
        | at(8, compact.field(8..=17)) // scoreboard
        | at(30, compact.field(7..=7)) // breakpoint
        | at(56, compact.field(32..=39)) // destination register
        | at(72, compact.field(40..=47)); // src0 register
    Ok(Word { bits, ..compact })
}

fn at(bit: u32, value: u32) -> u128 {
    u128::from(value) << bit
}

/// The one index that lies on both sides of the bit that marks a compact instruction.
fn split_index(compact: Word) -> usize {
    (compact.field(26..=28) | compact.field(30..=31) << 3) as usize
}

fn ternary(compact: Word, tables: &Tables, format: &Ternary) -> u128 {
    format.control[compact.field(18..=21) as usize]
        | format.sources[compact.field(22..=25) as usize]
        | tables.ternary_subregisters[split_index(compact)]
        | at(104, compact.field(56..=63)) // src1 register
        | at(120, compact.field(48..=55)) // src2 register
}

fn basic(compact: Word, tables: &Tables, sources: u8) -> Result<u128> {
    let (index, src1) =
        (split_index(compact), if compact.is_xe3p() { &tables::XE3P_SRC1 } else { &tables.src1 });
    let types = match sources {
        _ if !compact.is_xe3p() => tables.types[index],
        1 => tables::XE3P_UNARY_TYPES[index],
        // Bits 43 and 46 now belong to register numbers, and one bit makes both types floats.
        _ => {
            at(39, u32::from(tables.types[index] & 1 << 43 != 0))
                | tables.types[index] & !(1 << 39 | 1 << 43 | 1 << 46)
        }
    };
    let bits = tables.control[compact.field(18..=22) as usize]
        | tables.src0[compact.field(23..=25) as usize]
        | types
        | tables.subregisters[compact.field(48..=51) as usize];
    let full = Word { bits, ..compact };
    let (is_immediate, ty) = match sources {
        1 => (full.bit(46), full.field(40..=43)),
        _ => (full.bit(47), full.field(88..=91)),
    };
    if is_immediate && sources == 1 && full.has_xe3p_bit(44) {
        return Err(DecodeError::Operand("a modifier on an immediate"));
    }
    Ok(if is_immediate {
        bits & !at(96, u32::MAX) | at(96, immediate(compact, ty)?)
    } else {
        bits | src1[compact.field(52..=55) as usize] | at(104, compact.field(56..=63))
    })
}

/// Widens 12 bits: the low ones of an integer or packed type, or the high ones of a float.
fn immediate(compact: Word, ty: u32) -> Result<u32> {
    let bits = compact.field(52..=63);
    let signed = ((bits << 20).cast_signed() >> 20).cast_unsigned();
    let in_both_halves = |bits: u32| (bits & 0xffff) * 0x1_0001;
    Ok(match immediate_type(compact, ty)? {
        Type::Ud | Type::Uv | Type::V | Type::Vf => bits,
        Type::D => signed,
        Type::F => bits << 20,
        Type::Uw => in_both_halves(bits),
        Type::W => in_both_halves(signed),
        Type::Hf => in_both_halves(bits << 4),
        _ => return reject_reserved("type for a compact immediate", ty),
    })
}
