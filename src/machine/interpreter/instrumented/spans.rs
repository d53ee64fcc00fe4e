//! The fast path to instrument a load or store whose data is all defined and in bounds: only the spans
//! of memory that it touches matter, and not which registers they go with.

use std::ops::Range;

use zerocopy::FromBytes;

use crate::machine::bits::lanes_in;
use crate::machine::interpreter::context::ExecutionContext;
use crate::machine::interpreter::space::{OnChip, Region};
use crate::machine::ir::{Addresses, Effect, Untyped};
use crate::machine::memory::Allocation;
use crate::machine::registers::Registers;
use crate::machine::semantics::Bits;
use crate::machine::state::AccessSegment;

impl<'a> ExecutionContext<'a, '_> {
    /// For the window of `address`: the address of its whole allocation, its own offsets in that,
    /// and the allocation.
    #[inline(always)]
    pub fn find_window(
        &mut self,
        address: u64,
        message: &Untyped,
        region: Region,
    ) -> Option<(u64, Range<usize>, Option<&'a Allocation<'a>>)> {
        let (memory, lookup) = (self.launch.memory, self.get_lookup(&message.hint));
        let window =
            region.window(address, lookup, OnChip::of(self.group, &mut self.thread.scratch))?;
        let allocation =
            window.allocation.and_then(|found| memory.find_near(found.address, &message.hint));
        let skipped = window
            .allocation
            .zip(allocation)
            .map(|(part, whole)| part.address - whole.address)
            .or(window.local_argument.map(|argument| argument.extent.start as u64))
            .unwrap_or(0);
        Some((
            window.start.wrapping_sub(skipped),
            skipped as usize..skipped as usize + window.bytes.len(),
            allocation,
        ))
    }

    /// Lists those spans and updates their shadow, if the message is of that kind. A segment's
    /// `register` is then its offset in the data as [`pack`] gives it.
    #[inline]
    pub fn find_defined_segments(
        &mut self,
        message: &Untyped,
        lanes: u32,
        region: Region,
        segments: &mut Vec<AccessSegment<'a>>,
    ) -> Option<()> {
        let (translation, index, number) =
            (self.thread.translation, self.thread.pc - 1, self.thread.number);
        let Addresses::PerLane(at) = message.addresses else { return None };
        let is_plain = match message.effect {
            Effect::Load => translation.find_unused_bytes(index).is_empty(),
            Effect::Store => {
                let shadow = self.thread.shadow.as_ref()?;
                message
                    .get_data_ranges(lanes, message.data)
                    .all(|cells| shadow.find(cells).is_none())
            }
            _ => false,
        };
        let has_gaps =
            message.get_span() != message.components.count_ones() as usize * message.size;
        if !is_plain
            || has_gaps
            || message.is_block
            || self.group.livelock_detector.is_some()
            || translation.is_flag(index)
        {
            return None;
        }

        let first =
            message.get_address(lanes.trailing_zeros() as usize, &self.thread.frame.registers);
        let (start, offsets, allocation) = self.find_window(first, message, region)?;
        let (registers, mut packed) = (&self.thread.frame.registers, 0);
        let add = |lane, len: usize| {
            let offset =
                usize::try_from(message.get_address(lane, registers).wrapping_sub(start)).ok()?;
            segments.push(AccessSegment { allocation, offset, len, register: packed });
            packed += len;
            (offsets.start..=offsets.end.checked_sub(len)?).contains(&offset).then_some(())
        };
        match message.address_bytes {
            8 => each_span::<u64>(message, &registers.0[at..], lanes, add),
            4 => each_span::<u32>(message, &registers.0[at..], lanes, add),
            _ => None,
        }?;

        if message.effect == Effect::Store {
            segments.iter().for_each(|segment| segment.record_store());
        } else if segments.iter().any(|segment| segment.find_unwritten().next().is_some()) {
            return None;
        }
        let shadow_memory = &mut self.group.shadow_memory;
        let mut spaces = segments.iter().filter_map(|segment| {
            Some((segment.get_shadow_location(region, number)?, segment.len))
        });
        if let (Some(response), Some(shadow)) = (message.response, &mut self.thread.shadow) {
            spaces
                .all(|((space, address), len)| shadow_memory.are_defined(space, address, len))
                .then_some(())?;
            message.get_data_ranges(lanes, response).for_each(|cells| shadow.clear(cells));
        } else if message.effect == Effect::Store {
            spaces.for_each(|((space, address), len)| shadow_memory.define(space, address, len));
        }
        Some(())
    }
}

/// Visits the first lane and the length of each span of memory that lanes in turn touch. Lanes
/// that load may overlap.
#[inline(always)]
fn each_span<A: Bits>(
    message: &Untyped,
    addresses: &[u8],
    lanes: u32,
    mut visit: impl FnMut(usize, usize) -> Option<()>,
) -> Option<()> {
    let count = lanes.ilog2() as usize + 1;
    let (addresses, _) = <[A]>::ref_from_prefix_with_elems(addresses, count).ok()?;
    let (span, mut first) = (message.get_span() as u64, lanes.trailing_zeros() as usize);
    let distance =
        |from: usize, to: usize| addresses[to].into().wrapping_sub(addresses[from].into());
    // The usual answer needs no branch for each lane.
    let (mut differences, mut expected) = (0, addresses[0].into());
    for &address in addresses {
        differences |= address.into() ^ expected;
        expected = expected.wrapping_add(span);
    }
    if differences == 0 && lanes.trailing_ones() as usize == count {
        return visit(0, count * span as usize);
    }
    let mut len = 0;
    for lane in lanes_in(lanes) {
        let from_first = distance(first, lane);
        if from_first == len || from_first < len && message.effect == Effect::Load {
            len = len.max(from_first + span);
        } else {
            visit(first, len as usize)?;
            (first, len) = (lane, span);
        }
    }
    visit(first, len as usize)
}

/// What a store writes, lane after lane.
pub fn pack<'a>(
    message: &Untyped,
    lanes: u32,
    registers: &Registers,
    packed: &'a mut Vec<u8>,
) -> &'a [u8] {
    fn elements<const SIZE: usize>(
        message: &Untyped,
        lanes: u32,
        data: &[u8],
        packed: &mut Vec<u8>,
    ) {
        for lane in lanes_in(lanes) {
            message
                .get_elements(lane)
                .for_each(|(_, at)| packed.extend_from_slice(&data[at..][..SIZE]));
        }
    }
    let data = &registers.0[message.data..];
    packed.clear();
    match message.size {
        size if size == message.cell && message.components == 1 => message
            .get_data_ranges(lanes, 0)
            .for_each(|cells| packed.extend_from_slice(&data[cells])),
        1 => elements::<1>(message, lanes, data, packed),
        2 => elements::<2>(message, lanes, data, packed),
        4 => elements::<4>(message, lanes, data, packed),
        _ => elements::<8>(message, lanes, data, packed),
    }
    packed
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use zerocopy::IntoBytes;

    use super::*;
    use crate::machine::ir::Space;

    /// Each byte that the spans cover, with what a store puts there, beside the same lane by lane.
    #[test]
    fn spans_cover_what_the_lanes_touch() {
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (size, count) = [(1, 1), (2, 1), (4, 1), (4, 3), (8, 2)][random.usize(..5)];
            let (cell, stores) = (usize::max(size, 4), random.bool());
            let message = Untyped {
                effect: if stores { Effect::Store } else { Effect::Load },
                space: Space::Local,
                addresses: Addresses::PerLane(0),
                address_bytes: 4,
                offset: 0,
                size,
                cell,
                components: (1 << count) - 1,
                is_block: false,
                stride: 32 * cell,
                memory_stride: size,
                data: 128,
                response: None,
                hint: Default::default(),
            };
            let (span, stray) = ((size * count) as u32, random.u8(..3));
            let address =
                |lane| if random.u8(..4) < stray { random.u32(..64) } else { lane * span };
            let addresses = Vec::from_iter((0..32).map(address));
            let lanes = if random.bool() { u32::MAX } else { random.u32(1..) };
            let mut registers = Registers::zeroed();
            random.fill(&mut registers.0[128..1024]);
            registers.write(0, addresses.as_bytes());

            let mut expected = BTreeSet::new();
            for (lane, part) in lanes_in(lanes).flat_map(|lane| (0..count).map(move |n| (lane, n)))
            {
                let data = &registers.0[128 + (32 * part + lane) * cell..][..size];
                let addresses_of_bytes = addresses[lane] as usize + part * size..;
                expected.extend(
                    addresses_of_bytes.zip(data).map(|(at, &byte)| (at, stores.then_some(byte))),
                );
            }
            let (mut actual, mut buffer) = (BTreeSet::new(), Vec::new());
            let mut data = pack(&message, lanes, &registers, &mut buffer).iter().copied();
            each_span::<u32>(&message, &registers.0, lanes, |lane, len| {
                let addresses_of_bytes = (addresses[lane] as usize..).take(len);
                actual.extend(addresses_of_bytes.map(|at| (at, data.next().filter(|_| stores))));
                Some(())
            });
            assert_eq!(actual, expected, "seed {seed}");
        }
    }
}
