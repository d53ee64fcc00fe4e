//! Which bytes of memory a message touches.

use std::ops::Range;

use super::payload::SURFACE_MAX;
use super::{Descriptor, ElementSize};

/// The lowest and highest guest bytes that a message touches. Addresses stop at `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The lowest.
    pub first: u64,
    /// The highest.
    pub last: u64,
}

impl Footprint {
    /// Whether every byte lies in `allocation`.
    #[inline(always)]
    pub const fn is_within(&self, allocation: &Range<u64>) -> bool {
        allocation.start <= self.first && self.last < allocation.end
    }

    /// Where it starts in an allocation of `len` bytes at `address`, if it lies wholly inside.
    #[inline(always)]
    pub(super) fn offset_in(&self, address: u64, len: usize) -> Option<usize> {
        let inside = self.is_within(&(address..address.saturating_add(len as u64)));
        inside.then(|| (self.first - address) as usize)
    }

    /// [`Descriptor::footprint`], by a shorter way, if no edge of the surface clips the message.
    /// The surface must be legal, and `row_bytes` be a row of all the blocks.
    #[inline(always)]
    pub(super) fn unclipped(d: &Descriptor, row_bytes: i64) -> Option<Self> {
        let (left, last_row) = (d.x << d.element as u32, d.y + i64::from(d.block_height) - 1);
        let right = left + row_bytes;
        if left < 0 || d.y < 0 || right > d.width_bytes || last_row >= d.height {
            return None;
        }
        let last = d.base.checked_add((last_row * d.pitch_bytes + right - 1) as u64)?;
        Some(Self { first: d.base + (d.y * d.pitch_bytes + left) as u64, last })
    }
}

/// The bytes that a message touches in one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The guest address of the first.
    pub address: u64,
    /// How many.
    pub len: usize,
}

/// A surface as hardware sees it: through 24-bit fields, in whole elements.
#[derive(Clone, Copy)]
pub(super) struct Surface {
    base: u64,
    element: ElementSize,
    columns: i64,
    rows: i64,
    pitch: i64,
}

impl Surface {
    #[inline(always)]
    pub fn of(d: &Descriptor) -> Self {
        let wrapped = |size: i64| (size.wrapping_sub(1) & (SURFACE_MAX - 1)) + 1;
        Self {
            base: d.base,
            element: d.element,
            columns: wrapped(d.width_bytes) >> d.element as u32,
            rows: wrapped(d.height),
            pitch: wrapped(d.pitch_bytes),
        }
    }

    /// The address of an element, if it is in the surface.
    #[inline(always)]
    pub fn address(&self, column: i64, row: i64) -> Option<u64> {
        ((0..self.columns).contains(&column) && (0..self.rows).contains(&row)).then(|| {
            self.base.saturating_add((row * self.pitch + (column << self.element as u32)) as u64)
        })
    }
}

/// The rectangle where a message's blocks, taken together, meet the surface. It is never empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    /// The guest address of its first byte.
    pub address: u64,
    pub pitch: u64,
    /// The message's rows above it.
    pub top: usize,
    pub rows: usize,
    /// The bytes of the message's row to its left.
    pub left: usize,
    pub row_bytes: usize,
}

impl Window {
    #[inline(always)]
    pub fn of(d: &Descriptor) -> Option<Self> {
        let surface = Surface::of(d);
        let (column, row) = (d.x.max(0), d.y.max(0));
        let address = surface.address(column, row)?;
        let width = u64::from(d.block_width) * u64::from(d.array_len);
        let end_column = d.x.saturating_add_unsigned(width).min(surface.columns);
        let end_row = d.y.saturating_add(d.block_height.into()).min(surface.rows);
        (column < end_column && row < end_row).then(|| Self {
            address,
            pitch: surface.pitch as u64,
            top: row.abs_diff(d.y) as usize,
            rows: (end_row - row) as usize,
            left: (column.abs_diff(d.x) as usize) << d.element as u32,
            row_bytes: ((end_column - column) as usize) << d.element as u32,
        })
    }

    #[inline(always)]
    pub fn footprint(&self) -> Footprint {
        let reach = (self.rows as u64 - 1) * self.pitch + self.row_bytes as u64 - 1;
        Footprint { first: self.address, last: self.address.saturating_add(reach) }
    }

    #[inline]
    pub fn spans(self) -> impl Iterator<Item = Span> {
        (0..self.rows as u64).map(move |row| Span {
            address: self.address.saturating_add(row * self.pitch),
            len: self.row_bytes,
        })
    }
}

impl Descriptor {
    /// The extent of the elements that lie in the surface, or `None` if none does.
    #[inline]
    pub fn footprint(&self) -> Option<Footprint> {
        Window::of(self).as_ref().map(Window::footprint)
    }
}
