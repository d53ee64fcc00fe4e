//! What a launch gives back.

use std::ops::AddAssign;

use serde::Serialize;

use super::finding::Finding;
use super::site::Site;
use super::unsupported::Feature;

/// What a launch did.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// In the order of the code.
    pub findings: Vec<Finding>,
    /// How much ran.
    pub statistics: Statistics,
}

/// Counts of what ran.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize)]
#[allow(missing_docs)]
pub struct Statistics {
    pub groups: u64,
    pub threads: u64,
    pub instructions: u64,
    pub block_loads: u64,
    pub block_stores: u64,
    pub block_prefetches: u64,
    pub dpas: u64,
    /// The part of `instructions` that ran as generated code. It depends on the host and on
    /// timing, so JSON and comparisons leave it out.
    #[serde(skip)]
    pub compiled_instructions: u64,
    /// The segments that generated code left to the interpreter, because a guard failed. Also left out.
    #[serde(skip)]
    pub guard_failures: u64,
}

impl PartialEq for Statistics {
    fn eq(&self, other: &Self) -> bool {
        let get_counts = |each: &Self| {
            [
                each.groups,
                each.threads,
                each.instructions,
                each.block_loads,
                each.block_stores,
                each.block_prefetches,
                each.dpas,
            ]
        };
        get_counts(self) == get_counts(other)
    }
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.groups += other.groups;
        self.threads += other.threads;
        self.instructions += other.instructions;
        self.block_loads += other.block_loads;
        self.block_stores += other.block_stores;
        self.block_prefetches += other.block_prefetches;
        self.dpas += other.dpas;
        self.guard_failures += other.guard_failures;
        self.compiled_instructions += other.compiled_instructions;
    }
}

/// A thread reached something that the simulator does not model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("xesim does not model {what}")]
pub struct Unsupported {
    /// Where.
    pub site: Site,
    /// What it is.
    pub what: Feature,
}
