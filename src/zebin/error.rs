//! The errors of parsing a kernel binary and selecting a kernel.

use super::name::{format_kernels, join_names};
use crate::Arch;

/// Why some bytes are not a usable kernel binary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another kind of file.
    #[error("not a zebin: {0}")]
    Foreign(String),
    /// The file ends before its contents do.
    #[error("the binary is truncated: it has {actual} bytes, and needs at least {needed}")]
    Truncated {
        /// The file's length.
        actual: u64,
        /// The length that its headers imply.
        needed: u64,
    },
    /// The file violates the format.
    #[error("malformed zebin: {0}")]
    Malformed(String),
    /// The code is for a chip that xesim does not model.
    #[error("the binary is for {0}; xesim runs code for PVC, Xe2, Xe3 and Xe3p")]
    OtherChip(String),
    /// The file has no code for the requested chip, or it has several and none was requested.
    #[error("the binary holds code for {}; {}", join_names(held), match wanted {
        Some(arch) => format!("{arch} was asked for"),
        None => "name one with --arch".into(),
    })]
    Choice {
        /// The chips in the file.
        held: Vec<Arch>,
        /// The requested chip.
        wanted: Option<Arch>,
    },
    /// The file exceeds [`MAX_BINARY_BYTES`](super::MAX_BINARY_BYTES).
    #[error("the binary is larger than the limit of 1 GiB")]
    TooLarge,
    /// No kernel has the requested name, or there are several and none was requested.
    #[error("{}", match wanted {
        _ if held.is_empty() => "the binary has no kernel".into(),
        Some(name) => format!("no kernel is named `{name}`; the binary has{}", format_kernels(held)),
        None => format!("name a kernel with --kernel; the binary has{}", format_kernels(held)),
    })]
    NoKernel {
        /// The kernels in the file.
        held: Vec<String>,
        /// The requested name.
        wanted: Option<String>,
    },
    /// Several C++ kernels have the pattern in their names.
    #[error("`{pattern}` matches {} kernels{}", matches.len(), format_kernels(matches))]
    AmbiguousKernel {
        /// The requested substring of a name.
        pattern: String,
        /// The kernels' symbols.
        matches: Vec<String>,
    },
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
