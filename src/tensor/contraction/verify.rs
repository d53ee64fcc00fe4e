//! Holds D to a product computed on the host, a tile at a time, straight from the strides.
//!
//! Where the inputs are small integers, a sum has one right value, and no other passes. Elsewhere
//! a sum may differ by what rounding in any order can do to it.

use std::ops::Range;

use half::{bf16, f16};
use ndarray::{Array2, ShapeBuilder};
use rayon::prelude::*;

use super::launch::Product;
use super::seed::EXACT;
use super::{Contraction, Index, Operand};
use crate::data::Element;
use crate::host::{SharedBytesMut, pool};
use crate::tensor::memory::pieces;
use crate::tensor::{Comparison, Error, Mismatch, Scalar, Tensor, Type};

/// The side of a tile. So many products of two bytes add up exactly in `f32`.
const TILE: usize = 512;
/// The most threads that compare at once. Each holds a few tiles, so this bounds the memory.
const MAX_WORKERS: usize = 8;
const EPSILON: f64 = f32::EPSILON as f64;
/// The bits of an `f32` that tf32 keeps.
const TF32_BITS: u32 = !0 << 13;

impl Contraction {
    /// Compares D with what the host makes of A, B and C, which must be as the kernel found them.
    pub fn compare(&self, memory: [SharedBytesMut<'_>; 4]) -> Result<Comparison, Error> {
        let product = self.product();
        let Product { left, right, batch, rows, columns, depth } = &product;
        let side = |operand, [down, across]: [&[Index]; 2]| {
            let steps = |indices| {
                let view = self.along(operand, indices);
                view.offsets().map(|offset| offset.wrapping_sub(view.offset)).collect()
            };
            Ok::<_, Error>(Side {
                tensor: self.tensor(operand, memory)?,
                conjugated: self.identifier.is_conjugated(operand),
                starts: self.along(operand, batch).offsets().collect(),
                rows: steps(down),
                columns: steps(across),
            })
        };
        let host = Host {
            problem: self,
            left: side(*left, [rows, depth])?,
            right: side(*right, [columns, depth])?,
            c: self.reads_c().then(|| side(Operand::C, [rows, columns])).transpose()?,
            d: side(Operand::D, [rows, columns])?,
            order: [&batch[..], rows, columns].concat(),
        };

        let Side { starts, rows, columns, .. } = &host.d;
        let [down, across] = [rows, columns].map(|lines| Vec::from_iter(pieces(lines.len(), TILE)));
        let count = starts.len() * down.len() * across.len();
        let tile = |at: usize| {
            let row = at / across.len();
            host.compare(row / down.len(), &down[row % down.len()], &across[at % across.len()])
        };
        let tiles = (0..count).into_par_iter().with_min_len(count.div_ceil(MAX_WORKERS));
        Ok(pool::lend(pool::cores(), |pool| {
            pool.install(|| tiles.map(tile).reduce(Comparison::default, Comparison::merge))
        }))
    }
}

/// An operand as a batch of matrices. An element lies at the wrapping sum of three offsets.
struct Side<'a> {
    tensor: Tensor<'a>,
    conjugated: bool,
    starts: Vec<usize>,
    rows: Vec<usize>,
    columns: Vec<usize>,
}

impl Side<'_> {
    /// An element of C or D, as it is stored.
    #[inline(always)]
    fn get(&self, matrix: usize, row: usize, column: usize) -> Scalar {
        let at =
            self.starts[matrix].wrapping_add(self.rows[row]).wrapping_add(self.columns[column]);
        match self.tensor.view.element {
            Element::C64 => {
                let [re, im] = self.tensor.read::<[f32; 2]>(at).map(f64::from);
                Scalar { re, im }
            }
            _ => self.tensor.read_number(at).into(),
        }
    }

    /// Part of A or B as the kernel sees it: the real parts, then any imaginary ones.
    fn panels(
        &self,
        element: Type,
        matrix: usize,
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> Vec<Array2<f32>> {
        let (rows, columns) = (&self.rows[rows.clone()], &self.columns[columns.clone()]);
        let (tensor, start) = (&self.tensor, self.starts[matrix]);
        let sign = if self.conjugated { -1.0 } else { 1.0 };
        match element {
            Type::Bf16 => vec![gather(start, rows, columns, |at| tensor.read::<bf16>(at).into())],
            Type::F16 => vec![gather(start, rows, columns, |at| tensor.read::<f16>(at).into())],
            Type::Tf32 => vec![gather(start, rows, columns, |at| {
                f32::from_bits(tensor.read::<u32>(at) & TF32_BITS)
            })],
            Type::Int8 => vec![gather(start, rows, columns, |at| tensor.read::<i8>(at).into())],
            Type::F32 => vec![gather(start, rows, columns, |at| tensor.read(at))],
            Type::C32 => vec![
                gather(start, rows, columns, |at| tensor.read(2 * at)),
                gather(start, rows, columns, |at| sign * tensor.read::<f32>(2 * at + 1)),
            ],
        }
    }
}

/// Reads a matrix along whichever way it is contiguous.
fn gather(
    start: usize,
    rows: &[usize],
    columns: &[usize],
    read: impl Fn(usize) -> f32,
) -> Array2<f32> {
    let by_columns = matches!(rows, [first, second, ..] if second.wrapping_sub(*first) == 1);
    let (outer, inner) = if by_columns { (columns, rows) } else { (rows, columns) };
    let mut values = Vec::with_capacity(rows.len() * columns.len());
    for line in outer.iter().map(|line| line.wrapping_add(start)) {
        values.extend(inner.iter().map(|step| read(line.wrapping_add(*step))));
    }
    Array2::from_shape_vec((rows.len(), columns.len()).set_f(by_columns), values)
        .expect("each has a value")
}

/// What bounds the rounding in sums along some rows of A or columns of B.
struct Magnitudes {
    squares: Vec<f64>,
    integers: bool,
}

impl Magnitudes {
    fn add(&mut self, panel: &Array2<f32>) {
        // Adding this rounds a small value to an integer.
        const ROUNDER: f32 = 1.5 * (EXACT / 2) as f32;
        self.integers &= panel.fold(true, |all, &value| all & (value + ROUNDER - ROUNDER == value));
        let squares =
            panel.fold_axis(ndarray::Axis(1), 0.0, |sum, &value| sum + f64::from(value).powi(2));
        self.squares.iter_mut().zip(squares).for_each(|(sum, part)| *sum += part);
    }
}

struct Host<'a> {
    problem: &'a Contraction,
    left: Side<'a>,
    /// Transposed, so that its columns are the bound indices too.
    right: Side<'a>,
    c: Option<Side<'a>>,
    d: Side<'a>,
    /// The indices of D's batch, rows and columns.
    order: Vec<Index>,
}

impl Host<'_> {
    fn compare(&self, matrix: usize, rows: &Range<usize>, columns: &Range<usize>) -> Comparison {
        let Contraction { element, alpha, beta, .. } = *self.problem;
        let (depth, parts) = (self.left.columns.len(), if element == Type::C32 { 2 } else { 1 });
        let mut sums = vec![Array2::<f64>::zeros((rows.len(), columns.len())); parts];
        let mut magnitudes = [rows, columns]
            .map(|lines| Magnitudes { squares: vec![0.0; lines.len()], integers: true });
        for depths in pieces(depth, TILE) {
            let panels = [(&self.left, rows), (&self.right, columns)]
                .map(|(side, lines)| side.panels(element, matrix, lines, &depths));
            for (i, left) in panels[0].iter().enumerate() {
                for (j, right) in panels[1].iter().enumerate() {
                    let sign = if i + j == 2 { -1.0 } else { 1.0 };
                    sums[(i + j) % 2].zip_mut_with(&left.dot(&right.t()), |sum, &part| {
                        *sum += sign * f64::from(part)
                    });
                }
                (0..2).for_each(|side| magnitudes[side].add(&panels[side][i]));
            }
        }

        let integers = magnitudes.iter().all(|side| side.integers);
        let [down, across] =
            magnitudes.map(|side| Vec::from_iter(side.squares.into_iter().map(f64::sqrt)));
        let terms = (parts * depth) as f64;
        let scaling = if (alpha, beta) == (1.0.into(), 0.0.into()) { 0.0 } else { 4.0 * EPSILON };
        let mut comparison =
            Comparison { compared: (rows.len() * columns.len()) as u64, ..Comparison::default() };
        for (i, row) in rows.clone().enumerate() {
            for (j, column) in columns.clone().enumerate() {
                let sum =
                    Scalar { re: sums[0][[i, j]], im: sums.get(1).map_or(0.0, |im| im[[i, j]]) };
                let c = self.c.as_ref().map_or(Scalar::default(), |c| {
                    c.get(matrix, row, column).conjugated(c.conjugated)
                });
                let actual = self.d.get(matrix, row, column);
                let (expected, tolerance) = if element == Type::Int8 {
                    let wrapped = |scale: Scalar, value: Scalar| {
                        (scale.re as i32).wrapping_mul(value.re as i64 as i32)
                    };
                    (f64::from(wrapped(alpha, sum).wrapping_add(wrapped(beta, c))).into(), 0.0)
                } else {
                    // By Cauchy and Schwarz, no partial sum is larger than this.
                    let largest = down[i] * across[j];
                    let underflow = f64::from(f32::MIN_POSITIVE) * (1.0 + down[i] + across[j]);
                    let summing = if integers && largest <= EXACT as f64 {
                        0.0
                    } else {
                        2.0 * terms * (EPSILON * largest + underflow)
                    };
                    let tolerance = alpha.size() * (summing + scaling * sum.size())
                        + scaling * (beta.size() * c.size() + f64::from(f32::MIN_POSITIVE));
                    ((alpha * sum + beta * c).conjugated(self.d.conjugated), tolerance)
                };
                if !agree(actual, expected, tolerance, self.d.tensor.view.element) {
                    comparison.add(Mismatch {
                        index: self.index(matrix, row, column),
                        actual,
                        expected,
                    });
                }
            }
        }
        comparison
    }

    /// An element's index along each axis of D.
    #[cold]
    fn index(&self, matrix: usize, row: usize, column: usize) -> Vec<usize> {
        let (d, view) = (Operand::D as usize, self.problem.along(Operand::D, &self.order));
        let coordinates =
            view.index_of((matrix * self.d.rows.len() + row) * self.d.columns.len() + column);
        let mut index = vec![0; coordinates.len()];
        for ((each, at), extent) in self.order.iter().zip(coordinates).zip(view.shape()) {
            each.axes[d]
                .inspect(|&axis| index[axis] = if each.mirrored[d] { extent - 1 - at } else { at });
        }
        index
    }
}

/// Whether `actual` is a value within `tolerance` of `expected`, rounded to `output`, or both have left
/// the range of `f32`.
#[inline(always)]
fn agree(actual: Scalar, expected: Scalar, tolerance: f64, output: Element) -> bool {
    let is_finite = |value: Scalar| (value.re as f32).is_finite() && (value.im as f32).is_finite();
    let error = Scalar { re: actual.re - expected.re, im: actual.im - expected.im };
    match output {
        _ if !is_finite(expected) => !is_finite(actual),
        Element::F16 | Element::Bf16 => (output.round(expected.re - tolerance)
            ..=output.round(expected.re + tolerance))
            .contains(&actual.re),
        _ => error.size() <= tolerance,
    }
}
