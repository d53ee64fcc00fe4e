//! GitHub Actions' workflow commands: one line for each annotation.

use std::path::Path;

use crate::report::{Session, Style};

pub(super) fn export(session: &Session, root: &Path) -> String {
    let mut text = String::new();
    for each in session.findings() {
        let title = format!("xesim: {} in {}", each.finding.rule, each.demangled_kernel);
        let mut properties = format!("title={}", escape_property(&title));
        if let Some(location) = each.locate_file(root) {
            let path = escape_property(&location.path.to_string_lossy());
            properties += &format!(",file={path},line={}", location.line);
            properties.extend(location.column.map(|column| format!(",col={column}")));
        }
        let message = escape_message(each.render(true, Style::Plain).trim_end());
        text += &format!("::{} {properties}::{message}\n", each.finding.severity);
    }
    for reason in session.incomplete_reasons() {
        text += &format!("::error title=xesim::{}\n", escape_message(reason));
    }
    for line in session.format_suppression_summary().split("note: ").skip(1) {
        text += &format!("::notice title=xesim::{}\n", escape_message(line.trim_end()));
    }
    text
}

fn escape_message(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}
