//! Walks a segment's instructions, and ends it with its commit and its exits.

use std::mem::offset_of;

use super::access::Accesses;
use super::branch::translate_branch;
use super::file::RegisterFile;
use super::message::describe_access;
use super::request::Request;
use super::state::State;
use crate::machine::barrier::Signal;
use crate::machine::ir::{Action, BarrierNumber, Branch, Instruction, Message};
use crate::machine::jit::frame::{Exit, ExitReason, Frame, Workspace};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::{Graph, Id, Primitive};
use crate::machine::jit::log_buffer::MAX_SEGMENT_LOG_BYTES;
use crate::machine::log::{BlockEnd, EntryHeader, EntryKind};
use crate::machine::registers::{ENABLED, FLAGS, PARKED};

pub struct Segment {
    pub graph: Graph,
    /// The guards, and then the stores to the thread's frame.
    pub effects: Vec<Id>,
    /// How many of them make every load from guest memory safe.
    pub load_guard_count: usize,
    /// The stores to guest memory and the exits, whose operands are all computed before the first.
    pub final_effects: Vec<Id>,
    /// The bytes at the start of the spill area that are taken.
    pub staged_bytes: usize,
}

/// How a segment ends.
enum End<'a> {
    Exit(Exit),
    Branch(&'a Branch),
    Thread,
    /// A barrier's signal at this offset, which its wait follows.
    Signal(usize),
}

pub fn translate_segment(request: &Request) -> Segment {
    let &Request { function, liveness, profile, start, version, speculates, .. } = request;
    let (mut graph, instrumentation) = (Graph::new(request.lane_count), request.instrumentation);
    let mut state = State {
        shadow: instrumentation
            .checks_definedness
            .then(|| RegisterFile::new(State::load_shadow_address(&mut graph))),
        undefined_bits: Default::default(),
        logged_bytes: 0,
        has_local_tags: instrumentation.has_local_tags,
        logged_classes: 0,
        graph,
        file: RegisterFile::new(Graph::FRAME),
        guards: Vec::new(),
        next_version: ExitReason::NoCode.at(start).with_version(version + 1),
        interpret: ExitReason::Interpret.at(start),
        execution_mask: profile.get_execution_mask().filter(|_| speculates),
        control: Some(profile.get_control()),
    };
    let mut accesses = Accesses::new(request.entries);
    let (mut index, interpret) = (start, state.interpret);
    let block_end = function.get_block_end(start).min(start + request.max_length);
    // The instructions before `index` are in the segment. If it ends at an action, the registers
    // that the action reads must be stored too.
    let (end, has_action) = loop {
        let next_segment = (End::Exit(ExitReason::NoCode.at(index)), false);
        let Some(instruction) = function.instructions[..block_end].get(index) else {
            break next_segment;
        };
        if matches!(&instruction.action, Action::Send(Message::Untyped(message)) if accesses.needs_new_segment(message))
            || state.logged_bytes > MAX_SEGMENT_LOG_BYTES / 2
        {
            break next_segment;
        }
        state.get_files().for_each(RegisterFile::begin_instruction);
        let assumed = (state.execution_mask, state.control);
        let mut ops = instruction.get_op_indices();
        if !ops.all(|op| state.translate_op(&function.ops[op], liveness.get_op_use(op)).is_some()) {
            state.get_files().for_each(RegisterFile::undo_instruction);
            (state.execution_mask, state.control) = assumed;
            break if index == start {
                (End::Exit(ExitReason::Declined.at(index)), false)
            } else {
                next_segment
            };
        }
        index += 1;
        let action = (End::Exit(ExitReason::Action.at(index - 1)), true);
        match &instruction.action {
            Action::None => {}
            _ if instrumentation.exits_at_actions => break action,
            &Action::Send(Message::Fence { local, reaches_other_groups: false, response }) => {
                let is_conditional =
                    instruction.mask.is_masked() || instruction.mask.is_predicated();
                if is_conditional && instrumentation.has_log() {
                    break action;
                }
                response.inspect(|&offset| state.define_register(offset));
                if instrumentation.logs_accesses {
                    let header =
                        EntryHeader::new().with_kind(EntryKind::Fence).with_is_local(local);
                    state.log_entry(
                        header.with_instruction(instruction.address as u32),
                        Graph::ZERO,
                        0,
                    );
                }
            }
            Action::Branch(branch) if branch.is_local() => break (End::Branch(branch), true),
            Action::Send(Message::End) => break (End::Thread, true),
            &Action::Send(Message::Signal(payload))
                if is_plain_barrier(instruction, &function.instructions[index]) =>
            {
                break (End::Signal(payload + 8), true);
            }
            // The run loop counts polls, so that a thread that spins soon yields.
            Action::Send(Message::Untyped(message)) if !function.is_spin_load(index - 1) => {
                if function.is_sub_group_block(index - 1) {
                    let parked = state.file.read_scalar(&mut state.graph, PARKED, 4);
                    state.add_guard(Primitive::ExitIfNonzero(interpret), &[parked]);
                }
                let access = describe_access(request, index - 1, message);
                if access.and_then(|access| accesses.translate(&mut state, &access)).is_none() {
                    break action;
                }
            }
            _ => break action,
        }
    };

    let lanes = state.file.read_scalar(&mut state.graph, ENABLED, 4);
    let enabled = state.graph.get_constant(lanes).map(|lanes| lanes as u32);
    let mut log_commit = Vec::new();
    state.commit_accesses(&mut log_commit);
    let ends_block = matches!(end, End::Branch(_) | End::Thread);
    let path = (ends_block && instrumentation.logs_path).then(|| {
        state.log_block_end(function.instructions[index - 1].address, lanes, &mut log_commit)
    });
    let count = state.graph.load(Graph::FRAME, offset_of!(Frame, instruction_count), 8);
    let count = state.graph.qword_immediate(Add, count, (index - start) as u64);
    let mut final_effects = accesses.stores;
    let live = if has_action {
        liveness.find_live_bytes(function, index - 1, true)
    } else {
        liveness.find_live_bytes(function, index, false)
    };
    let mut branch_flags = 0..0;
    match end {
        End::Exit(exit) => final_effects.push(state.graph.add_effect(Primitive::Exit(exit), &[])),
        End::Thread => {
            final_effects.extend(path.map(|path| state.log_target(path, BlockEnd::NO_TARGET)));
            final_effects
                .push(state.graph.add_effect(Primitive::Exit(ExitReason::End.at(index - 1)), &[]));
        }
        End::Signal(offset) => {
            let signal = state.file.read_scalar(&mut state.graph, offset, 4);
            let signal = state.graph.dword_immediate(And, signal, Signal::PLAIN_BITS);
            // Only the run loop reports lanes that skip the barrier.
            let parked = state.file.read_scalar(&mut state.graph, PARKED, 4);
            let parked = state.graph.qword_immediate(ShiftLeft, parked, 32);
            let signal = state.graph.qword(Or, signal, parked);
            let plain = state.graph.load(Graph::WORKSPACE, offset_of!(Workspace, plain_signal), 8);
            let [action, barrier] =
                [ExitReason::Action, ExitReason::Barrier].map(|reason| reason.at(index - 1));
            final_effects
                .push(state.graph.add_effect(Primitive::ExitIfDifferent(action), &[signal, plain]));
            final_effects.push(state.graph.add_effect(Primitive::Exit(barrier), &[]));
        }
        End::Branch(branch) => {
            if branch.is_backward {
                let deadline = state.graph.load(Graph::FRAME, offset_of!(Frame, deadline), 8);
                state.add_guard(Primitive::ExitIfAbove(interpret), &[count, deadline]);
            }
            final_effects.extend(translate_branch(&mut state, function, branch, index - 1, path));
            branch_flags = FLAGS..FLAGS + 16;
        }
    }
    // The branch has read its predicate, so only later instructions can need the flags.
    let after_branch =
        (!branch_flags.is_empty()).then(|| liveness.find_live_after_block(function, index - 1));
    let is_live = |byte| match &after_branch {
        Some(after) if branch_flags.contains(&byte) => after.is_live(byte, None),
        _ => live.is_live(byte, enabled),
    };
    state.guard_definedness();
    // The scheduler orders no load after a store to the shadow, so that comes with the final effects.
    if let Some(shadow) = &state.shadow {
        final_effects.splice(0..0, shadow.commit(&mut state.graph, is_live));
    }
    let mut effects = std::mem::take(&mut state.guards);
    let load_guard_count =
        effects[..accesses.load_guard_count].iter().filter(|&&guard| guard != Graph::ZERO).count();
    effects.retain(|&guard| guard != Graph::ZERO);
    effects.extend(log_commit);
    effects.extend(state.file.commit(&mut state.graph, is_live));
    if index > start {
        let store =
            Primitive::Store { offset: offset_of!(Frame, instruction_count) as i32, bytes: 8 };
        effects.push(state.graph.add_effect(store, &[Graph::FRAME, count]));
    }
    Segment {
        graph: state.graph,
        effects,
        load_guard_count,
        final_effects,
        staged_bytes: accesses.staged_bytes,
    }
}

/// Whether every thread that reaches `signal` sends it, and then waits for barrier 0 at `next`.
fn is_plain_barrier(signal: &Instruction, next: &Instruction) -> bool {
    let is_wait =
        matches!(next.action, Action::Wait(BarrierNumber::Constant(0))) && next.ops.is_empty();
    is_wait
        && !signal.mask.is_masked()
        && !signal.mask.is_predicated()
        && !next.mask.is_predicated()
}
