//! The types that contractions multiply, and their scales.

use std::fmt;
use std::ops::{Add, Mul};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::{Error, invalid};
use crate::data::{Element, TypeNameError, parse_type};

/// The arithmetic of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    /// The upper half of an `f32`.
    Bf16,
    /// IEEE half precision.
    F16,
    /// An `f32`, of whose fraction DPAS uses the upper 10 bits.
    Tf32,
    /// A signed byte.
    Int8,
    /// True single precision, by fused multiply-adds.
    F32,
    /// A pair of `f32`, the real part first: NumPy's `complex64`.
    C32,
}

impl FromStr for Type {
    type Err = TypeNameError;

    fn from_str(name: &str) -> Result<Self, TypeNameError> {
        parse_type(name, Self::ALL)
    }
}

impl Type {
    /// Every type.
    pub const ALL: [Self; 6] =
        [Self::Bf16, Self::F16, Self::Tf32, Self::Int8, Self::F32, Self::C32];
    /// The types that DPAS multiplies.
    pub const DPAS: [Self; 4] = [Self::Bf16, Self::F16, Self::Tf32, Self::Int8];

    /// The type that multiplies such inputs in full precision, if there is one.
    pub fn of(input: Element) -> Option<Self> {
        Self::ALL.into_iter().rfind(|each| each.input() == input)
    }

    /// The elements of A and B.
    pub const fn input(self) -> Element {
        match self {
            Self::Bf16 => Element::Bf16,
            Self::F16 => Element::F16,
            Self::Tf32 | Self::F32 => Element::F32,
            Self::Int8 => Element::I8,
            Self::C32 => Element::C64,
        }
    }

    /// Bytes in an element of A or B.
    pub const fn size(self) -> usize {
        self.input().size()
    }

    /// The elements of C and D.
    pub const fn output(self) -> Element {
        match self {
            Self::Int8 => Element::I32,
            Self::C32 => Element::C64,
            _ => Element::F32,
        }
    }
}

/// A real or complex number. In JSON it is a number, or a pair of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scalar {
    /// The real part.
    pub re: f64,
    /// The imaginary part.
    pub im: f64,
}

impl Scalar {
    pub(super) fn conjugated(self, is_conjugated: bool) -> Self {
        Self { im: if is_conjugated { -self.im } else { self.im }, ..self }
    }

    /// At least its magnitude, and equal to it if it is real.
    pub(super) fn size(self) -> f64 {
        self.re.abs() + self.im.abs()
    }
}

impl From<f64> for Scalar {
    fn from(re: f64) -> Self {
        Self { re, im: 0.0 }
    }
}

impl Add for Scalar {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Mul for Scalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}

/// Reads `1.5`, `2i` or `1.5-2i`, with `j` for `i` if need be.
impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let plain = text.replace(char::is_whitespace, "").to_ascii_lowercase();
        let complex = || {
            let both = plain.strip_suffix(['i', 'j'])?;
            let mut splits = both.match_indices(['+', '-']).map(|(at, _)| both.split_at(at));
            let pair = splits.find_map(|(re, im)| Some((re.parse().ok()?, im.parse().ok()?)));
            pair.or_else(|| Some((0.0, both.parse().ok()?)))
        };
        match plain.parse().ok().map(|re| (re, 0.0)).or_else(complex) {
            Some((re, im)) => Ok(Self { re, im }),
            None => invalid(format!("`{text}` is not a number such as 1.5 or 1.5-2i")),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { re, im: 0.0 } => write!(f, "{re}"),
            Self { re, im } => write!(f, "{re}{im:+}i"),
        }
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self { re, im: 0.0 } => re.serialize(serializer),
            Self { re, im } => [re, im].serialize(serializer),
        }
    }
}
