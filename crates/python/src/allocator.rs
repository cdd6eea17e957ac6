//! mimalloc, behind a stack of freed blocks for each small size.
//!
//! Compiled code makes and frees the same few blocks for every row. mimalloc goes through a whole page before it gives
//! a freed block out again, by when that has left the nearest cache. A stack gives back the one that was freed last.
//!
//! What a thread takes from mimalloc is also counted, so that work which may never be wanted can be held to a budget,
//! and so that [`augury_runtime::memory`] can look ahead.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use augury_runtime::memory;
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
    /// The bytes that are left, and the flag to raise when none are. It is null outside of `with_budget`.
    static BUDGET: Cell<(isize, *const AtomicBool)> = const { Cell::new((0, ptr::null())) };
    /// The bytes that this thread holds, and the least that it has held since the latest review of memory.
    static HELD: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Memory is reviewed when a thread has come to hold this much more.
const GROWTH_BETWEEN_REVIEWS: usize = 16 << 20;

/// Whether memory is short. If so, it is reviewed for the next time.
pub fn is_short() -> bool {
    let is_short = memory::is_short();
    if is_short {
        memory::review(HELD.get().0);
    }
    is_short
}

/// Does `work`, and raises `is_spent` if this thread comes to hold `bytes` more than before. No allocation is refused.
pub fn with_budget<T>(bytes: isize, is_spent: &AtomicBool, work: impl FnOnce() -> T) -> T {
    struct Restore((isize, *const AtomicBool));
    impl Drop for Restore {
        fn drop(&mut self) {
            BUDGET.set(self.0);
        }
    }
    let _restore = Restore(BUDGET.replace((bytes, is_spent)));
    work()
}

#[inline(always)]
fn spend(bytes: isize) {
    let (held, least) = HELD.get();
    let held = held.saturating_add_signed(bytes);
    let is_due = held >= least + GROWTH_BETWEEN_REVIEWS;
    HELD.set((held, if is_due { held } else { least.min(held) }));
    if is_due {
        memory::review(held);
    }
    let (left, is_spent) = BUDGET.get();
    // SAFETY: `with_budget` borrows the flag for as long as it is there.
    if let Some(flag) = unsafe { is_spent.as_ref() } {
        BUDGET.set((left.saturating_sub(bytes), is_spent));
        if left < bytes {
            flag.store(true, Ordering::Relaxed);
        }
    }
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
    spend(layout.size() as isize);
    // SAFETY: any size and alignment may be asked for, and every block is aligned to a word.
    unsafe { if align <= align_of::<usize>() { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }.cast()
}

/// # Safety
/// The block must be mimalloc's, and no longer in use.
#[inline(never)]
unsafe fn release(block: *mut u8, size: usize) {
    spend(-(size as isize));
    // SAFETY: as the caller promises.
    unsafe { mi_free(block.cast()) }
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
                spend(layout.size() as isize);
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
                release(block, layout.size());
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller gives a block of this layout, and a size that makes a valid one.
        unsafe {
            if stack_of(layout).is_none() {
                spend(size as isize - layout.size() as isize);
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
