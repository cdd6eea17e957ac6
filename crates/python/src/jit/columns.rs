//! The columns that `f.map` reads: lists, and arrays that stay in the memory of whoever made them.

use augury_engine::arrow::Array;
use augury_objects::{Hold, to_python, unbox};
use augury_runtime::number::numpy;
use augury_runtime::{Tag, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::pipeline::Buffers;

/// How many rows ahead an object is fetched into the cache.
const LOOKAHEAD: usize = 8;

#[derive(FromPyObject)]
pub enum Column<'py> {
    List(Bound<'py, PyList>),
    Packed(Bound<'py, Packed>),
}

/// An array in one of Arrow's layouts.
#[pyclass(frozen, module = "augury._native")]
pub struct Packed {
    array: Array<'static>,
    /// Keeps the buffers alive. If a cell has no native value, `owner[row].as_py()` is asked for it.
    owner: Py<PyAny>,
    length: usize,
    /// What a null arrives as.
    gap: Py<PyAny>,
    /// Whether numbers arrive as NumPy's scalars of 64 bits.
    is_numpy: bool,
}

/// A column as any thread can read it, for as long as no Python runs.
#[derive(Clone, Copy)]
pub enum View<'a> {
    List(*mut PyObject),
    Packed(&'a Packed),
    /// One object for every row.
    Same(*mut PyObject),
}

#[pymethods]
impl Packed {
    #[new]
    fn new(owner: Py<PyAny>, buffers: Buffers, length: usize, gap: Py<PyAny>, is_numpy: bool) -> PyResult<Packed> {
        Ok(Packed { array: buffers.into_array()?, owner, length, gap, is_numpy })
    }

    fn __len__(&self) -> usize {
        self.length
    }
}

impl<'py> Column<'py> {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Column::List(list) => list.len(),
            Column::Packed(packed) => packed.get().length,
        }
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        match self {
            Column::List(list) => View::List(list.as_ptr()),
            Column::Packed(packed) => View::Packed(packed.get()),
        }
    }

    #[inline]
    pub fn object(&self, row: usize) -> PyResult<Bound<'py, PyAny>> {
        let (py, packed) = match self {
            Column::List(list) => return list.get_item(row),
            Column::Packed(packed) => (packed.py(), packed.get()),
        };
        assert!(row < packed.length);
        // SAFETY: the row is within the column, and boxing copies the value, which is gone at once.
        match unsafe { self.view().get(row, Hold::Borrowed) } {
            Some(value) => to_python(py, &value),
            None => packed.owner.bind(py).get_item(row)?.call_method0("as_py"),
        }
    }
}

impl View<'_> {
    /// `None` if machine code cannot be given the cell.
    ///
    /// # Safety
    /// The row must be within the column, from which the value borrows. The rest is as for [`unbox`].
    #[inline(always)]
    pub unsafe fn get(self, row: usize, hold: Hold) -> Option<Value> {
        // SAFETY: as the caller promises.
        unsafe {
            let object = match self {
                View::List(list) => {
                    prefetch(list, row + LOOKAHEAD);
                    ffi::PyList_GET_ITEM(list, row as isize)
                }
                View::Same(object) => object,
                View::Packed(packed) => {
                    let cell = packed.array.get(row)?;
                    match cell.tag() {
                        Tag::None => packed.gap.as_ptr(),
                        Tag::Int if packed.is_numpy => return Some(numpy::int64(cell.bits() as i64)),
                        Tag::Float if packed.is_numpy => return Some(numpy::float64(f64::from_bits(cell.bits()))),
                        _ => return Some(cell),
                    }
                }
            };
            Some(unbox(object, hold))
        }
    }
}

/// The objects of a long column lie all over memory, so each is asked for some rows before its turn.
#[inline(always)]
unsafe fn prefetch(list: *mut PyObject, row: usize) {
    // SAFETY: the list is alive, the row is within it, and a prefetch changes nothing.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        if (row as isize) < ffi::PyList_GET_SIZE(list) {
            _mm_prefetch::<_MM_HINT_T0>(ffi::PyList_GET_ITEM(list, row as isize).cast());
        }
    }
}
