//! Output files that never replace an input, another output, or an old file before there is data.
//!
//! Call [`check_paths`] before the work starts. Then write each output at once with
//! [`replace_file`], or incrementally through an [`OutputFile`].

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{self, Path, PathBuf};
use std::sync::RwLock;

use same_file::Handle;
use tempfile::NamedTempFile;

/// Why [`check_paths`] refuses an output.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    /// It cannot be written.
    #[error("{}: {cause}", output.display())]
    Unwritable { output: PathBuf, cause: io::Error },
    /// It is also an input.
    #[error("the output {} would replace the input {}", output.display(), input.display())]
    ReplacesInput { output: PathBuf, input: PathBuf },
    /// It is also another output.
    #[error("the outputs {} and {} are the same file", first.display(), second.display())]
    Duplicate { first: PathBuf, second: PathBuf },
}

/// Checks that each output is writable, and is neither an input nor another output, through any
/// link or spelling of its path. Outputs may share a pipe or a device. No file is modified.
pub fn check_paths<'a>(
    inputs: impl IntoIterator<Item = &'a Path>,
    outputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), Error> {
    let inputs = Vec::from_iter(inputs);
    let mut checked: Vec<(&Path, PathBuf)> = Vec::new();
    for output in outputs {
        if let Some(&input) = inputs.iter().find(|input| is_same_regular_file(input, output)) {
            return Err(Error::ReplacesInput { output: output.into(), input: input.into() });
        }
        let target = Target::resolve(output)
            .map_err(|cause| Error::Unwritable { output: output.into(), cause })?;
        let (Target::Regular(path) | Target::Descriptor(path)) = target else { continue };
        let is_same = |other: &Path| other == path || is_same_regular_file(other, &path);
        if let Some(&(first, _)) = checked.iter().find(|(_, other)| is_same(other)) {
            return Err(Error::Duplicate { first: first.into(), second: output.into() });
        }
        checked.push((output, path));
    }
    Ok(())
}

/// An unbuffered output that is created or truncated by its first write, and not before.
pub struct OutputFile {
    target: Target,
    file: Option<File>,
}

impl OutputFile {
    /// Checks that `path` is writable. A pipe is opened now, so that its reader always gets an end.
    pub fn new(path: &Path) -> io::Result<Self> {
        let target = Target::resolve(path)?;
        let file = matches!(target, Target::Device(_)).then(|| target.open()).transpose()?;
        Ok(Self { target, file })
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None if bytes.is_empty() => Ok(0),
            None => self.file.insert(self.target.open()?).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), File::flush)
    }
}

/// Held for reading while a temporary file exists.
static STAGING: RwLock<()> = RwLock::new(());

/// Runs `action` once this module has no temporary file, and lets none be created meanwhile.
pub fn between_files<T>(action: impl FnOnce() -> T) -> T {
    let _guard = STAGING.write();
    action()
}

/// Checks that [`replace_file`] can write `path`, which also needs a writable directory.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    match Target::resolve(path)? {
        Target::Regular(path) => check_directory(&path),
        _ => Ok(()),
    }
}

/// Atomically replaces a file with what `write` gives. A pipe or device is written directly.
pub fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write_buffered = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let path = match Target::resolve(path)? {
        Target::Regular(path) => path,
        target => return write_buffered(&target.open()?),
    };
    let _guard = STAGING.read();
    let temporary = create_sibling(&path)?;
    if let Ok(old) = fs::metadata(&path) {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    write_buffered(temporary.as_file())?;
    Ok(temporary.persist(path).map(drop)?)
}

/// What an output path refers to.
enum Target {
    /// A regular file, which may not exist yet, by its canonical path.
    Regular(PathBuf),
    /// A regular file behind `/dev/fd/N`. A rename would hide the data from the descriptor's owner.
    Descriptor(PathBuf),
    /// A regular file that is standard output or error. Writes must share that stream's offset.
    Standard(Handle),
    /// A pipe or a device.
    Device(PathBuf),
}

impl Target {
    /// Classifies `path`, and fails if it is not writable.
    fn resolve(path: &Path) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => Err(ErrorKind::IsADirectory.into()),
            Ok(metadata) if !metadata.is_file() => Ok(Self::Device(path.into())),
            Ok(_) => {
                let handle = Handle::from_file(File::options().write(true).open(path)?)?;
                let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
                match streams.find(|stream| *stream == handle) {
                    Some(stream) => Ok(Self::Standard(stream)),
                    None => Self::follow_links(path),
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => match Self::follow_links(path)? {
                Self::Regular(path) => check_directory(&path).map(|()| Self::Regular(path)),
                _ => Err(error),
            },
            Err(error) => Err(error),
        }
    }

    /// Unlike `canonicalize`, this follows a dangling link. [`Self::resolve`] has refused cycles.
    fn follow_links(path: &Path) -> io::Result<Self> {
        let absolute = path::absolute(path)?;
        // `file_name` ignores a trailing `/` or `/.`, which only a directory may have.
        let text = path.as_os_str().as_encoded_bytes();
        let name = absolute.file_name().filter(|name| text.ends_with(name.as_encoded_bytes()));
        let (directory, name) = absolute.parent().zip(name).ok_or(ErrorKind::IsADirectory)?;
        let directory = fs::canonicalize(directory)?;
        let path = directory.join(name);
        if directory.starts_with("/proc") || directory == Path::new("/dev/fd") {
            return Ok(Self::Descriptor(path));
        }
        match fs::read_link(&path) {
            Ok(link) => Self::follow_links(&directory.join(link)),
            Err(_) => Ok(Self::Regular(path)),
        }
    }

    fn open(&self) -> io::Result<File> {
        match self {
            Self::Regular(path) | Self::Descriptor(path) | Self::Device(path) => File::create(path),
            Self::Standard(stream) => stream.as_file().try_clone(),
        }
    }
}

/// Only regular files are opened for the comparison, because opening a pipe can block.
fn is_same_regular_file(a: &Path, b: &Path) -> bool {
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

/// Checks that a file can be created in the directory of `path`.
fn check_directory(path: &Path) -> io::Result<()> {
    let _guard = STAGING.read();
    create_sibling(path).map(drop)
}

/// Creates a temporary file in the directory of `path`, with the default permissions.
fn create_sibling(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().make_in(path.with_file_name(""), |path| File::create_new(path))
}
