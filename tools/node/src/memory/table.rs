//! Derives the machine's allocation table from bindings and the program's allocations.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use xesim::machine::{Allocation, Buffer, Memory};

use super::allocations::{ApiAllocation, ApiAllocations};
use super::bindings::Bindings;
use super::span::Span;

/// The names of memory that is in none of the program's allocations.
pub const DRIVER_MEMORY: &str = "the driver's allocation";
pub const HOST_MEMORY: &str = "host memory";

/// Where allocations end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bounds {
    /// At the size that the program requested, wherever that is known.
    Exact,
    /// At the end of their pages, on which the driver's own kernels may rely.
    Pages,
}

/// Memory that becomes one entry of the table.
struct Segment<'a> {
    address: u64,
    span: Span,
    allocation: Option<&'a ApiAllocation>,
}

impl Segment<'_> {
    fn end(&self) -> u64 {
        self.address.saturating_add(self.span.len() as u64)
    }

    /// Merges a segment that overlaps this one, or that continues it if neither has exact bounds.
    fn try_merge(&mut self, next: &Self) -> bool {
        match self.end().checked_sub(next.address) {
            Some(0) => {
                self.allocation.or(next.allocation).is_none() && self.span.try_append(&next.span)
            }
            Some(overlap) => next
                .span
                .slice_from(overlap as usize)
                .is_none_or(|tail| self.span.try_append(&tail)),
            None => false,
        }
    }

    fn to_entry(&self) -> Allocation<'static> {
        static HOST: LazyLock<Arc<str>> = LazyLock::new(|| HOST_MEMORY.into());
        static INTERNAL: LazyLock<Arc<str>> = LazyLock::new(|| DRIVER_MEMORY.into());
        let name = match (self.allocation, &self.span) {
            (Some(allocation), _) => &allocation.name,
            (None, Span { mirror: Some(mirror), .. }) => &mirror.reservation.name,
            (None, Span { object: Some(_), .. }) => &*INTERNAL,
            (None, _) => &*HOST,
        };
        Allocation {
            name: name.clone(),
            address: self.address,
            bytes: self.span.bytes,
            initialised: self.allocation.is_none_or(|allocation| allocation.initialised),
            written: self.allocation.and_then(|allocation| allocation.written.clone()),
        }
    }
}

/// Recomputes the entries of `table` that changes to `dirty_ranges` affect. The entries are valid
/// while the spans in `bindings` exist.
pub fn update_table(
    table: &mut Memory<'static>,
    mut dirty_ranges: Vec<Range<u64>>,
    bindings: &Bindings,
    allocations: &ApiAllocations,
    bounds: Bounds,
) {
    if dirty_ranges.is_empty() {
        return;
    }
    dirty_ranges.sort_unstable_by_key(|range| range.start);
    let mut updated = 0..0;
    for dirty in dirty_ranges {
        if updated.start < dirty.start && dirty.end < updated.end {
            continue;
        }
        updated = bindings.extend_to_runs(dirty);
        let segments = build_segments(updated.clone(), bindings, allocations, bounds);
        table.replace_range(updated.clone(), segments.iter().map(Segment::to_entry));
    }
    let freed = allocations.freed.iter().map(|(address, ApiAllocation { name, size, .. })| {
        Buffer { name: name.clone(), address: *address, size: *size }
    });
    table.set_freed(freed.collect());
}

/// The segments in `range`, which consists of whole runs of contiguous bindings.
fn build_segments<'a>(
    range: Range<u64>,
    bindings: &'a Bindings,
    allocations: &'a ApiAllocations,
    bounds: Bounds,
) -> Vec<Segment<'a>> {
    let bound_exactly = |(address, allocation): (u64, &'a ApiAllocation)| {
        let size = (bounds == Bounds::Exact).then_some(allocation.size as usize)?;
        let span = bindings.find_span(address, size)?;
        let span = span.slice(0, span.len().min(size))?;
        Some(Segment { address, span, allocation: Some(allocation) })
    };
    let mut segments: Vec<_> =
        allocations.iter_range(range.clone()).filter_map(bound_exactly).collect();
    segments.dedup_by(|next, segment| segment.try_merge(next));

    // The rest of a binding that contains an allocation is out of bounds.
    let count = segments.len();
    for (address, span) in bindings.iter_range(range) {
        let whole = Segment { address, span: span.clone(), allocation: None };
        let next = segments[..count].partition_point(|segment| segment.end() <= address);
        let is_hidden = bounds == Bounds::Exact && allocations.is_hidden(address..whole.end());
        if !is_hidden && (next == count || segments[next].address >= whole.end()) {
            let allocation = span.object.as_ref().and_then(|object| object.allocation.get());
            let exact = allocation.and_then(|allocation| bound_exactly((address, allocation)));
            segments.push(exact.unwrap_or(whole));
        }
    }
    segments.sort_by_key(|segment| segment.address);
    segments.dedup_by(|next, segment| segment.try_merge(next));
    segments
}
