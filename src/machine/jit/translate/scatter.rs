//! Messages whose addresses follow no pattern: they are checked in vectors, and gathered or scattered.

use std::mem::offset_of;

use super::access::{Accesses, find_update};
use super::access_checks::{log_scattered, require_gathered};
use super::file::Cells;
use super::message::Access;
use super::payload::{read_addresses, read_dword_arrays};
use super::state::State;

use crate::machine::ir::{Addresses, Effect, Untyped};
use crate::machine::jit::frame::{Exit, Workspace};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Index, Linear, Primitive, Update, Value, Width};

impl Accesses<'_> {
    /// Stages one dword for each of 32 lanes, and gives the offset of the first in the workspace.
    fn stage_dwords(
        &mut self,
        state: &mut State,
        chunks: impl IntoIterator<Item = (usize, Id)>,
    ) -> usize {
        let offset = offset_of!(Workspace, spills) + self.staged_bytes;
        self.staged_bytes += 4 * 32;
        for (first, dwords) in chunks {
            let dwords = state.graph.broadcast(dwords, Dword);
            state.stage(offset + 4 * first, state.graph.vector_bytes(), dwords);
        }
        offset
    }

    /// One of the enabled `lanes` of the chunks, or any value if there is none.
    fn extract_enabled_lane(&mut self, state: &mut State, chunks: &[(usize, Id)], lanes: Id) -> Id {
        if state.graph.get_constant(lanes).is_some() {
            let lane = state.graph.get_possible_bits(lanes).trailing_zeros() as usize;
            return state.graph.extract(chunks[0].1, lane - chunks[0].0);
        }
        let staged = self.stage_dwords(state, chunks.iter().copied());
        let lane = state.graph.add(Primitive::TrailingZeros, &[lanes]);
        let distance = state.graph.dword_immediate(ShiftLeft, lane, 2);
        let address =
            state.graph.add(Primitive::Integer(Add, Qword), &[distance, Graph::WORKSPACE]);
        state.graph.load(address, staged, 4)
    }

    /// Guards that the `indices` of the enabled `lanes` rise by `step` from lane to lane.
    fn guard_step(
        &mut self,
        state: &mut State,
        indices: &[(usize, Id)],
        lanes: Id,
        (step, exit): (u32, Exit),
    ) {
        let origins = Vec::from_iter(indices.iter().map(|&(first, indices)| {
            let distances = state.graph.vector_constant(|lane| (first + lane) as u32 * step);
            (first, state.graph.dword(Subtract, indices, distances))
        }));
        let (expected, mut differences) =
            (self.extract_enabled_lane(state, &origins, lanes), Graph::ZERO);
        for (first, origin) in origins {
            let (difference, mask) = (
                state.graph.dword(Xor, origin, expected),
                state.graph.get_lane_mask(lanes, first as i32),
            );
            let difference = state.graph.dword(And, difference, mask);
            differences = state.graph.dword(Or, differences, difference);
        }
        state.add_guard(Primitive::ExitIfNonzero(exit), &[differences]);
    }

    /// The addresses as `base + (index << shift)`, with an unsigned dword index for each chunk.
    fn find_indices(
        &mut self,
        state: &mut State,
        access: &Access,
        lanes: Id,
        width: Width,
    ) -> (Id, Vec<(usize, Id)>, u32) {
        let (message, [_, interpret]) = (access.message, access.exits);
        let chunks = state.split_lanes(state.graph.get_possible_bits(lanes) as u32);
        let values = Vec::from_iter(
            chunks.map(|(first, lanes)| (first, read_addresses(state, message, first, lanes))),
        );
        let (graph, offset) = (&mut state.graph, i64::from(message.offset).cast_unsigned());
        if width == Dword {
            let add_offset = |&(first, value)| {
                let addresses = graph.get_low_half(value);
                (first, graph.dword_immediate(Add, addresses, offset as u32))
            };
            return (Graph::ZERO, values.iter().map(add_offset).collect(), 0);
        }
        let linear =
            Vec::from_iter(values.iter().map(|&(first, value)| (first, graph.get_linear(value))));
        let Linear { base, index, shift } = linear[0].1;
        let signed = matches!(index, Index::Dwords { signed: true, .. });
        let bias = u32::from(signed) << 31;
        let indices = linear.iter().map(|&(first, own)| match own.index {
            Index::Dwords { dwords, signed: is_signed }
                if (own.base, own.shift, is_signed) == (base, shift, signed) =>
            {
                Some((first, graph.dword_immediate(Add, dwords, bias)))
            }
            _ => None,
        });
        if let Some(indices) = Option::from_iter(indices) {
            return (
                graph.qword_immediate(Add, base, offset.wrapping_sub(u64::from(bias) << shift)),
                indices,
                shift,
            );
        }
        // Whole addresses must be within 2^31 bytes of one lane's.
        let halves = [Graph::get_low_half, Graph::get_high_half].map(|get_half| {
            let chunks = Vec::from_iter(
                values.iter().map(|&(first, value)| (first, get_half(&mut state.graph, value))),
            );
            self.extract_enabled_lane(state, &chunks, lanes)
        });
        let graph = &mut state.graph;
        let anchor = graph.join_halves(halves[0], halves[1]);
        let anchor = graph.extract_lane(anchor, 0);
        let (base, mut far) = (graph.qword_immediate(Subtract, anchor, 1 << 31), Graph::ZERO);
        let indices = Vec::from_iter(values.iter().map(|&(first, value)| {
            let distances = graph.compute(Subtract, Qword, value, Value::Scalar(base));
            let (high, mask) =
                (graph.get_high_half(distances), graph.get_lane_mask(lanes, first as i32));
            let high = graph.dword(And, high, mask);
            far = graph.dword(Or, far, high);
            (first, graph.get_low_half(distances))
        }));
        state.add_guard(Primitive::ExitIfNonzero(interpret), &[far]);
        (state.graph.qword_immediate(Add, base, offset), indices, 0)
    }

    pub fn translate_scattered(
        &mut self,
        state: &mut State,
        access: &Access,
        [lanes, written]: [Id; 2],
        width: Width,
    ) -> Option<()> {
        let (message, [_, interpret]) = (access.message, access.exits);
        if message.addresses == Addresses::Consecutive {
            return None;
        }
        let (base, indices, shift) = self.find_indices(state, access, lanes, width);
        if access.has_distinct_lanes {
            let step = (message.get_span() as u32 >> shift).max(1);
            self.guard_step(state, &indices, lanes, (step, interpret));
        }
        let index = self.extract_enabled_lane(state, &indices, lanes);
        let distance = state.graph.qword_immediate(ShiftLeft, index, shift.into());
        let address = state.graph.qword(Add, distance, base);
        let window =
            state.look_up((message.space, access.flat_tag), address, self.entries, access.exits);

        // The indices from `lowest` on, `count` of them, have their whole span in the window.
        let graph = &mut state.graph;
        let (round_up, index_limit) = ((1 << shift) - 1, graph.constant(1u64 << 32));
        let mut lowest = graph.qword(Subtract, window.start, base);
        if base != Graph::ZERO || !message.space.is_on_chip() {
            let ceiling = graph.qword_immediate(Add, lowest, round_up);
            let ceiling = graph.qword_immediate(ShiftRightSigned, ceiling, shift.into());
            lowest = graph.qword(Maximum { signed: true }, ceiling, Graph::ZERO);
            lowest = graph.qword(Minimum { signed: true }, lowest, index_limit);
        }
        let distance = graph.qword_immediate(ShiftLeft, lowest, shift.into());
        let lowest_address = graph.qword(Add, distance, base);
        let lowest_offset = graph.qword(Subtract, lowest_address, window.start);
        // A gather reads whole dwords.
        let span = message.get_span()
            + if message.effect == Effect::Load { 4usize.saturating_sub(message.size) } else { 0 };
        let used = graph.qword(Minimum { signed: false }, lowest_offset, window.len);
        let room = graph.qword(Subtract, window.len, used);
        let room = graph.qword_immediate(Add, room, (round_up + 1).wrapping_sub(span as u64));
        let count = graph.qword_immediate(ShiftRightSigned, room, shift.into());
        let count = graph.qword(Maximum { signed: true }, count, Graph::ZERO);
        let is_before = graph.above(Qword, lowest_offset, window.len);
        let count = graph.select_bits(Qword, is_before, Graph::ZERO, count);
        let representable = graph.qword(Subtract, index_limit, lowest);
        let count = if message.space.is_on_chip() {
            count
        } else {
            graph.qword(Minimum { signed: true }, count, representable)
        };

        let (mut highest, mut index_bits, lowest) =
            (Graph::ZERO, Graph::ZERO, graph.dword_immediate(And, lowest, u32::MAX));
        // Two stores of dwords would order the halves of overlapping qwords differently.
        let alignment = if (message.effect, message.size) == (Effect::Store, 8) {
            8
        } else {
            message.get_alignment() as u32
        };
        let mut chunks = Vec::new();
        for &(first, index) in &indices {
            let (relative, mask) =
                (graph.dword(Subtract, index, lowest), graph.get_lane_mask(lanes, first as i32));
            let relative = graph.dword(And, relative, mask);
            highest = if chunks.is_empty() {
                relative
            } else {
                graph.dword(Maximum { signed: false }, highest, relative)
            };
            let scaled = graph.dword_immediate(ShiftLeft, relative, shift.saturating_sub(3));
            let distances = graph.dword_immediate(ShiftLeft, relative, shift);
            let low_bits = graph.dword_immediate(And, distances, alignment - 1);
            index_bits = graph.dword(Or, index_bits, low_bits);
            chunks.push((first, graph.broadcast(scaled, Dword), mask));
        }
        let has_no_lane = graph.dword(Equal, lanes, Graph::ZERO);
        let count = graph.dword(Or, count, has_no_lane);
        let is_inside = graph.above(Dword, count, highest);
        let is_outside = graph.not(is_inside);
        let misalignment = graph.dword_immediate(And, lowest_address, alignment - 1);
        let misalignment = graph.select(has_no_lane, Graph::ZERO, misalignment);
        let base = graph.add(Primitive::Integer(Add, Qword), &[lowest_offset, window.host_address]);
        state.add_guard(Primitive::ExitIfNonzero(window.miss), &[is_outside]);
        state.add_guard(Primitive::ExitIfNonzero(interpret), &[index_bits]);
        state.add_guard(Primitive::ExitIfNonzero(interpret), &[misalignment]);

        let scale = 1 << shift.min(3);
        if let Some(header) = access.log_header {
            let address = state.graph.qword(Add, lowest_offset, window.guest_address);
            let indices = chunks.iter().map(|chunk| (chunk.0, chunk.1)).collect();
            log_scattered(
                state,
                access,
                header.with_shift(shift.min(3)),
                (address, indices),
                lanes,
            );
        }
        let shadow_base = access.has_shadow.then(|| {
            state.graph.add(Primitive::Integer(Add, Qword), &[lowest_offset, window.shadow_address])
        });
        if let Some(base) = shadow_base.filter(|_| message.effect == Effect::Load) {
            require_gathered(state, &access.lane_runs, (base, scale), &chunks);
        }
        match (message.effect, message.response) {
            _ if let Some(update) = find_update(message) => {
                self.scatter(state, message, update, ((base, shadow_base), scale), &chunks, lanes)
            }
            (_, Some(response)) => {
                let possible = state.graph.get_possible_bits(lanes) as u32;

                for &(first, indices, mask) in &chunks {
                    let mask = state.graph.broadcast(mask, Dword);
                    for (distance, cell) in message.get_elements(first) {
                        let [low, high] = [0, 4].map(|half| {
                            state.graph.add(
                                Primitive::Gather { offset: distance as i32 + half, scale },
                                &[base, indices, mask],
                            )
                        });
                        let low = state.graph.dword_immediate(
                            And,
                            low,
                            u32::MAX >> (32 - 8 * message.size.min(4)),
                        );
                        let value = state
                            .graph
                            .join_halves(low, if message.size == 8 { high } else { Graph::ZERO });
                        let cells = Cells {
                            offset: response + cell,
                            stride: message.cell,
                            lanes: possible >> first & state.graph.all_lanes(),
                        };
                        state.write_masked(cells, message.cell, value, written, first);
                    }
                }
            }
            _ => {}
        }
        Some(())
    }

    fn scatter(
        &mut self,
        state: &mut State,
        message: &Untyped,
        update: Update,
        ((base, shadow_base), scale): ((Id, Option<Id>), u8),
        chunks: &[(usize, Id, Id)],
        lanes: Id,
    ) {
        let indices =
            self.stage_dwords(state, chunks.iter().map(|chunk| (chunk.0, chunk.1))) as i32;
        let bytes = message.size.min(4) as u8;
        for (distance, array) in read_dword_arrays(state, message, lanes) {
            let zeros = Vec::from_iter(array.iter().map(|&(first, _)| (first, Graph::ZERO)));
            for (base, array) in
                [(base, array)].into_iter().chain(shadow_base.map(|base| (base, zeros)))
            {
                let (offset, data) = (distance as i32, self.stage_dwords(state, array) as i32);
                let scatter = Primitive::Scatter { update, offset, scale, bytes, indices, data };
                self.stores.push(state.graph.add_effect(scatter, &[base, lanes]));
            }
        }
    }
}
