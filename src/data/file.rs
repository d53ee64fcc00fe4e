//! Array files: their names, and reading and replacing them.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;
use std::str::FromStr;

use super::array::read_elements;
use super::{Array, Element, Error, invalid, npy, npz, safetensors};
use crate::host::output;

/// How a file holds an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// NumPy's `.npy`.
    Npy,
    /// The named array of a NumPy `.npz` archive, or its only one. It is read, but not written.
    Npz(Option<String>),
    /// The named tensor of a `.safetensors` file, or its only one.
    Safetensors(Option<String>),
    /// The bytes alone.
    Raw,
}

/// An array on disk: `A.npy`, `A.npz[:NAME]`, `A.safetensors[:NAME]`, or bare bytes in `A.bin` or `raw:PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayFile {
    /// The file.
    pub path: PathBuf,
    /// Its format.
    pub format: Format,
}

impl FromStr for ArrayFile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.to_ascii_lowercase();
        let split_name = |extension: &str| match lower.find(&format!("{extension}:")) {
            Some(start) => {
                let (path, name) = text.split_at(start + extension.len());
                Some((path, Some(name[1..].to_owned())))
            }
            None => lower.ends_with(extension).then_some((text, None)),
        };
        let (path, format) = match lower.rsplit_once('.').map(|(_, extension)| extension) {
            _ if lower.starts_with("raw:") => (&text["raw:".len()..], Format::Raw),
            _ if let Some((path, name)) = split_name(".safetensors") => {
                (path, Format::Safetensors(name))
            }
            _ if let Some((path, name)) = split_name(".npz") => (path, Format::Npz(name)),
            Some("npy") => (text, Format::Npy),
            Some("bin" | "raw") => (text, Format::Raw),
            _ => {
                return invalid(format!(
                    "`{text}` is not .npy, .npz, .safetensors or .bin; \
                     if it has only elements, with no header or compression, write raw:PATH"
                ));
            }
        };
        Ok(Self { path: path.into(), format })
    }
}

impl ArrayFile {
    /// Reads the array straight into its buffer. Bare bytes become an array of `u8`.
    pub fn read(&self) -> Result<Array, Error> {
        self.add_path_context(|| {
            let file = File::open(&self.path)?;
            let metadata = file.metadata()?;
            let mut file = BufReader::new(file);
            match &self.format {
                Format::Npy => npy::read(&mut file),
                Format::Npz(name) => npz::read(file.into_inner(), name.as_deref()),
                Format::Safetensors(name) => safetensors::read(&mut file, name.as_deref()),
                Format::Raw if !metadata.is_file() => Err(io::Error::other("not a regular file")),
                Format::Raw => read_elements(&mut file, Element::U8, &[metadata.len()]),
            }
        })
    }

    /// Checks that [`write`](Self::write) has somewhere to go, and would lose no other array.
    pub fn check_writable(&self) -> Result<(), Error> {
        self.add_path_context(|| {
            if let Format::Npz(_) = self.format {
                return Err(io::Error::other(
                    "xesim does not write .npz: use .npy or .safetensors",
                ));
            }
            if matches!(self.format, Format::Safetensors(_)) && self.path.is_file() {
                safetensors::check_replaceable(&mut File::open(&self.path)?)?;
            }
            output::check_replaceable(&self.path)
        })
    }

    /// Replaces the file, wholly or not at all.
    pub fn write(&self, array: &Array) -> Result<(), Error> {
        self.check_writable()?;
        self.add_path_context(|| {
            output::replace_file(&self.path, |mut out| {
                match &self.format {
                    Format::Npy => npy::write_header(&mut out, array)?,
                    Format::Safetensors(name) => {
                        safetensors::write_header(
                            &mut out,
                            array,
                            name.as_deref().unwrap_or("data"),
                        )?;
                    }
                    Format::Npz(_) | Format::Raw => {}
                }
                out.write_all(array.bytes())
            })
        })
    }

    fn add_path_context<T>(&self, work: impl FnOnce() -> io::Result<T>) -> Result<T, Error> {
        work().map_err(|cause| Error::File {
            path: self.path.clone(),
            cause: match cause.kind() {
                io::ErrorKind::UnexpectedEof => io::Error::other("the file is truncated"),
                _ => cause,
            },
        })
    }
}
