//! Launches' results, and the sessions that suppress and collect their findings.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use xesim::host::output;
use xesim::report::{self, Frame, Report, ReportFile, Sources, Style};
use xesim::suppression::{self, Suppression, Suppressions};

use crate::arguments::to_value_error;

/// Parses each `RULE[@KERNEL]`.
pub fn parse_suppressions(allow: &[String]) -> PyResult<Vec<Suppression>> {
    allow.iter().map(|text| text.parse().map_err(to_value_error)).collect()
}

/// A launch's report, before the sessions have seen it.
#[pyclass(module = "xesim._native")]
pub struct LaunchResult(pub Report);

#[pymethods]
impl LaunchResult {
    /// Whether it has any finding, suppressed or not.
    #[getter]
    fn has_findings(&self) -> bool {
        !(self.0.findings.is_empty() && self.0.suppressed.is_empty())
    }

    /// Attaches a backtrace of functions, files and lines, and passes the report to `sessions`.
    /// Returns its JSON, its text, and the text of each finding and each suppressed one.
    fn finish(
        &mut self,
        backtrace: Vec<(String, String, Option<u32>)>,
        sessions: Vec<PyRef<'_, Session>>,
    ) -> PyResult<(String, String, Vec<String>)> {
        let frames = backtrace.into_iter().map(|(function, file, line)| Frame {
            function: Some(function),
            file: Some(file),
            line,
            ..Frame::default()
        });
        let (report, sources) = (&mut self.0, Sources::default());
        report.set_backtrace(&Vec::from_iter(frames));
        sessions.iter().for_each(|session| report.suppress(session.lock().suppressions()));
        sessions.iter().for_each(|session| drop(session.lock().add_report(report)));
        let findings = report.findings.iter().chain(&report.suppressed);
        let texts = findings.map(|finding| finding.render(&sources, Style::Plain)).collect();
        let json = serde_json::to_string(report).map_err(to_value_error)?;
        Ok((json, report.render(&sources, Style::Plain), texts))
    }
}

/// Suppressions, the launches that they have been applied to, and the files to write.
#[pyclass(frozen, module = "xesim._native")]
pub struct Session {
    session: Mutex<report::Session>,
    reports: Vec<ReportFile>,
    baseline_path: Option<PathBuf>,
}

impl Session {
    fn lock(&self) -> MutexGuard<'_, report::Session> {
        self.session.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(
        allow: Vec<String>,
        suppression_paths: Vec<PathBuf>,
        reports: Vec<String>,
        baseline_path: Option<PathBuf>,
    ) -> PyResult<Self> {
        let mut entries = Vec::new();
        for path in &suppression_paths {
            entries.extend(Vec::from(Suppressions::read(path).map_err(|error| match error {
                suppression::Error::Io { .. } => PyOSError::new_err(error.to_string()),
                _ => to_value_error(error),
            })?));
        }
        entries.extend(parse_suppressions(&allow)?);
        let reports = reports.iter().map(|text| {
            let ReportFile { format, path } = text.parse().map_err(to_value_error)?;
            // The working directory may change before the file is written.
            Ok(ReportFile { format, path: std::path::absolute(path)? })
        });
        let reports = reports.collect::<PyResult<Vec<_>>>()?;
        let baseline_path = baseline_path.map(std::path::absolute).transpose()?;
        let outputs =
            reports.iter().map(|file| file.path.as_path()).chain(baseline_path.as_deref());
        output::check_paths(suppression_paths.iter().map(PathBuf::as_path), outputs)
            .map_err(|error| PyOSError::new_err(error.to_string()))?;
        Ok(Self { session: report::Session::new(entries.into()).into(), reports, baseline_path })
    }

    #[getter]
    fn has_errors(&self) -> bool {
        self.lock().has_errors()
    }

    fn format_summary(&self) -> String {
        match &*self.lock() {
            session if session.is_empty() => String::new(),
            session => session.format_kernel_summary() + &session.format_suppression_summary(),
        }
    }

    fn write_files(&self) -> PyResult<()> {
        let session = self.lock();
        self.reports.iter().try_for_each(|file| session.write_report(file))?;
        let baseline_path = self.baseline_path.as_ref().filter(|_| !session.is_empty());
        Ok(baseline_path.map_or(Ok(()), |path| session.write_suppressions(path))?)
    }

    fn take_snapshot(&self) -> PyResult<String> {
        self.lock().take_snapshot().map_err(to_value_error)
    }

    fn merge_snapshot(&self, snapshot: &str) -> PyResult<()> {
        self.lock().merge_snapshot(snapshot).map_err(to_value_error)
    }
}
