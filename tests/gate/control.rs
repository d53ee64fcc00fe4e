//! Several chips, `--fail-fast`, `--error-exitcode`, `--check-kernel` and `--summary`.

use std::fs;

use serde_json::json;

use crate::{Project, format_launch};

/// Writes `both.ar`, an archive of both chips' binaries, as ocloc makes for several devices.
fn write_archive(project: &Project) {
    let mut archive = b"!<arch>\n".to_vec();
    for name in ["bmg.zebin", "pvc.zebin"] {
        let bytes = fs::read(project.0.path().join(name)).unwrap();
        let header = format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len());
        archive.extend([header.as_bytes(), &bytes, &b"\n"[..bytes.len() % 2]].concat());
    }
    project.write("both.ar", archive);
}

#[test]
fn several_chips_give_one_merged_report() {
    let project = Project::new();
    write_archive(&project);
    let run =
        |options| project.run(&format!("run both.ar {} {options}", format_launch("copy", 200)));
    let output = run("--arch pvc,bmg,pvc");
    output.assert(1, "kernel `copy` on pvc, bmg has 1 error");
    assert_eq!(output.stderr.matches("error[out-of-bounds]").count(), 1);

    let json = run("--arch pvc,bmg --json").parse_json();
    assert_eq!(
        (&json["findings"][0]["archs"], &json["findings"][1]),
        (&json!(["pvc", "bmg"]), &json!(null))
    );
    assert_eq!([&json["runs"][0]["arch"], &json["runs"][1]["arch"]], ["pvc", "bmg"]);
    assert_eq!(run("--arch pvc,bmg --json --fail-fast").parse_json()["archs"], json!(["pvc"]));

    run("--arch all").assert(1, "note: ptl is skipped");
    run("--arch bmg,ptl").assert(2, "ptl");
    run("--arch pvc,bmg --save 0=a.npy").assert(2, "--save needs a single chip");
    run("--arch pvc,").assert(2, "separate several with commas");
}

#[test]
fn every_command_takes_several_chips() {
    let project = Project::new();
    write_archive(&project);
    for command in [
        "gemm 8 32 32 --pad",
        "contract Contraction_l_Ail_Blj_Cij_Dij --sizes 4,4,4",
        "elementwise a+b --sizes 8",
    ] {
        let output = project.run(&format!("{command} --arch all --json"));
        assert_eq!(
            output.parse_json()["archs"],
            json!(["pvc", "bmg", "lnl", "ptl", "cri", "nvl-p"]),
            "{command}"
        );
        assert_eq!(output.status, 0);
    }
    // Rows of 264 bytes are a multiple of pvc's 8, and not of bmg's 16.
    let output = project.run("gemm 64 132 64 --arch pvc,bmg");
    output.assert(1, "= kernel: gemm_bf16 on bmg\n");
    assert_eq!(output.stdout.matches("ran      ").count(), 2);

    let fuzz =
        format!("fuzz both.ar --let n=200..300 {} --arch pvc,bmg", format_launch("rows", "{n}"));
    let output = project.run(&format!("{fuzz} --cases 5 --report junit=r.xml"));
    output.assert(1, "on pvc, bmg\n");
    let commands = Vec::from_iter(output.stdout.lines());
    assert!(commands[1].starts_with("xesim run both.ar --arch bmg --kernel"), "{commands:?}");
    assert_eq!(
        project.run(&format!("{fuzz} --fail-fast --json")).parse_json()["runs"][0]["cases"],
        1
    );
}

#[test]
fn the_exit_status_of_an_error_can_be_chosen() {
    let project = Project::new();
    project.launch("copy", 200, "--error-exitcode 42").assert(42, "1 error");
    project.launch("copy", 200, "--error-exitcode 0").assert(0, "1 error");
    project.launch("copy", 0, "--error-exitcode 42").assert(0, "no findings");
    project.launch("copy", 0, "--error-exitcode 256").assert(2, "256");
    project.run("gemm 64 132 64 --error-exitcode 42").assert(42, "pitch-alignment");
}

#[test]
fn the_expensive_checks_apply_to_the_selected_kernels() {
    let project = Project::new();
    project.launch("race", 0, "--check-kernel r*").assert(1, "error[data-race]");
    project.launch("race", 0, "--check scoreboard,RACE").assert(1, "error[data-race]");
    project.launch("race", 0, "--check uninitialised --check-kernel r*").assert(0, "no findings");
    project.launch("race", 0, "--check race --check-kernel copy").assert(0, "no findings");
    project.launch("race", 0, "--check races").assert(2, "invalid value 'races'");
    let output = project.launch("race", 0, "--check all --check-kernel copy");
    output.assert(0, "warning: --check-kernel copy matched no kernel");
    project.launch("copy", 200, "--check-kernel race").assert(1, "error[out-of-bounds]");
}

#[test]
fn the_summary_has_a_row_for_each_kernel() {
    let output = Project::new().launch("copy", 200, "--summary");
    let mut row = Vec::from_iter(output.stderr.lines().last().unwrap().split_whitespace());
    assert!(row.remove(1).parse::<f64>().is_ok());
    assert_eq!(row, ["1", "1", "0", "bmg", "copy"]);
}
