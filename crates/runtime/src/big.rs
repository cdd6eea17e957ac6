//! Ints that do not fit 64 bits.

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use crate::{Tag, Value, value_type};

value_type! {
    /// An `int` outside the range of `i64`. It is always a native allocation, also when it came from CPython.
    Big: Big
}

impl Big {
    /// The int `number`, with the tag that its size calls for.
    pub fn normalized(number: BigInt) -> Value {
        number.to_i64().map_or_else(|| Value::allocated(Tag::Big, 0, number), Value::from)
    }

    /// As [`Big::normalized`], with no allocation for a number that fits 64 bits.
    #[inline]
    pub fn from_i128(number: i128) -> Value {
        i64::try_from(number).map_or_else(|_| Value::allocated(Tag::Big, 0, BigInt::from(number)), Value::from)
    }

    #[inline]
    pub fn number(&self) -> &BigInt {
        // SAFETY: only the constructors above give a value this tag.
        unsafe { self.0.body() }
    }
}
