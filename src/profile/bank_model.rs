//! Bank conflicts in local memory. Intel documents no bank layout for these chips, so it is a parameter.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::parse_number;

const MAX_BANK_COUNT: usize = 64;

/// Consecutive words lie in consecutive banks, and a bank serves one word in a cycle to any number
/// of lanes. Written `BANKSxBYTES`. The default, `16x4`, is from Intel's GPU optimization guide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct BankModel {
    bank_count: u64,
    word_bytes: u64,
}

impl Default for BankModel {
    fn default() -> Self {
        Self { bank_count: 16, word_bytes: 4 }
    }
}

impl BankModel {
    /// What of an address, besides its distance to the message's others, decides the conflicts.
    #[inline]
    pub(super) fn get_phase(self, address: u64) -> u64 {
        address & (self.word_bytes - 1)
    }

    /// The cycles that a message takes beyond the minimum for its words. `runs` are in ascending order.
    pub(super) fn count_conflicts(self, runs: impl Iterator<Item = Range<u64>>) -> u64 {
        let (mut word_counts, mut next_word) = ([0u64; MAX_BANK_COUNT], 0);
        let shift = self.word_bytes.trailing_zeros();
        for run in runs.filter(|run| run.start < run.end) {
            let words = next_word.max(run.start >> shift)..((run.end - 1) >> shift) + 1;
            next_word = words.end;
            words.for_each(|word| word_counts[(word & (self.bank_count - 1)) as usize] += 1);
        }
        let minimum = word_counts.iter().sum::<u64>().div_ceil(self.bank_count);
        word_counts.into_iter().fold(minimum, u64::max) - minimum
    }
}

impl fmt::Display for BankModel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.bank_count, self.word_bytes)
    }
}

impl FromStr for BankModel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_valid = |&size: &u64| size.is_power_of_two() && size <= MAX_BANK_COUNT as u64;
        let parse = |text: &str| parse_number(text.trim()).ok().filter(is_valid);
        // A hexadecimal number has an `x` too.
        let mut models = text.match_indices(['x', 'X']).filter_map(|(index, _)| {
            Some(Self {
                bank_count: parse(&text[..index])?,
                word_bytes: parse(&text[index + 1..])?,
            })
        });
        models.next().ok_or_else(|| Error::BankModel(text.into()))
    }
}

impl From<BankModel> for String {
    fn from(model: BankModel) -> Self {
        model.to_string()
    }
}

impl TryFrom<String> for BankModel {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
