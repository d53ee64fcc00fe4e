//! A gather, scatter, atomic or 1D block message, as an observer sees it.

use std::ops::Range;

use super::fault::AccessKind;
use super::ir::{Addresses, Atomic, Effect, Untyped};

/// A message that has just run. Unlike an access event, it also has the lanes that were out of bounds.
#[derive(Clone, Copy)]
pub struct MessageView<'a> {
    /// The enabled lanes. A 1D block message has only lane 0.
    pub lanes: u32,
    /// Each enabled lane's guest address, or its offset in local or scratch memory.
    pub addresses: &'a [u64; 32],
    /// The whole register file.
    pub registers: &'a [u8],
    pub(super) message: &'a Untyped,
}

impl MessageView<'_> {
    /// The operation.
    #[inline]
    pub fn get_kind(&self) -> AccessKind {
        self.message.get_kind()
    }

    /// Whether it is a 1D block message, whose elements are consecutive in the registers.
    pub fn is_block(&self) -> bool {
        self.message.is_block
    }

    /// Whether it is an atomic whose operand is a float.
    pub fn is_float_atomic(&self) -> bool {
        use Atomic::*;
        matches!(
            self.message.effect,
            Effect::Atomic(FloatAdd | FloatSubtract | FloatMin | FloatMax)
        )
    }

    /// The bytes of an element in memory.
    #[inline]
    pub fn get_element_bytes(&self) -> usize {
        self.message.size
    }

    /// The elements that each lane moves.
    #[inline]
    pub fn get_element_count(&self) -> usize {
        self.message.components.count_ones() as usize
    }

    /// The bytes from a lane's address to the end of its last element.
    #[inline]
    pub fn get_span_bytes(&self) -> usize {
        self.message.get_span()
    }

    /// Whether it is a store, or an atomic other than a load.
    pub fn may_write(&self) -> bool {
        !matches!(
            self.message.effect,
            Effect::Load | Effect::Prefetch | Effect::Atomic(Atomic::Load)
        )
    }

    /// The register offset of the values that a store or an atomic may write to memory.
    pub fn get_data_offset(&self) -> Option<usize> {
        let operand_count = match self.message.effect {
            Effect::Store => 1,
            Effect::Atomic(atomic) => atomic.operands(),
            _ => 0,
        };
        Some(self.message.data + operand_count.checked_sub(1)? * self.message.stride)
    }

    /// The register offset of the values that it returned.
    pub fn get_response_offset(&self) -> Option<usize> {
        self.message.response
    }

    /// The register bytes that held its addresses.
    pub fn get_address_registers(&self) -> Range<usize> {
        let lane_count = self.lanes.ilog2() as usize + 1;
        match self.message.addresses {
            Addresses::PerLane(start) => start..start + lane_count * self.message.address_bytes,
            Addresses::Strided(start) => start..start + self.message.address_bytes,
            Addresses::Consecutive => 0..0,
        }
    }

    /// For each element of `lane`: its address, and its offset from the data or the response.
    pub fn list_elements(&self, lane: usize) -> impl Iterator<Item = (u64, usize)> {
        let address = self.addresses[lane];
        let elements = self.message.get_elements(lane);
        elements.map(move |(distance, offset)| (address.wrapping_add(distance as u64), offset))
    }
}
