//! The nodes of floating-point opcodes and conversions.

use crate::isa::Type;
use crate::machine::ir::{Computation, Opcode, outcome};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{
    Conversion, Float, FloatLanes, Graph, Id, Primitive, Value, Width,
};
use crate::machine::semantics::{
    DOUBLE_DENORMALS, HALF_DENORMALS, Mode, Rounding, SINGLE_DENORMALS, SingleLanes,
};

/// Builds float nodes of one precision in one mode.
pub struct Floats<'a> {
    pub graph: &'a mut Graph,
    pub mode: Mode,
    pub width: Width,
}

impl Floats<'_> {
    fn with_width(&mut self, width: Width) -> Floats<'_> {
        Floats { graph: self.graph, mode: self.mode, width }
    }

    fn flush(&mut self, id: Id) -> Id {
        let kind = if self.width == Dword { SINGLE_DENORMALS } else { DOUBLE_DENORMALS };
        if self.mode.flushes(kind) { self.graph.flush_denormals(self.width, id) } else { id }
    }

    /// An operand of arithmetic: flushed, and with any NaNs.
    fn prepare(&mut self, id: Id) -> Id {
        let id = self.graph.get_any_nan_form(self.width, id);
        self.flush(id)
    }

    fn finish(&mut self, id: Id) -> Id {
        let id = self.flush(id);
        self.graph.canonicalize_nans(self.width, id)
    }

    /// Applies `build` to the prepared operands in each host vector of `inputs`.
    pub fn map(
        &mut self,
        inputs: &[Value],
        mut build: impl FnMut(&mut Self, [Id; 3]) -> Option<Id>,
    ) -> Option<Value> {
        let mut apply = |floats: &mut Self, half: usize| {
            let mut operands = [Graph::ZERO; 3];
            for (operand, &input) in operands.iter_mut().zip(inputs) {
                let id = match floats.width {
                    Dword => floats.graph.get_low_half(input),
                    Qword => floats.graph.get_qwords(input)[half],
                };
                *operand = floats.prepare(id);
            }
            build(floats, operands).map(|id| floats.graph.broadcast(id, floats.width))
        };
        let first = apply(self, 0)?;
        Some(if self.width == Dword {
            self.graph.zero_extend(first)
        } else {
            Value::Qwords([first, apply(self, 1)?])
        })
    }

    pub fn round(&mut self, operation: Float, rounding: Rounding, arguments: &[Id]) -> Id {
        self.graph.float(operation, self.width, Some(rounding), arguments)
    }

    fn compute_exactly(&mut self, operation: Float, arguments: &[Id]) -> Id {
        self.graph.float(operation, self.width, None, arguments)
    }

    /// A dword mask of the lanes where one of `outcomes` holds.
    pub fn compare(&mut self, outcomes: u32, a: Value, b: Value) -> Option<Id> {
        let masks = self.map(&[a, b], |floats, [a, b, _]| {
            Some(floats.graph.compare_floats(floats.width, outcomes, a, b))
        })?;
        Some(self.graph.get_low_half(masks))
    }

    /// The result of an arithmetic opcode, unless the back end declines it.
    pub fn translate(&mut self, opcode: Opcode, inputs: &[Value]) -> Option<Value> {
        let (rounding, width) = (self.mode.rounding, self.width);
        self.map(inputs, |floats, [a, b, c]| {
            let one = floats.graph.float_constant(width, 1.0);
            let result = match opcode {
                Opcode::Add => floats.round(Float::Add, rounding, &[a, b]),
                Opcode::Multiply => floats.round(Float::Multiply, rounding, &[a, b]),
                Opcode::MultiplyAdd => floats.round(Float::MultiplyAdd, rounding, &[a, b, c]),
                Opcode::MultiplyAddHalves if rounding == Rounding::Nearest => {
                    floats.multiply_add_halves(a, b, c)
                }
                Opcode::Floor => floats.compute_exactly(Float::ToIntegral(Rounding::Down), &[a]),
                Opcode::Ceiling => floats.compute_exactly(Float::ToIntegral(Rounding::Up), &[a]),
                Opcode::Truncate => floats.compute_exactly(Float::ToIntegral(Rounding::Zero), &[a]),
                Opcode::RoundToEven => {
                    floats.compute_exactly(Float::ToIntegral(Rounding::Nearest), &[a])
                }
                Opcode::Fraction => {
                    let floor = floats.compute_exactly(Float::ToIntegral(Rounding::Down), &[a]);
                    floats.round(Float::Subtract, rounding, &[a, floor])
                }
                Opcode::Reciprocal => floats.round(Float::Divide, Rounding::Nearest, &[one, a]),
                Opcode::SquareRoot => floats.round(Float::SquareRoot, Rounding::Nearest, &[a]),
                Opcode::ReciprocalSquareRoot => FloatLanes(floats.graph).reciprocal_square_root(a),
                Opcode::Log2 => FloatLanes(floats.graph).log2(a),
                Opcode::Tanh => FloatLanes(floats.graph).tanh(a),
                Opcode::Sigmoid => FloatLanes(floats.graph).sigmoid(a),
                Opcode::Exp2 => FloatLanes(floats.graph).exp2(a),
                Opcode::Minimum | Opcode::Maximum => {
                    let mut replace_nan = |own, other| {
                        let is_nan =
                            floats.graph.compare_floats(width, outcome::UNORDERED, own, own);
                        floats.graph.select_floats(width, is_nan, other, own)
                    };
                    let a = replace_nan(a, b);
                    let b = replace_nan(b, a);
                    // The two orders differ only for zeros of opposite signs.
                    let (operation, merge) = if opcode == Opcode::Minimum {
                        (Float::Minimum, Or)
                    } else {
                        (Float::Maximum, And)
                    };
                    let [x, y] =
                        [[a, b], [b, a]].map(|pair| floats.compute_exactly(operation, &pair));
                    floats.graph.integer(merge, width, x, y)
                }
                Opcode::Saturate => {
                    let positive = floats.compute_exactly(Float::Maximum, &[a, Graph::ZERO]);
                    return Some(floats.compute_exactly(Float::Minimum, &[positive, one]));
                }
                _ => return None,
            };
            Some(floats.finish(result))
        })
    }

    /// `a + b * c` rounded to odd, where the product is exact and nothing can overflow.
    fn multiply_add_halves(&mut self, a: Id, b: Id, c: Id) -> Id {
        let mut lanes = FloatLanes(self.graph);
        let product = lanes.multiply(b, c);
        let sum = lanes.add(a, product);
        let from_product = lanes.subtract(sum, a);
        let from_a = lanes.subtract(sum, from_product);
        let (a_error, product_error) =
            (lanes.subtract(a, from_a), lanes.subtract(product, from_product));
        let error = lanes.add(a_error, product_error);
        let is_inexact =
            self.graph.compare_floats(Dword, outcome::LESS | outcome::GREATER, error, Graph::ZERO);
        // The sum was rounded away from zero if the error has the other sign.
        let signs = self.graph.dword(Xor, sum, error);
        let is_away = self.graph.dword_immediate(ShiftRightSigned, signs, 31);
        let truncated = self.graph.dword(Add, sum, is_away);
        let odd = self.graph.dword_immediate(Or, truncated, 1);
        self.graph.select(is_inexact, odd, sum)
    }

    /// A conversion to `computation.ty`, unless the back end declines it.
    pub fn convert(
        &mut self,
        from: Type,
        computation: Computation,
        inputs: [Value; 3],
    ) -> Option<Value> {
        let (rounding, value) = (self.mode.rounding, inputs[0]);
        let low = self.graph.get_low_half(value);
        let dwords = match (from, computation.ty) {
            _ if computation.parameter != 0 => return None,
            (Type::D, Type::F) => {
                self.graph.convert(Conversion::DwordToSingle, Some(rounding), low)
            }
            (Type::Ud, Type::F) => {
                let parts = [(ShiftRight, 16), (And, 0xffff)].map(|(operation, value)| {
                    let part = self.graph.dword_immediate(operation, low, value);
                    self.graph.convert(Conversion::DwordToSingle, None, part)
                });
                let scale = self.graph.float_constant(Dword, 65536.0);
                self.with_width(Dword).round(
                    Float::MultiplyAdd,
                    rounding,
                    &[parts[1], parts[0], scale],
                )
            }
            (Type::D | Type::Ud, Type::Df) => {
                let rounder = self.graph.float_constant(Qword, ROUNDER);
                return Some(Value::Qwords(self.graph.get_qwords(value).map(|integers| {
                    let sum = self.graph.qword(Add, integers, rounder);
                    self.with_width(Qword).round(
                        Float::Subtract,
                        Rounding::Nearest,
                        &[sum, rounder],
                    )
                })));
            }
            (Type::F, Type::Df) => {
                let singles = self.with_width(Dword).prepare(low);
                let half = self.graph.lane_count / 2;
                let upper = self.graph.permute(singles, (1 << half) - 1, |lane| lane + half);
                return Some(Value::Qwords([singles, upper].map(|singles| {
                    let doubles = self.graph.convert(Conversion::SingleToDouble, None, singles);
                    self.graph.canonicalize_nans(Qword, doubles)
                })));
            }
            (Type::Df, Type::F) => {
                let halves = self.graph.get_qwords(value).map(|doubles| {
                    let doubles = self.with_width(Qword).prepare(doubles);
                    let doubles = self.graph.broadcast(doubles, Qword);
                    self.graph.convert(Conversion::DoubleToSingle, Some(rounding), doubles)
                });
                let singles = self.graph.add(Primitive::Concatenate, &halves);
                self.with_width(Dword).finish(singles)
            }
            (Type::Hf, Type::F) => {
                let halves = self.flush_halves(low);
                let packed = self.graph.pack_cells(halves, 2);
                let singles = self.graph.convert(Conversion::HalfToSingle, None, packed);
                let signed_nan = self.graph.dword_immediate(And, singles, 0xffc0_0000);
                self.graph.replace_nans(Dword, singles, signed_nan)
            }
            (Type::F, Type::Hf) => {
                let singles = self.graph.canonicalize_nans(Dword, low);
                let packed = self.graph.convert(Conversion::SingleToHalf(rounding), None, singles);
                let halves = self.graph.convert(Conversion::WordToDword, None, packed);
                self.flush_halves(halves)
            }
            (Type::Bf, Type::F) => self.graph.dword_immediate(ShiftLeft, low, 16),
            (Type::F, Type::Bf) if rounding == Rounding::Nearest => {
                let singles = self.graph.canonicalize_nans(Dword, low);
                let upper = self.graph.dword_immediate(ShiftRight, singles, 16);
                let is_odd = self.graph.dword_immediate(And, upper, 1);
                let biased = self.graph.dword_immediate(Add, singles, 0x7fff);
                let rounded = self.graph.dword(Add, biased, is_odd);
                self.graph.dword_immediate(ShiftRight, rounded, 16)
            }
            (Type::F | Type::Df, Type::D | Type::Ud) => {
                let [least, most] = [inputs[1], inputs[2]].map(|limit| {
                    let limit = self.graph.get_low_half(limit);
                    self.graph.get_constant(limit)
                });
                let mut floats = self.with_width(if from == Type::F { Dword } else { Qword });
                let integers = floats.map(&[value], |floats, [a, ..]| {
                    Some(floats.convert_to_integer(a, least? as i32, most? as u32))
                })?;
                self.graph.get_low_half(integers)
            }
            _ => return None,
        };
        Some(self.graph.zero_extend(dwords))
    }

    fn flush_halves(&mut self, halves: Id) -> Id {
        if !self.mode.flushes(HALF_DENORMALS) {
            return halves;
        }
        let [exponent, sign] =
            [0x7c00, 0x8000].map(|mask| self.graph.dword_immediate(And, halves, mask));
        let is_denormal = self.graph.dword(Equal, exponent, Graph::ZERO);
        self.graph.select(is_denormal, sign, halves)
    }

    /// Lanes whose low dwords are `a` as an integer from `least` to `most`, or 0 for a NaN.
    fn convert_to_integer(&mut self, a: Id, least: i32, most: u32) -> Id {
        const TWO_TO_31: f64 = (1u64 << 31) as f64;
        let rounding =
            if self.mode.rounds_to_integer { self.mode.rounding } else { Rounding::Zero };
        let is_truncated = rounding == Rounding::Zero && self.width == Dword;
        let a =
            if is_truncated { a } else { self.compute_exactly(Float::ToIntegral(rounding), &[a]) };
        let width = self.width;
        let is_at_least = |graph: &mut Graph, limit| {
            let limit = graph.float_constant(width, limit);
            graph.compare_floats(width, outcome::EQUAL | outcome::GREATER, a, limit)
        };
        let [lower, upper] =
            [least.into(), most.into()].map(|limit| self.graph.float_constant(width, limit));
        let raised = self.compute_exactly(Float::Maximum, &[a, lower]);
        let clamped = self.compute_exactly(Float::Minimum, &[raised, upper]);
        let integers = match (width, most) {
            (Qword, _) => {
                let rounder = self.graph.float_constant(Qword, ROUNDER);
                self.compute_exactly(Float::Add, &[clamped, rounder])
            }
            (Dword, 0x7fff_ffff) => {
                let (integers, overflows) = (
                    self.graph.convert(Conversion::SingleToDword, None, a),
                    is_at_least(self.graph, TWO_TO_31),
                );
                self.graph.dword(Xor, integers, overflows)
            }
            (Dword, u32::MAX) => {
                let [is_large, overflows] =
                    [1.0, 2.0].map(|times| is_at_least(self.graph, times * TWO_TO_31));
                let excess =
                    self.graph.dword_immediate(And, is_large, (TWO_TO_31 as f32).to_bits());
                let reduced = self.compute_exactly(Float::Subtract, &[clamped, excess]);
                let integers = self.graph.convert(Conversion::SingleToDword, None, reduced);
                let top_bit = self.graph.dword_immediate(ShiftLeft, is_large, 31);
                let integers = self.graph.dword(Or, integers, top_bit);
                return self.graph.dword(Or, integers, overflows);
            }
            (Dword, _) => self.graph.convert(Conversion::SingleToDword, None, clamped),
        };
        let is_number = self.graph.compare_floats(width, outcome::EQUAL, a, a);
        self.graph.integer(And, width, integers, is_number)
    }
}

/// In its sum with an integer of at most 51 bits, the low bits are that integer.
const ROUNDER: f64 = (3u64 << 51) as f64;
