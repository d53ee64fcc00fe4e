//! The errors of profile options and files.

use std::io;
use std::path::PathBuf;

/// Why a profile option or file is unusable.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("no {noun} is named `{name}`; the {noun}s are {}", choices.join(", "))]
    UnknownName { noun: &'static str, name: String, choices: Vec<&'static str> },
    #[error("a budget is COUNTER=MAXIMUM, as in spill_bytes=0, not `{0}`")]
    Budget(String),
    #[error("a bank model is BANKSxBYTES, two powers of two up to 64 as in 16x4, not `{0}`")]
    BankModel(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{}: it has no profile, as --profile-output or --profile --json writes: {cause}", path.display())]
    Format { path: PathBuf, cause: serde_json::Error },
}
