//! The allocation table, through which every guest address goes.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::written::WrittenBytes;
use crate::host::{SharedBytes, SharedBytesMut};

/// Bytes that a kernel may touch, at their guest address.
#[derive(Clone, Debug)]
pub struct Allocation<'a> {
    /// What findings call it, such as "argument 2 (c)".
    pub name: Arc<str>,
    /// The guest address of its first byte.
    pub address: u64,
    /// Its exact extent.
    pub bytes: SharedBytesMut<'a>,
    /// Whether its bytes have values before the kernel writes them. Private memory has none.
    pub initialised: bool,
    /// If it began with no values and outlives a launch: which bytes have been written since.
    pub written: Option<Arc<WrittenBytes>>,
}

impl Allocation<'_> {
    /// Its guest addresses.
    #[inline(always)]
    pub fn extent(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes.len() as u64)
    }

    #[inline(always)]
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes.len() as u64
    }
}

/// An allocation that can only be read. Views are equal if they are of the same allocation.
#[derive(Clone, Copy)]
pub struct AllocationView<'a>(&'a Allocation<'a>);

impl<'a> AllocationView<'a> {
    /// The guest address of its first byte.
    #[inline(always)]
    pub fn get_address(self) -> u64 {
        self.0.address
    }

    /// Its contents.
    #[inline(always)]
    pub fn get_bytes(self) -> SharedBytes<'a> {
        *self.0.bytes
    }

    /// Whether it holds the private memory of work-items.
    #[inline(always)]
    pub fn is_private(self) -> bool {
        !self.0.initialised
    }
}

impl<'a> From<&'a Allocation<'a>> for AllocationView<'a> {
    #[inline(always)]
    fn from(allocation: &'a Allocation<'a>) -> Self {
        Self(allocation)
    }
}

impl PartialEq for AllocationView<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

/// Memory as a finding names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// An allocation's name, "local memory" or "scratch memory".
    pub name: Arc<str>,
    /// The address of its first byte.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl From<&Allocation<'_>> for Buffer {
    fn from(allocation: &Allocation) -> Self {
        let Allocation { name, address, bytes, .. } = allocation;
        Self { name: name.clone(), address: *address, size: bytes.len() as u64 }
    }
}

impl std::fmt::Display for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}, {} bytes at {:#x}", self.name, self.size, self.address)
    }
}

impl From<AllocationView<'_>> for Buffer {
    fn from(view: AllocationView) -> Self {
        view.0.into()
    }
}

/// The guest's address space.
#[derive(Clone, Debug, Default)]
pub struct Memory<'a> {
    allocations: Vec<Allocation<'a>>,
    /// Each allocation's index, by its address.
    indices: BTreeMap<u64, usize>,
    freed: Vec<Buffer>,
}

/// The allocation that an instruction reached last, which it is likely to reach again.
#[derive(Default)]
pub(super) struct Hint(AtomicUsize);

impl<'a> Memory<'a> {
    /// An address space of allocations that do not overlap.
    pub fn new(mut allocations: Vec<Allocation<'a>>) -> Self {
        allocations.sort_by_key(|allocation| allocation.address);
        let indices = allocations.iter().map(|allocation| allocation.address).zip(0..).collect();
        Self { allocations, indices, freed: Vec::new() }
    }

    /// Replaces the allocations that start in `range` with `allocations`, which start there too, at
    /// distinct addresses. The cost of each is logarithmic in the size of the table.
    pub fn replace_range(
        &mut self,
        range: Range<u64>,
        allocations: impl IntoIterator<Item = Allocation<'a>>,
    ) {
        while let Some((&address, &index)) = self.indices.range(range.clone()).next() {
            self.indices.remove(&address);
            self.allocations.swap_remove(index);
            if let Some(moved) = self.allocations.get(index) {
                self.indices.insert(moved.address, index);
            }
        }
        for allocation in allocations {
            self.indices.insert(allocation.address, self.allocations.len());
            self.allocations.push(allocation);
        }
    }

    /// Sets the buffers that have been freed, latest last, so that findings can name them.
    pub fn set_freed(&mut self, freed: Vec<Buffer>) {
        self.freed = freed;
    }

    /// The freed buffer that held `address`, unless a live one has taken its place: an address past
    /// the end of that one is an overrun.
    pub(super) fn freed_at(&self, address: u64) -> Option<&Buffer> {
        let held = |buffer: &&Buffer| address.wrapping_sub(buffer.address) < buffer.size;
        let live = self.find_preceding(address).map(|index| &self.allocations[index]);
        let is_reused = |freed: &Buffer| live.is_some_and(|live| live.extent().end > freed.address);
        self.freed.iter().rev().find(held).filter(|freed| !is_reused(freed))
    }

    /// Every allocation, in no particular order.
    pub fn allocations(&self) -> &[Allocation<'a>] {
        &self.allocations
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<&Allocation<'a>> {
        self.find_near(address, &Hint::default())
    }

    #[inline(always)]
    pub(super) fn find_near(&self, address: u64, hint: &Hint) -> Option<&Allocation<'a>> {
        let holding = |index| {
            self.allocations.get(index).filter(|found: &&Allocation| found.contains(address))
        };
        holding(hint.0.load(Relaxed)).or_else(|| {
            let index = self.find_preceding(address)?;
            hint.0.store(index, Relaxed);
            holding(index)
        })
    }

    /// The allocation that `address` is in, or was probably meant for.
    pub(super) fn nearest(&self, address: u64) -> Option<&Allocation<'a>> {
        const REACH: u64 = 1 << 36;
        let distance = |allocation: &&Allocation| match allocation.extent() {
            extent if address < extent.start => extent.start - address,
            extent => address.saturating_sub(extent.end),
        };
        let following = self.indices.range((Excluded(address), Unbounded)).next();
        let indices =
            self.find_preceding(address).into_iter().chain(following.map(|(_, &index)| index));
        indices
            .map(|index| &self.allocations[index])
            .min_by_key(distance)
            .filter(|allocation| distance(allocation) < REACH)
    }

    /// The value at `address`, if one allocation holds all of it.
    pub(crate) fn read<T: zerocopy::FromBytes>(&self, address: u64) -> Option<T> {
        self.read_near(address, &Hint::default())
    }

    #[inline(always)]
    pub(super) fn read_near<T: zerocopy::FromBytes>(&self, address: u64, hint: &Hint) -> Option<T> {
        let allocation = self.find_near(address, hint)?;
        let offset = (address - allocation.address) as usize;
        (size_of::<T>() <= allocation.bytes.len() - offset).then(|| allocation.bytes.read(offset))
    }

    /// The index of the last allocation that starts at or before `address`.
    #[inline(never)]
    fn find_preceding(&self, address: u64) -> Option<usize> {
        self.indices.range(..=address).next_back().map(|(_, &index)| index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_buffer_is_blamed_only_until_its_place_is_reused() {
        let freed = |address| Buffer { name: "freed".into(), address, size: 800 };
        let bytes = &mut [0; 400][..];
        let live = Allocation {
            name: "live".into(),
            address: 1000,
            bytes: bytes.into(),
            initialised: true,
            written: None,
        };
        let mut memory = Memory::new(vec![live]);
        memory.set_freed(vec![freed(1000), freed(2000)]);
        let blamed = |address| memory.freed_at(address).map(|buffer| buffer.address);
        assert_eq!([1100, 1600, 2600, 2800].map(blamed), [None, None, Some(2000), None]);
    }
}
