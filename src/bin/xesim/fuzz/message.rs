//! `xesim fuzz` with no file.

use std::time::Instant;

use serde::Serialize;
use xesim::Arch;
use xesim::fuzz::message::{Campaign, Failure, Summary};

use super::Args;
use crate::console;
use crate::progress::create_progress_bar;
use crate::verdict::{CommandResult, Verdict};

const CASES: u64 = 1_000_000;
/// A traced case takes about a kilobyte, and a device some time to replay.
const TRACED_CASES: u64 = 10_000;

#[derive(Serialize)]
struct Record<'a> {
    seed: u64,
    first: u64,
    cases: u64,
    seconds: f64,
    #[serde(flatten)]
    summary: &'a Summary,
}

pub fn main(args: &Args) -> CommandResult {
    let Args { seed, first, ref simulation, .. } = *args;
    let (options, trace) = (simulation.options(), simulation.tracing.path.as_deref());
    let arch = match &args.archs.0 {
        None => trace.map(|_| Arch::Bmg),
        Some(list) if list.archs.len() == 1 => Some(list.archs[0]),
        Some(list) if list.is_all && trace.is_none() => None,
        Some(_) => return Err("with no FILE, --arch takes one chip, or all without --trace".into()),
    };
    let cases = args.cases.unwrap_or(if trace.is_some() { TRACED_CASES } else { CASES });
    let end = first.checked_add(cases).ok_or("the cases' numbers pass 2^64")?;
    let campaign = Campaign { seed, cases: first..end, arch };
    if let Some((path, arch)) = trace.zip(arch) {
        let count = campaign.trace(arch, path)?;
        console::err(&format!("wrote {count} legal messages for {arch} to {}\n", path.display()));
    }

    let bar = create_progress_bar("{wide_bar} {pos}/{len} messages, {eta} left", cases);
    let start = Instant::now();
    let summary = campaign.run(options.threads, options.simd, &|done| bar.inc(done));
    let seconds = start.elapsed().as_secs_f64();
    drop(bar);

    let Summary { failures, first_failure, coverage } = &summary;
    if simulation.json {
        console::json(&Record { seed, first, cases, seconds, summary: &summary })?;
    } else {
        console::out(&format!("{coverage}{failures} of {cases} messages failed\n"))?;
        console::err(&format!("{:.0} messages a second\n", cases as f64 / seconds));
    }
    let Some(Failure { case, arch, descriptor, property }) = first_failure else {
        return Ok(Verdict::Clean);
    };
    console::err(&format!(
        "error: xesim fails its own check that {property}\n  {descriptor}\n\
         please report this: xesim fuzz --seed {seed} --first {case} --cases 1 --arch {arch}\n"
    ));
    Ok(Verdict::Faulty)
}
