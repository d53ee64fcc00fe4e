//! Traces: their format, recording, comparison and page.

mod compare;
mod format;
mod page;
mod record;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;
use xesim::Arch;
use xesim::block::{Descriptor, ElementSize, Operation, reference};
use xesim::trace::{Block, Body, Buffer, Header, Launch, Reader, Record, Source, Writer};

/// A folder for one test's files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, records: &[Record]) -> PathBuf {
        let mut writer = Writer::create(self.path(name), &Header::new(Source::Simulator)).unwrap();
        records.iter().for_each(|record| writer.write(record).unwrap());
        writer.finish().unwrap();
        self.path(name)
    }

    /// Runs the command here, where `@` is the folder of tests. Gives its status and all it printed.
    fn xesim(&self, arguments: &str) -> (i32, String) {
        let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");
        let mut command = Command::new(env!("CARGO_BIN_EXE_xesim"));
        command.args(arguments.split(' ').map(|word| word.replace('@', tests)));
        let output = command.current_dir(&self.0).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }

    /// Asserts a command's status, and some of what it prints.
    #[track_caller]
    fn expect(&self, arguments: &str, status: i32, part: &str) {
        let (actual, text) = self.xesim(arguments);
        assert!(actual == status && text.contains(part), "{arguments}: status {actual}\n{text}");
    }
}

fn read(path: impl AsRef<Path>) -> Vec<Record> {
    Reader::open(path.as_ref()).unwrap().map(Result::unwrap).collect()
}

fn launch(kernel: &str) -> Arc<Launch> {
    Launch { index: 0, kernel: kernel.into(), arch: Arch::Bmg }.into()
}

fn series(bodies: impl IntoIterator<Item = Body>) -> Vec<Record> {
    let launch = launch("series");
    bodies
        .into_iter()
        .zip(1..)
        .map(|(body, step)| Record::standalone(&launch, step, body))
        .collect()
}

/// A load of 8 rows of 16 words, from a surface of 32 by 32.
fn tile() -> Descriptor {
    Descriptor {
        element: ElementSize::D16,
        base: 0x10000,
        width_bytes: 64,
        height: 32,
        pitch_bytes: 64,
        x: 4,
        y: 2,
        block_width: 16,
        block_height: 8,
        array_len: 1,
        ..Descriptor::default()
    }
}

/// The word at x and y of that surface.
fn word(x: u16, y: u16) -> u16 {
    0x8000 | y << 8 | x
}

/// Runs a message on that surface. A store's registers hold their own offsets.
fn run(d: Descriptor, arch: Arch) -> Block {
    let words = (0..1024).flat_map(|at| word(at % 32, at / 32).to_le_bytes());
    let mut memory = Vec::from_iter(words);
    let mut registers = Vec::from_iter((0..2048).map(|at| at as u8));
    match d.op {
        Operation::Store => reference::store(&d, arch, d.base, &mut memory, &registers),
        _ => reference::load(&d, arch, d.base, &memory, &mut registers),
    }
    let buffer = Buffer { name: "surface".into(), address: d.base, bytes: 2048 }.into();
    Block::capture(d.encode().unwrap(), arch, &buffer, &memory, &registers)
}

fn block(record: &Record) -> Option<&Block> {
    if let Body::Block(block) = &record.body { Some(block) } else { None }
}
