//! Views of memory, and copies between them.

use std::ops::Range;

use half::{bf16, f16};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::view::Axis;
use super::{Error, View, invalid};
use crate::data::Element;
use crate::host::SharedBytesMut;

/// The side of the squares in which a copy transposes, so that both sides stay in the cache.
const SQUARE: usize = 32;

/// A view of borrowed memory. Tensors may share their memory, as C and D often do.
///
/// A kernel sees the memory as one allocation on a 64-byte boundary, wherever it is on the host.
#[derive(Clone, Debug)]
pub struct Tensor<'a> {
    pub(super) view: View,
    pub(super) memory: SharedBytesMut<'a>,
}

impl<'a> Tensor<'a> {
    /// A view of `data`, such as a `[u8]` or an `[f32]`.
    pub fn new<T: FromBytes + IntoBytes + ?Sized>(
        view: View,
        data: &'a mut T,
    ) -> Result<Self, Error> {
        Self::shared(view, data.as_mut_bytes().into())
    }

    /// A view of memory that other tensors may use too.
    pub fn shared(view: View, memory: SharedBytesMut<'a>) -> Result<Self, Error> {
        match (view.bytes().end, memory.len()) {
            (needed, held) if needed > held => invalid(format!(
                "the view ({view}) needs {needed} bytes, and its memory has {held}"
            )),
            _ => Ok(Self { view, memory }),
        }
    }

    /// Its layout.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// All of the memory that it lies in.
    pub fn memory(&self) -> SharedBytesMut<'a> {
        self.memory
    }

    /// The element at `index`, if there is one and it has the size of a `T`.
    pub fn get<T: FromBytes>(&self, index: &[usize]) -> Option<T> {
        let offset = self.view.offset_of(index)?;
        (size_of::<T>() == self.view.element.size()).then(|| self.read(offset))
    }

    /// Its elements, with the last axis fastest.
    pub fn to_vec<T: FromBytes + IntoBytes>(&self) -> Result<Vec<T>, Error> {
        let View { element, .. } = self.view;
        if size_of::<T>() != element.size() {
            return invalid(format!(
                "{element} has {} bytes, not {}",
                element.size(),
                size_of::<T>()
            ));
        }
        let bytes = (self.view.count() * element.size()) as u64;
        let mut values = T::new_vec_zeroed(self.view.count())
            .map_err(|_| crate::runtime::Error::Allocation(bytes))?;
        Tensor::new(View::row_major(element, &self.view.shape())?, &mut values[..])?
            .copy_from(self)?;
        Ok(values)
    }

    /// Takes the elements of a tensor of the same type and shape, which lies elsewhere.
    pub fn copy_from(&self, source: &Tensor<'_>) -> Result<(), Error> {
        let (to, from) = (&self.view, &source.view);
        if (to.element, to.shape()) != (from.element, from.shape()) {
            return invalid(format!("cannot copy ({from}) into ({to})"));
        }
        // What both sides repeat is copied once.
        let pairs =
            to.axes.iter().zip(&from.axes).filter(|(to, from)| (to.stride, from.stride) != (0, 0));
        let mut views = [
            to.with_axes(pairs.clone().map(|pair| *pair.0)),
            from.with_axes(pairs.map(|pair| *pair.1)),
        ];
        View::simplify(&mut views);
        let inner = views.each_mut().map(View::pop);
        let across = views[1].memory_order().pop();
        let outer =
            views.each_mut().map(|view| across.map_or(Axis::UNIT, |axis| view.axes.remove(axis)));

        let plane = match to.element.size() {
            _ if inner.iter().all(|axis| axis.stride == 1) => copy_rows,
            1 => copy_elements::<1>,
            2 => copy_elements::<2>,
            4 => copy_elements::<4>,
            8 => copy_elements::<8>,
            _ => copy_elements::<16>,
        };
        for starts in views[0].offsets().zip(views[1].offsets()) {
            let side = |side: usize, tensor, start| Plane {
                tensor,
                start,
                rows: outer[side],
                columns: inner[side],
            };
            plane(side(0, self, starts.0), side(1, source, starts.1));
        }
        Ok(())
    }

    /// Sets each element in turn, in the order of memory. What repeats is set once.
    pub(super) fn fill_with<T: IntoBytes + Immutable>(&self, mut value: impl FnMut() -> T) {
        let mut lines = [self.view.clone()];
        lines[0].axes.retain(|axis| axis.reach() != 0);
        View::simplify(&mut lines);
        let Axis { extent, stride } = lines[0].pop();
        for start in lines[0].offsets() {
            for step in 0..extent as isize {
                self.memory
                    .write(start.wrapping_add_signed(step * stride) * size_of::<T>(), &value());
            }
        }
    }

    #[inline(always)]
    pub(super) fn read<T: FromBytes>(&self, offset: usize) -> T {
        self.memory.read(offset * size_of::<T>())
    }

    /// The value at `offset` of a tensor of f16, bf16, f32, f64 or i32.
    #[inline(always)]
    pub(super) fn read_number(&self, offset: usize) -> f64 {
        match self.view.element {
            Element::F16 => self.read::<f16>(offset).into(),
            Element::Bf16 => self.read::<bf16>(offset).into(),
            Element::F64 => self.read(offset),
            Element::I32 => self.read::<i32>(offset).into(),
            _ => self.read::<f32>(offset).into(),
        }
    }

    /// Another view of the same elements.
    pub(super) fn viewed(&self, view: View) -> Self {
        Self { view, memory: self.memory }
    }

    /// Whether any of its bytes may be `other`'s too.
    pub(super) fn overlaps(&self, other: &Tensor<'_>) -> bool {
        let (ours, theirs) = (self.addresses(), other.addresses());
        ours.start < theirs.end && theirs.start < ours.end
    }

    /// Whether each of its elements is the same element of `other`.
    pub(super) fn coincides(&self, other: &Tensor<'_>) -> bool {
        (self.addresses(), &self.view.axes) == (other.addresses(), &other.view.axes)
    }

    fn addresses(&self) -> Range<usize> {
        let (base, bytes) = (self.memory.pointer(0, 0).addr(), self.view.bytes());
        base + bytes.start..base + bytes.end
    }
}

/// Two axes of a tensor.
struct Plane<'t> {
    tensor: &'t Tensor<'t>,
    start: usize,
    rows: Axis,
    columns: Axis,
}

impl Plane<'_> {
    #[inline(always)]
    fn offset(&self, row: usize, column: usize) -> usize {
        self.start.wrapping_add_signed(
            row as isize * self.rows.stride + column as isize * self.columns.stride,
        )
    }
}

fn copy_rows(to: Plane<'_>, from: Plane<'_>) {
    let (size, mut buffer) = (to.tensor.view.element.size(), [0; 2048]);
    for row in 0..to.rows.extent {
        for bytes in pieces(to.columns.extent * size, buffer.len()) {
            let piece = &mut buffer[..bytes.len()];
            from.tensor.memory.read_into(from.offset(row, 0) * size + bytes.start, piece);
            to.tensor.memory.write(to.offset(row, 0) * size + bytes.start, piece);
        }
    }
}

fn copy_elements<const SIZE: usize>(to: Plane<'_>, from: Plane<'_>) {
    let (source, target) = (from.tensor.memory, to.tensor.memory);
    for rows in pieces(to.rows.extent, SQUARE) {
        for columns in pieces(to.columns.extent, SQUARE) {
            for row in rows.clone() {
                for column in columns.clone() {
                    let element: [u8; SIZE] = source.read(from.offset(row, column) * SIZE);
                    target.write(to.offset(row, column) * SIZE, &element);
                }
            }
        }
    }
}

/// `0..len`, in pieces of at most `most`.
pub(super) fn pieces(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..len).step_by(most).map(move |start| start..len.min(start + most))
}
