//! What the program's processes have reported.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use xesim::host::output;
use xesim::inspection::InspectionResults;
use xesim::report::{Changes, KernelTotals, Report, Session, Sources};
use xesim::toolchain::preload::{Message, Settings};
use xesim::trace::{self, Header, Reader, Source, Writer};
use xesim::zebin::demangle;
use xesim::{Arch, Severity};

use super::test_results::TestResults;
use crate::console;
use crate::simulation::Simulation;

pub struct Results<'a> {
    simulation: &'a Simulation,
    findings_path: Option<&'a Path>,
    trace: Option<(&'a Path, Result<Writer, trace::Error>)>,
    totals: Totals,
    run: ChipResults,
    /// Whether the trace may lack launches.
    is_cut_short: bool,
}

/// The results on all chips. It serializes to what `--findings` writes.
#[derive(Serialize)]
struct Totals {
    /// The first chip.
    arch: Arch,
    kernels: BTreeSet<String>,
    unsupported: Vec<String>,
    /// The kernels that were still running when their process or the program ended.
    unfinished: BTreeSet<String>,
    #[serde(flatten)]
    session: Session,
    #[serde(flatten)]
    inspection: InspectionResults,
}

/// The state of the program's run on one chip.
struct ChipResults {
    arch: Arch,
    kernels: BTreeSet<String>,
    is_device_lost: bool,
    has_unreadable_binary: bool,
    tests: TestResults,
}

impl ChipResults {
    fn new(arch: Arch) -> Self {
        let (kernels, is_device_lost, has_unreadable_binary, tests) = Default::default();
        Self { arch, kernels, is_device_lost, has_unreadable_binary, tests }
    }
}

impl<'a> Results<'a> {
    /// Checks the paths now, so that a bad one is refused before a long run.
    pub fn new(
        arch: Arch,
        findings_path: Option<&'a Path>,
        simulation: &'a Simulation,
    ) -> Result<Self, Box<dyn Error>> {
        if let Some(path) = findings_path {
            output::check_replaceable(path).map_err(|e| format!("{}: {e}", path.display()))?;
        }
        let trace_path = simulation.tracing.path.as_deref();
        let create = |path| Writer::create(path, &Header::new(Source::Simulator));
        let trace = trace_path.zip(trace_path.map(create).transpose()?.map(Ok));
        let (kernels, unsupported, unfinished) = Default::default();
        let session = Session::new(simulation.gate.list_suppressions());
        let inspection = simulation.inspection.get_inspector().take_results();
        let totals = Totals { arch, kernels, unsupported, unfinished, session, inspection };
        let run = ChipResults::new(arch);
        Ok(Self { simulation, findings_path, trace, totals, run, is_cut_short: false })
    }

    pub fn session(&self) -> &Session {
        &self.totals.session
    }

    /// Whether `--fail-fast` ends the run.
    pub fn must_stop(&self) -> bool {
        self.simulation.gate.fail_fast && self.session().has_errors()
    }

    pub fn start_run(&mut self, arch: Arch) {
        self.run = ChipResults::new(arch);
    }

    /// Returns the reply, which is empty for most messages.
    pub fn add_message(&mut self, message: Message) -> String {
        match message {
            Message::KernelStarted { kernel } => drop(self.run.kernels.insert(kernel)),
            Message::Findings { kernel, findings, test } => {
                let report = Report { findings, ..Report::new(&kernel, self.run.arch) };
                self.add_report(report, test.as_deref());
            }
            Message::DeviceLost { reason, text } => {
                self.run.is_device_lost = true;
                self.add_unsupported(reason, &text);
            }
            Message::UnreadableBinary { cause } => {
                self.run.has_unreadable_binary = true;
                let reason = format!("cannot read a kernel binary that the driver loaded: {cause}");
                let note = "its kernels are not counted or traced, and are bounded only by pages";
                let text = format!("error: {reason}\n = note: {note}\n");
                self.add_unsupported(reason, &text);
            }
            Message::HostAccess { text } => console::err(&text),
            Message::Inspection(results) => {
                self.totals.inspection.merge(*results, self.simulation.inspection.get_options());
            }
            Message::TracePart { path } => {
                self.append_trace(Reader::open(&path));
                let _ = fs::remove_file(path);
            }
            Message::AllowInTest { test, allow } => self.run.tests.set_suppressions(test, &allow),
            Message::TakeTestFindings { test } => return self.run.tests.take_findings(&test),
        }
        String::new()
    }

    /// The message may have held findings, so the check is incomplete.
    pub fn add_unreadable_message(&mut self, error: &serde_json::Error) {
        let reason = format!("cannot read a message from the program: {error}");
        self.add_unsupported(reason.clone(), &format!("error: {reason}\n"));
    }

    fn add_report(&mut self, mut report: Report, test: Option<&str>) {
        report.suppress(self.session().suppressions());
        test.into_iter().for_each(|test| self.run.tests.add_report(test, &mut report));
        let Changes { new, superseding } = self.totals.session.add_findings(&report, test);
        if !new.is_empty() {
            report.findings = new;
            console::err(&(report.render(&Sources::default(), console::style()) + "\n"));
        }
        for finding in superseding {
            let (kernel, rule, message) = (demangle(&report.kernel), finding.rule, finding.message);
            let help = String::from_iter(finding.help.first().map(|help| format!("; {help}")));
            console::err(&format!(
                "note: a later launch of `{kernel}` breaks {rule} further: {message}{help}\n\n"
            ));
        }
    }

    fn add_unsupported(&mut self, reason: String, text: &str) {
        if !self.totals.unsupported.contains(&reason) {
            console::err(text);
            self.totals.unsupported.push(reason.clone());
            self.mark_incomplete(reason);
        }
    }

    fn mark_incomplete(&mut self, reason: String) {
        self.is_cut_short = true;
        self.totals.session.mark_incomplete(reason);
    }

    pub fn mark_killed(&mut self) {
        self.mark_incomplete(format!("a signal ended the program on {}", self.run.arch));
    }

    fn append_trace(&mut self, part: Result<Reader, trace::Error>) {
        if let Some((_, trace)) = &mut self.trace
            && let Ok(writer) = trace
            && let Err(error) = part.and_then(|part| writer.append(part))
        {
            *trace = Err(error);
        }
    }

    /// Collects what the processes left in the settings' directory, and prints the chip's summary.
    pub fn finish_run(&mut self, settings: &Settings, allow_no_kernels: bool) {
        let (arch, mut unfinished) = (self.run.arch, BTreeSet::new());
        for (kernel, status) in settings.read_kernel_statuses() {
            if status.running_count > 0 && !self.must_stop() {
                unfinished.insert(kernel.clone());
            }
            let (launches, seconds) = (status.launch_count, status.nanoseconds as f64 / 1e9);
            self.totals.session.add_launches(KernelTotals { kernel, arch, launches, seconds });
        }
        for kernel in unfinished.iter().map(|kernel| demangle(kernel)) {
            let reason = format!("kernel `{kernel}` was still running when the program ended");
            console::err(&format!("error: {reason}\n"));
            self.mark_incomplete(reason);
        }
        self.is_cut_short |= self.must_stop();
        // A killed process leaves the part that it was writing, which may not even have a header.
        let parts = fs::read_dir(settings.trace_directory()).into_iter().flatten().flatten();
        let paths: BTreeSet<PathBuf> = parts.map(|part| part.path()).collect();
        paths.into_iter().flat_map(Reader::open).for_each(|part| self.append_trace(Ok(part)));

        console::err(&self.format_summary(unfinished.len()));
        let ChipResults { kernels, is_device_lost, has_unreadable_binary, .. } = &self.run;
        let is_explained = *is_device_lost || *has_unreadable_binary || self.must_stop();
        if kernels.is_empty() && !allow_no_kernels && !is_explained {
            console::err(
                "error: nothing was checked; pass --allow-no-kernels if that is expected\n",
            );
            self.totals.session.mark_incomplete(format!("no kernel ran on {arch}"));
        }
        self.totals.kernels.append(&mut self.run.kernels);
        self.totals.unfinished.append(&mut unfinished);
    }

    fn format_summary(&self, unfinished_count: usize) -> String {
        let ChipResults { arch, kernels, is_device_lost, has_unreadable_binary, .. } = &self.run;
        let count_names = |severity, is_host_call| {
            let findings = self.session().findings().filter(|each| each.archs.contains(arch));
            let findings = findings.filter(|each| each.finding.severity == severity);
            let findings = findings.filter(|each| each.finding.is_of_host_call() == is_host_call);
            BTreeSet::from_iter(findings.map(|each| &each.kernel)).len()
        };
        let [error_count, warning_count] =
            [Severity::Error, Severity::Warning].map(|severity| count_names(severity, false));
        let call_count = count_names(Severity::Error, true);
        let plural = if call_count == 1 { "" } else { "s" };
        let suppressed = self.session().suppressed().filter(|each| each.archs.contains(arch));
        let suppressed_count = suppressed.count();
        let verdicts = [
            (error_count > 0).then(|| format!("errors in {error_count}")),
            (warning_count > 0).then(|| format!("warnings in {warning_count}")),
            (call_count > 0).then(|| format!("errors in {call_count} host call{plural}")),
            (suppressed_count > 0).then(|| format!("{suppressed_count} suppressed")),
            (unfinished_count > 0).then(|| format!("{unfinished_count} unfinished")),
            is_device_lost.then(|| "the device was lost".into()),
            has_unreadable_binary.then(|| "a binary was unreadable".into()),
        ];
        let verdicts = verdicts.into_iter().flatten().reduce(|a, b| format!("{a}; {b}"));
        let kernels = match kernels.len() {
            0 => "no kernel".into(),
            1 => "1 kernel".into(),
            count => format!("{count} kernels"),
        };
        format!(
            "xesim: {kernels} ran on {arch}; {}\n",
            verdicts.as_deref().unwrap_or("no findings")
        )
    }

    /// Prints the summary of all chips, and writes every file that it can.
    pub fn write_outputs(&mut self) -> Result<(), Box<dyn Error>> {
        let Totals { kernels, unsupported, session, .. } = &self.totals;
        if session.list_archs().len() > 1 && session.findings().next().is_some() {
            console::err(&format!("xesim: findings by chip:\n{}", session.format_finding_list()));
        }
        console::err(&self.simulation.format_notes(session));
        console::err(&self.simulation.inspection.format_results(&self.totals.inspection));
        let inspection_result = self.simulation.inspection.write_outputs(&self.totals.inspection);
        let report_result = self.simulation.gate.write_outputs(session);

        let may_write = |path: &Path, has_data: bool| {
            let is_kept =
                !has_data && fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() > 0);
            if is_kept {
                console::err(&format!("note: no kernel ran, so {} is unchanged\n", path.display()));
            }
            !is_kept
        };
        let has_run = !kernels.is_empty();
        let trace = self.trace.take().filter(|(path, _)| may_write(path, has_run));
        let trace_result = trace.map_or(Ok(()), |(_, writer)| {
            let mut writer = writer?;
            if self.is_cut_short {
                writer.cut_short();
            }
            writer.finish()
        });
        let has_data = has_run || !session.all_findings().is_empty() || !unsupported.is_empty();
        if let Some(path) = self.findings_path.filter(|path| may_write(path, has_data)) {
            let json = serde_json::to_string(&self.totals)?;
            output::replace_file(path, |file| writeln!(file, "{json}"))
                .map_err(|error| format!("{}: {error}", path.display()))?;
        }
        report_result?;
        inspection_result?;
        Ok(trace_result?)
    }
}
