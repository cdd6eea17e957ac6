//! Identity, equality, order and truth of any values. Whatever could run Python declines.

use std::cell::Cell;
use std::cmp::Ordering;

use num_bigint::BigInt;
use num_traits::FromPrimitive;

use crate::containers::nesting::DEPTH_LIMIT;
use crate::number::{NUMBER, NUMPY, numpy};
use crate::{Big, Bytes, Deque, Failure, Mapping, Outcome, Sequence, Set, Str, Tag, Tags, Value};

/// How the types of one library compare, as items of containers and wherever no model of their own applies.
pub struct Family {
    /// `equal` and `order` are asked when both operands have these tags, unless both are built in.
    pub tags: Tags,
    pub equal: fn(&Value, &Value) -> Outcome<bool>,
    /// `None` where neither is less, nor are they equal.
    pub order: fn(&Value, &Value) -> Outcome<Option<Ordering>>,
    /// CPython's hash.
    pub hash: fn(&Value) -> Outcome<i64>,
    pub truth: fn(&Value) -> Outcome<bool>,
}

const FAMILIES: &[Family] = &[crate::dates::FAMILY];

pub(crate) fn family(tags: Tags) -> Outcome<&'static Family> {
    FAMILIES.iter().find(|family| tags.is_within(family.tags)).ok_or(Failure::Decline)
}

/// The types that answer a comparison with a value of any other type, and not always with a `bool`.
pub const MEDDLERS: Tags = Tags::of(&[Tag::Object, Tag::Float64, Tag::Int64, Tag::NumpyBool]);

const BUILT_IN: Tags =
    NUMBER.union(Tags::MUTABLE).union(Tags::of(&[Tag::None, Tag::Str, Tag::Bytes, Tag::Tuple, Tag::FrozenSet]));

/// Whether both are known to be one object. Equal immutable values may be one without it.
#[inline]
pub fn is_same(left: &Value, right: &Value) -> bool {
    let identity = |value: &Value| value.stand_in().or_else(|| value.header().map(|_| value.owner().cast()));
    identity(left).is_some_and(|object| Some(object) == identity(right))
}

/// `left == right`
#[inline]
pub fn equal(left: &Value, right: &Value) -> Outcome<bool> {
    equal_scalars(left, right).map_or_else(|| equal_at(left, right, 0), Ok)
}

/// `left is right or left == right`, which is how containers compare their items.
#[inline]
pub fn same_or_equal(left: &Value, right: &Value) -> Outcome<bool> {
    same_or_equal_at(left, right, 0)
}

// Without optimization, inlining would make the frames of this recursion too large for a small stack.
#[cfg_attr(not(debug_assertions), inline(always))]
fn same_or_equal_at(left: &Value, right: &Value, depth: u32) -> Outcome<bool> {
    match equal_scalars(left, right) {
        Some(answer) => Ok(answer),
        None if is_same(left, right) => Ok(true),
        None => equal_at(left, right, depth),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn equal_scalars(left: &Value, right: &Value) -> Option<bool> {
    if let (Some(left), Some(right)) = (Str::of(left), Str::of(right)) {
        return Some(crate::text::scan::are_equal(left.bytes(), right.bytes()));
    }
    Some(left.as_int()? == right.as_int()?)
}

fn equal_at(left: &Value, right: &Value, depth: u32) -> Outcome<bool> {
    let tags = left.tag() | right.tag();
    if depth > DEPTH_LIMIT {
        return Err(Failure::Decline);
    }
    if tags.is_within(NUMBER) {
        return Ok(order_numbers(left, right) == Some(Ordering::Equal));
    }
    if let Some((left, right)) = of_one_kind(left, right) {
        let is_as_long = left.len() == right.len();
        // Tuples compare their items even if their lengths differ, and that might run Python.
        if !is_as_long && tags.has(Tag::List) {
            return Ok(false);
        }
        return Ok(first_difference(left, right, depth)?.is_none() && is_as_long);
    }
    if tags.overlaps(NUMPY) {
        return Ok(numpy::compare(left, right)? == Some(Ordering::Equal));
    }
    if let (Some(left), Some(right)) = (Mapping::of(left), Mapping::of(right)) {
        return if tags == Tag::Counter.into() {
            equal_counters(left, right)
        } else {
            equal_mappings(left, right, depth)
        };
    }
    if let (Some(left), Some(right)) = (Set::of(left), Set::of(right)) {
        return equal_sets(left, right);
    }
    if let (Some(left), Some(right)) = (Deque::of(left), Deque::of(right)) {
        let listed = |deque: &Deque| Value::from(crate::Tuple::from_iter(deque.items()));
        return equal_at(&listed(left), &listed(right), depth);
    }
    if let (Some(left), Some(right)) = (Bytes::of(left), Bytes::of(right)) {
        return Ok(left.bytes() == right.bytes());
    }
    // Under `python -b`, comparing bytes with a string or an int warns.
    if tags.has(Tag::Bytes) && tags.overlaps(Tags::INTEGER | Tag::Str) {
        return Err(Failure::Decline);
    }
    if tags == Tag::None.into() {
        return Ok(true);
    }
    if tags.single().is_none() && tags.overlaps(BUILT_IN) && !tags.overlaps(MEDDLERS) {
        return Ok(false);
    }
    (family(tags)?.equal)(left, right)
}

/// A search in a table starts its comparisons from no depth, so the sets that are being compared are counted apart.
fn equal_sets(left: &Set, right: &Set) -> Outcome<bool> {
    const MOST_OPEN: u32 = 10;
    thread_local!(static OPEN: Cell<u32> = const { Cell::new(0) });
    let open = OPEN.get();
    if open == MOST_OPEN {
        return Err(Failure::Decline);
    }
    OPEN.set(open + 1);
    let is_equal = if left.len() == right.len() { left.is_subset(right) } else { Ok(false) };
    OPEN.set(open);
    is_equal
}

fn equal_mappings(left: &Mapping, right: &Mapping, depth: u32) -> Outcome<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    for (key, value) in left.iter() {
        if !right.get(&key)?.map_or(Ok(false), |other| same_or_equal_at(&value, &other, depth + 1))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A missing count is zero, and counts are not compared by identity.
fn equal_counters(left: &Mapping, right: &Mapping) -> Outcome<bool> {
    for (one, other) in [(left, right), (right, left)] {
        for (key, count) in one.iter() {
            let other_count = other.get(&key)?.unwrap_or(0.into());
            if !(count.tag() | other_count.tag()).is_within(NUMBER) {
                return Err(Failure::Decline);
            }
            if !equal(&count, &other_count)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

#[inline]
fn of_one_kind<'a>(left: &'a Value, right: &'a Value) -> Option<(&'a Sequence, &'a Sequence)> {
    Sequence::of(left).zip(Sequence::of(right)).filter(|_| left.tag() == right.tag())
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn first_difference(left: &Sequence, right: &Sequence, depth: u32) -> Outcome<Option<(Value, Value)>> {
    if let (Some(left), Some(right)) = (left.in_place(), right.in_place()) {
        for (left, right) in left.iter().zip(right) {
            if !same_or_equal_at(left, right, depth + 1)? {
                return Ok(Some((left.clone(), right.clone())));
            }
        }
        return Ok(None);
    }
    for (left, right) in left.iter().zip(right.iter()) {
        if !same_or_equal_at(&left, &right, depth + 1)? {
            return Ok(Some((left, right)));
        }
    }
    Ok(None)
}

/// What `<`, `<=`, `>` and `>=` go by. `None` where all four are false, as for a NaN.
#[inline]
pub fn order(left: &Value, right: &Value) -> Outcome<Option<Ordering>> {
    order_at(left, right, 0)
}

/// `bool(left < right)`. Since only the truth of the answer counts, it may be NumPy's.
#[inline]
pub fn less(left: &Value, right: &Value) -> Outcome<bool> {
    let order = match order_scalars(left, right) {
        Some(order) => Some(order),
        None if (left.tag() | right.tag()).overlaps(NUMPY) => numpy::compare(left, right)?,
        None => order_others(left, right, 0)?,
    };
    Ok(order == Some(Ordering::Less))
}

#[inline]
fn order_at(left: &Value, right: &Value, depth: u32) -> Outcome<Option<Ordering>> {
    order_scalars(left, right).map_or_else(|| order_others(left, right, depth), |order| Ok(Some(order)))
}

#[inline]
fn order_scalars(left: &Value, right: &Value) -> Option<Ordering> {
    match left.tag() {
        // The order of UTF-8 is that of its code points.
        Tag::Str => Some(Str::of(left)?.bytes().cmp(Str::of(right)?.bytes())),
        Tag::Float => left.as_float()?.partial_cmp(&right.as_float()?),
        _ => Some(left.as_int()?.cmp(&right.as_int()?)),
    }
}

fn order_others(left: &Value, right: &Value, depth: u32) -> Outcome<Option<Ordering>> {
    let tags = left.tag() | right.tag();
    if depth > DEPTH_LIMIT {
        return Err(Failure::Decline);
    }
    if let Some((left, right)) = of_one_kind(left, right) {
        return order_sequences(left, right, depth);
    }
    if tags.is_within(NUMBER) {
        return Ok(order_numbers(left, right));
    }
    if let (Some(left), Some(right)) = (Bytes::of(left), Bytes::of(right)) {
        return Ok(Some(left.bytes().cmp(right.bytes())));
    }
    if let (Some(left), Some(right)) = (Set::of(left), Set::of(right)) {
        let is_nested = if left.len() <= right.len() { left.is_subset(right) } else { right.is_subset(left) };
        return Ok(is_nested?.then(|| left.len().cmp(&right.len())));
    }
    if tags.is_within(BUILT_IN - Tag::Counter - Tag::Deque) {
        return Err(Failure::TypeError);
    }
    (family(tags)?.order)(left, right)
}

fn order_sequences(left: &Sequence, right: &Sequence, depth: u32) -> Outcome<Option<Ordering>> {
    // Sorts and heaps mostly compare native tuples of scalars, which need just one look at each pair.
    let mut pairs = left.native_items().iter().zip(right.native_items());
    let decisive = pairs
        .find_map(|(left, right)| Some(order_scalars(left, right)).filter(|&order| order != Some(Ordering::Equal)));
    if let Some(Some(order)) = decisive {
        return Ok(Some(order));
    }
    match first_difference(left, right, depth)? {
        Some((left, right)) => order_at(&left, &right, depth + 1),
        None => Ok(Some(left.len().cmp(&right.len()))),
    }
}

/// Compares exactly: an int is never rounded to a float.
fn order_numbers(left: &Value, right: &Value) -> Option<Ordering> {
    match (left.as_float(), right.as_float()) {
        (Some(left), Some(right)) => left.partial_cmp(&right),
        (None, Some(right)) => order_int_and_float(left, right),
        (Some(left), None) => order_int_and_float(right, left).map(Ordering::reverse),
        (None, None) => Some(match (Big::of(left), Big::of(right)) {
            (Some(left), Some(right)) => left.number().cmp(right.number()),
            (Some(left), None) => left.number().cmp(&BigInt::ZERO),
            (None, Some(right)) => BigInt::ZERO.cmp(right.number()),
            (None, None) => left.as_int().cmp(&right.as_int()),
        }),
    }
}

fn order_int_and_float(int: &Value, float: f64) -> Option<Ordering> {
    if !float.is_finite() {
        return 0.0.partial_cmp(&float);
    }
    let whole = match Big::of(int) {
        Some(big) => big.number().cmp(&BigInt::from_f64(float)?),
        None => match int.as_int()? {
            small if small.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => return (small as f64).partial_cmp(&float),
            large => i128::from(large).cmp(&(float as i128)),
        },
    };
    // An int of this size equals only the whole part of a float that has no other.
    Some(whole)
}

/// `bool(value)`
#[inline]
pub fn truth(value: &Value) -> Outcome<bool> {
    match value.tag() {
        Tag::None => Ok(false),
        Tag::Bool | Tag::Int | Tag::NumpyBool | Tag::Int64 => Ok(value.bits() != 0),
        Tag::Float | Tag::Float64 => Ok(f64::from_bits(value.bits()) != 0.0),
        Tag::Str | Tag::Bytes => Ok(value.payload() != 0),
        Tag::Big | Tag::Pattern | Tag::Match | Tag::Digest => Ok(true),
        tag => crate::containers::len(value).map_or_else(|| (family(tag.into())?.truth)(value), |len| Ok(len > 0)),
    }
}
