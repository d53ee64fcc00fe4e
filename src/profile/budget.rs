//! Limits on a launch's counters.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Counter, Counters, Error};
use crate::machine::Fault;
use crate::parse_number;

/// The most that a counter may reach in one launch. Parse it from `COUNTER=MAXIMUM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// The counter.
    pub counter: Counter,
    /// Its greatest allowed value.
    pub maximum: u64,
}

impl Budget {
    /// The fault of a launch that has these `totals`, if they exceed the budget.
    pub(super) fn find_fault(self, totals: &Counters) -> Option<Fault> {
        let (name, value, maximum) =
            (self.counter.get_name(), totals.get(self.counter), self.maximum);
        let headline = || format!("{name} is {value}, but its budget is {maximum}");
        (value > maximum).then(|| Fault::error("budget", headline()))
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let create_error = || Error::Budget(text.into());
        let (name, maximum) = text.split_once('=').ok_or_else(create_error)?;
        let counter = name.trim_end_matches('<').parse()?;
        Ok(Self { counter, maximum: parse_number(maximum.trim()).map_err(|_| create_error())? })
    }
}
