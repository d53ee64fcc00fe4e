//! Layers on the two APIs, which see the binaries that a program builds and the sizes it requests.

mod image;
mod level_zero;
mod line_tables;
mod opencl;
mod pool;
mod quarantine;
mod tracking;
mod transfer;

pub use level_zero::attach_to_caller;
pub use tracking::{record_created_object, record_host_binding};
