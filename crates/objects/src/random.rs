//! Draws from a generator of `random`. Its methods are C, so no Python runs.

use augury_runtime::host::Object;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// `_random.Random.random`.
///
/// # Safety
/// The caller must hold the GIL, and the generator must be alive.
pub(crate) unsafe fn float(generator: Option<Object>) -> Option<f64> {
    static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // SAFETY: as the caller promises.
    let generator = unsafe { or_default(generator) }?;
    method(generator.py(), &METHOD, "random")?.call1((generator,)).ok()?.extract().ok()
}

/// `_random.Random.getrandbits`, for up to 64 bits.
///
/// # Safety
/// As for [`float`].
pub(crate) unsafe fn bits(generator: Option<Object>, count: u32) -> Option<u64> {
    static METHOD: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // SAFETY: as the caller promises.
    let generator = unsafe { or_default(generator) }?;
    method(generator.py(), &METHOD, "getrandbits")?.call1((generator, count)).ok()?.extract().ok()
}

unsafe fn or_default<'py>(generator: Option<Object>) -> Option<Bound<'py, PyAny>> {
    static DEFAULT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    // SAFETY: as for `float`.
    let py = unsafe { Python::assume_attached() };
    match generator {
        // SAFETY: as for `float`.
        Some(generator) => Some(unsafe { Bound::from_borrowed_ptr(py, generator.cast()) }),
        None => DEFAULT.import(py, "random", "_inst").ok().cloned(),
    }
}

fn method<'a, 'py>(py: Python<'py>, known: &'a PyOnceLock<Py<PyAny>>, name: &str) -> Option<&'a Bound<'py, PyAny>> {
    let find = || py.import("_random")?.getattr("Random")?.getattr(name).map(Bound::unbind);
    Some(known.get_or_try_init(py, find).ok()?.bind(py))
}
