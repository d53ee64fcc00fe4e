//! Intel's kernel binaries: an ELF file with code, data, relocations and a `.ze_info` description.

mod chip;
mod data;
mod elf;
mod error;
pub(crate) mod info;
mod kernel;
mod lines;
mod name;
mod select;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use object::read::archive::ArchiveFile;

pub use data::DataSegment;
pub use elf::{Relocation, SPIRV_MAGIC, Section, Symbol};
pub use error::Error;
pub use kernel::{Kernel, Parameter, ParameterKind};
pub use lines::SourceLine;
pub use name::{demangle, get_kernel_id};
pub(crate) use select::select_kernel;

use crate::Arch;

/// The largest binary that is read, in bytes.
pub const MAX_BINARY_BYTES: usize = 1 << 30;
const NOTES_SECTION: &str = ".note.intelgt.compat";
/// The kernel that the compiler adds to hold external functions.
const DUMMY_KERNEL: &str = "Intel_Symbol_Table_Void_Program";

/// A parsed kernel binary.
#[derive(Clone, Debug)]
pub struct Module {
    /// The chip that the code is for.
    pub arch: Arch,
    /// The kernels, without the compiler's dummy one.
    pub kernels: Vec<Kernel>,
    /// The sections, by their ELF index.
    pub sections: Vec<Section>,
    /// The symbols, by their ELF index.
    pub symbols: Vec<Symbol>,
    /// The layout of the implicit-argument structure that called functions read.
    pub(crate) implicit_arguments_version: u32,
    data_segments: Vec<Arc<DataSegment>>,
    lines: Arc<OnceLock<lines::Lines>>,
}

impl Module {
    /// Parses a zebin, or an archive of them with code for one chip.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse_for(bytes, None)
    }

    /// Like [`parse`](Self::parse), but insists on code for `wanted`, and picks it from an archive.
    pub fn parse_for(bytes: &[u8], wanted: Option<Arch>) -> Result<Self, Error> {
        if bytes.len() > MAX_BINARY_BYTES {
            return Err(Error::TooLarge);
        }
        let mut held = split_archive(bytes)?
            .into_iter()
            .map(|bytes| Self::parse_elf(bytes, wanted))
            .collect::<Vec<_>>();
        if held.iter().all(Result::is_err) {
            return held.pop().unwrap_or(Err(Error::Foreign("an archive with no zebin".into())));
        }
        let mut held: Vec<_> = held.into_iter().flatten().collect();
        let mut chips: Vec<_> = held.iter().map(|module| module.arch).collect();
        chips.sort();
        chips.dedup();
        let arch = wanted.or((chips.len() == 1).then(|| chips[0]));
        held.retain(|module| Some(module.arch) == arch);
        held.pop().ok_or(Error::Choice { held: chips, wanted })
    }

    fn parse_elf(bytes: &[u8], wanted: Option<Arch>) -> Result<Self, Error> {
        let (sections, symbols) = elf::parse(bytes)?;
        let by_name: HashMap<_, _> =
            sections.iter().enumerate().map(|(index, s)| (s.name.as_str(), index)).collect();
        let required = |name: &str| {
            let index = by_name.get(name).copied();
            index.ok_or_else(|| Error::Malformed(format!("it has no {name} section")))
        };
        let notes = parse_notes(&sections)?;
        let arch = notes.arch(wanted)?;
        // The compiler leaves `.ze_info` out of a binary with no code.
        let info = match sections.iter().any(Section::is_code) {
            false if !by_name.contains_key(".ze_info") => info::Info::default(),
            _ => info::parse(&sections[required(".ze_info")?].bytes)?,
        };
        let declared: HashMap<_, _> =
            info.kernels_misc_info.iter().map(|misc| (&misc.name, &misc.args_info[..])).collect();
        let kernels = (info.kernels.into_iter())
            .filter(|kernel| kernel.name != DUMMY_KERNEL)
            .map(|kernel| {
                let section = required(&format!(".text.{}", kernel.name))?;
                let declared = declared.get(&kernel.name).copied().unwrap_or_default();
                Kernel::new(kernel, declared, section)
            })
            .collect::<Result<_, _>>()?;
        Ok(Self {
            arch,
            kernels,
            data_segments: DataSegment::list(&sections, &symbols),
            sections,
            symbols,
            implicit_arguments_version: notes.implicit_arguments_version(),
            lines: Arc::default(),
        })
    }

    /// The kernel called `name`; with no name, the only kernel.
    ///
    /// `name` may also be a kernel's [id](get_kernel_id), or a unique part of a demangled C++ name.
    pub fn kernel<'n>(&self, name: impl Into<Option<&'n str>>) -> Result<&Kernel, Error> {
        let symbols: Vec<_> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        Ok(&self.kernels[select_kernel(&symbols, name.into())?])
    }

    /// The data segments that `kernel` has a pointer to, each with the address that `read_pointer` gives.
    pub(crate) fn list_data_segments(
        &self,
        kernel: &Kernel,
        read_pointer: impl Fn(&info::PayloadArgument) -> Option<u64>,
    ) -> Vec<(u64, Arc<DataSegment>)> {
        let locate = |segment: &Arc<DataSegment>| {
            let mut fields = kernel.info.payload_arguments.iter();
            let field = fields.find(|field| field.arg_type == segment.pointer)?;
            Some((read_pointer(field)?, segment.clone()))
        };
        self.data_segments.iter().filter_map(locate).collect()
    }

    /// A kernel's machine code, before relocation, with the functions that only it calls.
    pub fn code(&self, kernel: &Kernel) -> &[u8] {
        &self.sections[kernel.section].bytes
    }

    /// The source of the instruction at `offset` in section number `section`, if the binary says.
    ///
    /// Code inlined from a library's header is charged to the line that calls it.
    pub fn source_line(&self, section: usize, offset: u64) -> Option<SourceLine> {
        let read_lines = || lines::Lines::read(&self.sections, &self.symbols, &self.kernels);
        self.lines.get_or_init(read_lines).find(section, offset)
    }
}

fn parse_notes(sections: &[Section]) -> Result<chip::Notes, Error> {
    let section = sections.iter().find(|section| section.name == NOTES_SECTION);
    let missing = || Error::Malformed(format!("it has no {NOTES_SECTION} section"));
    chip::Notes::parse(&section.ok_or_else(missing)?.bytes)
}

/// A zebin's architecture, if xesim knows it, and its kernels' symbols. This skips `.ze_info`,
/// which takes most of the time of [`Module::parse`].
pub(crate) fn list_kernels(bytes: &[u8]) -> Result<(Option<Arch>, Vec<String>), Error> {
    let (sections, _) = elf::parse(bytes)?;
    let arch = match parse_notes(&sections)?.arch(None) {
        Err(Error::OtherChip(_)) => None,
        arch => Some(arch?),
    };
    let names = sections.iter().filter_map(|section| section.name.strip_prefix(".text."));
    Ok((arch, names.filter(|&name| name != DUMMY_KERNEL).map(Into::into).collect()))
}

/// The ELF files in an archive, as ocloc writes for several devices; any other file stands alone.
pub(crate) fn split_archive(bytes: &[u8]) -> Result<Vec<&[u8]>, Error> {
    if !bytes.starts_with(&object::archive::MAGIC) {
        return Ok(vec![bytes]);
    }
    let members = ArchiveFile::parse(bytes)?.members().map(|member| member?.data(bytes));
    let mut members = members.collect::<Result<Vec<_>, _>>()?;
    members.retain(|member| member.starts_with(&object::elf::ELFMAG));
    Ok(members)
}
