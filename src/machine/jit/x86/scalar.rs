//! Selects the instructions of scalar nodes.

use iced_x86::Code::*;
use iced_x86::Register::{self, AL, EAX, RAX};

use super::allocator::WORKSPACE;
use super::assembler::{Address, Operand, encode};
use super::emitter::{Emitter, pick, to_scalar_register};
use crate::machine::jit::graph::{Id, Integer, Primitive, Update, Width};

impl Emitter<'_> {
    pub fn emit_scalar(&mut self, primitive: Primitive, arguments: &[Id]) {
        match (primitive, arguments) {
            (Primitive::Integer(operation, width), &[a, b]) => {
                self.emit_scalar_integer(operation, width, a, b)
            }
            (Primitive::Load { offset, bytes }, &[base]) => {
                let (address, result) = (self.use_address(base, offset), self.define(arguments));
                self.emit_load(false, result, address, bytes);
            }
            (Primitive::Store { offset, bytes }, &[base, value]) => {
                let (address, value) = (self.use_address(base, offset), self.use_register(value));
                self.emit_store(false, address, value, bytes);
            }
            (Primitive::Prefetch { offset }, &[base]) => {
                let address = self.use_address(base, offset);
                encode!(self.assembler, Prefetcht0_m8, address);
            }
            (
                Primitive::Scatter { update, offset, scale, bytes, indices, data },
                &[base, lanes],
            ) => {
                let address = self.use_address(base, offset).with_index(RAX, scale);
                self.emit_scatter(update, address, bytes, [indices, data], lanes);
            }
            (Primitive::ExitIfNonzero(exit), &[value]) => {
                let value = to_scalar_register(self.use_register(value), 8);
                encode!(self.assembler, Test_rm64_r64, value, value);
                self.emit_exit_if(Jne_rel32_64, exit);
            }
            (Primitive::ExitIfDifferent(exit) | Primitive::ExitIfAbove(exit), &[a, b]) => {
                let is_narrow =
                    (self.graph.get_possible_bits(a) | self.graph.get_possible_bits(b)) >> 32 == 0;
                self.emit_comparison(if is_narrow { Width::Dword } else { Width::Qword }, a, b);
                let code = if primitive == Primitive::ExitIfAbove(exit) {
                    Ja_rel32_64
                } else {
                    Jne_rel32_64
                };
                self.emit_exit_if(code, exit);
            }
            (Primitive::Exit(exit), _) => self.emit_exit(exit),
            (_, &[value]) => {
                let (code, bytes) = match primitive {
                    Primitive::SignExtend => (Movsxd_r64_rm32, 8),
                    Primitive::CountOnes => (Popcnt_r32_rm32, 4),
                    Primitive::LeadingZeros => (Lzcnt_r32_rm32, 4),
                    _ => (Tzcnt_r32_rm32, 4),
                };
                let (value, result) = (self.use_operand(value, 4), self.define(arguments));
                encode!(self.assembler, code, to_scalar_register(result, bytes), value);
            }
            _ => unreachable!("{primitive:?} is no scalar node"),
        }
    }

    /// `id` as the immediate of an instruction of `width`, if it is a constant that fits.
    fn to_immediate(&self, id: Id, width: Width) -> Option<Operand> {
        let value = self.graph.get_constant(id)?;
        match width {
            Width::Dword => Some(Operand::Dword(value as u32)),
            Width::Qword => i32::try_from(value.cast_signed()).ok().map(Operand::Signed),
        }
    }

    fn emit_comparison(&mut self, width: Width, a: Id, b: Id) {
        let bytes = pick(width, [4, 8]);
        if let Some(immediate) = self.to_immediate(b, width) {
            let a = self.use_operand(a, bytes);
            return encode!(
                self.assembler,
                pick(width, [Cmp_rm32_imm32, Cmp_rm64_imm32]),
                a,
                immediate
            );
        }
        let (a, b) = (to_scalar_register(self.use_register(a), bytes), self.use_operand(b, bytes));
        encode!(self.assembler, pick(width, [Cmp_r32_rm32, Cmp_r64_rm64]), a, b);
    }

    fn emit_scalar_integer(&mut self, operation: Integer, width: Width, a: Id, b: Id) {
        let (bytes, immediate) = (pick(width, [4, 8]), self.to_immediate(b, width));
        let register = |number| to_scalar_register(number, bytes);
        let [with_operand, with_immediate] = match operation {
            Integer::Equal | Integer::GreaterSigned => {
                self.emit_comparison(width, a, b);
                encode!(
                    self.assembler,
                    if operation == Integer::Equal { Sete_rm8 } else { Setg_rm8 },
                    AL
                );
                let result = self.define(&[a, b]);
                self.emit_load(false, result, AL, 1);
                return encode!(
                    self.assembler,
                    pick(width, [Neg_rm32, Neg_rm64]),
                    register(result)
                );
            }
            Integer::Add if immediate.is_some() && self.allocator.get_register(a).is_some() => {
                let addend = self.graph.get_constant(b).unwrap_or(0) as i32;
                let (sum, result) = (self.use_address(a, addend), self.define(&[a]));
                return encode!(
                    self.assembler,
                    pick(width, [Lea_r32_m, Lea_r64_m]),
                    register(result),
                    sum
                );
            }
            Integer::Multiply if let Some(immediate) = immediate => {
                let (a_operand, result) = (self.use_operand(a, bytes), self.define(&[a]));
                let code = pick(width, [Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]);
                return encode!(self.assembler, code, register(result), a_operand, immediate);
            }
            Integer::ShiftLeft | Integer::ShiftRight | Integer::ShiftRightSigned => {
                return self.emit_shift(operation, width, a, b);
            }
            Integer::Add => [[Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm32, Add_rm64_imm32]],
            Integer::Subtract => [[Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm32, Sub_rm64_imm32]],
            Integer::Multiply => [[Imul_r32_rm32, Imul_r64_rm64]; 2],
            Integer::And => [[And_r32_rm32, And_r64_rm64], [And_rm32_imm32, And_rm64_imm32]],
            Integer::Or => [[Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm32, Or_rm64_imm32]],
            Integer::Xor => [[Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm32, Xor_rm64_imm32]],
            _ => unreachable!("{operation:?} has no scalar form"),
        };
        let codes = if immediate.is_some() { with_immediate } else { with_operand };
        let b = immediate.unwrap_or_else(|| self.use_operand(b, bytes));
        let result = self.define_as_copy(a);
        encode!(self.assembler, pick(width, codes), register(result), b);
    }

    fn emit_shift(&mut self, operation: Integer, width: Width, a: Id, count: Id) {
        let [by_register, by_immediate] = match operation {
            Integer::ShiftLeft => {
                [[VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64], [Shl_rm32_imm8, Shl_rm64_imm8]]
            }
            Integer::ShiftRight => {
                [[VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64], [Shr_rm32_imm8, Shr_rm64_imm8]]
            }
            _ => [[VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64], [Sar_rm32_imm8, Sar_rm64_imm8]],
        };
        let bytes = pick(width, [4, 8]);
        let register = |number| to_scalar_register(number, bytes);
        if let Some(count) = self.graph.get_constant(count) {
            let result = self.define_as_copy(a);
            return encode!(
                self.assembler,
                pick(width, by_immediate),
                register(result),
                Operand::Byte(count as u8)
            );
        }
        let (count_register, value) = (self.use_register(count), self.use_operand(a, bytes));
        let result = self.define(&[a, count]);
        encode!(
            self.assembler,
            pick(width, by_register),
            register(result),
            value,
            register(count_register)
        );
    }

    /// Gives the dword at `address` the register `value` if that is beyond it, which it seldom is.
    fn emit_extremum(
        &mut self,
        operation: Integer,
        is_shared: bool,
        address: Address,
        [value, pointer]: [u8; 2],
    ) {
        let (value, pointer) = (to_scalar_register(value, 4), to_scalar_register(pointer, 8));
        let (target, end) = (Address::new(pointer, 0), self.assembler.create_label());
        encode!(self.assembler, Lea_r64_m, pointer, address);
        self.emit_load(false, 0, target, 4);
        let retry = self.assembler.create_label();
        encode!(self.assembler, Cmp_r32_rm32, value, EAX);
        let is_unchanged = match operation {
            Integer::Minimum { signed: true } => Jge_rel32_64,
            Integer::Minimum { signed: false } => Jae_rel32_64,
            Integer::Maximum { signed: true } => Jle_rel32_64,
            _ => Jbe_rel32_64,
        };
        self.assembler.jump(is_unchanged, end);
        if is_shared {
            self.assembler.add_lock_prefix();
        }
        encode!(self.assembler, Cmpxchg_rm32_r32, target, value);
        self.assembler.jump(Jne_rel32_64, retry);
        self.assembler.bind(end);
    }

    /// A loop over the set bits of `lanes`, lowest first. `address` takes its index in `rax`.
    fn emit_scatter(
        &mut self,
        update: Update,
        address: Address,
        bytes: u8,
        [indices, data]: [i32; 2],
        lanes: Id,
    ) {
        let [remaining, value, pointer] = [(); 3].map(|()| self.allocate_temporary(false));
        let staged = |offset| Address::new(WORKSPACE, offset).with_index(RAX, 4);
        self.emit_copy(remaining, lanes);
        let (remaining, end): (Register, _) =
            (to_scalar_register(remaining, 4), self.assembler.create_label());
        encode!(self.assembler, Test_rm32_r32, remaining, remaining);
        self.assembler.jump(Je_rel32_64, end);
        let next_lane = self.assembler.create_label();
        encode!(self.assembler, Tzcnt_r32_rm32, EAX, remaining);
        self.emit_load(false, value, staged(data), 4);
        self.emit_load(false, 0, staged(indices), 4);
        if let Update::Combine {
            operation: operation @ (Integer::Minimum { .. } | Integer::Maximum { .. }),
            is_shared,
        } = update
        {
            self.emit_extremum(operation, is_shared, address, [value, pointer]);
        } else if let Update::Combine { operation, is_shared } = update {
            let code = match operation {
                Integer::Add => Add_rm32_r32,
                Integer::Subtract => Sub_rm32_r32,
                Integer::And => And_rm32_r32,
                Integer::Or => Or_rm32_r32,
                _ => Xor_rm32_r32,
            };
            if is_shared {
                self.assembler.add_lock_prefix();
            }
            encode!(self.assembler, code, address, to_scalar_register(value, 4));
        } else {
            self.emit_store(false, address, value, bytes);
        }
        encode!(self.assembler, VEX_Blsr_r32_rm32, remaining, remaining);
        self.assembler.jump(Jne_rel32_64, next_lane);
        self.assembler.bind(end);
    }
}
