//! Whether a work-group or an instruction is among those that the user selected.

use std::path::Path;

use crate::trace::{Groups, Sites};

/// An empty `selection` has every group.
pub fn is_group_selected(selection: &[Groups], id: [u32; 3]) -> bool {
    selection.is_empty()
        || selection
            .iter()
            .any(|groups| groups.0.iter().zip(id).all(|(axis, id)| axis.contains(&id)))
}

/// Whether `site` has the instruction at `offset`, from `source`. The path that the compiler
/// recorded may be longer than the one given, or shorter.
pub fn is_site_match(site: &Sites, offset: u64, source: Option<(&Path, u32)>) -> bool {
    match site {
        Sites::Offset(selected) => offset == *selected,
        Sites::Line { file, line } => source.is_some_and(|(recorded_file, recorded_line)| {
            let file = Path::new(file.trim_start_matches("./"));
            recorded_line == *line
                && (recorded_file.ends_with(file) || file.ends_with(recorded_file))
        }),
    }
}
