//! Operands: types, registers and regions.

/// The type of an operand's elements, named as in Intel's assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum Type {
    Ub,
    B,
    Uw,
    W,
    Ud,
    D,
    Uq,
    Q,
    Hf,
    Bf,
    F,
    Df,
    Tf32,
    Bf8,
    Hf8,
    /// An immediate of eight unsigned 4-bit integers.
    Uv,
    /// An immediate of eight signed 4-bit integers.
    V,
    /// An immediate of four 8-bit floats.
    Vf,
}

impl Type {
    /// Bytes in one element. A packed immediate gives the size that its elements widen to.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Ub | Self::B | Self::Bf8 | Self::Hf8 => 1,
            Self::Uw | Self::W | Self::Hf | Self::Bf | Self::Uv | Self::V => 2,
            Self::Ud | Self::D | Self::F | Self::Tf32 | Self::Vf => 4,
            Self::Uq | Self::Q | Self::Df => 8,
        }
    }

    /// Whether the elements are floating-point.
    pub const fn is_float(self) -> bool {
        matches!(
            self,
            Self::Hf
                | Self::Bf
                | Self::F
                | Self::Df
                | Self::Tf32
                | Self::Bf8
                | Self::Hf8
                | Self::Vf
        )
    }

    /// Whether the elements are signed integers.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::V)
    }
}

/// A general or architecture register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Register {
    /// `null`: discards writes.
    Null,
    /// `r0` to `r255`, or to `r511` on Xe3p.
    General(u16),
    /// `a0`, for indirect operands and message descriptors.
    Address,
    /// `acc0` onwards.
    Accumulator(u8),
    /// `mme0` to `mme7`, the extra precision of math macros.
    MathMacro(u8),
    /// `f0` to `f3`.
    Flag(u8),
    /// `ce`, the execution mask.
    ChannelEnable,
    /// `msg0` onwards.
    MessageControl(u8),
    /// `s0`, the scalar register of Xe3 and Xe3p.
    Scalar,
    /// `sr0` and `sr1`.
    State(u8),
    /// `cr0`.
    Control,
    /// `tm0`.
    Timestamp,
    /// Any other architecture register, by its encoded number.
    Other(u8),
}

/// Where an operand's first element lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// At a byte offset into a register.
    Direct {
        /// The register.
        register: Register,
        /// Bytes, not elements, from its start.
        byte: u8,
    },
    /// `r[a0.word, offset]`: at a byte address in the general registers.
    Indirect {
        /// The 16-bit element of `a0` that holds the address.
        word: u8,
        /// Bytes added to it.
        offset: i16,
    },
}

/// `<vertical; width, horizontal>`: lane `i` reads element
/// `i / width * vertical + i % width * horizontal`.
///
/// The decoder fills in what a three-source instruction leaves implicit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// Elements between rows, or `None` where each row has its own address in `a0`.
    pub vertical: Option<u8>,
    /// Lanes in a row, at least 1.
    pub width: u8,
    /// Elements between the lanes of a row.
    pub horizontal: u8,
}

/// What an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The type of its elements.
    pub ty: Type,
    /// Where they come from.
    pub value: Value,
    /// Negate them, after `absolute`. Logic instructions invert the bits instead.
    pub negate: bool,
    /// Take their magnitude.
    pub absolute: bool,
}

/// Where a source's elements come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The bits of a constant, zero-extended from its type's size (32 bits if packed).
    Immediate(u64),
    /// Registers.
    Registers(Location, Region),
}

/// What an instruction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The type of its elements.
    pub ty: Type,
    /// The place of lane 0.
    pub location: Location,
    /// Elements between lanes.
    pub stride: u8,
}
