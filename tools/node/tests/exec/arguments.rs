//! Faults that only an API's knowledge of an argument shows, each beside a correct twin.

use crate::exec;

/// The faulty twin of `program` has one finding, of `rule` and with `message` in it.
#[track_caller]
fn check_twins(options: &str, program: &str, rule: &str, message: &str) {
    for chip in ["bmg", "pvc"] {
        let run =
            |fault| exec(&format!("--arch {chip} {options}python arguments.py {program} {fault}"));
        run(0).assert_clean();
        let ended = run(1);
        let finding = ended.finding();
        assert_eq!(finding["rule"], rule, "{chip}: {}", ended.err);
        assert!(finding["message"].as_str().unwrap().contains(message), "{chip}: {}", ended.err);
    }
}

#[test]
fn an_access_is_held_to_its_own_buffer_or_sub_buffer() {
    check_twins("", "other_buffer", "out-of-bounds", "offset 2097152 of cl_mem #5");
    check_twins("", "sub_buffer", "out-of-bounds", "offset 1000 of a sub-buffer of cl_mem #1");
}

#[test]
fn an_access_needs_its_permission() {
    check_twins("", "read_only", "read-only", "store in cl_mem #1");
    check_twins("", "write_only", "write-only", "load in cl_mem #1");
    check_twins("", "vector_element", "write-only", "load in cl_mem #1");
    exec("--check all python arguments.py vector_element 0").assert_clean();
    check_twins("", "mapped", "mapped-buffer", "which is mapped for writing");
}

#[test]
fn a_local_argument_has_its_exact_size() {
    for program in ["local_opencl", "local_level_zero"] {
        check_twins("", program, "out-of-bounds", "of local memory");
    }
    check_twins("", "middle_local", "out-of-bounds", "offset 40 of local argument 3 (b)");
}

#[test]
fn a_program_scope_table_has_its_exact_size() {
    check_twins("", "table", "out-of-bounds", "offset 20 of the variable `squares`");
}

#[test]
fn copies_and_fills_keep_to_their_allocations() {
    check_twins("", "copy_level_zero", "out-of-bounds", "2000-byte copy to offset 0 of device USM");
    let summary = exec("python arguments.py copy_level_zero 1").err;
    assert!(
        summary.contains("the call to `zeCommandListAppendMemoryCopy` on bmg has 1 error"),
        "{summary}"
    );
    assert!(summary.ends_with("1 kernel ran on bmg; errors in 1 host call\n"), "{summary}");
    check_twins("", "fill_opencl", "out-of-bounds", "2000-byte fill at offset 0 of SVM");
}

#[test]
fn unwritten_bytes_are_tracked_across_launches_copies_and_fills() {
    let options = "--check uninitialised ";
    check_twins(options, "unwritten_opencl", "uninitialised", "unwritten part of cl_mem #1");
    check_twins(
        options,
        "unwritten_level_zero",
        "uninitialised",
        "unwritten part of device USM #2",
    );
}

#[test]
fn work_groups_that_reuse_private_stacks_do_not_race() {
    exec("--check all python arguments.py unoptimised 0").assert_clean();
}
