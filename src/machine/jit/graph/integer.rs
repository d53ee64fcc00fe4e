//! Integer nodes, simplified as they are built. An argument may be a scalar, which stands for the
//! same value in every lane.

use super::node::Integer::*;
use super::node::Width::*;
use super::node::{Graph, Id, Integer, Primitive, Width};

impl Graph {
    /// `id` in every lane, unless it is a vector already.
    pub fn broadcast(&mut self, id: Id, width: Width) -> Id {
        match (self.get_node(id), width) {
            _ if self.is_vector(id) => id,
            ((Primitive::Extract(_), &[vector]), Dword) if self.get_facts(vector).is_splat => {
                vector
            }
            ((Primitive::Load { offset, bytes }, &[base]), _)
                if u64::from(bytes) * 8 == width.bits() =>
            {
                self.add(Primitive::LoadBroadcast { offset, width }, &[base])
            }
            _ => self.add(Primitive::Broadcast(width), &[id]),
        }
    }

    /// The scalar that `id` broadcasts, or else `id`.
    pub fn strip_broadcast(&mut self, id: Id, width: Width) -> Id {
        match self.get_node(id) {
            (Primitive::Broadcast(own), &[scalar]) if own == width => scalar,
            (Primitive::LoadBroadcast { offset, width: own }, &[base]) if own == width => {
                self.load(base, offset, width.bits() as usize / 8)
            }
            _ => id,
        }
    }

    /// The arguments of `id`, with scalars for broadcasts, if it is this operation.
    pub fn match_integer(&mut self, id: Id, operation: Integer, width: Width) -> Option<(Id, Id)> {
        let (primitive, &[a, b]) = self.get_node(id) else { return None };
        (primitive == Primitive::Integer(operation, width))
            .then(|| (self.strip_broadcast(a, width), self.strip_broadcast(b, width)))
    }

    /// The same, where the second argument is a constant.
    pub fn match_immediate(
        &mut self,
        id: Id,
        operation: Integer,
        width: Width,
    ) -> Option<(Id, u64)> {
        let (a, b) = self.match_integer(id, operation, width)?;
        Some((a, self.get_constant(b)?))
    }

    pub fn dword(&mut self, operation: Integer, a: Id, b: Id) -> Id {
        self.integer(operation, Dword, a, b)
    }

    pub fn qword(&mut self, operation: Integer, a: Id, b: Id) -> Id {
        self.integer(operation, Qword, a, b)
    }

    pub fn dword_immediate(&mut self, operation: Integer, a: Id, value: u32) -> Id {
        let b = self.constant(value);
        self.dword(operation, a, b)
    }

    pub fn qword_immediate(&mut self, operation: Integer, a: Id, value: u64) -> Id {
        let b = self.constant(value);
        self.qword(operation, a, b)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.dword_immediate(Xor, a, u32::MAX)
    }

    /// All ones where `a` is above `b`, as unsigned integers.
    pub fn above(&mut self, width: Width, a: Id, b: Id) -> Id {
        let sign = self.constant(width.sign_bit());
        let is_small = |id| self.get_possible_bits(id) & width.sign_bit() == 0;
        if width == Dword && is_small(a) && is_small(b) {
            return self.dword(GreaterSigned, a, b);
        }
        let [a, b] = [a, b].map(|id| self.integer(Xor, width, id, sign));
        self.integer(GreaterSigned, width, a, b)
    }

    /// The bits of `ones` where `mask` has ones, and elsewhere those of `zeros`.
    pub fn select_bits(&mut self, width: Width, mask: Id, ones: Id, zeros: Id) -> Id {
        let all = self.constant(width.all_ones());
        let inverse = self.integer(Xor, width, mask, all);
        let difference = self.integer(Xor, width, ones, zeros);
        if ones == all {
            self.integer(Or, width, mask, zeros)
        } else if zeros == all {
            self.integer(Or, width, inverse, ones)
        } else if ones == Self::ZERO || zeros == Self::ZERO || self.get_constant(mask).is_some() {
            let [ones, zeros] = [(ones, mask), (zeros, inverse)];
            let [ones, zeros] = [ones, zeros].map(|(id, mask)| self.integer(And, width, id, mask));
            self.integer(Or, width, ones, zeros)
        } else {
            let flips = self.integer(And, width, difference, mask);
            self.integer(Xor, width, flips, zeros)
        }
    }

    /// [`Self::select_bits`] for a mask whose dwords are each all ones or zero.
    pub fn select(&mut self, mask: Id, ones: Id, zeros: Id) -> Id {
        if ones == zeros {
            return ones;
        } else if let Some((inverse, 0xffff_ffff)) = self.match_immediate(mask, Xor, Dword) {
            return self.select(inverse, zeros, ones);
        }
        let is_scalar = [mask, ones, zeros].iter().all(|&id| !self.is_vector(id));
        if is_scalar || self.get_constant(mask).is_some() || [ones, zeros].contains(&Self::ZERO) {
            return self.select_bits(Dword, mask, ones, zeros);
        }
        let arguments = [mask, ones, zeros].map(|id| self.broadcast(id, Dword));
        self.add(Primitive::Select, &arguments)
    }

    /// A scalar's low dword, sign-extended to 64 bits.
    pub fn extend_sign(&mut self, id: Id) -> Id {
        match self.get_constant(id) {
            Some(value) => self.constant(value as i32 as u64),
            None if self.get_possible_bits(id) >> 31 == 0 => id,
            None => self.add(Primitive::SignExtend, &[id]),
        }
    }

    pub fn integer(&mut self, operation: Integer, width: Width, a: Id, b: Id) -> Id {
        let [mut a, mut b] = [a, b].map(|id| self.strip_broadcast(id, width));
        let rank = |id| (self.get_constant(id).is_some(), !self.is_vector(id), id);
        if matches!(operation, Add | Multiply | And | Or | Xor | Equal) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        if let Some(simpler) = self.simplify(operation, width, a, b) {
            return simpler;
        }
        let is_vector = self.is_vector(a) || self.is_vector(b);
        let arguments = match operation {
            Minimum { signed } | Maximum { signed } if !is_vector => {
                let is_greater = match signed {
                    true => self.integer(GreaterSigned, width, a, b),
                    false => self.above(width, a, b),
                };
                let (ones, zeros) =
                    if matches!(operation, Minimum { .. }) { (b, a) } else { (a, b) };
                return self.select_bits(width, is_greater, ones, zeros);
            }
            MultiplyEven | SubtractWords | MultiplyAddWords => {
                [a, b].map(|id| self.broadcast(id, width))
            }
            _ if is_vector => [a, b].map(|id| self.broadcast(id, width)),
            _ => [a, b],
        };
        self.add(Primitive::Integer(operation, width), &arguments)
    }

    fn simplify(&mut self, operation: Integer, width: Width, a: Id, b: Id) -> Option<Id> {
        let all = width.all_ones();
        let [left, right] = [a, b].map(|id| self.get_constant(id).map(|value| value & all));
        if let Some(value) = left.zip(right).and_then(|(a, b)| evaluate(operation, width, a, b)) {
            return Some(self.constant(value));
        }
        // Of a vector, only the bits of dwords are tracked.
        let bits =
            if self.is_vector(a) && width == Qword { all } else { self.get_possible_bits(a) };
        let truncate = |graph: &mut Self, id| graph.integer_immediate(And, width, id, all);
        Some(match (operation, right) {
            (And, Some(mask)) if bits & mask == 0 => Self::ZERO,
            (And, Some(mask)) if bits & !mask == 0 => a,
            (And, Some(mask)) => return self.simplify_mask(width, a, mask),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, Some(0))
            | (Multiply, Some(1)) => truncate(self, a),
            (Multiply | ShiftLeft | ShiftRight | ShiftRightSigned, _) if a == Self::ZERO => a,
            (Multiply | MultiplyEven, Some(0)) => Self::ZERO,
            (Multiply, Some(factor)) if factor.is_power_of_two() => {
                self.integer_immediate(ShiftLeft, width, a, factor.ilog2().into())
            }
            (Or, Some(mask)) if mask == all => b,
            (Subtract, Some(value)) => self.integer_immediate(Add, width, a, value.wrapping_neg()),
            (Add | Xor, Some(outer))
                if let Some((x, inner)) = self.match_immediate(a, operation, width) =>
            {
                self.integer_immediate(
                    operation,
                    width,
                    x,
                    evaluate(operation, width, inner, outer)?,
                )
            }
            (ShiftRight, Some(count)) if (bits & all) >> count == 0 => Self::ZERO,
            (ShiftRightSigned, _) if bits & width.sign_bit() == 0 => {
                self.integer(ShiftRight, width, a, b)
            }
            (Subtract | Xor | GreaterSigned, _) if a == b => Self::ZERO,
            (Equal, _) if a == b => self.constant(all),
            (And | Or, _) if a == b => truncate(self, a),
            (Add, None) if let Some((Self::ZERO, x)) = self.match_integer(b, Subtract, width) => {
                self.integer(Subtract, width, a, x)
            }
            (Add, None) if let Some((Self::ZERO, x)) = self.match_integer(a, Subtract, width) => {
                self.integer(Subtract, width, b, x)
            }
            // A constant moves outwards, where it can become part of an address.
            (Add, None) if !self.is_vector(b) && !self.is_vector(a) => {
                let mut split = |x, y| Some((self.match_immediate(x, Add, width)?, y));
                let ((x, constant), y) = split(a, b).or_else(|| split(b, a))?;
                let sum = self.integer(Add, width, x, y);
                self.integer_immediate(Add, width, sum, constant)
            }
            (And, None) if self.is_vector(a) && self.is_vector(b) => {
                let mut split = |x, y| {
                    self.match_immediate(x, Xor, width).filter(|x| x.1 == all).map(|x| [x.0, y])
                };
                let arguments = split(a, b).or_else(|| split(b, a))?;
                self.add(Primitive::Integer(AndNot, width), &arguments)
            }
            _ => return None,
        })
    }

    /// `a & mask`, where `a` has bits both inside and outside the mask.
    fn simplify_mask(&mut self, width: Width, a: Id, mask: u64) -> Option<Id> {
        if let Some((x, inner)) = self.match_immediate(a, And, width) {
            return Some(self.integer_immediate(And, width, x, inner & mask));
        }
        match self.get_node(a) {
            (Primitive::Load { offset, .. }, &[base])
                if matches!(mask, 0xff | 0xffff | 0xffff_ffff) =>
            {
                Some(self.load(base, offset, mask.count_ones() as usize / 8))
            }
            (Primitive::SignExtend, &[x]) if mask >> 32 == 0 => {
                Some(self.integer_immediate(And, width, x, mask))
            }
            (Primitive::Integer(Or, _), &[x, y]) if !self.is_vector(a) => {
                let is_masked_out = |id| self.get_possible_bits(id) & mask == 0;
                let rest = if is_masked_out(x) { y } else { is_masked_out(y).then_some(x)? };
                let mask = mask & self.get_possible_bits(a);
                Some(self.integer_immediate(And, width, rest, mask))
            }
            _ => None,
        }
    }

    pub fn integer_immediate(&mut self, operation: Integer, width: Width, a: Id, value: u64) -> Id {
        let b = self.constant(value & width.all_ones());
        self.integer(operation, width, a, b)
    }
}

fn evaluate(operation: Integer, width: Width, a: u64, b: u64) -> Option<u64> {
    let unused_bits = 64 - width.bits();
    let signed = |value: u64| (value << unused_bits).cast_signed() >> unused_bits;
    let count = b % width.bits();
    let value = match operation {
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        Multiply => a.wrapping_mul(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << count,
        ShiftRight => a >> count,
        ShiftRightSigned => (signed(a) >> count).cast_unsigned(),
        Equal => u64::from(a == b).wrapping_neg(),
        GreaterSigned => u64::from(signed(a) > signed(b)).wrapping_neg(),
        _ => return None,
    };
    Some(value & width.all_ones())
}
