//! The opcodes: the format of each, and which optional fields it honours.

use super::error::{Result, reject_reserved};
use crate::arch::Generation;
use crate::isa::{BranchKind, Downscale, Function, Precision, Type};

/// How the bits after the header are laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Illegal,
    Nop,
    Sync,
    /// With its number of sources.
    Alu(Function, u8),
    Math,
    Dpas {
        is_scaled: bool,
    },
    Send {
        conditional: bool,
    },
    Sendg {
        conditional: bool,
        is_extended: bool,
    },
    Branch(BranchKind),
}

pub const PREDICATE: u8 = 1;
pub const CONDITION: u8 = 2;
pub const SATURATE: u8 = 4;
/// Negation and magnitude of sources.
pub const MODIFIERS: u8 = 8;
const ALL: u8 = PREDICATE | CONDITION | SATURATE | MODIFIERS;

/// A placeholder: like the truth table of `bfn`, the conversion is outside the opcode's bits.
const DOWNSCALE: Downscale =
    Downscale { from: Type::Hf, to: Precision::E2m1, packing: 0, is_biased: false };

#[derive(Clone, Copy)]
pub struct Opcode {
    pub format: Format,
    fields: u8,
}

impl Opcode {
    pub fn has(self, field: u8) -> bool {
        self.fields & field != 0
    }

    #[inline(always)]
    pub(super) fn new(code: u8, generation: Generation) -> Result<Self> {
        use BranchKind::*;
        use Format::{Alu, Branch};
        use Function::*;

        let (pvc, xe3p) = (generation == Generation::XeHpc, generation == Generation::Xe3p);
        let (format, fields) = match code {
            0x00 => (Format::Illegal, 0),
            0x01 => (Format::Sync, 0),
            0x20 => (Branch(Jmpi), PREDICATE),
            0x21 if generation < Generation::Xe3 => (Branch(Brd), PREDICATE),
            0x22 => (Branch(If), PREDICATE),
            0x23 if generation < Generation::Xe3 => (Branch(Brc), PREDICATE),
            0x24 => (Branch(Else), 0),
            0x25 => (Branch(Endif), 0),
            0x27 => (Branch(While), PREDICATE),
            0x28 => (Branch(Break), PREDICATE),
            0x29 => (Branch(Cont), PREDICATE),
            0x2a => (Branch(Halt), PREDICATE),
            0x2b => (Branch(Calla), PREDICATE),
            0x2c => (Branch(Call), PREDICATE),
            0x2d => (Branch(Ret), PREDICATE),
            0x2e => (Branch(Goto), PREDICATE),
            0x2f => (Branch(Join), PREDICATE),
            0x31 => (Format::Send { conditional: false }, PREDICATE),
            0x32 => (Format::Send { conditional: true }, PREDICATE),
            0x33..=0x36 if xe3p => (
                Format::Sendg { conditional: code.is_multiple_of(2), is_extended: code > 0x34 },
                PREDICATE,
            ),
            0x38 => (Format::Math, ALL & !CONDITION),
            0x39 if xe3p => (Alu(Lfsr(0), 2), PREDICATE),
            0x40 => (Alu(Add, 2), ALL),
            0x41 => (Alu(Mul, 2), ALL),
            0x42 => (Alu(Avg, 2), ALL),
            0x43 => (Alu(Frc, 1), ALL & !SATURATE),
            0x44 => (Alu(Rndu, 1), ALL),
            0x45 => (Alu(Rndd, 1), ALL),
            0x46 => (Alu(Rnde, 1), ALL),
            0x47 => (Alu(Rndz, 1), ALL),
            0x48 if !xe3p => (Alu(Mac, 2), ALL),
            0x49 if !xe3p => (Alu(Mach, 2), PREDICATE | MODIFIERS),
            0x4a if pvc => (Alu(Lzd, 1), ALL & !SATURATE),
            0x4a => (Alu(Lzd, 1), PREDICATE | CONDITION),
            0x4b => (Alu(Fbh, 1), PREDICATE),
            0x4c => (Alu(Fbl, 1), PREDICATE),
            0x4d => (Alu(Cbit, 1), PREDICATE),
            0x4e => (Alu(Addc, 2), PREDICATE | CONDITION),
            0x4f => (Alu(Subb, 2), ALL & !MODIFIERS),
            0x50 if xe3p => (Alu(Shfl, 2), PREDICATE),
            0x52 => (Alu(Add3, 3), ALL),
            0x53 if !xe3p => (Alu(Macl, 2), PREDICATE | MODIFIERS),
            0x54 if generation == Generation::Xe2 => (Alu(Srnd, 2), 0),
            0x54 => (Alu(Srnd, 2), SATURATE),
            0x55 if xe3p => (Alu(Dnscl(DOWNSCALE), 3), PREDICATE | SATURATE),
            0x58 => (Alu(Dp4a, 3), ALL & !MODIFIERS),
            0x59 => (Format::Dpas { is_scaled: false }, if xe3p { PREDICATE } else { 0 }),
            0x5b => (Alu(Mad, 3), ALL),
            0x5c if xe3p => (Format::Dpas { is_scaled: true }, PREDICATE),
            0x5d => (Alu(Madm, 3), PREDICATE | MODIFIERS),
            0x5f if xe3p => (Alu(Mullh, 2), PREDICATE | MODIFIERS),
            0x60 => (Format::Nop, 0),
            0x61 => (Alu(Mov, 1), ALL),
            0x62 => (Alu(Sel, 2), ALL),
            0x63 => (Alu(Movi, 2), ALL & !CONDITION),
            0x64 => (Alu(Not, 1), ALL & !SATURATE),
            0x65 => (Alu(And, 2), ALL & !SATURATE),
            0x66 => (Alu(Or, 2), ALL & !SATURATE),
            0x67 => (Alu(Xor, 2), ALL & !SATURATE),
            0x68 => (Alu(Shr, 2), ALL),
            0x69 => (Alu(Shl, 2), ALL),
            0x6b => (Alu(Bfn(0), 3), PREDICATE),
            0x6c => (Alu(Asr, 2), ALL),
            0x6e => (Alu(Ror, 2), PREDICATE | CONDITION),
            0x6f => (Alu(Rol, 2), PREDICATE | CONDITION),
            0x70 => (Alu(Cmp, 2), ALL & !SATURATE),
            0x71 => (Alu(Cmpn, 2), ALL & !SATURATE),
            0x72 => (Alu(Csel, 3), ALL & !PREDICATE),
            0x77 => (Alu(Bfrev, 1), PREDICATE),
            0x78 => (Alu(Bfe, 3), PREDICATE),
            0x79 => (Alu(Bfi1, 2), PREDICATE),
            0x7a => (Alu(Bfi2, 3), PREDICATE),
            _ => return reject_reserved("opcode", code),
        };
        Ok(Self { format, fields })
    }
}
