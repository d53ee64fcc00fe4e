//! Conversions, division and square root, as Intel's compiler emits them, against host arithmetic.

use std::fs;

use half::{bf16, f16};
use xesim::runtime::{Argument, Executable, Grid, Options};
use xesim::{Arch, toolchain};

const INPUT_COUNT: usize = 1 << 16;
/// Stands for every NaN.
const NAN: u64 = 1 << 62;

/// One work-item's inputs: every 16-bit value `x` once, and two random words.
#[derive(Clone, Copy, Debug)]
struct Inputs {
    x: u16,
    random: [u64; 2],
}

impl Inputs {
    fn get_half(self) -> f64 {
        f16::from_bits(self.x).to_f64()
    }

    /// `x` above low bits that are often a tie for a narrower format.
    fn get_single(self) -> f32 {
        let mask = if self.random[0] >> 63 == 0 { 0xffff } else { 0xf000 };
        f32::from_bits(u32::from(self.x) << 16 | self.random[0] as u32 & mask)
    }

    /// `x` above random low bits.
    fn get_double(self) -> f64 {
        f64::from_bits(u64::from(self.x) << 48 | self.random[0] >> 16)
    }
}

/// The same inputs in OpenCL C.
const PROLOGUE: &str = "
    size_t i = get_global_id(0);
    ushort x = i;
    ulong r = random[2 * i], s = random[2 * i + 1];
    half h = as_half(x);
    float f = as_float((uint)x << 16 | (uint)r & (r >> 63 == 0 ? 0xffff : 0xf000));
    double d = as_double((ulong)x << 48 | r >> 16);";

/// A binary floating-point format of up to 19 bits, as the table of its finite magnitudes.
struct Format {
    /// By encoding, and then the value that the first non-finite encoding would have.
    magnitudes: Vec<f64>,
    sign_bit: u64,
    has_infinity: bool,
}

impl Format {
    fn new(exponent_bits: u32, mantissa_bits: u32, has_infinity: bool) -> Self {
        let (sign_bit, one) = (1u64 << (exponent_bits + mantissa_bits), 1u64 << mantissa_bits);
        let decode = |bits: u64| {
            let exponent = (bits / one).max(1) as i32 - (1 << (exponent_bits - 1)) + 1;
            let significand = if bits < one { bits } else { one + bits % one };
            significand as f64 * 2f64.powi(exponent - mantissa_bits as i32)
        };
        let overflow = sign_bit - if has_infinity { one } else { 1 };
        Self { magnitudes: (0..=overflow).map(decode).collect(), sign_bit, has_infinity }
    }

    fn get_overflow(&self) -> u64 {
        self.magnitudes.len() as u64 - 1
    }

    fn decode(&self, bits: u64) -> f64 {
        let magnitude = match bits & (self.sign_bit - 1) {
            index if index < self.get_overflow() => self.magnitudes[index as usize],
            index if index == self.get_overflow() && self.has_infinity => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign_bit == 0 { magnitude } else { -magnitude }
    }

    /// Rounds by an OpenCL `mode`, such as `rte`.
    fn round(&self, value: f64, mode: &str) -> f64 {
        let (exact, is_negative) = (value.abs(), value.is_sign_negative());
        let sign = if is_negative { self.sign_bit } else { 0 };
        if !value.is_finite() {
            return if self.has_infinity { value } else { f64::NAN };
        }
        let count = self.magnitudes.partition_point(|&magnitude| magnitude <= exact);
        let below = (count - 1).min(self.magnitudes.len() - 2);
        let [low, high] = [below, below + 1].map(|index| self.magnitudes[index]);
        let middle = low.midpoint(high);
        let rounds_up = match mode {
            "rte" => exact > middle || exact == middle && below % 2 == 1,
            "rtz" => false,
            _ => exact > low && is_negative == (mode == "rtn"),
        };
        self.decode(sign | (below as u64 + u64::from(rounds_up)))
    }

    fn clamp_finite(&self, value: f64) -> f64 {
        let max_normal = self.decode(self.get_overflow() - 1);
        if value.is_finite() { value.clamp(-max_normal, max_normal) } else { value }
    }
}

/// An OpenCL C expression whose result is stored as a `ulong`.
struct Case<'a> {
    expression: String,
    /// Brings the stored result to the form of `expected`.
    decode: Box<dyn Fn(u64) -> u64 + 'a>,
    expected: Box<dyn Fn(Inputs) -> u64 + 'a>,
}

fn canonicalize_nan(value: f64) -> u64 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

#[derive(Default)]
struct Cases<'a>(Vec<Case<'a>>);

impl<'a> Cases<'a> {
    fn add_float(
        &mut self,
        expression: &str,
        decode: impl Fn(u64) -> f64 + 'a,
        expected: impl Fn(Inputs) -> f64 + 'a,
    ) {
        self.0.push(Case {
            expression: expression.into(),
            decode: Box::new(move |bits| canonicalize_nan(decode(bits))),
            expected: Box::new(move |inputs| canonicalize_nan(expected(inputs))),
        });
    }

    fn add_integer(&mut self, expression: String, expected: impl Fn(Inputs) -> i128 + 'a) {
        let expected = Box::new(move |inputs| expected(inputs) as u64);
        self.0.push(Case { expression, decode: Box::new(|bits| bits), expected });
    }

    /// `convert_TYPE_sat` from each 16-bit type, in each rounding mode.
    fn add_integer_conversions(&mut self) {
        for (name, bits) in [("char", 8), ("short", 16), ("int", 32), ("long", 64)] {
            let count = 1i128 << bits;
            for (prefix, min, max) in [("", -count / 2, count / 2 - 1), ("u", 0, count - 1)] {
                let function = format!("convert_{prefix}{name}_sat");
                let roundings = [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor];
                for (mode, round) in MODES.into_iter().zip(roundings) {
                    self.add_integer(format!("{function}_{mode}(h)"), move |i| {
                        (round(i.get_half()) as i128).clamp(min, max)
                    });
                }
                self.add_integer(format!("{function}(x)"), move |i| i128::from(i.x).min(max));
                self.add_integer(format!("{function}((short)x)"), move |i| {
                    i128::from(i.x as i16).clamp(min, max)
                });
            }
        }
    }
}

const MODES: [&str; 4] = ["rte", "rtz", "rtp", "rtn"];

const DECLARATIONS: &str = "
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #pragma OPENCL EXTENSION cl_khr_fp64 : enable
    short __builtin_IB_ftobf_1(float);
    float __builtin_IB_bftof_1(short);
    int __builtin_IB_2fto2bf_1(float, float);
    float __builtin_IB_ftotf32_1(float);
    char __builtin_IB_hftobf8_1(half), __builtin_IB_hftobf8_1_sat(half);
    char __builtin_IB_hftohf8_1(half), __builtin_IB_hftohf8_1_sat(half);
    half __builtin_IB_bf8tohf_1(char), __builtin_IB_hf8tohf_1(char);
    char __builtin_IB_srnd_hftobf8_1(half, char), __builtin_IB_srnd_hftobf8_1_sat(half, char);
    half __builtin_IB_srnd_ftohf_1(float, short);";

fn check_architecture(arch: Arch) {
    let [half, bfloat, tf32, e5m2] =
        &[(5, 10), (8, 7), (8, 10), (5, 2)].map(|(e, m)| Format::new(e, m, true));
    let e4m3 = &Format::new(4, 3, false);
    let decode_half = |bits| half.decode(bits);
    let decode_single = |bits| f64::from(f32::from_bits(bits as u32));
    let mut cases = Cases::default();

    cases.add_integer_conversions();
    cases.add_float("as_uint(convert_float(h))", decode_single, Inputs::get_half);
    cases.add_float("as_ulong(convert_double(h))", f64::from_bits, Inputs::get_half);
    type Getter = fn(Inputs) -> f64;
    let sources: [(_, Getter); 4] = [
        ("x", |i| i.x.into()),
        ("(short)x", |i| (i.x as i16).into()),
        ("f", |i| i.get_single().into()),
        ("d", Inputs::get_double),
    ];
    for (mode, (source, get)) in MODES.into_iter().flat_map(|mode| sources.map(|s| (mode, s))) {
        let expression = format!("as_ushort(convert_half_{mode}({source}))");
        cases.add_float(&expression, decode_half, move |i| half.round(get(i), mode));
    }

    let decode_bfloat = |bits| bfloat.decode(bits);
    for expression in ["ftobf_1(f)", "2fto2bf_1(f, 1)", "2fto2bf_1(1, f) >> 16"] {
        cases.add_float(&format!("__builtin_IB_{expression}"), decode_bfloat, |i| {
            bfloat.round(i.get_single().into(), "rte")
        });
    }
    cases.add_float("as_uint(__builtin_IB_bftof_1(x))", decode_single, |i| {
        bf16::from_bits(i.x).to_f64()
    });
    cases.add_float("as_uint(__builtin_IB_ftotf32_1(f))", decode_single, |i| {
        let value = i.get_single();
        tf32.round(f64::from(if value.is_subnormal() { value * 0.0 } else { value }), "rte")
    });

    // Only Xe3 has the E4M3 type.
    let fp8_formats = [("bf8", e5m2), ("hf8", e4m3)];
    for &(name, format) in &fp8_formats[..if arch == Arch::Ptl { 2 } else { 1 }] {
        let decode = move |bits| format.decode(bits);
        cases.add_float(&format!("__builtin_IB_hfto{name}_1(h)"), decode, move |i| {
            format.round(i.get_half(), "rte")
        });
        cases.add_float(&format!("__builtin_IB_hfto{name}_1_sat(h)"), decode, move |i| {
            format.round(format.clamp_finite(i.get_half()), "rte")
        });
        let expression = format!("as_ushort(__builtin_IB_{name}tohf_1(x))");
        cases.add_float(&expression, decode_half, move |i| format.decode(i.x.into()));
    }

    // Stochastic rounding adds the random bits to the mantissa, and truncates.
    let add_noise = |i: Inputs| match i.get_half() {
        value if value.is_finite() => e5m2.decode((u64::from(i.x) + i.random[1] % 256) >> 8),
        value => value,
    };
    let decode_e5m2 = |bits| e5m2.decode(bits);
    cases.add_float("__builtin_IB_srnd_hftobf8_1(h, s)", decode_e5m2, add_noise);
    // Xe2's `srnd` has no saturation bit, and the compiler drops the modifier.
    cases.add_float("__builtin_IB_srnd_hftobf8_1_sat(h, s)", decode_e5m2, move |i| {
        let saturates = arch != Arch::Bmg && i.get_half().is_finite();
        if saturates { add_noise(i).clamp(-57344.0, 57344.0) } else { add_noise(i) }
    });
    cases.add_float("as_ushort(__builtin_IB_srnd_ftohf_1(f, s))", decode_half, |i| {
        let value = i.get_single();
        let noise = if value.is_finite() { i.random[1] as u32 % 8192 } else { 0 };
        let noisy = f64::from(f32::from_bits(value.to_bits() + noise));
        if noisy.abs() < 65536.0 { half.round(noisy, "rtz") } else { noisy * f64::INFINITY }
    });

    cases.add_float("as_uint(f / as_float((uint)s))", decode_single, |i| {
        (i.get_single() / f32::from_bits(i.random[1] as u32)).into()
    });
    cases.add_float("as_uint(sqrt(f))", decode_single, |i| i.get_single().sqrt().into());
    cases.add_float("as_ulong(d / as_double(s))", f64::from_bits, |i| {
        i.get_double() / f64::from_bits(i.random[1])
    });
    cases.add_float("as_ulong(sqrt(d))", f64::from_bits, |i| i.get_double().sqrt());

    run_cases(arch, &cases.0);
}

fn run_cases(arch: Arch, cases: &[Case]) {
    let format_store = |(index, case): (usize, &Case)| {
        format!("out[{index} * {INPUT_COUNT} + i] = {};\n", case.expression)
    };
    let stores: String = cases.iter().enumerate().map(format_store).collect();
    let source = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    let signature = "kernel void convert(global const ulong *random, global ulong *out)";
    fs::write(&source, format!("{DECLARATIONS}\n{signature} {{{PROLOGUE}\n{stores}}}")).unwrap();
    let zebin = toolchain::compile(&source, arch, "-cl-fp32-correctly-rounded-divide-sqrt")
        .unwrap_or_else(|error| panic!("{error}"));
    let executable = Executable::load(&zebin).unwrap();

    let mut generator = fastrand::Rng::with_seed(0);
    let mut random = Vec::from_iter((0..INPUT_COUNT).map(|_| [0; 2].map(|_| generator.u64(..))));
    let mut results = vec![0u64; cases.len() * INPUT_COUNT];
    let arguments = [Argument::buffer(&mut random[..]), Argument::buffer(&mut results[..])];
    let (kernel, grid) = (executable.kernel("convert").unwrap(), Grid::new([INPUT_COUNT as u32]));
    let report = kernel.launch(&grid, &arguments, &Options::default()).unwrap();
    assert!(report.findings.is_empty(), "{report}");

    let find_mismatch = |(case, results): (&Case, &[u64])| {
        (0..=u16::MAX).zip(&random).zip(results).find_map(|((x, &random), &result)| {
            let inputs = Inputs { x, random };
            let (actual, expected) = ((case.decode)(result), (case.expected)(inputs));
            let expression = &case.expression;
            (actual != expected).then(|| {
                format!("{expression} of {inputs:x?} is {actual:#x}, expected {expected:#x}")
            })
        })
    };
    let mismatches =
        Vec::from_iter(cases.iter().zip(results.chunks(INPUT_COUNT)).filter_map(find_mismatch));
    assert!(mismatches.is_empty(), "on {arch}:\n{}", mismatches.join("\n"));
}

#[test]
fn pvc_matches_host_arithmetic() {
    check_architecture(Arch::Pvc);
}

#[test]
fn bmg_matches_host_arithmetic() {
    check_architecture(Arch::Bmg);
}

#[test]
fn ptl_matches_host_arithmetic() {
    check_architecture(Arch::Ptl);
}
