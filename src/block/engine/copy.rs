//! Copying a rectangle of bytes.

use super::vector::{self, Kernel, Vector, read, write};
use crate::host::{SharedBytes, SharedBytesMut, Simd};

/// Where rows lie in some bytes.
#[derive(Clone, Copy)]
pub struct Rows {
    pub offset: usize,
    pub pitch: usize,
}

impl Rows {
    /// The bytes from the start of the first of `count` rows to the end of the last.
    #[inline(always)]
    pub const fn extent(self, count: usize, len: usize) -> usize {
        self.pitch.strict_mul(count.strict_sub(1)).strict_add(len)
    }
}

/// Copies `count` rows of `len` bytes, top first. There is at least one, and it has 1 to 64 bytes.
#[inline(always)]
pub fn rectangle(
    simd: Simd,
    (source, from): (SharedBytes, Rows),
    (target, to): (SharedBytesMut, Rows),
    count: usize,
    len: usize,
) {
    let copy = Rectangle {
        from: source.pointer(from.offset, from.extent(count, len)),
        from_pitch: from.pitch,
        to: target.pointer_mut(to.offset, to.extent(count, len)),
        to_pitch: to.pitch,
        count,
        len,
    };
    // SAFETY: both views have checked that they hold every row.
    unsafe { vector::compiled::<Rectangle, _>(simd)(&copy) }
}

struct Rectangle {
    from: *const u8,
    from_pitch: usize,
    to: *mut u8,
    to_pitch: usize,
    count: usize,
    len: usize,
}

impl Kernel<Self> for Rectangle {
    #[inline(always)]
    unsafe fn run<V: Vector>(copy: &Self) {
        // SAFETY: no piece is longer than a row.
        unsafe {
            match copy.len {
                64.. => copy.by_ends::<64>(),
                32.. => copy.by_ends::<32>(),
                16.. => copy.by_ends::<16>(),
                8.. => copy.by_ends::<8>(),
                4.. => copy.by_ends::<4>(),
                2.. => copy.by_ends::<2>(),
                1 => copy.by_ends::<1>(),
                0 => {}
            }
        }
    }
}

impl Rectangle {
    /// Copies each row as a piece at its start and, if that is not all, a piece at its end.
    #[inline(always)]
    unsafe fn by_ends<const PIECE: usize>(&self) {
        let Self { from, from_pitch, to, to_pitch, count, len } = *self;
        let last = len - PIECE;
        for row in 0..count {
            // SAFETY: both pieces lie in the row.
            unsafe {
                let (from, to) = (from.add(row * from_pitch), to.add(row * to_pitch));
                write(to, read::<[u8; PIECE]>(from));
                if last != 0 {
                    write(to.add(last), read::<[u8; PIECE]>(from.add(last)));
                }
            }
        }
    }
}
