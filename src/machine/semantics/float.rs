//! What each floating-point opcode computes, in single or double precision.

use super::approximate::{Scalars, SingleLanes};
use super::integer::holds;
use super::kernel::{FLOAT, Kernel, Role};
use super::rounding::{Mode, Real, Rounding};
use crate::isa::Type;
use crate::machine::ir::Opcode;
use crate::machine::ir::outcome::{EQUAL, GREATER, LESS, UNORDERED};

/// A kernel for `Type::F` or `Type::Df`, whose inputs are flushed as the mode says.
macro_rules! real {
    ($ty:expr, $traits:expr, |$context:ident $(, $x:ident)+| $body:expr) => {
        match $ty {
            Type::Df => real!(@ u64, f64, $traits, |$context $(, $x)+| $body),
            _ => real!(@ u32, f32, $traits, |$context $(, $x)+| $body),
        }
    };
    (@ $bits:ty, $real:ty, $traits:expr, |$context:ident $(, $x:ident)+| $body:expr) => {
        kernel!($bits, $traits, |$context $(, $x: $real)+| {
            $(let $x = $x.flushed($context.mode);)+
            $body
        })
    };
}

/// The same, for a result of the same type.
macro_rules! arithmetic {
    ($ty:expr, $traits:expr, |$rounding:pat_param $(, $x:ident)+| $body:expr) => {
        real!($ty, $traits, |context $(, $x)+| {
            let $rounding = context.mode.rounding;
            $body.finished(context.mode)
        })
    };
}

/// A square root. Given a bare one, the host's compiler drops our choice of NaN for its own.
macro_rules! root {
    ($x:expr) => {
        if $x < 0.0 { Real::NAN } else { $x.abs().sqrt().copysign($x) }
    };
}

/// A single-precision function that hardware approximates.
macro_rules! approximate {
    ($traits:expr, $function:expr) => {
        real!(@ u32, f32, $traits, |context, a| $function(a).finished(context.mode))
    };
}

/// The kernel of `opcode`, unless it has no floating-point form.
pub fn get_kernel(opcode: Opcode, ty: Type) -> Option<&'static Kernel> {
    use Opcode::*;
    Some(match opcode {
        Add => arithmetic!(ty, FLOAT, |rounding, a, b| a.fused(1.0, b, a + b, rounding)),
        Multiply => arithmetic!(ty, FLOAT, |rounding, a, b| {
            let product = a * b;
            a.fused(b, if product.is_sign_negative() { -0.0 } else { 0.0 }, product, rounding)
        }),
        MultiplyAdd => {
            arithmetic!(ty, FLOAT, |rounding, a, b, c| b.fused(c, a, b.mul_add(c, a), rounding))
        }
        Floor => arithmetic!(ty, FLOAT, |_, a| a.floor()),
        Ceiling => arithmetic!(ty, FLOAT, |_, a| a.ceil()),
        Truncate => arithmetic!(ty, FLOAT, |_, a| a.trunc()),
        RoundToEven => arithmetic!(ty, FLOAT, |_, a| a.round_ties_even()),
        Fraction => arithmetic!(ty, FLOAT.rare(), |rounding, a| {
            a.fused(1.0, -a.floor(), a - a.floor(), rounding)
        }),
        Minimum => arithmetic!(ty, FLOAT, |_, a, b| a.least(b)),
        Maximum => arithmetic!(ty, FLOAT, |_, a, b| -(-a).least(-b)),
        Saturate => real!(ty, FLOAT, |context, a| if a > 0.0 { a.least(1.0) } else { 0.0 }),
        Reciprocal => arithmetic!(ty, FLOAT, |_, a| 1.0 / a),
        SquareRoot => arithmetic!(ty, FLOAT, |_, a| root!(a)),
        Compare => compare(ty, Role::Map),
        Test => compare(ty, Role::Test),
        FavourNumber => favour_number(ty),
        _ if ty == Type::Df => return None,
        MultiplyAddHalves => kernel!(u32, FLOAT, |context, a: f32, b: f32, c: f32| {
            // The mode decides only the sign of a zero, which is exact.
            let nearest = b.mul_add(c, a);
            let rounding = if nearest == 0.0 { context.mode.rounding } else { Rounding::Odd };
            b.fused(c, a, nearest, rounding).finished(context.mode)
        }),
        ReciprocalSquareRoot => approximate!(FLOAT, |a| Scalars.reciprocal_square_root(a)),
        Exp2 => approximate!(FLOAT, |a| Scalars.exp2(a)),
        Log2 => approximate!(FLOAT, |a| Scalars.log2(a)),
        Tanh => approximate!(FLOAT, |a| Scalars.tanh(a)),
        Sigmoid => approximate!(FLOAT, |a| Scalars.sigmoid(a)),
        Sine => approximate!(FLOAT.rare(), libm::sinf),
        Cosine => approximate!(FLOAT.rare(), libm::cosf),
        _ => return None,
    })
}

/// Whether one of the parameter's outcomes holds.
fn compare(ty: Type, role: Role) -> &'static Kernel {
    macro_rules! compare {
        ($traits:expr) => {
            real!(ty, $traits, |context, a, b| {
                let is = |outcome| holds(context, outcome);
                let unordered = a.is_nan() | b.is_nan();
                (a < b) & is(LESS)
                    | (a == b) & is(EQUAL)
                    | (a > b) & is(GREATER)
                    | unordered & is(UNORDERED)
            })
        };
    }
    if role == Role::Test { compare!(FLOAT.role(Role::Test)) } else { compare!(FLOAT) }
}

/// `cmpn`: the result of `cmp`, as all ones or zero, changed where the second source is a NaN.
fn favour_number(ty: Type) -> &'static Kernel {
    macro_rules! favour {
        ($bits:ty, $real:ty) => {
            kernel!($bits, FLOAT.rare(), |context, compared: bool, b: $real| {
                if b.is_nan() { !holds(context, UNORDERED) } else { compared }
            })
        };
    }
    if ty == Type::Df { favour!(u64, f64) } else { favour!(u32, f32) }
}

/// Rounds as conversion to an integer does.
#[inline(always)]
pub fn to_integral(value: f64, mode: Mode) -> f64 {
    use Rounding::*;
    match mode.rounding {
        Nearest if mode.rounds_to_integer => value.round_ties_even(),
        Up if mode.rounds_to_integer => value.ceil(),
        Down if mode.rounds_to_integer => value.floor(),
        _ => value.trunc(),
    }
}
