//! Violations of the published rules that Intel's own kernels rely on. A launch only warns of them.

use super::Rule;
use super::set::SURFACE;
use crate::Arch;
use crate::block::{Descriptor, Field, Operation};

/// Why a launch reports a violation as a warning. `Display` gives the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Tolerance {
    /// A width or a pitch from 1 to 63 bytes.
    #[strum(
        to_string = "oneDNN's shipped kernels and SYCL-TLA's device tests use widths and pitches \
                     below 64 bytes, and every known failure with one also breaks another rule"
    )]
    NarrowSurface,
    /// A width that exceeds the pitch by less than 64 bytes.
    #[strum(
        to_string = "oneDNN and Triton align a base by adding up to 63 bytes to x and the width, \
                     and no failure is known to come from that alone"
    )]
    AlignedBase,
    /// Any surface rule, on a prefetch.
    #[strum(
        to_string = "a prefetch changes no result, oneDNN's and oneMKL's shipped kernels prefetch \
                     illegal surfaces, and every known failure with one also breaks another rule"
    )]
    Prefetch,
}

impl Descriptor {
    /// Why a launch tolerates this descriptor's violation of `rule`, if it does. All chips agree.
    pub fn find_tolerance(&self, rule: Rule, _arch: Arch) -> Option<Tolerance> {
        let field = rule.field();
        let is_size = matches!(field, Field::WidthBytes | Field::Height | Field::PitchBytes);
        if !SURFACE.contains(rule) || is_size && self.value(field) <= 0 {
            return None;
        }
        match rule {
            _ if self.op == Operation::Prefetch => Some(Tolerance::Prefetch),
            Rule::WidthMin | Rule::PitchMin => Some(Tolerance::NarrowSurface),
            Rule::PitchBelowWidth if self.width_bytes.abs_diff(self.pitch_bytes) < 64 => {
                Some(Tolerance::AlignedBase)
            }
            _ => None,
        }
    }
}
