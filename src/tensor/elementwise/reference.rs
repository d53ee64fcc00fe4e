//! Evaluates a formula on the host, in interval arithmetic.
//!
//! An operation that rounds correctly has one right result. A transcendental function may err by
//! the ulps that OpenCL allows, and later operations propagate that interval.

use super::expression::{Function, Node, Operator, pop_operands};
use crate::data::Element;

/// The values that a correct kernel may give. If both bounds are NaN, that is NaN.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Any value, NaN included.
    const UNBOUNDED: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    fn exact(value: f64) -> Self {
        Self { low: value, high: value }
    }

    fn enclose<const N: usize>(values: [f64; N]) -> Self {
        match values.iter().filter(|value| value.is_nan()).count() {
            0 => Self {
                low: values.into_iter().fold(f64::INFINITY, f64::min),
                high: values.into_iter().fold(f64::NEG_INFINITY, f64::max),
            },
            nan_count if nan_count == N => Self::exact(f64::NAN),
            _ => Self::UNBOUNDED,
        }
    }

    fn is_exact(self) -> bool {
        self.low.to_bits() == self.high.to_bits()
    }

    fn is_unbounded(self) -> bool {
        (self.low, self.high) == (Self::UNBOUNDED.low, Self::UNBOUNDED.high)
    }

    fn spans(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn contains(self, value: f64) -> bool {
        self.spans(value) || value.is_nan() && (self.low.is_nan() || self.is_unbounded())
    }
}

/// Evaluates one formula for one element at a time.
pub(super) struct Evaluator<'a> {
    nodes: &'a [Node<usize>],
    stored_type: Element,
    /// The type of intermediate results: f32, f64 or i32.
    arithmetic_type: Element,
    stack: Vec<Interval>,
}

impl<'a> Evaluator<'a> {
    pub fn new(nodes: &'a [Node<usize>], stored_type: Element) -> Self {
        let arithmetic_type = if stored_type.size() == 2 { Element::F32 } else { stored_type };
        Self { nodes, stored_type, arithmetic_type, stack: Vec::new() }
    }

    /// The result for one element of each input, rounded to the stored type.
    pub fn evaluate(&mut self, inputs: &[f64]) -> Interval {
        for node in self.nodes {
            let result = match *node {
                Node::Constant(value) => Interval::exact(self.arithmetic_type.round(value)),
                Node::Tensor(index) => Interval::exact(inputs[index]),
                Node::Unary(function) => {
                    let [operand] = pop_operands(&mut self.stack);
                    self.apply_function(function, operand)
                }
                Node::Binary(operator) => {
                    let [left, right] = pop_operands(&mut self.stack);
                    self.apply_operator(operator, left, right)
                }
                Node::Select => match pop_operands(&mut self.stack) {
                    [condition, chosen, _] if !condition.spans(0.0) => chosen,
                    [condition, _, other] if condition.low == condition.high => other,
                    [_, x, y] => Interval::enclose([x.low, x.high, y.low, y.high]),
                },
            };
            self.stack.push(result);
        }
        let [Interval { low, high }] = pop_operands(&mut self.stack);
        Interval { low: self.stored_type.round(low), high: self.stored_type.round(high) }
    }

    /// Away from the cases handled first, each operator is monotonic in each operand.
    fn apply_operator(&self, operator: Operator, x: Interval, y: Interval) -> Interval {
        let apply = |x, y| self.apply_exactly(operator, x, y);
        match operator {
            _ if x.is_exact() && y.is_exact() => Interval::exact(apply(x.low, y.low)),
            _ if x.is_unbounded() || y.is_unbounded() => Interval::UNBOUNDED,
            Operator::Divide if y.spans(0.0) && !y.is_exact() => Interval::UNBOUNDED,
            Operator::Equal | Operator::NotEqual if x.spans(y.low) || y.spans(x.low) => {
                Interval { low: 0.0, high: 1.0 }
            }
            _ => Interval::enclose(
                [(x.low, y.low), (x.low, y.high), (x.high, y.low), (x.high, y.high)]
                    .map(|(x, y)| apply(x, y)),
            ),
        }
    }

    fn apply_exactly(&self, operator: Operator, x: f64, y: f64) -> f64 {
        let is_integer = self.arithmetic_type == Element::I32;
        self.arithmetic_type.round(match operator {
            Operator::Add => x + y,
            Operator::Subtract => x - y,
            Operator::Multiply if is_integer => (x as i32).wrapping_mul(y as i32).into(),
            Operator::Multiply => x * y,
            Operator::Divide if is_integer && y == 0.0 => 0.0,
            Operator::Divide => x / y,
            Operator::Min => x.min(y),
            Operator::Max => x.max(y),
            Operator::Less => (x < y).into(),
            Operator::LessEqual => (x <= y).into(),
            Operator::Equal => (x == y).into(),
            Operator::NotEqual => (x != y).into(),
            Operator::Greater => (x > y).into(),
            Operator::GreaterEqual => (x >= y).into(),
        })
    }

    /// Every function but `abs` is nondecreasing.
    fn apply_function(&self, function: Function, x: Interval) -> Interval {
        // The error bounds are those of the OpenCL C specification, in ulps.
        let (apply, max_ulps): (fn(f64) -> f64, f64) = match function {
            _ if x.is_unbounded() => return x,
            Function::Abs if x.spans(0.0) => {
                return Interval::enclose([0.0, -x.low, x.high].map(f64::abs));
            }
            Function::Abs => (f64::abs, 0.0),
            Function::Relu => (|x| if x < 0.0 { 0.0 } else { x }, 0.0),
            Function::Sqrt => (f64::sqrt, 0.0),
            Function::Floor => (f64::floor, 0.0),
            Function::Ceil => (f64::ceil, 0.0),
            Function::Exp => (libm::exp, 3.0),
            Function::Log => (libm::log, 3.0),
            Function::Tanh => (libm::tanh, 5.0),
            Function::Erf => (libm::erf, 16.0),
        };
        let (epsilon, min_normal) = match self.arithmetic_type {
            Element::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
            _ => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        };
        let compute_bound = |x, direction: f64| {
            let value = apply(x);
            // One more ulp is for the error of the host's function.
            let error = (max_ulps + 1.0) * epsilon * value.abs() + min_normal;
            let is_exact = max_ulps == 0.0 || value.is_infinite();
            self.arithmetic_type.round(if is_exact { value } else { value + direction * error })
        };
        Interval::enclose([compute_bound(x.low, -1.0), compute_bound(x.high, 1.0)])
    }
}
