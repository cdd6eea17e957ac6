//! A stage that is never compiled: every row is a plain call.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use augury_runtime::Value;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub struct Stage(Py<PyAny>);

pub struct Effects;

pub enum Pinned {}

/// Where a row ran.
#[derive(Clone, Copy)]
pub enum Path {
    Native,
    #[expect(dead_code, reason = "only machine code can call into CPython")]
    Mixed,
    Interpreted,
}

impl Stage {
    pub fn new(function: &Bound<'_, PyAny>) -> PyResult<Stage> {
        Ok(Stage(function.clone().unbind()))
    }

    pub fn observe<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> (PyResult<Bound<'py, PyAny>>, Effects) {
        (self.call(py, args).0, Effects)
    }

    pub fn compile(&self, _py: Python<'_>) -> PyResult<Option<Arc<Pinned>>> {
        Ok(None)
    }

    pub fn call<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> (PyResult<Bound<'py, PyAny>>, Path) {
        (PyTuple::new(py, args).and_then(|args| self.0.bind(py).call1(args)), Path::Interpreted)
    }

    pub fn wants_recompiling(&self) -> bool {
        false
    }
}

impl Pinned {
    pub fn uses_argument(&self, _index: usize) -> bool {
        match *self {}
    }

    pub fn runner(&self, _cancel: &AtomicBool) -> &Pinned {
        self
    }

    /// `None` means that the row must be done again in CPython.
    pub fn run(&self, _args: &[Value]) -> Option<Value> {
        match *self {}
    }

    pub fn survives(&self, _py: Python<'_>, _effects: &Effects) -> bool {
        match *self {}
    }
}
