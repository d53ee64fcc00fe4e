//! Which register bytes are needed later, and how an instruction changes that, going backwards.
//!
//! A masked write leaves a disabled lane's old value, so plain liveness would never find such a
//! value dead. Here a byte can be needed only if one lane is enabled, or only if it is disabled.

use std::ops::Range;

use crate::arch::REGISTER_BYTES;
use crate::block::Operation;
use crate::machine::bits::lanes_in;
use crate::machine::dpas;
use crate::machine::ir::{
    Action, Addresses, BarrierNumber, BranchKind, Effect, ExecutionMask, Input, Instruction,
    Message, Op, OpKind, Opcode, Untyped,
};
use crate::machine::registers::{
    ADDRESS, CONTROL, FILE_BYTES, FLAGS, GENERAL_END, MATH_MACRO, SCALAR, TEMPORARIES,
    WIDE_ACCUMULATORS,
};

/// A lane's number, and a bit for each state of that lane in which the byte is needed.
pub type Need = u8;
const LANE: Need = 0x1f;
pub const IF_ENABLED: Need = 0x20;
/// The lane is disabled, and will use the byte once it has reconverged.
pub const IF_WAITING: Need = 0x40;
/// The lane is disabled, and something that ignores the execution mask will read the byte.
pub const IF_DISABLED: Need = 0x80;
pub const ALWAYS: Need = 0xff;

/// Each flag bit has an entry of its own, after those of the bytes.
const FLAG_BITS: usize = FILE_BYTES;
pub const ROW_COUNT: usize = FILE_BYTES / REGISTER_BYTES + 3;
pub type Row = [Need; REGISTER_BYTES];

#[inline(always)]
pub fn merge_needs(a: Need, b: Need) -> Need {
    const BOTH: Need = IF_ENABLED | IF_DISABLED;
    let is_one_lane = a == 0 || b == 0 || (a ^ b) & LANE == 0;
    if is_one_lane && (a | b) & BOTH != BOTH { a | b } else { ALWAYS }
}

/// `need` without some states of its lane.
#[inline(always)]
pub fn remove_states(need: Need, states: Need) -> Need {
    if need & !states & !LANE == 0 { 0 } else { need & !states }
}

/// Which lanes of a result are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResultUse {
    Unused,
    /// The old values of disabled lanes are dead, so the write needs no execution mask.
    EnabledLanes,
    AllLanes,
}

/// What is needed of an operation.
#[derive(Clone, Copy)]
pub struct OpUse {
    pub result_use: ResultUse,
    pub needed_lanes: u32,
    /// For logic on flags: the bits that are needed at all, and those needed in a disabled lane too.
    pub needed_bits: Option<[u32; 2]>,
}

pub struct Needs(pub Box<[Row; ROW_COUNT]>);

/// Bytes that the analysis does not follow.
fn is_pinned(byte: usize) -> bool {
    (CONTROL..TEMPORARIES).contains(&byte) || (MATH_MACRO..WIDE_ACCUMULATORS).contains(&byte)
}

fn get_flag_entry(offset: u16, lane: usize) -> usize {
    FLAG_BITS + 8 * (usize::from(offset) - FLAGS) + lane
}

/// The entries of some bytes.
#[inline(always)]
fn get_entries(bytes: Range<usize>) -> Range<usize> {
    if (FLAGS..CONTROL).contains(&bytes.start) {
        FLAG_BITS + 8 * (bytes.start - FLAGS)..FLAG_BITS + 8 * (bytes.end.min(CONTROL) - FLAGS)
    } else {
        bytes
    }
}

/// The need of what `lane` of an instruction reads, if it executes.
fn get_own_need(mask: &ExecutionMask, lane: usize) -> Need {
    if mask.is_masked() { IF_ENABLED | (mask.channel + lane as u8) } else { ALWAYS }
}

/// The need of what an instruction that ignores the execution mask reads, for a result with `need`.
fn get_unmasked_need(need: Need) -> Need {
    if need & IF_WAITING == 0 {
        need
    } else {
        merge_needs(remove_states(need, IF_WAITING), IF_DISABLED | need & LANE)
    }
}

/// Whether `op` always writes flags, each from the same bit of its inputs.
fn is_flag_logic(op: &Op) -> bool {
    use Opcode::*;
    let keeps_bits = |input: &Input| {
        let is_extension = input.bias == input.xor_mask && input.bias.is_power_of_two();
        input.size == 0 || input.size >= op.output.size && (input.bias == 0 || is_extension)
    };
    (FLAGS..CONTROL).contains(&op.output.offset.into())
        && op.output.size <= 4
        && op.get_computation().is_some_and(|each| matches!(each.opcode, Copy | And | Or | Xor))
        && op.mask.all == 1
        && !op.mask.is_masked()
        && !op.mask.is_predicated()
        && op.inputs.iter().all(keeps_bits)
}

impl Needs {
    pub fn new() -> Self {
        Self(vec![[0; REGISTER_BYTES]; ROW_COUNT].try_into().expect("it has that many rows"))
    }

    /// Whether `byte` is needed, given the enabled lanes if they are known.
    pub fn is_live(&self, byte: usize, enabled: Option<u32>) -> bool {
        let is_needed = |&need: &Need| match enabled.map(|lanes| lanes >> (need & LANE) & 1 != 0) {
            Some(true) => need & IF_ENABLED != 0,
            Some(false) => need & (IF_WAITING | IF_DISABLED) != 0,
            None => need != 0,
        };
        is_pinned(byte) || self.0.as_flattened()[get_entries(byte..byte + 1)].iter().any(is_needed)
    }

    #[inline(always)]
    fn add(&mut self, entries: Range<usize>, need: Need) {
        self.0.as_flattened_mut()[entries]
            .iter_mut()
            .for_each(|entry| *entry = merge_needs(*entry, need));
    }

    fn read_always(&mut self, bytes: Range<usize>) {
        self.0.as_flattened_mut()[get_entries(bytes)].fill(ALWAYS);
    }

    fn read_everything(&mut self) {
        self.read_always(0..FLAGS);
        self.read_always(FLAGS..CONTROL);
    }

    #[inline(always)]
    fn read_flag(&mut self, mask: &ExecutionMask, lane: usize, need: Need) {
        if mask.is_predicated() && usize::from(mask.flags) < CONTROL + 4 {
            let entry = get_flag_entry(mask.flags, lane);
            self.add(entry..entry + 1, need);
        }
    }

    /// Passes a write of one lane with the need `own`, which `overwrites` unless it is predicated.
    /// Gives the need of what it writes.
    #[inline(always)]
    fn write(&mut self, entries: Range<usize>, own: Need, overwrites: bool) -> Need {
        let is_pinned =
            is_pinned(entries.start) || entries.start >= FLAG_BITS + 8 * (CONTROL - FLAGS);
        let mut merged = if is_pinned { ALWAYS } else { 0 };
        for entry in &mut self.0.as_flattened_mut()[entries] {
            merged = merge_needs(merged, *entry);
            *entry = match *entry {
                need if !overwrites => need,
                _ if own == ALWAYS => 0,
                ALWAYS => IF_DISABLED | own & LANE,
                need if need & LANE == own & LANE => remove_states(need, IF_ENABLED),
                need => need,
            };
        }
        merged
    }

    /// Passes logic on flags bit by bit, so that the flags of other lanes stay dead.
    fn pass_flag_logic(&mut self, op: &Op) -> OpUse {
        let (bit_count, mut needed_bits) = (8 * usize::from(op.output.size), [0; 2]);
        let needs: [Need; 32] = std::array::from_fn(|bit| {
            let entry = get_flag_entry(op.output.offset, bit);
            if bit < bit_count {
                get_unmasked_need(self.write(entry..entry + 1, ALWAYS, true))
            } else {
                0
            }
        });
        for (bit, need) in needs.into_iter().enumerate().filter(|bit| bit.1 != 0) {
            needed_bits[0] |= 1 << bit;
            needed_bits[1] |= u32::from(need != IF_ENABLED | bit as Need) << bit;
            for input in op.inputs.iter().filter(|input| input.size != 0) {
                let entry = match usize::from(input.offset) {
                    FLAGS..CONTROL => get_flag_entry(input.offset, bit),
                    offset => offset + bit / 8,
                };
                self.add(entry..entry + 1, need);
            }
        }
        let result_use = if needed_bits[0] == 0 { ResultUse::Unused } else { ResultUse::AllLanes };
        OpUse { result_use, needed_lanes: 1, needed_bits: Some(needed_bits) }
    }

    pub fn pass_op(&mut self, op: &Op) -> OpUse {
        if is_flag_logic(op) {
            return self.pass_flag_logic(op);
        }
        let opcode = op.get_computation().map(|computation| computation.opcode);
        let has_side_effects =
            matches!(op.kind, OpKind::Scatter(_)) || opcode.is_some_and(Opcode::is_math_macro);
        let overwrites = !op.mask.is_predicated() || opcode == Some(Opcode::Select);
        let (mut input_needs, mut result_use) = ([0; 32], ResultUse::Unused);
        for lane in lanes_in(op.mask.all) {
            let own = get_own_need(&op.mask, lane);
            let entries = match (op.kind, opcode) {
                (OpKind::Scatter(_), _) => 0..0,
                (_, Some(Opcode::Test)) => {
                    get_flag_entry(op.output.offset, lane)
                        ..get_flag_entry(op.output.offset, lane + 1)
                }
                _ => get_entries(op.output.get_cell(lane)),
            };
            let need =
                self.write(entries, own, overwrites) | if has_side_effects { ALWAYS } else { 0 };
            let is_own_lane = need != ALWAYS && need & LANE == own & LANE;
            input_needs[lane] = match need {
                0 => 0,
                _ if own == ALWAYS => get_unmasked_need(need),
                _ if is_own_lane && need & IF_ENABLED == 0 => 0,
                _ => own,
            };
            let lane_use = if need == 0 || need == own {
                ResultUse::EnabledLanes
            } else {
                ResultUse::AllLanes
            };
            result_use = result_use.max(lane_use);
        }
        let needed_lanes =
            input_needs.iter().rfold(0, |lanes, &need| lanes << 1 | u32::from(need != 0));
        if needed_lanes == 0 {
            return OpUse { result_use: ResultUse::Unused, needed_lanes, needed_bits: None };
        }
        for (lane, need) in input_needs.into_iter().enumerate().filter(|lane| lane.1 != 0) {
            self.read_flag(&op.mask, lane, need);
            match op.kind {
                OpKind::Gather(access) if access.address_word.is_none() => {
                    let start = access.get_direct_offset(lane);
                    self.add(get_entries(start..start + usize::from(access.size)), need);
                }
                OpKind::Gather(_) => {}
                _ => op
                    .inputs
                    .iter()
                    .for_each(|input| self.add(get_entries(input.get_cell(lane)), need)),
            }
        }
        if let OpKind::Gather(access) | OpKind::Scatter(access) = op.kind
            && access.address_word.is_some()
        {
            self.read_always(ADDRESS..SCALAR);
            if matches!(op.kind, OpKind::Gather(_)) {
                self.read_always(0..GENERAL_END + 8);
            }
        }
        OpUse { result_use, needed_lanes, needed_bits: None }
    }

    /// Gives the use of a message's response.
    pub fn pass_action(&mut self, instruction: &Instruction) -> ResultUse {
        let (mask, mut response_use) = (&instruction.mask, ResultUse::AllLanes);
        let mut is_per_lane = false;
        match &instruction.action {
            Action::Branch(branch) if branch.is_local() => {
                is_per_lane = mask.all != 1 && !matches!(branch.kind, BranchKind::Jump(_))
            }
            Action::Branch(_) | Action::Send(Message::Indirect(_)) => self.read_everything(),
            Action::Dpas(instruction) => {
                let dpas::Footprint { a, b, c, d } = dpas::footprint(&instruction.dpas);
                if *mask == ExecutionMask::always(16) {
                    self.write(d, ALWAYS, true);
                }
                [a, b, c]
                    .into_iter()
                    .chain(dpas::list_scale_ranges(&instruction.dpas))
                    .for_each(|operand| self.read_always(operand));
            }
            // The payload decides how much a 2D message moves, so a load overwrites nothing here.
            Action::Send(Message::Block(block)) => {
                const MAX_BYTES: usize = 32 * REGISTER_BYTES;
                const MAX_STORE_BYTES: usize = 8 * REGISTER_BYTES;
                self.read_always(block.payload..block.payload + 32);
                if block.message.op == Operation::Store {
                    let stated = block
                        .message
                        .registers
                        .map_or(MAX_BYTES, |count| usize::from(count) * REGISTER_BYTES);
                    self.read_always(
                        block.data..GENERAL_END.min(block.data + stated.max(MAX_STORE_BYTES)),
                    );
                }
            }
            Action::Send(Message::Untyped(message)) => {
                (response_use, is_per_lane) = (self.pass_message(message, mask), true)
            }
            Action::Send(Message::Image(image)) => {
                image.list_inputs().for_each(|register| self.read_always(register));
                self.read_always(ADDRESS..SCALAR);
            }
            Action::Send(Message::Signal(payload)) => self.read_always(payload + 8..payload + 12),
            Action::Wait(BarrierNumber::Register(offset)) => self.read_always(*offset..offset + 1),
            _ => {}
        }
        for lane in lanes_in(mask.all) {
            self.read_flag(mask, lane, if is_per_lane { get_own_need(mask, lane) } else { ALWAYS });
        }
        response_use
    }

    fn pass_message(&mut self, message: &Untyped, mask: &ExecutionMask) -> ResultUse {
        let lanes = if message.is_block { 1 } else { mask.all };
        let get_need = |lane| if message.is_block { ALWAYS } else { get_own_need(mask, lane) };
        let overwrites = !mask.is_predicated() && !(message.is_block && mask.is_masked());
        let mut response_use = ResultUse::EnabledLanes;
        for (response, lane) in message
            .response
            .into_iter()
            .flat_map(|response| lanes_in(lanes).map(move |lane| (response, lane)))
        {
            for (_, cell) in message.get_elements(lane) {
                let need = self.write(
                    response + cell..response + cell + message.cell,
                    get_need(lane),
                    overwrites,
                );
                if need != 0 && need != get_need(lane) {
                    response_use = ResultUse::AllLanes;
                }
            }
        }
        let operand_count = match message.effect {
            Effect::Store => 1,
            Effect::Atomic(atomic) => atomic.operands(),
            Effect::Load | Effect::Prefetch => 0,
        };
        for lane in lanes_in(lanes) {
            match message.addresses {
                Addresses::PerLane(offset) => {
                    let start = offset + lane * message.address_bytes;
                    self.add(start..start + message.address_bytes, get_need(lane));
                }
                Addresses::Strided(offset) => self.read_always(offset..offset + 12),
                Addresses::Consecutive => {}
            }
            for (_, cell) in message.get_elements(lane) {
                for start in
                    (0..operand_count).map(|nth| message.data + cell + nth * message.stride)
                {
                    self.add(start..start + message.size, get_need(lane));
                }
            }
        }
        if message.space.get_surface().is_some() {
            self.read_always(ADDRESS..SCALAR);
        }
        response_use
    }
}
