//! Arithmetic, logic and moves: their functions, conditions and permitted types.

use arrayvec::ArrayVec;

use super::error::{DecodeError, Result, reject_reserved};
use super::opcode::{CONDITION, MODIFIERS, Opcode, SATURATE};
use super::reader::Reader;
use super::word::Word;
use super::xe3p::{Extension, decode_downscale, split_extension};
use crate::arch::Generation;
use crate::isa::{Alu, Condition, Function, MathFunction, Source, Type, Value};

#[inline(always)]
pub(super) fn alu(mut word: Word, opcode: Opcode, function: Function, count: u8) -> Result<Alu> {
    let function = match function {
        Function::Bfn(_) => Function::Bfn((word.field(84..=87) | word.function() << 4) as u8),
        Function::Dnscl(_) => Function::Dnscl(decode_downscale(word)?),
        Function::Lfsr(_) => match word.field(92..=93) {
            code @ 0..3 => Function::Lfsr(32 >> code),
            code => return reject_reserved("lfsr function", code),
        },
        Function::Shfl if word.field(92..=94) != 6 => {
            return reject_reserved("shfl function", word.field(92..=94));
        }
        // These bits select types that no released tool knows.
        Function::Mov if word.has_xe3p_bit(47) || word.has_xe3p_bit(98) && !word.bit(46) => {
            return reject_reserved("fifth bit of a type", 1u8);
        }
        function => function,
    };
    let mut extension = Extension::default();
    if word.is_xe3p() {
        (word, extension) = split_extension(word, function, count);
    }
    if count == 2 && word.bit(46) {
        // Xe3 has dropped the bit that would say so, except in `math`.
        if word.generation < Generation::Xe3 || matches!(function, Function::Math(_)) {
            return Err(DecodeError::Operand("an immediate as the first of two sources"));
        }
        word = word.without(1 << 46);
    }

    let mut reader = Reader::new(word, opcode.has(MODIFIERS), function.is_math_macro());
    reader.extension = extension;
    let destination =
        if count == 3 { reader.ternary_destination()? } else { reader.destination()? };
    if !writes(word, function, destination.ty) {
        return Err(DecodeError::Type(destination.ty));
    }
    let mut sources = ArrayVec::new();
    for index in 0..usize::from(count) {
        let source = match (count, index) {
            (3, _) => reader.ternary_source(index)?,
            (_, 0) => reader.src0()?,
            _ => reader.src1()?,
        };
        if !reads(word, function, count, index, source) {
            return Err(DecodeError::Type(source.ty));
        }
        sources.push(source);
    }

    // A 64-bit immediate takes the condition's bits.
    let long_immediate = count == 1 && word.bit(46) && sources[0].ty.bytes() == 8;
    let condition = match function {
        Function::Math(MathFunction::Invm | MathFunction::Rsqtm) => Some(Condition::Eo),
        // The truth table has the usual bits, and leaves room for three conditions.
        Function::Bfn(_) => condition([0, 1, 3, 5][word.field(44..=45) as usize])?,
        _ if opcode.has(CONDITION) && !long_immediate => condition(word.function())?,
        _ => None,
    };
    Ok(Alu {
        function,
        destination,
        sources,
        saturate: opcode.has(SATURATE) && word.bit(34),
        condition,
        extra_precision: reader.extra_precision,
    })
}

pub(super) fn math(mut word: Word, opcode: Opcode) -> Result<Alu> {
    use MathFunction::*;
    let function = match word.function() {
        code @ 1..=7 => [Inv, Log, Exp, Sqt, Rsqt, Sin, Cos][code as usize - 1],
        9 if word.is_xe3p() => Tanh,
        10 if word.is_xe3p() => Sigm,
        14 => Invm,
        15 => Rsqtm,
        code => return reject_reserved("math function", code),
    };
    let count = if function == Invm { 2 } else { 1 };
    // Its operands are direct. Only PVC still has a bit that says otherwise.
    if word.bit(35) && word.generation == Generation::XeHpc {
        return Err(DecodeError::Operand("an indirect destination"));
    }
    if word.is_xe3p() {
        // Its types are floats, and the bit that makes src0 an immediate has moved.
        if word.bit(35) && matches!(function, Invm | Rsqtm) {
            return Err(DecodeError::Operand("an immediate"));
        }
        word = word.with_bit(39, true).with_bit(46, word.bit(35));
    }
    let indirect = match (word.bit(46), word.bit(47)) {
        (true, _) => 1 << 35,
        (false, true) => 1 << 35 | 1 << 80,
        (false, false) => 1 << 35 | 1 << 80 | 1 << 112,
    };
    alu(word.without(indirect), opcode, Function::Math(function), count)
}

/// Whether the opcode, which has `count` sources, has an encoding for this source's type.
#[inline(always)]
fn reads(
    word: Word,
    function: Function,
    count: u8,
    index: usize,
    Source { ty, value, .. }: Source,
) -> bool {
    let full_immediate = matches!(value, Value::Immediate(_)) && count < 3;
    match function {
        _ if ty == Type::Vf && count == 1 && word.is_xe3p() => false,
        Function::Math(_) if full_immediate => ty.bytes() < 8 && ty != Type::Bf,
        _ if full_immediate && function != Function::Macl => true,
        Function::Srnd if !word.is_xe3p() => matches!(ty, Type::Hf | Type::F),
        Function::Srnd if index == 1 => matches!(ty, Type::Ub | Type::Uw | Type::Hf | Type::F),
        _ if word.is_xe3p()
            && count == 2
            && index == 1
            && !matches!(function, Function::Math(_)) =>
        {
            has_type(function, ty)
        }
        _ => writes(word, function, ty),
    }
}

/// Whether the opcode has an encoding for a destination of this type.
#[inline(always)]
fn writes(word: Word, function: Function, ty: Type) -> bool {
    use Function::*;
    match function {
        _ if !word.is_xe3p() => has_type(function, ty),
        Csel if ty == Type::Bf => true,
        // Their types have only three bits each, all of whose codes are valid.
        Math(_) | Add | Mul | Avg | Addc | Subb | Srnd | Mullh | Sel | Movi | And | Or | Xor
        | Shr | Shl | Asr | Ror | Rol | Cmp | Cmpn | Bfi1 | Lfsr(_) | Shfl => true,
        _ => has_type(function, ty),
    }
}

#[inline(always)]
fn has_type(function: Function, ty: Type) -> bool {
    use Function::*;
    match (function, ty) {
        (Mov, _) => true,
        (Macl, _) => matches!(ty, Type::D | Type::Ud),
        (Srnd, _) => matches!(ty, Type::Hf | Type::Bf8),
        (_, Type::Bf) => matches!(function, Add | Cmp | Mac | Mad | Mul | Sel),
        _ => !matches!(ty, Type::Bf8 | Type::Hf8 | Type::Tf32),
    }
}

#[inline(always)]
fn condition(code: u32) -> Result<Option<Condition>> {
    use Condition::*;
    Ok(Some(match code {
        0 => return Ok(None),
        1..=6 => [Eq, Ne, Gt, Ge, Lt, Le][code as usize - 1],
        8 => Ov,
        9 => Un,
        _ => return reject_reserved("condition", code),
    }))
}
