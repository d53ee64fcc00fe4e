//! An instruction's place in its binary and its source.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use crate::zebin::{Module, SourceLine};
use crate::{Arch, isa};

/// Maps a guest address to its instruction. The code loader supplies it.
pub type Locate<'a> = &'a dyn Fn(u64) -> Place;

/// Where an instruction is, and what it says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The kernel or section that holds it, if known.
    pub code: Option<String>,
    /// Its offset there, as `xesim disasm` lists it; its guest address if `code` is unknown.
    pub offset: u64,
    /// Its listing, if it decodes.
    pub instruction: Option<String>,
    /// Its source, if the binary has line tables.
    #[serde(deserialize_with = "deserialize_source")]
    pub source: Option<SourceLine>,
}

/// JSON does not have the compiler's working directory.
fn deserialize_source<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SourceLine>, D::Error> {
    #[derive(Deserialize)]
    struct Fields {
        file: PathBuf,
        line: u32,
        column: u32,
    }
    let directory = PathBuf::new();
    let fields = Option::deserialize(input)?;
    Ok(fields.map(|Fields { file, line, column }| SourceLine { file, directory, line, column }))
}

impl Place {
    /// An address that holds no known code.
    pub fn unknown(address: u64) -> Self {
        Self { code: None, offset: address, instruction: None, source: None }
    }

    /// The instruction's opcode, such as `math.exp`.
    pub fn get_mnemonic(&self) -> Option<&str> {
        self.instruction.as_ref()?.split(' ').find(|word| !word.starts_with('('))
    }

    /// The instruction that `bytes` start with, in code that no known binary holds.
    pub fn in_code(arch: Arch, offset: u64, bytes: &[u8]) -> Self {
        let listing =
            isa::decode(arch, bytes).map(|each| each.listing(offset as usize).to_string());
        let words = listing.ok().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        Self { instruction: words, ..Self::unknown(offset) }
    }

    /// The instruction at `offset` in a module's section, whose relocated form `bytes` start with.
    pub fn in_module(module: &Module, section: usize, offset: u64, bytes: &[u8]) -> Self {
        let name = &module.sections[section].name;
        Self {
            code: Some(name.strip_prefix(".text.").unwrap_or(name).into()),
            source: module.source_line(section, offset),
            ..Self::in_code(module.arch, offset, bytes)
        }
    }
}

/// As `gemm+0x1a0: send.ugm ...`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(code) = &self.code {
            write!(f, "{code}+")?;
        }
        write!(f, "{:#x}", self.offset)?;
        self.instruction.as_ref().map_or(Ok(()), |instruction| write!(f, ": {instruction}"))
    }
}
