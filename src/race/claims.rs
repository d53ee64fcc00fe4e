//! Which bytes of an allocation its backlog has accesses to, in enough detail to show that no two conflict.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use zerocopy::FromZeros;

use super::history::{Access, Kind, get_byte_mask, split_range};
use crate::host::ZeroedArray;
use crate::machine::{AccessRange, LINE_BYTES};

/// The owner of a line while a worker changes it.
const LOCKED: u64 = u64::MAX;

#[derive(FromZeros)]
struct Line {
    /// The latest thread to access the line.
    owner: AtomicU64,
    /// The bytes that it has loaded and stored since then, and those of all threads before.
    own: [AtomicU64; 2],
    others: [AtomicU64; 2],
}

/// What an access overlaps, from the least serious.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    /// It is a store to bytes that its own thread has stored, perhaps with another lane.
    OwnStore,
    /// It may conflict with another thread's access.
    Conflict,
}

pub struct Claims(ZeroedArray<Line>);

impl Claims {
    pub fn new(allocation_bytes: usize) -> Self {
        Self(ZeroedArray::new(allocation_bytes.div_ceil(LINE_BYTES)))
    }

    /// Notes the `ranges` of a load or a store.
    #[inline]
    pub fn add(&self, access: Access, ranges: &[AccessRange]) -> Overlap {
        let (thread, is_store) =
            (u64::from(access.group) << 8 | u64::from(access.thread), access.kind == Kind::Store);
        // A lock waits for its cache miss, so these loads let the misses of a scatter overlap.
        for range in ranges.iter().skip(1) {
            self.0[range.offset / LINE_BYTES].owner.load(Relaxed);
        }
        let mut overlap = Overlap::None;
        for range in ranges {
            for (index, part) in split_range(range.offset..range.offset + range.len, LINE_BYTES) {
                overlap = overlap.max(self.0[index].add(thread, is_store, get_byte_mask(&part)));
            }
        }
        overlap
    }
}

impl Line {
    #[inline(always)]
    fn add(&self, thread: u64, is_store: bool, bytes: u64) -> Overlap {
        let get = |masks: &[AtomicU64; 2]| masks.each_ref().map(|mask| mask.load(Acquire));
        // Any later store to bytes that a previous owner has loaded conflicts already.
        if !is_store
            && bytes & !self.others[0].load(Relaxed) == 0
            && (get(&self.own)[1] | get(&self.others)[1]) & bytes == 0
        {
            return Overlap::None;
        }
        let owner = loop {
            match self.owner.swap(LOCKED, Acquire) {
                LOCKED => std::thread::yield_now(),
                owner => break owner,
            }
        };
        let (mut own, mut others) = (get(&self.own), get(&self.others));
        if owner != thread {
            (own, others) = ([0; 2], [others[0] | own[0], others[1] | own[1]]);
        }
        let overlap = if bytes & (others[1] | if is_store { others[0] } else { 0 }) != 0 {
            Overlap::Conflict
        } else if is_store && bytes & own[1] != 0 {
            Overlap::OwnStore
        } else {
            Overlap::None
        };
        own[usize::from(is_store)] |= bytes;
        // The masks of `others` only grow, and come first, so that no byte is ever in neither.
        for (masks, values) in [(&self.others, others), (&self.own, own)] {
            masks.iter().zip(values).for_each(|(mask, value)| mask.store(value, Release));
        }
        self.owner.store(thread, Release);
        overlap
    }
}
