//! Profiles, printed values, and the types and expected values of arrays.

use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use xesim::debug::{
    Expected, HostArray, PrintOptions, RecordFilter, Tolerance, list_shown_records,
};
use xesim::inspection::{InspectionOptions, Inspector};
use xesim::profile::{self, Comparison, Profile, ProfileOptions};
use xesim::{ArrayLayout, ValueType, trace};

use crate::arguments::to_value_error;
use crate::memory::{Bytes, writable};

fn parse_all<T: std::str::FromStr<Err: std::fmt::Display>>(
    texts: impl IntoIterator<Item = String>,
) -> PyResult<Vec<T>> {
    texts.into_iter().map(|text| text.parse().map_err(to_value_error)).collect()
}

fn parse_optional<T: std::str::FromStr<Err: std::fmt::Display>>(
    text: Option<String>,
) -> PyResult<Option<T>> {
    Ok(parse_all(text)?.pop())
}

/// Budgets, a product and a bank model.
type ProfileArguments = (Vec<String>, Option<String>, Option<String>);
/// Sites, work-groups, a type and a limit.
type PrintArguments = (Vec<String>, Vec<String>, Option<String>, Option<usize>);

/// Collects a profile and printed values.
#[pyclass(frozen, module = "xesim._native")]
pub struct Inspection(pub Inspector);

#[pymethods]
impl Inspection {
    #[new]
    fn new(profile: Option<ProfileArguments>, print: Option<PrintArguments>) -> PyResult<Self> {
        let profile = profile.map(|(budgets, product, bank_model)| -> PyResult<_> {
            let bank_model = parse_optional(bank_model)?.unwrap_or_default();
            Ok(ProfileOptions {
                bank_model,
                product: parse_optional(product)?,
                budgets: parse_all(budgets)?,
            })
        });
        let print = print.map(|(sites, groups, value_type, limit)| -> PyResult<_> {
            Ok(PrintOptions {
                sites: parse_all(sites)?,
                groups: parse_all(groups)?,
                value_type: parse_optional(value_type)?,
                limit: limit.unwrap_or(PrintOptions::DEFAULT_LIMIT),
            })
        });
        let (profile, print) = (profile.transpose()?, print.transpose()?);
        Ok(Self(Inspector::new(InspectionOptions { profile, print })))
    }

    /// The results as JSON, the printed values as text, and the warnings on lines that printed nothing.
    fn take_results(&self) -> PyResult<(String, String, Vec<String>)> {
        let results = self.0.take_results();
        let printout = results.print.as_ref().zip(self.0.get_options().print.as_ref());
        let (text, warnings) = printout.map_or_default(|(printout, options)| {
            (printout.to_string(), printout.list_warnings(options))
        });
        Ok((serde_json::to_string(&results).map_err(to_value_error)?, text, warnings))
    }
}

/// An array's argument index, its owner and offset there, its type, shape and strides, and then
/// any expected values: their bytes, their type, `atol` and `rtol`.
#[derive(FromPyObject)]
pub struct ArrayDescription<'py>(
    usize,
    (Bytes<'py>, usize),
    String,
    Vec<u64>,
    Vec<u64>,
    Option<(Vec<u8>, String, f64, f64)>,
);

impl ArrayDescription<'_> {
    pub fn to_host_array(&self) -> PyResult<HostArray<'_>> {
        let Self(argument, (owner, offset), value_type, shape, strides, expected) = self;
        let parse_type = |name: &str| name.parse::<ValueType>().map_err(to_value_error);
        let expected = expected.as_ref().map(
            |&(ref bytes, ref value_type, absolute, relative)| -> PyResult<_> {
                Ok(Expected {
                    bytes,
                    value_type: parse_type(value_type)?,
                    tolerance: Tolerance { absolute, relative },
                })
            },
        );
        Ok(HostArray {
            argument: *argument,
            field: None,
            host_address: writable(owner)?.pointer(0, 0).addr() + offset,
            layout: ArrayLayout {
                value_type: parse_type(value_type)?,
                shape: shape.clone(),
                strides: strides.clone(),
            },
            expected: expected.transpose()?,
        })
    }
}

fn parse_profile(json: &str) -> PyResult<Profile> {
    serde_json::from_str(json).map_err(to_value_error)
}

fn convert_profile_error(error: profile::Error) -> PyErr {
    match error {
        profile::Error::File { .. } => PyOSError::new_err(error.to_string()),
        _ => to_value_error(error),
    }
}

/// The text of a profile.
#[pyfunction]
pub fn format_profile(json: &str) -> PyResult<String> {
    Ok(parse_profile(json)?.to_string())
}

/// The JSON of the profile in a file.
#[pyfunction]
pub fn read_profile(path: PathBuf) -> PyResult<String> {
    serde_json::to_string(&Profile::read(&path).map_err(convert_profile_error)?)
        .map_err(to_value_error)
}

/// Replaces a file with a profile.
#[pyfunction]
pub fn write_profile(json: &str, path: PathBuf) -> PyResult<()> {
    parse_profile(json)?.write(&path).map_err(convert_profile_error)
}

/// The comparison of two profiles, as JSON and as text.
#[pyfunction]
pub fn compare_profiles(before: &str, after: &str) -> PyResult<(String, String)> {
    let comparison = Comparison::new(&parse_profile(before)?, &parse_profile(after)?);
    Ok((serde_json::to_string(&comparison).map_err(to_value_error)?, comparison.to_string()))
}

/// The JSON of up to `limit` of a trace's records.
#[pyfunction]
pub fn read_trace(
    path: PathBuf,
    value_type: Option<String>,
    groups: Vec<String>,
    sites: Vec<String>,
    limit: usize,
) -> PyResult<String> {
    let convert_error = |error: trace::Error| match error {
        trace::Error::File { .. } => PyOSError::new_err(error.to_string()),
        _ => to_value_error(error),
    };
    let filter =
        RecordFilter { numbers: Vec::new(), groups: parse_all(groups)?, sites: parse_all(sites)? };
    let reader = trace::Reader::open(path).map_err(convert_error)?;
    let records = list_shown_records(reader, &filter, parse_optional(value_type)?).take(limit);
    serde_json::to_string(&records.collect::<Result<Vec<_>, _>>().map_err(convert_error)?)
        .map_err(to_value_error)
}
