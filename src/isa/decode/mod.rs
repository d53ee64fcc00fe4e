//! Bytes to instructions. A compact instruction is first expanded to its full form.

mod alu;
mod branch;
mod compact;
mod dpas;
mod error;
mod opcode;
mod operand;
mod reader;
mod schedule;
mod send;
mod sync;
mod tables;
mod word;
mod xe3p;

pub use self::error::DecodeError;
use self::error::reject_reserved;
use self::opcode::{Format, Opcode};
use self::word::{Header, Word};
use super::{BranchKind, Instruction, Operation};
use crate::Arch;

/// Decodes the instruction at the start of `bytes`.
///
/// Bits that the opcode does not use are ignored, as Intel's disassembler ignores them.
pub fn decode(arch: Arch, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let generation = arch.get_info().generation;
    let low = u64::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    let header = Header::from_bits(low as u32);
    let opcode = Opcode::new(header.opcode(), generation)?;
    let word = if header.compact() {
        compact::expand(Word { bits: low.into(), generation }, opcode.format)?
    } else {
        let bytes = bytes.first_chunk().ok_or(DecodeError::Truncated)?;
        Word { bits: u128::from_le_bytes(*bytes), generation }
    };

    let operation = match opcode.format {
        Format::Illegal => Operation::Illegal,
        Format::Nop => Operation::Nop,
        Format::Sync => sync::sync(word)?,
        Format::Alu(function, sources) => {
            Operation::Alu(alu::alu(word, opcode, function, sources)?)
        }
        Format::Math => Operation::Alu(alu::math(word, opcode)?),
        Format::Dpas { is_scaled } => Operation::Dpas(dpas::dpas(word, is_scaled)?),
        Format::Send { conditional } => Operation::Send(send::send(word, conditional)?),
        Format::Sendg { conditional, is_extended } => {
            Operation::Send(send::sendg(word, conditional, is_extended)?)
        }
        Format::Branch(kind) => Operation::Branch(branch::branch(word, kind)?),
    };
    let size = header.size();
    let header = Header::from_bits(word.field(0..=31));
    let schedule = schedule::schedule(word, header, opcode.format)?;
    let header =
        if matches!(opcode.format, Format::Illegal | Format::Nop) { Header::new() } else { header };
    let whole_thread = opcode.format == Format::Branch(BranchKind::Jmpi);
    if header.log2_width() > if whole_thread { 0 } else { 5 } {
        return reject_reserved("execution size", header.log2_width());
    }
    Ok(Instruction {
        size,
        width: 1 << header.log2_width(),
        channel_offset: if whole_thread { 0 } else { 8 * header.channel_group() },
        no_mask: header.no_mask(),
        predicate: header.decode_predicate().filter(|_| opcode.has(opcode::PREDICATE)),
        flag: header.flag(),
        operation,
        schedule,
    })
}

/// Decodes all of `code` in order, giving each result its byte offset.
///
/// It steps over what does not decode, such as the half instruction that may end the padding.
pub fn instructions(
    arch: Arch,
    code: &[u8],
) -> impl Iterator<Item = (usize, Result<Instruction, DecodeError>)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let offset = next;
        let rest = code.get(offset..).filter(|rest| !rest.is_empty())?;
        let header = rest.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        next += usize::from(Header::from_bits(header).size());
        Some((offset, decode(arch, rest)))
    })
}
