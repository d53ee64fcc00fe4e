use std::process::Command;

use serde_json::{Value, json};

/// The exit status, and all that was printed.
fn gemm(arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    let output = command.arg("gemm").args(arguments.split(' ')).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

fn json(arguments: &str) -> (i32, Value) {
    let (status, text) = gemm(&format!("{arguments} --json"));
    (status, serde_json::from_str(&text).expect(&text))
}

fn errors(report: &Value) -> Vec<&Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["severity"] == "error").collect()
}

#[test]
fn a_clean_run_says_what_ran_and_what_was_checked() {
    let (status, text) = gemm("256 128 64");
    assert_eq!(status, 0, "{text}");
    for part in ["bf16", "bmg", "all 32768 elements", "GFLOP/s"] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn json_gives_the_problem_the_comparison_and_the_time() {
    let (status, report) = json("3 5 7 --arch PTL --type int8 --transpose-b --pad");
    assert_eq!((status, errors(&report).len()), (0, 0));
    assert_eq!((&report["arch"], &report["kernel"]), (&json!("ptl"), &json!("gemm_int8_tb")));
    assert_eq!(
        report["gemm"],
        json!({"m": 3, "n": 5, "k": 7, "type": "int8", "transpose_b": true, "pad": true})
    );
    assert_eq!(report["comparison"], json!({"compared": 15, "wrong": 0, "first_wrong": null}));
    assert!(report["kernel_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_pitch_of_264_bytes_is_an_error_on_bmg_only_and_padding_cures_it() {
    let (status, report) = json("64 132 64");
    assert_eq!(status, 1);
    assert!(!errors(&report).is_empty());
    assert!(errors(&report).iter().all(|error| error["field"] == "pitch_bytes"), "{report}");

    let (status, text) = gemm("64 132 64");
    assert_eq!(status, 1);
    for part in ["264", "gemm.cl", "--pad"] {
        assert!(text.contains(part), "{part} in {text}");
    }
    assert_eq!(gemm("64 132 64 --arch pvc").0, 0);
    assert_eq!(gemm("64 132 64 --pad").0, 0);
}

#[test]
fn unusable_problems_are_refused_with_the_cause() {
    for (arguments, cause) in [
        ("0 64 64", "M is 0"),
        ("64 64 99999999999", "K is 99999999999"),
        ("2000000 2000000 2000000", "the limit is 4 GiB"),
        ("64 64", "<K>"),
        ("64 64 64 --type f64", "tf32"),
        ("64 64 64 --arch dg2", "the chips are pvc, bmg, lnl, ptl, cri, nvl-p"),
        ("64 64 64 --type fp8", "bmg has no DPAS for this type"),
    ] {
        let (status, text) = gemm(arguments);
        assert!(status == 2 && text.contains(cause), "{arguments}: {text}");
    }
}
