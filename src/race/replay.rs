//! Runs a launch again to find whether its racing loads matter. Lanes past the end of a row often
//! load a neighbour's elements, compute on them, and are masked at the store.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::machine::{
    self, Dispatch, Event, EventMask, Findings, Memory, Observer, Options, Outcome, Program,
    Replay, Site, Subscriber, Tier,
};

/// Whether a second run repeats the first, whose result is `outcome`, and uses no racing byte. It
/// starts from the memory that the first has left, so a kernel whose path depends on that may differ.
pub fn are_loads_unused(
    replay: Replay,
    outcome: &Outcome,
    program: &Program,
    dispatch: &Dispatch,
    memory: &Memory,
    options: &Options,
) -> bool {
    let (replay, instruction_count) = (Arc::new(replay), outcome.statistics.instructions);
    let monitor = Monitor { replay: &replay, options };
    monitor.add_progress(0);
    let options = Options {
        simd: options.simd,
        threads: options.threads,
        tier: Tier::Interpreter,
        step_limit: options.step_limit.min(instruction_count),
        cancel: Some(replay.may_be_used.clone()),
        ..Options::default()
    };
    let dispatch = Dispatch { replay: Some(replay.clone()), ..dispatch.clone() };
    machine::run(program, &dispatch, memory, &options, &[&monitor])
        .is_ok_and(|second| second.statistics.instructions == instruction_count)
        && replay.proves_unused()
}

/// Has every message instrumented, and passes on the cancellation of the launch.
#[derive(Clone, Copy)]
struct Monitor<'a> {
    replay: &'a Replay,
    options: &'a Options,
}

impl Observer for Monitor<'_> {
    fn add_progress(&self, _: u64) {
        if self.options.cancel.as_ref().is_some_and(|cancel| cancel.load(Relaxed)) {
            self.replay.assume_use();
        }
    }

    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        Some((Box::new(*self), EventMask::new().with_shared_access(true)))
    }
}

impl Subscriber for Monitor<'_> {
    fn handle_event(&mut self, _: Site, _: &Event, _: &mut Findings) {
        self.add_progress(0);
    }
}
