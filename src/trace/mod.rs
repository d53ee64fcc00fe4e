//! Traces: the 2D messages and `dpas` instructions of a run, with their data.
//!
//! A [`Writer`] streams [`Record`]s to a file of JSON Lines, and a [`Reader`] streams them back.
//! A [`Recording`] takes records from a run, and [`compare`] finds where two traces differ.

mod block;
mod compare;
mod difference;
mod dpas;
mod filter;
mod image;
mod line;
mod page;
mod pattern;
mod queue;
mod reader;
mod recent;
mod record;
mod side;
mod spool;
mod tracer;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use block::{Block, Buffer};
pub use compare::{Comparison, Count, Mismatch, Summary, compare};
pub use difference::{Agreement, Difference, Element};
pub use dpas::{Dpas, DpasForm};
pub use filter::{Filter, Groups, Sites};
pub use image::Image;
pub use line::VERSION;
pub use page::{Page, page};
pub use pattern::Pattern;
pub use reader::{Ending, Reader};
pub use record::{Body, Device, Finding, Header, Launch, Place, Position, Record, Source};
pub use side::Side;
pub use tracer::{Recording, Tracer};
pub use writer::Writer;

/// A map for look-ups that are made for every record.
type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// Why a trace cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    /// The file cannot be used.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// A line breaks the format.
    #[error("{}:{line}: {cause}", path.display())]
    Line { path: PathBuf, line: u64, cause: String },
}

impl Error {
    fn file(path: &Path, cause: io::Error) -> Self {
        Self::File { path: path.into(), cause }
    }
}
