//! Converts between Python's positions, which count code points, and byte offsets.
//!
//! In ASCII they are the same, and a short distance is walked. For the rest, a native buffer gets an [`Index`] on
//! first need. It belongs to the buffer and not to one string, so slices and longer strings made by appending share
//! it. Memory of any other owner has no place for an index, and a cache keyed by its address could outlive it: whoever
//! brings in text for which [`Str::wants_index`] holds should copy it.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use super::{Str, utf8};

/// Up to this many bytes or code points, walking is as quick as the index.
const WALK_LIMIT: usize = 256;
/// The bytes between two marks of an index.
const BLOCK: usize = 32;

impl Str {
    /// What `len` gives.
    #[inline]
    pub fn char_count(&self) -> usize {
        self.chars_before(self.bytes().len())
    }

    /// How many code points precede a byte offset.
    #[inline]
    pub fn chars_before(&self, offset: usize) -> usize {
        if self.is_ascii() { offset } else { self.count_before(offset) }
    }

    /// The byte offset at which a position starts. A negative one counts from the end, and the length is a position.
    #[inline]
    pub fn offset_of(&self, position: i64) -> Option<usize> {
        if self.is_ascii() { byte_offset(self.bytes().len(), position) } else { self.locate(position) }
    }

    /// Whether indexing this string takes constant time only if it lies in a native buffer.
    #[inline]
    pub fn wants_index(&self) -> bool {
        !self.is_ascii() && self.bytes().len() > WALK_LIMIT
    }

    fn count_before(&self, offset: usize) -> usize {
        let before = &self.bytes()[..offset];
        match if offset > WALK_LIMIT { self.indexed() } else { None } {
            Some((index, written, start)) => index.count(&written[..start + offset]) - index.count(&written[..start]),
            None => utf8::count(before),
        }
    }

    fn locate(&self, position: i64) -> Option<usize> {
        let bytes = self.bytes();
        let distance = usize::try_from(position.unsigned_abs()).ok().filter(|&distance| distance <= bytes.len())?;
        match if distance > WALK_LIMIT / 8 && self.wants_index() { self.indexed() } else { None } {
            Some((index, written, start)) => {
                let first = index.count(&written[..start]);
                let target = match position {
                    0.. => first + distance,
                    _ => index.count(written).checked_sub(distance).filter(|&target| target >= first)?,
                };
                Some(index.find(written, target)? - start)
            }
            None if position >= 0 => utf8::skip(bytes, distance),
            None => (0..bytes.len()).rev().filter(|&offset| utf8::is_start(bytes[offset])).nth(distance - 1),
        }
    }

    /// The index of the string's buffer, the bytes that it now covers, and where in them the string starts.
    fn indexed(&self) -> Option<(&Index, &[u8], usize)> {
        let (buffer, written) = self.buffer().filter(|(buffer, _)| u32::try_from(buffer.capacity).is_ok())?;
        let index = buffer.index.get(buffer.capacity);
        index.cover(written);
        Some((index, written, written.len() - self.bytes().len()))
    }
}

/// [`Str::offset_of`] where each item is one byte.
#[inline]
pub fn byte_offset(length: usize, position: i64) -> Option<usize> {
    let offset = if position < 0 { position + length as i64 } else { position };
    usize::try_from(offset).ok().filter(|&offset| offset <= length)
}

/// Threads that share a buffer fill its index without a lock: they all write the same numbers.
struct Index {
    /// For each block, how many code points start before it.
    marks: Box<[AtomicU32]>,
    /// The last block whose mark is known.
    covered: AtomicUsize,
    /// The block of the latest search, near which a loop will search next.
    latest: AtomicUsize,
}

impl Index {
    fn cover(&self, written: &[u8]) {
        let (covered, last) = (self.covered.load(Acquire), written.len() / BLOCK);
        if covered < last {
            let mut count = self.mark(covered);
            for (block, mark) in written[covered * BLOCK..].chunks_exact(BLOCK).zip(&self.marks[covered + 1..]) {
                count += utf8::count(block);
                mark.store(count as u32, Relaxed);
            }
            self.covered.fetch_max(last, Release);
        }
    }

    fn count(&self, prefix: &[u8]) -> usize {
        let block = prefix.len() / BLOCK;
        self.mark(block) + utf8::count(&prefix[block * BLOCK..])
    }

    /// Where the code point starts that has `target` others before it.
    fn find(&self, written: &[u8], target: usize) -> Option<usize> {
        let last = written.len() / BLOCK;
        let holds = |block| self.mark(block) <= target && (block == last || target < self.mark(block + 1));
        let mut block = self.latest.load(Relaxed).min(last);
        if !holds(block) {
            block = (block.saturating_sub(1)..=last.min(block + 1))
                .find(|&block| holds(block))
                .unwrap_or_else(|| self.marks[1..=last].partition_point(|mark| mark.load(Relaxed) as usize <= target));
            self.latest.store(block, Relaxed);
        }
        Some(block * BLOCK + utf8::skip(&written[block * BLOCK..], target - self.mark(block))?)
    }

    fn mark(&self, block: usize) -> usize {
        self.marks[block].load(Relaxed) as usize
    }
}

/// An index that costs a buffer one word until it is needed.
#[derive(Default)]
pub(super) struct LazyIndex(AtomicPtr<Index>);

impl LazyIndex {
    fn get(&self, capacity: usize) -> &Index {
        let mut index = self.0.load(Acquire);
        if index.is_null() {
            let marks = (0..=capacity / BLOCK).map(|_| AtomicU32::new(0)).collect();
            index = Box::into_raw(Box::new(Index { marks, covered: 0.into(), latest: 0.into() }));
            if let Err(earlier) = self.0.compare_exchange(ptr::null_mut(), index, AcqRel, Acquire) {
                // SAFETY: another thread was first, so nothing has seen this box.
                drop(unsafe { Box::from_raw(index) });
                index = earlier;
            }
        }
        // SAFETY: a published index lives until `self` is dropped.
        unsafe { &*index }
    }
}

impl Drop for LazyIndex {
    #[inline]
    fn drop(&mut self) {
        let index = *self.0.get_mut();
        if !index.is_null() {
            // SAFETY: `get` made this box, and nothing borrows it any more.
            drop(unsafe { Box::from_raw(index) });
        }
    }
}
