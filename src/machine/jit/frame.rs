//! The memory that generated code shares with the run loop, and the value that it returns.

use bitfield_struct::bitfield;
use zerocopy::FromZeros;

use crate::host::SharedBytesMut;
use crate::machine::analysis::AnalyzedFunction;
use crate::machine::fault::AccessKind;
use crate::machine::local_arguments::{LocalArgument, TAG_COUNT, TAG_SHIFT};
use crate::machine::registers::Registers;

/// TLB entries for flat addresses, and those for surfaces.
pub const FLAT_ENTRIES: usize = 192;
pub const SURFACE_ENTRIES: usize = 64;
/// Bytes for spilled host registers and staged vectors.
pub const SPILL_BYTES: usize = 16 << 10;

/// The state of one thread that generated code reads and writes.
#[derive(FromZeros)]
#[repr(C, align(64))]
pub struct Frame {
    pub registers: Registers,
    pub instruction_count: u64,
    /// Generated code takes no backward branch once `instruction_count` exceeds this.
    pub deadline: u64,
    /// By the tag of a local address. Each start includes that tag.
    pub(super) local: [TlbEntry; TAG_COUNT],
    /// Its tag is the offset of the scratch surface's state.
    pub(super) scratch: TlbEntry,
    /// The host address of the thread's masks of disabled lanes, one for each reconvergence point.
    pub(super) waiting_lanes: usize,
    /// The host address of the shadow of the registers, if definedness is checked.
    pub(super) shadow: usize,
}

/// A range of a message's addresses that is known to be in bounds.
#[derive(Clone, Copy, PartialEq, Eq, FromZeros)]
#[repr(C, align(64))]
pub struct TlbEntry {
    pub(super) start: u64,
    /// Below 2^31, so that an offset fits a signed 32-bit vector lane.
    pub(super) len: u64,
    pub(super) host_address: usize,
    pub(super) tag: u64,
    /// For the log: the guest address of the first byte, or its offset in local memory.
    pub(super) guest_address: u64,
    /// The host address of the shadow of on-chip memory, if definedness is checked.
    pub(super) shadow_address: usize,
}

/// Host addresses in a log. No segment starts to append above `limit`.
#[derive(FromZeros)]
#[repr(C)]
pub struct LogCursor {
    pub(super) next: usize,
    pub(super) limit: usize,
}

/// The state of one worker that generated code reads and writes.
#[derive(FromZeros)]
#[repr(C, align(64))]
pub struct Workspace {
    pub(super) spills: [u8; SPILL_BYTES],
    pub(super) tlb: [TlbEntry; FLAT_ENTRIES + SURFACE_ENTRIES],
    /// The operands of the latest TLB lookup, which a miss leaves for the run loop.
    pub lookup_address: u64,
    pub lookup_tag: u64,
    /// The barrier signal that every thread of a group sends for a plain barrier.
    pub plain_signal: u64,
    pub(super) access_log: LogCursor,
    pub(super) path_log: LogCursor,
    /// The classes of the entries in the access log.
    pub logged_classes: u32,
}

/// The tag of a flat TLB entry. Messages with one tag are held to the same buffer with the same
/// permission; 0 is for those that are held to none. If definedness is checked, a load's entry has
/// only written bytes.
pub fn get_flat_tag(
    function: &AnalyzedFunction,
    index: usize,
    kind: AccessKind,
    checks_definedness: bool,
) -> u64 {
    let terms = function.get_provenance().get_address_terms(index);
    let table = if function.is_table_access(index) { index as u64 + 1 } else { 0 };
    let tag = table << 19 | u64::from(terms) << 3 | 4 | kind as u64;
    if terms == 0 && !checks_definedness { 0 } else { tag }
}

impl TlbEntry {
    /// The part of `bytes`, which start at `start`, that is near `address` and below `address_end`.
    fn new(start: u64, bytes: SharedBytesMut, address: u64, address_end: Option<u64>) -> Self {
        const REACH: u64 = (1 << 30) - 64;
        let offset = address.wrapping_sub(start).min(bytes.len() as u64);
        let before = offset.min(REACH).min(address);
        let after = (bytes.len() as u64 - offset).min(REACH);
        let after = address_end.map_or(after, |end| after.min(end.saturating_sub(address)));
        let (first, len) = (offset - before, before + after);
        let host_address = bytes.pointer_mut(first as usize, len as usize).expose_provenance();
        Self { start: start.wrapping_add(first), len, host_address, ..Self::new_zeroed() }
    }
}

impl Frame {
    /// Gives generated code the group's local memory.
    ///
    /// # Safety
    /// `bytes` must stay valid for as long as this frame is passed to generated code.
    pub unsafe fn set_local_memory(&mut self, bytes: SharedBytesMut, arguments: &[LocalArgument]) {
        self.local[0] = TlbEntry::new(0, bytes, 0, None);
        for (tag, (entry, LocalArgument { extent, .. })) in
            self.local.iter_mut().zip(arguments).enumerate()
        {
            let start = (tag << TAG_SHIFT | extent.start) as u64;
            *entry = TlbEntry::new(start, bytes.slice(extent.start, extent.len()), start, None);
            entry.guest_address = extent.start as u64;
        }
    }

    /// Gives generated code the thread's scratch memory, whose surface state is at `surface`.
    ///
    /// # Safety
    /// As for [`Self::set_local_memory`].
    pub unsafe fn set_scratch_memory(&mut self, bytes: SharedBytesMut, surface: u32) {
        let (tag, shadow_address) = (surface.into(), self.scratch.shadow_address);
        self.scratch = TlbEntry { tag, shadow_address, ..TlbEntry::new(0, bytes, 0, None) };
    }

    /// Gives generated code the shadows of the registers, and of local and scratch memory.
    ///
    /// # Safety
    /// As for [`Self::set_local_memory`], which must precede this. Each shadow of memory must be
    /// three bytes longer than that memory, since a gather reads whole dwords.
    pub unsafe fn set_shadows(&mut self, registers: &mut Registers, memory: [*mut u8; 2]) {
        self.shadow = std::ptr::from_mut(registers).expose_provenance();
        let [local, scratch] = memory.map(<*mut u8>::expose_provenance);
        self.local
            .iter_mut()
            .for_each(|entry| entry.shadow_address = local + entry.guest_address as usize);
        self.scratch.shadow_address = scratch;
    }

    /// Gives generated code the thread's masks of waiting lanes.
    ///
    /// # Safety
    /// As for [`Self::set_local_memory`], and `masks` must have every slot of the code that runs.
    pub unsafe fn set_waiting_lanes(&mut self, masks: &mut Vec<u32>) {
        self.waiting_lanes = masks.as_mut_ptr().expose_provenance();
    }
}

impl Workspace {
    /// Maps the latest lookup to `bytes`, whose first has the message address `start`. A message
    /// address counts from the guest address `base`, and with `address_bytes` below 8 it wraps at
    /// 2^32. Returns whether the entry changed.
    ///
    /// # Safety
    /// `bytes` must stay valid for as long as this workspace is passed to generated code.
    pub unsafe fn fill_tlb_entry(
        &mut self,
        entry: usize,
        (base, start, bytes): (u64, u64, SharedBytesMut),
        address_bytes: usize,
        flat_tag: u64,
    ) -> bool {
        let address_end = (address_bytes < 8).then_some(1 << 32);
        let tag = if entry < FLAT_ENTRIES { flat_tag } else { self.lookup_tag };
        let new = TlbEntry::new(start, bytes, self.lookup_address, address_end);
        let new = TlbEntry { tag, guest_address: base.wrapping_add(new.start), ..new };
        std::mem::replace(&mut self.tlb[entry], new) != new
    }
}

/// Why generated code returned, and at which instruction.
#[bitfield(u64)]
#[derive(PartialEq, Eq, Hash)]
pub struct Exit {
    #[bits(3)]
    pub reason: ExitReason,
    /// The version to enter.
    #[bits(3)]
    pub version: usize,
    #[bits(26)]
    pub index: usize,
    /// For a TLB miss: the entry, and how many instructions after `index` the message is.
    #[bits(16)]
    pub entry: usize,
    #[bits(16)]
    pub distance: usize,
}

/// What the run loop must do for the instruction of an [`Exit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum ExitReason {
    /// Nothing has been compiled for this version of the segment that starts here.
    NoCode,
    /// Its operations have run and it has been counted: execute its action.
    Action,
    /// The same, where the action is a plain barrier's signal and the next instruction its wait.
    Barrier,
    /// It has ended the thread.
    End,
    /// The back end declines it: interpret it alone.
    Declined,
    /// Interpret the segment that starts here, which may fault or pass the deadline.
    Interpret,
    /// Fill a TLB entry, and enter the segment that starts here again.
    TlbMiss,
}

impl ExitReason {
    const fn into_bits(self) -> u8 {
        self as u8
    }

    const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::NoCode,
            1 => Self::Action,
            2 => Self::Barrier,
            3 => Self::End,
            4 => Self::Declined,
            5 => Self::Interpret,
            _ => Self::TlbMiss,
        }
    }

    pub fn has_action(self) -> bool {
        matches!(self, Self::Action | Self::Barrier)
    }

    pub fn at(self, index: usize) -> Exit {
        Exit::new().with_reason(self).with_index(index)
    }
}
