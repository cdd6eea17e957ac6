//! Methods that take parts away or exchange them.

use std::ops::Range;

use super::{Text, builder_for, limit};
use crate::Outcome;
use crate::model::{Maybe, Models};
use crate::text::{scan, search, utf8};

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "strip(self, chars=None, /)", strip);
    method_of_both!(models, "lstrip(self, chars=None, /)", strip_left);
    method_of_both!(models, "rstrip(self, chars=None, /)", strip_right);
    method_of_both!(models, "removeprefix(self, prefix, /)", remove_prefix);
    method_of_both!(models, "removesuffix(self, suffix, /)", remove_suffix);
    method_of_both!(models, "replace(self, old, new, count=-1, /)", replace);
}

#[inline(always)]
fn strip<T: Text>(text: &T, chars: Maybe<Option<&T>>) -> T {
    trim::<T, true, true>(text, chars.0.flatten())
}

fn strip_left<T: Text>(text: &T, chars: Maybe<Option<&T>>) -> T {
    trim::<T, true, false>(text, chars.0.flatten())
}

fn strip_right<T: Text>(text: &T, chars: Maybe<Option<&T>>) -> T {
    trim::<T, false, true>(text, chars.0.flatten())
}

#[inline(always)]
fn trim<T: Text, const LEFT: bool, const RIGHT: bool>(text: &T, chars: Option<&T>) -> T {
    let kept = match chars {
        None => kept_range(text, LEFT, RIGHT, |item| !T::is_space(item)),
        Some(chars) if text.is_narrow() && chars.size() < 16 => {
            kept_range(text, LEFT, RIGHT, |item| scan::marks(chars.bytes(), scan::equal_to(item as u8)) == 0)
        }
        Some(chars) => kept_range(text, LEFT, RIGHT, |item| {
            if text.is_narrow() || item < 0x80 {
                !chars.bytes().contains(&(item as u8))
            } else {
                search::find(chars.bytes(), utf8::encode(item, &mut [0; 4])).is_none()
            }
        }),
    };
    text.view(kept)
}

#[inline(always)]
fn kept_range(text: &impl Text, left: bool, right: bool, is_kept: impl Fn(u32) -> bool) -> Range<usize> {
    let start = if left { text.first_where(0..text.size(), &is_kept).start } else { 0 };
    start..if right { text.end_of_last_where(start..text.size(), &is_kept) } else { text.size() }
}

fn remove_prefix<T: Text>(text: &T, prefix: &T) -> T {
    text.view(if text.bytes().starts_with(prefix.bytes()) { prefix.size() } else { 0 }..text.size())
}

fn remove_suffix<T: Text>(text: &T, suffix: &T) -> T {
    text.view(0..text.bytes().strip_suffix(suffix.bytes()).map_or(text.size(), <[u8]>::len))
}

fn replace<T: Text>(text: &T, old: &T, new: &T, count: Maybe<i64>) -> Outcome<T> {
    let (bytes, limit) = (text.bytes(), limit(count.0));
    if limit == 0 {
        return Ok(text.clone());
    }
    if old.size() == 0 {
        let borders =
            (0..=bytes.len()).filter(|&at| text.is_narrow() || bytes.get(at).is_none_or(|&byte| utf8::is_start(byte)));
        let size = new.size().saturating_mul(limit.min(text.length() + 1)).saturating_add(bytes.len());
        return splice(text, borders.take(limit), 0, new, size);
    }
    let Some(first) = search::find(bytes, old.bytes()) else {
        return Ok(text.clone());
    };
    if let (&[old], &[new], usize::MAX) = (old.bytes(), new.bytes(), limit) {
        let mut result = builder_for(bytes.len())?;
        result.push_mapped(bytes, |byte| if byte == old { new } else { byte });
        return Ok(T::finish(result));
    }

    let from = first + old.size();
    let size = match new.size().checked_sub(old.size()) {
        None | Some(0) => bytes.len() - old.size() + new.size(),
        Some(growth) => {
            let count = limit.min(1 + search::count(&bytes[from..], old.bytes()));
            growth.saturating_mul(count).saturating_add(bytes.len())
        }
    };
    let others = search::occurrences(&bytes[from..], old.bytes()).map(|offset| from + offset);
    splice(text, std::iter::once(first).chain(others).take(limit), old.size(), new, size)
}

/// Puts `new` in place of `width` bytes at each of the offsets. The result has at most `size` bytes.
#[inline]
fn splice<T: Text>(text: &T, offsets: impl Iterator<Item = usize>, width: usize, new: &T, size: usize) -> Outcome<T> {
    let mut result = builder_for(size)?;
    let mut copied = 0;
    for offset in offsets {
        text.push_part_to(copied..offset, &mut result);
        if new.size() > 0 {
            new.push_to(&mut result);
        }
        copied = offset + width;
    }
    text.push_part_to(copied..text.size(), &mut result);
    Ok(T::finish(result))
}
