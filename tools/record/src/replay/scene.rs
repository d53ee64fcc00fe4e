//! The memory around one message: the 64-byte lines that its rectangle covers, with a margin.
//!
//! Only these travel, however far apart the rows are. Offsets count from the payload's base.

use std::ops::Range;

use xesim::block::{Descriptor, Span};

pub const LINE: usize = 64;
pub const PAGE: i64 = 4096;
/// What lies around the rows that a message should move, so that a missing zero fill shows.
const POISON: u8 = 0xa5;
/// A block that is further than this from its base is moved no nearer, and so cannot be placed.
const MAX_OFFSET: i64 = 1 << 36;
const MAX_PITCH: i64 = 1 << 24;

#[derive(Clone)]
pub struct Scene {
    base: u64,
    /// The offset of each line, rising.
    pub offsets: Vec<i64>,
    pub bytes: Vec<u8>,
}

impl Scene {
    /// The poisoned lines around a message, unless they are out of all reach.
    pub fn around(d: &Descriptor) -> Option<Self> {
        let size = i64::from(d.element.bytes());
        let row_bytes = i64::from(d.block_width * d.array_len) * size;
        // Padding might be read as well.
        let rows = i64::from(d.block_height.next_power_of_two().max(4));
        let (mut left, mut top) = (d.x * size, d.y);
        let is_near = (-2 * row_bytes..d.width_bytes + row_bytes).contains(&left)
            && (-2 * rows..d.height + rows).contains(&top);
        if !is_near {
            (left, top) = (0, 0);
        }
        if !(1..=MAX_PITCH).contains(&d.pitch_bytes) || top * d.pitch_bytes > MAX_OFFSET {
            return None;
        }

        let skew = (d.base % LINE as u64) as i64;
        let lines = (top - 1..=top + rows).flat_map(|row| {
            let start = row * d.pitch_bytes + left - size;
            let first = start - (start + skew).rem_euclid(LINE as i64);
            (first..start + row_bytes + 2 * size).step_by(LINE)
        });
        let mut offsets: Vec<_> = lines.collect();
        offsets.sort_unstable();
        offsets.dedup();
        Some(Self { base: d.base, bytes: vec![POISON; offsets.len() * LINE], offsets })
    }

    /// From its first byte to its last.
    pub fn extent(&self) -> Range<i64> {
        self.offsets[0]..self.offsets[self.offsets.len() - 1] + LINE as i64
    }

    /// Where `bytes` holds a row.
    pub fn find(&self, row: Span) -> Option<Range<usize>> {
        let offset = row.address.wrapping_sub(self.base).cast_signed();
        let index = |offset: i64| {
            let line = self.offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
            let within = usize::try_from(offset - self.offsets[line]).ok()?;
            (within < LINE).then_some(line * LINE + within)
        };
        let first = index(offset)?;
        (index(offset + row.len as i64 - 1)? == first + row.len - 1).then(|| first..first + row.len)
    }

    /// The offset of `bytes[index]`.
    pub fn offset(&self, index: usize) -> i64 {
        self.offsets[index / LINE] + (index % LINE) as i64
    }
}
