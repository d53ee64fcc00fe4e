//! What must hold of every message. The geometry here shares no code with either engine.

use std::ops::Range;

use serde::Serialize;

use super::Case;
use crate::block::{Descriptor, Footprint, Operation, Payload, Rule, Site};
use crate::host::Simd;

/// Something that must hold of every message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Property {
    #[strum(to_string = "nothing panics")]
    NoPanic,
    #[strum(to_string = "a descriptor survives its bits")]
    Bits,
    #[strum(to_string = "the tuned check equals the rule table")]
    Rules,
    #[strum(to_string = "no byte outside the footprint is touched")]
    Footprint,
    #[strum(to_string = "a plain load gives the surface's rows, and zero around them")]
    PlainLoad,
    #[strum(to_string = "a transposed or VNNI load is a plain load, rearranged")]
    Rearranged,
    #[strum(to_string = "a load gives back what was stored")]
    StoreThenLoad,
    #[strum(to_string = "the tuned engine equals the reference")]
    Reference,
}

impl Property {
    fn require(self, holds: bool) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(self) }
    }
}

impl Case {
    /// The first property that fails, given what [`Case::run`] has `written`.
    pub fn judge(&self, written: &[u8], simd: Simd) -> Result<(), Property> {
        let (d, payload) = (self.sent(), self.payload());
        let survives = |encoded| encoded == payload && d == self.drawn;
        Property::Bits.require(Payload::try_from(&self.drawn).ok().is_none_or(survives))?;

        let site = Site::new(d.message(), &payload, self.arch, simd);
        let access = site.access(&payload);
        let faults = d.faults(self.arch, None).without(Rule::Allocation.into());
        Property::Rules.require(access.faults() == faults)?;

        if self.is_sound() {
            let geometry = Geometry::of(&d);
            let rows = || geometry.rows(self.allocation.start).map(|(_, bytes)| bytes);
            let offset = |address: u64| (address - self.allocation.start) as usize;
            let spans = access.spans().map(|s| offset(s.address)..offset(s.address) + s.len);
            let ends = |Footprint { first, last }| offset(first)..offset(last) + 1;
            let extent = rows().reduce(|first, row| first.start..row.end);
            let intact = match d.op {
                Operation::Store => is_same_outside(written, self.before(), rows()),
                Operation::Load => is_same_outside(written, self.before(), [geometry.image()]),
                Operation::Prefetch => written == self.before(),
            };
            let is_stated = spans.eq(rows()) && access.footprint().map(ends) == extent;
            Property::Footprint.require(intact && is_stated)?;
            self.judge_data(&geometry, written, simd)?;
        }
        Property::Reference.require(written == self.run_reference())
    }

    fn judge_data(&self, g: &Geometry, written: &[u8], simd: Simd) -> Result<(), Property> {
        let (d, address) = (self.drawn, self.allocation.start);
        let plain_load = |memory: &[u8]| {
            let plain = Descriptor { op: Operation::Load, transpose: false, vnni: false, ..d };
            let (payload, mut registers) = (self.payload(), vec![0; 2048]);
            let site = Site::new(plain.message(), &payload, self.arch, simd);
            site.access(&payload).load(address, memory.into(), &mut registers);
            registers
        };
        match d.op {
            Operation::Prefetch => Ok(()),
            Operation::Store => {
                let stored = g.plain(address, |in_image, _| &self.registers()[in_image..]);
                Property::StoreThenLoad.require(g.agree(&plain_load(written), &stored))
            }
            Operation::Load if d.transpose || d.vnni => Property::Rearranged
                .require(g.agree(written, &g.rearrange(&plain_load(self.memory())))),
            Operation::Load => {
                let rows = g.plain(address, |_, in_memory| &self.memory()[in_memory..]);
                Property::PlainLoad.require(g.agree(written, &rows))
            }
        }
    }
}

/// Whether two runs of bytes are equal but for `holes`, which are in order.
fn is_same_outside(a: &[u8], b: &[u8], holes: impl IntoIterator<Item = Range<usize>>) -> bool {
    let mut from = 0;
    let before_each = holes.into_iter().all(|hole| {
        let kept = std::mem::replace(&mut from, hole.end)..hole.start;
        a[kept.clone()] == b[kept]
    });
    before_each && a[from..] == b[from..]
}

/// A legal message, measured from the manual's formulas.
struct Geometry<'a> {
    d: &'a Descriptor,
    /// Bytes in an element.
    size: usize,
    width: usize,
    height: usize,
    /// The bytes of the message's row, all blocks together, that lie in the surface.
    inside: Range<usize>,
    /// A block's bytes in registers, padding included.
    block_bytes: usize,
}

impl<'a> Geometry<'a> {
    fn of(d: &'a Descriptor) -> Self {
        let [size, width, height, blocks] =
            [d.element.bytes(), d.block_width, d.block_height, d.array_len].map(|n| n as usize);
        let left = d.x * size as i64;
        let clip = |byte: i64| (byte - left).clamp(0, (blocks * width * size) as i64) as usize;
        let elements = match (d.transpose, d.vnni) {
            (true, _) => width * height.next_power_of_two(),
            (_, true) => width.next_power_of_two() * height.next_multiple_of(4 / size),
            _ => width.next_power_of_two() * height,
        };
        let inside = clip(0)..clip(d.width_bytes);
        Self { d, size, width, height, inside, block_bytes: elements * size }
    }

    /// Each row of the message that meets the surface, with its bytes counted from `address`.
    fn rows(&self, address: u64) -> impl Iterator<Item = (usize, Range<usize>)> {
        let Descriptor { base, x, y, pitch_bytes, height, .. } = *self.d;
        let in_surface = move |row: &usize| (0..height).contains(&(y + *row as i64));
        let count = if self.inside.is_empty() { 0 } else { self.height };
        (0..count).filter(in_surface).map(move |row| {
            let left = x * self.size as i64 + self.inside.start as i64;
            let start = base + ((y + row as i64) * pitch_bytes + left) as u64 - address;
            (row, start as usize..start as usize + self.inside.len())
        })
    }

    /// The bytes of registers that the message covers.
    fn image(&self) -> Range<usize> {
        0..self.d.array_len as usize * self.block_bytes.next_multiple_of(64)
    }

    /// Where a row of a block starts in the image of a plain message.
    fn plain_row(&self, block: usize, row: usize) -> usize {
        let pitch = self.width.next_power_of_two() * self.size;
        block * (self.height * pitch).next_multiple_of(64) + row * pitch
    }

    /// A plain image that is zero but for the surface's bytes. `source` supplies those, given
    /// where they start in the image and in the memory at `address`.
    fn plain<'b>(&self, address: u64, source: impl Fn(usize, usize) -> &'b [u8]) -> Vec<u8> {
        let (mut image, row_bytes) = (vec![0; self.image().end], self.width * self.size);
        for (row, in_memory) in self.rows(address) {
            for block in 0..self.d.array_len as usize {
                let start = self.inside.start.max(block * row_bytes);
                let end = self.inside.end.min((block + 1) * row_bytes);
                if start < end {
                    let at = self.plain_row(block, row) + start - block * row_bytes;
                    let bytes = source(at, in_memory.start + start - self.inside.start);
                    image[at..][..end - start].copy_from_slice(&bytes[..end - start]);
                }
            }
        }
        image
    }

    /// The transposed or VNNI image that has the elements of a plain one.
    fn rearrange(&self, plain: &[u8]) -> Vec<u8> {
        let (mut image, size) = (vec![0; self.image().end], self.size);
        for block in 0..self.d.array_len as usize {
            let to = &mut image[block * self.block_bytes.next_multiple_of(64)..];
            for row in 0..self.height {
                let (first, step) = match self.d.transpose {
                    true => (row * size, self.height.next_power_of_two() * size),
                    false => {
                        (row * size / 4 * 4 * self.width.next_power_of_two() + row * size % 4, 4)
                    }
                };
                let from = &plain[self.plain_row(block, row)..][..self.width * size];
                for (byte, &value) in from.iter().enumerate() {
                    to[first + (byte >> size.ilog2()) * step + (byte & (size - 1))] = value;
                }
            }
        }
        image
    }

    /// Whether two images have the same blocks. What lies between blocks depends on the chip.
    fn agree(&self, a: &[u8], b: &[u8]) -> bool {
        let mut starts = self.image().step_by(self.block_bytes.next_multiple_of(64));
        starts.all(|start| a[start..][..self.block_bytes] == b[start..][..self.block_bytes])
    }
}
