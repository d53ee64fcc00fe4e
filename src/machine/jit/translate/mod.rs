//! Translates a segment of IR to a graph. A segment is a run of instructions within one block that
//! ends at a branch, at an action that the run loop executes, or where a load may see its own store.

mod access;
mod access_checks;
mod branch;
mod definedness;
mod file;
mod float;
mod integer;
mod logging;
mod math_macro;
mod message;
mod operation;
mod pattern;
mod payload;
mod request;
mod scatter;
mod segment;
mod state;
mod window;

pub use request::Request;
pub use segment::{Segment, translate_segment};
pub use window::EntryAllocator;
