//! From CPython objects to values.

use augury_abi::flag::{ASCII, COUNTED, HOSTED, PAYLOAD_SHIFT, PINNED, WHOLE};
use augury_runtime::host::Hold;
use augury_runtime::text::StrBuilder;
use augury_runtime::{Big, Tag, Tags, Value};
use pyo3::Python;
use pyo3::ffi::{self, PyObject};

use crate::layout::{self, Units};
use crate::{forms, long_text, prepare_unicode};

/// The value of `object`. It points at the object, except for `None`, a bool, and what has to be copied: a string
/// that is not ASCII and a big int. A copy remembers its object.
///
/// # Safety
/// `object` must be alive, and stay so as `hold` says. Only under [`Hold::Pinned`] may the caller lack the GIL.
#[inline(always)]
pub unsafe fn unbox(object: *mut PyObject, hold: Hold) -> Value {
    // SAFETY: as the caller promises, and each layout is read only for its exact type.
    unsafe {
        let class = ffi::Py_TYPE(object);
        if class == &raw mut ffi::PyUnicode_Type {
            if let Some(Units::Ascii(text)) = layout::units(object) {
                let head = Tag::Str as u64 | ASCII | (text.len() as u64) << PAYLOAD_SHIFT;
                return hosted(object, head, text.as_ptr() as u64, hold);
            }
        } else if class == &raw mut ffi::PyLong_Type {
            if let Some(number) = layout::small_int(object) {
                return hosted(object, Tag::Int as u64, number as u64, hold);
            }
        } else if class == &raw mut ffi::PyFloat_Type {
            return hosted(object, Tag::Float as u64, layout::float(object).to_bits(), hold);
        } else if class == &raw mut ffi::PyDict_Type {
            return in_place(object, Tag::Dict, hold);
        } else if class == &raw mut ffi::PyList_Type {
            return in_place(object, Tag::List, hold);
        } else if class == &raw mut ffi::PyTuple_Type {
            return in_place(object, Tag::Tuple, hold);
        } else if !forms::may_have_tag(class) {
            return in_place(object, Tag::Object, hold);
        }
        unbox_other(object, hold)
    }
}

unsafe fn unbox_other(object: *mut PyObject, hold: Hold) -> Value {
    // SAFETY: as for `unbox`.
    unsafe {
        match built_in_tag(object) {
            Some(Tag::None) => Value::NONE,
            Some(Tag::Bool) => (object == ffi::Py_True()).into(),
            Some(Tag::Str) if hold != Hold::Pinned => {
                let py = Python::assume_attached();
                prepare_unicode(py);
                long_text::recent_copy(py, object, || remember(transcode(object), object, hold))
            }
            Some(Tag::Str) => remember(transcode(object), object, hold),
            Some(Tag::Big) => remember(Big::normalized(layout::big_int(object)), object, hold),
            Some(Tag::Bytes) => {
                let bytes = layout::bytes(object);
                hosted(object, Tag::Bytes as u64 | (bytes.len() as u64) << PAYLOAD_SHIFT, bytes.as_ptr() as u64, hold)
            }
            Some(tag) => in_place(object, tag, hold),
            None => match forms::unbox(object, hold) {
                Some(value) => remember(value, object, hold),
                None => in_place(object, Tag::Object, hold),
            },
        }
    }
}

/// The tag that [`unbox`] would give.
///
/// # Safety
/// `object` must be alive.
#[inline]
pub unsafe fn tag_of(object: *mut PyObject) -> Tag {
    // SAFETY: as the caller promises, and the pinned value is gone at once.
    unsafe {
        if !forms::may_have_tag(ffi::Py_TYPE(object)) {
            return Tag::Object;
        }
        built_in_tag(object).or_else(|| Some(forms::unbox(object, Hold::Pinned)?.tag())).unwrap_or(Tag::Object)
    }
}

#[inline]
unsafe fn built_in_tag(object: *mut PyObject) -> Option<Tag> {
    // SAFETY: the object is alive, and each layout is read only for its exact type.
    unsafe {
        match class_tag(ffi::Py_TYPE(object)) {
            Some(Tag::Str) => layout::units(object).map(|_| Tag::Str),
            Some(Tag::Int) if layout::small_int(object).is_none() => Some(Tag::Big),
            None if object == ffi::Py_None() => Some(Tag::None),
            tag => tag,
        }
    }
}

/// The usual tag of the instances of a builtin type.
#[inline]
pub(crate) fn class_tag(class: *mut ffi::PyTypeObject) -> Option<Tag> {
    let classes = [
        (&raw mut ffi::PyList_Type, Tag::List),
        (&raw mut ffi::PyTuple_Type, Tag::Tuple),
        (&raw mut ffi::PyUnicode_Type, Tag::Str),
        (&raw mut ffi::PyLong_Type, Tag::Int),
        (&raw mut ffi::PyFloat_Type, Tag::Float),
        (&raw mut ffi::PyBool_Type, Tag::Bool),
        (&raw mut ffi::PyDict_Type, Tag::Dict),
        (&raw mut ffi::PySet_Type, Tag::Set),
        (&raw mut ffi::PyFrozenSet_Type, Tag::FrozenSet),
        (&raw mut ffi::PyBytes_Type, Tag::Bytes),
    ];
    classes.into_iter().find(|&(known, _)| known == class).map(|(_, tag)| tag)
}

/// A value that is nothing but its object.
#[inline(always)]
pub(crate) unsafe fn in_place(object: *mut PyObject, tag: Tag, hold: Hold) -> Value {
    let is_pinned = hold == Hold::Pinned && Tags::HOLDERS.has(tag) && tag != Tag::Object;
    // SAFETY: as for `unbox`.
    unsafe { hosted(object, tag as u64 | if is_pinned { PINNED } else { 0 }, 0, hold) }
}

#[inline(always)]
unsafe fn hosted(object: *mut PyObject, mut head: u64, bits: u64, hold: Hold) -> Value {
    // SAFETY: as for `unbox`. A counted value gets its own reference.
    unsafe {
        if hold == Hold::Counted && !layout::is_immortal(object) {
            layout::count(object);
            head |= COUNTED;
        }
        Value::from_words(head | HOSTED | WHOLE, bits, object.cast())
    }
}

/// Ties a value to the object that it was read from, so that boxing gives that object back.
unsafe fn remember(value: Value, object: *mut PyObject, hold: Hold) -> Value {
    // SAFETY: as for `unbox`. A header holds a reference, unless it is told otherwise.
    unsafe {
        if value.owner().is_null() {
            return hosted(object, value.head(), value.bits(), hold);
        }
        match value.header().filter(|header| header.stand_in().is_none()) {
            Some(header) if hold == Hold::Pinned => header.set_uncounted_stand_in(object.cast()),
            Some(header) => header.object.set(ffi::Py_NewRef(object).cast()),
            None => {}
        }
    }
    value
}

unsafe fn transcode(object: *mut PyObject) -> Value {
    fn encode<Unit: Copy + Into<u32>>(units: &[Unit]) -> Value {
        let width =
            |code: u32| 1 + usize::from(code >= 0x80) + usize::from(code >= 0x800) + usize::from(code >= 0x1_0000);
        let mut text = StrBuilder::with_capacity(units.iter().map(|&unit| width(unit.into())).sum());
        let mut rest = units;
        while let [first, after @ ..] = rest {
            text.push_code_point((*first).into());
            // A code point that is not ASCII must not pass for `NOTHING`.
            let ascii_or_more = |unit: Unit| unit.into() + u32::from(unit.into() >= 0x80);
            rest = &after[text.push_while_ascii(after, ascii_or_more)..];
        }
        text.finish().into()
    }
    // SAFETY: the object is a string.
    match unsafe { layout::units(object) }.expect("only a compact string has the tag") {
        Units::Ascii(units) | Units::Latin1(units) => encode(units),
        Units::Narrow(units) => encode(units),
        Units::Wide(units) => encode(units),
    }
}
