//! The merged results of many launches, on any number of chips.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize, Serializer};

use super::merge::Key;
use super::{Finding, Report, demangle};
use crate::kernel_name::KernelName;
use crate::suppression::{Suppression, Suppressions};
use crate::{Arch, Severity};

/// Collects [`Report`]s for a summary, report files and a baseline of suppressions.
#[derive(Default)]
pub struct Session {
    suppressions: Suppressions,
    kernels: BTreeMap<(String, Arch), KernelTotals>,
    findings: Vec<SessionFinding>,
    /// The index in `findings` for a kernel, a key, and whether the finding is suppressed.
    indices: HashMap<(String, Key, bool), usize>,
    incomplete_reasons: Vec<String>,
}

/// The launches of one kernel on one chip.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KernelTotals {
    /// The kernel's name, as the binary has it.
    pub kernel: String,
    /// The chip.
    pub arch: Arch,
    /// How many times it was launched.
    pub launches: u64,
    /// The wall time of its simulation.
    pub seconds: f64,
}

/// A finding, merged over all launches of its kernel.
#[derive(Clone, Debug, Serialize)]
pub struct SessionFinding {
    /// The kernel's name, as the binary has it.
    pub kernel: String,
    /// The kernel's C++ name, or `kernel` again.
    pub demangled_kernel: String,
    /// The chips on which it occurred.
    pub archs: BTreeSet<Arch>,
    /// The tests in which it occurred.
    pub tests: BTreeSet<String>,
    /// The finding of one launch, with the count of all.
    #[serde(flatten)]
    pub finding: Finding,
}

/// What a launch changed in a [`Session`], apart from suppressed findings.
#[derive(Default)]
pub struct Changes {
    /// The findings that no earlier launch had.
    pub new: Vec<Finding>,
    /// Repeated findings that supersede the earlier ones, as a farther overrun does.
    pub superseding: Vec<Finding>,
}

/// The totals, and each finding with its kernel, chips and tests.
type Snapshot = (Vec<KernelTotals>, Vec<(String, BTreeSet<Arch>, BTreeSet<String>, Finding)>);

impl SessionFinding {
    fn new(kernel: &str, archs: BTreeSet<Arch>, tests: BTreeSet<String>, finding: Finding) -> Self {
        let demangled_kernel = demangle(kernel).into();
        Self { kernel: kernel.into(), demangled_kernel, archs, tests, finding }
    }

    /// Whether a suppression matches it.
    pub fn is_suppressed(&self) -> bool {
        self.finding.suppression_reason.is_some()
    }

    /// Whether it fails the run.
    pub fn is_failure(&self) -> bool {
        self.finding.severity == Severity::Error && !self.is_suppressed()
    }
}

impl Session {
    /// A session that reports which of `suppressions` match nothing. Launches apply them.
    pub fn new(suppressions: Suppressions) -> Self {
        Self { suppressions, ..Self::default() }
    }

    /// The entries that it was created with.
    pub fn suppressions(&self) -> &Suppressions {
        &self.suppressions
    }

    /// Adds one launch and its findings.
    pub fn add_report(&mut self, report: &Report) -> Changes {
        let (kernel, arch, seconds) = (report.kernel.clone(), report.arch, report.kernel_seconds);
        self.add_launches(KernelTotals { kernel, arch, launches: 1, seconds });
        self.add_findings(report, None)
    }

    /// Adds launches without their findings.
    pub fn add_launches(&mut self, totals: KernelTotals) {
        let KernelTotals { launches, seconds, .. } = totals;
        let known = self.kernels.entry((totals.kernel.clone(), totals.arch));
        let known = known.or_insert(KernelTotals { launches: 0, seconds: 0.0, ..totals });
        known.launches += launches;
        known.seconds += seconds;
    }

    /// Adds findings without counting a launch. `test` is for those that name no test themselves.
    pub fn add_findings(&mut self, report: &Report, test: Option<&str>) -> Changes {
        let mut changes = Changes::default();
        for finding in report.findings.iter().chain(&report.suppressed) {
            let own_test = finding.launch.as_ref().and_then(|launch| launch.test.as_deref());
            let tests = own_test.or(test).map(String::from).into_iter().collect();
            let archs = [report.arch].into();
            self.merge(
                SessionFinding::new(&report.kernel, archs, tests, finding.clone()),
                &mut changes,
            );
        }
        changes
    }

    fn merge(&mut self, added: SessionFinding, changes: &mut Changes) {
        let key = (added.kernel.clone(), added.finding.get_key(), added.is_suppressed());
        let index = *self.indices.entry(key).or_insert(self.findings.len());
        let unsuppressed = (!added.is_suppressed()).then_some(&added.finding);
        match self.findings.get_mut(index) {
            Some(known) => {
                if known.finding.merge_launch(&added.finding) {
                    changes.superseding.extend(unsuppressed.cloned());
                }
                known.archs.extend(added.archs);
                known.tests.extend(added.tests);
            }
            None => {
                changes.new.extend(unsuppressed.cloned());
                self.findings.push(added);
            }
        }
    }

    /// Records why the run checked less than it should have. Report files show it as an error.
    pub fn mark_incomplete(&mut self, reason: String) {
        if !self.incomplete_reasons.contains(&reason) {
            self.incomplete_reasons.push(reason);
        }
    }

    /// What [`mark_incomplete`](Self::mark_incomplete) has recorded.
    pub fn incomplete_reasons(&self) -> &[String] {
        &self.incomplete_reasons
    }

    /// Its launches and findings, for [`merge_snapshot`](Self::merge_snapshot) in another process.
    pub fn take_snapshot(&self) -> serde_json::Result<String> {
        let findings = self.findings.iter().map(|f| (&f.kernel, &f.archs, &f.tests, &f.finding));
        serde_json::to_string(&(Vec::from_iter(self.kernels()), Vec::from_iter(findings)))
    }

    /// Adds the launches and findings of another session.
    pub fn merge_snapshot(&mut self, snapshot: &str) -> serde_json::Result<()> {
        let (kernels, findings): Snapshot = serde_json::from_str(snapshot)?;
        kernels.into_iter().for_each(|totals| self.add_launches(totals));
        for (kernel, archs, tests, finding) in findings {
            self.merge(
                SessionFinding::new(&kernel, archs, tests, finding),
                &mut Changes::default(),
            );
        }
        Ok(())
    }

    /// The launches, by kernel and chip.
    pub fn kernels(&self) -> impl Iterator<Item = &KernelTotals> {
        self.kernels.values()
    }

    /// Every finding, suppressed or not, in the order of first occurrence.
    pub fn all_findings(&self) -> &[SessionFinding] {
        &self.findings
    }

    /// The findings that are not suppressed.
    pub fn findings(&self) -> impl Iterator<Item = &SessionFinding> {
        self.findings.iter().filter(|finding| !finding.is_suppressed())
    }

    /// The findings that are suppressed.
    pub fn suppressed(&self) -> impl Iterator<Item = &SessionFinding> {
        self.findings.iter().filter(|finding| finding.is_suppressed())
    }

    /// Whether any finding that is not suppressed is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(SessionFinding::is_failure)
    }

    /// Whether there is nothing to report: no launch, finding or reason for incompleteness.
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.findings.is_empty() && self.incomplete_reasons.is_empty()
    }

    /// The chips that have launches or findings.
    pub fn list_archs(&self) -> Vec<Arch> {
        let of_findings = self.findings.iter().flat_map(|finding| finding.archs.iter().copied());
        let archs = self.kernels().map(|totals| totals.arch).chain(of_findings);
        Vec::from_iter(BTreeSet::from_iter(archs))
    }

    /// The entries that apply to a chip that ran, and match no finding.
    pub fn list_unused_suppressions(&self) -> Vec<&Suppression> {
        let archs = self.list_archs();
        let mut unused = Vec::from_iter(self.suppressions.iter().filter(|e| e.covers_any(&archs)));
        for SessionFinding { kernel, archs, finding, .. } in self.suppressed() {
            let (kernel, archs) = (KernelName::new(kernel), Vec::from_iter(archs.iter().copied()));
            let subject = finding.to_subject(&kernel, &archs);
            unused.retain(|entry| !entry.matches(&subject));
        }
        unused
    }

    /// Entries for the findings that are not suppressed, in an order that a rerun keeps.
    pub fn generate_suppressions(&self) -> Suppressions {
        // Kernels that differ only in a hash, and equal lines of one kernel, share an entry.
        let mut groups = BTreeMap::<_, (&SessionFinding, BTreeSet<Arch>)>::new();
        for each in self.findings() {
            let kernel = KernelName::new(&each.kernel);
            let entry =
                Suppression::generate(&each.finding.to_subject(&kernel, &[]), String::new());
            let key = Suppressions::from_iter(entry).to_toml();
            groups.entry(key).or_insert((each, BTreeSet::new())).1.extend(&each.archs);
        }
        let entries = groups.into_values().filter_map(|(each, archs)| {
            let (kernel, archs) = (KernelName::new(&each.kernel), Vec::from_iter(archs));
            let reason = format!("baseline: {}", each.finding.message);
            Suppression::generate(&each.finding.to_subject(&kernel, &archs), reason)
        });
        entries.collect()
    }
}

/// The keys that `xesim exec --findings` and a `--json` run on several chips have in common.
impl Serialize for Session {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            archs: Vec<Arch>,
            findings: Vec<&'a SessionFinding>,
            suppressed: Vec<&'a SessionFinding>,
            unused_suppressions: Vec<String>,
            kernel_summary: Vec<&'a KernelTotals>,
        }
        let unused = self.list_unused_suppressions();
        let fields = Fields {
            archs: self.list_archs(),
            findings: self.findings().collect(),
            suppressed: self.suppressed().collect(),
            unused_suppressions: unused.iter().map(ToString::to_string).collect(),
            kernel_summary: self.kernels().collect(),
        };
        fields.serialize(serializer)
    }
}
