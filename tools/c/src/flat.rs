//! Descriptors as plain integers, for C structures and NumPy records. Any bytes are safe to read.

use xesim::block::{Descriptor, ElementSize, Encoding, Message, Operation};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// What a message does.
pub type Op = u8;
/// Memory to registers.
pub const XESIM_LOAD: Op = 0;
/// Registers to memory.
pub const XESIM_STORE: Op = 1;
/// Memory to the cache.
pub const XESIM_PREFETCH: Op = 2;

/// What the instruction says, and the payload does not. Only `elem_bytes` must be set.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FlatMessage {
    /// XESIM_LOAD, XESIM_STORE or XESIM_PREFETCH.
    pub op: Op,
    /// 1, 2, 4 or 8.
    pub elem_bytes: u8,
    /// Nonzero if columns become register rows.
    pub transpose: u8,
    /// Nonzero if neighbouring rows are packed into dwords.
    pub vnni: u8,
    /// Cache control: bits 19:16 of the message descriptor.
    pub cache: u8,
    /// The data registers that the instruction states, or 0 to leave them unchecked.
    pub registers: u8,
    /// Columns added to the payload's x.
    pub immediate_x: i16,
    /// Rows added to the payload's y.
    pub immediate_y: i16,
}

/// A payload and its message in true values, with no minus-one. It can hold illegal values.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FlatDescriptor {
    /// The surface's address.
    pub base: u64,
    /// The surface's width.
    pub width_bytes: i64,
    /// The surface's rows.
    pub height: i64,
    /// The distance from one row to the next.
    pub pitch_bytes: i64,
    /// The block's first column, in elements, immediate offset included.
    pub x: i64,
    /// The block's first row, immediate offset included.
    pub y: i64,
    /// A block's columns in memory.
    pub block_width: u32,
    /// A block's rows in memory.
    pub block_height: u32,
    /// Blocks side by side.
    pub array_len: u32,
    /// The top 12 bits of the payload.
    pub reserved: u16,
    /// What the instruction says.
    pub message: FlatMessage,
}

impl TryFrom<FlatMessage> for Message {
    type Error = &'static str;

    #[inline(always)]
    fn try_from(flat: FlatMessage) -> Result<Self, Self::Error> {
        Ok(Self {
            op: match flat.op {
                XESIM_LOAD => Operation::Load,
                XESIM_STORE => Operation::Store,
                XESIM_PREFETCH => Operation::Prefetch,
                _ => return Err("op must be load, store or prefetch"),
            },
            element: ElementSize::try_from(u32::from(flat.elem_bytes))
                .or(Err("elem_bytes must be 1, 2, 4 or 8"))?,
            transpose: flat.transpose != 0,
            vnni: flat.vnni != 0,
            cache: flat.cache,
            registers: Some(flat.registers).filter(|&stated| stated != 0),
            immediate_x: flat.immediate_x,
            immediate_y: flat.immediate_y,
        })
    }
}

impl From<Message> for FlatMessage {
    #[inline(always)]
    fn from(message: Message) -> Self {
        Self {
            op: match message.op {
                Operation::Load => XESIM_LOAD,
                Operation::Store => XESIM_STORE,
                Operation::Prefetch => XESIM_PREFETCH,
            },
            elem_bytes: message.element.bytes() as u8,
            transpose: message.transpose.into(),
            vnni: message.vnni.into(),
            cache: message.cache,
            registers: message.registers.unwrap_or(0),
            immediate_x: message.immediate_x,
            immediate_y: message.immediate_y,
        }
    }
}

impl TryFrom<&FlatDescriptor> for Descriptor {
    type Error = &'static str;

    #[inline(always)]
    fn try_from(flat: &FlatDescriptor) -> Result<Self, Self::Error> {
        let Message { op, element, transpose, vnni, cache, registers, immediate_x, immediate_y } =
            flat.message.try_into()?;
        let reserved = flat.reserved;
        Ok(Self {
            op,
            element,
            base: flat.base,
            width_bytes: flat.width_bytes,
            height: flat.height,
            pitch_bytes: flat.pitch_bytes,
            x: flat.x,
            y: flat.y,
            block_width: flat.block_width,
            block_height: flat.block_height,
            array_len: flat.array_len,
            transpose,
            vnni,
            encoding: Encoding { cache, registers, immediate_x, immediate_y, reserved },
        })
    }
}

impl From<Descriptor> for FlatDescriptor {
    #[inline(always)]
    fn from(d: Descriptor) -> Self {
        Self {
            base: d.base,
            width_bytes: d.width_bytes,
            height: d.height,
            pitch_bytes: d.pitch_bytes,
            x: d.x,
            y: d.y,
            block_width: d.block_width,
            block_height: d.block_height,
            array_len: d.array_len,
            reserved: d.encoding.reserved,
            message: d.message().into(),
        }
    }
}
