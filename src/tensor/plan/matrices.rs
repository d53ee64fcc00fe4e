//! A view as a batch of 2D surfaces.

use crate::block::Limits;
use crate::data::Element;
use crate::tensor::View;
use crate::tensor::view::Axis;

/// The row alignment, in bytes, that is legal on every chip.
const ROW_ALIGNMENT: usize = Limits::STRICTEST.base_multiple as usize;

/// A batch of matrices, with rows and columns in memory order.
#[derive(Clone, Debug)]
pub(in crate::tensor) struct Matrices {
    /// The first element of each.
    pub batch: View,
    pub rows: Axis,
    pub columns: Axis,
    /// Whether those rows are the view's columns.
    pub transposed: bool,
}

impl Matrices {
    pub fn of(view: &View) -> Self {
        let mut batch = view.clone();
        let (last, other) = (batch.pop(), batch.pop());
        let is_contiguous = |axis: Axis| axis.extent > 1 && axis.stride == 1;
        let transposed = is_contiguous(other) && !is_contiguous(last);
        let (mut rows, columns) = if transposed { (last, other) } else { (other, last) };
        if rows.extent == 1 {
            // Any pitch describes a single row. This one includes padding for a misaligned base.
            rows.stride = (pad_row_length(columns.extent, view.element)
                + pad_row_length(1, view.element)) as isize;
        }
        Self { batch, rows, columns, transposed }
    }

    /// Row-major matrices in new memory, with each row padded to `ROW_ALIGNMENT`.
    pub fn padded(element: Element, batch: &[Axis], [rows, columns]: [usize; 2]) -> Self {
        let pitch = pad_row_length(columns, element);
        Self {
            batch: View { element, axes: batch.into(), offset: 0 }.packed(rows * pitch),
            rows: Axis { extent: rows, stride: pitch as isize },
            columns: Axis { extent: pitch, stride: 1 },
            transposed: false,
        }
    }

    /// A [padded](Self::padded) copy of these.
    pub fn copied(&self) -> Self {
        let shape = self.oriented([self.rows.extent, self.columns.extent]);
        Self::padded(self.batch.element, &self.batch.axes, shape)
    }

    pub fn pitch_bytes(&self) -> i64 {
        self.rows.stride as i64 * self.batch.element.size() as i64
    }

    /// The byte at which each matrix starts.
    pub fn starts(&self) -> impl Iterator<Item = u64> + use<> {
        let size = self.batch.element.size();
        self.batch.offsets().map(move |offset| (offset * size) as u64)
    }

    /// Their strides, in the view's order.
    pub(super) fn strides(&self) -> Vec<isize> {
        [&self.batch.strides()[..], &self.oriented([self.rows.stride, self.columns.stride])]
            .concat()
    }

    /// Converts a pair between the view's axis order and memory order.
    pub(super) fn oriented<T>(&self, [rows, columns]: [T; 2]) -> [T; 2] {
        if self.transposed { [columns, rows] } else { [rows, columns] }
    }

    /// One matrix for each distinct start address modulo `ROW_ALIGNMENT`: its index and byte offset.
    pub(super) fn samples(&self) -> Vec<(Vec<usize>, u64)> {
        let size = self.batch.element.size() as isize;
        let mut samples =
            vec![(vec![0; self.batch.rank()], self.batch.offset as u64 * size as u64)];
        for (axis, &Axis { extent, stride }) in self.batch.axes.iter().enumerate().rev() {
            let mut seen = [false; ROW_ALIGNMENT];
            let moved = (0..extent.min(ROW_ALIGNMENT)).flat_map(|position| {
                samples.iter().map(move |(index, start)| {
                    (
                        index,
                        position,
                        start.wrapping_add_signed((position as isize * stride * size) as i64),
                    )
                })
            });
            let new = moved.filter(|(.., start)| {
                !std::mem::replace(&mut seen[*start as usize % ROW_ALIGNMENT], true)
            });
            samples = new
                .map(|(index, position, start)| {
                    ([&index[..axis], &[position], &index[axis + 1..]].concat(), start)
                })
                .collect();
        }
        samples
    }
}

/// The elements in a row of `columns`, once it is padded.
fn pad_row_length(columns: usize, element: Element) -> usize {
    columns.next_multiple_of(ROW_ALIGNMENT / element.size())
}

impl View {
    /// This batch, packed with `element_count` elements per member. Broadcast axes take no memory.
    pub(in crate::tensor) fn packed(&self, mut element_count: usize) -> Self {
        let mut packed = Self { offset: 0, ..self.clone() };
        for axis in packed.axes.iter_mut().rev().filter(|axis| axis.reach() != 0) {
            (axis.stride, element_count) = (element_count as isize, element_count * axis.extent);
        }
        packed
    }
}
