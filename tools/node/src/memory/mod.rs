//! Device memory: buffer objects, the address spaces that they are bound in, and what a kernel sees.

mod address_space;
mod allocations;
mod bindings;
mod file;
mod mapping;
mod object;
mod pieces;
mod pool;
mod span;
mod table;

pub use address_space::AddressSpace;
pub use allocations::{ApiAllocation, BufferHistory};
pub use file::DeviceFile;
pub use object::BufferObject;
pub use pieces::PoolPieces;
pub use span::Span;
pub use table::{Bounds, DRIVER_MEMORY, HOST_MEMORY};
