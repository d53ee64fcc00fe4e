//! `xesim toolchain install` with the real apt, on signed archives in a temporary directory.

use std::process::Command;

use xesim_artifacts::WORKSPACE;

#[test]
fn the_installer_verifies_pins_and_finds_its_sources() {
    let mut pytest = Command::new("../peers");
    pytest.args(["python", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/test_install.py"]);
    pytest.env("XESIM", WORKSPACE.find_artifact("xesim")).env("PYTHONDONTWRITEBYTECODE", "1");
    assert!(pytest.status().unwrap().success());
}
