//! mimalloc, behind a stack of freed blocks for each small size.
//!
//! Compiled code makes and frees the same few blocks for every row. mimalloc goes through a whole page before it gives
//! a freed block out again, by when that has left the nearest cache. A stack gives back the one that was freed last.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc_aligned, mi_zalloc_aligned};

/// Small sizes are rounded up to a multiple of this, so that any block of a stack serves any request for it.
const STEP: usize = 16;
const LARGEST_KEPT: usize = 2048;
/// The most blocks that a thread keeps of one size.
const DEPTH: usize = 16;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

thread_local! {
    static STACKS: Stacks = const { Stacks([const { Cell::new(ptr::null_mut()) }; LARGEST_KEPT / STEP]) };
}

/// The top block of each stack, or null.
struct Stacks([Cell<*mut Freed>; LARGEST_KEPT / STEP]);

/// What a block holds while it is on a stack.
struct Freed {
    below: *mut Freed,
    height: usize,
}

impl Stacks {
    #[inline(always)]
    fn pop(&self, index: usize) -> Option<*mut u8> {
        let top = self.0[index].get();
        // SAFETY: a block on a stack holds a `Freed`.
        self.0[index].set(unsafe { top.as_ref() }?.below);
        Some(top.cast())
    }

    /// Tells whether there was room.
    ///
    /// # Safety
    /// The block must be mimalloc's, of the stack's size, and no longer in use.
    #[inline(always)]
    unsafe fn push(&self, index: usize, block: *mut Freed) -> bool {
        let below = self.0[index].get();
        // SAFETY: as in `pop`.
        let height = unsafe { below.as_ref() }.map_or(0, |below| below.height);
        if height < DEPTH {
            // SAFETY: as the caller promises, and the smallest block has room.
            unsafe { block.write(Freed { below, height: height + 1 }) };
            self.0[index].set(block);
        }
        height < DEPTH
    }
}

impl Drop for Stacks {
    fn drop(&mut self) {
        for index in 0..self.0.len() {
            while let Some(block) = self.pop(index) {
                // SAFETY: the block is mimalloc's, and only the stack knew of it.
                unsafe { mi_free(block.cast()) }
            }
        }
    }
}

/// The stack for blocks of this layout, if they are kept.
#[inline(always)]
fn stack_of(layout: Layout) -> Option<usize> {
    let index = layout.size().wrapping_sub(1) / STEP;
    (index < LARGEST_KEPT / STEP && layout.align() <= align_of::<usize>()).then_some(index)
}

#[inline(always)]
fn rounded(size: usize) -> usize {
    size.next_multiple_of(STEP)
}

/// The plain entry is used wherever it is aligned enough: the aligned one is slower.
#[inline(never)]
fn fresh(layout: Layout) -> *mut u8 {
    let (size, align) = (rounded(layout.size()), layout.align());
    // SAFETY: any size and alignment may be asked for, and every block is aligned to a word.
    unsafe { if align <= align_of::<usize>() { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }.cast()
}

// SAFETY: every block is mimalloc's and has its rounded size. A stack gives a block out once for each time it took it.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let kept = stack_of(layout).and_then(|index| STACKS.try_with(|stacks| stacks.pop(index)).ok()?);
        kept.unwrap_or_else(|| fresh(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any size and alignment may be asked for, and a block has room for its layout.
        unsafe {
            if stack_of(layout).is_none() {
                return mi_zalloc_aligned(rounded(layout.size()), layout.align()).cast();
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block of this layout.
        unsafe {
            let keep = |index| STACKS.try_with(|stacks| stacks.push(index, block.cast())).unwrap_or(false);
            if !stack_of(layout).is_some_and(keep) {
                mi_free(block.cast());
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller gives a block of this layout, and a size that makes a valid one.
        unsafe {
            if stack_of(layout).is_none() {
                return mi_realloc_aligned(block.cast(), rounded(size), layout.align()).cast();
            }
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                ptr::copy_nonoverlapping(block, new, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            new
        }
    }
}
