//! Lowers moves from one type to another.

use std::ops::RangeInclusive;

use super::builder::{Builder, Operand, Target, get_range};
use crate::isa::Type;
use crate::machine::ir::Opcode;

/// The parameter of a conversion that rounds to odd, and of one of a half that ignores the mode.
const TO_ODD: u32 = 1;
const IGNORES_MODE: u32 = 1;

impl Builder<'_> {
    /// `mov`: writes `value` to `target` in the target's type.
    pub(super) fn convert(&mut self, value: Operand, target: Target, saturate: bool) {
        let is_fp8 = |ty| matches!(ty, Type::Bf8 | Type::Hf8);
        // Between a half and an 8-bit float, denormals are kept whatever `cr0` says.
        if value.ty == Type::Hf && is_fp8(target.ty) {
            let single = self.compute(
                Opcode::Convert(Type::Hf).with(Type::F, IGNORES_MODE),
                &[value],
                Type::F,
            );
            return self.convert(single, target, saturate);
        } else if is_fp8(value.ty) && target.ty == Type::Hf && !saturate {
            let single = self.converted(value, Type::F);
            return self.emit(
                Opcode::Convert(Type::F).with(Type::Hf, IGNORES_MODE),
                &[single],
                target,
            );
        }
        let value = if saturate { self.saturated(value, target.ty) } else { value };
        match (value.ty.is_float(), target.ty.is_float()) {
            (true, true) if value.ty != target.ty => self.float_to_float(value, target),
            (false, true) => self.integer_to_float(value, target),
            (true, false) => self.float_to_integer(value, target),
            _ => self.emit(Opcode::Copy.at(target.ty), &[value], target),
        }
    }

    /// `value` in a type that holds it exactly, or as an instruction would round it.
    pub(super) fn converted(&mut self, value: Operand, ty: Type) -> Operand {
        if value.ty == ty {
            return value;
        }
        let temporary = self.temporary(ty);
        self.convert(value, temporary, false);
        temporary.operand()
    }

    /// A float as `F` or `Df`.
    fn widened(&mut self, value: Operand) -> Operand {
        self.converted(value, if value.ty == Type::Df { Type::Df } else { Type::F })
    }

    fn saturated(&mut self, value: Operand, ty: Type) -> Operand {
        match (value.ty.is_float(), ty.is_float()) {
            (_, true) if matches!(ty, Type::Bf8 | Type::Hf8) => {
                let value = self.converted(value, Type::F);
                let max_normal: f32 = if ty == Type::Bf8 { 57344.0 } else { 448.0 };
                self.compute(
                    Opcode::ClampFinite.with(Type::F, max_normal.to_bits()),
                    &[value],
                    Type::F,
                )
            }
            (_, true) => {
                let value = self.widened(value);
                self.compute(Opcode::Saturate.at(value.ty), &[value], value.ty)
            }
            (false, false) => self.clamped(value, get_range(ty)),
            (true, false) => value,
        }
    }

    fn clamped(&mut self, mut value: Operand, limits: RangeInclusive<i128>) -> Operand {
        let (range, ty) = (value.range(), Operand::common_type(&[value]));
        let limit = |limit: &i128| Operand::constant(*limit as u64, ty);
        if range.start() < limits.start() {
            value = self.compute(Opcode::Maximum.at(ty), &[value, limit(limits.start())], ty);
        }
        if range.end() > limits.end() {
            value = self.compute(Opcode::Minimum.at(ty), &[value, limit(limits.end())], ty);
        }
        value
    }

    fn integer_to_float(&mut self, value: Operand, target: Target) {
        let from = Operand::common_type(&[value]);
        // Whatever f32 rounds is far beyond the range of a half.
        let computation = match target.ty {
            Type::F | Type::Df => {
                return self.emit(Opcode::Convert(from).at(target.ty), &[value], target);
            }
            Type::Hf => Opcode::Convert(from).at(Type::F),
            _ if value.ty.bytes() <= 2 => Opcode::Convert(from).at(Type::F),
            _ => {
                Opcode::Convert(if from == Type::Uq { from } else { Type::Q }).with(Type::F, TO_ODD)
            }
        };
        let single = self.compute(computation, &[value], Type::F);
        self.float_to_float(single, target);
    }

    /// It always saturates, and a NaN becomes 0.
    fn float_to_integer(&mut self, value: Operand, target: Target) {
        let (value, limits) = (self.widened(value), get_range(target.ty));
        let [least, most] =
            [limits.start(), limits.end()].map(|&limit| Operand::constant(limit as u64, Type::Q));
        let to = if target.ty.bytes() == 8 { target.ty } else { Type::D };
        self.emit(Opcode::Convert(value.ty).at(to), &[value, least, most], target);
    }

    fn float_to_float(&mut self, value: Operand, target: Target) {
        let single = match (value.ty, target.ty) {
            (Type::Tf32, Type::F) => return self.emit(Opcode::Copy.at(Type::F), &[value], target),
            (Type::F, _) | (_, Type::F) => {
                return self.emit(Opcode::Convert(value.ty).at(target.ty), &[value], target);
            }
            (Type::Df, _) => {
                self.compute(Opcode::Convert(Type::Df).with(Type::F, TO_ODD), &[value], Type::F)
            }
            _ => self.converted(value, Type::F),
        };
        self.float_to_float(single, target);
    }
}
