//! Where an instance keeps an attribute.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Seat {
    /// At this offset in the object, as `__slots__` has it.
    Fixed(u32),
    /// At this index of a named tuple.
    Item(u32),
    /// The instances of a class share one table of names, and each has an array of values. This is an index into it.
    Shared(u32),
    /// The name is not in that table, so only an instance that has a real dict can have it.
    Unshared,
    /// In a real dict.
    Dict,
}

impl Seat {
    pub fn code(self) -> i64 {
        let (kind, number) = match self {
            Seat::Fixed(offset) => (0, offset),
            Seat::Item(index) => (1, index),
            Seat::Shared(index) => (2, index),
            Seat::Unshared => (3, 0),
            Seat::Dict => (4, 0),
        };
        i64::from(number) << 3 | kind
    }

    #[inline]
    pub fn from_code(code: i64) -> Seat {
        let number = (code >> 3) as u32;
        match code & 7 {
            0 => Seat::Fixed(number),
            1 => Seat::Item(number),
            2 => Seat::Shared(number),
            3 => Seat::Unshared,
            _ => Seat::Dict,
        }
    }
}
