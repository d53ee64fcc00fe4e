//! The optional checks of a launch, and their names.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A set of optional checks. Parse it from names with commas between them, such as `race,scoreboard`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks(u8);

impl Checks {
    /// No optional check.
    pub const NONE: Self = Self(0);
    /// Uses of uninitialised data.
    pub const UNINITIALISED: Self = Self(1);
    /// Data races.
    pub const RACE: Self = Self(1 << 1);
    /// Missing scoreboard waits.
    pub const SCOREBOARD: Self = Self(1 << 2);
    /// Every check above.
    pub const ALL: Self = Self::UNINITIALISED.union(Self::RACE).union(Self::SCOREBOARD);
    /// Under `xesim exec`, buffers that are never freed. Correct programs often leave some to their
    /// exit, so this is not part of [`ALL`](Self::ALL).
    pub const LEAKS: Self = Self(1 << 7);

    /// The sets that have a name.
    pub const NAMED: &[(&str, Self)] = &[
        ("default", Self::NONE),
        ("uninitialised", Self::UNINITIALISED),
        ("race", Self::RACE),
        ("nan", Self::NAN),
        ("scoreboard", Self::SCOREBOARD),
        ("all", Self::ALL),
        ("leaks", Self::LEAKS),
    ];

    /// The origins of the NaNs that reach global memory. A NaN may be intended, so this is not part of `ALL`.
    pub const NAN: Self = Self(1 << 6);

    /// The checks that are in either set.
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether every check of `other` is in this set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl FromIterator<Self> for Checks {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::union)
    }
}

/// A name that is not in [`Checks::NAMED`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a check must be one of {names}, not `{0}`",
    names = Vec::from_iter(Checks::NAMED.iter().map(|named| named.0)).join(", ")
)]
pub struct UnknownCheck(pub String);

impl FromStr for Checks {
    type Err = UnknownCheck;

    /// Letter case is ignored.
    fn from_str(text: &str) -> Result<Self, UnknownCheck> {
        let parse_name = |name: &str| {
            let named = Self::NAMED.iter().find(|named| named.0.eq_ignore_ascii_case(name));
            named.map(|named| named.1).ok_or_else(|| UnknownCheck(name.into()))
        };
        text.split(',').map(str::trim).map(parse_name).collect()
    }
}
