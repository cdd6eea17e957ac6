//! Methods that cut text into views, and `join`.

use std::ops::Range;

use super::{Text, builder_for, limit};
use crate::containers::{Iterable, List, ListBuilder, Sequence, Tuple};
use crate::model::{Maybe, Models};
use crate::text::{scan, search};
use crate::{Failure, Outcome, Str, Tag};

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "split(self, sep=None, maxsplit=-1)", split);
    models.add("str.split_item(self, sep, index, /)", split_item).internal();
    method_of_both!(models, "rsplit(self, sep=None, maxsplit=-1)", split_from_right);
    method_of_both!(models, "splitlines(self, keepends=False)", split_lines);
    method_of_both!(models, "partition(self, sep, /)", partition);
    method_of_both!(models, "rpartition(self, sep, /)", partition_from_right);
    method_of_both!(models, "join(self, iterable, /)", join);
}

fn split<T: Text>(text: &T, separator: Maybe<Option<&T>>, cuts: Maybe<i64>) -> Outcome<List> {
    let (bytes, mut cuts) = (text.bytes(), limit(cuts.0));
    let mut start = 0;
    let Some(separator) = separator.0.flatten() else {
        let mut parts =
            list_for(text, cuts, || if bytes.len() <= 192 { (bytes.len() / 3 + 2).min(32) } else { bytes.len() / 4 })?;
        if text.is_narrow() && cuts >= bytes.len() {
            // A `str` takes the four separators before the blank for white space too.
            let (controls, blanks) =
                (scan::between(b'\t', b'\r'), scan::between(if T::is_space(0x1C) { 0x1C } else { b' ' }, b' '));
            scan::for_each_word(
                bytes,
                move |lanes| controls(lanes) | blanks(lanes),
                |word| parts.push(text.view(word)),
            );
            return Ok(parts.finish());
        }
        loop {
            start = text.first_where(start..bytes.len(), |item| !T::is_space(item)).start;
            if start == bytes.len() {
                return Ok(parts.finish());
            }
            let rest = start..bytes.len();
            let gap = if cuts == 0 { rest.end..rest.end } else { text.first_where(rest, T::is_space) };
            parts.push(text.view(start..gap.start));
            (start, cuts) = (gap.end, cuts.saturating_sub(1));
        }
    };
    let separator = not_empty(separator)?;
    let mut parts = list_for(text, cuts, || if bytes.len() > 32 { search::count(bytes, separator) + 1 } else { 8 })?;
    let cut = |found| {
        parts.push(text.view(start..found));
        start = found + separator.len();
    };
    match *separator {
        [byte] if cuts >= bytes.len() => scan::for_each_match(bytes, scan::equal_to(byte), cut),
        _ => search::occurrences(bytes, separator).take(cuts).for_each(cut),
    }
    parts.push(text.view(start..bytes.len()));
    Ok(parts.finish())
}

/// `text.split(separator)[index]`, or `None` where that raises.
fn split_item(text: &Str, separator: &Str, index: i64) -> Option<Str> {
    let (bytes, separator) = (text.bytes(), not_empty(separator).ok()?);
    if index == -1 && separator.len() == 1 {
        return Some(text.view(search::rfind(bytes, separator).map_or(0, |found| found + 1)..bytes.len()));
    }
    if let (&[byte], ..=scan::WINDOW, 0..64) = (separator, bytes.len(), index) {
        let before = (1..index).fold(scan::marks(bytes, scan::equal_to(byte)), |cuts, _| cuts & cuts.wrapping_sub(1));
        let (start, after) = match (index, before) {
            (0, _) => (0, before),
            (_, 0) => return None,
            _ => (before.trailing_zeros() as usize + 1, before & (before - 1)),
        };
        return Some(text.view(start..bytes.len().min(after.trailing_zeros() as usize)));
    }
    let index =
        usize::try_from(if index < 0 { index + 1 + search::count(bytes, separator) as i64 } else { index }).ok()?;
    let mut cuts = search::occurrences(bytes, separator);
    let start = if index == 0 { 0 } else { cuts.nth(index - 1)? + separator.len() };
    Some(text.view(start..cuts.next().unwrap_or(bytes.len())))
}

fn split_from_right<T: Text>(text: &T, separator: Maybe<Option<&T>>, cuts: Maybe<i64>) -> Outcome<List> {
    let (mut end, mut cuts) = (text.size(), limit(cuts.0));
    let mut parts = list_for(text, cuts, || 8)?;
    if let Some(separator) = separator.0.flatten() {
        let separator = not_empty(separator)?;
        while cuts > 0
            && let Some(found) = search::rfind(&text.bytes()[..end], separator)
        {
            parts.push(text.view(found + separator.len()..end));
            (end, cuts) = (found, cuts - 1);
        }
        parts.push(text.view(0..end));
    } else {
        loop {
            end = text.end_of_last_where(0..end, |item| !T::is_space(item));
            if end == 0 {
                break;
            }
            let start = if cuts == 0 { 0 } else { text.end_of_last_where(0..end, T::is_space) };
            parts.push(text.view(start..end));
            (end, cuts) = (start, cuts.saturating_sub(1));
        }
    }
    parts.items().reverse();
    Ok(parts.finish())
}

fn split_lines<T: Text>(text: &T, keep_ends: Maybe<i64>) -> Outcome<List> {
    // Before 3.12 the flag is a C int.
    let keeps_ends = i32::try_from(keep_ends.0.unwrap_or(0)).or(Err(Failure::Decline))? != 0;
    let mut lines = list_for(text, usize::MAX, || 8)?;
    let mut start = 0;
    while start < text.size() {
        let found = text.first_where(start..text.size(), T::is_line_break);
        let next = found.end + usize::from(text.bytes()[found.start..].starts_with(b"\r\n"));
        lines.push(text.view(start..if keeps_ends { next } else { found.start }));
        start = next;
    }
    Ok(lines.finish())
}

/// A list for the parts of a text. `guess` is asked for their number only if there may be many.
#[inline]
fn list_for(text: &impl Text, cuts: usize, guess: impl FnOnce() -> usize) -> Outcome<ListBuilder> {
    if text.size().min(cuts) >= Sequence::LIMIT {
        return Err(Failure::Decline);
    }
    Ok(ListBuilder::with_capacity(if cuts < 32 { cuts + 1 } else { guess().min(1 << 16) }))
}

fn partition<T: Text>(text: &T, separator: &T) -> Outcome<Tuple> {
    let found = search::find(text.bytes(), not_empty(separator)?);
    Ok(around(text, found.map_or(text.size()..text.size(), |found| found..found + separator.size()), separator))
}

fn partition_from_right<T: Text>(text: &T, separator: &T) -> Outcome<Tuple> {
    let found = search::rfind(text.bytes(), not_empty(separator)?);
    Ok(around(text, found.map_or(0..0, |found| found..found + separator.size()), separator))
}

#[inline]
fn around<T: Text>(text: &T, middle: Range<usize>, separator: &T) -> Tuple {
    let found = separator.view(0..middle.len());
    [text.view(0..middle.start), found, text.view(middle.end..text.size())].into_iter().collect()
}

#[inline]
fn not_empty(separator: &impl Text) -> Outcome<&[u8]> {
    if separator.size() == 0 { Err(Failure::ValueError) } else { Ok(separator.bytes()) }
}

fn join<T: Text>(separator: &T, parts: Iterable) -> Outcome<T> {
    let parts = parts.items()?;
    let mut size = separator.size().saturating_mul(parts.len().saturating_sub(1));
    for part in parts.iter() {
        // Anything else may be an instance of a subclass, or have a buffer.
        let is_wrong = || matches!(part.tag(), Tag::None | Tag::Bool | Tag::Int | Tag::Float);
        let part = T::of(part).ok_or_else(|| if is_wrong() { Failure::TypeError } else { Failure::Decline })?;
        if parts.len() == 1 {
            return Ok(part.clone());
        }
        size = size.saturating_add(part.size());
    }
    let mut result = builder_for(size)?;
    for (index, part) in parts.iter().filter_map(T::of).enumerate() {
        if index > 0 {
            separator.push_to(&mut result);
        }
        part.push_to(&mut result);
    }
    Ok(T::finish(result))
}
