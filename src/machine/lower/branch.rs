//! Lowers control flow.

use super::decode::Code;
use crate::isa::{self, Instruction, Operation, Target};
use crate::machine::ir::{Branch, BranchKind, Destination, ExecutionMask};
use crate::machine::registers;
use crate::machine::unsupported::Feature;

impl Branch {
    pub fn lower(
        branch: &isa::Branch,
        instruction: &Instruction,
        index: usize,
        code: &Code,
    ) -> Result<Self, Feature> {
        use isa::BranchKind::*;
        let here = code[index].0;
        let find_index = |offset: i32| {
            let address = here.wrapping_add_signed(offset.into());
            code.binary_search_by_key(&address, |entry| entry.0)
                .map_err(|_| Feature::BranchTarget(branch.kind))
        };
        let destination = match branch.jip {
            Target::Immediate(offset) if branch.kind == Calla => {
                Destination::Absolute(offset as u32)
            }
            Target::Immediate(offset) => Destination::Index(find_index(offset)?),
            Target::Register(location) => Destination::Register {
                offset: registers::locate(location, 4)?,
                absolute: branch.kind == Calla,
            },
        };
        let uip = branch.uip.map(find_index).transpose()?;
        let link =
            |location: Option<_>| registers::locate(location.ok_or(Feature::MissingLink)?, 8);
        let kind = match (branch.kind, destination, branch.jip) {
            (Jmpi, ..) => BranchKind::Jump(destination),
            (Call | Calla, ..) => BranchKind::Call { to: destination, link: link(branch.link)? },
            (Ret, _, Target::Register(location)) => {
                BranchKind::Return { link: link(Some(location))? }
            }
            (kind, Destination::Index(jip), _) => {
                let uip = uip.unwrap_or(jip);
                let leave = |when, resume| BranchKind::Leave { when, resume, skip: jip };
                let ends_loop = matches!(&code[uip].1, Ok(Instruction { operation: Operation::Branch(end), .. }) if end.kind == While);
                match kind {
                    Join | Endif => BranchKind::Join { skip: jip },
                    While | Brd => BranchKind::Repeat { to: jip, skip: index + 1 },
                    Goto if uip <= index => {
                        BranchKind::Repeat { to: uip, skip: jip.max(index + 1) }
                    }
                    If => leave(false, if branch.branch_control { uip } else { jip }),
                    Break if ends_loop && uip + 1 < code.len() => leave(true, uip + 1),
                    _ => leave(true, uip),
                }
            }
            (kind, ..) => return Err(Feature::IndirectBranch(kind)),
        };
        let is_backward = match kind {
            BranchKind::Jump(Destination::Index(to))
            | BranchKind::Repeat { to, .. }
            | BranchKind::Leave { skip: to, .. }
            | BranchKind::Join { skip: to } => to <= index,
            _ => true,
        };
        let all = ExecutionMask::always(instruction.width).all;
        let scope = if all == 1 { u32::MAX } else { all << instruction.channel_offset };
        Ok(Self { kind, scope, channel: instruction.channel_offset, is_backward })
    }
}
