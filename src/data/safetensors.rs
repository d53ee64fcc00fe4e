//! `.safetensors` files. Only the tensor asked for is read, since the file may be a whole model.

use std::io::{self, Read, Seek, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use strum::IntoEnumIterator;

use super::array::{read_elements, select_name};
use super::{Array, Element};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

fn dtype(element: Element) -> Option<Dtype> {
    Some(match element {
        Element::Bool => Dtype::BOOL,
        Element::I8 => Dtype::I8,
        Element::U8 | Element::Opaque => Dtype::U8,
        Element::I16 => Dtype::I16,
        Element::U16 => Dtype::U16,
        Element::I32 => Dtype::I32,
        Element::U32 => Dtype::U32,
        Element::I64 => Dtype::I64,
        Element::U64 => Dtype::U64,
        Element::F8E4M3 => Dtype::F8_E4M3,
        Element::F8E5M2 => Dtype::F8_E5M2,
        Element::F16 => Dtype::F16,
        Element::Bf16 => Dtype::BF16,
        Element::F32 => Dtype::F32,
        Element::F64 => Dtype::F64,
        Element::C64 => Dtype::C64,
        Element::C128 => return None,
    })
}

fn read_header(file: &mut impl Read) -> io::Result<Metadata> {
    let mut len = [0; 8];
    file.read_exact(&mut len)?;
    let len = u64::from_le_bytes(len);
    if len > MAX_HEADER_BYTES {
        return Err(io::Error::other("not a safetensors file"));
    }
    let mut header = vec![0; len as usize];
    file.read_exact(&mut header)?;
    serde_json::from_slice(&header)
        .map_err(|e| io::Error::other(format!("bad safetensors header: {e}")))
}

pub(super) fn read(file: &mut (impl Read + Seek), name: Option<&str>) -> io::Result<Array> {
    let header = read_header(file)?;
    let names = header.offset_keys();
    let info = header.info(&names[select_name(&names, name)?]).expect("the header lists the name");
    let element = Element::iter().find(|&element| dtype(element) == Some(info.dtype));
    let element = element
        .ok_or_else(|| io::Error::other(format!("the type {} is not supported", info.dtype)))?;
    file.seek_relative(info.data_offsets.0.try_into().map_err(io::Error::other)?)?;
    read_elements(file, element, &info.shape.iter().map(|&axis| axis as u64).collect::<Vec<_>>())
}

pub(super) fn check_replaceable(file: &mut impl Read) -> io::Result<()> {
    match read_header(file).map(|header| header.offset_keys().len()) {
        Ok(count @ 2..) => Err(io::Error::other(format!(
            "saving one tensor here would lose the {count} that it holds"
        ))),
        _ => Ok(()),
    }
}

pub(super) fn write_header(out: &mut impl Write, array: &Array, name: &str) -> io::Result<()> {
    let element = array.element();
    let dtype =
        dtype(element).ok_or_else(|| io::Error::other(format!("safetensors has no {element}")))?;
    let shape = array.shape().iter().map(|&axis| axis as usize).collect();
    let info = TensorInfo { dtype, shape, data_offsets: (0, array.bytes().len()) };
    let header = Metadata::new(None, vec![(name.into(), info)]).map_err(io::Error::other)?;
    let mut header = serde_json::to_vec(&header)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)
}
