//! The options that make a command a CI gate: suppressions, report files and the exit status.

use std::io;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use xesim::parse_number;
use xesim::report::{ReportFile, Session};
use xesim::suppression::{Suppression, Suppressions};

use crate::console;

#[derive(clap::Args)]
#[command(next_help_heading = "Suppressions and reports")]
pub struct Gate {
    /// Suppress a rule's findings, in all kernels or in KERNEL, where * is any text. May be repeated.
    #[arg(long, value_name = "RULE[@KERNEL]", value_delimiter = ',')]
    allow: Vec<Suppression>,
    /// Suppress the findings that a TOML file describes. May be repeated.
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(read_file))]
    suppressions: Vec<(PathBuf, Suppressions)>,
    /// Write suppressions for the findings that are not suppressed yet.
    #[arg(long, value_name = "FILE")]
    generate_suppressions: Option<PathBuf>,
    /// Write a junit, sarif or github report; the file - is standard output. May be repeated.
    #[arg(long, value_name = "FORMAT=FILE")]
    report: Vec<ReportFile>,
    /// Stop after the first launch that has an error.
    #[arg(long)]
    pub fail_fast: bool,
    /// The exit status after an error finding [default: 1].
    #[arg(long, value_name = "N", value_parser = parse_number::<u8>)]
    pub error_exitcode: Option<u8>,
    /// Print each kernel's launches and simulation time.
    #[arg(long)]
    summary: bool,
}

fn read_file(path: PathBuf) -> Result<(PathBuf, Suppressions), xesim::suppression::Error> {
    Suppressions::read(&path).map(|entries| (path, entries))
}

impl Gate {
    /// The ids of the options that concern the whole run, and not what a launch finds.
    pub const RUN_OPTIONS: [&str; 5] =
        ["generate_suppressions", "report", "fail_fast", "error_exitcode", "summary"];

    pub fn list_suppressions(&self) -> Suppressions {
        let from_files = self.suppressions.iter().flat_map(|(_, entries)| entries.iter());
        from_files.chain(&self.allow).cloned().collect()
    }

    pub fn list_inputs(&self) -> impl Iterator<Item = &Path> {
        self.suppressions.iter().map(|(path, _)| path.as_path())
    }

    pub fn list_outputs(&self) -> impl Iterator<Item = &Path> {
        let reports = self.report.iter().map(|file| file.path.as_path());
        reports.chain(self.generate_suppressions.as_deref())
    }

    /// The exit status for a run that is complete.
    pub fn choose_status(&self, session: &Session) -> u8 {
        if session.has_errors() { self.error_exitcode.unwrap_or(1) } else { 0 }
    }

    /// Prints the summary by kernel, if it is requested, and writes every file that it can.
    pub fn write_outputs(&self, session: &Session) -> io::Result<()> {
        if self.summary {
            console::err(&session.format_kernel_summary());
        }
        let mut results = Vec::from_iter(self.report.iter().map(|file| session.write_report(file)));
        match &self.generate_suppressions {
            Some(path) if session.kernels().next().is_none() => {
                console::err(&format!("note: no kernel ran, so {} is unchanged\n", path.display()));
            }
            Some(path) => results.push(session.write_suppressions(path)),
            None => {}
        }
        results.into_iter().collect()
    }
}
