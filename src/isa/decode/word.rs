//! The raw bits of an instruction, and the header fields that all formats share.

use std::ops::RangeInclusive;

use bitfield_struct::bitfield;

use crate::arch::Generation;
use crate::isa::{Combine, Predicate};

/// The bits of an instruction, and the generation that determines their encoding.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bits: u128,
    pub generation: Generation,
}

impl Word {
    /// A field of up to 32 bits.
    #[inline(always)]
    pub fn field(self, bits: RangeInclusive<u32>) -> u32 {
        (self.bits >> bits.start()) as u32 & (u32::MAX >> (31 - (bits.end() - bits.start())))
    }

    #[inline(always)]
    pub fn bit(self, bit: u32) -> bool {
        self.field(bit..=bit) != 0
    }

    #[inline(always)]
    pub fn is_xe3p(self) -> bool {
        self.generation == Generation::Xe3p
    }

    /// Whether this is Xe3p code with `bit` set, which older generations ignore.
    #[inline(always)]
    pub fn has_xe3p_bit(self, bit: u32) -> bool {
        self.is_xe3p() && self.bit(bit)
    }

    pub fn with_bit(self, bit: u32, is_set: bool) -> Self {
        Self { bits: self.bits & !(1 << bit) | u128::from(is_set) << bit, ..self }
    }

    pub fn without(self, mask: u128) -> Self {
        Self { bits: self.bits & !mask, ..self }
    }

    /// The condition, or the function or unit of the opcodes that have one.
    pub fn function(self) -> u32 {
        self.field(92..=95)
    }
}

/// The first 32 bits of every format. A compact one shares the opcode, scoreboard and `compact`.
#[bitfield(u32)]
pub(super) struct Header {
    #[bits(7)]
    pub opcode: u8,
    __: bool,
    #[bits(10)]
    pub scoreboard: u16,
    #[bits(3)]
    pub log2_width: u8,
    #[bits(3)]
    pub flag: u8,
    #[bits(2)]
    pub channel_group: u8,
    #[bits(2)]
    pub predicate: u8,
    pub invert: bool,
    pub compact: bool,
    pub breakpoint: bool,
    pub no_mask: bool,
}

impl Header {
    pub fn size(self) -> u8 {
        if self.compact() { 8 } else { 16 }
    }

    pub fn decode_predicate(self) -> Option<Predicate> {
        let combine = match self.predicate() {
            0 => return None,
            1 => Combine::PerLane,
            2 => Combine::Any,
            _ => Combine::All,
        };
        Some(Predicate { combine, invert: self.invert() })
    }
}
