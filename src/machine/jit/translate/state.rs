//! A segment under translation. Its guards all come before its stores, so a guard that fails leaves
//! the thread exactly as it was, and another version or the interpreter can start the segment again.

use std::collections::BTreeSet;

use super::file::{Cells, RegisterFile, Source};
use crate::machine::ir::ExecutionMask;
use crate::machine::jit::frame::Exit;
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Value};
use crate::machine::registers::{CONTROL, ENABLED, EVERY_LANE};
use crate::machine::semantics::Mode;

pub struct State {
    pub graph: Graph,
    pub file: RegisterFile,
    /// The effects that precede the commit, in order.
    pub guards: Vec<Id>,
    /// Where the thread goes if an assumption does not hold.
    pub next_version: Exit,
    /// Where it goes for what only the interpreter can do.
    pub interpret: Exit,
    /// The assumed values of `ce` and `cr0`, until they are first needed.
    pub execution_mask: Option<u32>,
    pub control: Option<u32>,
    /// The shadow of the registers, if definedness is checked, and the parts of shadows that must be clear.
    pub shadow: Option<RegisterFile>,
    pub undefined_bits: BTreeSet<Id>,
    /// The size and the classes of the segment's entries in the access log.
    pub logged_bytes: usize,
    pub logged_classes: u32,
    /// See [`Instrumentation`](crate::machine::jit::Instrumentation).
    pub has_local_tags: bool,
}

impl State {
    pub fn add_guard(&mut self, primitive: Primitive, arguments: &[Id]) {
        let is_same = |&guard: &Id| self.graph.get_node(guard) == (primitive, arguments);
        let always_passes = match primitive {
            Primitive::ExitIfNonzero(_) => arguments[0] == Graph::ZERO,
            Primitive::ExitIfDifferent(_) => arguments[0] == arguments[1],
            _ => false,
        };
        if !always_passes && !self.guards.iter().any(is_same) {
            self.guards.push(self.graph.add_effect(primitive, arguments));
        }
    }

    /// Appends a store to the workspace, which is no part of the thread's state.
    pub fn stage(&mut self, offset: usize, bytes: usize, value: Id) {
        self.add_store((Graph::WORKSPACE, offset), bytes, value);
    }

    /// Appends a store to the worker's own memory at an offset from a host address.
    pub fn add_store(&mut self, (base, offset): (Id, usize), bytes: usize, value: Id) {
        let store = Primitive::Store { offset: offset as i32, bytes: bytes as u8 };
        self.guards.push(self.graph.add_effect(store, &[base, value]));
    }

    /// The registers and their shadow.
    pub fn get_files(&mut self) -> impl Iterator<Item = &mut RegisterFile> {
        std::iter::once(&mut self.file).chain(&mut self.shadow)
    }

    /// Writes those of the 16 flags at `offset` whose bit in the scalar `written` is set.
    pub fn write_flags(&mut self, offset: usize, flags: Id, written: Id) {
        let old = self.file.read_scalar(&mut self.graph, offset, 2);
        let flags = self.graph.select_bits(Dword, written, flags, old);
        self.file.write_scalar(offset, 2, flags);
    }

    /// Guards that the dword at `offset` starts the segment as `expected`, and makes it a constant.
    fn assume(&mut self, offset: usize, expected: Option<u32>) {
        if let Some(expected) = expected.filter(|_| self.file.is_unchanged(offset..offset + 4)) {
            let (actual, expected) =
                (self.graph.load(Graph::FRAME, offset, 4), self.graph.constant(expected));
            self.add_guard(Primitive::ExitIfDifferent(self.next_version), &[actual, expected]);
            let origin = self.file.add_source(Source::Value(Value::Scalar(expected)));
            self.file.set_origins(offset, 4, origin);
        }
    }

    pub fn assume_control(&mut self) {
        let expected = self.control.take();
        self.assume(CONTROL, expected);
    }

    /// The floating-point mode, unless the segment has loaded it from a register.
    pub fn get_mode(&mut self) -> Option<Mode> {
        self.assume_control();
        let control = self.file.read_scalar(&mut self.graph, CONTROL, 4);
        self.graph.get_constant(control).map(|bits| Mode::new(bits as u32))
    }

    /// The lanes of `mask` that the execution mask enables.
    pub fn get_executing_lanes(&mut self, mask: &ExecutionMask) -> Id {
        if !mask.is_masked() {
            return self.graph.constant(mask.all);
        }
        let expected = self.execution_mask.take();
        self.assume(ENABLED, expected);
        let enabled = self.file.read_scalar(&mut self.graph, ENABLED, 4);
        let shifted = self.graph.dword_immediate(ShiftRight, enabled, mask.channel.into());
        self.graph.dword_immediate(And, shifted, mask.all)
    }

    /// The lanes of `mask` whose predicate holds.
    pub fn get_predicate(&mut self, mask: &ExecutionMask) -> Id {
        if usize::from(mask.flags) == EVERY_LANE {
            return self.graph.constant(mask.all);
        }
        let size = if mask.all >> 16 == 0 { 2 } else { 4 };
        let flags = self.file.read_scalar(&mut self.graph, mask.flags.into(), size);
        let flags = self.graph.dword_immediate(And, flags, mask.all);
        self.graph.dword_immediate(Xor, flags, mask.invert & mask.all)
    }

    pub fn get_enabled_lanes(&mut self, mask: &ExecutionMask) -> Id {
        let (executing, predicate) = (self.get_executing_lanes(mask), self.get_predicate(mask));
        self.graph.dword(And, executing, predicate)
    }

    /// Writes those of `cells` whose bit in the scalar `written` is set, counting from bit `first`.
    pub fn write_masked(
        &mut self,
        mut cells: Cells,
        size: usize,
        mut value: Value,
        written: Id,
        first: usize,
    ) {
        if let Some(written) = self.graph.get_constant(written) {
            cells.lanes &= (written >> first) as u32;
        } else {
            let cell = |lane| cells.offset + lane * cells.stride;
            let old = self.file.read(&mut self.graph, &cell, cells.lanes, u8::MAX >> (8 - size));
            let mask = self.get_lane_mask(written, (first, cells.lanes));
            value =
                self.graph.select_value(if size == 8 { Qword } else { Dword }, mask, value, old);
        }
        self.file.write(cells, size, value);
    }

    /// The mask of the scalar `bits` for some lanes of one host vector: a scalar for a single lane.
    pub fn get_lane_mask(&mut self, bits: Id, (first, lanes): (usize, u32)) -> Id {
        if !lanes.is_power_of_two() {
            return self.graph.get_lane_mask(bits, first as i32);
        }
        let bit = self.graph.dword_immediate(And, bits, lanes << first);
        let is_clear = self.graph.dword(Equal, bit, Graph::ZERO);
        self.graph.not(is_clear)
    }

    /// For each host vector that has any of `lanes`: its first lane, and its own bits of `lanes`.
    pub fn split_lanes(&self, lanes: u32) -> impl Iterator<Item = (usize, u32)> + use<> {
        let all = self.graph.all_lanes();
        let chunks = (0..32).step_by(self.graph.lane_count);
        chunks.map(move |first| (first, lanes >> first & all)).filter(|chunk| chunk.1 != 0)
    }
}
