//! What the threads of a work-group share.

use super::launch::{Launch, Worker};
use super::livelock::LivelockDetector;
use super::thread::Thread;
use crate::Checks;
use crate::machine::analysis::Liveness;
use crate::machine::barrier::Barriers;
use crate::machine::jit::{CodeCache, Instrumentation, TermSets};
use crate::machine::log::{Batch, BatchEnd};
use crate::machine::memory::Allocation;
use crate::machine::observer::{Event, EventMask, Subscriber};
use crate::machine::shadow::{Origins, ShadowMemory};
use crate::machine::site::Site;
use crate::machine::tier::Tier;

/// What the threads of a group share.
#[derive(Default)]
pub struct WorkGroupState<'a> {
    pub id: [u32; 3],
    pub local: Vec<u8>,
    pub barriers: Barriers,
    /// Barrier signals from all of its threads.
    pub signal_count: u64,
    pub shadow_memory: ShadowMemory,
    pub origins: Origins,
    pub subscribers: Vec<(Box<dyn Subscriber + 'a>, EventMask)>,
    /// The union of their masks.
    pub events: EventMask,
    /// What generated code must do for them and for the checks, or `None` if it cannot.
    pub instrumentation: Option<Instrumentation>,
    pub livelock_detector: Option<Box<LivelockDetector<'a>>>,
    /// Buffers for an instrumented message's segments and data.
    pub segments: Vec<AccessSegment<'a>>,
    pub packed: Vec<u8>,
}

/// Bytes that are consecutive both in memory and in the registers.
#[derive(Clone, Copy)]
pub struct AccessSegment<'a> {
    /// `None` for local and scratch memory.
    pub allocation: Option<&'a Allocation<'a>>,
    pub offset: usize,
    pub len: usize,
    /// From the first data register.
    pub register: usize,
}

impl<'a> WorkGroupState<'a> {
    /// The state of a slot, with a subscriber from each observer of `launch`.
    pub fn new(launch: &Launch<'a>) -> Self {
        let subscribers =
            Vec::from_iter(launch.observers.iter().filter_map(|observer| observer.subscribe()));
        let events =
            subscribers.iter().map(|(_, mask)| *mask).fold(EventMask::new(), EventMask::union);
        let exits_at_actions = events.message()
            && !events.needs_instrumentation()
            && !launch.options.checks_uninitialised();
        let instrumentation = Instrumentation {
            exits_at_actions,
            has_local_tags: !launch.dispatch.local_arguments.is_empty(),
            checks_definedness: launch.options.checks_uninitialised(),
            checks_increments: launch.dispatch.has_work_item_lanes
                && launch.options.has_check(Checks::RACE),
            logs_path: events.basic_block_end() && !exits_at_actions,
            logs_accesses: events.shared_access()
                || events.contended_access()
                || events.synchronization(),
            unlogged_terms: if events.shared_access() {
                TermSets::default()
            } else {
                launch.uncontended_terms
            },
        };
        let may_compile = launch.options.tier != Tier::Interpreter
            && (exits_at_actions || events.can_be_logged());
        let (instrumentation, local) =
            (may_compile.then_some(instrumentation), vec![0; launch.dispatch.local_bytes as usize]);
        Self { local, subscribers, events, instrumentation, ..Self::default() }
    }

    /// The generated code that `thread` may run now, if there is any.
    #[inline(always)]
    pub fn find_code(&self, thread: &Thread<'a>) -> Option<(&'a Liveness, &'a CodeCache)> {
        let instrumentation = self.instrumentation.as_ref()?;
        let is_defined = thread.shadow.is_none() && self.shadow_memory.is_empty();
        let may_run =
            (is_defined || instrumentation.checks_definedness) && self.livelock_detector.is_none();
        thread.translation.get_code(instrumentation).filter(|_| may_run)
    }

    /// Whether its generated code appends to the worker's log.
    #[inline(always)]
    pub fn has_log(&self) -> bool {
        self.instrumentation.is_some_and(|instrumentation| instrumentation.has_log())
    }

    /// Hands the worker's log to the subscribers, and clears it.
    #[inline(never)]
    pub fn deliver_log(&mut self, launch: &Launch, worker: &mut Worker, end: BatchEnd) {
        let Worker { log: Some(log), findings, workspace, stores_to_unwritten, .. } = worker else {
            return;
        };
        let batch = Batch {
            memory: launch.memory,
            instruction_base: launch.dispatch.bases.instruction,
            group: self.id,
            marks: &log.marks,
            accesses: &log.accesses,
            path: &log.path,
            classes: workspace.logged_classes,
            end,
        };
        if *stores_to_unwritten && batch.has_global_entries() {
            batch.record_stores();
        }
        for (subscriber, mask) in &mut self.subscribers {
            if !subscriber.handle_batch(&batch, findings) {
                batch.emit_events(
                    *mask,
                    |_| true,
                    |site, event| subscriber.handle_event(site, event, findings),
                );
            }
        }
        log.clear(workspace);
    }

    /// Whether its threads must run an instruction at a time.
    #[inline(always)]
    pub fn is_instrumented(&self) -> bool {
        self.events.needs_instrumentation()
            || self.livelock_detector.is_some()
            || !self.shadow_memory.is_empty()
    }

    #[inline(always)]
    pub fn emit_event(&mut self, site: Site, event: &Event, worker: &mut Worker) {
        let kind = event.get_kind();
        for (subscriber, _) in self.subscribers.iter_mut().filter(|(_, mask)| mask.intersects(kind))
        {
            subscriber.handle_event(site, event, &mut worker.findings);
        }
    }

    pub fn changed_memory(&mut self, changed: bool) {
        if let Some(detector) = &mut self.livelock_detector {
            detector.changed_memory |= changed;
        }
    }
}
