//! From a `send` and its descriptors to a [`Message`].

use bitfield_struct::bitfield;

use super::builder::Builder;
use super::image::ImageSend;
use crate::arch::REGISTER_BYTES;
use crate::isa::{Instruction, Register, Send, SendDescriptor, SendPayload, Unit};
use crate::machine::ir::{
    Addresses, Atomic, Block, Effect, IndirectSend, Message, Space, Surface, Untyped,
};
use crate::machine::registers::{ADDRESS, TEMPORARIES};
use crate::machine::unsupported::Feature;
use crate::{Arch, block};

/// The descriptor of a message to the load/store cache.
#[bitfield(u32)]
pub struct Descriptor {
    #[bits(6)]
    pub(super) opcode: u8,
    __: bool,
    #[bits(2)]
    pub(super) address_size: u8,
    #[bits(3)]
    pub(super) data_size: u8,
    /// The vector length and the transpose bit, or a mask of four components.
    #[bits(4)]
    pub(super) vector: u8,
    #[bits(4)]
    cache: u8,
    #[bits(5)]
    pub(super) response_registers: usize,
    #[bits(4)]
    pub address_registers: usize,
    #[bits(2)]
    address_type: u8,
    __: bool,
}

const LOAD: u8 = 0x00;
const LOAD_STRIDED: u8 = 0x01;
const LOAD_QUAD: u8 = 0x02;
const STORE: u8 = 0x04;
const STORE_STRIDED: u8 = 0x05;
const STORE_QUAD: u8 = 0x06;
const STORE_UNCOMPRESSED: u8 = 0x1c;
pub(super) const FENCE: u8 = 0x1f;
const STORE_UNCOMPRESSED_QUAD: u8 = 0x20;

impl Message {
    pub fn lower(indirect: IndirectSend, builder: &mut Builder) -> Result<Self, Feature> {
        let send = indirect.send;
        match (send.descriptor, send.extended, send.address) {
            (SendDescriptor::Sendg(sendg), ..) => builder.lower_sendg(indirect, sendg),
            // No instruction follows, so this must not depend on registers or lanes.
            _ if send.end_of_thread => indirect.decode(0, 0),
            (
                SendDescriptor::Immediate(descriptor),
                SendDescriptor::Immediate(extended),
                SendPayload::Registers(_),
            ) => indirect.decode(descriptor, extended),
            // Here `a0` holds only a surface, which is looked up when the message is sent.
            (SendDescriptor::Immediate(descriptor), _, SendPayload::Registers(_))
                if send.data_length.is_some()
                    && (Descriptor::from(descriptor).address_type() != 0
                        || send.unit == Unit::Smpl) =>
            {
                indirect.decode(descriptor, 0)
            }
            _ => Ok(Self::Indirect(Box::new(indirect))),
        }
    }
}

impl IndirectSend {
    pub fn new(send: Send, instruction: &Instruction, arch: Arch) -> Self {
        Self { send, width: instruction.width, no_mask: instruction.no_mask, arch }
    }

    pub fn decode(&self, descriptor: u32, extended: u32) -> Result<Message, Feature> {
        let unit = self.send.unit;
        match unit {
            Unit::Gtwy if self.send.end_of_thread => Ok(Message::End),
            _ if self.send.end_of_thread => Err(Feature::EndOfThread(unit)),
            Unit::Gtwy if descriptor & 7 == 4 => Ok(Message::Signal(self.address(12)?)),
            Unit::Ugm | Unit::Ugml | Unit::Slm | Unit::Tgm
                if Descriptor::from(descriptor).opcode() == FENCE =>
            {
                let beyond_group = descriptor >> 9 & 7 != 0;
                Ok(Message::Fence {
                    local: unit == Unit::Slm,
                    reaches_other_groups: unit != Unit::Slm && beyond_group,
                    response: self.locate(self.send.destination, REGISTER_BYTES).ok(),
                })
            }
            Unit::Ugm | Unit::Ugml | Unit::Slm => self.load_store(descriptor, extended),
            Unit::Dc0 if descriptor >> 18 & 1 != 0 => self.scratch_block(descriptor),
            Unit::Smpl | Unit::Tgm => self.decode_image(descriptor, extended),
            Unit::Btd | Unit::Rta => Err(Feature::RayTracing),
            _ => Err(Feature::Message { unit, descriptor }),
        }
    }

    pub(super) fn lower_block(&self, mut message: block::Message) -> Result<Message, Feature> {
        if message.op == block::Operation::Load && self.send.destination == Register::Null {
            message.op = block::Operation::Prefetch;
        }
        let data = match message.op {
            block::Operation::Load => self.locate(self.send.destination, 0)?,
            block::Operation::Store => self.data(1, 0)?,
            block::Operation::Prefetch => 0,
        };
        Ok(Message::Block(Box::new(Block::new(message, self.address(32)?, data))))
    }

    fn load_store(&self, bits: u32, extended: u32) -> Result<Message, Feature> {
        let descriptor = Descriptor::from(bits);
        let data_registers = self.send.data_length.unwrap_or((extended >> 6 & 31) as u8);
        let offset_bits = match self.send.extended {
            _ if !self.arch.get_info().has_immediate_offsets => 0,
            SendDescriptor::Immediate(bits) => bits,
            _ => self.send.extended_offset,
        };
        if let Some(message) = block::Message::from_send(bits, offset_bits, data_registers)
            .filter(|_| self.send.unit != Unit::Slm)
        {
            return self.lower_block(message);
        }

        let opcode = descriptor.opcode();
        let returns =
            self.send.destination != Register::Null && descriptor.response_registers() != 0;
        let effect = match opcode {
            LOAD | LOAD_STRIDED | LOAD_QUAD if returns => Effect::Load,
            LOAD | LOAD_STRIDED | LOAD_QUAD => Effect::Prefetch,
            STORE | STORE_STRIDED | STORE_QUAD | STORE_UNCOMPRESSED | STORE_UNCOMPRESSED_QUAD => {
                Effect::Store
            }
            _ => Effect::Atomic(
                Atomic::from_repr(opcode)
                    .filter(|atomic| {
                        !atomic.is_bfloat() || self.arch.is_xe3p() && descriptor.data_size() == 5
                    })
                    .ok_or(Feature::MessageOperation { unit: self.send.unit, opcode })?,
            ),
        };
        let (size, cell) = match descriptor.data_size() {
            size @ 0..=3 => (1 << size, 1 << size),
            size @ 4..=5 => (1 << (size - 4), 4),
            size => return Err(Feature::DataSize(size)),
        };
        let vector = descriptor.vector();
        let (components, is_block) = match opcode {
            LOAD_QUAD | STORE_QUAD | STORE_UNCOMPRESSED_QUAD => (u64::from(vector), false),
            _ => (
                u64::MAX >> (64 - [1, 2, 3, 4, 8, 16, 32, 64][usize::from(vector & 7)]),
                vector & 8 != 0,
            ),
        };
        let count = components.count_ones() as usize;
        if count == 0
            || matches!(effect, Effect::Atomic(_)) && (count > 1 || is_block)
            || is_block && size != cell
        {
            return Err(Feature::Message { unit: self.send.unit, descriptor: bits });
        }

        let lanes = if is_block { 1 } else { usize::from(self.width) };
        let address_bytes = 1 << descriptor.address_size();
        let strided = matches!(opcode, LOAD_STRIDED | STORE_STRIDED);
        let address_len = if strided { 12 } else { lanes * address_bytes };
        let at = self.address(address_len)?;
        let addresses = if strided { Addresses::Strided(at) } else { Addresses::PerLane(at) };
        // A gathered payload has the data after the addresses.
        let address_registers = if lanes == 1 && is_block {
            1
        } else {
            (lanes.max(16) * address_bytes).div_ceil(REGISTER_BYTES)
        };
        let operands = match effect {
            Effect::Store => count,
            Effect::Atomic(atomic) => atomic.operands(),
            _ => 0,
        };
        // Each component starts a register. The message's lengths say how many each has.
        let stated = usize::from(data_registers)
            .checked_div(operands)
            .unwrap_or(descriptor.response_registers() / count);
        let stride = if is_block {
            cell
        } else {
            (lanes * cell).div_ceil(REGISTER_BYTES).max(stated) * REGISTER_BYTES
        };
        let extent = |count: usize| (count - 1) * stride + lanes * cell;
        let (space, offset) = self.space(descriptor, extended, offset_bits);
        Ok(Message::Untyped(Box::new(Untyped {
            effect,
            space,
            addresses,
            address_bytes,
            offset,
            size,
            cell,
            components,
            is_block,
            stride,
            memory_stride: size,
            data: if operands > 0 { self.data(address_registers, extent(operands))? } else { 0 },
            response: (returns && effect != Effect::Store)
                .then(|| self.locate(self.send.destination, extent(count)))
                .transpose()?,
            hint: Default::default(),
        })))
    }

    /// The address space, and the immediate offset from the extended descriptor's `bits`.
    fn space(&self, descriptor: Descriptor, extended: u32, bits: u32) -> (Space, i32) {
        let bits = bits.cast_signed();
        // Without ExBSO, the surface's number starts at bit 12, not 6.
        let whole = self.send.bindless_offset || !self.arch.get_info().has_bindless_offset_bit;
        let (surface, split_offset) = match self.send.extended {
            SendDescriptor::Address(element) => {
                let offset = ADDRESS + 4 * usize::from(element % 16);
                (
                    Surface::Register { offset, shift: if whole { 0 } else { 6 } },
                    bits >> 19 << 4 | bits >> 12 & 15,
                )
            }
            _ => (Surface::Constant(extended >> 12 << 6), 0),
        };
        match descriptor.address_type() {
            _ if self.send.unit == Unit::Slm => (Space::Local, bits >> 12),
            0 => (Space::Flat, bits >> 12),
            1 => (Space::Bindless(surface), split_offset),
            2 => (Space::Stateful(surface), split_offset),
            _ => match surface {
                Surface::Register { offset, .. } => {
                    (Space::Table(Surface::Register { offset, shift: 0 }), 0)
                }
                Surface::Constant(_) => {
                    (Space::Table(Surface::Constant(extended)), bits << 8 >> 20)
                }
            },
        }
    }

    fn decode_image(&self, bits: u32, extended: u32) -> Result<Message, Feature> {
        let (descriptor, send) = (Descriptor::from(bits), &self.send);
        let [address_len, data_len, response_len] = [
            descriptor.address_registers(),
            usize::from(send.data_length.unwrap_or((extended >> 6 & 31) as u8)),
            descriptor.response_registers(),
        ]
        .map(|count| count * REGISTER_BYTES);
        let locate = |register, len| match register {
            Register::Null => Ok(0..0),
            _ => self.locate(register, len).map(|start| start..start + len),
        };
        let start = self.address(address_len)?;
        let payloads = [start..start + address_len, locate(send.data, data_len)?];
        // The sampler's descriptor has no address type.
        let is_sampler = send.unit == Unit::Smpl;
        let descriptor = if is_sampler { descriptor.with_address_type(1) } else { descriptor };
        let send = ImageSend {
            unit: send.unit,
            descriptor: bits,
            space: self.space(descriptor, extended, 0).0,
            lane_count: self.width.into(),
            payload: payloads.into_iter().flat_map(|it| it.step_by(REGISTER_BYTES)).collect(),
            response: locate(send.destination, response_len)?,
        };
        Ok(Message::Image(Box::new(send.decode()?)))
    }

    /// PVC's spills and fills: whole registers, at an offset in the descriptor, masked by dword.
    fn scratch_block(&self, descriptor: u32) -> Result<Message, Feature> {
        let stores = descriptor >> 17 & 1 != 0;
        const UNIT: usize = 32;
        let bytes = UNIT << (descriptor >> 12 & 3);
        let row = if self.no_mask { 4 } else { bytes.min(4 * usize::from(self.width).max(16)) };
        let count = bytes / row;
        // A block has at most 64 components.
        let size = if self.no_mask { 8 } else { 4 };
        let (count, row) = if self.no_mask { (count / 2, size) } else { (count, row) };
        Ok(Message::Untyped(Box::new(Untyped {
            effect: if stores { Effect::Store } else { Effect::Load },
            space: Space::Scratch,
            addresses: Addresses::Consecutive,
            address_bytes: 4,
            offset: (descriptor & 0xfff) as i32 * UNIT as i32,
            size,
            cell: size,
            components: u64::MAX >> (64 - count),
            is_block: self.no_mask,
            stride: row,
            memory_stride: row,
            data: if stores { self.data(1, bytes)? } else { 0 },
            response: (!stores).then(|| self.locate(self.send.destination, bytes)).transpose()?,
            hint: Default::default(),
        })))
    }

    pub(super) fn address(&self, len: usize) -> Result<usize, Feature> {
        match self.send.address {
            SendPayload::Registers(register) => self.locate(register, len),
            SendPayload::Gather(_) => Ok(TEMPORARIES),
        }
    }

    /// Where `len` bytes of data are: in src1, or after the addresses if there is no src1.
    fn data(&self, address_registers: usize, len: usize) -> Result<usize, Feature> {
        let skipped = address_registers * REGISTER_BYTES;
        let limit = REGISTER_BYTES * if self.arch.is_xe3p() { 31 } else { 15 };
        match (self.send.data, self.send.address) {
            (_, SendPayload::Gather(_)) if skipped + len > limit => {
                Err(Feature::GatheredPayload(skipped + len, limit))
            }
            (Register::Null, _) | (_, SendPayload::Gather(_)) => {
                Ok(self.address(skipped + len)? + skipped)
            }
            (register, _) => self.locate(register, len),
        }
    }

    /// The offset of `len` bytes from `register`, which must be general registers that the chip has.
    fn locate(&self, register: Register, len: usize) -> Result<usize, Feature> {
        let Register::General(number) = register else { return Err(Feature::Payload(register)) };
        let start = usize::from(number) * REGISTER_BYTES;
        let fits = start + len <= self.arch.get_general_bytes();
        fits.then_some(start).ok_or(Feature::OperandOverrun(register))
    }
}
