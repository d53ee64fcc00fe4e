//! Operations and their operands.
//!
//! An element and the gap after it form a cell of 1, 2, 4 or 8 bytes, so that strided operands
//! move as whole vectors too. Other regions go through a temporary.

use std::ops::Range;

use super::opcode::Computation;
use crate::isa::Region;
use crate::machine::registers::{ADDRESS, EVERY_LANE, Registers};

/// One step of an instruction. Every lane is read before any is written.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub mask: ExecutionMask,
    pub inputs: [Input; 3],
    pub output: Output,
    pub kind: OpKind,
}

#[derive(Clone, Copy, Debug)]
pub enum OpKind {
    /// Computes each of up to 16 lanes from the same lane of its inputs.
    Lanewise(Computation),
    /// Packs the elements of an irregular source into the output.
    Gather(RegionAccess),
    /// Spreads the first input over an irregular destination.
    Scatter(RegionAccess),
}

impl Op {
    pub fn get_computation(&self) -> Option<Computation> {
        if let OpKind::Lanewise(computation) = self.kind { Some(computation) } else { None }
    }
}

/// The lanes that an operation or an action is for, from `ce` and the predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExecutionMask {
    /// A bit for each of the instruction's lanes.
    pub all: u32,
    /// What the flags are XORed with.
    pub invert: u32,
    /// The offset of the flag of lane 0.
    pub flags: u16,
    /// The offset of `ce`, or of a constant with every lane.
    pub enabled: u16,
    /// The bit there that lane 0 uses.
    pub channel: u8,
}

impl ExecutionMask {
    /// All of `width` lanes.
    pub fn always(width: u8) -> Self {
        let every = EVERY_LANE as u16;
        Self { all: u32::MAX >> (32 - width), invert: 0, flags: every, enabled: every, channel: 0 }
    }

    /// Whether `ce` applies.
    pub fn is_masked(&self) -> bool {
        usize::from(self.enabled) != EVERY_LANE
    }

    pub fn is_predicated(&self) -> bool {
        usize::from(self.flags) != EVERY_LANE
    }

    /// The same for lanes 16 and up.
    pub fn to_upper_half(self) -> Self {
        let flags = if self.is_predicated() { self.flags + 2 } else { self.flags };
        let channel = if self.is_masked() { self.channel + 16 } else { 0 };
        Self { all: self.all >> 16, flags, channel, ..self }
    }

    #[inline(always)]
    pub fn get_executing_lanes(&self, registers: &Registers) -> u32 {
        registers.read::<u32>(self.enabled.into()).wrapping_shr(self.channel.into()) & self.all
    }

    #[inline(always)]
    pub fn get_predicate(&self, registers: &Registers) -> u32 {
        if self.is_predicated() {
            registers.read_halves(self.flags.into()) ^ self.invert
        } else {
            u32::MAX
        }
    }

    #[inline(always)]
    pub fn get_enabled_lanes(&self, registers: &Registers) -> u32 {
        self.get_executing_lanes(registers) & self.get_predicate(registers)
    }
}

/// A source. Lanes are `(cell & and_mask ^ xor_mask) - bias`, which covers constants, extension
/// and every source modifier but the magnitude of an integer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Input {
    pub and_mask: u64,
    pub xor_mask: u64,
    pub bias: u64,
    pub offset: u16,
    /// Bytes from lane to lane: 0 where all lanes read one element.
    pub stride: u8,
    /// Bytes in an element: 0 for a constant.
    pub size: u8,
    /// The cells are already the operation's lanes.
    pub is_plain: bool,
}

impl Input {
    /// The bytes that `lane` reads.
    pub fn get_cell(&self, lane: usize) -> Range<usize> {
        let start = usize::from(self.offset) + lane * usize::from(self.stride);
        start..start + usize::from(self.size)
    }
}

/// A destination. Lanes are truncated to its elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub offset: u16,
    /// Bytes from lane to lane.
    pub stride: u8,
    /// Bytes in an element.
    pub size: u8,
    /// The cells are the operation's lanes.
    pub is_plain: bool,
}

impl Output {
    /// The bytes that `lane` writes.
    pub fn get_cell(&self, lane: usize) -> Range<usize> {
        let start = usize::from(self.offset) + lane * usize::from(self.stride);
        start..start + usize::from(self.size)
    }
}

/// Where each lane of an operand lies, if they are not evenly spaced or are found at run time.
#[derive(Clone, Copy, Debug)]
pub struct RegionAccess {
    /// The offset of lane 0, or what is added to its address.
    pub start: i32,
    /// The element of `a0` that holds the address, if there is one.
    pub address_word: Option<u8>,
    pub region: Region,
    /// Bytes in an element.
    pub size: u8,
}

impl RegionAccess {
    /// The offset of the element of `a0` that holds the address of `lane`.
    #[inline(always)]
    pub fn get_address_offset(&self, lane: usize) -> Option<usize> {
        let row = if self.region.vertical.is_none() { self.get_row(lane) } else { 0 };
        self.address_word.map(|word| ADDRESS + (usize::from(word) + row) % 32 * 2)
    }

    #[inline(always)]
    fn get_row(&self, lane: usize) -> usize {
        lane >> self.region.width.trailing_zeros()
    }

    /// The offset of `lane`, before any address is added.
    #[inline(always)]
    pub fn get_direct_offset(&self, lane: usize) -> usize {
        let Region { vertical, width, horizontal } = self.region;
        let column = lane & (usize::from(width) - 1);
        let element = self.get_row(lane) * usize::from(vertical.unwrap_or(0))
            + column * usize::from(horizontal);
        (element * usize::from(self.size)).wrapping_add_signed(self.start as isize)
    }
}
