//! Finds the kernel arguments that each address derives from.
//!
//! After the prologue, every qword in the first registers is a possible pointer. The analysis follows
//! its upper dword through copies and additions, and keeps only what holds on every path.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::arch::REGISTER_BYTES;
use crate::block::Operation;
use crate::machine::bits::lanes_in;
use crate::machine::dpas;
use crate::machine::ir::{
    Action, Addresses, BranchKind, Destination, Effect, Function, Instruction, Message, Op, OpKind,
    Opcode, Space, Untyped,
};
use crate::machine::registers::FILE_BYTES;

/// A bit for each qword from `r1` on.
type Terms = u128;
/// An index into [`Provenance::term_sets`]. 0 is the empty set.
pub type TermSetId = u16;

pub struct Provenance {
    /// The instructions that load the arguments.
    pub prologue: Range<usize>,
    term_sets: Vec<Terms>,
    /// For each instruction, the terms of its message's addresses.
    address_terms: Vec<TermSetId>,
}

impl Provenance {
    pub fn new(function: &Function) -> Self {
        let block = &function.instructions[function.entry..function.get_block_end(function.entry)];
        let is_load = |instruction: &Instruction| instruction.get_argument_load().is_some();
        let in_prologue =
            |each: &&Instruction| is_load(each) || matches!(each.action, Action::None);
        let length = block.iter().take_while(in_prologue).count();
        let length = block[..length].iter().rposition(is_load).map_or(0, |last| last + 1);
        let prologue = function.entry..function.entry + length;

        let mut analysis = Analysis::new();
        let address_terms = analysis.run(function, prologue.end).unwrap_or_default();
        // Only the sets of addresses are kept.
        let used = Vec::from_iter(BTreeSet::from_iter(address_terms.iter().copied().chain([0])));
        let renumber = |id: &TermSetId| used.partition_point(|other| other < id) as TermSetId;
        Self {
            prologue,
            term_sets: used.iter().map(|&id| analysis.sets[usize::from(id)]).collect(),
            address_terms: address_terms.iter().map(renumber).collect(),
        }
    }

    /// The terms of the addresses of the message at `index`.
    #[inline(always)]
    pub fn get_address_terms(&self, index: usize) -> TermSetId {
        self.address_terms.get(index).copied().unwrap_or(0)
    }

    /// For each [`TermSetId`], the offsets of its terms in the registers after the prologue.
    pub fn list_term_sets(&self) -> impl ExactSizeIterator<Item = impl Iterator<Item = usize>> {
        self.term_sets.iter().map(|&terms| {
            let bits = (0..(Terms::BITS - terms.leading_zeros()) as usize)
                .filter(move |bit| terms >> bit & 1 != 0);
            bits.map(|bit| REGISTER_BYTES + 8 * bit)
        })
    }
}

impl Instruction {
    /// Its message, if that loads a block of the kernel's arguments.
    pub fn get_argument_load(&self) -> Option<&Untyped> {
        let Action::Send(Message::Untyped(message)) = &self.action else { return None };
        (message.space.is_payload() && message.is_block && message.effect == Effect::Load)
            .then_some(message)
    }
}

struct Analysis {
    sets: Vec<Terms>,
    ids: HashMap<Terms, TermSetId, foldhash::fast::FixedState>,
    /// The terms of each dword of the register file.
    dwords: Vec<TermSetId>,
}

impl Analysis {
    fn new() -> Self {
        let (ids, dwords) = (HashMap::from_iter([(0, 0)]), vec![0; FILE_BYTES / 4]);
        Self { sets: vec![0], ids, dwords }
    }

    /// The terms of each instruction's addresses, unless a jump has a target that is not known.
    fn run(&mut self, function: &Function, start: usize) -> Option<Vec<TermSetId>> {
        let mut return_indices = Vec::new();
        for (index, instruction) in function.instructions.iter().enumerate() {
            match get_branch_kind(instruction) {
                Some(BranchKind::Jump(Destination::Index(_))) => {}
                Some(BranchKind::Jump(_)) => return None,
                Some(BranchKind::Call { .. }) => return_indices.push(index + 1),
                _ => {}
            }
        }
        let get_term = |bit: usize| (REGISTER_BYTES / 4 + 2 * bit + 1, self.intern(1u128 << bit));
        let arguments = Vec::from_iter((0..Terms::BITS as usize).map(get_term));
        // Before each block that has been reached: the dwords that have any term.
        let mut inputs = HashMap::from([(start, arguments)]);
        let (mut pending, mut result) =
            (BTreeSet::from([start]), vec![0; function.instructions.len()]);
        while let Some(start) = pending.pop_first() {
            self.dwords.fill(0);
            inputs[&start].iter().for_each(|&(dword, terms)| self.dwords[dword] = terms);
            let last = function.instructions.get(start)?.block_end as usize - 1;
            for (index, terms) in (start..).zip(&mut result[start..=last]) {
                function.get_ops(index).iter().for_each(|op| self.pass_op(op));
                *terms = self.find_address_terms(&function.instructions[index]);
                self.pass_action(&function.instructions[index]);
            }
            let mut successors = BTreeSet::from_iter(function.get_successors(last));
            if let Action::Branch(branch) = &function.instructions[last].action {
                // A disabled lane skips what the thread runs meanwhile.
                successors.extend(branch.get_resume_index(last));
                if let BranchKind::Return { .. } = branch.kind {
                    successors = return_indices.iter().copied().collect();
                }
            }
            for successor in successors.into_iter().filter(|&index| index < result.len()) {
                let merged = match inputs.get(&successor) {
                    None => self.list_dwords(),
                    Some(known) => Vec::from_iter(known.iter().filter_map(|&(dword, terms)| {
                        Some((dword, self.intersect(terms, self.dwords[dword])))
                            .filter(|dword| dword.1 != 0)
                    })),
                };
                if inputs.get(&successor) != Some(&merged) {
                    inputs.insert(successor, merged);
                    pending.insert(successor);
                }
            }
        }
        Some(result)
    }

    /// The dwords that have any term. Most registers have none.
    fn list_dwords(&self) -> Vec<(usize, TermSetId)> {
        let registers = self.dwords.as_chunks::<{ REGISTER_BYTES / 4 }>().0.iter().enumerate();
        let mut list = Vec::new();
        for (register, dwords) in registers.filter(|register| *register.1 != [0; _]) {
            list.extend((register * dwords.len()..).zip(*dwords).filter(|dword| dword.1 != 0));
        }
        list
    }

    fn intern(&mut self, terms: Terms) -> TermSetId {
        let Ok(next) = TermSetId::try_from(self.sets.len()) else { return 0 };
        *self.ids.entry(terms).or_insert_with(|| {
            self.sets.push(terms);
            next
        })
    }

    fn unite(&mut self, a: TermSetId, b: TermSetId) -> TermSetId {
        if a == b || a == 0 || b == 0 {
            return a.max(b);
        }
        self.intern(self.sets[usize::from(a)] | self.sets[usize::from(b)])
    }

    fn intersect(&mut self, a: TermSetId, b: TermSetId) -> TermSetId {
        if a == b || a == 0 || b == 0 {
            return a.min(b);
        }
        self.intern(self.sets[usize::from(a)] & self.sets[usize::from(b)])
    }

    fn clear(&mut self, bytes: Range<usize>) {
        self.dwords[bytes.start / 4..bytes.end.min(FILE_BYTES).div_ceil(4)].fill(0);
    }

    fn pass_op(&mut self, op: &Op) {
        let opcode = op.get_computation().map(|computation| computation.opcode);
        let input_count = match (op.kind, opcode) {
            (OpKind::Scatter(_), _) => return self.dwords.fill(0),
            (_, Some(Opcode::Test)) => return,
            _ if op.output.size < 4 => 0,
            (_, Some(Opcode::Copy | Opcode::MultiplyAdd)) => 1,
            // A pointer that is subtracted stays a term, and so makes the sum ambiguous.
            (_, Some(Opcode::Add | Opcode::Subtract | Opcode::Select)) => 2,
            (_, Some(Opcode::Add3)) => 3,
            _ => 0,
        };
        let (is_select, dword_count) =
            (opcode == Some(Opcode::Select), usize::from(op.output.size).div_ceil(4));
        // Every lane is read before any is written.
        let mut results = [[0; 2]; 32];
        for lane in lanes_in(op.mask.all).filter(|_| input_count > 0) {
            for (half, result) in results[lane].iter_mut().enumerate().take(dword_count) {
                for (nth, input) in op.inputs[..input_count].iter().enumerate() {
                    let has_dword = usize::from(input.size) >= 4 * (half + 1);
                    let terms = if has_dword {
                        self.dwords[input.get_cell(lane).start / 4 + half]
                    } else {
                        0
                    };
                    *result = if is_select && nth > 0 {
                        self.intersect(*result, terms)
                    } else {
                        self.unite(*result, terms)
                    };
                }
            }
        }
        let overwrites = is_select || !op.mask.is_predicated();
        for lane in lanes_in(op.mask.all) {
            for (dword, &terms) in
                (op.output.get_cell(lane).start / 4..).zip(&results[lane][..dword_count])
            {
                self.dwords[dword] =
                    if overwrites { terms } else { self.intersect(terms, self.dwords[dword]) };
            }
        }
    }

    fn find_address_terms(&mut self, instruction: &Instruction) -> TermSetId {
        let (offset, lanes) = match &instruction.action {
            Action::Send(Message::Block(block)) => (block.payload, 1),
            Action::Send(Message::Untyped(message))
                if (message.space, message.address_bytes) == (Space::Flat, 8) =>
            {
                match message.addresses {
                    Addresses::PerLane(offset) if !message.is_block => {
                        (offset, instruction.mask.all)
                    }
                    Addresses::PerLane(offset) | Addresses::Strided(offset) => (offset, 1),
                    Addresses::Consecutive => return 0,
                }
            }
            _ => return 0,
        };
        lanes_in(lanes).fold(self.dwords[offset / 4 + 1], |terms, lane| {
            self.intersect(terms, self.dwords[offset / 4 + 2 * lane + 1])
        })
    }

    fn pass_action(&mut self, instruction: &Instruction) {
        match (&instruction.action, get_branch_kind(instruction)) {
            (_, Some(BranchKind::Call { to: Destination::Index(_), link })) => {
                self.clear(link..link + 8)
            }
            (_, Some(BranchKind::Call { .. })) | (Action::Send(Message::Indirect(_)), _) => {
                self.dwords.fill(0)
            }
            (Action::Send(Message::Image(image)), _) => self.clear(image.response.clone()),
            (Action::Dpas(instruction), _) => self.clear(dpas::footprint(&instruction.dpas).d),
            (Action::Send(Message::Block(block)), _) if block.message.op == Operation::Load => {
                // The field for the count cannot hold the largest, which is 32.
                let count = block.message.registers.filter(|&count| count < 31).unwrap_or(32);
                self.clear(block.data..block.data + usize::from(count) * REGISTER_BYTES);
            }
            (Action::Send(Message::Untyped(message)), _)
                if let Some(response) = message.response =>
            {
                let lanes = if message.is_block { 1 } else { instruction.mask.all };
                message.get_data_ranges(lanes, response).for_each(|cells| self.clear(cells));
            }
            _ => {}
        }
    }
}

fn get_branch_kind(instruction: &Instruction) -> Option<BranchKind> {
    if let Action::Branch(branch) = &instruction.action { Some(branch.kind) } else { None }
}
