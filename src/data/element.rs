//! Element types, and their values as text.

use std::ops::RangeInclusive;
use std::str::FromStr;

use half::{bf16, f16};
use strum::IntoEnumIterator;
use zerocopy::IntoBytes;

use super::{Error, TypeNameError, invalid, parse_type};
use crate::parse_number;
use crate::type_name::canonicalize_name;

/// The type of a scalar, or of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F8E4M3,
    F8E5M2,
    F16,
    Bf16,
    F32,
    F64,
    /// A pair of `f32`.
    C64,
    /// A pair of `f64`.
    C128,
    /// A byte of unknown meaning, as NumPy stores types that it does not know.
    Opaque,
}

/// Accepts the names of [`parse_type`]. A tf32 value is stored as an `f32`.
impl FromStr for Element {
    type Err = TypeNameError;

    fn from_str(name: &str) -> Result<Self, TypeNameError> {
        if canonicalize_name(name) == "tf32" {
            Ok(Self::F32)
        } else {
            parse_type(name, Self::iter())
        }
    }
}

impl Element {
    /// Its size in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 | Self::Opaque => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// The type of a complex number's halves; any other type is its own.
    pub(crate) const fn component(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    pub(super) const fn is_float(self) -> bool {
        use Element::*;
        matches!(self.component(), F8E4M3 | F8E5M2 | F16 | Bf16 | F32 | F64)
    }

    /// `value` as an f16, bf16, f32 or i32 holds it. 16-bit floats are rounded from an f32, and
    /// integers truncate and wrap. Any other type leaves it unchanged.
    #[inline(always)]
    pub(crate) fn round(self, value: f64) -> f64 {
        match self {
            Self::F16 => f16::from_f32(value as f32).into(),
            Self::Bf16 => bf16::from_f32(value as f32).into(),
            Self::F32 => (value as f32).into(),
            Self::I32 => (value as i64 as i32).into(),
            _ => value,
        }
    }

    /// The text of the value that `bytes` starts with. An 8-bit float is shown as its bits.
    pub fn format(self, bytes: &[u8]) -> String {
        let mut padded = [0; size_of::<u128>()];
        padded[..self.size()].copy_from_slice(&bytes[..self.size()]);
        let (bits, unused_bits) = (u128::from_le_bytes(padded), 128 - 8 * self.size());
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                ((bits << unused_bits).cast_signed() >> unused_bits).to_string()
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits.to_string(),
            Self::F16 => format!("{:?}", f16::from_bits(bits as u16)),
            Self::Bf16 => format!("{:?}", bf16::from_bits(bits as u16)),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits as u64)),
            Self::C64 | Self::C128 => {
                let [re, im] =
                    [0, self.size() / 2].map(|start| self.component().format(&bytes[start..]));
                format!("{re}{}{im}i", if im.starts_with('-') { "" } else { "+" })
            }
            _ => format!("{bits:#04x}"),
        }
    }

    /// The consecutive integers that [`write_integer`](Self::write_integer) stores exactly.
    pub(super) fn get_integer_range(self) -> RangeInclusive<i128> {
        let (bits, around_zero) = (8 * self.size(), |digits: u32| -1 << digits..=1 << digits);
        match self {
            Self::Bool => 0..=1,
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                -1 << (bits - 1)..=(1 << (bits - 1)) - 1
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 0..=(1 << bits) - 1,
            Self::F16 => around_zero(f16::MANTISSA_DIGITS),
            Self::Bf16 => around_zero(bf16::MANTISSA_DIGITS),
            Self::F32 | Self::C64 => around_zero(f32::MANTISSA_DIGITS),
            Self::F64 | Self::C128 => around_zero(f64::MANTISSA_DIGITS),
            _ => 0..=0,
        }
    }

    /// Stores `value` in the element `bytes`, which are zero.
    pub(super) fn write_integer(self, value: i128, bytes: &mut [u8]) {
        let bits = match self.component() {
            Self::F16 => f16::from_f32(value as f32).to_bits().into(),
            Self::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => (value as f64).to_bits().into(),
            _ => value,
        };
        bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    }

    /// The bytes of a value. Hexadecimal gives the bits of a float or of a negative integer.
    pub(super) fn parse(self, text: &str) -> Result<Vec<u8>, Error> {
        let (text, size) = (text.trim().to_ascii_lowercase(), self.component().size());
        let digits = text.strip_prefix("0x").map(|digits| digits.replace('_', "").len());
        let value = match (self, text.as_str()) {
            (Self::Bool, "true") => 1,
            (Self::Bool, "false") => 0,
            _ if self.is_float() && digits != Some(2 * size) => return self.parse_decimal(&text),
            _ => parse_number::<i128>(&text)?,
        };
        let signed = matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64);
        let bits = if self == Self::Bool { 1 } else { 8 * size };
        let range = if signed && digits.is_none() {
            -1 << (bits - 1)..1 << (bits - 1)
        } else {
            0..1 << bits
        };
        if !range.contains(&value) {
            return invalid(format!("{text} does not fit {self}"));
        }
        Ok(value.to_le_bytes()[..size].into())
    }

    fn parse_decimal(self, text: &str) -> Result<Vec<u8>, Error> {
        let rounded = match (self.component(), text.parse::<f64>()) {
            (Self::F16, Ok(value)) => {
                Some(f16::from_f64(value)).map(|x| (x.is_finite(), x.as_bytes().into()))
            }
            (Self::Bf16, Ok(value)) => {
                Some(bf16::from_f64(value)).map(|x| (x.is_finite(), x.as_bytes().into()))
            }
            (Self::F32, _) => text.parse().ok().map(|x: f32| (x.is_finite(), x.as_bytes().into())),
            (Self::F64, Ok(value)) => Some((value.is_finite(), value.as_bytes().into())),
            _ => None,
        };
        let (size, digits) = (self.component().size(), 2 * self.component().size());
        match rounded {
            Some((false, _)) if text.contains(|c: char| c.is_ascii_digit()) => {
                invalid(format!("{text} does not fit {self}"))
            }
            Some((_, bytes)) => Ok(bytes),
            None => invalid(format!(
                "`{text}` is no {self}: give {}its bits as 0x and {digits} digits",
                if size == 1 { "" } else { "a decimal number, or " }
            )),
        }
    }

    /// Fills an array: floats evenly from -1 to 1, and integers over their whole range.
    pub(super) fn randomise(self, bytes: &mut [u8], seed: u64) {
        fn fill<const N: usize>(bytes: &mut [u8], seed: u64, value: impl Fn(u64) -> [u8; N]) {
            let mut generator = fastrand::Rng::with_seed(seed);
            bytes.as_chunks_mut().0.fill_with(|| value(generator.u64(..)));
        }
        let unit = |bits: u64| (bits as i64 >> 11) as f64 / (1u64 << 52) as f64;
        match self.component() {
            Self::Bool => fill(bytes, seed, |bits| [bits as u8 & 1]),
            // With the exponent's top bit clear, an 8-bit float lies between -2 and 2.
            Self::F8E4M3 | Self::F8E5M2 => fill(bytes, seed, |bits| [bits as u8 & !0x40]),
            Self::F16 => fill(bytes, seed, |bits| f16::from_f32(unit(bits) as f32).to_le_bytes()),
            Self::Bf16 => fill(bytes, seed, |bits| bf16::from_f32(unit(bits) as f32).to_le_bytes()),
            Self::F32 => fill(bytes, seed, |bits| (unit(bits) as f32).to_le_bytes()),
            Self::F64 => fill(bytes, seed, |bits| unit(bits).to_le_bytes()),
            _ => fastrand::Rng::with_seed(seed).fill(bytes),
        }
    }
}
