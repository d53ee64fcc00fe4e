//! Which bytes of a buffer have been written since its allocation.
//!
//! A kernel's stores are recorded bit by bit. The host's writes, copies and fills cannot all be
//! seen, so the buffer starts as a pattern, and 8 bytes that have lost it count as written.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use zerocopy::FromZeros;

use crate::host::{SharedBytes, SharedBytesMut};

/// A NaN in each floating-point type of 16 bits or more.
const PATTERN: [u8; 8] = 0xfffb_7fa7_ffd3_7fb5_u64.to_le_bytes();

/// The most units that one search looks at.
const SCAN_UNITS: usize = 8 << 10;

/// A bit for each byte of a buffer.
#[derive(Debug)]
pub struct WrittenBytes {
    masks: Box<[AtomicU8]>,
    /// So many units at its start are known to be written.
    written_prefix: AtomicUsize,
}

impl WrittenBytes {
    /// For a buffer of `len` bytes, to which no kernel has stored.
    pub fn new(len: usize) -> Self {
        let masks =
            FromZeros::new_box_zeroed_with_elems(len.div_ceil(8)).expect("the host has memory");
        Self { masks, written_prefix: 0.into() }
    }

    /// Fills a buffer with the pattern of unwritten bytes.
    pub fn fill_pattern(buffer: SharedBytesMut) {
        for offset in (0..buffer.len()).step_by(8) {
            buffer.write(offset, &PATTERN[..(buffer.len() - offset).min(8)]);
        }
    }

    /// [`new`](Self::new), if `buffer` starts with the whole pattern.
    pub fn from_pattern(buffer: SharedBytes) -> Option<Self> {
        (buffer.len() >= 8 && buffer.read::<[u8; 8]>(0) == PATTERN).then(|| Self::new(buffer.len()))
    }

    /// The offsets in `range` of the bytes of `buffer` that nothing has written.
    pub fn find_unwritten(
        &self,
        buffer: SharedBytes,
        range: Range<usize>,
    ) -> impl Iterator<Item = usize> {
        split_units(self.skip_prefix(range)).flat_map(move |(unit, bytes)| {
            super::bits::lanes_in(self.get_unwritten_mask(buffer, unit) & bytes)
                .map(move |byte| 8 * unit + byte)
        })
    }

    /// Records a store to `range` that is about to happen.
    pub(super) fn record_store(&self, buffer: SharedBytes, range: Range<usize>) {
        for (unit, bytes) in split_units(self.skip_prefix(range)) {
            if self.get_unwritten_mask(buffer, unit) != 0 {
                self.masks[unit].fetch_or(bytes, SeqCst);
            }
        }
    }

    /// Records a store to `range` that has happened. See [`Self::find_host_writes`].
    pub(super) fn record_past_store(&self, range: Range<usize>) {
        for (unit, bytes) in split_units(self.skip_prefix(range)) {
            match bytes {
                u8::MAX => self.masks[unit].store(bytes, Relaxed),
                _ => _ = self.masks[unit].fetch_or(bytes, SeqCst),
            }
        }
    }

    /// Whether all of `buffer` has been written. All calls together scan it once.
    pub(super) fn is_complete(&self, buffer: SharedBytes) -> bool {
        let units = self.written_prefix.load(Relaxed)..self.masks.len();
        let end = units.start + self.count_written(buffer, units);
        self.written_prefix.fetch_max(end, Relaxed);
        end == self.masks.len()
    }

    /// Written bytes around `offset`, or none if that is unwritten.
    pub(super) fn find_written_run(&self, buffer: SharedBytes, offset: usize) -> Range<usize> {
        let (unit, prefix) = (offset / 8, self.written_prefix.load(Relaxed));
        if unit < prefix {
            return 0..8 * prefix;
        }
        let before = self.count_written(buffer, (unit.saturating_sub(SCAN_UNITS / 16)..unit).rev());
        let after = self.count_written(buffer, unit..unit + SCAN_UNITS);
        8 * (unit - before)..8 * (unit + after)
    }

    /// Notes the host's writes around `offset`, and gives the bytes that it has looked at. After a
    /// narrow store to a unit, too few of its bytes may be left to show that it had lost the pattern.
    pub(super) fn find_host_writes(&self, buffer: SharedBytes, offset: usize) -> Range<usize> {
        let units = (offset / 8).saturating_sub(SCAN_UNITS / 16)..offset / 8 + SCAN_UNITS;
        units.clone().for_each(|unit| _ = self.get_unwritten_mask(buffer, unit));
        8 * units.start..8 * units.end
    }

    /// How many of the first `units` are written.
    fn count_written(&self, buffer: SharedBytes, units: impl Iterator<Item = usize>) -> usize {
        units.take_while(|&unit| self.get_unwritten_mask(buffer, unit) == 0).count()
    }

    #[inline]
    fn skip_prefix(&self, range: Range<usize>) -> Range<usize> {
        range.start.max(8 * self.written_prefix.load(Relaxed))..range.end
    }

    #[inline]
    fn get_unwritten_mask(&self, buffer: SharedBytes, unit: usize) -> u8 {
        let Some(mask) = self.masks.get(unit).filter(|mask| mask.load(SeqCst) != u8::MAX) else {
            return 0;
        };
        let mut bytes = PATTERN;
        buffer.read_into(8 * unit, &mut bytes[..(buffer.len() - 8 * unit).min(8)]);
        // Another worker records its store before it changes the bytes.
        let unwritten = !mask.load(SeqCst);
        if super::bits::lanes_in(unwritten).all(|byte| bytes[byte] == PATTERN[byte]) {
            // The last unit may be short.
            return unwritten & !(u16::MAX << (buffer.len() - 8 * unit).min(8)) as u8;
        }
        mask.store(u8::MAX, Relaxed);
        0
    }
}

/// Each unit of 8 bytes that `range` reaches, and a mask of its bytes in the range.
fn split_units(range: Range<usize>) -> impl Iterator<Item = (usize, u8)> {
    (range.start / 8..range.end.div_ceil(8)).map(move |unit| {
        let below = |offset: usize| !(u16::MAX << offset.saturating_sub(8 * unit).min(8)) as u8;
        (unit, below(range.end) & !below(range.start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_count_by_the_byte_and_host_writes_by_the_unit() {
        let mut array = [0; 29];
        let buffer = SharedBytesMut::from(&mut array[..]);
        WrittenBytes::fill_pattern(buffer);
        let written = WrittenBytes::from_pattern(*buffer).unwrap();
        written.record_store(*buffer, 3..10);
        buffer.write(3, &[0u8; 7]);
        buffer.write(17, &[1u8]);
        let expected = [0..3, 10..16, 24..29].into_iter().flatten();
        assert!(written.find_unwritten(*buffer, 0..29).eq(expected));
    }
}
