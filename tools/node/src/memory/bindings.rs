//! The page table of an address space.

use std::collections::BTreeMap;
use std::ops::Range;

use super::span::Span;

/// Bindings, by their sign-extended addresses.
#[derive(Default)]
pub struct Bindings(BTreeMap<u64, Span>);

impl Bindings {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The bindings that start in `range`.
    pub fn iter_range(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Span)> {
        self.0.range(range).map(|(&address, span)| (address, span))
    }

    /// The rest of the binding that contains `address`, extended to `min_length` bytes if the
    /// following bindings continue it.
    pub fn find_span(&self, address: u64, min_length: usize) -> Option<Span> {
        let (start, span) = self.find_binding(address)?;
        let mut span = span.slice_from((address - start) as usize)?;
        while span.len() < min_length
            && let Some(next) = self.0.get(&address.wrapping_add(span.len() as u64))
            && span.try_append(next)
        {}
        Some(span)
    }

    fn find_binding(&self, address: u64) -> Option<(u64, &Span)> {
        let (&start, span) = self.0.range(..=address).next_back()?;
        (address - start < span.len() as u64).then_some((start, span))
    }

    /// Extends `range` over the runs of contiguous bindings that overlap or adjoin it.
    pub fn extend_to_runs(&self, Range { mut start, end }: Range<u64>) -> Range<u64> {
        let mut following = None;
        while let Some((address, span)) = start.checked_sub(1).and_then(|at| self.find_binding(at))
            && following.is_none_or(|following| span.is_continued_by(following))
        {
            (start, following) = (address, Some(span));
        }
        let tail_length = self.find_span(end, usize::MAX).map_or(0, |span| span.len());
        start..end.saturating_add(tail_length as u64)
    }

    /// Adds a binding in an unbound range.
    pub fn insert(&mut self, address: u64, span: Span) {
        self.0.insert(address, span);
    }

    pub fn remove_range(&mut self, range: Range<u64>) -> Vec<(u64, Span)> {
        self.split_at(range.start);
        self.split_at(range.end);
        self.0.extract_if(range, |_, _| true).collect()
    }

    /// Makes a binding start at `address`, if one contains it.
    fn split_at(&mut self, address: u64) {
        if let Some((start, span)) = self.0.range_mut(..address).next_back()
            && let offset = (address - start) as usize
            && let (Some(head), Some(tail)) = (span.slice(0, offset), span.slice_from(offset))
            && tail.len() > 0
        {
            *span = head;
            self.0.insert(address, tail);
        }
    }
}
