//! The nodes of integer opcodes.

use crate::machine::ir::{Computation, Opcode, outcome};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Value, Width};

/// The result of `computation`, unless the back end declines it.
pub fn translate(
    graph: &mut Graph,
    computation: Computation,
    width: Width,
    [a, b, c]: [Value; 3],
) -> Option<Value> {
    let Computation { opcode, ty, parameter } = computation;
    let signed = ty.is_signed();
    let dwords = |graph: &mut Graph| [a, b, c].map(|value| graph.get_low_half(value));
    let immediate = |graph: &mut Graph, operation, width, a, value: u64| {
        let b = graph.constant_value(value);
        graph.compute(operation, width, a, b)
    };
    let dword = match opcode {
        Opcode::Copy => return Some(a),
        Opcode::And => return Some(graph.compute(And, width, a, b)),
        Opcode::Or => return Some(graph.compute(Or, width, a, b)),
        Opcode::Xor => return Some(graph.compute(Xor, width, a, b)),
        Opcode::Add => return Some(graph.compute(Add, width, a, b)),
        Opcode::Subtract => return Some(graph.compute(Subtract, width, a, b)),
        Opcode::Multiply => return Some(graph.compute(Multiply, width, a, b)),
        Opcode::Minimum => return Some(graph.compute(Minimum { signed }, width, a, b)),
        Opcode::Maximum => return Some(graph.compute(Maximum { signed }, width, a, b)),
        Opcode::Add3 => {
            // Scalars are added first, so that one vector addition remains.
            let mut terms = [a, b, c];
            terms.sort_by_key(|term| !matches!(term, Value::Scalar(_)));
            return terms.into_iter().reduce(|sum, term| graph.compute(Add, width, sum, term));
        }
        Opcode::MultiplyAdd => {
            let product = graph.compute(Multiply, width, b, c);
            return Some(graph.compute(Add, width, a, product));
        }
        Opcode::MultiplyAddUpper => {
            // After `mul` by the low word of `c`, this completes one plain multiplication.
            let low_word = immediate(graph, And, Dword, c, 0xffff);
            let expected = graph.compute(Multiply, width, b, low_word);
            let is_idiom = match width {
                Dword => graph.get_low_half(expected) == graph.get_low_half(a),
                Qword => expected == a,
            };
            if is_idiom {
                return Some(graph.compute(Multiply, width, b, c));
            }
            let upper = immediate(graph, And, width, c, !0xffff);
            let product = graph.compute(Multiply, width, b, upper);
            return Some(graph.compute(Add, width, a, product));
        }
        Opcode::Average => {
            let sum = graph.compute(Add, width, a, b);
            let sum = immediate(graph, Add, width, sum, 1);
            return Some(immediate(graph, ShiftRightSigned, width, sum, 1));
        }
        Opcode::ShiftLeft | Opcode::ShiftRight => {
            let count = immediate(graph, And, Dword, b, u64::from(parameter) % width.bits());
            let right = if signed { ShiftRightSigned } else { ShiftRight };
            let operation = if opcode == Opcode::ShiftLeft { ShiftLeft } else { right };
            return Some(graph.compute(operation, width, a, count));
        }
        Opcode::RotateLeft | Opcode::RotateRight => {
            let (width, zero) =
                (if parameter < 32 { Dword } else { Qword }, Value::Scalar(Graph::ZERO));
            // With more bits than the rotation has, a source is not plainly rotated.
            let is_plain = width == Qword || graph.get_high_half(a) == Graph::ZERO;
            let mut counts = [b, graph.compute(Subtract, Dword, zero, b)];
            if opcode == Opcode::RotateRight {
                counts.reverse();
            }
            let [left, right] =
                counts.map(|count| immediate(graph, And, Dword, count, parameter.into()));
            let (left, right) = (
                graph.compute(ShiftLeft, width, a, left),
                graph.compute(ShiftRight, width, a, right),
            );
            let rotated = graph.compute(Or, width, left, right);
            return is_plain
                .then(|| immediate(graph, And, width, rotated, u64::MAX >> (63 - parameter)));
        }
        Opcode::Magnitude => {
            let negated = graph.compute(Subtract, width, Value::Scalar(Graph::ZERO), a);
            return Some(graph.compute(Maximum { signed: true }, width, a, negated));
        }
        Opcode::SelectByMask => {
            let difference = graph.compute(Xor, width, a, b);
            let flips = graph.compute(And, width, difference, c);
            return Some(graph.compute(Xor, width, flips, b));
        }
        Opcode::Dot4 => {
            let [_, b, c] = dwords(graph);
            let products = multiply_bytes(graph, [b, c], parameter);
            let products = graph.sign_extend(products);
            return Some(graph.compute(Add, width, a, products));
        }
        Opcode::Ternary => {
            let inputs = dwords(graph);
            apply_truth_table(graph, parameter, &inputs)
        }
        Opcode::Carry | Opcode::Borrow => {
            let [a, b, _] = dwords(graph);
            let (a, b) = if opcode == Opcode::Carry { (a, graph.not(b)) } else { (b, a) };
            let mask = graph.above(Dword, a, b);
            graph.dword_immediate(And, mask, 1)
        }
        Opcode::ExtractBits if width == Dword => {
            let [length, offset, value] = dwords(graph);
            let [length, offset] = [length, offset].map(|id| graph.dword_immediate(And, id, 31));
            let (end, bits) = (graph.dword(Add, length, offset), graph.constant(32u32));
            let above = graph.dword(Subtract, bits, end);
            let above = graph.dword(Maximum { signed: true }, above, Graph::ZERO);
            let [left, right] = [above, graph.dword(Add, above, offset)]
                .map(|id| graph.dword_immediate(And, id, 31));
            let top = graph.dword(ShiftLeft, value, left);
            let field = graph.dword(if signed { ShiftRightSigned } else { ShiftRight }, top, right);
            let is_empty = graph.dword(Equal, length, Graph::ZERO);
            graph.select(is_empty, Graph::ZERO, field)
        }
        Opcode::Unpack => {
            let [packed, lane, _] = dwords(graph);
            let lane = graph.dword_immediate(And, lane, 7);
            let position = graph.dword_immediate(ShiftLeft, lane, 2);
            let shifted = graph.dword(ShiftRight, packed, position);
            let field = graph.dword_immediate(And, shifted, 15);
            let biased = graph.dword_immediate(Xor, field, parameter);
            graph.dword_immediate(Subtract, biased, parameter)
        }
        Opcode::CountOnes | Opcode::LeadingZeros | Opcode::FirstLowBit
            if let Value::Scalar(a) = a =>
        {
            match opcode {
                Opcode::CountOnes => graph.add(Primitive::CountOnes, &[a]),
                Opcode::LeadingZeros => graph.add(Primitive::LeadingZeros, &[a]),
                _ => {
                    let (count, is_zero) = (
                        graph.add(Primitive::TrailingZeros, &[a]),
                        graph.dword(Equal, a, Graph::ZERO),
                    );
                    graph.dword(Or, count, is_zero)
                }
            }
        }
        _ => return None,
    };
    Some(graph.zero_extend(dword))
}

/// A dword mask of the lanes where one of `outcomes` holds.
pub fn compare(
    graph: &mut Graph,
    outcomes: u32,
    width: Width,
    signed: bool,
    a: Value,
    b: Value,
) -> Id {
    const ORDERED: u32 = outcome::LESS | outcome::EQUAL | outcome::GREATER;
    match outcomes & ORDERED {
        0 => Graph::ZERO,
        outcome::LESS => graph.compare_greater(width, signed, b, a),
        outcome::EQUAL => graph.compare_equal(width, a, b),
        outcome::GREATER => graph.compare_greater(width, signed, a, b),
        outcomes => {
            let inverse = compare(graph, ORDERED - outcomes, width, signed, a, b);
            graph.not(inverse)
        }
    }
}

/// The function of `inputs` whose row `i` is bit `i` of `table`; the first input is the lowest.
fn apply_truth_table(graph: &mut Graph, table: u32, inputs: &[Id]) -> Id {
    let Some((&last, rest)) = inputs.split_last() else {
        return graph.constant((table & 1).wrapping_neg());
    };
    let [zeros, ones] =
        [table, table >> (1 << rest.len())].map(|table| apply_truth_table(graph, table, rest));
    if ones == graph.not(zeros) {
        graph.dword(Xor, zeros, last)
    } else {
        graph.select_bits(Dword, last, ones, zeros)
    }
}

/// The sums of the products of four bytes. `signs` has a bit for each factor that is signed.
fn multiply_bytes(graph: &mut Graph, factors: [Id; 2], signs: u32) -> Id {
    let [even, odd] = [0, 8].map(|shift| {
        let [a, b] = [0, 1].map(|nth| {
            let shifted = graph.dword_immediate(ShiftRight, factors[nth], shift);
            let words = graph.dword_immediate(And, shifted, 0x00ff_00ff);
            if signs >> nth & 1 == 0 {
                return words;
            }
            let biased = graph.dword_immediate(Xor, words, 0x0080_0080);
            graph.dword_immediate(SubtractWords, biased, 0x0080_0080)
        });
        graph.dword(MultiplyAddWords, a, b)
    });
    graph.dword(Add, even, odd)
}
