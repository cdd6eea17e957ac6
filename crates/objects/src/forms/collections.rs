//! The containers of `collections`. They are used in place. Their forms make empty objects, which boxing fills.

use augury_runtime::{Deque, Mapping, Tag, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Form;
use crate::boxing::Owned;
use crate::unboxing::in_place;
use crate::{layout, to_object};

pub(super) const COUNTER: Form = Form {
    tag: Tag::Counter,
    module: "collections",
    name: "Counter",
    verify: |class| class.is_subclass_of::<PyDict>(),
    // SAFETY: the terms are the same.
    unbox: |object, hold| Some(unsafe { in_place(object, Tag::Counter, hold) }),
    to_object: empty_counter,
};

pub(super) const DEFAULT_DICT: Form = Form {
    tag: Tag::DefaultDict,
    module: "collections",
    name: "defaultdict",
    verify: |class| {
        let sample = class.call1((class,))?;
        // SAFETY: the sample is a `defaultdict`.
        Ok(unsafe { layout::default_factory(sample.as_ptr()) } == class.as_ptr())
    },
    // SAFETY: the terms are the same.
    unbox: |object, hold| Some(unsafe { in_place(object, Tag::DefaultDict, hold) }),
    to_object: empty_default_dict,
};

pub(super) const DEQUE: Form = Form {
    tag: Tag::Deque,
    module: "collections",
    name: "deque",
    verify: |class| {
        let sample = class.call1((Vec::from_iter(0..300), 200))?;
        let expected = sample.try_iter()?.map(|item| Ok(item?.as_ptr())).collect::<PyResult<Vec<_>>>()?;
        let sample = sample.as_ptr();
        // SAFETY: the sample is a deque, and its blocks are followed only once its counts are found in their places.
        Ok(unsafe {
            layout::deque_shape(sample) == (200, Some(200))
                && layout::deque_items(sample).eq(expected.iter().copied())
                && layout::deque_item(sample, 110) == Some(expected[110])
        })
    },
    // SAFETY: the terms are the same.
    unbox: |object, hold| Some(unsafe { in_place(object, Tag::Deque, hold) }),
    // SAFETY: the caller holds the GIL, and the format fits the arguments.
    to_object: |value, class| unsafe {
        match Deque::of(value).and_then(Deque::limit) {
            Some(limit) => ffi::PyObject_CallFunction(class, c"()n".as_ptr(), limit as isize),
            None => ffi::PyObject_CallNoArgs(class),
        }
    },
};

/// `Counter.__init__` is Python, and has nothing to do for an empty one.
unsafe fn empty_counter(_: &Value, class: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller holds the GIL, and the class derives from `dict`.
    unsafe { ffi::PyObject_CallMethod((&raw mut ffi::PyDict_Type).cast(), c"__new__".as_ptr(), c"O".as_ptr(), class) }
}

unsafe fn empty_default_dict(value: &Value, class: *mut PyObject) -> *mut PyObject {
    let factory = Mapping::of(value).map_or(Value::NONE, Mapping::factory);
    // SAFETY: the caller holds the GIL.
    unsafe {
        Owned::new(to_object(&factory))
            .map_or(std::ptr::null_mut(), |factory| ffi::PyObject_CallOneArg(class, factory.get()))
    }
}
