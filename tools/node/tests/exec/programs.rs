//! Correct programs give right results, and no findings.

use crate::{CHIPS, ROOT, exec, exec_with};

#[test]
fn clinfo_lists_each_chip_with_its_block_and_matrix_extensions() {
    for (chip, name) in CHIPS.into_iter().zip(["B580", "Max 1100", "Arc(TM) Graphics", "B390"]) {
        let ended = exec_with("piglit", &["--arch", chip, "--allow-no-kernels", "clinfo"]);
        ended.assert_clean();
        for text in [name, "cl_intel_subgroup_2d_block_io", "subgroup_matrix_multiply_accumulate"] {
            assert!(ended.out.contains(text), "{chip} lacks {text}");
        }
    }
}

fn gemm(api: &str) {
    for chip in CHIPS {
        let zebin = format!("{ROOT}/opencl/bin/gemm.{chip}.zebin");
        let ended = exec_with("python", &["--arch", chip, "python", "gemm.py", api, &zebin]);
        ended.assert_clean();
        assert!(ended.json["kernels"].as_array().unwrap().contains(&"gemm_int8_tb".into()));
    }
}

#[test]
fn gemm_from_opencl() {
    gemm("opencl");
}

#[test]
fn gemm_from_level_zero() {
    gemm("level_zero");
}

#[test]
fn opencl_features() {
    for chip in CHIPS {
        let ended = exec(&format!("--arch {chip} python opencl_features.py"));
        ended.assert_clean();
        assert_eq!(ended.out, "item 5 says hello\n");
    }
}

#[test]
fn level_zero_features() {
    for chip in CHIPS {
        exec(&format!("--arch {chip} python level_zero_features.py")).assert_clean();
    }
}

#[test]
fn all_checks_raise_no_alarm_in_the_drivers_kernels_or_ours() {
    exec("--check all python opencl_features.py").assert_clean();
}

#[test]
fn piglit() {
    let tests = [
        "execute/calls-struct",
        "execute/get-local-id",
        "execute/global-offset",
        "execute/i32-stack-array",
        "execute/local-memory",
        "execute/program-scope-arrays",
        "execute/scalar-arithmetic-float",
        "execute/scalar-arithmetic-long",
        // The compiler crashes on this one if it is asked for line tables.
        "build/scalar-operators",
    ];
    for (test, chip) in tests.into_iter().zip(["bmg", "pvc"].into_iter().cycle()) {
        let line = format!("cl-program-tester \"$PIGLIT_TESTS/program/{test}.cl\"");
        let mut arguments = vec!["--arch", chip, "sh", "-c", &line];
        if test.starts_with("build/") {
            arguments.insert(0, "--allow-no-kernels");
        }
        let ended = exec_with("piglit", &arguments);
        ended.assert_clean();
        assert!(ended.out.ends_with("PIGLIT: {\"result\": \"pass\" }\n"), "{test}: {}", ended.out);
    }
}
