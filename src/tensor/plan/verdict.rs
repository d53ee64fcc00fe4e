//! What a plan says: faults and cures, in the words of tensors.

use std::fmt;

use serde::Serialize;

use super::Matrices;
use crate::block::{Field, Rule, Violation};

/// One reason why messages cannot cover a view as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    /// The rule that they would break. There is none if no descriptor can express the layout.
    pub rule: Option<Rule>,
    /// The value of the rule's field.
    pub value: Option<i128>,
    /// A matrix of the batch that has the fault, if that is not the first.
    pub batch: Option<Vec<usize>>,
    /// The fault, in a line.
    pub message: String,
}

impl Fault {
    pub(in crate::tensor) fn new(message: impl Into<String>) -> Self {
        Self { rule: None, value: None, batch: None, message: message.into() }
    }

    pub(super) fn broken(violation: &Violation, batch: Option<Vec<usize>>) -> Self {
        let Violation { rule, field, value, bound, .. } = *violation;
        let message = match (field, &batch) {
            (Field::Base, None) => {
                format!("the view starts at byte {value}, but a base must be {bound}")
            }
            (Field::Base, Some(index)) => {
                format!(
                    "matrix {index:?} of the batch starts at byte {value}, but a base must be {bound}"
                )
            }
            (Field::WidthBytes, _) => {
                format!("rows have {value} bytes, but a width must be {bound}")
            }
            (Field::PitchBytes, _) if rule == Rule::PitchBelowWidth => {
                format!("rows are {value} bytes apart, but a pitch must be {bound}, the width")
            }
            (Field::PitchBytes, _) => {
                format!("rows are {value} bytes apart, but a pitch must be {bound}")
            }
            _ => violation.to_string(),
        };
        Self { rule: Some(rule), value: Some(value), batch, message }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rule.map_or(Ok(()), |rule| write!(f, "{rule}: "))?;
        f.write_str(&self.message)
    }
}

/// A change that removes faults. The first four move no data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cure", rename_all = "kebab-case")]
pub enum Cure {
    /// Round each base down, and move its remainder into x and the width.
    Shift,
    /// Transpose narrow elements as 32-bit ones.
    TransposeDwords,
    /// Use the nearest tile that is one message.
    Retile {
        /// Its extent along the view's last two axes.
        shape: [u32; 2],
    },
    /// Include some of each row's padding in the surface, so that messages access it too.
    Widen {
        /// The elements in a row of the surface.
        columns: usize,
        /// How many of those are padding.
        padding: usize,
    },
    /// Allocate the tensor with the same pitch, and other strides between matrices.
    Restride {
        /// The new strides of the batch, the rows and the columns.
        strides: Vec<isize>,
    },
    /// Allocate the tensor with a longer pitch.
    Pad {
        /// The new pitch.
        pitch_bytes: usize,
        /// That pitch in elements: the leading dimension.
        pitch: usize,
        /// The new strides of the batch, the rows and the columns.
        strides: Vec<isize>,
    },
    /// Copy the view into row-major matrices whose rows are padded with zeros.
    Copy {
        /// The bytes in a padded row.
        pitch_bytes: usize,
    },
    /// Slice the view, because a matrix is larger than any surface.
    Divide,
}

impl Cure {
    pub(in crate::tensor) fn copy(matrices: &Matrices) -> Self {
        Self::Copy { pitch_bytes: matrices.copied().pitch_bytes() as usize }
    }
}

impl fmt::Display for Cure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shift => write!(f, "move the base's remainder into x and the width"),
            Self::TransposeDwords => write!(f, "transpose as 32-bit elements"),
            Self::Retile { shape: [rows, columns] } => write!(f, "use tiles of {rows}x{columns}"),
            Self::Widen { columns, padding } => write!(
                f,
                "use a surface of {columns} columns, which includes {padding} of row padding that messages then access"
            ),
            Self::Restride { strides } => {
                write!(f, "use batch strides of {:?}", &strides[..strides.len().saturating_sub(2)])
            }
            Self::Pad { pitch_bytes, pitch, strides } => {
                write!(f, "pad the pitch to {pitch} elements ({pitch_bytes} bytes)")?;
                let batch = strides.iter().rev().skip(2).find(|&&stride| stride != 0);
                batch.map_or(Ok(()), |stride| write!(f, ", for a batch stride of {stride}"))
            }
            Self::Copy { pitch_bytes } => write!(f, "copy into rows padded to {pitch_bytes} bytes"),
            Self::Divide => write!(f, "slice it into parts that each fit a surface"),
        }
    }
}
