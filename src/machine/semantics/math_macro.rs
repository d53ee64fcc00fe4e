//! `math.invm`, `math.rsqtm` and `madm`. An operand with an `mme` register has an extended exponent
//! range: its value is its element times 2 to the power of the channel's 16 bits in that register.

use std::marker::PhantomData;

use super::kernel::{FLOAT, Handler, Kernel, Lane};
use super::operand::{Bits, lanes};
use super::rounding::{Mode, Real, Rounding, excess};
use crate::arch::REGISTER_BYTES;
use crate::host::{Body, Simd, Specialised};
use crate::isa::Type;
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Opcode, Output};
use crate::machine::registers::{CONTROL, MATH_MACRO, Registers};

/// `significand * 2^exponent`.
#[derive(Clone, Copy)]
struct Scaled {
    significand: f64,
    exponent: i32,
}

impl Scaled {
    /// Normalises a finite, nonzero `value` to a significand in 0.5..1.
    fn new(value: f64, exponent: i32) -> Self {
        let (significand, own_exponent) = libm::frexp(value);
        Self { significand, exponent: exponent + own_exponent }
    }
}

/// A result rounded to the nearest `f64` significand, and a value with the sign of the exact result
/// minus that one.
type Unrounded = (Scaled, f64);

/// `f32` or `f64`.
trait Element: Real + Lane + Into<f64> + Default + 'static {
    type Bits: Bits;
    const MIN_NORMAL: f64;
    fn round_from(value: f64) -> Self;
    fn multiply_add(self, factor: Self, addend: Self) -> Self;
}

macro_rules! element {
    ($($ty:ty: $bits:ty),+) => {$(
        impl Element for $ty {
            type Bits = $bits;
            const MIN_NORMAL: f64 = <$ty>::MIN_POSITIVE as f64;

            #[inline(always)]
            fn round_from(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn multiply_add(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )+};
}
element!(f32: u32, f64: u64);

/// Whether `value` is a zero, an infinity or a NaN.
#[inline(always)]
fn is_special(value: f64) -> bool {
    !(value.abs() > 0.0 && value.abs() < f64::INFINITY)
}

/// The early-out flag of `math.invm`: the quotient is a zero, an infinity or a NaN.
#[inline(always)]
fn is_quotient_special(dividend: f64, divisor: f64) -> bool {
    is_special(dividend) | is_special(divisor)
}

/// The early-out flag of `math.rsqtm`: the square root is a zero, an infinity or a NaN.
#[inline(always)]
fn is_root_special(radicand: f64) -> bool {
    is_special(radicand) | (radicand < 0.0)
}

/// The low bits of an `f64` that the seed of a root rounds away.
pub const DROPPED_BITS: u32 = 53 - 32;

/// The reciprocal square root to 32 bits. With all 53, Intel's `f64` sequence would misround the
/// roots that lie closest to a rounding boundary.
#[inline(always)]
fn seed_root(radicand: f64) -> f64 {
    let bits = (1.0 / radicand.sqrt()).to_bits().wrapping_add(1 << (DROPPED_BITS - 1));
    f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS)
}

/// One of the three instructions.
trait Semantics: 'static {
    const INPUTS: usize;
    /// The result rounded to nearest, if no exponent is extended. It is used only if it is normal.
    fn compute_in_range<T: Element>(sources: [T; 3]) -> T;
    /// The result for any sources.
    fn compute(sources: [Scaled; 3], rounding: Rounding) -> Unrounded;
}

/// `math.invm`: the reciprocal of the divisor, or the quotient itself on an early out.
struct ReciprocalSeed;

impl Semantics for ReciprocalSeed {
    const INPUTS: usize = 2;

    #[inline(always)]
    fn compute_in_range<T: Element>([a, b, _]: [T; 3]) -> T {
        T::round_from(if is_special(a.into()) { 0.0 } else { 1.0 / b.into() })
    }

    fn compute([a, b, _]: [Scaled; 3], _: Rounding) -> Unrounded {
        let early_out = is_quotient_special(a.significand, b.significand);
        let dividend = if early_out { a.significand } else { 1.0 };
        (Scaled::new(dividend / b.significand, -b.exponent), 0.0)
    }
}

/// `math.rsqtm`: the reciprocal square root, or the square root itself on an early out.
struct RootSeed;

impl Semantics for RootSeed {
    const INPUTS: usize = 1;

    #[inline(always)]
    fn compute_in_range<T: Element>([a, ..]: [T; 3]) -> T {
        T::round_from(if is_root_special(a.into()) { 0.0 } else { seed_root(a.into()) })
    }

    fn compute([a, ..]: [Scaled; 3], _: Rounding) -> Unrounded {
        let radicand = libm::ldexp(a.significand, a.exponent & 1);
        let seed = match is_root_special(radicand) {
            true if radicand < 0.0 => f64::NAN,
            true => radicand,
            false => seed_root(radicand),
        };
        (Scaled::new(seed, -(a.exponent >> 1)), 0.0)
    }
}

/// `madm`: `a + b * c`, fused.
struct MultiplyAdd;

impl Semantics for MultiplyAdd {
    const INPUTS: usize = 3;

    #[inline(always)]
    fn compute_in_range<T: Element>([a, b, c]: [T; 3]) -> T {
        b.multiply_add(c, a)
    }

    fn compute([a, b, c]: [Scaled; 3], rounding: Rounding) -> Unrounded {
        // A term this far below the other affects only the direction of rounding.
        const MAX_SHIFT: i32 = 200;
        let product_exponent = b.exponent + c.exponent;
        let exponent = match (a.significand == 0.0, b.significand * c.significand == 0.0) {
            (true, _) => product_exponent,
            (_, true) => a.exponent,
            _ => a.exponent.max(product_exponent),
        };
        let align = |value, own: i32| libm::ldexp(value, (own - exponent).clamp(-MAX_SHIFT, 0));
        let (a, b, c) = (
            align(a.significand, a.exponent),
            align(b.significand, product_exponent),
            c.significand,
        );
        let nearest = b.mul_add(c, a);
        // The sign of an exact zero depends on the rounding mode.
        let sum = if nearest == 0.0 { b.fused(c, a, nearest, rounding) } else { nearest };
        (Scaled::new(sum, exponent), excess(b, c, a, nearest))
    }
}

/// Rounds once to `T`, with gradual underflow and overflow.
fn round_scaled<T: Element>((value, excess): Unrounded, rounding: Rounding) -> T {
    let Scaled { significand, exponent } = value;
    let nearest = T::round_from(libm::ldexp(significand, exponent));
    if is_special(significand) {
        return nearest;
    }
    let get_error = |rounded: T| significand - libm::ldexp(rounded.into(), -exponent);
    let error = get_error(nearest);
    let neighbour =
        nearest.rerounded(if error > 0.0 { Rounding::Up } else { Rounding::Down }, error);
    if error == 0.0 {
        nearest.rerounded(rounding, excess)
    } else if get_error(neighbour) == -error && excess != 0.0 && (excess > 0.0) == (error > 0.0) {
        // `significand` is a tie, but the exact result lies past it.
        neighbour.rerounded(rounding, -error)
    } else {
        nearest.rerounded(rounding, error)
    }
}

/// Rounds to the precision of `T` with an unbounded exponent. Returns the element and its exponent
/// extension, which is 0 if the value is a normal `T`.
fn round_extended<T: Element>((value, excess): Unrounded, rounding: Rounding) -> (T, i16) {
    let significand: T = round_scaled((Scaled { exponent: 0, ..value }, excess), rounding);
    let element = T::round_from(libm::ldexp(significand.into(), value.exponent));
    if is_special(significand.into()) || is_in_range(element) {
        (element, 0)
    } else {
        (significand, value.exponent.clamp(i16::MIN.into(), i16::MAX.into()) as i16)
    }
}

/// Whether `value` can have neither underflowed nor overflowed.
#[inline(always)]
fn is_in_range<T: Element>(value: T) -> bool {
    let magnitude = value.into().abs();
    (magnitude > T::MIN_NORMAL) & (magnitude < f64::INFINITY)
}

/// An operation's parameter: 4 bits for the `mme` register of the destination and of each source,
/// where 8 is none, and above them the channel of lane 0.
#[derive(Clone, Copy)]
pub struct Extensions(pub u32);

impl Extensions {
    pub fn new(registers: [Option<u8>; 4], channel: u8) -> Self {
        let get_code = |register: Option<u8>| u32::from(register.unwrap_or(8));
        Self(registers.into_iter().rfold(channel.into(), |bits, mme| bits << 4 | get_code(mme)))
    }

    /// The offset of the exponent extensions of `operand`, where 0 is the destination.
    #[inline(always)]
    pub fn get_offset(self, operand: usize) -> Option<usize> {
        let (register, channel) = (self.0 as usize >> (4 * operand) & 15, self.0 as usize >> 16);
        (register < 8).then_some(MATH_MACRO + register * REGISTER_BYTES + 2 * channel)
    }
}

struct MacroBody<S, T>(PhantomData<(S, T)>);

impl<S: Semantics, T: Element> Body<Handler, Registers> for MacroBody<S, T> {
    #[inline(always)]
    fn run(op: &Handler, registers: &mut Registers) {
        let (mode, enabled) =
            (Mode::new(registers.read(CONTROL)), op.mask.get_enabled_lanes(registers));
        let extensions = Extensions(op.parameter);
        let (mut elements, mut exponents) = ([[T::default(); 16]; 3], [[0i16; 16]; 3]);
        for source in 0..S::INPUTS {
            let bits: [T::Bits; 16] = op.inputs[source].load(registers);
            elements[source] = lanes(|i| T::from_lane(bits[i].into()).flushed(mode));
            if let Some(offset) = extensions.get_offset(1 + source) {
                exponents[source] = registers.read(offset);
            }
        }
        let [a, b, c] = &elements;
        let mut results: [T; 16] = lanes(
            #[inline(always)]
            |i| S::compute_in_range([a[i], b[i], c[i]]),
        );
        let mut result_exponents = [0i16; 16];
        // Only `madm` rounds by the mode.
        let rounding = if S::INPUTS == 3 { mode.rounding } else { Rounding::Nearest };
        let destination = extensions.get_offset(0);
        for lane in lanes_in(enabled & 0xffff) {
            let is_extended = exponents[0][lane] | exponents[1][lane] | exponents[2][lane] != 0;
            if is_extended || rounding != Rounding::Nearest || !is_in_range(results[lane]) {
                let get_source = |nth: usize| {
                    Scaled::new(elements[nth][lane].into(), exponents[nth][lane].into())
                };
                let result = S::compute([0, 1, 2].map(get_source), rounding);
                let (element, exponent) = match destination {
                    Some(_) => round_extended::<T>(result, rounding),
                    None => (round_scaled(result, rounding), 0),
                };
                (results[lane], result_exponents[lane]) = (element.finished(mode), exponent);
            }
        }
        let bits: [T::Bits; 16] = lanes(|i| Bits::truncate(results[i].into_lane()));
        op.output.store(registers, bits, enabled);
        if let Some(offset) = destination {
            let output = Output { offset: offset as u16, stride: 2, size: 2, is_plain: true };
            output.store(registers, result_exponents.map(i16::cast_unsigned), enabled);
        }
    }
}

fn get_handler<S: Semantics, T: Element>(simd: Simd, _: bool) -> Specialised<Handler, Registers> {
    Specialised::new::<MacroBody<S, T>>(simd)
}

/// The analyses see a lanewise operation on the elements; only the handler accesses `mme` registers.
fn get_macro_kernel<S: Semantics>(ty: Type) -> &'static Kernel {
    match ty {
        Type::Df => &const { Kernel::opaque::<u64>(S::INPUTS, get_handler::<S, f64>) },
        _ => &const { Kernel::opaque::<u32>(S::INPUTS, get_handler::<S, f32>) },
    }
}

/// The kernel that gives the early-out flag of `math.invm` or `math.rsqtm`, as all ones or zero.
fn get_early_out_kernel(opcode: Opcode, ty: Type) -> &'static Kernel {
    macro_rules! early_out {
        ($bits:ty, $real:ty) => {
            match opcode {
                Opcode::IsQuotientSpecial => {
                    kernel!($bits, FLOAT, |context, a: $real, b: $real| {
                        let mode = context.mode;
                        is_quotient_special(a.flushed(mode).into(), b.flushed(mode).into())
                    })
                }
                _ => kernel!($bits, FLOAT, |context, a: $real| {
                    is_root_special(a.flushed(context.mode).into())
                }),
            }
        };
    }
    if ty == Type::Df { early_out!(u64, f64) } else { early_out!(u32, f32) }
}

/// The kernel of `opcode`, if it is a math macro or gives the flags of one.
pub fn get_kernel(opcode: Opcode, ty: Type) -> Option<&'static Kernel> {
    Some(match opcode {
        Opcode::ReciprocalSeed => get_macro_kernel::<ReciprocalSeed>(ty),
        Opcode::RootSeed => get_macro_kernel::<RootSeed>(ty),
        Opcode::MultiplyAddExtended => get_macro_kernel::<MultiplyAdd>(ty),
        Opcode::IsQuotientSpecial | Opcode::IsRootSpecial => get_early_out_kernel(opcode, ty),
        _ => return None,
    })
}
