//! Executes a batch: unpacks each factor once, then multiplies with sums held in host registers.
//!
//! The code is generic over the host's vector, and is inlined into a function compiled for it.

use std::cell::RefCell;

use half::f16;
use half::slice::HalfFloatSliceExt;
use zerocopy::{FromBytes, FromZeros, IntoBytes, transmute_mut, transmute_ref};

use super::format::{Floats, Format, Integers, Minifloats, PLANES, extend, ones};
use super::operands::{COLUMNS, DEPTH, ROWS, bits, is_signed};
use super::plan::{Accumulator, Batch, Chain, FACTORS, Factors};
use super::scale::{execute_reference, scale_factors};
use crate::isa::{Precision, Type};

/// The general registers.
pub(super) type Words = [u32; 512 * 16];
/// All rows of a 32-bit accumulator.
type Tile = [u32; ROWS * COLUMNS];

const A_WORDS: usize = ROWS * DEPTH;
const B_WORDS: usize = DEPTH * COLUMNS;

/// A batch's factors, unpacked: the planes of each lie together.
#[derive(FromZeros)]
#[repr(C, align(64))]
pub(super) struct Scratch {
    a: [[u32; A_WORDS]; FACTORS * PLANES],
    b: [[u32; B_WORDS]; FACTORS * PLANES],
    /// The product of each B with an A of zeros.
    bias: [[u32; COLUMNS]; FACTORS],
    /// Stands in for an accumulator that is not in place.
    staged: Tile,
}

/// Lends this host thread's scratch space.
pub(super) fn with_scratch(work: impl FnOnce(&mut Scratch)) {
    thread_local! {
        static SCRATCH: RefCell<Box<Scratch>> = RefCell::new(Box::new(Scratch::new_zeroed()));
    }
    SCRATCH.with_borrow_mut(|scratch| work(scratch));
}

/// A kernel's code, which may need optional instructions. The flag keeps denormals.
pub(super) type Code = unsafe fn(&Batch, &mut Words, &mut Scratch, bool);

/// A product of these floats is exact in f64, and a sum rounded to f64 and then to f32 is rounded
/// correctly, so this is a fused multiply-add that needs no instruction for one.
pub(super) fn run_floats(
    batch: &Batch,
    words: &mut Words,
    scratch: &mut Scratch,
    keep_denormals: bool,
) {
    let wide = |bits| f64::from(f32::from_bits(bits));
    let step = |sum: [u32; 4], a, b: [u32; 4]| {
        sum.zip_lanes(b, |sum, b| ((wide(a) * wide(b) + wide(sum)) as f32).to_bits())
    };
    execute_floats(batch, words, scratch, keep_denormals, step);
}

pub(super) fn run_integers(batch: &Batch, words: &mut Words, scratch: &mut Scratch, _: bool) {
    let product = |a: u32, b: u32| i32::from(a as i16) * i32::from(b as i16);
    let step = |sum: [u32; 4], a: u32, b: [u32; 4]| {
        sum.zip_lanes(b, |sum, b| {
            sum.wrapping_add_signed(product(a, b) + product(a >> 16, b >> 16))
        })
    };
    execute(batch, words, scratch, Integers::<16>::new(batch), step);
}

/// A host vector of 32-bit lanes, no wider than a row.
///
/// # Safety
/// It must have no padding, and any bits must be a valid value.
pub(super) unsafe trait Vector: Copy {
    const LANES: usize = size_of::<Self>() / 4;
    /// Whether the host has the registers for two accumulators.
    const HOLDS_PAIRS: bool = Self::LANES == COLUMNS;

    #[inline(always)]
    fn load(words: &[u32]) -> Self {
        // SAFETY: the slice holds a whole vector, and any bits are valid.
        unsafe { words[..Self::LANES].as_ptr().cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    fn store(self, words: &mut [u32]) {
        // SAFETY: the slice holds a whole vector, which has no padding.
        unsafe { words[..Self::LANES].as_mut_ptr().cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn zip_lanes(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        let (mut ours, mut theirs) = ([0; COLUMNS], [0; COLUMNS]);
        self.store(&mut ours);
        other.store(&mut theirs);
        for lane in 0..Self::LANES {
            ours[lane] = combine(ours[lane], theirs[lane]);
        }
        Self::load(&ours)
    }
}

// SAFETY: it is plain integers.
unsafe impl Vector for [u32; 4] {}

/// Executes the batch. `step` adds to a row's sums the products of a word of A with words of B.
#[inline(always)]
pub(super) fn execute<V: Vector, F: Format>(
    batch: &Batch,
    words: &mut Words,
    scratch: &mut Scratch,
    format: F,
    step: impl Fn(V, u32, V) -> V + Copy,
) {
    let Scratch { a, b, bias, staged } = scratch;
    let planes = format.planes();
    unpack::<_, 1>(&batch.a, batch.slot_bits, words, a, planes, |w, p| format.unpack_a(w, p));
    unpack::<_, COLUMNS>(&batch.b, batch.slot_bits, words, b, planes, |w, p| format.unpack_b(w, p));
    if !batch.scaled.is_empty() && !scale_factors(batch, words.as_bytes(), (a, b), planes) {
        return execute_reference(batch, transmute_mut!(words), !F::FLUSHES);
    }
    if F::BIASED {
        for (bias, b) in bias.iter_mut().zip(b.chunks(planes)).take(batch.b.places.len()) {
            let mut sum = V::load(&[0; COLUMNS]);
            for row in b.as_flattened().as_chunks::<COLUMNS>().0 {
                sum = step(sum, format.unpack_a(0, 0), V::load(row));
            }
            sum.store(bias);
        }
    }

    let array = Array { a, b, bias, format, step };
    let (pairs, unpaired) =
        batch.pairs.split_at(if V::HOLDS_PAIRS { batch.pairs.len() } else { 0 });
    for [left, right] in pairs {
        let tiles = words.get_disjoint_mut([left.d.place.clone(), right.d.place.clone()]);
        let [x, y] = tiles.expect("a batch's accumulators are disjoint");
        array.multiply([left, right], [tile(x), tile(y)]);
    }
    for chain in unpaired.as_flattened().iter().chain(&batch.singles) {
        let sums = if chain.in_place {
            tile(&mut words[chain.d.place.clone()])
        } else {
            read_accumulator(&chain.c, words, staged);
            &mut *staged
        };
        array.multiply([chain], [sums]);
        if !chain.in_place {
            write_accumulator(&chain.d, words, staged);
        }
    }
}

/// [`execute`] for floats, whose `step` is a fused multiply-add.
#[inline(always)]
pub(super) fn execute_floats<V: Vector>(
    batch: &Batch,
    words: &mut Words,
    scratch: &mut Scratch,
    keep_denormals: bool,
    step: impl Fn(V, u32, V) -> V + Copy,
) {
    let precision = batch.a.precision;
    match (precision, keep_denormals) {
        (Precision::Tf32, true) => {
            execute(batch, words, scratch, Floats::<1, false> { precision }, step)
        }
        (Precision::Tf32, false) => {
            execute(batch, words, scratch, Floats::<1, true> { precision }, step)
        }
        (Precision::Bf8 | Precision::Hf8, _) => {
            execute(batch, words, scratch, Minifloats::<4>::new(batch), step)
        }
        (Precision::E2m1, _) => execute(batch, words, scratch, Minifloats::<8>::new(batch), step),
        (Precision::Bf, false) => {
            execute(batch, words, scratch, Floats::<2, true> { precision }, step)
        }
        _ => execute(batch, words, scratch, Floats::<2, false> { precision }, step),
    }
}

#[inline(always)]
fn tile(words: &mut [u32]) -> &mut Tile {
    words.try_into().expect("an accumulator in place has every row")
}

/// Unpacks each factor into `planes` consecutive elements of `out`.
#[inline(always)]
fn unpack<const WORDS: usize, const LANES: usize>(
    factors: &Factors,
    slot_bits: usize,
    words: &Words,
    out: &mut [[u32; WORDS]],
    planes: usize,
    unpack_word: impl Fn(u32, usize) -> u32,
) {
    for (index, place) in factors.places.iter().enumerate() {
        let (packed, filled) = (&words[place.clone()], &mut None);
        let whole: &[u32; WORDS] = match packed.try_into() {
            Ok(whole) => whole,
            Err(_) => filled.insert(fill::<WORDS, LANES>(factors, slot_bits, packed)),
        };
        for (plane, out) in out[index * planes..][..planes].iter_mut().enumerate() {
            for (out, &word) in out.iter_mut().zip(whole) {
                *out = unpack_word(word, plane);
            }
        }
    }
}

/// Brings a factor to full size: missing rows become zero, and narrow integers fill their slots.
/// Consecutive elements along k are `LANES` words apart.
#[inline(always)]
fn fill<const WORDS: usize, const LANES: usize>(
    factors: &Factors,
    slot_bits: usize,
    packed: &[u32],
) -> [u32; WORDS] {
    let mut whole = [0; WORDS];
    let (bits, signed) = (bits(factors.precision), is_signed(factors.precision));
    if bits == slot_bits {
        whole[..packed.len()].copy_from_slice(packed);
        return whole;
    }
    // Each word takes its share of a packed one, and moves the halves of each field apart in turn.
    let ratio = slot_bits / bits;
    let (share, packed) = (32 / ratio, packed.as_chunks::<LANES>().0);
    for part in 0..ratio {
        let outs = whole.as_chunks_mut::<LANES>().0[part..].iter_mut().step_by(ratio);
        for (out, packed) in outs.zip(packed) {
            *out = packed.map(|word| (word >> (part * share)) & ((1 << share) - 1));
        }
    }
    for width in [16, 8, 4].into_iter().filter(|&width| width >= slot_bits) {
        let used = width / ratio;
        let mask = ones(width) * ((1 << used) - 1);
        whole.iter_mut().for_each(|word| *word = (*word | (*word << (width - used))) & mask);
    }
    whole.iter_mut().for_each(|word| *word = extend(*word, bits, slot_bits, signed));
    whole
}

#[inline(always)]
fn read_accumulator(c: &Accumulator, words: &Words, tile: &mut Tile) {
    let source = &words[c.place.clone()];
    *tile = [0; _];
    match c.ty {
        _ if source.is_empty() => {}
        Type::Hf => {
            let floats: &mut [f32; ROWS * COLUMNS] = transmute_mut!(tile);
            view::<f16>(source).convert_to_f32_slice(&mut floats[..source.len() * 2]);
        }
        Type::Bf => {
            for (out, &half) in tile.iter_mut().zip(view::<u16>(source)) {
                *out = u32::from(half) << 16;
            }
        }
        _ => tile[..source.len()].copy_from_slice(source),
    }
}

#[inline(always)]
fn write_accumulator(d: &Accumulator, words: &mut Words, tile: &Tile) {
    let out = &mut words[d.place.clone()];
    match d.ty {
        Type::Hf => {
            let floats: &[f32; ROWS * COLUMNS] = transmute_ref!(tile);
            let floats = &floats[..out.len() * 2];
            view_mut::<f16>(out).convert_from_f32_slice(floats);
        }
        Type::Bf => {
            // To nearest even. The canonical NaN needs no case of its own.
            for (out, &bits) in view_mut(out).iter_mut().zip(tile) {
                *out = (bits.wrapping_add(0x7fff + ((bits >> 16) & 1)) >> 16) as u16;
            }
        }
        _ => out.copy_from_slice(&tile[..out.len()]),
    }
}

fn view<T: FromBytes + zerocopy::Immutable>(words: &[u32]) -> &[T] {
    FromBytes::ref_from_bytes(words.as_bytes()).expect("words are whole, aligned halves")
}

fn view_mut<T: FromBytes + IntoBytes>(words: &mut [u32]) -> &mut [T] {
    FromBytes::mut_from_bytes(words.as_mut_bytes()).expect("words are whole, aligned halves")
}

/// The systolic array, loaded with a batch's unpacked factors.
struct Array<'a, F, Step> {
    a: &'a [[u32; A_WORDS]],
    b: &'a [[u32; B_WORDS]],
    bias: &'a [[u32; COLUMNS]],
    format: F,
    step: Step,
}

impl<F: Format, Step> Array<'_, F, Step> {
    /// Adds each chain's products to its tile. The chains multiply the same As.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn multiply<V: Vector, const N: usize>(&self, chains: [&Chain; N], tiles: [&mut Tile; N])
    where
        Step: Fn(V, u32, V) -> V,
    {
        // Eight sums of each chain are in registers: whole rows, which share the loads of B.
        let (format, planes, width) = (self.format, self.format.planes(), COLUMNS / V::LANES);
        let row_count = chains[0].d.place.len() * 4 / (COLUMNS * chains[0].d.ty.bytes());
        for first_row in (0..ROWS).step_by(ROWS / width) {
            if first_row >= row_count {
                break;
            }
            let get_offset = |sum: usize| first_row * COLUMNS + sum * V::LANES;
            let mut sums = [[V::load(&[0; COLUMNS]); ROWS]; N];
            for n in 0..N {
                for sum in 0..ROWS {
                    sums[n][sum] = V::load(&tiles[n][get_offset(sum)..]);
                }
            }
            for (index, link) in chains[0].links.iter().enumerate() {
                let a = &self.a[link.a * planes..][..planes];
                let mut b = [self.b; N];
                for n in 0..N {
                    let factor = chains[n].links[index].b;
                    b[n] = &self.b[factor * planes..][..planes];
                    for sum in 0..ROWS {
                        let bias = V::load(&self.bias[factor % FACTORS][sum % width * V::LANES..]);
                        sums[n][sum] = sums[n][sum].zip_lanes(bias, |s, b| format.enter(s, b));
                    }
                }
                for first_plane in (0..planes).step_by(F::STAGE_PLANES) {
                    let a = &a[first_plane..][..F::STAGE_PLANES];
                    let b = b.map(|b| &b[first_plane..][..F::STAGE_PLANES]);
                    for stage in 0..DEPTH {
                        for plane in 0..F::STAGE_PLANES {
                            let a = &a[plane][first_row * DEPTH..][..ROWS / width * DEPTH];
                            for sum in 0..ROWS {
                                let (row, column) = (sum / width, sum % width * V::LANES);
                                for n in 0..N {
                                    let b = V::load(&b[n][plane][stage * COLUMNS + column..]);
                                    sums[n][sum] =
                                        (self.step)(sums[n][sum], a[row * DEPTH + stage], b);
                                }
                            }
                        }
                    }
                }
            }
            for n in 0..N {
                for sum in 0..ROWS {
                    let result = sums[n][sum].zip_lanes(sums[n][sum], |sum, _| format.leave(sum));
                    result.store(&mut tiles[n][get_offset(sum)..]);
                }
            }
        }
    }
}
