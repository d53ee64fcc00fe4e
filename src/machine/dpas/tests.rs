//! The reference against host arithmetic, and every tuned kernel against the reference.

use fastrand::Rng;
use half::{bf16, f16};
use zerocopy::IntoBytes;

use super::*;
use crate::isa::Precision::{self, *};
use crate::isa::{Matrix, Register, Scales, Type};

const INTEGERS: [Precision; 6] = [U2, S2, U4, S4, U8, S8];
const A: usize = 10 * 64;
const B: usize = 20 * 64;
const C: usize = 30 * 64;
const D: usize = 40 * 64;
const SCALES: usize = 500 * 64;

#[derive(Clone)]
#[repr(align(64))]
struct File(Registers);

impl File {
    fn new() -> Self {
        Self([0; _])
    }

    fn set<T: IntoBytes + zerocopy::Immutable + ?Sized>(&mut self, at: usize, value: &T) {
        value.write_to_prefix(&mut self.0[at..]).unwrap();
    }

    fn get<T: FromBytes>(&self, at: usize) -> T {
        T::read_from_prefix(&self.0[at..]).unwrap().0
    }

    /// Executes by the reference, having checked that every kernel of this host agrees with it.
    fn execute(&mut self, instructions: &[Dpas], keep_denormals: bool) {
        let before = self.clone();
        for dpas in instructions {
            reference(dpas, &mut self.0, keep_denormals).unwrap();
        }
        for rank in 0..4 {
            let choose = |batch: &Batch| {
                let kernels = list_kernels(Simd::best(), batch);
                kernels[rank % kernels.len()]
            };
            let mut tuned = before.clone();
            Run::bind_with(instructions, choose).unwrap().execute(&mut tuned.0, keep_denormals);
            let differs = (0..self.0.len()).find(|&byte| tuned.0[byte] != self.0[byte]);
            assert_eq!(differs, None, "kernel {rank} on {instructions:?}");
        }
    }
}

fn matrix<T>(at: usize, ty: T) -> Matrix<T> {
    Matrix { register: Register::General((at / 64) as u16), byte: (at % 64) as u8, ty }
}

fn dpas(a: Precision, b: Precision, sums: Type) -> Dpas {
    let (destination, c) = (matrix(D, sums), matrix(C, sums));
    Dpas { depth: 8, rows: 8, destination, c, b: matrix(B, b), a: matrix(A, a), scales: None }
}

/// The first element of D, given the first words of A's first row and of B's first column.
fn first_sum(dpas: Dpas, c: u32, a: &[u32], b: &[u32], keep_denormals: bool) -> u32 {
    let mut file = File::new();
    file.set(C, &c);
    file.set(A, a);
    b.iter().enumerate().for_each(|(stage, word)| file.set(B + 64 * stage, word));
    file.execute(&[dpas], keep_denormals);
    file.get::<u32>(D) & (u32::MAX >> (32 - 8 * dpas.destination.ty.bytes()))
}

fn bf16_pair(even: f32, odd: f32) -> u32 {
    zerocopy::transmute!([even, odd].map(bf16::from_f32))
}

/// Packs values into bytes, the first in the lowest bits.
fn pack(values: impl Iterator<Item = i32>, precision: Precision) -> Vec<u8> {
    let width = operands::bits(precision);
    let encode = |value: i32| match precision {
        Bf => bf16::from_f32(value as f32).to_bits().into(),
        Hf => f16::from_f32(value as f32).to_bits().into(),
        Tf32 => (value as f32).to_bits(),
        _ => value.cast_unsigned(),
    };
    let bits: Vec<u8> =
        values.flat_map(|v| (0..width).map(move |bit| (encode(v) >> bit & 1) as u8)).collect();
    bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | bit)).collect()
}

#[test]
fn every_precision_gives_the_matrix_product() {
    let mut random = Rng::with_seed(1);
    let mixed = INTEGERS.into_iter().flat_map(|a| INTEGERS.map(|b| (a, b, Type::D)));
    for (a_type, b_type, sums) in mixed.chain([Bf, Hf, Tf32].map(|p| (p, p, Type::F))) {
        let widths = [a_type, b_type].map(operands::bits);
        let terms = match widths {
            [32, _] => 8,
            [16, _] => 16,
            [8, _] | [_, 8] => 32,
            _ => 64,
        };
        let mut draw = |precision, count| -> Vec<i32> {
            let span = 1 << operands::bits(precision).min(8);
            let low = if matches!(precision, U2 | U4 | U8) { 0 } else { -span / 2 };
            (0..count).map(|_| low + random.i32(0..span)).collect()
        };
        let (a, b, c) = (draw(a_type, 8 * terms), draw(b_type, terms * 16), draw(S8, 8 * 16));
        let encode = |v: i32| if sums == Type::F { (v as f32).to_bits() } else { v as u32 };

        let mut file = File::new();
        file.set(A, &pack(a.iter().copied(), a_type)[..]);
        for column in 0..16 {
            let packed = pack((0..terms).map(|k| b[k * 16 + column]), b_type);
            for (register, word) in packed.chunks(4).enumerate() {
                file.set(B + 64 * register + 4 * column, word);
            }
        }
        c.iter().enumerate().for_each(|(index, &c)| file.set(C + 4 * index, &encode(c)));
        file.execute(&[dpas(a_type, b_type, sums)], true);

        let product = |index: usize| -> i32 {
            (0..terms).map(|k| a[index / 16 * terms + k] * b[k * 16 + index % 16]).sum()
        };
        let expected: [u32; 128] = std::array::from_fn(|index| encode(c[index] + product(index)));
        assert_eq!(file.get::<[u32; 128]>(D), expected, "{a_type} by {b_type}");
    }
}

#[test]
fn integer_sums_wrap() {
    let sum = first_sum(dpas(U8, U8, Type::D), i32::MAX as u32, &[255], &[255], true);
    assert_eq!(sum as i32, i32::MIN + 255 * 255 - 1);
}

#[test]
fn the_odd_product_of_a_pair_is_added_first() {
    let (big, ones) = (16_777_216.0_f32, [bf16_pair(1.0, 1.0)]);
    let sum = |pair| first_sum(dpas(Bf, Bf, Type::F), big.to_bits(), &[pair], &ones, true);
    assert_eq!(f32::from_bits(sum(bf16_pair(1.0, -big))), 1.0);
    assert_eq!(f32::from_bits(sum(bf16_pair(-big, 1.0))), 0.0);
}

#[test]
fn tf32_is_truncated() {
    let sum = first_sum(dpas(Tf32, Tf32, Type::F), 0, &[0x3f80_3fff], &[1.0_f32.to_bits()], true);
    assert_eq!(sum, 0x3f80_2000);
}

#[test]
fn a_16_bit_result_is_rounded_once() {
    let ones = [bf16_pair(1.0, 1.0); 2];
    let sum = first_sum(dpas(Bf, Bf, Type::Bf), bf16_pair(256.0, 0.0), &ones, &ones, true);
    assert_eq!(sum, bf16_pair(260.0, 0.0));
}

#[test]
fn cr0_decides_on_bf16_denormals_but_not_on_f16() {
    let bf = |keep| first_sum(dpas(Bf, Bf, Type::F), 0, &[1], &[bf16_pair(1.0, 0.0)], keep);
    assert_eq!([bf(true), bf(false)], [0x1_0000, 0]);
    assert_eq!(first_sum(dpas(Hf, Hf, Type::Hf), 0, &[1], &[0x3c00], false), 1);
}

#[test]
fn nans_are_canonical() {
    let nan = |precision, ty| first_sum(dpas(precision, precision, ty), 0, &[0xffff], &[1], true);
    let nans = [nan(Bf, Type::F), nan(Bf, Type::Bf), nan(Hf, Type::Hf)];
    assert_eq!(nans, [0x7fc0_0000, 0x7fc0, 0x7e00]);
}

#[test]
fn sums_that_only_just_become_denormal_are_kept() {
    // Each pair of products cancels to its last bit, on either side of 2^-126.
    for a_exponent in [0, 1, 2, 70, 127] {
        for b_exponent in 138 - a_exponent..146 - a_exponent {
            let (a, b) = (a_exponent << 7, b_exponent << 7);
            let (a, b) = ((a + 2) << 16 | (a + 3), (b + 2) << 16 | (b + 1) | 0x8000);
            assert_ne!(first_sum(dpas(Bf, Bf, Type::F), 0, &[a], &[b], true), 0);
        }
    }
    for exponent in 20..28 {
        let (c, a, b) = (exponent << 23 | 1, 0x8000 | 63 << 7, (exponent + 64) << 7);
        assert_ne!(first_sum(dpas(Bf, Bf, Type::F), c, &[a], &[b], true), 0);
    }
}

/// Registers of 16-bit halves that are close in size, with some share of awkward ones.
fn random_file(random: &mut Rng) -> File {
    const AWKWARD: [u16; 10] = [0, 1, 0x7f, 0x80, 0x3ff, 0x7bff, 0x7c00, 0x7f7f, 0x7f80, 0x7fc1];
    let centre = random.choice([0, 0x1c00, 0x2380, 0x3800, 0x3e00, 0x3e00, 0x5e00]).unwrap();
    let [awkward, zero] = [(); 2].map(|()| random.choice([0, 0, 1, 30, 1000]).unwrap());
    let halves: [u16; 16384] = std::array::from_fn(|_| {
        let magnitude = match random.u32(..1024) {
            n if n < awkward && random.bool() => random.u16(..),
            n if n < awkward => random.choice(AWKWARD).unwrap(),
            n if n < zero => 0,
            _ => centre + random.u16(..0x400),
        };
        magnitude | random.u16(..) & 0x8000
    });
    File(zerocopy::transmute!(halves))
}

/// A run like a compiler's, in which some share of the operands is anywhere and of any type.
fn random_run(random: &mut Rng) -> Vec<Dpas> {
    let types = |random: &mut Rng| match random.choice([Bf, Bf, Hf, Tf32, S8, Hf8, E2m1]).unwrap() {
        Bf => (Bf, Bf, [Type::F, Type::Bf]),
        Hf => (Hf, Hf, [Type::F, Type::Hf]),
        Hf8 => (
            random.choice([Bf8, Hf8]).unwrap(),
            random.choice([Bf8, Hf8]).unwrap(),
            [Type::F, Type::Bf],
        ),
        E2m1 => (E2m1, E2m1, [Type::F, Type::Bf]),
        Tf32 => (Tf32, Tf32, [Type::F; 2]),
        _ => (INTEGERS[random.usize(..6)], INTEGERS[random.usize(..6)], [Type::D, Type::Ud]),
    };
    let (usual, odds) = (types(random), random.choice([2, 8, 40, 1000]).unwrap());
    let [a_count, b_count, d_count] = [(); 3].map(|()| random.choice([1, 2, 4, 20]).unwrap());
    let is_scaled = random.u8(..4) == 0;
    let instruction = |_| {
        let mut fork = random.fork();
        let mut rare = || fork.u32(..odds) == 0;
        let (a_type, b_type, sums) = if rare() { types(random) } else { usual };
        let d = 96 * 64 + 512 * random.usize(..d_count);
        let (a, b) = (256 * random.usize(..a_count), 2048 + 256 * random.usize(..b_count));
        let mut place = |usual| if rare() { 88 * 64 + 4 * random.usize(..512) } else { usual };
        let [a, b, c, d] = [a, b, d, d].map(&mut place);
        let mut c = matrix(c, sums[usize::from(rare())]);
        if rare() {
            c.register = Register::Null;
        }
        let rows = if rare() { random.u8(1..=8) } else { 8 };
        let destination = matrix(d, sums[usize::from(rare())]);
        let mut scale =
            || matrix(if rare() { d } else { SCALES } + 16 * random.usize(..4), Type::Ub);
        let scales = (is_scaled && sums[1].is_float() && a_type != Tf32)
            .then_some(Scales { a: scale(), b: scale() });
        Dpas { depth: 8, rows, destination, c, b: matrix(b, b_type), a: matrix(a, a_type), scales }
    };
    (0..1 + (a_count * b_count + d_count) % 43).map(instruction).collect()
}

#[test]
fn tuned_runs_equal_the_reference() {
    fn property(seed: u64, keep_denormals: bool) {
        let random = &mut Rng::with_seed(seed);
        let mut file = random_file(random);
        let spread = random.choice([3, 3, 127]).unwrap();
        file.set(SCALES, &[(); 128].map(|()| random.u8(127 - spread..=128 + spread)));
        file.execute(&random_run(random), keep_denormals);
    }
    crate::testing::create_quickcheck()
        .tests(1200)
        .max_tests(1200)
        .quickcheck(property as fn(u64, bool));
}

#[test]
fn eight_bit_floats_have_the_values_of_the_ocp_formats() {
    use rustc_apfloat::ieee::{Float8E4M3FN, Float8E5M2, Single};
    use rustc_apfloat::{Float, FloatConvert};
    fn widen<F: FloatConvert<Single>>(code: u32) -> f32 {
        f32::from_bits(F::from_bits(code.into()).convert(&mut false).value.to_bits() as u32)
    }
    for code in 0..256 {
        for (precision, one, expected) in
            [(Hf8, 0x38, widen::<Float8E4M3FN>(code)), (Bf8, 0x3c, widen::<Float8E5M2>(code))]
        {
            let actual = f32::from_bits(first_sum(
                dpas(precision, precision, Type::F),
                0,
                &[code],
                &[one],
                false,
            ));
            assert!(
                actual == expected || actual.is_nan() && expected.is_nan(),
                "{precision} {code:#x}: {actual}"
            );
        }
    }
}

#[test]
fn each_group_of_32_products_has_its_own_scales() {
    let scales = Some(Scales { a: matrix(SCALES, Type::Ub), b: matrix(SCALES + 64, Type::Ub) });
    let compute = |[a_first, a_second, b_first, b_second]: [u8; 4]| {
        let mut file = File::new();
        // Row 1 and column 2: 6 x 1 at k = 0, and 1.5 x -2 at k = 32.
        for (offset, code) in [(A + 32, 7u8), (A + 48, 3), (B + 8, 2), (B + 4 * 64 + 8, 12)] {
            file.set(offset, &code);
        }
        for (offset, scale) in [(1, a_first), (33, a_second), (66, b_first), (98, b_second)] {
            file.set(SCALES + offset, &scale);
        }
        file.execute(&[Dpas { scales, ..dpas(E2m1, E2m1, Type::F) }], true);
        file.get::<f32>(D + 4 * 18)
    };
    assert_eq!(compute([128, 127, 129, 126]), 6.0 * 8.0 - 3.0 / 2.0);
    assert_eq!(compute([254, 0, 0, 254]), 3.0);
    assert!(compute([127, 255, 127, 127]).is_nan());
}

#[test]
fn older_chips_lack_narrow_floats_and_the_upper_registers() {
    let upper = Dpas { b: matrix(249 * 64, Bf), ..dpas(Bf, Bf, Type::F) };
    for dpas in [dpas(Bf8, Bf8, Type::F), upper] {
        assert!(validate_for(&dpas, crate::Arch::Ptl).is_err());
        assert_eq!(validate_for(&dpas, crate::Arch::Cri), Ok(()));
    }
}

#[test]
fn unmodelled_forms_are_refused_by_name() {
    let good = dpas(Bf, Bf, Type::F);
    let null = Matrix { register: Register::Null, ..good.destination };
    for (bad, cause) in [
        (Dpas { depth: 4, ..good }, "dpas.4x8"),
        (Dpas { rows: 0, ..good }, "dpas.8x0"),
        (dpas(Bf, Hf, Type::F), ":bf by :hf"),
        (dpas(Bf8, E2m1, Type::F), ":bf8 by :e2m1"),
        (dpas(Bf, Bf, Type::Hf), "accumulator of :hf"),
        (Dpas { destination: null, ..good }, "dst of dpas does not lie"),
        (Dpas { b: matrix(505 * 64, Bf), ..good }, "src1 of dpas does not lie"),
        (Dpas { a: matrix(2, Bf), ..good }, "src2 of dpas is not aligned"),
    ] {
        let error = Run::bind(Simd::best(), &[good, bad]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn undefined_bytes_spread_unless_multiplied_by_a_defined_zero() {
    let mut file = File(zerocopy::transmute!([bf16::ONE; 16384]));
    let tainted = |file: &File, undefined: &[usize]| -> Vec<usize> {
        let mark = |byte| undefined.contains(&byte).then_some(());
        let marks = taint(&dpas(Bf, Bf, Type::F), &file.0, mark);
        (0..128).filter(|element| marks[4 * element].is_some()).collect()
    };
    // Row 2 of A and column 5 of B, both at k = 3.
    let (a, b) = (A + 2 * 32 + 6, B + 64 + 5 * 4 + 2);
    assert_eq!(tainted(&file, &[D]), [0; 0]);
    assert_eq!(tainted(&file, &[C + 4 * 37 + 3]), [37]);
    assert_eq!(tainted(&file, &[a]), Vec::from_iter(32..48));
    assert_eq!(tainted(&file, &[b + 1]), Vec::from_iter((5..128).step_by(16)));

    file.set(b, &bf16::NEG_ZERO);
    assert_eq!(tainted(&file, &[a]), Vec::from_iter((32..48).filter(|&element| element != 37)));
    assert!(tainted(&file, &[a, b]).contains(&37));
}
