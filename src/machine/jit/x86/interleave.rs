//! Overlaps long chains of dependent operations, which the host cannot do once they exceed its
//! out-of-order window. While one chain would stall, nodes from further on are moved forward.

use crate::machine::jit::graph::{Float, Graph, Id, Integer, Primitive};

/// Times are in issue slots, of which the host has about two in a cycle.
const SLOTS_PER_CYCLE: u32 = 2;
/// How long a node may wait for its arguments before the host's own window is likely full.
const MAX_WAIT: u32 = 16 * SLOTS_PER_CYCLE;
/// The furthest that a node moves, which bounds the compilation time.
const MAX_DISTANCE: usize = 1024;

/// In cycles, on a typical host.
fn get_latency(primitive: Primitive) -> u32 {
    match primitive {
        Primitive::Float(Float::Divide | Float::SquareRoot, ..) | Primitive::Gather { .. } => 16,
        Primitive::Integer(Integer::Multiply, _) | Primitive::Float(Float::ToIntegral(_), ..) => 8,
        Primitive::Float(..)
        | Primitive::Convert(..)
        | Primitive::Integer(Integer::MultiplyEven | Integer::MultiplyAddWords, _)
        | Primitive::Permute
        | Primitive::Broadcast(_)
        | Primitive::SignBits => 4,
        _ => 1,
    }
}

#[derive(Clone, Default)]
struct NodeState {
    position: usize,
    users: Vec<Id>,
    /// Its users, and its arguments, that have not been emitted.
    user_count: usize,
    argument_count: usize,
    /// When its arguments are available.
    start_time: u32,

    is_emitted: bool,
    /// It has been moved forward, and its value is live.
    is_early: bool,
}

/// Reorders `order`, in which arguments that it lacks are always available. A node may move once
/// the nodes before `get_earliest(id)` have been emitted, and about `max_early_count` moved values
/// may be live at once.
pub fn interleave_chains(
    graph: &Graph,
    order: &[Id],
    get_earliest: impl Fn(Id) -> usize,
    max_early_count: usize,
) -> Vec<Id> {
    let index = |id: Id| id.0 as usize;
    let mut nodes = vec![NodeState::default(); graph.node_count()];
    for (position, &id) in order.iter().enumerate().rev() {
        let users = std::mem::take(&mut nodes[index(id)].users);

        users.iter().for_each(|&user| nodes[index(user)].argument_count += 1);
        let user_count = users.len();
        nodes[index(id)] = NodeState { position, users, user_count, ..Default::default() };
        graph.get_node(id).1.iter().for_each(|&argument| nodes[index(argument)].users.push(id));
    }
    let mut ready = order.to_vec();
    ready.retain(|&id| nodes[index(id)].argument_count == 0);

    let (mut result, mut time, mut early_count) = (Vec::with_capacity(order.len()), 0, 0);
    for (position, &head) in order.iter().enumerate() {
        while !nodes[index(head)].is_emitted {
            let (mut id, head_time) = (head, nodes[index(head)].start_time);
            if head_time > time + MAX_WAIT {
                ready.retain(|&id| !nodes[index(id)].is_emitted);
                let frees_value = |id| {
                    let mut arguments = graph.get_node(id).1.iter().map(|&id| &nodes[index(id)]);
                    arguments.any(|node| node.is_early && node.user_count == 1)
                };
                let candidates = ready.iter().copied().filter(|&id| {
                    let node = &nodes[index(id)];
                    node.start_time <= time + MAX_WAIT
                        && node.position < position + MAX_DISTANCE
                        && get_earliest(id) <= position
                        && (early_count < max_early_count || frees_value(id))
                });
                id = candidates.min_by_key(|&id| nodes[index(id)].position).unwrap_or(head);
            }
            let (primitive, arguments) = graph.get_node(id);
            for &argument in arguments {
                let node = &mut nodes[index(argument)];
                node.user_count = node.user_count.saturating_sub(1);
                early_count -=
                    usize::from(node.user_count == 0 && std::mem::take(&mut node.is_early));
            }
            let node = &mut nodes[index(id)];
            (node.is_emitted, node.is_early) = (true, id != head);
            early_count += usize::from(id != head);
            time = (time + 1).max(node.start_time.saturating_sub(MAX_WAIT));
            let end_time = time.max(node.start_time) + get_latency(primitive) * SLOTS_PER_CYCLE;
            for user in std::mem::take(&mut node.users) {
                let node = &mut nodes[index(user)];
                (node.start_time, node.argument_count) =
                    (node.start_time.max(end_time), node.argument_count - 1);
                ready.extend((node.argument_count == 0).then_some(user));
            }
            result.push(id);
        }
    }
    result
}
