//! The compiler option that gives findings their source lines.

use std::ffi::{CStr, CString};

pub const LINE_TABLES: &str = " -gline-tables-only";

/// `options` with line tables, unless they already ask for debug data.
pub fn append_line_tables(options: &CStr) -> Option<CString> {
    let has_debug_option =
        options.to_string_lossy().split_whitespace().any(|option| option.starts_with("-g"));
    CString::new([options.to_bytes(), LINE_TABLES.as_bytes()].concat())
        .ok()
        .filter(|_| !has_debug_option)
}
