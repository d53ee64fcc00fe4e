//! Loops, as the ranges of instructions that backward branches close.

use std::ops::RangeInclusive;

use super::def_use::AnalyzedFunction;
use crate::machine::ir::{Action, BranchKind, Destination};

impl AnalyzedFunction {
    /// The target of the instruction at `index`, if that is a backward branch.
    pub(super) fn find_loop_start(&self, index: usize) -> Option<usize> {
        let Action::Branch(branch) = &self.instructions[index].action else { return None };
        match branch.kind {
            BranchKind::Jump(Destination::Index(to)) | BranchKind::Repeat { to, .. } => {
                (to <= index).then_some(to)
            }
            _ => None,
        }
    }

    /// The addresses of the first and the last instruction of each loop.
    pub fn list_loops(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        self.instructions.iter().enumerate().filter_map(|(index, last)| {
            Some(self.instructions[self.find_loop_start(index)?].address..=last.address)
        })
    }
}
