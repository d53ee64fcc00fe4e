//! What a kernel can do wrong, and the words for it.

use std::fmt;

use super::memory::{Allocation, Buffer};
use super::site::Site;
use crate::Severity;
use crate::block::{Descriptor, Operation, Tolerance, Violation};

/// What a message does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
    Prefetch,
}

impl From<Operation> for AccessKind {
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Load => Self::Load,
            Operation::Store => Self::Store,
            Operation::Prefetch => Self::Prefetch,
        }
    }
}

/// One thing wrong. `Display` gives the headline.
#[derive(Clone, Debug)]
pub struct Fault {
    /// The stable name of what it breaks.
    pub rule: &'static str,
    /// Whether it fails the run.
    pub severity: Severity,
    /// Whether it is an error by the published rules, and by default only a warning in a launch.
    pub is_tolerated: bool,
    /// Whether it is a warning that [`Fault::deny`] has made an error.
    pub is_denied: bool,
    /// What happened, in one line.
    pub headline: String,
    /// More about it.
    pub notes: Vec<String>,
    /// The 2D message at fault, and the rule of the table that it breaks.
    pub block: Option<Box<(Descriptor, Option<Violation>)>>,
    /// The memory concerned.
    pub buffer: Option<Buffer>,
    /// Another instruction that has a part in it, and which part.
    pub other: Option<(Site, String)>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline)
    }
}

/// The bytes that one lane of a message reaches.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub kind: AccessKind,
    pub lane: usize,
    pub address: u64,
    pub size: usize,
}

pub(super) const OUT_OF_BOUNDS: &str = "out-of-bounds";
pub(super) const USE_AFTER_FREE: &str = "use-after-free";
pub(super) const NO_PROGRESS: &str = "no-progress";
pub(super) const MISALIGNED: &str = "misaligned";
pub(super) const PARTIAL_SUB_GROUP: &str = "partial-sub-group";
pub(super) const BARRIER_DEADLOCK: &str = "barrier-deadlock";
pub(super) const BARRIER_SKIPPED: &str = "barrier-skipped";
pub(super) const STEP_LIMIT: &str = "step-limit";
pub(crate) const DATA_RACE: &str = "data-race";
pub(super) const BAD_JUMP: &str = "bad-jump";

impl Fault {
    /// An error with only a headline.
    pub fn error(rule: &'static str, headline: String) -> Self {
        let (is_tolerated, is_denied, notes, block, buffer, other) = Default::default();
        let severity = Severity::Error;
        Self { rule, severity, is_tolerated, is_denied, headline, notes, block, buffer, other }
    }

    /// With one more note.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Makes a warning an error.
    pub fn deny(&mut self) {
        if self.severity == Severity::Warning {
            (self.severity, self.is_denied) = (Severity::Error, true);
            if !self.is_tolerated {
                self.notes.push("this warning is denied, which makes it an error".into());
            }
        }
    }

    /// Whether it can make the kernel's outputs wrong. A warning, denied or not, and a prefetch cannot.
    pub fn affects_outputs(&self) -> bool {
        let is_prefetch =
            self.block.as_ref().is_some_and(|block| block.0.op == Operation::Prefetch);
        self.severity == Severity::Error && !self.is_denied && !is_prefetch
    }

    /// Makes a violation a warning, with the evidence for that.
    pub(super) fn tolerate(self, tolerance: Tolerance) -> Self {
        let note = format!("a launch only warns of this, unless the rule is denied: {tolerance}");
        Self { severity: Severity::Warning, is_tolerated: true, ..self.note(note) }
    }

    pub(super) fn violation(
        descriptor: Descriptor,
        violation: Violation,
        buffer: Option<Buffer>,
    ) -> Self {
        let fault = Self::error(violation.rule.name(), violation.to_string());
        let (severity, notes) = (violation.severity, violation.notes());
        Self {
            severity,
            notes,
            buffer,
            block: Some(Box::new((descriptor, Some(violation)))),
            ..fault
        }
    }

    pub(super) fn partial_sub_group(descriptor: Descriptor, enabled: u32, lanes: u32) -> Self {
        let headline = format!(
            "a 2D block message is sent by {} of a sub-group's {lanes} work-items",
            enabled.count_ones()
        );
        let fault = Self::error(PARTIAL_SUB_GROUP, headline)
            .note(format!("the execution mask is {enabled:#x}; every work-item of the sub-group must reach the message"));
        Self { block: Some(Box::new((descriptor, None))), ..fault }
    }

    pub(super) fn partial_block(kind: AccessKind, enabled: u32, absent: u32) -> Self {
        let headline = format!(
            "a block {kind} is sent by {} of a sub-group's {} work-items",
            enabled.count_ones(),
            (enabled | absent).count_ones()
        );
        Self::error(PARTIAL_SUB_GROUP, headline).note(format!(
            "the execution mask is {enabled:#x}; the message ignores it, and moves the whole block"
        ))
    }

    pub(super) fn out_of_bounds(reach: Reach, buffer: Option<Buffer>) -> Self {
        let Reach { kind, lane, address, size } = reach;
        let place = match &buffer {
            None => format!("at {address:#x}, which is in no allocation"),
            Some(buffer) => {
                let offset = address.wrapping_sub(buffer.address).cast_signed();
                format!("at offset {offset} of {}, which has {} bytes", buffer.name, buffer.size)
            }
        };
        let severity =
            if kind == AccessKind::Prefetch { Severity::Warning } else { Severity::Error };
        let fault = Self::error(OUT_OF_BOUNDS, format!("{size}-byte {kind} {place}"));
        Self { severity, buffer, ..fault }.note(format!("the first lane at fault is {lane}"))
    }

    pub(super) fn misaligned(reach: Reach, alignment: usize, buffer: Option<Buffer>) -> Self {
        let Reach { kind, lane, address, size } = reach;
        let headline =
            format!("{size}-byte {kind} at {address:#x}, which is not a multiple of {alignment}");
        Self { buffer, ..Self::error(MISALIGNED, headline) }
            .note(format!("the first lane at fault is {lane}"))
            .note("vector, block and atomic messages need the alignment of their elements")
    }

    pub(super) fn barrier_deadlock(
        barrier: usize,
        waiting: u32,
        ended: u32,
        threads: usize,
    ) -> Self {
        Self::error(BARRIER_DEADLOCK, format!("barrier {barrier} can never complete")).note(
            format!("of the group's {threads} threads, {waiting} wait here and {ended} have ended"),
        )
    }

    pub(super) fn barrier_skipped(ended: u32, threads: usize) -> Self {
        let headline =
            format!("{ended} of the group's {threads} threads end without reaching this barrier");
        Self { severity: Severity::Warning, ..Self::error(BARRIER_SKIPPED, headline) }
            .note("this chip counts an ended thread as arrived, but OpenCL leaves it undefined and pvc hangs")
    }

    pub(super) fn use_after_free(kind: AccessKind, address: u64, freed: &Buffer) -> Self {
        let headline = format!(
            "{kind} at offset {} of {}, which has been freed",
            address - freed.address,
            freed.name
        );
        let severity =
            if kind == AccessKind::Prefetch { Severity::Warning } else { Severity::Error };
        Self { severity, buffer: Some(freed.clone()), ..Self::error(USE_AFTER_FREE, headline) }
    }

    /// An error even for a prefetch, like the `allocation` rule that it replaces.
    pub(super) fn block_use_after_free(
        descriptor: Descriptor,
        address: u64,
        freed: &Buffer,
    ) -> Self {
        let kind = descriptor.op.into();
        let block = Some(Box::new((descriptor, None)));
        Self { severity: Severity::Error, block, ..Self::use_after_free(kind, address, freed) }
    }

    pub(super) fn no_progress(unstarted: u64, resident: u32) -> Self {
        let fault = Self::error(NO_PROGRESS, "the kernel can make no further progress".into())
            .note("every running work-group repeats a loop that changes no memory, and nothing else can write any");
        match unstarted {
            0 => fault,
            _ => fault.note(format!("the chip holds only {resident} work-groups of this size at once, which leaves {unstarted} unstarted")),
        }
    }

    /// The fault of an output that began unwritten, if a launch has written only a part of it.
    pub(crate) fn find_partly_unwritten(allocation: &Allocation) -> Option<Self> {
        let (bytes, name) = (*allocation.bytes, &allocation.name);
        let mut offsets = allocation.written.as_ref()?.find_unwritten(bytes, 0..bytes.len());
        let (first, count) = (offsets.next()?, 1 + offsets.count());
        let headline = format!(
            "{count} of the {} bytes of {name} are left unwritten, the first at offset {first}",
            bytes.len()
        );
        (count < bytes.len()).then(|| Self {
            buffer: Some(allocation.into()),
            ..Self::error("uninitialised", headline)
        })
    }

    pub(super) fn step_limit(limit: u64) -> Self {
        Self::error(STEP_LIMIT, format!("a thread has run more than {limit} instructions"))
            .note("the run stops here; raise the step limit if the kernel is meant to run longer")
    }

    pub(super) fn bad_jump(address: u64) -> Self {
        Self::error(BAD_JUMP, format!("jump to {address:#x}, where there is no code"))
    }
}
