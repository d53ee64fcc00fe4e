//! For unit tests of descriptor encoders: assertions, stable text for `insta`, and `quickcheck`
//! generators.
//!
//! ```
//! use xesim::Arch;
//! use xesim::block::{Descriptor, ElementSize};
//! use xesim::testing::{assert_encodes, assert_legal};
//!
//! let load = Descriptor {
//!     element: ElementSize::D16,
//!     base: 0x1000_0000,
//!     width_bytes: 128,
//!     height: 64,
//!     pitch_bytes: 128,
//!     block_width: 16,
//!     block_height: 8,
//!     array_len: 1,
//!     ..Descriptor::default()
//! };
//! assert_legal(&load, Arch::Bmg);
//! assert_encodes([0x1000_0000, 0, 127, 63, 127, 0, 0, 0x70f], &load);
//! ```

mod arbitrary;
mod assert;
mod draw;
mod sample;
mod seed;
mod shrink;
mod text;

pub use arbitrary::{Breaking, Legal};
pub use assert::{assert_breaks, assert_encodes, assert_legal, assert_legal_payload, assert_same};
pub(crate) use draw::pick;
pub use sample::Sample;
pub use seed::{create_generator, create_quickcheck};
pub use text::{Difference, differences, snapshot};
