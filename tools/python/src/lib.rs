//! `xesim._native`: the Rust core, for the Python code in `xesim/`. It sees every array as flat
//! bytes, and gives findings as JSON. `xesim/_native.pyi` has its signatures.

mod arguments;
mod blocks;
mod container;
mod fuzz;
mod inspection;
mod kernels;
mod memory;
mod session;
mod tensors;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::blocks::{
        decode, decode_send, decode_sendg, describe, encode, encode_send, faults, findings, load,
        store,
    };
    #[pymodule_export]
    use crate::container::{extract_zebin, list_kernels};
    #[pymodule_export]
    use crate::fuzz::fuzz;
    #[pymodule_export]
    use crate::inspection::{
        Inspection, compare_profiles, format_profile, read_profile, read_trace, write_profile,
    };
    #[pymodule_export]
    use crate::kernels::{Executable, Options, compile, list_headers};
    #[pymodule_export]
    use crate::memory::fill_unwritten;
    #[pymodule_export]
    use crate::session::{LaunchResult, Session};
    #[pymodule_export]
    use crate::tensors::{
        Plan, contract, contraction_output, elementwise, elementwise_inputs, elementwise_output,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let rules: Vec<_> = xesim::block::Rule::ALL.iter().map(|rule| rule.name()).collect();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
        module.add("RULES", rules)?;
        // The module is private, so its stub lists no exports.
        module.delattr("__all__")
    }
}
