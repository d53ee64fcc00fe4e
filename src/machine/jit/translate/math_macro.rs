//! The math macros, where every operand and result is zero or of moderate size. No exponent is
//! extended then, and each is one plain operation. Any other case is left to the interpreter.

use super::file::Cells;
use super::float::Floats;
use super::state::State;
use crate::isa::Type;
use crate::machine::ir::outcome::{EQUAL, GREATER, LESS, UNORDERED};
use crate::machine::ir::{Computation, Opcode};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Float, Graph, Id, Primitive, Value, Width};
use crate::machine::semantics::{DROPPED_BITS, Extensions, Rounding::Nearest};

impl State {
    /// The result for some `lanes` of the host vector that starts at lane `first`, of which those in
    /// the scalar `enabled` count.
    pub fn translate_math_macro(
        &mut self,
        computation: Computation,
        width: Width,
        inputs: [Value; 3],
        enabled: Id,
        (first, lanes): (usize, u32),
    ) -> Option<Value> {
        let mode = self.get_mode().filter(|mode| mode.rounding == Nearest)?;
        let mut floats = Floats { graph: &mut self.graph, mode, width };
        let (input_count, result) = match computation.opcode {
            Opcode::MultiplyAddExtended => (
                3,
                floats.map(&inputs, |floats, operands| {
                    Some(floats.round(Float::MultiplyAdd, Nearest, &operands))
                })?,
            ),
            Opcode::ReciprocalSeed => (
                2,
                floats.map(&inputs[..2], |floats, [a, b, _]| {
                    // The quotient of zero is final.
                    let (one, is_zero) = (
                        floats.graph.float_constant(width, 1.0),
                        floats.graph.compare_floats(width, EQUAL, a, Graph::ZERO),
                    );
                    let dividend = floats.graph.select_floats(width, is_zero, a, one);
                    Some(floats.round(Float::Divide, Nearest, &[dividend, b]))
                })?,
            ),
            _ => (1, seed_root(&mut floats, inputs[0])?),
        };
        let mut is_unusual = Vec::new();
        for &value in inputs[..input_count].iter().chain([&result]) {
            let outside = floats
                .map(&[value], |floats, [a, ..]| Some(find_extremes(floats.graph, width, a)))?;
            is_unusual.push(floats.graph.get_low_half(outside));
        }

        let extensions = Extensions(computation.parameter);
        for offset in (1..=input_count).filter_map(|operand| extensions.get_offset(operand)) {
            let exponents =
                self.file.read(&mut self.graph, &|lane| offset + 2 * (first + lane), lanes, 0b11);
            let exponents = self.graph.get_low_half(exponents);
            is_unusual.push(self.graph.dword_immediate(And, exponents, 0xffff));
        }
        let mask = self.graph.get_lane_mask(enabled, first as i32);
        for is_unusual in is_unusual {
            let is_unusual = self.graph.dword(And, is_unusual, mask);
            self.add_guard(Primitive::ExitIfNonzero(self.interpret), &[is_unusual]);
        }
        if let Some(offset) = extensions.get_offset(0) {
            self.write_masked(
                Cells { offset: offset + 2 * first, stride: 2, lanes },
                2,
                Value::Scalar(Graph::ZERO),
                enabled,
                first,
            );
        }
        Some(result)
    }
}

/// A mask of the lanes that are neither zero nor moderate. A product of two moderate values is a
/// multiple of the least denormal, so a result of zero is exact.
fn find_extremes(graph: &mut Graph, width: Width, value: Id) -> Id {
    let limit = 2f64.powi(if width == Dword { 50 } else { 480 });
    let [least, most] = [1.0 / limit, limit].map(|bound| graph.float_constant(width, bound));
    let magnitude = graph.integer_immediate(And, width, value, width.sign_bit() - 1);
    let [is_small, is_nonzero, is_large] =
        [(LESS, least), (GREATER, Graph::ZERO), (GREATER | UNORDERED, most)]
            .map(|(outcomes, bound)| graph.compare_floats(width, outcomes, magnitude, bound));
    let is_tiny = graph.integer(And, width, is_small, is_nonzero);
    graph.integer(Or, width, is_tiny, is_large)
}

/// The reciprocal square root, rounded as the model's seed is, or the radicand if that is zero.
fn seed_root(floats: &mut Floats, radicand: Value) -> Option<Value> {
    let (is_single, zero) = (floats.width == Dword, Value::Scalar(Graph::ZERO));
    let mut doubles = Floats { graph: floats.graph, mode: floats.mode, width: Qword };
    let radicand = if is_single {
        doubles.convert(Type::F, Opcode::Convert(Type::F).at(Type::Df), [radicand, zero, zero])?
    } else {
        radicand
    };
    let seed = doubles.map(&[radicand], |doubles, [a, ..]| {
        let (one, root) = (
            doubles.graph.float_constant(Qword, 1.0),
            doubles.round(Float::SquareRoot, Nearest, &[a]),
        );
        let reciprocal = doubles.round(Float::Divide, Nearest, &[one, root]);
        let biased = doubles.graph.qword_immediate(Add, reciprocal, 1 << (DROPPED_BITS - 1));
        let seed = doubles.graph.qword_immediate(And, biased, u64::MAX << DROPPED_BITS);
        let is_special =
            doubles.graph.compare_floats(Qword, LESS | EQUAL | UNORDERED, a, Graph::ZERO);
        let is_infinite = doubles.graph.compare_floats(Qword, EQUAL, reciprocal, Graph::ZERO);
        let is_special = doubles.graph.qword(Or, is_special, is_infinite);
        Some(doubles.graph.select_floats(Qword, is_special, root, seed))
    })?;
    if is_single {
        doubles.convert(Type::Df, Opcode::Convert(Type::Df).at(Type::F), [seed, zero, zero])
    } else {
        Some(seed)
    }
}

/// A dword mask of the lanes whose quotient or root is a zero, an infinity or a NaN.
pub fn find_early_outs(floats: &mut Floats, opcode: Opcode, inputs: &[Value]) -> Option<Id> {
    let width = floats.width;
    let masks = floats.map(inputs, |floats, operands| {
        let graph = &mut *floats.graph;
        let (infinity, mut mask) = (graph.float_constant(width, f64::INFINITY), Graph::ZERO);
        for &operand in &operands[..inputs.len()] {
            let sign = if opcode == Opcode::IsRootSpecial { 0 } else { width.sign_bit() };
            let value = graph.integer_immediate(And, width, operand, !sign);
            for (outcomes, bound) in [(LESS | EQUAL | UNORDERED, Graph::ZERO), (EQUAL, infinity)] {
                let is_special = graph.compare_floats(width, outcomes, value, bound);
                mask = graph.integer(Or, width, mask, is_special);
            }
        }
        Some(mask)
    })?;
    Some(floats.graph.get_low_half(masks))
}
