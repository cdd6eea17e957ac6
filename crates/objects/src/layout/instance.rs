//! Instances, and the table of names that those of one class share.

use std::ptr;

use pyo3::ffi::{self, PyObject, PyTypeObject};

use super::dict::{Keys, key_count, shared_index};

const MANAGED_DICT: std::ffi::c_ulong = 1 << 4;
const INLINE_VALUES: std::ffi::c_ulong = if cfg!(Py_3_13) { 1 << 2 } else { MANAGED_DICT };

/// `host.values` for `routines.ll`: the same as [`values`].
pub(super) const VALUES_ROUTINE: &str = if cfg!(Py_3_14) {
    "%class = call ptr @pointer(ptr %object, i64 8)
  %size = call i64 @word(ptr %class, i64 <SIZE>)
  %end = getelementptr i8, ptr %object, i64 %size
  %counts = call i64 @word(ptr %end, i64 0)
  %is_valid = call i1 @has(i64 %counts, i64 u0xFF000000)
  %start = getelementptr i8, ptr %end, i64 8
  %values = select i1 %is_valid, ptr %start, ptr null"
} else if cfg!(Py_3_13) {
    "%counts = call i64 @word(ptr %object, i64 16)
  %is_valid = call i1 @has(i64 %counts, i64 u0xFF000000)
  %start = getelementptr i8, ptr %object, i64 24
  %values = select i1 %is_valid, ptr %start, ptr null"
} else if cfg!(Py_3_12) {
    "%marked = call i64 @word(ptr %object, i64 -24)
  %is_valid = call i1 @has(i64 %marked, i64 1)
  %address = add i64 %marked, 1
  %start = inttoptr i64 %address to ptr
  %values = select i1 %is_valid, ptr %start, ptr null"
} else {
    "%values = call ptr @pointer(ptr %object, i64 -32)"
};

/// The table of a class whose instances start without a real dict. Names are only ever added to it.
#[inline]
unsafe fn shared_keys(class: *mut PyTypeObject) -> Option<*const Keys> {
    // SAFETY: only a class on the heap has the flag.
    unsafe {
        let has_table = (*class).tp_flags & INLINE_VALUES != 0;
        has_table.then(|| (*class.cast::<ffi::PyHeapTypeObject>()).ht_cached_keys.cast_const().cast::<Keys>())
    }
    .filter(|keys| !keys.is_null())
}

/// How many names the table has, if there is one.
#[inline]
pub unsafe fn shared_count(class: *mut PyTypeObject) -> Option<usize> {
    // SAFETY: the class keeps its table alive.
    unsafe { shared_keys(class).map(|keys| key_count(keys)) }
}

/// Where the table has this interned name.
pub unsafe fn shared_position(class: *mut PyTypeObject, name: *mut PyObject) -> Option<usize> {
    // SAFETY: as for `shared_count`.
    unsafe { shared_index(shared_keys(class)?, name) }
}

/// The array of an instance of a class that has a table. It is null once the values have moved into a dict.
#[inline]
pub unsafe fn values(object: *mut PyObject) -> *mut *mut PyObject {
    let words = object.cast::<*mut u8>();
    // SAFETY: before 3.13 a word in front of the object points at the array. Since then it follows the object,
    // which before 3.14 is only a header.
    unsafe {
        if cfg!(Py_3_13) {
            let size =
                if cfg!(Py_3_14) { (*ffi::Py_TYPE(object)).tp_basicsize as usize } else { size_of::<PyObject>() };
            let counts = object.cast::<u8>().add(size);
            if *counts.add(3) == 0 { ptr::null_mut() } else { counts.add(8).cast() }
        } else if cfg!(Py_3_12) {
            if (*words.sub(3)).addr() & 1 == 0 { ptr::null_mut() } else { (*words.sub(3)).add(1).cast() }
        } else {
            (*words.sub(4)).cast()
        }
    }
}

/// Whether [`dict`] can find the dicts of its instances.
pub unsafe fn has_plain_dict(class: *mut PyTypeObject) -> bool {
    // SAFETY: the class is alive.
    unsafe { (*class).tp_flags & MANAGED_DICT != 0 || (*class).tp_dictoffset > 0 }
}

/// The real dict of an instance, or null.
#[inline]
pub unsafe fn dict(object: *mut PyObject) -> *mut PyObject {
    // SAFETY: the class says where the word is.
    unsafe {
        let class = &*ffi::Py_TYPE(object);
        let offset = if class.tp_flags & MANAGED_DICT != 0 { -24 } else { class.tp_dictoffset };
        let dict = if offset == 0 { ptr::null_mut() } else { *object.byte_offset(offset).cast::<*mut PyObject>() };
        if dict.addr() & 1 == 0 { dict } else { ptr::null_mut() }
    }
}

/// Notes that the value at `index` is the latest of an instance that has no dict. This needs the GIL.
#[inline]
pub unsafe fn note_order(values: *mut *mut PyObject, index: usize) {
    let bytes = values.cast::<u8>();
    // SAFETY: the order has room for each name. It follows the values since 3.13, and before that runs down from them.
    unsafe {
        let count = if cfg!(Py_3_13) { bytes.sub(7) } else { bytes.sub(2) };
        let (done, capacity) = (usize::from(*count), || usize::from(*bytes.sub(8)));
        *if cfg!(Py_3_13) { bytes.add(8 * capacity() + done) } else { count.sub(done + 1) } = index as u8;
        *count += 1;
    }
}

/// The positions of the values of an instance that has no dict, in the order in which they were first assigned.
#[inline]
pub unsafe fn order(values: *mut *mut PyObject) -> impl Iterator<Item = u8> {
    let bytes = values.cast::<u8>();
    // SAFETY: as for `note_order`.
    unsafe {
        let count = if cfg!(Py_3_13) { bytes.sub(7) } else { bytes.sub(2) };
        let place =
            move |at| if cfg!(Py_3_13) { bytes.add(8 * usize::from(*bytes.sub(8)) + at) } else { count.sub(at + 1) };
        (0..usize::from(*count)).map(move |at| *place(at))
    }
}

/// Whether an object has a weak reference.
#[inline]
pub unsafe fn is_watched(object: *mut PyObject) -> bool {
    // SAFETY: the class says where the list is.
    unsafe {
        let offset = (*ffi::Py_TYPE(object)).tp_weaklistoffset;
        offset != 0 && !(*object.byte_offset(offset).cast::<*mut PyObject>()).is_null()
    }
}
