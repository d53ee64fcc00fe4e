//! The dataflow graph of one segment, in host-sized scalars and vectors.
//!
//! Nodes are interned, which is value numbering, and are simplified as they are built. Only those
//! that an effect needs are emitted, which is dead-code elimination.

mod float;
mod integer;
mod node;
mod shuffle;
mod value;

pub use float::FloatLanes;
pub use node::{Conversion, Float, Graph, Id, Integer, Primitive, Update, Width};
pub use value::{Index, Linear, Value};
