//! What `xesim run` says of a source file when Intel's compiler is missing, too old or stuck.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

/// The refusal to run a source on a machine whose only programs, and cache, are in `directory`.
fn get_refusal(directory: &Path) -> String {
    let mut xesim = Command::new(env!("CARGO_BIN_EXE_xesim"));
    xesim.args(["run", "opencl/gemm.cl", "--global", "16"]).env_clear();
    xesim.env("PATH", directory).env("XDG_CACHE_HOME", directory).env("XESIM_COMPILE_SECONDS", "1");
    let output = xesim.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

/// Installs an ocloc of that version. Like Debian 12's, it answers a query in a file of the query's
/// name. It never finishes compiling.
fn install_ocloc(directory: &Path, version: &str) {
    let ocloc = directory.join("ocloc");
    let script =
        format!("#!/bin/sh\nwhile [ $1 = compile ]; do :; done\nprintf '{version}\\0' > \"$2\"\n");
    fs::write(&ocloc, script).unwrap();
    fs::set_permissions(&ocloc, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_missing_old_or_stuck_compiler_is_named_with_the_remedy() {
    let directory = tempfile::tempdir().unwrap();
    let missing = get_refusal(directory.path());
    assert!(missing.contains("not found: run `xesim toolchain install`"), "{missing}");

    install_ocloc(directory.path(), "22.43.24595");
    let old = get_refusal(directory.path());
    assert!(
        old.contains("is ocloc 22.43.24595,") && old.contains("xesim toolchain install"),
        "{old}"
    );

    install_ocloc(directory.path(), "26.27.1");
    let stuck = get_refusal(directory.path());
    assert!(
        stuck.contains("stopped after 1 s on opencl/gemm.cl; XESIM_COMPILE_SECONDS"),
        "{stuck}"
    );
}
