//! Translates the IR's operations: operands, masks and results, one host vector at a time.

use super::definedness::OpLanes;
use super::file::Cells;
use super::float::Floats;
use super::integer;
use super::math_macro::find_early_outs;
use super::state::State;
use crate::isa::Type;
use crate::machine::analysis::{OpUse, ResultUse};
use crate::machine::bits::lanes_in;
use crate::machine::ir::{Computation, Input, Op, OpKind, Opcode, RegionAccess};
use crate::machine::jit::graph::Integer::*;
use crate::machine::jit::graph::Width::*;
use crate::machine::jit::graph::{Graph, Id, Primitive, Value, Width};
use crate::machine::registers::{ADDRESS, CONTROL, GENERAL_END};
use crate::machine::semantics::get_kernel;

impl State {
    /// Appends `op`, unless the back end declines it.
    pub fn translate_op(
        &mut self,
        op: &Op,
        OpUse { result_use, needed_lanes, needed_bits }: OpUse,
    ) -> Option<()> {
        if result_use == ResultUse::Unused {
            return Some(());
        }
        if usize::from(op.output.offset) == CONTROL {
            self.assume_control();
        }
        let opcode = op.get_computation().map(|computation| computation.opcode);
        let mut written = self.get_executing_lanes(&op.mask);
        let lanes = self.graph.get_possible_bits(written) as u32;
        let needed = self.graph.dword_immediate(And, written, needed_lanes);
        if result_use == ResultUse::EnabledLanes {
            written = self.graph.constant(lanes);
        }
        let predicate = self.get_predicate(&op.mask);
        if opcode != Some(Opcode::Select) {
            written = self.graph.dword(And, written, predicate);
        }

        self.check_op(op, OpLanes { needed, predicate, written }, needed_bits)?;

        // Every lane is read before any is written.
        let mut results = arrayvec::ArrayVec::<_, 4>::new();
        for (first, lanes) in self.split_lanes(lanes) {
            let result = match op.kind {
                OpKind::Lanewise(computation) if computation.opcode.is_math_macro() => {
                    let (width, inputs) = self.read_inputs(op, computation, (first, lanes))?;
                    let enabled = self.get_enabled_lanes(&op.mask);
                    self.translate_math_macro(computation, width, inputs, enabled, (first, lanes))?
                }
                OpKind::Lanewise(computation) => {
                    self.compute(op, computation, (first, lanes), predicate)?
                }
                OpKind::Gather(access) => {
                    let offsets = self.get_region_offsets(&access, (first, lanes));
                    self.gather(&access, offsets, (first, lanes))?
                }
                OpKind::Scatter(_) => return None,
            };
            results.push((first, lanes, result));
        }
        let (offset, stride, size) =
            (op.output.offset.into(), op.output.stride.into(), op.output.size.into());
        if opcode == Some(Opcode::Test) {
            let mut flags = Graph::ZERO;
            for (first, _, result) in results {
                let mask = self.graph.get_low_half(result);
                let bits = self.graph.get_lane_bits(mask);
                let bits = self.graph.dword_immediate(ShiftLeft, bits, first as u32);
                flags = self.graph.dword(Or, flags, bits);
            }
            self.write_flags(offset, flags, written);
            return Some(());
        }
        for (first, lanes, result) in results {
            self.write_masked(
                Cells { offset: offset + first * stride, stride, lanes },
                size,
                result,
                written,
                first,
            );
        }
        Some(())
    }

    /// The width of the lanes of `op`, and its inputs.
    fn read_inputs(
        &mut self,
        op: &Op,
        computation: Computation,
        chunk: (usize, u32),
    ) -> Option<(Width, [Value; 3])> {
        let kernel = get_kernel(computation)?;
        let (width, mut inputs) =
            (if kernel.lane_bytes == 8 { Qword } else { Dword }, [Value::Scalar(Graph::ZERO); 3]);
        for (value, input) in inputs.iter_mut().zip(&op.inputs).take(kernel.inputs) {
            *value = self.read_input(input, width, chunk);
        }
        Some((width, inputs))
    }

    fn compute(
        &mut self,
        op: &Op,
        computation: Computation,
        chunk: (usize, u32),
        predicate: Id,
    ) -> Option<Value> {
        let (Computation { opcode, ty, parameter }, kernel) =
            (computation, get_kernel(computation)?);
        let ((width, inputs), input_count) =
            (self.read_inputs(op, computation, chunk)?, kernel.inputs);
        let [a, b, _] = inputs;
        let mode = if kernel.traits.reads_mode { Some(self.get_mode()?) } else { None };
        let floats = mode.map(|mode| Floats {
            graph: &mut self.graph,
            mode,
            width: if ty == Type::Df { Qword } else { Dword },
        });
        let mask = match (opcode, floats) {
            (Opcode::Compare | Opcode::Test, Some(mut floats)) => {
                floats.compare(parameter, a, b)?
            }
            (Opcode::IsQuotientSpecial | Opcode::IsRootSpecial, Some(mut floats)) => {
                find_early_outs(&mut floats, opcode, &inputs[..input_count])?
            }
            (Opcode::Convert(from), Some(mut floats)) => {
                return floats.convert(from, computation, inputs);
            }
            (_, Some(mut floats)) => return floats.translate(opcode, &inputs[..input_count]),
            (Opcode::Compare | Opcode::Test, None) => {
                integer::compare(&mut self.graph, parameter, width, ty.is_signed(), a, b)
            }
            (Opcode::Select, None) => {
                let mask = self.get_lane_mask(predicate, chunk);
                return Some(self.graph.select_value(width, mask, a, b));
            }
            _ => return integer::translate(&mut self.graph, computation, width, inputs),
        };
        let high = if width == Qword && op.output.size == 8 { mask } else { Graph::ZERO };
        Some(self.graph.join_halves(mask, high))
    }

    /// `(cell & and_mask ^ xor_mask) - bias`, in the form of an extension where it is one.
    fn read_input(&mut self, input: &Input, width: Width, (first, lanes): (usize, u32)) -> Value {
        let [and_mask, xor_mask, bias] =
            [input.and_mask, input.xor_mask, input.bias].map(|bits| bits & width.all_ones());
        let size = usize::from(input.size).min(width.bits() as usize / 8);
        if size == 0 {
            return self.graph.constant_value(xor_mask.wrapping_sub(bias) & width.all_ones());
        }
        let cell = |lane| input.get_cell(first + lane).start;
        let cells = self.file.read(&mut self.graph, &cell, lanes, u8::MAX >> (8 - size));
        let graph = &mut self.graph;
        let apply = |graph: &mut Graph, operation, width, value, bits| {
            let bits = graph.constant_value(bits);
            graph.compute(operation, width, value, bits)
        };
        let cell_width = if size == 8 { Qword } else { Dword };
        let cells = apply(graph, And, cell_width, cells, and_mask);
        let sign = 1 << (8 * size - 1);
        let is_negated = ![0, sign].contains(&xor_mask);
        let extension = if is_negated { !xor_mask & width.all_ones() } else { xor_mask };
        if xor_mask != bias || ![0, sign].contains(&extension) {
            let flipped = apply(graph, Xor, width, cells, xor_mask);
            return apply(graph, Subtract, width, flipped, bias);
        }
        let mut value = cells;
        if extension != 0 && sign != width.sign_bit() {
            let mut low = graph.get_low_half(cells);
            if graph.get_possible_bits(low) & sign != 0 {
                let unused_bits = 32 - 8 * size as u32;
                let top = graph.dword_immediate(ShiftLeft, low, unused_bits);
                low = graph.dword_immediate(ShiftRightSigned, top, unused_bits);
            }
            value = if width == Qword { graph.sign_extend(low) } else { graph.zero_extend(low) };
        }
        if is_negated {
            graph.compute(Subtract, width, Value::Scalar(Graph::ZERO), value)
        } else {
            value
        }
    }

    /// Where the elements of a region are, if `a0` gives that.
    pub fn get_region_offsets(
        &mut self,
        access: &RegionAccess,
        (first, lanes): (usize, u32),
    ) -> Option<Id> {
        access.address_word?;
        let cell = |lane| access.get_direct_offset(first + lane);
        let address = |lane| access.get_address_offset(first + lane).unwrap_or(ADDRESS);
        let addresses = self.file.read(&mut self.graph, &address, lanes, 0b11);
        let addresses = self.graph.get_low_half(addresses);
        let first_cell = cell(lanes.trailing_zeros() as usize);
        let distances = match lanes_in(lanes).all(|lane| cell(lane) == first_cell) {
            true => self.graph.constant(first_cell as u32),
            false => self.graph.vector_constant(|lane| cell(lane) as u32),
        };
        let offsets = self.graph.dword(Add, addresses, distances);
        Some(self.graph.dword_immediate(And, offsets, GENERAL_END as u32 - 1))
    }

    /// The elements of an irregular region.
    pub fn gather(
        &mut self,
        access: &RegionAccess,
        offsets: Option<Id>,
        (first, lanes): (usize, u32),
    ) -> Option<Value> {
        let (size, base) = (usize::from(access.size), self.file.base);
        let Some(offsets) = offsets else {
            let cell = |lane| access.get_direct_offset(first + lane);
            return Some(self.file.read(&mut self.graph, &cell, lanes, u8::MAX >> (8 - size)));
        };
        // Only memory can be indexed, so it must be current.
        if !self.file.is_unchanged(0..GENERAL_END + 8) {
            return None;
        }
        let mut load = |offset| {
            if self.graph.is_vector(offsets) {
                let every_lane = self.graph.vector_constant(|_| u32::MAX);
                self.graph.add(Primitive::Gather { offset, scale: 1 }, &[base, offsets, every_lane])
            } else {
                let address = self.graph.add(Primitive::Integer(Add, Qword), &[offsets, base]);
                self.graph.load(address, offset, 4)
            }
        };
        let (low, high) = (load(0), if size == 8 { load(4) } else { Graph::ZERO });
        Some(self.graph.join_halves(low, high))
    }
}
