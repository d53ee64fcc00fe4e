//! Untyped messages and named barriers.

use std::array::from_fn;

use half::f16;
use xesim::Arch;
use zerocopy::{FromBytes, IntoBytes};

use crate::lanes::{Value, ternary};
use crate::program::{DATA_CHECKS, File, MEMORY, Program};

/// Runs one thread on dwords that count up from 0.
fn run(program: Program, file: File) -> (File, [u32; 256]) {
    let run = program.run(&[file], from_fn::<u32, 256, _>(|dword| dword as u32).as_bytes());
    (run.files[0], FromBytes::read_from_bytes(&run.memory).unwrap())
}

/// In r10, an address for each lane, 32 bytes apart.
fn addresses() -> File {
    File::ZERO.with(10, &from_fn::<u64, 16, _>(|lane| MEMORY + 32 * lane as u64))
}

fn rules(program: &Program, files: &[File]) -> Vec<&'static str> {
    program.attempt(files, &[0; 1024]).findings.iter().map(|finding| finding.fault.rule).collect()
}

/// Holds the new value of an atomic to `expected`, and what it returns to the old one.
#[track_caller]
fn atomic<T: Value>(name: &str, operands: usize, expected: impl Fn(T, T, T) -> T) {
    let (data, ty, stride, registers) = match size_of::<T>() {
        2 => ("d16u32", "uw", 2, 1),
        4 => ("d32", "ud", 1, 1),
        _ => ("d64", "uq", 1, 2),
    };
    let payload =
        if operands == 0 { "null:0".into() } else { format!("r34:{}", operands * registers) };
    let program = |result| {
        format!(
            "
        mov (16|M0) r30.0<1>:uw 0x76543210:uv
        add (8|M0) r30.8<1>:uw r30.0<1;1,0>:uw 8:uw
        shl (16|M0) r31.0<1>:ud r30.0<1;1,0>:uw 3:uw
        mov (16|M0) r32.0<{stride}>:{ty} r10.0<1;1,0>:{ty}
        mov (16|M0) r34.0<{stride}>:{ty} r12.0<1;1,0>:{ty}
        mov (16|M0) r{}.0<{stride}>:{ty} r14.0<1;1,0>:{ty}
        store.slm.{data}.a32 (16|M0) [r31:1] r32:{registers}
        atomic_{name}.slm.{data}.a32 (16|M0) r40:{registers} [r31:1] {payload}
        load.slm.{data}.a32 (16|M0) r42:{registers} [r31:1]
        mov (16|M0) r16.0<1>:{ty} {result}.0<{stride};1,0>:{ty}",
            34 + registers
        )
    };
    ternary(&program("r42"), expected);
    ternary(&program("r40"), |old: T, _: T, _: T| old);
}

#[test]
fn integer_atomics() {
    atomic("iinc", 0, |old: u32, _, _| old.wrapping_add(1));
    atomic("idec", 0, |old: u16, _, _| old.wrapping_sub(1));
    atomic("load", 0, |old: u64, _, _| old);
    atomic("store", 1, |_: u64, new, _| new);
    atomic("iadd", 1, |old: u16, a, _| old.wrapping_add(a));
    atomic("isub", 1, |old: u64, a, _| old.wrapping_sub(a));
    atomic("smin", 1, |old: i16, a, _| old.min(a));
    atomic("smax", 1, |old: i64, a, _| old.max(a));
    atomic("umin", 1, |old: u32, a, _| old.min(a));
    atomic("umax", 1, |old: u32, a, _| old.max(a));
    atomic("icas", 2, |old: u64, expected, new| if old == expected { new } else { old });
    atomic("and", 1, |old: u32, a, _| old & a);
    atomic("or", 1, |old: u32, a, _| old | a);
    atomic("xor", 1, |old: u32, a, _| old ^ a);
}

#[test]
fn float_atomics() {
    atomic("fadd", 1, |old: f64, a, _| old + a);
    atomic("fadd", 1, |old: f16, a, _| old + a);
    atomic("fsub", 1, |old: f32, a, _| old - a);
    atomic("fmin", 1, |old: f32, a, _| {
        if old == a { f32::from_bits(old.to_bits() | a.to_bits()) } else { old.min(a) }
    });
    atomic("fmax", 1, |old: f32, a, _| {
        if old == a { f32::from_bits(old.to_bits() & a.to_bits()) } else { old.max(a) }
    });
    atomic("fcas", 2, |old: f32, expected, new| if old == expected { new } else { old });
}

#[test]
fn quad_messages_skip_components() {
    let text = "load_quad.ugm.d32.yw.a64 (16|M0) r16:2 [r10:2]\n store_quad.ugm.d32.xz.a64 (16|M0) [r10:2] r16:2";
    let (file, memory) = run(Program::new(text), addresses());
    assert_eq!(
        file.get::<[[u32; 16]; 2]>(16),
        [1, 3].map(|first| from_fn(|lane| first + 8 * lane as u32))
    );
    assert_eq!(
        memory,
        from_fn(|dword| dword as u32 + u32::from(dword < 128 && (dword % 8) & 5 == 0))
    );
}

#[test]
fn strided_messages_take_a_base_and_a_pitch() {
    let text = "load_strided.ugm.d32x2.a64 (16|M0) r16:2 [r10:1]\n store_strided.ugm.d32.a64 (16|M0) [r11:1] r17:1";
    let file = File::ZERO.with(10, &[MEMORY + 4, 12]).with(11, &[MEMORY + 512, 4]);
    let (file, memory) = run(Program::new(text), file);
    let expected = [1, 2].map(|first| from_fn(|lane| first + 3 * lane as u32));
    assert_eq!(file.get::<[[u32; 16]; 2]>(16), expected);
    assert_eq!(memory[128..144], expected[1]);
}

#[test]
fn descriptors_come_from_the_address_register() {
    let text = "(W) mov (1|M0) a0.0<1>:ud 0x04100580:ud\n send.ugm (16|M0) r16 r10 null:0 0x0 a0.0";
    for arch in [Arch::Pvc, Arch::Bmg] {
        let (file, _) = run(Program::new(text).on(arch), addresses());
        assert_eq!(file.get::<[u32; 16]>(16), from_fn(|lane| 8 * lane as u32));
    }
}

#[test]
fn a_conditional_send_is_a_send() {
    let (file, _) =
        run(Program::new("sendc.ugm (16|M0) r16 r10 null:0 0x0 0x04100580"), addresses());
    assert_eq!(file.get::<[u32; 16]>(16), from_fn(|lane| 8 * lane as u32));
}

#[test]
fn a_gather_send_lists_its_registers() {
    let text =
        "(W) mov (1|M0) s0.0<1>:ud 0x140B0A:ud\n send.ugm (16|M0) null r[s0.0] 0x0 0x06000584";
    let (_, memory) = run(Program::new(text).on(Arch::Ptl), addresses().with(20, &[999u32; 16]));
    assert_eq!(
        memory,
        from_fn(|dword| if dword < 128 && dword % 8 == 0 { 999 } else { dword as u32 })
    );
}

#[test]
fn scratch_blocks_count_32_byte_units() {
    let text = "
        (W) send.dc0 (16|M0) null r0 r10:4 0x0 0x020F3002
        (W) send.dc0 (16|M0) r16 r0 null:0 0x0 0x022C2004";
    let dwords: [u32; 64] = from_fn(|dword| dword as u32);
    let file = Program::new(text).on(Arch::Pvc).apply(File::ZERO.with(10, &dwords));
    assert_eq!(file.get::<[u32; 32]>(16), dwords[16..48]);
    let past_the_end =
        Program::new("(W) send.dc0 (16|M0) r16 r0 null:0 0x0 0x022C201E").on(Arch::Pvc);
    assert_eq!(rules(&past_the_end, &[File::ZERO]), ["out-of-bounds"]);
}

/// Each thread stores r12, signals the barrier that r10 describes, and if r11 says so waits for it
/// and loads what the thread of r13 stored.
const EXCHANGE: &str = "
    (W) shl (1|M0) r30.0<1>:ud r0.8<0;1,0>:ub 2:ud
    (W) store.slm.d32x1t.a32 (1|M0) [r30:1] r12:1
    (W) send.slm (1|M0) r31 r0 null:0 0x0 0x0210001F
    (W) send.gtwy (1|M0) null r10 null:0 0x0 0x02000004
    (W) mov (1|M0) f0.0<1>:uw r10.8<0;1,0>:ub
    (W) cmp (1|M0) (eq)f1.0 null<1>:d r11.0<0;1,0>:d 0:d
    (W&f1.0) jmpi END
    (W) sync.bar f0.0
    (W) load.slm.d32x1t.a32 (1|M0) r16:1 [r13:1]
    END:
    nop";

#[test]
fn named_barriers_join_only_their_own_threads() {
    let program = Program { threads_per_group: 4, checks: DATA_CHECKS, ..Program::new(EXCHANGE) };
    // Threads 2 and 3 produce, on barriers 5 and 6, for threads 0 and 1.
    let files = |sources: [u32; 2], producers: u8| -> [File; 4] {
        from_fn(|thread| {
            let (pair, consumes) = (thread % 2, thread < 2);
            let signal = [5 + pair as u8, if consumes { 0x80 } else { 0x40 }, producers, 1];
            let file =
                File::ZERO.with(10, &[[0; 4], [0; 4], signal]).with(11, &u32::from(consumes));
            file.with(12, &(100 + thread as u32)).with(13, &(4 * sources[pair]))
        })
    };
    let received = program.run(&files([2, 3], 1), &[]).files;
    assert_eq!([0, 1].map(|thread| received[thread].get::<u32>(16)), [102, 103]);
    assert_eq!(rules(&program, &files([3, 3], 1)), ["data-race"]);
    assert_eq!(rules(&program, &files([2, 3], 2)), ["barrier-deadlock"]);
}

/// In r10, the payload of a block of one row of `width` dwords.
fn block(width: u32) -> File {
    File::ZERO.with(10, &[MEMORY as u32, (MEMORY >> 32) as u32, 63, 15, 63, 0, 0, width - 1])
}

#[test]
fn a_block_load_states_its_registers() {
    let load = |registers| format!("(W) send.ugm (1|M0) r16 r10 null:0 0x0 0x02{registers}00403");
    assert!(rules(&Program::new(&load(1)), &[block(16)]).is_empty());
    assert_eq!(rules(&Program::new(&load(1)), &[block(16 + (1 << 8))]), ["register-count"]);
}

#[test]
fn padding_that_a_block_load_leaves_is_undefined() {
    let text = "(W) send.ugm (1|M0) r40 r10 null:0 0x0 0x02100403\n mov (16|M0) r16.0<1>:ud r40.0<1;1,0>:ud";
    let program = Program { checks: DATA_CHECKS, ..Program::new(text).on(Arch::Pvc) };
    assert!(rules(&program, &[block(16)]).is_empty());
    assert_eq!(rules(&program, &[block(4)]), ["uninitialised"]);
}
