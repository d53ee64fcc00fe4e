//! What launches found, located in their code and source: as rustc-like text, JSON, or a CI report.

mod context;
mod export;
mod finding;
mod merge;
mod place;
mod resident;
mod session;
mod sources;
mod summary;
mod text;

use std::time::Duration;

use serde::Serialize;

pub use context::{Frame, LaunchArgument, LaunchContext, get_current_test};
pub use export::{ReportFile, ReportFormat};
pub use finding::{Finding, Other, Site, Unsupported};
pub(crate) use merge::merge_launches;
pub use place::{Locate, Place};
pub use resident::Resident;
pub use session::{Changes, KernelTotals, Session, SessionFinding};
pub use sources::Sources;
pub use text::Style;

use crate::kernel_name::KernelName;
use crate::machine::{Outcome, Statistics};
use crate::suppression::Suppressions;
use crate::zebin::demangle;
use crate::{Arch, Severity};

/// The result of a launch. It serialises to what `--json` prints, and displays as plain text.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The kernel's name, as the binary has it.
    pub kernel: String,
    /// The chip.
    pub arch: Arch,
    /// One for each rule broken by each source line, except those that are suppressed.
    pub findings: Vec<Finding>,
    /// The findings that a suppression matches.
    pub suppressed: Vec<Finding>,
    /// Wall time spent executing, without loading or saving.
    pub kernel_seconds: f64,
    /// How much ran.
    pub statistics: Statistics,
    /// What the kernel printed.
    #[serde(rename = "printf")]
    pub output: String,
}

impl Report {
    /// The report of a kernel that has not run yet.
    pub fn new(kernel: &str, arch: Arch) -> Self {
        Self {
            kernel: kernel.into(),
            arch,
            findings: Vec::new(),
            suppressed: Vec::new(),
            kernel_seconds: 0.0,
            statistics: Statistics::default(),
            output: String::new(),
        }
    }

    /// Adds a dispatch that took `time`. A finding that repeats an earlier one adds to its count.
    pub fn add(&mut self, outcome: Outcome, time: Duration, locate: Locate<'_>) {
        self.kernel_seconds += time.as_secs_f64();
        self.statistics += outcome.statistics;
        let findings = outcome.findings.into_iter().map(|finding| Finding::new(finding, locate));
        self.merge_findings(findings);
    }

    pub(crate) fn merge_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        merge::merge_findings(&mut self.findings, findings.into_iter());
    }

    /// Attaches `launch` to every finding.
    pub fn set_launch(&mut self, launch: &LaunchContext) {
        self.findings.iter_mut().for_each(|finding| finding.launch = Some(launch.clone()));
    }

    /// Sets the host's call stack in the launch of every finding, innermost frame first.
    pub fn set_backtrace(&mut self, frames: &[Frame]) {
        let findings = self.findings.iter_mut().chain(&mut self.suppressed);
        findings.flat_map(|finding| &mut finding.launch).for_each(|launch| {
            launch.backtrace = frames.into();
        });
    }

    /// Copies the text of each finding's source line from `sources`.
    pub fn attach_sources(&mut self, sources: &Sources) {
        self.findings.iter_mut().for_each(|finding| finding.attach_sources(sources));
    }

    /// Moves the findings that any of `suppressions` matches to [`suppressed`](Self::suppressed).
    pub fn suppress(&mut self, suppressions: &Suppressions) {
        if self.findings.is_empty() {
            return;
        }
        let (kernel, archs) = (KernelName::new(&self.kernel), [self.arch]);
        self.suppressed.extend(self.findings.extract_if(.., |finding| {
            let subject = finding.to_subject(&kernel, &archs);
            let entry = suppressions.iter().find(|entry| entry.matches(&subject));
            finding.suppression_reason = entry.map(|entry| entry.reason().into());
            entry.is_some()
        }));
    }

    /// Whether any finding that is not suppressed is an error.
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// Whether any finding that is not suppressed can make the kernel's outputs wrong.
    pub fn has_unreliable_outputs(&self) -> bool {
        self.findings.iter().any(|finding| finding.affects_outputs)
    }
}
