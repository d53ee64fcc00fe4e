//! Findings as text, in the manner of rustc's errors.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{
    Finding, Frame, LaunchContext, Other, Place, Report, Session, SessionFinding, Site, Sources,
    Unsupported, demangle,
};
use crate::{Arch, Severity};

/// Whether text carries a terminal's colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// No escape sequences.
    Plain,
    /// ANSI colours.
    Coloured,
}

impl Style {
    fn render(self, groups: &[Group<'_>]) -> String {
        let renderer = if self == Self::Plain { Renderer::plain() } else { Renderer::styled() };
        renderer.render(groups) + "\n"
    }
}

/// The most findings of one kernel that are shown as text.
const MAX_SHOWN: usize = 20;
/// The most tests that are named in one finding.
const MAX_SHOWN_TESTS: usize = 5;

/// A labelled line of a finding, which is left out if it has no text.
type Fact = (&'static str, Option<String>);

/// As `1 error` or `2 errors`.
pub(super) fn format_count(count: usize, noun: impl fmt::Display) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn join_archs(archs: &BTreeSet<Arch>) -> String {
    Vec::from_iter(archs.iter().map(Arch::to_string)).join(", ")
}

/// Renders one kernel's findings with `render`, and then their totals; nothing if there are none.
fn render_kernel<T>(
    kernel: &str,
    archs: &str,
    mut findings: Vec<(&Finding, T)>,
    style: Style,
    render: impl Fn(&Finding, &T) -> String,
) -> String {
    if findings.is_empty() {
        return String::new();
    }
    if findings.len() > MAX_SHOWN {
        findings.sort_by_key(|(finding, _)| finding.severity != Severity::Error);
    }
    let shown = findings.iter().take(MAX_SHOWN);
    let mut blocks = Vec::from_iter(shown.map(|(finding, context)| render(finding, context)));
    let counts = [Severity::Error, Severity::Warning].map(|severity| {
        (severity, findings.iter().filter(|(finding, _)| finding.severity == severity).count())
    });
    let totals = counts.iter().filter(|(_, count)| *count > 0);
    let totals = totals.map(|&(severity, count)| format_count(count, severity));
    let totals = Vec::from_iter(totals).join(" and ");
    let level = if counts[0].1 > 0 { Level::ERROR } else { Level::WARNING };
    let is_unreliable = findings.iter().any(|(finding, _)| finding.affects_outputs);
    let verdict = if is_unreliable { "; its outputs are unreliable" } else { "" };
    let noun = if findings[0].0.is_of_host_call() { "the call to" } else { "kernel" };
    let title = format!("{noun} `{}` on {archs} has {totals}{verdict}", demangle(kernel));
    let hidden_count = findings.len() - blocks.len();
    let note = (hidden_count > 0)
        .then(|| Level::NOTE.message(format!("{hidden_count} of them are listed only in JSON")));
    blocks.push(style.render(&[Group::with_title(level.primary_title(title)).elements(note)]));
    blocks.join("\n")
}

impl Finding {
    /// Whether it is of a host function, such as a copy, whose name stands where a kernel's would.
    pub fn is_of_host_call(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.global_size == [0; 3])
    }
}

impl Report {
    /// The findings that are not suppressed, and their totals; nothing if there are none.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let findings = self.findings.iter().map(|finding| (finding, ())).collect();
        let render = |finding: &Finding, _: &()| finding.render(sources, style);
        render_kernel(&self.kernel, self.arch.into(), findings, style, render)
    }
}

impl Session {
    /// The findings that are not suppressed, with totals for each kernel; nothing if there are none.
    pub fn render(&self, style: Style) -> String {
        let mut kernels = BTreeMap::<_, Vec<_>>::new();
        for each in self.findings() {
            kernels.entry(&each.kernel).or_default().push((&each.finding, each));
        }
        let has_several_archs = self.list_archs().len() > 1;
        let blocks = kernels.into_iter().map(|(kernel, findings)| {
            let archs = findings.iter().flat_map(|(_, each)| each.archs.iter().copied()).collect();
            let render =
                |_: &Finding, each: &&SessionFinding| each.render(has_several_archs, style);
            render_kernel(kernel, &join_archs(&archs), findings, style, render)
        });
        Vec::from_iter(blocks).join("\n")
    }
}

impl SessionFinding {
    /// The finding with its tests and, if `names_kernel`, its kernel and chips.
    pub(super) fn render(&self, names_kernel: bool, style: Style) -> String {
        let kernel = format!("{} on {}", self.demangled_kernel, join_archs(&self.archs));
        let facts = [("kernel", names_kernel.then_some(kernel)), ("test", self.format_tests())];
        self.finding.render_with(&facts, &Sources::default(), style)
    }

    /// The tests' names, with that of the launch shown first.
    pub(super) fn format_tests(&self) -> Option<String> {
        let shown = self.finding.launch.as_ref().and_then(|launch| launch.test.as_ref());
        let tests = shown.into_iter().chain(self.tests.iter().filter(|&test| Some(test) != shown));
        let hidden_count = self.tests.len().checked_sub(MAX_SHOWN_TESTS).filter(|&count| count > 0);
        let lines = tests.take(MAX_SHOWN_TESTS).cloned();
        join_lines(lines.chain(hidden_count.map(|count| format!("and {count} more"))))
    }
}

impl Finding {
    /// The finding, with its source line if it has the text or `sources` has the file.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let test = self.launch.as_ref().and_then(|launch| launch.test.clone());
        self.render_with(&[("test", test)], sources, style)
    }

    fn render_with(&self, context: &[Fact], sources: &Sources, style: Style) -> String {
        let instructions = match self.offsets.len() {
            0 | 1 => String::new(),
            count => format!(", at {count} instructions"),
        };
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(&self.message).id(self.rule);
        let other_buffers = self.other_buffers.iter().filter_map(|other| {
            let (name, message) = (&other.buffer.as_ref()?.name, &other.message);
            let prefix =
                if message.contains(&**name) { String::new() } else { format!("{name}: ") };
            let help = other.help.first().map(|help| format!("; {help}"));
            Some(format!("{prefix}{message}{}", help.unwrap_or_default()))
        });
        let fault_facts = [
            ("descriptor", self.descriptor.map(|descriptor| descriptor.to_string())),
            ("buffer", self.buffer.as_ref().map(ToString::to_string)),
            ("also", join_lines(other_buffers)),
            (
                "repeats",
                (self.count > 1).then(|| format!("{} times in all{instructions}", self.count)),
            ),
        ];
        let launch = self.launch.as_ref();
        let launch_facts = [
            // A copy or a fill has no grid.
            ("grid", launch.filter(|it| it.global_size != [0; 3]).map(LaunchContext::format_grid)),
            ("arguments", launch.map(LaunchContext::format_arguments).filter(|s| !s.is_empty())),
            ("launched by", launch.and_then(|launch| format_backtrace(&launch.backtrace))),
            ("allocated by", format_backtrace(&self.allocation_backtrace)),
            ("freed by", format_backtrace(&self.free_backtrace)),
            ("suppressed", self.suppression_reason.clone()),
        ];
        let facts = fault_facts.into_iter().chain(context.iter().cloned()).chain(launch_facts);
        let first = (self.site.iter())
            .fold(Group::with_title(title), |group, site| site.describe(group, sources))
            .elements(facts.filter_map(|(name, text)| Some(create_fact(name, text?))))
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        let second = self.other.iter().map(|Other { message, site }| {
            site.describe(Group::with_title(Level::NOTE.secondary_title(message)), sources)
        });
        style.render(&[first].into_iter().chain(second).collect::<Vec<_>>())
    }
}

impl Unsupported {
    /// What is not modelled, and where the kernel uses it.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let title = Level::ERROR.primary_title(&self.message).id("unsupported");
        let note =
            Level::NOTE.message("this is a limit of xesim, and may be no fault of the kernel");
        style.render(&[self.place.describe(Group::with_title(title), None, sources).element(note)])
    }
}

fn format_backtrace(frames: &[Frame]) -> Option<String> {
    join_lines(frames.iter().map(Frame::to_string))
}

/// `None` if there are no lines.
fn join_lines(lines: impl Iterator<Item = String>) -> Option<String> {
    lines.reduce(|text, line| text + "\n" + &line)
}

/// The renderer passes a message's control characters through, and users' text may have some.
fn create_fact(name: &'static str, text: String) -> annotate_snippets::Message<'static> {
    Level::NOTE
        .with_name(name)
        .message(text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
}

impl Site {
    fn describe<'a>(&self, group: Group<'a>, sources: &Sources) -> Group<'a> {
        let ([x, y, z], thread) = (self.group, self.thread);
        let who = create_fact("work-group", format!("({x}, {y}, {z}), thread {thread}"));
        self.place.describe(group, self.source_text.clone(), sources).element(who)
    }
}

impl Place {
    fn describe<'a>(
        &self,
        mut group: Group<'a>,
        text: Option<String>,
        sources: &Sources,
    ) -> Group<'a> {
        if let Some(at) = &self.source {
            let (path, line, column) =
                (at.file.display().to_string(), at.line as usize, at.column as usize);
            group = match text.or_else(|| sources.line(at)) {
                Some(text) => {
                    let mark = AnnotationKind::Primary.span(token(&text, column));
                    group
                        .element(Snippet::source(text).path(path).line_start(line).annotation(mark))
                }
                None => group.element(Origin::path(path).line(line).char_column(column.max(1))),
            };
        }
        group.element(create_fact("instruction", self.to_string()))
    }
}

/// The name or character at a column, which counts bytes from 1; with no column, the whole line.
fn token(line: &str, column: usize) -> Range<usize> {
    let start = column.wrapping_sub(1);
    match line.get(start..).and_then(|rest| Some((rest, rest.chars().next()?))) {
        Some((rest, first)) => {
            let name = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            start..start + name.max(first.len_utf8())
        }
        None => line.trim_end().len() - line.trim().len()..line.trim_end().len(),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Sources::default(), Style::Plain))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, at ", self.message)?;
        if let Some(at) = &self.place.source {
            write!(f, "{}:{}, ", at.file.display(), at.line)?;
        }
        self.place.fmt(f)
    }
}
