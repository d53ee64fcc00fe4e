//! The ways in which a generated program fails.

/// Why a program does not pass.
#[derive(Clone)]
pub struct Failure {
    pub kind: Kind,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "the results differ")]
    Differs,
    #[strum(to_string = "xesim gave a false alarm")]
    FalseAlarm,
    #[strum(to_string = "xesim stopped")]
    Stopped,
    #[strum(to_string = "a compiler or the CPU runtime failed")]
    Untested,
}

impl Kind {
    pub fn with_detail(self, detail: impl ToString) -> Failure {
        Failure { kind: self, detail: detail.to_string() }
    }
}
