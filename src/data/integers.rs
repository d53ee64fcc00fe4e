//! Buffers of random integers in a range, such as lengths and page tables.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use fastrand::Rng;

use super::{Array, Element, Error, invalid};
use crate::parse_number;

/// The most elements of a permutation, which needs up to 32 bytes for each.
const MAX_DISTINCT_COUNT: u64 = 1 << 26;

/// The contents of a `randint:` or `perm:` buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RandomIntegers {
    element: Element,
    shape: Vec<u64>,
    range: RangeInclusive<i128>,
    is_distinct: bool,
    seed: Option<u64>,
}

impl RandomIntegers {
    /// `fields` follow the shape: `LOW..HIGH` with both included, or `LOW` and `HIGH` as in NumPy,
    /// and then perhaps a seed. A permutation's default range is the indices of its elements.
    pub(super) fn parse(
        element: Element,
        shape: Vec<u64>,
        fields: &[&str],
        is_distinct: bool,
    ) -> Result<Self, Error> {
        let count = shape.iter().fold(1, |count: u64, &extent| count.saturating_mul(extent));
        let (range, rest): (RangeInclusive<i128>, _) = match fields {
            [range, rest @ ..] if let Some((low, high)) = range.split_once("..") => {
                (parse_number(low)?..=parse_number(high.trim_start_matches('='))?, rest)
            }
            [low, high, rest @ ..] => {
                (parse_number(low)?..=parse_number::<i128>(high)?.saturating_sub(1), rest)
            }
            _ if is_distinct => (0..=i128::from(count.max(1)) - 1, fields),
            _ => return invalid("randint needs a range, as in randint:i32:64:0..9"),
        };
        let seed = match rest {
            [] => None,
            [seed] => Some(parse_number(seed)?),
            _ => return invalid(format!("`{}` is not a seed", rest.join(":"))),
        };
        let (low, high) = (*range.start(), *range.end());
        if low > high {
            return invalid(format!("the range {low}..{high} is empty"));
        }
        for bound in [low, high] {
            if !element.get_integer_range().contains(&bound) {
                return invalid(format!("{element} does not hold every integer up to {bound}"));
            }
        }
        if is_distinct && i128::from(count) > (high - low + 1).min(MAX_DISTINCT_COUNT.into()) {
            return invalid(format!(
                "perm cannot take {count} distinct values from {low}..{high}, or more than {MAX_DISTINCT_COUNT}"
            ));
        }
        Ok(Self { element, shape, range, is_distinct, seed })
    }

    pub(super) fn generate(&self, default_seed: u64) -> Result<Array, Error> {
        let mut array = Array::blank(self.element, &self.shape)?;
        let mut random = Rng::with_seed(self.seed.unwrap_or(default_seed));
        let slots = array.bytes_mut().chunks_mut(self.element.size());
        let range_length = self.range.end() - self.range.start() + 1;
        if self.is_distinct && range_length <= 2 * slots.len() as i128 {
            let mut values = Vec::from_iter(self.range.clone());
            random.shuffle(&mut values);
            slots.zip(values).for_each(|(slot, value)| self.element.write_integer(value, slot));
        } else {
            // At least half of the range is unused, so a repeated value is soon replaced.
            let mut used = HashSet::new();
            let values = std::iter::repeat_with(|| random.i128(self.range.clone()));
            let values = values.filter(|&value| !self.is_distinct || used.insert(value));
            slots.zip(values).for_each(|(slot, value)| self.element.write_integer(value, slot));
        }
        Ok(array)
    }
}
