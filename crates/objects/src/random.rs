//! Draws from the generator behind the functions of `random`. Its methods are C, so no Python runs.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// `random.random()`.
///
/// # Safety
/// The caller must hold the GIL.
pub(crate) unsafe fn float() -> Option<f64> {
    static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // SAFETY: as the caller promises.
    let py = unsafe { Python::assume_attached() };
    method(py, &METHOD, "random")?.call0().ok()?.extract().ok()
}

/// `random.getrandbits(count)`, for up to 64 bits.
///
/// # Safety
/// The caller must hold the GIL.
pub(crate) unsafe fn bits(count: u32) -> Option<u64> {
    static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // SAFETY: as the caller promises.
    let py = unsafe { Python::assume_attached() };
    method(py, &METHOD, "getrandbits")?.call1((count,)).ok()?.extract().ok()
}

fn method<'a, 'py>(py: Python<'py>, known: &'a PyOnceLock<Py<PyAny>>, name: &str) -> Option<&'a Bound<'py, PyAny>> {
    let find = || py.import("random")?.getattr("_inst")?.getattr(name).map(Bound::unbind);
    Some(known.get_or_try_init(py, find).ok()?.bind(py))
}
