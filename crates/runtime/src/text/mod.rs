//! Strings and bytes: a length, an address, and the owner of that memory. A slice shares its base's owner.

mod buffer;
mod builder;
mod positions;
pub mod scan;
pub mod search;
#[cfg(test)]
mod tests;
pub mod utf8;

use std::mem::ManuallyDrop;
use std::{ptr, slice};

use augury_abi::flag::{ASCII, COUNTED, HOSTED, PAYLOAD_SHIFT, WHOLE};

pub use self::builder::StrBuilder;
pub use self::positions::byte_offset;
pub use self::utf8::CodePoints;
use crate::{Tag, Value, value_type};

value_type! {
    /// A `str`, as UTF-8 in which a surrogate is encoded like any other code point, also beside its partner.
    Str: Str
}

value_type! {
    /// A `bytes`.
    Bytes: Bytes
}

/// Every ASCII character, so that a string of one needs no allocation.
pub static ASCII_CHARACTERS: [u8; 128] = {
    let mut table = [0; 128];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = byte as u8;
        byte += 1;
    }
    table
};

#[inline]
fn head(tag: Tag, bytes: &[u8]) -> u64 {
    let ascii = if tag == Tag::Str && bytes.is_ascii() { ASCII } else { 0 };
    tag as u64 | ascii | (bytes.len() as u64) << PAYLOAD_SHIFT
}

#[inline]
fn copied(tag: Tag, bytes: &[u8]) -> Value {
    let (owner, start) = buffer::allocate(bytes.len());
    // SAFETY: the new buffer has room for the bytes, and its one reference goes to the value.
    unsafe {
        copy(bytes, start);
        Value::from_words(head(tag, bytes) | COUNTED | WHOLE, start as u64, owner)
    }
}

/// Copies up to 16 bytes in one step, which is quicker than a call to `memcpy`.
///
/// # Safety
/// `target` must be where a buffer's written bytes end, with room for `bytes` within its capacity.
#[inline(always)]
unsafe fn copy(bytes: &[u8], target: *mut u8) {
    // SAFETY: as the caller promises, and a buffer has `SLACK` bytes beyond its capacity.
    unsafe {
        match bytes.len() {
            0 => {}
            1..=buffer::SLACK => target.cast::<[u8; buffer::SLACK]>().write(scan::first_sixteen(bytes)),
            length => ptr::copy_nonoverlapping(bytes.as_ptr(), target, length),
        }
    }
}

#[inline]
fn contents(value: &Value) -> &[u8] {
    // SAFETY: a string's words are the length and the address of bytes that outlive it.
    unsafe { slice::from_raw_parts(value.bits() as *const u8, value.payload() as usize) }
}

/// The bytes `range` of a string, without a copy.
#[inline(always)]
fn view(base: &Value, range: std::ops::Range<usize>) -> Value {
    let part = &contents(base)[range];
    if part.len() == contents(base).len() {
        return base.clone();
    }
    let kind = if base.has(ASCII) {
        Tag::Str as u64 | ASCII | (part.len() as u64) << PAYLOAD_SHIFT
    } else {
        head(base.tag(), part)
    };
    share(base, kind, part)
}

/// A value with the head `kind` over `part`, which lies in `base`.
#[inline(always)]
fn share(base: &Value, kind: u64, part: &[u8]) -> Value {
    let base = ManuallyDrop::new(base.clone());
    // SAFETY: the part lies in the base, whose new reference goes to the result.
    unsafe { Value::from_words(kind | base.head() & (COUNTED | HOSTED), part.as_ptr() as u64, base.owner()) }
}

impl Str {
    /// A copy of `utf8`.
    #[inline]
    pub fn new(utf8: impl AsRef<[u8]>) -> Str {
        match *utf8.as_ref() {
            [] => Str::literal(""),
            [byte @ 0..0x80] => Str::from_code_point(byte.into()),
            ref utf8 => Str(copied(Tag::Str, utf8)),
        }
    }

    /// The string of one code point, which must be at most U+10FFFF.
    #[inline]
    pub fn from_code_point(code: u32) -> Str {
        match ASCII_CHARACTERS.get(code as usize) {
            // SAFETY: the table lives forever.
            Some(byte) => Str(unsafe {
                Value::from_words(
                    Tag::Str as u64 | ASCII | 1 << PAYLOAD_SHIFT,
                    ptr::from_ref(byte) as u64,
                    ptr::null_mut(),
                )
            }),
            None => Str(copied(Tag::Str, utf8::encode(code, &mut [0; 4]))),
        }
    }

    /// A string over memory that it does not own.
    ///
    /// # Safety
    /// `utf8` must outlive the string and all that is made from it.
    #[inline]
    pub unsafe fn borrowed(utf8: &[u8]) -> Str {
        // SAFETY: as the caller promises.
        Str(unsafe { Value::from_words(head(Tag::Str, utf8), utf8.as_ptr() as u64, ptr::null_mut()) })
    }

    #[inline]
    pub fn literal(text: &'static str) -> Str {
        // SAFETY: the text lives forever.
        unsafe { Str::borrowed(text.as_bytes()) }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        contents(&self.0)
    }

    #[inline]
    pub fn is_ascii(&self) -> bool {
        self.0.has(ASCII)
    }

    #[inline]
    pub fn code_points(&self) -> CodePoints<'_> {
        CodePoints::new(self.bytes())
    }

    /// The part between two byte positions, which must be borders of code points.
    #[inline(always)]
    pub fn view(&self, range: std::ops::Range<usize>) -> Str {
        Str(view(&self.0, range))
    }

    /// The same memory as a `bytes`.
    #[inline]
    pub fn to_bytes(&self) -> Bytes {
        Bytes(share(&self.0, head(Tag::Bytes, self.bytes()), self.bytes()))
    }
}

impl Bytes {
    #[inline]
    pub fn new(bytes: &[u8]) -> Bytes {
        Bytes(copied(Tag::Bytes, bytes))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        contents(&self.0)
    }

    #[inline]
    pub fn view(&self, range: std::ops::Range<usize>) -> Bytes {
        Bytes(view(&self.0, range))
    }

    /// The same memory as a `str`, if it is UTF-8 without surrogates.
    #[inline]
    pub fn to_str(&self) -> Option<Str> {
        let kind = head(Tag::Str, self.bytes());
        (kind & ASCII != 0 || str::from_utf8(self.bytes()).is_ok()).then(|| Str(share(&self.0, kind, self.bytes())))
    }
}
