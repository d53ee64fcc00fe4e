//! The format of `sync`: a one-source instruction with no destination.

use super::error::{DecodeError, Result, reject_reserved};
use super::reader::{Reader, immediate};
use super::word::Word;
use crate::arch::Generation;
use crate::isa::{Location, Operation, Register, SyncFunction, Type, Value};

pub(super) fn sync(word: Word) -> Result<Operation> {
    use SyncFunction::*;
    let function = match word.function() {
        0 => Nop,
        2 => Allrd,
        3 => Allwr,
        12 if word.generation > Generation::XeHpc => Flush,
        code @ 13..=15 => [Fence, Bar, Host][code as usize - 13],
        code => return reject_reserved("sync function", code),
    };
    // The operand is a direct scalar, whatever the bits of a region say.
    let operand = Reader::new(word.without(0x7f << 80 | 3 << 64), false, false).src0()?;
    let register = match operand.value {
        Value::Registers(Location::Direct { register, .. }, _) => Some(register),
        _ => None,
    };
    let ty = operand.ty;
    match register {
        None if !matches!(function, Allrd | Allwr | Bar) => {
            Err(DecodeError::Operand("an immediate"))
        }
        None if ty.bytes() == 8 => Err(DecodeError::Type(ty)),
        Some(Register::General(_)) => Err(DecodeError::Operand("a general register")),
        Some(_) if matches!(ty, Type::Bf | Type::Bf8 | Type::Hf8 | Type::Tf32) => {
            Err(DecodeError::Type(ty))
        }
        // A mask of tokens has 32 bits, whatever its type says.
        None if function != Bar => {
            Ok(Operation::Sync(function, Some(immediate(Type::Ud, word.field(96..=127).into()))))
        }
        _ => Ok(Operation::Sync(function, (register != Some(Register::Null)).then_some(operand))),
    }
}
