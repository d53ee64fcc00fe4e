//! One finding for a line and a rule, with complete advice and its launch.

use serde_json::json;
use xesim::report::{Finding, Session};
use xesim::runtime::{Argument, Executable, Grid, Options, Report};

use crate::{KERNELS, Project, format_launch};

fn launch_rows(row_count: i32, threads: usize) -> Report {
    let zebin = std::fs::read(format!("{KERNELS}/bin/gate.bmg.zebin")).unwrap();
    let executable = Executable::load(&zebin).unwrap();
    let (mut a, mut b) = ([0u32; 256], [0u32; 64]);
    let arguments =
        [Argument::buffer(&mut a), Argument::buffer(&mut b), Argument::value(row_count)];
    let (grid, options) = (Grid::new([64]).local([16]), Options { threads, ..Options::default() });
    executable.kernel("rows").unwrap().launch(&grid, &arguments, &options).unwrap()
}

#[test]
fn an_unrolled_overrun_is_one_finding_in_text_and_json() {
    // 64 rows of 64 bytes; the first 16 fit, and six blocks of 8 rows do not.
    let project = Project::new();
    let text = project.launch("rows", 64, "");
    text.assert(1, "allocate at least 4096 bytes");
    text.assert(1, "6 times in all, at 4 instructions");
    text.assert(1, "has 1 error");
    assert_eq!(text.stderr.matches("error[allocation]").count(), 1);
    let json = project.launch("rows", 64, "--json").parse_json();
    let [finding] = &json["findings"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!([&finding["nearest"], &finding["count"]], [4096, 6]);
}

#[test]
fn advice_covers_every_work_group_and_every_launch() {
    let mut session = Session::default();
    for (row_count, threads) in [(40, 1), (128, 1), (128, 3), (100, 3)] {
        let report = launch_rows(row_count, threads);
        assert_eq!(report.findings[0].nearest, Some(i128::from(row_count) * 64));
        session.add_report(&report);
    }
    let [merged] = session.all_findings() else { panic!() };
    assert_eq!(merged.finding.nearest, Some(128 * 64));
    assert_eq!(merged.finding.launch.as_ref().unwrap().arguments[2].value, "128");
}

#[test]
fn a_line_that_overruns_two_buffers_names_both() {
    let output = Project::new().launch("copy", 256, "");
    output.assert(1, "load at offset 1024 of argument 0 (a)");
    output.assert(1, "also: 4-byte store at offset 1024 of argument 1 (b)");
    output.assert(1, "has 1 error");
}

#[test]
fn a_sycl_name_is_demangled_in_text_and_kept_in_json() {
    let (project, symbol) = (Project::new(), "_ZTSN4demo4GemmILi16EPfEE");
    project.launch(symbol, 256, "").assert(1, "kernel `demo::Gemm<16, float*>` on bmg has 1 error");
    assert_eq!(project.launch(symbol, 256, "--json").parse_json()["kernel"], symbol);
}

#[test]
fn a_finding_names_its_test_grid_and_arguments() {
    let line = format!("run bmg.zebin {} --json", format_launch("copy", 200));
    let expected = json!({
        "test": "t.py::test_a[x (1)]",
        "global_size": [32, 1, 1],
        "local_size": [16, 1, 1],
        "arguments": [
            {"name": "a", "value": "buffer of 1024 bytes"},
            {"name": "b", "value": "buffer of 512 bytes"},
            {"name": "n", "value": "200"},
        ],
    });
    let get_launch = |variable| {
        Project::new().run_with(&line, &[variable]).parse_json()["findings"][0]["launch"].take()
    };
    assert_eq!(get_launch(("PYTEST_CURRENT_TEST", "t.py::test_a[x (1)] (call)")), expected);
    assert_eq!(get_launch(("XESIM_TEST", "gemm"))["test"], "gemm");
    assert_eq!(get_launch(("GTEST_FILTER", "Gemm.Ragged/0"))["test"], "Gemm.Ragged/0");
    assert!(get_launch(("GTEST_FILTER", "Gemm.*"))["test"].is_null());
}

#[test]
fn a_rust_launch_names_its_caller_and_survives_json() {
    let thread = std::thread::Builder::new().name("module::test".into());
    let report = thread.spawn(|| launch_rows(64, 1)).unwrap().join().unwrap();
    let text = report.to_string();
    assert!(text.contains("= test: module::test\n"), "{text}");
    assert!(text.contains(&format!("= launched by: {}:", file!())), "{text}");

    let json = serde_json::to_string(&report.findings).unwrap();
    let findings: Vec<Finding> = serde_json::from_str(&json).unwrap();
    assert_eq!(serde_json::to_string(&findings).unwrap(), json);

    let (mut worker, mut controller) = (Session::default(), Session::default());
    worker.add_report(&report);
    controller.add_report(&report);
    controller.merge_snapshot(&worker.take_snapshot().unwrap()).unwrap();
    assert_eq!(controller.kernels().next().unwrap().launches, 2);
    assert_eq!(controller.all_findings()[0].finding.count, 2 * report.findings[0].count);
}
