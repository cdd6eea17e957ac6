//! `int(text, base)` and `float(text)` in full. [`crate::numeral`] reads the plain cases.

use std::borrow::Cow;

use num_bigint::{BigInt, Sign};

use super::DIGIT_LIMIT;
use crate::numeral::{parse_float, parse_int, split_sign};
use crate::{Big, Bytes, Failure, Outcome, Str, Value, unicode};

/// `int(text, base)` of a str or a bytes.
#[inline]
pub fn int(text: &Value, base: i64) -> Outcome<Value> {
    let text = ascii(text)?;
    match (base == 10).then(|| parse_int(trimmed(&text))).flatten() {
        Some(number) => Ok(number.into()),
        None => decorated_int(trimmed(&text), base).ok_or(Failure::ValueError),
    }
}

/// `float(text)` of a str or a bytes.
#[inline]
pub fn float(text: &Value) -> Outcome<f64> {
    let text = ascii(text)?;
    parse_float(&without_underscores(trimmed(&text), 10).ok_or(Failure::ValueError)?).ok_or(Failure::ValueError)
}

fn decorated_int(text: &[u8], base: i64) -> Option<Value> {
    let (is_negative, unsigned) = split_sign(text);
    let prefix = match unsigned {
        [b'0', b'b' | b'B', ..] => Some(2),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'x' | b'X', ..] => Some(16),
        _ => None,
    };
    let (radix, digits) = match prefix {
        Some(radix) if base == 0 || base == radix => {
            (radix, unsigned[2..].strip_prefix(b"_").unwrap_or(&unsigned[2..]))
        }
        // A leading zero once meant octal, so where the base is to be guessed only zero itself may have one.
        _ if base == 0 && unsigned.starts_with(b"0") && unsigned.iter().any(|byte| !b"0_".contains(byte)) => {
            return None;
        }
        _ if base == 0 => (10, unsigned),
        _ => (base, unsigned),
    };
    let radix = (2..=36).contains(&radix).then_some(radix as u32)?;
    let digits = without_underscores(digits, radix)?;
    if digits.is_empty() || !digits.iter().all(|&byte| char::from(byte).is_digit(radix)) {
        return None;
    }
    let digits = std::str::from_utf8(&digits).ok()?;
    if let Ok(size) = i128::from_str_radix(digits, radix) {
        return Some(Big::from_i128(if is_negative { -size } else { size }));
    }
    let size = num_traits::Num::from_str_radix(digits, radix).ok()?;
    Some(Big::normalized(BigInt::from_biguint(if is_negative { Sign::Minus } else { Sign::Plus }, size)))
}

/// The text, with the digits and spaces of other scripts replaced by ASCII's.
#[inline]
fn ascii(text: &Value) -> Outcome<Cow<'_, [u8]>> {
    match (Str::of(text), Bytes::of(text)) {
        _ if text.payload() > DIGIT_LIMIT as u64 => Err(Failure::Decline),
        (Some(text), _) if text.is_ascii() => Ok(text.bytes().into()),
        (Some(text), _) => transliterated(text).map(Cow::Owned).ok_or(Failure::ValueError),
        (_, Some(bytes)) => Ok(bytes.bytes().into()),
        _ => Err(Failure::Decline),
    }
}

#[cold]
fn transliterated(text: &Str) -> Option<Vec<u8>> {
    let replacement = |code| match code {
        0..0x80 => Some(code as u8),
        _ if unicode::is_space(code) => Some(b' '),
        _ => unicode::decimal_value(code).map(|digit| b'0' + digit),
    };
    text.code_points().map(replacement).collect()
}

#[inline]
fn trimmed(mut text: &[u8]) -> &[u8] {
    while let [b'\t'..=b'\r' | b' ', rest @ ..] | [rest @ .., b'\t'..=b'\r' | b' '] = text {
        text = rest;
    }
    text
}

/// `None` unless each underscore stands between two digits.
#[inline]
fn without_underscores(text: &[u8], radix: u32) -> Option<Cow<'_, [u8]>> {
    if !text.contains(&b'_') {
        return Some(text.into());
    }
    let is_digit = |index: usize| text.get(index).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let is_in_place = |index: usize| text[index] != b'_' || is_digit(index.wrapping_sub(1)) && is_digit(index + 1);
    (0..text.len()).all(is_in_place).then(|| text.iter().copied().filter(|&byte| byte != b'_').collect())
}
