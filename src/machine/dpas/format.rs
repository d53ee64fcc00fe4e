//! How each type of factor is unpacked into words that one host instruction can multiply.

use super::operands::is_signed;
use super::plan::Batch;
use crate::isa::Precision;

/// The most words that one word of a factor unpacks to.
pub(super) const PLANES: usize = 8;

const SIGN: u32 = 1 << 31;

/// An unpacking. Each word of a factor becomes one word in each plane; a stage of the array then
/// multiplies the planes in turn.
pub(super) trait Format: Copy {
    /// Whether [`Self::enter`] needs the product of B with an A of zeros.
    const BIASED: bool = false;
    /// Whether denormals become zero.
    const FLUSHES: bool = false;
    /// The planes that each stage must multiply before the next. Integers add in any order.
    const STAGE_PLANES: usize = 1;

    fn planes(self) -> usize;

    fn unpack_a(self, word: u32, plane: usize) -> u32;

    #[inline(always)]
    fn unpack_b(self, word: u32, plane: usize) -> u32 {
        self.unpack_a(word, plane)
    }

    /// Adjusts a sum before each instruction.
    #[inline(always)]
    fn enter(self, sum: u32, _bias: u32) -> u32 {
        sum
    }

    /// Adjusts a sum after the last instruction.
    #[inline(always)]
    fn leave(self, sum: u32) -> u32 {
        sum
    }
}

/// Any float, as one f32 to a word, in `COUNT` planes. If it `FLUSHES`, denormals become zero.
#[derive(Clone, Copy)]
pub(super) struct Floats<const COUNT: usize, const FLUSHES: bool> {
    pub precision: Precision,
}

impl<const COUNT: usize, const FLUSHES: bool> Floats<COUNT, FLUSHES> {
    #[inline(always)]
    fn flush(self, bits: u32) -> u32 {
        if FLUSHES && bits & !SIGN < f32::MIN_POSITIVE.to_bits() { bits & SIGN } else { bits }
    }
}

impl<const COUNT: usize, const FLUSHES: bool> Format for Floats<COUNT, FLUSHES> {
    const FLUSHES: bool = FLUSHES;
    const STAGE_PLANES: usize = COUNT;

    #[inline(always)]
    fn planes(self) -> usize {
        COUNT
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, plane: usize) -> u32 {
        let half = (word << (16 * plane)) & !0xffff;
        match self.precision {
            _ if COUNT == 1 => self.flush(word & !0x1fff),
            Precision::Hf if !FLUSHES => widen_f16(half),
            _ => self.flush(half),
        }
    }

    #[inline(always)]
    fn enter(self, sum: u32, _bias: u32) -> u32 {
        self.flush(sum)
    }

    #[inline(always)]
    fn leave(self, sum: u32) -> u32 {
        canonical(self.flush(sum))
    }
}

/// The f32 equal to the f16 at the top of a word, without branches, so that it vectorises.
#[inline(always)]
fn widen_f16(top: u32) -> u32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const SMALLEST_NORMAL: u32 = REBIAS + (1 << 23);
    let magnitude = (top & !SIGN) >> 3;
    let denormal = f32::from_bits(magnitude + SMALLEST_NORMAL) - f32::from_bits(SMALLEST_NORMAL);
    let normal = magnitude + if magnitude < 31 << 23 { REBIAS } else { 2 * REBIAS };
    top & SIGN | if magnitude < 1 << 23 { denormal.to_bits() } else { normal }
}

/// A float of 8 or 4 bits, as the constants that widen it.
#[derive(Clone, Copy)]
struct Minifloat {
    /// Moves a magnitude from below the sign to the exponent of an f32.
    shift: u32,
    rebias: u32,
    /// The shifted magnitude of infinity, and the least of a NaN. A format without one has `i32::MAX`.
    infinity: i32,
    least_nan: i32,
}

impl Minifloat {
    fn new(precision: Precision) -> Self {
        let (exponent_bits, infinity, least_nan) = match precision {
            Precision::Bf8 => (5, 0x7c << 21, 0x7d << 21),
            Precision::Hf8 => (4, i32::MAX, 0x7f << 20),
            _ => (2, i32::MAX, i32::MAX),
        };
        Self {
            shift: 8 - exponent_bits,
            rebias: (128 - (1 << (exponent_bits - 1))) << 23,
            infinity,
            least_nan,
        }
    }

    /// The f32 equal to the value at the top of a word whose other bits are 0, without branches.
    #[inline(always)]
    fn widen(self, top: u32) -> u32 {
        let magnitude = (top & !SIGN) >> self.shift;
        // A denormal read as a normal is half of its value, plus half of the least normal.
        let normal = f32::from_bits(magnitude + self.rebias);
        let denormal = normal + normal - f32::from_bits(self.rebias + (1 << 23));
        let finite = if denormal < normal { denormal } else { normal }.to_bits();
        let value =
            if magnitude.cast_signed() == self.infinity { f32::INFINITY.to_bits() } else { finite };
        top & SIGN | if magnitude.cast_signed() >= self.least_nan { u32::MAX } else { value }
    }
}

/// Floats of 8 or 4 bits, of which a word has `COUNT`, as one f32 to a word.
#[derive(Clone, Copy)]
pub(super) struct Minifloats<const COUNT: usize> {
    a: Minifloat,
    b: Minifloat,
}

impl<const COUNT: usize> Minifloats<COUNT> {
    const BITS: usize = 32 / COUNT;

    pub fn new(batch: &Batch) -> Self {
        Self { a: Minifloat::new(batch.a.precision), b: Minifloat::new(batch.b.precision) }
    }

    #[inline(always)]
    fn extract(word: u32, plane: usize) -> u32 {
        word << (Self::BITS * plane) & !(u32::MAX >> Self::BITS)
    }
}

impl<const COUNT: usize> Format for Minifloats<COUNT> {
    const STAGE_PLANES: usize = COUNT;

    #[inline(always)]
    fn planes(self) -> usize {
        COUNT
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, plane: usize) -> u32 {
        self.a.widen(Self::extract(word, plane))
    }

    #[inline(always)]
    fn unpack_b(self, word: u32, plane: usize) -> u32 {
        self.b.widen(Self::extract(word, plane))
    }

    #[inline(always)]
    fn leave(self, sum: u32) -> u32 {
        canonical(sum)
    }
}

/// 8-bit floats, as pairs of bf16.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub(super) struct Fp8Pairs(Minifloats<4>);

#[cfg(target_arch = "x86_64")]
impl Fp8Pairs {
    pub fn new(batch: &Batch) -> Self {
        Self(Minifloats::new(batch))
    }
}

#[cfg(target_arch = "x86_64")]
impl Format for Fp8Pairs {
    const STAGE_PLANES: usize = 2;

    #[inline(always)]
    fn planes(self) -> usize {
        2
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, plane: usize) -> u32 {
        self.0.unpack_a(word, 2 * plane) & !0xffff | self.0.unpack_a(word, 2 * plane + 1) >> 16
    }

    #[inline(always)]
    fn unpack_b(self, word: u32, plane: usize) -> u32 {
        self.0.unpack_b(word, 2 * plane) & !0xffff | self.0.unpack_b(word, 2 * plane + 1) >> 16
    }

    #[inline(always)]
    fn leave(self, sum: u32) -> u32 {
        canonical(sum)
    }
}

/// The bits of an f32, with every NaN made the same.
#[inline(always)]
pub(super) fn canonical(bits: u32) -> u32 {
    if f32::from_bits(bits).is_nan() { 0x7fc0_0000 } else { bits }
}

/// Any integers, as signed or unsigned fields of `WIDTH` bits.
#[derive(Clone, Copy)]
pub(super) struct Integers<const WIDTH: usize> {
    slot_bits: usize,
    pub a_signed: bool,
    pub b_signed: bool,
}

impl<const WIDTH: usize> Integers<WIDTH> {
    pub fn new(batch: &Batch) -> Self {
        let [a_signed, b_signed] = [batch.a.precision, batch.b.precision].map(is_signed);
        Self { slot_bits: batch.slot_bits, a_signed, b_signed }
    }

    #[inline(always)]
    fn unpack(self, word: u32, plane: usize, signed: bool) -> u32 {
        let mask = ones(WIDTH) * ((1 << self.slot_bits) - 1);
        extend((word >> (plane * self.slot_bits)) & mask, self.slot_bits, WIDTH, signed)
    }
}

impl<const WIDTH: usize> Format for Integers<WIDTH> {
    #[inline(always)]
    fn planes(self) -> usize {
        WIDTH / self.slot_bits
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, plane: usize) -> u32 {
        self.unpack(word, plane, self.a_signed)
    }

    #[inline(always)]
    fn unpack_b(self, word: u32, plane: usize) -> u32 {
        self.unpack(word, plane, self.b_signed)
    }
}

/// A word with 1 in each field of `width` bits.
#[inline(always)]
pub(super) fn ones(width: usize) -> u32 {
    u32::MAX / ((1 << width) - 1)
}

/// Extends values of `from` bits to fill their fields of `to` bits.
#[inline(always)]
pub(super) fn extend(fields: u32, from: usize, to: usize, signed: bool) -> u32 {
    let fill = if signed { (1 << to) - (1 << from) } else { 0 };
    fields | (((fields >> (from - 1)) & ones(to)) * fill)
}
