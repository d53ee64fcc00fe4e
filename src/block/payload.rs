//! The 32-byte address payload.

use bitfield_struct::bitfield;
use zerocopy::little_endian::{I32, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The largest width, height or pitch: hardware reads 24 bits of each.
pub(crate) const SURFACE_MAX: i64 = 1 << 24;

/// Dword 7 of the payload: the block's shape as it lies in memory.
#[bitfield(u32, repr = U32, from = U32::new, into = U32::get)]
#[derive(PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
pub struct ShapeBits {
    /// A block's columns, less one.
    pub width_minus_one: u8,
    /// A block's rows, less one.
    pub height_minus_one: u8,
    /// The number of blocks, less one.
    #[bits(4)]
    pub array_len_minus_one: u8,
    /// Undefined. Intel's compiler writes zero.
    #[bits(12)]
    pub reserved: u16,
}

/// The first 32 bytes of a message's address register, as stored. Any bytes are a payload.
///
/// [`Descriptor`](super::Descriptor) is the view in true values.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
)]
#[repr(C)]
pub struct Payload {
    /// The surface's address.
    pub base: U64,
    /// The surface's width in bytes, less one.
    pub width_minus_one: U32,
    /// The surface's rows, less one.
    pub height_minus_one: U32,
    /// The bytes from one row to the next, less one.
    pub pitch_minus_one: U32,
    /// The block's first column, in elements.
    pub x: I32,
    /// The block's first row.
    pub y: I32,
    /// The block's shape.
    pub shape: ShapeBits,
}

impl Payload {
    /// The payload with these dwords.
    pub fn from_dwords(dwords: [u32; 8]) -> Self {
        zerocopy::transmute!(dwords.map(U32::new))
    }

    /// The dwords, as a debugger shows them.
    pub fn dwords(&self) -> [u32; 8] {
        let dwords: [U32; 8] = zerocopy::transmute!(*self);
        dwords.map(U32::get)
    }
}

impl From<[u32; 8]> for Payload {
    fn from(dwords: [u32; 8]) -> Self {
        Self::from_dwords(dwords)
    }
}

impl From<[u8; 32]> for Payload {
    fn from(bytes: [u8; 32]) -> Self {
        zerocopy::transmute!(bytes)
    }
}
