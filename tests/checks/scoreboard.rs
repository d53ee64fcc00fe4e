//! Missing scoreboard waits. The faulty twins are real binaries with one wait deleted.

use std::collections::BTreeMap;

use xesim::isa::{self, Instruction, Operation, Pipe, SyncFunction, TokenUse, Value};
use xesim::runtime::{Executable, Options, Report};
use xesim::tensor::{Gemm, Type};
use xesim::zebin::Module;
use xesim::{Arch, Checks};

use crate::twins::{CHIPS, Twins, format_without_launch};

const KERNELS: [&str; 3] = ["pipes", "messages", "products"];

/// A binary without one of its waits.
struct Mutant {
    /// The deleted wait, as a listing shows it.
    wait: String,
    offset: usize,
    /// The original instructions, up to and including the changed one.
    listing: Vec<String>,
    zebin: Vec<u8>,
}

/// The first 32 bits of an instruction, with `field` as its ten scoreboard bits.
fn replace_scoreboard_field(header: u32, field: u32) -> u32 {
    header & !(0x3ff << 8) | field << 8
}

/// For each wait of the instruction in `bytes`: its text, and the index and value of the 32-bit
/// word that deletes it.
fn list_deletions(instruction: &Instruction, bytes: &[u8]) -> Vec<(String, usize, u32)> {
    use {Pipe::*, TokenUse::*};

    let header = u32::from_le_bytes(*bytes.first_chunk().unwrap());
    let distance = instruction.schedule.distance.map(|(pipe, distance)| {
        let code = [Own, All, Float, Integer, Long, Math, Scalar].iter().position(|&p| p == pipe);
        (format!("{pipe}@{distance}"), (code.unwrap() as u32) << 3 | u32::from(distance))
    });
    let token = instruction.schedule.token.map(|(usage, token)| {
        let code = [Destination, Sources, Set].iter().position(|&each| each == usage);
        (format!("${token}{usage}"), 0x80 | (code.unwrap() as u32) << 5 | u32::from(token))
    });
    let is_token_wait = instruction.schedule.token.is_some_and(|(usage, _)| usage != Set);
    let mut deletions = Vec::new();
    for (deleted, kept) in
        [(distance.as_ref(), &token), (token.as_ref().filter(|_| is_token_wait), &distance)]
    {
        let field = kept.as_ref().map_or(0, |kept| kept.1);
        deletions.extend(
            deleted.map(|wait| (wait.0.clone(), 0, replace_scoreboard_field(header, field))),
        );
    }
    if let Operation::Sync(function @ (SyncFunction::Allrd | SyncFunction::Allwr), Some(operand)) =
        instruction.operation
        && let Value::Immediate(mask) = operand.value
        && instruction.size == 16
    {
        let usage = if function == SyncFunction::Allrd { Sources } else { Destination };
        let tokens = (0..32).filter(|token| mask >> token & 1 != 0);
        deletions
            .extend(tokens.map(|token| (format!("${token}{usage}"), 3, mask as u32 ^ 1 << token)));
    }
    deletions
}

fn list_mutants(kernel: &str, chip: &str) -> Vec<Mutant> {
    let zebin = std::fs::read(format!("tests/checks/kernels/bin/scoreboard.{chip}.zebin")).unwrap();
    let module = Module::parse(&zebin).unwrap();
    let code = module.code(module.kernel(kernel).unwrap());
    let start = zebin.windows(code.len()).position(|window| window == code).unwrap();
    let (mut mutants, mut listing, mut offset) = (Vec::new(), Vec::new(), 0);
    while let Ok(instruction) = isa::decode(module.arch, &code[offset..]) {
        listing.push(format!("{:#}", instruction.listing(offset)));
        for (wait, word_index, word) in list_deletions(&instruction, &code[offset..]) {
            let mut zebin = zebin.clone();
            zebin[start + offset + 4 * word_index..][..4].copy_from_slice(&word.to_le_bytes());
            mutants.push(Mutant { wait, offset, listing: listing.clone(), zebin });
        }
        offset += usize::from(instruction.size);
    }
    mutants
}

/// Why the deletion of a wait may give no finding, judged from the listing alone.
fn explain_survivor(Mutant { wait, offset, listing, .. }: &Mutant) -> Option<&'static str> {
    let [.., previous, current] = &listing[..] else { return None };
    // The prologue loads the local ids and then the arguments. Each part first masks `r0.0`.
    let mut parts = (0..listing.len()).filter(|&index| listing[index].contains("0xFFFFFFC0"));
    let entry_index = parts.nth(1).unwrap_or(listing.len());
    let producer_index = match wait.split_once('.') {
        Some((token, _)) => {
            listing.iter().rposition(|line| line.ends_with(&format!("{token}}}")))?
        }
        None => listing.len() - 1,
    };
    let is_null_move = |line: &str| line.contains(" mov ") && line.contains(" null<");
    let is_jump_target = listing.iter().any(|line| line.ends_with(&format!(" L{offset}")));
    Some(match wait.as_str() {
        _ if producer_index < entry_index => {
            "the hardware generates local ids, so their load is skipped"
        }
        "A@1" if current.contains("cr0") || previous.contains("cr0") => {
            "the waits around cr0 are not checked"
        }
        _ if is_null_move(current) && wait.ends_with(".dst") => {
            "it orders memory after a fence, and no register"
        }
        _ if is_null_move(current) || is_null_move(previous) && current.contains("sync.nop") => {
            "it belongs to PVC's workaround that reads a payload"
        }
        _ if wait.contains('@') && is_jump_target => "a taken branch has drained the pipes",
        _ if wait.contains('@') && previous.contains("A@1") => {
            "the previous instruction has drained the pipes"
        }
        _ => return None,
    })
}

fn create_options(checks: Checks) -> Options {
    Options { checks, ..Options::default() }
}

fn launch_mutant(mutant: &Mutant, kernel: &'static str, options: Options) -> Report {
    let twins = Twins { options, ..Twins::new("scoreboard", kernel) };
    twins.launch(&Executable::load(&mutant.zebin).unwrap(), 2, false).report
}

#[test]
fn unchanged_binaries_are_silent() {
    Twins::new("scoreboard", "pipes").give(|i| (i ^ 1).pow(2) + 1);
    Twins::new("scoreboard", "messages").give(|i| 4 * (i & !3) + 6);
    Twins::new("scoreboard", "products").give(|i| 2 * i);
}

#[test]
fn matrix_products_are_silent() {
    for arch in Arch::SIMULATED {
        for element in Type::DPAS {
            for transpose_b in [false, true] {
                let gemm = Gemm { m: 33, n: 65, k: 130, element, transpose_b, pad: true };
                let (report, _) =
                    gemm.verify(arch, 1, &create_options(Checks::SCOREBOARD)).unwrap();
                let rules = ["scoreboard", "cr0-during-dpas"];
                let is_silent = report.findings.iter().all(|each| !rules.contains(&each.rule));
                assert!(is_silent, "{gemm:?} on {arch}: {report}");
            }
        }
    }
}

#[test]
fn a_write_of_cr0_during_a_dpas_is_a_warning() {
    Twins::new("scoreboard", "rounding_after_dpas").give(|_| 0).report("cr0-during-dpas");
}

#[test]
fn each_deleted_wait_is_found_or_explained() {
    let mut counts = BTreeMap::<_, usize>::new();
    for chip in CHIPS {
        for kernel in KERNELS {
            for mutant in list_mutants(kernel, chip) {
                let report = launch_mutant(&mutant, kernel, create_options(Checks::SCOREBOARD));
                assert!(report.findings.iter().all(|each| each.rule == "scoreboard"), "{report}");
                let result =
                    if report.has_errors() { Some("found") } else { explain_survivor(&mutant) };
                let Mutant { wait, offset, .. } = mutant;
                let result = result.unwrap_or_else(|| {
                    panic!("{chip}: {kernel}+{offset:#x} survives without {wait}")
                });
                *counts.entry(result).or_default() += 1;
            }
        }
    }
    let table =
        String::from_iter(counts.iter().map(|(result, count)| format!("{count:3} {result}\n")));
    insta::assert_snapshot!(table);
}

#[test]
fn a_finding_shows_the_producer_the_consumer_and_the_wait() {
    let mutants = list_mutants("messages", "bmg");
    let format_first = |suffix: &str| {
        let candidates = mutants.iter().rev().filter(|mutant| mutant.wait.ends_with(suffix));
        let mut reports =
            candidates.map(|each| launch_mutant(each, "messages", create_options(Checks::ALL)));
        format_without_launch(reports.find(Report::has_errors).unwrap())
    };
    insta::assert_snapshot!([".dst", ".src", "@1"].map(format_first).join("\n"));
}

#[test]
fn options_select_the_check() {
    let mutants = list_mutants("pipes", "bmg");
    let mutant = mutants.iter().rfind(|mutant| mutant.wait.ends_with(".dst")).unwrap();
    let is_found = |options| launch_mutant(mutant, "pipes", options).has_errors();
    let select = |names: &str| create_options(names.parse().unwrap());
    assert!(is_found(select("race,scoreboard")));
    assert!(is_found(Options { check_all: true, ..Options::default() }));
    assert!(is_found(Options { check_kernels: vec!["pi*".into()], ..select("scoreboard") }));
    assert!(!is_found(Options { check_kernels: vec!["other".into()], ..select("scoreboard") }));
    assert!(!is_found(select("uninitialised,race")));
    assert!(!is_found(select("default")));
}
