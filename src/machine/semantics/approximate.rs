//! The functions that hardware approximates, each within a few units in the last place. They
//! are written once, over [`SingleLanes`], so the interpreter and generated code give the same bits.

use std::f32::consts::LOG2_E;
use std::f64::consts::LN_2;

const SIGN: u32 = 1 << 31;
const LOG2_E_LOW: f32 = (std::f64::consts::LOG2_E - LOG2_E as f64) as f32;
/// In its sum with a small integer, the low bits are that integer.
const ROUNDER: f32 = (3 << 22) as f32;

/// Operations on lanes of 32 bits, as floats rounded to nearest or as bits.
pub trait SingleLanes {
    type Lanes: Copy;

    fn bits(&mut self, bits: u32) -> Self::Lanes;
    fn multiply_add(&mut self, a: Self::Lanes, b: Self::Lanes, addend: Self::Lanes) -> Self::Lanes;
    fn add(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn subtract(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn multiply(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn divide(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn square_root(&mut self, a: Self::Lanes) -> Self::Lanes;
    /// A NaN stays a NaN.
    fn clamp(&mut self, a: Self::Lanes, least: Self::Lanes, most: Self::Lanes) -> Self::Lanes;
    /// All ones where `a < b`.
    fn is_less(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn select(&mut self, mask: Self::Lanes, ones: Self::Lanes, zeros: Self::Lanes) -> Self::Lanes;
    fn and(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn or(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn subtract_bits(&mut self, a: Self::Lanes, b: Self::Lanes) -> Self::Lanes;
    fn shift_left(&mut self, a: Self::Lanes, count: u32) -> Self::Lanes;
    /// It extends the sign.
    fn shift_right(&mut self, a: Self::Lanes, count: u32) -> Self::Lanes;

    #[inline(always)]
    fn constant(&mut self, value: f32) -> Self::Lanes {
        self.bits(value.to_bits())
    }

    /// The polynomial with these coefficients, highest power first.
    #[inline(always)]
    fn evaluate_polynomial<const N: usize>(
        &mut self,
        x: Self::Lanes,
        coefficients: [f32; N],
    ) -> Self::Lanes {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            let coefficient = self.constant(coefficient);
            sum = self.multiply_add(sum, x, coefficient);
        }
        sum
    }

    /// Whether every finite lane of `x` is known to be an integer. It changes no result.
    #[inline(always)]
    fn is_integral(&mut self, _x: Self::Lanes) -> bool {
        false
    }

    /// The series of the fraction, times two powers of two that each are normal.
    #[inline(always)]
    fn exp2(&mut self, x: Self::Lanes) -> Self::Lanes {
        const SERIES: [f32; 8] = {
            let (mut series, mut term, mut power) = ([0.0; 8], 1.0, 0);
            while power < 8 {
                series[7 - power] = term as f32;
                power += 1;
                term *= LN_2 / power as f64;
            }
            series
        };
        let (least, most, rounder) =
            (self.constant(-160.0), self.constant(160.0), self.constant(ROUNDER));
        let is_integral = self.is_integral(x);
        let x = self.clamp(x, least, most);
        let biased = self.add(x, rounder);
        let power = if is_integral {
            // The series of zero, unless `x` is a NaN.
            self.evaluate_polynomial(x, [0.0, 1.0])
        } else {
            let whole = self.subtract(biased, rounder);
            let fraction = self.subtract(x, whole);
            self.evaluate_polynomial(fraction, SERIES)
        };
        let unbias = self.bits(ROUNDER.to_bits() - 2 * 127);
        let exponents = self.subtract_bits(biased, unbias);
        let first = self.shift_right(exponents, 1);
        let second = self.subtract_bits(exponents, first);
        let (first, second) = (self.shift_left(first, 23), self.shift_left(second, 23));
        let power = self.multiply(power, first);
        self.multiply(power, second)
    }

    /// The exponent, plus the series of `2 atanh(f / (2 + f))` for a significand `1 + f` near 1.
    #[inline(always)]
    fn log2(&mut self, x: Self::Lanes) -> Self::Lanes {
        let (zero, one, two) = (self.constant(0.0), self.constant(1.0), self.constant(2.0));
        let (least_normal, scale) =
            (self.constant(f32::MIN_POSITIVE), self.constant((1 << 23) as f32));
        let is_denormal = self.is_less(x, least_normal);
        let scale = self.select(is_denormal, scale, one);
        let (normal, least_significand) =
            (self.multiply(x, scale), self.constant(std::f32::consts::FRAC_1_SQRT_2));
        let distance = self.subtract_bits(normal, least_significand);
        let exponent = self.shift_right(distance, 23);
        let exponent_bits = self.shift_left(exponent, 23);
        let significand = self.subtract_bits(normal, exponent_bits);
        let f = self.subtract(significand, one);

        let denominator = self.add(f, two);
        let s = self.divide(f, denominator);
        let z = self.multiply(s, s);
        let series = self.evaluate_polynomial(z, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0]);
        let half = self.constant(0.5);
        let half_f = self.multiply(f, half);
        let half_square = self.multiply(half_f, f);
        let tail = self.multiply_add(series, z, half_square);
        let negated = self.subtract(zero, half_square);
        let correction = self.multiply_add(s, tail, negated);
        let (high, low) = (self.constant(LOG2_E), self.constant(LOG2_E_LOW));
        let sum = self.multiply(f, low);
        let sum = self.multiply_add(correction, high, sum);
        let sum = self.multiply_add(f, high, sum);

        let bias = self.bits(ROUNDER.to_bits().wrapping_neg());
        let (rounder, scaled_rounder) = (self.constant(ROUNDER), self.constant(ROUNDER + 23.0));
        let (biased, rounder) =
            (self.subtract_bits(exponent, bias), self.select(is_denormal, scaled_rounder, rounder));
        let exponent = self.subtract(biased, rounder);
        let logarithm = self.add(sum, exponent);

        let (infinity, negative_infinity) =
            (self.constant(f32::INFINITY), self.constant(f32::NEG_INFINITY));
        let (is_finite, is_negative) = (self.is_less(x, infinity), self.is_less(x, zero));
        let (logarithm, least_positive) = (self.select(is_finite, logarithm, x), self.bits(1));
        let is_not_positive = self.is_less(x, least_positive);
        let logarithm = self.select(is_not_positive, negative_infinity, logarithm);
        self.or(logarithm, is_negative)
    }

    /// The root of the reciprocal, which is scaled so that it can neither overflow nor underflow.
    #[inline(always)]
    fn reciprocal_square_root(&mut self, x: Self::Lanes) -> Self::Lanes {
        let (zero, one, magnitude_bits, sign_bit) =
            (self.constant(0.0), self.constant(1.0), self.bits(!SIGN), self.bits(SIGN));
        let (small, large) = (self.constant(1.0 / 65536.0), self.constant(65536.0));
        let (tiny, huge) = (self.constant(1.0 / 4_294_967_296.0), self.constant(4_294_967_296.0));
        let (magnitude, sign, is_below_one) =
            (self.and(x, magnitude_bits), self.and(x, sign_bit), self.is_less(x, one));
        let (numerator, scale) =
            (self.select(is_below_one, tiny, huge), self.select(is_below_one, large, small));
        let quotient = self.divide(numerator, magnitude);
        let root = self.square_root(quotient);
        let (root, is_negative) = (self.multiply(root, scale), self.is_less(x, zero));
        let sign = self.or(sign, is_negative);
        self.or(root, sign)
    }

    /// `e^-x`, for `x` from 0 on: a power of two, corrected for the rounding of its exponent.
    #[inline(always)]
    fn compute_decay(&mut self, x: Self::Lanes) -> Self::Lanes {
        let (zero, most) = (self.constant(0.0), self.constant(110.0));
        let (high, low) = (self.constant(-LOG2_E), self.constant(-LOG2_E_LOW));
        let x = self.clamp(x, zero, most);
        let exponent = self.multiply(x, high);
        let negated = self.subtract(zero, exponent);
        let error = self.multiply_add(x, high, negated);
        let (error, ln_2) = (self.multiply_add(x, low, error), self.constant(LN_2 as f32));
        let (power, correction) = (self.exp2(exponent), self.multiply(error, ln_2));
        self.multiply_add(power, correction, power)
    }

    /// The Taylor series near 0, and elsewhere `(1 - d) / (1 + d)` with `d = e^-2|x|`.
    #[inline(always)]
    fn tanh(&mut self, x: Self::Lanes) -> Self::Lanes {
        const SERIES: [f32; 7] = [
            (-929_569.0 / 638_512_875.0_f64) as f32,
            21_844.0 / 6_081_075.0,
            -1382.0 / 155_925.0,
            62.0 / 2835.0,
            -17.0 / 315.0,
            2.0 / 15.0,
            -1.0 / 3.0,
        ];
        let (one, limit, magnitude_bits, sign_bit) =
            (self.constant(1.0), self.constant(0.5), self.bits(!SIGN), self.bits(SIGN));
        let (magnitude, sign) = (self.and(x, magnitude_bits), self.and(x, sign_bit));
        let square = self.multiply(x, x);
        let (cube, series) =
            (self.multiply(square, magnitude), self.evaluate_polynomial(square, SERIES));
        let near = self.multiply_add(cube, series, magnitude);
        let doubled = self.add(magnitude, magnitude);
        let decay = self.compute_decay(doubled);
        let (difference, sum) = (self.subtract(one, decay), self.add(one, decay));
        let (far, is_near) = (self.divide(difference, sum), self.is_less(magnitude, limit));
        let result = self.select(is_near, near, far);
        self.or(result, sign)
    }

    /// `1 / (1 + e^-x)`, from a power that cannot overflow.
    #[inline(always)]
    fn sigmoid(&mut self, x: Self::Lanes) -> Self::Lanes {
        let (zero, one, magnitude_bits) =
            (self.constant(0.0), self.constant(1.0), self.bits(!SIGN));
        let (magnitude, is_negative) = (self.and(x, magnitude_bits), self.is_less(x, zero));
        let decay = self.compute_decay(magnitude);
        let (numerator, sum) = (self.select(is_negative, decay, one), self.add(one, decay));
        self.divide(numerator, sum)
    }
}

/// One lane at a time.
pub struct Scalars;

macro_rules! define {
    ($($name:ident($($argument:ident: $ty:ty),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(&mut self, $($argument: $ty),*) -> f32 {
            $body
        }
    )*};
}

impl SingleLanes for Scalars {
    type Lanes = f32;

    define! {
        bits(bits: u32) = f32::from_bits(bits);
        multiply_add(a: f32, b: f32, addend: f32) = a.mul_add(b, addend);
        add(a: f32, b: f32) = a + b;
        subtract(a: f32, b: f32) = a - b;
        multiply(a: f32, b: f32) = a * b;
        divide(a: f32, b: f32) = a / b;
        square_root(a: f32) = a.sqrt();
        clamp(a: f32, least: f32, most: f32) = if a < least { least } else if a > most { most } else { a };
        is_less(a: f32, b: f32) = f32::from_bits(if a < b { u32::MAX } else { 0 });
        select(mask: f32, ones: f32, zeros: f32) = if mask.to_bits() != 0 { ones } else { zeros };
        and(a: f32, b: f32) = f32::from_bits(a.to_bits() & b.to_bits());
        or(a: f32, b: f32) = f32::from_bits(a.to_bits() | b.to_bits());
        subtract_bits(a: f32, b: f32) = f32::from_bits(a.to_bits().wrapping_sub(b.to_bits()));
        shift_left(a: f32, count: u32) = f32::from_bits(a.to_bits() << count);
        shift_right(a: f32, count: u32) = f32::from_bits((a.to_bits().cast_signed() >> count).cast_unsigned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tanh_and_sigmoid_are_within_three_ulps_of_double_precision() {
        let specials = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY];
        for x in (0..=u32::MAX).step_by(4099).map(f32::from_bits).chain(specials) {
            let wide = f64::from(x);
            for (actual, expected) in
                [(Scalars.tanh(x), wide.tanh()), (Scalars.sigmoid(x), 1.0 / (1.0 + (-wide).exp()))]
            {
                let distance = actual.to_bits().abs_diff((expected as f32).to_bits());
                assert!(
                    distance <= 3 || actual.is_nan() && x.is_nan(),
                    "{x:e} gives {actual:e}, expected {expected:e}"
                );
            }
        }
    }

    /// Every 13th float from 1/4 to 4, where errors are the largest, and every 4099th of all.
    #[test]
    fn each_function_is_within_one_ulp_of_double_precision() {
        type Pair = (&'static str, fn(f32) -> f32, fn(f64) -> f64);
        let functions: [Pair; 3] = [
            ("exp2", |x| Scalars.exp2(x), f64::exp2),
            ("log2", |x| Scalars.log2(x), f64::log2),
            ("rsqrt", |x| Scalars.reciprocal_square_root(x), |x| 1.0 / x.sqrt()),
        ];
        let near_one =
            (0.25f32.to_bits()..4f32.to_bits()).step_by(13).flat_map(|bits| [bits, bits | SIGN]);
        let specials =
            [0, 1, f32::INFINITY.to_bits()].into_iter().flat_map(|bits| [bits, bits | SIGN]);
        for x in near_one.chain((0..=u32::MAX).step_by(4099)).chain(specials).map(f32::from_bits) {
            for (name, approximate, exact) in functions {
                let (actual, expected) = (approximate(x), exact(x.into()));
                let is_faithful =
                    f64::from(actual.next_down()) < expected && expected < actual.next_up().into();
                let is_same = actual.to_bits() == (expected as f32).to_bits()
                    || actual.is_nan() && expected.is_nan();
                assert!(
                    is_same || is_faithful && expected != 0.0,
                    "{name}({x:e}) is {actual:e}, expected {expected:e}"
                );
            }
        }
    }
}
