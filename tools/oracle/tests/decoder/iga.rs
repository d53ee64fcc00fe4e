//! Runs Intel's assembler and disassembler, and reads what it prints.

use std::collections::BTreeMap;
use std::mem::take;
use std::process::Command;

use xesim::{Arch, toolchain};

/// What iga64 made of one instruction.
#[derive(Debug)]
pub struct Line {
    /// Its fields, in our spelling and one space apart.
    pub text: String,
    /// The comments above it.
    pub notes: String,
    pub error: Option<String>,
}

impl Line {
    /// Whether iga64 found fault with it. It does not report all that it marks in the text.
    pub fn is_refused(&self) -> bool {
        self.error.is_some() || self.text.contains("INVALID") || self.text.contains('?')
    }
}

/// Removes the differences of spelling between iga64's listing and ours.
fn respell(text: &str) -> String {
    let mut fields: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let mnemonic = fields.iter().position(|field| !field.starts_with('(')).unwrap();
    let opcode = fields[mnemonic].split('.').next().unwrap().to_owned();
    for (index, field) in fields.iter_mut().enumerate().skip(mnemonic + 1) {
        *field = match opcode.as_str() {
            // We always state the length of null data.
            "send" | "sendc" if index == mnemonic + 4 && field == "null" => "null:0".into(),
            "sendgx" | "sendgxc" if index == mnemonic + 4 && field.starts_with("null") => {
                "null:0".into()
            }
            // An option of the sampler.
            "send" | "sendc" => field.replace(",CPS", ""),
            // A null operand has no subregister, and a math macro's has no region.
            "sync" if field.starts_with("null") => "null".into(),
            "math" if field.contains("mme") => {
                field.replace("Region::INVALID", "").split(['<', '>']).step_by(2).collect()
            }
            // Our branch targets are labels.
            _ if field.parse::<i32>().is_ok() => format!("L{field}"),
            _ => continue,
        };
    }
    fields.join(" ")
}

fn run(arch: Arch, options: &[&str], input: &[u8]) -> (Vec<u8>, String) {
    let platform = match arch {
        Arch::Pvc => "-p=12p72",
        Arch::Bmg | Arch::Lnl => "-p=2",
        Arch::Ptl | Arch::NvlS | Arch::NvlU | Arch::Wcl => "-p=3",
        Arch::Cri | Arch::NvlP => "-p=3pxpc",
    };
    let folder = tempfile::tempdir().unwrap();
    let (from, to) = (folder.path().join("in"), folder.path().join("out"));
    std::fs::write(&from, input).unwrap();
    let mut iga = Command::new(toolchain::iga64().unwrap());
    let output = iga.arg(platform).args(options).arg(from).arg("-o").arg(&to).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    (std::fs::read(to).unwrap_or_else(|_| panic!("iga64 wrote nothing: {errors}")), errors)
}

pub fn assemble(arch: Arch, text: &str) -> Vec<u8> {
    run(arch, &["-a"], text.as_bytes()).0
}

/// Each instruction of `code`, by its offset.
pub fn disassemble(arch: Arch, code: &[u8], options: &[&str]) -> BTreeMap<usize, Line> {
    // iga64 prints a byte immediate as a character, and a zero one ends its output. So it gets
    // the code in pieces, each starting after the last instruction that it printed.
    let mut lines = BTreeMap::new();
    let mut start = 0;
    let size = |offset: usize| if code[offset + 3] & 0x20 == 0 { 16 } else { 8 };
    while start + 8 <= code.len() && start + size(start) <= code.len() {
        let piece =
            disassemble_piece(arch, &code[start..code.len().min(start + (1 << 16))], options);
        lines.extend(piece.into_iter().map(|(offset, line)| (start + offset, line)));
        let last = *lines.last_key_value().unwrap().0;
        start = last + size(last);
    }
    lines
}

fn disassemble_piece(arch: Arch, code: &[u8], options: &[&str]) -> BTreeMap<usize, Line> {
    let usual =
        ["-d", "-n", "--output-on-fail", "-Xprint-pc", "-Xprint-hex-floats", "-Xno-print-bfnexprs"];
    let (listing, errors) = run(arch, &[&usual, options].concat(), code);
    let hex = |digits: &str| usize::from_str_radix(digits, 16).unwrap();
    let mut lines = BTreeMap::<usize, Line>::new();
    let mut notes = String::new();
    for line in String::from_utf8_lossy(&listing).lines() {
        if let Some((offset, rest)) = line.strip_prefix("/* [").and_then(|s| s.split_once(']')) {
            let text = respell(rest.split_once("*/").unwrap().1.split("//").next().unwrap());
            lines.insert(hex(offset), Line { text, notes: take(&mut notes), error: None });
        } else {
            notes += line;
        }
    }
    for line in errors.lines() {
        let error = line.strip_prefix("byte offset 0x").and_then(|s| s.split_once(": error: "));
        if let Some((offset, error)) = error
            && let Some(line) = lines.get_mut(&hex(offset))
        {
            line.error = Some(error.to_owned());
        }
    }
    lines
}
