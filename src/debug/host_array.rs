//! The arrays that a caller passes to a kernel, and the values that it expects in them.

use crate::{ArrayLayout, ValueType};

/// Describes an array in one of a launch's buffers.
#[derive(Clone, Debug)]
pub struct HostArray<'a> {
    /// The index of the argument that points to it.
    pub argument: usize,
    /// The index of the field that does, if the argument is a structure.
    pub field: Option<usize>,
    /// The host address of its first element.
    pub host_address: usize,
    /// Its elements.
    pub layout: ArrayLayout,
    /// What it must hold after the launch. A difference is an error finding.
    pub expected: Option<Expected<'a>>,
}

/// The values that an array must have.
#[derive(Clone, Copy, Debug)]
pub struct Expected<'a> {
    /// Its elements, in row-major order.
    pub bytes: &'a [u8],
    /// Their type, which may differ from the array's.
    pub value_type: ValueType,
    /// The allowed difference.
    pub tolerance: Tolerance,
}

/// An element passes if `|actual - expected| <= absolute + relative * |expected|`, as in NumPy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// NumPy's `atol`.
    pub absolute: f64,
    /// NumPy's `rtol`.
    pub relative: f64,
}
