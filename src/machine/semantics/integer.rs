//! What each integer opcode computes. Sources arrive extended to the lanes of `ty`, which is
//! `D`, `Ud`, `Q` or `Uq`.

use super::kernel::{BITWISE, CARRY, Context, Kernel, Role, WHOLE};
use crate::isa::Type;
use crate::machine::ir::Opcode;
use crate::machine::ir::outcome::{EQUAL, GREATER, LESS};

/// A kernel whose low bits are the same for signed and unsigned lanes.
macro_rules! wrapping {
    ($ty:expr, $traits:expr, |$context:pat_param $(, $x:ident)+| $body:expr) => {
        match $ty.bytes() {
            8 => kernel!(u64, $traits, |$context $(, $x: u64)+| $body),
            _ => kernel!(u32, $traits, |$context $(, $x: u32)+| $body),
        }
    };
}

/// A kernel that needs its lanes' true values.
macro_rules! ordered {
    ($ty:expr, $traits:expr, |$context:pat_param $(, $x:ident)+| $body:expr) => {
        match $ty {
            Type::D => kernel!(u32, $traits, |$context $(, $x: i32)+| $body),
            Type::Ud => kernel!(u32, $traits, |$context $(, $x: u32)+| $body),
            Type::Q => kernel!(u64, $traits, |$context $(, $x: i64)+| $body),
            _ => kernel!(u64, $traits, |$context $(, $x: u64)+| $body),
        }
    };
}

/// The kernel of `opcode`, unless it has no integer form.
pub fn get_kernel(opcode: Opcode, ty: Type) -> Option<&'static Kernel> {
    use Opcode::*;
    Some(match opcode {
        And => wrapping!(ty, BITWISE, |_, a, b| a & b),
        Or => wrapping!(ty, BITWISE, |_, a, b| a | b),
        Xor => wrapping!(ty, BITWISE, |_, a, b| a ^ b),
        Ternary => kernel!(u32, BITWISE, |context, a: u32, b: u32, c: u32| {
            let row = |bit: u32| (context.parameter >> bit & 1).wrapping_neg();
            let pair = |bit| choose(a, row(bit + 1), row(bit));
            choose(c, choose(b, pair(6), pair(4)), choose(b, pair(2), pair(0)))
        }),
        Add => wrapping!(ty, CARRY, |_, a, b| a.wrapping_add(b)),
        Subtract => wrapping!(ty, CARRY.rare(), |_, a, b| a.wrapping_sub(b)),
        Add3 => wrapping!(ty, CARRY, |_, a, b, c| a.wrapping_add(b).wrapping_add(c)),
        Multiply => wrapping!(ty, CARRY, |_, a, b| a.wrapping_mul(b)),
        MultiplyAdd => wrapping!(ty, CARRY, |_, a, b, c| a.wrapping_add(b.wrapping_mul(c))),
        MultiplyAddUpper => {
            wrapping!(ty, CARRY, |_, sum, a, b| sum.wrapping_add(a.wrapping_mul(b & !0xffff)))
        }
        Average => {
            kernel!(u64, WHOLE.rare(), |_, a: i64, b: i64| a.wrapping_add(b).wrapping_add(1) >> 1)
        }
        Dot4 => kernel!(u64, WHOLE, |context, sum: i64, a: u32, b: u32| {
            let byte = |word: u32, i: u32, factor: u32| {
                let sign = (context.parameter >> factor & 1) as i32 * 0x80;
                ((word >> (8 * i) & 0xff) as i32 ^ sign) - sign
            };
            let product = |i| byte(a, i, 0) * byte(b, i, 1);
            sum.wrapping_add((product(0) + product(1) + product(2) + product(3)).into())
        }),
        ShiftLeft => {
            wrapping!(ty, BITWISE, |context, a, b| a.wrapping_shl(b as u32 & context.parameter))
        }
        ShiftRight => {
            ordered!(ty, BITWISE, |context, a, b| a.wrapping_shr(b as u32 & context.parameter))
        }
        RotateLeft => {
            kernel!(u64, BITWISE, |context, a: u64, b: u32| rotate(a, b, context.parameter))
        }
        RotateRight => kernel!(u64, BITWISE, |context, a: u64, b: u32| rotate(
            a,
            b.wrapping_neg(),
            context.parameter
        )),
        ExtractBits => ordered!(ty, BITWISE.rare(), |_, width, offset, value| {
            let (width, offset, bits) =
                (width as u32 & 31, offset as u32 & 31, 8 * size_of_val(&value) as u32);
            let above = bits.saturating_sub(width + offset);
            if width == 0 { 0 } else { value << above >> (above + offset) }
        }),
        BitMask => kernel!(u32, WHOLE.rare(), |_, width: u32, offset: u32| {
            ((1u32 << (width & 31)) - 1) << (offset & 31)
        }),
        InsertBits => kernel!(u32, BITWISE.rare(), |_, mask: u32, field: u32, base: u32| {
            choose(mask, field.wrapping_shl(mask.trailing_zeros()), base)
        }),
        ReverseBits => kernel!(u32, BITWISE.rare(), |_, a: u32| a.reverse_bits()),
        CountOnes => kernel!(u32, WHOLE.rare(), |_, a: u32| a.count_ones()),
        LeadingZeros => kernel!(u32, WHOLE.rare(), |_, a: u32| a.leading_zeros()),
        FirstLowBit => kernel!(u32, WHOLE.rare(), |_, a: u32| if a == 0 {
            u32::MAX
        } else {
            a.trailing_zeros()
        }),
        FirstHighBit => kernel!(u64, WHOLE.rare(), |_, a: i64| {
            let differing = (a ^ a >> 63) as u32;
            if differing == 0 { u32::MAX } else { differing.leading_zeros() }
        }),
        Copy => wrapping!(ty, BITWISE, |_, a| a),
        Select => wrapping!(ty, BITWISE.role(Role::Select), |context, a, b| if context.predicate {
            a
        } else {
            b
        }),
        SelectByMask => wrapping!(ty, BITWISE.rare(), |_, a, b, mask| a & mask | b & !mask),
        Magnitude => match ty.bytes() {
            8 => kernel!(u64, WHOLE.rare(), |_, a: i64| a.unsigned_abs()),
            _ => kernel!(u32, WHOLE, |_, a: i32| a.unsigned_abs()),
        },
        Minimum => ordered!(ty, WHOLE, |_, a, b| a.min(b)),
        Maximum => ordered!(ty, WHOLE, |_, a, b| a.max(b)),
        SaturatingAdd => kernel!(u64, WHOLE.rare(), |context, a: u64, b: u64| {
            let bit = |n: u32| context.parameter >> n & 1 != 0;
            let term = |bits: u64, n| {
                let value = if bit(n) { i128::from(bits as i64) } else { i128::from(bits) };
                if bit(n + 3) { -value } else { value }
            };
            let (least, most) =
                if bit(2) { (i64::MIN.into(), i64::MAX.into()) } else { (0, u64::MAX.into()) };
            (term(a, 0) + term(b, 1)).clamp(least, most) as u64
        }),
        UnpackFloat => kernel!(u32, WHOLE.rare(), |_, packed: u32, lane: u32| {
            let byte = packed >> (lane % 4 * 8);
            let magnitude = if byte & 0x7f == 0 { 0 } else { ((byte & 0x7f) << 19) + (124 << 23) };
            byte >> 7 << 31 | magnitude
        }),
        Unpack => kernel!(u32, WHOLE, |context, packed: u32, lane: u32| {
            (packed >> (lane % 8 * 4) & 0xf ^ context.parameter).wrapping_sub(context.parameter)
        }),
        LookUpByte => kernel!(u64, WHOLE, |context, indices: u32, low: u64, high: u64| {
            let index = indices >> context.parameter;
            (if index & 8 == 0 { low } else { high }) >> (index % 8 * 8)
        }),
        StepShiftRegisters => kernel!(u32, WHOLE, |context, seeds: u32, polynomials: u32| {
            let field = u32::MAX >> (32 - context.parameter);
            let outputs = seeds & (u32::MAX / field);
            (seeds ^ outputs) >> 1 ^ polynomials & (outputs * field)
        }),

        Borrow => kernel!(u32, WHOLE.rare(), |_, a: u32, b: u32| u32::from(a < b)),
        Carry => kernel!(u32, WHOLE, |_, a: u32, b: u32| u32::from(a > !b)),
        Compare => compare(ty, Role::Map),
        Test => compare(ty, Role::Test),
        _ => return None,
    })
}

#[inline(always)]
fn choose(mask: u32, ones: u32, zeros: u32) -> u32 {
    ones & mask | zeros & !mask
}

/// Rotates left within `last_bit + 1` bits.
#[inline(always)]
fn rotate(value: u64, count: u32, last_bit: u32) -> u64 {
    let rotated =
        value.wrapping_shl(count & last_bit) | value.wrapping_shr(count.wrapping_neg() & last_bit);
    rotated & u64::MAX >> (63 - (last_bit & 63))
}

#[inline(always)]
pub fn holds(context: Context, outcome: u32) -> bool {
    context.parameter & outcome != 0
}

/// Whether one of the parameter's outcomes holds.
fn compare(ty: Type, role: Role) -> &'static Kernel {
    macro_rules! compare {
        ($traits:expr) => {
            ordered!(ty, $traits, |context, a, b| {
                let is = |outcome| holds(context, outcome);
                (a < b) & is(LESS) | (a == b) & is(EQUAL) | (a > b) & is(GREATER)
            })
        };
    }
    if role == Role::Test { compare!(WHOLE.role(Role::Test)) } else { compare!(WHOLE) }
}
