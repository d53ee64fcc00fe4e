//! The format of control flow.

use super::error::{DecodeError, Result};
use super::operand::Operand;
use super::word::Word;
use crate::isa::{Branch, BranchKind, Target, Type};

pub(super) fn branch(word: Word, kind: BranchKind) -> Result<Branch> {
    use BranchKind::*;
    let location = |bits, ninth_bit| {
        Operand::from_bits(bits)
            .with_ninth_bit(word.has_xe3p_bit(ninth_bit))
            .location(word, Type::D)
    };
    let jip = match (kind, word.bit(46)) {
        (Brc, false) if !word.bit(66) => {
            return Err(DecodeError::Operand("an architecture register"));
        }
        (Jmpi | Brd | Brc | Call | Calla | Ret, false) => {
            Target::Register(location(word.field(64..=79), 45)?)
        }
        (Ret, true) => return Err(DecodeError::Operand("an immediate")),
        (_, false) => return Err(DecodeError::Operand("a register")),
        (_, true) => Target::Immediate(word.field(96..=127).cast_signed()),
    };
    let has_uip = matches!(kind, Goto | If | Else | Break | Cont | Halt | Brc) && word.bit(46);
    if has_uip && !word.bit(47) {
        return Err(DecodeError::Operand("a register as its second target"));
    }
    Ok(Branch {
        kind,
        jip,
        uip: has_uip.then(|| word.field(64..=95).cast_signed()),
        branch_control: matches!(kind, Goto | If | Else) && word.bit(33),
        link: matches!(kind, Call | Calla)
            .then(|| location(word.field(48..=63), 44))
            .transpose()?,
    })
}
