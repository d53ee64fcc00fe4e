//! The launch function: the machine, with the observers that the options ask for.

use crate::Checks;
use crate::machine::{
    self, Dispatch, Fault, Memory, Observer, Options, Outcome, Program, Unsupported,
};
use crate::race::RaceDetector;
use crate::scoreboard::ScoreboardChecker;

/// Runs a kernel to its end, with the checks that `options` asks for and any other `observers`.
pub fn launch(
    program: &Program,
    dispatch: &Dispatch,
    memory: &Memory,
    options: &Options,
    observers: &[&dyn Observer],
) -> Result<Outcome, Unsupported> {
    let detector = options
        .has_check(Checks::RACE)
        .then(|| RaceDetector::new(dispatch, options.host_threads()));
    let mut observers = observers.to_vec();
    observers.extend(detector.as_ref().map(|detector| detector as &dyn Observer));
    let scoreboard = options
        .has_check(Checks::SCOREBOARD)
        .then(|| ScoreboardChecker::new(program, dispatch, memory));
    observers.extend(scoreboard.as_ref().map(|scoreboard| scoreboard as &dyn Observer));
    let mut outcome = machine::run(program, dispatch, memory, options, &observers)?;
    if let Some(detector) = detector {
        detector.add_findings(&mut outcome, program, memory, options);
    }
    let faults = outcome.findings.iter_mut().map(|finding| &mut finding.fault);
    faults.filter(|fault| options.is_denied(fault.rule)).for_each(Fault::deny);
    Ok(outcome)
}
