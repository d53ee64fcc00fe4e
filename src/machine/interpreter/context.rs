//! A thread in the middle of its time slice, and how it reports.

use std::ops::Range;

use super::space::Lookup;
use crate::machine::fault::{AccessKind, Fault};
use crate::machine::ir::Instruction;
use crate::machine::memory::{Buffer, Hint};
use crate::machine::observer::Event;
use crate::machine::outcome::Unsupported;
use crate::machine::shadow::{Origin, OriginId, Shadow, Sink};
use crate::machine::site::Site;
use crate::machine::state::{Launch, Thread, WorkGroupState, Worker};
use crate::machine::unsupported::Feature;

/// Why a thread stopped running.
#[derive(Clone, Copy)]
pub enum Suspension {
    Ended,
    AtBarrier,
    /// It lets the rest of its group catch up, and its time slice then goes on.
    DpasYield,
    /// It has undefined data now, and must go on in the instrumented loop.
    Instrumented,
    /// Its time slice is over, early if it seems to be waiting for memory to change.
    Yielded {
        polling: bool,
    },
    /// The launch cannot go on, for a reason that the worker has recorded.
    Abort,
}

/// A running thread, with all that it can reach.
pub struct ExecutionContext<'a, 'b> {
    pub launch: &'a Launch<'a>,
    pub thread: &'b mut Thread<'a>,
    pub group: &'b mut WorkGroupState<'a>,
    pub worker: &'b mut Worker,
}

impl<'a> ExecutionContext<'a, '_> {
    /// The lookup for the message that the thread has just passed, which has this `hint`.
    #[inline(always)]
    pub fn get_lookup<'b>(&self, hint: &'b Hint) -> Lookup<'a, 'b> {
        let bounds = self.launch.get_bounds(self.thread.translation, self.thread.pc - 1);
        let local_arguments = &self.launch.dispatch.local_arguments;
        Lookup { memory: self.launch.memory, bounds, local_arguments, hint }
    }

    /// Reports an access of this `kind` that its buffer does not permit.
    #[inline(always)]
    pub fn check_permissions(
        &mut self,
        instruction: &Instruction,
        lookup: Lookup,
        kind: AccessKind,
    ) {
        if let Some(bounds) = lookup.bounds
            && let Some(rule) = bounds.find_broken_rule(kind)
            && !self.thread.translation.is_written_back(self.thread.pc - 1)
        {
            self.report(instruction, rule, || bounds.create_permission_fault(rule, kind));
        }
    }

    #[inline(always)]
    pub fn site(&self, instruction: &Instruction) -> Site {
        Site { address: instruction.address, group: self.group.id, thread: self.thread.number }
    }

    pub fn report(
        &mut self,
        instruction: &Instruction,
        rule: &'static str,
        fault: impl FnOnce() -> Fault,
    ) {
        self.worker.findings.add(self.site(instruction), rule, fault);
    }

    #[cold]
    pub fn refuse(&mut self, instruction: &Instruction, what: Feature) -> Suspension {
        self.worker.unsupported = Some(Unsupported { site: self.site(instruction), what });
        Suspension::Abort
    }

    /// Reports the first undefined byte in `ranges` of the registers.
    pub fn check_defined(
        &mut self,
        instruction: &Instruction,
        sink: Sink,
        mut ranges: impl Iterator<Item = Range<usize>>,
    ) {
        let origin = self
            .thread
            .shadow
            .as_ref()
            .and_then(|shadow| ranges.find_map(|range| shadow.find(range)));
        self.report_use(instruction, sink, origin);
    }

    /// Reports a predicate that is undefined for one of `lanes`.
    pub fn check_flags_defined(&mut self, instruction: &Instruction, lanes: u32) {
        let origin = self
            .thread
            .shadow
            .as_ref()
            .and_then(|shadow| shadow.find_flag(instruction.mask.flags.into(), lanes));
        self.report_use(instruction, Sink::Branch, origin);
    }

    pub fn report_use(&mut self, instruction: &Instruction, sink: Sink, origin: Option<OriginId>) {
        if let Some(origin) = origin.map(|id| self.group.origins.get(id)) {
            self.launch.dispatch.replay.iter().for_each(|replay| replay.assume_use());
            self.worker.findings.add(self.site(instruction), origin.rule(), || origin.fault(sink));
        }
    }

    /// Marks what a load read past the end of `buffer`, and moves the thread to the instrumented loop.
    #[cold]
    pub fn over_read(
        &mut self,
        instruction: &Instruction,
        buffer: Buffer,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Suspension {
        let origin = self.group.origins.add(Origin::OverRead(self.site(instruction), buffer));
        let shadow = self.thread.shadow.get_or_insert_with(Shadow::new);
        ranges.for_each(|range| shadow.mark(range, origin));
        Suspension::Instrumented
    }

    /// Emits an event to the group's observers, if any has subscribed to its kind.
    #[inline(always)]
    pub fn emit_event(&mut self, instruction: &Instruction, event: &Event) {
        if self.group.events.intersects(event.get_kind()) {
            self.group.emit_event(self.site(instruction), event, self.worker);
        }
    }
}
