//! Reads and makes the objects that have a [`Species`].
//!
//! What machine code reads through here runs no Python and changes no object, so threads without the GIL may do it.
//!
//! # Safety
//! Every function takes a live object.

mod buffers;
pub mod ctypes;
pub mod foreign;
pub mod numpy;
pub mod records;

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use augury_abi::{Container, Element, Field, Layout, Species, Tag};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyTuple, PyType};

static VEC4: AtomicPtr<ffi::PyTypeObject> = AtomicPtr::new(ptr::null_mut());
static MAKE_VEC4: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Where an array's items are.
struct Extent<'a> {
    container: Container,
    element: Element,
    data: *mut u8,
    is_writable: bool,
    lengths: &'a [isize],
    /// Empty if the items lie side by side.
    strides: &'a [isize],
}

/// Recognizes the classes of these modules, if they have been imported.
pub(crate) fn refresh(modules: &Bound<'_, PyDict>) -> PyResult<()> {
    if let Some(module) = modules.get_item("array")? {
        buffers::recognize(&module)?;
    }
    if let Some(module) = modules.get_item("ctypes")? {
        ctypes::recognize(&module)?;
    }
    modules.get_item("numpy")?.map_or(Ok(()), |module| numpy::recognize(&module))
}

/// Names the class of vectors, whose instances hold four doubles right after their header.
pub fn set_vec4(class: &Bound<'_, PyType>) {
    MAKE_VEC4.get_or_init(class.py(), || class.clone().into_any().unbind());
    VEC4.store(class.as_type_ptr(), Relaxed);
}

pub fn make_vec4<'py>(parts: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    MAKE_VEC4.get(parts.py()).expect("the class is named at import").bind(parts.py()).call1(parts)
}

pub fn species_of(object: &Bound<'_, PyAny>) -> Option<Species> {
    // SAFETY: the object is alive.
    let found = || unsafe { species(object.as_ptr()) };
    found().or_else(|| foreign::meet(object).and_then(|_| found()))
}

pub fn layout_of(object: &Bound<'_, PyAny>) -> Option<Layout> {
    // SAFETY: the object is alive.
    unsafe { extent(object.as_ptr()) }
        .map(|extent| extent.layout())
        .or_else(|| foreign::meet(object).map(Layout::foreign))
}

/// How many items an array has. Any other object has none.
pub fn size_of_array(object: &Bound<'_, PyAny>) -> u64 {
    // SAFETY: the object is alive.
    unsafe { extent_of_numbers(object.as_ptr()) }.map_or(0, |extent| extent.lengths.iter().product::<isize>() as u64)
}

/// All that compiled code may have read of an array, but for its items.
///
/// # Safety
/// The object must be alive.
pub unsafe fn outline(object: *mut PyObject) -> Option<(Layout, usize, bool, Vec<isize>)> {
    // SAFETY: the object is alive.
    let extent = unsafe { extent(object) }?;
    Some((extent.layout(), extent.data.addr(), extent.is_writable, [extent.lengths, extent.strides].concat()))
}

#[inline]
unsafe fn species(object: *mut PyObject) -> Option<Species> {
    // SAFETY: the object is alive.
    unsafe {
        match ffi::Py_TYPE(object) {
            class if class == &raw mut ffi::PyComplex_Type => Some(Species::Complex),
            class if class == VEC4.load(Relaxed) => Some(Species::Vec4),
            class => extent(object)
                .map(|extent| Species::Array(extent.layout()))
                .or_else(|| numpy::scalar_element(class).map(Species::Scalar)),
        }
    }
}

#[inline]
unsafe fn extent<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive.
    let extent = unsafe { extent_of_numbers(object).or_else(|| foreign::extent(object)) };
    // Compiled code counts on room above a length. Only an array that is empty or broadcast has none.
    extent.filter(|extent| extent.lengths.iter().all(|&length| length < 1 << 56))
}

#[inline]
unsafe fn extent_of_numbers<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive.
    unsafe { numpy::extent(object).or_else(|| buffers::extent(object)) }
}

impl Extent<'_> {
    #[inline]
    fn layout(&self) -> Layout {
        if self.container.description().is_some() {
            return Layout::foreign(self.container);
        }
        let last = self.lengths.len() - 1;
        let is_dense = |&axis: &usize| self.strides.get(axis).is_none_or(|&step| step as i64 == self.element.size());
        let dense_axis = [last, 0].into_iter().find(is_dense).map(|axis| axis as u8);
        let (count, size) = (self.lengths[last], self.element.size() as isize);
        let has_records = (2..=4).contains(&count) && self.strides.ends_with(&[count * size, size]);
        let width = if has_records { count as u8 } else { 0 };
        Layout { container: self.container, element: self.element, rank: last as u8 + 1, dense_axis, width }
    }
}

/// For machine code: the code of a value's species, or zero.
pub(crate) unsafe extern "C" fn species_code(head: u64, object: *mut PyObject) -> i64 {
    // SAFETY: a value with this tag points at a live object.
    if head as u8 == Tag::Object as u8 { unsafe { species(object) }.map_or(0, Species::code) } else { 0 }
}

/// One word of an object whose species has it.
pub fn field_of(object: &Bound<'_, PyAny>, which: Field) -> i64 {
    assert!(species_of(object).is_some());
    // SAFETY: the object is alive.
    unsafe { field(object.as_ptr(), which.code()) }
}

/// For machine code: a field of an object whose species has it.
pub(crate) unsafe extern "C" fn field(object: *mut PyObject, code: u32) -> i64 {
    // SAFETY: the object is alive, and a number's parts follow its header.
    unsafe {
        match (Field::from_code(code), extent_of_numbers(object).or_else(|| foreign::bare_extent(object))) {
            (Field::Number(index), _) => {
                let element = numpy::scalar_element(ffi::Py_TYPE(object)).map_or(Element::Float64, Element::part);
                widened(element, object.add(1).cast::<u8>().add(usize::from(index) * element.size() as usize))
            }
            (Field::Data, Some(extent)) => extent.data.addr() as i64,
            (Field::IsWritable, Some(extent)) => extent.is_writable.into(),
            (Field::Length(axis), Some(extent)) => extent.lengths[usize::from(axis)] as i64,
            (Field::Stride(axis), Some(extent)) => extent.strides[usize::from(axis)] as i64,
            (_, None) => 0,
        }
    }
}

unsafe fn widened(element: Element, place: *const u8) -> i64 {
    // SAFETY: the caller gives the place of such an element.
    unsafe {
        match element {
            Element::Bool | Element::UInt8 => place.read().into(),
            Element::Int8 => place.cast::<i8>().read().into(),
            Element::Int16 => place.cast::<i16>().read().into(),
            Element::UInt16 => place.cast::<u16>().read().into(),
            Element::Int32 => place.cast::<i32>().read().into(),
            Element::UInt32 => place.cast::<u32>().read().into(),
            Element::Float32 => f64::from(place.cast::<f32>().read()).to_bits() as i64,
            _ => place.cast::<i64>().read(),
        }
    }
}
