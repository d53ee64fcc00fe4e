//! Loads and stores in generated code.
//!
//! A message whose addresses follow a pattern needs one scalar bounds check, and its load only
//! points registers at the memory. Any other is translated in `scatter`.

use std::ops::Range;

use super::access_checks::GroupAccess;
use super::file::{Cells, Source};
use super::message::Access;
use super::pattern::Chunk;
use super::payload::{read_addresses, store_elements};
use super::state::State;
use super::window::{EntryAllocator, Window};
use crate::machine::analysis::ResultUse;
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Addresses, Atomic, Effect, Space, Surface, Untyped};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Update, Value, Width};
use crate::machine::jit::profile::AddressPattern;

/// The memory that a segment's messages touch.
pub struct Accesses<'a> {
    pub entries: &'a EntryAllocator,
    /// The effects that write guest memory, in order.
    pub stores: Vec<Id>,
    /// Whether they write global, local and scratch memory.
    has_stores: [bool; 3],
    /// The bytes of the workspace's spill area that hold staged vectors.
    pub staged_bytes: usize,
    /// The number of guards after the latest load.
    pub load_guard_count: usize,
    ranges: Vec<CheckedRange>,
}

/// The bytes around one scalar address that a pair of guards checks. Messages that differ only by a
/// constant widen it, and add no guard.
struct CheckedRange {
    space: Space,
    flat_tag: u64,
    address: Id,
    window: Window,
    bytes: Range<i32>,
    /// The index of the first of the guards.
    guard: usize,
}

const MAX_STAGED_BYTES: usize = 4096;
/// Messages that are further apart may well be in different allocations.
const MAX_SHARED_DISTANCE: u32 = 1 << 16;

impl<'a> Accesses<'a> {
    pub fn new(entries: &'a EntryAllocator) -> Self {
        Self {
            entries,
            stores: Vec::new(),
            has_stores: [false; 3],
            staged_bytes: 0,
            load_guard_count: 0,
            ranges: Vec::new(),
        }
    }

    /// Whether `message` must start a new segment: a load precedes all of its own segment's stores.
    pub fn needs_new_segment(&self, message: &Untyped) -> bool {
        message.effect == Effect::Load && self.has_stores[get_memory_kind(message.space)]
            || self.staged_bytes > MAX_STAGED_BYTES
    }

    /// Appends a message, unless it is one that only the run loop can send.
    pub fn translate(&mut self, state: &mut State, access: &Access) -> Option<()> {
        let message = access.message;
        let width = match (message.effect, message.addresses, message.address_bytes) {
            (Effect::Atomic(_), ..) if find_update(message).is_none() => return None,
            (_, Addresses::Strided(_), _) => return None,
            (.., 8) if !message.space.is_on_chip() => Qword,
            (.., 4) => Dword,
            _ => return None,
        };
        let lanes = state.get_enabled_lanes(access.mask);
        let known_lanes = state.graph.get_constant(lanes).map(|lanes| lanes as u32);
        let pattern = match (access.pattern, known_lanes) {
            (_, Some(0)) => return Some(()),
            _ if matches!(message.effect, Effect::Atomic(_)) => None,
            (_, Some(_)) if message.is_block => Some(AddressPattern::strided(1, 0)),
            (_, Some(lanes))
                if lanes.is_power_of_two() || message.addresses == Addresses::Consecutive =>
            {
                Some(AddressPattern::strided(lanes, message.size as i32))
            }
            (Some(pattern), _) if known_lanes.is_none_or(|lanes| lanes == pattern.lanes) => {
                let expected = state.graph.constant(pattern.lanes);
                state.add_guard(Primitive::ExitIfDifferent(state.next_version), &[lanes, expected]);
                Some(if message.is_block {
                    AddressPattern::strided(pattern.lanes.min(1), 0)
                } else {
                    pattern.clone()
                })
            }
            _ => None,
        };
        let has_distinct_lanes = |pattern: &AddressPattern| {
            let distances = lanes_in(pattern.lanes).map(|lane| pattern.distances[lane]);
            pattern.anchors.is_power_of_two() && distances.is_sorted_by(|a, b| a < b)
        };
        let pattern =
            pattern.filter(|pattern| !access.has_distinct_lanes || has_distinct_lanes(pattern));
        let is_unmasked = access.result_use != ResultUse::AllLanes && !access.mask.is_predicated();
        let written = match &pattern {
            Some(pattern) => state.graph.constant(pattern.lanes),
            None if is_unmasked => state.graph.constant(state.graph.get_possible_bits(lanes)),
            None => lanes,
        };
        let lanes = if pattern.is_some() { written } else { lanes };
        match pattern {
            Some(pattern) => self.translate_pattern(state, access, &pattern, width),
            None if message.is_block || message.components.count_ones() > 8 => return None,
            None => self.translate_scattered(state, access, [lanes, written], width)?,
        }
        if message.effect == Effect::Load {
            self.load_guard_count = state.guards.len();
        }
        let executing = state.get_executing_lanes(access.mask);
        state.require_predicate(access.mask, executing);
        if lanes != Graph::ZERO {
            state.check_message(message, lanes, written);
        }
        self.has_stores[get_memory_kind(message.space)] |= find_update(message).is_some();
        Some(())
    }

    fn translate_pattern(
        &mut self,
        state: &mut State,
        access: &Access,
        pattern: &AddressPattern,
        width: Width,
    ) {
        let message = access.message;
        // Every address is read before the response, which may lie over them, is written.
        let anchors = Vec::from_iter(pattern.groups().map(|group| {
            let chunks = state.split_lanes(group).map(|(first, lanes)| Chunk {
                value: read_addresses(state, message, first, lanes),
                lanes,
                distances: std::array::from_fn(|lane| pattern.distances[(first + lane) % 32]),
            });
            let chunks = Vec::from_iter(chunks);
            let anchor = match message.addresses {
                Addresses::Consecutive => {
                    state.graph.constant(group.trailing_zeros() * message.size as u32)
                }
                _ if group.is_power_of_two() => {
                    state.graph.extract_lane(chunks[0].value, chunks[0].lanes.ilog2() as usize)
                }
                _ => state.guard_addresses(&chunks, width),
            };
            (
                group,
                state.graph.integer_immediate(
                    Add,
                    width,
                    anchor,
                    i64::from(message.offset).cast_unsigned(),
                ),
            )
        }));
        for (group, anchor) in anchors {
            let distances = || lanes_in(group).map(|lane| pattern.distances[lane]);
            let bytes = distances().min().unwrap_or(0)
                ..distances().max().unwrap_or(0) + message.get_span() as i32;
            let (window, position, displacement) =
                self.check_range(state, access, (anchor, width), bytes.clone());
            let base =
                state.graph.add(Primitive::Integer(Add, Qword), &[position, window.host_address]);
            let lowest = bytes.start;
            // For each element: its distance from the lowest byte, and its offset in the data.
            let elements = message.get_elements(0).flat_map(|(distance, cell)| {
                let first =
                    move |lane: usize| (pattern.distances[lane] - lowest) as usize + distance;
                lanes_in(group).map(move |lane: usize| (first(lane), cell + lane * message.cell))
            });
            let (elements, offset) = (Vec::from_iter(elements), displacement + bytes.start);
            let group_access = GroupAccess { lanes: group, pattern, lowest, elements: &elements };
            self.stores.extend(group_access.instrument(state, access, window, (position, offset)));
            // Later threads or work-groups will most likely go on from here.
            let is_dense = bytes.len() == group.count_ones() as usize * message.get_span()
                && bytes.len() >= 32;
            if is_dense
                && message.space == Space::Flat
                && message.effect != Effect::Prefetch
                && bytes.len() <= 512
            {
                for line in (0..bytes.len()).step_by(64) {
                    let offset = offset + (line + bytes.len() * bytes.len().min(256) / 16) as i32;
                    state.add_guard(Primitive::Prefetch { offset }, &[base]);
                }
            }
            match (message.effect, message.response) {
                (Effect::Store, _) => {
                    self.stores.extend(store_elements(state, message, (base, offset), elements));
                }
                (_, Some(response)) => {
                    let memory =
                        state.file.add_source(Source::Memory { base, offset, len: bytes.len() });
                    let zeros = state.file.add_source(Source::Value(Value::Scalar(Graph::ZERO)));
                    for (distance, cell) in elements {
                        state.file.set_origins(
                            response + cell,
                            message.size,
                            memory.advance(distance),
                        );
                        state.file.set_origins(
                            response + cell + message.size,
                            message.cell - message.size,
                            zeros,
                        );
                    }
                    mark_response(state, message, response, group);
                }
                _ => {}
            }
        }
    }

    /// Guards that `bytes` from `anchor` are aligned and in bounds. Gives their window, and the
    /// anchor's offset in it as a scalar and a displacement.
    fn check_range(
        &mut self,
        state: &mut State,
        access: &Access,
        (anchor, width): (Id, Width),
        bytes: Range<i32>,
    ) -> (Window, Id, i32) {
        let (space, [_, interpret]) = (access.message.space, access.exits);
        let split = match state.graph.get_constant(anchor) {
            Some(constant) => Some((Graph::ZERO, constant)),
            None => state.graph.match_immediate(anchor, Add, width),
        };
        // A 32-bit sum could wrap. One of these that does is found out of bounds, and is interpreted.
        let is_near = |(_, constant): &(Id, u64)| match width {
            Dword => space.is_on_chip() && *constant < 1 << 20,
            Qword => constant.cast_signed().unsigned_abs() < MAX_SHARED_DISTANCE.into(),
        };
        let (address, displacement) =
            split.filter(is_near).map_or((anchor, 0), |(x, constant)| (x, constant as i32));
        let address = state.graph.integer_immediate(And, width, address, u64::MAX);
        let alignment = access.message.get_alignment() as u64;
        let tested = if displacement % alignment as i32 == 0 { address } else { anchor };
        let misalignment = state.graph.qword_immediate(And, tested, alignment - 1);
        state.add_guard(Primitive::ExitIfNonzero(interpret), &[misalignment]);

        let bytes = bytes.start + displacement..bytes.end + displacement;
        let is_shared = |range: &CheckedRange| {
            (range.space, range.flat_tag, range.address) == (space, access.flat_tag, address)
                && !matches!(space.get_surface(), Some(Surface::Register { .. }))
        };
        let index = self.ranges.iter().position(is_shared).unwrap_or_else(|| {
            let first = if space == Space::Local {
                address
            } else {
                state.graph.qword_immediate(Add, address, i64::from(bytes.start).cast_unsigned())
            };
            let window = state.look_up((space, access.flat_tag), first, self.entries, access.exits);
            self.ranges.push(CheckedRange {
                space,
                flat_tag: access.flat_tag,
                address,
                window,
                bytes: bytes.clone(),
                guard: state.guards.len(),
            });
            state.guards.extend([Graph::ZERO; 2]);
            self.ranges.len() - 1
        });
        let range = &mut self.ranges[index];
        range.bytes = range.bytes.start.min(bytes.start)..range.bytes.end.max(bytes.end);
        let offset = state.graph.qword(Subtract, address, range.window.start);
        for (nth, bound) in [range.bytes.start, range.bytes.end].into_iter().enumerate() {
            let bound = state.graph.qword_immediate(Add, offset, i64::from(bound).cast_unsigned());
            // An unsigned 32-bit offset cannot be before the scratch window.
            let is_redundant = nth == 0 && space.is_scratch() && range.bytes.start >= 0;
            let guard = if is_redundant {
                Graph::ZERO
            } else {
                state.graph.add_effect(
                    Primitive::ExitIfAbove(range.window.miss),
                    &[bound, range.window.len],
                )
            };
            state.guards[range.guard + nth] = guard;
        }
        (range.window, offset, displacement)
    }
}

/// How `message` changes memory, if it does and a scatter can: an atomic must give no response.
pub fn find_update(message: &Untyped) -> Option<Update> {
    let operation = match message.effect {
        Effect::Store => return Some(Update::Store),
        _ if message.response.is_some() || message.size != 4 => return None,
        Effect::Atomic(Atomic::Increment | Atomic::Add) => Add,
        Effect::Atomic(Atomic::Decrement | Atomic::Subtract) => Subtract,
        Effect::Atomic(Atomic::And) => And,
        Effect::Atomic(Atomic::Or) => Or,
        Effect::Atomic(Atomic::Xor) => Xor,
        Effect::Atomic(Atomic::SignedMin) => Minimum { signed: true },
        Effect::Atomic(Atomic::SignedMax) => Maximum { signed: true },
        Effect::Atomic(Atomic::UnsignedMin) => Minimum { signed: false },
        Effect::Atomic(Atomic::UnsignedMax) => Maximum { signed: false },
        _ => return None,
    };
    Some(Update::Combine { operation, is_shared: !message.space.is_on_chip() })
}

/// An index for global, local or scratch memory, which cannot alias one another.
fn get_memory_kind(space: Space) -> usize {
    usize::from(space.is_on_chip()) + usize::from(space == Space::Local)
}

/// Has the commit store the cells of `lanes` in a response.
fn mark_response(state: &mut State, message: &Untyped, response: usize, lanes: u32) {
    for cells in message.get_data_ranges(lanes, response) {
        let stride =
            if message.is_block && cells.len().is_multiple_of(4) { 4 } else { message.cell };
        // The vectors are those that the lanes belong to, whichever lane is the first.
        let vector_bytes = stride * state.graph.lane_count;
        for offset in (cells.start / vector_bytes * vector_bytes..cells.end).step_by(vector_bytes) {
            let is_written = |lane: &usize| cells.contains(&(offset + lane * stride));
            let lanes = (0..state.graph.lane_count)
                .filter(is_written)
                .fold(0, |lanes, lane| lanes | 1 << lane);
            state.file.mark_written(Cells { offset, stride, lanes });
        }
    }
}
