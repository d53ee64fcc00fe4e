//! Floating point. LLVM's software floats are the reference where the host has no such mode or type.

use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use xesim::Arch;

use crate::lanes::{Value, binary, flag_of, ternary, ternary_on, unary};

/// A host float, and its twin in software.
pub trait Soft: Value {
    type Twin: Float;
    fn soft(self) -> Self::Twin;
    fn host(twin: Self::Twin) -> Self;
}

macro_rules! soft {
    ($($ty:ty = $twin:ty),+) => {$(
        impl Soft for $ty {
            type Twin = $twin;

            fn soft(self) -> $twin {
                <$twin>::from_bits(self.to_bits().into())
            }

            fn host(twin: $twin) -> Self {
                Self::from_bits(twin.to_bits() as _)
            }
        }
    )+};
}
soft!(f16 = Half, bf16 = BFloat, f32 = Single, f64 = Double);

pub fn convert<A: FloatConvert<B>, B: Float>(a: A, round: Round) -> B {
    a.convert_r(round, &mut false).value
}

/// `text` after `cr0` is set to `bits`.
fn in_mode(bits: u32, text: &str) -> String {
    format!("(W) mov (1|M0) cr0.0<1>:ud {bits:#x}:ud\n{text}")
}

/// `text` in each rounding mode, with denormals.
pub fn roundings(text: &str) -> impl Iterator<Item = (String, Round)> {
    let rounds =
        [Round::NearestTiesToEven, Round::TowardPositive, Round::TowardNegative, Round::TowardZero];
    (0..).zip(rounds).map(|(bits, round)| (in_mode(0x4c0 | bits << 4, text), round))
}

fn arithmetic<T: Soft>() {
    for (text, round) in roundings("add (16|M0) {d} {a} {b}") {
        binary(&text, |a: T, b: T| T::host(a.soft().add_r(b.soft(), round).value));
    }
    for (text, round) in roundings("mul (16|M0) {d} {a} {b}") {
        binary(&text, |a: T, b: T| T::host(a.soft().mul_r(b.soft(), round).value));
    }
    for (text, round) in roundings("mad (16|M0) {d} {a} {b} {c}") {
        ternary(&text, |a: T, b: T, c: T| {
            T::host(b.soft().mul_add_r(c.soft(), a.soft(), round).value)
        });
    }
}

#[test]
fn halves_round_in_every_mode() {
    arithmetic::<f16>();
}

#[test]
fn singles_round_in_every_mode() {
    arithmetic::<f32>();
}

#[test]
fn doubles_round_in_every_mode() {
    arithmetic::<f64>();
}

const MOV: &str = "mov (16|M0) {d} {a}";

#[test]
fn narrowing_rounds_once() {
    for (text, round) in roundings(MOV) {
        unary(&text, |a: f32| f16::host(convert(a.soft(), round)));
        unary(&text, |a: f32| bf16::host(convert(a.soft(), round)));
        unary(&text, |a: f64| f32::host(convert(a.soft(), round)));
        unary(&text, |a: f64| f16::host(convert(a.soft(), round)));
    }
}

#[test]
fn integers_round_to_floats() {
    for (text, round) in roundings(MOV) {
        unary(&text, |a: i32| f32::host(Float::from_i128_r(a.into(), round).value));
        unary(&text, |a: u64| f32::host(Float::from_i128_r(a.into(), round).value));
        unary(&text, |a: i64| f64::host(Float::from_i128_r(a.into(), round).value));
        unary(&text, |a: u32| f16::host(Float::from_i128_r(a.into(), round).value));
    }
}

#[test]
fn floats_saturate_as_integers() {
    unary(MOV, |a: f32| a as i32);
    unary(MOV, |a: f32| a as u8);
    unary(MOV, |a: f64| a as u64);
    unary(MOV, |a: f16| a.to_f32() as i16);
    unary(&in_mode(0x14c0, MOV), |a: f32| a.round_ties_even() as i32);
    unary(&in_mode(0x14d0, MOV), |a: f32| a.ceil() as u32);
    unary(&in_mode(0x14e0, MOV), |a: f64| a.floor() as i64);
}

#[test]
fn narrow_formats() {
    const NEAREST: Round = Round::NearestTiesToEven;
    unary(MOV, f16::to_f32);
    unary(MOV, bf16::to_f32);
    let to_bf8 = |a: f16| {
        if a.is_nan() { 0x7e } else { convert::<_, Float8E5M2>(a.soft(), NEAREST).to_bits() as u8 }
    };
    unary("mov (16|M0) r16.0<1>:bf8 {a}", to_bf8);
    unary("mov (16|M0) {d} r10.0<1;1,0>:bf8", |a: u8| f16::from_bits(u16::from(a) << 8));
    ternary_on(Arch::Ptl, "mov (16|M0) {d} r10.0<1;1,0>:hf8", |a: u8, _: u8, _: u8| {
        f16::host(convert(Float8E4M3FN::from_bits(a.into()), NEAREST))
    });
    unary("mov (16|M0) r16.0<1>:tf32 {a}", |a: f32| {
        let rounded = a.to_bits().wrapping_add(0xfff + (a.to_bits() >> 13 & 1)) & !0x1fff;
        if a.is_normal() {
            f32::from_bits(rounded)
        } else if a.is_subnormal() {
            a * 0.0
        } else {
            a
        }
    });
    ternary("mad (16|M0) {d} {a} {b} {c}", |a: f32, b: bf16, c: f32| b.to_f32().mul_add(c, a));
}

#[test]
fn stochastic_rounding_adds_its_noise_and_truncates() {
    let text = "and (16|M0) r10.0<1>:uw {a} 0xBFFF:uw\n srnd (16|M0) r16.0<1>:bf8 r10.0<1;1,0>:hf r12.0<1;1,0>:hf";
    binary(text, |a: u16, noise: u16| (((a & 0xbfff) + noise % 256) >> 8) as u8);
}

#[test]
fn each_type_has_its_own_denormal_mode() {
    fn flushed<T: Soft>(value: T::Twin) -> T::Twin {
        if value.is_denormal() { T::Twin::ZERO.copy_sign(value) } else { value }
    }
    fn flushes<T: Soft>(bit: u32) {
        let mul = "mul (16|M0) {d} {a} {b}";
        binary(&in_mode(0x4c0 ^ bit, mul), |a: T, b: T| {
            T::host(flushed::<T>((flushed::<T>(a.soft()) * flushed::<T>(b.soft())).value))
        });
        binary(&in_mode(bit, mul), |a: T, b: T| T::host((a.soft() * b.soft()).value));
    }
    flushes::<f64>(1 << 6);
    flushes::<f32>(1 << 7);
    flushes::<f16>(1 << 10);
    unary(&in_mode(0, "mov (16|M0) r16.0<1>:f r10.0<1;1,0>:f"), |bits: u32| bits);
}

#[test]
fn whole_and_fractional_parts() {
    unary("rndu (16|M0) {d} {a}", f32::ceil);
    unary("rndd (16|M0) {d} {a}", f32::floor);
    unary("rndz (16|M0) {d} {a}", f32::trunc);
    unary("rnde (16|M0) {d} {a}", f32::round_ties_even);
    unary("frc (16|M0) {d} {a}", |a: f32| a - a.floor());
}

#[test]
fn saturation_and_modifiers() {
    binary(
        "add (16|M0) (sat){d} {a} {b}",
        |a: f32, b: f32| if a + b > 0.0 { (a + b).min(1.0) } else { 0.0 },
    );
    binary("mul (16|M0) {d} -(abs){a} -{b}", |a: f64, b: f64| a.abs() * b);
    let mac = "mov (16|M0) acc0.0<1>:f r14.0<1;1,0>:f\n mac (16|M0) {d} {a} {b}";
    ternary(mac, f32::mul_add);
}

#[test]
fn comparisons_and_nans() {
    let test = |opcode, condition| {
        flag_of(&format!("{opcode} (16|M0) ({condition})f0.0 null<1>:f {{a}} {{b}}"))
    };
    binary(&test("cmp", "ne"), |a: f32, b: f32| u16::from(a != b));
    binary(&test("cmp", "ge"), |a: f32, b: f32| u16::from(a >= b));
    binary(&test("cmp", "un"), |a: f32, b: f32| u16::from(a.is_nan() || b.is_nan()));
    binary(&test("cmpn", "lt"), |a: f32, b: f32| u16::from(a < b || b.is_nan()));
    binary("sel (16|M0) (lt)f0.0 {d} {a} {b}", |a: f32, b: f32| {
        if a == b && b.is_sign_negative() {
            b
        } else if a == b {
            a
        } else {
            a.min(b)
        }
    });
    ternary(
        "csel (16|M0) (lt)f0.0 {d} {a} {b} {c}",
        |a: f32, b: f32, c: f32| if c < 0.0 { a } else { b },
    );
}
