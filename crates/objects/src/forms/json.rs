//! The constant of `json` whose identity shows.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use augury_runtime::Value;
use augury_runtime::host::Hold;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use crate::unbox;

static NAN: AtomicPtr<PyObject> = AtomicPtr::new(ptr::null_mut());

/// Finds the NaN that `json.loads` gives, and returns the function that reads it on any thread.
pub(crate) fn find_nan(py: Python<'_>) -> PyResult<fn() -> Value> {
    NAN.store(py.import("json")?.call_method1("loads", ("NaN",))?.into_ptr(), Ordering::Release);
    // SAFETY: the reference that was just stored is never given up.
    Ok(|| unsafe { unbox(NAN.load(Ordering::Acquire), Hold::Pinned) })
}
