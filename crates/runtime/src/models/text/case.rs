//! Methods that change case. `bytes` has case only in ASCII.

use super::{Text, builder_for};
use crate::model::Models;
use crate::text::CodePoints;
use crate::text::scan;
use crate::unicode::casing::{self, CAPITAL_SIGMA, Case, FINAL_SIGMA};
use crate::{Outcome, Str, unicode};

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "lower(self)", lower);
    method_of_both!(models, "upper(self)", upper);
    method_of_both!(models, "swapcase(self)", swap_case);
    method_of_both!(models, "capitalize(self)", capitalize);
    method_of_both!(models, "title(self)", title);
    models.add("str.casefold(self)", |text: &Str| {
        if text.is_ascii() { lower(text) } else { recase_code_points(text, |_| Case::Folded) }
    });
}

#[inline(always)]
fn lower<T: Text>(text: &T) -> Outcome<T> {
    if !text.is_narrow() {
        return recase_code_points(text, |_| Case::Lower);
    }
    if has_any(text, b'A', b'Z') { flip_case(text, b'A', b'Z') } else { Ok(text.clone()) }
}

#[inline(always)]
fn upper<T: Text>(text: &T) -> Outcome<T> {
    if !text.is_narrow() {
        return recase_code_points(text, |_| Case::Upper);
    }
    if has_any(text, b'a', b'z') { flip_case(text, b'a', b'z') } else { Ok(text.clone()) }
}

fn swap_case<T: Text>(text: &T) -> Outcome<T> {
    if text.is_narrow() {
        return recase_bytes(text, |byte| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { byte });
    }
    recase_code_points(text, |code| {
        if unicode::is_upper(code) { Some(Case::Lower) } else { unicode::is_lower(code).then_some(Case::Upper) }
    })
}

fn capitalize<T: Text>(text: &T) -> Outcome<T> {
    capitalize_words(text, |_| true, |_| true)
}

fn title<T: Text>(text: &T) -> Outcome<T> {
    capitalize_words(text, |byte| byte.is_ascii_alphabetic(), unicode::is_cased)
}

/// Puts each item in lower case that follows a part of a word, and the others in title case.
#[inline]
fn capitalize_words<T: Text>(
    text: &T,
    is_word_byte: impl Fn(u8) -> bool,
    is_word_code: impl Fn(u32) -> bool,
) -> Outcome<T> {
    let mut is_in_word = false;
    let mut follows_word = |is_part| std::mem::replace(&mut is_in_word, is_part);
    if text.is_narrow() {
        recase_bytes(text, |byte| {
            if follows_word(is_word_byte(byte)) { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() }
        })
    } else {
        recase_code_points(text, |code| if follows_word(is_word_code(code)) { Case::Lower } else { Case::Title })
    }
}

#[inline(always)]
fn has_any(text: &impl Text, low: u8, high: u8) -> bool {
    let has_some = |window| scan::marks(window, scan::between(low, high)) != 0;
    if text.size() < 16 { has_some(text.bytes()) } else { text.bytes().chunks(scan::WINDOW).any(has_some) }
}

/// Changes the case of the letters from `low` to `high`, eight at a time.
#[inline(never)]
fn flip_case<T: Text>(text: &T, low: u8, high: u8) -> Outcome<T> {
    const ONES: u64 = u64::MAX / 255;
    let mut result = builder_for(text.size().max(8))?;
    result.push_mapped_words(text.bytes(), |word| {
        let seven_bits = word & (0x7F * ONES);
        let (from_low, past_high) =
            (seven_bits + u64::from(0x80 - low) * ONES, seven_bits + u64::from(0x7F - high) * ONES);
        word ^ (from_low & !past_high & !word & (0x80 * ONES)) >> 2
    });
    Ok(T::finish(result))
}

#[inline]
fn recase_bytes<T: Text>(text: &T, change: impl FnMut(u8) -> u8) -> Outcome<T> {
    let mut result = builder_for(text.size())?;
    result.push_mapped(text.bytes(), change);
    Ok(T::finish(result))
}

/// Puts each code point in the case that `choose` names, if it names one.
fn recase_code_points<T: Text, C: Into<Option<Case>>>(text: &T, mut choose: impl FnMut(u32) -> C) -> Outcome<T> {
    let mut result = builder_for(text.size())?;
    let mut codes = CodePoints::new(text.bytes());
    while let Some(code) = codes.next() {
        let before_sigma = || &text.bytes()[..text.size() - codes.rest().len() - 'Σ'.len_utf8()];
        match choose(code).into() {
            Some(Case::Lower) if code == CAPITAL_SIGMA && casing::is_final_sigma(before_sigma(), codes.rest())? => {
                result.push_code_point(FINAL_SIGMA);
            }
            Some(case) => casing::push(&mut result, code, case)?,
            None => result.push_code_point(code),
        }
    }
    Ok(T::finish(result))
}
