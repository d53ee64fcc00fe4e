//! No output replaces an input, another output, or an old file before there is data for it.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;
use xesim::host::output::replace_file;
use xesim::trace::{Ending, Header, Reader, Source, Writer};

use crate::fixture;

const RUN: &str = "run k.zebin --global 16 --arg in.bin --arg zeros:u32:16 --arg i32:64";
const OLD: &[u8] = &[7; 512];

/// A directory with a kernel, an input, an old output and links to them.
fn create_directory() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let join = |name| directory.path().join(name);
    fs::copy(fixture("kernels/bin/tile.bmg.zebin"), join("k.zebin")).unwrap();
    fs::copy(fixture("arrays/f32.npy"), join("a.npy")).unwrap();
    fs::write(join("in.bin"), OLD).unwrap();
    fs::write(join("old.bin"), OLD).unwrap();
    fs::create_dir(join("sub")).unwrap();
    fs::hard_link(join("in.bin"), join("hard.bin")).unwrap();
    symlink("k.zebin", join("soft")).unwrap();
    symlink("new.bin", join("dangling.bin")).unwrap();
    symlink("cycle", join("cycle")).unwrap();
    directory
}

fn build_command(directory: &TempDir, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
    command.current_dir(directory).args(line.split(' '));
    command
}

fn run_command(directory: &TempDir, line: &str) -> Output {
    build_command(directory, line).output().unwrap()
}

fn read_files(directory: &TempDir) -> Vec<(String, Option<Vec<u8>>)> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(paths.map(|p| (p.display().to_string(), fs::read(p).ok())));
    files.sort();
    files
}

fn count_records(path: &Path) -> (usize, Ending) {
    let mut reader = Reader::open(path).unwrap();
    (reader.by_ref().map(Result::unwrap).count(), reader.ending())
}

#[test]
fn a_refused_command_modifies_no_file() {
    const INPUT: &str = "would replace the input";
    const SAME: &str = "are the same file";
    let directory = create_directory();
    assert!(run_command(&directory, &format!("{RUN} --trace t.jsonl")).status.success());
    fs::hard_link(directory.path().join("t.jsonl"), directory.path().join("t.html")).unwrap();
    let before = read_files(&directory);
    let contract = "contract Contraction_l_Ailk_Bljk_Cijk_Dijk --sizes 2,2,4,3 --a a.npy";
    for (command, options, cause) in [
        (RUN, "--trace k.zebin", INPUT),
        (RUN, "--trace soft", INPUT),
        (RUN, "--trace sub/../in.bin", INPUT),
        (RUN, "--save 1=hard.bin", INPUT),
        (RUN, "--save 1=raw:k.zebin", INPUT),
        (RUN, "--arg struct:i32:1;old.bin --trace old.bin", INPUT),
        (RUN, "--save 1=old.bin --trace ./old.bin", SAME),
        (RUN, "--save 0=new.bin --save 1=sub/../new.bin", SAME),
        (RUN, "--save 1=new.bin --trace dangling.bin", SAME),
        (RUN, "--save 1=old.bin --trace missing/t", "missing/t: No such file"),
        (RUN, "--save 1=old.bin --trace sub", "is a directory"),
        (RUN, "--save 1=old.bin --trace missing/", "is a directory"),
        (RUN, "--save 1=old.bin --trace cycle", "symbolic links"),
        (RUN, "--trace old.bin --local 4096", "work-group"),
        (contract, "--out a.npy", INPUT),
        (contract, "--trace a.npy", INPUT),
        (contract, "--trace old.bin --out old.bin", SAME),
        ("elementwise a*a --input a=a.npy", "--trace a.npy", INPUT),
        ("elementwise a*a --input a=a.npy", "--out ./a.npy", INPUT),
        ("view t.jsonl", "-o t.html", INPUT),
    ] {
        let output = run_command(&directory, &format!("{command} {options}"));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{options}: {stderr}");
        assert!(read_files(&directory) == before, "{options}");
    }
}

#[test]
fn outputs_replace_old_files_and_follow_links() {
    let directory = create_directory();
    let line = format!("{RUN} --trace old.bin --save 0=dangling.bin");
    assert!(run_command(&directory, &line).status.success());
    assert_eq!(count_records(&directory.path().join("old.bin")), (1, Ending::Whole));
    assert_eq!(fs::read(directory.path().join("new.bin")).unwrap(), OLD);
    assert!(directory.path().join("dangling.bin").is_symlink());
}

#[test]
fn devices_pipes_and_redirected_streams_are_written_directly() {
    let directory = create_directory();
    let line = format!("{RUN} --trace /dev/null --save 1=raw:/dev/null --save 0=raw:/dev/stdout");
    assert_eq!(run_command(&directory, &line).stdout, OLD);

    let path = directory.path().join("old.bin");
    let appended = File::options().append(true).open(&path).unwrap();
    assert!(build_command(&directory, &line).stdout(appended).status().unwrap().success());
    assert_eq!(fs::read(&path).unwrap(), [OLD, OLD].concat());

    fs::write(&path, run_command(&directory, &format!("{RUN} --trace /dev/stdout")).stdout)
        .unwrap();
    assert_eq!(count_records(&path), (1, Ending::Whole));
}

#[test]
fn the_owner_of_a_file_descriptor_reads_the_output() {
    use std::os::fd::AsRawFd;
    let (mut file, mut text) = (tempfile::tempfile().unwrap(), String::new());
    let path = format!("/dev/fd/{}", file.as_raw_fd());
    replace_file(path.as_ref(), |out| out.write_all(b"new")).unwrap();
    file.read_to_string(&mut text).unwrap();
    assert_eq!(text, "new");
}

#[test]
fn a_trace_writer_keeps_the_old_file_until_it_has_data() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["t.jsonl", "t.jsonl.zst"] {
        let path = directory.path().join(name);
        let create_writer = || Writer::create(&path, &Header::new(Source::Simulator)).unwrap();
        drop(create_writer());
        assert!(!path.exists());
        fs::write(&path, OLD).unwrap();
        drop(create_writer());
        assert_eq!(fs::read(&path).unwrap(), OLD);
        create_writer().finish().unwrap();
        assert_eq!(count_records(&path), (0, Ending::Whole));
    }
}
