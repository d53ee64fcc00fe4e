//! The types in which bits are shown as numbers.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize, Serializer};
use strum::IntoEnumIterator;

use crate::isa::{Precision, Type};
use crate::type_name::{TypeNameError, parse_type};

/// A scalar type. Parse it from a name such as `bf16`, or from OpenCL's, such as `uint`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names are the documentation")]
pub enum ValueType {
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
}

impl FromStr for ValueType {
    type Err = TypeNameError;

    fn from_str(name: &str) -> Result<Self, TypeNameError> {
        // A tf32 is stored as an f32.
        parse_type(name, ["tf32"]).map(|_| Self::F32).or_else(|_| parse_type(name, Self::iter()))
    }
}

impl ValueType {
    /// The type of the scalars behind a pointer whose OpenCL type is `type_name`, such as `float4*`.
    pub(crate) fn from_pointer_type(type_name: &str) -> Option<Self> {
        let scalar = type_name.strip_suffix('*')?.trim_end_matches(|c: char| c.is_ascii_digit());
        Self::from_str(scalar.trim()).ok()
    }

    /// The unsigned integer of `byte_count` bytes, and at most 8.
    pub fn get_unsigned(byte_count: usize) -> Self {
        match byte_count {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The type of an operand. One that has no number format here is an unsigned integer.
    #[inline]
    pub(crate) fn from_operand(ty: Type) -> Self {
        match ty {
            Type::B => Self::I8,
            Type::W => Self::I16,
            Type::D => Self::I32,
            Type::Q => Self::I64,
            Type::Hf8 => Self::F8E4M3,
            Type::Bf8 => Self::F8E5M2,
            Type::Hf => Self::F16,
            Type::Bf => Self::Bf16,
            Type::F | Type::Tf32 => Self::F32,
            Type::Df => Self::F64,
            _ => Self::get_unsigned(ty.bytes()),
        }
    }

    /// The type of a factor of `dpas`, unless it is smaller than a byte.
    pub(crate) fn from_precision(precision: Precision) -> Option<Self> {
        Some(match precision {
            Precision::S8 => Self::I8,
            Precision::U8 => Self::U8,
            Precision::Hf8 => Self::F8E4M3,
            Precision::Bf8 => Self::F8E5M2,
            Precision::Hf => Self::F16,
            Precision::Bf => Self::Bf16,
            Precision::Tf32 => Self::F32,
            _ => return None,
        })
    }

    /// Its size in bytes.
    #[inline]
    pub const fn get_size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is a floating-point type.
    #[inline]
    pub const fn is_float(self) -> bool {
        use ValueType::*;
        matches!(self, F8E4M3 | F8E5M2 | F16 | Bf16 | F32 | F64)
    }

    /// The number in the low bits of `bits`.
    #[inline]
    pub fn decode(self, bits: u64) -> Number {
        let unused_bits = 64 - 8 * self.get_size();
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Number::Integer(((bits << unused_bits).cast_signed() >> unused_bits).into())
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => {
                Number::Integer((bits << unused_bits >> unused_bits).into())
            }
            Self::F8E4M3 if bits & 0x7f == 0x7f => Number::Single(f32::NAN),
            // In a half's fields, its exponent has a bias that is too large by 8.
            Self::F8E4M3 => {
                let half = f16::from_bits(((bits & 0x80) << 8 | (bits & 0x7f) << 7) as u16);
                Number::Single(half.to_f32() * 256.0)
            }
            Self::F8E5M2 => Number::Single(f16::from_bits((bits << 8) as u16).into()),
            Self::F16 => Number::Single(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Single(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Single(f32::from_bits(bits as u32)),
            Self::F64 => Number::Double(f64::from_bits(bits)),
        }
    }

    /// The number that `bytes` start with, little-endian.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> Number {
        self.decode(read_bits(&bytes[..self.get_size()]))
    }
}

/// The value of up to 8 little-endian bytes.
#[inline]
pub(crate) fn read_bits(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A value of a [`ValueType`]. In JSON, the floats that are not finite are `"NaN"`, `"inf"` and `"-inf"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Any integer.
    Integer(i128),
    /// A float of up to 32 bits.
    Single(f32),
    /// An `f64`.
    Double(f64),
}

impl Number {
    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

/// The shortest text that gives the same value again.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(value) => serializer.serialize_i128(value),
            // Through text, so that an `f32` of 0.1 does not gain the digits of its `f64`.
            _ => match self.to_string().parse() {
                Ok(value) if f64::is_finite(value) => serializer.serialize_f64(value),
                _ => serializer.collect_str(self),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from tables 1 and 2 of the OCP 8-bit floating point specification.
    #[test]
    fn the_limits_of_8_bit_floats_are_decoded() {
        let decode = |ty: ValueType, bits| ty.decode(bits).to_f64();
        let e4m3 = [0x7e, 0xfe, 0x08, 0x01].map(|bits| decode(ValueType::F8E4M3, bits));
        assert_eq!(e4m3, [448.0, -448.0, 1.0 / 64.0, 1.0 / 512.0]);
        let e5m2 = [0x7b, 0x7c, 0x01].map(|bits| decode(ValueType::F8E5M2, bits));
        assert_eq!(e5m2, [57344.0, f64::INFINITY, 1.0 / 65536.0]);
        assert!(decode(ValueType::F8E4M3, 0xff).is_nan());
    }
}
