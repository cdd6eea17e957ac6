//! Globals that compiled code assigns.
//!
//! Every assignment goes to the dict at once, so a signal handler, a finalizer or another thread sees what it would see
//! in CPython. It is quick because the entry has been found before, and a number that nothing else holds is overwritten.

use std::ptr;

use augury_abi::flag::{HOSTED, WHOLE};
use augury_runtime::host::Object;
use augury_runtime::{Failure, Outcome, Tag, Tags, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::hosted::{boxed, status};
use crate::{layout, release};

/// The bits of a dict's version that an assignment from compiled code leaves as they are.
pub const CPYTHONS_VERSION: u64 = (1 << 40) - 1;

/// The words of what the models `global.get` and `global.set` take. They hold until the dict is next changed by others.
pub fn variable(dict: &Bound<'_, PyDict>, name: &Bound<'_, PyString>) -> [u64; 3] {
    static NOWHERE: usize = 0;
    // SAFETY: both are alive, and the name is interned.
    let place = unsafe { layout::dict_place(dict.as_ptr(), name.as_ptr()).filter(|&it| !layout::is_lazy_import(*it)) };
    let place = place.map_or((&raw const NOWHERE).expose_provenance(), <*mut _>::expose_provenance);
    [Tag::Dict as u64 | HOSTED | WHOLE, dict.as_ptr().expose_provenance() as u64, place as u64]
}

pub(crate) unsafe fn assign(dict: Object, place: *mut Object, value: &Value) -> Outcome<()> {
    // SAFETY: the caller holds the GIL. The place is that of a value in the dict, which follows its key, or holds null.
    unsafe {
        let (dict, place) = (dict.cast::<PyObject>(), place.cast::<*mut PyObject>());
        let old = ptr::NonNull::new(*place).ok_or(Failure::Decline)?.as_ptr();
        if overwrite(dict, old, value) {
            return Ok(());
        }
        let new = boxed(value)?;
        // Whoever has noted the version must find another. CPython's own counter is out of reach, and never gets this far.
        let next =
            layout::dict_version(dict).checked_add(CPYTHONS_VERSION + 1).filter(|_| !layout::dict_is_watched(dict));
        match next.filter(|_| !Tags::HOLDERS.has(value.tag()) || ffi::PyObject_GC_IsTracked(dict) != 0) {
            Some(next) => {
                layout::set_dict_version(dict, next);
                *place = new.leak();
            }
            None => {
                ffi::Py_INCREF(old);
                status(ffi::PyDict_SetItem(dict, *place.sub(1), new.get())).inspect_err(|_| ffi::Py_DECREF(old))?;
                drop(new);
            }
        }
        release(old.cast());
        Ok(())
    }
}

pub(crate) unsafe fn assign_number(dict: Object, place: *mut Object, value: &Value) -> Outcome<()> {
    // SAFETY: as in `assign`.
    unsafe {
        let old = ptr::NonNull::new(*place).ok_or(Failure::Decline)?.as_ptr().cast();
        if overwrite(dict.cast(), old, value) {
            return Ok(());
        }
        if Tags::HOLDERS.has(crate::tag_of(old)) { Err(Failure::Decline) } else { assign(dict, place, value) }
    }
}

/// False for what a `lazy import` leaves in a namespace, until the name is first read.
#[inline]
pub fn is_loaded(found: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is alive.
    !unsafe { layout::is_lazy_import(found.as_ptr()) }
}

/// Turns a number that only the dict holds into another, and tells whether it could.
#[inline]
pub(crate) unsafe fn overwrite(dict: *mut PyObject, object: *mut PyObject, value: &Value) -> bool {
    // SAFETY: the object is alive, and each layout is written only for its exact type.
    unsafe {
        match value.tag() {
            _ if !value.owner().is_null() || ffi::Py_REFCNT(object) != 1 || layout::dict_is_watched(dict) => false,
            Tag::Float if ffi::PyFloat_CheckExact(object) != 0 => {
                (*object.cast::<ffi::PyFloatObject>()).ob_fval = f64::from_bits(value.bits());
                true
            }
            Tag::Int
                if ffi::PyLong_CheckExact(object) != 0 && !layout::SHARED_INTS.contains(&(value.bits() as i64)) =>
            {
                layout::overwrite_int(object, value.bits() as i64)
            }
            _ => false,
        }
    }
}
