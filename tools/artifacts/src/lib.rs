//! Asks Cargo where it put what it built, so that no test assumes a layout of the target directory.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// One run of `cargo build`.
pub struct Build {
    /// Cargo's messages, one JSON object a line.
    pub messages: String,
}

/// The workspace's libraries and the `xesim` executable. Selecting a test target too gives the
/// features of `cargo test --workspace`, so Cargo finds everything already built.
pub static WORKSPACE: LazyLock<Build> = LazyLock::new(|| {
    let targets = ["--workspace", "--lib", "--bin=xesim", "--test=package"];
    let profile = if cfg!(debug_assertions) { "--profile=dev" } else { "--profile=release" };
    Build::run(Build::create_command().args(targets).arg(profile))
});

impl Build {
    /// A `cargo build` command for [`Self::run`], to which the caller adds the targets.
    pub fn create_command() -> Command {
        let mut command = Command::new(env!("CARGO"));
        command.args(["build", "--message-format=json-render-diagnostics"]);
        command
    }

    /// Runs `command`, and panics if the build fails.
    pub fn run(command: &mut Command) -> Self {
        let output = command.output().expect("cargo starts");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self { messages: String::from_utf8_lossy(&output.stdout).into() }
    }

    /// The path of the artifact called `file_name`, such as `xesim` or `libxesim_node.so`.
    pub fn find_artifact(&self, file_name: &str) -> PathBuf {
        let messages = self.messages.lines().flat_map(serde_json::from_str::<Value>);
        messages
            .flat_map(|mut message| {
                serde_json::from_value::<Vec<PathBuf>>(message["filenames"].take())
            })
            .flatten()
            .find(|path| path.ends_with(file_name))
            .unwrap_or_else(|| panic!("Cargo built no artifact called {file_name}"))
    }
}
