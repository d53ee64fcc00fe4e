//! Finds the constant in an address of the form `segment + constant + index`, which tells the
//! program-scope variable that it is for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::byte_set::RegisterByteSet;
use super::def_use::AnalyzedFunction;
use crate::machine::ir::{Action, Addresses, Effect, Input, Op, OpKind, Opcode};

/// The most definitions that are followed from one address.
const MAX_DEPTH: usize = 6;
/// An index that is shifted by more may be a choice between two variables.
const MAX_INDEX_SHIFT: u64 = 4;

/// The terms of a sum.
#[derive(Clone, Copy, Default)]
struct Sum {
    constant: i64,
    argument_count: usize,
    index_count: usize,
}

impl AnalyzedFunction {
    /// By index, the messages that access single elements of a data segment, and the constant of each
    /// if it is known. `is_in_segment` must be the same for every launch.
    pub fn find_table_accesses(
        &self,
        is_in_segment: impl Fn(usize) -> bool,
    ) -> &BTreeMap<usize, Option<i64>> {
        self.table_accesses.get_or_init(|| {
            let find = |index| {
                let message = self.get_shared_access(index)?;
                let Addresses::PerLane(start) = message.addresses else { return None };
                // The compiler merges uniform loads into blocks, which may pass the segment's end.
                let is_merged = message.is_block && message.get_span() > size_of::<u64>();
                if is_merged || message.effect == Effect::Prefetch {
                    return None;
                }
                let sum = self.split_register(index, start..start + 8, MAX_DEPTH);
                let sum = sum.filter(|sum| (sum.argument_count, sum.index_count) == (1, 1));
                Some((index, sum.map(|sum| sum.constant.wrapping_add(message.offset.into()))))
            };
            (0..self.instructions.len()).filter(|&it| is_in_segment(it)).filter_map(find).collect()
        })
    }

    /// Whether [`Self::find_table_accesses`] has listed the message at `index`.
    pub fn is_table_access(&self, index: usize) -> bool {
        self.table_accesses.get().is_some_and(|accesses| accesses.contains_key(&index))
    }

    /// The terms of what the instruction at `user` reads from `bytes`.
    fn split_register(&self, user: usize, bytes: Range<usize>, depth: usize) -> Option<Sum> {
        let (depth, index) = (depth.checked_sub(1)?, Sum { index_count: 1, ..Sum::default() });
        let is_narrow = bytes.len() < 8;
        let start = self.get_provenance().prologue.end;
        let writer = (start..user).rfind(|&each| self.writes_bytes(each, &bytes));
        if !self.reaches_alone(writer.unwrap_or(start), user, &bytes) {
            return None;
        }
        let Some(writer) = writer else {
            return Some(if is_narrow {
                index
            } else {
                Sum { argument_count: 1, ..Sum::default() }
            });
        };
        let Some(op) = self.get_ops(writer).iter().find(|op| writes_bytes(op, &bytes)) else {
            return is_narrow.then_some(index);
        };
        let lane = (bytes.start.checked_sub(op.output.offset.into())?)
            .checked_div(op.output.stride.into())
            .unwrap_or(0);
        let split_input = |input: &Input| match input.size {
            0 => Some(Sum { constant: get_constant(input).cast_signed(), ..Sum::default() }),
            _ if input.xor_mask != input.bias => None,
            _ => self.split_register(writer, input.get_cell(lane), depth),
        };
        let [a, b, _] = &op.inputs;
        match op.get_computation().filter(|_| !op.mask.is_predicated())?.opcode {
            Opcode::Copy => split_input(a),
            Opcode::ShiftLeft => {
                (b.size == 0 && get_constant(b) <= MAX_INDEX_SHIFT).then_some(index)
            }
            Opcode::Select => None,
            _ if is_narrow => Some(index),
            Opcode::Add if op.output.size == 8 => {
                let (a, b) = (split_input(a)?, split_input(b)?);
                Some(Sum {
                    constant: a.constant.wrapping_add(b.constant),
                    argument_count: a.argument_count + b.argument_count,
                    index_count: a.index_count + b.index_count,
                })
            }
            _ => None,
        }
    }

    /// Whether `user` can only see the value that `bytes` have after `writer`, the last that
    /// writes them before it in the code.
    fn reaches_alone(&self, writer: usize, user: usize, bytes: &Range<usize>) -> bool {
        let enters = |&index: &usize| {
            let Action::Branch(branch) = &self.instructions[index].action else { return false };
            let mut targets = self.get_successors(index).chain(branch.get_resume_index(index));
            targets.any(|target| writer < target && target <= user)
        };
        let loop_end = (user..self.instructions.len()).rfind(enters).unwrap_or(user);
        !(0..writer).any(|index| enters(&index))
            && !(user..loop_end).any(|index| self.writes_bytes(index, bytes))
    }

    fn writes_bytes(&self, index: usize, bytes: &Range<usize>) -> bool {
        self.get_ops(index).iter().any(|op| writes_bytes(op, bytes))
            || matches!(self.instructions[index].action, Action::Send(_) | Action::Dpas(_))
                && self
                    .get_action_def_use(index)
                    .writes
                    .intersects(&RegisterByteSet::of(bytes.clone()))
    }
}

fn writes_bytes(op: &Op, bytes: &Range<usize>) -> bool {
    let end = op.output.get_cell(op.mask.all.ilog2() as usize).end;
    matches!(op.kind, OpKind::Scatter(_))
        || usize::from(op.output.offset) < bytes.end && bytes.start < end
}

fn get_constant(input: &Input) -> u64 {
    input.xor_mask.wrapping_sub(input.bias)
}
