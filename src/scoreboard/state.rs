//! The instructions that a thread has issued and that may not have finished.

use std::collections::VecDeque;
use std::sync::Arc;

use super::dependencies::{Dependencies, Executor, PIPES};
use super::hazard::{Conflict, Hazard, Wait};
use crate::isa::TokenUse;

/// The greatest distance that an instruction can encode.
const MAX_DISTANCE: usize = 7;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Scoreboard {
    /// For each of [`PIPES`], newest first.
    in_order: [VecDeque<Arc<Dependencies>>; PIPES.len()],
    /// Oldest first.
    out_of_order: Vec<Pending>,
}

/// A `send` or a `dpas`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Pending {
    instruction: Arc<Dependencies>,
    /// Its own or, in a chain of `{Atomic}` instructions, that of the last one.
    token: Option<u8>,
    is_reading: bool,
    is_writing: bool,
}

impl Scoreboard {
    /// Applies the waits of `instruction`, adds the dependencies that they leave to `hazards`, and
    /// makes it pending. A missing wait is then assumed, so that it gives only one hazard.
    pub fn issue(&mut self, instruction: &Arc<Dependencies>, hazards: &mut Vec<Hazard>) {
        for (pipe, distance) in self.in_order.iter_mut().zip(instruction.distances) {
            if distance > 0 {
                pipe.truncate(usize::from(distance) - 1);
            }
        }
        self.wait_for_tokens(TokenUse::Sources, instruction.source_waits);
        self.wait_for_tokens(TokenUse::Destination, instruction.destination_waits);
        self.check_out_of_order(instruction, hazards);
        self.check_in_order(instruction, hazards);

        if let Executor::Send(_) | Executor::Dpas = instruction.executor {
            self.add_out_of_order(instruction);
        }
        for (pending, (pipe, depth)) in self.in_order.iter_mut().zip(PIPES) {
            if instruction.executor == Executor::InOrder(pipe) {
                pending.push_front(instruction.clone());
                pending.truncate(depth);
            }
        }
    }

    /// Finishes every in-order instruction, as a taken branch does.
    pub fn drain_pipes(&mut self) {
        self.in_order.iter_mut().for_each(VecDeque::clear);
    }

    fn add_out_of_order(&mut self, instruction: &Arc<Dependencies>) {
        // Without a token, a loop would add the same instruction without limit.
        self.out_of_order.retain(|each| each.token.is_some() || each.instruction != *instruction);
        self.out_of_order.push(Pending {
            instruction: instruction.clone(),
            token: None,
            is_reading: true,
            is_writing: !instruction.writes.is_empty(),
        });
        for pending in &mut self.out_of_order {
            if pending.instruction.executor == instruction.executor {
                pending.token = pending.token.or(instruction.token);
            }
        }
    }

    fn wait_for_tokens(&mut self, usage: TokenUse, mask: u32) {
        if mask != 0 {
            let is_in_mask = |token| mask >> token & 1 != 0;
            self.wait_for(usage, |each| each.token.map_or(mask == u32::MAX, is_in_mask));
        }
    }

    /// Each unit reads its sources in order, so a wait also releases the sources of that unit's
    /// earlier instructions. Only the results of `dpas` arrive in order.
    fn wait_for(&mut self, usage: TokenUse, is_target: impl Fn(&Pending) -> bool) {
        let mut executors = Vec::new();
        for pending in self.out_of_order.iter_mut().rev() {
            let (executor, is_target) = (pending.instruction.executor, is_target(pending));
            if is_target {
                executors.push(executor);
            }
            if executors.contains(&executor) {
                let is_complete =
                    usage == TokenUse::Destination && (is_target || executor == Executor::Dpas);
                pending.is_reading = false;
                pending.is_writing &= !is_complete;
            }
        }
        self.out_of_order.retain(|pending| pending.is_reading || pending.is_writing);
    }

    fn check_out_of_order(&mut self, consumer: &Arc<Dependencies>, hazards: &mut Vec<Hazard>) {
        while let Some((pending, conflict)) = (self.out_of_order.iter().rev())
            .find_map(|pending| Some((pending, pending.find_conflict(consumer)?)))
        {
            let pending = pending.clone();
            let usage = match conflict {
                Conflict::WriteAfterRead(_) => TokenUse::Sources,
                _ => TokenUse::Destination,
            };
            self.wait_for(usage, |each| {
                each.token == pending.token
                    && each.instruction.executor == pending.instruction.executor
            });
            let (producer, wait) = (pending.instruction, Wait::Token(usage, pending.token));
            hazards.push(Hazard { producer, consumer: consumer.clone(), conflict, wait });
        }
    }

    fn check_in_order(&mut self, consumer: &Arc<Dependencies>, hazards: &mut Vec<Hazard>) {
        for (pending, (pipe, _)) in self.in_order.iter_mut().zip(PIPES) {
            let is_same_pipe = consumer.executor == Executor::InOrder(pipe);
            let found = pending.iter().enumerate().find_map(|(index, producer)| {
                let conflict = find_read_after_write(producer, consumer).or_else(|| {
                    // A pipe keeps its own writes after its earlier reads and writes.
                    if is_same_pipe {
                        return None;
                    }
                    find_write_after_write(producer, consumer)
                        .or_else(|| find_write_after_read(producer, consumer))
                })?;
                Some((producer.clone(), conflict, MAX_DISTANCE.min(index + 1)))
            });
            if let Some((producer, conflict, distance)) = found {
                pending.truncate(distance - 1);
                let wait = Wait::Distance(pipe, distance);
                hazards.push(Hazard { producer, consumer: consumer.clone(), conflict, wait });
            }
        }
    }
}

impl Pending {
    fn find_conflict(&self, consumer: &Dependencies) -> Option<Conflict> {
        let producer = &*self.instruction;
        let is_same_unit = producer.executor == consumer.executor;
        let is_dpas = producer.executor == Executor::Dpas;
        if is_dpas && consumer.writes_control_register {
            return Some(Conflict::ControlWrite);
        }
        // The instructions of one `dpas` chain have no token with which to wait for each other.
        if self.is_writing && !(is_dpas && is_same_unit && self.token.is_none()) {
            // IGC does not order two loads whose predicates select different lanes.
            let may_be_disjoint = is_same_unit && producer.is_predicated && consumer.is_predicated;
            let conflict = find_read_after_write(producer, consumer).or_else(|| {
                find_write_after_write(producer, consumer).filter(|_| !may_be_disjoint)
            });
            if conflict.is_some() {
                return conflict;
            }
        }
        find_write_after_read(producer, consumer).filter(|_| self.is_reading && !is_same_unit)
    }
}

fn find_read_after_write(producer: &Dependencies, consumer: &Dependencies) -> Option<Conflict> {
    consumer.reads.find_overlap(&producer.writes).map(Conflict::ReadAfterWrite)
}

fn find_write_after_write(producer: &Dependencies, consumer: &Dependencies) -> Option<Conflict> {
    consumer.writes.find_overlap(&producer.writes).map(Conflict::WriteAfterWrite)
}

fn find_write_after_read(producer: &Dependencies, consumer: &Dependencies) -> Option<Conflict> {
    consumer.writes.find_overlap(&producer.reads).map(Conflict::WriteAfterRead)
}
