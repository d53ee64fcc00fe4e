//! Bounds-checked access to the bit fields of a command.

use std::ops::RangeInclusive;

/// Why bytes give no command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The command, or this form of it, is not modelled. The value is its header.
    #[error("the batch buffer command {0:#010x}")]
    Unknown(u32),
    /// The bytes end, or the header says that they do, before the command's fields.
    #[error("a batch buffer command that is cut short")]
    Truncated,
}

/// A command's dwords.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [[u8; 4]]);

impl<'a> Fields<'a> {
    pub fn dword(self, index: usize) -> Result<u32, Error> {
        self.0.get(index).copied().map(u32::from_le_bytes).ok_or(Error::Truncated)
    }

    pub fn qword(self, index: usize) -> Result<u64, Error> {
        Ok(u64::from(self.dword(index + 1)?) << 32 | u64::from(self.dword(index)?))
    }

    pub fn bits(self, index: usize, bits: RangeInclusive<u32>) -> Result<u32, Error> {
        Ok(self.dword(index)? << (31 - bits.end()) >> (31 - bits.end() + bits.start()))
    }

    pub fn flag(self, index: usize, bit: u32) -> Result<bool, Error> {
        Ok(self.bits(index, bit..=bit)? == 1)
    }

    /// The entry of `table` that a field selects.
    pub fn choice<T: Copy>(
        self,
        index: usize,
        bits: RangeInclusive<u32>,
        table: &[T],
    ) -> Result<T, Error> {
        table.get(self.bits(index, bits)? as usize).copied().map_or(self.unknown(), Ok)
    }

    pub fn bytes(self, index: usize, len: usize) -> Result<&'a [u8], Error> {
        self.0.as_flattened().get(4 * index..4 * index + len).ok_or(Error::Truncated)
    }

    pub fn unknown<T>(self) -> Result<T, Error> {
        Err(Error::Unknown(self.dword(0)?))
    }
}
