//! The tagged dynamic value. `augury_abi` describes its three words.

use std::ptr;

use augury_abi::flag::{COUNTED, HOSTED, PAYLOAD_SHIFT, PINNED, WHOLE};

use crate::Tag;
use crate::heap::{Header, Heap};
use crate::host::{self, Object};

/// Any Python value. Cloning and dropping count references, without atomics: a counted value stays on one thread.
#[repr(C)]
pub struct Value {
    head: u64,
    bits: u64,
    owner: *mut Header,
}

impl Value {
    pub const ABSENT: Value = Value::immediate(Tag::Absent, 0, 0);
    pub const NONE: Value = Value::immediate(Tag::None, 0, 0);

    /// A value that is all in its first two words. `payload` has 48 bits.
    #[inline]
    pub const fn immediate(tag: Tag, payload: u64, bits: u64) -> Value {
        Value { head: tag as u64 | payload << PAYLOAD_SHIFT, bits, owner: ptr::null_mut() }
    }

    /// A value that owns a new allocation.
    #[inline]
    pub fn allocated<T>(tag: Tag, bits: u64, body: T) -> Value {
        Value { head: tag as u64 | COUNTED | WHOLE, bits, owner: Heap::allocate(body) }
    }

    /// # Safety
    /// The words must form a value as `augury_abi` describes it. A counted one takes over a reference.
    #[inline]
    pub const unsafe fn from_words(head: u64, bits: u64, owner: *mut Header) -> Value {
        Value { head, bits, owner }
    }

    #[inline]
    pub fn tag(&self) -> Tag {
        // SAFETY: the low byte of every head is a tag.
        unsafe { std::mem::transmute::<u8, Tag>(self.head as u8) }
    }

    #[inline]
    pub fn head(&self) -> u64 {
        self.head
    }

    #[inline]
    pub fn payload(&self) -> u64 {
        self.head >> PAYLOAD_SHIFT
    }

    #[inline]
    pub fn bits(&self) -> u64 {
        self.bits
    }

    #[inline]
    pub fn owner(&self) -> *mut Header {
        self.owner
    }

    #[inline]
    pub fn has(&self, flags: u64) -> bool {
        self.head & flags == flags
    }

    #[inline]
    pub fn is_pinned(&self) -> bool {
        self.has(PINNED)
    }

    /// The CPython object that this value arrived as.
    #[inline]
    pub fn object(&self) -> Option<Object> {
        self.has(HOSTED | WHOLE).then_some(self.owner.cast())
    }

    /// The CPython object that this value arrived as, was copied from or has been boxed as.
    #[inline]
    pub fn stand_in(&self) -> Option<Object> {
        self.object().or_else(|| self.header()?.stand_in())
    }

    /// The header of the native allocation that this value is all of.
    #[inline]
    pub fn header(&self) -> Option<&Header> {
        // SAFETY: an owner that is not hosted is null, or a native allocation that outlives the value.
        if self.head & (HOSTED | WHOLE) == WHOLE { unsafe { self.owner.as_ref() } } else { None }
    }

    /// The body of the allocation that [`Value::allocated`] made.
    ///
    /// # Safety
    /// The owner must be native, and hold a `T`.
    #[inline]
    pub unsafe fn body<T>(&self) -> &T {
        // SAFETY: as the caller promises.
        unsafe { &(*self.owner.cast::<Heap<T>>()).body }
    }

    /// The value of an int that fits 64 bits, or of a bool.
    #[inline]
    pub fn as_int(&self) -> Option<i64> {
        matches!(self.tag(), Tag::Int | Tag::Bool).then_some(self.bits as i64)
    }

    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        (self.tag() == Tag::Float).then_some(f64::from_bits(self.bits))
    }

    /// A float, or with [`Tag::Float64`] NumPy's. A NaN gets an allocation, because containers find it by identity.
    #[inline]
    pub fn real(tag: Tag, number: f64) -> Value {
        #[cold]
        fn not_a_number(tag: Tag, bits: u64) -> Value {
            Value::allocated(tag, bits, ())
        }
        if number.is_nan() { not_a_number(tag, number.to_bits()) } else { Value::immediate(tag, 0, number.to_bits()) }
    }

    /// The same value, without a reference of its own.
    ///
    /// # Safety
    /// The result, and all that is made from it, must not be used after `self` is gone.
    #[inline]
    pub unsafe fn uncounted(&self) -> Value {
        Value { head: self.head & !COUNTED, bits: self.bits, owner: self.owner }
    }

    /// Frees the owner of a value whose count has reached zero.
    ///
    /// # Safety
    /// `head` and `owner` must be the words of such a value.
    pub unsafe extern "C" fn destroy(head: u64, owner: *mut Header) {
        // SAFETY: as the caller promises. A counted, hosted value exists only on a thread that holds the GIL.
        unsafe { if head & HOSTED != 0 { (host::get().destroy)(owner.cast()) } else { ((*owner).destroy)(owner) } }
    }
}

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Value {
        if self.has(COUNTED) {
            // SAFETY: a counted value keeps its owner alive, and every owner starts with its count.
            unsafe { *self.owner.cast::<isize>() += 1 };
        }
        Value { head: self.head, bits: self.bits, owner: self.owner }
    }
}

impl Drop for Value {
    #[inline]
    fn drop(&mut self) {
        if self.has(COUNTED) {
            let count = self.owner.cast::<isize>();
            // SAFETY: as in `clone`, and this value's reference is given up once.
            unsafe {
                *count -= 1;
                if *count == 0 {
                    Value::destroy(self.head, self.owner);
                }
            }
        }
    }
}

impl From<i64> for Value {
    #[inline]
    fn from(number: i64) -> Value {
        Value::immediate(Tag::Int, 0, number as u64)
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(number: f64) -> Value {
        Value::real(Tag::Float, number)
    }
}

impl From<bool> for Value {
    #[inline]
    fn from(truth: bool) -> Value {
        Value::immediate(Tag::Bool, 0, truth as u64)
    }
}

impl From<()> for Value {
    #[inline]
    fn from((): ()) -> Value {
        Value::NONE
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline]
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::NONE, Into::into)
    }
}

/// Declares a type for the values that have certain tags, which models can take by reference and return.
#[macro_export]
macro_rules! value_type {
    ($(#[$doc:meta])* $name:ident: $($tag:ident)|+) => {
        $(#[$doc])*
        #[derive(Clone)]
        #[repr(transparent)]
        pub struct $name($crate::Value);

        impl $name {
            pub const TAGS: $crate::Tags = $crate::Tags::of(&[$($crate::Tag::$tag),+]);

            /// `value`, if it is of this type.
            #[inline]
            pub fn of(value: &$crate::Value) -> Option<&$name> {
                // SAFETY: the type is a transparent wrapper, and the tag is checked.
                Self::TAGS.has(value.tag()).then(|| unsafe { &*std::ptr::from_ref(value).cast::<$name>() })
            }

            #[inline]
            pub fn value(&self) -> &$crate::Value {
                &self.0
            }
        }

        impl From<$name> for $crate::Value {
            #[inline]
            fn from(value: $name) -> $crate::Value {
                value.0
            }
        }

        impl<'a> $crate::model::Param<'a> for &'a $name {
            const TAGS: $crate::Tags = $name::TAGS;
            #[inline]
            fn take(args: &'a [$crate::Value]) -> Option<Self> {
                $name::of(args.first()?)
            }
        }

        impl $crate::model::Returned for $name {
            const TAGS: $crate::Tags = $name::TAGS;
        }
    };
}
