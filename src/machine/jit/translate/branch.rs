//! Branches in generated code.

use std::mem::offset_of;

use super::state::State;
use crate::machine::ir::{Branch, ExecutionMask, Function, Slot};
use crate::machine::jit::frame::{ExitReason, Frame};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::{Graph, Id, Primitive};
use crate::machine::registers::ENABLED;
use crate::machine::semantics::{MaskLogic, take_local_branch};

/// Updates the masks, and gives the stores to the masks of waiting lanes and then the exits. `path`
/// is from [`State::log_block_end`].
pub fn translate_branch(
    state: &mut State,
    function: &Function,
    branch: &Branch,
    index: usize,
    path: Option<Id>,
) -> Vec<Id> {
    let mask = &function.instructions[index].mask;
    if state.shadow.is_some() {
        let lanes = match mask.all {
            1 => state.graph.constant(1u32),
            _ => state.get_executing_lanes(&ExecutionMask { enabled: ENABLED as u16, ..*mask }),
        };
        state.require_predicate(mask, lanes);
    }
    let predicate = state.get_predicate(mask);
    let mut masks = GraphMasks { state, waiting: Vec::new() };
    let (cases, default) = take_local_branch(&mut masks, function, branch, index, predicate);
    let (base, waiting) = (masks.get_waiting_base(), masks.waiting);
    let graph = &mut state.graph;
    let mut effects = Vec::new();
    for (slot, lanes) in waiting {
        if lanes != graph.load(base, 4 * slot.0, 4) {
            effects.push(graph.add_effect(
                Primitive::Store { offset: 4 * slot.0 as i32, bytes: 4 },
                &[base, lanes],
            ));
        }
    }
    let always = graph.constant(1u32);
    for (condition, target) in cases.into_iter().chain([(always, default)]) {
        let (constant, exit) = (state.graph.get_constant(condition), ExitReason::NoCode.at(target));
        if constant == Some(0) {
            continue;
        }
        let address = function.instructions[target].address as u32;
        effects.extend(path.map(|path| state.log_target(path, address)));
        if constant.is_some() {
            effects.push(state.graph.add_effect(Primitive::Exit(exit), &[]));
            break;
        }
        effects.push(state.graph.add_effect(Primitive::ExitIfNonzero(exit), &[condition]));
    }
    effects
}

/// Runs the branch semantics on nodes.
struct GraphMasks<'a> {
    state: &'a mut State,
    /// The slots that have been written.
    waiting: Vec<(Slot, Id)>,
}

impl GraphMasks<'_> {
    fn get_waiting_base(&mut self) -> Id {
        self.state.graph.load(Graph::FRAME, offset_of!(Frame, waiting_lanes), 8)
    }
}

impl MaskLogic for GraphMasks<'_> {
    type Mask = Id;

    fn constant(&mut self, bits: u32) -> Id {
        self.state.graph.constant(bits)
    }

    fn and(&mut self, a: Id, b: Id) -> Id {
        self.state.graph.dword(And, a, b)
    }

    fn or(&mut self, a: Id, b: Id) -> Id {
        self.state.graph.dword(Or, a, b)
    }

    fn not(&mut self, a: Id) -> Id {
        self.state.graph.not(a)
    }

    fn shift_left(&mut self, a: Id, count: u32) -> Id {
        self.state.graph.dword_immediate(ShiftLeft, a, count)
    }

    fn is_empty(&mut self, a: Id) -> Id {
        self.state.graph.dword(Equal, a, Graph::ZERO)
    }

    fn read_register(&mut self, offset: usize) -> Id {
        self.state.file.read_scalar(&mut self.state.graph, offset, 4)
    }

    fn write_register(&mut self, offset: usize, mask: Id) {
        if self.read_register(offset) != mask {
            self.state.file.write_scalar(offset, 4, mask);
        }
    }

    fn read_waiting(&mut self, slot: Slot) -> Id {
        let base = self.get_waiting_base();
        let written = self.waiting.iter().find(|written| written.0 == slot);
        written.map_or_else(|| self.state.graph.load(base, 4 * slot.0, 4), |written| written.1)
    }

    fn write_waiting(&mut self, slot: Slot, lanes: Id) {
        self.waiting.retain(|written| written.0 != slot);
        self.waiting.push((slot, lanes));
    }
}
