//! The format of `dpas` and `bdpas`: a three-source instruction with its shape in place of regions.

use super::error::{DecodeError, Result, reject_reserved};
use super::operand::{Operand, general_or_null, register, ternary_type};
use super::word::Word;
use crate::arch::Generation;
use crate::isa::{Dpas, Matrix, Precision, Register, Scales, Type};

pub(super) fn dpas(word: Word, is_scaled: bool) -> Result<Dpas> {
    if word.field(46..=47) != 0 && !word.is_xe3p() {
        return Err(DecodeError::Operand("an immediate"));
    }
    let c = matrix(word, word.field(64..=79), 97, sum_type(word, word.field(40..=42))?)?;
    let b_precision = precision(word, word.field(88..=90), word.field(86..=87))?;
    let a_precision = precision(word, word.field(80..=82), word.field(84..=85))?;
    let b = matrix(word, word.field(96..=111), 83, b_precision)?;
    let a = matrix(word, word.field(112..=127), 91, a_precision)?;
    let destination = matrix(word, word.field(48..=63), 96, sum_type(word, word.field(36..=38))?)?;
    if a.register == Register::Null || b.register == Register::Null {
        return Err(DecodeError::Operand("null as a factor"));
    }
    if is_scaled {
        // The scales take the bits of the shape and of the factors' subregisters.
        let (b, a) = (Matrix { byte: 0, ..b }, Matrix { byte: 0, ..a });
        let scales = Some(decode_scales(word)?);
        return Ok(Dpas { depth: 8, rows: 8, destination, c, b, a, scales });
    }
    // PVC has codes for a depth of 16 and for up to 16 rows, and no such instructions.
    if word.generation == Generation::XeHpc && (word.field(48..=49) == 0 || word.bit(35)) {
        return Err(DecodeError::Operand("a depth or repeat count above 8"));
    }
    let (depth, rows) = (1 << word.field(48..=49), word.field(43..=45) as u8 + 1);
    Ok(Dpas { depth, rows, destination, c, b, a, scales: None })
}

fn decode_scales(word: Word) -> Result<Scales> {
    if word.field(48..=49) != 3 {
        return reject_reserved("type of scales", word.field(48..=49));
    }
    let decode_scale = |is_general, number: u32, byte: u32| {
        let register = general_or_null(register(word, word.bit(is_general), number as u16)?)?;
        Ok(Matrix { register, byte: byte as u8, ty: Type::Ub })
    };
    let b = word.field(47..=47)
        | word.field(64..=65) << 1
        | word.field(92..=95) << 3
        | word.field(112..=113) << 7;
    let a = word.field(43..=46) | word.field(115..=119) << 4;
    Ok(Scales {
        b: decode_scale(35, b, 16 * word.field(102..=103))?,
        a: decode_scale(34, a, 8 * word.field(99..=101))?,
    })
}

fn matrix<T>(word: Word, bits: u32, ninth_bit: u32, ty: T) -> Result<Matrix<T>> {
    let operand = Operand::from_bits(bits).with_ninth_bit(word.has_xe3p_bit(ninth_bit));
    Ok(Matrix {
        register: general_or_null(operand.register(word)?)?,
        byte: 2 * operand.subregister(),
        ty,
    })
}

fn sum_type(word: Word, code: u32) -> Result<Type> {
    match ternary_type(word, code)? {
        Type::Df if word.generation == Generation::Xe2 => Err(DecodeError::Type(Type::Df)),
        ty => Ok(ty),
    }
}

/// `halvings` narrows a byte type to 4 or 2 bits.
fn precision(word: Word, ty: u32, halvings: u32) -> Result<Precision> {
    use Precision::*;
    let float = word.bit(39);
    Ok(match (float, ty, halvings) {
        (false, 0, 0..=2) => [U8, U4, U2][halvings as usize],
        (false, 4, 0..=2) => [S8, S4, S2][halvings as usize],
        (true, 0, 0) => Bf8,
        (true, 0, 2) if word.is_xe3p() => E2m1,
        (true, 1, 0) => Hf,
        (true, 4, 0) if word.generation >= Generation::Xe3 => Hf8,
        (true, 5, 0) => Bf,
        (true, 6, 0) => Tf32,
        _ => return reject_reserved("dpas precision", ty | u32::from(float) << 3 | halvings << 4),
    })
}
