//! The start of a launch. Only `simulator::launch` calls it.

use super::arguments::resolve_bounds;
use super::contention::find_uncontended_terms;
use super::scheduler;
use crate::Checks;
use crate::host::pool;
use crate::machine::dispatch::Dispatch;
use crate::machine::jit::prepare_compiler;
use crate::machine::memory::Memory;
use crate::machine::observer::Observer;
use crate::machine::options::Options;
use crate::machine::outcome::{Outcome, Unsupported};
use crate::machine::site::Site;
use crate::machine::state::{Launch, Worker};
use crate::machine::translation::Program;
use crate::machine::unsupported::Feature;

impl Options {
    /// Has the other host threads start, and ready the code generator, while this one goes on to
    /// get its inputs. That saves a process's first launch most of a millisecond. The process
    /// must not fork before that launch.
    pub fn prepare_host(&self) {
        let (others, simd) = (self.host_threads() - 1, self.simd);
        if others > 0 {
            pool::lend(others, |pool| pool.spawn(move || prepare_compiler(simd)));
        }
    }

    pub(crate) fn host_threads(&self) -> usize {
        if self.threads == 0 { pool::cores() } else { self.threads }
    }
}

/// Runs a kernel to its end. Races are found by an observer, which the caller must supply.
pub fn run(
    program: &Program,
    dispatch: &Dispatch,
    memory: &Memory,
    options: &Options,
    observers: &[&dyn Observer],
) -> Result<Outcome, Unsupported> {
    let address = dispatch.bases.instruction.wrapping_add(dispatch.entry.into());
    let refuse =
        |what| Unsupported { site: Site { address, group: dispatch.first_group, thread: 0 }, what };
    dispatch.validate().map_err(refuse)?;
    let entry = program.find_translation(address, dispatch.arch, options.simd, memory);
    let entry = entry.ok_or_else(|| refuse(Feature::UnmappedEntry))?;
    let thread_count = dispatch.group_count().saturating_mul(dispatch.threads_per_group.into());
    // These checks make the interpreter so slow that compilation repays at once.
    let is_slow = options.has_check(Checks::RACE) || options.checks_uninitialised();
    let warm_up_count = if is_slow { 0 } else { entry.0.get_warm_up_count(thread_count) };
    let mut launch = Launch {
        program,
        dispatch,
        memory,
        options,
        observers,
        entry,
        bounds: Vec::new(),
        table_accesses: Default::default(),
        uncontended_terms: Default::default(),
        warm_up_count,
    };
    resolve_bounds(&mut launch);
    if options.has_check(Checks::RACE) {
        launch.uncontended_terms = find_uncontended_terms(&launch).unwrap_or_default();
    }

    launch.optimize_if_hot(entry.0, || {
        thread_count.saturating_mul(entry.0.instructions.len() as u64)
    });
    let Worker { mut findings, outside_loads, statistics, unsupported, .. } =
        scheduler::run(&launch);
    let overruns = std::mem::take(&mut launch.table_accesses).into_values();
    overruns.filter_map(|access| access.into_findings()).for_each(|more| findings.merge(more));
    let findings = outside_loads.add_findings(findings.into_sorted());
    unsupported.map_or_else(|| Ok(Outcome { findings, statistics }), Err)
}
