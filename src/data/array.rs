//! A buffer that knows its element type and shape.

use std::io::{self, Read};

use super::{Element, Error};
use crate::runtime::{self, AlignedBytes};

/// Little-endian elements in row-major order.
#[derive(Debug)]
pub struct Array {
    element: Element,
    shape: Vec<u64>,
    bytes: AlignedBytes,
}

impl Array {
    /// An array of zeros.
    pub fn zeros(element: Element, shape: &[u64]) -> Result<Self, Error> {
        Self::allocated(element, shape, AlignedBytes::zeroed)
    }

    /// An array of zeros that is about to be filled.
    pub(super) fn blank(element: Element, shape: &[u64]) -> Result<Self, Error> {
        Self::allocated(element, shape, AlignedBytes::dense)
    }

    fn allocated(
        element: Element,
        shape: &[u64],
        allocate: fn(u64) -> Result<AlignedBytes, runtime::Error>,
    ) -> Result<Self, Error> {
        let len = shape.iter().fold(element.size() as u64, |len, &axis| len.saturating_mul(axis));
        Ok(Self { element, shape: shape.into(), bytes: allocate(len)? })
    }

    /// An array that depends only on its type, size and `seed`: floats evenly from -1 to 1, and
    /// integers over their whole range.
    pub fn random(element: Element, shape: &[u64], seed: u64) -> Result<Self, Error> {
        let mut array = Self::blank(element, shape)?;
        element.randomise(&mut array.bytes, seed);
        Ok(array)
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its length along each axis, slowest first.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// Its elements.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its elements, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}

/// Reads an array of type `element` and shape `shape` from `file`.
pub(super) fn read_elements(
    file: &mut impl Read,
    element: Element,
    shape: &[u64],
) -> io::Result<Array> {
    let mut array = Array::blank(element, shape).map_err(io::Error::other)?;
    file.read_exact(array.bytes_mut())?;
    Ok(array)
}

/// The index in `names`, the arrays of one file, of `name`, or of the only array if that is `None`.
pub(super) fn select_name(names: &[String], name: Option<&str>) -> io::Result<usize> {
    const MAX_LISTED: usize = 20;
    let index = match name {
        Some(name) => names.iter().position(|each| each == name),
        None => (names.len() == 1).then_some(0),
    };
    index.ok_or_else(|| {
        let problem = name.map_or("name a tensor, as FILE:NAME".into(), |name| {
            format!("no tensor is named `{name}`")
        });
        let listed = names[..names.len().min(MAX_LISTED)].join(", ");
        io::Error::other(format!("{problem}; it has {}: {listed}", names.len()))
    })
}
