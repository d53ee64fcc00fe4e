//! The message descriptor, as `send` and `sendg` encode it.

use bitfield_struct::bitfield;
use serde::{Deserialize, Serialize};

use super::{DoesNotFit, Field};

const LOAD: u8 = 3;
const STORE: u8 = 7;
/// The address type of a flat 64-bit address in `sendg`. In `send` it is zero.
const SENDG_FLAT: u8 = 2;
/// The largest count of data registers that a message can state. It also stands for 32.
pub(super) const MAX_STATED_REGISTERS: u8 = 31;

/// What a message does.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Operation {
    /// Memory to registers.
    #[default]
    Load,
    /// Registers to memory.
    Store,
    /// Memory to the cache: a load with no destination.
    Prefetch,
}

/// The size of an element. In JSON it is a number of bytes.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(try_from = "u32", into = "u32")]
#[strum(serialize_all = "lowercase")]
pub enum ElementSize {
    /// One byte.
    #[default]
    D8,
    /// Two bytes.
    D16,
    /// Four bytes.
    D32,
    /// Eight bytes.
    D64,
}

impl ElementSize {
    /// Every size, in the order of its code.
    pub const ALL: [Self; 4] = [Self::D8, Self::D16, Self::D32, Self::D64];

    /// The size in bytes.
    #[inline(always)]
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }

    /// How many elements it takes to fill a dword.
    #[inline(always)]
    pub const fn per_dword(self) -> u32 {
        (3 >> self as u32) + 1
    }
}

impl From<ElementSize> for u32 {
    fn from(size: ElementSize) -> Self {
        size.bytes()
    }
}

impl TryFrom<u32> for ElementSize {
    type Error = &'static str;

    #[inline(always)]
    fn try_from(bytes: u32) -> Result<Self, Self::Error> {
        let size = Self::ALL.into_iter().find(|size| size.bytes() == bytes);
        size.ok_or("an element has 1, 2, 4 or 8 bytes")
    }
}

#[bitfield(u32)]
struct SendDesc {
    #[bits(6)]
    opcode: u8,
    __: bool,
    vnni: bool,
    __: bool,
    #[bits(3)]
    size: usize,
    #[bits(3)]
    __: u8,
    transpose: bool,
    #[bits(4)]
    cache: u8,
    #[bits(5)]
    dst_len: u8,
    #[bits(4)]
    src0_len: u8,
    #[bits(2)]
    address_type: u8,
    __: bool,
}

#[bitfield(u32)]
struct SendExDesc {
    #[bits(12)]
    __: u16,
    #[bits(10)]
    x: i16,
    #[bits(10)]
    y: i16,
}

#[bitfield(u64)]
struct SendgDesc {
    #[bits(6)]
    opcode: u8,
    #[bits(3)]
    __: u8,
    vnni: bool,
    transpose: bool,
    #[bits(3)]
    size: usize,
    #[bits(2)]
    address_type: u8,
    #[bits(4)]
    cache: u8,
    #[bits(2)]
    __: u8,
    #[bits(12)]
    x: i16,
    #[bits(12)]
    y: i16,
    #[bits(18)]
    __: u32,
}

/// What the instruction says of a 2D block message. The [`Payload`](super::Payload) says the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    /// Load, store or prefetch.
    pub op: Operation,
    /// The size of an element.
    pub element: ElementSize,
    /// Whether columns become register rows.
    pub transpose: bool,
    /// Whether neighbouring rows are packed into dwords.
    pub vnni: bool,
    /// Cache control: bits 19:16 of the descriptor. It has no effect on the data.
    pub cache: u8,
    /// The data registers as stated: a load's destination, where 31 also stands for 32, or a
    /// store's source. A `sendg` load states none. The address always takes one register.
    pub registers: Option<u8>,
    /// Columns added to the payload's x.
    pub immediate_x: i16,
    /// Rows added to the payload's y.
    pub immediate_y: i16,
}

impl Message {
    /// Decodes a `send` to the untyped global memory unit, or gives `None` if it is not a 2D block
    /// message. `src1_len` comes from the instruction.
    pub fn from_send(desc: u32, exdesc: u32, src1_len: u8) -> Option<Self> {
        let (desc, exdesc) = (SendDesc::from_bits(desc), SendExDesc::from_bits(exdesc));
        let op = operation(desc.opcode(), desc.dst_len() == 0)?;
        (desc.address_type() == 0).then_some(Self {
            op,
            element: *ElementSize::ALL.get(desc.size())?,
            transpose: desc.transpose(),
            vnni: desc.vnni(),
            cache: desc.cache(),
            registers: Some(if op == Operation::Store { src1_len } else { desc.dst_len() }),
            immediate_x: exdesc.x(),
            immediate_y: exdesc.y(),
        })
    }

    /// Decodes a `sendg` likewise. `null_dst` and `src1_len` come from the instruction.
    pub fn from_sendg(desc: u64, null_dst: bool, src1_len: u8) -> Option<Self> {
        let desc = SendgDesc::from_bits(desc);
        let op = operation(desc.opcode(), null_dst)?;
        (desc.address_type() == SENDG_FLAT).then_some(Self {
            op,
            element: *ElementSize::ALL.get(desc.size())?,
            transpose: desc.transpose(),
            vnni: desc.vnni(),
            cache: desc.cache(),
            registers: (op == Operation::Store).then_some(src1_len),
            immediate_x: desc.x(),
            immediate_y: desc.y(),
        })
    }

    /// The `desc` and `exdesc` of a `send`. A load must state its registers.
    pub fn to_send(&self) -> Result<(u32, u32), DoesNotFit> {
        self.fit(10)?;
        let stated = self.registers.unwrap_or(0).into();
        let dst_len = match self.op {
            Operation::Load => Field::Registers.fit(stated, 1..=MAX_STATED_REGISTERS.into())?,
            _ => 0,
        };
        let desc = SendDesc::new()
            .with_opcode(self.opcode())
            .with_vnni(self.vnni)
            .with_size(self.element as usize)
            .with_transpose(self.transpose)
            .with_cache(self.cache)
            .with_dst_len(dst_len as u8)
            .with_src0_len(1);
        let exdesc = SendExDesc::new().with_x(self.immediate_x).with_y(self.immediate_y);
        Ok((desc.into_bits(), exdesc.into_bits()))
    }

    /// The descriptor of a `sendg`.
    pub fn to_sendg(&self) -> Result<u64, DoesNotFit> {
        self.fit(12)?;
        let desc = SendgDesc::new()
            .with_opcode(self.opcode())
            .with_vnni(self.vnni)
            .with_transpose(self.transpose)
            .with_size(self.element as usize)
            .with_address_type(SENDG_FLAT)
            .with_cache(self.cache)
            .with_x(self.immediate_x)
            .with_y(self.immediate_y);
        Ok(desc.into_bits())
    }

    fn opcode(&self) -> u8 {
        if self.op == Operation::Store { STORE } else { LOAD }
    }

    fn fit(&self, immediate_bits: u32) -> Result<(), DoesNotFit> {
        let limit = 1 << (immediate_bits - 1);
        Field::ImmediateX.fit(self.immediate_x.into(), -limit..=limit - 1)?;
        Field::ImmediateY.fit(self.immediate_y.into(), -limit..=limit - 1)?;
        Field::Cache.fit(self.cache.into(), 0..=15).map(drop)
    }
}

fn operation(opcode: u8, null_dst: bool) -> Option<Operation> {
    match opcode {
        LOAD if null_dst => Some(Operation::Prefetch),
        LOAD => Some(Operation::Load),
        STORE => Some(Operation::Store),
        _ => None,
    }
}
