//! Native allocations, counted by reference.

use std::cell::Cell;
use std::ptr;

use crate::host::{self, Object};

/// The start of every native allocation.
#[repr(C)]
pub struct Header {
    /// First, as in a CPython object.
    pub count: Cell<isize>,
    /// Drops and frees the allocation.
    pub destroy: unsafe fn(*mut Header),
    /// The CPython object that stands for this allocation, or null. It is set when the value is first boxed, so that
    /// it has one identity, and the allocation holds a reference to it. A mutable container moves its items there,
    /// and from then on is used through the host. In a pinned copy it is the original, and nothing has moved.
    ///
    /// Its lowest bit is set where no reference is held, so read an immutable value's with [`Header::stand_in`].
    pub object: Cell<Object>,
}

impl Header {
    #[inline]
    pub fn new(destroy: unsafe fn(*mut Header)) -> Header {
        Header { count: Cell::new(1), destroy, object: Cell::new(ptr::null_mut()) }
    }

    /// The CPython object that stands for this allocation.
    #[inline]
    pub fn stand_in(&self) -> Option<Object> {
        let object = self.object.get().map_addr(|address| address & !UNCOUNTED);
        (!object.is_null()).then_some(object)
    }

    /// Names the pinned object that an immutable value is a copy of, without a reference to it.
    #[inline]
    pub fn set_uncounted_stand_in(&self, object: Object) {
        self.object.set(object.map_addr(|address| address | UNCOUNTED));
    }
}

const UNCOUNTED: usize = 1;

impl Drop for Header {
    #[inline]
    fn drop(&mut self) {
        if !self.object.get().is_null() && self.object.get().addr() & UNCOUNTED == 0 {
            // SAFETY: the header holds a reference, and only a thread with the GIL has boxed values.
            unsafe { host::release(self.object.get()) }
        }
    }
}

/// An allocation that holds a `T`.
#[repr(C)]
pub struct Heap<T> {
    pub header: Header,
    pub body: T,
}

impl<T> Heap<T> {
    /// Allocates `body` with a count of one.
    #[inline]
    pub fn allocate(body: T) -> *mut Header {
        Box::into_raw(Box::new(Heap { header: Header::new(Self::destroy), body })).cast()
    }

    unsafe fn destroy(header: *mut Header) {
        // SAFETY: `allocate` made this box, and its last reference is gone.
        drop(unsafe { Box::from_raw(header.cast::<Heap<T>>()) });
    }
}
