//! CPython's containers, as the runtime uses them in place.
//!
//! # Safety
//! The terms for calling these functions are those of [`Containers`].

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;

use augury_abi::flag::COUNTED;
use augury_runtime::compare::same_or_equal;
use augury_runtime::containers::{End, Slot};
use augury_runtime::hash::hash;
use augury_runtime::host::{Containers, Hold, Object};
use augury_runtime::text::scan;
use augury_runtime::{Failure, ListBuilder, Outcome, Str, Tag, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::{Python, intern};

use crate::boxing::{Owned, make_sequence};
use crate::layout::{self, Units};
use crate::{release, to_object, unbox};

pub(crate) const CONTAINERS: Containers = Containers {
    // SAFETY: the terms are the same.
    unbox: |object, hold| unsafe { unbox(object.cast(), hold) },
    // SAFETY: the object is a list or a tuple.
    sequence_items: |object| ptr::from_ref(unsafe { layout::sequence_items(object.cast()) }) as *const [Object],
    sequence_find,
    sequence_copy,
    // SAFETY: the object is a dict.
    dict_len: |object| unsafe { layout::dict_len(object.cast()) },
    dict_get,
    // SAFETY: the object is a dict.
    dict_contains: |dict, key| Ok(unsafe { find(dict.cast(), key) }?.is_some()),
    dict_next,
    // SAFETY: the object is a dict.
    dict_end: |dict| unsafe { layout::dict_end(dict.cast()) },
    dict_at,
    default_factory,
    // SAFETY: the object is a set.
    set_shape: |object| unsafe { layout::set_shape(object.cast()) },
    // SAFETY: the object is a set, and keeps its keys alive.
    set_contains: |set, key, hash| unsafe { layout::set_contains(set.cast(), hash, |stored| is_key(stored, key)) },
    set_next,
    // SAFETY: the object is a deque.
    deque_shape: |deque| unsafe { layout::deque_shape(deque.cast()) },
    // SAFETY: the object is a deque.
    deque_changes: |deque| unsafe { layout::deque_changes(deque.cast()) },
    // SAFETY: the object is a deque, and keeps its items alive.
    deque_get: |deque, index, hold| unsafe { layout::deque_item(deque.cast(), index).map(|item| unbox(item, hold)) },
    // SAFETY: as for `deque_get`.
    deque_items: |deque, hold| unsafe { layout::deque_items(deque.cast()).map(|item| unbox(item, hold)).collect() },
    // SAFETY: the object is a list, and the caller holds the GIL.
    list_push: |list, item| unsafe { status(ffi::PyList_Append(list.cast(), boxed(item)?.get())) },
    list_set,
    list_swap,
    list_splice,
    dict_set,
    dict_remove,
    // SAFETY: the object is a set, and the caller holds the GIL.
    set_add: |set, key| unsafe { status(ffi::PySet_Add(set.cast(), boxed(key)?.get())) },
    // SAFETY: as for `set_add`. The key that goes is equal to a native one, so it has no finalizer.
    set_discard: |set, key| unsafe { status(ffi::PySet_Discard(set.cast(), boxed(key)?.get())) },
    deque_push,
    deque_pop,
};

/// The most strings among which looking at each is quicker than hashing the one that is wanted.
const LINEAR_LIMIT: usize = 5;

type Entry = (*mut PyObject, *mut PyObject);

#[inline(always)]
pub(crate) unsafe fn find(dict: *mut PyObject, key: &Value) -> Outcome<Option<Entry>> {
    // SAFETY: the object is a dict, and a hosted string that is whole is a `str`.
    unsafe {
        if let Some(known) = key.object().filter(|_| key.tag() == Tag::Str)
            && let hash = layout::cached_hash(known.cast())
            && hash != -1
        {
            return layout::dict_find(dict, known.cast(), hash, |stored| is_key(stored, key));
        }
        find_unhashed(dict, key)
    }
}

#[inline(never)]
unsafe fn find_unhashed(dict: *mut PyObject, key: &Value) -> Outcome<Option<Entry>> {
    // SAFETY: the object is a dict, and keeps its keys alive.
    unsafe {
        // Only a thread with the GIL counts references. CPython keeps the hash of each string for the next time.
        if let Some(known) = key.object().filter(|&known| key.has(COUNTED) && is_plain_key(known.cast())) {
            let (known, hash) = (known.cast(), ffi::PyObject_Hash(known.cast()) as i64);
            return layout::dict_find(dict, known, hash, |stored| {
                Ok(is_same_tuple(stored, known) || is_key(stored, key)?)
            });
        }
        if key.tag() != Tag::Str || !layout::dict_has_few_strings(dict, LINEAR_LIMIT) {
            return layout::dict_find(dict, ptr::null_mut(), hash(key)?, |stored| is_key(stored, key));
        }
        let mut position = 0;
        while let Some(entry) = layout::dict_entry(dict, &mut position) {
            if is_key(entry.0, key)? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

/// Whether it is a string, or a tuple of strings and ints, whose hash runs no Python and cannot fail.
#[inline]
unsafe fn is_plain_key(key: *mut PyObject) -> bool {
    // SAFETY: the key is alive, and keeps its items alive.
    unsafe {
        let is_plain = |&item: &*mut PyObject| ffi::PyUnicode_CheckExact(item) | ffi::PyLong_CheckExact(item) != 0;
        ffi::PyUnicode_CheckExact(key) != 0
            || ffi::PyTuple_CheckExact(key) != 0 && layout::sequence_items(key).iter().all(is_plain)
    }
}

/// Whether two tuples of ASCII strings and small ints are equal. For anything else it is false.
#[inline]
unsafe fn is_same_tuple(one: *mut PyObject, other: *mut PyObject) -> bool {
    // SAFETY: both are alive, and each layout is read only for its exact type.
    unsafe {
        let are = |a, b, class| ffi::Py_TYPE(a) == class && ffi::Py_TYPE(b) == class;
        let is_same = |(&a, &b): (&*mut PyObject, &*mut PyObject)| {
            if are(a, b, &raw mut ffi::PyUnicode_Type) {
                matches!((layout::units(a), layout::units(b)), (Some(Units::Ascii(a)), Some(Units::Ascii(b))) if scan::are_equal(a, b))
            } else {
                are(a, b, &raw mut ffi::PyLong_Type)
                    && layout::small_int(a).is_some_and(|a| layout::small_int(b) == Some(a))
            }
        };
        are(one, other, &raw mut ffi::PyTuple_Type) && {
            let (ours, theirs) = (layout::sequence_items(one), layout::sequence_items(other));
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same)
        }
    }
}

#[inline(always)]
unsafe fn is_key(stored: *mut PyObject, key: &Value) -> Outcome<bool> {
    // SAFETY: the stored key is alive.
    unsafe {
        if let Some(text) = Str::of(key).filter(|_| ffi::PyUnicode_CheckExact(stored) != 0)
            && let Some(Units::Ascii(bytes)) = layout::units(stored)
        {
            return Ok(scan::are_equal(bytes, text.bytes()));
        }
        is_other_key(stored, key)
    }
}

#[inline(never)]
unsafe fn is_other_key(stored: *mut PyObject, key: &Value) -> Outcome<bool> {
    // SAFETY: the stored key is alive, and its pinned value is gone at once.
    unsafe {
        if key.stand_in() == Some(stored.cast()) {
            return Ok(true);
        }
        let is_wide = || ffi::PyUnicode_CheckExact(stored) != 0 && layout::units(stored).is_some();
        if Str::of(key).is_some_and(Str::is_ascii) && is_wide() {
            return Ok(false);
        }
        same_or_equal(&unbox(stored, Hold::Pinned), key)
    }
}

unsafe fn sequence_find(sequence: Object, range: Range<usize>, wanted: &Value) -> Outcome<Option<usize>> {
    // SAFETY: the object is a list or a tuple, and keeps its items alive.
    unsafe {
        let items = layout::sequence_items(sequence.cast());
        for index in range {
            if is_key(items[index], wanted)? {
                return Ok(Some(index));
            }
        }
    }
    Ok(None)
}

unsafe fn sequence_copy(sequence: Object, range: Range<usize>, hold: Hold, target: &mut ListBuilder) {
    // SAFETY: the object is a list or a tuple, and keeps its items alive. Unboxing runs no Python.
    unsafe { target.extend_exact(layout::sequence_items(sequence.cast())[range].iter().map(|&item| unbox(item, hold))) }
}

unsafe fn dict_get(dict: Object, key: &Value, hold: Hold) -> Outcome<Option<Value>> {
    // SAFETY: the object is a dict, and keeps its values alive.
    unsafe { Ok(find(dict.cast(), key)?.map(|(_, value)| unbox(value, hold))) }
}

unsafe fn dict_next(dict: Object, position: &mut usize, hold: Hold) -> Option<(Value, Value)> {
    // SAFETY: the object is a dict, and keeps its keys and values alive.
    unsafe { layout::dict_entry(dict.cast(), position).map(|(key, value)| (unbox(key, hold), unbox(value, hold))) }
}

unsafe fn dict_at(dict: Object, position: usize, hold: Hold) -> Option<(Value, Value)> {
    // SAFETY: the object is a dict that has this position, and keeps its keys and values alive.
    unsafe { layout::dict_at(dict.cast(), position).map(|(key, value)| (unbox(key, hold), unbox(value, hold))) }
}

unsafe fn default_factory(dict: Object, hold: Hold) -> Value {
    // SAFETY: the object is a `defaultdict`, and keeps its factory alive.
    unsafe {
        let factory = layout::default_factory(dict.cast());
        if factory.is_null() { Value::NONE } else { unbox(factory, hold) }
    }
}

unsafe fn set_next(set: Object, position: &mut usize, hold: Hold) -> Option<Slot> {
    // SAFETY: the object is a set, and keeps its keys alive.
    unsafe {
        let slots = layout::set_slots(set.cast());
        let index = (*position..slots.len()).find(|&index| slots[index].is_live())?;
        *position = index + 1;
        Some(Slot { hash: slots[index].hash, key: unbox(slots[index].key, hold) })
    }
}

// What a write removes is kept alive across it and given up through `release`, which notes a finalizer's run.

unsafe fn list_set(list: Object, index: usize, item: &Value) -> Outcome<()> {
    // SAFETY: the object is a list, and the caller holds the GIL. The list takes over the new reference.
    unsafe {
        let item = boxed(item)?;
        let old = *layout::sequence_items(list.cast()).get(index).ok_or(Failure::Decline)?;
        ffi::PyList_SET_ITEM(list.cast(), index as isize, item.leak());
        release(old.cast());
    }
    Ok(())
}

unsafe fn list_swap(list: Object, first: usize, second: usize) {
    // SAFETY: the object is a list, the caller holds the GIL, and each reference stays in the list.
    unsafe {
        let items = layout::sequence_items(list.cast());
        let (first_item, second_item) = (items[first], items[second]);
        ffi::PyList_SET_ITEM(list.cast(), first as isize, second_item);
        ffi::PyList_SET_ITEM(list.cast(), second as isize, first_item);
    }
}

unsafe fn list_splice(list: Object, range: Range<usize>, items: &[Value]) -> Outcome<()> {
    // SAFETY: the object is a list, and the caller holds the GIL.
    unsafe {
        let new = if items.is_empty() { None } else { Some(make_sequence(Tag::List, items, 0).ok_or_else(give_up)?) };
        let old = layout::sequence_items(list.cast()).get(range.clone()).ok_or(Failure::Decline)?;
        let is_at_risk = |&&item: &&*mut PyObject| ffi::Py_REFCNT(item) <= old.len() as isize;
        let kept: Vec<_> = old.iter().filter(is_at_risk).map(|&item| ffi::Py_NewRef(item)).collect();
        let new = new.as_ref().map_or(ptr::null_mut(), Owned::get);
        let result = status(ffi::PyList_SetSlice(list.cast(), range.start as isize, range.end as isize, new));
        kept.into_iter().rev().for_each(|item| release(item.cast()));
        result
    }
}

/// The dict may be the globals of a module.
#[inline]
fn note_assignment(key: &Value) {
    if key.tag() == Tag::Str {
        crate::advance_epoch();
    }
}

unsafe fn dict_set(dict: Object, key: &Value, value: &Value) -> Outcome<()> {
    // SAFETY: the object is a dict, and the caller holds the GIL. The search shows that storing runs no Python.
    unsafe {
        let found = find(dict.cast(), key)?;
        if found.is_some_and(|(_, old)| crate::globals::overwrite(dict.cast(), old, value)) {
            return Ok(());
        }
        note_assignment(key);
        let Some((stored, old)) = found else {
            return status(ffi::PyDict_SetItem(dict.cast(), boxed(key)?.get(), boxed(value)?.get()));
        };
        let stored = Owned::new(ffi::Py_NewRef(stored)).ok_or(Failure::Decline)?;
        ffi::Py_INCREF(old);
        let result = boxed(value).and_then(|value| status(ffi::PyDict_SetItem(dict.cast(), stored.get(), value.get())));
        release(old.cast());
        result
    }
}

unsafe fn dict_remove(dict: Object, key: &Value) -> Outcome<Option<Value>> {
    note_assignment(key);
    // SAFETY: as in `dict_set`.
    unsafe {
        let Some((stored, value)) = find(dict.cast(), key)? else { return Ok(None) };
        let (_key, value) = (unbox(stored, Hold::Counted), unbox(value, Hold::Counted));
        status(ffi::PyDict_DelItem(dict.cast(), stored)).map(|()| Some(value))
    }
}

unsafe fn deque_push(deque: Object, end: End, item: &Value) -> Outcome<()> {
    // SAFETY: the object is a deque, and the caller holds the GIL.
    unsafe {
        let py = Python::assume_attached();
        let name = if end == End::Left { intern!(py, "appendleft") } else { intern!(py, "append") };
        let result = ffi::PyObject_CallMethodOneArg(deque.cast(), name.as_ptr(), boxed(item)?.get());
        Owned::new(result).map(drop).ok_or_else(give_up)
    }
}

unsafe fn deque_pop(deque: Object, end: End) -> Outcome<Value> {
    // SAFETY: as in `deque_push`.
    unsafe {
        let py = Python::assume_attached();
        let name = if end == End::Left { intern!(py, "popleft") } else { intern!(py, "pop") };
        let item = Owned::new(ffi::PyObject_CallMethodNoArgs(deque.cast(), name.as_ptr())).ok_or_else(give_up)?;
        Ok(unbox(item.get(), Hold::Counted))
    }
}

#[inline]
pub(crate) unsafe fn boxed(value: &Value) -> Outcome<Owned> {
    // SAFETY: the caller holds the GIL.
    unsafe { Owned::new(to_object(value)) }.ok_or_else(give_up)
}

#[inline]
pub(crate) fn status(code: c_int) -> Outcome<()> {
    if code < 0 { Err(give_up()) } else { Ok(()) }
}

/// Memory ran out. CPython will try the operation itself, and raise if it must.
#[cold]
pub(crate) fn give_up() -> Failure {
    // SAFETY: only a call that was made under the GIL can have failed.
    unsafe { ffi::PyErr_Clear() };
    Failure::Decline
}
