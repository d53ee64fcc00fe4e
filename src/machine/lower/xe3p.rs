//! Lowers the arithmetic that only Xe3p has and that takes several operations.

use super::builder::{Builder, Operand, Storage, Target};
use crate::arch::REGISTER_BYTES;
use crate::isa::{Alu, Destination, Downscale, Location, Precision, Region, Type};
use crate::machine::ir::{ExecutionMask, OpKind, Opcode};
use crate::machine::unsupported::Feature;

impl Builder<'_> {
    /// The high halves of the products start in the first register that the low halves leave free.
    pub(super) fn lower_mullh(
        &mut self,
        alu: &Alu,
        sources: &[Operand],
        mask: ExecutionMask,
    ) -> Result<(), Feature> {
        let Destination { ty, location, stride } = alu.destination;
        let Location::Direct { register, byte } = location else {
            return Err(Feature::IndirectOperand);
        };
        if sources.len() != 2 {
            return Err(Feature::NullSource("mullh"));
        }
        if ty.is_float()
            || ty.bytes() != 4
            || sources.iter().any(|source| source.ty.is_float() || source.ty.bytes() == 8)
        {
            return Err(Feature::IntegerTypes("mullh"));
        }
        let products = self.temporary(Type::Q);
        self.emit(Opcode::Multiply.at(Type::Q), sources, products);
        let region = Region { vertical: Some(stride), width: 1, horizontal: 0 };
        let distance = REGISTER_BYTES as u8 * self.width.div_ceil(16);
        for (half, byte) in [(0, byte), (4, byte + distance)] {
            let access = self.get_region_access(Location::Direct { register, byte }, region, ty)?;
            let half = Operand::cells(products.offset + half, 8, ty);
            match self.find_stride(&access) {
                Some(stride) => self.convert(
                    half,
                    Target { ty, offset: access.start as usize, stride: stride.max(4), mask },
                    false,
                ),
                None => {
                    let packed = self.temporary(ty);
                    self.convert(half, packed, false);
                    self.emit_region_copy(OpKind::Scatter(access), packed, mask);
                }
            }
        }
        Ok(())
    }

    pub(super) fn lower_downscale(
        &mut self,
        downscale: Downscale,
        sources: &[Operand],
        target: Target,
    ) -> Result<Operand, Feature> {
        let Downscale { from, to, packing, is_biased } = downscale;
        if is_biased {
            return Err(Feature::BiasedDownscale);
        }
        if from == Type::F {
            return Err(Feature::OperandType("dnscl", from));
        }
        let &[first, second, ..] = sources else { return Err(Feature::NullSource("dnscl")) };
        // The bits between the results of one source, and between those of the two sources.
        let (element_distance, source_distance) = if packing & 1 == 0 { (4, 16) } else { (16, 4) };
        let result_type = if to == Precision::S4 { Type::B } else { Type::Ub };
        let computation = Opcode::Downscale(from).with(result_type, element_distance);
        let [first, second] =
            [first, second].map(|source| self.compute(computation, &[source], Type::Ud));
        let get_factor = |shift: u8| Operand::constant(1 << shift, Type::Ud);
        let merged = self.compute(
            Opcode::MultiplyAdd.at(Type::Ud),
            &[first, second, get_factor(source_distance)],
            Type::Ud,
        );
        self.emit(Opcode::Multiply.at(Type::Ud), &[merged, get_factor(4 * (packing & 2))], target);
        Ok(target.operand())
    }

    /// `shfl.idx4`. Each byte of a result is the same byte of a table entry. Words hold an index for
    /// each byte, and bytes hold one for each pair of bytes.
    pub(super) fn lower_shuffle(
        &mut self,
        sources: &[Operand],
        target: Target,
    ) -> Result<Operand, Feature> {
        let &[Operand { storage: Storage::Cells { offset: table, stride: 4 }, .. }, indices] =
            sources
        else {
            return Err(Feature::ShuffleTable);
        };
        if self.width < 16 {
            return Err(Feature::ShuffleTable);
        }
        if indices.ty.bytes() > 2 {
            return Err(Feature::OperandType("shfl", indices.ty));
        }
        let (result, column) = (self.temporary(Type::Ud), self.temporary(Type::Ub));
        for byte in 0..4 {
            let column_target = Target { mask: ExecutionMask::always(16), ..column };
            self.with_width(16).convert(
                Operand::cells(table + byte, 4, Type::Ub),
                column_target,
                false,
            );
            let [low, high] = [0, 8].map(|half| Operand::cells(column.offset + half, 0, Type::Uq));
            let shift = 4 * (byte * indices.ty.bytes() / 2) as u32;
            let bytes = Target { ty: Type::Ub, offset: result.offset + byte, ..result };
            self.emit(Opcode::LookUpByte.with(Type::Uq, shift), &[indices, low, high], bytes);
        }
        self.convert(result.operand(), target, false);
        Ok(target.operand())
    }
}
