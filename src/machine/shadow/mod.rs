//! Undefined data, bit by bit. Each undefined bit has an origin, and is reported only when it reaches
//! an address, a descriptor, a branch or global memory.

mod alu;
mod memory;
mod origin;
mod registers;
mod summary;

pub use memory::ShadowMemory;
pub use origin::{Origin, OriginId, Origins, ShadowSpace, Sink};
pub use registers::Shadow;
pub use summary::BlockSummary;
