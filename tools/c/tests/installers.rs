//! The install scripts take each file from where Cargo says that it is.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const MOCK_CARGO: &str = r#"#!/bin/sh
case "$*" in
  build*--message-format=json*) cat "$(dirname "$0")/messages.jsonl" ;;
  build*) ;;
  *) exec "$CARGO" "$@" ;;
esac
"#;

/// Runs `script` with a mock Cargo that has put each artifact in a directory of its own.
fn assert_installs(script: &str, artifacts_and_destinations: &[(&str, &str)]) {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().display();
    let mut messages = String::new();
    for (name, _) in artifacts_and_destinations {
        let parent = format!(r#"{root}/a "b", \{name}"#);
        fs::create_dir(&parent).unwrap();
        fs::write(format!("{parent}/{name}"), name).unwrap();
        let filenames = [format!("{parent}/{name}.d"), format!("{parent}/{name}")];
        messages += &format!("{{\"filenames\":[{:?},{:?}]}}\n", filenames[0], filenames[1]);
    }
    fs::write(format!("{root}/messages.jsonl"), messages + "{\"success\":true}\n").unwrap();
    fs::write(format!("{root}/cargo"), MOCK_CARGO).unwrap();
    fs::set_permissions(format!("{root}/cargo"), fs::Permissions::from_mode(0o755)).unwrap();

    let mut install = Command::new(format!("{TOOLS}/{script}"));
    install.env("PATH", format!("{root}:{}", std::env::var("PATH").unwrap()));
    install.env("CARGO", env!("CARGO")).arg(format!("--prefix={root}/prefix"));
    assert!(install.status().unwrap().success());
    for (name, destination) in artifacts_and_destinations {
        assert_eq!(fs::read_to_string(format!("{root}/prefix/{destination}")).unwrap(), *name);
    }
}

/// One test, because a script cannot start while another thread's child has it open for writing.
#[test]
fn no_script_assumes_a_layout_of_the_target_directory() {
    let commands = [
        ("xesim", "bin/xesim"),
        ("xesim-record", "bin/xesim-record"),
        ("libxesim_node.so", "lib/xesim/libxesim_node.so"),
    ];
    assert_installs("install", &commands);
    let libraries = [("libxesim_c.a", "lib/libxesim.a"), ("libxesim_c.so", "lib/libxesim.so.0")];
    assert_installs("c/install", &libraries);
}
