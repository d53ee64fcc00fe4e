//! The opcodes of the instructions that have one of their own.

use crate::isa::{Condition, Function, MathFunction};
use crate::machine::ir::Opcode;
use crate::machine::ir::outcome::{EQUAL, GREATER, LESS, UNORDERED};

pub fn get_opcode(function: Function) -> Option<Opcode> {
    use Function::*;
    Some(match function {
        And => Opcode::And,
        Or => Opcode::Or,
        Xor => Opcode::Xor,
        Bfn(_) => Opcode::Ternary,
        Add | Addc => Opcode::Add,
        Subb => Opcode::Subtract,
        Add3 => Opcode::Add3,
        Mul => Opcode::Multiply,
        Mad | Mac => Opcode::MultiplyAdd,
        Mach | Macl => Opcode::MultiplyAddUpper,
        Avg => Opcode::Average,
        Dp4a => Opcode::Dot4,
        Shl => Opcode::ShiftLeft,
        Shr | Asr => Opcode::ShiftRight,
        Rol => Opcode::RotateLeft,
        Ror => Opcode::RotateRight,
        Bfe => Opcode::ExtractBits,
        Bfi1 => Opcode::BitMask,
        Bfi2 => Opcode::InsertBits,
        Bfrev => Opcode::ReverseBits,
        Cbit => Opcode::CountOnes,
        Lzd => Opcode::LeadingZeros,
        Fbl => Opcode::FirstLowBit,
        Fbh => Opcode::FirstHighBit,
        Rndd => Opcode::Floor,
        Rndu => Opcode::Ceiling,
        Rndz => Opcode::Truncate,
        Rnde => Opcode::RoundToEven,
        Frc => Opcode::Fraction,
        Math(MathFunction::Inv) => Opcode::Reciprocal,
        Math(MathFunction::Sqt) => Opcode::SquareRoot,
        Math(MathFunction::Rsqt) => Opcode::ReciprocalSquareRoot,
        Math(MathFunction::Exp) => Opcode::Exp2,
        Math(MathFunction::Log) => Opcode::Log2,
        Math(MathFunction::Sin) => Opcode::Sine,
        Math(MathFunction::Cos) => Opcode::Cosine,
        Math(MathFunction::Tanh) => Opcode::Tanh,
        Math(MathFunction::Sigm) => Opcode::Sigmoid,
        Lfsr(_) => Opcode::StepShiftRegisters,
        Math(MathFunction::Invm) => Opcode::ReciprocalSeed,
        Math(MathFunction::Rsqtm) => Opcode::RootSeed,
        Madm => Opcode::MultiplyAddExtended,
        Mov | Movi | Sel | Csel | Cmp | Cmpn | Not | Srnd | Mullh | Dnscl(_) | Shfl => return None,
    })
}

/// The outcomes of a comparison for which `condition` holds.
pub fn get_outcomes(condition: Condition) -> u32 {
    match condition {
        Condition::Eq => EQUAL,
        Condition::Ne => LESS | GREATER | UNORDERED,
        Condition::Gt => GREATER,
        Condition::Ge => GREATER | EQUAL,
        Condition::Lt => LESS,
        Condition::Le => LESS | EQUAL,
        Condition::Un => UNORDERED,
        Condition::Eo => LESS | EQUAL | GREATER | UNORDERED,
        Condition::Ov => 0,
    }
}
