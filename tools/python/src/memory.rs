//! NumPy's bytes as guest memory. Other Python threads may use them meanwhile.

use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use xesim::host::{SharedBytes, SharedBytesMut};
use xesim::machine::WrittenBytes;

use crate::arguments::to_value_error;

/// A flat array of bytes.
pub type Bytes<'py> = Bound<'py, PyArray1<u8>>;

pub fn readable<'a>(array: &'a Bytes) -> PyResult<SharedBytes<'a>> {
    if !array.is_c_contiguous() {
        return Err(to_value_error("the bytes are not contiguous"));
    }
    // SAFETY: the array keeps these bytes in place while it is held, and the view only reads.
    Ok(*unsafe { SharedBytesMut::from_raw(array.data(), array.len()) })
}

pub fn writable<'a>(array: &'a Bytes) -> PyResult<SharedBytesMut<'a>> {
    let (py, len) = (array.py(), readable(array)?.len());
    if !array.getattr(intern!(py, "flags"))?.getattr(intern!(py, "writeable"))?.is_truthy()? {
        return Err(to_value_error("the array is read-only"));
    }
    // SAFETY: as for reading, and NumPy allows writes.
    Ok(unsafe { SharedBytesMut::from_raw(array.data(), len) })
}

/// An input of one of xesim's own kernels, which may be read-only.
pub fn input<'a>(array: &'a Bytes) -> PyResult<SharedBytesMut<'a>> {
    let len = readable(array)?.len();
    // SAFETY: as for reading, because a tensor operation writes only to its output.
    Ok(unsafe { SharedBytesMut::from_raw(array.data(), len) })
}

/// Fills `array` with the pattern of a buffer that nothing has written.
#[pyfunction]
pub fn fill_unwritten(array: Bytes) -> PyResult<()> {
    writable(&array).map(WrittenBytes::fill_pattern)
}
