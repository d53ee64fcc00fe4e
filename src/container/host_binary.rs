//! The static data of an ELF executable or shared library, as if it were loaded at address 0.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{EM_AARCH64, EM_X86_64, ET_REL, FileHeader64, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader};

use super::Error;

/// Whether `bytes` start with the ELF header of a file for a 64-bit CPU.
pub fn is_host_binary(bytes: &[u8]) -> bool {
    let header = FileHeader64::<Le>::parse(bytes);
    header.is_ok_and(|header| [EM_X86_64, EM_AARCH64].contains(&header.e_machine(Le)))
}

pub(super) struct HostBinary {
    bytes: Vec<u8>,
    /// Each loadable segment's address and range in `bytes`, in ascending order of address.
    segments: Vec<(u64, Range<usize>)>,
    /// The value of each pointer that has a relative relocation, by its address. Other pointers,
    /// including those with packed (RELR) relocations, have their value in the file.
    relocations: HashMap<u64, u64>,
}

impl HostBinary {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Error> {
        if !is_host_binary(&bytes) {
            return Err(Error::Malformed("it is not a 64-bit ELF file for a CPU".into()));
        }
        let header = FileHeader64::<Le>::parse(&*bytes)?;
        if header.e_type(Le) == ET_REL {
            return Err(Error::ObjectFile);
        }
        let size = bytes.len();
        let check_end = |end: u64| match end <= size as u64 {
            true => Ok(end as usize),
            false => Err(Error::Malformed(format!(
                "it is truncated: it has {size} bytes, and needs at least {end}"
            ))),
        };
        check_end(header.e_shoff(Le))?;

        let (mut segments, mut total_bytes) = (Vec::new(), 0);
        for segment in header.program_headers(Le, &*bytes)? {
            let (offset, length) = segment.file_range(Le);
            if segment.p_type(Le) == PT_LOAD && length > 0 {
                let range = offset as usize..check_end(offset.saturating_add(length))?;
                total_bytes += range.len();
                if total_bytes > 2 * size || segment.p_vaddr(Le) > i64::MAX as u64 {
                    return Err(Error::Malformed("its segments overlap or wrap around".into()));
                }
                segments.push((segment.p_vaddr(Le), range));
            }
        }
        segments.sort_by_key(|&(address, _)| address);

        let sections = header.sections(Le, &*bytes)?;
        let table = sections.section_by_name(Le, b".rela.dyn");
        let table = table.map(|(_, section)| section.rela(Le, &*bytes)).transpose()?.flatten();
        let relocations = (table.into_iter().flat_map(|(entries, _)| entries))
            .filter(|entry| entry.r_sym(Le, false) == 0)
            .map(|entry| (entry.r_offset(Le), entry.r_addend(Le) as u64))
            .collect();
        Ok(Self { bytes, segments, relocations })
    }

    /// The address and the unrelocated value of every aligned 64-bit word.
    pub fn iter_words(&self) -> impl Iterator<Item = (u64, u64)> {
        self.segments.iter().flat_map(|(address, range)| {
            let first = address.next_multiple_of(8);
            let bytes = self.bytes[range.clone()].get((first - address) as usize..);
            let words = bytes.unwrap_or_default().as_chunks().0.iter().enumerate();
            words.map(move |(index, &word)| (first + 8 * index as u64, u64::from_le_bytes(word)))
        })
    }

    /// The bytes from `address` to the end of its segment.
    fn read_to_segment_end(&self, address: u64) -> Option<&[u8]> {
        let index = self.segments.partition_point(|&(start, _)| start <= address).checked_sub(1)?;
        let (start, range) = &self.segments[index];
        self.bytes[range.clone()].get(usize::try_from(address - start).ok()?..)
    }

    pub fn read_range(&self, addresses: Range<u64>) -> Option<&[u8]> {
        let length = usize::try_from(addresses.end.checked_sub(addresses.start)?).ok()?;
        self.read_to_segment_end(addresses.start)?.get(..length)
    }

    /// The relocated 64-bit word at `address + offset`.
    pub fn read_word(&self, address: u64, offset: u64) -> Option<u64> {
        let address = address.checked_add(offset)?;
        let stored = u64::from_le_bytes(*self.read_to_segment_end(address)?.first_chunk()?);
        Some(self.relocations.get(&address).copied().unwrap_or(stored))
    }

    /// The range between the two pointers at `address + offset`.
    pub fn read_pointer_pair(&self, address: u64, offset: u64) -> Option<Range<u64>> {
        Some(self.read_word(address, offset)?..self.read_word(address, offset + 8)?)
    }

    /// The C string of fewer than `max_length` bytes that the word at `address + offset` points to.
    pub fn read_string(&self, address: u64, offset: u64, max_length: usize) -> Option<&[u8]> {
        match self.read_word(address, offset)? {
            0 => Some(&[]),
            pointer => {
                let bytes = self.read_to_segment_end(pointer)?;
                let string = CStr::from_bytes_until_nul(&bytes[..max_length.min(bytes.len())]);
                Some(string.ok()?.to_bytes())
            }
        }
    }
}
