//! Reads a message's addresses and data from the registers.

use std::collections::BTreeMap;

use super::file::store_cells;
use super::state::State;
use crate::machine::ir::{Addresses, Atomic, Effect, Untyped};
use crate::machine::jit::graph::{Graph, Id, Primitive, Value};

/// For each dword that the scalar `lanes` of `message` store or combine with memory: its distance
/// from a lane's address, and its values in each host vector.
pub fn read_dword_arrays(
    state: &mut State,
    message: &Untyped,
    lanes: Id,
) -> Vec<(usize, Vec<(usize, Id)>)> {
    let (possible, bytes) = (state.graph.get_possible_bits(lanes) as u32, message.size.min(4));
    let halves = |(distance, cell)| {
        (0..message.size).step_by(4).map(move |half| (distance + half, cell + half))
    };
    let read_array = |(distance, cell): (usize, usize)| {
        let chunks = state.split_lanes(possible).map(|(first, lanes)| {
            if let Effect::Atomic(Atomic::Increment | Atomic::Decrement) = message.effect {
                return (first, state.graph.constant(1u32));
            }
            let cell = |lane| message.data + cell + (first + lane) * message.cell;
            let value = state.file.read(&mut state.graph, &cell, lanes, u8::MAX >> (8 - bytes));
            (first, state.graph.get_low_half(value))
        });
        (distance, chunks.collect())
    };
    message.get_elements(0).flat_map(halves).map(read_array).collect()
}

/// The stores of elements, given by their distance in memory: a vector at a time where they are
/// adjacent. Of two at one distance, the later counts.
pub fn store_elements(
    state: &mut State,
    message: &Untyped,
    (base, offset): (Id, i32),
    elements: impl IntoIterator<Item = (usize, usize)>,
) -> Vec<Id> {
    let (elements, mut stores) = (BTreeMap::from_iter(elements), Vec::new());
    let (elements, size, lane_count) =
        (Vec::from_iter(elements), message.size, state.graph.lane_count);
    let mut rest = &elements[..];
    while let Some(&(distance, cell)) = rest.first() {
        let offset = offset + distance as i32;
        if rest.get(lane_count - 1).is_some_and(|last| last.0 == distance + (lane_count - 1) * size)
        {
            let (cell, lanes) =
                (|lane: usize| message.data + rest[lane].1, state.graph.all_lanes());
            let value = state.file.read(&mut state.graph, &cell, lanes, u8::MAX >> (8 - size));
            store_cells(&mut state.graph, (base, offset), size, value, &mut stores);
            rest = &rest[lane_count..];
        } else {
            let value = state.file.read(
                &mut state.graph,
                &|_| message.data + cell,
                1,
                u8::MAX >> (8 - size),
            );
            let value = state.graph.extract_lane(value, 0);
            stores.push(
                state
                    .graph
                    .add_effect(Primitive::Store { offset, bytes: size as u8 }, &[base, value]),
            );
            rest = &rest[1..];
        }
    }
    stores
}

/// The stated addresses of some lanes of the host vector that starts at lane `first`.
pub fn read_addresses(state: &mut State, message: &Untyped, first: usize, lanes: u32) -> Value {
    let Addresses::PerLane(offset) = message.addresses else { return Value::Scalar(Graph::ZERO) };
    let size = message.address_bytes;
    state.file.read(
        &mut state.graph,
        &|lane| offset + (first + lane) * size,
        lanes,
        u8::MAX >> (8 - size),
    )
}
