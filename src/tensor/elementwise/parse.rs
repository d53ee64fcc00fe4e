//! The parser of formulas.

use std::str::FromStr;

use strum::IntoEnumIterator;

use super::Elementwise;
use super::expression::{Function, INFIX_OPERATORS, Node, Operator, TensorReference};
use crate::tensor::{Error, invalid};

/// The longest formula, in bytes.
const MAX_FORMULA_BYTES: usize = 1 << 16;
/// The deepest nesting of parentheses and unary minus signs.
const MAX_DEPTH: usize = 64;
/// The most characters of the remaining text that an error quotes.
const MAX_QUOTED_CHARS: usize = 40;

impl FromStr for Elementwise {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_FORMULA_BYTES {
            return invalid(format!(
                "the formula has {} bytes, and the limit is {MAX_FORMULA_BYTES}",
                text.len()
            ));
        }
        let (output, formula) = match text.split_once('=') {
            Some((output, rest))
                if !output.ends_with(['>', '<', '!']) && !rest.starts_with('=') =>
            {
                (output, rest)
            }
            _ => ("D", text),
        };
        let mut parser = Parser { rest: output, nodes: Vec::new(), depth: 0 };
        let output = parser.parse_tensor()?;
        parser.expect_end("`=`")?;
        parser.rest = formula;
        parser.parse_expression(0)?;
        parser.expect_end("an operator, or the end")?;
        Self::new(output, parser.nodes)
    }
}

/// A recursive descent parser that appends postfix nodes.
struct Parser<'a> {
    rest: &'a str,
    nodes: Vec<Node>,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Parses operators of `precedence` and higher.
    fn parse_expression(&mut self, precedence: usize) -> Result<(), Error> {
        let Some(operators) = INFIX_OPERATORS.get(precedence) else {
            if self.depth == MAX_DEPTH {
                return invalid(format!("the formula nests more than {MAX_DEPTH} levels deep"));
            }
            self.depth += 1;
            self.parse_primary()?;
            self.depth -= 1;
            return Ok(());
        };
        self.parse_expression(precedence + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.consume(symbol)) {
            self.parse_expression(precedence + 1)?;
            self.nodes.push(Node::Binary(operator));
        }
        Ok(())
    }

    fn parse_primary(&mut self) -> Result<(), Error> {
        if self.consume("-") {
            self.parse_expression(INFIX_OPERATORS.len())?;
            self.negate_last();
        } else if self.consume("(") {
            self.parse_arguments(1)?;
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            let value = self.parse_number()?;
            self.nodes.push(Node::Constant(value));
        } else {
            let tensor = self.parse_tensor()?;
            if tensor.modes.is_none() && self.consume("(") {
                return self.parse_call(&tensor.name.to_lowercase());
            }
            self.nodes.push(Node::Tensor(tensor));
        }
        Ok(())
    }

    /// Parses the arguments of the function `name`, and expands it if it has no opcode.
    fn parse_call(&mut self, name: &str) -> Result<(), Error> {
        use Node::{Binary, Constant, Unary};
        if matches!(name, "rsqrt" | "sigmoid") {
            self.nodes.push(Constant(1.0));
        }
        let (argument_count, suffix) = match name {
            "select" | "where" => (3, vec![Node::Select]),
            "rsqrt" => (1, vec![Unary(Function::Sqrt), Binary(Operator::Divide)]),
            "sigmoid" => {
                let exponential =
                    [Constant(-1.0), Binary(Operator::Multiply), Unary(Function::Exp)];
                let quotient = [Constant(1.0), Binary(Operator::Add), Binary(Operator::Divide)];
                (1, [exponential, quotient].concat())
            }
            _ if let Ok(function) = name.parse() => (1, vec![Unary(function)]),
            _ if let Ok(operator) = name.parse() => (2, vec![Binary(operator)]),
            _ => {
                let names = String::from_iter(Function::iter().map(|name| format!("{name}, ")));
                return invalid(format!(
                    "no function is named {name}: the functions are {names}rsqrt, sigmoid, min, max and select"
                ));
            }
        };
        self.parse_arguments(argument_count)?;
        self.nodes.extend(suffix);
        Ok(())
    }

    /// Parses `count` expressions between commas, and the closing parenthesis.
    fn parse_arguments(&mut self, count: usize) -> Result<(), Error> {
        for remaining in (0..count).rev() {
            self.parse_expression(0)?;
            let delimiter = if remaining == 0 { ")" } else { "," };
            if !self.consume(delimiter) {
                return self.report_expected(&format!("`{delimiter}`"));
            }
        }
        Ok(())
    }

    fn negate_last(&mut self) {
        match self.nodes.last_mut() {
            Some(Node::Constant(value)) => *value = -*value,
            _ => self.nodes.extend([Node::Constant(-1.0), Node::Binary(Operator::Multiply)]),
        }
    }

    /// Parses a decimal number, with an optional `f` suffix as in C, or a hexadecimal integer.
    fn parse_number(&mut self) -> Result<f64, Error> {
        let (start, mut previous) = (self.rest, ' ');
        let is_hexadecimal = start.starts_with("0x") || start.starts_with("0X");
        let token = self.take_while(|c| {
            let is_exponent_sign = "eE".contains(previous) && "+-".contains(c) && !is_hexadecimal;
            previous = c;
            c.is_ascii_alphanumeric() || c == '.' || is_exponent_sign
        });
        let value = match is_hexadecimal {
            true => crate::parse_number::<u32>(token).ok().map(f64::from),
            false => token.strip_suffix(['f', 'F']).unwrap_or(token).parse().ok(),
        };
        value.filter(|value: &f64| value.is_finite()).map_or_else(
            || {
                self.rest = start;
                self.report_expected("a finite number")
            },
            Ok,
        )
    }

    fn parse_tensor(&mut self) -> Result<TensorReference, Error> {
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_').to_ascii_uppercase();
        if name.is_empty() {
            return self.report_expected("a tensor or a number");
        }
        if !self.consume("[") {
            return Ok(TensorReference { name, modes: None });
        }
        let modes = self.take_while(|c| c.is_ascii_alphabetic() || c == ',' || c == ' ');
        if !self.consume("]") {
            return self.report_expected("a mode's letter or `]`");
        }
        Ok(TensorReference { name, modes: Some(modes.replace([',', ' '], "")) })
    }

    fn take_while(&mut self, mut predicate: impl FnMut(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let token;
        (token, self.rest) = text.split_at(text.find(|c| !predicate(c)).unwrap_or(text.len()));
        token
    }

    fn consume(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect_end(&self, expected: &str) -> Result<(), Error> {
        if self.rest.trim().is_empty() { Ok(()) } else { self.report_expected(expected) }
    }

    fn report_expected<T>(&self, expected: &str) -> Result<T, Error> {
        match self.rest.trim() {
            "" => invalid(format!("the formula ends where it needs {expected}")),
            rest => invalid(format!("the formula needs {expected} at `{rest:.MAX_QUOTED_CHARS$}`")),
        }
    }
}
