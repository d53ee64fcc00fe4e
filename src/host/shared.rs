//! Views of guest memory.
//!
//! Guest threads share memory and may race on it, so it is never a Rust slice. Bytes are copied
//! in and out through raw pointers, and a race gives the guest a mixture of old and new bytes.
//!
//! Copies that race are undefined in Rust's memory model, which has no byte-wise atomic `memcpy`,
//! and relaxed atomics would forbid vector moves. They are acceptable here for three reasons:
//!
//! - They race only if the guest's kernel does. Its atomics are host atomics, and its fences host
//!   fences.
//! - No reference points into guest memory, so the compiler may assume neither that it is
//!   unchanged nor that it is unaliased, and each copy becomes plain loads and stores.
//! - Loaded bytes are stored in the thread's register file before they decide anything. An address
//!   is read from there for both its bounds check and its use, so a load that is repeated, torn or
//!   stale changes only the guest's data.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Readable bytes that other threads may be writing. Like a slice, it panics past its end.
#[derive(Clone, Copy, Debug)]
pub struct SharedBytes<'a> {
    start: *const u8,
    len: usize,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: the view only copies plain bytes, for which every value is valid.
unsafe impl Send for SharedBytes<'_> {}
// SAFETY: as above.
unsafe impl Sync for SharedBytes<'_> {}

impl SharedBytes<'_> {
    /// The number of bytes.
    #[inline(always)]
    pub const fn len(self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of `len` bytes at `offset`, for vector loads.
    #[inline(always)]
    pub fn pointer(self, offset: usize, len: usize) -> *const u8 {
        assert!(len <= self.len && offset <= self.len - len, "access past a checked view");
        self.start.wrapping_add(offset)
    }

    /// Asks the host to cache the byte at `offset`, which may be anywhere.
    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch cannot fault, and every x86-64 has the instruction.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(self.start.wrapping_add(offset).cast());
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = offset;
    }

    /// Fills `out` from `offset`.
    #[inline(always)]
    pub fn read_into(self, offset: usize, out: &mut [u8]) {
        let from = self.pointer(offset, out.len());
        // SAFETY: `pointer` checked the range, and `out` is exclusive, so they do not overlap.
        unsafe { ptr::copy_nonoverlapping(from, out.as_mut_ptr(), out.len()) }
    }

    /// The value at `offset`, which need not be aligned.
    #[inline(always)]
    pub fn read<T: FromBytes>(self, offset: usize) -> T {
        // SAFETY: `pointer` checks the range, and any bytes are a valid `T`.
        unsafe { self.pointer(offset, size_of::<T>()).cast::<T>().read_unaligned() }
    }
}

impl<'a> From<&'a [u8]> for SharedBytes<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), len: bytes.len(), borrow: PhantomData }
    }
}

/// Bytes that any number of threads may read and write at once.
#[derive(Clone, Copy, Debug)]
pub struct SharedBytesMut<'a>(SharedBytes<'a>);

impl SharedBytesMut<'_> {
    /// Views memory that something else owns, such as a mapping shared with a driver.
    ///
    /// # Safety
    /// The range must stay readable and writable for the view's lifetime, and no Rust reference
    /// may point into it meanwhile.
    pub const unsafe fn from_raw(start: *mut u8, len: usize) -> Self {
        Self(SharedBytes { start, len, borrow: PhantomData })
    }

    /// The `len` bytes at `offset`.
    #[inline(always)]
    pub fn slice(self, offset: usize, len: usize) -> Self {
        Self(SharedBytes { start: self.pointer(offset, len), len, borrow: PhantomData })
    }

    /// The address of `len` bytes at `offset`, for vector stores.
    #[inline(always)]
    pub fn pointer_mut(self, offset: usize, len: usize) -> *mut u8 {
        self.pointer(offset, len).cast_mut()
    }

    /// Copies `value` to `offset`, which need not be aligned.
    #[inline(always)]
    pub fn write<T: IntoBytes + Immutable + ?Sized>(self, offset: usize, value: &T) {
        let bytes = value.as_bytes();
        let to = self.pointer_mut(offset, bytes.len());
        // SAFETY: the range is checked and writable, and no reference points into it.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len()) }
    }

    /// Atomically replaces all of its 1, 2, 4 or 8 bytes with what `change` makes of them. Gives
    /// their old and new values.
    #[inline(always)]
    pub fn update(self, change: impl Fn(u64) -> u64) -> (u64, u64) {
        /// Stands in for host atomics where the host's copy is misaligned.
        static MISALIGNED: Mutex<()> = Mutex::new(());
        let place = self.pointer_mut(0, self.len());
        macro_rules! update {
            ($atomic:ty) => {{
                // SAFETY: the place is in range, writable and aligned, and never behind a reference.
                let (atomic, mut new) = (unsafe { <$atomic>::from_ptr(place.cast()) }, 0);
                let (Ok(old) | Err(old)) = atomic.try_update(SeqCst, SeqCst, |old| {
                    new = change(old.into()) as _;
                    (new != old).then_some(new)
                });
                (old.into(), new.into())
            }};
        }
        match self.len() {
            8 if place.addr().is_multiple_of(8) => update!(AtomicU64),
            4 if place.addr().is_multiple_of(4) => update!(AtomicU32),
            2 if place.addr().is_multiple_of(2) => update!(AtomicU16),
            1 => update!(AtomicU8),
            _ => {
                let _alone = MISALIGNED.lock();
                self.update_alone(change)
            }
        }
    }

    /// [`update`](Self::update), where no other thread changes the bytes meanwhile.
    #[inline(always)]
    pub fn update_alone(self, change: impl Fn(u64) -> u64) -> (u64, u64) {
        macro_rules! update {
            ($bits:ty) => {{
                let old = u64::from(self.read::<$bits>(0));
                let new = change(old) as $bits;
                self.write(0, &new);
                (old, new.into())
            }};
        }
        match self.len() {
            8 => update!(u64),
            4 => update!(u32),
            2 => update!(u16),
            _ => update!(u8),
        }
    }
}

impl<'a> From<&'a mut [u8]> for SharedBytesMut<'a> {
    fn from(bytes: &'a mut [u8]) -> Self {
        // SAFETY: the view takes over the exclusive borrow.
        unsafe { Self::from_raw(bytes.as_mut_ptr(), bytes.len()) }
    }
}

impl<'a> Deref for SharedBytesMut<'a> {
    type Target = SharedBytes<'a>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
