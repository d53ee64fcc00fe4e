//! The recorder on Intel's CPU runtime, on Intel's GPU drivers under `xesim exec`, and on the
//! traces that devices have left.

mod conform;
mod replay;
mod run;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use xesim_artifacts::WORKSPACE;

const RECORDER: &str = env!("CARGO_BIN_EXE_xesim-record");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A folder to work in, with `xesim` and its library side by side.
struct Bench(TempDir);

/// An exit status, and both outputs together.
struct Done(i32, String);

impl Done {
    #[track_caller]
    fn expect(self, status: i32, parts: &[&str]) -> String {
        let Self(actual, text) = self;
        assert_eq!(actual, status, "{text}");
        parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
        text
    }
}

impl Bench {
    fn new() -> Self {
        let bench = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        for name in ["xesim", "libxesim_node.so"] {
            fs::hard_link(WORKSPACE.find_artifact(name), bench.path(name)).unwrap();
        }
        std::os::unix::fs::symlink(ROOT, bench.path("root")).unwrap();
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &[&str], arguments: &str) -> Done {
        let mut command = Command::new(self.path(program[0]));
        command.args(&program[1..]).args(arguments.split_whitespace()).current_dir(&self.0);
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        Done(output.status.code().unwrap_or(-1), text)
    }

    fn xesim(&self, arguments: &str) -> Done {
        self.command(&["xesim"], arguments)
    }

    fn judge(&self, trace: &Path) -> Done {
        self.command(&[RECORDER, "judge", trace.to_str().unwrap()], "")
    }

    /// The recorder, on Intel's runtime for CPUs.
    fn on_cpu(&self, arguments: &str) -> Done {
        self.command(&["root/tools/peers", "intel-cpu", RECORDER], arguments)
    }

    /// The recorder, on Intel's GPU driver and a simulated chip.
    fn simulated(&self, chip: &str, api: &str, arguments: &str) -> Done {
        self.command(&["xesim", "exec", "--arch", chip, "--", RECORDER, "--api", api], arguments)
    }
}
