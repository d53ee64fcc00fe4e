//! The device file: one sparse file that holds every buffer object. The driver opens it as the device
//! and maps it, so the two sides share memory and nothing is copied.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::object::BufferObject;
use super::pool::{POOL_BYTES, Pool, Slot};

/// Offsets past the pool are never reused, and this many do not run out.
const FILE_BYTES: u64 = 1 << 62;
const ALIGNMENT: u64 = 2 << 20;

thread_local! {
    /// The offset of the slot that this thread has reserved for the next object that it creates.
    static PENDING_RESERVATION: Cell<Option<usize>> = const { Cell::new(None) };
}

pub struct DeviceFile {
    file: Arc<File>,
    /// The file's device and inode numbers.
    identity: (u64, u64),
    pool: Arc<Pool>,
    /// The slots whose addresses the driver has reserved and not unmapped, by offset.
    reservations: Mutex<HashMap<usize, Arc<Slot>>>,
    next_offset: AtomicU64,
}

impl DeviceFile {
    /// The offset of a page that belongs to no object.
    pub const SPARE_PAGE: u64 = 0;

    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string, and nothing else owns a new descriptor.
        let file = unsafe {
            match libc::memfd_create(c"xesim-device".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => Arc::new(File::from_raw_fd(descriptor)),
            }
        };
        file.set_len(FILE_BYTES)?;
        Ok(Self {
            identity: file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))?,
            pool: Pool::new(file.clone())?.into(),
            reservations: Mutex::default(),
            next_offset: (POOL_BYTES as u64).into(),
            file,
        })
    }

    /// A new descriptor of the file, or -1.
    pub fn duplicate_descriptor(&self) -> c_int {
        // SAFETY: duplicating a descriptor accesses no memory.
        unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 0) }
    }

    pub fn matches_descriptor(&self, descriptor: c_int) -> bool {
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` initializes the status when it succeeds.
        let status = unsafe {
            (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init())
        };
        status.is_some_and(|status| (status.st_dev, status.st_ino) == self.identity)
    }

    pub fn create_object(&self, size: u64) -> io::Result<BufferObject> {
        let reserved = PENDING_RESERVATION.take();
        let reserved = reserved.and_then(|offset| self.reservations.lock().get(&offset).cloned());
        let reserved = reserved.filter(|slot| size <= slot.size as u64);
        match reserved.or_else(|| self.pool.allocate_slot(size as usize).map(Arc::new)) {
            Some(slot) => Ok(BufferObject::from_slot(slot, size as usize)),
            None => {
                let stride = size.min(1 << 47).next_multiple_of(ALIGNMENT);
                let offset = self.next_offset.fetch_add(stride, Relaxed);
                BufferObject::from_file(&self.file, offset, size as usize)
            }
        }
    }

    /// Reserves `length` bytes of the driver's view of the pool, and returns their address.
    ///
    /// For system memory the driver reserves addresses, creates an object, and maps it at the first
    /// aligned one. The slot is aligned and becomes that object's, so it is already mapped there.
    pub fn reserve_addresses(&self, length: usize) -> Option<usize> {
        let slot = self.pool.allocate_slot(length)?;
        let offset = slot.offset;
        self.reservations.lock().insert(offset, slot.into());
        PENDING_RESERVATION.set(Some(offset));
        self.pool.to_driver_address(offset, length)
    }

    /// The address at which `length` bytes at `offset` are already mapped for the driver.
    pub fn find_mapping(&self, offset: usize, length: usize) -> Option<usize> {
        self.pool.to_driver_address(offset, length)
    }

    pub fn is_pool_address(&self, address: usize) -> bool {
        self.pool.to_offset(address, 1).is_some()
    }

    /// The size of the reserved slot that starts at `address`.
    pub fn find_reservation_size(&self, address: usize) -> Option<usize> {
        let offset = self.pool.to_offset(address, 1)?;
        self.reservations.lock().get(&offset).map(|slot| slot.size)
    }

    /// Emulates `munmap`, if the range is in the driver's view of the pool.
    pub fn release_addresses(&self, address: usize, length: usize) -> Option<io::Result<()>> {
        let offset = self.pool.to_offset(address, length)?;
        let slot = self.reservations.lock().remove(&offset);
        let length = slot.as_ref().map_or(length, |slot| slot.size.max(length));
        Some(self.pool.restore_driver_view(offset, length))
    }
}
