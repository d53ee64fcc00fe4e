//! The profile of one kernel, as JSON has it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::{BankModel, Counters, Occupancy, Roofline};
use crate::Arch;

/// The launches of one kernel on one chip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelProfile {
    /// The kernel's symbol.
    pub kernel: String,
    /// The chip.
    pub arch: Arch,
    /// The number of launches.
    pub launches: u64,
    /// What to look at first, the most costly first.
    pub advice: Vec<Advice>,
    /// The counts of all launches.
    pub totals: Counters,
    /// The bytes of the distinct cache lines that each launch loaded or stored, summed.
    pub distinct_bytes: u64,
    /// The model behind `bank_conflicts`.
    pub bank_model: BankModel,
    /// That of the launch with the most work-groups.
    pub occupancy: Occupancy,
    /// `None` if no product with the chip has published rates.
    pub roofline: Option<Roofline>,
    /// The lines that ran, in source order.
    pub lines: Vec<LineProfile>,
    /// The global buffers that it accessed, by name.
    pub buffers: Vec<BufferProfile>,
    /// The lines that have instructions, none of which ran.
    pub unexecuted_lines: Vec<Location>,
}

/// A source line. Without one, it is a message or a `dpas` at `offset`, or else all other instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The source file.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The instruction's offset, if it has no line.
    pub offset: Option<u64>,
    /// The text of the line, if its file was found, or the listing of the instruction.
    pub text: Option<String>,
}

/// As `attention.cl:12` or `+0x1a0`, with no directory.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.file.as_ref().zip(self.line), self.offset) {
            (Some((file, line)), _) => {
                write!(f, "{}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            (None, Some(offset)) => write!(f, "+{offset:#x}"),
            (None, None) => f.write_str("(no line)"),
        }
    }
}

/// The counts of one location.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LineProfile {
    /// The line.
    #[serde(flatten)]
    pub location: Location,
    /// Its counts.
    #[serde(flatten)]
    pub counters: Counters,
}

/// The accesses to one global buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BufferProfile {
    /// As `argument 2 (out)`.
    pub name: String,
    /// The bytes of its distinct cache lines that each launch loaded or stored, summed.
    pub distinct_bytes: u64,
    /// The counts of its messages; those of instructions are 0.
    #[serde(flatten)]
    pub counters: Counters,
}

/// One cause of lost performance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// Its stable name, such as `spill`.
    pub kind: String,
    /// What was counted.
    pub message: String,
    /// The line that has the most of it; empty if it concerns the whole kernel.
    #[serde(flatten)]
    pub location: Location,
    /// What to try.
    pub help: String,
}

impl KernelProfile {
    /// Adds the launches of `other`, and leaves `advice` as it is.
    pub(super) fn merge(&mut self, other: Self) {
        self.launches += other.launches;
        self.totals += &other.totals;
        self.distinct_bytes += other.distinct_bytes;
        if other.occupancy.group_count > self.occupancy.group_count {
            self.occupancy = other.occupancy;
        }
        if let Some((roofline, added)) = self.roofline.as_mut().zip(other.roofline) {
            roofline.merge(&added);
        }
        self.lines.extend(other.lines);
        self.buffers.extend(other.buffers);
        self.unexecuted_lines.extend(other.unexecuted_lines);
        self.normalize();
    }

    /// Sorts the lines and the buffers, and merges those that occur twice.
    pub(super) fn normalize(&mut self) {
        let mut lines = BTreeMap::<_, Counters>::new();
        for line in take(&mut self.lines) {
            *lines.entry(line.location).or_default() += &line.counters;
        }
        let unexecuted = BTreeSet::from_iter(take(&mut self.unexecuted_lines));
        self.unexecuted_lines
            .extend(unexecuted.into_iter().filter(|line| !lines.contains_key(line)));
        self.lines.extend(
            lines.into_iter().map(|(location, counters)| LineProfile { location, counters }),
        );

        // The length of the text up to the parenthesis puts `argument 10` after `argument 9`.
        self.buffers.sort_by_cached_key(|buffer| (buffer.name.find(" ("), buffer.name.clone()));
        self.buffers.dedup_by(|added, known| {
            if added.name == known.name {
                known.distinct_bytes += added.distinct_bytes;
                known.counters += &added.counters;
            }
            added.name == known.name
        });
    }
}
