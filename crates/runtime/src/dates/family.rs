//! Equality, order, hashes and truth. Every value here has a tag in [`TAGS`].

use std::cmp::Ordering;

use super::{Civil, DAY, DateTime, TAGS, Time, TimeDelta, TimeZone};
use crate::compare::Family;
use crate::hash::{combine, hash_bytes, hash_int};
use crate::{Failure, Outcome, Tag, Value};

pub(crate) const FAMILY: Family = Family {
    tags: TAGS,
    equal: |left, right| Ok(equal(left, right)),
    order: |left, right| order(left, right).map(Some),
    hash,
    truth: |value| Ok(truth(value)),
};

#[inline]
pub fn equal(left: &Value, right: &Value) -> bool {
    match (TimeZone::of(left), TimeZone::of(right)) {
        (Some(left), Some(right)) => left == right,
        _ => order(left, right) == Ok(Ordering::Equal),
    }
}

#[inline]
pub fn order(left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = match (left.tag(), right.tag()) {
        (Tag::Date, Tag::Date) | (Tag::TimeDelta, Tag::TimeDelta) => {
            Some((left.bits() as i64).cmp(&(right.bits() as i64)))
        }
        (Tag::DateTime, Tag::DateTime) => DateTime::unpack(left).order(DateTime::unpack(right)),
        (Tag::Time, Tag::Time) => Time::unpack(left).order(Time::unpack(right)),
        _ => None,
    };
    order.ok_or(Failure::TypeError)
}

/// A word that equal values share, from which native dicts make their own hash.
#[inline]
pub fn key(value: &Value) -> u64 {
    match value.tag() {
        Tag::DateTime => DateTime::unpack(value).key(),
        Tag::Time => Time::unpack(value).key(),
        _ => value.bits(),
    }
}

#[inline]
pub fn truth(value: &Value) -> bool {
    TimeDelta::of(value).is_none_or(|delta| delta.0 != 0)
}

/// CPython hashes a naive value as the bytes that it stores, and all else as a duration.
fn hash(value: &Value) -> Outcome<i64> {
    let moment = DateTime::unpack(value);
    let delta = match (value.tag(), moment.zone) {
        (Tag::TimeDelta, _) => TimeDelta(value.bits() as i64),
        (Tag::TimeZone, _) => TimeZone(value.bits() as i32).offset(),
        (Tag::DateTime, Some(_)) => TimeDelta(moment.instant() + Civil::EPOCH_ORDINAL * DAY),
        (_, Some(_)) => TimeDelta(Time::unpack(value).instant()),
        (Tag::Date, None) => return Ok(hash_bytes(&moment.civil.to_state()[..4])),
        (Tag::Time, None) => return Ok(hash_bytes(&moment.civil.to_state()[4..])),
        (_, None) => return Ok(hash_bytes(&moment.civil.to_state())),
    };
    combine([delta.days(), delta.seconds(), delta.microseconds()].into_iter().map(|part| Ok(hash_int(part))))
}
