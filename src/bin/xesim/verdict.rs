//! The result of a command.

/// The result of a command that ran to completion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Clean,
    Faulty,
    /// An exit status, which `--error-exitcode` may have chosen.
    Status(u8),
}

/// A command's verdict, or why its input is unusable.
pub type CommandResult = Result<Verdict, Box<dyn std::error::Error>>;
