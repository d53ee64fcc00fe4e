//! The errors of finding and running Intel's tools.

use std::io;
use std::path::PathBuf;

use super::constants::{LIBRARY, MIN_RELEASE, TIMEOUT_VARIABLE};

const TOOLCHAIN_HINT: &str =
    "run `xesim toolchain install` (tools/intel-toolchain in a checkout), which needs no root";
const LIBRARY_HINT: &str =
    "run tools/install from xesim's repository, or install its Python package";

/// Why a tool cannot be used, or a kernel cannot be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tool was not found.
    #[error("Intel's {0} was not found: {TOOLCHAIN_HINT}")]
    Missing(&'static str),
    /// The only compiler predates the chips and builtins that xesim models.
    #[error(
        "{path} is ocloc {version}, and xesim needs {year}.{week} or later (Debian 12's 22.43 has \
         no Xe2 and silently drops 2D block stores): {TOOLCHAIN_HINT}",
        year = MIN_RELEASE.0,
        week = MIN_RELEASE.1
    )]
    TooOld {
        /// The compiler.
        path: PathBuf,
        /// The version that it reports.
        version: String,
    },
    /// The library that `xesim exec` preloads is not installed.
    #[error("{} was not found, and `cargo install` cannot carry it: {LIBRARY_HINT}", LIBRARY)]
    NoLibrary,
    /// That library is from another release.
    #[error("{path} is from xesim {version}, and this is {}: {LIBRARY_HINT}", env!("CARGO_PKG_VERSION"))]
    OtherLibrary {
        /// The library.
        path: PathBuf,
        /// Its version.
        version: String,
    },
    /// The compiler rejected the kernel.
    #[error("cannot compile {path}\n{log}")]
    Rejected {
        /// The source file.
        path: PathBuf,
        /// The compiler's diagnostics.
        log: String,
    },
    /// The compiler exceeded its timeout.
    #[error(
        "the compiler was stopped after {seconds} s on {path}; {} sets that limit",
        TIMEOUT_VARIABLE
    )]
    TooSlow {
        /// The source file.
        path: PathBuf,
        /// The timeout.
        seconds: u64,
    },
    /// The timeout is not a number.
    #[error("{}: {}", TIMEOUT_VARIABLE, .0)]
    Limit(crate::NumberError),
    /// A file could not be read, or a tool not started.
    #[error("{path}: {cause}")]
    Io {
        /// The file or tool.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
}

impl Error {
    pub(super) fn wrap_io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}
