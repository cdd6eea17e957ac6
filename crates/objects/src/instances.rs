//! The instances of the users' classes: making them, reading and writing their attributes in place, and freeing them.
//!
//! # Safety
//! Every unsafe function here needs the GIL, and a seat must be one that the instance's class has.

use std::ptr;
use std::sync::OnceLock;

use augury_abi::{Seat, flag};
use augury_runtime::host::{Hold, Instances, Object};
use augury_runtime::{Failure, Outcome, Tag, Value};
use pyo3::ffi::{self, PyObject, PyTypeObject};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple, PyType};
use smallvec::SmallVec;

use crate::hosted::{boxed, find, give_up, status};
use crate::layout::{self, instance};
use crate::{advance_epoch, release, unbox, without_collecting};

pub(crate) const INSTANCES: Instances = Instances { new, get, set, renew };

/// The offsets of the fields of a bound method.
pub const METHOD_FUNCTION: u32 = 16;
pub const METHOD_RECEIVER: u32 = 24;

/// The address of the function that frees the instances of every class that a class statement has made.
static USUAL_END: OnceLock<usize> = OnceLock::new();

/// Tests that instances are laid out as expected. `sample` has had `b` assigned before `a`, and its class `a` first.
pub(crate) fn verify(sample: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, class) = (sample.py(), sample.get_type());
    // SAFETY: the class is alive.
    USUAL_END.get_or_init(|| unsafe { (*class.as_type_ptr()).tp_dealloc }.map_or(0, |end| end as usize));
    let seats = ["b", "a"].map(|name| (PyString::intern(py, name), seat_of(&class, &PyString::intern(py, name))));
    if seats.iter().map(|seat| seat.1).ne([Some(Seat::Shared(1)), Some(Seat::Shared(0))]) {
        return Ok(false);
    }
    let attributes =
        seats.iter().map(|(name, seat)| Ok((name.as_any(), seat.unwrap_or(Seat::Dict), sample.getattr(name)?)));
    let copy = make(&class, attributes.collect::<PyResult<Vec<_>>>()?)?;
    let names = |instance: &Bound<'_, PyAny>| instance.getattr("__dict__")?.repr()?.extract::<String>();
    Ok(names(&copy)? == names(sample)?)
}

/// Where the instances of a class keep an attribute for which it has no descriptor. `None` if that is not known.
pub fn seat_of(class: &Bound<'_, PyType>, name: &Bound<'_, PyString>) -> Option<Seat> {
    let class = class.as_type_ptr();
    // SAFETY: both are alive, and an interned name has its hash.
    unsafe {
        match (instance::shared_count(class), instance::shared_position(class, name.as_ptr())) {
            (_, Some(index)) => Some(Seat::Shared(index as u32)),
            (Some(_), None) => Some(Seat::Unshared),
            _ => instance::has_plain_dict(class).then_some(Seat::Dict),
        }
    }
}

/// A number that changes whenever a member of the class or one of its seats does. Zero says nothing.
///
/// # Safety
/// The class must be alive.
#[inline]
pub unsafe fn class_version(class: *mut PyTypeObject) -> u64 {
    // SAFETY: as the caller promises.
    match unsafe { ((*class).tp_version_tag, instance::shared_count(class)) } {
        (0, _) => 0,
        (tag, names) => u64::from(tag) << 32 | names.unwrap_or(0) as u64,
    }
}

/// Whether only class statements stand between a class and `base`, and nothing notices the end of an instance.
#[inline]
pub fn is_simple_heir(class: &Bound<'_, PyType>, base: &Bound<'_, PyType>) -> bool {
    // SAFETY: the classes are alive.
    unsafe { is_heir(class.as_type_ptr(), base.as_type_ptr()) }
}

#[inline]
unsafe fn is_heir(mut class: *mut PyTypeObject, base: *mut PyTypeObject) -> bool {
    // SAFETY: a class keeps its base alive, and only `object` has none.
    unsafe {
        if (*class).tp_finalize.is_some() || (*class).tp_del.is_some() {
            return false;
        }
        let is_users = |class: &PyTypeObject| {
            class.tp_dealloc.map(|end| end as usize) == USUAL_END.get().copied()
                && class.tp_flags & ffi::Py_TPFLAGS_IMMUTABLETYPE == 0
        };
        while class != base && is_users(&*class) {
            class = (*class).tp_base;
        }
        class == base
    }
}

pub fn has_weak_references(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is alive.
    unsafe { instance::is_watched(object.as_ptr()) }
}

/// An instance with these attributes, made without running its class's code.
pub fn make<'a, 'py: 'a>(
    class: &Bound<'py, PyType>,
    attributes: impl IntoIterator<Item = (&'a Bound<'py, PyAny>, Seat, Bound<'py, PyAny>)>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the token proves the GIL, and the caller has found the seats in this class.
    unsafe {
        let instance = Bound::from_owned_ptr_or_err(class.py(), allocate(class.as_type_ptr()))?;
        for (name, seat, value) in attributes {
            let [name, value] = [name, &value].map(|object| unbox(object.as_ptr(), Hold::Counted));
            set(instance.as_ptr().cast(), &name, seat, &value)
                .map_err(|_| pyo3::exceptions::PyMemoryError::new_err(()))?;
        }
        Ok(instance)
    }
}

unsafe fn allocate(class: *mut PyTypeObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL. Without arguments, `object.__new__` runs no Python.
    unsafe {
        let (py, new) = (Python::assume_attached(), ffi::PyBaseObject_Type.tp_new.expect("an object can be made"));
        without_collecting(py, || new(class, PyTuple::empty(py).as_ptr(), ptr::null_mut()))
    }
}

unsafe fn new(class: Object) -> Outcome<Value> {
    // SAFETY: the caller holds the GIL, and the value takes a reference of its own.
    unsafe {
        let instance = crate::boxing::Owned::new(allocate(class.cast())).ok_or_else(give_up)?;
        Ok(crate::unboxing::in_place(instance.get(), Tag::Object, Hold::Counted))
    }
}

unsafe fn get(instance: Object, name: &Value, seat: Seat) -> Outcome<Value> {
    // SAFETY: as the caller promises. The instance keeps its attributes alive.
    unsafe { Ok(stored(instance.cast(), name, seat)?.map_or(Value::ABSENT, |object| unbox(object, Hold::Counted))) }
}

/// What an instance has under a name, unless only Python can tell.
pub fn attribute<'py>(instance: &Bound<'py, PyAny>, name: &Bound<'py, PyString>) -> Option<Option<Bound<'py, PyAny>>> {
    // SAFETY: the seat is the class's.
    unsafe { attribute_at(instance, name, seat_of(&instance.get_type(), name)?) }
}

/// The same, for a seat that is known.
///
/// # Safety
/// The seat must be one that the instance's class has.
pub unsafe fn attribute_at<'py>(
    instance: &Bound<'py, PyAny>,
    name: &Bound<'py, PyString>,
    seat: Seat,
) -> Option<Option<Bound<'py, PyAny>>> {
    // SAFETY: the token proves the GIL, and the caller the seat.
    unsafe {
        let found = stored(instance.as_ptr(), &unbox(name.as_ptr(), Hold::Counted), seat).ok()?;
        Some(found.map(|object| Bound::from_borrowed_ptr(instance.py(), object)))
    }
}

#[inline]
unsafe fn stored(object: *mut PyObject, name: &Value, seat: Seat) -> Outcome<Option<*mut PyObject>> {
    // SAFETY: as for `get`.
    let found = unsafe {
        match seat {
            Seat::Fixed(offset) => *object.byte_add(offset as usize).cast(),
            Seat::Item(index) => *layout::sequence_items(object).get(index as usize).ok_or(Failure::Decline)?,
            Seat::Shared(index) if !instance::values(object).is_null() => *instance::values(object).add(index as usize),
            Seat::Unshared if !instance::values(object).is_null() => ptr::null_mut(),
            _ if instance::dict(object).is_null() => ptr::null_mut(),
            _ => return Ok(find(instance::dict(object), name)?.map(|entry| entry.1)),
        }
    };
    Ok((!found.is_null()).then_some(found))
}

unsafe fn set(instance: Object, name: &Value, seat: Seat, value: &Value) -> Outcome<()> {
    let object = instance.cast::<PyObject>();
    // SAFETY: as the caller promises. The place takes over the new reference, and gives up the old.
    unsafe {
        let place = match seat {
            Seat::Fixed(offset) => object.byte_add(offset as usize).cast::<*mut PyObject>(),
            Seat::Shared(index) if !instance::values(object).is_null() && instance::dict(object).is_null() => {
                instance::values(object).add(index as usize)
            }
            _ => return set_by_name(object, name, value),
        };
        let old = *place;
        if !old.is_null() && overwrite_float(old, value) {
            return Ok(());
        }
        *place = boxed(value)?.leak();
        match seat {
            _ if !old.is_null() => release(old.cast()),
            Seat::Shared(index) => instance::note_order(instance::values(object), index as usize),
            _ => {}
        }
    }
    Ok(())
}

/// Nothing else can see a float that only one attribute holds, so it can take the new number. Tells whether it did.
#[inline(always)]
unsafe fn overwrite_float(old: *mut PyObject, value: &Value) -> bool {
    // SAFETY: the object is alive, and is written only if it is a float.
    unsafe {
        let is_free = value.owner().is_null() && ffi::PyFloat_CheckExact(old) != 0 && ffi::Py_REFCNT(old) == 1;
        let number = value.as_float().filter(|_| is_free);
        number.inspect(|&number| (*old.cast::<ffi::PyFloatObject>()).ob_fval = number).is_some()
    }
}

unsafe fn renew(old: &Value, class: Object, fields: &[Value]) -> Outcome<bool> {
    let Some(object) = old.object().filter(|_| old.tag() == Tag::Object).map(|it| it.cast::<PyObject>()) else {
        return Ok(false);
    };
    let fields = fields.as_chunks().0;
    let seats = || fields.iter().map(|[seat, _]| Seat::from_code(seat.bits() as i64));
    // SAFETY: as the caller promises. The seats are those of the class, which the object is seen to have.
    unsafe {
        let holders = 1 + isize::from(old.head() & flag::COUNTED != 0);
        if ffi::Py_TYPE(object) != class.cast() || ffi::Py_REFCNT(object) != holders {
            return Ok(false);
        }
        let Some(places) = attribute_places(object) else { return Ok(false) };
        let is_in_order = match instance::shared_count(class.cast()) {
            Some(_) => instance::order(instance::values(object)).map(|index| Seat::Shared(index.into())).eq(seats()),
            None => {
                !instance::has_plain_dict(class.cast())
                    && places.iter().filter(|it| !it.is_null()).count() == fields.len()
            }
        };
        let held = |seat| match seat {
            Seat::Shared(index) => *instance::values(object).add(index as usize),
            Seat::Fixed(offset) => *object.byte_add(offset as usize).cast(),
            _ => ptr::null_mut(),
        };
        let is_number = |found: *mut PyObject| {
            !found.is_null() && (ffi::PyFloat_CheckExact(found) != 0 || ffi::PyLong_CheckExact(found) != 0)
        };
        if !is_in_order || !seats().map(held).all(is_number) {
            return Ok(false);
        }
        for (seat, [_, value]) in seats().zip(fields) {
            if !overwrite_float(held(seat), value) {
                set(object.cast(), &Value::NONE, seat, value)?;
            }
        }
    }
    Ok(true)
}

/// This may add a name to the class's table, and the dict may be the globals of a module.
#[cold]
unsafe fn set_by_name(object: *mut PyObject, name: &Value, value: &Value) -> Outcome<()> {
    advance_epoch();
    // SAFETY: as for `set`. The search shows that storing runs no Python.
    unsafe {
        let (py, mut text) = (Python::assume_attached(), boxed(name)?.leak());
        ffi::PyUnicode_InternInPlace(&raw mut text);
        let name = Bound::from_owned_ptr(py, text).cast_into_unchecked::<PyString>();
        let old = attribute(&Bound::from_borrowed_ptr(py, object), &name).ok_or(Failure::Decline)?.map(Bound::into_ptr);
        let store = || status(ffi::PyObject_GenericSetAttr(object, text, boxed(value)?.get()));
        let result = without_collecting(py, store);
        old.into_iter().for_each(|old| release(old.cast()));
        result
    }
}

/// Takes the attributes out of a plain instance that is about to be freed, in the order in which CPython releases them.
/// Freeing what remains runs no Python.
#[inline]
pub(crate) unsafe fn take_attributes(object: *mut PyObject) -> Option<SmallVec<[*mut PyObject; 8]>> {
    // SAFETY: the caller holds the GIL, and the only reference.
    let places = unsafe { attribute_places(object) }?.iter_mut();
    Some(places.map(|place| std::mem::replace(place, ptr::null_mut())).filter(|it| !it.is_null()).collect())
}

/// All that an instance holds, if it is a plain one whose end nothing would notice.
#[inline]
unsafe fn attribute_places<'a>(object: *mut PyObject) -> Option<&'a mut [*mut PyObject]> {
    // SAFETY: the caller holds the GIL. Behind its header, such an instance has only slots and a list of weak references.
    unsafe {
        let (class, base) = (ffi::Py_TYPE(object), &raw mut ffi::PyBaseObject_Type);
        if !is_heir(class, base) || instance::is_watched(object) || !instance::dict(object).is_null() {
            return None;
        }
        let words = ((*class).tp_basicsize as usize - size_of::<PyObject>()) / size_of::<usize>();
        let slots = words - usize::from((*class).tp_weaklistoffset > 0);
        match instance::shared_count(class) {
            Some(count) if slots == 0 && !instance::values(object).is_null() => {
                Some(std::slice::from_raw_parts_mut(instance::values(object), count))
            }
            None if (*class).tp_base == base => Some(std::slice::from_raw_parts_mut(object.add(1).cast(), words)),
            _ => None,
        }
    }
}
