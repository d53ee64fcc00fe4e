//! The program-scope variables of a module.

use std::ops::Range;
use std::sync::Arc;

use super::elf::{Section, Symbol};

/// The sections that a kernel reaches through one implicit pointer. The compiler expects the
/// zero-filled one directly after the other.
#[derive(Debug, Default)]
pub struct DataSegment {
    /// What findings call it.
    pub(crate) name: &'static str,
    /// The `arg_type` of that pointer.
    pub(super) pointer: &'static str,
    pub(crate) size: u64,
    /// The name and the offsets of each variable, but for those of the compiler's own library.
    pub(crate) variables: Vec<(String, Range<u64>)>,
}

impl DataSegment {
    /// The segments that have a variable.
    pub(super) fn list(sections: &[Section], symbols: &[Symbol]) -> Vec<Arc<Self>> {
        let kinds = [
            ("the program's constants", "const_base", [".data.const", ".bss.const"]),
            ("the program's global variables", "global_base", [".data.global", ".bss.global"]),
        ];
        let segments = kinds.map(|(name, pointer, section_names)| {
            let mut segment = Self { name, pointer, ..Self::default() };
            for name in section_names {
                let Some(index) = sections.iter().position(|section| section.name == name) else {
                    continue;
                };
                let (start, size) = (segment.size, sections[index].size);
                segment.size = start.saturating_add(size);
                let own = symbols.iter().filter(|symbol| {
                    symbol.section == Some(index)
                        && !symbol.name.starts_with("__")
                        && (1..=size.saturating_sub(symbol.offset)).contains(&symbol.size)
                });
                segment.variables.extend(own.map(|symbol| {
                    let offset = start.saturating_add(symbol.offset);
                    (symbol.name.clone(), offset..offset.saturating_add(symbol.size))
                }));
            }
            segment
        });
        segments.into_iter().filter(|it| !it.variables.is_empty()).map(Arc::new).collect()
    }
}
