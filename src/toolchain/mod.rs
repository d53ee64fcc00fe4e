//! Finds Intel's compiler, assembler and drivers, and runs the compiler.

mod compile;
mod constants;
mod error;
mod find;
pub mod preload;

pub(crate) use compile::build_spirv;
pub use compile::{Build, build, compile};
pub use error::Error;
pub use find::{Drivers, drivers, iga64, ocloc};
