//! A message and its payload together, in true values.

use std::fmt;

use serde::{Deserialize, Serialize};
use zerocopy::little_endian::U32;

use super::{ElementSize, Field, Message, Operation, Payload};

/// Everything about one 2D block message, with no minus-one. It can hold illegal values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Descriptor {
    /// Load, store or prefetch.
    pub op: Operation,
    /// The size of an element.
    #[serde(rename = "elem_bytes")]
    pub element: ElementSize,
    /// The surface's address. In JSON it is a hex string.
    #[serde(with = "hex")]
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
    /// Whether columns become register rows.
    pub transpose: bool,
    /// Whether neighbouring rows are packed into dwords.
    pub vnni: bool,
    /// What only the bits of a real message say.
    #[serde(default, skip_serializing_if = "Encoding::is_default")]
    pub encoding: Encoding,
}

/// The parts of a message that have no bearing on which element goes where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Encoding {
    /// As [`Message::cache`].
    pub cache: u8,
    /// As [`Message::registers`].
    pub registers: Option<u8>,
    /// The part of x that came from the message.
    pub immediate_x: i16,
    /// The part of y that came from the message.
    pub immediate_y: i16,
    /// The top 12 bits of the payload.
    pub reserved: u16,
}

impl Encoding {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Descriptor {
    /// Decodes any payload. A size stored as -1 reads as 0, and no high byte is dropped.
    #[inline(always)]
    pub fn new(message: &Message, payload: &Payload) -> Self {
        let Message { op, element, transpose, vnni, cache, registers, immediate_x, immediate_y } =
            *message;
        let size = |stored: U32| stored.get().wrapping_add(1).into();
        let shape = payload.shape;
        Self {
            op,
            element,
            base: payload.base.get(),
            width_bytes: size(payload.width_minus_one),
            height: size(payload.height_minus_one),
            pitch_bytes: size(payload.pitch_minus_one),
            x: payload.x.get().wrapping_add(immediate_x.into()).into(),
            y: payload.y.get().wrapping_add(immediate_y.into()).into(),
            block_width: u32::from(shape.width_minus_one()) + 1,
            block_height: u32::from(shape.height_minus_one()) + 1,
            array_len: u32::from(shape.array_len_minus_one()) + 1,
            transpose,
            vnni,
            encoding: Encoding {
                cache,
                registers,
                immediate_x,
                immediate_y,
                reserved: shape.reserved(),
            },
        }
    }

    /// The part that the instruction says.
    pub fn message(&self) -> Message {
        let Self { op, element, transpose, vnni, .. } = *self;
        let Encoding { cache, registers, immediate_x, immediate_y, .. } = self.encoding;
        Message { op, element, transpose, vnni, cache, registers, immediate_x, immediate_y }
    }

    /// A field as a number. The base keeps its bits, and a field that is absent is zero.
    #[inline(always)]
    pub(crate) fn value(&self, field: Field) -> i64 {
        match field {
            Field::Base => self.base.cast_signed(),
            Field::WidthBytes => self.width_bytes,
            Field::Height => self.height,
            Field::PitchBytes => self.pitch_bytes,
            Field::X => self.x,
            Field::Y => self.y,
            Field::BlockWidth => self.block_width.into(),
            Field::BlockHeight => self.block_height.into(),
            Field::ArrayLen => self.array_len.into(),
            Field::Transpose => self.transpose.into(),
            Field::Vnni => self.vnni.into(),
            Field::Registers => self.encoding.registers.unwrap_or(0).into(),
            Field::ImmediateX => self.encoding.immediate_x.into(),
            Field::ImmediateY => self.encoding.immediate_y.into(),
            Field::Cache => self.encoding.cache.into(),
            Field::Reserved => self.encoding.reserved.into(),
            Field::AllocationBytes => 0,
        }
    }

    /// This with one field replaced, if its type can hold the value.
    pub(crate) fn with(mut self, field: Field, value: i64) -> Option<Self> {
        match field {
            Field::Base => self.base = value.cast_unsigned(),
            Field::WidthBytes => self.width_bytes = value,
            Field::Height => self.height = value,
            Field::PitchBytes => self.pitch_bytes = value,
            Field::X => self.x = value,
            Field::Y => self.y = value,
            Field::BlockWidth => self.block_width = value.try_into().ok()?,
            Field::BlockHeight => self.block_height = value.try_into().ok()?,
            Field::ArrayLen => self.array_len = value.try_into().ok()?,
            Field::Transpose => self.transpose = value != 0,
            Field::Vnni => self.vnni = value != 0,
            Field::Registers => self.encoding.registers = Some(value.try_into().ok()?),
            Field::ImmediateX => self.encoding.immediate_x = value.try_into().ok()?,
            Field::ImmediateY => self.encoding.immediate_y = value.try_into().ok()?,
            Field::Cache => self.encoding.cache = value.try_into().ok()?,
            Field::Reserved => self.encoding.reserved = value.try_into().ok()?,
            Field::AllocationBytes => return None,
        }
        Some(self)
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { op, element, base, width_bytes, height, pitch_bytes, x, y, .. } = self;
        let Self { block_width, block_height, array_len, .. } = self;
        let transposed = if self.transpose { " transposed" } else { "" };
        let vnni = if self.vnni { " vnni" } else { "" };
        write!(
            f,
            "{op} {element}{transposed}{vnni} {block_width}w x {block_height}h x {array_len} \
             at x={x} y={y}; base={base:#x} width={width_bytes}B height={height} pitch={pitch_bytes}B"
        )
    }
}

/// Addresses as hex strings, because many JSON readers round numbers past 2^53.
mod hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{address:#x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        let text = String::deserialize(deserializer)?;
        let address =
            text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        address.ok_or_else(|| D::Error::custom(format_args!("`{text}` is not a hex address")))
    }
}
