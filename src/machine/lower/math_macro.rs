//! Lowers `math.invm`, `math.rsqtm` and `madm`.

use super::builder::{Builder, Operand, Target};
use crate::isa::{Alu, Function, Instruction, MathFunction, Type};
use crate::machine::ir::{OpKind, Opcode};
use crate::machine::semantics::Extensions;
use crate::machine::unsupported::Feature;

impl Builder<'_> {
    /// Writes the result of a math macro to `target`. Returns the early-out flags of a seed, or the
    /// result of `madm`.
    pub(super) fn lower_math_macro(
        &mut self,
        instruction: &Instruction,
        alu: &Alu,
        sources: &[Operand],
        target: Target,
    ) -> Result<Operand, Feature> {
        let (name, ty): (&'static str, _) = (alu.function.into(), target.ty);
        let (opcode, early_out, input_count) = match alu.function {
            Function::Math(MathFunction::Invm) => {
                (Opcode::ReciprocalSeed, Some(Opcode::IsQuotientSpecial), 2)
            }
            Function::Math(_) => (Opcode::RootSeed, Some(Opcode::IsRootSpecial), 1),
            _ => (Opcode::MultiplyAddExtended, None, 3),
        };
        if sources.len() < input_count {
            return Err(Feature::NullSource(name));
        } else if !matches!(ty, Type::F | Type::Df) || sources.iter().any(|source| source.ty != ty)
        {
            return Err(Feature::MathMacroTypes(name));
        } else if alu.saturate {
            return Err(Feature::MathMacroSaturation(name));
        }
        let flags = early_out
            .map_or(target.operand(), |opcode| self.compute(opcode.at(ty), sources, Type::D));
        let first_op = self.ops.len();
        self.emit(opcode.at(ty), sources, target);
        for (op, half) in self.ops[first_op..].iter_mut().zip([0, 16]) {
            let extensions =
                Extensions::new(alu.extra_precision, instruction.channel_offset + half);
            op.kind = OpKind::Lanewise(opcode.with(ty, extensions.0));
        }
        Ok(flags)
    }
}
