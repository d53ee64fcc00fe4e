//! Guest addresses, and the host memory behind them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use memmap2::MmapMut;
use zerocopy::FromZeros;

use super::Error;
use crate::host::SharedBytesMut;
use crate::machine::Allocation;

/// The largest buffer, in bytes.
pub const MAX_ALLOCATION_BYTES: u64 = 1 << 36;

/// What the runtime places in guest memory, each far from the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    Code,
    Constants,
    Globals,
    Strings,
    IndirectData,
    Surfaces,
    Private,
    Printf,
    Assert,
    Sync,
    /// The first of the arguments' buffers.
    Buffers,
}

impl Slot {
    /// The buffers that fit below address 2^47.
    pub const MAX_BUFFERS: usize = 1000;

    pub const fn address(self) -> u64 {
        self.nth(0)
    }

    /// Aligned to 64 KiB like a device's allocations, with a low half that is never zero or shared.
    pub const fn nth(self, n: usize) -> u64 {
        let index = self as u64 + n as u64 + 1;
        index * (2 * MAX_ALLOCATION_BYTES + 0x11_0000) + 0x2400_0000
    }

    pub fn holding<'a>(self, name: &str, bytes: impl Into<SharedBytesMut<'a>>) -> Allocation<'a> {
        let (name, address) = (Arc::from(name), self.address());
        Allocation {
            name,
            address,
            bytes: bytes.into(),
            initialised: self != Self::Private,
            written: None,
        }
    }
}

/// What `make` gives for `count`, if that is within the limit and the host has the room.
fn allocate<T, E>(count: u64, make: impl FnOnce(usize) -> Result<T, E>) -> Result<T, Error> {
    let allowed = usize::try_from(count).ok().filter(|_| count <= MAX_ALLOCATION_BYTES);
    allowed.and_then(|count| make(count).ok()).ok_or(Error::Allocation(count))
}

/// Zeroed values, whose pages cost nothing until they are touched.
pub(super) fn zeroed<T: FromZeros>(count: u64) -> Result<Box<[T]>, Error> {
    allocate(count, <[T]>::new_box_zeroed_with_elems)
}

/// Bytes that start on a page, as a guest's buffer does, which keeps block messages fast.
#[derive(Debug)]
pub struct AlignedBytes(Option<MmapMut>);

impl AlignedBytes {
    /// `len` zeros, whose pages cost nothing until they are touched.
    pub fn zeroed(len: u64) -> Result<Self, Error> {
        Ok(Self((len > 0).then(|| allocate(len, MmapMut::map_anon)).transpose()?))
    }

    /// `len` zeros that will all be used. Huge pages, if the host has any, make that faster.
    pub fn dense(len: u64) -> Result<Self, Error> {
        Self::zeroed(len).inspect(|_bytes| {
            #[cfg(target_os = "linux")]
            let _ = _bytes.0.as_ref().map(|map| map.advise(memmap2::Advice::HugePage));
        })
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DerefMut for AlignedBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}
