//! Turning a load's rows into its register image.

use std::marker::PhantomData;

use super::copy::Rows;
use super::vector::{self, Kernel, Vector, compiled, read, write};
use crate::Arch;
use crate::block::{Descriptor, ElementSize::*, Layout};
use crate::host::{SharedBytes, Simd};

/// The fastest routine for a load's shape. It reads padding as though that were data.
#[derive(Clone, Copy, Debug)]
pub struct Arranger {
    routine: unsafe fn(&Block),
    layout: Layout,
    /// A block's row, padding included.
    row_bytes: usize,
    block_stride: usize,
    /// Whether blocks end short of a register, on a chip that zeroes the rest.
    zero_tail: bool,
    /// Whether the blocks have no padding, so that it can read them where they lie in memory.
    pub is_unpadded: bool,
}

impl Arranger {
    /// The shape must be possible on `arch`.
    pub fn new(d: &Descriptor, arch: Arch, host: Simd) -> Self {
        let layout = Layout::of(d);
        let (row_bytes, block_stride) = (layout.row_bytes(), layout.block_stride());
        // The widest level whose vector divides a run of bytes in the image.
        let suited = |run: usize| {
            let divides = |simd: &Simd| run.is_multiple_of(vector::bytes(simd.level()));
            Simd::available().filter(|simd| simd.level() <= host.level()).filter(divides).last()
        };
        let tuned = match (d.transpose, d.vnni, d.element, row_bytes) {
            (false, false, _, 4) => Some(compiled::<NarrowRows<u32>, _>(host)),
            (false, false, _, 8) => Some(compiled::<NarrowRows<u64>, _>(host)),
            (false, false, _, 16) => suited(layout.block_bytes()).map(compiled::<WideRows<16>, _>),
            (false, false, _, 32) => suited(layout.block_bytes()).map(compiled::<WideRows<32>, _>),
            (false, false, _, 64) => suited(layout.block_bytes()).map(compiled::<WideRows<64>, _>),
            (false, true, D8, _) => suited(4 * layout.columns).map(compiled::<Vnni<1>, _>),
            (false, true, D16, _) => suited(4 * layout.columns).map(compiled::<Vnni<2>, _>),
            (true, _, D32, 16 | 48) => suited(4 * layout.rows).map(compiled::<Transpose<16>, _>),
            (true, _, D32, 32 | 64) => suited(4 * layout.rows).map(compiled::<Transpose<32>, _>),
            _ => None,
        };
        let routine = tuned.unwrap_or(match d.element {
            D8 => elements::<u8>,
            D16 => elements::<u16>,
            D32 => elements::<u32>,
            D64 => elements::<u64>,
        });
        let zero_tail = layout.block_bytes() < block_stride && layout.untouched_tail(arch) == 0;
        let is_unpadded =
            (layout.columns, layout.rows) == (d.block_width as usize, d.block_height as usize);
        Self { routine, layout, row_bytes, block_stride, zero_tail, is_unpadded }
    }

    /// Arranges rows that hold the padded blocks side by side.
    #[inline(always)]
    pub fn run(&self, source: SharedBytes, at: Rows, registers: &mut [u8]) {
        let Layout { blocks, columns, rows, group, .. } = self.layout;
        let registers = &mut registers[..blocks * self.block_stride];
        if self.zero_tail {
            registers.fill(0);
        }
        let from = source.pointer(at.offset, at.extent(rows, blocks * self.row_bytes));
        let mut block =
            Block { from, pitch: at.pitch, to: registers.as_mut_ptr(), columns, rows, group };
        for _ in 0..blocks {
            // SAFETY: both ends are checked above, and `new` chose a routine that suits the shape.
            unsafe { (self.routine)(&block) };
            block.from = block.from.wrapping_add(self.row_bytes);
            block.to = block.to.wrapping_add(self.block_stride);
        }
    }
}

/// One padded block: rows to read, and room for its image. Sizes are as in [`Layout`].
#[derive(Clone, Copy)]
struct Block {
    from: *const u8,
    pitch: usize,
    to: *mut u8,
    columns: usize,
    rows: usize,
    group: usize,
}

impl Block {
    /// Where a row has its `byte`th byte.
    #[inline(always)]
    fn source(self, row: usize, byte: usize) -> *const u8 {
        self.from.wrapping_add(row * self.pitch + byte)
    }
}

/// Plain rows of one `T` each.
struct NarrowRows<T>(PhantomData<T>);

impl<T> Kernel<Block> for NarrowRows<T> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&block: &Block) {
        for row in 0..block.rows {
            // SAFETY: a row is one `T`.
            unsafe { write(block.to.add(row * size_of::<T>()), read::<T>(block.source(row, 0))) }
        }
    }
}

/// Plain rows of `ROW` bytes. A vector holds several rows, or a part of one.
struct WideRows<const ROW: usize>;

impl<const ROW: usize> Kernel<Block> for WideRows<ROW> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&block: &Block) {
        let rows_at_once = V::BYTES.div_ceil(ROW);
        for step in 0..block.rows / rows_at_once {
            for part in 0..ROW.div_ceil(V::BYTES) {
                let (row, byte) = (step * rows_at_once, part * V::BYTES);
                // SAFETY: the block is a whole number of vectors.
                unsafe {
                    write(
                        block.to.add(row * ROW + byte),
                        V::gather::<ROW>(block.source(row, byte), block.pitch),
                    )
                }
            }
        }
    }
}

/// Each dword takes one column's elements of `SIZE` bytes from a group of rows, the first lowest.
struct Vnni<const SIZE: usize>;

impl<const SIZE: usize> Kernel<Block> for Vnni<SIZE> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&block: &Block) {
        let (group, dwords) = (4 / SIZE, V::BYTES / 4);
        for part in 0..block.columns / dwords {
            for step in 0..block.rows / group {
                let (row, column) = (step * group, part * dwords);
                // SAFETY: the rows are whole groups, and a group is a whole number of vectors.
                unsafe {
                    let packed = V::pack::<SIZE>(block.source(row, column * SIZE), block.pitch);
                    write(block.to.add(4 * (step * block.columns + column)), packed);
                }
            }
        }
    }
}

/// Dwords, read `PIECE` bytes of a row at a time. Where a piece is two lanes, a vector gets half
/// each of two columns, and a second vector has their other halves.
struct Transpose<const PIECE: usize>;

impl<const PIECE: usize> Kernel<Block> for Transpose<PIECE> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&block: &Block) {
        let columns = PIECE / 4;
        // SAFETY: each arm has the same block. The usual shapes are compiled without loops.
        unsafe {
            match (block.columns == columns, block.rows) {
                (true, 16) => Self::block::<V>(Block { columns, rows: 16, ..block }),
                (true, 32) => Self::block::<V>(Block { columns, rows: 32, ..block }),
                _ => Self::block::<V>(block),
            }
        }
    }
}

impl<const PIECE: usize> Transpose<PIECE> {
    #[inline(always)]
    unsafe fn block<V: Vector>(block: Block) {
        let (dwords, piece) = (V::BYTES / 4, PIECE.min(V::BYTES));
        for part in 0..4 * block.columns / piece {
            for step in 0..block.rows / dwords {
                let (row, column) = (step * dwords, part * piece / 4);
                let to = |i| block.to.wrapping_add(4 * ((column + i) * block.rows + row));
                // SAFETY: a row is whole pieces, and a column is a whole number of vectors.
                unsafe {
                    let upper = Self::squares::<V>(block, row, column, piece / 4);
                    if piece == 16 {
                        (0..4).for_each(|i| write(to(i), upper[i]));
                        continue;
                    }
                    let lower = Self::squares::<V>(block, row + 4, column, piece / 4);
                    for i in 0..4 {
                        let [left, right] = upper[i].zip_lanes(lower[i]);
                        write(to(i), left);
                        write(to(i + 4), right);
                    }
                }
            }
        }
    }

    /// Four vectors, each lane of which holds a square of four rows and four columns, transposed
    /// by two rounds of interleaving. A vector's pieces are `apart` rows apart.
    #[inline(always)]
    unsafe fn squares<V: Vector>(block: Block, row: usize, column: usize, apart: usize) -> [V; 4] {
        let (at, pitch) = (|i| block.source(row + i, 4 * column), apart * block.pitch);
        // SAFETY: the caller's promise.
        unsafe {
            let even = V::gather::<PIECE>(at(0), pitch).zip(V::gather::<PIECE>(at(2), pitch));
            let odd = V::gather::<PIECE>(at(1), pitch).zip(V::gather::<PIECE>(at(3), pitch));
            let ([a, b], [c, d]) = (even[0].zip(odd[0]), even[1].zip(odd[1]));
            [a, b, c, d]
        }
    }
}

/// Any shape: fills the image in order, one `T` at a time.
unsafe fn elements<T>(&block: &Block) {
    let mut to = block.to;
    for top in (0..block.rows).step_by(block.group) {
        for column in 0..block.columns {
            for row in top..top + block.group {
                // SAFETY: the rows are whole groups, and the image has room for each element.
                unsafe { write(to, read::<T>(block.source(row, column * size_of::<T>()))) }
                to = to.wrapping_add(size_of::<T>());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arranges two blocks of 8 rows of 32 bytes, at a pitch of 128, from `len` bytes.
    fn arrange(len: usize) {
        let d = Descriptor {
            element: D16,
            block_width: 16,
            block_height: 8,
            array_len: 2,
            ..Descriptor::default()
        };
        let (memory, rows) = ([0; 1024], Rows { offset: 0, pitch: 128 });
        Arranger::new(&d, Arch::Bmg, Simd::best()).run(memory[..len].into(), rows, &mut [0; 512]);
    }

    #[test]
    fn no_routine_reads_past_its_source() {
        arrange(7 * 128 + 64);
        assert!(std::panic::catch_unwind(|| arrange(7 * 128 + 63)).is_err());
    }
}
