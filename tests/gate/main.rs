//! Suppressions, merged findings, report files and the options that control a run.
#![cfg(unix)]

mod control;
mod findings;
mod reports;
mod suppressions;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gate/kernels");

/// A working directory with `gate.cl`, `bmg.zebin` and `pvc.zebin`.
struct Project(TempDir);

#[derive(Debug)]
struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    fn assert(&self, status: i32, stderr_part: &str) {
        let is_expected = self.status == status && self.stderr.contains(stderr_part);
        assert!(is_expected, "status {}\n{}{}", self.status, self.stdout, self.stderr);
    }
}

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("gate.cl", fs::read(format!("{KERNELS}/gate.cl")).unwrap());
        for arch in ["bmg", "pvc"] {
            let zebin = fs::read(format!("{KERNELS}/bin/gate.{arch}.zebin")).unwrap();
            project.write(&format!("{arch}.zebin"), zebin);
        }
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run_with(&self, line: &str, variables: &[(&str, &str)]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
        command.env_clear().envs(variables.iter().copied());
        let output = command.current_dir(&self.0).args(line.split_whitespace()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        Output { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Output {
        self.run_with(line, &[])
    }

    fn launch(&self, kernel: &str, n: u32, options: &str) -> Output {
        self.run(&format!("run bmg.zebin {} {options}", format_launch(kernel, n)))
    }
}

/// Two work-groups, with 1024 bytes in `a` and 512 in `b`.
fn format_launch(kernel: &str, n: impl std::fmt::Display) -> String {
    format!(
        "--kernel {kernel} --global 32 --local 16 \
         --arg zeros:u32:256 --arg zeros:u32:128 --arg i32:{n}"
    )
}
