//! The parts of a message that are in bounds.

use crate::machine::interpreter::space::Region;
use crate::machine::ir::Untyped;
use crate::machine::memory::Allocation;
use crate::machine::observer::AccessRange;
use crate::machine::shadow::ShadowSpace;
use crate::machine::state::AccessSegment;

impl<'a> AccessSegment<'a> {
    /// Where its shadow is kept, unless it is in memory that other groups can reach.
    pub fn get_shadow_location(&self, region: Region, thread: u32) -> Option<(ShadowSpace, u64)> {
        match (self.allocation, region) {
            (Some(allocation), _) => (!allocation.initialised)
                .then_some((ShadowSpace::Private, allocation.address + self.offset as u64)),
            (None, Region::Local) => Some((ShadowSpace::Local, self.offset as u64)),
            (None, _) => Some((ShadowSpace::Scratch(thread), self.offset as u64)),
        }
    }

    /// Whether its `undefined` bits could be the padding of a structure, a union or a vector of three:
    /// whole bytes that follow a defined one at the start of what the lane stores.
    pub fn has_only_padding(&self, message: &Untyped, undefined: &[u8]) -> bool {
        // A larger block has a dword for each work-item. A smaller one holds a uniform value.
        const MIN_SUB_GROUP_BLOCK_BYTES: usize = 64;
        (!message.is_block || message.get_span() < MIN_SUB_GROUP_BLOCK_BYTES)
            && (self.register..self.register + self.len).all(|byte| {
                let lane_start = if message.is_block {
                    byte & !7
                } else {
                    byte % message.stride / message.cell * message.cell
                };
                undefined[byte] == 0 || undefined[byte] == u8::MAX && undefined[lane_start] == 0
            })
    }

    /// The offsets of its bytes that nothing has written, if its allocation keeps track of that.
    #[inline(always)]
    pub fn find_unwritten(self) -> impl Iterator<Item = usize> + use<'a> {
        let find = |allocation: &'a Allocation| {
            Some(
                allocation
                    .written
                    .as_ref()?
                    .find_unwritten(*allocation.bytes, self.offset..self.offset + self.len),
            )
        };
        self.allocation.and_then(find).into_iter().flatten()
    }

    #[inline(always)]
    pub fn record_store(self) {
        if let Some(Allocation { written: Some(written), bytes, .. }) = self.allocation {
            written.record_store(**bytes, self.offset..self.offset + self.len);
        }
    }

    pub fn to_range<'b>(self, data: &'b [u8]) -> AccessRange<'b>
    where
        'a: 'b,
    {
        AccessRange {
            allocation: self.allocation.map(Into::into),
            offset: self.offset,
            len: self.len,
            data,
            is_unused: false,
        }
    }
}
