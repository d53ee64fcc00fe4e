//! The rules that a message must keep, by chip.

mod bound;
mod hardware;
mod kind;
mod limits;
mod set;
mod slip;
mod table;
mod tolerance;
mod violation;

use std::ops::Range;
use std::str::FromStr;

pub use bound::Bound;
pub use kind::Evidence;
pub use limits::Limits;
use serde::Serialize;
use set::{ADVICE, ENCODING, SHAPE, SURFACE};
pub use set::{Faults, RuleSet};
pub use slip::Slip;
pub use table::Rule;
pub use tolerance::Tolerance;
pub use violation::Violation;

use super::{Descriptor, Field, SURFACE_MAX};
use crate::{Arch, Severity};

impl Rule {
    /// The stable name, as `--allow` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The rule in one sentence.
    pub const fn summary(self) -> &'static str {
        self.entry().summary
    }

    /// The field that it blames.
    pub const fn field(self) -> Field {
        self.entry().field
    }

    /// Where it is stated.
    pub const fn source(self) -> &'static str {
        self.entry().source
    }

    /// What kind of source that is.
    pub const fn evidence(self) -> Evidence {
        self.entry().evidence
    }

    /// Its severity on a chip where it is broken.
    pub const fn severity(self) -> Severity {
        if ADVICE.contains(self) { Severity::Warning } else { Severity::Error }
    }

    /// Its row of the table, as `spec/rules.json` has it.
    pub fn describe(self) -> impl Serialize {
        #[derive(Serialize)]
        struct Row {
            rule: Rule,
            severity: Severity,
            field: Field,
            summary: &'static str,
            evidence: Evidence,
            source: &'static str,
            hardware: Option<&'static str>,
        }
        let table::Entry { field, summary, evidence, source, .. } = self.entry();
        Row {
            rule: self,
            severity: self.severity(),
            field,
            summary,
            evidence,
            source,
            hardware: self.hardware(),
        }
    }

    /// The values of its field that it accepts on `arch`, given the descriptor's other fields.
    pub fn accepts(self, descriptor: &Descriptor, arch: Arch) -> Bound {
        self.bound(descriptor, Limits::of(arch))
    }
}

/// A name that no rule has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no rule is named `{0}`; `xesim check --rules` lists them")]
pub struct UnknownRule(pub String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        let kebab = name.trim().replace('_', "-");
        let rule = Self::ALL.iter().find(|rule| rule.name().eq_ignore_ascii_case(&kebab));
        rule.copied().ok_or_else(|| UnknownRule(name.into()))
    }
}

impl Descriptor {
    /// The rules that this breaks on `arch`. The allocation rule needs the guest addresses of the
    /// allocation; pass an empty range where there is none, and `None` where it is unknown.
    #[inline]
    pub fn faults(&self, arch: Arch, allocation: Option<Range<u64>>) -> Faults {
        let mut faults = self.surface_faults(arch) | self.shape_faults(arch);
        if allocation.map_or_else(|| self.leaves_address_space(), |range| self.leaves(&range)) {
            faults.errors.insert(Rule::Allocation);
        }
        faults
    }

    /// Whether `arch` has a message of this shape. If not, a load gives zero and a store nothing.
    pub fn is_possible(&self, arch: Arch) -> bool {
        SHAPE.are_satisfied(self, Limits::of(arch))
    }

    /// The faults in payload dwords 0 to 6, which change from message to message.
    #[inline(always)]
    pub(super) fn surface_faults(&self, arch: Arch) -> Faults {
        #[cold]
        fn list(d: &Descriptor, arch: Arch) -> Faults {
            SURFACE.find_faults(d, &Limits::STRICTEST, Limits::of(arch))
        }
        if self.surface_is_portable() { Faults::default() } else { list(self, arch) }
    }

    /// Whether [`Self::surface_faults`] finds nothing, on any chip.
    #[inline(always)]
    pub(super) fn surface_is_portable(&self) -> bool {
        SURFACE.are_satisfied(self, &Limits::STRICTEST)
    }

    /// The faults in the message and payload dword 7.
    #[inline(always)]
    pub(super) fn shape_faults(&self, arch: Arch) -> Faults {
        #[cold]
        fn list(d: &Descriptor, arch: Arch) -> Faults {
            let chip = Limits::of(arch);
            let [errors, warnings] =
                [ENCODING, ADVICE].map(|set| set.find_faults(d, chip, chip).errors);
            SHAPE.find_faults(d, &Limits::STRICTEST, chip) | Faults { errors, warnings }
        }
        let is_clean = SHAPE.are_satisfied(self, &Limits::STRICTEST)
            && (ENCODING | ADVICE).are_satisfied(self, Limits::of(arch));
        if is_clean { Faults::default() } else { list(self, arch) }
    }

    #[inline]
    fn leaves(&self, allocation: &Range<u64>) -> bool {
        self.footprint().is_some_and(|footprint| !footprint.is_within(allocation))
    }

    /// Whether it reaches the end of the address space, where no allocation can be.
    #[inline(always)]
    fn leaves_address_space(&self) -> bool {
        const MAX_SURFACE_BYTES: u64 = (SURFACE_MAX * SURFACE_MAX) as u64;
        self.base >= MAX_SURFACE_BYTES.wrapping_neg() && {
            std::hint::cold_path();
            self.leaves(&(0..u64::MAX))
        }
    }

    /// Whether `field` keeps every rule about it on all of `chips`.
    fn field_is_legal(&self, field: Field, chips: &[Arch]) -> bool {
        bounds(self, field, chips).all(|bound| bound.accepts(self.value(field)))
    }
}

/// What every rule about `field` asks of it on each of `chips`.
fn bounds(d: &Descriptor, field: Field, chips: &[Arch]) -> impl Iterator<Item = Bound> {
    let rules = Rule::ALL.iter().filter(move |rule| rule.field() == field);
    rules.flat_map(move |rule| chips.iter().map(move |&arch| rule.accepts(d, arch)))
}
