//! What a finding says of its launch, its buffer and its source, and host accesses to device memory.

use std::process::Command;

use serde_json::{Value, json};

use crate::{ROOT, exec, output};

const HOSTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exec/hosts");

/// The function and line of each frame in `file`.
fn list_frames<'a>(backtrace: &'a Value, file: &str) -> Vec<(&'a str, u64)> {
    let frames = backtrace.as_array().unwrap().iter();
    frames
        .filter(|frame| frame["file"].as_str().is_some_and(|path| path.ends_with(file)))
        .map(|frame| (frame["function"].as_str().unwrap(), frame["line"].as_u64().unwrap()))
        .collect()
}

fn find_line(source: &str, suffix: &str) -> u64 {
    source.lines().position(|line| line.ends_with(suffix)).unwrap() as u64 + 1
}

fn list_values(launch: &Value) -> Vec<&Value> {
    launch["arguments"].as_array().unwrap().iter().map(|argument| &argument["value"]).collect()
}

#[test]
fn an_opencl_finding_has_the_context_of_its_own_enqueue_call() {
    let source = include_str!("hosts/launch_context.py");
    // A width of 25 has partial work-groups, so the faulty work-item is in a second walker.
    for (chip, is_blocked, width) in
        [("bmg", 0, 20), ("bmg", 1, 25), ("pvc", 0, 25), ("lnl", 1, 20)]
    {
        let ended =
            exec(&format!("--arch {chip} python launch_context.py opencl {is_blocked} {width}"));
        let (finding, launch) = (ended.finding(), &ended.finding()["launch"]);
        assert_eq!(launch["test"], "suite.py::faulty", "{chip}");
        assert_eq!(
            [&launch["global_size"], &launch["local_size"]],
            [&json!([width, 14, 1]), &json!([10, 7, 1])]
        );
        assert_eq!(list_values(launch), ["cl_mem #1 of 400 bytes", "100", "1.5", "null", "-7"]);
        assert_eq!(
            list_frames(&launch["backtrace"], "launch_context.py")[..3],
            [
                ("launch", find_line(source, "int(blocked)])")),
                ("launch_faulty", find_line(source, "launch(100)")),
                ("opencl", find_line(source, "  launch_faulty()")),
            ]
        );
        assert_eq!(
            list_frames(&finding["allocation_backtrace"], "launch_context.py")[0],
            ("allocate_output", find_line(source, "0, 400)"))
        );
        assert_eq!(finding["free_backtrace"], Value::Null);
    }
}

#[test]
fn a_level_zero_finding_has_the_context_of_its_own_append_call() {
    for (chip, is_immediate) in [("bmg", 1), ("pvc", 0)] {
        let ended =
            exec(&format!("--arch {chip} python launch_context.py level_zero {is_immediate}"));
        let (finding, launch) = (ended.finding(), &ended.finding()["launch"]);
        assert_eq!([&finding["kernel"], &launch["test"]], ["second", "suite.py::faulty"]);
        assert_eq!(
            [&launch["global_size"], &launch["local_size"]],
            [&json!([15, 2, 2]), &json!([5, 1, 2])]
        );
        assert_eq!(list_values(launch), ["device USM #1 of 400 bytes", "100"]);
        assert_eq!(list_frames(&launch["backtrace"], "launch_context.py")[0].0, "launch_faulty");
        assert!(ended.err.contains("3 | kernel void second("), "{}", ended.err);
    }
}

#[test]
fn native_frames_name_the_allocation_the_free_and_the_launch() {
    let (directory, source) =
        (tempfile::tempdir().unwrap(), include_str!("hosts/launch_context.c"));
    let toolchain = output(&mut Command::new(format!("{ROOT}/tools/intel-toolchain")));
    let (program, toolchain) = (directory.path().join("program"), toolchain.trim());
    output(
        Command::new("cc")
            .args([
                "-g",
                "-O2",
                &format!("{HOSTS}/launch_context.c"),
                &format!("-I{toolchain}/include"),
            ])
            .args([
                &format!("-L{toolchain}/lib"),
                "-lze_loader",
                "-Wl,--allow-shlib-undefined",
                "-o",
            ])
            .arg(&program),
    );
    let ended = exec(program.to_str().unwrap());
    let finding = ended.finding();
    let backtraces = [
        &finding["allocation_backtrace"],
        &finding["free_backtrace"],
        &finding["launch"]["backtrace"],
    ];
    let frame = |function, marker| (function, find_line(source, marker));
    let expected = [
        vec![frame("allocate_output", "// allocation"), frame("main", "// call")],
        vec![frame("main", "// free")],
        vec![frame("main", "// launch")],
    ];
    for (backtrace, expected) in backtraces.into_iter().zip(expected) {
        assert_eq!(list_frames(backtrace, "launch_context.c"), expected);
        assert_eq!(backtrace.as_array().unwrap().len(), expected.len(), "{backtrace}");
    }
}

#[test]
fn source_is_shown_after_a_link_or_from_a_binary_that_another_process_saved() {
    let binary = tempfile::NamedTempFile::new().unwrap();
    let path = binary.path().display();
    exec(&format!("--allow-no-kernels python launch_context.py save_binary {path}")).assert_clean();
    let loads = ["opencl", "level_zero"].map(|api| format!("load_with_{api} {path}"));
    for scenario in loads.into_iter().chain(["link main".into(), "link header".into()]) {
        let ended = exec(&format!("python launch_context.py {scenario}"));
        assert!(ended.err.contains("2 | kernel void first("), "{scenario}: {}", ended.err);
    }
}

#[test]
fn a_host_access_to_device_memory_is_explained_and_no_other_fault() {
    // pvc's addresses are not canonical on x86, which then reports none. `faulthandler` is a prior handler.
    for (chip, python, location) in
        [("bmg", "python -X faulthandler", "offset 8 of "), ("pvc", "python", "")]
    {
        let ended = exec(&format!("--arch {chip} {python} launch_context.py read_on_host device"));
        assert_eq!(
            (ended.status, ended.out.as_str()),
            (128 + libc::SIGSEGV, "1\n"),
            "{}",
            ended.err
        );
        let title = format!("the host accesses {location}device USM #2, which has 400 bytes");
        assert!(
            ended.err.contains(&title) && ended.err.contains("read_on_host at "),
            "{}",
            ended.err
        );
        assert_eq!(ended.err.contains("Fatal Python error"), python != "python");
    }
    let ended = exec("python launch_context.py read_on_host null");
    assert!(
        ended.status == 128 + libc::SIGSEGV && !ended.err.contains("the host accesses"),
        "{ended:?}"
    );
}
