//! Lowers Xe3p's `sendg` to the message of the equivalent `send`. What only `sendg` does (a base in
//! `s0`, scaled indices, a gathered payload) becomes operations that precede the message.

use bitfield_struct::bitfield;

use super::builder::{Builder, Operand, Target};
use super::message::{Descriptor, FENCE};
use crate::arch::REGISTER_BYTES;
use crate::block;
use crate::isa::{self, Location, Region, Register, SendPayload, SendgDescriptor, Type, Unit};
use crate::machine::barrier::Signal;
use crate::machine::ir::{
    Action, Addresses, Effect, ExecutionMask, IndirectSend, Instruction, Message, Op, OpKind,
    Opcode, Space, Surface, Untyped,
};
use crate::machine::registers::{
    ADDRESS, CONTROL, SCALAR, SURFACE_STATE, TEMPORARIES, TEMPORARY_BYTES,
};
use crate::machine::unsupported::Feature;

/// The descriptor of a load, a store or an atomic.
#[bitfield(u64)]
struct Fields {
    #[bits(6)]
    opcode: u8,
    __: bool,
    /// The vector length and the transpose bit, or a mask of four components.
    #[bits(4)]
    vector: u8,
    #[bits(3)]
    data_size: u8,
    #[bits(2)]
    address_type: u8,
    #[bits(6)]
    cache: u8,
    /// In elements. For a surface, its low five bits are the index of the state instead.
    #[bits(22)]
    offset: i32,
    /// 0 for indices in bytes, or one more than the logarithm of the vectors in a step.
    #[bits(2)]
    scale: u32,
    #[bits(18)]
    __: u32,
}

const SIGNED_INDICES: u8 = 1;
const QWORD_INDICES: u8 = 2;
const STATEFUL: u8 = 3;
const BARRIER: u8 = 4;
const NAMED_BARRIER: u8 = 5;
const SURFACE_STATE_BYTES: u64 = 64;

impl Fields {
    /// The descriptor of the `send` that moves the same data.
    fn to_descriptor(self) -> Descriptor {
        Descriptor::new()
            .with_opcode(self.opcode())
            .with_address_size(if self.address_type() == QWORD_INDICES { 3 } else { 2 })
            .with_data_size(self.data_size())
            .with_vector(self.vector())
            .with_response_registers(1)
    }
}

/// The registers that a `sendg` writes. A 2D load, whose payload decides, counts as one.
pub fn count_response_registers(
    send: &isa::Send,
    sendg: SendgDescriptor,
    instruction: &isa::Instruction,
    arch: crate::Arch,
) -> usize {
    let indirect = IndirectSend::new(*send, instruction, arch);
    let Ok(Message::Untyped(message)) =
        indirect.decode(Fields::from(sendg.bits).to_descriptor().into(), 0)
    else {
        return 1;
    };
    let lanes = if message.is_block { 1 } else { ExecutionMask::always(indirect.width).all };
    message.get_data_ranges(lanes, 0).last().map_or(0, |bytes| bytes.end.div_ceil(REGISTER_BYTES))
}

impl Builder<'_> {
    pub(super) fn lower_sendg(
        &mut self,
        mut indirect: IndirectSend,
        sendg: SendgDescriptor,
    ) -> Result<Message, Feature> {
        let (send, fields) = (indirect.send, Fields::from(sendg.bits));
        let unsupported = Feature::SendgMessage { unit: send.unit, descriptor: sendg.bits };
        if send.end_of_thread {
            return indirect.decode(0, 0);
        }
        if let SendPayload::Gather(list) = send.address {
            self.gather_payload(list, sendg.address_length)?;
        }
        match (send.unit, fields.opcode()) {
            (Unit::Gtwy, BARRIER) => {
                Ok(self.lower_barrier(indirect.address(12)?, sendg.bits >> 7 & 1 != 0))
            }
            (Unit::Gtwy, NAMED_BARRIER) => Ok(Message::Signal(indirect.address(12)?)),
            // The scope of a fence lies where the data size does, in both forms.
            (Unit::Ugm | Unit::Slm | Unit::Tgm, FENCE) => {
                indirect.decode(fields.to_descriptor().into(), 0)
            }
            (Unit::Smpl | Unit::Tgm, _) => Err(Feature::Image(crate::image::Error::Xe3p)),
            (Unit::Btd | Unit::Rta, _) => Err(Feature::RayTracing),
            (Unit::Ugm, _)
                if let Some(message) = block::Message::from_sendg(
                    sendg.bits,
                    false,
                    send.data_length.unwrap_or(0),
                ) =>
            {
                if sendg.indirect != [None; 2] {
                    Err(unsupported)
                } else {
                    indirect.lower_block(message)
                }
            }
            (Unit::Ugm | Unit::Slm, opcode) => {
                // The strided and uncompressed operations of `send` do not exist here.
                if matches!(opcode, 0x01 | 0x05 | 0x1c | 0x20) || sendg.indirect[1].is_some() {
                    return Err(unsupported);
                }
                let has_indices = send.address != SendPayload::Registers(Register::Null);
                if !has_indices {
                    indirect.send.address = SendPayload::Registers(Register::General(0));
                }
                match indirect.decode(fields.to_descriptor().into(), 0) {
                    Ok(Message::Untyped(mut message)) => {
                        let width = if message.is_block { 1 } else { self.width };
                        let mut builder = self.with_width(width);
                        builder
                            .lower_addresses(&mut message, fields, sendg.indirect[0], has_indices)
                            .ok_or(unsupported)?;
                        Ok(Message::Untyped(message))
                    }
                    Ok(_) | Err(Feature::Message { .. }) => Err(unsupported),
                    Err(feature) => Err(feature),
                }
            }
            _ => Err(unsupported),
        }
    }

    /// Copies `count` registers, whose numbers start at byte `list` of `s0`, to the first temporaries.
    /// An indirect operand needs its address in `a0`, which is saved meanwhile.
    fn gather_payload(&mut self, list: u8, count: u8) -> Result<(), Feature> {
        if count == 0 || usize::from(list + count) > REGISTER_BYTES {
            return Err(Feature::OperandOverrun(Register::Scalar));
        }
        for _ in (0..usize::from(count) * REGISTER_BYTES).step_by(TEMPORARY_BYTES) {
            self.temporary(Type::Ud);
        }
        let mut builder = self.with_width(16);
        let saved = builder.temporary(Type::Ud);
        let address = Target { offset: ADDRESS, ..saved };
        builder.convert(address.operand(), saved, false);
        let words =
            Target { ty: Type::Uw, offset: ADDRESS, stride: 2, mask: ExecutionMask::always(count) };
        let numbers = Operand::cells(SCALAR + usize::from(list), 1, Type::Ub);
        let register_bytes = Operand::constant(REGISTER_BYTES as u64, Type::Ud);
        builder.with_width(count).emit(
            Opcode::Multiply.at(Type::Ud),
            &[numbers, register_bytes],
            words,
        );
        for word in 0..count {
            let region = Region { vertical: Some(1), width: 1, horizontal: 0 };
            let access = builder.get_region_access(
                Location::Indirect { word, offset: 0 },
                region,
                Type::Ud,
            )?;
            let copy = Target { offset: TEMPORARIES + usize::from(word) * REGISTER_BYTES, ..saved };
            builder.emit_region_copy(OpKind::Gather(access), copy, copy.mask);
        }
        builder.convert(saved.operand(), address, false);
        Ok(())
    }

    /// The signal of barrier 0. Of the `payload`, which is usually `r0`, only the thread count is read.
    fn lower_barrier(&mut self, payload: usize, is_active_only: bool) -> Message {
        let signal = self.temporary(Type::Ud).offset;
        let constant = |signal: Signal| Operand::constant(signal.into_bits().into(), Type::Ud);
        let sources = [
            constant(Signal::new().with_active_only(is_active_only)),
            Operand::cells(payload + 11, 0, Type::Ub),
            constant(Signal::create_plain(1)),
        ];
        self.scalar(signal + 8, |builder, target| {
            builder.emit(Opcode::MultiplyAdd.at(Type::Ud), &sources, target)
        });
        Message::Signal(signal)
    }

    /// Gives `message` its address space and its final addresses. `base` is a byte of `s0`.
    fn lower_addresses(
        &mut self,
        message: &mut Untyped,
        fields: Fields,
        base: Option<u8>,
        has_indices: bool,
    ) -> Option<()> {
        let Addresses::PerLane(indices) = message.addresses else { return None };
        let (mut base, mut offset) = (base.map(|byte| SCALAR + usize::from(byte)), fields.offset());
        let (index_type, address_type) = match (message.space, fields.address_type()) {
            (Space::Local, 0) => (Type::Ud, Type::Ud),
            (Space::Local, _) => return None,
            (_, STATEFUL) => {
                // The dispatch's surface base supplies the upper half of the state's address.
                let distance = SURFACE_STATE_BYTES * (offset & 31) as u64;
                let sources = [
                    Operand::cells(base.take()?, 0, Type::Ud),
                    Operand::constant(distance, Type::Ud),
                ];
                self.scalar(SURFACE_STATE, |builder, target| {
                    builder.emit(Opcode::Add.at(Type::Ud), &sources, target)
                });
                message.space =
                    Space::Stateful(Surface::Register { offset: SURFACE_STATE, shift: 0 });
                offset >>= 5;
                (Type::Ud, Type::Ud)
            }
            (_, QWORD_INDICES) => (Type::Q, Type::Q),
            (_, SIGNED_INDICES) => (Type::D, Type::Q),
            _ => (Type::Ud, Type::Q),
        };
        let mut addresses = match has_indices {
            true => Operand::cells(indices, index_type.bytes(), index_type),
            false => Operand::constant(0, index_type),
        };
        if fields.scale() != 0 {
            let vector_bytes = message.size * message.components.count_ones() as usize;
            let step = Operand::constant((vector_bytes << (fields.scale() - 1)) as u64, Type::Ud);
            addresses =
                self.compute(Opcode::Multiply.at(address_type), &[addresses, step], address_type);
        }
        if base.is_some() || fields.scale() != 0 || !has_indices || index_type != address_type {
            let base = base.map_or(Operand::constant(0, address_type), |base| {
                Operand::cells(base, 0, address_type)
            });
            let sums = self.temporary(address_type);
            self.emit(Opcode::Add.at(address_type), &[base, addresses], sums);
            message.addresses = Addresses::PerLane(sums.offset);
        }
        (message.address_bytes, message.offset) =
            (address_type.bytes(), offset * message.size as i32);
        Some(())
    }
}

/// Marks the loads of the kernel's arguments, which on Xe3p have plain addresses. They are the block
/// loads that precede both every other action and the first write of `cr0`.
pub(super) fn mark_argument_loads(instructions: &mut [Instruction], ops: &[Op]) {
    let writes_control = |instruction: &Instruction| {
        ops[instruction.get_op_indices()].iter().any(|op| usize::from(op.output.offset) == CONTROL)
    };
    let is_in_prologue = |instruction: &Instruction| match &instruction.action {
        Action::Send(Message::Untyped(message)) => {
            message.is_block && message.effect == Effect::Load && message.space == Space::Flat
        }
        action => matches!(action, Action::None),
    };
    let length =
        instructions.iter().take_while(|each| is_in_prologue(each)).position(writes_control);
    for instruction in &mut instructions[..length.unwrap_or(0)] {
        if let Action::Send(Message::Untyped(message)) = &mut instruction.action {
            message.space = Space::PAYLOAD;
        }
    }
}
