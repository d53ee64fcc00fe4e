//! Whole-number arithmetic on a campaign's variables.

use crate::parse_number;
use std::fmt;

/// The longest text, which also bounds how deeply it nests.
const MAX_BYTES: usize = 1000;
const OVERFLOW: &str = "it overflows, or divides by zero";

/// Variables and their values, in the order that they were declared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Values(pub Vec<(String, i64)>);

/// As `M=3, N=17`.
impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&pairs.join(", "))
    }
}

impl serde::Serialize for Values {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Values {
    /// The values of expressions between commas.
    pub(super) fn list(&self, text: &str) -> Result<Vec<i64>, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("an expression is longer than {MAX_BYTES} bytes"));
        }
        let mut parser = Parser { rest: text, values: self };
        let list = parser.list().and_then(|list| match parser.rest.trim() {
            "" => Ok(list),
            rest => Err(format!("`{rest}` is left over")),
        });
        list.map_err(|cause| format!("in `{text}`: {cause}"))
    }

    /// The value of one expression.
    pub(super) fn evaluate(&self, text: &str) -> Result<i64, String> {
        match self.list(text)?[..] {
            [value] => Ok(value),
            _ => Err(format!("`{text}` is a list, where one value belongs")),
        }
    }

    /// `text` with each `{expression}` replaced by its value. `{{` is a brace.
    pub(super) fn fill(&self, text: &str) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('{') {
            filled += before;
            if let Some(after) = after.strip_prefix('{') {
                (filled, rest) = (filled + "{", after);
                continue;
            }
            let (expression, after) =
                after.split_once('}').ok_or_else(|| format!("`{text}` lacks a `}}`"))?;
            match self.evaluate(expression)? {
                // A shape of 0 by 16 must not read as hexadecimal.
                0 if after.starts_with(['x', 'X']) => filled += "00",
                value => filled += &value.to_string(),
            }
            rest = after;
        }
        Ok(filled + rest)
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

type Operator = (&'static str, fn(i64, i64) -> Option<i64>);

/// By rising precedence, as in C.
const OPERATORS: [&[Operator]; 3] = [
    &[("<<", |a, b| a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?))],
    &[("+", i64::checked_add), ("-", i64::checked_sub)],
    &[("*", i64::checked_mul), ("/", i64::checked_div), ("%", i64::checked_rem)],
];

const FUNCTIONS: [Operator; 4] = [
    ("ceil_div", ceil_div),
    ("round_up", |a, b| ceil_div(a, b)?.checked_mul(b)),
    ("min", |a, b| Some(a.min(b))),
    ("max", |a, b| Some(a.max(b))),
];

fn ceil_div(a: i64, b: i64) -> Option<i64> {
    a.checked_div(b)?.checked_add((a % b != 0 && (a < 0) == (b < 0)).into())
}

/// Evaluates as it reads.
struct Parser<'a> {
    rest: &'a str,
    values: &'a Values,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn list(&mut self) -> Result<Vec<i64>, String> {
        let mut list = vec![self.operation(0)?];
        while self.take(",") {
            list.push(self.operation(0)?);
        }
        Ok(list)
    }

    fn operation(&mut self, level: usize) -> Result<i64, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut value = self.operation(level + 1)?;
        while let Some((_, apply)) = operators.iter().find(|(sign, _)| self.take(sign)) {
            value = apply(value, self.operation(level + 1)?).ok_or(OVERFLOW)?;
        }
        Ok(value)
    }

    fn operand(&mut self) -> Result<i64, String> {
        if self.take("-") {
            return Ok(self.operand()?.checked_neg().ok_or(OVERFLOW)?);
        }
        let text = self.rest.trim_start();
        let word;
        (word, self.rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        if self.take("(") {
            let list = self.list()?;
            if !self.take(")") {
                return Err("a `)` is missing".into());
            }
            let function = FUNCTIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
            return match (function, &list[..]) {
                (None, &[value]) if word.is_empty() => Ok(value),
                (Some((_, apply)), &[a, b]) => Ok(apply(a, b).ok_or(OVERFLOW)?),
                _ => Err("the functions are ceil_div, round_up, min and max, of two values".into()),
            };
        }
        match self.values.0.iter().find(|(name, _)| name == word) {
            Some(&(_, value)) => Ok(value),
            None if word.is_empty() => Err("a number or a variable is missing".into()),
            None if word.starts_with(|c: char| c.is_ascii_digit()) => {
                parse_number(word).map_err(|error| error.to_string())
            }
            None => Err(format!("no variable `{word}` is declared before it")),
        }
    }
}
