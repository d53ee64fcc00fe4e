//! A GPU address space.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, mem};

use parking_lot::Mutex;
use xesim::machine::{Buffer, Memory};

use super::allocations::{ApiAllocation, ApiAllocations, BufferHistory, Lifetime};
use super::bindings::Bindings;
use super::object::BufferObject;
use super::span::{Mirror, Span};
use super::table::{Bounds, update_table};
use crate::api::Api;
use crate::caller::Backtrace;
use crate::error::DeviceError;

const ALL_ADDRESSES: Range<u64> = 0..u64::MAX;
/// How long a signal handler waits for the lock, which its own thread may hold.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

pub struct AddressSpace {
    /// Whose driver it belongs to. Two drivers in one process use the same addresses.
    pub api: Api,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bindings: Bindings,
    allocations: ApiAllocations,
    /// The end and the mirror of each reserved range of virtual memory, by its start.
    reservations: BTreeMap<u64, (u64, Arc<Mirror>)>,
    /// For each [`Bounds`], as many as kernels have run concurrently.
    tables: Vec<CachedTable>,
}

/// An allocation table, which is updated incrementally when a kernel starts with it.
struct CachedTable {
    bounds: Bounds,
    /// `None` while a kernel runs with it.
    memory: Option<Memory<'static>>,
    dirty_ranges: Vec<Range<u64>>,
    /// Spans that were unbound while that kernel ran, which must stay mapped until it ends.
    retired_spans: Vec<Span>,
}

/// The address space as it was when a kernel started.
pub struct Snapshot<'a> {
    address_space: &'a AddressSpace,
    table_index: usize,
    memory: Memory<'static>,
}

impl AddressSpace {
    pub fn new(api: Api) -> Self {
        Self { api, state: Mutex::default() }
    }

    pub fn bind(&self, address: u64, span: Span) -> io::Result<()> {
        self.state.lock().bind(address, span)
    }

    pub fn unbind(&self, range: Range<u64>) {
        let state = &mut *self.state.lock();
        state.allocations.remove_unbound(range.clone());
        for (address, span) in state.remove_bindings(range) {
            let allocation = span.object.as_ref().and_then(|object| object.allocation.get());
            let allocation = match (allocation, &span.mirror) {
                (Some(allocation), _) => allocation.clone(),
                (None, Some(mirror)) => {
                    ApiAllocation { size: span.len() as u64, ..mirror.reservation.clone() }
                }
                (None, None) => continue,
            };
            state.allocations.record_freed(address, allocation);
        }
    }

    /// Adds a buffer that the program has allocated.
    pub fn add_allocation(&self, address: u64, allocation: ApiAllocation) {
        self.state.lock().add_allocation(address, allocation, Lifetime::UntilFreed);
    }

    /// Applies a new [`BufferObject::allocation`] to an object that may already be bound.
    pub fn invalidate_object(&self, object: &BufferObject) {
        self.state.lock().invalidate_range(to_range(object.bound_address.load(Relaxed), 1));
    }

    /// Names one of the driver's own allocations.
    pub fn label_allocation(&self, address: u64, name: &str, initialised: bool) {
        let state = &mut *self.state.lock();
        if state.allocations.iter_range(to_range(address, 1)).next().is_none()
            && let Some(span) = state.bindings.find_span(address, 0)
        {
            let allocation =
                ApiAllocation { initialised, ..ApiAllocation::new(name, span.len() as u64) };
            state.add_allocation(address, allocation, Lifetime::UntilUnbound);
        }
    }

    /// Records that the program is about to free the buffer at `address`.
    pub fn free_allocation(&self, address: u64, backtrace: Arc<Backtrace>) {
        let state = &mut *self.state.lock();
        state.allocations.mark_freed(address, backtrace);
        if state.bindings.find_span(address, 0).is_none() {
            state.allocations.remove_unbound(to_range(address, 1));
            state.invalidate_range(to_range(address, 1));
        }
    }

    /// Whether `range` overlaps recently freed SVM or USM.
    pub fn overlaps_freed(&self, range: &Range<u64>) -> bool {
        self.state.lock().allocations.freed.iter().any(|(start, freed)| {
            *start < range.end
                && range.start < start.saturating_add(freed.size)
                && freed.has_pointer()
        })
    }

    /// Sets whether the bindings in `range` are hidden from the program's kernels.
    pub fn set_hidden(&self, range: Range<u64>, is_hidden: bool) {
        let state = &mut *self.state.lock();
        match is_hidden {
            true => state.allocations.hidden.insert(range.start, range.end),
            false => state.allocations.hidden.remove(&range.start),
        };
        state.invalidate_range(range);
    }

    /// Adds a reserved range of virtual memory, in which adjacent bindings form one allocation. If
    /// `extends_adjacent`, that includes the bindings of adjacent reservations.
    pub fn add_reservation(
        &self,
        range: Range<u64>,
        mut reservation: ApiAllocation,
        extends_adjacent: bool,
    ) -> io::Result<()> {
        let (state, mut merged) = (&mut *self.state.lock(), range.clone());
        if extends_adjacent {
            if let Some(previous) = state.find_mirror(range.start.wrapping_sub(1)) {
                (merged.start, reservation) = (previous.range.start, previous.reservation.clone());
            }
            merged.end = state.find_mirror(range.end).map_or(range.end, |next| next.range.end);
        }
        let mirror = Arc::new(Mirror::new(reservation, merged.clone())?);
        state.reservations.insert(range.start, (range.end, mirror.clone()));
        for (_, (end, old_mirror)) in state.reservations.range_mut(merged.clone()) {
            if *end <= merged.end {
                *old_mirror = mirror.clone();
            }
        }
        let bindings = state.remove_bindings(merged);
        bindings.into_iter().try_for_each(|(address, span)| state.bind(address, span))
    }

    pub fn remove_reservation(&self, address: u64) {
        self.state.lock().reservations.remove(&address);
    }

    /// The history of a buffer that a finding names, and whether the device can still access it.
    pub fn find_history(&self, buffer: &Buffer) -> Option<(Arc<BufferHistory>, bool)> {
        let (state, address) = (self.state.lock(), buffer.address);
        let object = state.bindings.find_span(address, 0).and_then(|span| span.object);
        let live = (state.allocations.iter_range(to_range(address, 1)).map(|(_, it)| it))
            .chain(object.as_ref().and_then(|object| object.allocation.get()))
            .chain(state.find_mirror(address).map(|mirror| &mirror.reservation));
        let freed = state.allocations.freed.iter().map(|(_, allocation)| (allocation, false));
        let mut candidates = live.map(|allocation| (allocation, true)).chain(freed);
        // The finding may have appended the argument, in parentheses.
        let name = buffer.name.split(" (").next()?;
        let (allocation, is_live) = candidates.find(|(it, _)| *it.name == *name)?;
        Some((allocation.history.clone(), is_live))
    }

    /// The buffer that contains `address` and its start, if only the device may access it. It may have
    /// been freed. This allocates nothing.
    pub fn find_device_allocation(&self, address: u64) -> Option<(u64, ApiAllocation)> {
        let state = self.state.try_lock_for(LOCK_TIMEOUT)?;
        let (start, allocation) = (state.allocations.find_preceding(address).into_iter())
            .chain(state.find_mirror(address).map(|it| (it.range.start, &it.reservation)))
            .chain(state.allocations.freed.iter().rev().map(|(start, it)| (*start, it)))
            .find(|(start, allocation)| to_range(*start, allocation.size).contains(&address))?;
        allocation.is_device_only().then(|| (start, allocation.clone()))
    }

    pub fn find_pointer_allocation(&self, address: u64) -> Option<(u64, ApiAllocation)> {
        let state = self.state.lock();
        state.allocations.find_pointer_allocation(address).map(|(start, it)| (start, it.clone()))
    }

    /// The rest of the binding that contains `address`.
    pub fn find_span(&self, address: u64) -> Option<Span> {
        self.state.lock().bindings.find_span(address, 0)
    }

    /// The `length` bytes at `address`, which a command reads or writes.
    pub fn translate_range(&self, address: u64, length: usize) -> Result<Span, DeviceError> {
        let span = self.state.lock().bindings.find_span(address, length);
        span.and_then(|span| span.slice(0, length)).ok_or(DeviceError::Unmapped { address, length })
    }

    /// The memory of a kernel that starts now. The cost depends only on the changes since the last.
    pub fn take_snapshot(&self, bounds: Bounds) -> Snapshot<'_> {
        let State { bindings, allocations, tables, .. } = &mut *self.state.lock();
        let idle = tables.iter().position(|table| table.bounds == bounds && table.memory.is_some());
        let table_index = idle.unwrap_or_else(|| {
            let (dirty_ranges, retired_spans) = (vec![ALL_ADDRESSES], Vec::new());
            tables.push(CachedTable { bounds, memory: None, dirty_ranges, retired_spans });
            tables.len() - 1
        });
        let table = &mut tables[table_index];
        let mut memory = table.memory.take().unwrap_or_default();
        update_table(
            &mut memory,
            mem::take(&mut table.dirty_ranges),
            bindings,
            allocations,
            bounds,
        );
        Snapshot { address_space: self, table_index, memory }
    }
}

impl State {
    fn bind(&mut self, address: u64, mut span: Span) -> io::Result<()> {
        if let Some(mirror) = self.find_mirror(address) {
            span = span.map_into(mirror, address)?;
        }
        if let Some(object) = &span.object {
            object.bound_address.store(address, Relaxed);
        }
        self.remove_bindings(to_range(address, span.len() as u64));
        self.bindings.insert(address, span);
        Ok(())
    }

    fn remove_bindings(&mut self, range: Range<u64>) -> Vec<(u64, Span)> {
        self.invalidate_range(range.clone());
        let removed = self.bindings.remove_range(range);
        for table in self.tables.iter_mut().filter(|table| table.memory.is_none()) {
            table.retired_spans.extend(removed.iter().map(|(_, span)| span.clone()));
        }
        removed
    }

    fn add_allocation(&mut self, address: u64, allocation: ApiAllocation, lifetime: Lifetime) {
        self.invalidate_range(to_range(address, allocation.size));
        self.allocations.insert(address, allocation, lifetime);
    }

    fn find_mirror(&self, address: u64) -> Option<&Arc<Mirror>> {
        let (_, (end, mirror)) = self.reservations.range(..=address).next_back()?;
        (address < *end).then_some(mirror)
    }

    fn invalidate_range(&mut self, range: Range<u64>) {
        // Past this count a rebuild is cheaper, which also bounds the list of an unused table.
        let max_count = 64 + self.bindings.len();
        for CachedTable { dirty_ranges, .. } in &mut self.tables {
            if dirty_ranges.len() > max_count {
                *dirty_ranges = vec![ALL_ADDRESSES];
            } else if dirty_ranges.first() != Some(&ALL_ADDRESSES) {
                dirty_ranges.push(range.clone());
            }
        }
    }
}

impl Snapshot<'_> {
    pub fn memory(&self) -> &Memory<'_> {
        &self.memory
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        let table = &mut self.address_space.state.lock().tables[self.table_index];
        table.memory = Some(mem::take(&mut self.memory));
        table.retired_spans.clear();
    }
}

fn to_range(address: u64, length: u64) -> Range<u64> {
    address..address.saturating_add(length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::DeviceFile;

    const PAGE_BYTES: u64 = 4096;

    fn list_entries(memory: &Memory) -> Vec<(Range<u64>, Arc<str>, usize)> {
        let entries = memory.allocations().iter();
        let mut entries: Vec<_> = entries
            .map(|entry| (entry.extent(), entry.name.clone(), entry.bytes.pointer(0, 0).addr()))
            .collect();
        entries.sort_by_key(|(extent, ..)| extent.start);
        entries
    }

    #[test]
    fn incremental_updates_equal_a_rebuild() {
        let (file, space) = (DeviceFile::new().unwrap(), AddressSpace::new(Api::LevelZero));
        let (mut random, mut entry_count) = (fastrand::Rng::with_seed(1), 0);
        for step in 0..20_000 {
            let (address, size) = (random.u64(1..40) * PAGE_BYTES, random.u64(1..4) * PAGE_BYTES);
            let allocation = ApiAllocation::new(format!("buffer {step}"), size - 100);
            match random.u32(..40) {
                0..8 => {
                    let object = file.create_object(size).unwrap().into();
                    space.bind(address, Span::from_object(object)).unwrap();
                }
                8..16 => {
                    // SAFETY: nothing accesses the bytes.
                    space.bind(address, unsafe { Span::from_host(address, size as _) }).unwrap()
                }
                16..22 => space.unbind(to_range(address, size)),
                22..24 => space.add_allocation(address, allocation),
                24..32 => space.free_allocation(address, Arc::default()),
                32 => {
                    let range = to_range(address & !0x7fff, 0x8000);
                    space.remove_reservation(range.start);
                    space.add_reservation(range, allocation, random.bool()).unwrap();
                }
                _ => {
                    let bounds = if random.bool() { Bounds::Exact } else { Bounds::Pages };
                    let (snapshot, mut rebuilt) = (space.take_snapshot(bounds), Memory::default());
                    let State { bindings, allocations, .. } = &*space.state.lock();
                    update_table(&mut rebuilt, vec![ALL_ADDRESSES], bindings, allocations, bounds);
                    assert_eq!(list_entries(snapshot.memory()), list_entries(&rebuilt), "{step}");
                    entry_count += rebuilt.allocations().len();
                }
            }
        }
        assert!(entry_count > 10_000);
    }

    #[test]
    fn a_snapshot_keeps_unbound_memory_only_until_it_is_dropped() {
        let (file, space) = (DeviceFile::new().unwrap(), AddressSpace::new(Api::OpenCl));
        let object = Arc::new(file.create_object(PAGE_BYTES).unwrap());
        space.bind(PAGE_BYTES, Span::from_object(object.clone())).unwrap();
        drop(space.take_snapshot(Bounds::Pages));
        let snapshot = space.take_snapshot(Bounds::Exact);
        space.unbind(ALL_ADDRESSES);
        assert!(space.take_snapshot(Bounds::Exact).memory().find(PAGE_BYTES).is_none());
        assert!(snapshot.memory().find(PAGE_BYTES).is_some());
        assert_eq!(Arc::strong_count(&object), 2);
        drop(snapshot);
        assert_eq!(Arc::strong_count(&object), 1);
    }
}
