//! Register contents as matrices of numbers.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::block::Descriptor;
use crate::table::{Alignment, format_table};
use crate::{Arch, Number, ValueType};

/// The columns of B, C and D in a `dpas`.
pub(super) const DPAS_COLUMNS: usize = 16;

/// Rows of numbers. An element is null if its lane is disabled or its value is undefined, and is a
/// string if it is not finite. It displays as aligned columns, with `-` for null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix(pub Vec<Vec<Value>>);

pub(super) fn to_json(number: Option<Number>) -> Value {
    serde_json::to_value(number).unwrap_or_default()
}

/// The offset of the element of B at step `k` of `column`, where an element has `size` bytes.
pub(super) fn get_b_offset(k: usize, column: usize, size: usize) -> usize {
    (k * size / 4 * DPAS_COLUMNS + column) * 4 + k * size % 4
}

impl Matrix {
    /// The elements of `bytes`, in rows of `column_count`.
    pub fn from_rows(bytes: &[u8], value_type: ValueType, column_count: usize) -> Self {
        let size = value_type.get_size();
        let read_row = |row: &[u8]| {
            row.chunks_exact(size).map(|bytes| to_json(Some(value_type.read(bytes)))).collect()
        };
        Self(bytes.chunks(size * column_count.max(1)).map(read_row).collect())
    }

    /// The B operand of a `dpas`, with a row for each step of K.
    pub fn from_dpas_b(bytes: &[u8], value_type: ValueType) -> Self {
        let size = value_type.get_size();
        let read = |k, column| {
            let offset = get_b_offset(k, column, size);
            to_json(bytes.get(offset..offset + size).map(|bytes| value_type.read(bytes)))
        };
        let steps = 0..bytes.len() / size / DPAS_COLUMNS;
        Self(steps.map(|k| (0..DPAS_COLUMNS).map(|column| read(k, column)).collect()).collect())
    }

    /// The data of a 2D message, arranged as in memory. `get_byte` gives a byte of its registers.
    pub fn from_block(
        descriptor: &Descriptor,
        arch: Arch,
        value_type: ValueType,
        get_byte: impl Fn(usize) -> Option<u8>,
    ) -> Self {
        let mut rows = Vec::<Vec<Option<u8>>>::new();
        for element in descriptor.elements(arch) {
            rows.resize_with(rows.len().max(element.row as usize + 1), Vec::new);
            let offsets =
                element.register_byte..element.register_byte + descriptor.element.bytes() as usize;
            rows[element.row as usize].extend(offsets.map(&get_byte));
        }
        let read = |bytes: &[Option<u8>]| {
            let bytes: Option<Vec<u8>> = bytes.iter().copied().collect();
            to_json(bytes.map(|bytes| value_type.read(&bytes)))
        };
        Self(
            rows.iter()
                .map(|row| row.chunks_exact(value_type.get_size()).map(read).collect())
                .collect(),
        )
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format_cell = |value: &Value| match value {
            Value::Null => "-".into(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let indent = [String::new()];
        let rows = self
            .0
            .iter()
            .map(|row| indent.iter().cloned().chain(row.iter().map(format_cell)).collect());
        f.write_str(&format_table(&Vec::from_iter(rows), |_| Alignment::Right))
    }
}
