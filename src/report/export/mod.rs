//! A session in the formats that CI systems read.

mod annotation;
mod github;
mod junit;
mod sarif;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs, io};

use super::Session;
use crate::host::output;

/// A format for CI systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ReportFormat {
    /// JUnit XML.
    Junit,
    /// SARIF 2.1.0.
    Sarif,
    /// Workflow commands, which GitHub Actions shows as annotations.
    Github,
}

/// A report to write. It parses from `FORMAT=FILE`, where `-` is standard output.
#[derive(Clone, Debug)]
pub struct ReportFile {
    /// Its format.
    pub format: ReportFormat,
    /// Its path.
    pub path: PathBuf,
}

impl FromStr for ReportFile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (format, path) = text.split_once('=').unwrap_or((text, ""));
        let format = format.trim().parse().map_err(|_| {
            format!("no report format is named `{format}`; the formats are junit, sarif and github")
        })?;
        match path {
            "" => Err(format!(
                "`{text}` has no file; write FORMAT=FILE, or FORMAT=- for standard output"
            )),
            "-" => Ok(Self { format, path: "/dev/stdout".into() }),
            path => Ok(Self { format, path: path.into() }),
        }
    }
}

impl Session {
    /// The text of a report. Paths are relative to `GITHUB_WORKSPACE`, or to the working directory.
    pub fn export(&self, format: ReportFormat) -> String {
        let root = env::var_os("GITHUB_WORKSPACE").unwrap_or(".".into());
        let root = fs::canonicalize(root).unwrap_or_default();
        match format {
            ReportFormat::Junit => junit::export(self),
            ReportFormat::Sarif => sarif::export(self, &root),
            ReportFormat::Github => github::export(self, &root),
        }
    }

    /// Replaces a report's file, whole or not at all.
    pub fn write_report(&self, file: &ReportFile) -> io::Result<()> {
        write_text(&file.path, &self.export(file.format))
    }

    /// Replaces a file with [`generate_suppressions`](Self::generate_suppressions).
    pub fn write_suppressions(&self, path: &Path) -> io::Result<()> {
        write_text(path, &self.generate_suppressions().to_toml())
    }
}

fn write_text(path: &Path, text: &str) -> io::Result<()> {
    output::replace_file(path, |file| file.write_all(text.as_bytes()))
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
