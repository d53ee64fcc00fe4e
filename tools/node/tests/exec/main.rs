//! `xesim exec` beneath Intel's real drivers.

mod arguments;
mod barriers;
mod command;
mod findings;
mod gate;
mod images;
mod inspection;
mod launch_context;
mod layering;
mod memory;
mod ordering;
mod programs;
mod reader;
mod termination;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::NamedTempFile;
use xesim_artifacts::WORKSPACE;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const CHIPS: [&str; 6] = ["bmg", "pvc", "lnl", "ptl", "cri", "nvl-p"];

fn output(command: &mut Command) -> String {
    let done = command.output().expect("it starts");
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

/// An installation prefix with xesim and its library.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("exec prefix");
    let _ = fs::remove_dir_all(&prefix);
    let files = [("xesim", "bin/xesim"), ("libxesim_node.so", "lib/xesim/libxesim_node.so")];
    for (built, installed) in files {
        let (built, installed) = (WORKSPACE.find_artifact(built), prefix.join(installed));
        fs::create_dir_all(installed.with_file_name("")).unwrap();
        fs::hard_link(&built, installed).unwrap();
    }
    output(&mut Command::new(format!("{ROOT}/tools/intel-toolchain")));
    prefix
});

/// How a run of `xesim exec` ended.
#[derive(Debug)]
struct Ended {
    status: i32,
    out: String,
    err: String,
    /// What `--findings` wrote.
    json: Value,
}

impl Ended {
    #[track_caller]
    fn assert_clean(&self) {
        assert!(
            self.status == 0 && self.json["findings"] == Value::Array(vec![]),
            "{}{}",
            self.out,
            self.err
        );
    }

    /// The one finding of a program that succeeded.
    #[track_caller]
    fn finding(&self) -> &Value {
        let findings =
            self.json["findings"].as_array().filter(|all| all.len() == 1 && self.status == 1);
        &findings.unwrap_or_else(|| panic!("{}", self.err))[0]
    }
}

/// Runs `xesim exec` in the directory of hosts, with one of `tools/peers`.
fn exec_with(peer: &str, arguments: &[&str]) -> Ended {
    let (mut command, findings) = build_command(peer, arguments);
    run_command(&mut command, findings)
}

/// The command that [`exec_with`] runs, and the file for its findings.
fn build_command(peer: &str, arguments: &[&str]) -> (Command, NamedTempFile) {
    let findings = NamedTempFile::new().unwrap();
    // A shell starts a background job with SIGINT ignored, which its children would inherit.
    let mut command = Command::new("env");
    command
        .args(["--default-signal=INT", &format!("{ROOT}/tools/peers")])
        .arg(peer)
        .arg(PREFIX.join("bin/xesim"))
        .args(["exec", "--findings"])
        .arg(findings.path());
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exec/hosts"));
    command.args(arguments);
    (command, findings)
}

fn run_command(command: &mut Command, findings: NamedTempFile) -> Ended {
    let done = command.output().unwrap();
    let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
    let json = serde_json::from_slice(&fs::read(findings).unwrap()).unwrap_or_default();
    Ended { status: done.status.code().unwrap(), out, err, json }
}

/// Runs a command line, whose words are split at spaces.
fn exec(line: &str) -> Ended {
    exec_with("python", &line.split(' ').collect::<Vec<_>>())
}
