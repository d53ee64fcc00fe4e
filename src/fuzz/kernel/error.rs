//! The errors of a fuzzing campaign.

use super::Values;
use crate::runtime;

/// Why a campaign cannot continue.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A variable, the grid or an argument is unusable.
    #[error("{0}")]
    Invalid(String),
    /// The kernel cannot be run at all.
    #[error(transparent)]
    Runtime(#[from] runtime::Error),
}

impl Error {
    pub(super) fn with_values(values: &Values, cause: &dyn std::fmt::Display) -> Self {
        let context = if values.0.is_empty() { String::new() } else { format!("with {values}: ") };
        Self::Invalid(format!("{context}{cause}"))
    }
}
