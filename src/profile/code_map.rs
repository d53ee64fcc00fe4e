//! A kernel's instructions, each with its row of the profile.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use super::collector::BlockCounts;
use super::{Counters, Location};
use crate::Arch;
use crate::host::lock;
use crate::isa::{Function, Instruction, Operation, Pipe, Unit};
use crate::launch_view::LaunchView;
use crate::machine::{Memory, decode_reachable, lanes_in};
use crate::scoreboard::select_pipe;

/// The most code maps that a cache keeps.
const MAX_CACHED_COUNT: usize = 64;

#[derive(Default)]
pub struct CodeMap {
    /// By guest address: an instruction, and the index of its row.
    pub instructions: BTreeMap<u64, (Instruction, usize)>,
    /// One for each source line. Without a line, a message or a `dpas` has its own, and all else shares one.
    pub rows: Vec<Location>,
    row_indices: HashMap<Location, usize>,
    /// The bytes of the instructions, by address.
    encodings: Vec<(u64, Option<[u8; 8]>)>,
}

impl CodeMap {
    /// Adds the code that constant jumps reach from `start`, unless it has that.
    pub fn add_code(&mut self, start: u64, arch: Arch, memory: &Memory, view: &LaunchView) {
        if self.instructions.contains_key(&start) {
            return;
        }
        for (address, instruction) in decode_reachable(start, arch, memory) {
            let Some(instruction) =
                instruction.ok().filter(|_| !self.instructions.contains_key(&address))
            else {
                continue;
            };
            let place = (view.locate)(address);
            let has_own_row =
                matches!(instruction.operation, Operation::Send(_) | Operation::Dpas(_));
            let location = match &place.source {
                Some(source) => {
                    let file = Some(source.file.display().to_string());
                    Location { file, line: Some(source.line), ..Location::default() }
                }
                None if has_own_row => Location {
                    offset: Some(place.offset),
                    text: place.instruction,
                    ..Location::default()
                },
                None => Location::default(),
            };
            let row = *self.row_indices.entry(location).or_insert_with_key(|location| {
                let text = place.source.as_ref().and_then(|source| view.sources.line(source));
                self.rows
                    .push(Location { text: text.or(location.text.clone()), ..location.clone() });
                self.rows.len() - 1
            });
            let last = address + u64::from(instruction.size) - 8;
            self.encodings.extend([address, last].map(|address| (address, memory.read(address))));
            self.instructions.insert(address, (instruction, row));
        }
    }

    /// Whether `memory` still has the same code.
    fn is_current(&self, memory: &Memory) -> bool {
        self.encodings.iter().all(|&(address, bytes)| memory.read(address) == bytes)
    }
}

/// Keeps code maps between launches, by kernel and entry address.
#[derive(Default)]
pub struct CodeMapCache(Mutex<HashMap<(String, u64), CodeMap>>);

impl CodeMapCache {
    /// Removes the map of `key` from the cache. If it has no current one, the result is empty.
    pub(super) fn take(&self, key: &(String, u64), memory: &Memory) -> CodeMap {
        lock(&self.0).remove(key).filter(|map| map.is_current(memory)).unwrap_or_default()
    }

    pub(super) fn insert(&self, key: (String, u64), map: CodeMap) {
        let mut maps = lock(&self.0);
        if maps.len() >= MAX_CACHED_COUNT {
            maps.clear();
        }
        maps.insert(key, map);
    }
}

/// The counters of `instruction` that follow from the executions of its `block`.
pub fn count_executions(instruction: &Instruction, block: &BlockCounts, arch: Arch) -> Counters {
    let count = block.execution_count;
    let mut counters = Counters { instructions: count, ..Counters::default() };
    let lane_slots = count * u64::from(instruction.width);
    let lanes = ((1u64 << instruction.width) - 1) << instruction.channel_offset;
    let active_lanes = match instruction.no_mask {
        true => lane_slots,
        false => lanes_in(lanes as u32).map(|lane| block.lane_counts[lane]).sum(),
    };
    match &instruction.operation {
        Operation::Alu(alu) => {
            match select_pipe(alu, arch) {
                Pipe::Float => counters.float_instructions = count,
                Pipe::Long => counters.long_instructions = count,
                Pipe::Math => counters.math_instructions = count,
                _ => counters.integer_instructions = count,
            }
            counters.float_operations = match alu.function {
                _ if !alu.destination.ty.is_float() => 0,
                Function::Add | Function::Mul => active_lanes,
                Function::Mad | Function::Mac | Function::Madm => 2 * active_lanes,
                _ => 0,
            };
        }
        Operation::Dpas(_) => counters.dpas_instructions = count,
        Operation::Send(send) => {
            counters.send_instructions = count;
            counters.barriers =
                if send.unit == Unit::Gtwy && !send.end_of_thread { count } else { 0 };
        }
        _ => return Counters { control_instructions: count, ..counters },
    }
    if !instruction.no_mask {
        (counters.lane_slots, counters.active_lanes) = (lane_slots, active_lanes);
    }
    counters
}
