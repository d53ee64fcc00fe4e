//! What an instruction tells the scheduler. None of it changes a result.

/// An instruction's scoreboard (SWSB) entries and issue options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// Wait for the in-order instruction this many places back in a pipe.
    pub distance: Option<(Pipe, u8)>,
    /// Set or wait for the numbered token of an out-of-order instruction.
    pub token: Option<(TokenUse, u8)>,
    /// `NoAccSBSet`: do not track this instruction's accumulator.
    pub untracked_accumulator: bool,
    /// `Atomic`: issue the next instruction with no thread switch.
    pub atomic: bool,
    /// `Fwd`: forward the result of a `dpas` to the next one.
    pub forwards: bool,
    /// `Breakpoint`: stop here under a debugger.
    pub breakpoint: bool,
}

/// The in-order pipe in which a distance counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[allow(missing_docs)]
pub enum Pipe {
    /// The instruction's own.
    #[strum(to_string = "")]
    Own,
    #[strum(to_string = "A")]
    All,
    #[strum(to_string = "F")]
    Float,
    #[strum(to_string = "I")]
    Integer,
    #[strum(to_string = "L")]
    Long,
    #[strum(to_string = "M")]
    Math,
    #[strum(to_string = "S")]
    Scalar,
}

/// What an instruction does with a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum TokenUse {
    /// Holds it until it has finished.
    #[strum(to_string = "")]
    Set,
    /// Holds it together with earlier instructions, for which it does not wait (Xe3p).
    #[strum(to_string = ".inc")]
    Increment,
    /// Waits until the holder has read its sources.
    #[strum(to_string = ".src")]
    Sources,
    /// Waits until the holder has written its destination.
    #[strum(to_string = ".dst")]
    Destination,
}
