//! Source lines, from the DWARF sections.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use gimli::{EndianSlice, LittleEndian, UnitRef};

use super::{Kernel, Section, Symbol};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SourceLine {
    /// The file, as the compiler was given it.
    pub file: PathBuf,
    /// The compiler's working directory, which a relative `file` counts from.
    #[serde(skip)]
    pub directory: PathBuf,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1; 0 if unknown.
    pub column: u32,
}

/// The tables of each code section, by its index. Unreadable debug data gives no lines.
#[derive(Debug)]
pub(super) struct Lines(HashMap<usize, Vec<Table>>);

/// What one compilation unit says. Addresses are offsets in its section.
#[derive(Debug, Default)]
struct Table {
    directory: PathBuf,
    files: HashMap<u64, PathBuf>,
    rows: Vec<(Range<u64>, Position)>,
    /// Inlined code and the call that it replaces, outer calls first.
    calls: Vec<(Range<u64>, Position)>,
}

#[derive(Clone, Copy, Debug)]
struct Position {
    file: u64,
    line: u64,
    column: u64,
}

impl Lines {
    pub fn read(sections: &[Section], symbols: &[Symbol], kernels: &[Kernel]) -> Self {
        let mut tables = HashMap::<_, Vec<_>>::new();
        let load = |id: gimli::SectionId| Ok::<_, ()>(relocated(sections, symbols, id.name()));
        if let Ok(debug_sections) = gimli::DwarfSections::load(load) {
            let dwarf = debug_sections.borrow(|bytes| Reader::new(bytes, LittleEndian));
            let mut headers = dwarf.units();
            while let Ok(Some(header)) = headers.next() {
                if let Ok(unit) = dwarf.unit(header)
                    && let Ok(Some((section, table))) = Table::read(kernels, unit.unit_ref(&dwarf))
                {
                    tables.entry(section).or_default().push(table);
                }
            }
        }
        Self(tables)
    }

    pub fn find(&self, section: usize, offset: u64) -> Option<SourceLine> {
        self.0.get(&section)?.iter().find_map(|table| table.find(offset))
    }
}

/// A debug section, in which the address of code is its section's index above a 32-bit offset.
fn relocated(sections: &[Section], symbols: &[Symbol], name: &str) -> Vec<u8> {
    let Some(section) = sections.iter().find(|section| section.name == name) else {
        return Vec::new();
    };
    let code = sections.iter().enumerate().filter(|(_, section)| section.is_code());
    let code: HashMap<_, _> = code.map(|(index, section)| (&section.name, index)).collect();
    let mut bytes = section.bytes.clone();
    for relocation in &section.relocations {
        let symbol = &symbols[relocation.symbol];
        // IGC's symbols here belong to a debug section, and only their names tell the code's.
        let home = symbol.section.map(|index| &sections[index].name);
        let index = code.get(&symbol.name).or_else(|| code.get(home?)).map_or(0, |&i| i as u64);
        relocation.apply(&mut bytes, (index << 32).wrapping_add(symbol.offset));
    }
    bytes
}

fn offsets(begin: u64, end: u64) -> Range<u64> {
    u64::from(begin as u32)..u64::from(end as u32)
}

fn path(text: Reader<'_>) -> PathBuf {
    text.to_string_lossy().as_ref().into()
}

impl Table {
    /// The unit's table, and the index of the section that it describes.
    fn read(kernels: &[Kernel], unit: UnitRef<Reader<'_>>) -> gimli::Result<Option<(usize, Self)>> {
        let Some(program) = unit.line_program.clone() else { return Ok(None) };
        let mut table =
            Self { directory: unit.comp_dir.map(path).unwrap_or_default(), ..Self::default() };
        let header = program.header();
        for index in 0..=header.file_names().len() as u64 {
            let Some(file) = header.file(index) else { continue };
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let folder = folder.map(|name| unit.attr_string(name)).transpose()?;
            let name = path(unit.attr_string(file.path_name())?);
            table.files.insert(index, folder.map(path).unwrap_or_default().join(name));
        }

        let mut section = None;
        let mut rows = program.rows();
        let mut open = None;
        while let Some((_, row)) = rows.next_row()? {
            section = section.or(Some((row.address() >> 32) as usize).filter(|&index| index != 0));
            table.rows.extend(open.map(|(start, place)| (offsets(start, row.address()), place)));
            let column = match row.column() {
                gimli::ColumnType::LeftEdge => 0,
                gimli::ColumnType::Column(column) => column.get(),
            };
            let place = |line| Position { file: row.file_index(), line: u64::from(line), column };
            open =
                row.line().filter(|_| !row.end_sequence()).map(|line| (row.address(), place(line)));
        }
        table.rows.sort_by_key(|(range, _)| (range.start, range.end));

        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            match entry.tag() {
                gimli::DW_TAG_subprogram if section.is_none() => {
                    section = section_of_function(kernels, unit, entry);
                }
                gimli::DW_TAG_inlined_subroutine => table.add_call(unit, entry)?,
                _ => {}
            }
        }
        Ok(section.map(|section| (section, table)))
    }

    fn add_call<'a>(&mut self, unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> gimli::Result<()> {
        let number = |name| match entry.attr_value(name) {
            Some(gimli::AttributeValue::FileIndex(index)) => index,
            value => value.and_then(|value| value.udata_value()).unwrap_or(0),
        };
        let call = Position {
            file: number(gimli::DW_AT_call_file),
            line: number(gimli::DW_AT_call_line),
            column: number(gimli::DW_AT_call_column),
        };
        let mut ranges = unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            self.calls.push((offsets(range.begin, range.end), call));
        }
        Ok(())
    }

    fn find(&self, offset: u64) -> Option<SourceLine> {
        let row = self.rows[..self.rows.partition_point(|(range, _)| range.start <= offset)].last();
        let frames = row.into_iter().chain(self.calls.iter().rev());
        let mut frames = frames
            .filter(|(range, at)| range.contains(&offset) && at.line != 0)
            .filter_map(|(_, at)| Some((self.files.get(&at.file)?, at)));
        let users = frames.clone().find(|(file, _)| !is_library(file));
        let (file, at) = users.or_else(|| frames.next_back())?;
        let (line, column) = (at.line as u32, at.column as u32);
        // Reproducible builds spell the working directory this way.
        let file = file.strip_prefix("/proc/self/cwd").unwrap_or(file).into();
        Some(SourceLine { file, directory: self.directory.clone(), line, column })
    }
}

/// The section of the kernel that a function's entry describes. IGC relocates a kernel that has
/// stack calls against a nameless symbol, so its addresses do not tell.
fn section_of_function<'a>(
    kernels: &[Kernel],
    unit: UnitRef<Reader<'a>>,
    entry: &Entry<'a>,
) -> Option<usize> {
    [gimli::DW_AT_linkage_name, gimli::DW_AT_name].into_iter().find_map(|attribute| {
        let name = unit.attr_string(entry.attr_value(attribute)?).ok()?;
        let kernel = kernels.iter().find(|kernel| kernel.name.as_bytes() == name.slice());
        Some(kernel?.section)
    })
}

/// Whether a file is the compiler's own, or a header of an installed library.
fn is_library(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    ["CTHeader", "opencl-c", "opencl_cth"].iter().any(|header| name.starts_with(header))
        || file.iter().any(|folder| folder == "include")
}
