//! NumPy's arrays and scalars, through the structures and the table of functions that are its C interface.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr, slice};

use augury_abi::{Container, Element};
use pyo3::ffi::{self, PyObject, PyTypeObject};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::Extent;

/// What is needed of NumPy 2. It is never unloaded.
struct Interface {
    table: *const *const c_void,
    array: *mut PyTypeObject,
    record: *mut PyTypeObject,
    /// These two have an entry for each element.
    scalars: [*mut PyTypeObject; Element::ALL.len()],
    descriptors: [*mut PyObject; Element::ALL.len()],
    /// The context variable that holds what `seterr` was told.
    error_settings: *mut PyObject,
    longest_sum: Option<i64>,
}

// SAFETY: the pointers never change, and only threads with the GIL call through them.
unsafe impl Send for Interface {}
// SAFETY: as for `Send`.
unsafe impl Sync for Interface {}

static INTERFACE: OnceLock<Interface> = OnceLock::new();

#[repr(C)]
pub(super) struct Array {
    base: PyObject,
    pub data: *mut u8,
    pub rank: c_int,
    pub lengths: *const isize,
    pub strides: *const isize,
    owner: *mut PyObject,
    pub descriptor: *mut Descriptor,
    pub flags: c_int,
}

#[repr(C)]
pub(super) struct Descriptor {
    base: PyObject,
    scalar: *mut PyTypeObject,
    kind: u8,
    code: u8,
    byte_order: u8,
    unused: u8,
    pub number: c_int,
    flags: u64,
    pub size: isize,
    alignment: isize,
    metadata: *mut PyObject,
}

/// The default of `setbufsize`, in items.
const USUAL_BUFFER: i64 = 8192;

const ALIGNED: c_int = 0x100;
pub(super) const WRITABLE: c_int = 0x400;
pub(super) const WARNS_ON_WRITE: c_int = c_int::MIN;

// Positions in the table.
const ARRAY_TYPE: usize = 2;
const NEW_FROM_DESCRIPTOR: usize = 94;
const ZEROS: usize = 183;
const EMPTY: usize = 184;
const SET_BASE: usize = 282;

pub(super) fn recognize(numpy: &Bound<'_, PyAny>) -> PyResult<()> {
    if INTERFACE.get().is_some() {
        return Ok(());
    }
    let version: String = numpy.getattr("__version__")?.extract()?;
    if !version.starts_with("2.") {
        return Ok(());
    }
    let longest_sum = ["2.0.", "2.1.", "2.2."].iter().any(|old| version.starts_with(old)).then_some(USUAL_BUFFER);
    let core = numpy.py().import("numpy._core._multiarray_umath")?;
    let (mut scalars, mut descriptors) = ([ptr::null_mut(); Element::ALL.len()], [ptr::null_mut(); Element::ALL.len()]);
    for element in Element::ALL {
        let descriptor = core.call_method1("dtype", (element.name(),))?;
        scalars[element as usize] = descriptor.getattr("type")?.into_ptr().cast();
        descriptors[element as usize] = descriptor.into_ptr();
    }
    let error_settings = core.getattr("_extobj_contextvar")?.into_ptr();
    // SAFETY: the capsule has no name, and holds the table.
    let table = unsafe { ffi::PyCapsule_GetPointer(core.getattr("_ARRAY_API")?.as_ptr(), ptr::null()) };
    let table = ptr::NonNull::new(table).ok_or_else(|| PyErr::fetch(numpy.py()))?.as_ptr().cast::<*const c_void>();
    // SAFETY: the table has this entry.
    let array = unsafe { *table.add(ARRAY_TYPE) }.cast_mut().cast();
    if array == core.getattr("ndarray")?.as_ptr().cast() {
        let record = core.call_method1("dtype", ("V",))?.getattr("type")?.into_ptr().cast();
        INTERFACE.get_or_init(|| Interface { table, array, record, scalars, descriptors, error_settings, longest_sum });
    }
    Ok(())
}

#[inline]
pub(super) fn scalar_element(class: *mut PyTypeObject) -> Option<Element> {
    INTERFACE.get()?.scalars.iter().position(|&known| known == class).map(|index| Element::ALL[index])
}

#[inline]
pub(super) fn array_and_record_classes() -> Option<(*mut PyTypeObject, *mut PyTypeObject)> {
    INTERFACE.get().map(|interface| (interface.array, interface.record))
}

/// The element that a scalar's class or a plain `dtype` stands for.
pub fn element_named_by(object: &Bound<'_, PyAny>) -> Option<Element> {
    let by_descriptor = INTERFACE.get()?.descriptors.iter().position(|&known| known == object.as_ptr());
    scalar_element(object.as_ptr().cast()).or(by_descriptor.map(|index| Element::ALL[index]))
}

pub fn descriptor(py: Python<'_>, element: Element) -> Option<Bound<'_, PyAny>> {
    // SAFETY: the interface holds a reference.
    Some(unsafe { Bound::from_borrowed_ptr(py, INTERFACE.get()?.descriptors[element as usize]) })
}

#[inline]
pub(super) unsafe fn extent<'a>(object: *mut PyObject) -> Option<Extent<'a>> {
    // SAFETY: the object is alive, and is read only if it is an array.
    unsafe {
        (ffi::Py_TYPE(object) == INTERFACE.get()?.array).then_some(())?;
        let (array, swapped) = (&*object.cast::<Array>(), if cfg!(target_endian = "little") { b'>' } else { b'<' });
        let descriptor = &*array.descriptor;
        let element = scalar_element(descriptor.scalar)?;
        let is_plain = descriptor.byte_order != swapped && descriptor.metadata.is_null() && descriptor.number < 16;
        (is_plain && array.rank > 0 && array.flags & (ALIGNED | WARNS_ON_WRITE) == ALIGNED).then(|| Extent {
            container: Container::NumPy,
            element,
            data: array.data,
            is_writable: array.flags & WRITABLE != 0,
            lengths: slice::from_raw_parts(array.lengths, array.rank as usize),
            strides: slice::from_raw_parts(array.strides, array.rank as usize),
        })
    }
}

fn interface() -> &'static Interface {
    INTERFACE.get().expect("code that makes arrays is compiled only once NumPy is known")
}

/// A new array in C's order.
pub fn new_array<'py>(
    py: Python<'py>,
    element: Element,
    lengths: &[isize],
    is_zeroed: bool,
) -> PyResult<Bound<'py, PyAny>> {
    type Make = unsafe extern "C" fn(c_int, *const isize, *mut PyObject, c_int) -> *mut PyObject;
    let Interface { table, descriptors, .. } = interface();
    // SAFETY: both functions have this signature, and take over the reference to the descriptor.
    unsafe {
        let make: Make = mem::transmute(*table.add(if is_zeroed { ZEROS } else { EMPTY }));
        let descriptor = ffi::Py_NewRef(descriptors[element as usize]);
        Bound::from_owned_ptr_or_err(py, make(lengths.len() as c_int, lengths.as_ptr(), descriptor, 0))
    }
}

/// A view of some items of `owner`.
///
/// # Safety
/// `owner` must be an array that has all these items.
pub unsafe fn new_view<'py>(
    owner: &Bound<'py, PyAny>,
    element: Element,
    data: usize,
    is_writable: bool,
    lengths: &[isize],
    strides: &[isize],
) -> PyResult<Bound<'py, PyAny>> {
    type Object = *mut PyObject;
    type Make = unsafe extern "C" fn(
        *mut PyTypeObject,
        Object,
        c_int,
        *const isize,
        *const isize,
        usize,
        c_int,
        Object,
    ) -> Object;
    let (Interface { table, array, descriptors, .. }, py) = (interface(), owner.py());
    // SAFETY: the functions have these signatures, and each takes over the new reference that it is given.
    unsafe {
        let make: Make = mem::transmute(*table.add(NEW_FROM_DESCRIPTOR));
        let set_base: unsafe extern "C" fn(Object, Object) -> c_int = mem::transmute(*table.add(SET_BASE));
        let (descriptor, flags) = (ffi::Py_NewRef(descriptors[element as usize]), c_int::from(is_writable) * WRITABLE);
        let rank = lengths.len() as c_int;
        let view = make(*array, descriptor, rank, lengths.as_ptr(), strides.as_ptr(), data, flags, ptr::null_mut());
        let view = Bound::from_owned_ptr_or_err(py, view)?;
        if set_base(view.as_ptr(), owner.clone().into_ptr()) == 0 { Ok(view) } else { Err(PyErr::fetch(py)) }
    }
}

/// A scalar, from the numbers that compiled code holds it as.
pub fn new_scalar<'py>(element: Element, parts: Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let py = parts.py();
    // SAFETY: the interface holds a reference.
    let class = unsafe { Bound::from_borrowed_ptr(py, interface().scalars[element as usize].cast()) };
    match element {
        Element::UInt64 => class.call1((parts.get_item(0)?.extract::<i64>()? as u64,)),
        _ => class.call1(parts),
    }
}

/// Before 2.3, NumPy adds in pairs only within each buffer of this many items.
pub fn longest_sum() -> Option<i64> {
    INTERFACE.get()?.longest_sum
}

/// Which floating-point events NumPy keeps silent about, as `seterr` and `errstate` have it now.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Silence {
    /// Not even underflow, or its sums are shorter than [`longest_sum`]. NumPy must do its own arithmetic then.
    Less,
    Underflow,
    All,
}

pub fn silence(py: Python<'_>) -> Option<Silence> {
    /// The latest settings, which never change, and what they mean.
    static LATEST: Mutex<Option<(Py<PyAny>, Silence)>> = Mutex::new(None);
    let mut settings = ptr::null_mut();
    // SAFETY: the variable has a default, so this gives a new reference unless it fails.
    let settings = unsafe {
        ffi::PyContextVar_Get(INTERFACE.get()?.error_settings, ptr::null_mut(), &raw mut settings);
        Bound::from_owned_ptr_or_err(py, settings).ok()?
    };
    if let Some((_, silence)) = LATEST.try_lock().ok()?.as_ref().filter(|(known, _)| known.is(&settings)) {
        return Some(*silence);
    }
    let modes = py.import("numpy._core._multiarray_umath").ok()?.call_method0("_get_extobj_dict").ok()?;
    let ignores = |event| modes.get_item(event).and_then(|mode| mode.eq("ignore")).unwrap_or(false);
    let has_room =
        longest_sum().is_none_or(|most| modes.get_item("bufsize").and_then(|it| it.ge(most)).unwrap_or(false));
    let silence = match (has_room && ignores("under"), ["over", "divide", "invalid"].into_iter().all(ignores)) {
        (false, _) => Silence::Less,
        (true, false) => Silence::Underflow,
        (true, true) => Silence::All,
    };
    let _earlier = LATEST.try_lock().ok()?.replace((settings.unbind(), silence));
    Some(silence)
}
