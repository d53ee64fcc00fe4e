//! Control flow, predicates and the execution mask.

use std::array::from_fn;

use xesim::Arch;

use crate::lanes::{binary, ternary_on, unary};
use crate::program::{File, Program};

#[test]
fn if_and_else_nest() {
    let text = "
        cmp (16|M0) (lt)f0.0 null<1>:d {a} {b}
        (f0.0) if (16|M0) OTHERWISE END
          and (16|M0) (ne)f1.0 null<1>:d {a} 1:d
          mov (16|M0) {d} 1:d
          (f1.0) if (16|M0) INNER INNER
            mov (16|M0) {d} 2:d
          INNER:
          endif (16|M0) ELSE
        ELSE:
        else (16|M0) END END
        OTHERWISE:
        mov (16|M0) {d} 3:d
        END:
        endif (16|M0) AFTER
        AFTER:
        shl (16|M0) {d} r16.0<1;1,0>:d 1:d";
    binary(text, |a: i32, b: i32| if a < b { 2 + 2 * (a & 1) } else { 6 });
}

#[test]
fn loops_break_and_continue() {
    let text = "
        mov (16|M0) r20.0<1>:uw 0:uw
        TOP:
        add (16|M0) r20.0<1>:uw r20.0<1;1,0>:uw 1:uw
          cmp (16|M0) (eq)f0.0 null<1>:uw r20.0<1;1,0>:uw {b}
          (f0.0) break (16|M0) END END
          and (16|M0) (ne)f0.0 null<1>:uw r20.0<1;1,0>:uw {a}
          cmp (16|M0) (lt)f1.0 null<1>:uw r20.0<1;1,0>:uw 20:uw
          (f0.0) cont (16|M0) END END
          add (16|M0) {d} r16.0<1;1,0>:uw r20.0<1;1,0>:uw
        END:
        (f1.0) while (16|M0) TOP
        add (16|M0) {d} r16.0<1;1,0>:uw 1000:uw";
    binary(text, |a: u8, b: u8| {
        1000 + (1..=20).take_while(|&i| i != b).filter(|i| i & a == 0).map(u16::from).sum::<u16>()
    });
}

#[test]
fn halted_lanes_wait_for_the_last_halt() {
    let text = "
        cmp (16|M0) (lt)f0.0 null<1>:d {a} 0:d
        (f0.0) halt (16|M0) LAST END
        mov (16|M0) {d} 10:d
        LAST:
        halt (16|M0) END END
        END:
        add (16|M0) {d} r16.0<1;1,0>:d 1:d";
    unary(text, |a: i32| if a < 0 { 1 } else { 11 });
}

#[test]
fn converging_and_diverging_branches() {
    for branch in ["brc (16|M0) END END", "brd (16|M0) END"] {
        let text = format!(
            "
            cmp (16|M0) (lt)f0.0 null<1>:d r10.0<0;1,0>:d 0:d
            (f0.0) {branch}
            (W) mov (16|M0) r16.0<1>:d 10:d
            END:
            add (16|M0) r16.0<1>:d r16.0<1;1,0>:d 1:d"
        );
        for (condition, expected) in [(-1, 1), (1, 11)] {
            let file = Program::new(&text).apply(File::ZERO.with(10, &condition));
            assert_eq!(file.get::<[i32; 16]>(16), [expected; 16], "{branch}");
        }
    }
}

#[test]
fn a_call_returns_when_all_its_lanes_have() {
    // The first call only finds the address of the instruction after it.
    let text = "
        (W) call (1|M0) r30.0 FIND
        (W) jmpi START
        cmp (16|M0) (eq)f1.0 null<1>:d {b} 1:d
        (f1.0) ret (16|M0) r31.0
        mov (16|M0) {d} 10:d
        ret (16|M0) r31.0
        FIND:
        (W) add (1|M0) r32.0<1>:ud r30.0<0;1,0>:ud 16:ud
        (W) ret (1|M0) r30.0
        START:
        cmp (16|M0) (lt)f0.0 null<1>:d {a} 0:d
        (f0.0) calla (16|M0) r31.0 r32.0
        add (16|M0) {d} r16.0<1;1,0>:d 1:d";
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl] {
        ternary_on(arch, text, |a: i32, b: i32, _: i32| if a < 0 && b != 1 { 11 } else { 1 });
    }
}

#[test]
fn predicates_combine_the_flags_of_their_lanes() {
    let program = Program::new(
        "
        (W) mov (1|M0) f0.0<1>:ud r10.0<0;1,0>:ud
        (f0.0.any) mov (16|M0) r16.0<1>:uw 1:uw
        (f0.0.all) mov (16|M0) r17.0<1>:uw 1:uw
        (~f0.0.any) mov (16|M16) r18.0<1>:uw 1:uw
        (f0.1) mov (16|M0) r19.0<1>:uw 1:uw
        (W&~f0.0) mov (16|M16) r20.0<1>:uw 1:uw",
    );
    for flags in [0u32, 0x10, 0xffff, 0x7fff_0000, 0x1234_fffe] {
        let (file, low, high) =
            (program.apply(File::ZERO.with(10, &flags)), flags as u16, (flags >> 16) as u16);
        let all = |holds: bool| u16::from(holds).wrapping_neg();
        for (register, lanes) in
            (16..).zip([all(low != 0), all(low == 0xffff), all(high == 0), high, !high])
        {
            assert_eq!(
                file.get::<[u16; 16]>(register),
                from_fn(|lane| lanes >> lane & 1),
                "r{register}"
            );
        }
    }
}

#[test]
fn the_dispatch_mask_is_read_and_written() {
    let text = "
        (W) mov (1|M0) r16.0<1>:ud sr0.2<0;1,0>:ud
        mov (32|M0) r17.0<1>:uw 1:uw
        (W) mov (1|M0) f0.0<1>:ud 0xFF000000:ud
        cmp (16|M16) (eq)f0.0 null<1>:d r10.0<1;1,0>:d 0:d
        (W) mov (1|M0) r16.1<1>:ud f0.0<0;1,0>:ud
        (W) mov (1|M0) sr0.2<1>:ud 0xFFFFFFFF:ud
        mov (32|M0) r18.0<1>:uw 1:uw";
    let file = Program { lanes: 0x7_ffff, ..Program::new(text) }.apply(File::ZERO);
    assert_eq!(file.get::<[u32; 2]>(16), [0x7_ffff, 0xff07_0000]);
    assert_eq!(file.get::<[u16; 32]>(17), from_fn(|lane| u16::from(lane < 19)));
    assert_eq!(file.get::<[u16; 32]>(18), [1; 32]);
}

#[test]
fn a_jump_to_no_code_is_a_finding() {
    let findings = Program::new("(W) jmpi r10.0<0;1,0>:d")
        .attempt(&[File::ZERO.with(10, &0x10000)], &[])
        .findings;
    assert_eq!(findings.iter().map(|finding| finding.fault.rule).collect::<Vec<_>>(), ["bad-jump"]);
}

#[test]
fn the_end_of_a_thread_needs_no_lane_whatever_holds_its_descriptor() {
    for descriptor in ["0x02000010", "a0.0"] {
        let text = format!(
            "(W) mov (1|M0) r10.0<1>:ud 7:ud
             send.gtwy (1|M16) null r127 null:0 0x0 {descriptor} {{EOT}}"
        );
        let program = Program { lanes: 0xffff, ..Program::new(&text) };
        assert_eq!(program.apply(File::ZERO), File::ZERO, "it must end before r10 is stored");
    }
}
