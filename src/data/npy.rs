//! NumPy's `.npy` files.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};
use strum::IntoEnumIterator;

use super::array::read_elements;
use super::{Array, Element};

/// NumPy's type_code for a type. It has none for bf16 and 8-bit floats, and stores them as voids.
fn type_code(element: Element) -> &'static str {
    use Element::*;
    match element {
        Bool => "b",
        I8 | I16 | I32 | I64 => "i",
        U8 | U16 | U32 | U64 => "u",
        F16 | F32 | F64 => "f",
        C64 | C128 => "c",
        Bf16 | F8E4M3 | F8E5M2 | Opaque => "V",
    }
}

/// Reads the array that `numpy.load` would, as little-endian elements in row-major order.
pub(super) fn read(file: &mut impl Read) -> io::Result<Array> {
    let header = NpyHeader::from_reader(&mut *file)?;
    let dtype = header.dtype();
    let refuse = || io::Error::other(format!("its dtype {} is not a plain number", dtype.descr()));
    let DType::Plain(stored) = &dtype else { return Err(refuse()) };
    let kind = (stored.type_char().to_str(), stored.size_field());
    let element = Element::iter().rfind(|&each| (type_code(each), each.size() as u64) == kind);
    let element = element.ok_or_else(refuse)?;

    let mut array = match header.order() {
        Order::C => read_elements(file, element, header.shape())?,
        Order::Fortran => read_column_major(file, element, header.shape())?,
    };
    if stored.endianness() == Endianness::Big {
        array.bytes_mut().chunks_mut(element.component().size()).for_each(<[u8]>::reverse);
    }
    Ok(array)
}

/// Reads elements whose first axis varies fastest, each into its row-major position.
fn read_column_major(file: &mut impl Read, element: Element, shape: &[u64]) -> io::Result<Array> {
    let mut array = Array::blank(element, shape).map_err(io::Error::other)?;
    let (bytes, size) = (array.bytes_mut(), element.size());
    let mut index = vec![0; shape.len()];
    for _ in 0..bytes.len() / size {
        let position =
            index.iter().zip(shape).fold(0, |position, (at, extent)| position * extent + at);
        file.read_exact(&mut bytes[position as usize * size..][..size])?;
        for (at, extent) in index.iter_mut().zip(shape) {
            *at += 1;
            if *at < *extent {
                break;
            }
            *at = 0;
        }
    }
    Ok(array)
}

pub(super) fn write_header(out: &mut impl Write, array: &Array) -> io::Result<()> {
    let (type_code, size) = (type_code(array.element()), array.element().size());
    let order = if size == 1 || type_code == "V" { '|' } else { '<' };
    let dtype =
        DType::Plain(format!("{order}{type_code}{size}").parse().map_err(io::Error::other)?);
    let options = npyz::WriteOptions::new_header_only().dtype(dtype).shape(array.shape());
    options.writer(out).write_header_only().map(drop)
}
