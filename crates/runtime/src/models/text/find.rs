//! Methods that look for a part within bounds.

use std::ops::Range;

use super::Text;
use crate::containers::Tuple;
use crate::model::{Maybe, Models};
use crate::text::search;
use crate::{Failure, Outcome};

type Bound = Maybe<Option<i64>>;

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "find(self, sub, start=None, end=None, /)", find);
    method_of_both!(models, "rfind(self, sub, start=None, end=None, /)", rfind);
    method_of_both!(models, "index(self, sub, start=None, end=None, /)", index);
    method_of_both!(models, "rindex(self, sub, start=None, end=None, /)", rindex);
    method_of_both!(models, "count(self, sub, start=None, end=None, /)", count);
    method_of_both!(models, "startswith(self, prefix, start=None, end=None, /)", starts_with);
    method_of_both!(models, "startswith(self, prefix, start=None, end=None, /)", starts_with_any);
    method_of_both!(models, "endswith(self, suffix, start=None, end=None, /)", ends_with);
    method_of_both!(models, "endswith(self, suffix, start=None, end=None, /)", ends_with_any);
}

fn find<T: Text>(text: &T, part: &T, start: Bound, end: Bound) -> i64 {
    index(text, part, start, end).unwrap_or(-1)
}

fn rfind<T: Text>(text: &T, part: &T, start: Bound, end: Bound) -> i64 {
    rindex(text, part, start, end).unwrap_or(-1)
}

#[inline]
fn index<T: Text>(text: &T, part: &T, start: Bound, end: Bound) -> Outcome<i64> {
    position(text, start, end, |window| search::find(window, part.bytes())).ok_or(Failure::ValueError)
}

#[inline]
fn rindex<T: Text>(text: &T, part: &T, start: Bound, end: Bound) -> Outcome<i64> {
    position(text, start, end, |window| search::rfind(window, part.bytes())).ok_or(Failure::ValueError)
}

#[inline]
fn position<T: Text>(text: &T, start: Bound, end: Bound, search: impl Fn(&[u8]) -> Option<usize>) -> Option<i64> {
    let range = window(text, start, end)?;
    Some(text.position_of(range.start + search(&text.bytes()[range])?) as i64)
}

fn count<T: Text>(text: &T, part: &T, start: Bound, end: Bound) -> i64 {
    window(text, start, end).map_or(0, |range| match part.bytes() {
        [] => text.position_of(range.end) - text.position_of(range.start) + 1,
        part => search::count(&text.bytes()[range], part),
    }) as i64
}

fn starts_with<T: Text>(text: &T, prefix: &T, start: Bound, end: Bound) -> bool {
    window(text, start, end).is_some_and(|range| has_prefix(&text.bytes()[range], prefix.bytes()))
}

fn ends_with<T: Text>(text: &T, suffix: &T, start: Bound, end: Bound) -> bool {
    window(text, start, end).is_some_and(|range| has_suffix(&text.bytes()[range], suffix.bytes()))
}

fn starts_with_any<T: Text>(text: &T, prefixes: &Tuple, start: Bound, end: Bound) -> Outcome<bool> {
    has_any::<T>(window(text, start, end).map(|range| &text.bytes()[range]), prefixes, has_prefix)
}

fn ends_with_any<T: Text>(text: &T, suffixes: &Tuple, start: Bound, end: Bound) -> Outcome<bool> {
    has_any::<T>(window(text, start, end).map(|range| &text.bytes()[range]), suffixes, has_suffix)
}

#[inline]
fn has_any<T: Text>(window: Option<&[u8]>, parts: &Tuple, has: impl Fn(&[u8], &[u8]) -> bool) -> Outcome<bool> {
    for part in parts.iter() {
        let part = T::of(&part).ok_or(Failure::Decline)?;
        if window.is_some_and(|window| has(window, part.bytes())) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One byte settles most mismatches without a call.
#[inline]
fn has_prefix(text: &[u8], prefix: &[u8]) -> bool {
    prefix.is_empty() || text.first() == prefix.first() && text.starts_with(prefix)
}

#[inline]
fn has_suffix(text: &[u8], suffix: &[u8]) -> bool {
    suffix.is_empty() || text.last() == suffix.last() && text.ends_with(suffix)
}

/// The offsets between two bounds. Unlike a slice, bounds that cross do not even hold the empty string.
#[inline]
fn window<T: Text>(text: &T, start: Bound, end: Bound) -> Option<Range<usize>> {
    let start = match start.0.flatten() {
        None => 0,
        Some(position @ ..0) => text.clamped_offset(position),
        Some(position) => text.offset_of(position)?,
    };
    let end = end.0.flatten().map_or(text.size(), |position| text.clamped_offset(position));
    (start <= end).then_some(start..end)
}
