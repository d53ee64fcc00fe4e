//! Images: texel formats, surface and sampler states, addressing and filtering.
//!
//! Every surface is stored row by row at its pitch, whatever tiling its state names. Only the device
//! reads a tiled surface, so a program cannot observe that.

mod access;
mod block;
mod error;
mod format;
mod lanes;
mod sampler;
mod surface;

pub(crate) use access::TexelAccess;
pub(crate) use block::BlockAccess;
pub use error::Error;
pub(crate) use format::Format;
pub use format::Numeric;
pub(crate) use lanes::{Color, LANE_COUNT, Lanes};
pub use sampler::{Addressing, Filter, Sampler, SamplerSyntaxError};
pub(crate) use surface::{Kind, Surface};
