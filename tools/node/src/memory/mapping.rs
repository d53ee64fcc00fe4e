//! Ranges of the host's address space.
//!
//! These use raw system calls, because this library interposes the C library's `mmap` and `munmap`.

use std::ffi::{c_int, c_long};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use xesim::host::SharedBytesMut;

/// An owned range of addresses, which is unmapped on drop.
pub struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    /// Reserves `length` inaccessible bytes.
    pub fn reserve(length: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a mapping at an address of the kernel's choice replaces nothing.
        let start = unsafe { map(0, length, libc::PROT_NONE, flags, -1, 0) }?;
        Ok(Self { start, length })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Maps `length` bytes of `file` from `file_offset` at `offset`, and excludes them from core dumps,
    /// which would allocate every page of the sparse file.
    pub fn map_file(
        &self,
        offset: usize,
        length: usize,
        file: &File,
        file_offset: u64,
    ) -> io::Result<()> {
        let (start, flags) = (self.locate(offset, length), libc::MAP_SHARED | libc::MAP_FIXED);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this owns the range, which stays readable and writable.
        unsafe {
            map(start, length, protection, flags, file.as_raw_fd(), file_offset)?;
            libc::madvise(start as _, length, libc::MADV_DONTDUMP);
        }
        Ok(())
    }

    /// Maps the pages of `source`, which is part of a shared mapping, a second time at `offset`.
    pub fn map_alias(&self, offset: usize, source: SharedBytesMut) -> io::Result<()> {
        let (start, flags) =
            (self.locate(offset, source.len()), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: this owns the target, and an old size of 0 leaves the source mapped.
        let result = unsafe {
            let (pointer, flags) = (source.pointer(0, 0), c_long::from(flags));
            libc::syscall(libc::SYS_mremap, pointer, 0usize, source.len(), flags, start)
        };
        check_result(result).map(drop)
    }

    /// # Safety
    /// The range has been mapped, and the view is not used after `self` is dropped.
    pub unsafe fn view(&self, offset: usize, length: usize) -> SharedBytesMut<'static> {
        // SAFETY: as the caller promises.
        unsafe { SharedBytesMut::from_raw(self.locate(offset, length) as *mut u8, length) }
    }

    fn locate(&self, offset: usize, length: usize) -> usize {
        assert!(
            length <= self.length && offset <= self.length - length,
            "range exceeds its mapping"
        );
        self.start + offset
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this owns the range, and no view outlives it.
        unsafe { libc::syscall(libc::SYS_munmap, self.start, self.length) };
    }
}

/// # Safety
/// As for `mmap`.
unsafe fn map(
    start: usize,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: u64,
) -> io::Result<usize> {
    let [protection, flags, descriptor] = [protection, flags, descriptor].map(c_long::from);
    // SAFETY: as the caller promises.
    check_result(unsafe {
        libc::syscall(libc::SYS_mmap, start, length, protection, flags, descriptor, offset)
    })
}

fn check_result(result: c_long) -> io::Result<usize> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result as usize) }
}
