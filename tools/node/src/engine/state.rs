//! The state that earlier commands leave for a walker. It outlives a batch.

use xesim::machine::{Bases, Dispatch, LocalIds};

use super::registers::Registers;
use crate::chip::Chip;
use crate::command::Walker;
use crate::command::register::GROUP_COUNTS;
use crate::memory::AddressSpace;

/// An offset for scratch memory's surface state that no other state has.
const NO_SCRATCH: u32 = 0x0fff_ffc0;

#[derive(Default)]
pub struct State {
    pub bases: Bases,
    pub binding_table_pool: Option<u64>,
    pub scratch_surface: u32,
    pub large_register_file: bool,
    pub registers: Registers,
}

impl State {
    pub fn dispatch(&self, chip: &Chip, space: &AddressSpace, walker: &Walker) -> Dispatch {
        let end = walker.end_group.unwrap_or_else(|| GROUP_COUNTS.map(|r| self.registers.get(r)));
        let (size, walk_order) = (walker.local_size, walker.walk_order);
        let pool = self.binding_table_pool.unwrap_or(self.bases.surface);
        let (bases, scratch_surface) = match walker.instruction_base {
            None => (self.bases, self.scratch_surface),
            Some(instruction) => {
                let scratch = find_scratch_state(chip, space, walker);
                // A kernel names a surface state by its whole address, of which the machine reads half.
                let surface = scratch.unwrap_or(self.bases.surface) >> 32 << 32;
                let instruction = chip.canonical(instruction);
                (
                    Bases { general: 0, instruction, surface, ..self.bases },
                    scratch.unwrap_or(0) as u32,
                )
            }
        };
        Dispatch {
            arch: chip.arch,
            bases: Bases { sampler_table: walker.sampler_table, ..bases },
            entry: walker.entry,
            indirect_data: chip.canonical(walker.indirect_data),
            inline_data: walker.inline_data.clone(),
            local_ids: walker.generated_ids.map(|channels| LocalIds { size, walk_order, channels }),
            groups: [0, 1, 2].map(|axis| end[axis].saturating_sub(walker.first_group[axis])),
            first_group: walker.first_group,
            threads_per_group: walker.threads_per_group,
            lanes: walker.lanes,
            last_thread_mask: walker.last_thread_mask,
            registers: walker.registers.unwrap_or(if self.large_register_file { 256 } else { 128 }),
            local_bytes: walker.local_bytes,
            barrier_count: walker.barrier_count,
            scratch_bytes: read_scratch_bytes(
                space,
                bases.surface.wrapping_add(scratch_surface.into()),
            )
            .unwrap_or(0),
            scratch_surface: if scratch_surface == 0 { NO_SCRATCH } else { scratch_surface },
            binding_table: pool.wrapping_add(walker.binding_table.into()),
            checks_pointers: false,
            checks_image_fetches: false,
            views: Vec::new(),
            local_arguments: Vec::new(),
            data_segments: Vec::new(),
            has_work_item_lanes: false,
            replay: None,
        }
    }
}

/// The address of scratch memory's surface state, which is the second qword of the inline data in
/// IGC's kernels and the fourth in nGEN's.
fn find_scratch_state(chip: &Chip, space: &AddressSpace, walker: &Walker) -> Option<u64> {
    let qwords = walker.inline_data.as_ref()?.as_chunks().0;
    let addresses = [1, 3].map(|index| chip.canonical(u64::from_le_bytes(qwords[index])));
    addresses.into_iter().find(|&address| read_scratch_bytes(space, address).is_some())
}

/// The pitch in the surface state at `address`, if that is scratch memory's. Kernels that use none
/// may run without that state.
fn read_scratch_bytes(space: &AddressSpace, address: u64) -> Option<u32> {
    const SCRATCH_SURFACE: u32 = 6;
    const RAW_FORMAT: u32 = 0x1ff;
    let [kind, _, _, pitch, _, flags]: [u32; 6] =
        space.translate_range(address, 24).ok()?.bytes().read(0);
    // Xe3p's extended form counts the pitch in 64 bytes.
    let unit = if flags >> 14 & 1 != 0 { 64 } else { 1 };
    (kind >> 29 == SCRATCH_SURFACE && kind >> 18 & 0x1ff == RAW_FORMAT)
        .then_some(((pitch & 0x3ffff) + 1) * unit)
}
