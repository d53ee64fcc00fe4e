//! A second run of a launch, which writes no global memory, to find whether the bytes that its racing
//! loads fetched are used. They are undefined there, so the shadow follows them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::site::Site;

/// A line has a byte for each bit of a mask.
pub(crate) const LINE_BYTES: usize = 64;

/// A line of memory, and a load that one thread makes from it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct LoadedLine {
    pub site: Site,
    /// The address of the allocation, or `None` for local memory.
    pub allocation: Option<u64>,
    /// The index of the line there.
    pub index: usize,
}

/// The racing loads of a launch, and what its second run has found of them.
#[derive(Debug)]
pub struct Replay {
    /// The mask of each line's racing bytes, and of those that the second run has not loaded yet.
    lines: HashMap<LoadedLine, (u64, AtomicU64)>,
    /// Set when a use cannot be ruled out. It also cancels the second run.
    pub(crate) may_be_used: Arc<AtomicBool>,
}

impl Replay {
    /// For these masks of racing bytes.
    pub(crate) fn new(lines: impl Iterator<Item = (LoadedLine, u64)>) -> Self {
        let lines = lines.map(|(line, bytes)| (line, (bytes, bytes.into()))).collect();
        Self { lines, may_be_used: Arc::default() }
    }

    /// Whether the second run has repeated every racing load, and used none.
    pub(crate) fn proves_unused(&self) -> bool {
        !self.may_be_used.load(Relaxed)
            && self.lines.values().all(|(_, pending)| pending.load(Relaxed) == 0)
    }

    pub(crate) fn assume_use(&self) {
        self.may_be_used.store(true, Relaxed);
    }

    /// Records a load of `len` bytes at `offset`, and gives the index among them of each racing one.
    pub(super) fn record_load(
        &self,
        site: Site,
        allocation: Option<u64>,
        offset: usize,
        len: usize,
    ) -> impl Iterator<Item = usize> {
        let lines =
            (offset / LINE_BYTES..(offset + len).div_ceil(LINE_BYTES)).filter_map(move |index| {
                Some((index, self.lines.get(&LoadedLine { site, allocation, index })?))
            });
        lines.flat_map(move |(index, (racing, pending))| {
            super::bits::lanes_in(*racing).filter_map(move |byte| {
                let distance = (index * LINE_BYTES + byte).wrapping_sub(offset);
                (distance < len).then(|| {
                    pending.fetch_and(!(1 << byte), Relaxed);
                    distance
                })
            })
        })
    }
}
