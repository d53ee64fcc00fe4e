//! The file location and title of a finding, for a CI annotation.

use std::fs;
use std::path::{Path, PathBuf};

use crate::report::SessionFinding;
use crate::report::text::join_archs;

/// A position in a file, for an annotation.
pub(super) struct FileLocation {
    /// Relative to the root, if the file is inside it.
    pub path: PathBuf,
    pub line: u32,
    /// From 1, in UTF-16 code units.
    pub column: Option<usize>,
}

impl SessionFinding {
    /// The first of these that is a file inside `root`: the kernel's source line, a frame of the
    /// launch's backtrace, and the test's file. Otherwise, the first that is any file.
    pub(super) fn locate_file(&self, root: &Path) -> Option<FileLocation> {
        let source = self.finding.site.as_ref().and_then(|site| {
            let (at, text) = (site.place.source.as_ref()?, site.source_text.as_ref()?);
            let before = (at.column as usize).checked_sub(1).and_then(|length| text.get(..length));
            let column = before.map(|before| before.encode_utf16().count() + 1);
            Some((site.source_path.as_deref()?, at.line, column))
        });
        let frames = self.finding.launch.iter().flat_map(|launch| &launch.backtrace);
        let frames = frames.filter_map(|frame| Some((frame.file.as_deref()?, frame.line?, None)));
        // A virtual environment is often inside the root, but is not in the repository.
        let frames = frames.filter(|(path, ..)| !path.contains("/site-packages/"));
        let tests = self.tests.iter().filter_map(|test| Some((test.split_once("::")?.0, 1, None)));
        let candidates = source.into_iter().chain(frames).chain(tests.take(1));
        let files = candidates.filter_map(|(path, line, column)| {
            let path = fs::canonicalize(path).ok().filter(|path| path.is_file())?;
            let path = path.strip_prefix(root).unwrap_or(&path).into();
            Some(FileLocation { path, line: line.max(1), column })
        });
        files.min_by_key(|location| location.path.is_absolute())
    }

    /// The message, with the kernel's name and the chips.
    pub(super) fn format_title(&self) -> String {
        let (kernel, archs) = (&self.demangled_kernel, join_archs(&self.archs));
        format!("kernel `{kernel}` on {archs}: {}", self.finding.message)
    }
}
