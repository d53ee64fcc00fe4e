//! Our decoder against iga64, Intel's assembler and disassembler.
//!
//! The full listing shows every field of a decoded instruction, so the two are compared as text.
//! What neither listing shows, the bytes that an operand covers, is compared in `footprints`.

mod footprints;
mod generate;
mod iga;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xesim::Arch;
use xesim::isa::{self, DecodeError, Instruction};
use xesim::zebin::Module;

const GENERATED: usize = 100_000;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn fields(instruction: &Instruction, offset: usize) -> String {
    format!("{:#}", instruction.listing(offset)).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether we refuse on purpose a form that iga64 prints, but that means nothing to an executor.
fn is_meaningless(error: &DecodeError, text: &str) -> bool {
    let has = |opcodes: &[&str]| text.split([' ', '.']).any(|word| opcodes.contains(&word));
    match *error {
        DecodeError::Operand("a register") => {
            has(&["goto", "join", "if", "else", "endif", "while", "break", "cont", "halt"])
        }
        DecodeError::Operand("an immediate") => has(&["ret"]),
        DecodeError::Operand("an architecture register") => {
            has(&["send", "sendc", "sendg", "sendgc", "dpas", "bdpas", "brc"])
        }
        // iga64 reads the modifier as a register's ninth bit, and any other `sendg` operand as null.
        DecodeError::Operand("a modifier on an immediate") => text.contains("Compacted"),
        DecodeError::Reserved { field: "architecture register", .. } => has(&["sendg", "sendgc"]),
        DecodeError::Operand("data beside a gathered payload") => text.contains("r[s0."),
        DecodeError::Reserved { field: "dpas precision", .. } => {
            text.contains(":u1") || text.contains(":s1")
        }
        DecodeError::Reserved { field, .. } => {
            ["type for a 16-bit immediate", "vertical stride for a direct operand"].contains(&field)
        }
        _ => false,
    }
}

/// Forms that no compiler emits, on which the tools differ for Xe3p: we decode `math.invm` with an
/// immediate and `bdpas` of doubles or tf32, and refuse a bf16 `cmpn` and a register of type `uv`.
fn is_known_xe3p_difference(ours: &Result<String, DecodeError>, line: &iga::Line) -> bool {
    match ours {
        Ok(text) if text.contains("math.invm") => {
            line.error.as_ref().is_some_and(|it| it.contains("Src1RegFile"))
        }
        Ok(text) => {
            line.is_refused()
                && text.contains("bdpas")
                && (text.contains(":df") || text.contains(":tf32"))
        }
        Err(DecodeError::Type(isa::Type::Bf)) => line.text.contains("cmpn"),
        Err(DecodeError::Reserved { field: "type", .. }) => line.text.contains(">:uv"),
        Err(_) => false,
    }
}

/// Fails unless both tools give each instruction the same fields, or both refuse it.
/// Returns the number that they decoded and the number that they refused.
fn compare(name: &str, arch: Arch, code: &[u8]) -> (usize, usize) {
    let theirs = iga::disassemble(arch, code, &[]);
    let (mut decoded, mut refused, mut differences) = (0, 0, Vec::new());
    for (offset, ours) in isa::instructions(arch, code) {
        let ours = ours.map(|instruction| fields(&instruction, 0));
        match (&ours, theirs.get(&offset)) {
            (Ok(text), Some(line)) if *text == line.text && !line.is_refused() => decoded += 1,
            (Err(_), Some(line)) if line.is_refused() => refused += 1,
            // Its model of Xe3 has dropped dpasw, which its bit tables still have.
            (Err(_), Some(line))
                if code[offset] & 0x7f == 0x5a && line.text.starts_with("illegal") => {}
            // So has its model of Xe3p, for several opcodes.
            (Err(_), Some(line)) if arch.is_xe3p() && line.text.starts_with("illegal") => {}
            (_, Some(line)) if arch.is_xe3p() && is_known_xe3p_difference(&ours, line) => {}
            (Err(error), Some(line)) if is_meaningless(error, &line.text) => {}
            (Err(DecodeError::Truncated), None) => {}
            (_, line) => differences.push(format!("{offset:#x}: {ours:?}\n  iga64: {line:?}")),
        }
    }
    let count = differences.len();
    assert!(count == 0, "{name}: {count} differ\n{}", differences[..count.min(10)].join("\n"));
    (decoded, refused)
}

#[test]
fn generated_instructions_agree() {
    [Arch::Pvc, Arch::Bmg, Arch::Ptl, Arch::Cri].into_par_iter().for_each(|arch| {
        let (decoded, refused) = compare(arch.into(), arch, &generate::code(arch, GENERATED));
        assert!(decoded >= GENERATED && refused >= GENERATED / 10, "{arch}: {decoded}, {refused}");
    });
}

fn zebins(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let inside = |path: PathBuf| if path.is_dir() { zebins(&path) } else { vec![path] };
    paths.flat_map(inside).filter(|path| path.extension() == Some("zebin".as_ref())).collect()
}

/// Calls `check` with the name, chip and code of each checked-in binary, its sections end to end.
fn for_each_binary(check: impl Fn(&str, Arch, &[(usize, Instruction)], &[u8]) + Sync) {
    let folders = ["benches", "opencl", "tests", "tools"];
    let paths = folders.map(|folder| zebins(&repository().join(folder))).concat();
    assert!(paths.iter().any(|path| path.ends_with("gemm.bmg.zebin")));
    paths.par_iter().for_each(|path| {
        let module = Module::parse(&fs::read(path).unwrap()).unwrap();
        let (mut instructions, mut code) = (Vec::new(), Vec::new());
        for section in module.sections.iter().filter(|section| section.is_code()) {
            for (offset, instruction) in isa::instructions(module.arch, &section.bytes) {
                let bytes = &section.bytes[offset..];
                match instruction {
                    Ok(instruction) => {
                        let size = usize::from(instruction.size);
                        instructions.push((code.len(), instruction));
                        code.extend(&bytes[..size]);
                    }
                    Err(DecodeError::Truncated) if bytes.iter().all(|&byte| byte == 0) => {}
                    Err(error) => panic!("{path:?}, {} at {offset:#x}: {error}", section.name),
                }
            }
        }
        check(&path.display().to_string(), module.arch, &instructions, &code);
    });
}

#[test]
fn every_checked_in_kernel_agrees() {
    for_each_binary(|name, arch, instructions, code| {
        assert_eq!(compare(name, arch, code), (instructions.len(), 0), "{name}");
    });
}

#[test]
fn iga64_assembles_our_listing_of_every_kernel_into_the_same_instructions() {
    for_each_binary(|name, arch, instructions, _| {
        let labels: BTreeSet<_> = instructions.iter().flat_map(|(at, i)| i.targets(*at)).collect();
        let line = |(offset, instruction): &(usize, Instruction)| {
            let label = labels.contains(&(*offset as i64)).then(|| format!("L{offset}:\n"));
            format!("{}{:#}\n", label.unwrap_or_default(), instruction.listing(*offset))
        };
        let code = iga::assemble(arch, &instructions.iter().map(line).collect::<String>());
        for (offset, instruction) in instructions {
            let again = isa::decode(arch, &code[*offset..]).unwrap();
            assert_eq!(fields(&again, *offset), fields(instruction, *offset), "{name}");
        }
    });
}

#[test]
fn the_checked_in_sample_is_what_iga64_prints() {
    let sample = fs::read_to_string(repository().join("tests/isa/iga64.tsv")).unwrap();
    for arch in [Arch::Pvc, Arch::Bmg, Arch::Ptl] {
        let rows = sample.lines().filter_map(|line| line.strip_prefix(&format!("{arch}\t")));
        let (mut code, mut texts) = (Vec::new(), Vec::new());
        for (hex, text) in rows.map(|row| row.split_once('\t').unwrap()) {
            code.extend(&u128::from_str_radix(hex, 16).unwrap().to_le_bytes()[..hex.len() / 2]);
            texts.push(text);
        }
        let lines = iga::disassemble(arch, &code, &[]);
        assert!(!texts.is_empty() && !lines.values().any(iga::Line::is_refused));
        assert_eq!(lines.values().map(|line| &line.text).collect::<Vec<_>>(), texts);
    }
}
