//! What to print at source lines, and the values that were recorded there.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Matrix;
use crate::ValueType;
use crate::report::Place;
use crate::table::replace_control_characters;
use crate::trace::{Groups, Sites};

/// Which values to record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrintOptions {
    /// The source lines or instructions.
    pub sites: Vec<Sites>,
    /// The work-groups; all if it is empty.
    pub groups: Vec<Groups>,
    /// The type for values whose instruction does not say that they are floats.
    pub value_type: Option<ValueType>,
    /// The most records to keep.
    pub limit: usize,
}

impl PrintOptions {
    /// The default `limit`.
    pub const DEFAULT_LIMIT: usize = 200;
}

/// The values of one execution of one instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrintRecord {
    /// The kernel's symbol.
    pub kernel: String,
    /// The instruction.
    #[serde(flatten)]
    pub place: Place,
    /// The work-group's id.
    pub work_group: [u32; 3],
    /// The thread's index in the group, which is its sub-group's id.
    pub thread: u32,
    /// `result`, `flags`, `load`, `store`, `atomic` or `dpas`.
    pub kind: String,
    /// The type of the values.
    #[serde(rename = "type")]
    pub value_type: ValueType,
    /// The lane of the first column, if the columns are lanes.
    pub first_lane: Option<u8>,
    /// A row for each component of the lanes' values, or the rows of a block.
    pub values: Matrix,
}

/// The records of a run, by launch, work-group and thread. It displays as text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Printout {
    /// The first records, up to the limit.
    pub records: Vec<PrintRecord>,
    /// The number of those beyond the limit.
    pub omitted_count: u64,
    /// The indices in [`PrintOptions::sites`] of those that gave a record.
    pub matched_sites: BTreeSet<usize>,
}

impl Printout {
    /// Appends the records of a later launch, up to `limit` in all.
    pub fn merge(&mut self, other: Self, limit: usize) {
        self.records.extend(other.records);
        self.omitted_count += other.omitted_count + self.records.len().saturating_sub(limit) as u64;
        self.records.truncate(limit);
        self.matched_sites.extend(other.matched_sites);
    }

    /// A sentence for each site of `options` that gave no record.
    pub fn list_warnings(&self, options: &PrintOptions) -> Vec<String> {
        let sites = options
            .sites
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.matched_sites.contains(index));
        let warnings = sites.map(|(_, site)| match site {
            Sites::Offset(offset) => {
                format!("nothing was printed at {offset:#x}: no instruction there gave a value in the selected work-groups")
            }
            Sites::Line { file, line } => format!(
                "nothing was printed at {file}:{line}: the line did not run in the selected work-groups, \
                 the compiler removed it, or the binary has no line tables"
            ),
        });
        warnings.collect()
    }
}

impl fmt::Display for Printout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for PrintRecord {
            place,
            work_group: [x, y, z],
            thread,
            kind,
            value_type,
            first_lane,
            values,
            ..
        } in &self.records
        {
            let location = match &place.source {
                Some(source) => {
                    let name = source.file.file_name().unwrap_or_default();
                    format!("{}:{}:{}", name.display(), source.line, source.column)
                }
                None => format!("+{:#x}", place.offset),
            };
            let mnemonic = place.get_mnemonic();
            let origin = String::from_iter(
                mnemonic.filter(|_| kind == "result").map(|word| format!(" of {word}")),
            );
            let lanes = String::from_iter(
                first_lane.filter(|&lane| lane > 0).map(|lane| format!(", from lane {lane}")),
            );
            let location = replace_control_characters(&location);
            writeln!(
                f,
                "{location}: work-group ({x}, {y}, {z}), thread {thread}: {value_type} {kind}{origin}{lanes}"
            )?;
            write!(f, "{values}")?;
        }
        match self.omitted_count {
            0 => Ok(()),
            count => writeln!(f, "... and {count} more beyond the limit"),
        }
    }
}
