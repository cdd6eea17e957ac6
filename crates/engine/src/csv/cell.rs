//! Turns the text of a cell into a value.
//!
//! A column's type is only what its cells are tried as first. One that does not fit is never rounded, nulled or
//! dropped: it becomes what it is by itself.

use std::borrow::Cow;

use augury_runtime::numeral::{POWERS_OF_TEN, parse_float, parse_int};
use augury_runtime::{Big, Str, Tag, Value, flag};
use num_bigint::BigInt;

use super::layout::Layout;
use super::record::Span;

/// Beyond this, Python's `int` refuses text.
const MAX_DIGITS: usize = 4300;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Int,
    Float,
    Bool,
    Str,
}

#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub kind: Kind,
    /// The user named the type, so `007` is a number and `1` can be a bool.
    pub is_declared: bool,
}

impl Column {
    pub(crate) fn name(&self) -> &'static str {
        match self.kind {
            Kind::Int => "int",
            Kind::Float => "float",
            Kind::Bool => "bool",
            Kind::Str => "str",
        }
    }
}

/// How a file spells numbers and nothing.
pub(crate) struct Notation {
    pub decimal: u8,
    /// The cells that are `None`, beside the empty one.
    pub nulls: Vec<String>,
}

impl Notation {
    #[inline]
    pub(crate) fn is_null(&self, text: &[u8]) -> bool {
        text.is_empty() || self.nulls.iter().any(|null| null.as_bytes() == text)
    }
}

/// The cells of a chunk.
pub(crate) struct Cells<'a> {
    pub(super) layout: &'a Layout,
    pub(super) data: &'a [u8],
    is_ascii: bool,
}

impl<'a> Cells<'a> {
    /// # Safety
    /// The strings that are read borrow from `data`, which must outlive them and all that is made from them.
    pub(crate) unsafe fn new(layout: &'a Layout, data: &'a [u8], is_ascii: bool) -> Cells<'a> {
        Cells { layout, data, is_ascii }
    }

    /// What [`Cells::read_plain`] may take a column's cells for. With `null_values`, no cell is plain.
    pub(super) fn plain_kind(&self, column: Column) -> Option<Kind> {
        self.layout.notation.nulls.is_empty().then_some(column.kind)
    }

    /// The commonest cells, in few instructions: up to eight bytes of a number with no sign, and text with no quotes.
    #[inline(always)]
    pub(super) fn read_plain(&self, span: Span, kind: Option<Kind>) -> Option<Value> {
        let (word, length) = (u64::from_le_bytes(*self.data.get(span.start..)?.first_chunk()?), span.len());
        let is_short = (1..=8).contains(&length);
        if kind == Some(Kind::Int) && is_short && (length == 1) | (word as u8 != b'0') {
            digits(word, length).map(Value::from)
        } else if kind == Some(Kind::Float) && is_short {
            let number = short_decimal(word, length, self.layout.notation.decimal)?;
            Some(Value::immediate(Tag::Float, 0, number.to_bits()))
        } else if kind == Some(Kind::Str) && length > 0 && Some(word as u8) != self.layout.dialect.quote {
            // SAFETY: as the caller of `new` promised.
            Some(unsafe { view(&self.data[span], self.is_ascii) })
        } else {
            None
        }
    }

    /// Any cell. Short numbers, and strings that need no copy, are quick.
    #[inline(never)]
    pub(super) fn read(&self, span: Span, column: Column, may_have_escapes: bool, value: &mut Value) {
        let Layout { dialect, notation, .. } = self.layout;
        let (mut start, mut text) = (span.start, &self.data[span.clone()]);
        if let [first, inside @ .., _] = text
            && Some(*first) == dialect.quote
        {
            if may_have_escapes && inside.contains(first) {
                return self.read_any(span, column, value);
            }
            (start, text) = (start + 1, inside);
        }
        if notation.is_null(text) {
            return *value = Value::NONE;
        }
        match column.kind {
            // SAFETY: as the caller of `new` promised.
            Kind::Str => return *value = unsafe { view(text, self.is_ascii) },
            Kind::Int => {
                if let Some((is_negative, word, length)) = self.short_number(start, text)
                    && (length == 1 || word as u8 != b'0')
                    && let Some(number) = digits(word, length)
                {
                    return *value = Value::from(if is_negative { -number } else { number });
                }
            }
            Kind::Float => {
                if let Some((is_negative, word, length)) = self.short_number(start, text)
                    && let Some(number) = short_decimal(word, length, notation.decimal)
                {
                    let number = if is_negative { -number } else { number };
                    return *value = Value::immediate(Tag::Float, 0, number.to_bits());
                }
            }
            Kind::Bool => {}
        }
        self.read_any(span, column, value)
    }

    /// A cell's sign, and the one to eight bytes after it as a word, in which other bytes follow them.
    #[inline(always)]
    fn short_number(&self, start: usize, text: &[u8]) -> Option<(bool, u64, usize)> {
        let is_negative = text[0] == b'-';
        let length = text.len() - usize::from(is_negative);
        let word = self.data[start + usize::from(is_negative)..].first_chunk()?;
        (1..=8).contains(&length).then_some((is_negative, u64::from_le_bytes(*word), length))
    }

    #[inline(never)]
    fn read_any(&self, span: Span, column: Column, value: &mut Value) {
        let Layout { dialect, notation, .. } = self.layout;
        let text = dialect.unquoted(&self.data[span]);
        let typed = if notation.is_null(&text) { Some(Value::NONE) } else { typed(&text, column, notation.decimal) };
        *value = typed.unwrap_or_else(|| match text {
            // SAFETY: as the caller of `new` promised.
            Cow::Borrowed(text) => unsafe { view(text, self.is_ascii) },
            Cow::Owned(text) => Str::new(text).into(),
        });
    }
}

/// A string over `text`, which need not be looked at if it is known to be ASCII.
///
/// # Safety
/// As for [`Str::borrowed`].
#[inline(always)]
pub(crate) unsafe fn view(text: &[u8], is_ascii: bool) -> Value {
    let head = Tag::Str as u64 | flag::ASCII | (text.len() as u64) << flag::PAYLOAD_SHIFT;
    // SAFETY: as the caller promises. These are the words of a borrowed ASCII string.
    unsafe {
        if is_ascii {
            Value::from_words(head, text.as_ptr() as u64, std::ptr::null_mut())
        } else {
            Str::borrowed(text).into()
        }
    }
}

/// The number in the first `length` bytes of a word, one to eight, if they are all digits.
#[inline(always)]
fn digits(word: u64, length: usize) -> Option<i64> {
    let digits = (word ^ 0x3030_3030_3030_3030) << (64 - 8 * length);
    if (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

/// Likewise with a decimal mark. The digits and the power of ten are exact floats, so one division rounds correctly.
#[inline(always)]
fn short_decimal(word: u64, length: usize, mark: u8) -> Option<f64> {
    let difference = word ^ u64::from_ne_bytes([mark; 8]);
    let marks = difference.wrapping_sub(0x0101_0101_0101_0101) & !difference & 0x8080_8080_8080_8080;
    let whole = (marks.trailing_zeros() as usize / 8).min(length);
    if whole == 0 || (whole > 1) & (word as u8 == b'0') {
        return None;
    }
    if whole == length {
        return digits(word, length).map(|number| number as f64);
    }
    let before = (1 << (8 * whole)) - 1;
    Some(digits(word & before | word >> 8 & !before, length - 1)? as f64 / POWERS_OF_TEN[length - 1 - whole])
}

/// The value of any cell that is not null, unless that is its text.
fn typed(text: &[u8], column: Column, decimal: u8) -> Option<Value> {
    let text = text.trim_ascii();
    match (column.kind, shape(text, decimal, column.is_declared)) {
        (Kind::Str, _) | (_, Shape::Text | Shape::Code) => None,
        (_, Shape::Bool(truth)) => Some(truth.into()),
        (Kind::Bool, Shape::Int) if column.is_declared && matches!(text, b"0" | b"1") => Some((text == b"1").into()),
        (kind, Shape::Int) => match parse_int(text) {
            Some(number) if kind == Kind::Float && number as f64 as i128 == i128::from(number) => {
                parse_float(text).map(Value::from)
            }
            Some(number) => Some(number.into()),
            None if text.len() > MAX_DIGITS => None,
            None => BigInt::parse_bytes(text, 10).map(Big::normalized),
        },
        (_, Shape::NotFinite) => parse_float(text).map(Value::from),
        (_, Shape::Float) => {
            let with_point = || text.iter().map(|&byte| if byte == decimal { b'.' } else { byte }).collect::<Vec<_>>();
            let number = if decimal == b'.' { parse_float(text) } else { parse_float(&with_point()) };
            // A code such as `12e345` is no infinity.
            number.filter(|number| number.is_finite()).map(Value::from)
        }
    }
}

/// What a cell looks like by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Int,
    Float,
    /// `nan`, `inf` and their other spellings.
    NotFinite,
    Bool(bool),
    /// Digits with a leading zero.
    Code,
    Text,
}

pub(super) fn shape(text: &[u8], decimal: u8, allows_leading_zeros: bool) -> Shape {
    fn unsigned(text: &[u8]) -> &[u8] {
        if let [b'+' | b'-', rest @ ..] = text { rest } else { text }
    }
    fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let (whole, after_whole) = split_digits(unsigned(text));
    let (fraction, rest) = after_whole.strip_prefix(&[decimal]).map_or((&[][..], after_whole), split_digits);
    if whole.is_empty() && fraction.is_empty() {
        let is_any = |text: &[u8], words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        return match text {
            _ if is_any(text, &["true", "false"]) => Shape::Bool(text.len() == 4),
            _ if is_any(unsigned(text), &["nan", "inf", "infinity"]) => Shape::NotFinite,
            _ => Shape::Text,
        };
    }
    match rest {
        [] => {}
        [b'e' | b'E', exponent @ ..] if matches!(split_digits(unsigned(exponent)), ([_, ..], [])) => {}
        _ => return Shape::Text,
    }
    match whole {
        [b'0', _, ..] if !allows_leading_zeros => Shape::Code,
        _ if after_whole.is_empty() => Shape::Int,
        _ => Shape::Float,
    }
}
