//! What the profiler and the value debuggers know of a launch: its code, its source and its arrays.

use std::cmp::Reverse;

use crate::ValueType;
use crate::report::{Place, Sources};
use crate::zebin::Parameter;

/// A launch, in its caller's terms.
#[derive(Clone, Copy)]
pub struct LaunchView<'a> {
    /// The kernel's symbol.
    pub kernel: &'a str,
    /// Describes the instruction at a guest address.
    pub locate: &'a (dyn Fn(u64) -> Place + Sync),
    /// Gives the text of source lines.
    pub sources: &'a Sources,
    /// The arrays among its arguments. Of those that overlap, the first describes an address.
    pub arrays: &'a [GuestArray],
}

impl<'a> LaunchView<'a> {
    /// The array that has an element at `address`, and that element's index.
    pub(crate) fn find_element(&self, address: u64) -> Option<(&'a GuestArray, Vec<u64>)> {
        self.arrays.iter().find_map(|array| Some((array, array.find_index(address)?)))
    }

    /// The element type of the first array that spans `address`, preferring a float type.
    pub(crate) fn find_value_type(&self, address: u64) -> Option<ValueType> {
        let arrays = self.arrays.iter().filter(|array| array.spans(address));
        arrays.map(|array| array.layout.value_type).min_by_key(|ty| !ty.is_float())
    }
}

/// The type of an array's elements, and where they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayLayout {
    /// The type of an element.
    pub value_type: ValueType,
    /// Its length along each axis.
    pub shape: Vec<u64>,
    /// The bytes from one element to the next along each axis.
    pub strides: Vec<u64>,
}

impl ArrayLayout {
    /// Elements with no gaps, the last axis fastest.
    pub fn create_row_major(value_type: ValueType, shape: &[u64]) -> Self {
        let (mut strides, mut stride) = (vec![0; shape.len()], value_type.get_size() as u64);
        for (axis, &length) in shape.iter().enumerate().rev() {
            (strides[axis], stride) = (stride, stride.saturating_mul(length));
        }
        Self { value_type, shape: shape.into(), strides }
    }

    /// The number of elements.
    pub fn count_elements(&self) -> u64 {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// The bytes from the start of its first element to the end of its last.
    pub(crate) fn get_span_bytes(&self) -> u64 {
        let axes = self.shape.iter().zip(&self.strides);
        let reaches =
            axes.map(|(length, &stride)| Some(length.checked_sub(1)?.saturating_mul(stride)));
        let size = self.value_type.get_size() as u64;
        reaches
            .into_iter()
            .try_fold(size, |sum, reach| Some(sum.saturating_add(reach?)))
            .unwrap_or(0)
    }
}

/// An array in guest memory.
#[derive(Clone, Debug)]
pub struct GuestArray {
    /// As `argument 2 (out)`.
    pub name: String,
    /// The guest address of its first element.
    pub address: u64,
    /// Its elements.
    pub layout: ArrayLayout,
}

impl GuestArray {
    /// What findings call the argument at `index`.
    pub(crate) fn format_name(index: usize, parameter: &Parameter) -> String {
        match parameter.name.as_str() {
            "" => format!("argument {index}"),
            name => format!("argument {index} ({name})"),
        }
    }

    /// The `byte_count` bytes at `address`, in the type that the parameter at `index` declares, or else as bytes.
    pub fn from_parameter(
        index: usize,
        parameter: &Parameter,
        address: u64,
        byte_count: u64,
    ) -> Self {
        let value_type =
            ValueType::from_pointer_type(&parameter.type_name).unwrap_or(ValueType::U8);
        let length = byte_count / value_type.get_size() as u64;
        let layout = ArrayLayout::create_row_major(value_type, &[length]);
        Self { name: Self::format_name(index, parameter), address, layout }
    }

    pub(crate) fn spans(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.layout.get_span_bytes()
    }

    /// The index of the element that has the byte at `address`.
    fn find_index(&self, address: u64) -> Option<Vec<u64>> {
        let ArrayLayout { value_type, shape, strides } = &self.layout;
        let mut offset = self.spans(address).then(|| address - self.address)?;
        let (mut axes, mut index) = (Vec::from_iter(0..shape.len()), vec![0; shape.len()]);
        axes.sort_by_key(|&axis| Reverse(strides[axis]));
        for axis in axes {
            index[axis] = offset.checked_div(strides[axis]).unwrap_or(0).min(shape[axis] - 1);
            offset -= index[axis] * strides[axis];
        }
        (offset < value_type.get_size() as u64).then_some(index)
    }
}
