//! The cargo-fuzz targets, which are outside the workspace, build and pass their own seeds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use xesim_artifacts::Build;

fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn every_fuzz_target_builds_and_runs_its_seeds() {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz");
    let target_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz");
    // The workspace's versions are the tested ones.
    fs::copy(fuzz.join("../Cargo.lock"), fuzz.join("Cargo.lock")).unwrap();
    let mut cargo = Build::create_command();
    cargo.args(["--bins", "--examples", "--target-dir"]).arg(target_directory).current_dir(&fuzz);
    let build = Build::run(&mut cargo);

    let scratch = tempfile::tempdir().unwrap();
    let program = |name: &str| {
        let mut program = Command::new(build.find_artifact(name));
        program.current_dir(&scratch);
        program
    };
    succeeds(&mut program("seed"));
    for source in files_in(&fuzz.join("fuzz_targets")) {
        let target = source.file_stem().unwrap().to_str().unwrap();
        let seeds = files_in(&scratch.path().join("corpus").join(target));
        // Given files, libFuzzer runs each once. Given none, it would fuzz for ever.
        assert!(!seeds.is_empty(), "{target:?} has no seeds");
        succeeds(program(target).args(seeds));
    }
}
