//! One finding for each source line and rule.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use super::Finding;
use crate::Severity;
use crate::block::Rule;

/// Findings of one kernel with equal keys are one finding.
pub(super) type Key = (&'static str, Severity, Location);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// A file's name, a line and its text. Programs compiled from strings differ only in the text.
    Line(PathBuf, u32, Option<String>),
    /// An instruction's offset and listing.
    Instruction(u64, Option<String>),
    /// The message, for an assertion or the copies of an instruction in an unrolled loop.
    Message(String),
    /// The buffer that 2D blocks overrun, each by a different amount.
    Overrun(Option<Arc<str>>),
}

/// Merges `new` into the `findings` of the same launch.
pub(super) fn merge_findings(findings: &mut Vec<Finding>, new: impl Iterator<Item = Finding>) {
    let mut indices: HashMap<_, _> =
        findings.iter().map(Finding::get_launch_key).zip(0..).collect();
    for finding in new {
        let index = *indices.entry(finding.get_launch_key()).or_insert(findings.len());
        match findings.get_mut(index) {
            Some(known) => known.merge_instruction(finding),
            None => findings.push(finding),
        }
    }
}

/// Merges `new` into the `findings` of other launches of the same kernel.
pub(crate) fn merge_launches(findings: &mut Vec<Finding>, new: impl IntoIterator<Item = Finding>) {
    for finding in new {
        let key = finding.get_key();
        match findings.iter_mut().find(|known| known.get_key() == key) {
            Some(known) => _ = known.merge_launch(&finding),
            None => findings.push(finding),
        }
    }
}

impl Finding {
    /// The key across launches, whose messages name other buffers and values.
    pub(super) fn get_key(&self) -> Key {
        let location = match self.site.as_ref().map(|site| (site, &site.place)) {
            _ if let Some(subject) = &self.subject => Location::Message(subject.clone()),
            None => Location::Message(self.message.clone()),
            Some((site, place)) => match &place.source {
                // A source that is compiled for each launch may be in a new temporary directory.
                Some(source) if site.source_text.is_some() => {
                    let name = source.file.file_name().unwrap_or_default();
                    Location::Line(name.into(), source.line, site.source_text.clone())
                }
                Some(source) => Location::Line(source.file.clone(), source.line, None),
                None => Location::Instruction(place.offset, place.instruction.clone()),
            },
        };
        (self.rule, self.severity, location)
    }

    /// The key within one launch.
    fn get_launch_key(&self) -> Key {
        let location = match (self.get_source(), self.get_required_bytes()) {
            (Some(source), _) => Location::Line(source.file.clone(), source.line, None),
            (None, Some(_)) => Location::Overrun(self.get_buffer_name()),
            (None, None) => Location::Message(self.message.clone()),
        };
        (self.rule, self.severity, location)
    }

    fn get_buffer_name(&self) -> Option<Arc<str>> {
        self.buffer.as_ref().map(|buffer| buffer.name.clone())
    }

    /// The size that the buffer needs for a 2D block that overruns it.
    fn get_required_bytes(&self) -> Option<i128> {
        self.nearest.filter(|_| self.rule == Rule::Allocation.name())
    }

    /// Of merged occurrences, the first with the highest rank is shown.
    fn get_rank(&self) -> impl Ord + use<> {
        (self.affects_outputs, !self.is_denied, self.is_tolerated, self.get_required_bytes())
    }

    /// Adds the occurrences at another instruction of the same launch.
    fn merge_instruction(&mut self, mut other: Self) {
        let count = self.count + other.count;
        let offsets = &self.offsets | &other.offsets;
        let mut other_buffers = mem::take(&mut self.other_buffers);
        if other.get_rank() > self.get_rank() {
            mem::swap(self, &mut other);
        }
        other_buffers.push(other);
        // The highest rank of each buffer comes first, and the rest are dropped.
        other_buffers.sort_by_key(|each| (each.get_buffer_name(), Reverse(each.get_rank())));
        other_buffers.dedup_by_key(|each| each.get_buffer_name());
        other_buffers.retain(|each| each.buffer.is_some() && each.buffer != self.buffer);
        (self.count, self.offsets, self.other_buffers) = (count, offsets, other_buffers);
    }

    /// Adds the occurrences in another launch, and returns whether that launch is now shown.
    pub(super) fn merge_launch(&mut self, other: &Self) -> bool {
        let (count, is_replaced) = (self.count + other.count, other.get_rank() > self.get_rank());
        if is_replaced {
            *self = other.clone();
        }
        self.count = count;
        is_replaced
    }
}
