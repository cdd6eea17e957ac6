//! Calls that come as CPython has them on its stack, with no tuple. PyO3 has no way to declare that.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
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
    // What PyO3 wraps its own methods in. The public `Python::attach` would ask CPython for the GIL that we have.
    let guarded = pyo3::get_trampoline_function!(fastcall_cfunction_with_keywords, call);
    // SAFETY: CPython calls this with the GIL, and with what `call` needs.
    unsafe {
        // CPython counts a call with a tuple, and `depth::counted_once` relies on that.
        if ffi::Py_EnterRecursiveCall(c" while calling a Python object".as_ptr()) != 0 {
            return std::ptr::null_mut();
        }
        let result = guarded(callable, args, ffi::PyVectorcall_NARGS(count), names);
        ffi::Py_LeaveRecursiveCall();
        result
    }
}

/// # Safety
/// `callable` must be a dispatcher, and `args` must be `count` arguments and then a value for each of the `names`.
#[inline(always)]
unsafe fn call(
    py: Python<'_>,
    callable: *mut ffi::PyObject,
    args: *const *mut ffi::PyObject,
    count: isize,
    names: *mut ffi::PyObject,
) -> PyResult<*mut ffi::PyObject> {
    // SAFETY: as the caller promises. A `Bound` is a pointer to a live object.
    let (dispatcher, names, all) = unsafe {
        let names = Borrowed::from_ptr_or_opt(py, names).map(|names| names.cast_unchecked::<PyTuple>());
        let all: &[Bound<'_, PyAny>] = match count as usize + names.map_or(0, |names| names.len()) {
            0 => &[],
            length => std::slice::from_raw_parts(args.cast(), length),
        };
        (Borrowed::from_ptr(py, callable).cast_unchecked::<Dispatcher>(), names, all)
    };
    let (dispatcher, count) = (dispatcher.get(), count as usize);
    match names.filter(|names| !are_in_place(dispatcher, count, names)) {
        None => dispatcher.call(py, all, None),
        Some(names) => dispatcher.call(py, &all[..count], Some(&keywords(&names, &all[count..])?)),
    }
    .map(Bound::into_ptr)
}

/// Whether the keywords name the next parameters in their order, and so may as well be left out.
fn are_in_place(dispatcher: &Dispatcher, count: usize, names: &Bound<'_, PyTuple>) -> bool {
    let Ok(speculation) = dispatcher.0.get(names.py()).speculation(names.py()) else { return false };
    let signature = &speculation.context.code.signature;
    let is_named = |(name, parameter): (&Bound<'_, PyAny>, &String)| {
        name.cast_exact::<PyString>().is_ok_and(|name| name == parameter.as_str())
    };
    count >= signature.positional_only
        && count + names.len() <= signature.positional
        && names.as_slice().iter().zip(&signature.names[count..]).all(is_named)
}

fn keywords<'py>(names: &Bound<'py, PyTuple>, values: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyDict>> {
    let kwargs = PyDict::new(names.py());
    names.iter().zip(values).try_for_each(|(name, value)| kwargs.set_item(name, value))?;
    Ok(kwargs)
}
