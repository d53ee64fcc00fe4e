//! Finds the buffers in which no two accesses of a launch can race, whatever its threads do.

use std::ops::Range;

use crate::machine::fault::AccessKind;
use crate::machine::ir::{Action, Instruction, Message};
use crate::machine::jit::TermSets;
use crate::machine::state::Launch;

/// The sets of terms whose buffer is only loaded from, or has only atomics that order nothing.
pub fn find_uncontended_terms(launch: &Launch) -> Option<TermSets> {
    let (function, mut uses) = (launch.entry.0, Vec::<(Option<Range<u64>>, AccessKind)>::new());
    let mut has_fence = false;
    for (index, Instruction { action, .. }) in function.instructions.iter().enumerate() {
        let kind = match action {
            Action::Branch(branch) if !branch.is_local() => return None,
            Action::Send(Message::Untyped(message))
                if message.space.is_on_chip() || message.space.is_payload() =>
            {
                continue;
            }
            Action::Send(Message::Untyped(message)) => message.get_kind(),
            Action::Send(Message::Block(block)) => block.message.op.into(),
            Action::Send(Message::Fence { local, .. }) => {
                has_fence |= !local;
                continue;
            }
            Action::Send(Message::Signal(_) | Message::End) => continue,
            Action::Send(_) => return None,
            _ => continue,
        };
        let buffer_use =
            (launch.get_bounds(function, index).map(|bounds| bounds.get_reach()), kind);
        if kind != AccessKind::Prefetch && !uses.contains(&buffer_use) {
            uses.push(buffer_use);
        }
    }
    let is_uncontended = |reach: Range<u64>| {
        let may_overlap = |other: &Range<u64>| other.start < reach.end && reach.start < other.end;
        let has_only = |expected| {
            uses.iter()
                .all(|(other, kind)| *kind == expected || !other.as_ref().is_none_or(may_overlap))
        };
        has_only(AccessKind::Load) || !has_fence && has_only(AccessKind::Atomic)
    };
    let terms = (0..).zip(&launch.bounds).filter(|(_, bounds)| {
        bounds.as_ref().is_some_and(|bounds| is_uncontended(bounds.get_reach()))
    });
    Some(terms.map(|(terms, _)| terms).collect())
}
