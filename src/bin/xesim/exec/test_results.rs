//! Each test's own suppressions and findings, for the pytest plugin.

use std::collections::HashMap;

use xesim::report::{Report, Session, Style};
use xesim::suppression::{Suppression, Suppressions};

#[derive(Default)]
pub struct TestResults {
    suppressions: HashMap<String, Suppressions>,
    /// The findings that the plugin has not taken yet.
    pending: HashMap<String, Session>,
}

impl TestResults {
    /// `allow` has the form `RULE[@KERNEL]`. The plugin has already refused any other.
    pub fn set_suppressions(&mut self, test: String, allow: &[String]) {
        let entries = allow.iter().flat_map(|text| text.parse::<Suppression>());
        self.suppressions.insert(test, entries.collect());
    }

    /// Applies the test's suppressions to `report`, and keeps the findings that remain.
    pub fn add_report(&mut self, test: &str, report: &mut Report) {
        self.suppressions.get(test).into_iter().for_each(|entries| report.suppress(entries));
        if !report.findings.is_empty() {
            self.pending.entry(test.into()).or_default().add_findings(report, None);
        }
    }

    /// The test's findings since the last call, as JSON.
    pub fn take_findings(&mut self, test: &str) -> String {
        let session = self.pending.remove(test).unwrap_or_default();
        let (has_errors, text) = (session.has_errors(), session.render(Style::Plain));
        serde_json::json!({ "has_errors": has_errors, "text": text }).to_string()
    }
}
