//! NumPy's 64-bit scalars and its bool, and the inner loops of its ufuncs. NumPy 1 has other rules, and is left alone.

use std::ffi::{c_char, c_int, c_void};
use std::slice;

use augury_runtime::number::numpy::{self, LoopFunction, UFUNCS, Ufunc};
use augury_runtime::{Tag, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::Form;

pub(super) const FLOAT64: Form = Form {
    tag: Tag::Float64,
    module: "numpy",
    name: "float64",
    verify: |class| {
        let is_known = holds(class, 1.5, 1.5f64.to_bits())?;
        if is_known {
            let module = class.py().import("numpy._core._multiarray_umath")?;
            UFUNCS.iter().try_for_each(|ufunc| install_loop(ufunc, &module.getattr(ufunc.name)?))?;
        }
        Ok(is_known)
    },
    // SAFETY: the layout is verified. A NaN needs no allocation, since it gets its object's identity.
    unbox: |object, _| Some(Value::immediate(Tag::Float64, 0, unsafe { *contents(object) })),
    to_object: make_scalar,
};

pub(super) const INT64: Form = Form {
    tag: Tag::Int64,
    module: "numpy",
    name: "int64",
    verify: |class| holds(class, i64::MIN + 5, i64::MIN + 5),
    // SAFETY: the layout is verified.
    unbox: |object, _| Some(numpy::int64(unsafe { *contents(object) })),
    to_object: make_scalar,
};

pub(super) const BOOL: Form = Form {
    tag: Tag::NumpyBool,
    module: "numpy",
    name: "bool_",
    verify: |class| Ok(holds(class, true, 1u8)? && holds(class, false, 0u8)?),
    // SAFETY: the layout is verified.
    unbox: |object, _| Some(numpy::boolean(unsafe { *contents::<u8>(object) } != 0)),
    // SAFETY: the caller holds the GIL. The class gives one of its two instances.
    to_object: |value, class| unsafe {
        ffi::PyObject_CallOneArg(class, if value.bits() != 0 { ffi::Py_True() } else { ffi::Py_False() })
    },
};

/// A scalar's number follows the object's header.
fn contents<T>(scalar: *mut PyObject) -> *mut T {
    scalar.wrapping_add(1).cast()
}

/// Whether this is NumPy 2, and the scalar that is made from `sample` holds `expected`.
fn holds<'py, T: Copy + PartialEq>(
    class: &Bound<'py, PyType>,
    sample: impl IntoPyObject<'py>,
    expected: T,
) -> PyResult<bool> {
    let version: String = class.py().import("numpy")?.getattr("__version__")?.extract()?;
    let size: usize = class.getattr("__basicsize__")?.extract()?;
    if !version.starts_with("2.") || size < size_of::<PyObject>() + size_of::<T>() {
        return Ok(false);
    }
    let scalar = class.call1((sample,))?;
    // SAFETY: an instance is large enough.
    Ok(scalar.get_type().is(class) && unsafe { *contents::<T>(scalar.as_ptr()) } == expected)
}

unsafe fn make_scalar(value: &Value, class: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL. This is what NumPy's `PyArrayScalar_New` and `PyArrayScalar_ASSIGN` do.
    unsafe {
        let allocate = (*class.cast::<ffi::PyTypeObject>()).tp_alloc.unwrap_or(ffi::PyType_GenericAlloc);
        let scalar = allocate(class.cast(), 0);
        if !scalar.is_null() {
            *contents(scalar) = value.bits();
        }
        scalar
    }
}

/// The start of `PyUFuncObject`, which is part of NumPy's public C interface.
#[repr(C)]
struct UfuncObject {
    header: PyObject,
    input_count: c_int,
    output_count: c_int,
    operand_count: c_int,
    identity: c_int,
    functions: *const Option<LoopFunction>,
    data: *const *mut c_void,
    loop_count: c_int,
    reserved: c_int,
    name: *const c_char,
    /// For each loop, the type number of each operand.
    types: *const u8,
}

const NPY_DOUBLE: u8 = 12;

/// Hands over the first loop on doubles, which is the one that NumPy chooses.
fn install_loop(ufunc: &Ufunc, object: &Bound<'_, PyAny>) -> PyResult<()> {
    if object.get_type().fully_qualified_name()? != "numpy.ufunc" {
        return Ok(());
    }
    // SAFETY: the object is a ufunc, whose tables have an entry for each loop. NumPy is never unloaded.
    unsafe {
        let object = &*object.as_ptr().cast::<UfuncObject>();
        let operands = ufunc.arity + 1;
        if object.operand_count as usize != operands || object.types.is_null() || object.functions.is_null() {
            return Ok(());
        }
        let types = slice::from_raw_parts(object.types, object.loop_count as usize * operands);
        if let Some(index) = types.chunks(operands).position(|types| types.iter().all(|&number| number == NPY_DOUBLE))
            && let Some(function) = *object.functions.add(index)
        {
            ufunc.install(function, if object.data.is_null() { std::ptr::null_mut() } else { *object.data.add(index) });
        }
    }
    Ok(())
}
