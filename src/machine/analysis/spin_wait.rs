//! Recognises flags that are raised with a plain store and awaited with plain loads, as volatile
//! code and Intel's own grid barrier have them. Nothing in such a message sets it apart.

use std::ops::Range;

use super::byte_set::RegisterByteSet;
use super::def_use::{AnalyzedFunction, DefUse};
use crate::machine::ir::{Action, Effect, Message, Untyped};

/// The most instructions between the parts of one idiom.
pub(super) const MAX_IDIOM_LENGTH: usize = 64;

impl AnalyzedFunction {
    /// Whether the message at `index` raises a flag or waits for one.
    pub fn is_flag(&self, index: usize) -> bool {
        *self.results[index].is_flag.get_or_init(|| match self.get_shared_access(index) {
            Some(Untyped { effect: Effect::Load, size, .. }) => {
                // The compiler may peel off a loop's first load.
                let next = self
                    .get_following(index + 1)
                    .find(|&next| self.get_shared_access(next).is_some());
                let is_like =
                    |next| self.get_shared_access(next).is_some_and(|other| other.size == *size);
                self.is_spin_load(index)
                    || next.is_some_and(|next| {
                        is_like(next) && self.is_spin_load(next) && self.feeds_branch(index)
                    })
            }
            Some(Untyped { effect: Effect::Store, .. }) => {
                let mut since = (index.saturating_sub(MAX_IDIOM_LENGTH)..index)
                    .rev()
                    .take_while(|&at| self.get_shared_access(at).is_none());
                since.any(|at| self.is_fence(at))
                    && (0..self.instructions.len()).any(|load| self.is_spin_load(load))
            }
            _ => false,
        })
    }

    /// Whether `load` is in a short loop that only loads, and that either has a fence or reads one
    /// address over and over.
    pub fn is_spin_load(&self, load: usize) -> bool {
        let is_load =
            |index| self.get_shared_access(index).map(|message| message.effect == Effect::Load);
        let only_loads = |index: usize| match self.instructions[index].action {
            Action::Send(
                Message::Block(_) | Message::Image(_) | Message::Signal(_) | Message::Indirect(_),
            ) => false,
            _ => is_load(index) != Some(false),
        };
        let loops = self.get_following(load).filter_map(|end| {
            Some(self.find_loop_start(end).filter(|&start| start <= load)?..end + 1)
        });
        let mut loops =
            loops.filter(|body| body.len() <= MAX_IDIOM_LENGTH && body.clone().all(only_loads));
        is_load(load) == Some(true)
            && loops.any(|body| {
                body.clone().any(|index| self.is_fence(index))
                    || self.has_invariant_address(load, body)
            })
    }

    /// Whether `load` has the same address each time round `body`, and decides a branch.
    fn has_invariant_address(&self, load: usize, body: Range<usize>) -> bool {
        let (mut inputs, mut written) = (RegisterByteSet::default(), RegisterByteSet::default());
        for def_use in body.clone().flat_map(|index| self.get_def_uses(index)) {
            inputs.add(&def_use.reads.without(&written));
            written.add(&def_use.writes);
        }
        let mut varying = inputs.without(&inputs.without(&written));
        for index in body.start..load {
            self.propagate(index, &mut varying);
            if matches!(self.instructions[index].action, Action::Send(_)) {
                varying.add(&self.get_action_def_use(index).writes);
            }
        }
        !self.get_action_def_use(load).reads.intersects(&varying) && self.feeds_branch(load)
    }

    /// Whether what `load` reads soon decides a branch.
    fn feeds_branch(&self, load: usize) -> bool {
        let mut loaded = self.get_action_def_use(load).writes.clone();
        self.get_following(load + 1).any(|index| {
            self.propagate(index, &mut loaded);
            matches!(self.instructions[index].action, Action::Branch(_))
                && self.get_action_def_use(index).reads.intersects(&loaded)
        })
    }

    /// Updates the bytes that derive from `origin`, over one instruction.
    fn propagate(&self, index: usize, origin: &mut RegisterByteSet) {
        for DefUse { reads, writes, overwrites, .. } in self.get_def_uses(index) {
            if reads.intersects(origin) {
                origin.add(writes);
            } else if *overwrites {
                *origin = origin.without(writes);
            }
        }
    }

    /// The untyped message at `index`, unless it is for scratch memory.
    pub(super) fn get_shared_access(&self, index: usize) -> Option<&Untyped> {
        match &self.instructions[index].action {
            Action::Send(Message::Untyped(message)) if !message.space.is_scratch() => Some(message),
            _ => None,
        }
    }

    fn is_fence(&self, index: usize) -> bool {
        matches!(self.instructions[index].action, Action::Send(Message::Fence { .. }))
    }

    pub(super) fn get_following(&self, index: usize) -> Range<usize> {
        index..self.instructions.len().min(index + MAX_IDIOM_LENGTH)
    }
}
