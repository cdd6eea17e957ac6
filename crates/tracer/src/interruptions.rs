//! Exceptions that come from outside: from a signal handler, or from another thread.
//!
//! CPython raises them in whichever Python code runs next. That may be the prelude, asked a question whose failure is
//! no error. And it is never a traced or a compiled loop, which has to ask for them.

use std::ffi::{c_int, c_ulong, c_void};

use pyo3::exceptions::{PyException, PyRecursionError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::{exceptions, prelude};

unsafe extern "C" {
    fn PyThread_get_thread_ident() -> c_ulong;
}

/// Runs a `question` that changes nothing, for a caller that drops errors. An interruption is raised later instead.
///
/// A handler may raise any class, so an interruption is known by this: it does not come again.
pub fn postponed<T>(py: Python<'_>, question: impl Fn() -> PyResult<T>) -> PyResult<T> {
    question().or_else(|first| {
        let second = question();
        let is_own = first.is_instance_of::<PyException>(py)
            && second.as_ref().is_err_and(|second| second.get_type(py).is(first.get_type(py)));
        if !is_own {
            raise_later(exceptions::value(py, first));
        }
        second
    })
}

/// The text of a name. `to_string` would go through `str`, which runs signal handlers and loses what they raise.
pub fn text_of(name: &Bound<'_, PyAny>) -> String {
    name.cast::<PyString>().map(|text| text.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Raises what CPython would raise between two instructions.
pub(crate) fn receive(py: Python<'_>) -> PyResult<()> {
    match prelude::get(py, "do_nothing")?.call0() {
        Err(error) if !error.is_instance_of::<PyRecursionError>(py) => {
            Err(PyErr::from_value(exceptions::value(py, error)))
        }
        _ => Ok(()),
    }
}

/// An exception, and the thread that it is meant for.
type Postponed = (Py<PyAny>, c_ulong);

pub fn raise_later(exception: Bound<'_, PyAny>) {
    // SAFETY: the box is given up once, by `deliver`, or here if CPython has no room for the call.
    unsafe {
        let postponed: *mut Postponed = Box::into_raw(Box::new((exception.unbind(), PyThread_get_thread_ident())));
        if ffi::Py_AddPendingCall(Some(deliver), postponed.cast()) != 0 {
            drop(Box::from_raw(postponed));
        }
    }
}

extern "C" fn deliver(postponed: *mut c_void) -> c_int {
    // SAFETY: CPython calls this once, on the main thread and with the GIL, with the box that `raise_later` made.
    unsafe {
        let (exception, thread) = *Box::from_raw(postponed.cast::<Postponed>());
        let exception = exception.into_bound(Python::assume_attached());
        if thread == PyThread_get_thread_ident() {
            ffi::PyErr_SetObject(exception.get_type().as_ptr(), exception.as_ptr());
            return -1;
        }
        // Other threads are only ever sent a class.
        ffi::PyThreadState_SetAsyncExc(thread as _, exception.get_type().as_ptr());
        0
    }
}
