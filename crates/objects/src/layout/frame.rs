//! Frames: those that Augury makes for tracebacks, and those that it takes over from CPython for a while.

use std::ffi::c_int;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

#[repr(C)]
struct Frame {
    head: PyObject,
    caller: *mut PyObject,
    state: *mut State,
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

#[repr(C)]
struct State {
    /// The code, the function, its namespaces and the like, in an order that differs between versions.
    specials: [*mut PyObject; 7],
    instruction: *const u8,
    /// How many slots are in use. It is known only while the frame is halted.
    top: c_int,
    /// The variables, and then the stack.
    slots: [*mut PyObject; 0],
}

const CODE: usize = if cfg!(Py_3_12) { 0 } else { 4 };
const FUNCTION: usize = if cfg!(Py_3_12) { 2 } else { 0 };
const GLOBALS: usize = FUNCTION + 1;
const LOCALS: usize = GLOBALS + 2;

/// The function whose call a frame is.
///
/// # Safety
/// The frame must be running, and `code` must be its code.
pub unsafe fn frame_function<'py>(
    frame: *mut ffi::PyFrameObject,
    code: &Bound<'py, PyAny>,
) -> Option<Bound<'py, PyAny>> {
    // SAFETY: every version whose layouts hold has a frame start like this, and a frame keeps its function alive.
    unsafe {
        let specials = crate::layouts_hold().then(|| &(*(*frame.cast::<Frame>()).state).specials)?;
        (specials[CODE] == code.as_ptr()).then(|| Bound::from_borrowed_ptr_or_opt(code.py(), specials[FUNCTION]))?
    }
}

/// A frame that waits for a trace function at the start of a line. CPython goes on with whatever it holds afterwards,
/// as it does when a debugger has jumped.
pub struct Halted<'py> {
    py: Python<'py>,
    frame: *mut ffi::PyFrameObject,
    state: *mut State,
}

impl<'py> Halted<'py> {
    /// `None` if the frame is not laid out as expected.
    ///
    /// # Safety
    /// The frame must be halted for as long as this lives.
    pub unsafe fn new(frame: *mut ffi::PyFrameObject, code: &Bound<'py, PyAny>) -> Option<Halted<'py>> {
        // SAFETY: every version whose layouts hold has a frame start like this.
        unsafe {
            let state = crate::layouts_hold().then(|| (*frame.cast::<Frame>()).state)?;
            ((*state).specials[CODE] == code.as_ptr() && (*state).top >= 0).then_some(Halted {
                py: code.py(),
                frame,
                state,
            })
        }
    }

    pub fn offset(&self) -> u32 {
        // SAFETY: the frame is alive.
        unsafe { ffi::PyFrame_GetLasti(self.frame) as u32 }
    }

    /// How many variables it has, and places on its stack.
    pub fn size(&self) -> usize {
        // SAFETY: as above.
        unsafe { (*self.state).top as usize }
    }

    /// Whether its names are its globals, as in the body of a module.
    pub fn names_globals(&self) -> bool {
        // SAFETY: as above.
        unsafe { (*self.state).specials[GLOBALS] == (*self.state).specials[LOCALS] }
    }

    pub fn globals(&self) -> Bound<'py, PyAny> {
        // SAFETY: the frame keeps them alive.
        unsafe { Bound::from_borrowed_ptr(self.py, (*self.state).specials[GLOBALS]) }
    }

    /// Puts `value` in a slot that is in use, and gives what was there.
    ///
    /// # Safety
    /// When the frame goes on, each slot must hold what its code expects. A free variable must always have a cell.
    pub unsafe fn swap(&self, index: usize, value: Option<Bound<'py, PyAny>>) -> Option<Bound<'py, PyAny>> {
        assert!(index < self.size());
        // SAFETY: a slot owns a reference, or is null.
        unsafe {
            let slot = (&raw mut (*self.state).slots).cast::<*mut PyObject>().add(index);
            Bound::from_owned_ptr_or_opt(self.py, slot.replace(value.map_or(std::ptr::null_mut(), Bound::into_ptr)))
        }
    }

    /// Has the frame go on at `offset`, with `size` slots in use. New ones are empty.
    ///
    /// # Safety
    /// The code must have that many slots in use there, and the slots that are given up must be empty.
    pub unsafe fn jump(&self, offset: u32, size: usize) {
        // SAFETY: as the caller promises.
        unsafe {
            let slots = (&raw mut (*self.state).slots).cast::<*mut PyObject>();
            (self.size()..size).for_each(|index| slots.add(index).write(std::ptr::null_mut()));
            (*self.state).instruction = (*self.state).instruction.offset(offset as isize - self.offset() as isize);
            (*self.state).top = size as c_int;
        }
    }
}
