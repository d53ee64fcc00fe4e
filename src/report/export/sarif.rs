//! SARIF 2.1.0: a result for each finding.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::annotation::FileLocation;
use crate::block::Rule;
use crate::report::{Session, SessionFinding};

const SCHEMA_URI: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(super) fn export(session: &Session, root: &Path) -> String {
    let rules: BTreeSet<_> = session.all_findings().iter().map(|each| each.finding.rule).collect();
    let rules = rules.into_iter().map(|name| {
        let summary = name.parse().map_or(name, Rule::summary);
        json!({ "id": name, "shortDescription": create_message(summary) })
    });
    let notifications = (session.incomplete_reasons().iter())
        .map(|reason| json!({ "level": "error", "message": create_message(reason) }));
    let results = session.all_findings().iter().map(|each| create_result(each, root));
    let log = json!({
        "$schema": SCHEMA_URI,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "xesim",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules),
            } },
            "invocations": [{
                "executionSuccessful": session.incomplete_reasons().is_empty(),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "columnKind": "utf16CodeUnits",
            "results": Vec::from_iter(results),
        }],
    });
    format!("{log:#}\n")
}

fn create_result(each: &SessionFinding, root: &Path) -> Value {
    let SessionFinding { kernel, demangled_kernel, archs, tests, finding } = each;
    let mut location = json!({ "logicalLocations": [{
        "kind": "function",
        "fullyQualifiedName": demangled_kernel,
        "decoratedName": kernel,
    }] });
    if let Some(FileLocation { path, line, column }) = each.locate_file(root) {
        let scheme = if path.is_absolute() { "file://" } else { "" };
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATH);
        location["physicalLocation"] = json!({
            "artifactLocation": { "uri": format!("{scheme}{path}") },
            "region": { "startLine": line, "startColumn": column.unwrap_or(1) },
        });
    }
    let lines = [each.format_title()].into_iter();
    let lines = lines.chain(each.format_tests().map(|tests| format!("test: {tests}")));
    let lines = lines.chain(finding.help.iter().map(|help| format!("help: {help}")));
    let suppressions = (finding.suppression_reason.iter())
        .map(|reason| json!({ "kind": "external", "justification": reason }));
    json!({
        "ruleId": finding.rule,
        // A reader that ignores `suppressions` must not fail the run.
        "level": if each.is_suppressed() { "note".into() } else { finding.severity.to_string() },
        "message": create_message(&Vec::from_iter(lines).join("\n")),
        "locations": [location],
        "occurrenceCount": finding.count,
        "suppressions": Vec::from_iter(suppressions),
        "properties": { "archs": archs, "tests": tests },
    })
}

/// A message in which no text is a placeholder, `{0}`, or an embedded link, `[text](uri)`.
fn create_message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}
