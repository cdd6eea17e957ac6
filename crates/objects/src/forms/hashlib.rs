//! Hash objects. One that CPython made stays there, because its state cannot be read.

use augury_runtime::digest::Digest;
use augury_runtime::{Tag, Value};
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::{Form, made};

pub(super) const DIGEST: Form =
    Form { tag: Tag::Digest, module: "_hashlib", name: "HASH", verify: |_| Ok(true), unbox: |_, _| None, to_object };

/// Hashes the input again, with OpenSSL's constructor itself: a program may have replaced the name in `hashlib`.
unsafe fn to_object(value: &Value, _class: *mut PyObject) -> *mut PyObject {
    let digest = Digest::of(value).expect("a form is given values with its tag");
    // SAFETY: the caller holds the GIL.
    unsafe {
        made(|py| {
            let parts = digest.read(|hashing| (hashing.state.name(), PyBytes::new(py, &hashing.input)));
            let (name, input) = parts.expect("a hash is boxed only once");
            py.import("_hashlib")?.call_method1(format!("openssl_{name}"), (input,))
        })
    }
}
