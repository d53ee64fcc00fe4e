//! The shadow of a thread's registers.

use std::ops::Range;

use super::origin::OriginId;
use crate::machine::registers::{CONTROL, FILE_BYTES, FLAGS, Registers, Unwritten};

/// Which bits of a thread's registers are undefined.
pub struct Shadow {
    /// A set bit is undefined.
    pub bits: Box<Registers>,
    /// The origin of each byte that has such a bit.
    pub origins: Vec<OriginId>,
    /// Whether any of those may be other than 0.
    pub(super) has_origins: bool,
    /// Results of the current instruction that come from registers which nothing has written.
    pub(super) unattributed: Vec<Range<usize>>,
}

impl Shadow {
    /// Everything is defined.
    pub fn new() -> Self {
        let (bits, origins) = (Registers::zeroed(), vec![0; FILE_BYTES]);
        Self { bits, origins, has_origins: false, unattributed: Vec::new() }
    }

    /// As a thread starts: of its registers, only the first `payload` bytes have values.
    pub fn start(&mut self, payload: usize, unwritten: Unwritten) {
        unwritten.fill::<{ u8::MAX }>(&mut self.bits);
        self.bits.0[FLAGS..CONTROL].fill(u8::MAX);
        self.clear(0..payload);
        if std::mem::take(&mut self.has_origins) {
            self.origins.fill(0);
        }
    }

    #[inline]
    pub fn clear(&mut self, range: Range<usize>) {
        self.bits.0[range].fill(0);
    }

    pub fn mark(&mut self, range: Range<usize>, origin: OriginId) {
        self.bits.0[range.clone()].fill(u8::MAX);
        self.origins[range].fill(origin);
        self.has_origins = true;
    }

    /// Gives an origin to the current instruction's results that come from unwritten registers.
    #[inline(always)]
    pub fn attribute_results(&mut self, add_origin: impl FnOnce() -> OriginId) {
        if !self.unattributed.is_empty() {
            let origin = add_origin();
            for range in self.unattributed.drain(..) {
                self.origins[range].iter_mut().filter(|id| **id == 0).for_each(|id| *id = origin);
            }
            self.has_origins = true;
        }
    }

    pub fn copy(&mut self, from: Range<usize>, to: usize) {
        self.bits.0.copy_within(from.clone(), to);
        self.origins.copy_within(from, to);
    }

    /// The origin of the first undefined byte in `range`.
    #[inline]
    pub fn find(&self, range: Range<usize>) -> Option<OriginId> {
        let bits = &self.bits.0[range.clone()];
        any(bits)
            .then(|| self.origins[range.start + bits.iter().take_while(|&&byte| byte == 0).count()])
    }

    /// The origin of an undefined flag among `lanes` of the flags at `at`.
    #[inline]
    pub fn find_flag(&self, at: usize, lanes: u32) -> Option<OriginId> {
        let undefined = self.bits.read::<u32>(at) & lanes;
        (undefined != 0).then(|| self.origins[at + undefined.trailing_zeros() as usize / 8])
    }
}

/// Whether any bit is set, without an early exit, so that it vectorises.
#[inline(always)]
pub(super) fn any(bits: &[u8]) -> bool {
    bits.iter().fold(0, |all, byte| all | byte) != 0
}
