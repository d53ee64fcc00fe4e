//! Builds and installs the wheel, and runs pytest against it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use xesim_artifacts::WORKSPACE;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_installed_wheel_passes_its_tests_and_the_examples() {
    let scratch = TempDir::new().unwrap();
    fs::write(scratch.path().join("built.json"), &WORKSPACE.messages).unwrap();

    let mut script = Command::new(format!("{CRATE}/../peers"));
    script.arg("python").arg(format!("{CRATE}/tests/install-and-test")).arg(scratch.path());
    assert!(script.status().unwrap().success());
}
