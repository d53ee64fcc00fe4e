//! The kernels in a SYCL executable or shared library.

use std::io;
use std::path::PathBuf;

use pyo3::prelude::*;
use xesim::container::{self, Container, Error};

use crate::arguments::{parse_arch, to_value_error};
use crate::kernels::convert_compiler_error;

fn convert_error(error: Error) -> PyErr {
    match error {
        Error::Io(cause) => cause.into(),
        Error::Compiler(cause) => convert_compiler_error(cause),
        _ => to_value_error(error),
    }
}

/// Each kernel's symbol and targets.
#[pyfunction]
pub fn list_kernels(py: Python, path: PathBuf) -> PyResult<Vec<(String, Vec<String>)>> {
    let container = py.detach(|| Container::open(&path)).map_err(|error| match error {
        Error::Io(cause) => {
            io::Error::new(cause.kind(), format!("{}: {cause}", path.display())).into()
        }
        _ => convert_error(error),
    })?;
    let kernels = container.list_kernels().map(|(symbol, targets)| {
        (symbol.into(), targets.iter().map(ToString::to_string).collect())
    });
    Ok(kernels.collect())
}

/// The zebin that holds `kernel`, and the compiler's warnings; `None` if `file` is not for a CPU.
#[pyfunction]
pub fn extract_zebin(
    py: Python,
    file: &[u8],
    kernel: Option<&str>,
    arch: Option<&str>,
) -> PyResult<Option<(Vec<u8>, String)>> {
    if !container::is_host_binary(file) {
        return Ok(None);
    }
    let arch = arch.map(parse_arch).transpose()?;
    let build = py.detach(|| Container::parse(file.into())?.extract_zebin(kernel, arch, ""));
    py.check_signals()?;
    build.map(|build| Some((build.zebin, build.log))).map_err(convert_error)
}
