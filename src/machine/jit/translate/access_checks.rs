//! What a load, store or atomic does for the optional checks: its entries in the log, and the shadow
//! of on-chip memory.

use std::ops::Range;

use super::message::{Access, merge_runs};
use super::payload::{read_dword_arrays, store_elements};
use super::state::State;
use super::window::Window;
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Effect, Untyped};
use crate::machine::jit::graph::Id;
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Primitive;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::profile::AddressPattern;
use crate::machine::log::EntryHeader;

/// A pattern with more runs of bytes is logged as a scattered access.
const MAX_LOGGED_RUNS: usize = 4;

/// The part of a message that has one anchor of its pattern.
pub struct GroupAccess<'a> {
    pub lanes: u32,
    pub pattern: &'a AddressPattern,
    /// The least of their distances.
    pub lowest: i32,
    /// For each element: its distance from the lowest byte, and its offset in the data.
    pub elements: &'a [(usize, usize)],
}

impl GroupAccess<'_> {
    /// Its lowest byte is at `offset` from the scalar `position` in `window`. Gives its stores to the shadow.
    pub fn instrument(
        &self,
        state: &mut State,
        access: &Access,
        window: Window,
        (position, offset): (Id, i32),
    ) -> Vec<Id> {
        let (message, mut stores) = (access.message, Vec::new());
        let get_start =
            |lane: usize| (self.pattern.distances[lane % 32] - self.lowest).cast_unsigned();
        let runs = merge_runs(
            lanes_in(self.lanes).map(|lane| get_start(lane) as usize),
            &access.lane_runs,
        );
        if access.has_shadow {
            let base =
                state.graph.add(Primitive::Integer(Add, Qword), &[position, window.shadow_address]);
            for run in runs.iter().map(|run| offset + run.start as i32..offset + run.end as i32) {
                match message.effect {
                    Effect::Store => state.define_memory(base, run, &mut stores),
                    _ => state.require_memory(base, run),
                }
            }
        }
        let Some(header) = access.log_header else { return stores };
        let address = state.graph.qword(Add, position, window.guest_address);
        let address = state.graph.qword_immediate(Add, address, i64::from(offset).cast_unsigned());
        let header = header.with_is_continuation(
            self.lanes.trailing_zeros() != self.pattern.lanes.trailing_zeros(),
        );
        let covered: usize = runs.iter().map(Range::len).sum();
        let has_overlap =
            message.effect == Effect::Store && covered < self.elements.len() * message.size;
        if has_overlap || runs.len() > MAX_LOGGED_RUNS && !message.is_block {
            let chunks = state.split_lanes(self.lanes).map(|(first, _)| {
                (first, state.graph.vector_constant(|lane| get_start(first + lane)))
            });
            let (indices, lanes) = (chunks.collect(), state.graph.constant(self.lanes));
            log_scattered(state, access, header, (address, indices), lanes);
        } else {
            log_runs(state, message, header, address, &runs, self.elements);
        }
        stores
    }
}

/// Logs `runs` of bytes from `address`, with the `elements` that a store puts there.
fn log_runs(
    state: &mut State,
    message: &Untyped,
    mut header: EntryHeader,
    address: Id,
    runs: &[Range<usize>],
    elements: &[(usize, usize)],
) {
    for run in runs {
        let data_bytes = if message.effect == Effect::Store { run.len() } else { 0 };
        let address = state.graph.qword_immediate(Add, address, run.start as u64);
        let (base, offset) =
            state.log_entry(header.with_byte_count(run.len()), address, data_bytes);
        let stored =
            elements.iter().copied().filter(|element| data_bytes > 0 && run.contains(&element.0));
        let stores =
            store_elements(state, message, (base, offset as i32 - run.start as i32), stored);
        state.guards.extend(stores);
        header.set_is_continuation(true);
    }
}

/// Logs the scalar `lanes` of a message, each at `address` plus its one of `indices`.
pub fn log_scattered(
    state: &mut State,
    access: &Access,
    mut header: EntryHeader,
    (address, indices): (Id, Vec<(usize, Id)>),
    lanes: Id,
) {
    let (message, mut arrays) = (access.message, vec![indices]);
    if message.effect == Effect::Store {
        arrays.extend(read_dword_arrays(state, message, lanes).into_iter().map(|(_, array)| array));
    }
    for run in &access.lane_runs {
        let address = state.graph.qword_immediate(Add, address, run.start as u64);
        state.log_lanes(header.with_byte_count(run.len()), address, lanes, &arrays);
        header.set_is_continuation(true);
    }
}

/// Requires the shadow at `base` to be clear in the `runs` of each lane.
pub fn require_gathered(
    state: &mut State,
    runs: &[Range<usize>],
    (base, scale): (Id, u8),
    chunks: &[(usize, Id, Id)],
) {
    for (&(_, indices, mask), run) in
        chunks.iter().flat_map(|chunk| runs.iter().map(move |run| (chunk, run)))
    {
        let mask = state.graph.broadcast(mask, Dword);
        for offset in run.clone().step_by(4) {
            let gather = Primitive::Gather { offset: offset as i32, scale };
            let bits = state.graph.add(gather, &[base, indices, mask]);
            let bits = state.graph.dword_immediate(
                And,
                bits,
                u32::MAX >> (32 - 8 * (run.end - offset).min(4)),
            );
            state.require_zero(bits);
        }
    }
}
