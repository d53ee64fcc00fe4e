//! Verdicts and findings, as text or as JSON.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstream::{AutoStream, ColorChoice};
use serde::Serialize;
use serde_json::Value;
use xesim::Severity;
use xesim::block::{Field, Rule, RuleSet, Violation};

use super::case::Case;
use super::explain;

/// Where a case came from.
pub struct Line<'a> {
    pub file: &'a str,
    pub number: usize,
    pub text: &'a str,
}

pub struct Output {
    out: BufWriter<AutoStream<StdoutLock<'static>>>,
    renderer: Renderer,
    json: bool,
    allowed: RuleSet,
    pub checked: u64,
    pub illegal: u64,
}

#[derive(Serialize)]
struct Record<'a> {
    id: &'a Value,
    verdict: &'static str,
    broken: BTreeSet<Field>,
    findings: Vec<Finding<'a>>,
}

#[derive(Serialize)]
struct Finding<'a> {
    message: String,
    #[serde(flatten)]
    violation: &'a Violation,
}

impl Output {
    pub fn new(json: bool, allowed: RuleSet) -> Self {
        let (out, renderer) = match AutoStream::choice(&io::stdout()) {
            ColorChoice::Never => (AutoStream::always_ansi(io::stdout().lock()), Renderer::plain()),
            choice => (AutoStream::new(io::stdout().lock(), choice), Renderer::styled()),
        };
        Self {
            out: BufWriter::with_capacity(1 << 16, out),
            renderer,
            json,
            allowed,
            checked: 0,
            illegal: 0,
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Checks a case from a file. In text, a clean one prints nothing.
    pub fn line(&mut self, case: &Case, line: &Line) -> io::Result<()> {
        self.check(case, Some(line))
    }

    /// Checks a lone case, and in text explains it first.
    pub fn explain(&mut self, case: &Case, lanes: usize) -> io::Result<()> {
        if self.json {
            return self.check(case, None);
        }
        explain::write(&mut self.out, case, lanes)?;
        self.check(case, None)?;
        match (self.illegal, case.arch) {
            (0, Some(arch)) => writeln!(self.out, "legal on {arch}"),
            (0, None) => writeln!(self.out, "legal on pvc, bmg, lnl and ptl"),
            (_, Some(arch)) => writeln!(self.out, "illegal on {arch}"),
            (_, None) => writeln!(self.out, "illegal"),
        }
    }

    pub fn summary(&mut self) -> io::Result<()> {
        let Self { checked, illegal, .. } = *self;
        if self.json {
            Ok(())
        } else {
            writeln!(self.out, "{checked} checked: {} legal, {illegal} illegal", checked - illegal)
        }
    }

    pub fn rules(&mut self) -> io::Result<()> {
        for rule in Rule::ALL {
            if self.json {
                self.json_line(&rule.describe())?;
            } else {
                writeln!(self.out, "{:22} {:8} {}", rule.name(), rule.severity(), rule.summary())?;
            }
        }
        Ok(())
    }

    fn check(&mut self, case: &Case, line: Option<&Line>) -> io::Result<()> {
        let violations = case.violations(self.allowed);
        let errors = violations.iter().filter(|violation| violation.severity == Severity::Error);
        let broken: BTreeSet<_> = errors.map(|violation| violation.field).collect();
        self.checked += 1;
        self.illegal += u64::from(!broken.is_empty());
        if self.json {
            let finding = |violation| Finding { violation, message: violation.to_string() };
            return self.json_line(&Record {
                id: case.id.as_ref().unwrap_or(&line.map(|line| line.number).into()),
                verdict: if broken.is_empty() { "legal" } else { "illegal" },
                broken,
                findings: violations.iter().map(finding).collect(),
            });
        }
        violations.iter().try_for_each(|violation| {
            writeln!(self.out, "{}\n", self.renderer.render(&[report(violation, case, line)]))
        })
    }

    fn json_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, value)?;
        writeln!(self.out)
    }
}

fn report<'a>(violation: &Violation, case: &Case, line: Option<&Line<'a>>) -> Group<'a> {
    let level = if violation.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let mut group =
        Group::with_title(level.primary_title(violation.to_string()).id(violation.rule.name()));
    let mut notes = Vec::new();
    if let Some(&Line { file, number, text }) = line {
        group = match span_of(violation.field, text) {
            Some(span) => group.element(
                Snippet::source(text)
                    .path(file)
                    .line_start(number)
                    .annotation(AnnotationKind::Primary.span(span)),
            ),
            None => group.element(Origin::path(file).line(number)),
        };
        let id = case.id.as_ref().map(|id| format!("{id}: ")).unwrap_or_default();
        notes.push(printable(&format!("{id}{}", case.descriptor)));
    }
    if !case.chips().iter().all(|chip| violation.chips.contains(chip))
        && violation.severity == Severity::Error
    {
        let chips: Vec<&str> = violation.chips.iter().map(Into::into).collect();
        notes.push(format!("only on {}: name a chip with `arch`", chips.join(", ")));
    }
    notes.extend(violation.notes());
    let notes = notes.into_iter().map(|note| Level::NOTE.message(note));
    group
        .elements(notes)
        .elements(violation.help().into_iter().map(|help| Level::HELP.message(help)))
}

/// Where a line gives a field: from its key to the end of its value.
fn span_of(field: Field, text: &str) -> Option<Range<usize>> {
    let key = format!("\"{field}\"");
    let mut starts = text.match_indices(&key).map(|(start, _)| start);
    let start = starts.find(|start| text[start + key.len()..].trim_start().starts_with(':'))?;
    Some(start..start + text[start..].find([',', '}'])?)
}

/// Text from a file, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
