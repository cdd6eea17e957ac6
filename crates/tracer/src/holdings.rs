//! Searches what an object holds, as the garbage collector sees it. No Python runs.

use std::ffi::{c_int, c_void};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyModule, PyType};
use rustc_hash::FxHashSet;

use crate::binding;

/// A search gives up after this many objects.
const MOST_OBJECTS: usize = 4096;

/// Whether the end of a function or a bound method may be that of something with a finalizer, as far as can be seen.
pub fn holds_finalizer(callee: &Bound<'_, PyAny>) -> bool {
    // SAFETY: it is a live type.
    let has_finalizer = |object: &Bound<'_, PyAny>| unsafe { (*object.get_type_ptr()).tp_finalize.is_some() };
    search(callee, has_finalizer) == Some(true)
}

/// Whether `root` holds a wanted object, or nothing if it holds too much to tell.
///
/// Classes, modules and the globals of functions are not looked into.
pub(crate) fn search(root: &Bound<'_, PyAny>, is_wanted: impl Fn(&Bound<'_, PyAny>) -> bool) -> Option<bool> {
    let (mut found, mut opened, mut next) = (referents(root), FxHashSet::default(), 0);
    while let Some(object) = found.get(next) {
        next += 1;
        if is_wanted(object) {
            return Some(true);
        } else if found.len() < MOST_OBJECTS && opened.insert(object.as_ptr()) {
            found.extend(referents(object));
        }
    }
    (found.len() < MOST_OBJECTS).then_some(false)
}

fn referents<'py>(holder: &Bound<'py, PyAny>) -> Vec<Bound<'py, PyAny>> {
    unsafe extern "C" fn visit(object: *mut ffi::PyObject, found: *mut c_void) -> c_int {
        // SAFETY: this is the vector from below.
        let found = unsafe { &mut *found.cast::<Vec<*mut ffi::PyObject>>() };
        found.push(object);
        c_int::from(found.len() > MOST_OBJECTS)
    }
    if binding::is_function(holder) {
        let keyword_defaults = holder.getattr(pyo3::intern!(holder.py(), "__kwdefaults__")).ok();
        return [binding::closure(holder), binding::defaults(holder), keyword_defaults].into_iter().flatten().collect();
    } else if holder.is_instance_of::<PyType>() || holder.is_instance_of::<PyModule>() {
        return Vec::new();
    }
    let (class, mut found) = (holder.get_type_ptr(), Vec::<*mut ffi::PyObject>::new());
    // SAFETY: the GIL is held, and an object that takes part in collection can be traversed. It keeps the others alive.
    unsafe {
        if let Some(traverse) = (*class).tp_traverse.filter(|_| ffi::PyObject_IS_GC(holder.as_ptr()) != 0) {
            traverse(holder.as_ptr(), visit, (&raw mut found).cast());
        }
        found.into_iter().filter(|&it| it != class.cast()).map(|it| Bound::from_borrowed_ptr(holder.py(), it)).collect()
    }
}
