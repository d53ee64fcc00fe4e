//! The options of a launch.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::Tier;
use crate::host::Simd;
use crate::kernel_name::KernelName;
use crate::suppression::Suppressions;
use crate::{Checks, RuleName};

/// How to run and what to check.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// The host's vector instructions. Results do not depend on it.
    pub simd: Simd,
    /// When kernels are compiled to host code. Results do not depend on it.
    pub tier: Tier,
    /// Host threads, or 0 for one on each core.
    pub threads: usize,
    /// The optional checks to make.
    pub checks: Checks,
    /// Adds [`Checks::ALL`] to `checks`.
    pub check_all: bool,
    /// If not empty, the optional checks apply only to the kernels that match one of these patterns.
    pub check_kernels: Vec<String>,
    /// The findings to suppress.
    pub allow: Suppressions,
    /// Rules whose warnings are errors. `allow` takes precedence.
    pub deny: Vec<RuleName>,
    /// Whether every warning is an error.
    pub deny_warnings: bool,
    /// The most instructions that one thread may run.
    pub step_limit: u64,
    /// Setting this ends the launch early, with what it has found so far.
    #[serde(skip)]
    pub cancel: Option<Arc<AtomicBool>>,
}

impl Options {
    /// Whether the `cancel` flag is set.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(|cancel| cancel.load(Ordering::Relaxed))
    }

    /// The options for the kernel called `symbol`, after `check_kernels` has been applied.
    pub fn select_for_kernel(&self, symbol: &str) -> Cow<'_, Self> {
        if self.check_kernels.is_empty() {
            return Cow::Borrowed(self);
        }
        let name = KernelName::new(symbol);
        if self.check_kernels.iter().any(|pattern| name.matches(pattern)) {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self { checks: Checks::NONE, check_all: false, ..self.clone() })
    }

    /// Whether `checks` or `check_all` selects `check`.
    #[inline]
    pub fn has_check(&self, check: Checks) -> bool {
        self.checks.contains(check) || self.check_all && Checks::ALL.contains(check)
    }

    #[inline]
    pub(super) fn checks_uninitialised(&self) -> bool {
        self.has_check(Checks::UNINITIALISED)
    }

    /// Whether a warning of `rule` is an error.
    pub fn is_denied(&self, rule: &str) -> bool {
        self.deny_warnings || self.deny.iter().any(|denied| denied.as_str() == rule)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            simd: Simd::best(),
            tier: Tier::default(),
            threads: 0,
            checks: Checks::NONE,
            check_all: false,
            check_kernels: Vec::new(),
            allow: Suppressions::default(),
            deny: Vec::new(),
            deny_warnings: false,
            step_limit: 1 << 32,
            cancel: None,
        }
    }
}
