//! Kernels for AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::ops::Range;
use std::sync::LazyLock;

use super::format::{Format, Fp8Pairs, Integers, canonical};
use super::operands::is_integer;
use super::plan::Batch;
use super::tuned::{Code, Scratch, Vector, Words, execute, execute_floats};
use crate::host::{Level, Simd};
use crate::isa::{Precision, Type};

// SAFETY: it is plain integers.
unsafe impl Vector for __m256i {}
// SAFETY: it is plain integers.
unsafe impl Vector for __m512i {}

/// The code for the batch that both `simd` and this host allow, fastest first.
pub(super) fn codes(simd: Simd, batch: &Batch) -> impl Iterator<Item = Code> {
    static BF16_DOT: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: the instructions were just detected.
        is_x86_feature_detected!("avx512bf16") && unsafe { bf16_dot_follows_the_model() }
    });
    let (avx2, avx512) = (simd.level() >= Level::Avx2, simd.level() >= Level::Avx512);
    let offers: [(bool, Code); 3] = if is_integer(batch.a.precision) {
        let vnni = avx512 && is_x86_feature_detected!("avx512vnni");
        [(vnni, byte_dot), (avx512, integers_512), (avx2, integers_256)]
    } else {
        let is_fp8 = batch.slot_bits == 8;
        let dot = avx512
            && (is_fp8 || batch.a.precision == Precision::Bf)
            && batch.scaled.is_empty()
            && *BF16_DOT;
        [(dot, if is_fp8 { fp8_dot } else { bf16_dot }), (avx512, floats_512), (avx2, floats_256)]
    };
    offers.into_iter().filter_map(|(allowed, code)| allowed.then_some(code))
}

#[target_feature(enable = "avx2,fma")]
fn floats_256(batch: &Batch, words: &mut Words, scratch: &mut Scratch, keep_denormals: bool) {
    execute_floats(batch, words, scratch, keep_denormals, |sum, a, b| {
        let (a, b) = (_mm256_set1_ps(f32::from_bits(a)), _mm256_castsi256_ps(b));
        _mm256_castps_si256(_mm256_fmadd_ps(a, b, _mm256_castsi256_ps(sum)))
    });
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn floats_512(batch: &Batch, words: &mut Words, scratch: &mut Scratch, keep_denormals: bool) {
    execute_floats(batch, words, scratch, keep_denormals, |sum, a, b| {
        let (a, b) = (_mm512_set1_ps(f32::from_bits(a)), _mm512_castsi512_ps(b));
        _mm512_castps_si512(_mm512_fmadd_ps(a, b, _mm512_castsi512_ps(sum)))
    });
}

#[target_feature(enable = "avx2")]
fn integers_256(batch: &Batch, words: &mut Words, scratch: &mut Scratch, _: bool) {
    execute(batch, words, scratch, Integers::<16>::new(batch), |sum, a, b| {
        _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_set1_epi32(a.cast_signed()), b))
    });
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
fn integers_512(batch: &Batch, words: &mut Words, scratch: &mut Scratch, _: bool) {
    execute(batch, words, scratch, Integers::<16>::new(batch), |sum, a, b| {
        _mm512_add_epi32(sum, _mm512_madd_epi16(splat(a), b))
    });
}

#[inline]
#[target_feature(enable = "avx512f")]
fn splat(word: u32) -> __m512i {
    _mm512_set1_epi32(word.cast_signed())
}

/// Bytes for `vpdpbusd`, which multiplies unsigned by signed. Where A and B are alike, A moves by
/// 128 to the other kind, and the bias takes that out again.
#[derive(Clone, Copy)]
struct OppositeBytes(Integers<8>);

impl Format for OppositeBytes {
    const BIASED: bool = true;

    #[inline(always)]
    fn planes(self) -> usize {
        self.0.planes()
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, plane: usize) -> u32 {
        let flip = if self.0.a_signed == self.0.b_signed { 0x8080_8080 } else { 0 };
        self.0.unpack_a(word, plane) ^ flip
    }

    #[inline(always)]
    fn unpack_b(self, word: u32, plane: usize) -> u32 {
        self.0.unpack_b(word, plane)
    }

    #[inline(always)]
    fn enter(self, sum: u32, bias: u32) -> u32 {
        sum.wrapping_sub(bias)
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
fn byte_dot(batch: &Batch, words: &mut Words, scratch: &mut Scratch, _: bool) {
    let format = OppositeBytes(Integers::new(batch));
    if format.0.b_signed {
        execute(batch, words, scratch, format, |sum, a, b| _mm512_dpbusd_epi32(sum, splat(a), b));
    } else {
        execute(batch, words, scratch, format, |sum, a, b| _mm512_dpbusd_epi32(sum, b, splat(a)));
    }
}

/// Pairs of bf16, as they are.
#[derive(Clone, Copy)]
struct Bf16Pairs;

impl Format for Bf16Pairs {
    #[inline(always)]
    fn planes(self) -> usize {
        1
    }

    #[inline(always)]
    fn unpack_a(self, word: u32, _plane: usize) -> u32 {
        word
    }

    #[inline(always)]
    fn leave(self, sum: u32) -> u32 {
        canonical(sum)
    }
}

/// `vdpbf16ps` is one stage of the model, except that it flushes denormals.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
fn bf16_dot(batch: &Batch, words: &mut Words, scratch: &mut Scratch, keep_denormals: bool) {
    if avoids_denormals(batch, words) {
        execute(batch, words, scratch, Bf16Pairs, |sum, a, b| dot_step(sum, a, b));
    } else {
        floats_512(batch, words, scratch, keep_denormals);
    }
}

/// A bf16 holds any 8-bit float.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")]
fn fp8_dot(batch: &Batch, words: &mut Words, scratch: &mut Scratch, keep_denormals: bool) {
    if has_normal_sums(batch, words) {
        execute(batch, words, scratch, Fp8Pairs::new(batch), |sum, a, b| dot_step(sum, a, b));
    } else {
        floats_512(batch, words, scratch, keep_denormals);
    }
}

/// Whether every C is a normal f32 or zero. Products of 8-bit floats are multiples of 2^-32,
/// so no sum is then denormal.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
fn has_normal_sums(batch: &Batch, words: &Words) -> bool {
    batch.pairs.as_flattened().iter().chain(&batch.singles).all(|chain| {
        let is_denormal = |word: &u32| (word << 1).wrapping_sub(1) < 0x00ff_ffff;
        let sums = words[chain.c.place.clone()].iter();
        chain.c.ty != Type::Bf && !sums.fold(false, |any, word| any | is_denormal(word))
    })
}

#[inline]
#[target_feature(enable = "avx512f,avx512bf16")]
fn dot_step(sum: __m512i, a: u32, b: __m512i) -> __m512i {
    // SAFETY: both types are 64 plain bytes.
    let pairs = |vector| unsafe { std::mem::transmute::<__m512i, __m512bh>(vector) };
    _mm512_castps_si512(_mm512_dpbf16_ps(_mm512_castsi512_ps(sum), pairs(b), pairs(splat(a))))
}

/// Whether no factor is denormal, and every product and every C is a multiple of 2^-126. Rounded
/// sums of such numbers are such numbers, so none of them is denormal either.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
fn avoids_denormals(batch: &Batch, words: &Words) -> bool {
    // With a biased exponent e, a bf16 is a multiple of 2^(e-134), and an f32 of 2^(e-150).
    const PRODUCT: u32 = 2 * 134 - 126;
    const SUM: u32 = 150 - 126;
    // Times -2, a number loses its sign, zero stays zero, and the least of the rest is the greatest.
    let halves = (|x| _mm512_mullo_epi16(x, splat(0xfffe_fffe)), |x, y| _mm512_max_epu16(x, y));
    let whole = (|x| _mm512_mullo_epi32(x, splat(0xffff_fffe)), |x, y| _mm512_max_epu32(x, y));
    let [mut a, mut b, mut c_halves, mut c_words] = [splat(0); 4];
    for place in &batch.a.places {
        a = fold::<4>(words, place, a, halves);
    }
    for place in &batch.b.places {
        b = fold::<8>(words, place, b, halves);
    }
    let upper = |x| _mm512_max_epu16(x, _mm512_slli_epi32::<16>(x));
    let exponent = |greatest| !_mm512_reduce_max_epu32(greatest) >> 24;
    let (a, b) = (exponent(upper(a)), exponent(upper(b)));
    if a.min(b) == 0 || a + b < PRODUCT {
        return false;
    }
    for chain in batch.pairs.as_flattened().iter().chain(&batch.singles) {
        match chain.c.ty {
            Type::F => c_words = fold::<8>(words, &chain.c.place, c_words, whole),
            _ => c_halves = fold::<4>(words, &chain.c.place, c_halves, halves),
        }
    }
    exponent(_mm512_max_epu32(c_words, upper(c_halves))) >= SUM
}

/// Merges into `state` the key of each vector of an operand, which usually has `USUAL` of them, and
/// may end in half of one.
#[inline(always)]
fn fold<const USUAL: usize>(
    words: &Words,
    place: &Range<usize>,
    mut state: __m512i,
    (key, merge): (impl Fn(__m512i) -> __m512i, impl Fn(__m512i, __m512i) -> __m512i),
) -> __m512i {
    let (vectors, rest) = words[place.clone()].as_chunks::<16>();
    if let Ok(vectors) = <&[_; USUAL]>::try_from(vectors) {
        // Only the last merge waits for the operand before.
        let mut own = key(Vector::load(&vectors[0]));
        for vector in &vectors[1..] {
            own = merge(own, key(Vector::load(vector)));
        }
        state = merge(state, own);
    } else {
        for vector in vectors {
            state = merge(state, key(Vector::load(vector)));
        }
    }
    if let Some(&half) = rest.first_chunk::<8>() {
        state = merge(state, key(Vector::load([half; 2].as_flattened())));
    }
    state
}

/// Whether this host's `vdpbf16ps` adds the odd product first and rounds after each addition, as
/// the processors' manuals say.
#[target_feature(enable = "avx512f,avx512bf16")]
fn bf16_dot_follows_the_model() -> bool {
    let mut random = fastrand::Rng::with_seed(0);
    // Two bf16 or one f32, of either sign, from 2^-15 to 2^17: many of their sums are rounded.
    let mut draw = || (random.u32(..) & 0x8fff_8fff) + 0x3800_3800;
    (0..64).all(|_| {
        let (a, b, sums) = (draw(), [(); 16].map(|()| draw()), [(); 16].map(|()| draw()));
        let mut got = [0; 16];
        dot_step(Vector::load(&sums), a, Vector::load(&b)).store(&mut got);
        (0..16).all(|lane| {
            let half = |word: u32, shift: u32| f32::from_bits((word << shift) & !0xffff);
            let add = |sum, shift| half(a, shift).mul_add(half(b[lane], shift), sum);
            add(add(f32::from_bits(sums[lane]), 0), 16).to_bits() == got[lane]
        })
    })
}
