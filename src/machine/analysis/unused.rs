//! Finds the bytes that a widened load fetches and nothing uses.

use std::collections::HashMap;

use super::byte_set::RegisterByteSet;
use super::def_use::AnalyzedFunction;
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Action, BranchKind, Destination, Message};

impl AnalyzedFunction {
    /// The bytes that instruction `load` fetches and that no instruction reads before they are overwritten.
    /// The compiler widens loads over such bytes.
    pub fn find_unused_bytes(&self, load: usize) -> &RegisterByteSet {
        self.results[load].unused_bytes.get_or_init(|| {
            let mut unused = self.get_action_def_use(load).writes.clone();
            // The rest of a narrow element's cell is not from memory.
            if let Action::Send(Message::Untyped(message)) = &self.instructions[load].action
                && let Some(response) = message.response
            {
                for (_, at) in lanes_in(self.instructions[load].mask.all)
                    .flat_map(|lane| message.get_elements(lane))
                {
                    unused.remove(&RegisterByteSet::of(
                        response + at + message.size..response + at + message.cell,
                    ));
                }
            }
            let mut followed = HashMap::<usize, RegisterByteSet>::new();
            let mut paths = vec![(load + 1, unused.clone())];
            while let Some((index, mut held)) = paths.pop() {
                let seen = followed.entry(index).or_default();
                held.remove(seen);
                seen.add(&held);
                for def_use in self.get_def_uses(index) {
                    if held.intersects(&def_use.reads) {
                        let unread = held.without(&def_use.reads);
                        unused.remove(&held.without(&unread));
                        held = unread;
                    }
                    if def_use.overwrites {
                        held.remove(&def_use.writes);
                    }
                }
                if !held.is_empty() {
                    paths.extend(self.get_lane_successors(index).map(|next| (next, held.clone())));
                }
            }
            unused
        })
    }

    /// Where a lane can go after the instruction at `index`.
    fn get_lane_successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let (next, jump, resume) = match &self.instructions[index].action {
            Action::Send(Message::End) | Action::Unsupported(_) => (None, None, None),
            Action::Branch(branch) => match branch.kind {
                BranchKind::Jump(Destination::Index(to)) | BranchKind::Repeat { to, .. } => {
                    (Some(index + 1), Some(to), None)
                }
                BranchKind::Leave { resume, .. } => (Some(index + 1), None, Some(resume)),
                _ => (Some(index + 1), None, None),
            },
            _ => (Some(index + 1), None, None),
        };
        [next, jump, resume].into_iter().flatten()
    }
}
