//! Responses to `DRM_IOCTL_XE_DEVICE_QUERY`.

use zerocopy::IntoBytes;

use xesim::ArchInfo;

use crate::chip::{self, CLOCK_HZ, Chip};

/// The bytes of some values, one after another.
macro_rules! bytes {
    ($($value:expr),* $(,)?) => { [$($value.as_bytes()),*].concat() };
}

/// The response to a query, unless the device has no such feature. `request` is the driver's buffer.
pub fn build_response(chip: &Chip, query: u32, request: &[u8]) -> Option<Vec<u8>> {
    Some(match query {
        0 => encode_engines(chip),
        1 => encode_memory_regions(chip),
        2 => encode_configuration(chip),
        3 => encode_graphics_tiles(chip),
        4 => encode_hardware_table(chip),
        5 => encode_topology(chip),
        6 => encode_clocks(request),
        _ => return None,
    })
}

fn encode_list(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let items: Vec<_> = items.into_iter().collect();
    bytes![items.len() as u64, items.concat()]
}

fn encode_engines(chip: &Chip) -> Vec<u8> {
    let [render, copy, compute] = [0u64, 1, 4];
    let classes = chip.renders.then_some(render).into_iter().chain([compute, copy]);
    encode_list(classes.map(|class| bytes![class, [0u64; 3]]))
}

fn encode_memory_regions(chip: &Chip) -> Vec<u8> {
    // SAFETY: these only read the system's configuration.
    let host = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    let regions = [(0u16, 4096u32, host as u64), (1, 65536, chip.vram_bytes)];
    let present = regions.into_iter().filter(|&(.., size)| size != 0);
    encode_list(
        present.map(|(class, page, size)| bytes![[class; 2], page, size, 0u64, size, [0u64; 7]]),
    )
}

fn encode_configuration(chip: &Chip) -> Vec<u8> {
    let identity = u64::from(chip.revision) << 16 | u64::from(chip.device_id);
    let (has_vram, alignment, top_priority) = (chip.vram_bytes != 0, 4096, 1);
    let values = [identity, has_vram.into(), alignment, chip.address_bits.into(), top_priority];
    encode_list(values.map(|value| bytes![value]))
}

fn encode_graphics_tiles(chip: &Chip) -> Vec<u8> {
    let near_and_far_regions = if chip.vram_bytes == 0 { [1u64, 0] } else { [2, 1] };
    encode_list([bytes![[0u16; 6], CLOCK_HZ, near_and_far_regions, chip.ip_version, [0u16; 29]]])
}

/// The firmware's table, under the keys of the driver's `system_info.h`.
fn encode_hardware_table(chip: &Chip) -> Vec<u8> {
    let [slices, cores, eus, threads, save_area_mib, local_kib] = [1u32, 2, 3, 15, 62, 65];
    let entries = [
        (slices, chip.arch.get_info().core_count / chip.cores_per_slice),
        (cores, chip.arch.get_info().core_count),
        (eus, ArchInfo::EUS_PER_CORE),
        (threads, chip.arch.get_info().get_max_threads_per_eu()),
        (save_area_mib, 1),
        (local_kib, chip.arch.get_info().local_bytes_per_core >> 10),
    ];
    entries.map(|(key, value)| [key, 1, value]).as_bytes().into()
}

fn encode_topology(chip: &Chip) -> Vec<u8> {
    let [compute_cores, eus] = [2u16, 5];
    let mask = |kind: u16, count: u32| bytes![0u16, kind, 16u32, (1u128 << count) - 1];
    [mask(compute_cores, chip.arch.get_info().core_count), mask(eus, ArchInfo::EUS_PER_CORE)]
        .concat()
}

/// The timestamp counter, beside the time on the host's clock that the request names.
fn encode_clocks(request: &[u8]) -> Vec<u8> {
    let engine_and_clock = request.first_chunk().copied().unwrap_or([0; 12]);
    let [.., a, b, c, d] = engine_and_clock;
    let host = chip::read_nanoseconds(i32::from_ne_bytes([a, b, c, d]));
    bytes![engine_and_clock, u64::BITS, chip::read_ticks(), host, 0u64]
}
