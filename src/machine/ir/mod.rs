//! The intermediate representation, which the interpreter and every back end execute.
//!
//! An [`Instruction`] is a few typed operations of up to 16 lanes on the register file, and then an
//! action: a branch, a message or a `dpas`. This module holds only data.

mod branch;
mod function;
mod message;
mod op;
mod opcode;
mod print;
mod verify;

pub use branch::{Branch, BranchKind, Destination, Slot};
pub use function::{Action, BarrierNumber, DpasInstruction, Function, Instruction};
pub use message::{
    Addresses, Atomic, Block, Effect, ImageMessage, ImageOperation, IndirectSend, LOCAL_TAG,
    Message, Parameter, STATELESS_INDEX, Space, Surface, Untyped,
};
pub use op::{ExecutionMask, Input, Op, OpKind, Output, RegionAccess};
pub use opcode::{Computation, Opcode, outcome};
