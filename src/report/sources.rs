//! The text of the source files that a binary names.

use std::fs;
use std::path::PathBuf;

use crate::zebin::SourceLine;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// Where to find source files, besides the paths that the compiler recorded.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    given: Vec<(PathBuf, String)>,
    folders: Vec<PathBuf>,
}

impl Sources {
    /// Supplies the text of the file whose path ends in `name`.
    pub fn with_text(mut self, name: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        self.given.push((name.into(), text.into()));
        self
    }

    /// Adds a folder to look in, for files that have moved since they were compiled.
    pub fn with_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// The text of a line, if its file is found and is long enough.
    pub fn line(&self, at: &SourceLine) -> Option<String> {
        Some(self.find_line(at)?.0)
    }

    /// The text of a line, and the absolute path of its file unless the text was supplied.
    pub(super) fn find_line(&self, at: &SourceLine) -> Option<(String, Option<PathBuf>)> {
        let line =
            |text: &str| Some(text.lines().nth(at.line.checked_sub(1)? as usize)?.to_owned());
        if let Some((_, text)) = self.given.iter().find(|(name, _)| at.file.ends_with(name)) {
            return Some((line(text)?, None));
        }
        let name = at.file.file_name()?;
        let moved =
            self.folders.iter().flat_map(|folder| [folder.join(&at.file), folder.join(name)]);
        let path = [at.directory.join(&at.file), at.file.clone()].into_iter().chain(moved).find(
            |path| {
                fs::metadata(path)
                    .is_ok_and(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)
            },
        )?;
        Some((line(&String::from_utf8_lossy(&fs::read(&path).ok()?))?, path.canonicalize().ok()))
    }
}
