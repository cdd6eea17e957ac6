//! Keeps a recursion that goes through `jit` at every level from reaching CPython's limit early.

use pyo3::ffi;
use pyo3::prelude::*;

/// Runs `call`, which enters a Python frame in the place of one that machine code or the tracer was called for.
///
/// Python 3.11 has counted the call of the `jit` object already, and would count one level twice. Later versions count
/// it, and the entry into the frame, as recursion in C, whose limit is fixed. [`with_stack`] makes up for that limit.
/// From 3.14 only the stack itself counts, and there is nothing to lend.
#[inline]
pub fn counted_once<T>(py: Python<'_>, call: impl FnOnce() -> T) -> T {
    // SAFETY: it never changes.
    let lent = if unsafe { ffi::Py_Version } < 0x030C_0000 { 1 } else { 3 };
    // SAFETY: the GIL is held, and what is lent is taken back below.
    (0..lent).for_each(|_| unsafe { ffi::Py_LeaveRecursiveCall() });
    let result = call();
    // SAFETY: as above. It fails only if `call` has lowered the limit to below this depth.
    if (0..lent).any(|_| unsafe { ffi::Py_EnterRecursiveCall(c"".as_ptr()) } != 0) {
        drop(PyErr::take(py));
    }
    result
}

/// Runs `call` as if no frame were below it. Python 3.12 and later count frames where this cannot reach.
pub fn from_the_top<T>(py: Python<'_>, call: impl FnOnce() -> T) -> T {
    // SAFETY: the GIL is held, and each level that is entered or lent is undone.
    unsafe {
        let enter = |count| (0..count).take_while(|_| ffi::Py_EnterRecursiveCall(c"".as_ptr()) == 0).count() as i32;
        let leave = |count| (0..count).for_each(|_| ffi::Py_LeaveRecursiveCall());
        let limit = if ffi::Py_Version < 0x030C_0000 { ffi::Py_GetRecursionLimit() } else { 0 };
        let free = enter(limit);
        drop(PyErr::take(py));
        leave(limit);
        let result = call();
        if enter(limit - free) < limit - free {
            drop(PyErr::take(py));
        }
        result
    }
}

/// Runs `call` on a new piece of stack if this one is nearly used up. CPython's own calls need no stack at all.
#[inline]
pub fn with_stack<T>(call: impl FnOnce() -> T) -> T {
    const LEAST: usize = 192 << 10;
    const PIECE: usize = 8 << 20;
    crate::finalizing::guard_thread();
    if stacker::remaining_stack().is_some_and(|room| room >= LEAST) {
        return call();
    }
    stacker::grow(PIECE, || augury_objects::on_new_stack(stacker::remaining_stack().unwrap_or(PIECE), call))
}
