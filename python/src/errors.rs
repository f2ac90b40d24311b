//! The library's errors as the exceptions of `errors.py`.

use pyo3::{PyErr, import_exception};
use toolsieve::{Error, ErrorKind};

import_exception!(toolsieve_gateway.errors, ModelError);
import_exception!(toolsieve_gateway.errors, SettingError);
import_exception!(toolsieve_gateway.errors, ToolsError);
import_exception!(toolsieve_gateway.errors, ToolsieveError);

pub(crate) fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Setting | ErrorKind::Registry => SettingError::new_err(message),
        ErrorKind::Tools => ToolsError::new_err(message),
        ErrorKind::Model => ModelError::new_err(message),
        _ => ToolsieveError::new_err(message),
    }
}
