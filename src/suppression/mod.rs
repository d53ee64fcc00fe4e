//! Suppressions: entries that describe findings which must not fail a run.
//!
//! ```
//! use xesim::runtime::Options;
//! use xesim::suppression::Suppressions;
//!
//! let allow: Suppressions = "out-of-bounds@vendor_*".parse()?;
//! let options = Options { allow, ..Options::default() };
//! # Ok::<(), xesim::suppression::Error>(())
//! ```

mod file;

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::block::{Rule, RuleSet};
use crate::kernel_name::{KernelName, mask_hashes, matches_wildcard};
use crate::{Arch, RuleName, Severity, UnknownRuleName};

/// Why a suppression cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// `RULE[@KERNEL]` names no rule.
    #[error(transparent)]
    Rule(#[from] UnknownRuleName),
    /// `RULE@KERNEL` has an empty `KERNEL`.
    #[error("`{0}` has no kernel name after `@`")]
    EmptyKernel(String),
    /// The file cannot be read.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// The file is not TOML, or an entry is invalid.
    #[error("{}:{line}: {cause}", path.display())]
    Malformed { path: PathBuf, line: usize, cause: String },
}

/// One entry. It matches a finding that agrees with every key that it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    rule: RuleName,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "file::deserialize_archs")]
    arch: Vec<Arch>,
    /// The highest severity that matches, before any `--deny`.
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    reason: String,
    /// `FILE:LINE`, for an entry of a file.
    #[serde(skip)]
    origin: Option<String>,
}

/// What entries are compared with: the attributes of one finding.
pub(crate) struct Subject<'a> {
    pub rule: &'a str,
    /// The severity before any `--deny`.
    pub severity: Severity,
    pub kernel: &'a KernelName,
    pub archs: &'a [Arch],
    /// The source file's path and the line, if the binary has line tables.
    pub location: Option<(PathBuf, u32)>,
    /// The text of that line, if the source is available.
    pub text: Option<&'a str>,
}

impl Suppression {
    /// An entry for `subject` that has no line number, path or hash, which a rebuild may change.
    pub(crate) fn generate(subject: &Subject<'_>, reason: String) -> Option<Self> {
        Some(Self {
            kernel: Some(subject.kernel.to_pattern()),
            text: subject.text.map(normalize_text).filter(|text| !text.is_empty()),
            arch: subject.archs.into(),
            severity: Some(subject.severity).filter(|&severity| severity == Severity::Warning),
            reason,
            ..Self::from(subject.rule.parse::<RuleName>().ok()?)
        })
    }

    /// Why its findings are acceptable.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Whether it applies to any of `archs`.
    pub(crate) fn covers_any(&self, archs: &[Arch]) -> bool {
        self.arch.is_empty() || archs.iter().any(|arch| self.arch.contains(arch))
    }

    pub(crate) fn matches(&self, subject: &Subject<'_>) -> bool {
        let (path, line) = subject.location.as_ref().map(|(path, line)| (path, *line)).unzip();
        let matches_text = |expected: &str| match subject.text {
            Some(text) => normalize_text(text) == normalize_text(expected),
            // A cached binary may come without its source; the kernel's name then decides.
            None => self.kernel.is_some(),
        };
        self.rule.as_str() == subject.rule
            && self.severity.is_none_or(|highest| subject.severity <= highest)
            && self.covers_any(subject.archs)
            && self.kernel.as_ref().is_none_or(|pattern| subject.kernel.matches(pattern))
            && self.line.is_none_or(|expected| line == Some(expected))
            && (self.file.as_ref())
                .is_none_or(|pattern| path.is_some_and(|path| matches_path(pattern, path)))
            && self.text.as_deref().is_none_or(matches_text)
    }
}

/// Whether `pattern` matches the last components of `path`.
fn matches_path(pattern: &str, path: &Path) -> bool {
    let (pattern, path) = (pattern.trim_start_matches("./"), path.to_string_lossy());
    matches_wildcard(pattern, &path) || matches_wildcard(&format!("*/{pattern}"), &path)
}

/// A source line without its hashes and its indentation, and with single spaces.
fn normalize_text(text: &str) -> String {
    mask_hashes(&Vec::from_iter(text.split_whitespace()).join(" "))
}

impl From<RuleName> for Suppression {
    fn from(rule: RuleName) -> Self {
        let (kernel, file, line, text, arch, severity, origin) = Default::default();
        Self { rule, kernel, file, line, text, arch, severity, reason: "allowed".into(), origin }
    }
}

impl FromStr for Suppression {
    type Err = Error;

    /// Parses `RULE` or `RULE@KERNEL`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let (rule, kernel) = match text.split_once('@') {
            Some((_, kernel)) if kernel.trim().is_empty() => Err(Error::EmptyKernel(text.into()))?,
            Some((rule, kernel)) => (rule, Some(kernel.trim().into())),
            None => (text, None),
        };
        Ok(Self { kernel, ..Self::from(rule.parse::<RuleName>()?) })
    }
}

/// As `RULE@KERNEL`, after the entry's file and line if it has them.
impl fmt::Display for Suppression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.iter().try_for_each(|origin| write!(f, "{origin}: "))?;
        f.write_str(self.rule.as_str())?;
        self.kernel.iter().try_for_each(|kernel| write!(f, "@{kernel}"))
    }
}

/// A list of entries, which is cheap to clone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Suppression>", into = "Vec<Suppression>")]
pub struct Suppressions(Arc<[Suppression]>);

impl Suppressions {
    /// The entries, in order.
    pub fn iter(&self) -> impl Iterator<Item = &Suppression> {
        self.0.iter()
    }
}

impl<T: Into<Suppression>> FromIterator<T> for Suppressions {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        Self(entries.into_iter().map(Into::into).collect())
    }
}

impl FromStr for Suppressions {
    type Err = Error;

    /// Parses one `RULE` or `RULE@KERNEL`.
    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(vec![text.parse::<Suppression>()?].into())
    }
}

impl From<Rule> for Suppression {
    fn from(rule: Rule) -> Self {
        RuleName::from(rule).into()
    }
}

impl From<Rule> for Suppressions {
    fn from(rule: Rule) -> Self {
        Self::from_iter([rule])
    }
}

impl From<RuleSet> for Suppressions {
    fn from(rules: RuleSet) -> Self {
        rules.iter().collect()
    }
}

impl From<Vec<Suppression>> for Suppressions {
    fn from(entries: Vec<Suppression>) -> Self {
        Self(entries.into())
    }
}

impl From<Suppressions> for Vec<Suppression> {
    fn from(entries: Suppressions) -> Self {
        entries.0.to_vec()
    }
}
