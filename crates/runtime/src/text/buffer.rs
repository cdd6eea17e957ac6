//! The allocation behind a native string.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error, realloc};
use std::cell::Cell;
use std::{ptr, slice};

use augury_abi::flag::{ASCII, COUNTED, HOSTED, PAYLOAD_SHIFT, WHOLE};

use super::positions::LazyIndex;
use super::{Str, copy};
use crate::heap::{Header, Heap};
use crate::{Failure, Outcome, Tag, Value};

/// How many bytes follow the capacity, so that a short copy can write more than it has to.
pub(super) const SLACK: usize = 16;

/// The body of a native string. Its bytes follow it.
#[repr(C)]
pub(super) struct Buffer {
    pub capacity: usize,
    /// How many bytes at the end are free for [`Str::append`]. Those before them never change.
    spare: Cell<usize>,
    pub index: LazyIndex,
}

impl Str {
    /// `self + suffix`, in amortized time for the suffix alone when a loop appends to its own result.
    ///
    /// Older strings in the buffer stay valid, because only bytes that none of them covers are written.
    #[inline]
    pub fn append(&self, suffix: &Str) -> Outcome<Str> {
        let (text, more) = (self.bytes(), suffix.bytes());
        if more.is_empty() || text.is_empty() {
            return Ok(if more.is_empty() { self } else { suffix }.clone());
        }
        let length = text.len() + more.len();
        let ascii = self.0.head() & suffix.0.head() & ASCII;
        let head = Tag::Str as u64 | ascii | COUNTED | (length as u64) << PAYLOAD_SHIFT;
        // Other threads may share the buffer of a string that is not counted.
        if self.0.has(COUNTED)
            && let Some((buffer, written)) = self.buffer()
            && written.len() + buffer.spare.get() == buffer.capacity
            && more.len() <= buffer.spare.get()
        {
            buffer.spare.set(buffer.spare.get() - more.len());
            let owner = self.0.owner();
            // SAFETY: the text ends where the spare bytes start, and there are enough. The result takes a new
            // reference. It is not whole, since the header's object stands for a shorter string.
            return Ok(Str(unsafe {
                copy(more, start_of(owner).add(written.len()));
                (*owner).count.set((*owner).count.get() + 1);
                Value::from_words(head, self.0.bits(), owner)
            }));
        }
        let spare = length / 2 + 16;
        if !crate::memory::may_grow(more.len(), length + spare) {
            return Err(Failure::Decline);
        }
        let (owner, start) = allocate(length + spare);
        // SAFETY: the new buffer has room for both parts, and its one reference goes to the result.
        Ok(Str(unsafe {
            (*owner.cast::<Heap<Buffer>>()).body.spare.set(spare);
            copy(text, start);
            copy(more, start.add(text.len()));
            Value::from_words(head | WHOLE, start as u64, owner)
        }))
    }

    /// The native buffer that the string lies in, and the buffer's bytes up to the string's end.
    #[inline]
    pub(super) fn buffer(&self) -> Option<(&Buffer, &[u8])> {
        let owner = self.0.owner();
        // SAFETY: a native owner starts with a header, and only a buffer has this destructor. The string lies in its
        // owner, and a buffer is written without gaps.
        unsafe {
            if owner.is_null() || self.0.has(HOSTED) || !ptr::fn_addr_eq((*owner).destroy, destroy as unsafe fn(_)) {
                return None;
            }
            let end = self.bytes().as_ptr_range().end.addr() - start_of(owner).addr();
            Some((self.0.body(), slice::from_raw_parts(start_of(owner), end)))
        }
    }
}

/// A new buffer, and the address of its bytes.
#[inline(always)]
pub(super) fn allocate(capacity: usize) -> (*mut Header, *mut u8) {
    // SAFETY: the layout is not empty, and has room for the header and the bytes.
    unsafe {
        let buffer = alloc(layout(capacity)).cast::<Heap<Buffer>>();
        if buffer.is_null() {
            handle_alloc_error(layout(capacity));
        }
        let body = Buffer { capacity, spare: Cell::new(0), index: LazyIndex::default() };
        buffer.write(Heap { header: Header::new(destroy), body });
        (buffer.cast(), start_of(buffer.cast()))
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
        (buffer.cast(), start_of(buffer.cast()))
    }
}

/// # Safety
/// `header` must be a buffer whose last reference is gone.
#[inline(never)] // Its one address tells a buffer from other owners.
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
fn start_of(header: *mut Header) -> *mut u8 {
    header.cast::<Heap<Buffer>>().wrapping_add(1).cast()
}

#[inline]
fn layout(capacity: usize) -> Layout {
    Layout::from_size_align((size_of::<Heap<Buffer>>() + SLACK).saturating_add(capacity), 8)
        .expect("a string's size is limited")
}
