//! Kernel arguments as people write and store them: `--arg` text, and array files.

mod array;
mod element;
mod file;
mod includes;
mod inputs;
mod integers;
mod npy;
mod npz;
mod safetensors;
mod spec;

use std::path::PathBuf;

pub use crate::type_name::{TypeNameError, parse_type};
pub use array::Array;
pub use element::Element;
pub use file::{ArrayFile, Format};
pub use includes::list_included_files;
pub use inputs::Inputs;
pub use integers::RandomIntegers;
pub use spec::{Position, Source, Spec};

/// Why an argument or an array file is unusable.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The text or the request makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A file could not be read or written.
    #[error("{path}: {cause}")]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// Some text is not a number that fits.
    #[error(transparent)]
    Number(#[from] crate::NumberError),
    /// A type name is unknown.
    #[error(transparent)]
    TypeName(#[from] TypeNameError),
    /// An array is too large.
    #[error(transparent)]
    Runtime(#[from] crate::runtime::Error),
}

fn invalid<T>(why: impl Into<String>) -> Result<T, Error> {
    Err(Error::Invalid(why.into()))
}
