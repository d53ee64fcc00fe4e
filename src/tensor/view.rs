//! Where each element of a tensor lies.

use std::cmp::Reverse;
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

use serde::{Serialize, Serializer};

use super::{Error, invalid};
use crate::data::Element;

/// A strided layout of any rank. Strides and the offset count elements, from the start of an
/// allocation that is aligned as a device's is. A stride may be zero or negative.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub(super) element: Element,
    pub(super) axes: Vec<Axis>,
    pub(super) offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub extent: usize,
    pub stride: isize,
}

impl Axis {
    /// An axis that adds nothing to a view.
    pub const UNIT: Self = Self { extent: 1, stride: 0 };

    /// From the first element to the last.
    pub fn reach(self) -> isize {
        (self.extent as isize - 1) * self.stride
    }

    /// Sorts axes from the slowest to the fastest. Those that go nowhere come first.
    pub fn slowest_first(self) -> impl Ord {
        (self.reach() != 0, Reverse(self.stride.unsigned_abs()))
    }

    /// Whether a step along this axis is a whole walk along `inner`.
    fn continues(self, inner: Self) -> bool {
        inner.stride.checked_mul(inner.extent as isize) == Some(self.stride)
    }
}

impl View {
    /// The most axes.
    pub const MAX_RANK: usize = 64;
    /// The most elements in a view, and the furthest that one may lie.
    pub const MAX_ELEMENTS: usize = 1 << 44;

    /// A view whose first element is at `offset`.
    pub fn new(
        element: Element,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self, Error> {
        let least = Self::strided(element, shape, strides)?;
        if offset < least.offset {
            return invalid(format!(
                "the strides reach {} elements back, past an offset of {offset}",
                least.offset
            ));
        }
        Self { offset, ..least }.within_limits()
    }

    /// A view whose lowest element is at 0.
    pub fn strided(element: Element, shape: &[usize], strides: &[isize]) -> Result<Self, Error> {
        if shape.len() != strides.len() {
            return invalid(format!(
                "a shape of {} axes has {} strides",
                shape.len(),
                strides.len()
            ));
        }
        let axes = shape.iter().zip(strides).map(|(&extent, &stride)| Axis { extent, stride });
        let view = Self { element, axes: axes.collect(), offset: 0 }.within_limits()?;
        let behind = view.axes.iter().map(|axis| axis.reach().min(0).unsigned_abs());
        Ok(Self { offset: behind.sum(), ..view })
    }

    /// A dense view with the last axis fastest, as in C, NumPy and MatX.
    pub fn row_major(element: Element, shape: &[usize]) -> Result<Self, Error> {
        Self::row_major_with(element, shape, &[])
    }

    /// A row-major view whose last axes take `strides`, and whose others are dense.
    pub(super) fn row_major_with(
        element: Element,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        let shape = Vec::from_iter(shape.iter().rev().copied());
        let strides = Vec::from_iter(strides.iter().rev().copied());
        let mut view = Self::column_major(element, &shape, &strides)?;
        view.axes.reverse();
        Ok(view)
    }

    /// A view with the first axis fastest, as in BLAS, Tensile and hipTensor. The first axes take
    /// `strides`, and the rest follow densely.
    pub fn column_major(
        element: Element,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        let mut strides = strides.to_vec();
        for axis in strides.len()..shape.len() {
            let after = |last: &isize| {
                last.saturating_mul(shape[axis - 1].try_into().unwrap_or(isize::MAX))
            };
            strides.push(strides.last().map_or(1, after));
        }
        Self::strided(element, shape, &strides)
    }

    fn within_limits(self) -> Result<Self, Error> {
        if self.rank() > Self::MAX_RANK {
            return invalid(format!(
                "a view has {} axes, and the limit is {}",
                self.rank(),
                Self::MAX_RANK
            ));
        }
        if let Some(axis) = self.axes.iter().position(|axis| axis.extent == 0) {
            return invalid(format!("axis {axis} has extent 0, and a view cannot be empty"));
        }
        let (mut count, mut furthest) = (1usize, self.offset);
        for &Axis { extent, stride } in &self.axes {
            count = count.saturating_mul(extent);
            furthest = furthest.saturating_add((extent - 1).saturating_mul(stride.unsigned_abs()));
        }
        let longest = self.axes.iter().map(|axis| axis.stride.unsigned_abs()).max();
        if count.max(furthest).max(longest.unwrap_or(0)) > Self::MAX_ELEMENTS {
            return invalid("the view is past the limit of 2^44 elements");
        }
        Ok(self)
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its number of axes.
    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// The elements between neighbours along each axis.
    pub fn strides(&self) -> Vec<isize> {
        self.axes.iter().map(|axis| axis.stride).collect()
    }

    /// Where its first element lies.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Its number of elements.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The bytes from its lowest element to the end of its highest.
    pub fn bytes(&self) -> Range<usize> {
        let end = |side: fn(isize, isize) -> isize| {
            let reach = self.axes.iter().map(|axis| side(axis.reach(), 0));
            self.offset.wrapping_add_signed(reach.sum())
        };
        end(isize::min) * self.element.size()..(end(isize::max) + 1) * self.element.size()
    }

    /// Where the element at `index` lies, if there is one.
    pub fn offset_of(&self, index: &[usize]) -> Option<usize> {
        let steps = index.iter().zip(&self.axes);
        let steps = steps.map(|(&at, axis)| (at < axis.extent).then(|| at as isize * axis.stride));
        let offset = self.offset.wrapping_add_signed(steps.sum::<Option<_>>()?);
        (index.len() == self.rank()).then_some(offset)
    }

    /// Where each element lies, with the last axis fastest.
    pub fn offsets(&self) -> impl Iterator<Item = usize> + use<> {
        let mut counters: Vec<_> = self.axes.iter().rev().map(|&axis| (axis, 0)).collect();
        let next = move |&offset: &usize| {
            let mut offset = offset;
            for (axis, at) in &mut counters {
                *at += 1;
                if *at < axis.extent {
                    return Some(offset.wrapping_add_signed(axis.stride));
                }
                (*at, offset) = (0, offset.wrapping_add_signed(-axis.reach()));
            }
            None
        };
        std::iter::successors(Some(self.offset), next)
    }

    /// The part of `axis` in `range`.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self, Error> {
        let Axis { extent, stride } = self.axis(axis)?;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => extent,
        };
        if start >= end || end > extent {
            return invalid(format!(
                "the slice {start}:{end} is empty, or outside axis {axis} of extent {extent}"
            ));
        }
        self.offset = self.offset.wrapping_add_signed(start as isize * stride);
        self.axes[axis].extent = end - start;
        Ok(self)
    }

    /// One index along `axis`, which is dropped.
    pub fn select(self, axis: usize, at: usize) -> Result<Self, Error> {
        let mut view = self.slice(axis, at..=at)?;
        view.axes.remove(axis);
        Ok(view)
    }

    /// Every `step`th element along `axis`. A negative step starts from the last.
    pub fn step(mut self, axis: usize, step: isize) -> Result<Self, Error> {
        let Axis { extent, .. } = self.axis(axis)?;
        match step {
            0 => return invalid("a step cannot be 0"),
            ..0 => self.reverse(axis),
            _ => {}
        }
        let axis = &mut self.axes[axis];
        axis.extent = extent.div_ceil(step.unsigned_abs());
        if axis.extent > 1 {
            axis.stride *= step.abs();
        }
        Ok(self)
    }

    /// The view whose axis `n` is this one's axis `order[n]`.
    pub fn permute(self, order: &[usize]) -> Result<Self, Error> {
        if order.len() != self.rank() || !(0..self.rank()).all(|axis| order.contains(&axis)) {
            return invalid(format!(
                "{order:?} is not an order of {} axes, counted from 0",
                self.rank()
            ));
        }
        Ok(self.with_axes(order.iter().map(|&axis| self.axes[axis])))
    }

    /// MatX's clone: a new axis at position `axis`, along which the data repeats with stride 0.
    pub fn clone_axis(mut self, axis: usize, extent: usize) -> Result<Self, Error> {
        if axis > self.rank() {
            return invalid(format!(
                "a view of rank {} cannot have a new axis {axis}",
                self.rank()
            ));
        }
        self.axes.insert(axis, Axis { extent, stride: 0 });
        self.within_limits()
    }

    /// The same elements in the same order and another shape, if strides can describe that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Self> {
        let mut merged = [self.clone()];
        Self::merge_axes(&mut merged);
        let (mut left, mut axes) = (std::mem::take(&mut merged[0].axes), Vec::new());
        for &extent in shape.iter().rev() {
            let Axis { extent: whole, stride } = left.pop().unwrap_or(Axis::UNIT);
            if !whole.is_multiple_of(extent) {
                return None;
            }
            axes.push(Axis { extent, stride });
            if whole > extent {
                left.push(Axis { extent: whole / extent, stride: stride * extent as isize });
            }
        }
        left.is_empty().then(|| self.with_axes(axes.into_iter().rev()))
    }

    fn axis(&self, axis: usize) -> Result<Axis, Error> {
        let missing = || invalid(format!("a view of rank {} has no axis {axis}", self.rank()));
        self.axes.get(axis).map_or_else(missing, |&axis| Ok(axis))
    }

    pub(super) fn with_axes(&self, axes: impl IntoIterator<Item = Axis>) -> Self {
        Self { element: self.element, axes: axes.into_iter().collect(), offset: self.offset }
    }

    pub(super) fn reverse(&mut self, axis: usize) {
        self.offset = self.offset.wrapping_add_signed(self.axes[axis].reach());
        self.axes[axis].stride *= -1;
    }

    /// Takes off the last axis. A view of rank 0 gives a unit one.
    pub(super) fn pop(&mut self) -> Axis {
        self.axes.pop().unwrap_or(Axis::UNIT)
    }

    /// The index of the `position`th element, with the last axis fastest.
    pub(super) fn index_of(&self, mut position: usize) -> Vec<usize> {
        let mut index = self.shape();
        for at in index.iter_mut().rev() {
            (*at, position) = (position % *at, position / *at);
        }
        index
    }

    /// Its axes, from the slowest in memory to the fastest.
    pub(super) fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.rank()).collect();
        order.sort_by_key(|&axis| self.axes[axis].slowest_first());
        order
    }

    /// Whether its strides prove that no two elements share an offset.
    pub(super) fn is_distinct(&self) -> bool {
        let mut spanned = 0;
        self.memory_order().into_iter().rev().map(|axis| self.axes[axis]).all(|axis| {
            let clear = axis.extent == 1 || axis.stride.unsigned_abs() > spanned;
            spanned += axis.reach().unsigned_abs();
            clear
        })
    }

    /// Gives views of one shape the fewest axes that walk them in the first one's memory order.
    pub(super) fn simplify(views: &mut [Self]) {
        let order = views[0].memory_order();
        for &axis in &order {
            if views[0].axes[axis].stride < 0 {
                views.iter_mut().for_each(|view| view.reverse(axis));
            }
        }
        for view in views.iter_mut() {
            *view = view.with_axes(order.iter().map(|&axis| view.axes[axis]));
        }
        Self::merge_axes(views);
    }

    /// Drops unit axes, and joins neighbours that are one run in all of these views of one shape.
    fn merge_axes(views: &mut [Self]) {
        views.iter_mut().for_each(|view| view.axes.retain(|axis| axis.extent > 1));
        for inner in (1..views[0].rank()).rev() {
            if views.iter().all(|view| view.axes[inner - 1].continues(view.axes[inner])) {
                for view in views.iter_mut() {
                    let outer = view.axes.remove(inner - 1);
                    view.axes[inner - 1].extent *= outer.extent;
                }
            }
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, shape, strides) = (self.element, self.shape(), self.strides());
        write!(f, "{element} {shape:?}, strides {strides:?}, offset {}", self.offset)
    }
}

impl Serialize for View {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (element, shape, strides) = (self.element.to_string(), self.shape(), self.strides());
        serde_json::json!({ "type": element, "shape": shape, "strides": strides, "offset": self.offset })
            .serialize(serializer)
    }
}
