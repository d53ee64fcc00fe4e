//! What the hardware gives a thread at its start.

use zerocopy::IntoBytes;

use crate::Arch;
use crate::arch::{Generation, REGISTER_BYTES};
use crate::machine::dispatch::Dispatch;

/// The first registers of thread `number`, but for the group id.
pub fn build_payload(dispatch: &Dispatch, number: u32) -> Vec<u8> {
    let mut r0 = [0u32; 16];
    r0[0] = dispatch.indirect_data as u32;
    if dispatch.arch.is_xe3p() {
        r0[14..].as_mut_bytes().copy_from_slice(dispatch.indirect_data.as_bytes());
    }
    r0[2] = number | dispatch.threads_per_group << 24;
    r0[3] = dispatch.bases.sampler_table;
    r0[5] = dispatch.scratch_surface << 4;
    let mut bytes = Vec::with_capacity(5 * REGISTER_BYTES);
    bytes.extend_from_slice(r0.as_bytes());
    if let Some(local_ids) = &dispatch.local_ids {
        let ids = local_ids.of_thread(number, dispatch.lanes).into_iter().zip(local_ids.channels);
        ids.filter(|(_, on)| *on).for_each(|(ids, _)| bytes.extend_from_slice(ids.as_bytes()));
    }
    if let Some(data) = &dispatch.inline_data {
        bytes.extend_from_slice(data);
        bytes.resize(bytes.len().next_multiple_of(REGISTER_BYTES), 0);
    }
    bytes
}

/// `sr0.0` and `msg0.0`, from which Intel's compiler works out `slot` to index private memory.
pub fn get_hardware_ids(arch: Arch, slot: u32) -> (u32, u32) {
    match arch.get_info().generation {
        Generation::XeHpc => (slot & 7 | (slot >> 3 & 3) << 4 | slot >> 5 << 8, 0),
        Generation::Xe3 | Generation::Xe3p if arch != Arch::Cri => {
            let subslice = slot / 80;
            (
                (slot % 10) | ((slot / 10 % 8) << 4) | (subslice & 15) << 8 | subslice >> 4 << 14,
                subslice,
            )
        }
        _ => {
            let subslice = slot >> 6;
            (slot & 7 | (slot >> 3 & 7) << 4 | (subslice & 3) << 8 | subslice >> 2 << 11, subslice)
        }
    }
}
