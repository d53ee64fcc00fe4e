//! What an operation computes in each lane.

use crate::isa::Type;

/// The outcomes of a comparison. A set of them is the parameter of a comparing opcode.
#[allow(missing_docs)]
pub mod outcome {
    pub const LESS: u32 = 1;
    pub const EQUAL: u32 = 2;
    pub const GREATER: u32 = 4;
    pub const UNORDERED: u32 = 8;
}

/// An opcode at a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computation {
    pub opcode: Opcode,
    /// The type that it computes in, or that it converts to.
    pub ty: Type,
    /// A constant whose meaning the opcode gives.
    pub parameter: u32,
}

/// Functions of up to three inputs, `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    // For integers and floats.
    Copy,
    Add,
    Multiply,
    /// `a + b * c`, fused for floats.
    MultiplyAdd,
    Minimum,
    Maximum,
    /// All ones where one of the parameter's outcomes holds.
    Compare,
    /// The same, into one flag bit for each lane.
    Test,
    /// `a` where the predicate holds, and elsewhere `b`. The predicate disables no lane.
    Select,
    /// The bits of `a` where `c` has ones, and elsewhere those of `b`.
    SelectByMask,
    /// From this type. A nonzero parameter rounds to odd, or for a half ignores the mode.
    /// A conversion to 32 bits or fewer is typed `D`, and takes its limits as `b` and `c`.
    Convert(Type),

    // For integers.
    And,
    Or,
    Xor,
    /// The parameter is the truth table.
    Ternary,
    Subtract,
    Add3,
    /// `a + b * (c & !0xffff)`, where `a` already holds the product with the low word of `c`.
    MultiplyAddUpper,
    Average,
    /// `a` plus four products of bytes. The parameter has a bit for each signed factor.
    Dot4,
    /// The parameter of these four masks the count.
    ShiftLeft,
    ShiftRight,
    RotateLeft,
    RotateRight,
    ExtractBits,
    BitMask,
    InsertBits,
    ReverseBits,
    CountOnes,
    LeadingZeros,
    FirstLowBit,
    FirstHighBit,
    Magnitude,
    Carry,
    Borrow,
    /// The parameter has a bit for each of `a`, `b` and the result that is signed, and then one for
    /// each of `a` and `b` that is negated.
    SaturatingAdd,
    /// Element `b` of eight 4-bit integers. The parameter is their sign bit.
    Unpack,
    /// Element `b` of four 8-bit floats.
    UnpackFloat,
    /// Byte `a >> parameter & 15` of the table whose qwords are `b` and `c`.
    LookUpByte,
    /// One step of the shift registers in `a`, whose polynomials are in `b`. The parameter is their width.
    StepShiftRegisters,
    /// The two floats of this type in `a` as two 4-bit values: E2M1 for `Ub`, or integers for `B`. The
    /// parameter is the bits from the first to the second.
    Downscale(Type),

    // For floats.
    /// `a + b * c` of widened halves, rounded to odd so that narrowing it rounds only once.
    MultiplyAddHalves,
    Floor,
    Ceiling,
    Truncate,
    RoundToEven,
    Fraction,
    Reciprocal,
    SquareRoot,
    ReciprocalSquareRoot,
    Exp2,
    Log2,
    Sine,
    Cosine,
    Tanh,
    Sigmoid,
    /// Clamps to 0..=1; a NaN becomes 0.
    Saturate,
    /// Clamps a finite value's magnitude to the float in the parameter.
    ClampFinite,
    /// The mask `a` of a comparison, changed as `cmpn` does where `b` is a NaN.
    FavourNumber,
    /// `srnd` from this type. A nonzero parameter saturates.
    RoundStochastically(Type),
    /// The early-out flags of `math.invm` and `math.rsqtm`.
    IsQuotientSpecial,
    IsRootSpecial,
    /// The math macros. The parameter names their `mme` registers, which they also use.
    ReciprocalSeed,
    RootSeed,
    MultiplyAddExtended,
}

impl Opcode {
    pub fn at(self, ty: Type) -> Computation {
        self.with(ty, 0)
    }

    pub fn with(self, ty: Type, parameter: u32) -> Computation {
        Computation { opcode: self, ty, parameter }
    }

    pub fn is_math_macro(self) -> bool {
        matches!(self, Self::ReciprocalSeed | Self::RootSeed | Self::MultiplyAddExtended)
    }
}
