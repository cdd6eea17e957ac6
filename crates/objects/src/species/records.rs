//! NumPy's arrays of records with one axis, and the records that are views into them.

use std::ffi::c_int;
use std::slice;

use pyo3::ffi::{self, PyObject, PyVarObject};
use pyo3::prelude::*;

use super::foreign::{self, Described, Field, Foreign, Key, Place, RecordField};
use super::numpy::{self, Array, Descriptor, WARNS_ON_WRITE, WRITABLE};

/// The rest of a descriptor whose number is [`VOID`].
#[repr(C)]
struct Structured {
    base: Descriptor,
    unused: [usize; 5],
    /// It is replaced when the fields are renamed.
    names: *mut PyObject,
}

#[repr(C)]
struct Record {
    base: PyVarObject,
    data: *mut u8,
    descriptor: *mut Descriptor,
    flags: c_int,
}

const VOID: c_int = 20;
const OWNS_DATA: c_int = 0x4;
/// In the last word of an array's key, above the alignment.
const IS_DENSE: usize = 0x100;

#[inline]
unsafe fn open<'a>(object: *mut PyObject) -> Option<(&'a Structured, Place<'a>, bool)> {
    // SAFETY: the object is alive, and is read only as what its class says.
    unsafe {
        let (class, (arrays, records)) = (ffi::Py_TYPE(object), numpy::array_and_record_classes()?);
        let is = |base| class == base || (*class).tp_base == base;
        let (descriptor, place) = if is(arrays) {
            let it = Some(&*object.cast::<Array>()).filter(|it| it.rank == 1 && it.flags & WARNS_ON_WRITE == 0)?;
            let (lengths, strides) = (slice::from_raw_parts(it.lengths, 1), slice::from_raw_parts(it.strides, 1));
            (it.descriptor, (it.data, it.flags & WRITABLE != 0, lengths, strides))
        } else {
            let it = is(records).then(|| &*object.cast::<Record>())?;
            (it.flags & (OWNS_DATA | WARNS_ON_WRITE) == 0).then_some(())?;
            (it.descriptor, (it.data, it.flags & WRITABLE != 0, &[1][..], &[0][..]))
        };
        ((*descriptor).number == VOID).then(|| (&*descriptor.cast(), place, is(arrays)))
    }
}

#[inline]
pub(super) unsafe fn place<'a>(object: *mut PyObject) -> Option<Place<'a>> {
    // SAFETY: the object is alive.
    unsafe { open(object) }.map(|opened| opened.1)
}

#[inline]
pub(super) unsafe fn key(object: *mut PyObject) -> Option<Key> {
    // SAFETY: the object is alive.
    let (class, (descriptor, (data, _, _, strides), is_array)) = unsafe { (ffi::Py_TYPE(object), open(object)?) };
    let alignment = 1 << (data.addr() | strides[0] as usize | descriptor.base.size as usize | 8).trailing_zeros();
    let placing = if is_array { alignment | (usize::from(strides[0] == descriptor.base.size) * IS_DENSE) } else { 0 };
    let key = [class.addr(), std::ptr::from_ref(descriptor).addr(), descriptor.names.addr(), placing];
    (!descriptor.names.is_null()).then_some(key)
}

pub(super) fn describe(object: &Bound<'_, PyAny>, [.., names, placing]: Key) -> PyResult<Described> {
    let (py, class) = (object.py(), object.get_type().into_any());
    let own = py.import("numpy._core.records")?;
    let (array, void) = (own.getattr("ndarray")?, own.getattr("record")?.getattr("__base__")?);
    let base = if placing == 0 { &void } else { &array };
    let dtype = base.getattr("dtype")?.call_method1("__get__", (object,))?;
    let held = [class.clone(), dtype.getattr("names")?, dtype.clone()];
    let is_known = |class: &Bound<'_, PyAny>, base: &Bound<'_, PyAny>, heir: &str| {
        class.is(base) || own.getattr(heir).is_ok_and(|heir| class.is(heir))
    };
    let scalar = if placing == 0 { class.clone() } else { dtype.getattr("type")? };
    let is_plain = held[1].as_ptr().addr() == names && !dtype.getattr("hasobject")?.is_truthy()?;
    let foreign = if !is_plain || !is_known(&scalar, &void, "record") {
        None
    } else if placing == 0 {
        Some(Foreign::Record(fields(&dtype, &scalar, &void)?))
    } else {
        let record = foreign::number_of(py, Foreign::Record(fields(&dtype, &scalar, &void)?));
        let stride = (placing & IS_DENSE != 0).then_some(dtype.getattr("itemsize")?.extract()?);
        let (alignment, fields) = ((placing % IS_DENSE) as i64, fields(&dtype, &class, &array)?);
        let record = record.filter(|_| is_known(&class, &array, "recarray"));
        record.map(|record| Foreign::Records { record, stride, alignment, fields })
    };
    Ok((foreign, held.map(Bound::unbind).into()))
}

/// Those that are numbers. For `recarray` and `record` they are attributes too, unless the class has one of that name.
fn fields(dtype: &Bound<'_, PyAny>, class: &Bound<'_, PyAny>, base: &Bound<'_, PyAny>) -> PyResult<Vec<RecordField>> {
    let mut fields = Vec::new();
    for (index, name) in (0..).zip(dtype.getattr("names")?.extract::<Vec<String>>()?) {
        let entry = dtype.getattr("fields")?.get_item(&name)?;
        let (kind, offset) = (entry.get_item(0)?, entry.get_item(1)?.extract()?);
        let is_plain = kind.getattr("isnative")?.is_truthy()? && kind.getattr("metadata")?.is_none();
        if let Some(element) = numpy::element_named_by(&kind.getattr("type")?).filter(|_| is_plain) {
            let holds = (element, !class.is(base) && !class.hasattr(&name)?);
            fields.push(Field { name, offset, index, holds });
        }
    }
    Ok(fields)
}

/// The record at an index, with no say for a `recarray`, which would give the same.
pub fn new_record<'py>(array: &Bound<'py, PyAny>, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (arrays, _) = numpy::array_and_record_classes().expect("an array of records has been recognized");
    // SAFETY: both are alive, and an array has this slot, which gives a new reference unless it fails.
    unsafe {
        let subscript = (*(*arrays).tp_as_mapping).mp_subscript.expect("an array has items");
        Bound::from_owned_ptr_or_err(array.py(), subscript(array.as_ptr(), index.as_ptr()))
    }
}
