//! Kernels that wait for other threads: they finish, or are found to hang.

use xesim::runtime::Executable;

use crate::twins::{Twins, format_without_launch};

const HANG: &str = "no-progress";

fn twins(kernel: &'static str) -> Twins {
    Twins::new("waits", kernel).by_default()
}

#[test]
fn a_spin_ends_or_is_reported() {
    twins("spin").give(|_| 1).report(HANG);
    for kernel in ["counting_spin", "spin_at_a_barrier", "volatile_flag", "within_a_group"] {
        twins(kernel).give(|_| 1).break_rule(HANG);
    }
    Twins::new("unoptimised", "spin").by_default().give(|_| 1).break_rule(HANG);
}

#[test]
fn a_wait_for_the_whole_grid_ends() {
    twins("grid_barrier").give(|i| 255 - i).break_rule(HANG);
    twins("intels_grid_barrier").give(|i| 255 - i);
    twins("intels_grid_barrier").groups(100).give(|i| 6399 - i);
}

#[test]
fn a_wait_for_more_groups_than_the_chip_holds_is_reported() {
    let holds = |groups| twins("grid_barrier").groups(groups).run("bmg", 2, false).report;
    assert!(holds(512).findings.is_empty());
    insta::assert_snapshot!(format_without_launch(holds(513)));
    let chain = Twins::new("races", "stream_k").by_default().groups(513);
    assert_eq!(chain.run("bmg", 2, false).rules(), [HANG].into());
}

#[test]
fn local_memory_limits_the_resident_groups() {
    let twins = |count| Twins::new("limits", "large_grid_barrier").by_default().groups(count);
    assert!(twins(64).run("bmg", 2, false).report.findings.is_empty());
    assert_eq!(twins(65).run("bmg", 2, false).rules(), [HANG].into());
}

#[test]
#[cfg_attr(debug_assertions, ignore = "2^28 barrier signals take minutes in a debug build")]
fn barrier_signals_count_towards_the_default_step_limit() {
    let run = Twins::new("limits", "endless_barriers").by_default().groups(1).run("bmg", 1, true);
    assert_eq!(run.rules(), ["step-limit"].into());
    assert!(run.report.to_string().contains("signalled barriers"), "{}", run.report);
}

#[test]
fn a_binary_that_declares_no_barrier_may_not_use_one() {
    const KEY: &[u8] = b"barrier_count:";
    let mut zebin = std::fs::read("tests/checks/kernels/bin/limits.bmg.zebin").unwrap();
    // The key becomes a YAML comment.
    while let Some(offset) = zebin.windows(KEY.len()).position(|window| window == KEY) {
        zebin[offset] = b'#';
    }
    let twins = Twins::new("limits", "endless_barriers").by_default();
    assert!(twins.run("bmg", 1, false).report.findings.is_empty());
    let run = twins.launch(&Executable::load(&zebin).unwrap(), 1, false);
    assert_eq!(run.rules(), ["barrier-undeclared"].into());
}
