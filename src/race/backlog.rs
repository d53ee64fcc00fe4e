//! The loads and stores of an allocation, while no two threads conflict there. They cannot race until
//! some do, so they are only listed.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Mutex;

use super::claims::{Claims, Overlap};
use super::history::{Access, Kind};
use crate::host::lock;
use crate::machine::AccessRange;

/// The bytes that an allocation's lists of loads and of stores may take, for each of its own and at
/// the least. A scatter of single bytes needs that many.
const LOAD_CAPACITY_FACTOR: usize = 3;
const STORE_CAPACITY_FACTOR: usize = 10;
const MIN_CAPACITY_BYTES: usize = 1 << 20;

/// A list for each worker, so that they need not wait for each other.
pub struct Backlog {
    lists: Box<[List]>,
    claims: Claims,
    /// The bytes that the loads and the stores in one list may take.
    capacities: [usize; 2],
}

/// `None` once it has been drained.
#[repr(align(128))]
struct List(Mutex<Option<(Loads, Stores)>>);

struct Loads {
    all: Vec<Rows>,
    /// Where the latest of each instruction is, by a hash of that.
    latest: [usize; 128],
}

#[derive(Default)]
struct Stores {
    /// Each with its number of ranges, and their pitch if they are alike and evenly spaced. Only the
    /// first of those is listed.
    messages: Vec<(Access, u16, Option<NonZeroU32>)>,
    /// An offset, shifted left by 16, and a length.
    ranges: Vec<u64>,
    data: Vec<u8>,
}

/// Evenly spaced parts of one load, or of its iterations in a loop.
struct Rows {
    access: Access,
    offset: usize,
    len: u16,
    count: u16,
    pitch: u32,
}

impl Rows {
    /// Appends `range`, if it is the next row.
    #[inline]
    fn extend(&mut self, access: Access, range: &AccessRange) -> bool {
        let distance = range.offset.wrapping_sub(self.offset);
        let pitch = if self.count == 1 { distance as u32 } else { self.pitch };
        let follows = (self.access, self.len.into()) == (access, range.len)
            && self.count < u16::MAX
            && distance == usize::from(self.count) * pitch as usize;
        if follows && pitch != 0 {
            (self.count, self.pitch) = (self.count + 1, pitch);
        }
        follows
    }
}

impl Loads {
    #[inline]
    fn add(&mut self, access: Access, ranges: &[AccessRange]) {
        let latest = &mut self.latest[access.instruction as usize / 16 % 128];
        for range in ranges {
            if !self.all.get_mut(*latest).is_some_and(|rows| rows.extend(access, range)) {
                let len = range.len.try_into().expect("a message is small");
                *latest = self.all.len();
                self.all.push(Rows { access, offset: range.offset, len, count: 1, pitch: 0 });
            }
        }
    }
}

impl Stores {
    #[inline]
    fn add(&mut self, access: Access, ranges: &[AccessRange]) {
        let pitch = ranges.get(1).and_then(|second| {
            let pitch = second.offset.checked_sub(ranges[0].offset)?;
            let follows =
                |[a, b]: &[AccessRange; 2]| (a.offset + pitch, a.len) == (b.offset, b.len);
            NonZeroU32::new(pitch.try_into().ok()?).filter(|_| ranges.array_windows().all(follows))
        });
        self.messages.push((access, ranges.len().try_into().expect("a message is small"), pitch));
        let listed = if pitch.is_some() { &ranges[..1] } else { ranges };
        self.ranges.extend(listed.iter().map(|range| (range.offset << 16 | range.len) as u64));
        for range in ranges {
            // A constant length makes a lane's copy a move, not a call.
            match <&[u8; 4]>::try_from(range.data) {
                Ok(dword) => self.data.extend_from_slice(dword),
                Err(_) => self.data.extend_from_slice(range.data),
            }
        }
    }

    fn get_size(&self) -> usize {
        size_of_val(&self.messages[..]) + size_of_val(&self.ranges[..]) + self.data.len()
    }
}

impl Backlog {
    pub fn new(allocation_bytes: usize, worker_count: usize) -> Self {
        let list = |_| {
            List(Mutex::new(Some((Loads { all: Vec::new(), latest: [0; _] }, Stores::default()))))
        };
        Self {
            lists: (0..worker_count).map(list).collect(),
            claims: Claims::new(allocation_bytes),
            capacities: [LOAD_CAPACITY_FACTOR, STORE_CAPACITY_FACTOR]
                .map(|factor| (allocation_bytes * factor).max(MIN_CAPACITY_BYTES) / worker_count),
        }
    }

    /// Lists the `ranges` of a load or a store and gives what they overlap, unless they may conflict
    /// with a listed access, or the list is full or has been drained.
    #[inline]
    pub fn add(&self, worker: usize, access: Access, ranges: &[AccessRange]) -> Option<Overlap> {
        // A drain waits for this lock, so it finds every access that has a claim.
        let mut list = lock(&self.lists[worker % self.lists.len()].0);
        let (loads, stores) = list.as_mut()?;
        let is_store = access.kind == Kind::Store;
        let size = if is_store { stores.get_size() } else { size_of_val(&loads.all[..]) };
        let overlap = self.claims.add(access, ranges);
        if overlap == Overlap::Conflict || size >= self.capacities[usize::from(is_store)] {
            return None;
        }
        if is_store {
            stores.add(access, ranges)
        } else {
            loads.add(access, ranges)
        }
        Some(overlap)
    }

    /// Visits every part of every access, with a store's data. No more can be listed.
    pub fn drain(&self, mut visit: impl FnMut(Access, Range<usize>, &[u8])) {
        for (loads, stores) in self.lists.iter().filter_map(|list| lock(&list.0).take()) {
            for Rows { access, offset, len, count, pitch } in loads.all {
                for start in (0..count.into()).map(|row: usize| offset + row * pitch as usize) {
                    visit(access, start..start + usize::from(len), &[]);
                }
            }
            let (mut ranges, mut data) = (stores.ranges.iter(), &stores.data[..]);
            for &(access, count, pitch) in &stores.messages {
                let (mut start, mut len) = (0, 0);
                for nth in 0..count {
                    match pitch.filter(|_| nth > 0) {
                        Some(pitch) => start += pitch.get() as usize,
                        None => {
                            let range = *ranges.next().expect("each message has listed its ranges");
                            (start, len) = ((range >> 16) as usize, usize::from(range as u16));
                        }
                    }
                    visit(access, start..start + len, data.split_off(..len).unwrap_or_default());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const LOAD: Access = Access { kind: Kind::Load, group: 0, epoch: 1, thread: 0, instruction: 0 };

    fn create_range(range: &Range<usize>) -> AccessRange<'static> {
        AccessRange {
            allocation: None,
            offset: range.start,
            len: range.len(),
            data: &[],
            is_unused: false,
        }
    }

    fn drain(backlog: &Backlog) -> Vec<(Range<usize>, Vec<u8>)> {
        let mut parts = Vec::new();
        backlog.drain(|_, range, data| parts.push((range, data.to_vec())));
        parts
    }

    #[test]
    fn what_is_listed_is_drained() {
        fn holds(parts: Vec<(u8, bool, bool)>) -> bool {
            let range = |&(index, far, long): &(u8, bool, bool)| {
                let start = usize::from(index % 4) * 8 + (usize::from(far) << 24);
                start..start + 1 + usize::from(long)
            };
            let (ranges, backlog) =
                (Vec::from_iter(parts.iter().map(range)), Backlog::new(1 << 25, 2));
            let distinct = |ranges: Vec<Range<usize>>| {
                BTreeSet::from_iter(ranges.iter().map(|r| (r.start, r.end)))
            };
            ranges.chunks(3).all(|load| {
                backlog.add(1, LOAD, &Vec::from_iter(load.iter().map(create_range))).is_some()
            }) && distinct(drain(&backlog).into_iter().map(|part| part.0).collect())
                == distinct(ranges)
        }
        crate::testing::create_quickcheck().quickcheck(holds as fn(_) -> bool);
    }

    /// Whatever is listed has no conflict, and stores keep their data.
    #[test]
    fn no_conflict_is_listed() {
        fn holds(accesses: Vec<(bool, bool, u8, u8)>) -> bool {
            let (backlog, mut listed) =
                (Backlog::new(512, 1), Vec::<(Access, Range<usize>)>::new());
            let data = Vec::from_iter(0..=u8::MAX);
            for (is_store, thread, start, len) in accesses {
                let (start, len) = (usize::from(start), usize::from(len % 8) + 1);
                let kind = if is_store { Kind::Store } else { Kind::Load };
                let (access, range) =
                    (Access { kind, thread: thread.into(), ..LOAD }, start..start + len);
                let conflicts = listed.iter().any(|(other, bytes)| {
                    let overlaps = bytes.start < range.end && range.start < bytes.end;
                    overlaps
                        && other.thread != access.thread
                        && (is_store || other.kind == Kind::Store)
                });
                match backlog.add(
                    0,
                    access,
                    &[AccessRange { data: &data[len..2 * len], ..create_range(&range) }],
                ) {
                    Some(_) if conflicts => return false,
                    Some(_) => listed.push((access, range)),
                    None if listed.is_empty() => return false,
                    None => break,
                }
            }
            let stores = listed.into_iter().filter(|each| each.0.kind == Kind::Store);
            let expected = stores
                .map(|(_, range)| (range.clone(), data[range.len()..2 * range.len()].to_vec()));
            drain(&backlog).into_iter().filter(|part| !part.1.is_empty()).eq(expected)
        }
        crate::testing::create_quickcheck().quickcheck(holds as fn(_) -> bool);
    }

    #[test]
    fn the_ranges_of_a_store_are_drained_whatever_their_pitch() {
        let backlog = Backlog::new(512, 1);
        let stores = [[0, 16, 32], [64, 72, 96], [200, 180, 160]];
        let data = [[1; 4], [2; 4], [3; 4]];
        for starts in stores {
            let ranges = [0, 1, 2].map(|nth| AccessRange {
                data: &data[nth],
                ..create_range(&(starts[nth]..starts[nth] + 4))
            });
            assert!(backlog.add(0, Access { kind: Kind::Store, ..LOAD }, &ranges).is_some());
        }
        let expected = stores.as_flattened().iter().zip(data.iter().cycle());
        assert_eq!(
            drain(&backlog),
            Vec::from_iter(expected.map(|(&start, data)| (start..start + 4, data.to_vec())))
        );
    }

    #[test]
    fn a_full_or_drained_list_takes_no_more() {
        let (backlog, ranges) = (Backlog::new(1 << 20, 2), [create_range(&(0..4))]);
        let taken = (0..1 << 20)
            .filter_map(|group| backlog.add(0, Access { group, ..LOAD }, &ranges))
            .count();
        assert_eq!(taken, ((LOAD_CAPACITY_FACTOR << 20) / 2).div_ceil(size_of::<Rows>()));
        assert_eq!(drain(&backlog).len(), taken);
        assert!(backlog.add(1, LOAD, &ranges).is_none());
    }
}
