//! What scalar and vector instruction selection share: operands, constants, exits and the host's
//! rounding mode.

use iced_x86::Code::{self, *};
use iced_x86::Register;
use zerocopy::IntoBytes;

use super::allocator::{Allocation, Allocator, FRAME, Home, WORKSPACE};
use super::assembler::{Address, Assembler, Label, Operand, encode};
use super::schedule::Schedule;
use crate::machine::jit::frame::{Exit, ExitReason};
use crate::machine::jit::graph::{Graph, Id, Primitive, Width};
use crate::machine::jit::translate::Segment;
use crate::machine::semantics::Rounding;

pub struct Emitter<'a> {
    pub graph: &'a Graph,
    pub assembler: Assembler,
    pub allocator: Allocator<'a>,
    link: &'a dyn Fn(Exit) -> Option<usize>,
    start: Label,
    /// The exits that guards jump to, which follow the segment, with the rounding mode at each.
    stubs: Vec<(Label, Exit, Rounding)>,
    rounding: Rounding,
}

/// The general register `number`, or its low 1, 2 or 4 bytes.
pub fn to_scalar_register(number: u8, bytes: u8) -> Register {
    match bytes {
        1 if number < 4 => Register::AL + u32::from(number),
        1 => Register::SPL + u32::from(number - 4),
        2 => Register::AX + u32::from(number),
        4 => Register::EAX + u32::from(number),
        _ => Register::RAX + u32::from(number),
    }
}

/// The narrowest form of the vector register `number` that holds `bytes`.
pub fn to_vector_register(number: u8, bytes: usize) -> Register {
    let first = match bytes {
        ..=16 => Register::XMM0,
        32 => Register::YMM0,
        _ => Register::ZMM0,
    };
    first + u32::from(number)
}

/// The host's code for a rounding mode.
pub fn encode_rounding(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::Zero => 3,
        _ => 0,
    }
}

impl<'a> Emitter<'a> {
    /// The code starts with `MXCSR` for each rounding mode, and then the vector constants.
    pub fn new(
        segment: &'a Segment,
        schedule: &Schedule,
        link: &'a dyn Fn(Exit) -> Option<usize>,
    ) -> Self {
        let (graph, vector_bytes) = (&segment.graph, segment.graph.vector_bytes());
        let mut allocator = Allocator::new(graph, &schedule.order, segment.staged_bytes);
        let mut data = [0, 1, 2, 3].map(|mode: u32| 0x1f80 | mode << 13).as_bytes().to_vec();
        data.resize(vector_bytes, 0);
        for &id in &schedule.deferred {
            let mut add_constant = |bytes: &[u8]| {
                let address = Address::new(Register::RIP, data.len() as i32);
                data.extend(bytes.iter().cycle().take(vector_bytes));
                Home::Memory { address, bytes: vector_bytes as u8 }
            };
            let home = match graph.get_node(id) {
                (Primitive::Constant(value), _) => Home::Constant(value),
                (Primitive::VectorConstant(index), _) => {
                    add_constant(graph.vector_constants[index as usize].as_bytes())
                }
                (Primitive::Broadcast(width), &[scalar])
                    if let Some(value) = graph.get_constant(scalar) =>
                {
                    add_constant(&value.to_le_bytes()[..width.bits() as usize / 8])
                }
                (
                    Primitive::Load { offset, bytes } | Primitive::LoadVector { offset, bytes },
                    &[base],
                ) => {
                    let base = if base == Graph::FRAME { FRAME } else { WORKSPACE };
                    Home::Memory { address: Address::new(base, offset), bytes }
                }
                _ => continue,
            };
            allocator.set_home(id, home);
        }
        data.resize(data.len().next_multiple_of(64), 0);
        let mut assembler = Assembler::new(data);
        let start = assembler.create_label();
        Self {
            graph,
            assembler,
            allocator,
            link,
            start,
            stubs: Vec::new(),
            rounding: Rounding::Nearest,
        }
    }

    pub fn finish(mut self) -> Option<Vec<u8>> {
        for (label, exit, rounding) in std::mem::take(&mut self.stubs) {
            self.assembler.bind(label);
            self.rounding = rounding;
            self.emit_exit(exit);
        }
        self.allocator.has_enough_slots().then(|| self.assembler.finish())
    }

    pub fn is_avx512(&self) -> bool {
        self.graph.lane_count == 16
    }

    /// The first code for AVX2, and the second for AVX-512.
    pub fn select_code(&self, codes: [Code; 2]) -> Code {
        codes[usize::from(self.is_avx512())]
    }

    pub fn set_rounding(&mut self, rounding: Rounding) {
        if std::mem::replace(&mut self.rounding, rounding) != rounding {
            let value = Address::new(Register::RIP, 4 * i32::from(encode_rounding(rounding)));
            encode!(self.assembler, VEX_Vldmxcsr_m32, value);
        }
    }

    pub fn emit_exit(&mut self, exit: Exit) {
        self.set_rounding(Rounding::Nearest);
        if exit.reason() != ExitReason::NoCode {
            self.emit_constant(0, exit.into());
            return encode!(self.assembler, Retnq);
        }
        let Some(entry) = (self.link)(exit) else {
            return self.assembler.jump(Jmp_rel32_64, self.start);
        };
        self.emit_constant(0, exit.into());
        self.emit_constant(1, entry as u64);
        encode!(self.assembler, Jmp_rm64, Address::new(Register::RCX, 0));
    }

    /// Leaves through `exit` if the conditional jump `code` is taken.
    pub fn emit_exit_if(&mut self, code: Code, exit: Exit) {
        let is_loop = exit.reason() == ExitReason::NoCode && (self.link)(exit).is_none();
        let label = match self.stubs.iter().find(|stub| (stub.1, stub.2) == (exit, self.rounding)) {
            _ if is_loop && self.rounding == Rounding::Nearest => self.start,
            Some(stub) => stub.0,
            None => self.stubs.push_mut((self.assembler.create_label(), exit, self.rounding)).0,
        };
        self.assembler.jump(code, label);
    }

    fn emit_constant(&mut self, number: u8, value: u64) {
        match u32::try_from(value) {
            Ok(value) => encode!(
                self.assembler,
                Mov_r32_imm32,
                to_scalar_register(number, 4),
                Operand::Dword(value)
            ),
            Err(_) => encode!(
                self.assembler,
                Mov_r64_imm64,
                to_scalar_register(number, 8),
                Operand::Qword(value)
            ),
        }
    }

    /// Copies `bytes` from a register or memory, zero-extending a scalar.
    pub fn emit_load(
        &mut self,
        is_vector: bool,
        number: u8,
        from: impl std::convert::Into<Operand>,
        bytes: u8,
    ) {
        let code = match (is_vector, bytes) {
            (false, 1) => Movzx_r32_rm8,
            (false, 2) => Movzx_r32_rm16,
            (false, 4) => Mov_r32_rm32,
            (false, _) => Mov_r64_rm64,
            (true, 8) => self.select_code([VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64]),
            (true, 16) => self.select_code([VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128]),
            (true, 32) => self.select_code([VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_ymm_k1z_ymmm256]),
            (true, _) => EVEX_Vmovups_zmm_k1z_zmmm512,
        };
        let to = if is_vector {
            to_vector_register(number, bytes.into())
        } else {
            to_scalar_register(number, bytes.max(4))
        };
        encode!(self.assembler, code, to, from.into());
    }

    pub fn emit_store(&mut self, is_vector: bool, to: Address, number: u8, bytes: u8) {
        let code = match (is_vector, bytes) {
            (false, 1) => Mov_rm8_r8,
            (false, 2) => Mov_rm16_r16,
            (false, 4) => Mov_rm32_r32,
            (false, _) => Mov_rm64_r64,
            (true, 8) => self.select_code([VEX_Vmovq_xmmm64_xmm, EVEX_Vmovq_xmmm64_xmm]),
            (true, 16) => self.select_code([VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm]),
            (true, 32) => self.select_code([VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_ymmm256_k1z_ymm]),
            (true, _) => EVEX_Vmovups_zmmm512_k1z_zmm,
        };
        let from = if is_vector {
            to_vector_register(number, bytes.into())
        } else {
            to_scalar_register(number, bytes)
        };
        encode!(self.assembler, code, to, from);
    }

    fn get_register_bytes(&self, is_vector: bool) -> u8 {
        if is_vector { self.graph.vector_bytes() as u8 } else { 8 }
    }

    /// A register for the current node alone.
    pub fn allocate_temporary(&mut self, is_vector: bool) -> u8 {
        let Allocation { number, spill_to } = self.allocator.allocate(is_vector);
        if let Some(slot) = spill_to {
            self.emit_store(is_vector, slot, number, self.get_register_bytes(is_vector));
        }
        number
    }

    /// Copies the value of `id` to a register.
    pub fn emit_copy(&mut self, number: u8, id: Id) {
        let is_vector = self.graph.is_vector(id);
        let bytes = self.get_register_bytes(is_vector);
        match (self.allocator.get_register(id), self.allocator.get_home(id)) {
            (Some(from), _) if is_vector => {
                self.emit_load(true, number, to_vector_register(from, bytes.into()), bytes)
            }
            (Some(from), _) => {
                self.emit_load(false, number, to_scalar_register(from, bytes), bytes)
            }
            (_, Some(Home::Constant(value))) => self.emit_constant(number, value),
            (_, Some(Home::Memory { address, bytes })) => {
                self.emit_load(is_vector, number, address, bytes)
            }
            (None, None) => unreachable!("a value is computed before its use"),
        }
    }

    /// The register that holds `id`, once it has been loaded if need be.
    pub fn use_register(&mut self, id: Id) -> u8 {
        self.allocator.get_register(id).unwrap_or_else(|| {
            let number = self.allocate_temporary(self.graph.is_vector(id));
            self.emit_copy(number, id);
            self.allocator.assign(id, number);
            number
        })
    }

    /// `id` as a register or memory operand of `bytes`.
    pub fn use_operand(&mut self, id: Id, bytes: u8) -> Operand {
        match (self.allocator.get_register(id), self.allocator.get_home(id)) {
            (None, Some(Home::Memory { address, bytes: stored })) if stored >= bytes => {
                address.into()
            }
            _ if self.graph.is_vector(id) => {
                to_vector_register(self.use_register(id), bytes.into()).into()
            }
            _ => to_scalar_register(self.use_register(id), bytes).into(),
        }
    }

    pub fn use_address(&mut self, base: Id, offset: i32) -> Address {
        Address::new(to_scalar_register(self.use_register(base), 8), offset)
    }

    /// The register of the current node's result, which may be that of one of `reusable`.
    pub fn define(&mut self, reusable: &[Id]) -> u8 {
        reusable.iter().find_map(|&id| self.allocator.reuse_register(id)).unwrap_or_else(|| {
            let id = self.allocator.get_current();
            let number = self.allocate_temporary(self.graph.is_vector(id));
            self.allocator.assign(id, number);
            number
        })
    }

    /// The same, for an instruction that overwrites its first operand: it holds `id`.
    pub fn define_as_copy(&mut self, id: Id) -> u8 {
        self.allocator.reuse_register(id).unwrap_or_else(|| {
            let number = self.define(&[]);
            self.emit_copy(number, id);
            number
        })
    }
}

/// The first of the pair for dwords, and the second for qwords.
pub fn pick<T: Copy>(width: Width, pair: [T; 2]) -> T {
    pair[usize::from(width == Width::Qword)]
}
