//! The access events of messages.

use std::ops::Range;

use smallvec::SmallVec;

use super::spans::pack;
use crate::block::{Access, Layout, Operation, Span};
use crate::machine::fault::AccessKind;
use crate::machine::interpreter::block::allocation_of;
use crate::machine::interpreter::context::ExecutionContext;
use crate::machine::interpreter::space::Region;
use crate::machine::ir::{Atomic, Block, Effect, Instruction, Space, Untyped};
use crate::machine::memory::Allocation;
use crate::machine::observer::{AccessRange, AddressSpace, Event, MemoryAccess};
use crate::machine::state::AccessSegment;

impl<'a> ExecutionContext<'a, '_> {
    /// Whether the message that the thread has just passed must emit its access.
    #[inline(always)]
    pub(super) fn is_access_observed(&self, kind: AccessKind, space: AddressSpace) -> bool {
        let (translation, index) = (self.thread.translation, self.thread.pc - 1);
        self.group.events.intersects(self.launch.get_access_events(translation, index, kind, space))
    }

    /// The whole allocation of a 2D message, and the addresses in it that the message may reach.
    pub(super) fn find_block_allocation(
        &self,
        block: &Block,
        access: &Access,
    ) -> Option<(&'a Allocation<'a>, Range<u64>)> {
        let buffer = allocation_of(access, block, self.get_lookup(&block.hint)).0?;
        Some((self.launch.memory.find_near(buffer.address, &block.hint)?, buffer.extent()))
    }

    pub fn get_address_space(&self, message: &Untyped, region: Region) -> AddressSpace {
        let general = Region::Global { base: self.launch.dispatch.bases.general, size: u64::MAX };
        match region {
            Region::Local => AddressSpace::Local,
            Region::Scratch => AddressSpace::Scratch,
            _ if matches!(message.space, Space::Table(_)) && region == general => {
                AddressSpace::Payload
            }
            _ => AddressSpace::Global,
        }
    }

    /// The segments count from the data of the `packed` lanes, or else from the registers.
    pub(super) fn emit_access(
        &mut self,
        instruction: &Instruction,
        message: &Untyped,
        space: AddressSpace,
        segments: &[AccessSegment],
        packed: Option<u32>,
    ) {
        let (site, thread) = (self.site(instruction), &*self.thread);
        let mut buffer = std::mem::take(&mut self.group.packed);
        let data = match packed.filter(|_| message.effect == Effect::Store) {
            Some(lanes) => pack(message, lanes, &thread.frame.registers, &mut buffer),
            None => &thread.frame.registers.0[message.data..],
        };
        let (mut ranges, mut unused_ranges) = (SmallVec::<_, 4>::new(), SmallVec::<_, 4>::new());
        for segment in segments {
            match (message.effect, message.response) {
                (Effect::Store, _) => {
                    ranges.push(segment.to_range(&data[segment.register..][..segment.len]));
                }
                (Effect::Load, Some(response))
                    if let unused = thread.translation.find_unused_bytes(thread.pc - 1)
                        && !unused.is_empty() =>
                {
                    let (start, whole) = (response + segment.register, segment.to_range(&[]));
                    let (mut position, end) = (start, start + segment.len);
                    let get_part = |from: usize, to: usize, is_unused| AccessRange {
                        offset: segment.offset + from - start,
                        len: to - from,
                        is_unused,
                        ..whole
                    };
                    for used in unused.gaps(start..end).chain(std::iter::once(end..end)) {
                        append_range(&mut unused_ranges, get_part(position, used.start, true));
                        append_range(&mut ranges, get_part(used.start, used.end, false));
                        position = used.end;
                    }
                }
                _ => ranges.push(segment.to_range(&[])),
            }
        }
        ranges.extend(unused_ranges);
        let access = MemoryAccess {
            kind: message.get_kind(),
            space,
            ranges: &ranges,
            has_response: message.response.is_some(),
            compares: matches!(message.effect, Effect::Atomic(atomic) if atomic.compares()),
            sums_floats: matches!(
                message.effect,
                Effect::Atomic(Atomic::FloatAdd | Atomic::FloatSubtract)
            ),
            is_flag: thread.translation.is_flag(thread.pc - 1),
        };
        self.group.emit_event(site, &Event::Access(access), self.worker);
        drop(ranges);
        self.group.packed = buffer;
    }

    pub(super) fn emit_block_access(
        &mut self,
        instruction: &Instruction,
        block: &Block,
        access: &Access,
        allocation: &Allocation,
        extent: Range<u64>,
    ) {
        let space = AddressSpace::Global;
        let kind = AccessKind::from(block.message.op);
        if self.is_access_observed(kind, space)
            && let registers = &self.thread.frame.registers.0[block.data..]
            && let ranges @ [_, ..] = &find_block_rows(access, allocation, extent, registers)[..]
        {
            let (has_response, compares, sums_floats, is_flag) = Default::default();
            let access =
                MemoryAccess { kind, space, ranges, has_response, compares, sums_floats, is_flag };
            self.group.emit_event(self.site(instruction), &Event::Access(access), self.worker);
        }
    }
}

/// Appends `range`, or extends the last range if `range` continues it.
fn append_range<'a>(ranges: &mut SmallVec<AccessRange<'a>, 4>, range: AccessRange<'a>) {
    match ranges.last_mut() {
        _ if range.len == 0 => {}
        Some(last)
            if last.allocation == range.allocation && last.offset + last.len == range.offset =>
        {
            last.len += range.len;
        }
        _ => ranges.push(range),
    }
}

/// The rows of a 2D message, clipped to `extent`. A store's data is in `registers`.
fn find_block_rows<'a>(
    access: &Access,
    allocation: &'a Allocation,
    extent: Range<u64>,
    registers: &'a [u8],
) -> Vec<AccessRange<'a>> {
    let descriptor = access.descriptor();
    let stored = (descriptor.op == Operation::Store).then(|| {
        let first = access.elements().find(|element| element.address.is_some());
        (
            first.map_or(0, |first| first.register_byte),
            Layout::of(&descriptor).register_byte(0, 1, 0),
        )
    });
    let clip_row = |(row, span): (usize, Span)| {
        let start = span.address.max(extent.start);
        let end = span.address.saturating_add(span.len as u64).min(extent.end);
        let len = end.checked_sub(start).filter(|&len| len > 0)? as usize;
        let data = match stored {
            Some((first, pitch)) => registers
                .get(first + row * pitch + (start - span.address) as usize..)?
                .get(..len)?,
            None => &[],
        };
        let offset = (start - allocation.address) as usize;
        Some(AccessRange {
            allocation: Some(allocation.into()),
            offset,
            len,
            data,
            is_unused: false,
        })
    };
    let mut rows = Vec::with_capacity(descriptor.block_height as usize);
    access.spans().enumerate().filter_map(clip_row).for_each(|row| rows.push(row));
    rows
}
