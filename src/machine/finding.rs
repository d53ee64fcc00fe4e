//! Faults with their places, one finding for each instruction and rule.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::fault::Fault;
use super::site::Site;

/// A fault, as it first happened in the first thread that has it; of overruns, the farthest.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Where.
    pub site: Site,
    /// How many times that instruction broke that rule.
    pub count: u64,
    /// What.
    pub fault: Fault,
}

/// Findings in an order that does not depend on how groups were scheduled.
#[derive(Default)]
pub struct Findings(BTreeMap<Key, (Extent, Finding)>);

/// How far an occurrence reaches into its allocation; 0 for a fault that is not an overrun.
type Extent = u64;

/// An instruction, a rule, and the class of the violation.
type Key = (u64, &'static str, ViolationClass);

/// The ways to break one rule that are counted apart, so that a milder one hides no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ViolationClass {
    Warning,
    /// An error by the published rules that has a [`Tolerance`](crate::block::Tolerance).
    Tolerated,
    Error,
}

impl Findings {
    /// Counts an occurrence. `fault` is called only if it is the earliest so far.
    pub fn add(&mut self, site: Site, rule: &'static str, fault: impl FnOnce() -> Fault) {
        self.add_as(site, rule, ViolationClass::Error, 0, fault);
    }

    /// The same, for a rule that one instruction can break both as an error and as a warning. An
    /// occurrence with a larger `extent` replaces an earlier one.
    pub(super) fn add_as(
        &mut self,
        site: Site,
        rule: &'static str,
        class: ViolationClass,
        extent: Extent,
        fault: impl FnOnce() -> Fault,
    ) {
        self.add_occurrences((site.address, rule, class), site, extent, 1, fault);
    }

    fn add_occurrences(
        &mut self,
        key: Key,
        site: Site,
        extent: Extent,
        count: u64,
        fault: impl FnOnce() -> Fault,
    ) {
        match self.0.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert((extent, Finding { site, count, fault: fault() }));
            }
            Entry::Occupied(entry) => {
                let (known_extent, finding) = entry.into_mut();
                finding.count += count;
                let known_order = (Reverse(*known_extent), finding.site.start_order());
                if (Reverse(extent), site.start_order()) < known_order {
                    (*known_extent, finding.site, finding.fault) = (extent, site, fault());
                }
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (key, (extent, Finding { site, count, fault })) in other.0 {
            self.add_occurrences(key, site, extent, count, || fault);
        }
    }

    pub(super) fn into_sorted(self) -> Vec<Finding> {
        self.0.into_values().map(|(_, finding)| finding).collect()
    }
}
