//! Decodes the code that a thread can reach from guest memory.

use std::collections::BTreeMap;

use crate::Arch;
use crate::isa::{self, BranchKind, DecodeError, Instruction, Operation, Target};
use crate::machine::memory::Memory;

/// Instructions by address.
pub type Code = Vec<(u64, Result<Instruction, DecodeError>)>;

/// The instruction at `address`.
pub fn decode_instruction(
    address: u64,
    arch: Arch,
    memory: &Memory,
) -> Result<Instruction, DecodeError> {
    match (memory.read::<[u8; 16]>(address), memory.read::<[u8; 8]>(address)) {
        (Some(full), _) => isa::decode(arch, &full),
        (_, compact) => isa::decode(arch, compact.as_ref().map_or(&[], |bytes| bytes)),
    }
}

/// The instructions that constant jumps reach from `entry`.
pub fn decode_reachable(entry: u64, arch: Arch, memory: &Memory) -> Code {
    let (mut code, mut pending) = (BTreeMap::new(), vec![entry]);
    while let Some(address) = pending.pop() {
        code.entry(address).or_insert_with(|| {
            let decoded = decode_instruction(address, arch, memory);
            if let Ok(instruction) = &decoded {
                pending.extend(
                    get_successors(instruction)
                        .map(|offset| address.wrapping_add_signed(offset.into())),
                );
            }
            decoded
        });
    }
    code.into_iter().collect()
}

/// The offsets of the instructions that can come next, but for those that a register chooses.
fn get_successors(instruction: &Instruction) -> impl Iterator<Item = i32> {
    let (continues, jip, uip) = match &instruction.operation {
        Operation::Illegal => (false, None, None),
        Operation::Send(send) => (!send.end_of_thread, None, None),
        Operation::Branch(branch) => match branch.jip {
            Target::Immediate(jip) if branch.kind != BranchKind::Calla => {
                (true, Some(jip), branch.uip)
            }
            _ => (true, None, branch.uip),
        },
        _ => (true, None, None),
    };
    [jip, uip, continues.then_some(instruction.size.into())].into_iter().flatten()
}
