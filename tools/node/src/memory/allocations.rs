//! The buffers that the program has allocated, inside the whole pages that the driver binds.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use xesim::machine::WrittenBytes;

use crate::caller::Backtrace;

/// The number of freed buffers that a finding can still name.
const FREED_HISTORY_LENGTH: usize = 256;

/// A buffer's name and exact size.
#[derive(Clone)]
pub struct ApiAllocation {
    pub name: Arc<str>,
    pub size: u64,
    pub initialised: bool,
    pub written: Option<Arc<WrittenBytes>>,
    pub history: Arc<BufferHistory>,
}

/// The API calls that allocated and freed a buffer. The driver's own buffers have none.
#[derive(Default)]
pub struct BufferHistory {
    pub allocated_at: Option<Arc<Backtrace>>,
    pub freed_at: OnceLock<Arc<Backtrace>>,
}

impl ApiAllocation {
    pub const DEVICE_USM: &str = "device USM";
    pub const IMAGE: &str = "image";
    pub const VIRTUAL_MEMORY: &str = "virtual memory";

    /// An initialized buffer with no history.
    pub fn new(name: impl Into<Arc<str>>, size: u64) -> Self {
        Self { name: name.into(), size, initialised: true, written: None, history: Arc::default() }
    }

    /// A buffer that the calling thread allocates now.
    pub fn capture(name: String, size: u64) -> Self {
        let history =
            BufferHistory { allocated_at: Some(Backtrace::capture()), ..Default::default() };
        Self { history: history.into(), ..Self::new(name, size) }
    }

    /// Whether the program has its address, as it has for all but a `cl_mem` and an image.
    pub fn has_pointer(&self) -> bool {
        self.history.allocated_at.is_some()
            && !["cl_mem", Self::IMAGE].iter().any(|kind| self.name.starts_with(kind))
    }

    /// Whether the program has its address, but only the device may access it.
    pub fn is_device_only(&self) -> bool {
        [Self::DEVICE_USM, Self::VIRTUAL_MEMORY].iter().any(|kind| self.name.starts_with(kind))
    }
}

/// When an allocation is removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// Not before the program frees it: the driver binds memory late, and may evict it.
    UntilFreed,
    /// With its binding. The driver keeps freed memory bound until queued work has finished.
    UntilUnbound,
}

/// Allocations by address. Buffers in the program's own memory may overlap.
#[derive(Default)]
pub struct ApiAllocations {
    /// By address and sequence number.
    live: BTreeMap<(u64, u64), (ApiAllocation, Lifetime)>,
    sequence_number: u64,
    /// With their addresses, latest last.
    pub freed: VecDeque<(u64, ApiAllocation)>,
    /// The end of each placeholder of the quarantine, by its start.
    pub hidden: BTreeMap<u64, u64>,
}

impl ApiAllocations {
    /// Whether a placeholder of the quarantine overlaps `range`.
    pub fn is_hidden(&self, range: Range<u64>) -> bool {
        self.hidden.range(..range.end).next_back().is_some_and(|(_, &end)| end > range.start)
    }

    pub fn insert(&mut self, address: u64, allocation: ApiAllocation, lifetime: Lifetime) {
        self.remove_unbound(address..address.saturating_add(allocation.size));
        self.sequence_number += 1;
        self.live.insert((address, self.sequence_number), (allocation, lifetime));
    }

    /// The allocations that start in `range`, by address.
    pub fn iter_range(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &ApiAllocation)> {
        let entries = self.live.range((range.start, 0)..(range.end, 0));
        entries.map(|(&(address, _), (allocation, _))| (address, allocation))
    }

    /// The last allocation that starts at or before `address`.
    pub fn find_preceding(&self, address: u64) -> Option<(u64, &ApiAllocation)> {
        let (&(start, _), (allocation, _)) = self.live.range(..=(address, u64::MAX)).next_back()?;
        Some((start, allocation))
    }

    /// The live SVM or USM allocation that contains `address`, and its start.
    pub fn find_pointer_allocation(&self, address: u64) -> Option<(u64, &ApiAllocation)> {
        self.find_preceding(address).filter(|(start, allocation)| {
            let is_live = allocation.history.freed_at.get().is_none();
            is_live && address - start < allocation.size && allocation.has_pointer()
        })
    }

    /// Marks the buffer at `address` as freed by the program; the latest, if there are several.
    pub fn mark_freed(&mut self, address: u64, backtrace: Arc<Backtrace>) {
        let entries = self.live.range_mut((address, 0)..=(address, u64::MAX));
        let mut entries = entries.rev().map(|(_, entry)| entry);
        if let Some((allocation, lifetime)) = entries.find(|it| it.1 == Lifetime::UntilFreed) {
            allocation.history.freed_at.get_or_init(|| backtrace);
            *lifetime = Lifetime::UntilUnbound;
        }
    }

    /// Removes the allocations that start in `range` and live [`Lifetime::UntilUnbound`].
    pub fn remove_unbound(&mut self, range: Range<u64>) {
        let keys = (range.start, 0)..(range.end, 0);
        let removed =
            self.live.extract_if(keys, |_, (_, lifetime)| *lifetime == Lifetime::UntilUnbound);
        for ((address, _), (allocation, _)) in removed.collect::<Vec<_>>() {
            self.record_freed(address, allocation);
        }
    }

    pub fn record_freed(&mut self, address: u64, allocation: ApiAllocation) {
        if self.freed.len() == FREED_HISTORY_LENGTH {
            self.freed.pop_front();
        }
        self.freed.push_back((address, allocation));
    }
}
