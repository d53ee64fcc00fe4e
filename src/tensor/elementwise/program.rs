//! Compiles a formula for the accumulator machine of `opencl/elementwise.cl`.
//!
//! Operands are ordered as by Sethi and Ullman, so temporary slots grow with the logarithm of the
//! formula's size. A temporary takes the lowest slot that the code after it leaves unused, which
//! gives the innermost ones slot 0, in registers.

use std::cmp::Reverse;

use zerocopy::{Immutable, IntoBytes};

use super::expression::{Node, Operator, pop_operands};
use crate::data::Element;
use crate::tensor::plan::Matrices;

// The kernel's codes for sources, and its opcodes that are no `Operator`.
const CONSTANT: i32 = 0;
const SLOT: i32 = 1;
const INPUT: i32 = 2;
const TRANSPOSED_INPUT: i32 = 3;
const LOAD: i32 = 16;
const SAVE: i32 = 17;
const TEST: i32 = 18;
const SELECT: i32 = 19;
const FIRST_FUNCTION: i32 = 32;

/// The kernel's `instruction`: `accumulator = opcode(accumulator, source)`.
#[derive(Clone, Copy, Default, Immutable, IntoBytes)]
#[repr(C)]
pub(super) struct Instruction {
    opcode: i32,
    source: i32,
    index: i32,
    pitch: i32,
    is_reversed: i32,
    padding: i32,
    constant_bits: u64,
}

impl Instruction {
    fn with_opcode(self, opcode: i32) -> Self {
        Self { opcode, ..self }
    }
}

/// Instructions that leave a value in the accumulator.
#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    /// It uses only the slots below this.
    pub slot_count: usize,
}

impl Program {
    /// Compiles `nodes`, whose tensors index `inputs`, for tensors of `element`.
    pub fn compile(nodes: &[Node<usize>], inputs: &[&Matrices], element: Element) -> Self {
        let mut stack = Vec::new();
        for node in nodes {
            let program = match *node {
                Node::Constant(value) => {
                    let constant_bits = match element {
                        Element::F64 => value.to_bits(),
                        Element::I32 => (value as i32).cast_unsigned().into(),
                        _ => (value as f32).to_bits().into(),
                    };
                    Self::load(Instruction { source: CONSTANT, constant_bits, ..<_>::default() })
                }
                Node::Tensor(index) => Self::load(Instruction {
                    source: if inputs[index].transposed { TRANSPOSED_INPUT } else { INPUT },
                    index: index as i32,
                    pitch: inputs[index].pitch_bytes() as i32,
                    ..Instruction::default()
                }),
                Node::Unary(function) => {
                    let [mut program]: [Self; 1] = pop_operands(&mut stack);
                    let opcode = FIRST_FUNCTION + function as i32;
                    program.instructions.push(Instruction::default().with_opcode(opcode));
                    program
                }
                Node::Binary(operator) => Self::compile_binary(operator, pop_operands(&mut stack)),
                Node::Select => {
                    let (mut program, [condition, chosen, other]) =
                        Self::evaluate_to_slots(pop_operands(&mut stack), 0);
                    let sequence = [(condition, TEST), (chosen, LOAD), (other, SELECT)];
                    program
                        .instructions
                        .extend(sequence.map(|(source, op)| source.with_opcode(op)));
                    program
                }
            };
            stack.push(program);
        }
        let [mut program] = pop_operands(&mut stack);
        program.allocate_function_slot();
        program
    }

    fn load(source: Instruction) -> Self {
        Self { instructions: vec![source.with_opcode(LOAD)], slot_count: 0 }
    }

    /// The source that it loads, if it does nothing else.
    fn as_leaf(&self) -> Option<Instruction> {
        if let [load] = self.instructions[..] { Some(load) } else { None }
    }

    fn compile_binary(operator: Operator, [left, right]: [Self; 2]) -> Self {
        use Operator::*;
        let (operator, left, right) = match operator {
            Greater => (Less, right, left),
            GreaterEqual => (LessEqual, right, left),
            _ => (operator, left, right),
        };
        // One operand stays in the accumulator. The other is a leaf, or is evaluated before it.
        let is_reversed = right.as_leaf().is_none()
            && (left.as_leaf().is_some() || left.slot_count >= right.slot_count);
        let (last, other) = if is_reversed { (right, left) } else { (left, right) };
        let (mut program, [source]) = Self::evaluate_to_slots([other], last.slot_count);
        program.append(last);
        let is_commutative = matches!(operator, Add | Multiply | Min | Max | Equal | NotEqual);
        let is_reversed = (is_reversed && !is_commutative).into();
        program
            .instructions
            .push(Instruction { is_reversed, ..source.with_opcode(operator as i32) });
        program
    }

    /// Saves each operand that is not a leaf to a slot from `free_slot` up. Returns the code, and
    /// the source of each operand.
    fn evaluate_to_slots<const N: usize>(
        mut operands: [Self; N],
        mut free_slot: usize,
    ) -> (Self, [Instruction; N]) {
        let mut sources = operands.each_ref().map(|operand| operand.instructions[0]);
        let mut order = Vec::from_iter((0..N).filter(|&index| operands[index].as_leaf().is_none()));
        order.sort_by_key(|&index| Reverse(operands[index].slot_count));
        for &index in order.iter().rev() {
            sources[index] =
                Instruction { source: SLOT, index: free_slot as i32, ..<_>::default() };
            let operand = &mut operands[index];
            operand.instructions.push(sources[index].with_opcode(SAVE));
            operand.slot_count = operand.slot_count.max(free_slot + 1);
            free_slot = operand.slot_count;
        }
        let mut program = Self::default();
        order.into_iter().for_each(|index| program.append(std::mem::take(&mut operands[index])));
        (program, sources)
    }

    fn append(&mut self, other: Self) {
        self.slot_count = self.slot_count.max(other.slot_count);
        if self.instructions.is_empty() {
            self.instructions = other.instructions;
        } else {
            self.instructions.extend(other.instructions);
        }
    }

    /// Unary functions share one more slot, which must be in local memory.
    fn allocate_function_slot(&mut self) {
        let slot = self.slot_count.max(1);
        for call in self.instructions.iter_mut().filter(|each| each.opcode >= FIRST_FUNCTION) {
            (call.index, self.slot_count) = (slot as i32, slot + 1);
        }
    }
}
