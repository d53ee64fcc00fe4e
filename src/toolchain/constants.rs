//! The names and limits that both the toolchain's code and its error messages use.

/// The oldest accepted release of Intel's compute runtime, as year and week.
pub(super) const MIN_RELEASE: (u32, u32) = (25, 18);
/// The environment variable that overrides the compiler's timeout, in seconds.
pub(super) const TIMEOUT_VARIABLE: &str = "XESIM_COMPILE_SECONDS";
/// The file name of the library that `xesim exec` preloads.
pub const LIBRARY: &str = "libxesim_node.so";
