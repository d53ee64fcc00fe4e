//! The errors of reading kernels from an executable or shared library.

use std::io;

use crate::{Arch, toolchain, zebin};

/// Why no kernel can be extracted from a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file exceeds [`MAX_HOST_BINARY_BYTES`](super::MAX_HOST_BINARY_BYTES).
    #[error("the executable or library is larger than the limit of 8 GiB")]
    TooLarge,
    /// The file is not linked.
    #[error("it is an object file for the host's CPU; link it into an executable or library")]
    ObjectFile,
    /// The file violates the ELF format or the SYCL runtime's.
    #[error("malformed executable or library: {0}")]
    Malformed(String),
    /// One device image is unusable.
    #[error("device image {index}: {cause}")]
    Image {
        /// The image's index in the file.
        index: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// The file has no SYCL kernel.
    #[error("it is a program or library for the host's CPU, with no SYCL kernel for an Intel GPU")]
    NoKernels,
    /// Compiler options were given for a kernel that is already compiled.
    #[error("build options apply only to SPIR-V, and the kernel is already compiled for {0}")]
    AlreadyCompiled(Arch),
    /// No kernel has the name, or it has no code for the architecture.
    #[error(transparent)]
    Binary(#[from] zebin::Error),
    /// The kernel's SPIR-V cannot be compiled.
    #[error(transparent)]
    Compiler(#[from] toolchain::Error),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
