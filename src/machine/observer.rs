//! The events of a launch. A subscriber gets every event of the kinds in its mask, and can change
//! neither the guest's registers nor its memory.

use std::ops::Range;
use std::time::Duration;

use bitfield_struct::bitfield;

use super::fault::AccessKind;
use super::finding::Findings;
use super::log::Batch;
use super::memory::AllocationView;
use super::message_view::MessageView;
use super::operation_view::OperationView;
use super::site::Site;
use crate::block::{self, Payload};
use crate::isa::Dpas;

/// Follows one launch. Any worker may call it.
pub trait Observer: Sync {
    /// Reports that `group_count` more work-groups have finished.
    fn add_progress(&self, _group_count: u64) {}

    /// Whether something outside the launch may yet write its memory, when every resident group
    /// has waited for `elapsed`. If nothing may, the launch has hung.
    fn may_write(&self, _elapsed: Duration) -> bool {
        false
    }

    /// Creates a subscriber for one of the chip's work-group slots.
    fn subscribe(&self) -> Option<(Box<dyn Subscriber + '_>, EventMask)> {
        None
    }
}

/// A closure observes progress.
impl<F: Fn(u64) + Sync> Observer for F {
    fn add_progress(&self, group_count: u64) {
        self(group_count);
    }
}

/// Receives the events of one work-group after another, always on the same host thread.
pub trait Subscriber {
    /// The group at `index` in the launch starts.
    fn start_group(&mut self, _index: u64, _id: [u32; 3]) {}
    /// One of its threads has an event.
    fn handle_event(&mut self, site: Site, event: &Event, findings: &mut Findings);
    /// Its threads have run generated code. Unless this returns true, it then gets their events.
    fn handle_batch(&mut self, _batch: &Batch, _findings: &mut Findings) -> bool {
        false
    }
    /// The group has finished. An aborted launch does not call this.
    fn finish_group(&mut self) {}
}

/// Kinds of events. With any but `block`, `basic_block_end`, `message` and `dpas_start`, threads run
/// one instruction at a time.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct EventMask {
    /// [`Event::Instruction`].
    pub instruction: bool,
    /// [`Event::Block`].
    pub block: bool,
    /// [`Event::Dpas`].
    pub dpas: bool,
    /// [`Event::Access`], for loads, stores and atomics on global and local memory.
    pub shared_access: bool,
    /// [`Event::Access`], for prefetches, scratch memory and the thread's payload.
    pub other_access: bool,
    /// The events of fences, barriers and responses.
    pub synchronization: bool,
    /// [`Event::BasicBlockEnd`].
    pub basic_block_end: bool,
    /// [`Event::Message`].
    pub message: bool,
    /// [`Event::DpasStart`].
    pub dpas_start: bool,
    /// [`Event::Operation`] and [`Event::RegisterCopy`].
    pub operation: bool,
    /// As `shared_access`, but it may omit buffers in which no two accesses of the launch can race.
    pub contended_access: bool,
    #[bits(5)]
    __: u8,
}

impl EventMask {
    /// Whether generated code can log all of its kinds.
    pub(super) fn can_be_logged(self) -> bool {
        let rest = self.with_shared_access(false).with_contended_access(false);
        rest.with_synchronization(false).with_basic_block_end(false).is_empty()
    }

    /// Whether it has a kind that only the instrumented loop emits.
    #[inline(always)]
    pub(super) fn needs_instrumentation(self) -> bool {
        let rest = self.with_block(false).with_basic_block_end(false);
        !rest.with_message(false).with_dpas_start(false).is_empty()
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(super) fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The kind of the events for such an access.
    #[inline(always)]
    pub(super) fn for_access(kind: AccessKind, space: AddressSpace) -> Self {
        let is_shared = matches!(space, AddressSpace::Global | AddressSpace::Local)
            && kind != AccessKind::Prefetch;
        Self::new()
            .with_shared_access(is_shared)
            .with_contended_access(is_shared)
            .with_other_access(!is_shared)
    }
}

/// Something that one thread does.
#[allow(missing_docs)]
pub enum Event<'a> {
    /// An instruction is about to run in `lanes`, on these general `registers`.
    Instruction { lanes: u32, registers: &'a [u8] },
    /// One of an instruction's operations has run.
    Operation(OperationView<'a>),
    /// A message has gathered the register bytes `from` into its payload, at offset `to`.
    RegisterCopy { from: Range<usize>, to: usize },
    /// A message other than a 2D one has accessed memory.
    Message { space: AddressSpace, view: MessageView<'a> },
    /// A `dpas` is about to run in at least one lane. In a run of them, each has the `registers`
    /// from before the first.
    DpasStart { dpas: &'a Dpas, registers: &'a [u8] },
    /// A branch has run, or the thread is about to end. `lanes` has been the execution mask since
    /// the previous branch, and `target` is the address of the next instruction, if there is one.
    BasicBlockEnd { lanes: u32, target: Option<u64> },
    /// A 2D message has run. `registers` is what a load wrote or a store read. The payload and the
    /// data are at `payload_offset` and `data_offset` of the register file.
    Block {
        message: &'a block::Message,
        payload: &'a Payload,
        access: &'a block::Access<'a>,
        allocation: Option<AllocationView<'a>>,
        registers: &'a [u8],
        payload_offset: usize,
        data_offset: usize,
    },
    /// A `dpas` has run on these operands; `c` is empty for the null register.
    Dpas {
        dpas: &'a Dpas,
        keeps_denormals: bool,
        a: &'a [u8],
        b: &'a [u8],
        c: &'a [u8],
        d: &'a [u8],
    },
    /// A message of any kind is about to access memory.
    Access(MemoryAccess<'a>),
    /// The response to the thread's latest access has arrived, and that is an atomic or a flag.
    Response,
    /// A fence of local or of global memory.
    Fence { local: bool, reaches_other_groups: bool },
    /// The thread arrives at a barrier, which perhaps `completes` its round.
    Signal { barrier: usize, produces: bool, consumes: bool, completes: bool },
    /// The thread has waited for a barrier, and continues.
    Passed { barrier: usize },
}

impl Event<'_> {
    #[inline(always)]
    pub(super) fn get_kind(&self) -> EventMask {
        let mask = EventMask::new();
        match self {
            Self::Instruction { .. } => mask.with_instruction(true),
            Self::BasicBlockEnd { .. } => mask.with_basic_block_end(true),
            Self::Operation(_) | Self::RegisterCopy { .. } => mask.with_operation(true),
            Self::Message { .. } => mask.with_message(true),
            Self::DpasStart { .. } => mask.with_dpas_start(true),
            Self::Block { .. } => mask.with_block(true),
            Self::Dpas { .. } => mask.with_dpas(true),
            Self::Access(access) => EventMask::for_access(access.kind, access.space),
            Self::Response | Self::Fence { .. } | Self::Signal { .. } | Self::Passed { .. } => {
                mask.with_synchronization(true)
            }
        }
    }
}

/// The memory that a message reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddressSpace {
    /// Allocations, those of private memory included.
    Global,
    /// The work-group's local memory.
    Local,
    /// The thread's scratch memory.
    Scratch,
    /// The allocation from which a prologue loads the kernel's arguments.
    Payload,
}

/// What one message does to memory.
#[derive(Clone, Copy)]
pub struct MemoryAccess<'a> {
    /// The operation.
    pub kind: AccessKind,
    /// Where it goes.
    pub space: AddressSpace,
    /// The bytes that are in bounds, in the order of the lanes, with unused ones last. Never empty.
    pub ranges: &'a [AccessRange<'a>],
    /// It is an atomic or a load that returns values.
    pub has_response: bool,
    /// An atomic that changes memory only if a comparison with the old value says so.
    pub compares: bool,
    /// An atomic that adds or subtracts floats.
    pub sums_floats: bool,
    /// A plain store that sets a flag, or a plain load that spins on one.
    pub is_flag: bool,
}

/// Consecutive bytes of an access.
#[derive(Clone, Copy)]
pub struct AccessRange<'a> {
    /// `None` for local and scratch memory.
    pub allocation: Option<AllocationView<'a>>,
    /// The offset of the first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
    /// What a store writes; otherwise empty.
    pub data: &'a [u8],
    /// A load fetches these bytes, and no instruction can use them.
    pub is_unused: bool,
}

impl AccessRange<'_> {
    /// The guest address of its first byte, or its offset in local or scratch memory.
    #[inline]
    pub fn get_address(&self) -> u64 {
        self.allocation.map_or(0, AllocationView::get_address) + self.offset as u64
    }
}
