//! The encodings of types, registers and regions that the formats share.

use bitfield_struct::bitfield;

use super::error::{DecodeError, Result, reject_reserved};
use super::word::Word;
use crate::arch::Generation;
use crate::isa::{Location, Region, Register, Type};

/// A register operand. Only the sources of one- and two-source instructions have the high byte.
#[bitfield(u32)]
pub struct Operand {
    #[bits(2)]
    pub horizontal: u8,
    pub general: bool,
    /// Counts 16-bit words. Math macros keep their `mme` register here.
    #[bits(5)]
    pub subregister: u8,
    pub number: u8,
    pub indirect: bool,
    #[bits(3)]
    pub log2_width: u8,
    #[bits(3)]
    pub vertical: u8,
    /// One more byte of offset.
    pub odd: bool,
    /// Xe3p's highest bit of the register's number, or of the element of `a0`.
    pub ninth_bit: bool,
    #[bits(7)]
    __: u8,
}

impl Operand {
    #[inline(always)]
    pub(super) fn register(self, word: Word) -> Result<Register> {
        register(word, self.general(), self.get_full_number())
    }

    #[inline(always)]
    fn get_full_number(self) -> u16 {
        u16::from(self.ninth_bit()) << 8 | u16::from(self.number())
    }

    /// Where an operand with elements of type `ty` starts.
    #[inline(always)]
    pub(super) fn location(self, word: Word, ty: Type) -> Result<Location> {
        if self.indirect() {
            // The offset, in words, and a0's element take the place of the register's fields.
            let words = (self.into_bits() as i16) << 4 >> 6;
            let offset = 2 * words + i16::from(self.odd());
            return Ok(Location::Indirect { word: (self.get_full_number() >> 4) as u8, offset });
        }
        let register = self.register(word)?;
        let counts_elements = match register {
            Register::ChannelEnable | Register::Other(0xa0) => true,
            Register::MessageControl(_) | Register::Other(0xd0..=0xdf) => {
                word.generation == Generation::XeHpc
            }
            _ => false,
        };
        let byte = if counts_elements {
            self.subregister() * ty.bytes() as u8
        } else {
            2 * self.subregister() + u8::from(self.odd())
        };
        Ok(Location::Direct { register, byte })
    }

    /// The region of a source of a one- or two-source instruction.
    #[inline(always)]
    pub(super) fn region(self) -> Result<Region> {
        let vertical = match self.vertical() {
            7 if self.indirect() => None,
            7 => return reject_reserved("vertical stride for a direct operand", 7u8),
            code => Some(stride(code)),
        };
        if self.log2_width() > 4 {
            return reject_reserved("region width", self.log2_width());
        }
        Ok(Region {
            vertical,
            width: 1 << self.log2_width(),
            horizontal: stride(self.horizontal()),
        })
    }

    /// The `mme` register of a math macro's operand.
    pub(super) fn extra_precision(self) -> Result<Option<u8>> {
        match self.subregister() & 15 {
            number @ 0..8 => Ok(Some(number)),
            8 => Ok(None),
            code => reject_reserved("math macro register", code),
        }
    }
}

/// Strides are 0, 1, 2, 4 and so on.
pub fn stride(code: u8) -> u8 {
    1 << code >> 1
}

#[inline(always)]
pub(super) fn register(word: Word, general: bool, number: u16) -> Result<Register> {
    if general {
        return Ok(Register::General(number));
    }
    let pvc = word.generation == Generation::XeHpc;
    let number = number as u8;
    let index = number & 15;
    Ok(match number {
        0x00 => Register::Null,
        0x10 => Register::Address,
        0x20..=0x27 => Register::Accumulator(index),
        0x28..=0x2f => Register::MathMacro(index - 8),
        0x30..=0x33 => Register::Flag(index),
        0x40 => Register::ChannelEnable,
        0x50..=0x57 if pvc || index < 2 => Register::MessageControl(index),
        0x60 if word.generation >= Generation::Xe3 => Register::Scalar,
        0x70 => Register::State(index),
        0x80 => Register::Control,
        0xc0 => Register::Timestamp,
        0x90 | 0xa0 | 0xb0 | 0xd0..=0xd2 | 0xf0 => Register::Other(number),
        0xd3 if pvc => Register::Other(number),
        _ => return reject_reserved("architecture register", number),
    })
}

/// For the operands that are whole blocks of registers.
pub(super) fn general_or_null(register: Register) -> Result<Register> {
    match register {
        Register::General(_) | Register::Null => Ok(register),
        _ => Err(DecodeError::Operand("an architecture register")),
    }
}

/// The type of a register operand of a one- or two-source instruction.
#[inline(always)]
pub(super) fn register_type(word: Word, code: u32) -> Result<Type> {
    use Type::*;
    match code {
        0..=11 => Ok([Ub, Uw, Ud, Uq, B, W, D, Q, Bf8, Hf, F, Df][code as usize]),
        12 if word.generation >= Generation::Xe3 => Ok(Hf8),
        13 => Ok(Bf),
        14 => Ok(Tf32),
        _ => reject_reserved("type", code),
    }
}

/// The type of an immediate, where the packed types take the codes of the byte types.
#[inline(always)]
pub(super) fn immediate_type(word: Word, code: u32) -> Result<Type> {
    use Type::*;
    match code {
        0..=11 => Ok([Uv, Uw, Ud, Uq, V, W, D, Q, Vf, Hf, F, Df][code as usize]),
        13 if word.generation == Generation::XeHpc => Ok(Bf),
        _ => reject_reserved("type for an immediate", code),
    }
}

/// The type of an operand of a three-source instruction. One bit makes all four floating-point.
#[inline(always)]
pub(super) fn ternary_type(word: Word, code: u32) -> Result<Type> {
    match code | word.field(39..=39) << 3 {
        code @ (8 | 12 | 14 | 15) => reject_reserved("type for a three-source instruction", code),
        code => register_type(word, code),
    }
}
