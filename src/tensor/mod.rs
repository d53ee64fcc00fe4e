//! Tensors: strided views, the descriptors that cover them, and operations on our own kernels.
//!
//! A [`View`] is a layout, and [`View::plan`] says what each chip makes of it. A [`Tensor`] is a
//! view of borrowed memory. [`Contraction`] and [`Elementwise`] run on that memory in place where
//! the plan allows, and otherwise on a padded copy, which their [`Run`] lists.
//!
//! ```
//! use xesim::Arch;
//! use xesim::runtime::Options;
//! use xesim::tensor::{Contraction, Type};
//!
//! let identifier = "Contraction_l_Alik_Bljk_Cijk_Dijk".parse()?;
//! let contraction = Contraction::from_sizes(identifier, Type::F32, &[5, 6, 4, 2])?;
//! let (run, comparison) = contraction.verify(Arch::Bmg, 1, &Options::default())?;
//! assert!(!run.report.has_errors() && comparison.wrong == 0);
//! # Ok::<(), xesim::tensor::Error>(())
//! ```

mod comparison;
mod contraction;
mod element;
mod elementwise;
mod gemm;
mod kernels;
mod memory;
mod narrow_gemm;
mod plan;
mod prefetch;
mod stage;
mod view;

pub use comparison::{Comparison, Mismatch};
pub use contraction::{Blas, Contraction, Identifier, Index, Operand, Role};
pub use element::{Scalar, Type};
pub use elementwise::{Elementwise, Operator};
pub use gemm::Gemm;
pub use kernels::{Launcher, sources};
pub use memory::Tensor;
pub use narrow_gemm::{NarrowGemm, NarrowType};
pub use plan::{Cure, Fault, Plan, Tile};
pub use stage::{Placement, Run};
pub use view::View;

use crate::Arch;
use crate::runtime::{self, AlignedBytes};

/// The most bytes that xesim allocates for one problem's tensors, or for its copies of them.
pub const MAX_BYTES: u64 = 4 << 30;

/// Why a view cannot be made, or an operation cannot be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A view, a formula or a request makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// Two tensors disagree about an index.
    #[error("index {index} has extent {} in {}, but {} in {}", .first.1, .first.0, .second.1, .second.0)]
    Extents {
        /// Its letter, or the number of its axis.
        index: String,
        /// A tensor's name, and its extent.
        first: (String, usize),
        /// The other's.
        second: (String, usize),
    },
    /// The tensors together have this many bytes, which is past [`MAX_BYTES`].
    #[error(
        "the tensors or their copies would take {:.1} GiB, and the limit is {} GiB",
        *.0 as f64 / f64::from(1 << 30),
        MAX_BYTES >> 30
    )]
    Memory(u64),
    /// The chip lacks the instructions that the operation's type needs.
    #[error("{0} has no DPAS for this type; cri and nvl-p have")]
    Chip(Arch),
    /// The launch failed.
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
}

fn invalid<T>(why: impl Into<String>) -> Result<T, Error> {
    Err(Error::Invalid(why.into()))
}

/// Zeroed memory of these sizes, within [`MAX_BYTES`].
fn allocate<const N: usize>(sizes: [usize; N]) -> Result<[AlignedBytes; N], Error> {
    let total = sizes.iter().sum::<usize>() as u64;
    if total > MAX_BYTES {
        return Err(Error::Memory(total));
    }
    let buffers = sizes.into_iter().map(|size| AlignedBytes::dense(size as u64));
    Ok(buffers.collect::<Result<Vec<_>, _>>()?.try_into().expect("there is one for each size"))
}
