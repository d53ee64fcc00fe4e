//! What Xe3p adds: `sendg`, 512 registers, and its arithmetic.

use std::array::from_fn;

use half::{bf16, f16};
use xesim::Arch;
use zerocopy::{FromBytes, IntoBytes};

use crate::lanes::ternary_on;
use crate::program::{DATA_CHECKS, File, MEMORY, Program};

/// The magnitudes of E2M1, from the OCP's specification of microscaling formats.
const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];

/// Runs one thread on dwords that count up from 0. `s0.16` points at dword 64.
fn run_message(text: &str, file: File) -> (File, [u32; 256]) {
    let text = format!("(W) mov (1|M0) s0.2<1>:uq {:#x}:uq\n{text}", MEMORY + 256);
    let memory = from_fn::<u32, 256, _>(|dword| dword as u32);
    let run = |checks| {
        let program = Program { checks, registers: 512, ..Program::new(&text).on(Arch::Cri) };
        let run = program.run(&[file], memory.as_bytes());
        (run.files[0], FromBytes::read_from_bytes(&run.memory).unwrap())
    };
    let result = run(xesim::Checks::NONE);
    assert_eq!(run(DATA_CHECKS), result);
    result
}

fn make_lanes<T>(get_value: impl Fn(i32) -> T) -> [T; 16] {
    from_fn(|lane| get_value(lane as i32))
}

#[test]
fn sendg_adds_the_base_the_scaled_index_and_the_offset() {
    let load =
        |operands: &str, file| run_message(&format!("sendg.ugm (16|M0) r12 {operands}"), file).0;
    let signed = File::ZERO.with(10, &make_lanes(|lane| 3 - lane));
    // load.ugm.d32.a32s [s0.16+0x4*src0+0x8]
    assert_eq!(
        load("r10:1 null:0 s0.16 0x100000805000", signed).get::<[i32; 16]>(12),
        make_lanes(|lane| 69 - lane)
    );
    // load.ugm.d32x2.a32u [s0.16+0x10*src0-0x4]
    let pairs =
        load("r10:1 null:0 s0.16 0x2FFFFFC01080", File::ZERO.with(10, &make_lanes(|lane| lane)));
    assert_eq!(pairs.get::<[i32; 16]>(13), make_lanes(|lane| 64 + 4 * lane));
    // load.ugm.d32.a64 [s0.16+src0]
    let wide = File::ZERO.with(10, &make_lanes(|lane| i64::from(-8 * lane)));
    assert_eq!(
        load("r10:2 null:0 s0.16 0x9000", wide).get::<[i32; 16]>(12),
        make_lanes(|lane| 64 - 2 * lane)
    );
    // load.ugm.d32.a32u [s0.16]
    assert_eq!(load("null:0 null:0 s0.16 0x1000", wide).get::<[i32; 16]>(12), [64; 16]);
}

#[test]
fn an_unsigned_index_is_not_sign_extended() {
    let text = format!(
        "(W) mov (1|M0) s0.2<1>:uq {:#x}:uq\nsendg.ugm (16|M0) r12 r10:1 null:0 s0.16 0x1000",
        MEMORY + 256
    );
    let run =
        Program::new(&text).on(Arch::Cri).attempt(&[File::ZERO.with(10, &[-4; 16])], &[0; 1024]);
    assert_eq!(
        Vec::from_iter(run.findings.iter().map(|finding| finding.fault.rule)),
        ["out-of-bounds"]
    );
}

#[test]
fn sendgx_reaches_the_upper_registers() {
    // iga64 assembles no ALU instruction with a destination above r255.
    let text = "
        sendgx.ugm (16|M0) r300 r10:1 null:0 s0.16 0x100000001000
        sendgx.ugm (16|M0) r510 r300:1 null:0 s0.16 0x100000001000
        sendgx.ugm (16|M0) null r10:1 r510:1 s0.16 0x100000001004";
    let (_, memory) = run_message(text, File::ZERO.with(10, &make_lanes(|lane| lane)));
    assert_eq!(memory[64..80], make_lanes(|lane| (128 + lane) as u32));
}

#[test]
fn a_gathered_sendg_takes_its_registers_from_s0_and_keeps_a0() {
    let text = "
        (W) mov (1|M0) a0.0<1>:uw 77:uw
        (W) mov (1|M0) s0.0<1>:ud 0x0B0E0A:ud
        sendg.ugm (16|M0) null r[s0.0]:3 s0.16 0x100000001084
        (W) mov (1|M0) r20.0<1>:ud a0.0<0;1,0>:uw";
    let file = File::ZERO.with(10, &make_lanes(|lane| lane)).with(11, &[7; 16]).with(14, &[9; 16]);
    let (file, memory) = run_message(text, file);
    assert_eq!(memory[64..96], [[9, 7]; 16].concat());
    assert_eq!(file.get::<u32>(20), 77);
}

#[test]
fn bf16_atomics_round_to_nearest_even() {
    let (old, operand) =
        (make_lanes(|lane| 250.0 + lane as f32), make_lanes(|lane| 17.0 * lane as f32 + 1.5));
    let [old, operand] =
        [old, operand].map(|values| values.map(|value| bf16::from_f32(value).to_f32()));
    let to_cells =
        |values: [f32; 16]| values.map(|value| u32::from(bf16::from_f32(value).to_bits()));
    type Operation = fn(f32, f32) -> f32;
    let operations: [(u32, Operation); 5] = [
        (0x21, |a, b| a + b),
        (0x22, |a, b| a - b),
        (0x23, f32::min),
        (0x24, f32::max),
        (0x25, |_, b| b),
    ];
    for (opcode, apply) in operations {
        let data = if opcode == 0x25 { "r11:2" } else { "r12:1" };
        let text = format!(
            "sendg.ugm (16|M0) null r10:1 r11:1 s0.16 0x1004\nsendg.ugm (16|M0) r13 r10:1 {data} s0.16 {:#x}",
            0x2800 | opcode
        );
        let file = File::ZERO.with(10, &make_lanes(|lane| 4 * lane)).with(11, &to_cells(old));
        let (file, memory) = run_message(&text, file.with(12, &to_cells(operand)));
        assert_eq!(
            memory[64..80],
            to_cells(from_fn(|lane| apply(old[lane], operand[lane]))),
            "{opcode:#x}"
        );
        assert_eq!(file.get::<[u32; 16]>(13), to_cells(old));
    }
}

#[test]
fn mullh_gives_both_halves_of_the_product() {
    let halves = "mullh (16|M0) r20.0<1>:d {a} {b}
        mov (16|M0) r16.0<2>:d r20.0<1;1,0>:d
        mov (16|M0) r16.1<2>:d r21.0<1;1,0>:d";
    ternary_on(Arch::Cri, halves, |a: i32, b: i32, _: u32| i64::from(a) * i64::from(b));
    ternary_on(Arch::Cri, halves, |a: u32, b: u32, _: u32| u64::from(a) * u64::from(b));
}

/// Intel's compiler describes its polynomials, 0x8E and 0xB400, as maximal.
#[test]
fn lfsr_has_the_period_of_a_maximal_polynomial() {
    for (function, bits, polynomials) in [("b8v4", 8, 0x8e8e_8e8e_u32), ("b16v2", 16, 0xb400_b400)]
    {
        let text = format!(
            "mov (16|M0) r11.0<1>:ud r10.0<1;1,0>:ud
            STEP:
            lfsr.{function} (16|M0) r11.0<1>:ud r11.0<1;1,0>:ud {polynomials:#x}:ud
            (W) add (1|M0) r12.0<1>:d r12.0<0;1,0>:d 1:w
            (W) cmp (1|M0) (ne)f0.0 null<1>:ud r11.0<0;1,0>:ud r10.0<0;1,0>:ud
            (W&f0.0) jmpi STEP"
        );
        let seeds = make_lanes(|lane| 0x0102_0381 + lane);
        let file = Program::new(&text).on(Arch::Cri).apply(File::ZERO.with(10, &seeds));
        assert_eq!((file.get::<u32>(12), file.get(11)), ((1 << bits) - 1, seeds));
    }
}

/// The code of the nearest value of E2M1, and of two the even one.
fn find_e2m1(value: f32) -> u32 {
    let get_distance =
        |code: u32| (f64::from(value.abs().min(8.0)) - f64::from(E2M1[code as usize])).abs();
    let code = (0..8).min_by_key(|&code| (get_distance(code).to_bits(), code % 2)).unwrap();
    u32::from(value.is_sign_negative()) << 3 | code
}

/// The packings are those of the description of `GenISA_dnscl` in Intel's compiler.
#[test]
fn dnscl_rounds_to_nearest_even_and_packs_in_four_ways() {
    let from_half = |bits| f16::from_bits(bits).to_f32();
    let from_bfloat = |bits| bf16::from_bits(bits).to_f32();
    let to_int4 = |value: f32| (value.round_ties_even() as i32).clamp(-8, 7) as u32 & 15;
    type Case = (&'static str, fn(u16) -> f32, fn(f32) -> u32, [u32; 4]);
    let cases: [Case; 4] = [
        ("hftoe2m1.mode0", from_half, find_e2m1, [0, 4, 16, 20]),
        ("bftoe2m1.mode1", from_bfloat, find_e2m1, [0, 16, 4, 20]),
        ("hftoint4.mode2", from_half, to_int4, [8, 12, 24, 28]),
        ("bftoint4.mode3", from_bfloat, to_int4, [8, 24, 12, 28]),
    ];
    // Every tie of both formats is among the multiples of 1/4.
    let values = Vec::from_iter((-40..88).map(|quarters| quarters as f32 / 4.0));
    for (function, widen, narrow, shifts) in cases {
        let encode = |&value: &f32| match function.starts_with("hf") {
            true => f16::from_f32(value).to_bits(),
            false => bf16::from_f32(value).to_bits(),
        };
        let text = format!(
            "dnscl.{function}.rne (32|M0) r14.0<1>:ud r10.0<1;0>:ud r12.0<1;0>:ud null<1>:ud"
        );
        let bits = Vec::from_iter(values.iter().map(encode));
        let actual: [u32; 32] =
            Program::new(&text).on(Arch::Cri).apply(File::ZERO.with(10, &bits[..])).get(14);
        let pack = |lane: usize| {
            let sources = [0, 1, 64, 65].map(|index| narrow(widen(bits[2 * lane + index])));
            sources.into_iter().zip(shifts).map(|(code, shift)| code << shift).sum::<u32>()
        };
        assert_eq!(actual, from_fn(pack), "{function}");
    }
}

#[test]
#[should_panic(expected = "dnscl with biased rounding")]
fn biased_dnscl_is_refused_by_name() {
    let text =
        "dnscl.hftoe2m1.mode0.srnd (16|M0) r14.0<1>:ud r10.0<1;0>:ud r11.0<1;0>:ud r12.0<1>:ud";
    Program::new(text).on(Arch::Cri).apply(File::ZERO);
}

#[test]
fn shfl_widens_each_nibble_through_its_table() {
    let indices = from_fn::<u32, 32, _>(|lane| 0x9e37_79b9_u32.wrapping_mul(lane as u32 + 1));
    let get_nibble = |lane: usize, nth: usize| (indices[lane] >> (4 * nth) & 15) as i32;
    let run = |table: [i32; 16], source: &str| {
        let text = format!("(W) shfl.idx4 (32|M0) r14.0<1>:ud r10.0<0;16,1>:ud {source}");
        Program::new(&text).on(Arch::Cri).apply(File::ZERO.with(10, &table).with(12, &indices))
    };
    let bytes = run(make_lanes(|entry| (100 + entry) * 0x0101_0101), "r12.1<2;1,0>:uw");
    assert_eq!(
        bytes.get::<[u8; 128]>(14),
        from_fn(|at| 100 + get_nibble(at / 4, 4 + at % 4) as u8)
    );
    let words = run(make_lanes(|entry| 1000 * entry * 0x1_0001), "r12.1<4;1,0>:ub");
    assert_eq!(
        words.get::<[u16; 64]>(14),
        from_fn(|at| 1000 * get_nibble(at / 2, 2 + at % 2) as u16)
    );
}

#[test]
fn tanh_and_sigm_are_close_to_the_host() {
    let values = make_lanes(|lane| (lane as f32 - 7.5).powi(3) / 16.0);
    let text =
        "math.tanh (16|M0) r11.0<1>:f r10.0<1;1,0>:f\nmath.sigm (16|M0) r12.0<1>:f r10.0<1;1,0>:f";
    let file = Program::new(text).on(Arch::Cri).apply(File::ZERO.with(10, &values));
    let expected = [values.map(f32::tanh), values.map(|x| 1.0 / (1.0 + (-x).exp()))];
    for (actual, expected) in file.get::<[f32; 32]>(11).into_iter().zip(expected.concat()) {
        assert!(
            actual.to_bits().abs_diff(expected.to_bits()) <= 4,
            "{actual}, expected {expected}"
        );
    }
}
