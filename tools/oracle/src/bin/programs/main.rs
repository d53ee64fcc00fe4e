//! Holds xesim to Intel's OpenCL runtime for CPUs, on generated programs and on kept ones.

mod cache;
mod case;
mod data;
mod failure;
mod generate;
mod judge;
mod peer;
mod shrink;
mod simulate;
mod tree;
mod types;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use rayon::prelude::*;
use xesim::Arch;

use case::{Case, Target};
use failure::{Failure, Kind};
use generate::Program;
use judge::Judge;

/// The programs in one module.
const BATCH: usize = 20;

/// Compare xesim with Intel's OpenCL runtime for CPUs, on random OpenCL C programs.
///
/// A seed gives a program, and its chip, SIMD width and optimisation. Exits with 1 if xesim fails
/// on any, or else with 2 if any could not be tested.
#[derive(Parser)]
struct Arguments {
    /// The seed of the first program; the others follow it
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// How many programs to generate
    #[arg(long, default_value_t = 120)]
    programs: u32,
    /// Reduce this many of the failing programs, and print them
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    shrink: usize,
    /// Compile every program for this chip, and not for the one that its seed gives
    #[arg(long, value_name = "CHIP")]
    arch: Option<Arch>,
    /// Print the programs instead of running them
    #[arg(long)]
    print: bool,
    /// Run these printed programs, for every chip, width and optimisation, instead
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["seed", "programs", "shrink", "print"])]
    replay: Vec<PathBuf>,
    #[command(flatten)]
    judge: Judge,
    #[arg(long, hide = true)]
    be_the_peer: bool,
}

fn main() -> ExitCode {
    ExitCode::from(run(&Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        2
    }))
}

fn run(arguments: &Arguments) -> Result<u8> {
    let first = u64::from(arguments.seed);
    let seeds: Vec<u64> = (first..first + u64::from(arguments.programs)).collect();
    if arguments.be_the_peer {
        return peer::serve().map(|()| 0);
    }
    if arguments.print {
        for seed in seeds {
            writeln!(io::stdout(), "// seed {seed}\n{}", Program::from_seed(seed).case())?;
        }
        return Ok(0);
    }
    let kinds =
        if arguments.replay.is_empty() { explore(arguments, seeds)? } else { replay(arguments)? };
    let count = |kind| kinds.iter().filter(|&&other| other == kind).count();
    let (passed, untested) = (count(None), count(Some(Kind::Untested)));
    let failed = kinds.len() - passed - untested;
    writeln!(io::stdout(), "{passed} agree, {failed} fail, {untested} could not be tested")?;
    Ok(if failed > 0 { 1 } else { 2 * u8::from(untested > 0) })
}

/// Runs generated programs, and reduces the first failures.
fn explore(arguments: &Arguments, mut seeds: Vec<u64>) -> Result<Vec<Option<Kind>>> {
    let &Arguments { ref judge, arch, shrink: shrinks, .. } = arguments;
    seeds.sort_by_key(|seed| seed % Target::COUNT);
    let targets = seeds.chunk_by(|a, b| a % Target::COUNT == b % Target::COUNT);
    let batches: Vec<_> = targets.flat_map(|seeds| seeds.chunks(BATCH)).collect();
    let run_batch = |seeds: &[u64]| {
        let cases: Vec<_> = seeds.iter().map(|&seed| Program::from_seed(seed).case()).collect();
        let names = seeds.iter().map(|seed| format!("seed {seed}"));
        announce(judge, &cases, names, Target::for_seed(seeds[0], arch))
    };
    let kinds = batches.into_par_iter().map(run_batch).collect::<Result<Vec<_>>>()?.concat();

    let failing = seeds.iter().zip(&kinds).filter_map(|(&seed, &kind)| Some((seed, kind?)));
    for (seed, kind) in failing.take(shrinks) {
        let target = Target::for_seed(seed, arch);
        let same = |failure: &Option<Failure>| failure.as_ref().is_some_and(|f| f.kind == kind);
        let first_failing = |cases: &[Case]| judge.failures(cases, target).iter().position(same);
        let small = [shrink::shrink(Program::from_seed(seed), first_failing).case()];
        announce(judge, &small, [format!("\nseed {seed}, reduced")], target)?;
        writeln!(io::stdout(), "{}", small[0])?;
    }
    Ok(kinds)
}

fn replay(
    &Arguments { ref judge, replay: ref files, arch, .. }: &Arguments,
) -> Result<Vec<Option<Kind>>> {
    let read = |file: &PathBuf| -> Result<Case> { fs::read_to_string(file)?.parse() };
    let cases = files.iter().map(|file| read(file).with_context(|| file.display().to_string()));
    let cases = cases.collect::<Result<Vec<_>>>()?;
    let run_target = |seed| {
        let target = Target::for_seed(seed, arch);
        let named = files.iter().map(|file| file.display().to_string()).zip(cases.iter().cloned());
        let (names, cases): (Vec<_>, Vec<_>) = named.filter(|(_, case)| case.suits(target)).unzip();
        announce(judge, &cases, names, target)
    };
    Ok((0..Target::COUNT).into_par_iter().map(run_target).collect::<Result<Vec<_>>>()?.concat())
}

/// Judges the cases, and prints each failure.
fn announce(
    judge: &Judge,
    cases: &[Case],
    names: impl IntoIterator<Item = String>,
    target: Target,
) -> Result<Vec<Option<Kind>>> {
    let failures = judge.failures(cases, target);
    for (name, failure) in names.into_iter().zip(&failures) {
        if let Some(Failure { kind, detail }) = failure {
            writeln!(io::stdout(), "{name} ({target}): {kind}: {detail}")?;
        }
    }
    Ok(failures.into_iter().map(|failure| Some(failure?.kind)).collect())
}
