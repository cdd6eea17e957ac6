//! The operations that apply to any value, for the types that have no model of their own.

use std::cmp::Ordering;

use crate::compare::{MEDDLERS, equal, is_same, order, truth};
use crate::model::{Model, Models};
use crate::number::NUMBER;
use crate::{Deque, Failure, Mapping, Outcome, Sequence, Set, Tag, Tags, Value, containers, hash};

pub(super) fn declare(models: &mut Models) {
    let plain = |model: &mut Model| {
        model.takes(0, Tags::ANY - MEDDLERS).takes(1, Tags::ANY - MEDDLERS);
    };
    plain(models.add("operator.eq(a, b, /)", equal));
    plain(models.add("operator.ne(a, b, /)", |a, b| equal(a, b).map(|is_equal| !is_equal)));
    plain(models.add("operator.lt(a, b, /)", |a, b| is_ordered(a, b, Ordering::is_lt)));
    plain(models.add("operator.le(a, b, /)", |a, b| is_ordered(a, b, Ordering::is_le)));
    plain(models.add("operator.gt(a, b, /)", |a, b| is_ordered(a, b, Ordering::is_gt)));
    plain(models.add("operator.ge(a, b, /)", |a, b| is_ordered(a, b, Ordering::is_ge)));
    models.add("operator.is_(a, b, /)", is_identical);
    models.add("operator.truth(a, /)", truth);
    models.add("hash(obj, /)", hash::hash).takes(0, Tags::ANY - Tags::MUTABLE - Tag::Object);

    let sized = Sequence::TAGS | Mapping::TAGS | Set::TAGS | Deque::TAGS;
    models.add("len(obj, /)", len).takes(0, sized | NUMBER | Tag::None);
    // Dirty data has None and numbers in the place of containers, and a caught error should stay native.
    let refuse = |_: &Value, _: &Value| Err::<bool, _>(Failure::TypeError);
    models.add("operator.getitem(a, b, /)", refuse).takes(0, NUMBER | Tag::None).internal();
    models.add("operator.contains(a, b, /)", refuse).takes(0, NUMBER | Tag::None).internal();
}

#[inline]
fn is_ordered(a: &Value, b: &Value, accepts: fn(Ordering) -> bool) -> Outcome<bool> {
    Ok(order(a, b)?.is_some_and(accepts))
}

fn len(value: &Value) -> Outcome<i64> {
    containers::len(value).map(|len| len as i64).ok_or(Failure::TypeError)
}

fn is_identical(a: &Value, b: &Value) -> Outcome<bool> {
    if is_same(a, b) {
        return Ok(true);
    }
    match a.tag() {
        tag if tag != b.tag() => Ok(false),
        Tag::None | Tag::Bool => Ok(a.as_int() == b.as_int()),
        tag if (Tags::MUTABLE | Tag::Object).has(tag) => Ok(false),
        _ if a.object().is_some() && b.object().is_some() => Ok(false),
        // Whether equal immutable values are one object is up to CPython's caches and constants.
        _ if equal(a, b)? || a.owner().is_null() && a.bits() == b.bits() => Err(Failure::Decline),
        _ => Ok(false),
    }
}
