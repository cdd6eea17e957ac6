//! All that is known of how CPython 3.11 to 3.15 lay out their objects.
//!
//! Worker threads read objects while another thread holds the GIL for them. So nothing that reads here calls the C API
//! or writes, not even a count or a cached hash. [`verify`] compares this knowledge with the interpreter at import.
//!
//! # Safety
//! Every function takes a live object of the type that it is named after, which nothing changes meanwhile.

pub mod borrowing;
mod deque;
mod dict;
mod frame;
pub mod instance;
mod iterator;
mod scalar;
mod set;
mod verify;
mod version;

pub use deque::{deque_changes, deque_item, deque_items, deque_shape};
pub use dict::{default_factory, dict_at, dict_end, dict_entry, dict_find, dict_has_few_strings, dict_len, dict_place};
pub use frame::{Halted, frame_function, set_frame_line};
pub use iterator::place_iterator;
pub use scalar::{
    SHARED_INTS, Units, big_int, bytes, cached_hash, float, hash_secret, overwrite_int, small_int, units,
};
pub use set::{fill_set, set_contains, set_finger, set_shape, set_slots};
pub use verify::verify;
pub use version::{dict_is_watched, dict_version, keep_version, set_dict_version};

use pyo3::ffi::{self, PyObject};

/// How machine code reads objects in place, as LLVM IR.
pub fn routines() -> String {
    let immortal = if cfg!(Py_3_12) { 1_u64 << 31 } else { 0 };
    concat!(include_str!("routines.ll"), "\n", include_str!("borrowing.ll"))
        .replace("<SIGNED_DIGITS>", borrowing::DIGITS_ROUTINE)
        .replace("<VALUES>", instance::VALUES_ROUTINE)
        .replace("<SIZE>", &std::mem::offset_of!(ffi::PyTypeObject, tp_basicsize).to_string())
        .replace("<ITEMS>", &std::mem::offset_of!(ffi::PyTupleObject, ob_item).to_string())
        .replace("<NEW>", &std::mem::offset_of!(ffi::PyTypeObject, tp_new).to_string())
        .replace("<FLAGS>", &std::mem::offset_of!(ffi::PyTypeObject, tp_flags).to_string())
        .replace("<IMMORTAL>", &immortal.to_string())
        .replace("<TEXT>", &size_of::<ffi::PyASCIIObject>().to_string())
}

/// The address of a symbol that [`routines`] needs.
pub fn symbol(name: &str) -> Option<usize> {
    unsafe extern "C" fn unbox(object: *mut PyObject, is_pinned: bool, out: *mut augury_runtime::Value) {
        // SAFETY: machine code has read the object from a container, and gives room for a value.
        unsafe { out.write(crate::unbox(object, if is_pinned { crate::Hold::Pinned } else { crate::Hold::Counted })) }
    }
    let class = match name {
        "host.unbox" => return Some(unbox as *const () as usize),
        "host.species" => return Some(crate::species::species_code as *const () as usize),
        "host.field" => return Some(crate::species::field as *const () as usize),
        // SAFETY: both are set before any module is loaded.
        "host.none" => return Some(unsafe { ffi::Py_None() }.addr()),
        // SAFETY: as above.
        "host.new" => return unsafe { ffi::PyBaseObject_Type.tp_new }.map(|new| new as usize),
        "PyFloat_Type" => &raw mut ffi::PyFloat_Type,
        "PyBool_Type" => &raw mut ffi::PyBool_Type,
        "PyDict_Type" => &raw mut ffi::PyDict_Type,
        "PyList_Type" => &raw mut ffi::PyList_Type,
        "PyTuple_Type" => &raw mut ffi::PyTuple_Type,
        "PyLong_Type" => &raw mut ffi::PyLong_Type,
        "PyUnicode_Type" => &raw mut ffi::PyUnicode_Type,
        _ => return None,
    };
    Some(class.addr())
}

/// Whether it stands for a module, or a name from one, that has not been imported yet.
#[inline]
pub unsafe fn is_lazy_import(_object: *mut PyObject) -> bool {
    #[cfg(Py_3_15)]
    {
        unsafe extern "C" {
            static mut PyLazyImport_Type: ffi::PyTypeObject;
        }
        // SAFETY: the object is alive.
        unsafe { ffi::Py_TYPE(_object) == &raw mut PyLazyImport_Type }
    }
    #[cfg(not(Py_3_15))]
    false
}

/// Completes a tuple that has come zeroed from `tp_alloc`. From 3.14 it caches its hash, and -1 says that it has none.
pub unsafe fn forget_tuple_hash(_tuple: *mut PyObject) {
    #[cfg(Py_3_14)]
    // SAFETY: the object is a tuple, whose structure is public.
    unsafe {
        (*_tuple.cast::<ffi::PyTupleObject>()).ob_hash = -1
    };
}

/// Whether the object's count is never changed.
#[inline]
pub unsafe fn is_immortal(object: *mut PyObject) -> bool {
    // SAFETY: every object starts with its count, whose lower half is negative in one that is immortal.
    cfg!(Py_3_12) && unsafe { *object.cast::<i32>() } < 0
}

/// Takes a reference to a mortal object.
#[inline]
pub unsafe fn count(object: *mut PyObject) {
    // SAFETY: every object starts with its count.
    unsafe { *object.cast::<isize>() += 1 }
}

/// Frees an object whose count has reached zero. This needs the GIL.
#[inline]
pub unsafe fn free(object: *mut PyObject) {
    // SAFETY: the one reference that is made up here is given up at once.
    unsafe {
        count(object);
        ffi::Py_DECREF(object);
    }
}

/// The items of a list or a tuple.
#[inline]
pub unsafe fn sequence_items<'a>(object: *mut PyObject) -> &'a [*mut PyObject] {
    // SAFETY: these structures are public. An empty list may have no array.
    unsafe {
        let length = (*object.cast::<ffi::PyVarObject>()).ob_size as usize;
        if length == 0 {
            &[]
        } else if ffi::Py_TYPE(object) == &raw mut ffi::PyList_Type {
            std::slice::from_raw_parts((*object.cast::<ffi::PyListObject>()).ob_item, length)
        } else {
            std::slice::from_raw_parts((&raw const (*object.cast::<ffi::PyTupleObject>()).ob_item).cast(), length)
        }
    }
}
