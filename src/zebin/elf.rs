//! The ELF container: sections, symbols and relocations.

use object::elf::{ELFMAG, FileHeader64, SectionHeader64};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian as Le, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
};

use super::Error;

/// The bytes that a SPIR-V file starts with.
pub const SPIRV_MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();

const MACHINE_INTEL_GT: u16 = 205;
/// The file types that the patch-token format and its intermediate forms use.
const OPENCL_FILE_TYPES: std::ops::RangeInclusive<u16> = 0xff01..=0xff05;

/// A section of the binary.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// Such as `.text.gemm` or `.data.const`.
    pub name: String,
    /// Its contents in the file; none for a zero-filled section.
    pub bytes: Vec<u8>,
    /// Its size once loaded.
    pub size: u64,
    /// The places in it that a loader patches. Each lies inside `bytes`.
    pub relocations: Vec<Relocation>,
}

impl Section {
    /// Whether it holds machine code.
    pub fn is_code(&self) -> bool {
        self.name == ".text" || self.name.starts_with(".text.")
    }
}

/// A named place: a kernel, a function or a variable.
#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// The index of its section; `None` if the loader must supply it.
    pub section: Option<usize>,
    /// Its offset in that section.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

/// A place that receives some bytes of a symbol's address.
#[derive(Clone, Debug)]
pub struct Relocation {
    /// The place's offset in its section.
    pub offset: usize,
    /// The index of the symbol.
    pub symbol: usize,
    /// What to add to the symbol's address.
    pub addend: i64,
    /// The ELF relocation type.
    pub kind: u32,
}

impl Relocation {
    /// The type whose value is the offset of the local ids, whatever the symbol.
    pub(crate) const PER_THREAD_OFFSET: u32 = 4;

    /// Which bytes of the address the place receives; `None` for a type with no such meaning.
    fn part(&self) -> Option<std::ops::Range<usize>> {
        match self.kind {
            0 => Some(0..0),
            1 => Some(0..8),
            2 | Self::PER_THREAD_OFFSET => Some(0..4),
            3 => Some(4..8),
            7 => Some(0..2),
            _ => None,
        }
    }

    /// Patches a copy of the section's bytes, unless the type is unknown.
    pub(crate) fn apply(&self, section: &mut [u8], address: u64) -> Option<()> {
        let value = address.wrapping_add_signed(self.addend).to_le_bytes();
        let part = &value[self.part()?];
        section[self.offset..][..part.len()].copy_from_slice(part);
        Some(())
    }
}

/// Reads the sections and symbols, each at its ELF index.
pub(super) fn parse(bytes: &[u8]) -> Result<(Vec<Section>, Vec<Symbol>), Error> {
    check_kind(bytes)?;
    check_length(bytes)?;
    let file = ElfFile64::<Le>::parse(bytes)?;

    // Entries may share the file's bytes, so copying each could otherwise take quadratic memory.
    let mut allowance = 16 * bytes.len();
    let mut spend = |cost: usize| {
        let overlap = || Error::Malformed("its sections or names overlap".into());
        allowance = allowance.checked_sub(cost).ok_or_else(overlap)?;
        Ok::<_, Error>(())
    };

    let mut symbols = vec![Symbol::default()];
    for symbol in file.symbols() {
        let name = symbol.name()?;
        spend(name.len())?;
        let section =
            symbol.section_index().map(|index| file.section_by_index(index)).transpose()?;
        symbols.push(Symbol {
            name: name.into(),
            section: section.map(|section| section.index().0),
            offset: symbol.address(),
            size: symbol.size(),
        });
    }

    let mut sections = vec![Section::default()];
    for section in file.sections() {
        let (name, data) = (section.name()?, section.data()?);
        spend(name.len() + data.len())?;
        let mut relocations = Vec::new();
        for (offset, entry) in section.relocations() {
            spend(size_of::<Relocation>())?;
            let RelocationFlags::Elf { r_type } = entry.flags() else { continue };
            let symbol = match entry.target() {
                RelocationTarget::Symbol(index) => index.0,
                _ => 0,
            };
            let relocation = Relocation {
                offset: offset as usize,
                symbol,
                addend: entry.addend(),
                kind: r_type.0,
            };
            let end = offset.saturating_add(relocation.part().map_or(0, |part| part.len() as u64));
            if end > data.len() as u64 || symbol >= symbols.len() {
                return Err(Error::Malformed(format!("a relocation of {name} is out of range")));
            }
            relocations.push(relocation);
        }
        let size = section.size();
        sections.push(Section { name: name.into(), bytes: data.into(), size, relocations });
    }
    Ok((sections, symbols))
}

/// Names the files that people mistake for a zebin.
fn check_kind(bytes: &[u8]) -> Result<(), Error> {
    const PATCH_TOKENS: &str = "it has the older patch-token format; compile with `--format zebin`";
    let half = |at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let what = match bytes {
        [] => "the file is empty".into(),
        _ if bytes.starts_with(&SPIRV_MAGIC) => {
            "it is SPIR-V, which ocloc must compile first".into()
        }
        [b'B', b'C', 0xc0, 0xde, ..] => "it is LLVM bitcode".into(),
        [b'C', b'T', b'N', b'I', ..] => PATCH_TOKENS.into(),
        _ if !bytes.starts_with(&ELFMAG) => "it is not an ELF file".into(),
        _ => match (half(16), half(18)) {
            (Some(file_type), _) if OPENCL_FILE_TYPES.contains(&file_type) => PATCH_TOKENS.into(),
            (_, Some(MACHINE_INTEL_GT)) if bytes[4] != 2 => "it is a 32-bit binary".into(),
            (_, Some(MACHINE_INTEL_GT) | None) => return Ok(()),
            (_, Some(3 | 62 | 183)) => "it is a program or library for the host's CPU".into(),
            (_, Some(190)) => "it is a CUDA binary".into(),
            (_, Some(224)) => "it is an AMD GPU binary".into(),
            (_, Some(machine)) => format!("it is an ELF file for machine {machine}"),
        },
    };
    Err(Error::Foreign(what))
}

/// Checks that the file holds its header, its section table and every section.
fn check_length(bytes: &[u8]) -> Result<(), Error> {
    let actual = bytes.len() as u64;
    let reaches = |offset: u64, size: u64| match offset.saturating_add(size) {
        needed if needed > actual => Err(Error::Truncated { actual, needed }),
        _ => Ok(()),
    };
    reaches(0, size_of::<FileHeader64<Le>>() as u64)?;
    let header = FileHeader64::<Le>::parse(bytes)?;
    let table = u64::from(header.e_shnum(Le)) * size_of::<SectionHeader64<Le>>() as u64;
    reaches(header.e_shoff(Le), table)?;
    let mut ranges = header.section_headers(Le, bytes)?.iter().filter_map(|s| s.file_range(Le));
    ranges.try_for_each(|(offset, size)| reaches(offset, size))
}
