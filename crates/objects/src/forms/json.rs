//! The constant of `json` whose identity shows.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use augury_runtime::Value;
use augury_runtime::host::Hold;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::unbox;

static NAN: AtomicPtr<PyObject> = AtomicPtr::new(ptr::null_mut());

/// Finds the NaN that `json.loads` gives, once that has been imported. It fails in the middle of the import.
pub(crate) fn refresh(modules: &Bound<'_, PyDict>) -> PyResult<()> {
    if NAN.load(Ordering::Relaxed).is_null()
        && let Some(decoder) = modules.get_item("json.decoder")?
    {
        NAN.store(decoder.getattr("NaN")?.into_ptr(), Ordering::Release);
    }
    Ok(())
}

/// Any thread may call this.
pub(crate) fn nan() -> Value {
    let nan = NAN.load(Ordering::Acquire);
    // SAFETY: the reference that was stored is never given up.
    if nan.is_null() { f64::NAN.into() } else { unsafe { unbox(nan, Hold::Pinned) } }
}
