//! A broken rule, explained.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::kind::Kind;
use super::{Bound, Limits, Rule, Slip, bounds};
use crate::block::{Descriptor, Field};
use crate::{Arch, Severity};

/// One rule that one descriptor breaks. `Display` gives the headline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// A warning if the descriptor is legal on the chip that it was checked for.
    pub severity: Severity,
    /// The field at fault.
    pub field: Field,
    /// Its true value.
    pub value: i128,
    /// What the rule asks of it.
    #[serde(skip)]
    pub bound: Bound,
    /// The closest value that keeps every rule about the field, if the other fields allow one.
    pub nearest: Option<i128>,
    /// The likely mistake.
    pub slip: Option<Slip>,
    /// What hardware is reported to do.
    pub hardware: Option<&'static str>,
    /// The chips on which the rule is broken.
    pub chips: Vec<Arch>,
}

impl Descriptor {
    /// [`Descriptor::faults`], each explained, in the table's order.
    pub fn violations(&self, arch: Arch, allocation: Option<Range<u64>>) -> Vec<Violation> {
        let faults = self.faults(arch, allocation.clone());
        let explain = |rule| match rule {
            Rule::Allocation => Violation::overrun(self, allocation.as_ref().unwrap_or(&(0..0))),
            _ => Violation::new(rule, self, arch, faults.errors.contains(rule)),
        };
        faults.all().iter().map(explain).collect()
    }
}

impl Violation {
    fn new(rule: Rule, d: &Descriptor, arch: Arch, is_error: bool) -> Self {
        let (field, value) = (rule.field(), d.value(rule.field()));
        let breaks = |&chip: &Arch| !rule.accepts(d, chip).accepts(value);
        let chips: Vec<_> = Arch::ALL.into_iter().filter(breaks).collect();
        // An error is mended for this chip, and a portability warning for all.
        let (limits, judges) = match breaks(&arch) {
            true => (Limits::of(arch), &[arch][..]),
            false => (&Limits::STRICTEST, &Arch::ALL[..]),
        };
        Self {
            rule,
            severity: if is_error { Severity::Error } else { Severity::Warning },
            field,
            value: field.widen(value),
            bound: rule.bound(d, limits),
            nearest: nearest_legal(d, field, judges).map(|value| field.widen(value)),
            slip: Slip::behind(rule, d, judges).filter(|_| is_error),
            hardware: rule.hardware(),
            chips,
        }
    }

    fn overrun(d: &Descriptor, allocation: &Range<u64>) -> Self {
        let rule = Rule::Allocation;
        let reachable =
            d.footprint().filter(|bytes| bytes.first >= allocation.start && !allocation.is_empty());
        let needed = reachable.map(|bytes| i128::from(bytes.last - allocation.start) + 1);
        Self {
            rule,
            severity: Severity::Error,
            field: rule.field(),
            value: allocation.end.saturating_sub(allocation.start).into(),
            bound: Bound::Any,
            nearest: needed,
            slip: Slip::behind_overrun(d, allocation),
            hardware: rule.hardware(),
            chips: Arch::ALL.into(),
        }
    }

    /// The lines that follow the headline as `note:`.
    pub fn notes(&self) -> Vec<String> {
        let rule = self.rule;
        let statement = rule.summary().trim_end_matches('.');
        let mut notes = vec![format!("rule: {statement} [{}: {}]", rule.evidence(), rule.source())];
        notes.extend(self.hardware.map(|report| format!("reported on hardware: {report}")));
        notes
    }

    /// The lines that follow those as `help:`.
    pub fn help(&self) -> Vec<String> {
        let nearest = self.nearest.map(|value| match self.rule {
            Rule::Allocation => {
                format!("shrink the surface to fit, or allocate at least {value} bytes")
            }
            _ => format!("the nearest legal value is {}", self.field.show(value)),
        });
        nearest.into_iter().chain(self.slip.map(|slip| slip.to_string())).collect()
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { rule, field, value, bound, .. } = self;
        let shown = field.show(*value);
        match (rule, self.nearest) {
            (Rule::Allocation, Some(needed)) => {
                write!(
                    f,
                    "the block reaches {} bytes past the end of its {value}-byte allocation",
                    needed - value
                )
            }
            (Rule::Allocation, None) if *value == 0 => {
                write!(f, "the block touches memory that is not allocated")
            }
            (Rule::Allocation, None) => {
                write!(f, "the block starts before its {value}-byte allocation")
            }
            (Rule::PitchBelowWidth, _) => {
                write!(f, "{field} is {shown}, but must be {bound}, the width")
            }
            (Rule::TransposeElement | Rule::VnniElement, _) => {
                write!(f, "{field} is not available for elements of this size")
            }
            (Rule::TransposeStore | Rule::VnniStore, _) => {
                write!(f, "{field} is not available for a store")
            }
            (Rule::VnniTranspose, _) => write!(f, "vnni cannot be combined with transpose"),
            _ if rule.entry().kind == Kind::Advice => {
                write!(f, "{field} is {shown}, but should be {bound}")
            }
            _ if self.severity == Severity::Warning => {
                let chips: Vec<&str> = self.chips.iter().map(Into::into).collect();
                write!(
                    f,
                    "{field} is {shown}: legal here, but on {} it must be {bound}",
                    chips.join(", ")
                )
            }
            _ => write!(f, "{field} is {shown}, but must be {bound}"),
        }
    }
}

/// The closest value of `field` that is legal on all of `chips`, the other fields staying put.
fn nearest_legal(d: &Descriptor, field: Field, chips: &[Arch]) -> Option<i64> {
    /// No rule asks for a larger multiple.
    const REACH: i64 = 64;
    let start = bounds(d, field, chips).fold(d.value(field), |value, bound| bound.clamp(value));
    // On a tie a size is padded, and a position moves back so that no element is lost.
    let first = if matches!(field, Field::Base | Field::X) { -1 } else { 1 };
    (0..=REACH)
        .flat_map(|distance| [first, -first].map(|sign| start.wrapping_add(sign * distance)))
        .find(|&value| d.with(field, value).is_some_and(|d| d.field_is_legal(field, chips)))
}
