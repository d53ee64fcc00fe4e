//! The accesses to a line of memory that a later one could race with.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use smallvec::SmallVec;

use super::clock::Epoch;
use crate::machine::LINE_BYTES;

/// Records that a line may always keep, and the most that it keeps of those that it can prune.
const MIN_CAPACITY: usize = 4;
const MAX_CAPACITY: usize = 64;
/// Bytes that all lines together may spend on records past their first [`MIN_CAPACITY`].
const BUDGET_BYTES: isize = 24 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Load,
    Store,
    /// A store whose value is no longer in memory.
    Overwritten,
    Atomic,
}

/// One instruction, as one thread ran it in one epoch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    pub kind: Kind,
    pub group: u32,
    pub epoch: Epoch,
    pub thread: u8,
    /// From the instruction base.
    pub instruction: u32,
}

impl Access {
    pub fn shares_thread(&self, other: &Self) -> bool {
        (self.group, self.thread) == (other.group, other.thread)
    }
}

/// The number of each unit of `size` bytes that `range` reaches, and its part of the range.
#[inline(always)]
pub fn split_range(
    range: Range<usize>,
    size: usize,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let part = move |unit| (unit, range.start.max(unit * size)..range.end.min((unit + 1) * size));
    (range.start / size..range.end.div_ceil(size)).map(part)
}

/// The bytes of its line that a `part` of memory covers.
pub fn get_byte_mask(part: &Range<usize>) -> u64 {
    u64::MAX >> (LINE_BYTES - part.len()) << (part.start % LINE_BYTES)
}

#[derive(Clone, Copy)]
struct Record {
    access: Access,
    bytes: u64,
}

pub struct Line {
    records: SmallVec<Record, 1>,
    /// What the recorded stores wrote. Guest memory changes only after a store's event.
    values: [u8; LINE_BYTES],
}

impl Default for Line {
    fn default() -> Self {
        Self { records: SmallVec::new(), values: [0; _] }
    }
}

/// What is left of [`BUDGET_BYTES`].
pub struct MemoryBudget(AtomicIsize);

impl Default for MemoryBudget {
    fn default() -> Self {
        Self(BUDGET_BYTES.into())
    }
}

impl MemoryBudget {
    fn take(&self, records: usize) -> bool {
        let bytes = (records * size_of::<Record>()) as isize;
        self.0.load(Relaxed) > 0 && self.0.fetch_sub(bytes, Relaxed) > 0
    }
}

impl Line {
    /// Removes every record, and keeps the capacity.
    pub fn clear(&mut self) {
        self.records.clear();
    }

    /// Remembers the `data` of a store at `offset`. Gives the mask of the bytes that it changes, or
    /// 0 if no recorded store's value is in any of them.
    #[inline]
    pub fn store(&mut self, offset: usize, data: &[u8]) -> u64 {
        let (bytes, start) = (get_byte_mask(&(offset..offset + data.len())), offset % LINE_BYTES);
        let is_stored =
            |record: &Record| record.access.kind == Kind::Store && record.bytes & bytes != 0;
        let (values, mut changed) = (&mut self.values[start..][..data.len()], 0);
        if self.records.iter().any(is_stored) {
            changed = values
                .iter()
                .zip(data)
                .rfold(0, |mask, (old, new)| mask << 1 | u64::from(old != new));
        }
        values.copy_from_slice(data);
        changed << start
    }

    /// The loads of these `bytes`.
    pub fn find_loads(&self, bytes: u64) -> impl Iterator<Item = Access> {
        let records = self.records.iter().filter(move |record| record.bytes & bytes != 0);
        records.map(|record| record.access).filter(|access| access.kind == Kind::Load)
    }

    /// Records an access to `bytes`, of which a store gives the `changed` ones a new value.
    /// Reports each earlier access that conflicts and does not happen before it, with the bytes.
    #[inline]
    pub fn add(
        &mut self,
        (access, bytes): (Access, u64),
        changed: u64,
        budget: &MemoryBudget,
        happens_before: impl Fn(&Access) -> bool,
        mut report_race: impl FnMut(Access, u64),
    ) {
        let mut added = SmallVec::<Record, 2>::new();
        let (mut merged, mut emptied) = (false, false);
        for record in &mut self.records {
            let (earlier, shared) = (record.access, record.bytes & bytes);
            if shared != 0 {
                let is_ordered = happens_before(&earlier);
                let conflicting = match (earlier.kind, access.kind) {
                    (Kind::Load | Kind::Overwritten, Kind::Load) | (Kind::Atomic, Kind::Atomic) => {
                        0
                    }
                    (Kind::Store, Kind::Store) => shared & changed,
                    _ => shared,
                };
                if conflicting != 0 && !is_ordered {
                    report_race(earlier, conflicting);
                }
                // Whatever would race with an access that happens before this one races with its successor too.
                let is_superseded = match earlier.kind {
                    Kind::Store if changed != 0 => {
                        let access = Access { kind: Kind::Overwritten, ..earlier };
                        added.push(Record { access, bytes: shared });
                        true
                    }
                    Kind::Overwritten => is_ordered && changed != 0,
                    kind => is_ordered && kind == access.kind,
                };
                if is_superseded {
                    record.bytes &= !bytes;
                }
            }
            if earlier == access {
                (record.bytes, merged) = (record.bytes | bytes, true);
            }
            emptied |= record.bytes == 0;
        }
        if emptied {
            self.records.retain(|record| record.bytes != 0);
        }
        for record in added {
            match self.records.iter_mut().find(|other| other.access == record.access) {
                Some(other) => other.bytes |= record.bytes,
                None => self.push(record, budget),
            }
        }
        if !merged {
            self.push(Record { access, bytes }, budget);
        }
    }

    #[inline]
    fn push(&mut self, record: Record, budget: &MemoryBudget) {
        let len = self.records.len();
        if len == self.records.capacity()
            && len >= MIN_CAPACITY
            && (len >= MAX_CAPACITY || !budget.take(len))
        {
            self.prune();
        }
        self.records.push(record);
    }

    /// Of each kind of access to each byte, keeps the first and the last in the launch's order.
    /// Where only whole groups meet, at barriers, what races with another races with one of these.
    fn prune(&mut self) {
        self.records.sort_unstable_by_key(|record| record.access);
        for records in self.records.chunk_by_mut(|a, b| a.access.kind == b.access.kind) {
            let (mut earlier, mut later, mut firsts) = (0, 0, SmallVec::<u64, MAX_CAPACITY>::new());
            for record in &*records {
                firsts.push(record.bytes & !earlier);
                earlier |= record.bytes;
            }
            for (record, first) in records.iter_mut().zip(firsts).rev() {
                (record.bytes, later) = (record.bytes & (first | !later), later | record.bytes);
            }
        }
        self.records.retain(|record| record.bytes != 0);
    }
}
