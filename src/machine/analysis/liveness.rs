//! Liveness of register bytes across a function's blocks, lane by lane.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::needs::{
    ALWAYS, IF_DISABLED, IF_ENABLED, IF_WAITING, Need, Needs, OpUse, ResultUse, Row, merge_needs,
    remove_states,
};
use crate::arch::REGISTER_BYTES;
use crate::machine::ir::{Action, BranchKind, Function};
use crate::machine::registers::{FLAGS, MATH_MACRO, WIDE_ACCUMULATORS};

/// The rows of [`Needs`] that have any need, by index. Blocks share those that are equal.
type Rows = Vec<(u16, Arc<Row>)>;

pub struct Liveness {
    /// For each instruction that starts a block, the needs before it.
    live_in: Vec<Rows>,
    /// For each instruction that ends a block, whether lanes may be waiting before it.
    may_diverge: Vec<bool>,
    op_uses: Vec<OpUse>,
    response_uses: Vec<ResultUse>,
    /// The offsets of the registers that a thread may read before it writes them.
    live_in_registers: Vec<usize>,
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let (blocks, count) = (Vec::from_iter(function.get_blocks()), function.instructions.len());
        let mut liveness = Self {
            live_in: vec![Rows::new(); count],
            may_diverge: find_divergence(function, &blocks),
            op_uses: vec![
                OpUse {
                    result_use: ResultUse::AllLanes,
                    needed_lanes: u32::MAX,
                    needed_bits: None
                };
                function.ops.len()
            ],
            response_uses: vec![ResultUse::AllLanes; count],
            live_in_registers: Vec::new(),
        };
        let mut predecessors = vec![Vec::new(); count];
        for (number, block) in blocks.iter().enumerate() {
            let successors = function
                .get_successors(block.end - 1)
                .chain(get_resume_index(function, block.end - 1));
            successors.for_each(|successor| predecessors[successor].push(number));
        }
        let (mut pending, mut needs) = (BTreeSet::from_iter(0..blocks.len()), Needs::new());
        while let Some(number) = pending.pop_last() {
            if liveness.update_block(function, blocks[number].clone(), &mut needs) {
                pending.extend(&predecessors[blocks[number].start]);
            }
        }
        let registers =
            liveness.live_in[function.entry].iter().map(|row| usize::from(row.0) * REGISTER_BYTES);
        let math_macro = function
            .ops
            .iter()
            .any(|op| op.get_computation().is_some_and(|each| each.opcode.is_math_macro()));
        let extensions = (MATH_MACRO..WIDE_ACCUMULATORS).step_by(REGISTER_BYTES);
        let registers = BTreeSet::from_iter(
            registers.filter(|&offset| offset < FLAGS).chain(extensions.filter(|_| math_macro)),
        );
        liveness.live_in_registers = registers.into_iter().collect();
        liveness
    }

    /// Recomputes the needs before `block`. Returns whether they have grown.
    fn update_block(
        &mut self,
        function: &Function,
        block: Range<usize>,
        needs: &mut Needs,
    ) -> bool {
        self.load_needs_after(function, block.end - 1, needs);
        for index in block.clone().rev() {
            let instruction = &function.instructions[index];
            self.response_uses[index] = needs.pass_action(instruction);
            instruction
                .get_op_indices()
                .rev()
                .for_each(|op| self.op_uses[op] = needs.pass_op(&function.ops[op]));
        }
        // The lanes that reconverge here were waiting before.
        let reconverges = function.instructions[block.start].slot.is_some();
        merge_rows(needs, &self.live_in[block.start], |need| need);
        let similar = function
            .get_successors(block.end - 1)
            .next()
            .map_or(&[][..], |next| &self.live_in[next]);
        let mut rows = Rows::new();
        for (row, index) in needs.0.iter().zip(0..).filter(|(row, _)| **row != [0; REGISTER_BYTES])
        {
            let row = row.map(|need| {
                if reconverges && need & IF_ENABLED != 0 { need | IF_WAITING } else { need }
            });
            let known = similar
                .binary_search_by_key(&index, |row| row.0)
                .ok()
                .map(|found| &similar[found].1);
            rows.push((
                index,
                known.filter(|known| ***known == row).cloned().unwrap_or_else(|| row.into()),
            ));
        }
        std::mem::replace(&mut self.live_in[block.start], rows) != self.live_in[block.start]
    }

    /// Sets `needs` to those after the block that `last` ends, but before its branch changes the masks.
    fn load_needs_after(&self, function: &Function, last: usize, needs: &mut Needs) {
        needs.0.as_flattened_mut().fill(0);
        let (resume, may_diverge) = (get_resume_index(function, last), self.may_diverge[last]);
        let before_branch = |need: Need| match need {
            ALWAYS => need,
            _ if resume.is_some() && need & IF_DISABLED != 0 => ALWAYS,
            _ if may_diverge => need,
            _ => remove_states(need, IF_WAITING),
        };
        for successor in BTreeSet::from_iter(function.get_successors(last)) {
            merge_rows(needs, &self.live_in[successor], before_branch);
        }
        // A lane that the branch disables needs now what it will need when it reconverges.
        if let Some(resume) = resume {
            let if_enabled = |need| {
                if need == ALWAYS { 0 } else { remove_states(need, IF_WAITING | IF_DISABLED) }
            };
            merge_rows(needs, &self.live_in[resume], if_enabled);
        }
    }

    /// The needs after the block that `last` ends, but before its branch changes the masks.
    pub fn find_live_after_block(&self, function: &Function, last: usize) -> Needs {
        let mut needs = Needs::new();
        self.load_needs_after(function, last, &mut needs);
        needs
    }

    /// The needs before the instruction at `index`, or only before its action.
    pub fn find_live_bytes(
        &self,
        function: &Function,
        index: usize,
        is_before_action: bool,
    ) -> Needs {
        if !is_before_action && (index == 0 || function.get_block_end(index - 1) == index) {
            let mut needs = Needs::new();
            merge_rows(&mut needs, &self.live_in[index], |need| need);
            return needs;
        }
        let end = function.get_block_end(index);
        let mut needs = self.find_live_after_block(function, end - 1);
        for later in (index..end).rev() {
            needs.pass_action(&function.instructions[later]);
            if later > index || !is_before_action {
                function.get_ops(later).iter().rev().for_each(|op| _ = needs.pass_op(op));
            }
        }
        needs
    }

    pub fn get_op_use(&self, op: usize) -> OpUse {
        self.op_uses[op]
    }

    pub fn get_response_use(&self, index: usize) -> ResultUse {
        self.response_uses[index]
    }

    /// The offsets, from `start` on, of the registers that a thread may read before it writes them.
    /// Only these need clearing for it to start the same whatever ran before.
    #[inline(always)]
    pub fn get_live_in_registers(&self, start: usize) -> &[usize] {
        let skipped = self.live_in_registers.iter().take_while(|&&offset| offset < start).count();
        &self.live_in_registers[skipped..]
    }
}

#[inline(always)]
fn merge_rows(needs: &mut Needs, rows: &Rows, transform: impl Fn(Need) -> Need) {
    for (index, row) in rows {
        for (need, &other) in needs.0[usize::from(*index)].iter_mut().zip(row.iter()) {
            *need = merge_needs(*need, transform(other));
        }
    }
}

fn get_resume_index(function: &Function, index: usize) -> Option<usize> {
    let Action::Branch(branch) = &function.instructions[index].action else { return None };
    branch.get_resume_index(index)
}

/// For each instruction that ends a block, whether lanes may be waiting before it has executed.
fn find_divergence(function: &Function, blocks: &[Range<usize>]) -> Vec<bool> {
    let get_branch = |index: usize| match &function.instructions[index].action {
        Action::Branch(branch) => Some(branch),
        _ => None,
    };
    let mut may_diverge = vec![true; function.instructions.len()];
    if blocks.iter().filter_map(|block| get_branch(block.end - 1)).any(|branch| !branch.is_local())
    {
        return may_diverge;
    }
    // For each instruction that starts a block, where lanes may be waiting before it.
    let mut waiting = vec![BTreeSet::new(); function.instructions.len()];
    let mut pending = BTreeSet::from_iter(blocks.iter().map(|block| block.start));
    while let Some(start) = pending.pop_first() {
        let (last, mut resumes) = (function.get_block_end(start) - 1, waiting[start].clone());
        may_diverge[last] = !resumes.is_empty();
        let kind = get_branch(last).map(|branch| branch.kind);
        if matches!(kind, Some(BranchKind::Join { .. } | BranchKind::Repeat { .. })) {
            resumes.remove(&last);
        }
        resumes.extend(get_resume_index(function, last));
        for successor in function.get_successors(last) {
            let reconverges = !matches!(kind, None | Some(BranchKind::Jump(_)))
                && !matches!(
                    get_branch(successor).map(|branch| branch.kind),
                    Some(BranchKind::Join { .. })
                );
            let count = waiting[successor].len();
            waiting[successor]
                .extend(resumes.iter().filter(|&&resume| !reconverges || resume != successor));
            if waiting[successor].len() > count {
                pending.insert(successor);
            }
        }
    }
    may_diverge
}
