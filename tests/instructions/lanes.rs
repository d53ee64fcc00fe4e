//! Holds a program to a host function, lane by lane, on every pair of edge values and on random ones.

use std::fmt::Debug;

use half::{bf16, f16};
use xesim::Arch;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::program::{File, Program};

const SAMPLES: usize = 2048;

pub trait Value: Copy + Debug + FromBytes + IntoBytes + Immutable {
    /// As assembly spells it.
    const TYPE: &str;
    fn edges() -> Vec<Self>;
    fn is_any_nan(self) -> bool;
}

macro_rules! integers {
    ($($ty:ty = $name:literal),+) => {$(
        impl Value for $ty {
            const TYPE: &str = $name;

            fn edges() -> Vec<Self> {
                let small = [0i64, 1, 2, 7, 16, 31, 32, 33, 63, 255, 256, 0x7fff, 0x8000, 0xffff, 0x100_0001, -1, -2, -129];
                let large = [Self::MIN, Self::MIN + 1, Self::MAX, Self::MAX / 2 + 1];
                small.into_iter().map(|value| value as Self).chain(large).collect()
            }

            fn is_any_nan(self) -> bool {
                false
            }
        }
    )+};
}
integers!(u8 = "ub", i8 = "b", u16 = "uw", i16 = "w", u32 = "ud", i32 = "d", u64 = "uq", i64 = "q");

macro_rules! floats {
    ($($ty:ty = $name:literal: $from:expr),+) => {$(
        impl Value for $ty {
            const TYPE: &str = $name;

            fn edges() -> Vec<Self> {
                let plain = [0.0, 0.5, 1.0, 1.5, 2.5, 1.0 + 1.0 / 2048.0, 1.0 + 1.0 / 256.0, 3e-8, 464.0, 65520.0, 2147483648.0];
                let extreme = [Self::from_bits(1), Self::MIN_POSITIVE, Self::EPSILON, Self::MAX, Self::INFINITY];
                let positive = plain.into_iter().map($from).chain(extreme);
                positive.flat_map(|value: Self| [value, -value]).chain([Self::NAN]).collect()
            }

            fn is_any_nan(self) -> bool {
                self.is_nan()
            }
        }
    )+};
}
floats!(f16 = "hf": f16::from_f64, bf16 = "bf": bf16::from_f64, f32 = "f": |x: f64| x as f32, f64 = "df": f64::from);

/// The values of the `nth` source. The first two run through every pair of their edges.
fn samples<T: Value>(nth: u32) -> Vec<T> {
    let (edges, mut random) = (T::edges(), fastrand::Rng::with_seed(nth.into()));
    let sample = |index: usize| {
        let edge = edges
            [if nth < 2 { index / 33usize.pow(nth) % 33 } else { random.usize(..) } % edges.len()];
        let mut value = edge;
        // Noise in the low bytes only keeps some floats near each other.
        let noisy = random.usize(1..=size_of::<T>());
        random.fill(&mut value.as_mut_bytes()[..noisy]);
        if index < 33 * 33 { edge } else { value }
    };
    (0..SAMPLES).map(sample).collect()
}

/// `{a}`, `{b}` and `{c}` in `text` are the sources, and `{d}` is the destination, 16 lanes wide.
#[track_caller]
pub fn ternary<A: Value, B: Value, C: Value, D: Value>(
    text: &str,
    expected: impl Fn(A, B, C) -> D,
) {
    ternary_on(Arch::Bmg, text, expected);
}

#[track_caller]
pub fn binary<A: Value, B: Value, D: Value>(text: &str, expected: impl Fn(A, B) -> D) {
    ternary(text, |a, b, _: u32| expected(a, b));
}

#[track_caller]
pub fn unary<A: Value, D: Value>(text: &str, expected: impl Fn(A) -> D) {
    binary(text, |a, _: u32| expected(a));
}

#[track_caller]
pub fn ternary_on<A: Value, B: Value, C: Value, D: Value>(
    arch: Arch,
    text: &str,
    expected: impl Fn(A, B, C) -> D,
) {
    let statement = |line: &str| {
        let region = if line.contains("{c}") { "<1;0>" } else { "<1;1,0>" };
        (line.replace("{a}", &format!("r10.0{region}:{}", A::TYPE)))
            .replace("{b}", &format!("r12.0{region}:{}", B::TYPE))
            .replace("{c}", &format!("r14.0<1>:{}", C::TYPE))
            .replace("{d}", &format!("r16.0<1>:{}", D::TYPE))
    };
    let text = text.lines().map(statement).collect::<Vec<_>>().join("\n");
    let (a, b, c) = (samples::<A>(0), samples::<B>(1), samples::<C>(2));
    let file = |at| {
        File::ZERO.with(10, &a[at..at + 16]).with(12, &b[at..at + 16]).with(14, &c[at..at + 16])
    };
    let files: Vec<_> = (0..SAMPLES).step_by(16).map(file).collect();
    let files = Program::new(&text).on(arch).run(&files, &[]).files;
    for (at, found) in files.iter().flat_map(|file| file.get::<[D; 16]>(16)).enumerate() {
        let (sources, wanted) = ((a[at], b[at], c[at]), expected(a[at], b[at], c[at]));
        let agree =
            found.as_bytes() == wanted.as_bytes() || found.is_any_nan() && wanted.is_any_nan();
        assert!(agree, "{text}\nof {sources:x?} gives {found:x?}, not {wanted:x?}");
    }
}

/// `text`, and then flag f0.0 as the result.
pub fn flag_of(text: &str) -> String {
    format!("{text}\n mov (16|M0) {{d}} 0:uw\n (f0.0) mov (16|M0) {{d}} 1:uw")
}
