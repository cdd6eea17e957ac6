//! `re.Pattern`, `re.Match` and `re.RegexFlag`.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use augury_runtime::host::{Hold, Object};
use augury_runtime::regex::{Found, Match, Pattern};
use augury_runtime::{Str, Tag, Value};
use pyo3::exceptions::PySystemError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyType};

use super::{Form, made};
use crate::layout::{self, Units};
use crate::{to_python, unbox};

pub(super) const PATTERN: Form = Form {
    tag: Tag::Pattern,
    module: "re",
    name: "Pattern",
    verify: verify_pattern,
    unbox: unbox_pattern,
    // SAFETY: the caller holds the GIL.
    to_object: |value, _| unsafe { made(|py| real_pattern(py, value, Pattern::of(value).map_or(0, Pattern::flags))) },
};

pub(super) const MATCH: Form = Form {
    tag: Tag::Match,
    module: "re",
    name: "Match",
    verify: |_| Ok(true),
    unbox: |_, _| None,
    // SAFETY: the caller holds the GIL.
    to_object: |value, _| unsafe {
        made(|py| real_match(py, Match::of(value).expect("the tag is the form's").found()))
    },
};

/// The start of a pattern object.
#[repr(C)]
struct PatternObject {
    base: ffi::PyVarObject,
    groups: isize,
    group_index: *mut PyObject,
    index_group: *mut PyObject,
    source: *mut PyObject,
    flags: c_int,
}

/// The start of a match object.
#[repr(C)]
struct MatchObject {
    base: ffi::PyVarObject,
    subject: *mut PyObject,
    regs: *mut PyObject,
    pattern: *mut PyObject,
    pos: isize,
}

static FLAG_CLASS: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// The value of an `re.RegexFlag`.
///
/// # Safety
/// `object` must be alive. It is only read, so the GIL is not needed.
pub(crate) unsafe fn regex_flag(object: Object) -> Option<i64> {
    // SAFETY: as the caller promises, and the class derives from `int`.
    unsafe {
        let is_flag = ffi::Py_TYPE(object.cast()).cast() == FLAG_CLASS.load(Ordering::Acquire);
        if is_flag { layout::small_int(object.cast()) } else { None }
    }
}

/// Also notes the class of flags, which has no form of its own.
fn verify_pattern(class: &Bound<'_, PyType>) -> PyResult<bool> {
    let module = class.py().import("re")?;
    let flag_class = module.getattr("RegexFlag")?.cast_into::<PyType>()?;
    if flag_class.is_subclass_of::<PyInt>()? {
        FLAG_CLASS.store(flag_class.into_ptr().cast(), Ordering::Release);
    }
    let sample = module.call_method1("compile", ("(?is)(a)",))?;
    if !sample.get_type().is(class) || class.getattr("__basicsize__")?.extract::<usize>()? < size_of::<PatternObject>()
    {
        return Ok(false);
    }
    // SAFETY: the sample is at least as large as the structure.
    let fields = unsafe { &*sample.as_ptr().cast::<PatternObject>() };
    Ok(fields.source == sample.getattr("pattern")?.as_ptr()
        && fields.flags == sample.getattr("flags")?.extract::<c_int>()?)
}

unsafe fn unbox_pattern(object: *mut PyObject, _: Hold) -> Option<Value> {
    // SAFETY: the object is a pattern, and keeps its source alive. The caller ties the result to it.
    unsafe {
        let PatternObject { source, flags, .. } = *object.cast();
        if source.is_null() || ffi::PyUnicode_CheckExact(source) == 0 {
            return None;
        }
        let pattern = match layout::units(source)? {
            Units::Ascii(text) => Pattern::borrowed(text, flags as u32),
            _ => Pattern::new(Str::of(&unbox(source, Hold::Pinned))?.clone(), flags as u32),
        };
        pattern.map(Value::from)
    }
}

/// The real pattern for a [`Pattern`] or a [`Str`].
fn real_pattern<'py>(py: Python<'py>, given: &Value, flags: u32) -> PyResult<Bound<'py, PyAny>> {
    let source = match Pattern::of(given) {
        Some(_) if given.stand_in().is_some() => return to_python(py, given),
        Some(pattern) => to_python(py, Str::new(pattern.source()).value())?,
        None => to_python(py, given)?,
    };
    py.import("re")?.call_method1("compile", (source, flags))
}

/// Has `re` find the match again, starting right at it.
fn real_match<'py>(py: Python<'py>, found: &Found) -> PyResult<Bound<'py, PyAny>> {
    let pattern = real_pattern(py, &found.pattern, found.flags)?;
    let subject = to_python(py, found.subject.value())?;
    let span = (found.position(found.captures.whole().start), found.position(found.captures.whole().end));
    let arguments = (&subject, span.0, found.position(found.window.end));
    let is_it = |real: &Bound<'py, PyAny>| PyResult::Ok(!real.is_none() && real.call_method0("span")?.eq(span)?);
    let mut real = pattern.call_method1(if found.is_full { "fullmatch" } else { "match" }, arguments)?;
    if !is_it(&real)? {
        // A scan that has had an empty match goes on with a longer one at the same place.
        let second = pattern.call_method1("finditer", arguments)?.try_iter()?.nth(1);
        real = second.unwrap_or_else(|| Ok(py.None().into_bound(py)))?;
    }
    let fields = real.as_ptr().cast::<MatchObject>();
    // SAFETY: a match is at least as large as the structure, and nothing else has seen this one. The field is written
    // only if it and its neighbour hold what they should.
    unsafe {
        if !is_it(&real)? || (*fields).pattern != pattern.as_ptr() || (*fields).pos != span.0 as isize {
            return Err(PySystemError::new_err(format!("re does not confirm the match of {pattern} at {span:?}")));
        }
        (*fields).pos = found.position(found.window.start) as isize;
    }
    Ok(real)
}
