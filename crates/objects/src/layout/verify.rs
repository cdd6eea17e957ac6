//! The test, at import, that the interpreter lays out its objects as this module believes.

use augury_runtime::containers::View;
use augury_runtime::host::Hold;
use augury_runtime::{Cursor, Mapping, Set, Value, hash};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::{native_copies, to_python, unbox};

const SAMPLES: &std::ffi::CStr = cr#"
import sys

is_known = (
    sys.implementation.name == "cpython"
    and (3, 11) <= sys.version_info < (3, 16)
    # It cannot be told of a new piece of stack.
    and sys.version_info[:3] != (3, 14, 0)
    and sys.byteorder == "little"
    and sys.int_info.bits_per_digit == 30
    and [kind.__basicsize__ for kind in (object, int, float, list, dict, set)] == [16, 24, 24, 40, 48, 200]
    and [type(iter(kind())).__basicsize__ for kind in (dict, set)] == [56, 48]
)

class Instance:
    pass

first, second, third = Instance(), Instance(), Instance()
first.a, first.b, second.b, second.a, third.b, third.a = 1, 2, 3, 4, 5, 6
hashables = (0, -1, 2**30, -(2**63), 7**40, -(7**40), 1.5, "", "letters and more", "\xe9", "\u20ac", "\U0001f600", b"ab", (1, None))
general, thinned = dict(zip(hashables, hashables)), set(range(20))
del general[-1]
thinned.remove(3)
samples = [*hashables, [], [1, "a"], {}, {"a": 1, "b": 2}, general, dict.fromkeys(range(200)), vars(second), thinned]
"#;

/// Reads samples of each type, makes native copies from what was read, and has CPython compare those with the samples.
pub fn verify(py: Python<'_>) -> PyResult<bool> {
    let names = PyDict::new(py);
    names.set_item("__name__", "augury")?;
    py.run(SAMPLES, Some(&names), None)?;
    let names = names.as_any();
    if !names.get_item("is_known")?.is_truthy()? || !super::version::start_counting(py) {
        return Ok(false);
    }
    for sample in names.get_item("samples")?.try_iter()? {
        if !is_read_rightly(&sample?)? {
            return Ok(false);
        }
    }
    crate::instances::verify(&names.get_item("third")?)
}

fn is_read_rightly(sample: &Bound<'_, PyAny>) -> PyResult<bool> {
    // SAFETY: the sample is alive, and this thread has the GIL.
    let value = unsafe { unbox(sample.as_ptr(), Hold::Counted) };
    let Some(copy) = native_copies(std::slice::from_ref(&value)).and_then(|mut copies| copies.pop()) else {
        return Ok(false);
    };
    let is_searchable = finds_its_keys(&value, &copy);
    let hashes_agree = hash::hash(&copy).ok() == sample.hash().ok().map(|hash| hash as i64);
    let copy = to_python(sample.py(), &copy)?;
    Ok(is_searchable && hashes_agree && copy.eq(sample)? && resumes_rightly(sample, &value)?)
}

/// Whether each key of a hosted dict or set is found there by its copy.
fn finds_its_keys(hosted: &Value, copy: &Value) -> bool {
    match (Mapping::of(hosted).zip(Mapping::of(copy)), Set::of(hosted).zip(Set::of(copy))) {
        (Some((hosted, copy)), _) => copy.iter().all(|(key, _)| hosted.contains(&key) == Ok(true)),
        (_, Some((hosted, copy))) => copy.is_subset(hosted) == Ok(true),
        _ => true,
    }
}

/// Whether CPython's iterator goes on where a cursor stops.
fn resumes_rightly(sample: &Bound<'_, PyAny>, value: &Value) -> PyResult<bool> {
    let Ok(cursor) = Cursor::open(value, View::Keys) else { return Ok(true) };
    let mut expected = sample.try_iter()?;
    if let (Some(first), Ok(read)) = (expected.next(), cursor.advance())
        && !first?.eq(to_python(sample.py(), &read)?)?
    {
        return Ok(false);
    }
    let rest = |iterator: &Bound<'_, PyAny>| iterator.call_method0("__reduce__")?.get_item(1).map(Bound::unbind);
    rest(&expected)?.bind(sample.py()).eq(rest(&to_python(sample.py(), cursor.value())?)?)
}
