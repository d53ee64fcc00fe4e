//! A trace's records as matrices of numbers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::Matrix;
use super::matrix::DPAS_COLUMNS;
use super::selection::{is_group_selected, is_site_match};
use crate::ValueType;
use crate::block::{Descriptor, Operation};
use crate::table::replace_control_characters;
use crate::trace::{self, Body, Dpas, Groups, Place, Position, Reader, Record, Sites};

/// Which records to show. A record must match one entry of each list that is not empty.
#[derive(Clone, Debug, Default)]
pub struct RecordFilter {
    /// Positions in the trace, from 0.
    pub numbers: Vec<u64>,
    /// Work-groups.
    pub groups: Vec<Groups>,
    /// Instructions.
    pub sites: Vec<Sites>,
}

impl RecordFilter {
    fn keeps_record(&self, number: u64, record: &Record) -> bool {
        let matches_site = |site| {
            record.place.as_ref().is_some_and(|place| {
                is_site_match(
                    site,
                    place.offset,
                    place.file.as_deref().map(Path::new).zip(place.line),
                )
            })
        };
        (self.numbers.is_empty() || self.numbers.contains(&number))
            && is_group_selected(&self.groups, record.position.group)
            && (self.sites.is_empty() || self.sites.iter().any(matches_site))
    }
}

/// A record with its data decoded. It displays as text.
#[derive(Clone, Debug, Serialize)]
pub struct ShownRecord {
    /// Its position in the trace, from 0.
    pub number: u64,
    /// The kernel.
    pub kernel: String,
    /// Its instruction.
    pub place: Option<Place>,
    /// Its work-group, thread and step.
    pub position: Position,
    /// The message or the `dpas`, as text.
    pub summary: String,
    /// The descriptor of a 2D message.
    pub descriptor: Option<Descriptor>,
    /// `data` for a 2D load or store, arranged as in memory; `a`, `b`, `c` and `d` for a `dpas`.
    pub matrices: BTreeMap<&'static str, TypedMatrix>,
}

/// A matrix, and the type of its elements.
#[derive(Clone, Debug, Serialize)]
pub struct TypedMatrix {
    /// The type.
    #[serde(rename = "type")]
    pub value_type: ValueType,
    /// The rows.
    pub values: Matrix,
}

/// The records of `reader` that `filter` keeps. A trace does not have the type of a 2D message's
/// elements, so those are of `value_type`, or else unsigned integers.
pub fn list_shown_records(
    reader: Reader,
    filter: &RecordFilter,
    value_type: Option<ValueType>,
) -> impl Iterator<Item = Result<ShownRecord, trace::Error>> {
    (0..).zip(reader).filter_map(move |(number, record)| match record {
        Ok(record) => filter
            .keeps_record(number, &record)
            .then(|| Ok(ShownRecord::new(number, &record, value_type))),
        Err(error) => Some(Err(error)),
    })
}

impl ShownRecord {
    fn new(number: u64, record: &Record, value_type: Option<ValueType>) -> Self {
        let (mut descriptor, mut matrices) = (None, BTreeMap::new());
        match &record.body {
            Body::Block(block) => {
                let descriptor = descriptor.insert(block.descriptor());
                let value_type = value_type
                    .unwrap_or(ValueType::get_unsigned(descriptor.element.bytes() as usize));
                if descriptor.op != Operation::Prefetch {
                    let get_byte = |offset| block.registers.get(offset);
                    let values =
                        Matrix::from_block(descriptor, record.launch.arch, value_type, get_byte);
                    matrices.insert("data", TypedMatrix { value_type, values });
                }
            }
            Body::Dpas(dpas) => matrices.extend(decode_dpas(dpas)),
            Body::LeftOut(_) => {}
        }
        let (kernel, place) = (record.launch.kernel.clone(), record.place.as_deref().cloned());
        Self {
            number,
            kernel,
            place,
            position: record.position,
            summary: record.body.to_string(),
            descriptor,
            matrices,
        }
    }
}

/// Factors that are smaller than a byte are shown as their bytes.
fn decode_dpas(
    Dpas { form, a, b, c, d }: &Dpas,
) -> impl Iterator<Item = (&'static str, TypedMatrix)> {
    let [a_type, b_type] =
        [form.a, form.b].map(|ty| ValueType::from_precision(ty).unwrap_or(ValueType::U8));
    let [c_type, d_type] = [form.c, form.d].map(ValueType::from_operand);
    let step_count = a.len() / a_type.get_size() / usize::from(form.rows.max(1));
    let matrices = [
        ("a", a_type, Matrix::from_rows(a, a_type, step_count)),
        ("b", b_type, Matrix::from_dpas_b(b, b_type)),
        ("c", c_type, Matrix::from_rows(c, c_type, DPAS_COLUMNS)),
        ("d", d_type, Matrix::from_rows(d, d_type, DPAS_COLUMNS)),
    ];
    let present = matrices.into_iter().filter(|(.., values)| !values.0.is_empty());
    present.map(|(name, value_type, values)| (name, TypedMatrix { value_type, values }))
}

impl fmt::Display for ShownRecord {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = self.place.as_ref().map_or(self.kernel.clone(), ToString::to_string);
        let title = format!("record {}: {place}, {}", self.number, self.position);
        writeln!(
            f,
            "{}\n{}",
            replace_control_characters(&title),
            replace_control_characters(&self.summary)
        )?;
        self.matrices.iter().try_for_each(|(name, matrix)| {
            write!(f, "{name} ({}):\n{}", matrix.value_type, matrix.values)
        })
    }
}
