//! Small safe interfaces to the host: vector units, shared guest memory and output files.

#[cfg(target_arch = "x86_64")]
mod code_memory;
mod float_control;
mod mutex;
pub mod output;
pub(crate) mod pool;
mod shared;
mod simd;
mod specialised;
mod zeroed;

#[cfg(target_arch = "x86_64")]
pub(crate) use code_memory::CodeMemory;
pub(crate) use float_control::DefaultFloatControl;
pub(crate) use mutex::lock;
pub use shared::{SharedBytes, SharedBytesMut};
pub use simd::{Level, Simd};
pub(crate) use specialised::{Body, Specialised, lane_mask};
pub(crate) use zeroed::ZeroedArray;
