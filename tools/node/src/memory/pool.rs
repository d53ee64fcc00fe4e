//! A slab allocator for small buffer objects.
//!
//! Linux limits a process to about 65,000 mappings (`vm.max_map_count`), so small objects cannot have
//! their own. The start of the device file is mapped once for the device and once for the driver,
//! which changes the protection of its view. Its `mmap` calls return addresses in that view.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use xesim::host::SharedBytesMut;

use super::mapping::Mapping;

pub const POOL_BYTES: usize = 128 << 30;
/// The largest slot. Each slab is divided into slots of one power-of-two size.
const SLAB_BYTES: usize = 4 << 20;
const PAGE_BYTES: usize = 4096;

pub struct Pool {
    file: Arc<File>,
    device_view: Mapping,
    driver_view: Mapping,
    /// The offset in `driver_view` of the file's start, which aligns each slot to its size.
    driver_padding: usize,
    free_lists: Mutex<FreeLists>,
}

struct FreeLists {
    /// Slot offsets by slot size, least recently freed first, which delays the reuse of addresses.
    by_size: HashMap<usize, VecDeque<usize>>,
    next_slab: usize,
}

/// A range of the pool, which is zeroed and freed on drop.
pub struct Slot {
    pool: Arc<Pool>,
    pub offset: usize,
    pub size: usize,
}

impl Pool {
    pub fn new(file: Arc<File>) -> io::Result<Self> {
        let device_view = Mapping::reserve(POOL_BYTES)?;
        let driver_view = Mapping::reserve(POOL_BYTES + SLAB_BYTES)?;
        let driver_padding = driver_view.start().wrapping_neg() % SLAB_BYTES;
        device_view.map_file(0, POOL_BYTES, &file, 0)?;
        driver_view.map_file(driver_padding, POOL_BYTES, &file, 0)?;
        // The first slab belongs to no object.
        let free_lists = FreeLists { by_size: HashMap::new(), next_slab: SLAB_BYTES }.into();
        Ok(Self { file, device_view, driver_view, driver_padding, free_lists })
    }

    /// A slot of at least `size` bytes, unless `size` exceeds a slab or the pool is full.
    pub fn allocate_slot(self: &Arc<Self>, size: usize) -> Option<Slot> {
        let size = (size <= SLAB_BYTES).then(|| size.max(PAGE_BYTES).next_power_of_two())?;
        let FreeLists { by_size, next_slab } = &mut *self.free_lists.lock();
        let free_list = by_size.entry(size).or_default();
        if free_list.is_empty() && *next_slab < POOL_BYTES {
            free_list.extend((*next_slab..*next_slab + SLAB_BYTES).step_by(size));
            *next_slab += SLAB_BYTES;
        }
        Some(Slot { offset: free_list.pop_front()?, size, pool: self.clone() })
    }

    /// The address in the driver's view of `length` bytes at `offset`, if the pool contains them.
    pub fn to_driver_address(&self, offset: usize, length: usize) -> Option<usize> {
        is_in_pool(offset, length).then(|| self.driver_view.start() + self.driver_padding + offset)
    }

    /// The inverse of [`to_driver_address`](Self::to_driver_address).
    pub fn to_offset(&self, driver_address: usize, length: usize) -> Option<usize> {
        let offset = driver_address.checked_sub(self.driver_view.start() + self.driver_padding)?;
        is_in_pool(offset, length).then_some(offset)
    }

    /// Undoes the driver's changes to a range of its view, which Linux then merges with the rest.
    pub fn restore_driver_view(&self, offset: usize, length: usize) -> io::Result<()> {
        self.driver_view.map_file(self.driver_padding + offset, length, &self.file, offset as u64)
    }
}

fn is_in_pool(offset: usize, length: usize) -> bool {
    offset.checked_add(length).is_some_and(|end| end <= POOL_BYTES)
}

impl Slot {
    /// The device's view, which is valid while the slot exists.
    pub fn view(&self) -> SharedBytesMut<'static> {
        // SAFETY: the whole pool is mapped, and the slot owns a reference to it.
        unsafe { self.pool.device_view.view(self.offset, self.size) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        discard_pages(self.view());
        self.pool.free_lists.lock().by_size.entry(self.size).or_default().push_back(self.offset);
    }
}

/// Returns pages of the device file to the system. They read as zeros afterwards.
pub fn discard_pages(bytes: SharedBytesMut) {
    // SAFETY: the range stays mapped, and any bytes are valid in it.
    unsafe { libc::madvise(bytes.pointer_mut(0, 0).cast(), bytes.len(), libc::MADV_REMOVE) };
}
