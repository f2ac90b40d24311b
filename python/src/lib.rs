//! The native half of the Python package. `toolsieve_gateway/_native.pyi` gives its types.
//!
//! Nothing starts on import. No thread or destructor of ours calls Python, so the interpreter may end at any time.

mod errors;
mod gateway;
mod selector;
mod waiting;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the `toolsieve` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| toolsieve::cli::main_with(&arguments));
    // An `ExitCode` does not tell its number.
    (0..=u8::MAX).find(|status| ExitCode::from(*status) == code).unwrap_or(1)
}

#[pyfunction]
fn is_model_call(path: &str) -> bool {
    toolsieve::cli::hosted::is_model_call(path)
}

#[pyfunction]
fn simplify(py: Python<'_>, tools: String) -> PyResult<String> {
    waiting::interruptibly(py, move || toolsieve::simplify(&tools))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<gateway::Gateway>()?;
    module.add_class::<selector::Selector>()?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(is_model_call, module)?)?;
    module.add_function(wrap_pyfunction!(simplify, module)?)
}
