//! Runs a pipeline's stage over a source, into a sink.
//!
//! A stage is one Python function of a row's columns, which `augury._stage` generates; that module says what it gives.
//! Workers scan the source and, once there is machine code, run it. Every row that they cannot finish they *give
//! back*, and the thread that called the action runs it in CPython, in its turn among the finished ones. Without
//! machine code every row is given back, so there is only the one loop, in `job`.

mod columns;
mod job;
mod ledger;
mod output;
mod sifting;
mod sink;
mod source;
mod strategy;
mod table;
mod text;
mod worker;

use augury_engine::Error;
pub use columns::Buffer;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
pub use table::Buffers;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<columns::Buffer>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<sink::Sink>()?;
    module.add_class::<output::OutputFile>()?;
    module.add_class::<source::Source>()
}

/// The exception for an error that ends a job.
fn exception(error: Error) -> PyErr {
    match &error {
        Error::Io { path, cause } => match cause.raw_os_error() {
            // From its number, `OSError` picks the subclass that `open` would raise.
            Some(number) => {
                let text = cause.to_string();
                let text = text.split(" (os error").next().unwrap_or_default().to_owned();
                PyOSError::new_err((number, text, path.as_os_str().to_owned()))
            }
            None => PyOSError::new_err(error.to_string()),
        },
        Error::Unreadable { .. } => PyValueError::new_err(error.to_string()),
    }
}

/// A [`Watch`](augury_engine::Watch) that runs the handlers of signals. What they raise stays set, for [`raised`].
fn is_interrupted() -> bool {
    Python::attach(|py| PyErr::occurred(py) || py.check_signals().map_err(|error| error.restore(py)).is_err())
}

/// The exception for an error of work that [`is_interrupted`] has watched.
fn raised(py: Python<'_>, error: Error) -> PyErr {
    PyErr::take(py).unwrap_or_else(|| exception(error))
}
