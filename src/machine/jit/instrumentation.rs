//! What generated code does for the checks that only some launches need. Each combination has its own code.

use crate::machine::analysis::TermSetId;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Instrumentation {
    /// It holds each local address to the argument that its tag names.
    pub has_local_tags: bool,
    /// It leaves a segment that would use undefined data to the interpreter, and otherwise marks the
    /// results as defined. It also logs its stores to global memory.
    pub checks_definedness: bool,
    /// It leaves to the interpreter a store in which lanes may add to one counter.
    pub checks_increments: bool,
    /// It leaves every message and branch to the run loop, which emits their events.
    pub exits_at_actions: bool,
    /// It logs the end of each basic block.
    pub logs_path: bool,
    /// It logs fences, and accesses to global and local memory.
    pub logs_accesses: bool,
    /// But not those whose addresses have one of these sets of terms.
    pub unlogged_terms: TermSets,
}

/// A set of the lowest values of [`TermSetId`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TermSets(u128);

impl TermSets {
    #[inline(always)]
    pub fn contains(self, terms: TermSetId) -> bool {
        self.0.unbounded_shr(terms.into()) & 1 != 0
    }
}

impl FromIterator<TermSetId> for TermSets {
    fn from_iter<I: IntoIterator<Item = TermSetId>>(ids: I) -> Self {
        Self(ids.into_iter().fold(0, |bits, id| bits | 1u128.unbounded_shl(id.into())))
    }
}

impl Instrumentation {
    #[inline(always)]
    pub fn has_log(&self) -> bool {
        self.checks_definedness || self.logs_path || self.logs_accesses
    }
}
