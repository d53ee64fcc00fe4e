//! xesim against Intel's OpenCL runtime for CPUs, on generated programs and on kept ones.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs the comparison, and expects that so many programs all pass.
fn agree(count: usize, configure: impl FnOnce(&mut Command) -> &mut Command) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_programs"));
    let done = configure(command.arg("--check-all")).output().unwrap();
    let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert!(done.status.success() && printed.starts_with(&format!("{count} agree")), "{printed}");
}

#[test]
fn a_slice_of_generated_programs() {
    // Neither compiler has a fault in this stretch of seeds.
    agree(48, |command| command.args(["--seed", "72", "--programs", "48", "--shrink", "0"]));
}

#[test]
fn generated_programs_agree_on_xe3p() {
    for arch in ["cri", "nvl-p"] {
        agree(12, |command| {
            command.args(["--seed", "72", "--programs", "12", "--shrink", "0", "--arch", arch])
        });
    }
}

/// Runs the programs in a folder of `regressions`, each on so many `targets`.
fn replay(folder: &str, targets: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/regressions").join(folder);
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    agree(targets * files.len(), |command| command.arg("--replay").args(&files));
}

#[test]
fn programs_that_xesim_once_got_wrong() {
    replay("xesim", 12);
}

#[test]
fn programs_that_the_cpu_runtime_gets_right_only_unoptimised() {
    replay("cpu-optimiser", 12);
}

#[test]
fn programs_that_the_gpu_compiler_gets_right_only_unoptimised() {
    replay("gpu-optimiser", 6);
}

#[test]
fn faulty_gpu_builtins_on_all_other_arguments() {
    replay("gpu-library", 12);
}
