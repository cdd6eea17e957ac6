//! Tracebacks, and the exception that is being handled, for frames that CPython does not know of.

use std::ptr::null_mut;

use augury_abi::Failure;
use pyo3::exceptions::{PyBaseException, PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTraceback, PyTuple, PyType};
use pyo3::{ffi, intern};

use crate::operations::Position;
use crate::{Slot, binding, prelude};

unsafe extern "C" {
    fn PyErr_GetHandledException() -> *mut ffi::PyObject;
    fn PyErr_SetHandledException(exception: *mut ffi::PyObject);
    fn PyFrame_New(
        thread: *mut ffi::PyThreadState,
        code: *mut ffi::PyObject,
        globals: *mut ffi::PyObject,
        locals: *mut ffi::PyObject,
    ) -> *mut ffi::PyObject;
}

/// The exception of an error, without the prelude's frames at the start of its traceback.
pub fn value(py: Python<'_>, error: PyErr) -> Bound<'_, PyAny> {
    let error = without_frames(py, error, |code| code.getattr(intern!(py, "co_filename"))?.eq(prelude::FILENAME));
    error.into_value(py).into_bound(py).into_any()
}

/// Removes the outermost entries of the traceback, for as long as their code is ours.
pub(crate) fn without_frames(
    py: Python<'_>,
    error: PyErr,
    is_ours: impl Fn(&Bound<'_, PyAny>) -> PyResult<bool>,
) -> PyErr {
    let exception = error.into_value(py).into_bound(py).into_any();
    let is_hidden =
        |entry: &Bound<'_, PyAny>| is_ours(&entry.getattr(intern!(py, "tb_frame"))?.getattr(intern!(py, "f_code"))?);
    while let Some(Ok(next)) =
        traceback(&exception).filter(|entry| is_hidden(entry).unwrap_or(false)).map(|entry| entry.getattr("tb_next"))
    {
        set_traceback(&exception, &next);
    }
    PyErr::from_value(exception)
}

fn traceback<'py>(exception: &Bound<'py, PyAny>) -> Slot<'py> {
    // SAFETY: it is an exception. The result is a new reference, or null.
    unsafe { Bound::from_owned_ptr_or_opt(exception.py(), ffi::PyException_GetTraceback(exception.as_ptr())) }
        .filter(|entry| !entry.is_none())
}

fn set_traceback(exception: &Bound<'_, PyAny>, traceback: &Bound<'_, PyAny>) {
    // SAFETY: these are an exception, and a traceback or None.
    unsafe { ffi::PyException_SetTraceback(exception.as_ptr(), traceback.as_ptr()) };
}

/// Puts a frame in front of the traceback. The frame keeps the objects `kept` alive, as it would its variables.
pub fn add_to_traceback<'py>(
    exception: &Bound<'py, PyAny>,
    position: &Position<'_, 'py>,
    mut kept: Vec<Bound<'py, PyAny>>,
) {
    let (py, code) = (exception.py(), &position.context.code);
    let entry = || {
        let locals = PyDict::new(py);
        if !kept.is_empty() {
            // A tuple releases its last item first.
            if !code.graph.releases_last_first {
                kept.reverse();
            }
            locals.set_item(intern!(py, ".variables"), PyTuple::new(py, kept)?)?;
        }
        let (object, globals) =
            (code.for_tracebacks(py)?, binding::globals(position.home).expect("a home is a function"));
        // SAFETY: these are a code object and two dicts, and the GIL is held.
        let frame = unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                PyFrame_New(ffi::PyThreadState_Get(), object.as_ptr(), globals.as_ptr(), locals.as_ptr()),
            )
        }?;
        // SAFETY: the frame was just made, and is only looked at.
        unsafe { augury_objects::set_frame_line(frame.as_ptr(), code.line(position.pc)) };
        py.get_type::<PyTraceback>().call1((
            traceback(exception),
            frame,
            code.graph[position.pc].offset,
            code.line(position.pc),
        ))
    };
    // Short of memory or of stack, the exception matters more than its traceback.
    if !code.is_twin
        && let Ok(entry) = entry()
    {
        set_traceback(exception, &entry);
    }
}

/// Raises `error` as the `raise` statement does, so that it gets its `__context__`.
pub fn chained(py: Python<'_>, error: PyErr) -> PyErr {
    let exception = error.value(py);
    // SAFETY: these are an exception and its class.
    unsafe { ffi::PyErr_SetObject(exception.get_type().as_ptr(), exception.as_ptr()) };
    PyErr::fetch(py)
}

/// What `sys.exception()` gives.
pub fn being_handled(py: Python<'_>) -> Slot<'_> {
    // SAFETY: the result is a new reference, or null.
    unsafe { Bound::from_owned_ptr_or_opt(py, PyErr_GetHandledException()) }.filter(|exception| !exception.is_none())
}

/// Runs `action` with CPython knowing that `handled` is being handled.
#[inline]
pub fn while_handling<T>(handled: Option<&Bound<'_, PyAny>>, action: impl FnOnce() -> T) -> T {
    let Some(handled) = handled else { return action() };
    let set = |exception: Option<&Bound<'_, PyAny>>| {
        // SAFETY: the argument is an exception, None or null.
        unsafe { PyErr_SetHandledException(exception.map_or(null_mut(), Bound::as_ptr)) }
    };
    // The getter looks through to the callers of a running generator, but the setter writes only the generator's own
    // slot. What is still seen with that slot empty was never in it, and must not be put there afterwards.
    let (py, seen) = (handled.py(), being_handled(handled.py()));
    let none = py.None().into_bound(py);
    set(Some(&none));
    let own = seen.filter(|seen| being_handled(py).is_none_or(|outer| !outer.is(seen)));
    set(Some(handled));
    let result = action();
    set(own.as_ref().or(Some(&none)));
    result
}

/// Whether an `except` clause for `classes` catches `exception`, which may be a class as well.
pub fn matches(exception: &Bound<'_, PyAny>, classes: &Bound<'_, PyAny>) -> PyResult<bool> {
    if !classes.cast::<PyTuple>().map_or_else(|_| is_class(classes), |tuple| tuple.iter().all(|class| is_class(&class)))
    {
        let error = PyTypeError::new_err("catching classes that do not inherit from BaseException is not allowed");
        return Err(chained(classes.py(), error));
    }
    // SAFETY: both are live objects.
    Ok(unsafe { ffi::PyErr_GivenExceptionMatches(exception.as_ptr(), classes.as_ptr()) } != 0)
}

pub fn is_class(object: &Bound<'_, PyAny>) -> bool {
    object.cast::<PyType>().is_ok_and(|class| {
        // SAFETY: both are live types.
        unsafe {
            ffi::PyType_IsSubtype(class.as_type_ptr(), object.py().get_type::<PyBaseException>().as_type_ptr()) != 0
        }
    })
}

/// The name that models have for the class of `exception`.
pub(crate) fn failure_of(exception: &Bound<'_, PyAny>) -> Option<Failure> {
    let name = exception.get_type().name().ok()?;
    Failure::EXCEPTIONS.iter().find(|entry| name == entry.2).map(|entry| entry.0)
}

/// What a generator raises in place of a `StopIteration`.
pub(crate) fn from_stop_iteration<'py>(stop: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let error = stop.py().get_type::<PyRuntimeError>().call1(("generator raised StopIteration",))?;
    error.setattr("__context__", stop)?;
    error.setattr("__cause__", stop)?;
    Ok(error)
}

/// Whether an object is a class of exceptions that are made as `Exception`'s are, and whose end nothing notices.
pub fn is_plain(class: &Bound<'_, PyAny>) -> bool {
    // SAFETY: both are live types.
    class.is_exact_instance_of::<pyo3::types::PyType>()
        && unsafe {
            let (own, base) =
                (&*class.as_ptr().cast::<ffi::PyTypeObject>(), &*ffi::PyExc_Exception.cast::<ffi::PyTypeObject>());
            let slots = |of: &ffi::PyTypeObject| (of.tp_new.map(|it| it as usize), of.tp_init.map(|it| it as usize));
            slots(own) == slots(base) && own.tp_finalize.is_none()
        }
}
