//! Work-items of one sub-group that add to one counter with no atomic. They all load the old value,
//! so every addition but one is lost.

use crate::machine::bits::lanes_in;
use crate::machine::fault::{DATA_RACE, Fault};
use crate::machine::interpreter::context::ExecutionContext;
use crate::machine::interpreter::space::{OnChip, Region};
use crate::machine::ir::{Instruction, Untyped};
use crate::machine::registers::{ENABLED, Registers};

impl ExecutionContext<'_, '_> {
    /// Reports the store that is about to run, if it ends such an addition and changes the counter.
    pub(super) fn check_increment(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        lanes: u32,
        region: Region,
    ) -> Option<()> {
        let translation = self.thread.translation;
        let load = translation.find_incremented_load(self.thread.pc - 1)?;
        let (lookup, registers) = (self.get_lookup(&message.hint), &self.thread.frame.registers);
        let counters = match instruction.mask.is_masked() {
            true => find_shared_addresses(message, lanes, registers),
            false => vec![(0, registers.read::<u32>(ENABLED).count_ones() as usize)],
        };
        let on_chip = OnChip::of(self.group, &mut self.thread.scratch);
        let (buffer, offset, count) = counters.into_iter().find_map(|(lane, count)| {
            let address = message.get_address(lane, registers);
            let window = region.window(address, lookup, on_chip)?;
            let offset = address.wrapping_sub(window.start) as usize;
            let is_shared = count > 1 && window.allocation.is_none_or(|it| it.initialised);
            let is_inside = offset <= window.bytes.len().checked_sub(message.get_span())?;
            let changes = |(distance, cell): (usize, usize)| {
                let data = &registers.0[message.data + cell..][..message.size];
                (offset + distance..).zip(data).any(|(at, &new)| window.bytes.read::<u8>(at) != new)
            };
            (is_shared && is_inside && message.get_elements(lane).any(changes))
                .then(|| (region.describe(&window), offset, count))
        })?;
        let load_site = self.site(&translation.instructions[load]);
        self.report(instruction, DATA_RACE, || {
            let headline = format!(
                "{count} work-items of one sub-group add to offset {offset} of {} with no atomic",
                buffer.name
            );
            Fault {
                buffer: (region != Region::Local).then_some(buffer),
                other: Some((load_site, "they all load the old value here".into())),
                ..Fault::error(DATA_RACE, headline).note("only one of the additions takes effect")
            }
        });
        Some(())
    }
}

/// For each address that several of `lanes` have: the first of them, and their count.
fn find_shared_addresses(
    message: &Untyped,
    lanes: u32,
    registers: &Registers,
) -> Vec<(usize, usize)> {
    let addresses = || lanes_in(lanes).map(|lane| (message.get_address(lane, registers), lane));
    if addresses().is_sorted_by(|a, b| a.0 < b.0) {
        return Vec::new();
    }
    let mut sorted = Vec::from_iter(addresses());
    sorted.sort_unstable();
    let shared = sorted.chunk_by(|a, b| a.0 == b.0).filter(|lanes| lanes.len() > 1);
    shared.map(|lanes| (lanes[0].1, lanes.len())).collect()
}
