//! Long work, during which other Python threads run and Ctrl-C is heard.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;
use toolsieve::Error;

use crate::errors::{ToolsieveError, exception};

const BETWEEN_LOOKS_FOR_SIGNALS: Duration = Duration::from_millis(50);

/// Runs `work` on a thread of its own. After a signal's exception the work goes on alone, and its result is dropped.
pub(crate) fn interruptibly<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    std::thread::Builder::new().name("toolsieve".to_owned()).spawn(move || drop(sender.send(work())))?;
    loop {
        // A receiver may be sent to another thread, but not shared with one.
        let borrowed = &mut receiver;
        match py.detach(move || borrowed.recv_timeout(BETWEEN_LOOKS_FOR_SIGNALS)) {
            Ok(result) => return result.map_err(exception),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(ToolsieveError::new_err("an internal error; please report it"));
            }
        }
    }
}
