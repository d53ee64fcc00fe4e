//! How tags pass through arithmetic and `dpas`.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::tags::{
    History, Origin, RegisterTags, Step, StepKind, Tag, find_candidates, list_candidates,
};
use crate::debug::matrix::{DPAS_COLUMNS, get_b_offset};
use crate::isa::Dpas;
use crate::machine::dpas::footprint;
use crate::machine::{Operand, OperationClass, OperationView, lanes_in};
use crate::value_type::read_bits;
use crate::{Number, ValueType};

/// An operand of a float instruction, and the tag of its top byte.
type Input = (Number, Tag);

/// One instruction of one thread, whose new tags are collected before any is written.
pub struct Propagation<'a> {
    pub origin: Origin,
    pub tags: &'a RegisterTags,
    pub history: &'a mut History,
    /// Each is a register offset and its new tag.
    pub updates: &'a mut Vec<(usize, Tag)>,
}

fn is_nan(input: &&Input) -> bool {
    input.0.to_f64().is_nan()
}

fn is_infinite(input: &&Input) -> bool {
    input.0.to_f64().is_infinite()
}

impl Propagation<'_> {
    pub fn trace_operation(&mut self, view: &OperationView) {
        let class = view.get_class();
        for lane in lanes_in(view.get_lanes()) {
            let output = view.get_output(lane);
            if find_candidates(output.bits) == 0 {
                continue;
            }
            match class {
                OperationClass::Bits => self.trace_bits(&output, view, lane),
                OperationClass::Numeric { input, output: result_type } => {
                    let [input_type, result_type] =
                        [input, result_type].map(ValueType::from_operand);
                    let is_narrowing =
                        result_type.get_size() < input_type.get_size() || !input_type.is_float();
                    let tags = self.tags;
                    let list_inputs = || {
                        let read = |input: Operand| {
                            let top = input.bytes.clone().next_back();
                            (
                                input_type.decode(input.bits),
                                top.map_or(Tag::Bits(self.origin), |top| tags.get(top)),
                            )
                        };
                        view.list_inputs(lane).map(read).collect()
                    };
                    let inputs =
                        (!result_type.decode(output.bits).to_f64().is_finite()).then(list_inputs);
                    self.trace_result(output, result_type, inputs, is_narrowing);
                }
                _ => self.set_untraced(&output),
            }
        }
    }

    fn set_untraced(&mut self, output: &Operand) {
        let offsets = list_candidates(output.bits).map(|byte| output.bytes.start + byte);
        self.updates.extend(offsets.map(|offset| (offset, Tag::Bits(self.origin))));
    }

    /// Each candidate byte takes the tag of the input byte that it most resembles.
    fn trace_bits(&mut self, output: &Operand, view: &OperationView, lane: usize) {
        let get_byte = |bits: u64, index: usize| (bits >> (8 * index)) as u8 & 0x7f;
        let mut sources = ArrayVec::<_, 24>::new();
        for input in view.list_inputs(lane) {
            let indices = list_candidates(input.bits).filter(|&index| index < input.bytes.len());
            sources.extend(indices.map(|index| {
                (index, get_byte(input.bits, index), self.tags.get(input.bytes.start + index))
            }));
        }
        for index in list_candidates(output.bits) {
            let best = sources.iter().max_by_key(|&&(source_index, byte, tag)| {
                let is_traced = matches!(tag, Tag::Load(..) | Tag::Step(_));
                (
                    is_traced,
                    byte == get_byte(output.bits, index),
                    source_index == index,
                    source_index,
                )
            });
            self.updates.push((
                output.bytes.start + index,
                best.map_or(Tag::Bits(self.origin), |source| source.2),
            ));
        }
    }

    /// Tags a numeric result, which has `inputs` if it is not finite.
    fn trace_result(
        &mut self,
        output: Operand,
        result_type: ValueType,
        inputs: Option<ArrayVec<Input, 3>>,
        is_narrowing: bool,
    ) {
        self.set_untraced(&output);
        let Some(inputs) = inputs else { return };
        // Of several NaNs, that of the earliest step is followed.
        let get_age =
            |input: &&Input| if let Tag::Step(index) = input.1 { index } else { u32::MAX };
        let nan = inputs.iter().filter(is_nan).min_by_key(get_age);
        let infinity = inputs.iter().find(is_infinite);
        let known_step = nan.and_then(|nan| self.history.find_nan_step(nan.1));
        let is_nan_result = result_type.decode(output.bits).to_f64().is_nan();
        let step = match (nan, known_step, infinity) {
            // A conversion is a poor first use, so arithmetic replaces it.
            (_, Some(step), _)
                if step.kind == StepKind::NanOperand
                    && step.operands.len() < inputs.len().min(2) =>
            {
                Ok((StepKind::NanOperand, step.cause))
            }
            (Some(nan), Some(_), _) => Err(nan.1),
            (Some(nan), None, _) => Ok((StepKind::NanOperand, nan.1)),
            _ if is_nan_result => {
                Ok((StepKind::NanResult, infinity.map_or(Tag::Initial, |input| input.1)))
            }
            (.., Some(infinity)) => Err(infinity.1),
            _ if is_narrowing => Ok((StepKind::Overflow, Tag::Initial)),
            _ => Ok((StepKind::InfiniteResult, Tag::Initial)),
        };
        let tag = match step {
            Ok((kind, cause)) => {
                let operands = inputs.iter().map(|input| input.0).collect();
                self.history.add_step(Step {
                    origin: self.origin,
                    kind,
                    operands,
                    result_type,
                    cause,
                })
            }
            Err(inherited) => inherited,
        };
        self.updates.push((output.bytes.end - 1, tag));
    }

    /// `operands` are A, B, C and D. A result's inputs are its C and the product that best explains it.
    pub fn trace_dpas(&mut self, dpas: &Dpas, [a, b, c, d]: [&[u8]; 4]) {
        let (offsets, tags) = (footprint(dpas), self.tags);
        let [c_type, d_type] = [dpas.c.ty, dpas.destination.ty].map(ValueType::from_operand);
        let factor_types =
            ValueType::from_precision(dpas.a.ty).zip(ValueType::from_precision(dpas.b.ty));
        let read = |bytes: &[u8], register: &Range<usize>, offset: usize, ty: ValueType| {
            (ty.read(&bytes[offset..]), tags.get(register.start + offset + ty.get_size() - 1))
        };
        for (index, element) in d.chunks_exact(d_type.get_size()).enumerate() {
            let start = offsets.d.start + index * element.len();
            let output = Operand { bytes: start..start + element.len(), bits: read_bits(element) };
            if find_candidates(output.bits) == 0 {
                continue;
            }
            let list_inputs = || {
                let accumulator =
                    (!c.is_empty()).then(|| read(c, &offsets.c, index * c_type.get_size(), c_type));
                let factors = factor_types.and_then(|(a_type, b_type)| {
                    let step_count = a.len() / a_type.get_size() / usize::from(dpas.rows);
                    let products = (0..step_count).rev().map(|k| {
                        let in_a = (index / DPAS_COLUMNS * step_count + k) * a_type.get_size();
                        let in_b = get_b_offset(k, index % DPAS_COLUMNS, b_type.get_size());
                        [read(a, &offsets.a, in_a, a_type), read(b, &offsets.b, in_b, b_type)]
                    });
                    products
                        .max_by(|left, right| rank_product(left).total_cmp(&rank_product(right)))
                });
                accumulator.into_iter().chain(factors.into_iter().flatten()).collect()
            };
            let inputs = (!d_type.decode(output.bits).to_f64().is_finite()).then(list_inputs);
            self.trace_result(output, d_type, inputs, d_type.get_size() < 4);
        }
    }
}

/// A product with a NaN factor ranks highest, then one that is a NaN, and the others by magnitude.
fn rank_product(factors: &[Input; 2]) -> f64 {
    match (factors[0].0.to_f64() * factors[1].0.to_f64()).abs() {
        _ if factors.iter().any(|factor| is_nan(&factor)) => f64::INFINITY,
        product if product.is_nan() => f64::MAX,
        product => product.min(f64::MAX / 2.0),
    }
}
