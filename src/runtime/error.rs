//! The errors of loading a binary and launching a kernel.

use crate::{report, trace, zebin};

/// Why a kernel cannot be launched, or cannot run to completion.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The binary is unusable.
    #[error(transparent)]
    Binary(#[from] zebin::Error),
    /// The binary needs something that xesim does not model.
    #[error("{0}, which xesim does not model")]
    Feature(String),
    /// The binary refers to a symbol that it does not define.
    #[error("the binary uses `{0}` but does not define it; link it with the module that does")]
    Undefined(String),
    /// The arguments do not match the kernel's parameters.
    #[error("{0}")]
    Arguments(String),
    /// The grid is malformed, or is invalid for the kernel or the chip.
    #[error("{0}")]
    Grid(String),
    /// More memory is needed than the limit or the host allows.
    #[error("cannot allocate {0} bytes: the limit is 64 GiB, or what the host has")]
    Allocation(u64),
    /// The trace cannot be written.
    #[error(transparent)]
    Trace(#[from] trace::Error),
    /// The kernel reached an instruction that xesim does not model.
    #[error(transparent)]
    Unsupported(Box<report::Unsupported>),
}
