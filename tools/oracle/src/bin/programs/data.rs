//! What every program reads, and how what it writes is laid out and compared.

use fastrand::Rng;
use half::f16;
use strum::VariantArray;

use crate::types::Scalar::{self, Double, Float};

/// The input bytes for each scalar type.
pub const TABLE_BYTES: usize = 2048;
/// The output bytes of each work-item.
pub const RECORD_BYTES: usize = 512;
/// The first byte of a record that must match exactly. Before it lie 8 for each approximation.
pub const EXACT_START: usize = (8 * APPROXIMATIONS.len()).next_multiple_of(32);

/// An approximate function of `$0` and `$1`, its type, and the error that OpenCL allows it in ulps.
/// The `native_` ones have no bound, and are held to that of the `half_` ones, on 1.25 to 1.5.
pub const APPROXIMATIONS: [(&str, Scalar, u64); 20] = [
    ("sin($0)", Float, 4),
    ("cos($0)", Float, 4),
    ("exp($0)", Float, 3),
    ("exp2($0)", Float, 3),
    ("log($0)", Float, 3),
    ("log2($0)", Float, 3),
    ("rsqrt($0)", Float, 2),
    ("tanh($0)", Float, 5),
    ("pow($0, $1)", Float, 16),
    ("erf($0)", Float, 16),
    ("exp($0)", Double, 3),
    ("log($0)", Double, 3),
    ("rsqrt($0)", Double, 2),
    ("native_sin(TAME($0))", Float, 8192),
    ("native_cos(TAME($0))", Float, 8192),
    ("native_exp2(TAME($0))", Float, 8192),
    ("native_log2(TAME($0))", Float, 8192),
    ("native_sqrt(TAME($0))", Float, 8192),
    ("native_rsqrt(TAME($0))", Float, 8192),
    ("native_divide(TAME($0), TAME($1))", Float, 8192),
];

/// A table of ordinary and awkward values for each type.
pub fn input() -> Vec<u8> {
    let random = &mut Rng::with_seed(0);
    let mut bytes = Vec::new();
    for &scalar in Scalar::VARIANTS {
        for _ in 0..TABLE_BYTES / scalar.bytes() {
            bytes.extend(&bits(random, scalar).to_le_bytes()[..scalar.bytes()]);
        }
    }
    bytes
}

/// The bits of a random value, which is never a signalling NaN.
pub fn bits(random: &mut Rng, scalar: Scalar) -> u64 {
    let width = 8 * scalar.bytes() as u32;
    let (least, greatest) = match scalar {
        Scalar::Half => (-25, 16),
        Float => (-150, 128),
        Double => (-1075, 1024),
        _ => {
            let near = [0, 1 << (width - 1), 1 << random.u32(..width), random.u64(..)];
            let near = near[random.usize(..6).min(3)];
            return near.wrapping_add_signed(random.i64(-2..=2)) & (u64::MAX >> (64 - width));
        }
    };
    let scale = |exponent: i32| f64::from(exponent).exp2();
    let magnitude = match random.u32(..16) {
        0 => [0.0, 1.0, f64::INFINITY, f64::NAN][random.usize(..4)],
        1 => (1.0 + random.f64()) * scale(random.i32(least..least + 12)),
        2 => (1.0 + random.f64()) * scale(random.i32(least..greatest)),
        3 => scale([7, 8, 15, 16, 31, 32, 63, 64][random.usize(..8)]) - f64::from(random.u8(..2)),
        4..=6 => f64::from(random.u8(..)) / 2.0,
        _ => (1.0 + random.f64()) * scale(random.i32(-6..7)),
    };
    let value = if random.bool() { -magnitude } else { magnitude };
    match scalar {
        Scalar::Half => f16::from_f64(value).to_bits().into(),
        Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The first place where two correct runs could not both have written these outputs.
pub fn difference(expected: &[u8], actual: &[u8]) -> Option<String> {
    let words = |bytes: &[u8]| -> Vec<u64> {
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    };
    assert_eq!(expected.len(), actual.len());
    words(expected).into_iter().zip(words(actual)).enumerate().find_map(|(index, (want, got))| {
        let (record, byte) = (8 * index / RECORD_BYTES, 8 * index % RECORD_BYTES);
        let (scalar, ulps) = APPROXIMATIONS.get(byte / 8).map_or((Double, 0), |a| (a.1, a.2));
        // Each side may be that far from the true value, whose ulp may be twice theirs.
        let sign = 1 << (8 * scalar.bytes() - 1);
        let rank = |bits: u64| i128::from(bits & !sign) * if bits & sign == 0 { 1 } else { -1 };
        let close = ulps > 0 && rank(want).abs_diff(rank(got)) <= u128::from(4 * ulps);
        (want != got && !close).then(|| {
            let owner = record.checked_sub(1).map_or("SHARED".into(), |id| format!("id {id}, OUT"));
            format!("{owner} byte {byte}: expected {want:#018x}, got {got:#018x}")
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_approximations_may_differ_and_only_a_little() {
        let differs = |byte: usize, want: u64, got: u64| {
            let [mut expected, mut actual] = [[0; 2 * RECORD_BYTES]; 2];
            expected[RECORD_BYTES + byte..][..8].copy_from_slice(&want.to_le_bytes());
            actual[RECORD_BYTES + byte..][..8].copy_from_slice(&got.to_le_bytes());
            difference(&expected, &actual).is_some()
        };
        assert!(!differs(0, 0x3f80_0000, 0x3f7f_fffd));
        assert!(differs(0, 0x3f80_0000, 0x3f80_0020));
        assert!(differs(0, 0x3f80_0000, 0xbf80_0000));
        assert!(differs(EXACT_START, 0x3f80_0000, 0x3f80_0001));
        assert!(differs(EXACT_START, 0, 1 << 63));
    }
}
