//! Python's arithmetic, on ints of any size and on floats.

pub mod float;
pub mod int;
pub mod libm;
pub mod numpy;
pub mod pairwise;
pub mod parse;
pub mod rounding;

pub use int::Int;

use crate::model::Param;
use crate::{Failure, Outcome, Tag, Tags, Value};

/// What an operation on ints gives.
pub const INT: Tags = Tags::of(&[Tag::Int, Tag::Big]);
/// Python's own numbers.
pub const NUMBER: Tags = Tags::INTEGER.union(Tags::of(&[Tag::Float]));
/// NumPy's scalars.
pub const NUMPY: Tags = Tags::of(&[Tag::Float64, Tag::Int64, Tag::NumpyBool]);

/// The most decimal digits that an int converts to or from, whatever `sys.set_int_max_str_digits` was told.
pub const DIGIT_LIMIT: usize = 640;

/// Any number as a float, which is how `math` takes its arguments.
#[inline]
pub fn real(value: &Value) -> Outcome<f64> {
    match value.tag() {
        Tag::Float | Tag::Float64 => Ok(f64::from_bits(value.bits())),
        Tag::Int | Tag::Bool | Tag::Int64 | Tag::NumpyBool => Ok(value.bits() as i64 as f64),
        Tag::None | Tag::Str => Err(Failure::TypeError),
        _ => Int::of(value).ok_or(Failure::Decline)?.to_float(),
    }
}

/// A parameter that CPython converts to a float. `None` and strings are taken so as to raise natively.
#[derive(Clone, Copy)]
pub struct Real<'a>(pub &'a Value);

impl Real<'_> {
    #[inline]
    pub fn get(self) -> Outcome<f64> {
        real(self.0)
    }
}

impl<'a> Param<'a> for Real<'a> {
    const TAGS: Tags = NUMBER.union(NUMPY).union(Tags::of(&[Tag::None, Tag::Str]));
    #[inline]
    fn take(args: &'a [Value]) -> Option<Self> {
        args.first().map(Real)
    }
}
