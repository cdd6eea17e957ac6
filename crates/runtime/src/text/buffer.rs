//! The allocation behind a native string.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error, realloc};
use std::ptr;

use crate::heap::{Header, Heap};

/// The body of a native string. Its bytes follow it.
#[repr(C)]
pub(super) struct Buffer {
    capacity: usize,
}

/// A new buffer, and the address of its bytes.
#[inline]
pub(super) fn allocate(capacity: usize) -> (*mut Header, *mut u8) {
    // SAFETY: the layout is not empty, and has room for the header and the bytes.
    unsafe {
        let buffer = alloc(layout(capacity)).cast::<Heap<Buffer>>();
        if buffer.is_null() {
            handle_alloc_error(layout(capacity));
        }
        buffer.write(Heap { header: Header::new(destroy), body: Buffer { capacity } });
        (buffer.cast(), buffer.add(1).cast())
    }
}

/// Moves a buffer into one of another capacity, and gives what [`allocate`] gives.
///
/// # Safety
/// `header` must be a buffer that no value refers to yet.
pub(super) unsafe fn resize(header: *mut Header, capacity: usize) -> (*mut Header, *mut u8) {
    // SAFETY: the buffer was allocated with the layout of its capacity, and nothing else points into it.
    unsafe {
        let old = layout((*header.cast::<Heap<Buffer>>()).body.capacity);
        let buffer = realloc(header.cast(), old, layout(capacity).size()).cast::<Heap<Buffer>>();
        if buffer.is_null() {
            handle_alloc_error(layout(capacity));
        }
        (*buffer).body.capacity = capacity;
        (buffer.cast(), buffer.add(1).cast())
    }
}

/// # Safety
/// `header` must be a buffer whose last reference is gone.
#[inline(never)]
pub(super) unsafe fn destroy(header: *mut Header) {
    let buffer = header.cast::<Heap<Buffer>>();
    // SAFETY: the buffer was allocated with the layout of its capacity.
    unsafe {
        let layout = layout((*buffer).body.capacity);
        ptr::drop_in_place(buffer);
        dealloc(buffer.cast(), layout);
    }
}

#[inline]
fn layout(capacity: usize) -> Layout {
    Layout::from_size_align(size_of::<Heap<Buffer>>().saturating_add(capacity), 8).expect("a string's size is limited")
}
