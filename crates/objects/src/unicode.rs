//! The interpreter's character database, for the runtime.

use std::ffi::c_int;

use augury_runtime::Str;
use augury_runtime::unicode::{Database, casing};
use pyo3::prelude::*;

/// Lets the models change the case of text that is not ASCII. Only the first call takes time.
///
/// Unboxing such a string under the GIL does this too. Call it before other threads read text from elsewhere.
#[inline]
pub fn prepare_unicode(py: Python<'_>) {
    // The test of the layouts unboxes such strings, and the import should not wait for this.
    if !casing::is_learnt() && crate::layouts_hold() && !PyErr::occurred(py) {
        // This runs no Python code. If memory runs out, the models go on declining.
        let _ = casing::learn(|method, text| {
            crate::to_python(py, Str::new(text).value())?.call_method0(method)?.extract::<String>()
        });
    }
}

// These stand behind the public `Py_UNICODE_IS*` and `Py_UNICODE_TO*` macros, so every version exports them.
unsafe extern "C" {
    safe fn _PyUnicode_IsWhitespace(code: u32) -> c_int;
    safe fn _PyUnicode_IsAlpha(code: u32) -> c_int;
    safe fn _PyUnicode_IsDigit(code: u32) -> c_int;
    safe fn _PyUnicode_IsNumeric(code: u32) -> c_int;
    safe fn _PyUnicode_IsPrintable(code: u32) -> c_int;
    safe fn _PyUnicode_IsLowercase(code: u32) -> c_int;
    safe fn _PyUnicode_IsUppercase(code: u32) -> c_int;
    safe fn _PyUnicode_IsTitlecase(code: u32) -> c_int;
    safe fn _PyUnicode_ToDecimalDigit(code: u32) -> c_int;
    safe fn _PyUnicode_ToLowercase(code: u32) -> u32;
    safe fn _PyUnicode_ToUppercase(code: u32) -> u32;
}

/// What goes into the host's `unicode`.
pub const DATABASE: Database = Database {
    is_space: _PyUnicode_IsWhitespace,
    is_alpha: _PyUnicode_IsAlpha,
    is_digit: _PyUnicode_IsDigit,
    is_numeric: _PyUnicode_IsNumeric,
    is_printable: _PyUnicode_IsPrintable,
    is_lower: _PyUnicode_IsLowercase,
    is_upper: _PyUnicode_IsUppercase,
    is_title: _PyUnicode_IsTitlecase,
    decimal_value: _PyUnicode_ToDecimalDigit,
    lower: _PyUnicode_ToLowercase,
    upper: _PyUnicode_ToUppercase,
};
