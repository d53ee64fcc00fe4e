//! Sets of bytes in the general registers.

use std::ops::Range;

use smallvec::SmallVec;

use crate::arch::REGISTER_BYTES;
use crate::isa::{Location, Register};

/// The bytes that an instruction reads, or those that it writes.
#[derive(Default)]
pub struct Footprint {
    /// A register's number and a mask of its bytes.
    registers: SmallVec<(usize, u64), 4>,
    /// Bit `n % 64` for each register `n`, which rules out most overlaps in one step.
    summary: u64,
}

impl Footprint {
    pub fn is_empty(&self) -> bool {
        self.summary == 0
    }

    /// Adds a `range` of offsets in the register file.
    pub fn insert(&mut self, mut range: Range<usize>) {
        while !range.is_empty() {
            let (number, first) = (range.start / REGISTER_BYTES, range.start % REGISTER_BYTES);
            let length = range.len().min(REGISTER_BYTES - first);
            let bytes = u64::MAX >> (REGISTER_BYTES - length) << first;
            match self.registers.last_mut() {
                Some(last) if last.0 == number => last.1 |= bytes,
                _ => self.registers.push((number, bytes)),
            }
            self.summary |= 1 << (number % 64);
            range.start += length;
        }
    }

    /// Adds `count` whole registers, if `first` is a general register.
    pub fn insert_registers(&mut self, first: Register, count: usize) {
        let location = Location::Direct { register: first, byte: 0 };
        self.insert_elements(location, count * REGISTER_BYTES, 0..1);
    }

    /// Adds the elements of `size` bytes at `indices` from `location`, if that is a direct operand
    /// in the general registers.
    pub fn insert_elements(
        &mut self,
        location: Location,
        size: usize,
        indices: impl Iterator<Item = usize>,
    ) {
        let Location::Direct { register: Register::General(number), byte } = location else {
            return;
        };
        let start = usize::from(number) * REGISTER_BYTES + usize::from(byte);
        for index in indices {
            self.insert(start + index * size..start + (index + 1) * size);
        }
    }

    /// The number of a register in which both sets have the same byte.
    pub fn find_overlap(&self, other: &Self) -> Option<usize> {
        if self.summary & other.summary == 0 {
            return None;
        }
        let is_shared = |&&(number, bytes): &&(usize, u64)| {
            other.registers.iter().any(|other| other.0 == number && other.1 & bytes != 0)
        };
        self.registers.iter().find(is_shared).map(|register| register.0)
    }
}
