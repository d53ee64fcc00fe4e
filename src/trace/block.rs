//! The record of a 2D block message.

use std::ops::Range;
use std::sync::Arc;

use super::Image;
use crate::Arch;
use crate::arch::REGISTER_BYTES;
use crate::block::{Access, Descriptor, Layout, Message, Operation, Payload, Site, Span};
use crate::host::{SharedBytes, Simd};

/// An allocation that messages reach.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    /// What findings call it.
    pub name: String,
    /// The guest address of its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
}

impl Buffer {
    /// Its guest addresses.
    pub fn extent(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes)
    }
}

/// A 2D block message and its effect. A trace is read whatever the sizes of its images.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The message descriptor.
    pub message: Message,
    /// The address payload.
    pub payload: Payload,
    /// The allocation that the payload's base counts from, if it has one.
    pub buffer: Option<Arc<Buffer>>,
    /// The bytes of [`Block::spans`], end to end: as a load found them, or as a store left them.
    /// Those outside the buffer are undefined.
    pub memory: Image,
    /// The data registers: as a load left them, or as a store found them. Bytes that a load does
    /// not write are undefined, as are those of a store that do not reach memory.
    pub registers: Image,
    /// Bytes outside the spans that a device's store changed, as offsets from the base.
    pub strays: Vec<i64>,
}

impl Block {
    /// Records a message that has just run on `registers` and on `memory`, which is all of `buffer`.
    pub fn capture(
        (message, payload): (Message, Payload),
        arch: Arch,
        buffer: &Arc<Buffer>,
        memory: &[u8],
        registers: &[u8],
    ) -> Self {
        let (site, mut touched) = (Site::new(message, &payload, arch, Simd::best()), Vec::new());
        gather(&site.access(&payload), buffer.address, memory.into(), &mut touched);
        let registers = &registers[..registers.len().min(site.register_bytes())];
        Self::new((message, payload), arch, Some(buffer.clone()), &touched, registers)
    }

    /// A record with these images, in which it marks the undefined bytes.
    pub fn new(
        (message, payload): (Message, Payload),
        arch: Arch,
        buffer: Option<Arc<Buffer>>,
        memory: &[u8],
        registers: &[u8],
    ) -> Self {
        let (memory, registers) = (memory.into(), registers.into());
        let mut block = Self { message, payload, buffer, memory, registers, strays: Vec::new() };
        block.mark_undefined(arch);
        block
    }

    /// The message in true values.
    pub fn descriptor(&self) -> Descriptor {
        Descriptor::new(&self.message, &self.payload)
    }

    /// The rows of memory that a load or store moves, clipped to the surface, top first.
    pub fn spans(&self, arch: Arch) -> impl Iterator<Item = Span> + use<> {
        moved(&Site::new(self.message, &self.payload, arch, Simd::best()).access(&self.payload))
    }

    fn mark_undefined(&mut self, arch: Arch) {
        let (d, len) = (self.descriptor(), self.registers.bytes.len());
        let extent = self.buffer.as_ref().map_or(0..0, |buffer| buffer.extent());
        let is_inside = d.footprint().is_none_or(|footprint| footprint.is_within(&extent));
        let is_load = d.op == Operation::Load;
        let leaves_tails = arch == Arch::Pvc && d.is_possible(arch);
        let fills_registers = self.memory.bytes.len() == len || is_load && !leaves_tails;
        if d.op == Operation::Prefetch || is_inside && fills_registers {
            return;
        }
        let layout = Layout::of(&d);
        let is_tail = |at| layout.untouched(at / REGISTER_BYTES, arch) >> (at % REGISTER_BYTES) & 1;
        let mut defined: Vec<_> =
            (0..len).map(|at| is_load && !(leaves_tails && is_tail(at) == 1)).collect();
        for element in d.elements(arch) {
            let Some(address) = element.address else { continue };
            let bytes = defined.iter_mut().skip(element.register_byte);
            for (defined, byte) in bytes.zip(0..d.element.bytes()) {
                *defined = extent.contains(&address.saturating_add(byte.into()));
            }
        }
        // What a load leaves may be another work-group's, and would vary with the host's threads.
        let kept = self.registers.bytes.iter().zip(&defined);
        let kept = Vec::from_iter(
            kept.map(|(&byte, &defined)| if defined || !is_load { byte } else { 0 }),
        );
        self.registers = Image::new(&kept, |at| defined[at]);
        if !is_inside {
            let bytes =
                |span: Span| (0..span.len as u64).map(move |i| span.address.saturating_add(i));
            let addresses: Vec<_> = self.spans(arch).flat_map(bytes).collect();
            let is_defined = |at| addresses.get(at).is_some_and(|address| extent.contains(address));
            self.memory = Image::new(&self.memory.bytes, is_defined);
        }
    }
}

fn moved(access: &Access) -> impl Iterator<Item = Span> + use<> {
    let moves = access.descriptor().op != Operation::Prefetch;
    access.spans().take_while(move |_| moves)
}

/// Appends the bytes that `access` moves, from an allocation at `address`; zeros outside it.
pub(super) fn gather(access: &Access, address: u64, memory: SharedBytes, out: &mut Vec<u8>) {
    let limit = address.saturating_add(memory.len() as u64);
    for span in moved(access) {
        let at = out.len();
        out.resize(at + span.len, 0);
        let start = span.address.max(address);
        let end = span.address.saturating_add(span.len as u64).min(limit);
        if start < end {
            let row = &mut out[at + (start - span.address) as usize..][..(end - start) as usize];
            memory.read_into((start - address) as usize, row);
        }
    }
}
