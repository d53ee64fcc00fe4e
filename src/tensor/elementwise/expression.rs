//! The syntax tree of a formula, in postfix order so that no traversal recurses.

use std::fmt;

/// A binary operator. The discriminants up to `NotEqual` are opcodes of `opencl/elementwise.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Operator {
    /// The sum.
    Add,
    /// The product.
    #[strum(to_string = "multiply", serialize = "mul")]
    Multiply,
    /// The lesser operand, or the one that is not NaN.
    #[strum(to_string = "min", serialize = "fmin")]
    Min,
    /// The greater operand, or the one that is not NaN.
    #[strum(to_string = "max", serialize = "fmax")]
    Max,
    /// The difference.
    #[strum(to_string = "subtract", serialize = "sub")]
    Subtract,
    /// The quotient. For integers it truncates, and is 0 if the divisor is 0.
    #[strum(to_string = "divide", serialize = "div")]
    Divide,
    /// `<`. A comparison gives 1 or 0.
    Less,
    /// `<=`.
    LessEqual,
    /// `==`.
    Equal,
    /// `!=`.
    NotEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterEqual,
}

/// The infix operators, by rising precedence. A symbol precedes any that is a prefix of it.
pub(super) const INFIX_OPERATORS: [&[(&str, Operator)]; 3] = [
    &[
        ("<=", Operator::LessEqual),
        (">=", Operator::GreaterEqual),
        ("==", Operator::Equal),
        ("!=", Operator::NotEqual),
        ("<", Operator::Less),
        (">", Operator::Greater),
    ],
    &[("+", Operator::Add), ("-", Operator::Subtract)],
    &[("*", Operator::Multiply), ("/", Operator::Divide)],
];

/// A unary function, in the order of the opcodes of `opencl/elementwise.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(super) enum Function {
    Abs,
    Relu,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Erf,
    Floor,
    Ceil,
}

/// A tensor's name, and the letter of each of its axes. With no modes, its axes are the output's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TensorReference {
    pub name: String,
    pub modes: Option<String>,
}

/// A node, whose operands are the subtrees that precede it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node<T = TensorReference> {
    Constant(f64),
    Tensor(T),
    Unary(Function),
    Binary(Operator),
    /// The second operand where the first is nonzero, and elsewhere the third.
    Select,
}

/// Removes the `N` operands of a node from an evaluation stack.
pub(super) fn pop_operands<T, const N: usize>(stack: &mut Vec<T>) -> [T; N] {
    let mut operands = [(); N].map(|()| stack.pop().expect("operands precede their node"));
    operands.reverse();
    operands
}

/// The infix text of `nodes`, with only the parentheses that parsing it needs.
pub(super) fn format_expression(nodes: &[Node]) -> String {
    const PRIMARY: usize = INFIX_OPERATORS.len();
    let mut stack: Vec<(String, usize)> = Vec::new();
    for node in nodes {
        let formatted = match node {
            Node::Constant(value) => (format!("{value:?}"), PRIMARY),
            Node::Tensor(tensor) => (tensor.to_string(), PRIMARY),
            Node::Unary(function) => {
                let [(operand, _)] = pop_operands(&mut stack);
                (format!("{function}({operand})"), PRIMARY)
            }
            Node::Binary(operator) => {
                let [left, right] = pop_operands(&mut stack);
                let parenthesize = |(text, precedence), minimum| {
                    if precedence < minimum { format!("({text})") } else { text }
                };
                let infix = INFIX_OPERATORS.iter().enumerate().find_map(|(precedence, level)| {
                    Some((level.iter().find(|entry| entry.1 == *operator)?.0, precedence))
                });
                match infix {
                    Some((symbol, precedence)) => {
                        let right = parenthesize(right, precedence + 1);
                        (parenthesize(left, precedence) + &format!(" {symbol} {right}"), precedence)
                    }
                    None => (format!("{operator}({}, {})", left.0, right.0), PRIMARY),
                }
            }
            Node::Select => {
                let operands = pop_operands::<_, 3>(&mut stack).map(|(text, _)| text);
                (format!("select({})", operands.join(", ")), PRIMARY)
            }
        };
        stack.push(formatted);
    }
    let [(text, _)] = pop_operands(&mut stack);
    text
}

impl fmt::Display for TensorReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |modes: &String| Vec::from_iter(modes.chars().map(String::from)).join(",");
        f.write_str(&self.name)?;
        self.modes.as_ref().map_or(Ok(()), |modes| write!(f, "[{}]", join(modes)))
    }
}
