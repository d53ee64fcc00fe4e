//! `--allow`, `--suppressions` and `--generate-suppressions`.

use crate::{Project, format_launch};

const POOL: &str = "pool_1803417460185391044_0_0";
const HEADER: &str = "[[suppression]]\nrule = 'out-of-bounds'\nreason = 'known'\n";

#[test]
fn allow_takes_any_rule_and_a_kernel_pattern() {
    let project = Project::new();
    for (kernel, allow, status) in [
        (POOL, "out-of-bounds", 0),
        (POOL, "OUT_OF_BOUNDS@pool_*", 0),
        (POOL, "out-of-bounds@pool", 1),
        (POOL, "misaligned,data-race", 1),
        ("_ZTSN4demo4GemmILi16EPfEE", "out-of-bounds@demo::Gemm<*>", 0),
        ("_ZTSN4demo4GemmILi16EPfEE", "out-of-bounds@_ZTSN4demo*", 0),
        ("race", "data-race@race --check all", 0),
    ] {
        let output = project.launch(kernel, 256, &format!("--allow {allow}"));
        output.assert(status, if status == 0 { "1 finding suppressed" } else { "matched nothing" });
        assert!(!output.stderr.contains("no findings"), "{output:?}");
    }
    project.launch(POOL, 0, "--allow out-of-bounds@").assert(2, "no kernel name after `@`");
}

#[test]
fn every_key_of_an_entry_must_match() {
    let project = Project::new();
    let line = project.read("gate.cl").lines().position(|line| line == "  a[n] = 3;").unwrap() + 1;
    for (keys, status) in [
        (format!("file = 'gate.cl'\nline = {line}"), 0),
        (format!("file = 'gate.cl'\nline = {}", line + 1), 1),
        ("file = '*.cl'".into(), 0),
        ("file = 'ate.cl'".into(), 1),
        ("text = 'a[n]   = 3; '".into(), 0),
        ("text = 'b[n] = 4;'".into(), 1),
        ("arch = 'BMG'".into(), 0),
        ("arch = ['pvc', 'bmg']".into(), 0),
        ("arch = 'pvc'".into(), 1),
        ("severity = 'warning'".into(), 1),
    ] {
        project.write("s.toml", format!("{HEADER}{keys}\n"));
        let output = project.launch("two_lines", 256, "--suppressions s.toml");
        assert_eq!(output.status, status, "{keys}\n{}", output.stderr);
    }
}

#[test]
fn entries_that_match_nothing_are_listed_unless_their_chip_did_not_run() {
    let project = Project::new();
    let entries = ["", "kernel = 'pool_*'", "kernel = 'gone'", "arch = 'pvc'"];
    project.write("s.toml", String::from_iter(entries.map(|keys| format!("{HEADER}{keys}\n"))));
    let output = project.launch(POOL, 256, "--suppressions s.toml");
    output.assert(0, "1 suppression matched nothing:\n  s.toml:9: out-of-bounds@gone\n");
    let json = project.launch(POOL, 256, "--suppressions s.toml --json").parse_json();
    assert_eq!(json["unused_suppressions"], serde_json::json!(["s.toml:9: out-of-bounds@gone"]));
    assert_eq!(json["suppressed"][0]["suppression_reason"], "known");
}

#[test]
fn a_malformed_file_gets_its_line_and_the_cause() {
    let project = Project::new();
    for (rest, expected) in [
        ("kernal = 'f'", "s.toml:4: unknown field `kernal`"),
        ("kernel = f", "s.toml:4: "),
        ("kernel = ' '", "s.toml:1: the entry's `kernel` is empty"),
        ("arch = 'dg2'", "s.toml:4: no chip is named `dg2`"),
        ("arch = []", "s.toml:4: `arch` is empty"),
        ("line = 3", "s.toml:1: the entry has a `line`, which needs"),
        ("[[suppression]]\nrule = 'oob'", "s.toml:5: no rule is named `oob`"),
        ("[[suppression]]\nrule = 'misaligned'", "s.toml:4: missing field `reason`"),
        ("[[suppressions]]", "s.toml:4: unknown field `suppressions`"),
    ] {
        project.write("s.toml", format!("{HEADER}{rest}\n"));
        project.launch(POOL, 0, "--suppressions s.toml").assert(2, expected);
    }
    project.write("s.toml", b"\xff\xfe[\0");
    project
        .launch(POOL, 0, "--suppressions s.toml")
        .assert(2, "s.toml:1: TOML must be saved as UTF-8");
    project.launch(POOL, 0, "--suppressions none.toml").assert(2, "none.toml: No such file");
    project.write("s.toml", format!("\u{feff}{}", HEADER.replace('\n', "\r\n")));
    project.launch(POOL, 256, "--suppressions s.toml").assert(0, "1 finding suppressed");
}

#[test]
fn a_baseline_survives_a_rebuild_and_hides_no_new_fault() {
    let project = Project::new();
    for (kernel, n, rebuilt, new_fault) in [
        // The rebuilt kernel has another hash and another line.
        (POOL, 256, "pool_95612877461022319_0_0", ("pool_max_95612877461022319_0_0", 256)),
        ("two_lines", 256, "two_lines", ("two_lines", 257)),
        ("prefetch_or_store", 256, "prefetch_or_store", ("prefetch_or_store", 257)),
    ] {
        // Give the generated kernels one source text, as their template does.
        let source = project.read("gate.cl");
        let lines =
            source.lines().map(|line| if line.starts_with("POOL(") { "a[n] = 1;" } else { line });
        project.write("gate.cl", Vec::from_iter(lines).join("\n"));

        let first = project.launch(kernel, n, "--deny-warnings --generate-suppressions s.toml");
        first.assert(1, "out-of-bounds");
        let options = "--deny-warnings --suppressions s.toml";
        project.launch(rebuilt, n + 2, options).assert(0, "1 finding suppressed");
        project.launch(new_fault.0, new_fault.1, options).assert(1, "error[out-of-bounds]");
    }
    let same_file = "--suppressions s.toml --generate-suppressions ./s.toml";
    project.launch(POOL, 0, same_file).assert(2, "would replace the input");
}

#[test]
fn a_baseline_holds_when_the_source_is_not_available() {
    let project = Project::new();
    project.launch("copy", 256, "--generate-suppressions s.toml").assert(1, "b[n] = a[n];");
    assert!(project.read("s.toml").contains("b[n] = a[n];"));
    project.write("gate.cl", "");
    project.launch("copy", 256, "--suppressions s.toml").assert(0, "1 finding suppressed");
}

#[test]
fn the_other_commands_suppress_and_count() {
    let project = Project::new();
    let fuzz = format!("fuzz bmg.zebin --let n=0..300 --cases 60 {}", format_launch(POOL, "{n}"));
    for (command, text) in [(&*fuzz, "only suppressed findings"), ("gemm 64 132 64", "suppressed")]
    {
        project.run(&format!("{command} --generate-suppressions s.toml")).assert(1, "error[");
        let output = project.run(&format!("{command} --suppressions s.toml"));
        output.assert(0, text);
        assert!(!(output.stdout + &output.stderr).contains("no findings"));
    }
}
