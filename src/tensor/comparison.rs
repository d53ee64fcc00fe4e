//! How a result compares with the host's.

use std::fmt;

use serde::Serialize;

use super::Scalar;

/// How a result compares with the host's.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Comparison {
    /// Elements compared.
    pub compared: u64,
    /// Elements that differ.
    pub wrong: u64,
    /// The one of those with the least index.
    pub first_wrong: Option<Mismatch>,
}

/// An element that differs from the host's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mismatch {
    /// Its index along each axis.
    pub index: Vec<usize>,
    /// What the kernel gave.
    pub actual: Scalar,
    /// What the host gave.
    pub expected: Scalar,
}

impl Comparison {
    pub(super) fn add(&mut self, mismatch: Mismatch) {
        self.wrong += 1;
        self.keep_first(Some(mismatch));
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        self.compared += other.compared;
        self.wrong += other.wrong;
        self.keep_first(other.first_wrong);
        self
    }

    fn keep_first(&mut self, other: Option<Mismatch>) {
        let both = self.first_wrong.take().into_iter().chain(other);
        self.first_wrong = both.min_by(|one, other| one.index.cmp(&other.index));
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compared, wrong, first_wrong } = self;
        match first_wrong {
            None => write!(f, "all {compared} elements match the host's"),
            Some(Mismatch { index, actual, expected }) => {
                write!(
                    f,
                    "{wrong} of {compared} elements are WRONG; element {index:?} is {actual}, not {expected}"
                )
            }
        }
    }
}
