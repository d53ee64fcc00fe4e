//! Turns operands into the inputs and outputs of operations.

use std::ops::RangeInclusive;

use crate::Arch;
use crate::isa::{Combine, Instruction, Location, Region, Source, Type, Value};
use crate::machine::ir::outcome::{EQUAL, GREATER, LESS};
use crate::machine::ir::{
    Computation, ExecutionMask, Input, Op, OpKind, Opcode, Output, RegionAccess,
};
use crate::machine::registers::{self, *};
use crate::machine::semantics::{Role, get_kernel};
use crate::machine::unsupported::Feature;

/// Evenly spaced elements, or a constant, with what is done to them on the way in.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub ty: Type,
    pub storage: Storage,
    pub modifier: Modifier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Constant(u64),
    /// `stride` is 0, 1, 2, 4 or 8 bytes.
    Cells {
        offset: usize,
        stride: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Modifier {
    None,
    Negate,
    /// Negation within the operand's own type, where the least value stays as it is.
    Wrap,
    Invert,
    /// The magnitude of a float, or its negation.
    Magnitude {
        negate: bool,
    },
}

/// Evenly spaced elements to write.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub ty: Type,
    pub offset: usize,
    pub stride: usize,
    pub mask: ExecutionMask,
}

impl Target {
    pub fn operand(self) -> Operand {
        Operand::cells(self.offset, self.stride, self.ty)
    }
}

/// The values of an integer type.
pub(super) fn get_range(ty: Type) -> RangeInclusive<i128> {
    let count = 1i128 << (8 * ty.bytes());
    if ty.is_signed() { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
}

impl Operand {
    pub fn constant(bits: u64, ty: Type) -> Self {
        Self { ty, storage: Storage::Constant(bits), modifier: Modifier::None }
    }

    pub fn cells(offset: usize, stride: usize, ty: Type) -> Self {
        Self { ty, storage: Storage::Cells { offset, stride }, modifier: Modifier::None }
    }

    /// The values that an integer operand can have.
    pub fn range(self) -> RangeInclusive<i128> {
        let (least, most) = match self.storage {
            Storage::Cells { .. } => get_range(self.ty).into_inner(),
            Storage::Constant(_) => {
                let bits = Self { modifier: Modifier::None, ..self }.input(8, false).xor_mask;
                let value = if self.ty.is_signed() { (bits as i64).into() } else { bits.into() };
                (value, value)
            }
        };
        match self.modifier {
            Modifier::Negate => -most..=-least,
            Modifier::Wrap => get_range(self.ty),
            _ => least..=most,
        }
    }

    /// The first lane type that holds every value of these integers.
    pub fn common_type(operands: &[Self]) -> Type {
        let holds = |ty: &Type| {
            let limits = get_range(*ty);
            operands
                .iter()
                .map(|operand| operand.range())
                .all(|range| limits.contains(range.start()) && limits.contains(range.end()))
        };
        let unsigned = operands
            .iter()
            .any(|operand| operand.ty == Type::Uq && operand.modifier == Modifier::None);
        [Type::D, Type::Ud, Type::Q].into_iter().find(holds).unwrap_or(if unsigned {
            Type::Uq
        } else {
            Type::Q
        })
    }

    fn input(self, lane_bytes: usize, scalar: bool) -> Input {
        let size = self.ty.bytes();
        let (all, top) = (u64::MAX >> (64 - 8 * size), 1u64 << (8 * size - 1));
        let sign = if self.ty.is_signed() { top } else { 0 };
        let (and_mask, xor_mask, bias) = match self.modifier {
            Modifier::None => (all, sign, sign),
            Modifier::Negate if self.ty.is_float() => (all, top, 0),
            Modifier::Negate | Modifier::Wrap => (all, !sign, !sign),
            Modifier::Invert => (all, !sign, sign.wrapping_neg()),
            Modifier::Magnitude { negate } => (all >> 1, if negate { top } else { 0 }, 0),
        };
        let input = Input { and_mask, xor_mask, bias, ..Input::default() };
        match self.storage {
            Storage::Constant(bits) => Input { xor_mask: input.lane(bits), ..Input::default() },
            Storage::Cells { offset, stride } => Input {
                offset: offset as u16,
                stride: stride as u8,
                size: size as u8,
                is_plain: self.modifier == Modifier::None
                    && size >= lane_bytes
                    && (scalar || stride == lane_bytes),
                ..input
            },
        }
    }
}

/// Appends the operations of one instruction.
pub struct Builder<'a> {
    pub(super) ops: &'a mut Vec<Op>,
    pub(super) width: u8,
    /// The end of the general registers that the chip has.
    general_end: usize,
    next_temporary: usize,
}

impl<'a> Builder<'a> {
    pub fn new(ops: &'a mut Vec<Op>, instruction: &Instruction, arch: Arch) -> Self {
        Self {
            ops,
            width: instruction.width,
            general_end: arch.get_general_bytes(),
            next_temporary: TEMPORARIES,
        }
    }

    /// The lanes that `instruction` executes, after any operation that this appends.
    pub fn lower_mask(&mut self, instruction: &Instruction) -> ExecutionMask {
        let mut mask = ExecutionMask::always(self.width);
        if !instruction.no_mask {
            (mask.enabled, mask.channel) = (ENABLED as u16, instruction.channel_offset);
        }
        let Some(predicate) = instruction.predicate else { return mask };
        mask.flags = get_flags_offset(instruction) as u16;
        mask.invert = if predicate.invert { u32::MAX } else { 0 };
        let (against, outcomes) = match predicate.combine {
            Combine::PerLane => return mask,
            Combine::Any => (0, LESS | GREATER),
            Combine::All => (mask.all, EQUAL),
        };
        let word = |bits: u32| Operand::constant(bits.into(), Type::Ud);
        let combined = self.scalar(COMBINED_FLAGS, |builder, target| {
            let flags = Operand::cells(mask.flags.into(), 0, Type::Ud);
            builder.emit(Opcode::And.at(Type::Ud), &[flags, word(mask.all)], target);
            builder.emit(
                Opcode::Compare.with(Type::Ud, outcomes),
                &[target.operand(), word(against)],
                target,
            );
        });
        ExecutionMask { flags: combined as u16, ..mask }
    }

    /// A builder of operations with `width` lanes. Its temporaries are free again once it is dropped.
    pub(super) fn with_width(&mut self, width: u8) -> Builder<'_> {
        Builder { ops: self.ops, width, ..*self }
    }

    /// Runs `build` for one lane that writes the 32 bits at `at`.
    pub(super) fn scalar(
        &mut self,
        offset: usize,
        build: impl FnOnce(&mut Builder, Target),
    ) -> usize {
        build(
            &mut self.with_width(1),
            Target { ty: Type::Ud, offset, stride: 4, mask: ExecutionMask::always(1) },
        );
        offset
    }

    pub(super) fn temporary(&mut self, ty: Type) -> Target {
        let offset = self.next_temporary;
        self.next_temporary += TEMPORARY_BYTES;
        debug_assert!(self.next_temporary <= TEMPORARIES_END);
        Target { ty, offset, stride: ty.bytes(), mask: ExecutionMask::always(self.width) }
    }

    /// Applies `computation` into a temporary.
    pub(super) fn compute(
        &mut self,
        computation: Computation,
        sources: &[Operand],
        ty: Type,
    ) -> Operand {
        let temporary = self.temporary(ty);
        self.emit(computation, sources, temporary);
        temporary.operand()
    }

    /// Applies `computation`, 16 lanes at a time. The target of a test is its flags.
    pub(super) fn emit(&mut self, computation: Computation, sources: &[Operand], target: Target) {
        let kernel =
            get_kernel(computation).expect("the lowering asks only for opcodes that have its type");
        let scalar = kernel.is_scalar(self.width);
        let mut inputs = [Input::default(); 3];
        for (input, &(mut source)) in inputs.iter_mut().zip(sources) {
            if source.modifier == Modifier::Wrap && source.ty.bytes() < kernel.lane_bytes {
                source = self.compute(
                    Opcode::Copy.at(source.ty),
                    &[Operand { modifier: Modifier::Negate, ..source }],
                    source.ty,
                );
            }
            *input = source.input(kernel.lane_bytes, scalar);
        }
        let size = target.ty.bytes();
        let stride = if self.width == 1 { size } else { target.stride };
        let is_plain = size == kernel.lane_bytes && stride == size;
        let mut op = Op {
            mask: ExecutionMask { all: target.mask.all & 0xffff, ..target.mask },
            inputs,
            output: Output {
                offset: target.offset as u16,
                stride: stride as u8,
                size: size as u8,
                is_plain,
            },
            kind: OpKind::Lanewise(computation),
        };
        self.ops.push(op);
        if self.width > 16 {
            op.mask = target.mask.to_upper_half();
            op.inputs.iter_mut().for_each(|input| input.offset += 16 * u16::from(input.stride));
            op.output.offset +=
                if kernel.traits.role == Role::Test { 2 } else { 16 * stride as u16 };
            self.ops.push(op);
        }
    }

    /// A source as cells. `logic` instructions invert where others negate.
    pub(super) fn source(&mut self, source: &Source, logic: bool) -> Result<Operand, Feature> {
        let mut operand = match source.value {
            Value::Immediate(bits) => self.immediate(bits, source.ty),
            Value::Registers(location, region) => {
                let access = self.get_region_access(location, region, source.ty)?;
                match self.find_stride(&access) {
                    Some(stride) => Operand::cells(access.start as usize, stride, source.ty),
                    None => {
                        let packed = self.temporary(source.ty);
                        self.emit_region_copy(OpKind::Gather(access), packed, packed.mask);
                        packed.operand()
                    }
                }
            }
        };

        if source.absolute && operand.ty.is_signed() && !logic {
            operand = self.compute(Opcode::Magnitude.at(operand.ty), &[operand], operand.ty);
        }
        operand.modifier = match (source.negate, source.absolute) {
            (negate, true) if operand.ty.is_float() => Modifier::Magnitude { negate },
            (true, _) if logic => Modifier::Invert,
            (true, _) if matches!(operand.ty, Type::B | Type::W | Type::D) => Modifier::Wrap,
            (true, _) => Modifier::Negate,
            (false, _) => Modifier::None,
        };
        Ok(operand)
    }

    fn immediate(&mut self, bits: u64, ty: Type) -> Operand {
        let (opcode, element, sign) = match ty {
            Type::V => (Opcode::Unpack, Type::W, 8),
            Type::Uv => (Opcode::Unpack, Type::Uw, 0),
            Type::Vf => (Opcode::UnpackFloat, Type::F, 0),
            _ => return Operand::constant(bits, ty),
        };
        let sources =
            [Operand::constant(bits, Type::Ud), Operand::cells(LANE_NUMBERS, 1, Type::Ub)];
        self.compute(opcode.with(Type::Ud, sign), &sources, element)
    }

    /// Where an operand's lanes lie, refusing one that leaves its register file.
    pub(super) fn get_region_access(
        &self,
        location: Location,
        region: Region,
        ty: Type,
    ) -> Result<RegionAccess, Feature> {
        let size = ty.bytes() as u8;
        let (register, byte) = match location {
            Location::Indirect { word, offset } => {
                return Ok(RegionAccess {
                    start: offset.into(),
                    address_word: Some(word),
                    region,
                    size,
                });
            }
            Location::Direct { register, byte } => (register, usize::from(byte)),
        };
        let extent = registers::extent(register).ok_or(Feature::Register(register))?;
        let access =
            RegionAccess { start: (extent.start + byte) as i32, address_word: None, region, size };
        let end = if extent.end == GENERAL_END { self.general_end } else { extent.end };
        let inside = |lane| access.get_direct_offset(lane) + ty.bytes() <= end;
        (0..self.width.into())
            .all(inside)
            .then_some(access)
            .ok_or(Feature::OperandOverrun(register))
    }

    /// The bytes from lane to lane, if the operand is cells.
    pub(super) fn find_stride(&self, access: &RegionAccess) -> Option<usize> {
        if access.address_word.is_some() {
            return None;
        }
        let from_first = |lane| access.get_direct_offset(lane) - access.get_direct_offset(0);
        let stride = if self.width == 1 { 0 } else { from_first(1) };
        let even = (0..self.width.into()).all(|lane| from_first(lane) == lane * stride);
        (even && matches!(stride, 0 | 1 | 2 | 4 | 8)).then_some(stride)
    }

    /// Appends a gather to, or a scatter from, the temporary `packed`.
    pub(super) fn emit_region_copy(&mut self, kind: OpKind, packed: Target, mask: ExecutionMask) {
        let input = packed.operand().input(packed.stride, false);
        let output =
            Output { offset: input.offset, stride: input.stride, size: input.size, is_plain: true };
        self.ops.push(Op { mask, inputs: [input; 3], output, kind });
    }
}

/// The offset of the flag of an instruction's lane 0.
pub(super) fn get_flags_offset(instruction: &Instruction) -> usize {
    FLAGS + usize::from(instruction.flag) * 2 + usize::from(instruction.channel_offset) / 8
}
