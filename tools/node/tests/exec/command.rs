//! The command itself, whatever the program does with the device.

use std::fs;
use std::process::Command;

use crate::{PREFIX, build_command, exec, exec_with, output, run_command};

#[test]
fn the_programs_status_and_output_are_its_own() {
    let run = |script| exec_with("python", &["--", "sh", "-c", script]);
    let ended = run("echo out; echo err >&2; exit 7");
    assert_eq!((ended.status, ended.out.as_str()), (7, "out\n"));
    assert_eq!(ended.err, "err\nxesim: no kernel ran on bmg; no findings\n");
    assert_eq!(run("kill -9 $$").status, 128 + 9);
    assert_eq!(run("python faults.py cl_mem 1 1; exit 7").status, 7);
}

#[test]
fn unusable_input_is_refused() {
    let cases = [
        ("no-such-program", "cannot run no-such-program"),
        ("--arch dg2 true", "the chips are pvc, bmg, lnl, ptl, cri"),
        ("--json true", "--findings FILE"),
        ("--trace no/such/folder true", "no/such/folder"),
    ];
    for (line, reason) in cases {
        let ended = exec(line);
        assert!(ended.status == 2 && ended.err.contains(reason), "{ended:?}");
    }
}

#[test]
fn a_missing_part_is_named_with_its_remedy() {
    let folder = tempfile::tempdir_in(&*PREFIX).unwrap();
    let (xesim, library) =
        (folder.path().join("bin/xesim"), folder.path().join("bin/libxesim_node.so"));
    fs::create_dir(folder.path().join("bin")).unwrap();
    fs::hard_link(PREFIX.join("bin/xesim"), &xesim).unwrap();
    let refuses = |texts: [&str; 2]| {
        let done = Command::new(&xesim)
            .args(["exec", "true"])
            .env("XESIM_TOOLCHAIN", folder.path())
            .output();
        let (status, err) =
            done.map(|done| (done.status, String::from_utf8(done.stderr).unwrap())).unwrap();
        assert!(status.code() == Some(2) && texts.iter().all(|text| err.contains(text)), "{err}");
    };
    refuses(["libxesim_node.so was not found", "tools/install"]);
    fs::write(&library, "another release's").unwrap();
    refuses(["no known version", "tools/install"]);
    fs::remove_file(&library).unwrap();
    fs::hard_link(PREFIX.join("lib/xesim/libxesim_node.so"), &library).unwrap();
    refuses(["GPU driver was not found", "tools/intel-toolchain"]);
}

#[test]
fn a_program_that_runs_no_kernel_fails_unless_that_is_allowed() {
    let ended = exec("true");
    assert!(ended.status == 2 && ended.err.contains("--allow-no-kernels"), "{ended:?}");
    exec("--allow-no-kernels true").assert_clean();
}

#[test]
fn outputs_replace_neither_an_input_nor_an_old_file_when_no_kernel_runs() {
    let directory = tempfile::tempdir().unwrap();
    let cases = [
        ("old no-such-program", "cannot run"),
        ("old true", "old is unchanged"),
        ("old cat ./old", "would replace the input"),
        ("old true --input=old", "would replace the input"),
        ("old ./old", "would replace the input"),
    ];
    for option in ["--findings", "--trace"] {
        for (arguments, expected) in cases {
            fs::write(directory.path().join("old"), "data").unwrap();
            let mut command = Command::new(PREFIX.join("bin/xesim"));
            command.current_dir(&directory).args(["exec", option]).args(arguments.split(' '));
            let result = command.output().unwrap();
            let message = String::from_utf8(result.stderr).unwrap();
            assert!(result.status.code() == Some(2) && message.contains(expected), "{message}");
            assert_eq!(fs::read_to_string(directory.path().join("old")).unwrap(), "data");
        }
    }
}

#[test]
fn the_platform_is_listed_once() {
    let script =
        "import pyopencl; print(sum('Graphics' in p.name for p in pyopencl.get_platforms()))";
    assert_eq!(exec_with("python", &["python", "-c", script]).out, "1\n");
}

/// Compiles `cancel_open.c` with `flags`, and runs it after the words in `launcher`.
fn run_cancel_open(flags: &str, launcher: &[&str], asan_options: &str) {
    let directory = tempfile::tempdir().unwrap();
    let [program, fifo] =
        ["program", "fifo"].map(|name| format!("{}/{name}", directory.path().display()));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exec/hosts/cancel_open.c");
    output(Command::new("cc").args([source, "-pthread", flags, "-o", &program]));
    let arguments = [&["--allow-no-kernels"], launcher, &[&program, &fifo]].concat();
    let (mut command, findings) = build_command("python", &arguments);
    run_command(command.env("ASAN_OPTIONS", asan_options), findings).assert_clean();
}

#[test]
fn a_thread_blocked_in_open_can_be_cancelled() {
    run_cancel_open("-fexceptions", &[], "");
    run_cancel_open("-fno-exceptions", &[], "");
}

#[test]
fn an_asan_build_starts_with_the_users_options() {
    run_cancel_open("-fsanitize=address", &[], "detect_leaks=0");
    run_cancel_open("-fsanitize=address", &["env", "ASAN_OPTIONS=detect_leaks=0"], "");
}
