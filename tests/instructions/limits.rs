//! Resident work-groups, declared barriers and endless loops.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use xesim::Arch;
use xesim::machine::Observer;

use crate::program::{File, MEMORY, Program};

/// Each thread increments the counter at the address in r10, and waits until it reaches r11.
const WAIT_FOR_ALL_THREADS: &str = "
    (W) mov (1|M0) r12.0<1>:d 1:d
    (W) send.ugm (1|M0) r30 r10 r12:1 0x0 0x0210058C
    AGAIN:
    (W) send.ugm (1|M0) r30 r10 null:0 0x0 0x02108580
    (W) cmp (1|M0) (lt)f0.0 null<1>:d r30.0<0;1,0>:d r11.0<0;1,0>:d
    (W&f0.0) jmpi AGAIN";

fn get_rules(program: &Program, files: &[File]) -> Vec<&'static str> {
    program.attempt(files, &[0; 64]).findings.iter().map(|finding| finding.fault.rule).collect()
}

/// The expected counts follow compute-runtime's `KernelHelper::getMaxWorkGroupCount`.
#[test]
fn resident_group_count_follows_the_driver() {
    let cases = [
        // Architecture, threads, registers, barriers, KiB of local memory, resident groups.
        (Arch::Ptl, 8, 96, 0, 0, 120),
        (Arch::Ptl, 8, 128, 0, 0, 96),
        (Arch::Ptl, 8, 160, 0, 0, 72),
        (Arch::Ptl, 8, 192, 0, 0, 60),
        (Arch::Ptl, 8, 256, 0, 0, 48),
        (Arch::Lnl, 24, 128, 0, 0, 16),
        (Arch::Lnl, 1, 128, 1, 0, 256),
        (Arch::Bmg, 1, 128, 8, 0, 128),
        (Arch::Bmg, 1, 128, 1, 64, 64),
        (Arch::Pvc, 1, 256, 1, 33, 128),
    ];
    for case @ (arch, threads_per_group, registers, barrier_count, local_kib, expected) in cases {
        let program = Program {
            threads_per_group,
            registers,
            barrier_count,
            local_bytes: local_kib << 10,
            ..Program::new(WAIT_FOR_ALL_THREADS).on(arch)
        };
        let launch = |group_count: u32| {
            let thread_count = group_count * threads_per_group;
            let file = File::ZERO.with(10, &MEMORY).with(11, &thread_count);
            get_rules(&program, &vec![file; thread_count as usize])
        };
        assert!(launch(expected).is_empty(), "{case:?}");
        assert_eq!(launch(expected + 1), ["no-progress"], "{case:?}");
    }
}

#[test]
fn only_a_loop_that_reads_global_memory_waits_for_the_host() {
    struct Host(AtomicBool);
    impl Observer for Host {
        fn may_write(&self, _: Duration) -> bool {
            self.0.store(true, Relaxed);
            false
        }
    }
    let cases = [
        ("nop", false),
        ("(W) load.slm.d32x1t.a32 (1|M0) r30:1 [r11:1]", false),
        ("(W) load.ugm.d32x1t.a64 (1|M0) r30:1 [r10:1]", true),
    ];
    for (body, expected) in cases {
        let host = Host(false.into());
        let text = format!("AGAIN:\n{body}\n(W) jmpi AGAIN");
        let program = Program { observers: &[&host], ..Program::new(&text) };
        assert_eq!(get_rules(&program, &[File::ZERO.with(10, &MEMORY)]), ["no-progress"]);
        assert_eq!(host.0.load(Relaxed), expected, "{body}");
    }
}

#[test]
fn a_barrier_id_must_be_below_the_barrier_count() {
    let text = "(W) send.gtwy (1|M0) null r10 null:0 0x0 0x02000004";
    for (id, barrier_count, is_declared) in
        [(0, 0, false), (0, 1, true), (3, 4, true), (4, 4, false)]
    {
        let program = Program { barrier_count, ..Program::new(text) };
        let rules = get_rules(&program, &[File::ZERO.with(10, &[[0u8; 4], [0; 4], [id, 0, 1, 1]])]);
        assert_eq!(rules, if is_declared { &[][..] } else { &["barrier-undeclared"] });
    }
}
