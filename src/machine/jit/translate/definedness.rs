//! The check of definedness in generated code. One guard holds every input of a segment to be
//! defined, so its results are too. Only the interpreter propagates and reports undefined bits.

use std::mem::offset_of;
use std::ops::Range;

use super::file::Cells;
use super::state::State;
use crate::arch::REGISTER_BYTES;
use crate::machine::analysis::is_input_byte_used;
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Addresses, Effect, ExecutionMask, Op, OpKind, Opcode, Untyped};
use crate::machine::jit::frame::Frame;
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Value};
use crate::machine::registers::ENABLED;
use crate::machine::semantics::get_kernel;

const DEFINED: Value = Value::Scalar(Graph::ZERO);

/// The lanes of an operation, as scalars that are computed before it writes anything.
#[derive(Clone, Copy)]
pub struct OpLanes {
    /// Those that execute and whose result is needed.
    pub needed: Id,
    pub predicate: Id,
    pub written: Id,
}

impl State {
    pub fn load_shadow_address(graph: &mut Graph) -> Id {
        graph.load(Graph::FRAME, offset_of!(Frame, shadow), 8)
    }

    /// Runs `translate` with the shadow in place of the registers, if definedness is checked.
    fn with_shadow<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let registers = std::mem::replace(&mut self.file, self.shadow.take()?);
        let result = translate(self);
        self.shadow = Some(std::mem::replace(&mut self.file, registers));
        Some(result)
    }

    /// Has the guard fail if the scalar or vector `bits` is not zero.
    pub fn require_zero(&mut self, bits: Id) {
        let bits = self.graph.strip_broadcast(bits, Dword);
        if bits != Graph::ZERO {
            self.undefined_bits.insert(bits);
        }
    }

    /// The last guard of the segment.
    pub fn guard_definedness(&mut self) {
        let bits = std::mem::take(&mut self.undefined_bits);
        let (vectors, scalars): (Vec<_>, _) =
            bits.into_iter().partition(|&id| self.graph.is_vector(id));
        for (ids, width) in [(scalars, Qword), (vectors, Dword)] {
            let any = ids.into_iter().reduce(|any, id| self.graph.integer(Or, width, any, id));
            self.add_guard(Primitive::ExitIfNonzero(self.interpret), &[any.unwrap_or(Graph::ZERO)]);
        }
    }

    /// Requires the shadow's cells to be clear in the scalar `lanes`. `bytes` selects part of each.
    fn require_cells(&mut self, cell: &dyn Fn(usize) -> usize, bytes: u8, lanes: Id) {
        for (first, chunk) in self.split_lanes(self.graph.get_possible_bits(lanes) as u32) {
            let value = self.file.read(&mut self.graph, &|lane| cell(first + lane), chunk, bytes);
            self.require_value(value, bytes, lanes, first);
        }
    }

    fn require_value(&mut self, value: Value, bytes: u8, lanes: Id, first: usize) {
        let mask = match value {
            Value::Scalar(_) => self.graph.constant(u32::MAX),
            _ => self.graph.get_lane_mask(lanes, first as i32),
        };
        if let (Value::Qwords(qwords), Some(0xffff_ffff)) = (value, self.graph.get_constant(mask)) {
            return qwords.into_iter().for_each(|vector| self.require_zero(vector));
        }
        let halves = [self.graph.get_low_half(value), self.graph.get_high_half(value)];
        for (half, bytes) in halves.into_iter().zip([bytes & 15, bytes >> 4]) {
            let selected = lanes_in(bytes).fold(0, |bits, byte| bits | 0xff << (8 * byte));
            let bits = self.graph.dword_immediate(And, half, selected);
            let bits = self.graph.dword(And, bits, mask);
            self.require_zero(bits);
        }
    }

    /// Requires the predicate of `mask` to be defined in the scalar `lanes`.
    pub fn require_predicate(&mut self, mask: &ExecutionMask, lanes: Id) {
        if mask.is_predicated() {
            self.require_bits(mask.flags.into(), if mask.all >> 16 == 0 { 2 } else { 4 }, lanes);
        }
    }

    /// Requires the scalar `bits` of the `size` bytes at `offset` to be defined.
    fn require_bits(&mut self, offset: usize, size: usize, bits: Id) {
        self.with_shadow(|state| {
            let undefined = state.file.read_scalar(&mut state.graph, offset, size);
            let undefined = state.graph.dword(And, undefined, bits);
            state.require_zero(undefined);
        });
    }

    /// Requires the inputs of `op` to be defined, and defines its result, unless the back end declines that.
    pub fn check_op(
        &mut self,
        op: &Op,
        lanes: OpLanes,
        needed_bits: Option<[u32; 2]>,
    ) -> Option<()> {
        if self.shadow.is_none() {
            return Some(());
        }
        self.require_predicate(&op.mask, lanes.needed);
        let enabled = self.graph.dword(And, lanes.needed, lanes.predicate);
        let opcode = op.get_computation().map(|computation| computation.opcode);
        match op.kind {
            _ if let Some([needed, unconditional]) = needed_bits => {
                let lanes = self.get_executing_lanes(&ExecutionMask {
                    enabled: ENABLED as u16,
                    ..ExecutionMask::always(32)
                });
                let lanes = self.graph.dword_immediate(Or, lanes, unconditional);
                let bits = self.graph.dword_immediate(And, lanes, needed);
                for input in op.inputs.iter().filter(|input| input.size != 0) {
                    self.require_bits(input.offset.into(), op.output.size.into(), bits);
                }
            }
            OpKind::Lanewise(computation) => {
                let unchosen = self.graph.dword(Xor, lanes.needed, enabled);
                let kernel = get_kernel(computation)?;
                for (nth, input) in op.inputs.iter().enumerate().take(kernel.inputs) {
                    let is_unchosen = opcode == Some(Opcode::Select) && nth == 1;
                    let used = (0..input.size.into())
                        .filter(|&byte| is_input_byte_used(op, kernel, nth, byte));
                    let bytes = used.fold(0, |bytes, byte| bytes | 1 << byte);
                    let lanes = if is_unchosen { unchosen } else { enabled };
                    let cell = |lane| input.get_cell(lane).start;
                    if bytes != 0 {
                        self.with_shadow(|state| state.require_cells(&cell, bytes, lanes));
                    }
                }
            }
            OpKind::Gather(access) => {
                if access.address_word.is_some() {
                    let cell = |lane| access.get_address_offset(lane).unwrap_or(0);
                    self.with_shadow(|state| state.require_cells(&cell, 0b11, enabled));
                }
                for chunk in self.split_lanes(self.graph.get_possible_bits(enabled) as u32) {
                    let offsets = self.get_region_offsets(&access, chunk);
                    self.with_shadow(|state| {
                        let value = state.gather(&access, offsets, chunk)?;
                        state.require_value(value, u8::MAX >> (8 - access.size), enabled, chunk.0);
                        Some(())
                    })??;
                }
            }
            OpKind::Scatter(_) => return None,
        }
        let (offset, stride) = (op.output.offset.into(), op.output.stride.into());
        self.with_shadow(|state| match opcode {
            Some(Opcode::Test) => state.write_flags(offset, Graph::ZERO, lanes.written),
            _ => state.define_cells((offset, stride), op.output.size.into(), lanes.written),
        })
    }

    fn define_cells(&mut self, (offset, stride): (usize, usize), size: usize, written: Id) {
        for (first, lanes) in self.split_lanes(self.graph.get_possible_bits(written) as u32) {
            let cells = Cells { offset: offset + first * stride, stride, lanes };
            self.write_masked(cells, size, DEFINED, written, first);
        }
    }

    /// Defines the register that a fence writes.
    pub fn define_register(&mut self, offset: usize) {
        let lanes = self.graph.constant(u32::MAX >> (32 - REGISTER_BYTES / 4));
        self.with_shadow(|state| state.define_cells((offset, 4), 4, lanes));
    }

    /// Requires the addresses and data of the scalar `lanes` to be defined, and defines the response
    /// in the lanes that are `written`.
    pub fn check_message(&mut self, message: &Untyped, lanes: Id, written: Id) {
        self.with_shadow(|state| {
            let bytes = |size: usize| u8::MAX >> (8 - size);
            // A block has one address, and its elements take the place of lanes.
            let rows: Vec<_> = if message.is_block {
                let count = message.components.count_ones() as usize;
                let get_row = |first: usize| {
                    let elements = state.graph.constant(u32::MAX >> (32 - (count - first).min(32)));
                    (first * message.stride, message.stride, [elements; 2])
                };
                (0..count).step_by(32).map(get_row).collect()
            } else {
                message
                    .get_elements(0)
                    .map(|(_, cell)| (cell, message.cell, [lanes, written]))
                    .collect()
            };
            if let Addresses::PerLane(offset) = message.addresses {
                let lanes = if message.is_block { state.graph.constant(1u32) } else { lanes };
                let size = message.address_bytes;
                state.require_cells(&|lane| offset + lane * size, bytes(size), lanes);
            }
            let has_data = match message.effect {
                Effect::Atomic(atomic) => atomic.operands() > 0,
                effect => effect == Effect::Store,
            };
            for (row, stride, [lanes, written]) in rows {
                if has_data {
                    let cell = |lane| message.data + row + lane * stride;
                    state.require_cells(&cell, bytes(message.size), lanes);
                }
                if let Some(response) = message.response {
                    state.define_cells((response + row, stride), message.cell, written);
                }
            }
        });
    }

    /// Requires the shadow of on-chip memory to be clear in `bytes` from the host address `base`.
    pub fn require_memory(&mut self, base: Id, bytes: Range<i32>) {
        for (offset, size) in split_into_moves(bytes, self.graph.vector_bytes()) {
            let bits = match size {
                ..=8 => self.graph.load(base, offset, size),
                _ => self.graph.load_cells(base, offset, 4),
            };
            self.require_zero(bits);
        }
    }

    /// The stores that clear those bytes.
    pub fn define_memory(&mut self, base: Id, bytes: Range<i32>, stores: &mut Vec<Id>) {
        for (offset, size) in split_into_moves(bytes, self.graph.vector_bytes()) {
            let zero =
                if size <= 8 { Graph::ZERO } else { self.graph.broadcast(Graph::ZERO, Qword) };
            let store = Primitive::Store { offset, bytes: size as u8 };
            stores.push(self.graph.add_effect(store, &[base, zero]));
        }
    }
}

/// The offset and size of each vector or scalar that covers `bytes`. The last two may overlap.
fn split_into_moves(bytes: Range<i32>, vector_bytes: usize) -> impl Iterator<Item = (i32, usize)> {
    let size = [vector_bytes, 8, 4, 2].into_iter().find(|&size| size <= bytes.len()).unwrap_or(1);
    let last = bytes.end - size as i32;
    bytes.step_by(size).map(move |offset| (offset.min(last), size))
}
