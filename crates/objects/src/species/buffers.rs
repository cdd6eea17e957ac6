//! The standard library's arrays of one dimension: `array.array`, `bytearray` and `memoryview`.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

use augury_abi::{Container, Element};
use pyo3::ffi::{self, PyObject, PyVarObject};
use pyo3::prelude::*;

use super::Extent;

static ARRAY: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(ptr::null_mut());

#[repr(C)]
struct Array {
    base: PyVarObject,
    items: *mut u8,
    capacity: isize,
    /// It starts with the type code.
    description: *const c_char,
}

#[repr(C)]
struct ByteArray {
    base: PyVarObject,
    capacity: isize,
    allocation: *mut u8,
    items: *mut u8,
}

#[repr(C)]
struct MemoryView {
    base: PyVarObject,
    manager: *const Manager,
    hash: isize,
    flags: c_int,
    exports: isize,
    view: ffi::Py_buffer,
}

#[repr(C)]
struct Manager {
    base: PyObject,
    flags: c_int,
}

const RELEASED: c_int = 1;

pub(super) fn recognize(module: &Bound<'_, PyAny>) -> PyResult<()> {
    if ARRAY.load(Relaxed).is_null() {
        let sample = module.call_method1("array", ("h", [1, 2, 3]))?;
        let (address, _): (usize, usize) = sample.call_method0("buffer_info")?.extract()?;
        // SAFETY: the object is large enough, and its description is read only if its items are where they belong.
        let is_as_expected = sample.get_type().getattr("__basicsize__")?.extract::<usize>()? >= size_of::<Array>()
            && unsafe {
                let array = &*sample.as_ptr().cast::<Array>();
                array.items.addr() == address && *array.description == b'h' as c_char
            };
        if is_as_expected {
            ARRAY.store(sample.get_type().into_ptr().cast(), Relaxed);
        }
    }
    Ok(())
}

#[inline]
pub(super) unsafe fn extent<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive, and each layout is read only for its exact type.
    unsafe {
        let dense = |container, element, data| {
            let lengths = slice::from_ref(&(*object.cast::<PyVarObject>()).ob_size);
            Extent { container, element, data, is_writable: true, lengths, strides: &[] }
        };
        match ffi::Py_TYPE(object) {
            class if class == &raw mut ffi::PyByteArray_Type => {
                Some(dense(Container::ByteArray, Element::UInt8, (*object.cast::<ByteArray>()).items))
            }
            class if class == ARRAY.load(Relaxed) => {
                let array = &*object.cast::<Array>();
                Some(dense(Container::Array, element(*array.description)?, array.items))
            }
            class if class == &raw mut ffi::PyMemoryView_Type => {
                let MemoryView { manager, flags, view, .. } = &*object.cast::<MemoryView>();
                let is_plain = (flags | (**manager).flags) & RELEASED == 0 && view.ndim == 1;
                (is_plain && view.suboffsets.is_null() && *view.format != 0 && *view.format.add(1) == 0)
                    .then_some(())?;
                Some(Extent {
                    container: Container::MemoryView,
                    element: element(*view.format)?,
                    data: view.buf.cast(),
                    is_writable: view.readonly == 0,
                    lengths: slice::from_raw_parts(view.shape, 1),
                    strides: slice::from_raw_parts(view.strides, 1),
                })
            }
            _ => None,
        }
    }
}

fn element(code: c_char) -> Option<Element> {
    Some(match code as u8 {
        b'b' => Element::Int8,
        b'B' => Element::UInt8,
        b'h' => Element::Int16,
        b'H' => Element::UInt16,
        b'i' => Element::Int32,
        b'I' => Element::UInt32,
        b'l' | b'q' => Element::Int64,
        b'L' | b'Q' => Element::UInt64,
        b'f' => Element::Float32,
        b'd' => Element::Float64,
        _ => return None,
    })
}
