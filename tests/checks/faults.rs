//! The checks of memory, sub-groups and barriers that are always on.

use xesim::Severity;

use crate::twins::{Twins, format_without_launch};

const OUTSIDE: &str = "out-of-bounds";

fn twins(kernel: &'static str) -> Twins {
    Twins::new("faults", kernel).by_default()
}

#[test]
fn global_accesses_keep_to_their_allocations() {
    twins("load_past_the_end").give(|i| i).report(OUTSIDE);
    twins("load_before_the_start").give(|i| i).report(OUTSIDE);
    twins("store_one_byte_past").give(|_| 1 << 24).report(OUTSIDE);
    twins("atomic_past_the_end").give(|_| 1).report(OUTSIDE);
    twins("block_past_the_end").give(|i| i).report(OUTSIDE);
    twins("null_pointer").give(|i| i).report(OUTSIDE);
}

#[test]
fn an_access_is_held_to_the_buffer_of_its_pointer() {
    twins("load_in_the_next_buffer").give(|i| i).report(OUTSIDE);
    twins("store_in_the_next_buffer").give(|_| 1).break_rule(OUTSIDE);
    twins("block_in_the_next_buffer").give(|i| i).break_rule("allocation");
    for kernel in ["selected_pointers", "swapped_pointers", "pointer_difference"] {
        Twins::new("correct", kernel).by_default().give(|i| i ^ 63);
    }
}

#[test]
fn a_barrier_needs_its_whole_sub_group() {
    twins("divergent_barrier").give(|_| 1).report("barrier-divergence");
}

#[test]
fn threads_that_meet_at_different_barriers_get_a_warning() {
    let twins = twins("different_barriers").give(|_| 1);
    assert!(!twins.run("bmg", 1, true).report.has_errors());
    twins.report("barrier-mismatch");
}

#[test]
fn local_and_private_accesses_keep_to_their_memories() {
    twins("past_local_memory").give(|i| i | 1).report(OUTSIDE);
    twins("past_private_memory").give(|i| i + i % 64).report(OUTSIDE);
}

#[test]
fn a_stray_prefetch_is_a_warning() {
    let twins = twins("prefetch_past_the_end").give(|i| i);
    assert!(!twins.run("bmg", 1, true).report.has_errors());
    twins.report(OUTSIDE);
}

#[test]
fn atomics_and_vectors_are_aligned() {
    twins("misaligned_atomic").give(|_| 0).report("misaligned");
    twins("misaligned_vector").give(|_| 0).report("misaligned");
}

#[test]
fn a_small_over_read_is_an_error_once_it_is_used() {
    twins("over_read_stored").groups(3).give(|_| 0).report(OUTSIDE);
    twins("over_read_address").groups(3).give(|_| 0).report(OUTSIDE);
    twins("over_read_branch").groups(3).give(|_| 1).report(OUTSIDE);
    twins("over_read_staged").groups(3).give(|_| 0).report(OUTSIDE);
}

#[test]
fn a_block_message_needs_its_whole_sub_group() {
    twins("partial_sub_group").give(|i| 16 + i % 16).report("partial-sub-group");
    twins("partial_block_load").give(|i| i).report("partial-sub-group");
    twins("partial_block_store").give(|i| i).break_rule("partial-sub-group");
}

#[test]
fn a_skipped_barrier_hangs_pvc_and_is_a_warning_elsewhere() {
    let twins = twins("skipped_barrier").give(|_| 1);
    for (chip, rule, severity) in [
        ("pvc", "barrier-deadlock", Severity::Error),
        ("bmg", "barrier-skipped", Severity::Warning),
        ("ptl", "barrier-skipped", Severity::Warning),
    ] {
        let report = twins.run(chip, 1, true).report;
        let found: Vec<_> = report.findings.iter().map(|f| (f.rule, f.severity)).collect();
        assert_eq!(found, [(rule, severity)], "{chip}");
        insta::assert_snapshot!(format!("skipped_barrier.{chip}"), format_without_launch(report));
    }
}

#[test]
fn the_step_limit_ends_a_loop_that_keeps_writing() {
    let mut twins = twins("endless_stores");
    twins.options.step_limit = 5000;
    twins.give(|_| 50).report("step-limit");
}

#[test]
fn reports_do_not_depend_on_the_number_of_threads() {
    for kernel in ["load_past_the_end", "past_local_memory", "over_read_staged", "null_pointer"] {
        let report = |threads| twins(kernel).groups(301).run("bmg", threads, true).report;
        assert!(report(1).has_errors());
        assert_eq!(report(1).to_string(), report(5).to_string());
    }
}
