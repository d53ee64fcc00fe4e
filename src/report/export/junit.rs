//! JUnit XML: a test case for each test that has findings, and one for each remaining kernel.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::report::{Session, SessionFinding, Style, demangle};

/// The class of a case that is a kernel, and not a test.
const KERNEL_CLASS: &str = "kernel";

/// The findings of each case, by its class and name.
type Cases<'a> = BTreeMap<(&'a str, Cow<'a, str>), Vec<&'a SessionFinding>>;
type XmlWriter = Writer<Vec<u8>>;

pub(super) fn export(session: &Session) -> String {
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    write_suite(&mut writer, session).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n"
}

fn list_cases(session: &Session) -> Cases<'_> {
    let mut cases = Cases::new();
    for each in session.all_findings() {
        let tests = each.tests.iter().map(|test| split_test_name(test));
        let kernel = each.tests.is_empty().then_some((KERNEL_CLASS, &*each.demangled_kernel));
        for (class, name) in tests.chain(kernel) {
            cases.entry((class, name.into())).or_default().push(each);
        }
    }
    let faulty: HashSet<_> = session.all_findings().iter().map(|each| &each.kernel).collect();
    for totals in session.kernels().filter(|totals| !faulty.contains(&totals.kernel)) {
        cases.entry((KERNEL_CLASS, demangle(&totals.kernel))).or_default();
    }
    cases
}

/// The class and the name in `file.py::Class::test[parameters]`.
fn split_test_name(test: &str) -> (&str, &str) {
    match test[..test.find('[').unwrap_or(test.len())].rfind("::") {
        Some(index) => (&test[..index], &test[index + 2..]),
        None => ("test", test),
    }
}

fn write_suite(writer: &mut XmlWriter, session: &Session) -> io::Result<()> {
    let (cases, reasons) = (list_cases(session), session.incomplete_reasons());
    let failed = cases.values().filter(|findings| findings.iter().any(|each| each.is_failure()));
    let seconds = session.kernels().fold(0.0, |sum, totals| sum + totals.seconds);
    let totals = [
        ("name", "xesim".to_owned()),
        ("tests", (cases.len() + reasons.len()).to_string()),
        ("failures", failed.count().to_string()),
        ("errors", reasons.len().to_string()),
        ("time", format!("{seconds:.3}")),
    ];
    let totals = totals.each_ref().map(|(key, value)| (*key, value.as_str()));
    let write_cases = |writer: &mut XmlWriter| {
        for ((class, name), findings) in &cases {
            (writer.create_element("testcase"))
                .with_attributes([("classname", &*sanitize(class)), ("name", &*sanitize(name))])
                .write_inner_content(|writer| write_findings(writer, findings))?;
        }
        for reason in reasons.iter().map(|reason| sanitize(reason)) {
            (writer.create_element("testcase"))
                .with_attributes([("classname", "incomplete"), ("name", &*reason)])
                .write_inner_content(|writer| {
                    let error = writer.create_element("error");
                    error.with_attribute(("message", &*reason)).write_empty().map(drop)
                })?;
        }
        Ok(())
    };
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let suites = writer.create_element("testsuites").with_attributes(totals);
    suites.write_inner_content(|writer| {
        let suite = writer.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(write_cases).map(drop)
    })?;
    Ok(())
}

/// Errors are the case's failure. Warnings and suppressed findings are its output.
fn write_findings(writer: &mut XmlWriter, findings: &[&SessionFinding]) -> io::Result<()> {
    let (failures, others): (Vec<_>, Vec<_>) = findings.iter().partition(|each| each.is_failure());
    let render = |findings: &[&SessionFinding]| {
        let texts = findings.iter().map(|each| each.render(true, Style::Plain));
        sanitize(&Vec::from_iter(texts).join("\n"))
    };
    if let Some(first) = failures.first().copied() {
        let first: &SessionFinding = first;
        (writer.create_element("failure"))
            .with_attribute(("type", first.finding.rule))
            .with_attribute(("message", &*sanitize(&first.format_title())))
            .write_text_content(BytesText::new(&render(&failures)))?;
    }
    if !others.is_empty() {
        writer.create_element("system-out").write_text_content(BytesText::new(&render(&others)))?;
    }
    Ok(())
}

/// Replaces the characters that XML 1.0 cannot hold, even escaped.
fn sanitize(text: &str) -> String {
    let is_illegal = |c: char| {
        c.is_ascii_control() && !matches!(c, '\t' | '\n') || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_illegal, "\u{fffd}")
}
