//! The few vector operations that block messages need, at each width.

use std::array;

use crate::host::{Level, Simd};

/// A vector of dwords, in 16-byte lanes.
///
/// Every method needs a host with the vector's [`Level`], and pointers valid for the bytes named.
pub trait Vector: Copy {
    const BYTES: usize;

    /// Reads pieces of `PIECE` bytes (16, 32 or 64) that lie `pitch` apart, until it is full.
    unsafe fn gather<const PIECE: usize>(from: *const u8, pitch: usize) -> Self;
    /// Fills each dword with one column's elements of `SIZE` bytes (1 or 2), from rows that lie
    /// `pitch` apart.
    unsafe fn pack<const SIZE: usize>(from: *const u8, pitch: usize) -> Self;
    /// In each lane, interleaves the low dwords of the two vectors, then the high ones.
    unsafe fn zip(self, other: Self) -> [Self; 2];
    /// Interleaves the even lanes of the two vectors, then the odd ones. One lane stays as it is.
    unsafe fn zip_lanes(self, other: Self) -> [Self; 2] {
        [self, other]
    }
}

/// Work on a `Job` that is written once, for any vector.
pub trait Kernel<Job> {
    /// Needs a host with `V`'s level. It must be inlined, to be compiled for that level.
    unsafe fn run<V: Vector>(job: &Job);
}

/// A kernel as compiled for `simd`. A call need only keep the kernel's own conditions.
#[inline(always)]
pub fn compiled<K: Kernel<Job>, Job>(simd: Simd) -> unsafe fn(&Job) {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => x86::avx512::<K, Job>,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => x86::avx2::<K, Job>,
        _ => K::run::<[u32; 4]>,
    }
}

/// The bytes in a level's vector.
pub const fn bytes(level: Level) -> usize {
    match level {
        Level::Portable => 16,
        Level::Avx2 => 32,
        Level::Avx512 => 64,
    }
}

/// Reads a `T` from any address where one is readable.
#[inline(always)]
pub unsafe fn read<T>(from: *const u8) -> T {
    // SAFETY: the caller's promise.
    unsafe { from.cast::<T>().read_unaligned() }
}

/// Writes a `T` to any address where one is writable.
#[inline(always)]
pub unsafe fn write<T>(to: *mut u8, value: T) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().write_unaligned(value) }
}

impl Vector for [u32; 4] {
    const BYTES: usize = 16;

    #[inline(always)]
    unsafe fn gather<const PIECE: usize>(from: *const u8, _: usize) -> Self {
        // SAFETY: the trait's conditions.
        unsafe { read(from) }
    }

    #[inline(always)]
    unsafe fn pack<const SIZE: usize>(from: *const u8, pitch: usize) -> Self {
        // SAFETY: the trait's conditions.
        unsafe {
            let row = |row: usize| from.add(row * pitch);
            if SIZE == 1 {
                // A square of bytes is transposed by two rounds of interleaving.
                let zip =
                    |bytes: [u8; 16]| array::from_fn::<u8, 16, _>(|i| bytes[i % 2 * 8 + i / 2]);
                let square: [u32; 4] = array::from_fn(|i| read(row(i)));
                zerocopy::transmute!(zip(zip(zerocopy::transmute!(square))))
            } else {
                zerocopy::transmute!(array::from_fn::<u16, 8, _>(|i| read(
                    row(i % 2).add(i / 2 * 2)
                )))
            }
        }
    }

    #[inline(always)]
    unsafe fn zip(self, other: Self) -> [Self; 2] {
        [[self[0], other[0], self[1], other[1]], [self[2], other[2], self[3], other[3]]]
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Kernel, Vector, read};

    #[target_feature(enable = "avx2")]
    pub unsafe fn avx2<K: Kernel<Job>, Job>(job: &Job) {
        // SAFETY: this function has the level.
        unsafe { K::run::<__m256i>(job) }
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    pub unsafe fn avx512<K: Kernel<Job>, Job>(job: &Job) {
        // SAFETY: this function has the level.
        unsafe { K::run::<__m512i>(job) }
    }

    impl Vector for __m256i {
        const BYTES: usize = 32;

        #[inline(always)]
        unsafe fn gather<const PIECE: usize>(from: *const u8, pitch: usize) -> Self {
            // SAFETY: the trait's conditions.
            unsafe {
                if PIECE >= 32 {
                    read(from)
                } else {
                    _mm256_set_m128i(read(from.add(pitch)), read(from))
                }
            }
        }

        #[inline(always)]
        unsafe fn pack<const SIZE: usize>(from: *const u8, pitch: usize) -> Self {
            // SAFETY: the trait's conditions.
            unsafe {
                let mut packed = _mm256_setzero_si256();
                for row in 0..4 / SIZE {
                    let from = from.add(row * pitch);
                    let wide = if SIZE == 1 {
                        _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read(from)))
                    } else {
                        _mm256_cvtepu16_epi32(read(from))
                    };
                    let shift = _mm256_set1_epi32((8 * SIZE * row) as i32);
                    packed = _mm256_or_si256(packed, _mm256_sllv_epi32(wide, shift));
                }
                packed
            }
        }

        #[inline(always)]
        unsafe fn zip(self, other: Self) -> [Self; 2] {
            // SAFETY: the trait's conditions.
            unsafe { [_mm256_unpacklo_epi32(self, other), _mm256_unpackhi_epi32(self, other)] }
        }

        #[inline(always)]
        unsafe fn zip_lanes(self, other: Self) -> [Self; 2] {
            // SAFETY: the trait's conditions.
            unsafe {
                [
                    _mm256_permute2x128_si256::<0x20>(self, other),
                    _mm256_permute2x128_si256::<0x31>(self, other),
                ]
            }
        }
    }

    impl Vector for __m512i {
        const BYTES: usize = 64;

        #[inline(always)]
        unsafe fn gather<const PIECE: usize>(from: *const u8, pitch: usize) -> Self {
            // SAFETY: the trait's conditions.
            unsafe {
                if PIECE == 64 {
                    return read(from);
                }
                let low = __m256i::gather::<PIECE>(from, pitch);
                let high = __m256i::gather::<PIECE>(from.add(32 / PIECE * pitch), pitch);
                _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
            }
        }

        #[inline(always)]
        unsafe fn pack<const SIZE: usize>(from: *const u8, pitch: usize) -> Self {
            // SAFETY: the trait's conditions.
            unsafe {
                let mut packed = _mm512_setzero_si512();
                for row in 0..4 / SIZE {
                    let from = from.add(row * pitch);
                    let wide = if SIZE == 1 {
                        _mm512_cvtepu8_epi32(read(from))
                    } else {
                        _mm512_cvtepu16_epi32(read(from))
                    };
                    let shift = _mm512_set1_epi32((8 * SIZE * row) as i32);
                    packed = _mm512_or_si512(packed, _mm512_sllv_epi32(wide, shift));
                }
                packed
            }
        }

        #[inline(always)]
        unsafe fn zip(self, other: Self) -> [Self; 2] {
            // SAFETY: the trait's conditions.
            unsafe { [_mm512_unpacklo_epi32(self, other), _mm512_unpackhi_epi32(self, other)] }
        }

        #[inline(always)]
        unsafe fn zip_lanes(self, other: Self) -> [Self; 2] {
            // SAFETY: the trait's conditions.
            unsafe {
                let even = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
                let odd = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
                [
                    _mm512_permutex2var_epi64(self, even, other),
                    _mm512_permutex2var_epi64(self, odd, other),
                ]
            }
        }
    }
}
