//! The invariants of a function. Generated code relies on them for memory safety, so a function
//! that breaks one is never compiled.

use std::ops::Range;

use super::function::{Action, Function};
use super::message::{Addresses, Message};
use super::op::{Op, OpKind};
use crate::machine::bits::lanes_in;
use crate::machine::registers::{FILE_BYTES, TEMPORARIES_END};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    #[error("instruction {0} has an operand outside the register file")]
    Operand(usize),
    #[error("instruction {0} has an operand whose size or stride is not 1, 2, 4 or 8")]
    Cell(usize),
    #[error("instruction {0} has a lanewise operation of more than 16 lanes")]
    LaneCount(usize),
    #[error(
        "instruction {0} can be followed by one that does not exist, or by the middle of a block"
    )]
    Successor(usize),
    #[error(
        "instruction {0} has lanes wait at an instruction with no slot, or has a slot beyond the count"
    )]
    Slot(usize),
}

impl Function {
    pub fn verify(&self) -> Result<(), VerifyError> {
        for (index, instruction) in self.instructions.iter().enumerate() {
            self.get_ops(index).iter().try_for_each(|op| verify_op(op, index))?;
            let is_block_start =
                |target: usize| target == 0 || self.get_block_end(target - 1) == target;
            let is_last = self.get_block_end(index) == index + 1;
            let is_valid = |target| {
                target < self.instructions.len()
                    && if is_last { is_block_start(target) } else { target == index + 1 }
            };
            if !self.get_successors(index).all(is_valid) {
                return Err(VerifyError::Successor(index));
            }
            let mut has_slots = instruction
                .slot
                .is_none_or(|slot| slot.0 < self.slot_count && is_block_start(index));
            match &instruction.action {
                Action::Branch(branch) if let Some(resume) = branch.get_resume_index(index) => {
                    has_slots &=
                        self.instructions.get(resume).is_some_and(|resume| resume.slot.is_some());
                }
                Action::Send(Message::Untyped(message)) => {
                    let lanes = if message.is_block { 1 } else { instruction.mask.all };
                    let mut operands = [Some(message.data), message.response].into_iter().flatten();
                    let addresses_end = match message.addresses {
                        Addresses::PerLane(offset) => {
                            offset + lanes.count_ones() as usize * message.address_bytes
                        }
                        _ => 0,
                    };
                    if addresses_end > TEMPORARIES_END
                        || !operands.all(|start| {
                            message.get_data_ranges(lanes, start).all(|bytes| is_in_file(&bytes))
                        })
                    {
                        return Err(VerifyError::Operand(index));
                    }
                }
                _ => {}
            }
            if !has_slots {
                return Err(VerifyError::Slot(index));
            }
        }
        Ok(())
    }
}

/// Whether there is room for a whole vector of cells at each of `bytes`.
fn is_in_file(bytes: &Range<usize>) -> bool {
    bytes.end + 16 * 8 <= FILE_BYTES
}

fn verify_op(op: &Op, index: usize) -> Result<(), VerifyError> {
    let is_cell = |size: u8, stride: u8| {
        size.is_power_of_two() && size <= 8 && stride <= 8 && stride.count_ones() <= 1
    };
    let inputs = || op.inputs.iter().filter(|input| input.size != 0);
    if !inputs().all(|input| is_cell(input.size, input.stride))
        || !is_cell(op.output.size, op.output.stride)
        || op.output.stride < op.output.size
    {
        return Err(VerifyError::Cell(index));
    }
    let region = match op.kind {
        OpKind::Lanewise(_) if op.mask.all >> 16 != 0 => return Err(VerifyError::LaneCount(index)),
        OpKind::Lanewise(_) => None,
        OpKind::Gather(access) | OpKind::Scatter(access) => {
            access.address_word.is_none().then_some(access)
        }
    };
    let is_inside = |lane| {
        let element =
            region.map(|access| access.get_direct_offset(lane)).map(|start| start..start + 8);
        inputs()
            .map(|input| input.get_cell(lane))
            .chain([op.output.get_cell(lane)])
            .chain(element)
            .all(|bytes| is_in_file(&bytes))
    };
    lanes_in(op.mask.all).all(is_inside).then_some(()).ok_or(VerifyError::Operand(index))
}
