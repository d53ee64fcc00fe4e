//! Finds the host memory of a guest address. Generated code knows no allocation: it trusts only the
//! TLB entries that the run loop has filled, and leaves every other access to the interpreter.

use std::mem::offset_of;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::state::State;
use crate::machine::ir::{LOCAL_TAG, Space, Surface};
use crate::machine::jit::frame::{Exit, FLAT_ENTRIES, Frame, SURFACE_ENTRIES, TlbEntry, Workspace};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::{Graph, Id, Primitive};
use crate::machine::local_arguments::{TAG_COUNT, TAG_SHIFT};

/// The fields of a TLB entry, and the exit for an address outside it.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Id,
    pub len: Id,
    pub host_address: Id,
    /// What the log gives as the address of the first byte.
    pub guest_address: Id,
    pub shadow_address: Id,
    pub miss: Exit,
}

/// Hands out TLB entries in turn. Messages that share one only miss more often.
#[derive(Default)]
pub struct EntryAllocator([AtomicUsize; 2]);

impl State {
    /// The window of `space` that should hold `address`. A miss leaves through `miss`, or through
    /// `interpret` for on-chip memory, whose window is always there.
    pub fn look_up(
        &mut self,
        (space, flat_tag): (Space, u64),
        address: Id,
        entries: &EntryAllocator,
        [miss, interpret]: [Exit; 2],
    ) -> Window {
        let load_entry = |graph: &mut Graph, base, entry: usize, miss| {
            let fields = [
                offset_of!(TlbEntry, start),
                offset_of!(TlbEntry, len),
                offset_of!(TlbEntry, host_address),
                offset_of!(TlbEntry, tag),
                offset_of!(TlbEntry, guest_address),
                offset_of!(TlbEntry, shadow_address),
            ];
            let [start, len, host_address, tag, guest_address, shadow_address] =
                fields.map(|field| graph.load(base, entry + field, 8));
            (Window { start, len, host_address, guest_address, shadow_address, miss }, tag)
        };
        let surface = space.get_surface().map(|surface| match surface {
            Surface::Constant(value) => self.graph.constant(value),
            Surface::Register { offset, shift } => {
                let value = self.file.read_scalar(&mut self.graph, offset, 4);
                self.graph.dword_immediate(ShiftRight, value, shift.into())
            }
        });
        if space == Space::Local {
            if !self.has_local_tags {
                let (window, _) =
                    load_entry(&mut self.graph, Graph::FRAME, offset_of!(Frame, local), interpret);
                let start = self.graph.qword_immediate(And, address, LOCAL_TAG);
                return Window { start, guest_address: Graph::ZERO, ..window };
            }
            let (graph, scale) = (&mut self.graph, size_of::<TlbEntry>().ilog2());
            let distance = graph.qword_immediate(ShiftRight, address, (TAG_SHIFT - scale).into());
            let distance = graph.qword_immediate(And, distance, (TAG_COUNT as u64 - 1) << scale);
            let base = graph.qword(Add, distance, Graph::FRAME);
            let (window, _) = load_entry(graph, base, offset_of!(Frame, local), interpret);
            let ignored = graph.qword_immediate(And, address, LOCAL_TAG);
            return Window { start: graph.qword(Or, window.start, ignored), ..window };
        } else if space.is_on_chip() {
            let (window, tag) =
                load_entry(&mut self.graph, Graph::FRAME, offset_of!(Frame, scratch), interpret);
            if let Some(surface) = surface {
                let state = self.graph.dword_immediate(And, surface, !63);
                self.add_guard(Primitive::ExitIfDifferent(interpret), &[state, tag]);
            }
            return Window { start: Graph::ZERO, ..window };
        }
        let next = entries.0[usize::from(surface.is_some())].fetch_add(1, Relaxed);
        let entry = if surface.is_some() {
            FLAT_ENTRIES + next % SURFACE_ENTRIES
        } else {
            next % FLAT_ENTRIES
        };
        let offset = offset_of!(Workspace, tlb) + entry * size_of::<TlbEntry>();
        let (window, tag) =
            load_entry(&mut self.graph, Graph::WORKSPACE, offset, miss.with_entry(entry));
        self.stage(offset_of!(Workspace, lookup_address), 8, address);
        if let Some(surface) = surface {
            // The upper half tells apart the kinds of surface, which count from different heaps, and
            // the kinds of access.
            let kind = if matches!(space, Space::Table(_)) { 1 } else { 2 };
            let expected = self.graph.qword_immediate(Or, surface, (flat_tag << 2 | kind) << 32);
            self.stage(offset_of!(Workspace, lookup_tag), 8, expected);
            self.add_guard(Primitive::ExitIfDifferent(window.miss), &[expected, tag]);
        } else if flat_tag != 0 {
            let expected = self.graph.constant(flat_tag);
            self.add_guard(Primitive::ExitIfDifferent(window.miss), &[tag, expected]);
        }
        window
    }
}
