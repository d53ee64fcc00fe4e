//! Sets of rules, cheap enough to compute for every message.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kind::Kind;
use super::{Limits, Rule, table};
use crate::block::Descriptor;

pub(super) const SURFACE: RuleSet = RuleSet::of(&[Kind::Surface]);
pub(super) const SHAPE: RuleSet = RuleSet::of(&[Kind::Shape]);
pub(super) const ENCODING: RuleSet = RuleSet::of(&[Kind::Encoding]);
pub(super) const ADVICE: RuleSet = RuleSet::of(&[Kind::Advice]);

/// A set of rules, one bit each.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RuleSet(u64);

impl RuleSet {
    /// No rule.
    pub const EMPTY: Self = Self(0);

    /// Every rule of these kinds.
    const fn of(mut kinds: &[Kind]) -> Self {
        let mut set = Self::EMPTY;
        while let [kind, other_kinds @ ..] = kinds {
            let mut rules = Rule::ALL;
            while let [rule, other_rules @ ..] = rules {
                if rule.entry().kind as u8 == *kind as u8 {
                    set.insert(*rule);
                }
                rules = other_rules;
            }
            kinds = other_kinds;
        }
        set
    }

    /// Whether it has no rule.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has `rule`.
    #[inline(always)]
    pub const fn contains(self, rule: Rule) -> bool {
        self.0 >> rule as u32 & 1 != 0
    }

    /// Bit `i` is set if it has the `i`th of [`Rule::ALL`].
    #[inline(always)]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// Adds `rule`.
    #[inline(always)]
    pub const fn insert(&mut self, rule: Rule) {
        self.0 |= 1 << rule as u32;
    }

    /// Its rules, in the table's order.
    pub fn iter(mut self) -> impl Iterator<Item = Rule> {
        std::iter::from_fn(move || {
            let rule = *Rule::ALL.get(self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(rule)
        })
    }

    /// Whether `descriptor` satisfies all of these rules. For a constant set, this compiles to a
    /// comparison and a branch for each.
    #[inline(always)]
    pub(super) fn are_satisfied(self, descriptor: &Descriptor, chip: &Limits) -> bool {
        table::are_satisfied(self.0, descriptor, chip)
    }

    /// The rules of this set that `descriptor` violates under the `strict` limits: errors if it
    /// also violates them under the `chip` limits, and otherwise warnings.
    #[inline(always)]
    pub(super) fn find_faults(
        self,
        descriptor: &Descriptor,
        strict: &Limits,
        chip: &Limits,
    ) -> Faults {
        let (errors, warnings) = table::find_faults(self.0, descriptor, strict, chip);
        Faults { errors: Self(errors), warnings: Self(warnings) }
    }
}

impl From<Rule> for RuleSet {
    #[inline(always)]
    fn from(rule: Rule) -> Self {
        Self(1 << rule as u32)
    }
}

impl FromIterator<Rule> for RuleSet {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        rules.into_iter().map(Self::from).fold(Self::EMPTY, Self::bitor)
    }
}

impl BitOr for RuleSet {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RuleSet {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RuleSet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl Serialize for RuleSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for RuleSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_iter)
    }
}

impl fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// The rules that a message breaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// Those that make it illegal on this chip.
    pub errors: RuleSet,
    /// Those that make it illegal only on another chip, and those that are only advice.
    pub warnings: RuleSet,
}

impl Faults {
    /// Errors and warnings together.
    #[inline(always)]
    pub fn all(self) -> RuleSet {
        self.errors | self.warnings
    }

    /// Those broken on this chip itself: the errors, and the advice.
    #[inline(always)]
    pub fn broken(self) -> RuleSet {
        self.errors | self.warnings & ADVICE
    }

    /// Whether there is nothing to report.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.all().is_empty()
    }

    /// What is left when `allowed` is waived.
    #[inline(always)]
    pub fn without(self, allowed: RuleSet) -> Self {
        Self { errors: self.errors - allowed, warnings: self.warnings - allowed }
    }
}

impl BitOr for Faults {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self { errors: self.errors | other.errors, warnings: self.warnings | other.warnings }
    }
}
