//! Fuzzing a kernel, with a compiler and a reference that are Python callables.

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;
use xesim::fuzz::kernel::{self, Callbacks, Campaign, Launch, Reference, Variable};
use xesim::report::Sources;
use xesim::zebin::Module;

use crate::arguments::{parse_arch, to_value_error};
use crate::kernels::{Options, refusal};
use crate::session::LaunchResult;

/// The keyword arguments of `xesim.fuzz`, as a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    /// Returns a zebin, given build options.
    build: Py<PyAny>,
    build_options: String,
    source_directories: Vec<PathBuf>,
    arch: Option<String>,
    kernel: Option<String>,
    variables: Vec<String>,
    grid: (String, Option<String>, Option<String>),
    arguments: Vec<String>,
    reference: Option<Py<PyAny>>,
    tolerances: (Option<f64>, Option<f64>),
    seed: u64,
    cases: Option<u64>,
    time_limit: Option<f64>,
}

/// Runs a campaign. Returns a report with the finding of each find, and the rest as JSON.
#[pyfunction]
pub fn fuzz(py: Python, request: Request, options: &Options) -> PyResult<(LaunchResult, String)> {
    let Request { build, build_options, grid: (global, local, offset), arguments, cases, .. } =
        request;
    let variables = request.variables.iter().map(|text| text.parse().map_err(to_value_error));
    let variables: Vec<Variable> = variables.collect::<PyResult<_>>()?;
    let arch = request.arch.as_deref().map(parse_arch).transpose()?;
    let time_limit = request.time_limit.map(Duration::try_from_secs_f64).transpose();
    let time_limit = time_limit.map_err(to_value_error)?;
    let sources =
        request.source_directories.into_iter().fold(Sources::default(), Sources::with_folder);
    let script = PyModule::from_code(
        py,
        &CString::new(Reference::SCRIPT)?,
        c"reference.py",
        c"_xesim_reference",
    )?;
    let check_function = script.getattr("check_launch")?.unbind();
    let build_module = |options: &str| {
        let zebin: Vec<u8> = Python::attach(|py| build.bind(py).call1((options,))?.extract())?;
        Module::parse_for(&zebin, arch).map_err(to_value_error)
    };
    let smallest = kernel::substitute_smallest(&build_options, &variables);
    let module = build_module(&smallest.map_err(to_value_error)?)?;
    let launch = Launch { global, local, offset, arguments, build_options: Some(build_options) };

    // A callback's exception ends the campaign, and becomes the cause of the campaign's error.
    let exception = OnceLock::new();
    let keep_exception = |error: PyErr| exception.get_or_init(|| error).to_string();
    let summary = options.run(py, |options| {
        let check_launch = |bytes: &[u8]| {
            let call = |py: Python| {
                let arguments = (request.reference.as_ref(), PyBytes::new(py, bytes));
                check_function.bind(py).call1(arguments)?.extract::<Option<String>>()
            };
            Python::attach(call).map_err(keep_exception)
        };
        let (atol, rtol) = request.tolerances;
        let reference = Reference { check_launch: &check_launch, atol, rtol };
        let campaign = Campaign {
            module: &module,
            sources: &sources,
            kernel: request.kernel.as_deref(),
            variables,
            launch,
            options: options.clone(),
            seed: request.seed,
            cases: cases.unwrap_or(Campaign::DEFAULT_CASES),
            time_limit: time_limit.or(cases.is_none().then_some(Campaign::DEFAULT_TIME_LIMIT)),
            fail_fast: false,
        };
        campaign.run_with(Callbacks {
            progress: None,
            compile: Some(&|options| build_module(options).map_err(keep_exception)),
            reference: request.reference.is_some().then_some(reference),
        })
    })?;
    let mut summary = summary.map_err(|error| match error {
        kernel::Error::Runtime(error) => refusal(error, &sources),
        error => {
            let error = to_value_error(error);
            error.set_cause(py, exception.into_inner());
            error
        }
    })?;

    let unreached_lines = summary.unreached_lines.iter().map(|source| (&source.file, source.line));
    let json = json!({
        "cases": summary.cases,
        "launches": summary.launches,
        "unreached_lines": Vec::from_iter(unreached_lines),
        "slow_case": summary.slow_case.map(|slow| slow.values),
    });
    let findings = summary.finds.into_iter().map(|mut find| {
        find.finding.message += &format!(", with {}", find.values);
        find.finding
    });
    summary.report.findings = findings.collect();
    Ok((LaunchResult(summary.report), json.to_string()))
}
