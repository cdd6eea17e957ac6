//! From values to CPython objects.
//!
//! A native container gets its object complete, and only then moves there. So a failure leaves every value usable.
//!
//! # Safety
//! Every function here needs the GIL. One that gives `None` has set an exception.

use std::ptr::{self, NonNull};

use augury_abi::flag::COUNTED;
use augury_runtime::containers::nesting::{DEPTH_LIMIT, for_each_native_item, is_native_nest};
use augury_runtime::containers::{CursorState, View};
use augury_runtime::{Big, Bytes, Cursor, Deque, List, Mapping, Sequence, Set, Str, Tag, Tags, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use crate::{forms, layout};

/// A new reference to the object for `value`, or null with an exception set.
///
/// # Safety
/// The caller must hold the GIL.
#[inline(always)]
pub unsafe fn to_object(value: &Value) -> *mut PyObject {
    // SAFETY: as the caller promises.
    unsafe { box_simple(value).unwrap_or_else(|| box_outermost(value)) }
}

unsafe fn box_outermost(value: &Value) -> *mut PyObject {
    // SAFETY: the caller holds the GIL.
    unsafe {
        let make = || box_new(value, 0);
        if Tags::HOLDERS.has(value.tag()) { without_collecting(Python::assume_attached(), make) } else { make() }
    }
}

/// A collection could run finalizers, which compiled code does not expect here. It comes with a later allocation.
#[inline]
pub fn without_collecting<T>(_py: Python<'_>, action: impl FnOnce() -> T) -> T {
    // SAFETY: the token proves the GIL.
    let (was_collecting, result) = (unsafe { ffi::PyGC_Disable() } != 0, action());
    if was_collecting {
        // SAFETY: as above.
        unsafe { ffi::PyGC_Enable() };
    }
    result
}

/// As [`to_object`].
#[inline(always)]
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the token proves the GIL, and the reference is new.
    unsafe { Bound::from_owned_ptr_or_err(py, to_object(value)) }
}

/// A reference that is given up on every path. Dropping it must not be what frees an object with a finalizer.
pub(crate) struct Owned(NonNull<PyObject>);

impl Owned {
    /// Takes over a new reference, or null.
    #[inline]
    pub(crate) unsafe fn new(object: *mut PyObject) -> Option<Owned> {
        NonNull::new(object).map(Owned)
    }

    #[inline]
    pub(crate) fn get(&self) -> *mut PyObject {
        self.0.as_ptr()
    }

    #[inline]
    pub(crate) fn leak(self) -> *mut PyObject {
        std::mem::ManuallyDrop::new(self).get()
    }
}

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the reference is this one's own, and it was made under the GIL.
        unsafe { ffi::Py_DECREF(self.get()) }
    }
}

#[inline(always)]
unsafe fn box_at(value: &Value, depth: u32) -> *mut PyObject {
    // SAFETY: the caller holds the GIL.
    unsafe { box_simple(value).unwrap_or_else(|| box_new(value, depth)) }
}

/// Boxes a value that has an object, or that is a scalar which need not remember one.
#[inline(always)]
unsafe fn box_simple(value: &Value) -> Option<*mut PyObject> {
    // SAFETY: the caller holds the GIL, and a value keeps its stand-in alive.
    unsafe {
        if let Some(object) = value.stand_in() {
            return Some(ffi::Py_NewRef(object.cast()));
        }
        if let Some(text) = Str::of(value) {
            let is_unshared = value.header().is_none_or(|_| is_only_reference(value));
            return is_unshared.then(|| make_str(text).map_or(ptr::null_mut(), Owned::leak));
        }
        match value.tag() {
            Tag::Int => Some(ffi::PyLong_FromLongLong(value.bits() as i64)),
            Tag::Float if value.owner().is_null() => Some(ffi::PyFloat_FromDouble(f64::from_bits(value.bits()))),
            Tag::None => Some(ffi::Py_NewRef(ffi::Py_None())),
            Tag::Bool => Some(ffi::Py_NewRef(if value.bits() != 0 { ffi::Py_True() } else { ffi::Py_False() })),
            _ => None,
        }
    }
}

#[inline]
unsafe fn box_new(value: &Value, depth: u32) -> *mut PyObject {
    // SAFETY: the caller holds the GIL.
    let object = unsafe {
        match Sequence::of(value) {
            Some(tuple) if value.tag() == Tag::Tuple && depth <= DEPTH_LIMIT && is_only_reference(value) => {
                make_tuple(tuple.native_items(), depth + 1)
            }
            _ if value.owner().is_null() && forms::TAGS.has(value.tag()) => Owned::new(forms::to_object(value)),
            _ => box_other(value, depth, false),
        }
    };
    object.map_or(ptr::null_mut(), Owned::leak)
}

#[inline(always)]
fn is_only_reference(value: &Value) -> bool {
    value.has(COUNTED) && value.header().is_some_and(|header| header.count.get() == 1)
}

unsafe fn box_other(value: &Value, depth: u32, must_remember: bool) -> Option<Owned> {
    // SAFETY: the caller holds the GIL. A container is vacated only once its header names its object.
    unsafe {
        if depth > DEPTH_LIMIT && is_native_nest(value) {
            box_from_below(value)?;
            return Owned::new(to_object(value));
        }
        let object = make(value, depth + 1)?;
        let Some(header) = value.header() else { return Some(object) };
        // Nothing can tell two boxes of these apart, so the object is kept only where it may save a second one.
        let is_plain = matches!(value.tag(), Tag::Str | Tag::Bytes | Tag::Big | Tag::Tuple);
        if is_plain && !must_remember && is_only_reference(value) {
            return Some(object);
        }
        header.object.set(ffi::Py_NewRef(object.get()).cast());
        if let Some(list) = List::of(value) {
            list.vacate();
        } else if let Some(mapping) = Mapping::of(value) {
            mapping.vacate();
        } else if let Some(set) = Set::of(value) {
            set.vacate();
        } else if let Some(deque) = Deque::of(value) {
            deque.vacate();
        } else if let Some(cursor) = Cursor::of(value) {
            cursor.vacate();
        }
        Some(object)
    }
}

/// Boxes a deep nest without recursion: each container after those that it holds.
#[cold]
unsafe fn box_from_below(root: &Value) -> Option<()> {
    let mut pending = vec![(root.clone(), false)];
    while let Some((value, is_ready)) = pending.pop() {
        if value.stand_in().is_some() {
            continue;
        }
        if is_ready {
            // SAFETY: the caller holds the GIL.
            unsafe { box_other(&value, 0, true) }?;
            continue;
        }
        pending.push((value.clone(), true));
        let visited = for_each_native_item(&value, |item| {
            pending.extend(is_native_nest(item).then(|| (item.clone(), false)));
            Ok(())
        });
        visited.expect("this visit cannot fail");
    }
    Some(())
}

unsafe fn make(value: &Value, depth: u32) -> Option<Owned> {
    // SAFETY: the caller holds the GIL, and each buffer is passed with its length.
    unsafe {
        if let Some(text) = Str::of(value) {
            make_str(text)
        } else if let Some(sequence) = Sequence::of(value) {
            make_sequence(value.tag(), sequence.native_items(), depth)
        } else if let Some(mapping) = Mapping::of(value) {
            make_mapping(mapping, depth)
        } else if let Some(table) = Set::of(value).and_then(Set::native_table) {
            let new = if value.tag() == Tag::Set { ffi::PySet_New } else { ffi::PyFrozenSet_New };
            let set = Owned::new(new(ptr::null_mut()))?;
            layout::fill_set(set.get(), table, |key| Owned::new(box_at(key, depth)).map(Owned::leak))?;
            Some(set)
        } else if let Some(deque) = Deque::of(value) {
            make_deque(deque, depth)
        } else if let Some(bytes) = Bytes::of(value).map(Bytes::bytes) {
            Owned::new(ffi::PyBytes_FromStringAndSize(bytes.as_ptr().cast(), bytes.len() as isize))
        } else if let Some(big) = Big::of(value) {
            make_big(big)
        } else if let Some(number) = value.as_float() {
            Owned::new(ffi::PyFloat_FromDouble(number))
        } else if let Some(cursor) = Cursor::of(value) {
            make_iterator(&cursor.state())
        } else {
            Owned::new(forms::to_object(value))
        }
    }
}

#[inline(never)]
unsafe fn make_str(text: &Str) -> Option<Owned> {
    let bytes = text.bytes();
    // SAFETY: the caller holds the GIL. A new ASCII string has room for its bytes right behind its structure.
    unsafe {
        // Decoding also gives the shared objects for the shortest strings.
        if !text.is_ascii() || bytes.len() <= 1 {
            let errors = c"surrogatepass".as_ptr();
            return Owned::new(ffi::PyUnicode_DecodeUTF8(bytes.as_ptr().cast(), bytes.len() as isize, errors));
        }
        let object = Owned::new(ffi::PyUnicode_New(bytes.len() as isize, 0x7f))?;
        ptr::copy_nonoverlapping(bytes.as_ptr(), object.get().cast::<ffi::PyASCIIObject>().add(1).cast(), bytes.len());
        Some(object)
    }
}

unsafe fn make_big(big: &Big) -> Option<Owned> {
    let bytes = big.number().to_signed_bytes_le();
    // SAFETY: the caller holds the GIL, and the buffer is passed with its length.
    unsafe {
        #[cfg(Py_3_13)]
        let object =
            ffi::PyLong_FromNativeBytes(bytes.as_ptr().cast(), bytes.len(), ffi::Py_ASNATIVEBYTES_LITTLE_ENDIAN);
        #[cfg(not(Py_3_13))]
        let object = ffi::_PyLong_FromByteArray(bytes.as_ptr(), bytes.len(), 1, 1);
        Owned::new(object)
    }
}

/// A tuple if `tag` says so, and otherwise a list.
pub(crate) unsafe fn make_sequence(tag: Tag, items: &[Value], depth: u32) -> Option<Owned> {
    // SAFETY: the caller holds the GIL, and each place of the new list is filled once.
    unsafe {
        if tag == Tag::Tuple {
            return make_tuple(items, depth);
        }
        let list = Owned::new(ffi::PyList_New(items.len() as isize))?;
        for (index, item) in (0..).zip(items) {
            ffi::PyList_SET_ITEM(list.get(), index, Owned::new(box_at(item, depth))?.leak());
        }
        Some(list)
    }
}

unsafe fn make_tuple(items: &[Value], depth: u32) -> Option<Owned> {
    // SAFETY: the caller holds the GIL, and each place of the new tuple is filled once.
    unsafe {
        let tuple = Owned::new(ffi::PyTuple_New(items.len() as isize))?;
        let mut may_join_cycle = false;
        for (index, item) in (0..).zip(items) {
            let object = Owned::new(box_at(item, depth))?.leak();
            ffi::PyTuple_SET_ITEM(tuple.get(), index, object);
            may_join_cycle |=
                Tags::HOLDERS.has(item.tag()) && (item.tag() != Tag::Tuple || ffi::PyObject_GC_IsTracked(object) != 0);
        }
        // The collector would find this out at its first look.
        if !may_join_cycle && !items.is_empty() {
            ffi::PyObject_GC_UnTrack(tuple.get().cast());
        }
        Some(tuple)
    }
}

unsafe fn make_mapping(mapping: &Mapping, depth: u32) -> Option<Owned> {
    // SAFETY: the caller holds the GIL. The keys of a native mapping are hashed and compared without Python.
    unsafe {
        let is_plain = mapping.value().tag() == Tag::Dict;
        let dict = Owned::new(if is_plain { ffi::PyDict_New() } else { forms::to_object(mapping.value()) })?;
        let insert = |key: &Value, value: &Value| {
            let (key, value) = (Owned::new(box_at(key, depth))?, Owned::new(box_at(value, depth))?);
            (ffi::PyDict_SetItem(dict.get(), key.get(), value.get()) == 0).then_some(())
        };
        mapping.try_for_each(|key, value| insert(key, value).ok_or(())).ok()?;
        Some(dict)
    }
}

unsafe fn make_deque(deque: &Deque, depth: u32) -> Option<Owned> {
    // SAFETY: the caller holds the GIL, and the format names one object.
    unsafe {
        let (object, items) =
            (Owned::new(forms::to_object(deque.value()))?, make_sequence(Tag::List, &deque.items(), depth)?);
        Owned::new(ffi::PyObject_CallMethod(object.get(), c"extend".as_ptr(), c"O".as_ptr(), items.get()))?;
        Some(object)
    }
}

unsafe fn make_iterator(state: &CursorState) -> Option<Owned> {
    // SAFETY: the caller holds the GIL, and an iterator that has a position is a new one over a dict or a set.
    unsafe {
        let call = |object: &Owned, name: &std::ffi::CStr| {
            Owned::new(ffi::PyObject_CallMethod(object.get(), name.as_ptr(), ptr::null()))
        };
        let container = Owned::new(to_object(&state.container))?;
        if state.is_stale {
            // All that such an iterator can do is to raise, as does one over a copy that has changed.
            let copy = call(&container, c"copy")?;
            let iterator = call(&copy, c"__iter__")?;
            Owned::new(ffi::PyObject_CallMethod(copy.get(), c"append".as_ptr(), c"O".as_ptr(), ffi::Py_None()))?;
            return Some(iterator);
        }
        let iterable = match state.view {
            View::Keys => container,
            View::Values => call(&container, c"values")?,
            View::Items => call(&container, c"items")?,
        };
        let iterator = if state.is_reversed {
            call(&iterable, c"__reversed__")?
        } else {
            Owned::new(ffi::PyObject_GetIter(iterable.get()))?
        };
        match state.position {
            // CPython's reversed iterator stands on the next entry, which is -1 at the end.
            Some(position) => {
                let position = position.wrapping_sub(state.is_reversed.into());
                layout::place_iterator(iterator.get(), state.size, position, state.remaining)
            }
            None => (state.remaining..state.size).for_each(|_| drop(Owned::new(ffi::PyIter_Next(iterator.get())))),
        }
        Some(iterator)
    }
}
