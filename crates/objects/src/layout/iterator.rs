//! The iterators of dicts and sets.

use pyo3::ffi::{self, PyObject};

#[repr(C)]
struct Iterator {
    base: PyObject,
    container: *mut PyObject,
    size: usize,
    position: usize,
    /// A set's iterator has the number of remaining items here. A dict's has a spare tuple first.
    rest: [usize; 0],
}

/// Moves a new iterator over a dict or a set to where another one stood.
///
/// # Safety
/// `object` must be such an iterator, and the caller must hold the GIL.
pub unsafe fn place_iterator(object: *mut PyObject, size: usize, position: usize, remaining: usize) {
    let iterator = object.cast::<Iterator>();
    // SAFETY: the object is such an iterator, and checks its position against the container before each step.
    unsafe {
        let is_over_dict = ffi::Py_TYPE(object) != &raw mut ffi::PySetIter_Type;
        ((*iterator).size, (*iterator).position) = (size, position);
        (&raw mut (*iterator).rest).cast::<usize>().add(usize::from(is_over_dict)).write(remaining);
    }
}
