//! Plays the driver: places a binary and its arguments in guest memory, and launches kernels.
//!
//! ```no_run
//! use xesim::runtime::{Argument, Executable, Grid, Options};
//!
//! let executable = Executable::load(&std::fs::read("scale.zebin")?)?;
//! let mut values = [1.0f32; 64];
//! let arguments = [Argument::buffer(&mut values[..]), Argument::value(2.5f32)];
//! let kernel = executable.kernel("scale")?;
//! let report = kernel.launch(&Grid::new([64]), &arguments, &Options::default())?;
//! assert!(!report.has_errors());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod argument;
mod arrays;
mod context;
mod error;
mod executable;
mod grid;
mod image;
mod implicit;
mod launch;
mod payload;
mod printf;
mod space;
mod surface;
mod texture;

pub use argument::{Argument, Pointer};
pub use error::Error;
pub use executable::Executable;
pub use grid::Grid;
pub use launch::{Kernel, Watch};
pub use space::{AlignedBytes, MAX_ALLOCATION_BYTES};
pub use texture::Image;

pub use crate::image::{Addressing, Filter, Numeric, Sampler};
pub use crate::machine::Options;
pub use crate::report::Report;
