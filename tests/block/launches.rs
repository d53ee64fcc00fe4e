//! Which violations a launch only warns of, and how they are denied.

use std::process::Command;

use xesim::block::{Descriptor, Rule};
use xesim::runtime::{Argument, Executable, Grid, Options, Report};
use xesim::{Arch, RuleName, Severity};

use crate::legal;

const KERNELS: &str = "tests/block/kernels/bin/surface";
const UNRELIABLE: &str = "outputs are unreliable";

/// Launches two work-groups on a buffer of 4096 bytes whose dwords hold their own indices.
fn launch(arch: &str, kernel: &str, scalars: [i32; 4], options: &Options) -> (Report, [u32; 32]) {
    let executable = Executable::load(&std::fs::read(format!("{KERNELS}.{arch}.zebin")).unwrap());
    let (mut surface, mut out) = (Vec::from_iter(0..1024u32), [0; 32]);
    let mut arguments = vec![Argument::buffer(&mut surface[..]), Argument::buffer(&mut out)];
    arguments.extend(scalars.map(Argument::value));
    let grid = Grid::new([32]).local([16]);
    let report = executable.unwrap().kernel(kernel).unwrap().launch(&grid, &arguments, options);
    (report.unwrap(), out)
}

fn list_findings(report: &Report) -> String {
    let findings = report.findings.iter().map(|f| format!("{}[{}]", f.severity, f.rule));
    let mut findings = Vec::from_iter(findings);
    findings.sort();
    findings.join(" ")
}

/// The exit status and both outputs of a command on the `load` kernel.
fn run_command(command: &str, width: &str, options: &str) -> (i32, String) {
    let line = format!(
        "{command} {KERNELS}.bmg.zebin --kernel load --global 16 --arg zeros:u32:1024 \
         --arg zeros:u32:16 --arg i32:{width} --arg i32:8 --arg i32:64 --arg i32:0 {options}"
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    let output = command.args(line.split_whitespace()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

#[test]
fn only_the_forms_that_intel_ships_are_warnings() {
    const PREFETCH: &str = "prefetch_rows";
    for (arch, kernel, [width, height, pitch], expected, is_unreliable) in [
        ("bmg", "load", [64, 8, 64], "", false),
        ("bmg", "load", [32, 8, 64], "warning[width-min]", false),
        ("pvc", "store", [16, 8, 16], "warning[pitch-min] warning[width-min]", false),
        ("bmg", "load", [124, 8, 64], "warning[pitch-below-width]", false),
        ("bmg", "load", [128, 8, 64], "error[pitch-below-width]", true),
        ("bmg", "load", [0, 8, 64], "error[width-min]", true),
        (
            "bmg",
            "load",
            [32, 1, 0],
            "error[pitch-below-width] error[pitch-min] warning[width-min]",
            true,
        ),
        ("bmg", "load", [30, 8, 64], "error[width-alignment] warning[width-min]", true),
        (
            "bmg",
            "load",
            [52, 7, 52],
            "error[pitch-alignment] warning[pitch-min] warning[width-min]",
            true,
        ),
        ("pvc", "load", [64, 8, 68], "error[pitch-alignment]", true),
        ("pvc", "transpose", [64, 8, 68], "warning[pitch-alignment]", false),
        ("bmg", "transpose", [64, 8, 68], "error[pitch-alignment]", true),
        ("bmg", PREFETCH, [66, 8, 70], "warning[pitch-alignment] warning[width-alignment]", false),
        ("bmg", PREFETCH, [512, 8, 64], "warning[pitch-below-width]", false),
        ("bmg", PREFETCH, [0, 8, 64], "error[width-min]", false),
        ("bmg", PREFETCH, [64, 0, 64], "error[height-min]", false),
        ("bmg", PREFETCH, [64, 1, 0], "error[pitch-below-width] error[pitch-min]", false),
        ("bmg", PREFETCH, [64, 8, 1028], "error[allocation] warning[pitch-alignment]", false),
    ] {
        let (report, _) = launch(arch, kernel, [width, height, pitch, 0], &Options::default());
        assert_eq!(list_findings(&report), expected, "{report}");
        assert_eq!(report.to_string().contains(UNRELIABLE), is_unreliable, "{report}");
    }
}

#[test]
fn a_tolerated_load_gives_its_data_and_the_evidence() {
    let (report, out) = launch("bmg", "load", [32, 8, 64, 0], &Options::default());
    assert!(report.to_string().contains("oneDNN's shipped kernels"), "{report}");
    assert_eq!(
        out[..16],
        std::array::from_fn::<_, 16, _>(|x| if x < 8 { 112 + x as u32 } else { 0 })
    );
}

#[test]
fn a_warning_hides_no_error_of_the_same_instruction_and_rule() {
    let (report, _) = launch("bmg", "load", [32, 8, 64, 32], &Options::default());
    assert_eq!(list_findings(&report), "error[width-min] warning[width-min]");
    let options = Options { deny_warnings: true, ..Options::default() };
    assert!(launch("bmg", "load", [32, 8, 64, 32], &options).0.has_unreliable_outputs());
}

#[test]
fn every_chip_tolerates_a_pitch_just_below_the_width() {
    let load = Descriptor { width_bytes: 132, ..legal() };
    let is_tolerated =
        |d: Descriptor, arch| d.find_tolerance(Rule::PitchBelowWidth, arch).is_some();
    assert_eq!(
        Arch::ALL.map(|arch| is_tolerated(load, arch)),
        [true, true, true, true, true, true]
    );
    assert!(!is_tolerated(Descriptor { width_bytes: load.pitch_bytes + 64, ..load }, Arch::Cri));
}

#[test]
fn denied_warnings_are_errors_that_leave_the_outputs_reliable() {
    let deny = |rule: Rule| Options { deny: vec![rule.into()], ..Options::default() };
    let deny_all = Options { deny_warnings: true, ..Options::default() };
    let waived = Options { allow: Rule::WidthMin.into(), ..deny_all.clone() };
    for (options, expected) in [
        (deny(Rule::WidthMin), "error[width-min] warning[pitch-alignment]"),
        (deny(Rule::PitchAlignment), "error[pitch-alignment] warning[width-min]"),
        (deny_all, "error[pitch-alignment] error[width-min]"),
        (waived, "error[pitch-alignment]"),
    ] {
        // `xesim exec` passes the options to its processes as JSON.
        let options = serde_json::from_value(serde_json::to_value(options).unwrap()).unwrap();
        let (report, _) = launch("pvc", "load", [32, 8, 72, 0], &options);
        assert_eq!(list_findings(&report), expected);
        assert!(report.has_errors() && !report.to_string().contains(UNRELIABLE), "{report}");
    }
}

#[test]
fn a_rule_outside_the_table_can_be_denied() {
    let zebin = std::fs::read("tests/checks/kernels/bin/faults.bmg.zebin").unwrap();
    let executable = Executable::load(&zebin).unwrap();
    for (kernel, rule) in
        [("skipped_barrier", "barrier-skipped"), ("prefetch_past_the_end", "out-of-bounds")]
    {
        for (deny, severity) in [("data-race", Severity::Warning), (rule, Severity::Error)] {
            let mut buffers = [[0u32; 64]; 4];
            let mut arguments = Vec::from_iter(buffers.iter_mut().map(Argument::buffer));
            arguments.push(Argument::value(1));
            let options = Options { deny: vec![deny.parse().unwrap()], ..Options::default() };
            let grid = Grid::new([64]).local([64]);
            let report = executable.kernel(kernel).unwrap().launch(&grid, &arguments, &options);
            assert_eq!(list_findings(&report.unwrap()), format!("{severity}[{rule}]"));
        }
    }
}

#[test]
fn every_rule_in_the_manual_has_a_name() {
    let page = std::fs::read_to_string("docs/checks.md").unwrap();
    let default_checks = page.split_once("## With").unwrap().0;
    let names = default_checks
        .lines()
        .filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` |")?.0));
    let names = Vec::from_iter(
        names
            .flat_map(|names| names.split("`, `"))
            .filter(|name| name.starts_with(char::is_lowercase)),
    );
    assert!(names.contains(&"out-of-bounds"));
    for name in names {
        assert_eq!(name.parse().map(RuleName::as_str), Ok(name));
    }
}

#[test]
fn the_command_denies_by_name_or_all_warnings() {
    for (options, status, part) in [
        ("", 0, "warning[width-min]"),
        ("--deny pitch-min", 0, "warning[width-min]"),
        ("--deny out-of-bounds,WIDTH_MIN", 1, "error[width-min]"),
        ("--deny-warnings", 1, "error[width-min]"),
        ("--deny width-min --allow width-min", 0, "1 finding suppressed"),
        ("--deny width", 2, "no rule is named `width`"),
    ] {
        let (actual, text) = run_command("run", "32", options);
        assert!(actual == status && text.contains(part), "{options}: {actual}\n{text}");
    }
}

#[test]
fn fuzzing_keeps_the_published_rules() {
    let (status, text) = run_command("fuzz", "{w}", "--let w=32..64:4 --cases 20");
    assert!(status == 1 && text.contains("error[width-min]"), "{text}");
    assert!(text.contains("--deny width-min"), "{text}");
}
