//! Follows each thread from one basic block to the next.
//!
//! What a block does to a scoreboard does not depend on data. It is computed once for each
//! scoreboard with which a thread enters the block, and then costs one lookup.

use std::collections::HashMap;

use std::sync::{Arc, Mutex};

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::dependencies::Dependencies;
use super::hazard::{Conflict, Hazard};
use super::state::Scoreboard;
use crate::host::lock;
use crate::isa;
use crate::machine::{
    Batch, BlockEnd, Dispatch, Event, EventMask, Findings, Memory, Observer, Program, Site,
    Subscriber,
};

/// The most transitions in a cache. Divergent code can reach exponentially many scoreboards.
const MAX_TRANSITION_COUNT: usize = 1 << 13;

const MAX_IDLE_AUTOMATA: usize = 64;

/// What the work-groups of a launch share.
pub struct ScoreboardChecker<'a> {
    dispatch: &'a Dispatch,
    memory: &'a Memory<'a>,
    cache: &'a Cache,
}

/// What the launches of a program share.
#[derive(Default)]
struct Cache {
    /// By the address of the first instruction.
    blocks: Mutex<HashMap<u64, Arc<Block>, FixedState>>,
    idle_automata: Mutex<Vec<Automaton>>,
}

/// The instructions from a branch's target to the next branch, or to the end of the thread.
struct Block {
    index: usize,
    instructions: Vec<Arc<Dependencies>>,
    /// The address after the last instruction.
    end: u64,
}

impl<'a> ScoreboardChecker<'a> {
    pub fn new(program: &'a Program, dispatch: &'a Dispatch, memory: &'a Memory<'a>) -> Self {
        let cache = program.observer_cache.get_or_init(|| Box::new(Cache::default()));
        Self {
            dispatch,
            memory,
            cache: cache.downcast_ref().expect("no other observer has a cache"),
        }
    }

    /// The block whose first and last instructions are at these addresses.
    fn get_block(&self, first: u64, last: u64) -> Arc<Block> {
        let mut blocks = lock(&self.cache.blocks);
        let index = blocks.len();
        let decode_block = || {
            let (mut instructions, mut end) = (Vec::new(), first);
            while (first..=last).contains(&end)
                && let Some(instruction) = self.decode_instruction(end)
            {
                instructions.push(Arc::new(Dependencies::new(
                    &instruction,
                    self.dispatch.arch,
                    end,
                    index,
                )));
                end = end.wrapping_add(instruction.size.into());
            }
            Arc::new(Block { index, instructions, end })
        };
        blocks.entry(first).or_insert_with(decode_block).clone()
    }

    fn decode_instruction(&self, address: u64) -> Option<isa::Instruction> {
        match self.memory.read::<[u8; 16]>(address) {
            Some(bytes) => isa::decode(self.dispatch.arch, &bytes).ok(),
            None => isa::decode(self.dispatch.arch, &self.memory.read::<[u8; 8]>(address)?).ok(),
        }
    }
}

impl Observer for ScoreboardChecker<'_> {
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        let automaton = lock(&self.cache.idle_automata).pop().unwrap_or_default();
        let threads =
            (0..self.dispatch.threads_per_group).map(|_| ThreadState::default()).collect();
        let mut subscriber = GroupChecker { checker: self, threads, automaton, start_state: 0 };
        subscriber.find_start_state();
        Some((Box::new(subscriber), EventMask::new().with_basic_block_end(true)))
    }
}

/// Follows one work-group at a time, with an automaton that it builds as it goes.
struct GroupChecker<'a> {
    checker: &'a ScoreboardChecker<'a>,
    threads: Vec<ThreadState>,
    automaton: Automaton,
    start_state: usize,
}

#[derive(Default)]
struct Automaton {
    states: Vec<State>,
    indices: HashMap<Position, usize, FixedState>,
    transition_count: usize,
}

/// A scoreboard, and the address of the block that a thread enters with it.
type Position = (Arc<Scoreboard>, u64);

struct State {
    position: Position,
    transitions: SmallVec<Transition, 2>,
}

#[derive(Default)]
struct ThreadState {
    state: usize,
    /// By block index, the execution mask with which the thread last ran that block.
    block_lanes: Vec<u32>,
}

/// The effect of a state's block, if the thread then goes to `target`.
struct Transition {
    target: Option<u64>,
    next_state: usize,
    block_index: usize,
    /// In the order of their consumers.
    hazards: Box<[Hazard]>,
}

impl Automaton {
    fn find_state(&mut self, position: Position) -> usize {
        *self.indices.entry(position).or_insert_with_key(|position| {
            self.states.push(State { position: position.clone(), transitions: SmallVec::new() });
            self.states.len() - 1
        })
    }
}

impl Drop for GroupChecker<'_> {
    fn drop(&mut self) {
        let mut automata = lock(&self.checker.cache.idle_automata);
        if automata.len() < MAX_IDLE_AUTOMATA {
            automata.push(std::mem::take(&mut self.automaton));
        }
    }
}

impl GroupChecker<'_> {
    fn find_start_state(&mut self) {
        let dispatch = self.checker.dispatch;
        let entry = dispatch.bases.instruction.wrapping_add(dispatch.entry.into());
        self.start_state = self.automaton.find_state((Arc::default(), entry));
    }

    /// Removes every transition, and every state that no thread is in.
    fn clear_automaton(&mut self) {
        let states = std::mem::take(&mut self.automaton).states;
        self.find_start_state();
        for thread in &mut self.threads {
            thread.state = self.automaton.find_state(states[thread.state].position.clone());
        }
    }

    /// Issues the block that the thread at `site` has just ended, and caches the result.
    #[cold]
    fn add_transition(&mut self, site: Site, target: Option<u64>) {
        if self.automaton.transition_count >= MAX_TRANSITION_COUNT {
            self.clear_automaton();
        }
        let state = self.threads[site.thread as usize].state;
        let (before, block_address) = &self.automaton.states[state].position;
        let block = self.checker.get_block(*block_address, site.address);
        let (mut after, mut hazards) = (Scoreboard::clone(before), Vec::new());
        block.instructions.iter().for_each(|instruction| after.issue(instruction, &mut hazards));
        if target != Some(block.end)
            || block.instructions.last().is_some_and(|last| last.may_jump_to_next)
        {
            after.drain_pipes();
        }
        let next_state =
            target.map_or(0, |target| self.automaton.find_state((after.into(), target)));
        let transition =
            Transition { target, next_state, block_index: block.index, hazards: hazards.into() };
        self.automaton.states[state].transitions.push(transition);
        self.automaton.transition_count += 1;
    }

    /// The thread at `site` has run a block in `lanes`, and goes to `target`. Returns whether doing
    /// the same again would have no effect.
    #[inline(always)]
    fn end_block(
        &mut self,
        site: Site,
        lanes: u32,
        target: Option<u64>,
        findings: &mut Findings,
    ) -> bool {
        let (thread, transition) = loop {
            let thread = &mut self.threads[site.thread as usize];
            match self.automaton.states[thread.state]
                .transitions
                .iter()
                .find(|each| each.target == target)
            {
                Some(transition) => break (thread, transition),
                None => self.add_transition(site, target),
            }
        };
        if thread.block_lanes.len() <= transition.block_index {
            thread.block_lanes.resize(transition.block_index + 1, 0);
        }
        thread.block_lanes[transition.block_index] = lanes;
        let is_loop = std::mem::replace(&mut thread.state, transition.next_state) == thread.state;
        if !transition.hazards.is_empty() {
            report_hazards(&transition.hazards, &thread.block_lanes, (site, lanes), findings);
        }
        is_loop && transition.hazards.is_empty()
    }
}

#[inline(never)]
fn report_hazards(
    hazards: &[Hazard],
    block_lanes: &[u32],
    (site, lanes): (Site, u32),
    findings: &mut Findings,
) {
    // IGC omits the waits between the two sides of a divergent branch, which share no lane.
    let is_fault = |hazard: &&Hazard| {
        hazard.conflict == Conflict::ControlWrite
            || block_lanes[hazard.producer.block_index] & lanes != 0
    };
    for hazards in hazards.chunk_by(|a, b| a.consumer == b.consumer) {
        if let Some(hazard) = hazards.iter().find(is_fault) {
            let site = Site { address: hazard.consumer.address, ..site };
            findings.add(site, hazard.get_rule(), || hazard.to_fault(site));
        }
    }
}

impl Subscriber for GroupChecker<'_> {
    fn start_group(&mut self, _: u64, _: [u32; 3]) {
        self.threads.iter_mut().for_each(|thread| thread.state = self.start_state);
    }

    fn handle_event(&mut self, site: Site, event: &Event, findings: &mut Findings) {
        if let Event::BasicBlockEnd { lanes, target } = *event {
            self.end_block(site, lanes, target, findings);
        }
    }

    fn handle_batch(&mut self, batch: &Batch, findings: &mut Findings) -> bool {
        for thread in batch.get_threads() {
            let mut path = thread.path;
            while let Some(&end @ BlockEnd { instruction, lanes, target }) = path.split_off_first()
            {
                if self.end_block(
                    batch.get_site(thread.number, instruction),
                    lanes,
                    batch.get_target(target),
                    findings,
                ) {
                    path = &path[path.iter().take_while(|&&next| next == end).count()..];
                }
            }
        }
        true
    }
}
