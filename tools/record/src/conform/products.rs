//! The suite's `dpas` instructions.

use half::{bf16, f16};
use xesim::Arch;
use xesim::isa::Precision::{self, Bf, Hf, S4, S8, Tf32, U4, U8};
use xesim::isa::Type;
use xesim::trace::{Body, Dpas, DpasForm};

use super::series::Series;

const COLUMNS: usize = 16;

fn form(rows: u8, [a, b]: [Precision; 2], sum: Type) -> DpasForm {
    DpasForm { rows, a, b, c: sum, d: sum, keeps_denormals: true, is_scaled: false }
}

/// The terms in each sum.
fn depth(form: DpasForm) -> usize {
    256 / form.a.bits().max(form.b.bits())
}

fn storage(precision: Precision) -> Type {
    match precision {
        Bf => Type::Bf,
        Hf => Type::Hf,
        _ => Type::F,
    }
}

fn encode(ty: Type, values: impl Iterator<Item = f32>) -> Vec<u8> {
    match ty {
        Type::Bf => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
        Type::Hf => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
        _ => values.flat_map(f32::to_le_bytes).collect(),
    }
}

fn body(form: DpasForm, [a, b, c]: &[Vec<u8>; 3]) -> Body {
    Body::Dpas(Dpas::simulate(form, a, b, c).expect("the suite's forms exist"))
}

/// The elements of A, B and C.
fn counts(form: DpasForm) -> [usize; 3] {
    let (rows, depth) = (usize::from(form.rows), depth(form));
    [rows * depth, depth * COLUMNS, rows * COLUMNS]
}

fn floats(form: DpasForm, mut value: impl FnMut() -> f32) -> [Vec<u8>; 3] {
    let [a, b, c] = counts(form);
    [(storage(form.a), a), (storage(form.b), b), (form.c, c)]
        .map(|(ty, count)| encode(ty, (0..count).map(|_| value())))
}

const FLOATS: [(Precision, Type); 5] =
    [(Bf, Type::F), (Bf, Type::Bf), (Hf, Type::F), (Hf, Type::Hf), (Tf32, Type::F)];

/// Every form that OpenCL has a builtin for, on data whose every partial sum is exact.
pub fn checks() -> Vec<Series> {
    let mut random = fastrand::Rng::with_seed(0);
    let (mut integers, mut exact) = (Vec::new(), Vec::new());
    let with_and_without_c = |form, [a, b, c]: [Vec<u8>; 3]| {
        [c, Vec::new()].map(|c| body(form, &[a.clone(), b.clone(), c]))
    };
    for rows in [1, 2, 4, 8] {
        for [signed, unsigned] in [[S8, U8], [S4, U4]] {
            for factors in [[signed; 2], [signed, unsigned], [unsigned, signed], [unsigned; 2]] {
                let form = form(rows, factors, Type::D);
                let [a, b, c] = counts(form);
                let [a, b, mut c] = [a * signed.bits() / 8, b * signed.bits() / 8, c * 4]
                    .map(|len| (0..len).map(|_| random.u8(..)).collect::<Vec<_>>());
                // Whatever their signs, some sums wrap.
                c[..32].copy_from_slice(
                    &[i32::MAX, i32::MIN].map(i32::to_le_bytes).concat().repeat(4),
                );
                integers.extend(with_and_without_c(form, [a, b, c]));
            }
        }
        for (factor, sum) in FLOATS {
            let form = form(rows, [factor; 2], sum);
            exact.extend(with_and_without_c(form, floats(form, || random.i8(-3..=3).into())));
        }
    }
    vec![Series::check("integer dpas", integers), Series::check("float dpas, exact sums", exact)]
}

/// One row whose every column is `c` plus these products, and then plus products of -0.
fn sum(form: DpasForm, c: f32, terms: &[(f32, f32)]) -> Body {
    let term = |k| terms.get(k).copied().unwrap_or((-0.0, 0.0));
    let (depth, ty) = (depth(form), storage(form.a));
    let packed = 4 / ty.bytes();
    let b = (0..depth * COLUMNS).map(|at| term(at / packed / COLUMNS * packed + at % packed).1);
    let a = (0..depth).map(|k| term(k).0);
    body(form, &[encode(ty, a), encode(ty, b), encode(form.c, [c; COLUMNS].into_iter())])
}

/// Sums whose result tells how a device rounds.
pub fn probes(chip: Arch) -> Vec<Series> {
    let [bf, narrow_bf, hf, narrow_hf, tf] = FLOATS.map(|(factor, sum)| form(1, [factor; 2], sum));
    let two = |power| 2f32.powi(power);
    let (ulp, big) = (f32::EPSILON, two(15));
    let denormal = f32::from_bits(1 << 16);
    let flushing = DpasForm { keeps_denormals: false, ..bf };
    let nan = f32::from_bits(0xffc5_0000);
    let mut sums = vec![
        ("1 + 3/4 ulp", sum(bf, 1.0, &[(0.75, ulp)])),
        ("-1 - 3/4 ulp", sum(bf, -1.0, &[(-0.75, ulp)])),
        ("1 + 1/2 ulp", sum(bf, 1.0, &[(0.5, ulp)])),
        ("1 + 3/2 ulp", sum(bf, 1.0, &[(1.5, ulp)])),
        ("1 + 16 terms of 3/8 ulp", sum(bf, 1.0, &[(0.375, ulp); 16])),
        ("the same in f16", sum(hf, 1.0, &[(0.375 * two(-11), two(-12)); 16])),
        ("the same in tf32, with 8 terms", sum(tf, 1.0, &[(0.375, ulp); 8])),
        ("the same with a bf16 sum", sum(narrow_bf, 1.0, &[(0.375, two(-7)); 16])),
        ("the same with an f16 sum", sum(narrow_hf, 1.0, &[(0.375, two(-10)); 16])),
        ("a bf16 sum of 1 + 3/4 ulp", sum(narrow_bf, 1.0, &[(0.75, two(-7))])),
        ("1 + 2^30 - 2^30, in one stage", sum(bf, 1.0, &[(big, big), (-big, big)])),
        ("1 + 2^30 - 2^30, in two stages", sum(bf, 1.0, &[(big, big), (0.0, 0.0), (-big, big)])),
        ("2^30 - 2^30 + 1", sum(bf, big * big, &[(-big, big), (1.0, 1.0)])),
        ("2^30 + 1 - 2^30", sum(bf, big * big, &[(1.0, 1.0), (-big, big)])),
        ("2^128 - 2^128", sum(bf, 0.0, &[(two(127), 2.0), (two(127), -2.0)])),
        ("a tf32 factor of 1 + 3/4 ulp", sum(tf, 0.0, &[(1.0 + 0.75 * two(-10), 1.0)])),
        ("a denormal bf16 factor", sum(bf, 0.0, &[(denormal, two(100))])),
        ("a denormal f16 factor", sum(hf, 0.0, &[(two(-24), 1.0)])),
        ("a denormal tf32 factor", sum(tf, 0.0, &[(denormal, two(100))])),
        ("a denormal product", sum(bf, 0.0, &[(two(-100), two(-30))])),
        ("a denormal C", sum(bf, denormal, &[])),
        ("a NaN factor with a payload", sum(bf, 0.0, &[(nan, 1.0)])),
        ("a NaN C with a payload", sum(bf, nan, &[])),
        ("infinity times 0", sum(bf, 0.0, &[(f32::INFINITY, 0.0)])),
        ("-0 plus products of -0", sum(bf, -0.0, &[])),
    ];
    if chip != Arch::Pvc {
        sums.extend([
            ("a denormal factor, cr0 flushing", sum(flushing, 0.0, &[(denormal, two(100))])),
            ("a denormal product, cr0 flushing", sum(flushing, 0.0, &[(two(-100), two(-30))])),
        ]);
    }
    let mut probes: Vec<_> =
        sums.into_iter().map(|(name, body)| Series::probe(name, vec![body])).collect();

    let mut random = fastrand::Rng::with_seed(1);
    for (factor, sum) in FLOATS {
        let form = form(8, [factor; 2], sum);
        let bodies = (0..4).map(|_| body(form, &floats(form, || 2.0 * random.f32() - 1.0)));
        probes.push(Series::probe(&format!("random {form}"), bodies.collect()));
    }
    probes
}
