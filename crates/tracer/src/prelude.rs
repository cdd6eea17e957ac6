//! The Python code that the tracer carries: operations that are best left to CPython's own compiler, and the twins.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList};

use crate::interruptions;

/// The file name of all of it, by which its frames are kept out of tracebacks.
pub const FILENAME: &str = "<augury>";

pub const SOURCES: &[&str] = &[
    include_str!("prelude/operations.py"),
    include_str!("prelude/libraries.py"),
    include_str!("prelude/programs.py"),
    include_str!("prelude/twins.py"),
    include_str!("prelude/class_twins.py"),
    include_str!("prelude/lazy_twins.py"),
    include_str!("prelude/itertools_twins.py"),
    include_str!("prelude/operator_twins.py"),
    include_str!("prelude/container_twins.py"),
    include_str!("prelude/heapq_twins.py"),
    include_str!("prelude/bisect_twins.py"),
    include_str!("prelude/math_twins.py"),
    include_str!("prelude/re_twins.py"),
];

type Compile = for<'py> fn(Python<'py>, &[&str]) -> PyResult<Bound<'py, PyAny>>;

static COMPILE: OnceLock<Compile> = OnceLock::new();

/// Names a quicker way to what [`compile`] gives.
pub fn set_compile(compile: Compile) {
    COMPILE.get_or_init(|| compile);
}

/// A list with a code object for each source.
pub fn compile<'py>(py: Python<'py>, sources: &[&str]) -> PyResult<Bound<'py, PyAny>> {
    let builtins = py.import("builtins")?;
    let codes = sources.iter().map(|source| builtins.call_method1("compile", (source, FILENAME, "exec", 0, true)));
    Ok(PyList::new(py, codes.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

pub fn get<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static NAMESPACE: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let load = || {
        // It has its own copy of the builtins, so that nothing changes them under it.
        let (namespace, builtins) = (PyDict::new(py), py.import("builtins")?);
        namespace.set_item("__builtins__", builtins.dict().copy()?)?;
        namespace.set_item("__name__", "augury.prelude")?;
        for code in COMPILE.get().copied().unwrap_or(compile)(py, SOURCES)?.try_iter()? {
            builtins.call_method1("exec", (code?, &namespace))?;
        }
        PyResult::Ok(namespace.unbind())
    };
    let namespace = NAMESPACE.get_or_try_init(py, || interruptions::postponed(py, load))?;
    namespace.bind(py).as_any().get_item(name)
}
