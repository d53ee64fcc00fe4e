//! The simulated GPU: memory, threads, arithmetic and messages.
//!
//! Each instruction is lowered once to the `ir`. The `engine` starts work-groups on a pool of
//! workers, whose threads run that IR in the `interpreter` or, once it is hot, as code from the `jit`.

mod analysis;
mod barrier;
mod batch_events;
mod bits;
mod bounds;
mod dispatch;
pub mod dpas;
mod engine;
mod fault;
mod finding;
mod interpreter;
mod ir;
mod jit;
mod local_arguments;
mod log;
mod lower;
mod memory;
mod message_view;
mod observer;
mod operation_view;
mod options;
mod outcome;
mod outside_loads;
mod registers;
mod replay;
mod semantics;
mod shadow;
mod site;
mod state;
mod tables;
mod tier;
mod translation;
mod unsupported;
mod written;

pub(crate) use bits::lanes_in;
pub use dispatch::*;
pub(crate) use engine::run;
pub(crate) use fault::DATA_RACE;
pub use fault::{AccessKind, Fault};
pub use finding::{Finding, Findings};
pub use local_arguments::LocalArgument;
pub(crate) use local_arguments::OFFSET_MASK;
pub use log::{Batch, BatchEnd, BlockEnd, Entry, EntryHeader, EntryKind, ThreadLog};
pub(crate) use lower::{count_response_registers, decode_instruction, decode_reachable};
pub use memory::{Allocation, AllocationView, Buffer, Memory};
pub use message_view::MessageView;
pub use observer::{
    AccessRange, AddressSpace, Event, EventMask, MemoryAccess, Observer, Subscriber,
};
pub use operation_view::{Operand, OperationClass, OperationView};
pub use options::Options;
pub use outcome::{Outcome, Statistics, Unsupported};
pub use replay::Replay;
pub(crate) use replay::{LINE_BYTES, LoadedLine};
pub use site::Site;
pub use tier::Tier;
pub use translation::Program;
pub use unsupported::Feature;
pub use written::WrittenBytes;
