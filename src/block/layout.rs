//! The register image: which register byte and which lane each element gets.

use super::message::MAX_STATED_REGISTERS;
use super::window::Surface;
use super::{Descriptor, Operation};
use crate::Arch;
use crate::arch::REGISTER_BYTES;

/// The lanes of the sub-group that OpenCL's 2D block builtins require.
const LANES: usize = 16;

/// One element of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    /// Its block in the array.
    pub block: u32,
    /// Its row in the block, as it lies in memory.
    pub row: u32,
    /// Its column in the block, as it lies in memory.
    pub column: u32,
    /// Its guest address, or `None` outside the surface: a load gives zero and a store skips it.
    pub address: Option<u64>,
    /// Its first byte, counted from the message's first data register.
    pub register_byte: usize,
    /// Its lane in a sub-group of 16.
    pub lane: usize,
}

/// How a message's blocks lie in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(super) element_bytes: usize,
    /// A block's columns in memory, padding included.
    pub(super) columns: usize,
    /// A block's rows in memory, padding included.
    pub(super) rows: usize,
    /// Rows whose elements lie together, column by column: one when plain, a dword's worth for
    /// VNNI, and all of them when transposed.
    pub(super) group: usize,
    /// Blocks in registers. A prefetch has none.
    pub(super) blocks: usize,
}

impl Layout {
    /// The layout of a descriptor's shape. Sizes are capped at what the payload can hold.
    #[inline]
    pub fn of(d: &Descriptor) -> Self {
        let [width, height] =
            [d.block_width, d.block_height].map(|size| size.clamp(1, 256) as usize);
        let (columns, rows, group) = if d.transpose {
            (width, height.next_power_of_two(), height.next_power_of_two())
        } else {
            let group = if d.vnni { d.element.per_dword() as usize } else { 1 };
            (width.next_power_of_two(), height.next_multiple_of(group), group)
        };
        let blocks = if d.op == Operation::Prefetch { 0 } else { d.array_len.min(16) as usize };
        Self { element_bytes: d.element.bytes() as usize, columns, rows, group, blocks }
    }

    /// The registers that the message covers.
    #[inline]
    pub const fn registers(&self) -> usize {
        self.blocks * self.block_stride() / REGISTER_BYTES
    }

    /// Where an element starts, counted from the first data register.
    pub const fn register_byte(&self, block: usize, row: usize, column: usize) -> usize {
        let index = (row / self.group * self.columns + column) * self.group + row % self.group;
        block * self.block_stride() + index * self.element_bytes
    }

    /// The bytes that a lane takes at a time, when Intel's compiler deals the registers out to a
    /// sub-group of `lanes`.
    pub fn lane_bytes(&self, lanes: usize) -> usize {
        match self.group {
            1 => self.element_bytes * self.columns.div_ceil(lanes),
            _ => self.element_bytes.max(4),
        }
    }

    /// The lane that holds a register byte, in a sub-group of `lanes`.
    pub fn lane(&self, register_byte: usize, lanes: usize) -> usize {
        register_byte / self.lane_bytes(lanes) % lanes
    }

    /// One bit for each byte of the load's `register`th register that keeps its old value.
    /// PVC leaves the tail from a block's end to the register's end; later chips zero it.
    pub const fn untouched(&self, register: usize, arch: Arch) -> u64 {
        let ends_block = ((register + 1) * REGISTER_BYTES).is_multiple_of(self.block_stride());
        if ends_block { self.untouched_tail(arch) } else { 0 }
    }

    /// [`Layout::untouched`] for a block's last register.
    pub(super) const fn untouched_tail(&self, arch: Arch) -> u64 {
        match (arch, self.block_bytes() % REGISTER_BYTES) {
            (Arch::Pvc, start @ 1..) => !0 << start,
            _ => 0,
        }
    }

    /// A block's row in memory, padding included.
    #[inline(always)]
    pub(super) const fn row_bytes(&self) -> usize {
        self.columns * self.element_bytes
    }

    /// A block's bytes, padding included.
    #[inline(always)]
    pub(super) const fn block_bytes(&self) -> usize {
        self.rows * self.row_bytes()
    }

    /// The bytes from one block to the next: each starts a register.
    #[inline(always)]
    pub(super) const fn block_stride(&self) -> usize {
        self.block_bytes().next_multiple_of(REGISTER_BYTES)
    }
}

impl Descriptor {
    /// The data register count to encode in a message of this block shape.
    pub(crate) fn get_encoded_register_count(&self) -> u8 {
        Layout::of(self).registers().min(MAX_STATED_REGISTERS.into()) as u8
    }

    /// Every element, by block, row and column. A shape that `arch` refuses has none.
    pub fn elements(&self, arch: Arch) -> impl Iterator<Item = Element> + use<> {
        let (d, layout, surface) = (*self, Layout::of(self), Surface::of(self));
        let element = move |block: u32, row: u32, column: u32| {
            let x = d.x.saturating_add((block * d.block_width + column).into());
            let address = surface.address(x, d.y.saturating_add(row.into()));
            let register_byte = layout.register_byte(block as usize, row as usize, column as usize);
            Element {
                block,
                row,
                column,
                address,
                register_byte,
                lane: layout.lane(register_byte, LANES),
            }
        };
        let blocks = if d.is_possible(arch) { d.array_len } else { 0 };
        (0..blocks)
            .flat_map(move |block| (0..d.block_height).map(move |row| (block, row)))
            .flat_map(move |(block, row)| {
                (0..d.block_width).map(move |column| element(block, row, column))
            })
    }
}
