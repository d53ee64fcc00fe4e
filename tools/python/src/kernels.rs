//! Compiling, loading and launching kernels, without the GIL.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, panic, thread};

use pyo3::exceptions::{PyFileNotFoundError, PyNotImplementedError, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use xesim::data::list_included_files;
use xesim::host::output::check_paths;
use xesim::report::{Sources, Style};
use xesim::runtime::{self, Argument, Grid, Pointer, Watch};
use xesim::toolchain;
use xesim::trace::{Filter, Header, Recording, Source, Writer};
use xesim::zebin::{Module, ParameterKind};

use crate::arguments::{parse_arch, to_value_error};
use crate::inspection::{ArrayDescription, Inspection};
use crate::memory::{Bytes, writable};
use crate::session::{LaunchResult, parse_suppressions};

/// How often a thread that waits for the simulator looks for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// A zebin, and the compiler's warnings.
#[pyfunction]
pub fn compile(
    py: Python,
    path: PathBuf,
    arch: &str,
    options: &str,
) -> PyResult<(Vec<u8>, String)> {
    let arch = parse_arch(arch)?;
    let build = py.detach(|| toolchain::build(path, arch, options));
    py.check_signals()?;
    let build = build.map_err(convert_compiler_error)?;
    Ok((build.zebin, build.log))
}

pub fn convert_compiler_error(error: toolchain::Error) -> PyErr {
    match &error {
        toolchain::Error::Rejected { .. } => to_value_error(error),
        toolchain::Error::Missing(_) => PyFileNotFoundError::new_err(error.to_string()),
        toolchain::Error::Io { cause, .. } => {
            io::Error::new(cause.kind(), error.to_string()).into()
        }
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// The headers that a file of OpenCL C includes.
#[pyfunction]
pub fn list_headers(path: PathBuf, options: &str) -> Vec<PathBuf> {
    list_included_files(&path, options)
}

/// How to run, and what to check.
#[pyclass(frozen, module = "xesim._native")]
pub struct Options(runtime::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(
        checks: Vec<String>,
        allow: Vec<String>,
        deny: Vec<String>,
        deny_warnings: bool,
        threads: usize,
        step_limit: Option<u64>,
    ) -> PyResult<Self> {
        let usual = runtime::Options::default();
        let step_limit = step_limit.unwrap_or(usual.step_limit);
        let checks =
            checks.iter().map(|names| names.parse::<xesim::Checks>().map_err(to_value_error));
        let checks = checks.collect::<PyResult<_>>()?;
        let allow = parse_suppressions(&allow)?.into();
        let deny = deny
            .iter()
            .map(|name| name.parse().map_err(to_value_error))
            .collect::<PyResult<_>>()?;
        Ok(Self(runtime::Options {
            checks,
            allow,
            deny,
            deny_warnings,
            threads,
            step_limit,
            ..usual
        }))
    }
}

impl Options {
    /// Runs `job` on a thread of its own, so that this one can run Python's signal handlers. If
    /// one raises, the job is stopped first: no kernel outlives the call that holds its arrays.
    pub fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&runtime::Options) -> T + Send,
    ) -> PyResult<T> {
        let cancel = Arc::new(AtomicBool::new(false));
        let options = runtime::Options { cancel: Some(cancel.clone()), ..self.0.clone() };
        py.detach(|| {
            thread::scope(|scope| {
                let (running, ended) = mpsc::channel::<()>();
                let worker = thread::Builder::new().spawn_scoped(scope, move || {
                    let _running = running;
                    job(&options)
                })?;
                while ended.recv_timeout(SIGNAL_PERIOD) == Err(mpsc::RecvTimeoutError::Timeout) {
                    Python::try_attach(|py| py.check_signals())
                        .transpose()
                        .inspect_err(|_| cancel.store(true, Ordering::Relaxed))?;
                }
                Ok(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
            })
        })
    }
}

/// The bytes of an array's owner, and the array's offset in them.
type Place<'py> = (Bytes<'py>, usize);

/// An argument that is not null.
#[derive(FromPyObject)]
enum Given<'py> {
    Buffer(Place<'py>),
    Value(Bound<'py, PyBytes>, Vec<(usize, Place<'py>)>),
    Local(u32),
    /// Its texels, its shape, and the name of its channels' type.
    Image(Place<'py>, Vec<u64>, String),
    Sampler(String),
}

impl Given<'_> {
    fn argument(&self) -> PyResult<Argument<'_>> {
        fn pointer<'a>((owner, offset): &'a Place) -> PyResult<Pointer<'a>> {
            Ok(Pointer { buffer: writable(owner)?, offset: *offset })
        }
        Ok(match self {
            Self::Buffer(place) => pointer(place)?.into(),
            Self::Value(bytes, places) => Argument::Value {
                bytes: bytes.as_bytes().into(),
                pointers: (places.iter().map(|(at, place)| Ok((*at, pointer(place)?))))
                    .collect::<PyResult<_>>()?,
            },
            Self::Local(size) => Argument::Local(*size),
            Self::Image(place, shape, numeric) => {
                let buffer = pointer(place)?.buffer;
                let numeric = numeric.parse().map_err(to_value_error)?;
                Argument::Image(runtime::Image { buffer, shape: shape.clone(), numeric })
            }
            Self::Sampler(settings) => Argument::Sampler(settings.parse().map_err(to_value_error)?),
        })
    }
}

/// A loaded binary.
#[pyclass(frozen, module = "xesim._native")]
pub struct Executable {
    executable: runtime::Executable,
    /// The files that it was loaded or compiled from.
    input_paths: Vec<PathBuf>,
}

#[pymethods]
impl Executable {
    #[new]
    fn new(
        zebin: &[u8],
        arch: Option<&str>,
        folders: Vec<PathBuf>,
        text: Option<(PathBuf, String)>,
        input_paths: Vec<PathBuf>,
    ) -> PyResult<Self> {
        let module =
            Module::parse_for(zebin, arch.map(parse_arch).transpose()?).map_err(to_value_error)?;
        let sources = folders.into_iter().fold(Sources::default(), Sources::with_folder);
        let sources = text.into_iter().fold(sources, |all, (name, text)| all.with_text(name, text));
        let executable = runtime::Executable::new(module).map_err(|e| refusal(e, &sources))?;
        Ok(Self { executable: executable.with_sources(sources), input_paths })
    }

    #[getter]
    fn arch(&self) -> &'static str {
        self.executable.module().arch.into()
    }

    #[getter]
    fn kernels(&self) -> Vec<&str> {
        self.executable.module().kernels.iter().map(|kernel| kernel.name.as_str()).collect()
    }

    /// The symbol of the kernel that `name` selects.
    fn find_kernel(&self, name: &str) -> PyResult<&str> {
        Ok(&self.executable.module().kernel(name).map_err(to_value_error)?.name)
    }

    /// Each parameter's declaration, and its type's name if it takes a value.
    fn parameters(&self, kernel: &str) -> PyResult<Vec<(String, Option<&str>)>> {
        let parameters =
            &self.executable.module().kernel(kernel).map_err(to_value_error)?.parameters;
        let described = parameters.iter().map(|parameter| {
            let takes_value = matches!(parameter.kind, ParameterKind::Value(_));
            (parameter.to_string(), takes_value.then_some(parameter.type_name.as_str()))
        });
        Ok(described.collect())
    }

    fn launch(
        &self,
        py: Python,
        kernel: &str,
        grid: (Vec<u32>, Vec<u32>, Vec<u32>),
        arguments: (Vec<Option<Given>>, Vec<ArrayDescription>),
        options: (PyRef<Options>, Option<PyRef<Inspection>>),
        trace: Option<PathBuf>,
    ) -> PyResult<LaunchResult> {
        let ((arguments, arrays), (options, inspection)) = (arguments, options);
        check_paths(self.input_paths.iter().map(PathBuf::as_path), trace.as_deref())
            .map_err(|error| PyOSError::new_err(error.to_string()))?;
        let refuse = |error| refusal(error, self.executable.sources());
        let kernel = self.executable.kernel(kernel).map_err(refuse)?;
        let grid = Grid::new(grid.0).local(grid.1).offset(grid.2);
        let arguments: Vec<_> = (arguments.iter())
            .map(|given| given.as_ref().map_or(Ok(Argument::Null), Given::argument))
            .collect::<PyResult<_>>()?;
        let arrays =
            &arrays.iter().map(ArrayDescription::to_host_array).collect::<PyResult<Vec<_>>>()?;
        let inspector = inspection.as_ref().map(|inspection| &inspection.0);
        let report = options.run(py, |options| {
            let header = Header::new(Source::Simulator);
            let writer = trace.map(|path| Writer::create(&path, &header)).transpose()?;
            let mut recording = writer.map(|writer| Recording::new(writer, Filter::default()));
            let watch =
                Watch { recording: recording.as_mut(), inspector, arrays, ..Watch::default() };
            let report = kernel.launch_watched(&grid, &arguments, options, watch)?;
            recording.map_or(Ok(()), Recording::finish)?;
            Ok(report)
        })?;
        Ok(LaunchResult(report.map_err(refuse)?))
    }
}

pub fn refusal(error: runtime::Error, sources: &Sources) -> PyErr {
    match error {
        runtime::Error::Unsupported(stop) => {
            PyNotImplementedError::new_err(stop.render(sources, Style::Plain))
        }
        runtime::Error::Feature(_) => PyNotImplementedError::new_err(error.to_string()),
        runtime::Error::Trace(_) => PyOSError::new_err(error.to_string()),
        _ => to_value_error(error),
    }
}
