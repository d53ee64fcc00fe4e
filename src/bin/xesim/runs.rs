//! Runs a command on each of its chips, and merges the results.

use std::error::Error;

use serde::Serialize;
use xesim::inspection::InspectionResults;
use xesim::report::{KernelTotals, Report, Session};

use crate::console;
use crate::simulation::Simulation;
use crate::verdict::{CommandResult, Verdict};

/// What a command did on one chip.
pub struct ChipRun<Json> {
    pub report: Report,
    pub launch_count: u64,
    /// What `--json` prints.
    pub json: Json,
    /// The text for standard output that follows the findings.
    pub epilogue: String,
    /// Whether the result differs from the host's.
    pub is_wrong: bool,
}

/// One chip's JSON, with its profile and printed values.
#[derive(Serialize)]
struct ChipJson<'a, Json> {
    #[serde(flatten)]
    run: &'a Json,
    #[serde(flatten)]
    inspection: &'a InspectionResults,
}

#[derive(Serialize)]
struct SingleJson<'a, Json> {
    #[serde(flatten)]
    run: ChipJson<'a, Json>,
    unused_suppressions: Vec<String>,
}

#[derive(Serialize)]
struct MergedJson<'a, Json> {
    #[serde(flatten)]
    session: &'a Session,
    runs: Vec<ChipJson<'a, Json>>,
}

/// Calls `run_chip` for each of `targets`, and then prints what `render` makes of the findings. An
/// error ends the loop, but the results until then are still reported.
pub fn run_on_chips<Target, Json: Serialize>(
    simulation: &Simulation,
    targets: Vec<Target>,
    mut run_chip: impl FnMut(Target) -> Result<ChipRun<Json>, Box<dyn Error>>,
    render: impl FnOnce(&Session) -> String,
) -> CommandResult {
    let (gate, is_single) = (&simulation.gate, targets.len() == 1);
    let mut session = Session::new(gate.list_suppressions());
    let (mut runs, mut failure) = (Vec::new(), None);
    for target in targets {
        let run = match run_chip(target) {
            Ok(run) => run,
            Err(error) if runs.is_empty() && !error.is::<console::Rendered>() => return Err(error),
            Err(error) => {
                session
                    .mark_incomplete(anstream::adapter::strip_str(&error.to_string()).to_string());
                failure = Some(error);
                break;
            }
        };
        let Report { ref kernel, arch, kernel_seconds: seconds, ref output, .. } = run.report;
        let (kernel, launches) = (kernel.clone(), run.launch_count);
        session.add_launches(KernelTotals { kernel, arch, launches, seconds });
        session.add_findings(&run.report, None);
        if !simulation.json {
            console::out(output)?;
        }
        runs.push((run, simulation.inspection.get_inspector().take_results()));
        if gate.fail_fast && session.has_errors() {
            break;
        }
    }

    let printed = match &runs[..] {
        [] => Ok(()),
        [(run, inspection)] if simulation.json && is_single => {
            let unused = session.list_unused_suppressions();
            let unused_suppressions = unused.iter().map(ToString::to_string).collect();
            console::json(&SingleJson {
                run: ChipJson { run: &run.json, inspection },
                unused_suppressions,
            })
        }
        _ if simulation.json => {
            let runs = runs
                .iter()
                .map(|(run, inspection)| ChipJson { run: &run.json, inspection })
                .collect();
            console::json(&MergedJson { session: &session, runs })
        }
        _ => {
            console::err(&render(&session));
            let printed = runs.iter().try_for_each(|(run, inspection)| {
                console::out(
                    &(run.epilogue.clone() + &simulation.inspection.format_results(inspection)),
                )
            });
            console::err(&simulation.format_notes(&session));
            printed
        }
    };
    let written = gate.write_outputs(&session);
    let mut results = InspectionResults::default();
    runs.iter()
        .for_each(|(_, each)| results.merge(each.clone(), simulation.inspection.get_options()));
    let inspected = simulation.inspection.write_outputs(&results);
    failure.map_or(Ok(()), Err)?;
    printed.and(written)?;
    inspected?;
    Ok(match gate.choose_status(&session) {
        0 if runs.iter().any(|(run, _)| run.is_wrong) => Verdict::Faulty,
        status => Verdict::Status(status),
    })
}
