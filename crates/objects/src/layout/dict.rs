//! Dicts: a table of indices, over entries in order of insertion.

use augury_runtime::Outcome;
use pyo3::ffi::PyObject;

use super::cached_hash;

#[repr(C)]
pub(super) struct Dict {
    base: PyObject,
    len: usize,
    pub(super) version: u64,
    keys: *const Keys,
    /// Null, unless the dict holds an instance's attributes and shares its keys with others.
    split_values: *const u8,
}

#[repr(C)]
pub(super) struct Keys {
    count: isize,
    log2_slots: u8,
    log2_index_bytes: u8,
    /// Zero if the keys may be of any type. Otherwise all are strings, and the entries leave out the hash.
    kind: u8,
    version: u32,
    usable: usize,
    entry_count: usize,
    indices: [u8; 0],
}

const EMPTY: isize = -1;

impl Keys {
    #[inline]
    unsafe fn index(keys: *const Keys, slot: usize) -> isize {
        // SAFETY: the slot exists, and the indices are just wide enough for the number of slots.
        unsafe {
            let indices = &raw const (*keys).indices;
            match (*keys).log2_slots {
                ..8 => *indices.cast::<i8>().add(slot) as isize,
                8..16 => *indices.cast::<i16>().add(slot) as isize,
                16..32 => *indices.cast::<i32>().add(slot) as isize,
                _ => *indices.cast::<isize>().add(slot),
            }
        }
    }

    /// The address of an entry's key. Its value follows it, and its hash, if it has one, comes before.
    #[inline]
    unsafe fn key(keys: *const Keys, index: usize) -> *const *mut PyObject {
        // SAFETY: the entry exists, and the entries follow the indices.
        unsafe {
            let entries = (&raw const (*keys).indices).byte_add(1 << (*keys).log2_index_bytes).cast::<*mut PyObject>();
            entries.add(if (*keys).kind == 0 { 3 * index + 1 } else { 2 * index })
        }
    }
}

impl Dict {
    /// The key and the value of an entry, if it has a value.
    #[inline]
    unsafe fn entry(&self, index: usize) -> Option<(*mut PyObject, *mut PyObject)> {
        // SAFETY: the entry exists. Since 3.13, split values start with a word of counts.
        unsafe {
            let key = Keys::key(self.keys, index);
            let value = if self.split_values.is_null() {
                *key.add(1)
            } else {
                *self.split_values.cast::<*mut PyObject>().add(index + usize::from(cfg!(Py_3_13)))
            };
            (!value.is_null()).then_some((*key, value))
        }
    }

    /// Which entry of a split dict was inserted at `position`.
    unsafe fn split_index(&self, position: usize) -> usize {
        let values = self.split_values;
        // SAFETY: the position exists. The order follows the values since 3.13, and before that runs down from them.
        usize::from(unsafe {
            if cfg!(Py_3_13) {
                *values.add(8 * (1 + usize::from(*values)) + position)
            } else {
                *values.sub(3 + position)
            }
        })
    }
}

#[inline]
pub unsafe fn dict_len(object: *mut PyObject) -> usize {
    // SAFETY: the object is a dict.
    unsafe { (*object.cast::<Dict>()).len }
}

/// The position after the last entry.
#[inline]
pub unsafe fn dict_end(object: *mut PyObject) -> usize {
    // SAFETY: the object is a dict.
    unsafe {
        let dict = &*object.cast::<Dict>();
        if dict.split_values.is_null() { (*dict.keys).entry_count } else { dict.len }
    }
}

/// The key and the value at a position before [`dict_end`], unless they were deleted.
#[inline]
pub unsafe fn dict_at(object: *mut PyObject, position: usize) -> Option<(*mut PyObject, *mut PyObject)> {
    // SAFETY: the object is a dict that has this position.
    unsafe {
        let dict = &*object.cast::<Dict>();
        dict.entry(if dict.split_values.is_null() { position } else { dict.split_index(position) })
    }
}

/// The first key and value at or after `position`, which is moved past them as in CPython's iterator.
#[inline]
pub unsafe fn dict_entry(object: *mut PyObject, position: &mut usize) -> Option<(*mut PyObject, *mut PyObject)> {
    // SAFETY: the object is a dict, and the position is checked against its counts.
    unsafe {
        while *position < dict_end(object) {
            let entry = dict_at(object, *position);
            *position += 1;
            if entry.is_some() {
                return entry;
            }
        }
        None
    }
}

/// The key and the value of the entry whose key is `known`, or has the hash `hash` and satisfies `is_equal`.
#[inline]
pub unsafe fn dict_find(
    object: *mut PyObject,
    known: *mut PyObject,
    hash: i64,
    is_equal: impl Fn(*mut PyObject) -> Outcome<bool>,
) -> Outcome<Option<(*mut PyObject, *mut PyObject)>> {
    // SAFETY: the object is a dict.
    unsafe {
        let dict = &*object.cast::<Dict>();
        Ok(dict_index(dict, known, hash, is_equal)?.and_then(|index| dict.entry(index)))
    }
}

#[inline(always)]
unsafe fn dict_index(
    dict: &Dict,
    known: *mut PyObject,
    hash: i64,
    is_equal: impl Fn(*mut PyObject) -> Outcome<bool>,
) -> Outcome<Option<usize>> {
    // SAFETY: an index that is not negative names an entry with a key, and some index is empty.
    unsafe {
        let mask = (1_usize << (*dict.keys).log2_slots) - 1;
        let (mut slot, mut upper_bits) = (hash as usize & mask, hash as usize);
        loop {
            match Keys::index(dict.keys, slot) {
                EMPTY => return Ok(None),
                ..0 => {}
                index => {
                    let key = Keys::key(dict.keys, index as usize);
                    let its_hash =
                        || if (*dict.keys).kind == 0 { *key.sub(1).cast::<i64>() } else { cached_hash(*key) };
                    if *key == known || its_hash() == hash && is_equal(*key)? {
                        return Ok(Some(index as usize));
                    }
                }
            }
            upper_bits >>= 5;
            slot = (slot * 5 + 1).wrapping_add(upper_bits) & mask;
        }
    }
}

/// The address of the value under an interned name, in a dict that has its own keys and only strings among them.
pub unsafe fn dict_place(object: *mut PyObject, name: *mut PyObject) -> Option<*mut *mut PyObject> {
    // SAFETY: the object is a dict, comparing strings runs no Python, and a value follows its key.
    unsafe {
        let dict = &*object.cast::<Dict>();
        if !dict.split_values.is_null() || (*dict.keys).kind == 0 {
            return None;
        }
        let is_name = |key| Ok(pyo3::ffi::PyUnicode_Compare(key, name) == 0);
        let index = dict_index(dict, name, cached_hash(name), is_name).ok()??;
        Some(Keys::key(dict.keys, index).add(1).cast_mut())
    }
}

/// Whether all keys are exact strings, and at most `limit` entries hold them.
#[inline]
pub unsafe fn dict_has_few_strings(object: *mut PyObject, limit: usize) -> bool {
    // SAFETY: the object is a dict.
    let keys = unsafe { &*(*object.cast::<Dict>()).keys };
    keys.kind != 0 && keys.entry_count <= limit
}

/// A `defaultdict`'s factory, or null.
pub unsafe fn default_factory(object: *mut PyObject) -> *mut PyObject {
    // SAFETY: the factory is the one field that a `defaultdict` adds to a dict.
    unsafe { *object.cast::<Dict>().add(1).cast() }
}

#[inline]
pub(super) unsafe fn key_count(keys: *const Keys) -> usize {
    // SAFETY: the table is alive.
    unsafe { (*keys).entry_count }
}

/// The position of a name in the table that the instances of a class share. All its keys are exact strings.
pub(super) unsafe fn shared_index(keys: *const Keys, name: *mut PyObject) -> Option<usize> {
    // SAFETY: nothing is ever removed from such a table, and comparing strings runs no Python.
    unsafe {
        let is_name =
            |key| key == name || cached_hash(key) == cached_hash(name) && pyo3::ffi::PyUnicode_Compare(key, name) == 0;
        (0..key_count(keys)).find(|&index| is_name(*Keys::key(keys, index)))
    }
}
