//! The headers that an OpenCL C file includes, which no output may replace.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// The existing files that `source` includes, directly or not, given the `-I` of its build
/// `options`. It does not preprocess: it follows every `#include` with a literal name.
pub fn list_included_files(source: &Path, options: &str) -> Vec<PathBuf> {
    let search_path = list_include_directories(options);
    let (mut pending, mut found) = (vec![source.to_owned()], HashSet::new());
    while let Some(file) = pending.pop() {
        let is_readable = |file: fs::Metadata| file.is_file() && file.len() <= MAX_SOURCE_BYTES;
        let bytes = fs::metadata(&file).is_ok_and(is_readable).then(|| fs::read(&file));
        let bytes = bytes.and_then(Result::ok).unwrap_or_default();
        for name in String::from_utf8_lossy(&bytes).lines().filter_map(parse_include) {
            let directories = file.parent().into_iter().chain(search_path.iter().copied());
            let headers = directories.flat_map(|directory| directory.join(name).canonicalize());
            pending.extend(headers.filter(|header| found.insert(header.clone())));
        }
    }
    found.into_iter().collect()
}

/// The working directory, and the value of each `-I`, which may be in double quotes.
fn list_include_directories(options: &str) -> Vec<&Path> {
    let starts = options.match_indices("-I").map(|(offset, _)| options[offset + 2..].trim_start());
    let values = starts.filter_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split_whitespace().next(),
    });
    ["."].into_iter().chain(values).map(Path::new).collect()
}

fn parse_include(line: &str) -> Option<&str> {
    let directive = line.trim_start_matches('\u{feff}').trim_start().strip_prefix('#')?;
    let name = directive.trim_start().strip_prefix("include")?.trim_start();
    name.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
