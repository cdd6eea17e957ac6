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
    specials: [Reference; 7],
    instruction: *const u8,
    /// How many slots are in use. It is known only while the frame is halted.
    #[cfg(not(Py_3_14))]
    top: c_int,
    /// The first slot that is not in use.
    #[cfg(Py_3_14)]
    top: *mut Reference,
    flags: u32,
    /// The variables, and then the stack.
    slots: [Reference; 0],
}

/// What a slot holds. Before 3.14 it owns an object or is null. Since then its lowest bit says that it owns nothing,
/// which is so for null and for immortal objects too, and both low bits mark a number.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Reference(*mut PyObject);

const UNOWNED: usize = if cfg!(Py_3_14) { 1 } else { 0 };
const NUMBER: usize = 3;

impl Reference {
    fn new(value: Option<Bound<'_, PyAny>>) -> Reference {
        let object = value.map_or(std::ptr::null_mut(), Bound::into_ptr);
        // SAFETY: the object is alive.
        let is_unowned = object.is_null() || unsafe { super::is_immortal(object) };
        Reference(object.map_addr(|address| if is_unowned { address | UNOWNED } else { address }))
    }

    fn object(self) -> *mut PyObject {
        self.0.map_addr(|address| address & !UNOWNED)
    }

    fn number(self) -> Option<isize> {
        (self.0.addr() & NUMBER == NUMBER).then_some(self.0.addr() as isize >> 2)
    }

    /// It must be no number, and must not be used again.
    unsafe fn take(self, py: Python<'_>) -> Option<Bound<'_, PyAny>> {
        // SAFETY: what a slot does not own, an older slot does.
        unsafe {
            match self.0.addr() & UNOWNED {
                0 => Bound::from_owned_ptr_or_opt(py, self.0),
                _ => Bound::from_borrowed_ptr_or_opt(py, self.object()),
            }
        }
    }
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
        (specials[CODE].object() == code.as_ptr())
            .then(|| Bound::from_borrowed_ptr_or_opt(code.py(), specials[FUNCTION].object()))?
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
            let halted = Halted { py: code.py(), frame, state };
            ((*state).specials[CODE].object() == code.as_ptr() && halted.top() >= 0).then_some(halted)
        }
    }

    fn slot(&self, index: usize) -> *mut Reference {
        // SAFETY: the frame is alive, and only an address is computed.
        unsafe { (&raw mut (*self.state).slots).cast::<Reference>().wrapping_add(index) }
    }

    /// Negative if it is not known.
    fn top(&self) -> isize {
        // SAFETY: the frame is alive.
        let top = unsafe { (*self.state).top };
        #[cfg(Py_3_14)]
        let top = (top.addr() as i64 - self.slot(0).addr() as i64) / size_of::<Reference>() as i64;
        top as isize
    }

    pub fn offset(&self) -> u32 {
        // SAFETY: the frame is alive.
        unsafe { ffi::PyFrame_GetLasti(self.frame) as u32 }
    }

    /// How many variables it has, and places on its stack.
    pub fn size(&self) -> usize {
        self.top() as usize
    }

    /// Whether its names are its globals, as in the body of a module.
    pub fn names_globals(&self) -> bool {
        // SAFETY: as above.
        unsafe { (*self.state).specials[GLOBALS].0 == (*self.state).specials[LOCALS].0 }
    }

    pub fn globals(&self) -> Bound<'py, PyAny> {
        // SAFETY: the frame keeps them alive.
        unsafe { Bound::from_borrowed_ptr(self.py, (*self.state).specials[GLOBALS].0) }
    }

    /// Whether a slot is in use and null, or will be after [`Halted::make_iterators`].
    pub fn is_filler(&self, index: usize) -> bool {
        // SAFETY: the slot is in use.
        index < self.size()
            && unsafe { (*self.slot(index)).object().is_null() || (*self.slot(index)).number().is_some() }
    }

    /// From 3.15, a loop over a sequence keeps that and an index on the stack. This puts an iterator and null in their
    /// place, which do as well. Tells whether all slots then hold objects or null.
    pub fn make_iterators(&self) -> bool {
        // SAFETY: the slots are in use. The iterators of these four have their index right behind the header.
        (1..self.size()).all(|index| unsafe {
            let (below, Some(position)) = (*self.slot(index - 1), (*self.slot(index)).number()) else { return true };
            let classes = [
                &raw mut ffi::PyList_Type,
                &raw mut ffi::PyTuple_Type,
                &raw mut ffi::PyUnicode_Type,
                &raw mut ffi::PyBytes_Type,
            ];
            let is_sequence = || !self.is_filler(index - 1) && classes.contains(&ffi::Py_TYPE(below.object()));
            if !cfg!(Py_3_15) || position < 0 || !is_sequence() {
                return false;
            }
            let Ok(iterator) = Bound::from_owned_ptr_or_err(self.py, ffi::PyObject_GetIter(below.object())) else {
                return false;
            };
            iterator.as_ptr().add(1).cast::<isize>().write(position);
            self.slot(index).write(Reference::new(None));
            self.swap(index - 1, Some(iterator));
            true
        })
    }

    /// Puts `value` in a slot that is in use and holds no number, and gives what was there.
    ///
    /// # Safety
    /// When the frame goes on, each slot must hold what its code expects. A free variable must always have a cell.
    pub unsafe fn swap(&self, index: usize, value: Option<Bound<'py, PyAny>>) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the slot is seen to be in use.
        unsafe {
            assert!(index < self.size() && (*self.slot(index)).number().is_none());
            self.slot(index).replace(Reference::new(value)).take(self.py)
        }
    }

    /// Fills an empty slot with the offset of a failing instruction, as a handler expects it.
    ///
    /// # Safety
    /// As for [`Halted::swap`].
    pub unsafe fn put_offset(&self, index: usize, offset: u32) {
        assert!(index < self.size());
        let unit = offset as usize / 2;
        let number = match cfg!(Py_3_14) {
            true => Reference(std::ptr::without_provenance_mut(unit << 2 | NUMBER)),
            false => Reference::new(Some(pyo3::types::PyInt::new(self.py, unit).into_any())),
        };
        // SAFETY: the slot is in use.
        unsafe { self.slot(index).write(number) }
    }

    /// Has the frame go on at `offset`, with `size` slots in use. New ones are empty.
    ///
    /// # Safety
    /// The code must have that many slots in use there, and the slots that are given up must be empty.
    pub unsafe fn jump(&self, offset: u32, size: usize) {
        // SAFETY: as the caller promises.
        unsafe {
            (self.size()..size).for_each(|index| self.slot(index).write(Reference::new(None)));
            (*self.state).instruction = (*self.state).instruction.offset(offset as isize - self.offset() as isize);
            #[cfg(not(Py_3_14))]
            let top = size as c_int;
            #[cfg(Py_3_14)]
            let top = self.slot(size);
            (*self.state).top = top;
        }
    }
}
