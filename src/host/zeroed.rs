//! Large arrays of which little may be used.

use std::marker::PhantomData;

use memmap2::{MmapMut, MmapRaw};
use zerocopy::FromZeros;

/// An array of zeros that costs only the pages that are touched. An allocator that reuses memory
/// would clear all of it.
pub struct ZeroedArray<T> {
    map: MmapRaw,
    len: usize,
    element: PhantomData<T>,
}

impl<T: FromZeros> ZeroedArray<T> {
    /// An array of `len` elements.
    pub fn new(len: usize) -> Self {
        let map = MmapMut::map_anon(len * size_of::<T>()).expect("the host has memory").into();
        Self { map, len, element: PhantomData }
    }
}

impl<T> std::ops::Deref for ZeroedArray<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the map is aligned to a page, and holds `len` elements, which start as valid zeros.
        unsafe { std::slice::from_raw_parts(self.map.as_mut_ptr().cast(), self.len) }
    }
}

impl<T> std::ops::DerefMut for ZeroedArray<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr().cast(), self.len) }
    }
}
