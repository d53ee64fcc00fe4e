//! Sets of register bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::arch::REGISTER_BYTES;
use crate::machine::bits::{lanes_in, runs_in};

/// A set of register bytes: a mask for each register that has any.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RegisterByteSet(BTreeMap<usize, u64>);

impl RegisterByteSet {
    pub fn of(range: Range<usize>) -> Self {
        let mut bytes = Self::default();
        bytes.insert(range);
        bytes
    }

    pub fn insert(&mut self, range: Range<usize>) {
        for (register, mask) in by_register(range) {
            *self.0.entry(register).or_default() |= mask;
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (&register, mask) in &other.0 {
            *self.0.entry(register).or_default() |= mask;
        }
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.retain(|register, mask| {
            *mask &= !other.0.get(register).unwrap_or(&0);
            *mask != 0
        });
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.remove(other);
        rest
    }

    pub fn contains(&self, byte: usize) -> bool {
        self.0
            .get(&(byte / REGISTER_BYTES))
            .is_some_and(|mask| mask >> (byte % REGISTER_BYTES) & 1 != 0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        other
            .0
            .iter()
            .any(|(register, mask)| self.0.get(register).is_some_and(|own| own & mask != 0))
    }

    /// The parts of `range` that are not in the set.
    pub fn gaps(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        by_register(range).flat_map(|(register, mask)| {
            let start = register * REGISTER_BYTES;
            let gaps = runs_in(mask & !self.0.get(&register).unwrap_or(&0));
            gaps.map(move |gap| start + gap.start..start + gap.end)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The offset of each register that has any, and their mask.
    pub fn by_register(&self) -> impl Iterator<Item = (usize, u64)> {
        self.0.iter().map(|(register, &mask)| (register * REGISTER_BYTES, mask))
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.by_register().flat_map(|(start, mask)| lanes_in(mask).map(move |byte| start + byte))
    }
}

/// The registers that `range` reaches, and the mask of its bytes in each.
fn by_register(mut range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    std::iter::from_fn(move || {
        let (register, byte) = (range.start / REGISTER_BYTES, range.start % REGISTER_BYTES);
        let len = range.len().min(REGISTER_BYTES - byte);
        range.start += len;
        (len > 0).then(|| (register, u64::MAX >> (64 - len) << byte))
    })
}
