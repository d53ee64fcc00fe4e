//! How undefined bits pass through arithmetic.

use std::marker::PhantomData;

use super::registers::Shadow;
use crate::host::{Body, Simd, Specialised, lane_mask};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Input, OpKind, Output, RegionAccess};
use crate::machine::registers::Registers;
use crate::machine::semantics::{Bits, Handler, Kernel, Role, ShadowRule, lanes};

impl Shadow {
    /// Marks the result of `op`, which is about to run on `registers`.
    #[inline]
    pub fn propagate(&mut self, op: &Handler, registers: &Registers, simd: Simd) {
        match op.kind {
            OpKind::Lanewise(_) => {
                let kernel = op.kernel.expect("a lanewise handler has a kernel");
                let pass = Pass { op, kernel, registers };
                match kernel.lane_bytes {
                    8 => Specialised::new::<Lanewise<u64>>(simd).call(&pass, self),
                    _ => Specialised::new::<Lanewise<u32>>(simd).call(&pass, self),
                }
            }
            OpKind::Gather(access) | OpKind::Scatter(access) => {
                self.copy_region(op, &access, registers)
            }
        }
    }

    fn copy_region(&mut self, op: &Handler, access: &RegionAccess, registers: &Registers) {
        let size = usize::from(access.size);
        for lane in lanes_in(op.mask.get_enabled_lanes(registers)) {
            let (from, to) = op.get_copy_offsets(access, lane, registers);
            match access.get_address_offset(lane).and_then(|offset| self.find(offset..offset + 2)) {
                Some(origin) => self.mark(to..to + size, origin),
                None => self.copy(from..from + size, to),
            }
            if self.find(to..to + size) == Some(0) {
                self.unattributed.push(to..to + size);
            }
        }
    }
}

struct Pass<'a> {
    op: &'a Handler,
    kernel: &'a Kernel,
    registers: &'a Registers,
}

struct Lanewise<T>(PhantomData<T>);

impl<T: Bits> Body<Pass<'_>, Shadow> for Lanewise<T> {
    #[inline(always)]
    fn run(pass: &Pass, shadow: &mut Shadow) {
        let Pass { op, kernel, registers } = *pass;
        let role = kernel.traits.role;
        let executing = op.mask.get_executing_lanes(registers);
        let undecided = shadow.bits.read::<u32>(op.mask.flags.into()) & executing;
        let on = if role == Role::Select {
            executing
        } else {
            op.mask.get_enabled_lanes(registers) | undecided
        };
        let mut marked = undecided;
        for input in op.inputs.iter().take(kernel.inputs).filter(|input| input.size != 0) {
            let bits: [T; 16] = Input { xor_mask: 0, bias: 0, ..*input }.load(&shadow.bits);
            marked |= u32::from(lane_mask(
                #[inline(always)]
                |i| bits[i] != T::default(),
            )) & on;
        }
        let results = if marked == 0 { [0; 16] } else { pass.trace(marked, undecided, shadow) };
        if role == Role::Test {
            let (offset, undefined) = (
                usize::from(op.output.offset),
                lane_mask(
                    #[inline(always)]
                    |i| results[i] != 0,
                ),
            );
            let old: u16 = shadow.bits.read(offset);
            shadow.bits.write(offset, &(old & !on as u16 | undefined));
        } else {
            op.output.store::<T, 16>(
                &mut shadow.bits,
                lanes(
                    #[inline(always)]
                    |i| T::truncate(results[i]),
                ),
                on,
            );
        }
    }
}

impl Pass<'_> {
    /// The undefined bits of each `marked` lane's result. Also records their origins.
    #[inline(never)]
    fn trace(&self, marked: u32, undecided: u32, shadow: &mut Shadow) -> [u64; 16] {
        let Self { op, kernel, registers } = *self;
        let (mut results, mut origins) = ([0; 16], [0; 16]);
        for lane in lanes_in(marked) {
            let ranges = op.inputs.map(|input| input.get_cell(lane));
            let read = |file: &Registers| {
                ranges.clone().map(|range| {
                    file.0[range].iter().rfold(0, |cell, &byte| cell << 8 | u64::from(byte))
                })
            };
            let predicate = op.mask.get_predicate(registers) >> lane & 1 != 0;
            let mut undefined = read(&shadow.bits);
            undefined[kernel.inputs..].fill(0);
            if kernel.traits.role == Role::Select {
                undefined[usize::from(predicate)] = 0;
            }
            let input_origin = (0..3)
                .find(|&nth| undefined[nth] != 0)
                .and_then(|nth| shadow.find(ranges[nth].clone()));
            origins[lane] =
                shadow.find_flag(op.mask.flags.into(), 1 << lane).or(input_origin).unwrap_or(0);
            results[lane] = if undecided >> lane & 1 != 0 {
                u64::MAX
            } else {
                self.spread(read(registers), undefined, predicate)
            };
        }
        for lane in lanes_in(marked).filter(|&lane| results[lane] != 0) {
            let Output { offset, stride, size, .. } = op.output;
            let start = usize::from(offset)
                + if kernel.traits.role == Role::Test {
                    lane / 8
                } else {
                    lane * usize::from(stride)
                };
            let len = if kernel.traits.role == Role::Test { 1 } else { size.into() };
            shadow.origins[start..start + len].fill(origins[lane]);
            if origins[lane] == 0 {
                shadow.unattributed.push(start..start + len);
            }
        }
        results
    }

    /// Tries each input with its undefined bits all clear and all set, and sees what changes.
    fn spread(&self, cells: [u64; 3], undefined: [u64; 3], predicate: bool) -> u64 {
        let Self { op, kernel, .. } = *self;
        let unknown = |nth: usize| {
            undefined[nth] != 0 && undefined[nth].count_ones() == 8 * u32::from(op.inputs[nth].size)
        };
        if kernel.traits.shadow_rule == ShadowRule::Whole && (0..3).any(unknown) {
            return u64::MAX;
        }
        let corner = |set: usize| {
            let cell = |nth: usize| {
                if set >> nth & 1 != 0 {
                    cells[nth] | undefined[nth]
                } else {
                    cells[nth] & !undefined[nth]
                }
            };
            kernel.evaluate(op, [cell(0), cell(1), cell(2)], predicate)
        };
        let varying = (0..3).fold(0, |set, nth| set | usize::from(undefined[nth] != 0) << nth);
        let base = corner(0);
        let changed = (1..8)
            .filter(|set| set & !varying == 0)
            .fold(0, |changed, set| changed | corner(set) ^ base);
        match kernel.traits.shadow_rule {
            ShadowRule::Bitwise => changed,
            ShadowRule::Carry => changed | changed.wrapping_neg(),
            ShadowRule::Whole if changed != 0 => u64::MAX,
            ShadowRule::Whole => 0,
        }
    }
}
