//! Lanes of up to 64 bits. A value stays in the form that its operands had, so that the compiler's
//! packing moves cost nothing and an address remains a base plus an index.

use super::node::Integer::*;
use super::node::Width::*;
use super::node::{Graph, Id, Integer, Primitive, Width};

/// As many lanes as a host vector has dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The same in every lane.
    Scalar(Id),
    /// The low and the high dwords, of which at least one is a vector.
    Halves(Id, Id),
    /// Whole lanes, in two vectors.
    Qwords([Id; 2]),
    Linear(Linear),
}

/// `base + (index << shift)`, where `base` is a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    pub base: Id,
    pub index: Index,
    pub shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    Dwords { dwords: Id, signed: bool },
    Qwords([Id; 2]),
}

impl Graph {
    /// Dwords, zero-extended.
    pub fn zero_extend(&mut self, low: Id) -> Value {
        self.join_halves(low, Self::ZERO)
    }

    pub fn sign_extend(&mut self, low: Id) -> Value {
        if !self.is_vector(low) {
            return Value::Scalar(self.extend_sign(low));
        }
        Value::Halves(low, self.dword_immediate(ShiftRightSigned, low, 31))
    }

    pub fn join_halves(&mut self, low: Id, high: Id) -> Value {
        if self.is_vector(low) || self.is_vector(high) {
            return Value::Halves(low, high);
        }
        let low = self.dword_immediate(And, low, u32::MAX);
        let high = self.qword_immediate(ShiftLeft, high, 32);
        Value::Scalar(self.qword(Or, low, high))
    }

    pub fn get_low_half(&mut self, value: Value) -> Id {
        match value {
            Value::Scalar(id) => self.dword_immediate(And, id, u32::MAX),
            Value::Halves(low, _) => low,
            Value::Qwords(qwords) => self.deinterleave(qwords, false),
            Value::Linear(Linear { base, index, shift }) => {
                let index = self.index_to_value(index);
                let low = self.get_low_half(index);
                let scaled = self.dword_immediate(ShiftLeft, low, shift);
                let base = self.get_low_half(Value::Scalar(base));
                self.dword(Add, scaled, base)
            }
        }
    }

    pub fn get_high_half(&mut self, value: Value) -> Id {
        match self.evaluate_linear(value) {
            Value::Scalar(id) => self.qword_immediate(ShiftRight, id, 32),
            Value::Halves(_, high) => high,
            value => {
                let qwords = self.get_qwords(value);
                self.deinterleave(qwords, true)
            }
        }
    }

    pub fn get_qwords(&mut self, value: Value) -> [Id; 2] {
        match self.evaluate_linear(value) {
            Value::Scalar(id) => [self.broadcast(id, Qword); 2],
            Value::Halves(low, high) => self.interleave(low, high),
            Value::Qwords(qwords) => qwords,
            Value::Linear(_) => unreachable!("it has been evaluated"),
        }
    }

    /// One lane, as a scalar.
    pub fn extract_lane(&mut self, value: Value, lane: usize) -> Id {
        let half = self.lane_count / 2;
        let [low, high] = match value {
            Value::Scalar(id) => return id,
            Value::Halves(low, high) => [low, high].map(|id| self.extract(id, lane)),
            Value::Qwords(qwords) => {
                let vector = self.strip_broadcast(qwords[lane / half], Qword);
                match self.get_node(vector) {
                    _ if !self.is_vector(vector) => return vector,
                    (Primitive::LoadVector { offset, .. }, &[base]) => {
                        return self.load(base, offset + 8 * (lane % half) as i32, 8);
                    }
                    _ => [0, 1].map(|nth| self.extract(vector, lane % half * 2 + nth)),
                }
            }
            Value::Linear(Linear { base, index, shift }) => {
                let index = self.index_to_value(index);
                let index = self.extract_lane(index, lane);
                let scaled = self.qword_immediate(ShiftLeft, index, shift.into());
                return self.qword(Add, scaled, base);
            }
        };
        let high = self.qword_immediate(ShiftLeft, high, 32);
        self.qword(Or, low, high)
    }

    pub fn get_linear(&mut self, value: Value) -> Linear {
        let (base, index) = match value {
            Value::Linear(linear) => return linear,
            Value::Scalar(base) => (base, Index::Dwords { dwords: Self::ZERO, signed: false }),
            Value::Halves(dwords, Self::ZERO) => {
                (Self::ZERO, Index::Dwords { dwords, signed: false })
            }
            Value::Halves(dwords, _) if self.sign_extend(dwords) == value => {
                (Self::ZERO, Index::Dwords { dwords, signed: true })
            }
            _ => (Self::ZERO, Index::Qwords(self.get_qwords(value))),
        };
        Linear { base, index, shift: 0 }
    }

    fn index_to_value(&mut self, index: Index) -> Value {
        match index {
            Index::Dwords { dwords, signed: true } => self.sign_extend(dwords),
            Index::Dwords { dwords, signed: false } => self.zero_extend(dwords),
            Index::Qwords(qwords) => Value::Qwords(qwords),
        }
    }

    /// The value in any form but [`Value::Linear`].
    fn evaluate_linear(&mut self, value: Value) -> Value {
        let Value::Linear(Linear { base, index, shift }) = value else { return value };
        let index = self.index_to_value(index);
        if (base, shift) == (Self::ZERO, 0) {
            return index;
        }
        Value::Qwords(self.get_qwords(index).map(|index| {
            let scaled = self.qword_immediate(ShiftLeft, index, shift.into());
            let sum = self.qword(Add, scaled, base);
            self.broadcast(sum, Qword)
        }))
    }

    /// Whether `value` is cheaper as whole lanes than as halves.
    fn prefers_qwords(value: Value) -> bool {
        matches!(value, Value::Qwords(_) | Value::Linear(_))
    }

    pub fn constant_value(&mut self, value: u64) -> Value {
        Value::Scalar(self.constant(value))
    }

    /// `ones` in the lanes where the dword `mask` is all ones, and elsewhere `zeros`.
    pub fn select_value(&mut self, width: Width, mask: Id, ones: Value, zeros: Value) -> Value {
        if width == Qword
            && self.is_vector(mask)
            && [ones, zeros].into_iter().any(Self::prefers_qwords)
        {
            let [mask, ones, zeros] =
                [Value::Halves(mask, mask), ones, zeros].map(|v| self.get_qwords(v));
            return Value::Qwords(
                [0, 1].map(|nth| self.add(Primitive::Select, &[mask[nth], ones[nth], zeros[nth]])),
            );
        }
        let [a, b] = [ones, zeros].map(|value| self.get_low_half(value));
        let low = self.select(mask, a, b);
        if width == Dword {
            return self.zero_extend(low);
        }
        let [a, b] = [ones, zeros].map(|value| self.get_high_half(value));
        let high = self.select(mask, a, b);
        self.join_halves(low, high)
    }

    /// A dword mask of the lanes where `a` is greater than `b`.
    pub fn compare_greater(&mut self, width: Width, signed: bool, a: Value, b: Value) -> Id {
        let compare = |graph: &mut Self, width, a, b| match signed {
            true => graph.integer(GreaterSigned, width, a, b),
            false => graph.above(width, a, b),
        };
        let [a_low, b_low] = [a, b].map(|value| self.get_low_half(value));
        match (width, a, b) {
            (Dword, ..) => compare(self, Dword, a_low, b_low),
            (_, Value::Scalar(a), Value::Scalar(b)) => {
                let mask = compare(self, Qword, a, b);
                self.get_low_half(Value::Scalar(mask))
            }
            _ => {
                let [a_high, b_high] = [a, b].map(|value| self.get_high_half(value));
                let (by_low, by_high) =
                    (self.above(Dword, a_low, b_low), compare(self, Dword, a_high, b_high));
                let is_tied = self.dword(Equal, a_high, b_high);
                self.select(is_tied, by_low, by_high)
            }
        }
    }

    /// A dword mask of the lanes where `a` equals `b`.
    pub fn compare_equal(&mut self, width: Width, a: Value, b: Value) -> Id {
        let [a_low, b_low] = [a, b].map(|value| self.get_low_half(value));
        let low = self.dword(Equal, a_low, b_low);
        if width == Dword {
            return low;
        }
        let [a_high, b_high] = [a, b].map(|value| self.get_high_half(value));
        let high = self.dword(Equal, a_high, b_high);
        self.dword(And, low, high)
    }

    /// An arithmetic, logic or shift operation, or a minimum or maximum.
    pub fn compute(&mut self, operation: Integer, width: Width, a: Value, b: Value) -> Value {
        let constant = if let Value::Scalar(b) = b { self.get_constant(b) } else { None };
        match (operation, a, b) {
            _ if width == Dword => {
                let [a, b] = [a, b].map(|value| self.get_low_half(value));
                let result = self.dword(operation, a, b);
                self.zero_extend(result)
            }
            (_, Value::Scalar(a), Value::Scalar(b)) => Value::Scalar(self.qword(operation, a, b)),
            (Add | Multiply | And | Or | Xor, Value::Scalar(_), _) => {
                self.compute(operation, width, b, a)
            }
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, ..)
                if constant == Some(0) =>
            {
                a
            }
            (And, ..) if constant == Some(u64::MAX) => a,
            (Add, _, Value::Scalar(addend)) if let Some(linear) = self.find_linear(a) => {
                Value::Linear(Linear { base: self.qword(Add, linear.base, addend), ..linear })
            }
            (ShiftLeft, _, Value::Scalar(count))
                if let Some(linear) = self.find_linear(a)
                    && let Some(shift) = constant.map(|count| count as u32 + linear.shift)
                    && shift < 24 =>
            {
                Value::Linear(Linear {
                    base: self.qword(ShiftLeft, linear.base, count),
                    shift,
                    ..linear
                })
            }
            (Multiply, ..)
                if let Some(factor) = constant.filter(|factor| factor.is_power_of_two()) =>
            {
                let count = self.constant_value(factor.ilog2().into());
                self.compute(ShiftLeft, width, a, count)
            }
            (Multiply, ..) => self.multiply_halves(a, b),
            (Minimum { signed } | Maximum { signed }, ..) => {
                let is_greater = self.compare_greater(width, signed, a, b);
                let (ones, zeros) =
                    if matches!(operation, Minimum { .. }) { (b, a) } else { (a, b) };
                self.select_value(width, is_greater, ones, zeros)
            }
            (ShiftLeft | ShiftRight | ShiftRightSigned, ..)
                if let Some(count) = constant
                    && (!Self::prefers_qwords(a)
                        || count >= 32
                        || operation == ShiftRightSigned) =>
            {
                self.shift_halves(operation, a, count as u32)
            }
            (ShiftRightSigned, ..) => {
                let high = self.get_high_half(a);
                let sign = self.dword_immediate(ShiftRightSigned, high, 31);
                let sign = self.join_halves(sign, sign);
                let magnitude = self.compute(Xor, width, a, sign);
                let shifted = self.compute(ShiftRight, width, magnitude, b);
                self.compute(Xor, width, shifted, sign)
            }
            (Add | Subtract | And | Or | Xor, ..)
                if ![a, b].into_iter().any(Self::prefers_qwords) =>
            {
                self.combine_halves(operation, a, b)
            }
            _ => {
                let [a, b] = [a, b].map(|value| self.get_qwords(value));
                Value::Qwords([0, 1].map(|nth| {
                    let result = self.qword(operation, a[nth], b[nth]);
                    self.broadcast(result, Qword)
                }))
            }
        }
    }

    /// `value` as a base and an index, unless that would interleave halves.
    fn find_linear(&mut self, value: Value) -> Option<Linear> {
        let linear = self.get_linear(value);
        (Self::prefers_qwords(value) || matches!(linear.index, Index::Dwords { .. }))
            .then_some(linear)
    }

    fn combine_halves(&mut self, operation: Integer, a: Value, b: Value) -> Value {
        let [a_low, b_low] = [a, b].map(|value| self.get_low_half(value));
        let [a_high, b_high] = [a, b].map(|value| self.get_high_half(value));
        let (low, high) =
            (self.dword(operation, a_low, b_low), self.dword(operation, a_high, b_high));
        // A mask is -1 where there is a carry or a borrow.
        let high = match operation {
            Add => {
                let carry = self.above(Dword, b_low, low);
                self.dword(Subtract, high, carry)
            }
            Subtract => {
                let borrow = self.above(Dword, b_low, a_low);
                self.dword(Add, high, borrow)
            }
            _ => high,
        };
        self.join_halves(low, high)
    }

    fn shift_halves(&mut self, operation: Integer, value: Value, count: u32) -> Value {
        let (low, high) = (self.get_low_half(value), self.get_high_half(value));
        // Bits move from the `source` half to the `target` half.
        let (source, target, inward, outward) = match operation {
            ShiftLeft => (low, high, ShiftLeft, ShiftRight),
            _ => (high, low, ShiftRight, ShiftLeft),
        };
        let (source, target) = if count >= 32 {
            let is_signed = operation == ShiftRightSigned;
            let fill =
                if is_signed { self.dword_immediate(operation, source, 31) } else { Self::ZERO };
            (fill, self.dword_immediate(operation, source, count - 32))
        } else {
            let kept = self.dword_immediate(inward, target, count);
            let moved = self.dword_immediate(outward, source, 32 - count);
            (self.dword_immediate(operation, source, count), self.dword(Or, kept, moved))
        };
        if operation == ShiftLeft {
            self.join_halves(source, target)
        } else {
            self.join_halves(target, source)
        }
    }

    fn multiply_halves(&mut self, a: Value, b: Value) -> Value {
        let [a_low, b_low] = [a, b].map(|value| self.get_low_half(value));
        let [a_high, b_high] = [a, b].map(|value| self.get_high_half(value));
        let low = self.dword(Multiply, a_low, b_low);
        let largest = self.get_possible_bits(a_low).saturating_mul(self.get_possible_bits(b_low));
        let mut high =
            if largest >> 32 == 0 { Self::ZERO } else { self.multiply_high(a_low, b_low) };
        for (x, y) in [(a_low, b_high), (a_high, b_low)] {
            let cross_term = self.dword(Multiply, x, y);
            high = self.dword(Add, high, cross_term);
        }
        self.join_halves(low, high)
    }

    /// The high dwords of the unsigned products.
    fn multiply_high(&mut self, a: Id, b: Id) -> Id {
        let even = [a, b].map(|id| self.broadcast(id, Dword));
        let odd = even.map(|id| match self.get_facts(id).is_splat {
            true => id,
            false => self.qword_immediate(ShiftRight, id, 32),
        });
        let [even, odd] =
            [even, odd].map(|pair| self.add(Primitive::Integer(MultiplyEven, Qword), &pair));
        let even = self.qword_immediate(ShiftRight, even, 32);
        let is_odd = self.vector_constant(|lane| (lane as u32 % 2).wrapping_neg());
        self.select(is_odd, odd, even)
    }
}
