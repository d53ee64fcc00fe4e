//! Buffer objects: ranges of the device file.

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use xesim::host::SharedBytesMut;
use xesim::machine::WrittenBytes;

use super::allocations::ApiAllocation;
use super::mapping::Mapping;
use super::pool::{Slot, discard_pages};

/// Memory that the driver has allocated. It starts as zeros, and untouched pages cost nothing.
pub struct BufferObject {
    pub file_offset: u64,
    /// The device's view, which is valid while the object exists.
    pub(super) bytes: SharedBytesMut<'static>,
    /// The program's buffer that starts at the object's first byte, if its address is not known.
    pub allocation: OnceLock<ApiAllocation>,
    /// The GPU address of its latest binding.
    pub(super) bound_address: AtomicU64,
    storage: Storage,
}

enum Storage {
    Pooled { _slot: Arc<Slot> },
    Dedicated { _mapping: Mapping },
}

impl BufferObject {
    pub(super) fn from_slot(slot: Arc<Slot>, size: usize) -> Self {
        Self::new(slot.offset as u64, slot.view().slice(0, size), Storage::Pooled { _slot: slot })
    }

    pub(super) fn from_file(file: &File, file_offset: u64, size: usize) -> io::Result<Self> {
        let mapping = Mapping::reserve(size)?;
        mapping.map_file(0, size, file, file_offset)?;
        // SAFETY: the range is mapped, and the object owns the mapping.
        let bytes = unsafe { mapping.view(0, size) };
        Ok(Self::new(file_offset, bytes, Storage::Dedicated { _mapping: mapping }))
    }

    fn new(file_offset: u64, bytes: SharedBytesMut<'static>, storage: Storage) -> Self {
        Self { file_offset, bytes, allocation: OnceLock::new(), bound_address: 0.into(), storage }
    }

    /// Whether it can be the memory of one buffer of `size` bytes. A much larger object is a pool, or
    /// internal to the driver.
    pub fn may_back(&self, size: usize) -> bool {
        (size..=size.saturating_mul(2).saturating_add(128 << 10)).contains(&self.size())
    }

    /// Marks its first `size` bytes as unwritten.
    pub fn mark_unwritten(&self, size: usize) -> WrittenBytes {
        WrittenBytes::fill_pattern(self.bytes.slice(0, size));
        WrittenBytes::new(size)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

impl Drop for BufferObject {
    fn drop(&mut self) {
        if let Storage::Dedicated { .. } = self.storage {
            discard_pages(self.bytes);
        }
    }
}
