//! `re.Pattern` and `re.Match` as values. Neither holds compiled code, which stays in the cache of each thread, so any
//! thread can read them.

use std::ops::Range;

use super::Captures;
use crate::flag::{COUNTED, WHOLE};
use crate::heap::Heap;
use crate::{Str, Tag, Value, value_type};

value_type! {
    /// An `re.Pattern` for `str`: `bits` is the address of its source, and the payload holds its flags above the
    /// source's length. So it takes no allocation to read one from CPython.
    Pattern: Pattern
}

value_type! {
    /// An `re.Match` that a model made. One that CPython made is an object like any other.
    Match: Match
}

impl Pattern {
    /// `None` if the source or the flags are too large for the words.
    #[inline]
    pub fn new(source: Str, flags: u32) -> Option<Pattern> {
        // SAFETY: the allocation below keeps the source alive.
        let Pattern(words) = unsafe { Pattern::borrowed(source.bytes(), flags) }?;
        // SAFETY: the new allocation's one reference goes to the value.
        Some(Pattern(unsafe {
            Value::from_words(words.head() | COUNTED | WHOLE, words.bits(), Heap::allocate(source))
        }))
    }

    /// A pattern with no owner.
    ///
    /// # Safety
    /// `source` must outlive the pattern.
    #[inline]
    pub unsafe fn borrowed(source: &[u8], flags: u32) -> Option<Pattern> {
        let payload = u64::from(u16::try_from(flags).ok()?) << 32 | u64::from(u32::try_from(source.len()).ok()?);
        Some(Pattern(Value::immediate(Tag::Pattern, payload, source.as_ptr() as u64)))
    }

    #[inline]
    pub fn source(&self) -> &[u8] {
        // SAFETY: the words are the address and the length of bytes that outlive the pattern.
        unsafe { std::slice::from_raw_parts(self.0.bits() as *const u8, self.0.payload() as u32 as usize) }
    }

    #[inline]
    pub fn flags(&self) -> u32 {
        (self.0.payload() >> 32) as u32
    }
}

/// What a match knows. It is enough to have `re` find the same match again.
pub struct Found {
    /// A [`Pattern`], or the [`Str`] that was given in place of one.
    pub pattern: Value,
    pub flags: u32,
    pub subject: Str,
    /// The bytes between `pos` and `endpos`.
    pub window: Range<usize>,
    pub is_full: bool,
    pub groups: usize,
    pub captures: Captures,
}

impl Match {
    #[inline]
    pub fn new(found: Found) -> Match {
        Match(Value::allocated(Tag::Match, 0, found))
    }

    #[inline]
    pub fn found(&self) -> &Found {
        // SAFETY: only `new` gives a value this tag.
        unsafe { self.0.body() }
    }
}

impl Found {
    #[inline]
    pub fn source(&self) -> &[u8] {
        let source = Pattern::of(&self.pattern).map(Pattern::source).or(Str::of(&self.pattern).map(Str::bytes));
        source.expect("a match is made from a pattern or a string")
    }

    /// The position in code points of a byte of the subject.
    #[inline]
    pub fn position(&self, offset: usize) -> i64 {
        self.subject.chars_before(offset) as i64
    }
}
