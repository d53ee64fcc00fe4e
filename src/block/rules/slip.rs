//! The usual mistakes behind a bad value.

use std::ops::Range;

use serde::Serialize;

use super::Rule;
use crate::Arch;
use crate::block::{Descriptor, Field};

/// A mistake that would explain a violation: undoing it makes the field legal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Slip {
    /// The true size was written where the size minus one belongs.
    #[strum(
        to_string = "the minus-one may have been forgotten: the payload stores sizes minus one"
    )]
    MinusOneForgotten,
    /// One was taken from a size that is reduced again later.
    #[strum(to_string = "the minus-one may have been applied twice: builtins take true sizes")]
    MinusOneTwice,
    /// A width or pitch was given in elements.
    #[strum(to_string = "it may have been given in elements: this field counts bytes")]
    ElementsForBytes,
    /// A block's width was given in bytes.
    #[strum(to_string = "it may have been given in bytes: this field counts elements")]
    BytesForElements,
}

impl Slip {
    /// The likeliest slip behind a rule broken on `chips`.
    pub(super) fn behind(rule: Rule, d: &Descriptor, chips: &[Arch]) -> Option<Self> {
        use Slip::*;
        let field = rule.field();
        let suspects: &[Self] = match rule {
            Rule::WidthMin | Rule::PitchMin | Rule::PitchBelowWidth => {
                &[MinusOneTwice, MinusOneForgotten, ElementsForBytes]
            }
            Rule::BlockWidth | Rule::TransposeWidth | Rule::VnniWidth => {
                &[MinusOneForgotten, BytesForElements]
            }
            // Where both neighbours are legal, the rounder one was meant.
            _ if SIZES.contains(&field) && d.value(field) % 4 == 3 => &[MinusOneTwice],
            _ if SIZES.contains(&field) => &[MinusOneForgotten, MinusOneTwice],
            _ => &[],
        };
        // Whoever slips on the pitch has often slipped on the width too.
        let victims: &[&[Field]] = match field {
            Field::PitchBytes => &[&[field], &[field, Field::WidthBytes], &[Field::WidthBytes]],
            _ => &[&[field]],
        };
        suspects.iter().copied().find(|slip| {
            victims.iter().any(|fields| {
                let undone = fields.iter().try_fold(*d, |d, &field| slip.undo(d, field));
                let checked = || fields.iter().chain([&field]);
                undone.is_some_and(|d| checked().all(|&field| d.field_is_legal(field, chips)))
            })
        })
    }

    /// The slip behind a message that leaves its allocation: a surface one row too tall.
    pub(super) fn behind_overrun(d: &Descriptor, allocation: &Range<u64>) -> Option<Self> {
        let rows_end = i128::from(d.base) + (i128::from(d.height) - 1) * i128::from(d.pitch_bytes);
        let with_pitch_too = rows_end - (i128::from(d.height) - 1);
        let ends_exactly = [rows_end, with_pitch_too].contains(&allocation.end.into());
        (ends_exactly && !allocation.is_empty()).then_some(Self::MinusOneForgotten)
    }

    /// The slip that gives `field` its value in `actual`, where `meant` has the right one.
    pub(crate) fn between(field: Field, actual: &Descriptor, meant: &Descriptor) -> Option<Self> {
        use Slip::*;
        let suspects: &[Self] = match field {
            Field::WidthBytes | Field::PitchBytes => {
                &[MinusOneForgotten, MinusOneTwice, ElementsForBytes]
            }
            Field::BlockWidth => &[MinusOneForgotten, MinusOneTwice, BytesForElements],
            Field::Height | Field::BlockHeight | Field::ArrayLen => {
                &[MinusOneForgotten, MinusOneTwice]
            }
            Field::X => &[BytesForElements],
            _ => &[],
        };
        let undone = |slip: &Self| slip.undo(*actual, field).map(|d| d.value(field));
        suspects.iter().copied().find(|slip| undone(slip) == Some(meant.value(field)))
    }

    fn undo(self, d: Descriptor, field: Field) -> Option<Descriptor> {
        let (value, bytes) = (d.value(field), i64::from(d.element.bytes()));
        let meant = match self {
            Self::MinusOneForgotten => value.checked_sub(1),
            Self::MinusOneTwice => value.checked_add(1),
            Self::ElementsForBytes => value.checked_mul(bytes),
            Self::BytesForElements => (value % bytes == 0).then_some(value / bytes),
        };
        d.with(field, meant?)
    }
}

/// The fields that are stored minus one, and large enough for an error of one to be telling.
const SIZES: [Field; 5] =
    [Field::WidthBytes, Field::Height, Field::PitchBytes, Field::BlockWidth, Field::BlockHeight];
