//! Floating-point modes. The host only rounds to nearest, so another mode takes that result and
//! moves it by one step where the sign of its error says so.

/// The floating-point bits of `cr0`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mode {
    pub rounding: Rounding,
    keeps_denormals: u32,
    /// Conversion to an integer follows `rounding`, and does not truncate.
    pub rounds_to_integer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
    /// To the neighbour with an odd last bit, so that a second, coarser rounding is still right.
    Odd,
}

pub const DOUBLE_DENORMALS: u32 = 1 << 6;
pub const SINGLE_DENORMALS: u32 = 1 << 7;
pub const HALF_DENORMALS: u32 = 1 << 10;
const ROUNDS_TO_INTEGER: u32 = 1 << 12;
const ALL_DENORMALS: u32 = DOUBLE_DENORMALS | SINGLE_DENORMALS | HALF_DENORMALS;

impl Mode {
    #[inline(always)]
    pub fn new(cr0: u32) -> Self {
        let rounding = match cr0 >> 4 & 3 {
            0 => Rounding::Nearest,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::Zero,
        };
        Self {
            rounding,
            keeps_denormals: cr0 & ALL_DENORMALS,
            rounds_to_integer: cr0 & ROUNDS_TO_INTEGER != 0,
        }
    }

    /// This mode, rounding to nearest and keeping denormals.
    #[inline(always)]
    pub fn usual(self) -> Self {
        Self { rounding: Rounding::Nearest, keeps_denormals: ALL_DENORMALS, ..self }
    }

    /// The usual mode, but rounding towards zero.
    #[inline(always)]
    pub fn truncating(self) -> Self {
        Self { rounding: Rounding::Zero, ..self.usual() }
    }

    /// Whether the denormals of `cr0` bit `kind` become zero. Kind 0 never does.
    #[inline(always)]
    pub fn flushes(self, kind: u32) -> bool {
        self.keeps_denormals & kind != kind
    }
}

impl Rounding {
    /// What to add to the bits of a result rounded to nearest, given the exact magnitude less
    /// the rounded one.
    #[inline(always)]
    pub fn correction(self, negative: bool, odd: bool, error: f64) -> i32 {
        let away = match self {
            Self::Nearest => return 0,
            Self::Odd if odd => return 0,
            Self::Odd => error > 0.0,
            Self::Up => !negative,
            Self::Down => negative,
            Self::Zero => false,
        };
        i32::from(away & (error > 0.0)) - i32::from(!away & (error < 0.0))
    }
}

/// Arithmetic in a [`Mode`].
pub trait Real: Copy {
    /// The one NaN that arithmetic gives.
    const NAN: Self;
    /// Flushes a denormal, if the mode says so.
    fn flushed(self, mode: Mode) -> Self;
    /// A result: flushed, and with one NaN for all.
    fn finished(self, mode: Mode) -> Self;
    /// This result, rounded to nearest, in another rounding. `excess` has the sign of the exact
    /// result less this one.
    fn rerounded(self, rounding: Rounding, excess: f64) -> Self;
    /// `self * factor + addend`, rounded once. `nearest` is that value rounded to nearest.
    fn fused(self, factor: Self, addend: Self, nearest: Self, rounding: Rounding) -> Self;
    /// The lesser: never a NaN beside a number, and -0 before 0.
    fn least(self, other: Self) -> Self;
}

macro_rules! real {
    ($ty:ty, $denormals:expr, $nan:expr, $excess:expr) => {
        impl Real for $ty {
            const NAN: Self = Self::from_bits($nan);

            #[inline(always)]
            fn flushed(self, mode: Mode) -> Self {
                let flush = mode.flushes($denormals) && self.abs() < Self::MIN_POSITIVE;
                if flush { Self::copysign(0.0, self) } else { self }
            }

            #[inline(always)]
            fn finished(self, mode: Mode) -> Self {
                if self.is_nan() { Real::NAN } else { self.flushed(mode) }
            }

            #[inline(always)]
            fn rerounded(self, rounding: Rounding, excess: f64) -> Self {
                let (negative, bits) = (self.is_sign_negative(), self.to_bits());
                let error = if negative { -excess } else { excess };
                let correction = rounding.correction(negative, bits & 1 != 0, error);
                Self::from_bits(bits.wrapping_add_signed(correction.into()))
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self, nearest: Self, rounding: Rounding) -> Self {
                if rounding == Rounding::Nearest {
                    return nearest;
                }
                let excess = $excess(self.into(), factor.into(), addend.into(), nearest.into());
                let cancels = (self * factor).is_sign_negative() != addend.is_sign_negative();
                if rounding == Rounding::Down && nearest == 0.0 && excess == 0.0 && cancels {
                    return -0.0;
                }
                nearest.rerounded(rounding, excess)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let tied = Self::from_bits(self.to_bits() | other.to_bits());
                let lesser = if self < other || other.is_nan() { self } else { other };
                if self == other { tied } else { lesser }
            }
        }
    };
}
real!(f32, SINGLE_DENORMALS, 0x7fc0_0000, single_excess);
real!(f64, DOUBLE_DENORMALS, 0x7ff8_0000_0000_0000, excess);

/// A value with the sign of `a * b + c - rounded`, where `rounded` is a neighbour of `a * b + c`.
pub fn excess(a: f64, b: f64, c: f64, rounded: f64) -> f64 {
    const TINY: f64 = f64::from_bits((1023 - 900) << 52);
    const SCALE: f64 = f64::from_bits((1023 + 600) << 52);
    if !(a.is_finite() && b.is_finite() && c.is_finite()) || a == 0.0 || b == 0.0 {
        return 0.0;
    }
    if rounded.is_infinite() {
        return -rounded;
    }
    let (mut a, mut b, mut c, mut rounded) = (a, b, c, rounded);
    if (a * b).abs() < TINY {
        // The product's low part would underflow: either it cannot matter, or all can be scaled.
        if c.abs() > TINY * 1e30 {
            return a.signum() * b.signum();
        }
        (a, b, c, rounded) = (a * SCALE, b * SCALE, c * SCALE * SCALE, rounded * SCALE * SCALE);
    }
    let nearest = a.mul_add(b, c);
    if nearest != rounded {
        return nearest - rounded;
    }
    // Boldo and Muller's exact error of a fused multiply-add.
    let product = a * b;
    let (low, lowest) = two_sum(c, a.mul_add(b, -product));
    let (high, middle) = two_sum(product, low);
    (high - nearest) + middle + lowest
}

/// The same for single-precision values, whose product is exact.
#[inline(always)]
fn single_excess(a: f64, b: f64, c: f64, rounded: f64) -> f64 {
    let (sum, error) = two_sum(a * b, c);
    sum - rounded + error
}

/// A sum and its rounding error.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// A binary format narrower than `f32`.
#[derive(Clone, Copy)]
pub struct Narrow {
    exponent: u32,
    mantissa: u32,
    /// The first magnitude that is not finite.
    overflow: u32,
    /// The `cr0` bit that keeps its denormals, or 0.
    denormals: u32,
}

impl Narrow {
    pub const HF: Self = Self { denormals: HALF_DENORMALS, ..Self::ieee(5, 10) };
    pub const BF: Self = Self::ieee(8, 7);
    pub const TF32: Self = Self::ieee(8, 10);
    pub const BF8: Self = Self::ieee(5, 2);
    /// It has no infinity, and one NaN.
    pub const HF8: Self = Self { overflow: 0x7f, ..Self::ieee(4, 3) };

    const fn ieee(exponent: u32, mantissa: u32) -> Self {
        Self { exponent, mantissa, overflow: ((1 << exponent) - 1) << mantissa, denormals: 0 }
    }

    /// How much larger the exponent bias of `f32` is, in place.
    #[inline(always)]
    fn rebias(self) -> u32 {
        (128 - (1 << (self.exponent - 1))) << 23
    }

    #[inline(always)]
    fn nan(self) -> u32 {
        self.overflow | 1 << (self.mantissa - 1)
    }

    #[inline(always)]
    fn flushed(self, magnitude: u32, mode: Mode) -> u32 {
        if mode.flushes(self.denormals) && magnitude >> self.mantissa == 0 { 0 } else { magnitude }
    }

    #[inline(always)]
    pub fn widen(self, bits: u32, mode: Mode) -> f32 {
        let width = self.exponent + self.mantissa;
        let magnitude = self.magnitude(self.flushed(bits & ((1 << width) - 1), mode));
        f32::from_bits(magnitude.to_bits() | bits >> width << 31)
    }

    #[inline(always)]
    fn magnitude(self, bits: u32) -> f32 {
        let shifted = bits << (23 - self.mantissa);
        if self.exponent == 8 {
            return f32::from_bits(shifted);
        }
        let smallest_normal = f32::from_bits(self.rebias() + (1 << 23));
        let special =
            if bits == self.overflow && bits != self.nan() { f32::INFINITY } else { f32::NAN };
        let denormal = f32::from_bits(smallest_normal.to_bits() | shifted) - smallest_normal;
        let finite = if bits >> self.mantissa == 0 {
            denormal
        } else {
            f32::from_bits(shifted + self.rebias())
        };
        if bits < self.overflow { finite } else { special }
    }

    #[inline(always)]
    pub fn narrow(self, value: f32, mode: Mode) -> u32 {
        let (exact, shift) = (value.abs(), 23 - self.mantissa);
        let rebased = exact.to_bits().wrapping_sub(self.rebias());
        let normal = rebased.wrapping_add((1 << (shift - 1)) - 1 + (rebased >> shift & 1)) >> shift;
        // Adding this leaves a denormal's bits, rounded, at the bottom of the sum.
        let aligner = f32::from_bits(self.rebias() + ((1 + shift) << 23));
        let denormal = (exact + aligner).to_bits().wrapping_sub(aligner.to_bits());
        let is_denormal = self.exponent < 8 && (rebased as i32) < 1 << 23;
        let nearest = if is_denormal { denormal } else { normal }.min(self.overflow);
        let error = exact - self.magnitude(nearest);
        let correction =
            mode.rounding.correction(value.is_sign_negative(), nearest & 1 != 0, error.into());
        let magnitude = self.flushed(nearest.wrapping_add_signed(correction), mode);
        let sign = value.to_bits() >> 31 << (self.exponent + self.mantissa);
        if value.is_nan() { self.nan() } else { sign | magnitude }
    }
}
