//! Deques: a chain of blocks of items.

use pyo3::ffi::{PyObject, PyVarObject};

const BLOCK_LENGTH: usize = 64;

#[repr(C)]
struct Deque {
    base: PyVarObject,
    left_block: *const Block,
    right_block: *const Block,
    /// Where the first item is in the left block, and the last in the right one.
    left_index: usize,
    right_index: usize,
    changes: usize,
    /// Negative if there is none.
    limit: isize,
}

#[repr(C)]
struct Block {
    left: *const Block,
    items: [*mut PyObject; BLOCK_LENGTH],
    right: *const Block,
}

/// The length, and the `maxlen`.
#[inline]
pub unsafe fn deque_shape(object: *mut PyObject) -> (usize, Option<usize>) {
    // SAFETY: the object is a deque.
    let deque = unsafe { &*object.cast::<Deque>() };
    (deque.base.ob_size as usize, deque.limit.try_into().ok())
}

/// How often items have been added, removed or moved.
#[inline]
pub unsafe fn deque_changes(object: *mut PyObject) -> usize {
    // SAFETY: the object is a deque.
    unsafe { (*object.cast::<Deque>()).changes }
}

/// The item at `index`, which is reached from the nearer end.
pub unsafe fn deque_item(object: *mut PyObject, index: usize) -> Option<*mut PyObject> {
    // SAFETY: the object is a deque, and has a block for each index below its length.
    unsafe {
        let deque = &*object.cast::<Deque>();
        let last = deque_shape(object).0.checked_sub(1).filter(|&last| index <= last)?;
        let (place, last_place) = (deque.left_index + index, deque.left_index + last);
        let (wanted, last_block) = (place / BLOCK_LENGTH, last_place / BLOCK_LENGTH);
        let block = if index <= last / 2 {
            (0..wanted).fold(deque.left_block, |block, _| (*block).right)
        } else {
            (wanted..last_block).fold(deque.right_block, |block, _| (*block).left)
        };
        Some((*block).items[place % BLOCK_LENGTH])
    }
}

pub unsafe fn deque_items(object: *mut PyObject) -> impl Iterator<Item = *mut PyObject> {
    // SAFETY: the object is a deque.
    let (deque, (length, _)) = unsafe { (&*object.cast::<Deque>(), deque_shape(object)) };
    let mut block = deque.left_block;
    // SAFETY: the deque has a block for each index below its length.
    (deque.left_index..deque.left_index + length).map(move |place| unsafe {
        if place % BLOCK_LENGTH == 0 && place > 0 {
            block = (*block).right;
        }
        (*block).items[place % BLOCK_LENGTH]
    })
}
