//! The versions of dicts.
//!
//! From 3.12 the lowest bits of that word name the dict's watchers, and from 3.14 CPython no longer counts in the rest.
//! There a watcher of ours does, for the dicts that have been given to [`keep_version`].

use std::sync::atomic::{AtomicU64, Ordering};

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::dict::Dict;

const WATCHERS: u64 = if cfg!(Py_3_12) { 0xFF } else { 0 };

/// The bit of our watcher, if there is one.
static OURS: AtomicU64 = AtomicU64::new(0);

/// Tells whether there was room for another watcher, if one is needed.
pub(super) fn start_counting(_py: Python<'_>) -> bool {
    #[cfg(Py_3_14)]
    {
        use std::ffi::c_int;
        type Watcher = unsafe extern "C" fn(c_int, *mut PyObject, *mut PyObject, *mut PyObject) -> c_int;
        unsafe extern "C" {
            fn PyDict_AddWatcher(watcher: Watcher) -> c_int;
        }
        unsafe extern "C" fn count(_: c_int, dict: *mut PyObject, _: *mut PyObject, _: *mut PyObject) -> c_int {
            // The bits below are CPython's.
            const STEP: u64 = 1 << 12;
            // SAFETY: CPython calls this with a dict that it is about to change.
            unsafe { set_dict_version(dict, dict_version(dict).wrapping_add(STEP)) };
            0
        }
        // SAFETY: the token proves the GIL.
        match unsafe { PyDict_AddWatcher(count) } {
            ..0 => drop(PyErr::take(_py)),
            id => OURS.store(1 << id, Ordering::Relaxed),
        }
    }
    !cfg!(Py_3_14) || OURS.load(Ordering::Relaxed) != 0
}

/// Makes sure that [`dict_version`] follows this dict from now on.
pub fn keep_version(dict: &Bound<'_, PyDict>) {
    // SAFETY: it is a live dict, and this is all that `PyDict_Watch` does.
    unsafe { set_dict_version(dict.as_ptr(), dict_version(dict.as_ptr()) | OURS.load(Ordering::Relaxed)) }
}

/// A number that changes whenever the dict does, once it has been given to [`keep_version`].
///
/// # Safety
/// `dict` must be a live dict.
#[inline]
pub unsafe fn dict_version(dict: *mut PyObject) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { (*dict.cast::<Dict>()).version }
}

#[inline]
pub unsafe fn set_dict_version(dict: *mut PyObject, version: u64) {
    // SAFETY: the object is a dict.
    unsafe { (*dict.cast::<Dict>()).version = version }
}

/// Whether someone else has to hear of each change.
#[inline]
pub unsafe fn dict_is_watched(dict: *mut PyObject) -> bool {
    // SAFETY: the object is a dict.
    WATCHERS != 0 && unsafe { dict_version(dict) } & WATCHERS & !OURS.load(Ordering::Relaxed) != 0
}
