//! The file that an action writes.

use std::path::PathBuf;
use std::sync::Arc;

use augury_engine::Output;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{is_interrupted, raised};

/// A file that replaces its target on `commit`, and otherwise leaves no trace.
#[pyclass(module = "augury._native")]
pub struct OutputFile(Option<Output>);

#[pymethods]
impl OutputFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<OutputFile> {
        let created = py.detach(|| Output::create(&path, Arc::new(is_interrupted)));
        created.map(|output| OutputFile(Some(output))).map_err(|error| raised(py, error))
    }

    pub(super) fn write(&mut self, py: Python<'_>, bytes: &[u8]) -> PyResult<()> {
        let output = self.0.as_mut().ok_or_else(|| PyValueError::new_err("the file is closed"))?;
        // The reader may be another thread, which needs the GIL.
        let written = if output.may_wait(bytes) { py.detach(|| output.write(bytes)) } else { output.write(bytes) };
        written.map_err(|error| raised(py, error))
    }

    fn commit(&mut self, py: Python<'_>) -> PyResult<()> {
        self.0.take().map_or(Ok(()), |output| py.detach(|| output.commit()).map_err(|error| raised(py, error)))
    }

    fn discard(&mut self) {
        self.0 = None;
    }
}
