//! Strings and bytes: a length, an address, and the owner of that memory. A slice shares its base's owner.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::mem::ManuallyDrop;
use std::{ptr, slice};

use augury_abi::flag::{ASCII, COUNTED, HOSTED, PAYLOAD_SHIFT, WHOLE};

use crate::heap::{Header, Heap};
use crate::{Tag, Value, value_type};

value_type! {
    /// A `str`, as UTF-8 in which a surrogate is encoded like any other code point, also beside its partner.
    Str: Str
}

value_type! {
    /// A `bytes`.
    Bytes: Bytes
}

/// The body of a native string. Its bytes follow it.
#[repr(C)]
struct Buffer {
    capacity: usize,
}

fn layout(capacity: usize) -> Layout {
    Layout::from_size_align(size_of::<Heap<Buffer>>() + capacity, 8).expect("a string's size is limited")
}

/// A new buffer, and the address of its bytes.
#[inline]
fn allocate(capacity: usize) -> (*mut Header, *mut u8) {
    unsafe fn destroy(header: *mut Header) {
        let buffer = header.cast::<Heap<Buffer>>();
        // SAFETY: `allocate` made the buffer with this layout, and its last reference is gone.
        unsafe {
            let layout = layout((*buffer).body.capacity);
            ptr::drop_in_place(buffer);
            dealloc(buffer.cast(), layout);
        }
    }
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

#[inline]
fn head(tag: Tag, bytes: &[u8]) -> u64 {
    let ascii = if tag == Tag::Str && bytes.is_ascii() { ASCII } else { 0 };
    tag as u64 | ascii | (bytes.len() as u64) << PAYLOAD_SHIFT
}

#[inline]
fn copied(tag: Tag, bytes: &[u8]) -> Value {
    let (owner, start) = allocate(bytes.len());
    // SAFETY: the new buffer has room for the bytes, and its one reference goes to the value.
    unsafe {
        ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len());
        Value::from_words(head(tag, bytes) | COUNTED | WHOLE, start as u64, owner)
    }
}

#[inline]
fn contents(value: &Value) -> &[u8] {
    // SAFETY: a string's words are the length and the address of bytes that outlive it.
    unsafe { slice::from_raw_parts(value.bits() as *const u8, value.payload() as usize) }
}

/// The bytes `range` of a string, without a copy.
#[inline]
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
    let base = ManuallyDrop::new(base.clone());
    // SAFETY: the part lies in the base, whose new reference goes to the view.
    unsafe { Value::from_words(kind | base.head() & (COUNTED | HOSTED), part.as_ptr() as u64, base.owner()) }
}

impl Str {
    /// A copy of `utf8`.
    #[inline]
    pub fn new(utf8: impl AsRef<[u8]>) -> Str {
        Str(copied(Tag::Str, utf8.as_ref()))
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

    /// The part between two byte positions, which must be borders of code points.
    #[inline]
    pub fn view(&self, range: std::ops::Range<usize>) -> Str {
        Str(view(&self.0, range))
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
}
