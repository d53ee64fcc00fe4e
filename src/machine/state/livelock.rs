//! Proves that a work-group can make no progress by itself: without changing memory, it comes back
//! to the same state in all that decides where it goes. A counter that decides nothing is left out.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::thread::Thread;
use crate::block::Operation;
use crate::machine::analysis::RegisterByteSet;
use crate::machine::barrier::Barriers;
use crate::machine::ir::{Action, Effect, Message, Space};
use crate::machine::registers::{CONTROL, TIMESTAMP};
use crate::machine::translation::Translation;

#[derive(Default)]
pub struct LivelockDetector<'a> {
    /// The instructions that have run, by address, and the first thread to run each.
    visited: BTreeMap<u64, (&'a Translation, usize, u32)>,
    /// The registers that decide something among the first `analysed` of them.
    decisive: RegisterByteSet,
    analysed: usize,
    states: HashSet<u64>,
    pub changed_memory: bool,
}

impl<'a> LivelockDetector<'a> {
    pub fn visit(&mut self, translation: &'a Translation, index: usize, thread: u32) {
        self.visited.entry(translation.instructions[index].address).or_insert((
            translation,
            index,
            thread,
        ));
    }

    /// Records the group's state, and says whether it has been there before.
    pub fn repeats(&mut self, threads: &[Thread], barriers: &Barriers) -> bool {
        if self.analysed != self.visited.len() {
            self.analyse();
        }
        let mut state = DefaultHasher::new();
        barriers.hash(&mut state);
        for thread in threads {
            (
                thread.translation.instructions.as_ptr(),
                thread.pc,
                thread.waiting,
                &thread.waiting_lanes,
            )
                .hash(&mut state);
            state.write(
                &self.decisive.iter().map(|at| thread.frame.registers.0[at]).collect::<Vec<_>>(),
            );
        }
        !self.states.insert(state.finish())
    }

    /// The last backward branch that ran, which ends the loop, and a thread that ran it.
    pub fn loop_end(&self) -> Option<(u64, u32)> {
        let is_backward = |(translation, index, _): &(&Translation, usize, u32)| matches!(&translation.instructions[*index].action, Action::Branch(branch) if branch.is_backward);
        self.visited
            .iter()
            .rev()
            .find(|(_, visit)| is_backward(visit))
            .map(|(&address, visit)| (address, visit.2))
    }

    /// Whether an instruction that ran may read memory that the host or another queue can write.
    pub fn reads_global_memory(&self) -> bool {
        self.visited.values().any(|(translation, index, _)| {
            match &translation.instructions[*index].action {
                Action::Send(Message::Untyped(message)) => {
                    matches!(message.effect, Effect::Load | Effect::Atomic(_))
                        && !matches!(message.space, Space::Local | Space::Scratch)
                }
                Action::Send(Message::Block(block)) => block.message.op == Operation::Load,
                action => matches!(action, Action::Send(Message::Indirect(_))),
            }
        })
    }

    fn analyse(&mut self) {
        self.analysed = self.visited.len();
        self.states.clear();
        self.decisive.add(&RegisterByteSet::of(CONTROL..TIMESTAMP));
        loop {
            let before = self.decisive.clone();
            for def_use in
                self.visited.values().rev().flat_map(|(translation, index, _)| {
                    translation.get_def_uses(*index).iter().rev()
                })
            {
                if def_use.has_side_effects || self.decisive.intersects(&def_use.writes) {
                    self.decisive.add(&def_use.reads);
                }
            }
            if self.decisive == before {
                return;
            }
        }
    }
}
