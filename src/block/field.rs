//! The names of a descriptor's fields.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// A field that a rule can find at fault, named as in JSON.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Field {
    /// The surface's address.
    Base,
    /// The surface's width.
    WidthBytes,
    /// The surface's rows.
    Height,
    /// The distance between rows.
    PitchBytes,
    /// The block's first column.
    X,
    /// The block's first row.
    Y,
    /// A block's columns.
    BlockWidth,
    /// A block's rows.
    BlockHeight,
    /// Blocks side by side.
    ArrayLen,
    /// Whether columns become register rows.
    Transpose,
    /// Whether rows are packed into dwords.
    Vnni,
    /// The message's count of data registers.
    Registers,
    /// The message's own offset in columns.
    ImmediateX,
    /// The message's own offset in rows.
    ImmediateY,
    /// The message's cache control.
    Cache,
    /// The top 12 bits of the payload.
    Reserved,
    /// The size of the allocation that holds the surface.
    AllocationBytes,
}

impl Field {
    /// The fields that a descriptor holds.
    pub(crate) fn in_descriptor() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(|&field| field != Self::AllocationBytes)
    }

    /// The true value behind a field's 64 bits, of which only the base's are unsigned.
    pub(crate) fn widen(self, value: i64) -> i128 {
        if self == Self::Base { value.cast_unsigned().into() } else { value.into() }
    }

    /// A value of this field as people read it: addresses in hex, flags as words.
    pub fn show(self, value: i128) -> String {
        match self {
            Self::Base | Self::Reserved => format!("{value:#x}"),
            Self::Transpose | Self::Vnni => (value != 0).to_string(),
            _ => value.to_string(),
        }
    }

    /// `value`, if it lies in the range that the field's bits can hold.
    pub(super) fn fit(self, value: i64, range: RangeInclusive<i64>) -> Result<i64, DoesNotFit> {
        if range.contains(&value) {
            Ok(value)
        } else {
            Err(DoesNotFit { field: self, value, range })
        }
    }
}

/// A value that its field's bits cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} is {value}, but the field holds {} to {}", range.start(), range.end())]
pub struct DoesNotFit {
    /// The field.
    pub field: Field,
    /// The true value that was refused.
    pub value: i64,
    /// The true values that fit.
    pub range: RangeInclusive<i64>,
}
