//! Chooses the operations of an arithmetic instruction: the precision that it computes in, what it
//! does to the accumulator, and how it sets flags.

use arrayvec::ArrayVec;

use super::builder::{Builder, Modifier, Operand, Storage, Target, get_flags_offset};
use super::opcode::{get_opcode, get_outcomes};
use crate::arch::REGISTER_BYTES;
use crate::isa::{
    Alu, Condition, Destination, Function, Instruction, Location, Region, Register, Source, Type,
    Value,
};
use crate::machine::ir::{Computation, ExecutionMask, OpKind, Opcode};
use crate::machine::registers::*;
use crate::machine::semantics::get_kernel;
use crate::machine::unsupported::Feature;

type Sources = ArrayVec<Operand, 3>;

/// A computation with its inputs, before it has a destination.
struct Expression {
    computation: Computation,
    sources: Sources,
    /// The type of its result.
    ty: Type,
}

impl Builder<'_> {
    /// Appends `alu`. With `wide`, a result in the accumulator keeps all 64 bits for a later `mach`.
    pub fn lower(
        &mut self,
        instruction: &Instruction,
        alu: &Alu,
        wide: bool,
    ) -> Result<(), Feature> {
        use Function::*;
        let Destination { ty, location, stride } = alu.destination;
        let condition = alu.condition.filter(|_| !matches!(alu.function, Sel | Csel));
        let discarded = matches!(location, Location::Direct { register: Register::Null, .. });
        // Code for PVC holds a `csel` with no condition, only to work around a fault of the chip.
        if (alu.function, alu.condition) == (Csel, None) {
            return Ok(());
        }
        if discarded && condition.is_none() && !matches!(alu.function, Addc | Subb | Mach) {
            return Ok(());
        }
        let mask = self.lower_mask(instruction);
        let sources = self.sources(alu)?;
        if alu.function == Mullh {
            return self.lower_mullh(alu, &sources, mask);
        }
        let flags = Target { ty: Type::Uw, offset: get_flags_offset(instruction), stride: 2, mask };
        if let (Cmp, Some(condition), true) = (alu.function, condition, discarded) {
            let test = self.comparison(condition, sources, Opcode::Test);
            self.emit(test.computation, &test.sources, flags);
            return Ok(());
        }

        let written = if alu.function == Sel { unpredicated(mask) } else { mask };
        let region = Region { vertical: Some(stride), width: 1, horizontal: 0 };
        let access =
            if discarded { None } else { Some(self.get_region_access(location, region, ty)?) };
        let regular = access.and_then(|access| {
            let stride = self.find_stride(&access)?.max(ty.bytes());
            Some(Target { ty, offset: access.start as usize, stride, mask: written })
        });
        let direct =
            regular.filter(|&target| !sources.iter().any(|&source| self.clobbers(target, source)));
        let target = direct.unwrap_or_else(|| self.temporary(ty));

        let exact = if alu.function.is_math_macro() {
            self.lower_math_macro(instruction, alu, &sources, target)?
        } else {
            self.result(alu, sources, target, mask, wide)?
        };
        match (direct, regular, access) {
            (None, Some(regular), _) => self.convert(target.operand(), regular, false),
            (None, None, Some(access)) => {
                self.emit_region_copy(OpKind::Scatter(access), target, written)
            }
            _ => {}
        }
        if let Some(condition) = condition {
            self.set_flags(alu.function, condition, exact, target, flags);
        }
        if matches!(location, Location::Direct { register: Register::State(0), .. }) {
            self.scalar(ENABLED, |builder, target| {
                let parked =
                    Operand { modifier: Modifier::Invert, ..Operand::cells(PARKED, 0, Type::Ud) };
                builder.emit(
                    Opcode::And.at(Type::Ud),
                    &[Operand::cells(DISPATCHED, 0, Type::Ud), parked],
                    target,
                );
            });
        }
        Ok(())
    }

    fn sources(&mut self, alu: &Alu) -> Result<Sources, Feature> {
        use Function::*;
        let logic = matches!(alu.function, Not | And | Or | Xor | Bfn(_));
        match (alu.function, &alu.sources[..]) {
            (Movi, [source @ Source { value: Value::Registers(location, _), .. }, rest @ ..]) => {
                if rest.iter().any(|index| matches!(index.value, Value::Immediate(_))) {
                    return Err(Feature::ImmediateIndices);
                }
                let value =
                    Value::Registers(*location, Region { vertical: None, width: 1, horizontal: 0 });
                Ok(Sources::from_iter([self.source(&Source { value, ..*source }, false)?]))
            }
            (_, sources) => {
                let used = |source: &&Source| {
                    !matches!(
                        source.value,
                        Value::Registers(Location::Direct { register: Register::Null, .. }, _)
                    )
                };
                sources.iter().filter(used).map(|source| self.source(source, logic)).collect()
            }
        }
    }

    /// Whether writing the first 16 lanes would change what the other 16 read.
    fn clobbers(&self, target: Target, source: Operand) -> bool {
        let Storage::Cells { offset, stride } = source.storage else { return false };
        let unread = offset + 16 * stride..offset + 31 * stride + source.ty.bytes();
        self.width > 16
            && unread.start < target.offset + 16 * target.stride
            && target.offset < unread.end
    }

    /// Writes the instruction's result to `target`, and returns it as it was before conversion.
    fn result(
        &mut self,
        alu: &Alu,
        mut sources: Sources,
        target: Target,
        mask: ExecutionMask,
        wide: bool,
    ) -> Result<Operand, Feature> {
        use Function::*;
        let name: &'static str = alu.function.into();
        let first = *sources.first().ok_or(Feature::NullSource(name))?;
        // The implicit accumulator lies as the destination does.
        let byte = match alu.destination.location {
            Location::Direct { byte, .. } => usize::from(byte),
            Location::Indirect { .. } => 0,
        };
        let stride = (usize::from(alu.destination.stride).max(1) * target.ty.bytes()).min(8);
        let accumulator = Target { ty: target.ty, offset: ACCUMULATORS + byte, stride, mask };
        let wide_at = |offset| Target {
            ty: Type::Q,
            offset: WIDE_ACCUMULATORS + 2 * (offset - ACCUMULATORS),
            stride: 8,
            mask,
        };
        let to_accumulator =
            (ACCUMULATORS..ACCUMULATORS + 2 * REGISTER_BYTES).contains(&target.offset);
        if wide
            && to_accumulator
            && matches!(target.ty, Type::D | Type::Ud)
            && !alu.saturate
            && matches!(alu.function, Mul | Mov)
        {
            let whole = self.result(alu, sources, wide_at(target.offset), mask, false)?;
            self.convert(whole, target, false);
            return Ok(whole);
        }

        let expression = match (alu.function, alu.condition) {
            (Mov | Movi, _) => {
                self.convert(first, target, alu.saturate);
                return Ok(target.operand());
            }
            (Not, _) => {
                let modifier = if first.modifier == Modifier::Invert {
                    Modifier::None
                } else {
                    Modifier::Invert
                };
                self.convert(Operand { modifier, ..first }, target, false);
                return Ok(target.operand());
            }
            (Cmp | Cmpn, Some(condition)) => {
                let mut test = self.comparison(condition, sources, Opcode::Compare);
                if alu.function == Cmpn && test.sources[1].ty.is_float() {
                    let (second, compared) = (test.sources[1], self.evaluate(&test));
                    (test.computation.opcode, test.sources) =
                        (Opcode::FavourNumber, Sources::from_iter([compared, second]));
                }
                self.emit_result(test, Target { ty: signed(target.ty.bytes()), ..target }, false);
                return Ok(target.operand());
            }
            (Sel, Some(condition)) => self.extremum(condition, sources),
            (Sel, None) => {
                // The predicate chooses, so the choice is made in a temporary that has it.
                let (sources, ty) = self.alternatives(sources, target.ty, alu.saturate);
                let direct =
                    !alu.saturate && (ty == target.ty || !ty.is_float() && !target.ty.is_float());
                let chosen = if direct { target } else { self.temporary(ty) };
                let mask = ExecutionMask { flags: mask.flags, invert: mask.invert, ..chosen.mask };
                self.emit(Opcode::Select.at(ty), &sources, Target { mask, ..chosen });
                if !direct {
                    self.convert(chosen.operand(), target, alu.saturate);
                }
                return Ok(chosen.operand());
            }
            (Csel, Some(condition)) if sources.len() == 3 => {
                let tested = sources.remove(2);
                let test = self.comparison(
                    condition,
                    Sources::from_iter([tested, Operand::constant(0, tested.ty)]),
                    Opcode::Compare,
                );
                let selector = self.evaluate(&test);
                let (mut sources, ty) = self.alternatives(sources, target.ty, alu.saturate);
                sources.push(selector);
                Expression { computation: Opcode::SelectByMask.at(ty), sources, ty }
            }
            (Srnd, _)
                if matches!(
                    (first.ty, target.ty),
                    (Type::F, Type::Hf) | (Type::Hf, Type::Bf8 | Type::Ub)
                ) =>
            {
                let computation =
                    Opcode::RoundStochastically(first.ty).with(target.ty, alu.saturate.into());
                let rounded = Expression { computation, sources, ty: target.ty };
                if first.ty == Type::Hf && rounded.sources.len() == 2 {
                    return Ok(self.emit_result(rounded, target, false));
                }
                rounded
            }
            (Dnscl(downscale), _) => return self.lower_downscale(downscale, &sources, target),
            (Shfl, _) => return self.lower_shuffle(&sources, target),
            (Addc | Subb, _) => {
                let opcode = if alu.function == Addc { Opcode::Carry } else { Opcode::Borrow };
                let carry = self.compute(opcode.at(Type::Ud), &sources, Type::Ud);
                let sum = self.arithmetic(alu, sources, target.ty)?;
                let sum = self.emit_result(sum, target, alu.saturate);
                self.convert(carry, accumulator, false);
                return Ok(sum);
            }
            (Mach, _) if sources.len() == 2 => {
                let whole = wide_at(accumulator.offset);
                sources.insert(0, whole.operand());
                let product = self.arithmetic(alu, sources, Type::Q)?;
                self.emit(product.computation, &product.sources, whole);
                self.convert(whole.operand(), accumulator, false);
                self.convert(Operand::cells(whole.offset + 4, 8, Type::D), target, false);
                return Ok(target.operand());
            }
            (Mac | Macl, _) if sources.len() == 2 => {
                sources.insert(0, accumulator.operand());
                self.arithmetic(alu, sources, target.ty)?
            }
            _ => self.arithmetic(alu, sources, target.ty)?,
        };
        if get_kernel(expression.computation)
            .is_none_or(|kernel| expression.sources.len() < kernel.inputs)
        {
            return Err(Feature::NullSource(name));
        }
        if alu.condition == Some(Condition::Ov) {
            let exact = self.evaluate(&expression);
            self.convert(exact, target, alu.saturate);
            return Ok(exact);
        }
        Ok(self.emit_result(expression, target, alu.saturate))
    }

    fn evaluate(&mut self, expression: &Expression) -> Operand {
        self.compute(expression.computation, &expression.sources, expression.ty)
    }

    /// Runs `expression` into `target`, directly if at most a truncation lies between them.
    fn emit_result(&mut self, expression: Expression, target: Target, saturate: bool) -> Operand {
        let Expression { computation, ref sources, ty } = expression;
        let truncates = !ty.is_float() && !target.ty.is_float() && ty.bytes() >= target.ty.bytes();
        if !saturate && (truncates || ty == target.ty) {
            self.emit(computation, sources, target);
        } else {
            let value = self.evaluate(&expression);
            self.convert(value, target, saturate);
        }
        target.operand()
    }

    fn arithmetic(
        &mut self,
        alu: &Alu,
        sources: Sources,
        result: Type,
    ) -> Result<Expression, Feature> {
        use Function::*;
        let name: &'static str = alu.function.into();
        if !sources.iter().any(|source| source.ty.is_float()) {
            return integer_arithmetic(alu, sources, result).ok_or(Feature::IntegerTypes(name));
        }
        // A narrow result is rounded once, so single precision must not round it first.
        let from_single = sources.iter().any(|source| source.ty == Type::F);
        let inexact =
            matches!(alu.function, Mad | Mac) || matches!(alu.function, Add | Mul) && from_single;
        let is_half = result == Type::Hf && sources.iter().all(|source| source.ty == Type::Hf);
        let (sources, ty) =
            self.floats(sources, inexact && !is_half && result.is_float() && result.bytes() < 4);
        let opcode = if inexact && is_half {
            Some(Opcode::MultiplyAddHalves)
        } else {
            get_opcode(alu.function)
        };
        let computation = opcode
            .map(|opcode| opcode.at(ty))
            .filter(|&computation| get_kernel(computation).is_some());
        Ok(Expression {
            computation: computation.ok_or(Feature::OperandType(name, ty))?,
            sources,
            ty,
        })
    }

    /// The sources as `F`, or as `Df` if one of them is or `double` asks for it.
    fn floats(&mut self, sources: Sources, double: bool) -> (Sources, Type) {
        let ty = if double || sources.iter().any(|source| source.ty == Type::Df) {
            Type::Df
        } else {
            Type::F
        };
        (sources.into_iter().map(|source| self.converted(source, ty)).collect(), ty)
    }

    /// The sources of a selection, in one type.
    fn alternatives(&mut self, sources: Sources, result: Type, saturate: bool) -> (Sources, Type) {
        let first = sources[0].ty;
        if !sources.iter().any(|source| source.ty.is_float()) {
            let exact = saturate || result.is_float();
            let ty =
                if exact { Operand::common_type(&sources) } else { signed(result.bytes().max(4)) };
            (sources, ty)
        } else if sources.iter().all(|source| source.ty == first) {
            (sources, first)
        } else {
            self.floats(sources, false)
        }
    }

    /// The sources in a type that holds their true values.
    fn comparable(&mut self, sources: Sources) -> (Sources, Type) {
        if sources.iter().any(|source| source.ty.is_float()) {
            return self.floats(sources, false);
        }
        let ty = Operand::common_type(&sources);
        (sources, ty)
    }

    fn extremum(&mut self, condition: Condition, sources: Sources) -> Expression {
        let (sources, ty) = self.comparable(sources);
        let is_minimum = matches!(condition, Condition::Lt | Condition::Le);
        let opcode = if is_minimum { Opcode::Minimum } else { Opcode::Maximum };
        Expression { computation: opcode.at(ty), sources, ty }
    }

    fn comparison(&mut self, condition: Condition, sources: Sources, opcode: Opcode) -> Expression {
        let (mut sources, ty) = self.comparable(sources);
        // The compiler finds the enabled lanes by comparing a register, which may be undefined, with itself.
        if let [a, b] = sources[..]
            && !ty.is_float()
            && (a.ty, a.storage, a.modifier) == (b.ty, b.storage, b.modifier)
        {
            sources.clear();
        }
        while sources.len() < 2 {
            sources.push(Operand::constant(0, ty));
        }
        Expression {
            computation: opcode.with(ty, get_outcomes(condition)),
            sources,
            ty: signed(ty.bytes()),
        }
    }

    /// A condition tests the result as it was stored; only overflow looks at the `exact` one.
    fn set_flags(
        &mut self,
        function: Function,
        condition: Condition,
        exact: Operand,
        stored: Target,
        flags: Target,
    ) {
        let (condition, sources) = match (function, condition) {
            (Function::Cmp | Function::Cmpn, _) => {
                (Condition::Ne, vec![Operand { ty: signed(stored.ty.bytes()), ..stored.operand() }])
            }
            (_, Condition::Eo) => (Condition::Ne, vec![exact]),
            (_, Condition::Ov) if !exact.ty.is_float() => {
                let wrapped = self.converted(exact, stored.ty);
                (Condition::Ne, vec![exact, wrapped])
            }
            _ => (condition, vec![stored.operand()]),
        };
        let test = self.comparison(condition, Sources::from_iter(sources), Opcode::Test);
        self.emit(test.computation, &test.sources, flags);
    }
}

fn integer_arithmetic(alu: &Alu, mut sources: Sources, result: Type) -> Option<Expression> {
    use Function::*;
    let first = sources[0];
    let has_quad = sources.iter().any(|source| source.ty.bytes() == 8);
    let shift_mask = if result.bytes() == 8 || first.ty.bytes() == 8 { 63 } else { 31 };
    let exact = alu.saturate || alu.condition == Some(Condition::Ov) || result.is_float();
    let wrapping = if exact || result.bytes() == 8 { Type::Q } else { Type::D };
    let bits =
        |flags: &[bool]| flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u32::from(flag));
    if matches!(alu.function, Shr | Rol | Ror | Cbit | Bfrev) && first.modifier == Modifier::None {
        sources[0].ty = unsigned(first.ty.bytes());
    }
    let (ty, parameter) = match (alu.function, &sources[..]) {
        (Add, &[a, b]) if alu.saturate && has_quad => {
            let negated = |source: Operand| source.modifier == Modifier::Negate;
            let is_signed = result != Type::Uq;
            let parameter =
                bits(&[a.ty.is_signed(), b.ty.is_signed(), is_signed, negated(a), negated(b)]);
            sources.iter_mut().for_each(|source| source.modifier = Modifier::None);
            let ty = if is_signed { Type::Q } else { Type::Uq };
            return Some(Expression {
                computation: Opcode::SaturatingAdd.with(ty, parameter),
                sources,
                ty,
            });
        }
        (Add | Add3 | Mul | Mad | Shl, _) if exact && has_quad => return None,
        (Mul, _) if exact && sources.iter().all(|source| *source.range().start() >= 0) => {
            (Type::Uq, 0)
        }
        (Shl, _) => (if shift_mask == 63 { Type::Q } else { wrapping }, shift_mask),
        (Shr, _) => (if shift_mask == 63 { Type::Uq } else { Type::Ud }, shift_mask),
        (Asr, _) if shift_mask == 63 => {
            (if first.ty == Type::Uq { Type::Uq } else { Type::Q }, shift_mask)
        }
        (Asr, _) => (Operand::common_type(&[first]), shift_mask),
        (Rol | Ror, _) => (Type::Uq, 8 * first.ty.bytes() as u32 - 1),
        (Lfsr(bits), _) => (Type::Ud, bits.into()),
        (Bfn(table), _) => (Type::D, table.into()),
        (Bfe, &[_, _, value]) => (if value.ty.is_signed() { Type::D } else { Type::Ud }, 0),
        (Dp4a, &[_, a, b]) => (Type::Q, bits(&[a.ty.is_signed(), b.ty.is_signed()])),
        (Avg, _) => (Type::Q, 0),
        (Bfi1 | Bfi2 | Bfrev | Cbit | Lzd | Fbl | Fbh, _) => (Type::Ud, 0),
        _ => (wrapping, 0),
    };
    let computation = get_opcode(alu.function)?.with(ty, parameter);
    get_kernel(computation).map(|_| Expression { computation, sources, ty })
}

/// The same lanes, whatever the predicate.
fn unpredicated(mask: ExecutionMask) -> ExecutionMask {
    ExecutionMask { flags: EVERY_LANE as u16, invert: 0, ..mask }
}

fn signed(bytes: usize) -> Type {
    [Type::B, Type::W, Type::D, Type::Q][bytes.trailing_zeros() as usize]
}

fn unsigned(bytes: usize) -> Type {
    [Type::Ub, Type::Uw, Type::Ud, Type::Uq][bytes.trailing_zeros() as usize]
}
