//! Frame objects, which Augury makes only for tracebacks.

use std::ffi::c_int;

use pyo3::ffi::{self, PyObject};

#[repr(C)]
struct Frame {
    head: PyObject,
    caller: *mut PyObject,
    state: *mut PyObject,
    trace: *mut PyObject,
    /// If it is not zero, it stands for the line of the latest instruction.
    line: c_int,
}

/// Sets `f_lineno`, which IPython shows in a traceback. CPython lets only a debugger assign it.
///
/// # Safety
/// The object must be a frame that will never run, and this thread must have the GIL.
pub unsafe fn set_frame_line(frame: *mut PyObject, line: c_int) {
    // SAFETY: every version whose layouts hold has a frame start like this.
    unsafe {
        if crate::layouts_hold() && line > 0 && ffi::PyFrame_Check(frame) != 0 {
            (*frame.cast::<Frame>()).line = line;
        }
    }
}
