//! Methods that fill text up to a width.

use super::{Text, builder_for};
use crate::model::{Maybe, Models};
use crate::text::utf8;
use crate::{Failure, Outcome, StrBuilder};

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "ljust(self, width, fillchar=' ', /)", justify_left);
    method_of_both!(models, "rjust(self, width, fillchar=' ', /)", justify_right);
    method_of_both!(models, "center(self, width, fillchar=' ', /)", center);
    method_of_both!(models, "zfill(self, width, /)", fill_with_zeros);
    method_of_both!(models, "expandtabs(self, tabsize=8)", expand_tabs);
}

fn justify_left<T: Text>(text: &T, width: i64, fill: Maybe<&T>) -> Outcome<T> {
    pad(text, 0, margin(text, width), fill.0)
}

fn justify_right<T: Text>(text: &T, width: i64, fill: Maybe<&T>) -> Outcome<T> {
    pad(text, margin(text, width), 0, fill.0)
}

fn center<T: Text>(text: &T, width: i64, fill: Maybe<&T>) -> Outcome<T> {
    let margin = margin(text, width);
    // What is left over goes to the left if the width is odd.
    let left = margin / 2 + usize::from(margin % 2 == 1 && width % 2 == 1);
    pad(text, left, margin - left, fill.0)
}

fn margin(text: &impl Text, width: i64) -> usize {
    usize::try_from(width).unwrap_or(0).saturating_sub(text.length())
}

fn pad<T: Text>(text: &T, left: usize, right: usize, fill: Option<&T>) -> Outcome<T> {
    if fill.is_some_and(|fill| fill.length() != 1) {
        return Err(Failure::TypeError);
    }
    if left + right == 0 {
        return Ok(text.clone());
    }
    let fill = fill.map_or(&b" "[..], T::bytes);
    let push_fill = |result: &mut StrBuilder, count| match *fill {
        [byte @ 0..0x80] => result.push_repeated(byte.into(), count),
        _ => (0..count).for_each(|_| result.push_bytes(fill)),
    };
    let mut result = builder_for((left + right).saturating_mul(fill.len()).saturating_add(text.size()))?;
    push_fill(&mut result, left);
    text.push_to(&mut result);
    push_fill(&mut result, right);
    Ok(T::finish(result))
}

fn fill_with_zeros<T: Text>(text: &T, width: i64) -> Outcome<T> {
    let margin = margin(text, width);
    if margin == 0 {
        return Ok(text.clone());
    }
    let sign = usize::from(matches!(text.bytes(), [b'+' | b'-', ..]));
    let mut result = builder_for(margin + text.size())?;
    text.push_part_to(0..sign, &mut result);
    result.push_repeated(b'0'.into(), margin);
    text.push_part_to(sign..text.size(), &mut result);
    Ok(T::finish(result))
}

fn expand_tabs<T: Text>(text: &T, tab_size: Maybe<i64>) -> Outcome<T> {
    let tab_size = i32::try_from(tab_size.0.unwrap_or(8)).or(Err(Failure::OverflowError))?.max(0) as usize;
    let tabs = memchr::memchr_iter(b'\t', text.bytes()).count();
    if tabs == 0 {
        return Ok(text.clone());
    }
    let mut result = builder_for(tabs.saturating_mul(tab_size).saturating_add(text.size()))?;
    let mut column = 0;
    for &byte in text.bytes() {
        match byte {
            b'\t' if tab_size == 0 => continue,
            b'\t' => result.push_repeated(b' '.into(), tab_size - column % tab_size),
            _ => result.push_byte(byte),
        }
        column = match byte {
            b'\t' | b'\n' | b'\r' => 0,
            _ => column + usize::from(text.is_narrow() || utf8::is_start(byte)),
        };
    }
    Ok(T::finish(result))
}
