//! The choice between the interpreter and generated code.

use serde::{Deserialize, Serialize};

use super::outcome::Statistics;
use crate::host::{Level, Simd};

/// When a kernel is compiled to host code.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Tier {
    /// Once it has run long enough to repay the compilation.
    #[default]
    Auto,
    /// Never.
    Interpreter,
    /// At its first launch.
    Compiled,
}

#[doc(hidden)]
impl Tier {
    /// For tests: the interpreter and generated code, at each SIMD level of this host that has them.
    pub fn list_executors() -> impl Iterator<Item = (Self, Simd)> {
        let compiled = Simd::available().filter(|simd| simd.level() > Level::Portable);
        let interpreted = Simd::available().map(|simd| (Self::Interpreter, simd));
        interpreted.chain(compiled.map(|simd| (Self::Compiled, simd)))
    }

    /// For tests: whether a launch ran in this tier.
    pub fn has_run(self, statistics: &Statistics) -> bool {
        let has_entered_code = statistics.compiled_instructions + statistics.guard_failures > 0;
        self == Self::Auto || has_entered_code == (self == Self::Compiled)
    }
}
