//! The methods whose names start with `is`. To `bytes`, whatever is not ASCII belongs to no class.

use super::Text;
use crate::model::Models;
use crate::text::CodePoints;
use crate::{Bytes, Failure, Outcome, Str, unicode};

pub(super) fn declare(models: &mut Models) {
    method_of_both!(models, "isalpha(self)", is_alpha);
    method_of_both!(models, "isalnum(self)", is_alnum);
    method_of_both!(models, "isdigit(self)", is_digit);
    method_of_both!(models, "isspace(self)", is_space);
    method_of_both!(models, "islower(self)", is_lower);
    method_of_both!(models, "isupper(self)", is_upper);
    method_of_both!(models, "istitle(self)", is_title);
    models.add("str.isdecimal(self)", |text: &Str| consists_of(text, unicode::is_decimal));
    models.add("str.isnumeric(self)", |text: &Str| consists_of(text, unicode::is_numeric));
    models.add("str.isprintable(self)", |text: &Str| all(text, unicode::is_printable));
    models.add("str.isidentifier(self)", is_identifier);
    models.add("str.isascii(self)", Str::is_ascii);
    models.add("bytes.isascii(self)", |data: &Bytes| data.bytes().is_ascii());
}

fn is_alpha<T: Text>(text: &T) -> bool {
    consists_of(text, unicode::is_alpha)
}

fn is_alnum<T: Text>(text: &T) -> bool {
    consists_of(text, unicode::is_alnum)
}

fn is_digit<T: Text>(text: &T) -> bool {
    consists_of(text, unicode::is_digit)
}

fn is_space<T: Text>(text: &T) -> bool {
    consists_of(text, T::is_space)
}

fn is_lower<T: Text>(text: &T) -> bool {
    has_only_case(text, unicode::is_lower, unicode::is_upper)
}

fn is_upper<T: Text>(text: &T) -> bool {
    has_only_case(text, unicode::is_upper, unicode::is_lower)
}

#[inline]
fn has_only_case(text: &impl Text, is_wanted: impl Fn(u32) -> bool, is_opposite: impl Fn(u32) -> bool) -> bool {
    let mut is_cased = false;
    all(text, |code| {
        is_cased = is_cased || is_wanted(code);
        !is_opposite(code) && !unicode::is_title(code)
    }) && is_cased
}

fn is_title<T: Text>(text: &T) -> bool {
    let (mut is_cased, mut is_in_word) = (false, false);
    all(text, |code| {
        let (is_capital, is_small) = (unicode::is_upper(code) || unicode::is_title(code), unicode::is_lower(code));
        let fits = if is_capital { !is_in_word } else { is_in_word || !is_small };
        is_in_word = is_capital || is_small;
        is_cased |= is_in_word;
        fits
    }) && is_cased
}

/// Which other code points may be in an identifier, CPython 3.13 does not export.
fn is_identifier(text: &Str) -> Outcome<bool> {
    let fits = |&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    let may_be = !matches!(text.bytes(), [] | [b'0'..=b'9', ..]) && text.bytes().iter().all(fits);
    if may_be && !text.is_ascii() { Err(Failure::Decline) } else { Ok(may_be) }
}

#[inline]
fn consists_of(text: &impl Text, test: impl Fn(u32) -> bool) -> bool {
    text.size() > 0 && all(text, test)
}

#[inline]
fn all(text: &impl Text, mut test: impl FnMut(u32) -> bool) -> bool {
    if text.is_narrow() {
        // A NUL belongs to no class either.
        text.bytes().iter().all(|&byte| test(if byte.is_ascii() { byte.into() } else { 0 }))
    } else {
        CodePoints::new(text.bytes()).all(test)
    }
}
