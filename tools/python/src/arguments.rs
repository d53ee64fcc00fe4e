//! Parses arguments from Python, and reports invalid ones as `ValueError`.

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use xesim::Arch;
use xesim::block::{Rule, RuleSet};

pub fn to_value_error(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

pub fn parse_arch(name: &str) -> PyResult<Arch> {
    let unknown =
        |_| to_value_error(format!("no chip is named `{name}`: {}", xesim::Arch::NAME_ERROR));
    name.parse().map_err(unknown)
}

pub fn parse_rules(names: &[String]) -> PyResult<RuleSet> {
    names.iter().map(|name| name.parse::<Rule>().map_err(to_value_error)).collect()
}
