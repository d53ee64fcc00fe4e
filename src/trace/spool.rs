//! Where records wait for their turn: in pages of a temporary file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

const PAGE_BYTES: usize = 32 << 10;
/// The first pages stay in memory, which is enough for the groups that are running.
const CACHED_BYTES: u64 = 32 << 20;

/// A nameless file. Its pages are reused, so it is only as large as what waits at once.
#[derive(Default)]
pub(super) struct Spool(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    cached: Vec<u8>,
    file: Option<File>,
    free: BTreeSet<u64>,
    end: u64,
}

impl Spool {
    fn with<T>(&self, work: impl FnOnce(&mut Pages) -> io::Result<T>) -> io::Result<T> {
        let outcome = work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner));
        outcome.map_err(|cause| io::Error::other(format!("in the temporary folder: {cause}")))
    }
}

impl Pages {
    fn put(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let offset = self.free.pop_first().unwrap_or(self.end);
        self.end = self.end.max(offset + PAGE_BYTES as u64);
        match self.cached_at(offset, bytes.len()) {
            Some(page) => page.copy_from_slice(bytes),
            None => self.at(offset)?.write_all(bytes)?,
        }
        Ok(offset)
    }

    fn take(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.free.insert(offset);
        match self.cached_at(offset, bytes.len()) {
            Some(page) => (&*page).read_exact(bytes),
            None => self.at(offset)?.read_exact(bytes),
        }
    }

    fn cached_at(&mut self, offset: u64, len: usize) -> Option<&mut [u8]> {
        self.cached.resize(self.end.min(CACHED_BYTES) as usize, 0);
        self.cached.get_mut(offset as usize..)?.get_mut(..len)
    }

    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(offset)).map(|_| file)
    }
}

/// Items in order: pages of them in a [`Spool`], then the latest. A failure shows when it is played.
#[derive(Default)]
pub(super) struct Tape {
    pages: Vec<(u64, usize)>,
    latest: Vec<u8>,
    failure: Option<io::Error>,
}

impl Tape {
    /// Adds an item in parts, all on one page.
    pub fn push(&mut self, parts: &[&[u8]], spool: &Spool) {
        if self.latest.len() + parts.iter().map(|part| part.len()).sum::<usize>() > PAGE_BYTES {
            self.spill(spool);
        }
        parts.iter().for_each(|part| self.latest.extend_from_slice(part));
    }

    /// Moves all of it out of memory.
    pub fn shelve(&mut self, spool: &Spool) {
        self.spill(spool);
        self.latest = Vec::new();
    }

    pub fn play(
        self,
        spool: &Spool,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.failure.map_or(Ok(()), Err)?;
        let mut page = Vec::new();
        for (offset, len) in self.pages {
            page.resize(len, 0);
            spool.with(|pages| pages.take(offset, &mut page))?;
            visit(&page)?;
        }
        visit(&self.latest)
    }

    fn spill(&mut self, spool: &Spool) {
        if !self.latest.is_empty() {
            match spool.with(|pages| pages.put(&self.latest)) {
                Ok(offset) => self.pages.push((offset, self.latest.len())),
                Err(cause) => self.failure = Some(cause),
            }
        }
        self.latest.clear();
    }
}
