//! Runs a module on xesim.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use xesim::machine::Tier;
use xesim::runtime::{Argument, Executable, Grid, Options};

use crate::case::{Module, Sizes, THREE};
use crate::data;
use crate::failure::{Failure, Kind};

/// Far more instructions than a thread of any program runs.
const STEP_LIMIT: u64 = 1 << 24;
/// Enough for a kernel to become hot, and run as generated host code.
const RELAUNCHES: usize = 48;

/// The output of each kernel.
pub fn run(
    zebin: &[u8],
    module: &Module,
    check_all: bool,
) -> Result<Vec<Result<Vec<u8>, Failure>>> {
    let (executable, mut input) = (Executable::load(zebin)?, data::input());
    let mut launch = |name: &str, sizes: &Sizes, options: Options| {
        let options = Options { threads: 1, step_limit: STEP_LIMIT, ..options };
        let mut output = sizes.blank_output();
        let grid = Grid::new([sizes.global as u32]).local([sizes.local as u32]);
        let [input, out] = [&mut input[..], &mut output[..]].map(Argument::buffer);
        let arguments = [input, out, Argument::value(THREE)];
        let launch = || executable.kernel(name)?.launch(&grid, &arguments, &options);
        match catch_unwind(AssertUnwindSafe(launch)) {
            Ok(Ok(report)) if !options.tier.has_run(&report.statistics) => {
                Err(Kind::Stopped.with_detail(format!("the {} tier did not run", options.tier)))
            }
            Ok(Ok(report)) if report.findings.is_empty() => Ok(output),
            Ok(Ok(report)) => Err(Kind::FalseAlarm.with_detail(report)),
            Ok(Err(error)) => Err(Kind::Stopped.with_detail(error)),
            Err(_) => Err(Kind::Stopped.with_detail("it panicked")),
        }
    };
    let output = |(name, sizes): &(String, Sizes)| {
        let (usual, checked) = (Options::default, || Options { check_all, ..Options::default() });
        let first = launch(name, sizes, checked())?;
        let relaunches = (0..RELAUNCHES).map(|_| usual()).chain([checked()]);
        let executors =
            Tier::list_executors().map(|(tier, simd)| Options { tier, simd, ..usual() });
        for options in relaunches.chain(executors) {
            let executor = format!("{} at {}", options.tier, options.simd.level());
            if launch(name, sizes, options)? != first {
                return Err(Kind::Differs
                    .with_detail(format!("a launch in tier {executor} differs from the first")));
            }
        }
        Ok(first)
    };
    Ok(module.kernels.iter().map(output).collect())
}
