//! The instruction set: bytes to typed instructions, and their listing. No state.

mod decode;
mod instruction;
mod listing;
mod operand;
mod schedule;

pub use decode::{DecodeError, decode, instructions};
pub use instruction::*;
pub use operand::*;
pub use schedule::*;
