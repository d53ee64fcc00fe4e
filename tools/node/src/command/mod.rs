//! The commands of a batch buffer, and a reader that takes any bytes.

mod fields;
mod read;
mod types;
mod walker;

pub use fields::Error;
pub use read::{MAX_BYTES, length, read};
pub use types::{Atomic, Command, Comparison, Condition, Operand, Rows, Walker, Write, register};
