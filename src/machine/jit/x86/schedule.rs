//! Orders the nodes that a segment's effects need. Each is computed just before its first use, so
//! one host vector goes through a whole chain of operations while it is in a register.

use std::ops::Range;

use super::interleave::interleave_chains;
use crate::machine::jit::graph::{Graph, Id, Primitive};
use crate::machine::jit::translate::Segment;

pub struct Schedule {
    /// The nodes to emit.
    pub order: Vec<Id>,
    /// The nodes that need no instruction until they are used: constants, and loads from the frame
    /// or the workspace that no store overwrites before their last use.
    pub deferred: Vec<Id>,
}

struct Scheduler<'a> {
    graph: &'a Graph,
    order: Vec<Id>,
    is_visited: Vec<bool>,
}

impl<'a> Scheduler<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self { graph, order: Vec::new(), is_visited: vec![false; graph.node_count()] }
    }

    fn visit(&mut self, root: Id) {
        let mut stack = vec![(root, 0)];
        while let Some((id, next)) = stack.pop() {
            match self.graph.get_node(id).1.get(next) {
                _ if self.is_visited[id.0 as usize] => {}
                Some(&argument) => stack.extend([(id, next + 1), (argument, 0)]),
                None => {
                    self.is_visited[id.0 as usize] = true;
                    self.order.push(id);
                }
            }
        }
    }

    fn visit_arguments(&mut self, id: Id) {
        self.graph.get_node(id).1.iter().for_each(|&argument| self.visit(argument));
    }
}

/// The bytes of the frame that a node may read or write.
fn get_frame_bytes(graph: &Graph, id: Id) -> Option<Range<i32>> {
    let (primitive, &[base, ..]) = graph.get_node(id) else { return None };
    let bytes = match primitive {
        Primitive::Load { offset, bytes }
        | Primitive::LoadVector { offset, bytes }
        | Primitive::Store { offset, bytes } => offset..offset + i32::from(bytes),
        Primitive::LoadBroadcast { offset, width } => offset..offset + width.bits() as i32 / 8,
        Primitive::Gather { .. } => 0..i32::MAX,
        _ => return None,
    };
    let is_indexed = matches!(graph.get_node(base), (Primitive::Integer(..), &[_, Graph::FRAME]));
    if is_indexed { Some(0..i32::MAX) } else { (base == Graph::FRAME).then_some(bytes) }
}

pub fn order_nodes(segment: &Segment) -> Schedule {
    let Segment { graph, effects, final_effects, .. } = segment;
    let is_store = |id| matches!(graph.get_node(id).0, Primitive::Store { .. });
    let mut scheduler = Scheduler::new(graph);
    effects.iter().chain(final_effects).for_each(|&effect| scheduler.visit(effect));
    let loads = scheduler.order.iter().filter(|&&id| !is_store(id));
    let mut loads = Vec::from_iter(loads.filter_map(|&id| Some((id, get_frame_bytes(graph, id)?))));

    let (mut scheduler, mut overwritten_at) =
        (Scheduler::new(graph), vec![usize::MAX; graph.node_count()]);
    for &effect in effects {
        scheduler.visit_arguments(effect);
        if let Some(written) = get_frame_bytes(graph, effect) {
            for (load, _) in loads
                .extract_if(.., |(_, read)| read.start < written.end && written.start < read.end)
            {
                scheduler.visit(load);
                overwritten_at[load.0 as usize] = scheduler.order.len();
            }
        }
        scheduler.visit(effect);
    }
    final_effects.iter().for_each(|&effect| scheduler.visit_arguments(effect));
    final_effects.iter().for_each(|&effect| scheduler.visit(effect));

    let mut last_use = vec![0; graph.node_count()];
    for (position, &id) in scheduler.order.iter().enumerate() {
        graph.get_node(id).1.iter().for_each(|argument| last_use[argument.0 as usize] = position);
    }
    let (deferred, order): (_, Vec<_>) =
        scheduler.order.into_iter().partition(|&id| match graph.get_node(id) {
            (
                Primitive::Constant(_)
                | Primitive::VectorConstant(_)
                | Primitive::Frame
                | Primitive::Workspace,
                _,
            ) => true,
            (Primitive::Broadcast(_), &[scalar]) => graph.get_constant(scalar).is_some(),
            (
                Primitive::Load { .. } | Primitive::LoadVector { .. },
                &[Graph::FRAME | Graph::WORKSPACE],
            ) => last_use[id.0 as usize] <= overwritten_at[id.0 as usize],
            _ => false,
        });

    // A vector load from guest memory must follow the guards of its address.
    let last_guard = effects[..segment.load_guard_count].last();
    let guards_end = last_guard
        .and_then(|guard| order.iter().position(|id| id == guard))
        .map_or(0, |position| position + 1);
    let get_earliest = |id| match graph.get_node(id) {
        (
            Primitive::Store { .. }
            | Primitive::Prefetch { .. }
            | Primitive::Scatter { .. }
            | Primitive::ExitIfNonzero(_)
            | Primitive::ExitIfDifferent(_)
            | Primitive::ExitIfAbove(_)
            | Primitive::Exit(_),
            _,
        ) => usize::MAX,
        (_, &[Graph::FRAME, ..]) => 0,
        (Primitive::Load { .. }, _) => usize::MAX,
        (
            Primitive::LoadVector { .. }
            | Primitive::LoadBroadcast { .. }
            | Primitive::Gather { .. },
            _,
        ) => guards_end,
        _ => 0,
    };
    // The host has twice as many vector registers as lanes.
    let order = interleave_chains(graph, &order, get_earliest, graph.lane_count);
    Schedule { order, deferred }
}
