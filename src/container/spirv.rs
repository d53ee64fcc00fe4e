//! The names that a SPIR-V module defines and uses (SPIR-V specification, sections 2.3 and 2.4).

use std::ffi::CStr;

const HEADER_BYTES: usize = 20;
const OP_ENTRY_POINT: u32 = 15;
const OP_CAPABILITY: u32 = 17;
/// Every capability, entry point and decoration precedes the first function.
const OP_FUNCTION: u32 = 54;
const OP_DECORATE: u32 = 71;
const CAPABILITY_BF16_CONVERSION: u32 = 6115;
const DECORATION_LINKAGE: u32 = 41;
const LINKAGE_IMPORT: u32 = 1;
/// The byte offset of the name, both in an entry point and in a linkage decoration.
const NAME_OFFSET: usize = 12;

#[derive(Default)]
pub(super) struct Interface {
    pub kernels: Vec<String>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub has_bf16_conversions: bool,
}

impl Interface {
    pub fn parse(module: &[u8]) -> Result<Self, String> {
        let mut rest = module.get(HEADER_BYTES..).ok_or("malformed SPIR-V: no whole header")?;
        let mut interface = Self::default();
        while let Some(first_word) = read_word(rest, 0) {
            let (opcode, word_count) = (first_word & 0xffff, first_word as usize >> 16);
            let offset = module.len() - rest.len();
            let to_error =
                |cause| format!("malformed SPIR-V: the instruction at byte {offset} has {cause}");
            let instruction = rest.split_off(..4 * word_count).filter(|bytes| !bytes.is_empty());
            let instruction = instruction.ok_or_else(|| to_error("an invalid word count"))?;
            let get_word = |index| read_word(instruction, index);
            let names = match opcode {
                OP_FUNCTION => break,
                OP_ENTRY_POINT => &mut interface.kernels,
                OP_DECORATE if get_word(2) == Some(DECORATION_LINKAGE) => {
                    match get_word(word_count - 1) {
                        Some(LINKAGE_IMPORT) => &mut interface.imports,
                        _ => &mut interface.exports,
                    }
                }
                OP_CAPABILITY if get_word(1) == Some(CAPABILITY_BF16_CONVERSION) => {
                    interface.has_bf16_conversions = true;
                    continue;
                }
                _ => continue,
            };
            let name = CStr::from_bytes_until_nul(instruction.get(NAME_OFFSET..).unwrap_or(&[]));
            names
                .push(name.map_err(|_| to_error("an unterminated name"))?.to_string_lossy().into());
        }
        Ok(interface)
    }
}

fn read_word(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}
