//! Calls that come as CPython has them on its stack, with no tuple. PyO3 has no way to declare that.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTypeInfo, ffi};

use super::dispatcher::Dispatcher;

/// Where CPython finds the function, in each instance.
pub struct Slot(ffi::vectorcallfunc);

impl Default for Slot {
    fn default() -> Slot {
        Slot(vectorcall)
    }
}

/// Makes the class of `dispatcher` take such calls, unless it has a `__call__` of its own.
pub fn enable(dispatcher: &Bound<'_, Dispatcher>) {
    let offset = (&raw const dispatcher.get().1.0).addr() - dispatcher.as_ptr().addr();
    let (class, base) = (dispatcher.get_type().as_type_ptr(), Dispatcher::type_object_raw(dispatcher.py()));
    // SAFETY: both classes are alive, this thread has the GIL, and every instance has its slot at that offset.
    unsafe {
        if (*class).tp_call.map(|call| call as usize) == (*base).tp_call.map(|call| call as usize) {
            (*class).tp_vectorcall_offset = offset as isize;
            (*class).tp_flags |= ffi::Py_TPFLAGS_HAVE_VECTORCALL;
        }
    }
}

unsafe extern "C" fn vectorcall(
    callable: *mut ffi::PyObject,
    args: *const *mut ffi::PyObject,
    count: usize,
    names: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: CPython calls this with the GIL, for a dispatcher. It keeps `count` arguments alive, and after them a
    // value for each name. A `Bound` is a pointer to a live object.
    unsafe {
        // CPython counts a call with a tuple, and `depth::counted_once` relies on that.
        if ffi::Py_EnterRecursiveCall(c" while calling a Python object".as_ptr()) != 0 {
            return std::ptr::null_mut();
        }
        let result = Python::attach_unchecked(|py| {
            let dispatcher = Borrowed::from_ptr(py, callable).cast_unchecked::<Dispatcher>();
            let names = Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
            let positional = ffi::PyVectorcall_NARGS(count) as usize;
            let all: &[Bound<'_, PyAny>] = match positional + names.map_or(0, |names| names.len()) {
                0 => &[],
                length => std::slice::from_raw_parts(args.cast(), length),
            };
            let (args, values) = all.split_at(positional);
            let call = || {
                let kwargs = names.map(|names| keywords(&names, values)).transpose()?;
                dispatcher.get().call(py, args, kwargs.as_ref())
            };
            let result = catch_unwind(AssertUnwindSafe(call));
            result.unwrap_or_else(|_| Err(PanicException::new_err("Augury has panicked"))).map_or_else(
                |error| {
                    error.restore(py);
                    std::ptr::null_mut()
                },
                Bound::into_ptr,
            )
        });
        ffi::Py_LeaveRecursiveCall();
        result
    }
}

#[cold]
fn keywords<'py>(names: &Bound<'py, PyTuple>, values: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyDict>> {
    let kwargs = PyDict::new(names.py());
    names.iter().zip(values).try_for_each(|(name, value)| kwargs.set_item(name, value))?;
    Ok(kwargs)
}
