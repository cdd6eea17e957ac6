//! Which objects machine code can read with the routines of `borrowing.ll`.

use augury_abi::{Tag, Tags};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{Units, instance, small_int, units};

/// The end of `host.digits`.
pub(super) const DIGITS_ROUTINE: &str = if cfg!(Py_3_12) {
    "%count = lshr i64 %size, 3
  %code = and i64 %size, 3
  %sign = sub i64 1, %code
  %digits = mul i64 %count, %sign
  ret i64 %digits"
} else {
    "ret i64 %size"
};

const TAGS: Tags =
    Tags::of(&[Tag::Bool, Tag::Int, Tag::Float, Tag::Str, Tag::List, Tag::Tuple, Tag::Dict, Tag::Object]);

/// Whether there is a routine for the objects with these tags.
pub fn has_borrower(tags: Tags) -> bool {
    tags == Tag::None.into() || (tags - Tag::None).single().is_some_and(|tag| TAGS.has(tag))
}

/// Whether the routine for an object's tag, if there is one, takes it.
pub fn can_borrow(object: &Bound<'_, PyAny>, tag: Tag) -> bool {
    // SAFETY: the object is alive, and each layout is read only for its exact type.
    unsafe {
        let class = &*object.get_type_ptr();
        let address = |new: Option<ffi::newfunc>| new.map(|new| new as usize);
        match tag {
            Tag::Int => small_int(object.as_ptr()).is_some_and(|number| number.unsigned_abs() < 1 << 60),
            Tag::Str => matches!(units(object.as_ptr()), Some(Units::Ascii(_))),
            Tag::Object => {
                address(class.tp_new) == address(ffi::PyBaseObject_Type.tp_new)
                    && class.tp_flags & ffi::Py_TPFLAGS_HEAPTYPE != 0
            }
            _ => true,
        }
    }
}

/// Whether an object is an instance whose attributes have moved into a dict.
pub fn has_moved_attributes(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is alive, and only one whose class has a table is asked for its values.
    unsafe { instance::shared_count(object.get_type_ptr()).is_some() && instance::values(object.as_ptr()).is_null() }
}
