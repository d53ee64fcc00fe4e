//! What the scoreboard needs to know of an instruction: its unit, its registers and its waits.

use std::hash::{Hash, Hasher};

use super::footprint::Footprint;
use crate::Arch;
use crate::isa::{
    Alu, BranchKind, Function, Instruction, Location, Operation, Pipe, Region, Register, Send,
    SendDescriptor, SendPayload, Source, SyncFunction, Target, TokenUse, Type, Unit, Value,
};
use crate::machine::{count_response_registers, dpas};

/// The in-order pipes, each with the greatest distance at which both IGC and nGEN wait.
pub const PIPES: [(Pipe, usize); 5] =
    [(Pipe::Integer, 10), (Pipe::Float, 10), (Pipe::Long, 14), (Pipe::Math, 18), (Pipe::Scalar, 2)];

/// Where an instruction executes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Executor {
    /// Nowhere: `sync` and `nop` only wait.
    None,
    InOrder(Pipe),
    Send(Unit),
    Dpas,
}

/// One instruction of a basic block. Two are equal if they are the same instruction of one block.
pub struct Dependencies {
    pub address: u64,
    pub block_index: usize,
    pub executor: Executor,
    pub reads: Footprint,
    pub writes: Footprint,
    /// For each of [`PIPES`], the distance that it waits for, or 0.
    pub distances: [u8; PIPES.len()],
    /// A mask of the tokens whose holders must have read their sources.
    pub source_waits: u32,
    /// A mask of the tokens whose holders must have finished.
    pub destination_waits: u32,
    /// The token that it sets.
    pub token: Option<u8>,
    pub is_predicated: bool,
    pub writes_control_register: bool,
    /// It is a branch whose target may be the next instruction, so that the address of that
    /// instruction does not tell whether the branch was taken.
    pub may_jump_to_next: bool,
}

impl PartialEq for Dependencies {
    fn eq(&self, other: &Self) -> bool {
        (self.address, self.block_index) == (other.address, other.block_index)
    }
}

impl Eq for Dependencies {}

impl Hash for Dependencies {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl Dependencies {
    pub fn new(instruction: &Instruction, arch: Arch, address: u64, block_index: usize) -> Self {
        let mut this = Self {
            address,
            block_index,
            executor: Executor::None,
            reads: Footprint::default(),
            writes: Footprint::default(),
            distances: PIPES.map(|(pipe, _)| get_distance(instruction, pipe)),
            source_waits: 0,
            destination_waits: 0,
            token: None,
            is_predicated: instruction.predicate.is_some(),
            writes_control_register: false,
            may_jump_to_next: false,
        };
        if let Some((usage, token)) = instruction.schedule.token {
            match usage {
                TokenUse::Sources => this.source_waits = 1 << token,
                // Setting a token first waits for its previous holder.
                TokenUse::Destination | TokenUse::Set => this.destination_waits = 1 << token,
                TokenUse::Increment => {}
            }
            this.token = matches!(usage, TokenUse::Set | TokenUse::Increment).then_some(token);
        }
        this.add_operation(instruction, arch);
        this
    }

    fn add_operation(&mut self, instruction: &Instruction, arch: Arch) {
        match &instruction.operation {
            Operation::Alu(alu) => {
                self.executor = Executor::InOrder(select_pipe(alu, arch));
                self.writes_control_register = get_destination(alu) == Some(Register::Control);
                // nGEN turns its automatic waits off in these instructions.
                if !instruction.schedule.untracked_accumulator {
                    self.add_alu_operands(alu, instruction.width.into());
                }
            }
            Operation::Dpas(dpas) => {
                let dpas::Footprint { a, b, c, d } = dpas::footprint(dpas);
                self.executor = Executor::Dpas;
                [c, b, a]
                    .into_iter()
                    .chain(dpas::list_scale_ranges(dpas))
                    .for_each(|range| self.reads.insert(range));
                self.writes.insert(d);
            }
            Operation::Send(send) => {
                self.executor = Executor::Send(send.unit);
                self.add_send_operands(send, instruction, arch);
            }
            Operation::Branch(branch) => {
                self.executor = Executor::InOrder(Pipe::Integer);
                if let Some(link) = branch.link {
                    self.writes.insert_elements(link, 4, 0..2);
                }
                if let Target::Register(location) = branch.jip {
                    self.reads.insert_elements(location, 4, 0..1);
                }
                self.may_jump_to_next = match branch.jip {
                    Target::Immediate(jip) if branch.kind != BranchKind::Calla => {
                        jip == i32::from(instruction.size)
                    }
                    _ => true,
                };
            }
            Operation::Sync(SyncFunction::Allrd, mask) => self.source_waits |= get_tokens(*mask),
            Operation::Sync(SyncFunction::Allwr, mask) => {
                self.destination_waits |= get_tokens(*mask);
            }
            Operation::Sync(..) | Operation::Nop | Operation::Illegal => {}
        }
    }

    fn add_alu_operands(&mut self, alu: &Alu, lane_count: usize) {
        let stride = usize::from(alu.destination.stride);
        // `mullh` writes its high halves to the following registers.
        let halves =
            if alu.function == Function::Mullh { &[0, lane_count.max(16)][..] } else { &[0] };
        let indices =
            halves.iter().flat_map(|half| (0..lane_count).map(move |lane| half + lane * stride));
        self.writes.insert_elements(alu.destination.location, alu.destination.ty.bytes(), indices);
        if ignores_sources(alu) {
            return;
        }
        for source in &alu.sources {
            let Value::Registers(location, Region { vertical, width, horizontal }) = source.value
            else {
                continue;
            };
            let [vertical, width, horizontal] =
                [vertical.unwrap_or(0), width, horizontal].map(usize::from);
            let indices =
                (0..lane_count).map(|lane| lane / width * vertical + lane % width * horizontal);
            self.reads.insert_elements(location, source.ty.bytes(), indices);
        }
    }

    /// A payload whose length is in `a0` counts as one register.
    fn add_send_operands(&mut self, send: &Send, instruction: &Instruction, arch: Arch) {
        let (address_count, response_count) = match send.descriptor {
            SendDescriptor::Immediate(bits) => (bits >> 25 & 15, bits >> 20 & 31),
            SendDescriptor::Address(_) => (1, 1),
            SendDescriptor::Sendg(sendg) => {
                let count = count_response_registers(send, sendg, instruction, arch);
                (sendg.address_length.into(), count as u32)
            }
        };
        if let SendPayload::Registers(first) = send.address {
            self.reads.insert_registers(first, address_count as usize);
            self.reads.insert_registers(send.data, send.data_length.unwrap_or(1).into());
        }
        self.writes.insert_registers(send.destination, response_count as usize);
    }
}

fn get_destination(alu: &Alu) -> Option<Register> {
    match alu.destination.location {
        Location::Direct { register, .. } => Some(register),
        Location::Indirect { .. } => None,
    }
}

/// Whether the values of the sources have no effect: in a `mov` to null, which is a workaround on
/// PVC, and in a comparison of an integer with itself, which sets or clears flags.
fn ignores_sources(alu: &Alu) -> bool {
    match (alu.function, &alu.sources[..]) {
        (Function::Mov, _) => {
            get_destination(alu) == Some(Register::Null) && alu.condition.is_none()
        }
        (Function::Cmp, [left, right]) => left == right && !left.ty.is_float(),
        _ => false,
    }
}

pub fn select_pipe(alu: &Alu, arch: Arch) -> Pipe {
    let is_narrow_float = |ty| matches!(ty, Type::Bf8 | Type::Hf8 | Type::Tf32);
    let (ty, source) = (alu.destination.ty, alu.sources[0]);
    let is_immediate = matches!(source.value, Value::Immediate(_));
    match alu.function {
        Function::Mov if is_immediate && get_destination(alu) == Some(Register::Scalar) => {
            Pipe::Scalar
        }
        Function::Math(_) => Pipe::Math,
        _ if ty == Type::Df => Pipe::Long,
        // Xe3p converts in the integer pipe.
        Function::Srnd if arch.is_xe3p() => Pipe::Integer,
        Function::Mov if arch.is_xe3p() && ty != source.ty => Pipe::Integer,
        Function::Srnd => Pipe::Float,
        Function::Mov if is_narrow_float(source.ty) => Pipe::Float,
        _ if ty.is_float() => Pipe::Float,
        _ => Pipe::Integer,
    }
}

/// The distance in `pipe` that `instruction` waits for, or 0.
fn get_distance(instruction: &Instruction, pipe: Pipe) -> u8 {
    let Some((named_pipe, distance)) = instruction.schedule.distance else { return 0 };
    // The source types imply the pipe of a bare distance. Where compilers may disagree about it,
    // the wait counts in every candidate.
    let implies_pipe = |source: &Source| match source.ty {
        Type::Df => pipe == Pipe::Long,
        Type::Q | Type::Uq => matches!(pipe, Pipe::Integer | Pipe::Long),
        ty if ty.is_float() => pipe == Pipe::Float,
        _ => pipe == Pipe::Integer,
    };
    let applies = match (named_pipe, &instruction.operation) {
        (Pipe::Own, Operation::Alu(alu)) => alu.sources.iter().any(implies_pipe),
        (Pipe::Own | Pipe::All, _) => true,
        _ => named_pipe == pipe,
    };
    if applies { distance } else { 0 }
}

/// The mask of tokens in the operand of `sync.allrd` or `sync.allwr`. A register may hold any.
fn get_tokens(operand: Option<Source>) -> u32 {
    match operand.map(|operand| operand.value) {
        Some(Value::Immediate(mask)) => mask as u32,
        _ => u32::MAX,
    }
}
