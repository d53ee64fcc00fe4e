//! Nodes that move data between lanes, and between lane masks and their bits.

use super::node::Integer::*;
use super::node::Width::*;
use super::node::{Conversion, Graph, Id, Primitive};
use crate::machine::bits::lanes_in;

impl Graph {
    /// One dword of `id`, as a scalar.
    pub fn extract(&mut self, id: Id, lane: usize) -> Id {
        let id = self.strip_broadcast(id, Dword);
        match self.get_node(id) {
            _ if !self.is_vector(id) => id,
            (Primitive::LoadVector { offset, .. }, &[base]) => {
                self.load(base, offset + 4 * lane as i32, 4)
            }
            (Primitive::Convert(conversion, _), &[packed])
                if let Some(bytes) = get_packed_bytes(conversion)
                    && let (Primitive::LoadVector { offset, .. }, &[base]) =
                        self.get_node(packed) =>
            {
                self.load(base, offset + (bytes * lane) as i32, bytes)
            }
            _ if self.get_facts(id).is_splat => self.add(Primitive::Extract(0), &[id]),
            _ => self.add(Primitive::Extract(lane as u8), &[id]),
        }
    }

    /// The vector whose lane `i` is lane `source(i)` of `id`, for each of `lanes`.
    pub fn permute(&mut self, id: Id, lanes: u32, source: impl Fn(usize) -> usize) -> Id {
        let first = source(lanes.trailing_zeros() as usize);
        let is_identity =
            lanes_in(lanes).all(|lane| source(lane) == lane) && lanes.count_ones() > 1;
        if !self.is_vector(id) || self.get_facts(id).is_splat || is_identity {
            id
        } else if lanes_in(lanes).all(|lane| source(lane) == first) {
            self.extract(id, first)
        } else {
            let index = |lane| if lanes >> lane & 1 != 0 { source(lane) as u32 } else { 0 };
            let indices = self.vector_constant(index);
            self.add(Primitive::Permute, &[indices, id])
        }
    }

    /// Cells of 1, 2 or 4 bytes, one for each lane, zero-extended.
    pub fn load_cells(&mut self, base: Id, offset: i32, cell_bytes: usize) -> Id {
        let bytes = (cell_bytes * self.lane_count) as u8;
        let packed = self.add(Primitive::LoadVector { offset, bytes }, &[base]);
        match cell_bytes {
            1 => self.add(Primitive::Convert(Conversion::ByteToDword, None), &[packed]),
            2 => self.add(Primitive::Convert(Conversion::WordToDword, None), &[packed]),
            _ => packed,
        }
    }

    /// The low 1, 2 or 4 bytes of each dword, side by side in the low part of a vector.
    pub fn pack_cells(&mut self, id: Id, cell_bytes: usize) -> Id {
        let id = self.broadcast(id, Dword);
        match self.get_node(id) {
            _ if cell_bytes == 4 => id,
            (Primitive::Convert(conversion, _), &[packed])
                if get_packed_bytes(conversion) == Some(cell_bytes) =>
            {
                packed
            }
            _ => {
                let bytes =
                    if cell_bytes == 1 { [0x0c08_0400; 2] } else { [0x0504_0100, 0x0d0c_0908] };
                let bytes = self.vector_constant(|lane| bytes[lane % 2]);
                let shuffled = self.add(Primitive::ShuffleBytes, &[id, bytes]);
                let lane_count = self.lane_count;
                let source = |lane| (lane / cell_bytes * 4 + lane % cell_bytes) % lane_count;
                self.permute(shuffled, self.all_lanes(), source)
            }
        }
    }

    /// The qwords whose halves are the dwords of `low` and `high`, in two vectors.
    pub fn interleave(&mut self, low: Id, high: Id) -> [Id; 2] {
        if let (Primitive::Permute, &[_, shuffled]) = self.get_node(low)
            && let (Primitive::ShuffleDwords(_), &[first, second]) = self.get_node(shuffled)
            && [false, true].map(|takes_high| self.deinterleave([first, second], takes_high))
                == [low, high]
        {
            return [first, second];
        }
        let half = self.lane_count / 2;
        let arguments = [low, high].map(|id| {
            let source = |lane: usize| lane / 4 * 2 + lane % 2 + lane / 2 % 2 * half;
            let permuted = self.permute(id, self.all_lanes(), source);
            self.broadcast(permuted, Dword)
        });
        [Primitive::InterleaveLow, Primitive::InterleaveHigh].map(|each| self.add(each, &arguments))
    }

    /// The low or the high dwords of the qwords in two vectors.
    pub fn deinterleave(&mut self, qwords: [Id; 2], takes_high: bool) -> Id {
        let half = self.lane_count / 2;
        let selector = if takes_high { 0b11_01_11_01 } else { 0b10_00_10_00 };
        let shuffled = self.add(Primitive::ShuffleDwords(selector), &qwords);
        let source = |lane: usize| lane % half / 2 * 4 + lane % 2 + lane / half * 2;
        self.permute(shuffled, self.all_lanes(), source)
    }

    /// A bit for each lane of a mask.
    pub fn get_lane_bits(&mut self, mask: Id) -> Id {
        match self.match_immediate(mask, Xor, Dword) {
            _ if !self.is_vector(mask) => self.dword_immediate(And, mask, self.all_lanes()),
            Some((inverse, 0xffff_ffff)) => {
                let bits = self.get_lane_bits(inverse);
                self.dword_immediate(Xor, bits, self.all_lanes())
            }
            _ => self.add(Primitive::SignBits, &[mask]),
        }
    }

    /// The mask whose lane `i` is bit `first + i` of the scalar `bits`. Where those bits come from
    /// comparisons, it is built from their masks and the bits need never be computed.
    pub fn get_lane_mask(&mut self, bits: Id, first: i32) -> Id {
        if let Some(&mask) = self.lane_masks.get(&(bits, first)) {
            return mask;
        }
        let all = self.all_lanes();
        let window = |value: u64| match first {
            0.. => (value as u32).checked_shr(first as u32).unwrap_or(0) & all,
            _ => (value as u32).checked_shl(first.unsigned_abs()).unwrap_or(0) & all,
        };
        let is_inside = (0..=32 - self.lane_count as i32).contains(&first);
        let mask = match self.get_node(bits) {
            _ if window(self.get_possible_bits(bits)) == 0 => Self::ZERO,
            (Primitive::Constant(value), _) if window(value) == all => self.constant(u32::MAX),
            (Primitive::Constant(value), _) => {
                self.vector_constant(|lane| (window(value) >> lane & 1).wrapping_neg())
            }
            (Primitive::SignBits, &[mask]) if first == 0 => mask,
            (Primitive::Integer(Equal | GreaterSigned, _), _) if is_inside => {
                self.dword_immediate(And, bits, u32::MAX)
            }
            (Primitive::Integer(operation @ (And | Or | Xor), _), &[a, b])
                if self.get_facts(bits).has_comparison || self.get_constant(b).is_some() =>
            {
                let [a, b] = [a, b].map(|id| self.get_lane_mask(id, first));
                self.dword(operation, a, b)
            }
            (Primitive::Integer(operation @ (ShiftLeft | ShiftRight), Dword), &[a, count])
                if is_inside && let Some(count) = self.get_constant(count) =>
            {
                let count = if operation == ShiftLeft { -(count as i32) } else { count as i32 };
                self.get_lane_mask(a, first + count)
            }
            _ => {
                // A lane whose bit is outside the dword tests no bit, and is compared with 1.
                let bit = |lane: usize| 1u32.checked_shl((first + lane as i32) as u32);
                let tested = self.vector_constant(|lane| bit(lane).unwrap_or(0));
                let expected = self.vector_constant(|lane| bit(lane).unwrap_or(1));
                let masked = self.dword(And, bits, tested);
                self.dword(Equal, masked, expected)
            }
        };
        self.lane_masks.insert((bits, first), mask);
        mask
    }
}

fn get_packed_bytes(conversion: Conversion) -> Option<usize> {
    match conversion {
        Conversion::ByteToDword => Some(1),
        Conversion::WordToDword => Some(2),
        _ => None,
    }
}
