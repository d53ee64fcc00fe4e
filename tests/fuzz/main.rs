//! `xesim fuzz`, on messages and on kernels.

mod kernels;
mod messages;

use std::process::{Command, Output};

use serde_json::Value;

/// The exit status, output and errors of a line for the shell, which finds this `xesim`.
fn shell(line: &str) -> (i32, String, String) {
    let script = format!(r#"xesim() {{ "$0" "$@"; }}; {line}"#);
    let mut command = Command::new("sh");
    let Output { status, stdout, stderr } =
        command.args(["-c", &script, env!("CARGO_BIN_EXE_xesim")]).output().unwrap();
    (status.code().unwrap(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[track_caller]
fn json(line: &str, expected_status: i32) -> Value {
    let (status, output, errors) = shell(&format!("{line} --json"));
    assert_eq!(status, expected_status, "{line}\n{output}{errors}");
    serde_json::from_str(&output).unwrap()
}

#[track_caller]
fn assert_refused(line: &str, cause: &str) {
    let (status, output, errors) = shell(line);
    assert!((status, &*output) == (2, "") && errors.contains(cause), "{line}\n{output}{errors}");
}
