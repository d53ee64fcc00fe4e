//! The history of global memory, which all workers share.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use super::backlog::Backlog;
use super::claims::Overlap;
use super::history::{Access, Kind, Line, MemoryBudget, get_byte_mask, split_range};
use crate::host::lock;
use crate::machine::{AccessRange, LINE_BYTES};

const PAGE_LINES: usize = 32;
const PAGE_BYTES: usize = PAGE_LINES * LINE_BYTES;

/// Lines from when one of them is first accessed.
type Page = Mutex<Option<Box<[Line; PAGE_LINES]>>>;

/// The history of one allocation: a backlog, until a possible conflict or an atomic needs its lines.
pub struct Pages {
    page_count: usize,
    backlog: Backlog,
    pages: OnceLock<Box<[Page]>>,
}

impl Pages {
    pub fn new(bytes: usize, worker_count: usize) -> Self {
        let (page_count, backlog) = (bytes.div_ceil(PAGE_BYTES), Backlog::new(bytes, worker_count));
        Self { page_count, backlog, pages: OnceLock::new() }
    }

    /// Puts a load or a store in the backlog, if it still can, and gives what it overlaps.
    #[inline]
    pub fn defer(&self, worker: usize, access: Access, ranges: &[AccessRange]) -> Option<Overlap> {
        self.pages.get().is_none().then(|| self.backlog.add(worker, access, ranges))?
    }

    /// Visits each line that `range` reaches, with its part of the range.
    #[inline(always)]
    pub fn visit_lines(
        &self,
        range: Range<usize>,
        budget: &MemoryBudget,
        visit: impl FnMut(&mut Line, Range<usize>),
    ) {
        visit_lines(self.pages.get_or_init(|| self.drain_backlog(budget)), range, visit);
    }

    #[cold]
    fn drain_backlog(&self, budget: &MemoryBudget) -> Box<[Page]> {
        let pages: Box<_> = (0..self.page_count).map(|_| Page::default()).collect();
        self.backlog.drain(|access, range, data| {
            visit_lines(&pages, range.clone(), |line, part| {
                let changed = match access.kind {
                    Kind::Store => {
                        line.store(part.start, &data[part.start - range.start..][..part.len()])
                    }
                    _ => 0,
                };
                let is_own = |earlier: &Access| earlier.shares_thread(&access);
                line.add((access, get_byte_mask(&part)), changed, budget, is_own, |_, _| {});
            });
        });
        pages
    }
}

#[inline(always)]
fn visit_lines(
    pages: &[Page],
    range: Range<usize>,
    mut visit: impl FnMut(&mut Line, Range<usize>),
) {
    for (number, part) in split_range(range, PAGE_BYTES) {
        let mut page = lock(&pages[number]);
        let lines = page.get_or_insert_default();
        split_range(part, LINE_BYTES)
            .for_each(|(line, part)| visit(&mut lines[line % PAGE_LINES], part));
    }
}
