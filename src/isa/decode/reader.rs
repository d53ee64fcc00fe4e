//! Where the one-, two- and three-source formats keep their operands.

use super::error::{DecodeError, Result, reject_reserved};
use super::operand::{Operand, immediate_type, register_type, stride, ternary_type};
use super::word::Word;
use super::xe3p::{Extension, derive_src1_region};
use crate::isa::{Destination, Location, Region, Source, Type, Value};

const CONTIGUOUS: Region = Region { vertical: Some(1), width: 1, horizontal: 0 };

/// Reads one instruction's operands.
pub(super) struct Reader {
    word: Word,
    modifiers: bool,
    math_macro: bool,
    pub extension: Extension,
    /// The bytes from lane to lane of the destination, once that has been read.
    stride_bytes: usize,
    pub extra_precision: [Option<u8>; 4],
}

impl Reader {
    pub fn new(word: Word, modifiers: bool, math_macro: bool) -> Self {
        let extension = Extension::default();
        Self { word, modifiers, math_macro, extension, stride_bytes: 0, extra_precision: [None; 4] }
    }

    #[inline(always)]
    pub fn destination(&mut self) -> Result<Destination> {
        let word = self.word;
        let operand = Operand::from_bits(word.field(48..=63))
            .with_indirect(word.bit(35))
            .with_odd(word.bit(33));
        let ty = register_type(word, word.field(36..=39))?;
        self.write(operand, ty, stride(operand.horizontal()))
    }

    #[inline(always)]
    pub fn src0(&mut self) -> Result<Source> {
        let word = self.word;
        let ty = word.field(40..=43);
        if word.bit(46) {
            let bits = u64::from(word.field(64..=95)) << 32 | u64::from(word.field(96..=127));
            return Ok(immediate(immediate_type(word, ty)?, bits));
        }
        let operand = Operand::from_bits(word.field(64..=87));
        self.read(0, operand, register_type(word, ty)?, operand.region()?, word.field(44..=45))
    }

    #[inline(always)]
    pub fn src1(&mut self) -> Result<Source> {
        let word = self.word;
        let code = word.field(88..=91);
        if word.bit(47) {
            let ty = immediate_type(word, code)?;
            if ty.bytes() == 8 {
                return reject_reserved("type for an immediate second source", code);
            }
            return Ok(immediate(ty, word.field(96..=127).into()));
        }
        let operand = Operand::from_bits(word.field(96..=118)).with_odd(self.extension.is_src1_odd);
        let ty = register_type(word, code)?;
        let region = self.find_implied_region(ty, false).unwrap_or_else(|| operand.region())?;
        self.read(1, operand, ty, region, word.field(120..=121))
    }

    /// The region of src1 on Xe3p.
    #[inline(always)]
    fn find_implied_region(&self, ty: Type, is_ternary: bool) -> Option<Result<Region>> {
        self.extension.is_src1_scalar.map(|is_scalar| match is_scalar || self.math_macro {
            true => Ok(Region { vertical: Some(0), ..CONTIGUOUS }),
            false => derive_src1_region(self.stride_bytes, ty, is_ternary),
        })
    }

    #[inline(always)]
    pub fn ternary_destination(&mut self) -> Result<Destination> {
        let word = self.word;
        let operand = Operand::from_bits(word.field(48..=63));
        self.write(operand, ternary_type(word, word.field(36..=38))?, 1 << word.field(48..=48))
    }

    #[inline(always)]
    pub fn ternary_source(&mut self, index: usize) -> Result<Source> {
        let word = self.word;
        let pair = |low, high| Some(usize::from(word.bit(low)) + 2 * usize::from(word.bit(high)));
        let (bits, ty, modifiers, vertical, is_immediate) = match index {
            0 => (64..=79, 40..=42, 44..=45, pair(35, 43), word.bit(46)),
            1 => (96..=111, 88..=90, 86..=87, pair(83, 91), false),
            _ => (112..=127, 80..=82, 84..=85, None, word.bit(47)),
        };
        let (bits, code) = (word.field(bits), word.field(ty));
        let ty = ternary_type(word, code)?;
        if is_immediate {
            return match ty {
                _ if self.math_macro => Err(DecodeError::Operand("an immediate")),
                Type::Ub | Type::B | Type::F | Type::Df => {
                    reject_reserved("type for a 16-bit immediate", code)
                }
                _ if ty.is_signed() => Ok(immediate(ty, bits as i16 as u64)),
                _ => Ok(immediate(ty, bits.into())),
            };
        }
        let operand = Operand::from_bits(bits);
        let horizontal = stride(operand.horizontal());
        let region = match vertical.map(|code| [0, 1, 4, 8][code]) {
            _ if index == 1
                && let Some(region) = self.find_implied_region(ty, true) =>
            {
                region?
            }
            // A row is as wide as fits in the vertical stride.
            Some(vertical) => {
                let width = (vertical / horizontal.max(1)).max(1);
                Region { vertical: Some(vertical), width, horizontal }
            }
            None => Region { vertical: Some(horizontal), ..CONTIGUOUS },
        };
        self.read(index, operand, ty, region, word.field(modifiers))
    }

    #[inline(always)]
    fn write(&mut self, operand: Operand, ty: Type, stride: u8) -> Result<Destination> {
        let stride = if self.math_macro { 1 } else { stride };
        self.stride_bytes = usize::from(stride) * ty.bytes();
        Ok(Destination { ty, location: self.location(0, operand, ty)?, stride })
    }

    #[inline(always)]
    fn read(
        &mut self,
        index: usize,
        operand: Operand,
        ty: Type,
        region: Region,
        modifiers: u32,
    ) -> Result<Source> {
        let region = if self.math_macro { CONTIGUOUS } else { region };
        Ok(Source {
            ty,
            value: Value::Registers(self.location(1 + index, operand, ty)?, region),
            negate: self.modifiers && modifiers & 2 != 0,
            absolute: self.modifiers && modifiers & 1 != 0,
        })
    }

    /// `slot` counts the operands from the destination.
    #[inline(always)]
    fn location(&mut self, slot: usize, operand: Operand, ty: Type) -> Result<Location> {
        let operand = operand.with_ninth_bit(self.extension.ninth_bits[slot]);
        if self.math_macro && !operand.indirect() {
            self.extra_precision[slot] = operand.extra_precision()?;
            return Ok(Location::Direct { register: operand.register(self.word)?, byte: 0 });
        }
        operand.location(self.word, ty)
    }
}

#[inline(always)]
pub fn immediate(ty: Type, bits: u64) -> Source {
    let bytes = if matches!(ty, Type::Uv | Type::V) { 4 } else { ty.bytes() };
    let value = Value::Immediate(bits & u64::MAX >> (64 - 8 * bytes));
    Source { ty, value, negate: false, absolute: false }
}
