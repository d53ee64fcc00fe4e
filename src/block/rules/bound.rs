//! What a rule asks of its field.

use std::fmt;

/// The values that a rule accepts, given the chip and the descriptor's other fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Any: the rule does not apply.
    Any,
    /// This or more.
    AtLeast(i64),
    /// This or less.
    AtMost(i64),
    /// From the first to the second, inclusive.
    Between(i64, i64),
    /// Only this.
    Exactly(i64),
    /// Any but this.
    Not(i64),
    /// A multiple of this power of two.
    MultipleOf(i64),
    /// A power of two.
    PowerOfTwo,
}

impl Bound {
    /// This bound where `applies`, and none elsewhere.
    #[inline(always)]
    pub(super) const fn when(self, applies: bool) -> Self {
        if applies { self } else { Self::Any }
    }

    #[inline(always)]
    pub(super) const fn accepts(self, value: i64) -> bool {
        match self {
            Self::Any => true,
            Self::AtLeast(min) => value >= min,
            Self::AtMost(max) => value <= max,
            Self::Between(min, max) => min <= value && value <= max,
            Self::Exactly(only) => value == only,
            Self::Not(refused) => value != refused,
            Self::MultipleOf(step) => value & (step - 1) == 0,
            Self::PowerOfTwo => value.count_ones() == 1,
        }
    }

    /// The value closest to `value` that is not beyond this bound's ends.
    pub(super) fn clamp(self, value: i64) -> i64 {
        match self {
            Self::AtLeast(min) => value.max(min),
            Self::AtMost(max) => value.min(max),
            Self::Between(min, max) => value.min(max).max(min),
            Self::Exactly(only) => only,
            _ => value,
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Any => write!(f, "anything"),
            Self::AtLeast(min) => write!(f, "at least {min}"),
            Self::AtMost(max) => write!(f, "at most {max}"),
            Self::Between(min, max) => write!(f, "from {min} to {max}"),
            Self::Exactly(only) => write!(f, "{only}"),
            Self::Not(refused) => write!(f, "other than {refused}"),
            Self::MultipleOf(step) => write!(f, "a multiple of {step}"),
            Self::PowerOfTwo => write!(f, "a power of two"),
        }
    }
}
