//! The decoder's errors.

use crate::isa::Type;

/// Why some bytes are not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The bytes end inside the instruction.
    #[error("the code ends inside an instruction")]
    Truncated,
    /// The opcode has no form with an operand of this type.
    #[error("this opcode does not take the type :{0}")]
    Type(Type),
    /// The opcode has no form with such an operand.
    #[error("this opcode does not take {0}")]
    Operand(&'static str),
    /// A field has a value that is reserved on this chip.
    #[error("{value:#x} is not a valid {field}")]
    Reserved {
        /// The field's name.
        field: &'static str,
        /// Its bits.
        value: u32,
    },
}

pub(super) type Result<T> = std::result::Result<T, DecodeError>;

pub(super) fn reject_reserved<T>(field: &'static str, value: impl Into<u32>) -> Result<T> {
    Err(DecodeError::Reserved { field, value: value.into() })
}
