//! One operation of an instruction, as an observer sees it: which bytes each lane read and wrote.

use std::ops::Range;

use super::ir::{OpKind, Opcode};
use super::registers::{FILE_BYTES, MATH_MACRO, Registers};
use super::semantics::{Handler, Role};
use crate::isa::Type;

/// The most bytes that a lanewise operation writes: 16 lanes of 64 bits.
const MAX_OUTPUT_BYTES: usize = 128;

/// What an operation does with its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationClass {
    /// Copies, selects or combines bits. A move is of this class whatever its type, because
    /// compilers also move integers as floats.
    Bits,
    /// Float arithmetic, or a conversion.
    Numeric {
        /// The type of the inputs.
        input: Type,
        /// The type of the result.
        output: Type,
    },
    /// A comparison whose result is a mask in each lane.
    Comparison,
    /// A comparison whose result is one bit of a flag register for each lane.
    FlagTest,
}

/// One lane of an operand.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Its offsets in the register file; empty for a constant.
    pub bytes: Range<usize>,
    /// Its value, after any source modifier.
    pub bits: u64,
}

/// The state that an operation may overwrite, captured before it runs.
pub(super) struct OperationSnapshot {
    lanes: u32,
    predicate: u32,
    output: [u8; MAX_OUTPUT_BYTES],
}

impl OperationSnapshot {
    pub fn capture(op: &Handler, registers: &Registers) -> Self {
        let (lanes, predicate) =
            (op.mask.get_executing_lanes(registers), op.mask.get_predicate(registers));
        let lanes = if has_role(op, Role::Select) { lanes } else { lanes & predicate };
        Self { lanes, predicate, output: registers.read(op.output.offset.into()) }
    }
}

fn has_role(op: &Handler, role: Role) -> bool {
    op.kernel.is_some_and(|kernel| kernel.traits.role == role)
}

/// An operation that has just run. An instruction has one or more, of up to 32 lanes each.
#[derive(Clone, Copy)]
pub struct OperationView<'a> {
    pub(super) op: &'a Handler,
    pub(super) snapshot: &'a OperationSnapshot,
    pub(super) registers: &'a Registers,
}

impl OperationView<'_> {
    /// The size of the register file, with the architecture registers and the temporaries.
    pub const REGISTER_FILE_BYTES: usize = FILE_BYTES;

    /// The lanes that it ran in.
    #[inline]
    pub fn get_lanes(&self) -> u32 {
        self.snapshot.lanes
    }

    /// The number of lanes, enabled or not.
    pub fn get_width(&self) -> usize {
        self.op.mask.all.count_ones() as usize
    }

    /// What it does with its inputs.
    #[inline]
    pub fn get_class(&self) -> OperationClass {
        let Some(computation) = self.op.get_computation() else { return OperationClass::Bits };
        let output = computation.ty;
        match computation.opcode {
            _ if has_role(self.op, Role::Test) => OperationClass::FlagTest,
            Opcode::Compare | Opcode::FavourNumber => OperationClass::Comparison,
            Opcode::Copy | Opcode::Select | Opcode::SelectByMask => OperationClass::Bits,
            Opcode::Convert(input) | Opcode::RoundStochastically(input) => {
                OperationClass::Numeric { input, output }
            }
            _ if output.is_float() => OperationClass::Numeric { input: output, output },
            _ => OperationClass::Bits,
        }
    }

    /// Whether it writes the instruction's destination, and not flags or an intermediate value.
    pub fn writes_destination(&self) -> bool {
        self.get_output(0).bytes.start < MATH_MACRO
    }

    /// The result in `lane`. That of a [flag test](OperationClass::FlagTest) is 0 or 1.
    #[inline]
    pub fn get_output(&self, lane: usize) -> Operand {
        let (file, op) = (&self.registers.0, self.op);
        let bytes = match &op.kind {
            OpKind::Gather(access) | OpKind::Scatter(access) => {
                let start = op.get_copy_offsets(access, lane, self.registers).1;
                start..start + usize::from(access.size)
            }
            _ if has_role(op, Role::Test) => {
                let start = usize::from(op.output.offset) + lane / 8;
                let bits = (file[start] >> (lane % 8) & 1).into();
                return Operand { bytes: start..start + 1, bits };
            }
            _ => op.output.get_cell(lane),
        };
        let bits = self.registers.read::<u64>(bytes.start) & u64::MAX >> (64 - 8 * bytes.len());
        Operand { bytes, bits }
    }

    /// The inputs of `lane`, as they were before it ran. A selection has only the one that it chose.
    pub fn list_inputs(&self, lane: usize) -> impl Iterator<Item = Operand> {
        let (op, snapshot) = (self.op, self.snapshot);
        let indices = match (op.get_computation().map(|each| each.opcode), op.kernel) {
            (Some(Opcode::Select), _) => {
                let chosen = usize::from(snapshot.predicate >> lane & 1 == 0);
                chosen..chosen + 1
            }
            (Some(Opcode::Convert(_) | Opcode::RoundStochastically(_)), _) | (_, None) => 0..1,
            (_, Some(kernel)) => 0..kernel.inputs,
        };
        indices.map(move |index| match &op.kind {
            OpKind::Gather(access) | OpKind::Scatter(access) => {
                let start = op.get_copy_offsets(access, lane, self.registers).0;
                Operand { bytes: start..start + usize::from(access.size), ..self.get_output(lane) }
            }
            OpKind::Lanewise(_) => {
                let (input, bytes) = (op.inputs[index], op.inputs[index].get_cell(lane));
                let cell = bytes.clone().rfold(0, |cell, offset| {
                    let saved = snapshot.output.get(offset.wrapping_sub(op.output.offset.into()));
                    cell << 8 | u64::from(*saved.unwrap_or(&self.registers.0[offset]))
                });
                Operand { bytes, bits: input.lane(cell) }
            }
        })
    }
}
