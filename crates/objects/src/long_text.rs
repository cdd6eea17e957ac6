//! The latest copies of long strings that are not ASCII.
//!
//! A loop over `self.text[i]` unboxes the same string in each round, and copying it each time would be quadratic.
//! The copies are counted values, so each thread has its own. They are kept in CPython's dict for that thread, which
//! unlike Rust's thread-local storage is cleared under the GIL.

use std::collections::VecDeque;
use std::ffi::CStr;

use augury_runtime::Value;
use pyo3::ffi::{self, PyObject};
use pyo3::{Python, intern};

/// Below this many code points, a new copy is about as quick.
const LONG: isize = 128;
/// How many strings a thread keeps alive.
const KEPT: usize = 4;
const CAPSULE: &CStr = c"augury.long_text";

type Copies = VecDeque<Value>;

/// What `copy` gave for this string not long ago, or else what it gives now.
///
/// # Safety
/// `object` must be a string, and the result of `copy` must remember it.
pub(crate) unsafe fn recent_copy(py: Python<'_>, object: *mut PyObject, copy: impl FnOnce() -> Value) -> Value {
    // SAFETY: the token proves the GIL. Only this thread uses its copies, and nothing here runs Python.
    unsafe {
        let copies = if ffi::PyUnicode_GET_LENGTH(object) < LONG { None } else { copies_of_thread(py) };
        let Some(copies) = copies.map(|copies| &mut *copies) else { return copy() };
        if let Some(known) = copies.iter().find(|known| known.stand_in() == Some(object.cast())) {
            return known.clone();
        }
        // A string that only its copy refers to cannot come again.
        copies.retain(|known| known.stand_in().is_some_and(|original| ffi::Py_REFCNT(original.cast()) > 1));
        copies.truncate(KEPT - 1);
        copies.push_front(copy());
        copies[0].clone()
    }
}

fn copies_of_thread(py: Python<'_>) -> Option<*mut Copies> {
    unsafe extern "C" fn free(capsule: *mut PyObject) {
        // SAFETY: the capsule owns the box, and ends under the GIL.
        drop(unsafe { Box::from_raw(ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast::<Copies>()) });
    }
    let key = intern!(py, "augury.long_text").as_ptr();
    // SAFETY: the token proves the GIL. The thread's dict keeps the capsule, and so the box, until the thread ends.
    unsafe {
        if !ffi::PyErr_Occurred().is_null() {
            return None;
        }
        // Making the dict could start a collection, and with it a finalizer.
        let dict = crate::without_collecting(py, || ffi::PyThreadState_GetDict());
        if dict.is_null() {
            return None;
        }
        let mut capsule = ffi::PyDict_GetItem(dict, key);
        if capsule.is_null() {
            capsule = ffi::PyCapsule_New(Box::into_raw(Box::<Copies>::default()).cast(), CAPSULE.as_ptr(), Some(free));
            let is_stored = !capsule.is_null() && ffi::PyDict_SetItem(dict, key, capsule) == 0;
            ffi::Py_XDECREF(capsule);
            if !is_stored {
                ffi::PyErr_Clear();
                return None;
            }
        }
        Some(ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast())
    }
}
