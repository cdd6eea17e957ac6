//! Seeing in time that memory runs out.
//!
//! A native allocation that fails ends the process, where CPython raises `MemoryError`. So the system is asked ahead
//! whether there is room. Once there is little, models leave large values to CPython, and a loop's poll leaves machine
//! code. That moves its containers into CPython too.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The most bytes that a model adds at once. A system that overcommits has room for any size, and kills who uses it.
pub const ALLOCATION_LIMIT: usize = 1 << 30;
/// More than a loop allocates in small values from one poll to the next.
const HEADROOM: usize = 128 << 20;
const SMALL: usize = 1 << 10;
/// The headroom covers what is smaller.
const LARGE: usize = HEADROOM / 8;

static IS_SHORT: AtomicBool = AtomicBool::new(false);

/// Whether a model may make a value of this size. Otherwise CPython decides whether there is a `MemoryError`.
#[inline]
pub fn may_allocate(bytes: usize) -> bool {
    bytes <= SMALL || bytes <= ALLOCATION_LIMIT && !is_short() && (bytes < LARGE || has_room_beside(bytes))
}

/// The same for a string that gets `added` more bytes, and a buffer of `capacity`. Declining has the string copied in
/// each round of a loop, so this goes as far as it can, and [`ALLOCATION_LIMIT`] holds only for what is added.
#[inline]
pub fn may_grow(added: usize, capacity: usize) -> bool {
    capacity <= SMALL || capacity < LARGE && !is_short() || added <= ALLOCATION_LIMIT && has_room(capacity + LARGE)
}

#[inline]
pub fn is_short() -> bool {
    IS_SHORT.load(Relaxed)
}

/// Asks again, for a thread that holds this many bytes of native values.
pub fn review(held: usize) {
    IS_SHORT.store(!has_room_beside(held), Relaxed);
}

/// A container may double, and its items must then still fit into objects.
fn has_room_beside(bytes: usize) -> bool {
    has_room(bytes.saturating_mul(3).saturating_add(HEADROOM))
}

#[cold]
fn has_room(size: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new, and is removed untouched.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, size) == 0
    }
}
