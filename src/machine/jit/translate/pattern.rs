//! Guards that a message's addresses follow a pattern, which leaves one scalar address to check.

use super::state::State;
use crate::machine::bits::lanes_in;
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Index, Linear, Primitive, Value, Width};

/// The values of some lanes of one host vector, and the distance of each from the anchor's.
#[derive(Clone, Copy)]
pub struct Chunk<T> {
    pub value: T,
    pub lanes: u32,
    pub distances: [i32; 16],
}

impl<T: Copy> Chunk<T> {
    fn with<U>(&self, value: U) -> Chunk<U> {
        Chunk { value, lanes: self.lanes, distances: self.distances }
    }

    fn get_distances(&self) -> impl Iterator<Item = i32> {
        lanes_in(self.lanes).map(|lane| self.distances[lane])
    }
}

/// The chunks with their distances divided by `1 << shift`, if that is exact.
fn scale_down<T: Copy>(chunks: &[Chunk<T>], shift: u32) -> Option<Vec<Chunk<T>>> {
    let is_exact =
        |chunk: &Chunk<T>| chunk.get_distances().all(|distance| distance.trailing_zeros() >= shift);
    let scale = |chunk: &Chunk<T>| Chunk {
        distances: chunk.distances.map(|distance| distance >> shift),
        ..*chunk
    };
    chunks.iter().all(is_exact).then(|| chunks.iter().map(scale).collect())
}

impl State {
    /// Guards the distances of addresses of `width`, and gives that of the first lane, the anchor.
    /// A 32-bit address may differ from the anchor's plus its distance by 2^32.
    pub fn guard_addresses(&mut self, chunks: &[Chunk<Value>], width: Width) -> Id {
        if width == Dword {
            let chunks =
                chunks.iter().map(|chunk| chunk.with(self.graph.get_low_half(chunk.value)));
            let chunks = Vec::from_iter(chunks);
            return self.guard_dwords(&chunks);
        }
        let linear = Vec::from_iter(
            chunks.iter().map(|chunk| chunk.with(self.graph.get_linear(chunk.value))),
        );
        let Linear { base, index, shift } = linear[0].value;
        let shares_base =
            linear.iter().all(|chunk| (chunk.value.base, chunk.value.shift) == (base, shift));
        let Some(scaled) = scale_down(&linear, shift).filter(|_| shares_base) else {
            return self.guard_qwords(chunks);
        };
        let signed = matches!(index, Index::Dwords { signed: true, .. });
        let as_dwords = |chunk: &Chunk<Linear>| match chunk.value.index {
            Index::Dwords { dwords, signed: own } if own == signed => Some(chunk.with(dwords)),
            _ => None,
        };
        let anchor = match Option::<Vec<_>>::from_iter(scaled.iter().map(as_dwords)) {
            Some(dwords) => {
                let anchor = self.guard_dwords(&dwords);
                let anchor = if signed { self.graph.extend_sign(anchor) } else { anchor };
                self.guard_no_overflow(&dwords, anchor, signed);
                anchor
            }
            None => {
                let index = |chunk: &Chunk<Linear>| {
                    Value::Linear(Linear { base: Graph::ZERO, shift: 0, ..chunk.value })
                };
                self.guard_qwords(&Vec::from_iter(
                    scaled.iter().map(|chunk| chunk.with(index(chunk))),
                ))
            }
        };
        let scaled = self.graph.qword_immediate(ShiftLeft, anchor, shift.into());
        self.graph.qword(Add, scaled, base)
    }

    /// Guards that no lane's dword has wrapped on the way from the anchor's, which is extended.
    fn guard_no_overflow(&mut self, chunks: &[Chunk<Id>], anchor: Id, signed: bool) {
        let distances = || chunks.iter().flat_map(Chunk::get_distances).map(i64::from);
        let (least, most) = (distances().min().unwrap_or(0), distances().max().unwrap_or(0));
        let is_small = |chunk: &Chunk<Id>| self.graph.get_possible_bits(chunk.value) >> 31 == 0;
        if least == most || chunks.iter().all(is_small) {
            return;
        }
        let lowest = if signed { i32::MIN.into() } else { 0 } - least;
        let above_lowest = self.graph.qword_immediate(Subtract, anchor, lowest.cast_unsigned());
        let limit = self.graph.constant(u32::MAX - (most - least) as u32);
        self.add_guard(Primitive::ExitIfAbove(self.next_version), &[above_lowest, limit]);
    }

    /// Guards the distances of dwords, modulo 2^32. Additions of a scalar and constant shifts are
    /// stripped first, so that the messages of an unrolled loop share one guard.
    fn guard_dwords(&mut self, chunks: &[Chunk<Id>]) -> Id {
        for operation in [Add, ShiftLeft] {
            let operands =
                chunks.iter().map(|chunk| self.graph.match_integer(chunk.value, operation, Dword));
            let Some(operands) = Option::<Vec<_>>::from_iter(operands) else { continue };
            let scalar = operands[0].1;
            let shift = if operation == Add { Some(0) } else { self.graph.get_constant(scalar) };
            let inner = Vec::from_iter(
                chunks.iter().zip(&operands).map(|(chunk, operands)| chunk.with(operands.0)),
            );
            if !self.graph.is_vector(scalar)
                && operands.iter().all(|operands| operands.1 == scalar)
                && let Some(inner) = shift.and_then(|shift| scale_down(&inner, shift as u32))
            {
                let anchor = self.guard_dwords(&inner);
                return self.graph.dword(operation, anchor, scalar);
            }
        }
        let anchor = self.graph.extract(chunks[0].value, chunks[0].lanes.trailing_zeros() as usize);
        let mut differences = Graph::ZERO;
        for chunk in chunks {
            let is_uniform = chunk.get_distances().all(|distance| distance == 0);
            if is_uniform
                && self.graph.extract(chunk.value, 1) == anchor
                && self.graph.extract(chunk.value, 0) == anchor
            {
                continue;
            }
            let distances = if is_uniform {
                Graph::ZERO
            } else {
                self.graph.vector_constant(|lane| chunk.distances[lane].cast_unsigned())
            };
            let difference = self.graph.dword(Subtract, chunk.value, distances);
            differences =
                self.add_differences(differences, Dword, (difference, anchor), chunk.lanes);
        }
        self.add_guard(Primitive::ExitIfNonzero(self.next_version), &[differences]);
        anchor
    }

    fn guard_qwords(&mut self, chunks: &[Chunk<Value>]) -> Id {
        let anchor =
            self.graph.extract_lane(chunks[0].value, chunks[0].lanes.trailing_zeros() as usize);
        let (mut differences, half) = (Graph::ZERO, self.graph.lane_count / 2);
        for chunk in chunks {
            for (qwords, first) in self.graph.get_qwords(chunk.value).into_iter().zip([0, half]) {
                let dword = |lane: usize| {
                    (i64::from(chunk.distances[first + lane / 2]) >> (lane % 2 * 32)) as u32
                };
                let distances = self.graph.vector_constant(dword);
                let difference = self.graph.qword(Subtract, qwords, distances);
                let lanes = lanes_in(chunk.lanes >> first & ((1 << half) - 1));
                let dwords = lanes.fold(0, |dwords, lane| dwords | 3 << (2 * lane));
                differences =
                    self.add_differences(differences, Qword, (difference, anchor), dwords);
            }
        }
        self.add_guard(Primitive::ExitIfNonzero(self.next_version), &[differences]);
        anchor
    }

    /// `differences`, with the bits in which the pair differs in some dwords of a vector.
    fn add_differences(
        &mut self,
        differences: Id,
        width: Width,
        (a, b): (Id, Id),
        dwords: u32,
    ) -> Id {
        let mut difference = self.graph.integer(Xor, width, a, b);
        if dwords != self.graph.all_lanes() {
            let mask = self.graph.vector_constant(|lane| (dwords >> lane & 1).wrapping_neg());
            difference = self.graph.integer(And, width, difference, mask);
        }
        if dwords == 0 {
            differences
        } else {
            self.graph.integer(Or, width, differences, difference)
        }
    }
}
