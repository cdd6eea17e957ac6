//! Writes a string straight into the buffer that it will live in.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::{fmt, ptr, slice};

use augury_abi::flag::{ASCII, COUNTED, PAYLOAD_SHIFT, WHOLE};

use super::{ASCII_CHARACTERS, Bytes, Str, buffer, copy, utf8};
use crate::heap::Header;
use crate::{Tag, Value};

/// The capacity that a builder starts with when it was told none.
const FIRST_CAPACITY: usize = 48;

/// A growing `str` or `bytes`. It is for the caller to stay below [`crate::ALLOCATION_LIMIT`].
pub struct StrBuilder {
    /// Null while the text is empty or one ASCII character, which then lies in a static table.
    owner: *mut Header,
    start: *mut u8,
    length: usize,
    /// Zero without an owner.
    capacity: usize,
    is_ascii: bool,
}

impl StrBuilder {
    /// Stands for no character in [`Self::push_while_ascii`].
    pub const NOTHING: u32 = 0x80;

    #[inline]
    pub fn new() -> StrBuilder {
        let start = ASCII_CHARACTERS.as_ptr().cast_mut();
        StrBuilder { owner: ptr::null_mut(), start, length: 0, capacity: 0, is_ascii: true }
    }

    #[inline(always)]
    pub fn with_capacity(capacity: usize) -> StrBuilder {
        if capacity <= 1 {
            return StrBuilder::new();
        }
        let (owner, start) = buffer::allocate(capacity);
        StrBuilder { owner, start, length: 0, capacity, is_ascii: true }
    }

    #[inline(always)]
    pub fn push_str(&mut self, text: &Str) {
        self.is_ascii &= text.is_ascii();
        self.write(text.bytes());
    }

    /// Pushes the part of `text` between two byte offsets.
    #[inline(always)]
    pub fn push_part(&mut self, text: &Str, range: Range<usize>) {
        let part = &text.bytes()[range];
        if !text.is_ascii() && self.is_ascii {
            self.is_ascii = part.is_ascii();
        }
        self.write(part);
    }

    /// For a `str`, all that is pushed must add up to whole code points.
    #[inline]
    pub fn push_bytes(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.is_ascii = self.is_ascii && bytes.is_ascii();
        self.write(bytes);
    }

    /// For bytes that are known to be ASCII.
    #[inline(always)]
    pub fn push_ascii(&mut self, bytes: &[u8]) {
        debug_assert!(bytes.is_ascii());
        self.write(bytes);
    }

    #[inline(always)]
    pub fn push_byte(&mut self, byte: u8) {
        self.is_ascii &= byte.is_ascii();
        if self.length >= self.capacity {
            return self.write_beyond_capacity(&[byte]);
        }
        // SAFETY: there is room, and nothing else refers to it.
        unsafe { self.start.add(self.length).write(byte) };
        self.length += 1;
    }

    #[inline(always)]
    pub fn push_code_point(&mut self, code: u32) {
        if code < 0x80 { self.push_byte(code as u8) } else { self.push_wide(code) }
    }

    #[inline(never)]
    fn push_wide(&mut self, code: u32) {
        self.is_ascii = false;
        utf8::encode(code, &mut [0; 4]).iter().for_each(|&byte| self.push_byte(byte));
    }

    /// Pushes what `change` makes of each unit, up to the first for which it gives neither ASCII nor [`Self::NOTHING`].
    /// Tells how many units it has taken.
    #[inline(always)]
    pub fn push_while_ascii<Unit: Copy>(&mut self, units: &[Unit], change: impl Fn(Unit) -> u32) -> usize {
        self.reserve(units.len());
        let (start, mut length, mut taken) = (self.start, self.length, 0);
        for code in units.iter().map(|&unit| change(unit)).take_while(|&code| code <= StrBuilder::NOTHING) {
            // SAFETY: there is room for a byte for each unit.
            unsafe { start.add(length).write(code as u8) };
            length += usize::from(code != StrBuilder::NOTHING);
            taken += 1;
        }
        self.length = length;
        taken
    }

    /// Pushes a code point `count` times.
    #[inline]
    pub fn push_repeated(&mut self, code: u32, count: usize) {
        if code < 0x80 && count > 1 {
            self.reserve(count);
            // SAFETY: there is room for `count` more bytes.
            unsafe { self.start.add(self.length).write_bytes(code as u8, count) };
            self.length += count;
        } else {
            (0..count).for_each(|_| self.push_code_point(code));
        }
    }

    /// Pushes what `change` makes of each byte, in a loop that can be vectorized.
    #[inline]
    pub fn push_mapped(&mut self, bytes: &[u8], mut change: impl FnMut(u8) -> u8) {
        if bytes.len() <= 1 {
            return bytes.iter().for_each(|&byte| self.push_byte(change(byte)));
        }
        self.reserve(bytes.len());
        // SAFETY: there is room for as many more bytes.
        let room = unsafe { slice::from_raw_parts_mut(self.start.add(self.length).cast(), bytes.len()) };
        let mut seen = 0;
        for (slot, &byte) in room.iter_mut().zip(bytes) {
            let changed = change(byte);
            seen |= changed;
            *slot = MaybeUninit::new(changed);
        }
        self.is_ascii &= seen.is_ascii();
        self.length += bytes.len();
    }

    /// As `push_mapped`, for a change that is made to eight bytes at once, and leaves zeros as they are.
    #[inline]
    pub fn push_mapped_words(&mut self, bytes: &[u8], change: impl Fn(u64) -> u64) {
        self.reserve(bytes.len().max(8));
        let mut seen = 0;
        let mut write = |offset: usize, word: u64| {
            let changed = change(word);
            seen |= changed;
            // SAFETY: there is room for all the bytes, and for at least one word.
            unsafe { self.start.add(self.length + offset).cast::<[u8; 8]>().write(changed.to_le_bytes()) };
        };
        (0..).step_by(8).zip(bytes.as_chunks().0).for_each(|(offset, &word)| write(offset, u64::from_le_bytes(word)));
        match bytes.last_chunk() {
            Some(&last) => write(bytes.len() - 8, u64::from_le_bytes(last)),
            None => write(0, super::scan::short_word(bytes)),
        }
        self.is_ascii &= seen.to_le_bytes().is_ascii();
        self.length += bytes.len();
    }

    /// Makes room for `additional` more bytes.
    #[inline]
    pub fn reserve(&mut self, additional: usize) {
        if self.length.saturating_add(additional) > self.capacity {
            self.grow(additional);
        }
    }

    /// What has been pushed so far.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the first `length` bytes are written.
        unsafe { slice::from_raw_parts(self.start, self.length) }
    }

    /// In bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    #[inline(always)]
    pub fn finish(self) -> Str {
        if self.length <= 1 {
            return Str::new(self.bytes());
        }
        let ascii = if self.is_ascii { ASCII } else { 0 };
        Str(self.into_value(Tag::Str as u64 | ascii))
    }

    #[inline]
    pub fn finish_bytes(self) -> Bytes {
        if self.owner.is_null() { Bytes::new(self.bytes()) } else { Bytes(self.into_value(Tag::Bytes as u64)) }
    }

    #[inline(always)]
    fn into_value(self, kind: u64) -> Value {
        let mut this = ManuallyDrop::new(self);
        let head = kind | COUNTED | WHOLE | (this.length as u64) << PAYLOAD_SHIFT;
        // SAFETY: the callers have seen that there is a buffer. Its one reference goes to the value.
        unsafe {
            if this.capacity - this.length > this.length + 256 {
                (this.owner, this.start) = buffer::resize(this.owner, this.length);
            }
            Value::from_words(head, this.start as u64, this.owner)
        }
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        if self.length + bytes.len() > self.capacity {
            return self.write_beyond_capacity(bytes);
        }
        // SAFETY: there is room, and nothing else refers to it.
        unsafe { copy(bytes, self.start.add(self.length)) };
        self.length += bytes.len();
    }

    #[inline(never)]
    fn write_beyond_capacity(&mut self, bytes: &[u8]) {
        match *bytes {
            [] => {}
            [byte @ 0..0x80] if self.length == 0 => {
                self.start = ptr::from_ref(&ASCII_CHARACTERS[byte as usize]).cast_mut();
                self.length = 1;
            }
            _ => {
                self.grow(bytes.len());
                self.write(bytes);
            }
        }
    }

    #[inline(never)]
    fn grow(&mut self, additional: usize) {
        let capacity = self.length.saturating_add(additional).max(2 * self.capacity).max(FIRST_CAPACITY);
        // SAFETY: only the builder refers to its buffer. A first buffer has room for the text so far.
        unsafe {
            if self.owner.is_null() {
                let (owner, start) = buffer::allocate(capacity);
                start.write(self.start.read());
                (self.owner, self.start) = (owner, start);
            } else {
                (self.owner, self.start) = buffer::resize(self.owner, capacity);
            }
        }
        self.capacity = capacity;
    }
}

impl Default for StrBuilder {
    fn default() -> StrBuilder {
        StrBuilder::new()
    }
}

impl fmt::Write for StrBuilder {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push_bytes(text);
        Ok(())
    }
}

impl Drop for StrBuilder {
    #[inline]
    fn drop(&mut self) {
        if !self.owner.is_null() {
            // SAFETY: the builder holds the only reference.
            unsafe { buffer::destroy(self.owner) }
        }
    }
}
