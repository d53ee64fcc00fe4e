//! A campaign's variables, and the values that each may take.

use std::str::FromStr;

use fastrand::Rng;

use super::expression::{Values, is_word};

/// A name and its values, as [`Variable::FORMS`] spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name.
    pub name: String,
    definition: String,
}

impl Variable {
    /// Every form, for a command's help.
    pub const FORMS: &str = "\
M=1..256                  any value from 1 to 256, both included
K=32..512:8               32, 40, 48 and so on
tile=16,32,64             one of these
'ld=K..K+64'              a range that follows from earlier variables
'bytes=round_up(2*K,16)'  a value that does
Expressions have + - * / % <<, brackets, ceil_div, round_up, min and max.";

    /// Its choices, given the variables before it.
    pub(super) fn domain(&self, earlier: &Values) -> Result<Domain, String> {
        let Some((low, rest)) = self.definition.split_once("..") else {
            let mut list = earlier.list(&self.definition)?;
            list.sort_unstable();
            return Ok(Domain::List(list));
        };
        let rest = rest.strip_prefix('=').unwrap_or(rest);
        let (high, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let (low, high) = (earlier.evaluate(low)?, earlier.evaluate(high)?);
        let step = u64::try_from(earlier.evaluate(step)?).ok().filter(|&step| step > 0);
        let step = step.ok_or_else(|| format!("the step of `{}` is not positive", self.name))?;
        Ok(match low <= high {
            true => Domain::Range { low, step, last: high.abs_diff(low) / step },
            false => Domain::List(Vec::new()),
        })
    }
}

impl FromStr for Variable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, definition) = text.split_once('=').ok_or("write it as in N=1..64")?;
        let name = name.trim();
        if !name.chars().all(is_word) || name.chars().next().is_none_or(char::is_numeric) {
            return Err("a name has letters, digits and underscores, and starts with no digit");
        }
        Ok(Self { name: name.into(), definition: definition.trim().into() })
    }
}

/// A variable's values, numbered from the smallest.
pub(super) enum Domain {
    Range { low: i64, step: u64, last: u64 },
    List(Vec<i64>),
}

impl Domain {
    /// The number of its largest value, unless it has none.
    pub fn last(&self) -> Option<u64> {
        match self {
            Self::Range { last, .. } => Some(*last),
            Self::List(list) => (list.len() as u64).checked_sub(1),
        }
    }

    pub fn value(&self, choice: u64) -> i64 {
        match self {
            Self::Range { low, step, .. } => low.wrapping_add_unsigned(choice * step),
            Self::List(list) => list[choice as usize],
        }
    }

    /// A choice up to `last`, which is often at an end or beside a power of two.
    pub fn generate_choice(&self, rng: &mut Rng, last: u64) -> u64 {
        let any_magnitude = rng.u64(..=last) >> rng.u32(..=last.max(1).ilog2());
        match (self, rng.u8(..8)) {
            (Self::List(_), _) | (_, 0) => rng.u64(..=last),
            (_, 1) => 0,
            (_, 2) => last.saturating_sub(rng.u64(..3)),
            (&Self::Range { low, step, .. }, 3 | 4) => {
                let power = 1i128 << (self.value(any_magnitude).max(1).ilog2() + rng.u32(..2));
                let choice = (power - i128::from(low)) / i128::from(step) + rng.i128(-1..=1);
                choice.clamp(0, last.into()) as u64
            }
            _ => any_magnitude,
        }
    }
}
