//! What Xe3p changes in the one-, two- and three-source formats: register numbers have nine bits,
//! and src1 has no region.

use super::error::{Result, reject_reserved};
use super::word::Word;
use crate::isa::{Downscale, Function, Precision, Region, Type};

/// The fields for which the older formats have no room.
#[derive(Clone, Copy, Default)]
pub(super) struct Extension {
    /// For the destination and then each source, the ninth bit of its register's number.
    pub ninth_bits: [bool; 4],
    /// Whether src1 is a scalar; `None` before Xe3p, where it has a region.
    pub is_src1_scalar: Option<bool>,
    /// One more byte of offset in src1.
    pub is_src1_odd: bool,
}

/// Moves the new fields of an instruction with `count` sources out, and the others to Xe3's bits.
#[inline(always)]
pub(super) fn split_extension(word: Word, function: Function, count: u8) -> (Word, Extension) {
    let is_math = matches!(function, Function::Math(_));
    // A `math` of one source still has the bit that would make its second an immediate.
    let has_immediate = count == 1 && word.bit(46) || (count > 1 || is_math) && word.bit(47);
    let ninth_bits = match (count, has_immediate) {
        (3, _) => [96, 97, 83, 91],
        (_, false) => [96, 97, 122, 0],
        (2, true) if !is_math => [46, 43, 0, 0],
        (_, true) => [44, 43, 0, 0],
    };
    let extension = Extension {
        ninth_bits: ninth_bits.map(|bit| word.bit(bit)),
        is_src1_scalar: Some(word.bit(if count == 3 { 49 } else { 116 })),
        is_src1_odd: function == Function::Shfl && word.bit(113) && !word.bit(112),
    };
    let word = match count {
        // One bit makes the destination and src0 floats.
        2 => word.with_bit(43, word.bit(39)).with_bit(46, false),
        1 if is_math => word.with_bit(43, word.bit(39)),
        _ => word,
    };
    (word, extension)
}

/// The region of a src1 of type `ty` whose lanes, like the destination's, are `stride_bytes` apart.
#[inline(always)]
pub(super) fn derive_src1_region(
    stride_bytes: usize,
    ty: Type,
    is_ternary: bool,
) -> Result<Region> {
    match ((stride_bytes / ty.bytes()) as u8, is_ternary) {
        (stride @ (2 | 4), true) => {
            Ok(Region { vertical: Some(2 * stride), width: 2, horizontal: stride })
        }
        (stride @ 1, _) | (stride @ 2..=16, false) => {
            Ok(Region { vertical: Some(stride), width: 1, horizontal: 0 })
        }
        (stride, _) => reject_reserved("implied stride of src1", stride),
    }
}

pub(super) fn decode_downscale(word: Word) -> Result<Downscale> {
    let from = match word.field(86..=86) | word.field(94..=94) << 1 {
        0 => Type::Hf,
        1 => Type::Bf,
        2 => Type::F,
        code => return reject_reserved("source type of dnscl", code),
    };
    let to = match word.field(84..=85) {
        1 => Precision::E2m1,
        2 => Precision::S4,
        code => return reject_reserved("result type of dnscl", code),
    };
    Ok(Downscale { from, to, packing: word.field(92..=93) as u8, is_biased: !word.bit(87) })
}
