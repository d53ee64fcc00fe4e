use serde::{Deserialize, Serialize};

/// How much a finding matters. Only an error fails a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Harmless on this chip, but worth knowing.
    Warning,
    /// The kernel or descriptor is at fault.
    Error,
}
