//! Kernels that wait, and programs that end while a kernel runs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;

use serde_json::json;
use xesim::trace::{Ending, Reader};

use crate::{Ended, build_command, exec, run_command};

#[test]
fn a_kernel_may_wait_while_the_program_is_not_blocked() {
    exec("--hang-timeout 0.2 python waits.py set_late").assert_clean();
}

#[test]
fn a_kernel_may_wait_for_a_kernel_that_is_running() {
    exec("--hang-timeout 0.2 python waits.py wait_for_other_queue").assert_clean();
}

#[test]
fn a_kernel_that_blocks_the_program_is_reported() {
    let ended = exec("--hang-timeout 0.2 python waits.py never_set");
    assert_eq!(ended.finding()["rule"], "no-progress");
}

/// Runs `program` with a trace in its own process group, and checks that the running kernel is named,
/// that the trace is cut short, and that no temporary file is left. Returns the number of records too.
fn run_interrupted(program: &[&str]) -> (Ended, u64) {
    let (outputs, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let trace = outputs.path().join("trace.jsonl.zst");
    let arguments =
        [&["--hang-timeout", "0", "--trace", trace.to_str().unwrap()], program].concat();
    let (mut command, findings) = build_command("python", &arguments);
    let ended = run_command(command.process_group(0).env("TMPDIR", temporary.path()), findings);
    assert!(ended.err.contains("kernel `poll_flag` was still running"), "{ended:?}");
    assert!(ended.err.contains("xesim: 1 kernel ran on bmg"), "{ended:?}");
    assert_eq!(ended.json["unfinished"], json!(["poll_flag"]));
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    let mut reader = Reader::open(trace).unwrap();
    reader.by_ref().for_each(|record| drop(record.unwrap()));
    assert_eq!(reader.ending(), Ending::CutShort);
    (ended, reader.records())
}

#[test]
fn a_kernel_that_is_running_at_exit_is_reported_with_its_findings() {
    let (ended, record_count) = run_interrupted(&["python", "waits.py", "exit_early"]);
    assert_eq!((ended.status, record_count), (2, 1));
    assert_eq!(ended.json["findings"][0]["rule"], "out-of-bounds");
}

#[test]
fn a_signal_keeps_the_running_kernels_findings_and_records() {
    let cases = [
        ("SIGTERM xesim", 143),
        ("SIGTERM group", 143),
        ("SIGTERM program", 143),
        ("SIGHUP group", 129),
        ("SIGINT xesim", 130),
    ];
    for (arguments, status) in cases {
        // The shell stays between xesim and the process that uses the device.
        let script = format!("SUPERVISOR=$PPID python waits.py send_signal {arguments}; exit $?");
        let (ended, record_count) = run_interrupted(&["sh", "-c", &script]);
        assert_eq!((ended.status, record_count), (status, 1), "{ended:?}");
        assert_eq!(ended.json["findings"][0]["rule"], "out-of-bounds", "{ended:?}");
        assert!(!Path::new("/proc").join(ended.out.trim()).exists(), "{arguments}");
    }
}

#[test]
fn a_killed_programs_kernel_is_named() {
    let (ended, _) = run_interrupted(&["python", "waits.py", "send_signal", "SIGKILL", "program"]);
    assert_eq!(ended.status, 137);
}

#[test]
fn the_trace_of_a_program_killed_between_launches_is_cut_short() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let arguments = [
        "--trace",
        trace.path().to_str().unwrap(),
        "sh",
        "-c",
        "python faults.py pitch 64; kill $$",
    ];
    assert_eq!(crate::exec_with("python", &arguments).status, 143);
    let mut reader = Reader::open(trace.path()).unwrap();
    assert_eq!((reader.by_ref().count(), reader.ending()), (3, Ending::CutShort));
}
