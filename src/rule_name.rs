//! The names of all the rules that a launch checks.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::block::Rule;

/// The rules that are not in the table of 2D block rules.
const GENERAL_RULES: &[&str] = &[
    "out-of-bounds",
    "use-after-free",
    "mapped-buffer",
    "read-only",
    "write-only",
    "misaligned",
    "partial-sub-group",
    "barrier-deadlock",
    "barrier-divergence",
    "barrier-mismatch",
    "barrier-skipped",
    "barrier-undeclared",
    "no-progress",
    "step-limit",
    "bad-jump",
    "outside-surface",
    "argument-type",
    "wrong-value",
    "nan",
    "budget",
    "data-race",
    "uninitialised",
    "scoreboard",
    "cr0-during-dpas",
    "assertion",
    "leak",
];

/// The name of any rule that a finding can have. Parse it from text, or convert a [`Rule`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct RuleName(&'static str);

impl RuleName {
    /// The name, as findings spell it.
    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl From<Rule> for RuleName {
    fn from(rule: Rule) -> Self {
        Self(rule.name())
    }
}

/// Text that is not a [`RuleName`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no rule is named `{0}`; the rules are {general}, and those of `xesim check --rules`",
    general = GENERAL_RULES.join(", ")
)]
pub struct UnknownRuleName(pub String);

impl FromStr for RuleName {
    type Err = UnknownRuleName;

    /// As for [`Rule`], letter case is ignored and `_` stands for `-`.
    fn from_str(text: &str) -> Result<Self, UnknownRuleName> {
        let kebab = text.trim().replace('_', "-");
        let mut names =
            Rule::ALL.iter().map(|rule| rule.name()).chain(GENERAL_RULES.iter().copied());
        let name = names.find(|name| name.eq_ignore_ascii_case(&kebab));
        name.map(Self).ok_or_else(|| UnknownRuleName(text.into()))
    }
}

impl<'de> Deserialize<'de> for RuleName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
