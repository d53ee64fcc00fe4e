//! Sparse sets of cache lines.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::FixedState;

pub const LINE_BYTES: u64 = 64;
const CHUNK_WORDS: usize = 64;
const CHUNK_LINES: u64 = 64 * CHUNK_WORDS as u64;

type Chunk = [u64; CHUNK_WORDS];

/// A bit for each line, in chunks that are allocated on first use.
#[derive(Clone, Default)]
pub struct LineSet {
    chunks: Vec<Chunk>,
    /// The index in `chunks` of each chunk number.
    indices: HashMap<u64, usize, FixedState>,
    /// The latest entry of `indices` that was used.
    latest: Option<(u64, usize)>,
}

impl LineSet {
    #[inline(always)]
    fn get_chunk_mut(&mut self, number: u64) -> &mut Chunk {
        let index = match self.latest {
            Some((latest, index)) if latest == number => index,
            _ => self.select_chunk(number),
        };
        &mut self.chunks[index]
    }

    fn select_chunk(&mut self, number: u64) -> usize {
        let index = *self.indices.entry(number).or_insert_with(|| {
            self.chunks.push([0; _]);
            self.chunks.len() - 1
        });
        self.latest = Some((number, index));
        index
    }

    #[inline(always)]
    pub fn insert(&mut self, line: u64) {
        self.get_chunk_mut(line / CHUNK_LINES)[(line / 64) as usize % CHUNK_WORDS] |=
            1 << (line % 64);
    }

    /// Adds the lines of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (&number, &index) in &other.indices {
            let words = self.get_chunk_mut(number).iter_mut().zip(other.chunks[index]);
            words.for_each(|(word, added)| *word |= added);
        }
    }

    /// Removes the lines of `other`.
    pub fn subtract(&mut self, other: &Self) {
        for (number, &index) in &self.indices {
            let removed = other.indices.get(number).map(|&index| other.chunks[index]);
            let words = self.chunks[index].iter_mut().zip(removed.into_iter().flatten());
            words.for_each(|(word, removed)| *word &= !removed);
        }
    }

    pub fn count_lines(&self) -> u64 {
        self.chunks.as_flattened().iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Its lines that have a byte in `addresses`.
    pub fn count_lines_in(&self, addresses: &Range<u64>) -> u64 {
        let lines = addresses.start / LINE_BYTES..addresses.end.div_ceil(LINE_BYTES);
        let count_in_chunk = |number: u64| {
            let words = self.chunks[*self.indices.get(&number)?].iter();
            let counts = words.zip((number * CHUNK_LINES..).step_by(64)).map(|(&word, first)| {
                let [start, end] =
                    [lines.start, lines.end].map(|line| line.saturating_sub(first).min(64));
                u64::from(((u128::from(word) & ((1 << end) - 1)) >> start).count_ones())
            });
            Some(counts.sum::<u64>())
        };
        (lines.start / CHUNK_LINES..lines.end.div_ceil(CHUNK_LINES))
            .filter_map(count_in_chunk)
            .sum()
    }
}
