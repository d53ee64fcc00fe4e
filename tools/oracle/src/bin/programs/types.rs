//! OpenCL C's arithmetic types.

use std::fmt;

use strum::VariantArray;

/// In the order of the input's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::Char | Self::Uchar => 1,
            Self::Short | Self::Ushort | Self::Half => 2,
            Self::Int | Self::Uint | Self::Float => 4,
            Self::Long | Self::Ulong | Self::Double => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    pub fn integer(bytes: usize, signed: bool) -> Self {
        Self::VARIANTS[2 * bytes.ilog2() as usize + usize::from(!signed)]
    }

    pub const fn times(self, lanes: usize) -> Type {
        Type { scalar: self, lanes }
    }
}

/// A scalar or vector type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: usize,
}

pub const UINT: Type = Scalar::Uint.times(1);

impl Type {
    /// The unsigned integers of the same size.
    pub fn unsigned(self) -> Self {
        Scalar::integer(self.scalar.bytes(), false).times(self.lanes)
    }

    /// Unsigned integers that C does not promote to a signed type, so they cannot overflow.
    pub fn wrapping(self) -> Self {
        if self.lanes == 1 && self.scalar.bytes() < 4 { UINT } else { self.unsigned() }
    }

    /// What converts a parenthesised value with as many lanes to this type.
    pub fn cast(self) -> String {
        if self.lanes == 1 { format!("({self})") } else { format!("convert_{self}") }
    }

    /// Converts a float of this type to integers, with saturation.
    pub fn saturate(self, value: &str, to: Scalar, rounding: &str) -> String {
        let convert = format!("convert_{}_sat{rounding}", to.times(self.lanes));
        match (self.scalar, to) {
            // The CPU runtime makes some NaNs the greatest value instead of 0.
            (_, Scalar::Uint | Scalar::Ulong) => format!("{convert}(fmax({value}, ({self})(-1)))"),
            _ => format!("{convert}({value})"),
        }
    }

    /// A load of this type from its table of inputs.
    pub fn load(self, index: &str) -> String {
        match self.lanes {
            1 => format!("IN({self})[({index}) % 128]"),
            lanes => format!("vload{lanes}(0, IN({}) + ({index}) % 128)", self.scalar),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lanes {
            1 => write!(f, "{}", self.scalar),
            lanes => write!(f, "{}{lanes}", self.scalar),
        }
    }
}
