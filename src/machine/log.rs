//! The log in which generated code records what observers would get as events, and its batches.
//! Instruction addresses in it are cut to their low dword.

use bitfield_struct::bitfield;
use zerocopy::{FromBytes, Immutable, KnownLayout};

use super::bits::lanes_in;
use super::memory::Memory;
use super::site::Site;

/// What an entry of the access log is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum EntryKind {
    /// A load.
    Load,
    /// A store, with its data.
    Store,
    /// An atomic with no response.
    Atomic,
    /// A fence that reaches no other work-group.
    Fence,
}

impl EntryKind {
    const fn into_bits(self) -> u8 {
        self as u8
    }

    const fn from_bits(bits: u8) -> Self {
        [Self::Load, Self::Store, Self::Atomic, Self::Fence][bits as usize]
    }
}

/// The first qword of an entry. The second is a guest address, or an offset in local memory. Then
/// come the [`Lanes`] of a scattered access, and the data of a store.
#[bitfield(u64)]
pub struct EntryHeader {
    #[bits(2)]
    pub kind: EntryKind,
    pub is_local: bool,
    pub is_scattered: bool,
    /// It belongs to the same message as the entry before it.
    pub is_continuation: bool,
    /// See [`MemoryAccess::compares`](super::MemoryAccess::compares).
    pub compares: bool,
    /// What the indices of its lanes are shifted by.
    #[bits(2)]
    pub shift: u32,
    /// The bytes that it accesses, or that each lane does.
    #[bits(12)]
    pub byte_count: usize,
    /// The size of the whole entry.
    #[bits(12)]
    pub qword_count: usize,
    pub instruction: u32,
}

impl EntryHeader {
    /// A bit for its kind and its memory.
    #[inline(always)]
    pub(super) fn get_class(self) -> u32 {
        1 << (self.kind() as u32 + 4 * u32::from(self.is_local()))
    }
}

/// The lanes of a scattered access. A store's data has an array of 32 dwords for each dword of a lane.
#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Lanes {
    pub enabled: u64,
    pub indices: [u32; 32],
}

/// An entry of the access log.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// What kind of access it is.
    pub header: EntryHeader,
    address: u64,
    tail: &'a [u64],
}

impl<'a> Entry<'a> {
    /// Its lanes if it is scattered, and a store's data.
    #[inline(always)]
    pub(super) fn split_tail(&self) -> (Option<&'a Lanes>, &'a [u8]) {
        let bytes = zerocopy::IntoBytes::as_bytes(self.tail);
        match self.header.is_scattered().then(|| Lanes::ref_from_prefix(bytes)) {
            Some(Ok((lanes, data))) => (Some(lanes), data),
            _ => (None, bytes),
        }
    }

    /// Visits each lane that it has, or lane 0 if it is not scattered, with its address.
    #[inline(always)]
    pub fn visit_addresses(&self, mut visit: impl FnMut(usize, u64)) {
        let Some(lanes) = self.split_tail().0 else { return visit(0, self.address) };
        for lane in lanes_in(lanes.enabled as u32) {
            let distance = u64::from(lanes.indices[lane % 32]) << self.header.shift();
            visit(lane, self.address.wrapping_add(distance));
        }
    }
}

/// An entry of the path log: see [`Event::BasicBlockEnd`](super::Event::BasicBlockEnd).
#[derive(Clone, Copy, PartialEq, Eq, FromBytes)]
#[repr(C)]
pub struct BlockEnd {
    /// The branch, or the instruction that ends the thread.
    pub instruction: u32,
    /// The execution mask.
    pub lanes: u32,
    /// The next instruction, or [`Self::NO_TARGET`].
    pub target: u32,
}

impl BlockEnd {
    /// No instruction has an odd address.
    pub const NO_TARGET: u32 = u32::MAX;
}

/// What one thread has logged, as the ends of its parts of the logs.
#[derive(Clone, Copy)]
pub struct ThreadMark {
    pub number: u32,
    pub access_end: usize,
    pub path_end: usize,
    pub signal: Option<u32>,
}

/// What some threads of a work-group have done in generated code, one thread after another.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(super) memory: &'a Memory<'a>,
    pub(super) instruction_base: u64,
    pub(super) group: [u32; 3],
    pub(super) marks: &'a [ThreadMark],
    pub(super) accesses: &'a [u64],
    pub(super) path: &'a [BlockEnd],
    /// The union of [`EntryHeader::get_class`] over its entries.
    pub(super) classes: u32,
    /// How it ends.
    pub end: BatchEnd,
}

/// How a [`Batch`] ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BatchEnd {
    /// Every thread of the group is in it, and has then passed barrier 0.
    Barrier,
    /// Every thread of the group is in it, and has then ended.
    GroupEnd,
    /// In any other way.
    Interrupted,
}

/// One thread's part of a [`Batch`].
#[derive(Clone, Copy)]
pub struct ThreadLog<'a> {
    /// The thread's number in its group.
    pub number: u32,
    /// Its last instruction, if that signals barrier 0 as a producer and a consumer.
    pub(super) signal: Option<u32>,
    /// The basic blocks that it has ended.
    pub path: &'a [BlockEnd],
    accesses: &'a [u64],
}

impl<'a> ThreadLog<'a> {
    /// Its accesses and fences, in order.
    #[inline(always)]
    pub fn get_entries(&self) -> impl Iterator<Item = Entry<'a>> + Clone + use<'a> {
        let mut rest = self.accesses;
        std::iter::from_fn(move || {
            let &[header, address] = rest.first_chunk()?;
            let header = EntryHeader::from(header);
            let tail = &rest.split_off(..header.qword_count())?[2..];
            Some(Entry { header, address, tail })
        })
    }
}

impl<'a> Batch<'a> {
    /// Its threads, in the order in which they ran.
    #[inline(always)]
    pub fn get_threads(&self) -> impl Iterator<Item = ThreadLog<'a>> + use<'a> {
        let (Self { accesses, path, .. }, mut starts) = (*self, (0, 0));
        self.marks.iter().map(move |&ThreadMark { number, access_end, path_end, signal }| {
            let (access_start, path_start) = std::mem::replace(&mut starts, (access_end, path_end));
            let (accesses, path) =
                (&accesses[access_start..access_end], &path[path_start..path_end]);
            ThreadLog { number, signal, path, accesses }
        })
    }

    /// Whether it has an entry of this `kind` for local memory.
    #[inline(always)]
    pub fn has_local(&self, kind: EntryKind) -> bool {
        self.classes & EntryHeader::new().with_kind(kind).with_is_local(true).get_class() != 0
    }

    /// Whether it has an entry for global memory.
    #[inline(always)]
    pub fn has_global_entries(&self) -> bool {
        self.classes & 0xf != 0
    }

    /// The address of a logged `instruction`.
    #[inline(always)]
    pub fn get_address(&self, instruction: u32) -> u64 {
        let base = self.instruction_base;
        base.wrapping_add(instruction.wrapping_sub(base as u32).into())
    }

    /// The site of a logged `instruction` in `thread`.
    #[inline(always)]
    pub fn get_site(&self, thread: u32, instruction: u32) -> Site {
        Site { address: self.get_address(instruction), group: self.group, thread }
    }
}
