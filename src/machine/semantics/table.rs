//! From an operation to its definition and its handler.

use super::kernel::{Handler, Kernel};
use super::region::get_copier;
use super::{convert, float, integer, math_macro};
use crate::host::Simd;
use crate::isa::Type;
use crate::machine::ir::{Computation, Op, OpKind, Opcode};
use crate::machine::registers::Registers;

/// The definition of `computation`, unless its opcode does not exist at its type.
pub fn get_kernel(computation: Computation) -> Option<&'static Kernel> {
    let Computation { opcode, ty, parameter } = computation;
    match opcode {
        Opcode::Convert(from) => Some(convert::get_kernel(from, ty, parameter)),
        Opcode::RoundStochastically(from) => Some(convert::stochastic(from)),
        Opcode::Downscale(from) => Some(convert::downscale(from, ty)),
        Opcode::ClampFinite => Some(convert::clamp_finite()),
        Opcode::Copy | Opcode::Select | Opcode::SelectByMask => integer::get_kernel(opcode, ty),
        _ if matches!(ty, Type::F | Type::Df) => {
            math_macro::get_kernel(opcode, ty).or_else(|| float::get_kernel(opcode, ty))
        }
        _ => integer::get_kernel(opcode, ty),
    }
}

impl Handler {
    pub fn new(op: Op, simd: Simd) -> Self {
        let (function, kernel, parameter) = match op.kind {
            OpKind::Lanewise(computation) => {
                let kernel =
                    get_kernel(computation).expect("every lowered computation has a kernel");
                (
                    kernel.handler(simd, op.mask.all.count_ones() as u8),
                    Some(kernel),
                    computation.parameter,
                )
            }
            OpKind::Gather(access) | OpKind::Scatter(access) => (get_copier(access.size), None, 0),
        };
        Self { function, simd, parameter, kernel, op }
    }
}

#[inline(never)]
pub fn run_handlers(handlers: &[Handler], registers: &mut Registers) {
    handlers.iter().for_each(|handler| handler.run(registers));
}
