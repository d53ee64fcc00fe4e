//! Runs every `$ xesim` command in the README and the manual, and holds it to the output shown.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each command of a page's `console` blocks, with the lines shown after it.
fn examples(page: &str) -> Vec<(&str, Vec<&str>)> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut examples: Vec<(_, Vec<_>)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => examples.push((command, Vec::new())),
            None => examples.last_mut().expect("a block starts with a command").1.push(line),
        }
    }
    examples
}

/// A line without what changes from run to run.
fn steady(line: &str) -> String {
    let is_timed = [" ms", "/s", " second"].iter().any(|unit| line.contains(unit));
    line.trim_end().chars().filter(|c| !is_timed || c.is_alphabetic()).collect()
}

#[test]
fn every_command_gives_the_output_shown() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["opencl", "spec", "tests"] {
        symlink(Path::new(ROOT).join(name), folder.path().join(name)).unwrap();
    }
    fs::create_dir(folder.path().join("target")).unwrap();
    let manual = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual
        .filter(|path| path.extension().unwrap() == "md")
        .chain([Path::new(ROOT).join("README.md")]);

    let mut count = 0;
    for page in pages {
        for (command, shown) in examples(&fs::read_to_string(&page).unwrap()) {
            let script = format!("xesim() {{ \"$XESIM\" \"$@\"; }}; exec 2>&1; {command}");
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &script])
                .env("XESIM", env!("CARGO_BIN_EXE_xesim"))
                .current_dir(&folder);
            let done = shell.output().unwrap();
            let printed = String::from_utf8(done.stdout).unwrap();
            let context = format!("{}: {command}\n{printed}", page.display());
            let is_faulty = printed
                .lines()
                .any(|line| line.starts_with("error") || line.contains("illegal on"));
            assert!(
                done.status.success() || done.status.code() == Some(1) && is_faulty,
                "{context}"
            );
            // A page may leave lines out, and marks that with dots.
            let mut lines = printed.lines().map(steady);
            for line in shown.into_iter().filter(|line| line.trim() != "...") {
                assert!(
                    lines.any(|printed| printed == steady(line)),
                    "no line {line:?} in {context}"
                );
            }
            count += 1;
        }
    }
    assert!(count >= 20, "only {count} commands were found");
}
