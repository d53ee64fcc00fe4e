//! The categories of rules, and of their sources.

use serde::Serialize;

/// The category of a rule, which determines the effect of a violation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The surface and the block's position in it. The address formula still applies.
    Surface,
    /// The block's shape. The message is invalid, and transfers no data.
    Shape,
    /// Bits that the compiler encodes per chip, so only the target chip's limits apply.
    Encoding,
    /// Values whose effect is undocumented or disputed. A violation is a warning.
    Advice,
    /// The allocation that contains the surface.
    Allocation,
}

/// The kind of source behind a rule. None is a run of xesim's on an Xe device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// A published specification or manual.
    #[strum(to_string = "specification")]
    Specification,
    /// What Intel's compiler accepts or emits.
    #[strum(to_string = "Intel's compiler")]
    Compiler,
    /// A check in one of Intel's libraries.
    #[strum(to_string = "Intel's library")]
    Library,
    /// A public report from hardware.
    #[strum(to_string = "public report")]
    Report,
}
