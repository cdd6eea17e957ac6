//! Conversion between CPython objects and native values.
//!
//! [`unbox`] gives a value that uses an object in place, and [`to_object`] gives an object for any value. [`install`]
//! makes the running interpreter the runtime's host.

mod boxing;
mod copy;
mod forms;
pub mod globals;
mod hosted;
pub mod instances;
mod layout;
mod long_text;
mod random;
mod snapshot;
pub mod species;
mod stack;
mod unboxing;
pub mod unicode;

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};

pub use augury_runtime::host::Hold;
use augury_runtime::host::{self, Hashing, Host, Object};
pub use boxing::{to_object, to_python, without_collecting};
pub use copy::native_copies;
pub use forms::{refresh, set_ask};
pub use layout::{
    Halted, borrowing, dict_version, frame_function, keep_version, place_iterator, routines, set_frame_line, symbol,
};
use pyo3::ffi;
use pyo3::prelude::*;
pub use snapshot::Snapshot;
pub use stack::on_new_stack;
pub use unboxing::{tag_of, unbox};
pub use unicode::prepare_unicode;

/// Grows whenever the runtime may have changed a global: by storing in a dict, or by freeing an object whose end may
/// have run Python.
pub static EPOCH: AtomicU64 = AtomicU64::new(0);

static LAYOUTS_HOLD: AtomicBool = AtomicBool::new(false);

/// Makes this interpreter the runtime's host, and tests that its objects are laid out as expected.
pub fn install(py: Python<'_>) -> PyResult<()> {
    // SAFETY: the token proves that this thread is in an interpreter.
    if unsafe { ffi::PyInterpreterState_GetID(ffi::PyInterpreterState_Get()) } != 0 {
        let reason = "Augury cannot be imported in a subinterpreter. Use it in the main one, or in another process";
        return Err(pyo3::exceptions::PyImportError::new_err(reason));
    }
    host::install(Host {
        minor_version: py.version_info().minor,
        unicode: unicode::DATABASE,
        destroy,
        release,
        random_float: random::float,
        random_bits: random::bits,
        class_tag: |object| unboxing::class_tag(object.cast()),
        hashing: Hashing {
            secret: layout::hash_secret(),
            of_none: py.None().bind(py).hash()? as i64,
            // SAFETY: the object is a string.
            cached: |object| unsafe { layout::cached_hash(object.cast()) },
        },
        containers: hosted::CONTAINERS,
        instances: instances::INSTANCES,
        assign_global: globals::assign,
        assign_number: globals::assign_number,
        regex_flag: forms::re::regex_flag,
        json_nan: forms::json::nan,
        tzinfo: forms::datetime::tzinfo,
        url_record: forms::urllib::record,
    });
    LAYOUTS_HOLD.store(layout::verify(py)?, Ordering::Relaxed);
    refresh(py);
    Ok(())
}

/// Whether the test in [`install`] passed. If it did not, nothing may be unboxed, and all code is left to CPython.
#[inline]
pub fn layouts_hold() -> bool {
    LAYOUTS_HOLD.load(Ordering::Relaxed)
}

/// Only a thread with the GIL does this.
#[inline]
fn advance_epoch() {
    EPOCH.store(EPOCH.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
}

/// How many instances are being freed inside each other. CPython frees a longer chain without using up the stack.
static NESTING: AtomicI32 = AtomicI32::new(0);
const DEEPEST_NESTING: i32 = 40;

/// Only a thread with the GIL does this.
#[inline]
fn nest(step: i32) {
    NESTING.store(NESTING.load(Ordering::Relaxed) + step, Ordering::Relaxed);
}

/// An instance is taken apart first, so that the epoch moves on only if one of its attributes may run Python.
unsafe fn destroy(object: Object) {
    // SAFETY: the caller holds the GIL, and the object's count is zero.
    unsafe {
        let class = ffi::Py_TYPE(object.cast());
        let is_inert = class == &raw mut ffi::PyFloat_Type
            || class == &raw mut ffi::PyLong_Type
            || class == &raw mut ffi::PyUnicode_Type
            || class == &raw mut ffi::PyBytes_Type;
        if !is_inert
            && NESTING.load(Ordering::Relaxed) < DEEPEST_NESTING
            && let Some(attributes) = instances::take_attributes(object.cast())
        {
            layout::free(object.cast());
            nest(1);
            attributes.into_iter().for_each(|attribute| release(attribute.cast()));
            return nest(-1);
        }
        layout::free(object.cast());
        if !is_inert {
            advance_epoch();
        }
    }
}

#[inline]
unsafe fn release(object: Object) {
    // SAFETY: the caller holds the GIL, and gives up a reference.
    unsafe {
        if ffi::Py_REFCNT(object.cast()) == 1 {
            *object.cast::<isize>() = 0;
            destroy(object);
        } else {
            ffi::Py_DECREF(object.cast());
        }
    }
}
