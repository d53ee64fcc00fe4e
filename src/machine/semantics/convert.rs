//! What each conversion computes.

use super::float::to_integral;
use super::kernel::{FLOAT, Kernel, Traits};
use super::rounding::{Mode, Narrow, Real, Rounding};
use crate::isa::Type;

/// The kernel of a conversion to `to`, as [`Opcode::Convert`](crate::machine::ir::Opcode) describes.
pub fn get_kernel(from: Type, to: Type, parameter: u32) -> &'static Kernel {
    macro_rules! from {
        ($bits:ty, $integer:ty => $real:ty, $traits:expr) => {
            kernel!($bits, $traits, |context, a: $integer| {
                let rounding =
                    if context.parameter != 0 { Rounding::Odd } else { context.mode.rounding };
                let nearest = a as $real;
                let excess = || (i128::from(a) - nearest as i128) as f64;
                if rounding == Rounding::Nearest {
                    nearest
                } else {
                    nearest.rerounded(rounding, excess())
                }
            })
        };
    }
    match (from, to) {
        (Type::D | Type::Ud, Type::Df) => kernel!(u64, FLOAT, |_, a: i64| a as f64),
        (Type::D | Type::Ud, _) => dword_to_single(from),
        (Type::Uq, Type::Df) => from!(u64, u64 => f64, FLOAT.rare()),
        (Type::Uq, _) => from!(u64, u64 => f32, FLOAT.rare()),
        (Type::Q, Type::Df) => from!(u64, i64 => f64, FLOAT.rare()),
        (Type::Q, _) => from!(u64, i64 => f32, FLOAT.rare()),
        _ if !to.is_float() => to_integer(from, to),
        (Type::Df, _) if parameter != 0 => {
            kernel!(u64, FLOAT, |context, a: f64| to_single(a.flushed(context.mode), Rounding::Odd))
        }
        (Type::Df, _) => kernel!(u64, FLOAT, |context, a: f64| {
            to_single(a.flushed(context.mode), context.mode.rounding).finished(context.mode)
        }),
        (_, Type::Df) => kernel!(u64, FLOAT, |context, a: f32| {
            f64::from(a.flushed(context.mode)).finished(context.mode)
        }),
        (Type::Hf, _) if parameter != 0 => {
            kernel!(u32, FLOAT.rare(), |context, a: u32| Narrow::HF.widen(a, context.mode.usual()))
        }
        (_, Type::Hf) if parameter != 0 => {
            kernel!(u32, FLOAT.rare(), |context, a: f32| Narrow::HF.narrow(a, context.mode.usual()))
        }
        (Type::F, narrow) => narrowing(narrow),
        (narrow, _) => widening(narrow),
    }
}

fn dword_to_single(ty: Type) -> &'static Kernel {
    macro_rules! from {
        ($integer:ty) => {
            kernel!(u32, FLOAT, |context, a: $integer| {
                (a as f32).rerounded(context.mode.rounding, f64::from(a) - f64::from(a as f32))
            })
        };
    }
    if ty == Type::D { from!(i32) } else { from!(u32) }
}

/// From `F` or `Df`. An integer of up to 32 bits has its limits as two more inputs.
fn to_integer(real: Type, integer: Type) -> &'static Kernel {
    macro_rules! to {
        ($bits:ty, $real:ty) => {
            match integer {
                Type::Q => kernel!(u64, FLOAT.rare(), |context, a: $real| {
                    to_integral(a.flushed(context.mode).into(), context.mode) as i64
                }),
                Type::Uq => kernel!(u64, FLOAT.rare(), |context, a: $real| {
                    to_integral(a.flushed(context.mode).into(), context.mode) as u64
                }),
                _ => kernel!($bits, FLOAT, |context, a: $real, least: i32, most: u32| {
                    let whole = to_integral(a.flushed(context.mode).into(), context.mode);
                    let whole = if whole < f64::from(least) { least.into() } else { whole };
                    let whole = if whole > f64::from(most) { most.into() } else { whole };
                    // The sum's low bits are the integer: a conversion that vectorises.
                    if a.is_nan() { 0 } else { (whole + (3u64 << 51) as f64).to_bits() }
                }),
            }
        };
    }
    if real == Type::Df { to!(u64, f64) } else { to!(u32, f32) }
}

#[inline(always)]
fn to_single(value: f64, rounding: Rounding) -> f32 {
    (value as f32).rerounded(rounding, value - f64::from(value as f32))
}

/// Saturation to an 8-bit float: an infinity or a NaN is unchanged.
pub fn clamp_finite() -> &'static Kernel {
    kernel!(u32, FLOAT.rare(), |context, a: f32| {
        let max_normal = f32::from_bits(context.parameter);
        if a.is_finite() { a.clamp(-max_normal, max_normal) } else { a }
    })
}

/// Rounds to nearest even whatever the `mode`, and flushes a denormal to a zero of the same sign.
fn round_to_tf32(value: f32, mode: Mode) -> u32 {
    let flushed = if value.is_subnormal() { 0f32.copysign(value) } else { value };
    Narrow::TF32.narrow(flushed, mode.usual()) << 13
}

fn narrowing(ty: Type) -> &'static Kernel {
    const RARE: Traits = FLOAT.rare();
    match ty {
        Type::Hf => kernel!(u32, FLOAT, |context, a: f32| Narrow::HF.narrow(a, context.mode)),
        Type::Bf => kernel!(u32, FLOAT, |context, a: f32| Narrow::BF.narrow(a, context.mode)),
        Type::Bf8 => {
            kernel!(u32, RARE, |context, a: f32| Narrow::BF8.narrow(a, context.mode.usual()))
        }
        Type::Hf8 => {
            kernel!(u32, RARE, |context, a: f32| Narrow::HF8.narrow(a, context.mode.usual()))
        }
        _ => kernel!(u32, RARE, |context, a: f32| round_to_tf32(a, context.mode)),
    }
}

fn widening(ty: Type) -> &'static Kernel {
    macro_rules! widen {
        ($format:ident, $traits:expr) => {
            kernel!(u32, $traits, |context, a: u32| Narrow::$format.widen(a, context.mode))
        };
    }
    match ty {
        Type::Hf => widen!(HF, FLOAT),
        Type::Bf => widen!(BF, FLOAT),
        Type::Bf8 => widen!(BF8, FLOAT.rare()),
        _ => widen!(HF8, FLOAT.rare()),
    }
}

/// `srnd`, from `F` to `Hf` or from `Hf` to an 8-bit float: adds random low bits, then truncates.
/// A nonzero parameter saturates an 8-bit result to the largest normal.
pub fn stochastic(from: Type) -> &'static Kernel {
    match from {
        Type::Hf => kernel!(u32, FLOAT.rare(), |context, a: u32, random: u32| match a & 0x7fff {
            0x7c01.. => a >> 8 | 2,
            0x7c00 => a >> 8,
            0x7b00.. if context.parameter != 0 => a >> 8,
            _ => (a + (random & 0xff)) >> 8,
        }),
        _ => kernel!(u32, FLOAT.rare(), |context, a: f32, random: u32| {
            let mut mode: Mode = context.mode.usual();
            let noisy = f32::from_bits(a.to_bits().wrapping_add(if a.is_finite() {
                random & 0x1fff
            } else {
                0
            }));
            if noisy.abs() < 65536.0 {
                mode.rounding = Rounding::Zero;
            }
            Narrow::HF.narrow(noisy, mode)
        }),
    }
}

/// Half of `dnscl`, as [`Opcode::Downscale`](crate::machine::ir::Opcode) describes.
pub fn downscale(from: Type, to: Type) -> &'static Kernel {
    macro_rules! downscale {
        ($format:ident, $narrow:ident) => {
            kernel!(u32, FLOAT, |context, a: u32| {
                let convert = |bits| $narrow(Narrow::$format.widen(bits, context.mode.usual()));
                convert(a & 0xffff) | convert(a >> 16) << context.parameter
            })
        };
    }
    match (from, to.is_signed()) {
        (Type::Hf, false) => downscale!(HF, round_to_e2m1),
        (Type::Hf, true) => downscale!(HF, round_to_int4),
        (_, false) => downscale!(BF, round_to_e2m1),
        (_, true) => downscale!(BF, round_to_int4),
    }
}

/// To nearest even, with saturation. A NaN gives 6, since the format has none.
#[inline(always)]
fn round_to_e2m1(value: f32) -> u32 {
    // The format's step is 0.5 up to 2, 1 up to 4, and then 2.
    let code = match value.abs().min(6.0) {
        magnitude @ ..2.0 => (2.0 * magnitude).round_ties_even(),
        magnitude @ ..4.0 => magnitude.round_ties_even() + 2.0,
        magnitude => (0.5 * magnitude).round_ties_even() + 4.0,
    };
    u32::from(value.is_sign_negative()) << 3 | code as u32
}

/// To nearest even, with saturation. A NaN gives 0, as in other conversions to integers.
#[inline(always)]
fn round_to_int4(value: f32) -> u32 {
    (value.round_ties_even().clamp(-8.0, 7.0) as i32).cast_unsigned() & 15
}
