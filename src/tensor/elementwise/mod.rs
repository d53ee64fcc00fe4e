//! Operations on each element of tensors whose axes have names.

mod expression;
mod launch;
mod parse;
mod program;
mod reference;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

pub use expression::Operator;

use self::expression::{Function, Node, TensorReference, format_expression};
use self::reference::Evaluator;
use super::view::Axis;
use super::{Comparison, Error, Mismatch, Tensor, View, invalid};
use crate::data::Element;

/// A formula of tensors and numbers. It is parsed from text:
///
/// - `exp(a - b) / (c * c + 1)`, `select(a > 0.5, b, c)` or `1.5`, on tensors of one shape;
/// - `D[c,w,h] = max(3 * C[w,h,c], A[w,h,c] + 2 * B[w])`, where letters name each tensor's axes.
///   An input is broadcast along the modes that it lacks.
#[derive(Clone, Debug, PartialEq)]
pub struct Elementwise {
    output: TensorReference,
    /// The expression, in postfix order.
    nodes: Vec<Node>,
}

/// A formula with its tensors resolved.
struct BoundFormula<'a> {
    /// The expression, whose tensors index `operands`.
    nodes: Vec<Node<usize>>,
    /// The name of each distinct reference, and its tensor with the axes of the output.
    operands: Vec<(String, Tensor<'a>)>,
}

impl Elementwise {
    /// The element types that formulas take. f16 and bf16 are computed in f32, and rounded once.
    pub const TYPES: [Element; 5] =
        [Element::F16, Element::Bf16, Element::F32, Element::F64, Element::I32];

    /// hipTensor's trinary form, D = `abc`(gamma * C, `ab`(alpha * A, beta * B)), given the
    /// scale and the modes of A, B and C, and the modes of D.
    pub fn trinary(
        [a, b, c]: [(f32, &str); 3],
        ab: Operator,
        abc: Operator,
        d: &str,
    ) -> Result<Self, Error> {
        let create_reference = |name: &str, modes: &str| TensorReference {
            name: name.into(),
            modes: Some(modes.into()),
        };
        let terms =
            [("C", c), ("A", a), ("B", b)].into_iter().flat_map(|(name, (scale, modes))| {
                let tensor = Node::Tensor(create_reference(name, modes));
                [tensor, Node::Constant(scale.into()), Node::Binary(Operator::Multiply)]
            });
        Self::new(create_reference("D", d), terms.chain([ab, abc].map(Node::Binary)).collect())
    }

    fn new(output: TensorReference, nodes: Vec<Node>) -> Result<Self, Error> {
        let formula = Self { output, nodes };
        let output_modes = formula.modes().unwrap_or("");
        for tensor in formula.list_references().chain([&formula.output]) {
            let modes = tensor.modes.as_deref().unwrap_or("");
            if let Some(mode) = modes.chars().find(|&mode| modes.find(mode) != modes.rfind(mode)) {
                return invalid(format!("mode {mode} is twice in {tensor}"));
            }
            if let Some(mode) = modes.chars().find(|&mode| !output_modes.contains(mode)) {
                return invalid(format!(
                    "{tensor} has mode {mode}, and the output {} does not",
                    formula.output
                ));
            }
        }
        Ok(formula)
    }

    /// Makes the input `name` a scalar with this value.
    pub fn with_scalar(mut self, name: &str, value: f64) -> Result<Self, Error> {
        let name = name.to_ascii_uppercase();
        if !self.inputs().contains(&name.as_str()) {
            let names = self.inputs().join(", ");
            return invalid(format!("scalar {name} is not one of the formula's inputs [{names}]"));
        }
        if !value.is_finite() {
            return invalid(format!("scalar {name} is {value}, but must be finite"));
        }
        for node in &mut self.nodes {
            match node {
                Node::Tensor(tensor) if tensor.name == name && tensor.modes.is_some() => {
                    return invalid(format!("{tensor} has modes, so it cannot be a scalar"));
                }
                Node::Tensor(tensor) if tensor.name == name => *node = Node::Constant(value),
                _ => {}
            }
        }
        Ok(self)
    }

    fn list_references(&self) -> impl Iterator<Item = &TensorReference> {
        (self.nodes.iter())
            .filter_map(|node| if let Node::Tensor(tensor) = node { Some(tensor) } else { None })
    }

    /// The names of its inputs, in capitals and in alphabetical order, as [`run`](Self::run) takes them.
    pub fn inputs(&self) -> Vec<&str> {
        let names = self.list_references().map(|tensor| tensor.name.as_str());
        BTreeSet::from_iter(names).into_iter().collect()
    }

    /// The name of its output, in capitals.
    pub fn output(&self) -> &str {
        &self.output.name
    }

    /// The letters of the output's axes, if the formula names them.
    pub fn modes(&self) -> Option<&str> {
        self.output.modes.as_deref()
    }

    /// The shape of each input, given the output's.
    pub fn input_shapes(&self, output: &[usize]) -> Result<Vec<Vec<usize>>, Error> {
        check_rank(&self.output, output, None)?;
        let mut tensors: Vec<_> = self.list_references().collect();
        tensors.sort_by_key(|tensor| &tensor.name);
        tensors.dedup_by_key(|tensor| &tensor.name);
        let get_shape = |tensor| {
            self.map_axes(tensor, output.len()).into_iter().map(|axis| output[axis]).collect()
        };
        Ok(tensors.into_iter().map(get_shape).collect())
    }

    /// The shape of the output, given those of all the inputs.
    pub fn output_shape(&self, inputs: &[Vec<usize>]) -> Result<Vec<usize>, Error> {
        let shapes = self.index_by_name(inputs)?;
        let rank = self.modes().map(|modes| modes.chars().count()).or(inputs.first().map(Vec::len));
        let mut shape = vec![None; rank.unwrap_or(1)];
        for tensor in self.list_references() {
            let input_shape = shapes[tensor.name.as_str()];
            check_rank(tensor, input_shape, Some(shape.len()))?;
            for (axis, &extent) in self.map_axes(tensor, shape.len()).into_iter().zip(input_shape) {
                shape[axis].get_or_insert(extent);
            }
        }
        let shape: Option<_> = shape.into_iter().collect();
        shape.map_or_else(
            || invalid(format!("the inputs do not give every extent of {}", self.output)),
            Ok,
        )
    }

    /// Compares the output with the host's result for the inputs, which must be as the kernel read
    /// them. The two must be equal, but for the error that OpenCL allows transcendental functions.
    pub fn compare(&self, inputs: &[Tensor<'_>], output: &Tensor<'_>) -> Result<Comparison, Error> {
        let BoundFormula { nodes, operands } = self.bind(inputs, output)?;
        let order = output.view.memory_order();
        let walk = |tensor: &Tensor<'_>| tensor.view.clone().permute(&order);
        let cursors = operands.iter().map(|(_, tensor)| Ok((tensor, walk(tensor)?.offsets())));
        let mut cursors = cursors.collect::<Result<Vec<_>, Error>>()?;
        let (mut evaluator, mut values) = (Evaluator::new(&nodes, output.view.element), Vec::new());

        let output_walk = walk(output)?;
        let mut comparison =
            Comparison { compared: output_walk.count() as u64, ..Comparison::default() };
        for (position, offset) in output_walk.offsets().enumerate() {
            values.clear();
            for (tensor, offsets) in &mut cursors {
                values.extend(offsets.next().map(|offset| tensor.read_number(offset)));
            }
            let (actual, interval) = (output.read_number(offset), evaluator.evaluate(&values));
            if !interval.contains(actual) {
                let mut index = vec![0; order.len()];
                for (&axis, coordinate) in order.iter().zip(output_walk.index_of(position)) {
                    index[axis] = coordinate;
                }
                let expected = interval.low.midpoint(interval.high).into();
                comparison.add(Mismatch { index, actual: actual.into(), expected });
            }
        }
        Ok(comparison)
    }

    /// Checks the tensors' types and shapes against the formula, and resolves its references.
    fn bind<'a>(
        &self,
        inputs: &[Tensor<'a>],
        output: &Tensor<'_>,
    ) -> Result<BoundFormula<'a>, Error> {
        let (inputs, element) = (self.index_by_name(inputs)?, output.view.element);
        if !Self::TYPES.contains(&element) {
            return invalid(format!(
                "{} holds {element}, but elementwise operations take f16, bf16, f32, f64 and i32",
                self.output.name
            ));
        }
        check_rank(&self.output, &output.view.shape(), None)?;
        let (mut nodes, mut operands, mut indices) = (Vec::new(), Vec::new(), HashMap::new());
        for node in &self.nodes {
            nodes.push(match *node {
                Node::Tensor(ref tensor) => {
                    let index = *indices.entry(tensor).or_insert(operands.len());
                    if index == operands.len() {
                        let input = inputs[tensor.name.as_str()];
                        let view = self.broadcast(tensor, &input.view, &output.view)?;
                        operands.push((tensor.name.clone(), input.viewed(view)));
                    }
                    Node::Tensor(index)
                }
                Node::Constant(value) => Node::Constant(check_constant(value, element)?),
                Node::Unary(function)
                    if element == Element::I32
                        && !matches!(function, Function::Abs | Function::Relu) =>
                {
                    return invalid(format!("{function} needs a floating-point type, not i32"));
                }
                Node::Unary(function) => Node::Unary(function),
                Node::Binary(operator) => Node::Binary(operator),
                Node::Select => Node::Select,
            });
        }
        Ok(BoundFormula { nodes, operands })
    }

    /// The view of `input` that has the axes of `output`.
    fn broadcast(
        &self,
        tensor: &TensorReference,
        input: &View,
        output: &View,
    ) -> Result<View, Error> {
        if input.element != output.element {
            return invalid(format!(
                "{} holds {}, but the output {} holds {}",
                tensor.name, input.element, self.output.name, output.element
            ));
        }
        check_rank(tensor, &input.shape(), Some(output.rank()))?;
        let mut axes = Vec::from_iter(output.axes.iter().map(|&axis| Axis { stride: 0, ..axis }));
        for (index, &axis) in self.map_axes(tensor, output.rank()).into_iter().zip(&input.axes) {
            if axis.extent != axes[index].extent {
                let mode = self.modes().and_then(|modes| modes.chars().nth(index));
                return Err(Error::Extents {
                    index: mode.map_or(index.to_string(), String::from),
                    first: (tensor.name.clone(), axis.extent),
                    second: (self.output.name.clone(), axes[index].extent),
                });
            }
            axes[index] = axis;
        }
        Ok(input.with_axes(axes))
    }

    /// The output's axis for each axis of `tensor`.
    fn map_axes(&self, tensor: &TensorReference, rank: usize) -> Vec<usize> {
        let find_axis = |mode| self.modes()?.chars().position(|each| each == mode);
        match &tensor.modes {
            Some(modes) => modes.chars().filter_map(find_axis).collect(),
            None => (0..rank).collect(),
        }
    }

    /// Pairs the names of the inputs with `values`, which has one entry for each.
    fn index_by_name<'v, T>(&self, values: &'v [T]) -> Result<HashMap<&str, &'v T>, Error> {
        match self.inputs() {
            names if names.len() == values.len() => Ok(names.into_iter().zip(values).collect()),
            names => invalid(format!(
                "the formula has {} inputs ({}), and was given {}",
                names.len(),
                names.join(", "),
                values.len()
            )),
        }
    }
}

/// Checks `shape` against the modes of `tensor`, or if it has none, against `output_rank`.
fn check_rank(
    tensor: &TensorReference,
    shape: &[usize],
    output_rank: Option<usize>,
) -> Result<(), Error> {
    match tensor.modes.as_ref().map(|modes| modes.chars().count()).or(output_rank) {
        Some(rank) if rank != shape.len() => {
            invalid(format!("{tensor} must have {rank} axes, but its shape is {shape:?}"))
        }
        _ => Ok(()),
    }
}

/// Checks that the arithmetic on tensors of `element` can represent `value`.
fn check_constant(value: f64, element: Element) -> Result<f64, Error> {
    match element {
        Element::I32 if f64::from(value as i32) != value => {
            invalid(format!("the number {value:?} is not an i32"))
        }
        Element::F16 | Element::Bf16 | Element::F32 if (value as f32).is_infinite() => {
            invalid(format!("the number {value:?} overflows f32"))
        }
        _ => Ok(value),
    }
}

/// The formula as it is computed. Parsing the text gives an equal formula.
impl fmt::Display for Elementwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.output, format_expression(&self.nodes))
    }
}
