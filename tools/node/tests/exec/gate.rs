//! Suppressions, reports, several chips and the control of a run.

use std::fs;

use serde_json::json;

use crate::{exec, exec_with};

const OVERRUN: &str = "python faults.py cl_mem 1000 1000";

#[test]
fn a_baseline_suppresses_and_counts_its_findings_and_no_others() {
    let directory = tempfile::tempdir().unwrap();
    let baseline = directory.path().join("baseline.toml");
    assert_eq!(
        exec(&format!("--generate-suppressions {} {OVERRUN}", baseline.display())).status,
        1
    );
    let entry = fs::read_to_string(&baseline).unwrap();
    assert!(entry.contains("text = \"out[at] = 1;\""), "{entry}");
    // Linux limits one environment variable to 128 KiB.
    fs::write(&baseline, entry.repeat(1500)).unwrap();

    let ended = exec(&format!("--suppressions {} python faults.py svm", baseline.display()));
    ended.assert_clean();
    assert!(ended.err.contains("xesim: 1 kernel ran on bmg; 1 suppressed\n"), "{}", ended.err);
    assert_eq!(ended.json["suppressed"][0]["kernel"], "mark");
    let ended =
        exec(&format!("--suppressions {} python faults.py local_memory", baseline.display()));
    assert_eq!(ended.finding()["kernel"], "stage");
}

#[test]
fn several_chips_give_one_finding_and_a_summary_of_each() {
    let ended = exec(&format!("--arch pvc,bmg --error-exitcode 9 {OVERRUN}"));
    assert_eq!(
        (ended.status, ended.err.matches("  = instruction").count()),
        (9, 1),
        "{}",
        ended.err
    );
    assert!(ended.err.contains("in `mark` at <source>:3 on pvc, bmg\n"), "{}", ended.err);
    assert_eq!(ended.json["findings"][0]["archs"], json!(["pvc", "bmg"]));
    for (totals, arch) in
        ended.json["kernel_summary"].as_array().unwrap().iter().zip(["pvc", "bmg"])
    {
        assert_eq!((&totals["arch"], &totals["launches"]), (&json!(arch), &json!(4)));
        assert!(totals["seconds"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn fail_fast_stops_the_program_and_the_other_chips() {
    let script = format!("{OVERRUN}; echo continued");
    let ended = exec_with("python", &["--fail-fast", "--arch", "bmg,pvc", "sh", "-c", &script]);
    assert_eq!((&ended.finding()["archs"], ended.out.as_str()), (&json!(["bmg"]), ""));
    assert!(ended.err.contains("--fail-fast stopped the program"), "{}", ended.err);
}

#[test]
fn a_requested_exit_status_replaces_that_of_a_failed_test_runner() {
    let run =
        |script: &str| exec_with("python", &["--error-exitcode", "9", "sh", "-c", script]).status;
    assert_eq!([run(&format!("{OVERRUN}; exit 7")), run("exit 7")], [9, 7]);
}

#[test]
fn a_report_shows_an_incomplete_check_as_an_error() {
    let ended = exec("--report junit=- true");
    assert!(
        ended.status == 2 && ended.out.contains("<error message=\"no kernel ran on bmg\""),
        "{ended:?}"
    );
}

#[test]
fn the_expensive_checks_apply_to_the_selected_kernels() {
    let script =
        "import pyopencl as cl; queue = cl.CommandQueue(c := cl.create_some_context(False))
kernel = cl.Program(c, 'kernel void race(global int* x) { *x = get_group_id(0); }').build().race
kernel(queue, (2,), (1,), buffer := cl.Buffer(c, 0, 4)).wait()";
    let run = |pattern| exec_with("python", &["--check-kernel", pattern, "python", "-c", script]);
    assert_eq!(run("r*").finding()["rule"], "data-race");
    run("other").assert_clean();
}

#[test]
fn the_scoreboard_check_is_selected_by_name() {
    let script = "import struct, sys, pyopencl as cl
queue = cl.CommandQueue(c := cl.create_some_context(False))
kernel = cl.Program(c, c.devices, [open(sys.argv[1], 'rb').read()]).build().rounding_after_dpas
buffers = [cl.Buffer(c, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(8192)) for _ in range(4)]
kernel(queue, (256,), (64,), *buffers, struct.pack('i', int(sys.argv[2]))).wait()";
    let zebin = format!("{}/tests/checks/kernels/bin/scoreboard.bmg.zebin", crate::ROOT);
    let run = |checks, fault| {
        let command = ["python", "-c", script, &zebin, fault];
        exec_with("python", &[&["--deny-warnings", "--check", checks], &command[..]].concat())
    };
    let faulty = run("scoreboard", "1");
    assert_eq!(faulty.finding()["rule"], "cr0-during-dpas");
    assert_eq!(faulty.finding()["count"], 16);
    run("scoreboard", "0").assert_clean();
    run("uninitialised", "1").assert_clean();
}
