//! The lines that end a session.

use std::collections::BTreeMap;

use super::text::{format_count, join_archs};
use super::{KernelTotals, Session, SessionFinding, demangle};
use crate::kernel_name::KernelName;

impl Session {
    /// Counts the suppressed findings by rule, and lists the entries that match nothing. Empty if
    /// there are neither.
    pub fn format_suppression_summary(&self) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        self.suppressed().for_each(|each| *counts.entry(each.finding.rule).or_default() += 1);
        let mut text = String::new();
        if !counts.is_empty() {
            let total = format_count(counts.values().sum(), "finding");
            let rules =
                Vec::from_iter(counts.iter().map(|(rule, count)| format!("{count} {rule}")));
            text += &format!("note: {total} suppressed: {}\n", rules.join(", "));
        }
        let unused = self.list_unused_suppressions();
        if !unused.is_empty() {
            text +=
                &format!("note: {} matched nothing:\n", format_count(unused.len(), "suppression"));
            text.extend(unused.iter().map(|entry| format!("  {entry}\n")));
        }
        text
    }

    /// A table of launches, simulation time and findings by kernel, slowest first.
    pub fn format_kernel_summary(&self) -> String {
        let mut counts = BTreeMap::<_, [usize; 2]>::new();
        for each in self.all_findings() {
            for &arch in &each.archs {
                counts.entry((&each.kernel, arch)).or_default()
                    [usize::from(each.is_suppressed())] += 1;
            }
        }
        let mut kernels = Vec::from_iter(self.kernels());
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let rows = kernels.into_iter().map(|KernelTotals { kernel, arch, launches, seconds }| {
            let [found, suppressed] = counts.get(&(kernel, *arch)).copied().unwrap_or_default();
            let kernel = demangle(kernel);
            format!("{launches:>8} {seconds:>9.3} {found:>9} {suppressed:>11}  {arch}   {kernel}\n")
        });
        "launches   seconds  findings  suppressed  chip  kernel\n".to_owned()
            + &String::from_iter(rows)
    }

    /// A line for each finding that is not suppressed, with the chips that have it.
    pub fn format_finding_list(&self) -> String {
        let lines =
            self.findings().map(|SessionFinding { demangled_kernel, archs, finding, .. }| {
                let location =
                    finding.get_source().map(|at| format!(" at {}:{}", at.file.display(), at.line));
                let (severity, rule, location) =
                    (finding.severity, finding.rule, location.unwrap_or_default());
                format!(
                    "  {severity}[{rule}] in `{demangled_kernel}`{location} on {}\n",
                    join_archs(archs)
                )
            });
        lines.collect()
    }

    /// Whether a kernel that `pattern` matches has been launched.
    pub fn has_launched(&self, pattern: &str) -> bool {
        self.kernels().any(|totals| KernelName::new(&totals.kernel).matches(pattern))
    }
}
