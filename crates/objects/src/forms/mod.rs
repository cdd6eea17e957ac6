//! The types of libraries that have a tag, one file for each library.
//!
//! A type is recognized once its module has been imported by someone else: see [`refresh`].

mod collections;
pub(crate) mod datetime;
mod hashlib;
pub(crate) mod json;
mod numpy;
pub(crate) mod re;
pub(crate) mod urllib;

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use augury_runtime::host::Hold;
use augury_runtime::{Tag, Tags, Value};
use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

const FORMS: &[Form] = &[
    collections::COUNTER,
    collections::DEFAULT_DICT,
    collections::DEQUE,
    datetime::DATE_TIME,
    datetime::DATE,
    datetime::TIME_DELTA,
    datetime::TIME,
    datetime::TIME_ZONE,
    hashlib::DIGEST,
    numpy::FLOAT64,
    numpy::INT64,
    numpy::BOOL,
    re::PATTERN,
    re::MATCH,
];

/// For each tag, the index of its form.
const INDICES: [usize; Tag::ALL.len()] = {
    let (mut indices, mut index) = ([usize::MAX; Tag::ALL.len()], 0);
    while index < FORMS.len() {
        indices[FORMS[index].tag as usize] = index;
        index += 1;
    }
    indices
};

/// The tags that have a form.
pub(crate) const TAGS: Tags = {
    let (mut tags, mut index) = (Tags::EMPTY, 0);
    while index < FORMS.len() {
        tags = tags.union(Tags::of(&[FORMS[index].tag]));
        index += 1;
    }
    tags
};

/// How the instances of one class become values, and back.
pub(crate) struct Form {
    pub tag: Tag,
    /// Where the class is found.
    pub module: &'static str,
    pub name: &'static str,
    /// Tests what `unbox` believes of the class. If that is wrong, its instances stay [`Tag::Object`]s.
    pub verify: fn(class: &Bound<'_, PyType>) -> PyResult<bool>,
    /// Reads an exact instance, or gives `None` for one that stays a [`Tag::Object`]. Under [`Hold::Pinned`], it may
    /// only read memory. The caller ties the result to the object, be it immediate or a new allocation.
    pub unbox: unsafe fn(object: *mut PyObject, Hold) -> Option<Value>,
    /// Gives a new reference, or null with an exception set. The caller has the GIL, and notes the object in the
    /// value's header if it has one.
    pub to_object: unsafe fn(&Value, class: *mut PyObject) -> *mut PyObject,
}

/// For each form, its class once that is verified.
static CLASSES: [AtomicPtr<PyObject>; FORMS.len()] = [const { AtomicPtr::new(ptr::null_mut()) }; FORMS.len()];

/// Recognizes the types of the modules that have been imported since the last call.
pub fn refresh(py: Python<'_>) {
    static MODULES_SEEN: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the token proves the GIL, and the interpreter keeps its table of modules alive.
    let modules = unsafe { Bound::from_borrowed_ptr(py, ffi::PyImport_GetModuleDict()) };
    let Ok(modules) = modules.cast::<PyDict>() else { return };
    if MODULES_SEEN.swap(modules.len(), Ordering::Relaxed) == modules.len() || !crate::layouts_hold() {
        return;
    }
    // It fails while a module is still being imported.
    if crate::species::refresh(modules).and(json::refresh(modules)).is_err() {
        MODULES_SEEN.store(0, Ordering::Relaxed);
    }
    for (form, known) in FORMS.iter().zip(&CLASSES).filter(|(_, known)| known.load(Ordering::Relaxed).is_null()) {
        let Ok(Some(module)) = modules.get_item(form.module) else { continue };
        match class_in(&module, form) {
            Ok(class) if may_have_tag(class.as_type_ptr()) && ask(py, &|| (form.verify)(&class)).unwrap_or(false) => {
                known.store(class.into_ptr(), Ordering::Release)
            }
            Ok(_) => {}
            // The module is still being imported.
            Err(_) => MODULES_SEEN.store(0, Ordering::Relaxed),
        }
    }
}

/// Asks a question whose failure is no error, and has a signal's exception raised later instead of dropped.
pub type Ask = fn(Python<'_>, &dyn Fn() -> PyResult<bool>) -> PyResult<bool>;

static ASK: OnceLock<Ask> = OnceLock::new();

pub fn set_ask(ask: Ask) {
    ASK.get_or_init(|| ask);
}

fn ask(py: Python<'_>, question: &dyn Fn() -> PyResult<bool>) -> PyResult<bool> {
    ASK.get().map_or_else(question, |ask| ask(py, question))
}

fn class_in<'py>(module: &Bound<'py, PyAny>, form: &Form) -> PyResult<Bound<'py, PyType>> {
    Ok(module.getattr(form.name)?.cast_into()?)
}

/// A quick test that most of the users' own classes fail.
#[inline(always)]
pub(crate) fn may_have_tag(class: *mut ffi::PyTypeObject) -> bool {
    // SAFETY: callers pass a live class.
    unsafe { (*class).tp_flags & (ffi::Py_TPFLAGS_IMMUTABLETYPE | ffi::Py_TPFLAGS_DICT_SUBCLASS) != 0 }
}

#[inline]
pub(crate) unsafe fn unbox(object: *mut PyObject, hold: Hold) -> Option<Value> {
    // SAFETY: the object is alive, and a form is given only instances of its class.
    unsafe {
        let class = ffi::Py_TYPE(object).cast();
        let index = CLASSES.iter().position(|known| known.load(Ordering::Acquire) == class)?;
        (FORMS[index].unbox)(object, hold)
    }
}

#[inline]
pub(crate) unsafe fn to_object(value: &Value) -> *mut PyObject {
    let index = INDICES[value.tag() as usize];
    let class = CLASSES.get(index).map_or(ptr::null_mut(), |known| known.load(Ordering::Acquire));
    // SAFETY: the caller holds the GIL, and the class is the form's.
    unsafe { if class.is_null() { to_object_of_new_class(value) } else { (FORMS[index].to_object)(value, class) } }
}

/// A model can give a value of a type whose module nothing has imported yet.
#[cold]
unsafe fn to_object_of_new_class(value: &Value) -> *mut PyObject {
    // SAFETY: the caller holds the GIL, the class is the form's, and the reference is new.
    unsafe {
        made(|py| {
            let form = FORMS.get(INDICES[value.tag() as usize]);
            let form = form.ok_or_else(|| PySystemError::new_err(format!("{:?} has no Python form", value.tag())))?;
            let class = class_in(py.import(form.module)?.as_any(), form)?;
            Bound::from_owned_ptr_or_err(py, (form.to_object)(value, class.as_ptr()))
        })
    }
}

/// A new reference to what `make` gives, or null with its exception set.
unsafe fn made(make: impl FnOnce(Python<'_>) -> PyResult<Bound<'_, PyAny>>) -> *mut PyObject {
    // SAFETY: the caller holds the GIL.
    let py = unsafe { Python::assume_attached() };
    make(py).map_err(|error| error.restore(py)).map_or(ptr::null_mut(), Bound::into_ptr)
}
