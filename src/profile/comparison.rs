//! The differences between two profiles.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::text::format_seconds;
use super::{Counter, Counters, KernelProfile, Profile};
use crate::table::{Alignment, format_table, replace_control_characters};
use crate::zebin::demangle;

/// How a profile differs from an earlier one. It displays as text.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The totals of all kernels that differ, by counter.
    pub totals: BTreeMap<&'static str, Change<u64>>,
    /// The kernels that both have. If each has one kernel, those are compared whatever their names.
    pub kernels: Vec<KernelComparison>,
    /// The kernels that only the earlier one has.
    pub removed: Vec<String>,
    /// The kernels that only the later one has.
    pub added: Vec<String>,
}

/// A value in the two profiles.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change<T> {
    /// In the earlier one.
    pub before: T,
    /// In the later one.
    pub after: T,
}

/// How the profile of a kernel differs.
#[derive(Clone, Debug, Serialize)]
pub struct KernelComparison {
    /// The kernel and its chip, as `` `gemm` on bmg``.
    pub name: Change<String>,
    /// The counters that differ, with `launches`, `distinct_bytes` and `threads_per_core`.
    pub changes: BTreeMap<&'static str, Change<u64>>,
    /// The roofline's lower bound, if both are for one product.
    pub lower_bound_seconds: Option<Change<f64>>,
}

fn format_name(kernel: &KernelProfile) -> String {
    replace_control_characters(&format!("`{}` on {}", demangle(&kernel.kernel), kernel.arch))
}

fn list_counters(counters: &Counters) -> impl Iterator<Item = (&'static str, u64)> {
    Counter::list_all().map(|counter| (counter.get_name(), counters.get(counter)))
}

fn list_values(kernel: &KernelProfile) -> impl Iterator<Item = (&'static str, u64)> {
    list_counters(&kernel.totals).chain([
        ("launches", kernel.launches),
        ("distinct_bytes", kernel.distinct_bytes),
        ("threads_per_core", kernel.occupancy.threads_per_core.into()),
    ])
}

fn find_changes<I: Iterator<Item = (&'static str, u64)>>(
    before: I,
    after: I,
) -> BTreeMap<&'static str, Change<u64>> {
    let changes =
        before.zip(after).map(|((name, before), (_, after))| (name, Change { before, after }));
    changes.filter(|(_, change)| change.before != change.after).collect()
}

impl Comparison {
    /// Compares `after` with `before`.
    pub fn new(before: &Profile, after: &Profile) -> Self {
        let is_single = before.kernels.len() == 1 && after.kernels.len() == 1;
        let find_match = |kernel: &KernelProfile, profile: &Profile| {
            let is_match = |other: &KernelProfile| {
                (&other.kernel, other.arch) == (&kernel.kernel, kernel.arch)
            };
            profile.kernels.iter().position(|other| is_single || is_match(other))
        };
        let list_unmatched = |profile: &Profile, other| {
            profile
                .kernels
                .iter()
                .filter(|kernel| find_match(kernel, other).is_none())
                .map(format_name)
                .collect()
        };
        let kernels = before.kernels.iter().filter_map(|old| {
            let new = &after.kernels[find_match(old, after)?];
            let rooflines = old.roofline.as_ref().zip(new.roofline.as_ref());
            Some(KernelComparison {
                name: Change { before: format_name(old), after: format_name(new) },
                changes: find_changes(list_values(old), list_values(new)),
                lower_bound_seconds: (rooflines.filter(|(old, new)| old.product == new.product))
                    .map(|(old, new)| Change {
                        before: old.lower_bound_seconds,
                        after: new.lower_bound_seconds,
                    }),
            })
        });
        Self {
            totals: find_changes(list_counters(&before.totals), list_counters(&after.totals)),
            kernels: kernels.collect(),
            removed: list_unmatched(before, after),
            added: list_unmatched(after, before),
        }
    }
}

fn format_ratio(before: f64, after: f64) -> String {
    if before == 0.0 { "new".into() } else { format!("{:+.1}%", 100.0 * (after / before - 1.0)) }
}

impl fmt::Display for KernelComparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Change { before, after } = &self.name;
        let title =
            if before == after { before.clone() } else { format!("{before}, then {after}") };
        if self.changes.is_empty() {
            return writeln!(f, "{title}: no count differs");
        }
        let mut table = vec![["counter", "before", "after", "change"].map(String::from).into()];
        table.extend(self.changes.iter().map(|(&name, &Change { before, after })| {
            vec![
                name.into(),
                before.to_string(),
                after.to_string(),
                format_ratio(before as f64, after as f64),
            ]
        }));
        let bound = self
            .lower_bound_seconds
            .filter(|bound| format_seconds(bound.before) != format_seconds(bound.after));
        table.extend(bound.map(|Change { before, after }| {
            vec![
                "roofline bound".into(),
                format_seconds(before),
                format_seconds(after),
                format_ratio(before, after),
            ]
        }));
        let get_alignment = |index| if index == 0 { Alignment::Left } else { Alignment::Right };
        write!(f, "{title}\n{}", format_table(&table, get_alignment))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.kernels.iter().map(ToString::to_string)).join("\n"))?;
        self.removed
            .iter()
            .try_for_each(|name| writeln!(f, "only in the first profile: {name}"))?;
        self.added.iter().try_for_each(|name| writeln!(f, "only in the second profile: {name}"))
    }
}
