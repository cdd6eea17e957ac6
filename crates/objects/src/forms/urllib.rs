//! The named tuples of `urllib.parse`. They have no tag: a model makes the object itself.

use std::ffi::CStr;

use augury_runtime::host::Hold;
use augury_runtime::{Str, Value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyModule, PyTuple, PyType};
use pyo3::{ffi, intern};

use crate::boxing::Owned;
use crate::{to_object, unbox, without_collecting};

/// What the class `name` makes of `fields`, without its constructor, which is Python.
///
/// # Safety
/// The caller must hold the GIL.
pub(crate) unsafe fn record(name: &CStr, fields: &[Str]) -> Option<Value> {
    // SAFETY: the caller holds the GIL. The class is laid out as a tuple, and each place is filled once.
    unsafe {
        let class = class_named(Python::assume_attached(), name)?;
        // As in boxing, a collection must not run finalizers here.
        let allocate = || ffi::PyType_GenericAlloc(class.as_type_ptr(), fields.len() as isize);
        let record = Owned::new(without_collecting(class.py(), allocate));
        let filled = record.and_then(|record| {
            crate::layout::forget_tuple_hash(record.get());
            for (index, field) in (0..).zip(fields) {
                ffi::PyTuple_SET_ITEM(record.get(), index, Owned::new(to_object(field.value()))?.leak());
            }
            if cfg!(Py_3_15) {
                let name = intern!(class.py(), "_keep_empty").as_ptr();
                (ffi::PyObject_GenericSetAttr(record.get(), name, ffi::Py_False()) == 0).then_some(())?;
            }
            Some(unbox(record.get(), Hold::Counted))
        });
        if filled.is_none() {
            ffi::PyErr_Clear();
        }
        filled
    }
}

/// `None` if a program has put another class in its place.
fn class_named<'py>(py: Python<'py>, name: &CStr) -> Option<Bound<'py, PyType>> {
    // SAFETY: the token proves the GIL, and the interpreter keeps its table of modules alive.
    let modules = unsafe { Bound::from_borrowed_ptr(py, ffi::PyImport_GetModuleDict()) };
    let module_name = intern!(py, "urllib.parse");
    let module = modules.cast::<PyDict>().ok()?.get_item(module_name).ok()??.cast_into::<PyModule>().ok()?;
    let class = module.dict().get_item(name.to_str().ok()?).ok()??.cast_into_exact::<PyType>().ok()?;
    // SAFETY: the class is alive. One that Python code has made has a dict, and every class has a name.
    unsafe {
        let raw = &*class.as_type_ptr();
        let names = Bound::from_borrowed_ptr_or_opt(py, raw.tp_dict)?.cast_into::<PyDict>().ok()?;
        let is_genuine = CStr::from_ptr(raw.tp_name) == name
            && names
                .get_item(intern!(py, "__module__"))
                .ok()??
                .is(module.dict().get_item(intern!(py, "__name__")).ok()??)
            && class.is_subclass_of::<PyTuple>().ok()?;
        is_genuine.then_some(class)
    }
}
