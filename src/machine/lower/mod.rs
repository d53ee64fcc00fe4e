//! Lowers Xe instructions to the IR.

mod alu;
mod branch;
mod builder;
mod convert;
mod decode;
mod function;
mod image;
mod math_macro;
mod message;
mod opcode;
mod sendg;
mod xe3p;

pub use decode::{Code, decode_instruction, decode_reachable};
pub use function::lower_function;
pub use message::Descriptor;
pub use sendg::count_response_registers;
