//! The product of `opencl/gemm_narrow.cl`: 8-bit and 4-bit floats, with or without block scales.

use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;
use serde::Serialize;
use zerocopy::FromBytes;

use super::contraction::TILE_COLUMNS;
use super::gemm::validate_sizes;
use super::kernels::{Call, NARROW_GEMM};
use super::memory::pieces;
use super::{Comparison, Launcher, Mismatch, allocate};
use crate::Arch;
use crate::host::pool;
use crate::runtime::{Argument, Report};

/// The values of k that share a scale.
const BLOCK_LENGTH: usize = 32;
/// The E8M0 byte of 1.
const UNIT_SCALE: u8 = 127;
/// The side of the tiles in which the host multiplies.
const HOST_TILE: usize = 512;
/// The magnitudes of E2M1, which the 8-bit types also hold, each with its codes in E4M3 and E5M2.
const MAGNITUDES: [(f32, u8, u8); 8] = [
    (0.0, 0x00, 0x00),
    (0.5, 0x30, 0x38),
    (1.0, 0x38, 0x3c),
    (1.5, 0x3c, 0x3e),
    (2.0, 0x40, 0x40),
    (3.0, 0x44, 0x42),
    (4.0, 0x48, 0x44),
    (6.0, 0x4c, 0x46),
];

/// The types that only Xe3p multiplies, as the Open Compute Project defines them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NarrowType {
    /// An 8-bit float with 4 bits of exponent.
    E4m3,
    /// An 8-bit float with 5 bits of exponent.
    E5m2,
    /// The 4-bit float.
    E2m1,
    /// E4M3, with an E8M0 scale for each 32 values along k.
    Mxfp8,
    /// E2M1, with such scales.
    Mxfp4,
}

impl NarrowType {
    /// Every type.
    pub const ALL: [Self; 5] = [Self::E4m3, Self::E5m2, Self::E2m1, Self::Mxfp8, Self::Mxfp4];

    /// The values in a byte.
    const fn get_packing(self) -> usize {
        if matches!(self, Self::E2m1 | Self::Mxfp4) { 2 } else { 1 }
    }

    /// The bits of the value whose E2M1 code is `code`.
    fn encode(self, code: u8) -> u8 {
        let ((_, e4m3, e5m2), sign) = (MAGNITUDES[usize::from(code & 7)], code >> 3 << 7);
        match self {
            Self::E4m3 | Self::Mxfp8 => sign | e4m3,
            Self::E5m2 => sign | e5m2,
            Self::E2m1 | Self::Mxfp4 => code,
        }
    }
}

/// Like [`Gemm`](super::Gemm), for a [`NarrowType`]. C is f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct NarrowGemm {
    /// Rows of A and C.
    pub m: usize,
    /// Columns of B and C.
    pub n: usize,
    /// Columns of A, and rows of B.
    pub k: usize,
    /// The type of A and B.
    #[serde(rename = "type")]
    pub element: NarrowType,
    /// Whether B is stored `n` by `k`.
    pub transpose_b: bool,
    /// Whether rows are padded to a legal pitch.
    pub pad: bool,
}

/// The seeded values of one factor, by row of A or column of B, and by k.
#[derive(Clone, Copy)]
struct Factor {
    seed: u64,
    element: NarrowType,
}

impl Factor {
    fn get_code(self, line: usize, k: usize) -> u8 {
        self.get_random_bits(line, k) & 15
    }

    /// A scale of 1/2, 1 or 2, which keeps every sum exact.
    fn get_scale(self, line: usize, block: usize) -> u8 {
        let is_scaled = matches!(self.element, NarrowType::Mxfp8 | NarrowType::Mxfp4);
        if is_scaled {
            UNIT_SCALE - 1 + (self.get_random_bits(line, block) >> 4) % 3
        } else {
            UNIT_SCALE
        }
    }

    fn get_random_bits(self, line: usize, index: usize) -> u8 {
        fastrand::Rng::with_seed(self.seed ^ ((line as u64) << 32 | index as u64)).u8(..)
    }

    /// Stores `line_count` lines of `depth` values, whose bytes are `strides` apart along lines and k.
    fn write_values(self, bytes: &mut [u8], [line_count, depth]: [usize; 2], strides: [usize; 2]) {
        let packing = self.element.get_packing();
        for line in 0..line_count {
            for k in 0..depth {
                let bits = self.element.encode(self.get_code(line, k)) << (k % packing * 4);
                bytes[line * strides[0] + k / packing * strides[1]] |= bits;
            }
        }
    }

    fn write_scales(self, bytes: &mut [u8], pitch: usize) {
        for (index, byte) in bytes.iter_mut().enumerate() {
            *byte = self.get_scale(index / pitch, index % pitch);
        }
    }

    fn build_panel(self, lines: &Range<usize>, depths: &Range<usize>) -> Array2<f32> {
        Array2::from_shape_fn((lines.len(), depths.len()), |(line, k)| {
            let (line, k) = (lines.start + line, depths.start + k);
            let (code, scale) = (self.get_code(line, k), self.get_scale(line, k / BLOCK_LENGTH));
            let signed_scale = f32::from_bits(u32::from(code >> 3) << 31 | u32::from(scale) << 23);
            MAGNITUDES[usize::from(code & 7)].0 * signed_scale
        })
    }
}

impl NarrowGemm {
    /// Launches the kernel on seeded data, and compares every element of C with the host's.
    pub fn verify<L: Launcher>(
        &self,
        arch: Arch,
        seed: u64,
        launcher: &L,
    ) -> Result<(Report, Comparison), L::Error> {
        let Self { m, n, k, element, transpose_b, pad } = *self;
        validate_sizes([m, n, k])?;
        let depth = k.div_ceil(element.get_packing());
        let [b_rows, b_columns] = if transpose_b { [n, depth] } else { [depth, n] };
        let [a_pitch, b_pitch, c_pitch] =
            [depth, b_columns, 4 * n].map(|bytes| bytes.next_multiple_of(if pad { 64 } else { 1 }));
        let scale_pitch = k.div_ceil(BLOCK_LENGTH).next_multiple_of(4);
        let [mut a, mut b, mut c, mut a_scales, mut b_scales] = allocate([
            m * a_pitch,
            b_rows * b_pitch,
            m * c_pitch,
            m * scale_pitch,
            n * scale_pitch,
        ])?;

        let mut random = fastrand::Rng::with_seed(seed);
        let factors @ [left, right] = [(); 2].map(|()| Factor { seed: random.u64(..), element });
        left.write_values(&mut a, [m, k], [a_pitch, 1]);
        right.write_values(&mut b, [n, k], if transpose_b { [b_pitch, 1] } else { [1, b_pitch] });
        left.write_scales(&mut a_scales, scale_pitch);
        right.write_scales(&mut b_scales, scale_pitch);

        let to_value = |number: usize| Argument::value(number as i32);
        let mut arguments =
            Vec::from([&mut a, &mut b, &mut c].map(|bytes| Argument::buffer(&mut bytes[..])));
        arguments.extend([m, n, depth, a_pitch, b_pitch, c_pitch / 4].map(to_value));
        arguments
            .extend([&mut a_scales, &mut b_scales].map(|bytes| Argument::buffer(&mut bytes[..])));
        arguments.push(to_value(scale_pitch));
        let name = format!("gemm_{element}{}", if transpose_b { "_tb" } else { "" });
        let call = Call {
            binaries: &NARROW_GEMM,
            name: &name,
            shape: [1, m, n],
            group_columns: TILE_COLUMNS,
        };
        let report = call.launch(arch, &arguments, launcher)?;
        let c = <[f32]>::ref_from_bytes(&c).expect("C is whole, aligned floats");
        Ok((report, self.compare(factors, c, c_pitch / 4)))
    }

    fn compare(&self, [left, right]: [Factor; 2], c: &[f32], row_length: usize) -> Comparison {
        let compare_tile = |(rows, columns): (Range<usize>, Range<usize>)| {
            let products = pieces(self.k, HOST_TILE).map(|depths| {
                left.build_panel(&rows, &depths).dot(&right.build_panel(&columns, &depths).t())
            });
            let sums = products.reduce(|sum, product| sum + product).expect("K is at least 1");
            let mut comparison =
                Comparison { compared: sums.len() as u64, ..Comparison::default() };
            for ((row, column), &expected) in sums.indexed_iter() {
                let index = [rows.start + row, columns.start + column];
                let actual = c[index[0] * row_length + index[1]];
                if actual != expected {
                    let [actual, expected] =
                        [actual, expected].map(|value| f64::from(value).into());
                    comparison.add(Mismatch { index: index.into(), actual, expected });
                }
            }
            comparison
        };
        let tiles = pieces(self.m, HOST_TILE)
            .flat_map(|rows| pieces(self.n, HOST_TILE).map(move |columns| (rows.clone(), columns)));
        let tiles = Vec::from_iter(tiles).into_par_iter();
        pool::lend(pool::cores(), |pool| {
            pool.install(|| tiles.map(compare_tile).reduce(Comparison::default, Comparison::merge))
        })
    }
}
