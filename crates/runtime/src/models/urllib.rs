//! The parts of a URL, percent-encoding and query strings, from `urllib.parse`, in UTF-8.

use std::borrow::Cow;
use std::ffi::CStr;

use memchr::{memchr, memchr2, memchr3};

use crate::model::{Maybe, Models};
use crate::text::scan;
use crate::{Dict, Failure, List, Outcome, Str, StrBuilder, Tag, Tuple, Value, format, host};

/// The longest input, in bytes.
const LIMIT: usize = 1 << 24;

pub(super) fn declare(models: &mut Models) {
    models.add("urllib.parse.quote(string, safe='/')", |text: &Str, safe: Maybe<&Str>| {
        quote(text, safe.0.map_or(b"/", Str::bytes), Spaces::Escaped)
    });
    models.add("urllib.parse.quote_plus(string, safe='')", |text: &Str, safe: Maybe<&Str>| {
        quote(text, safe.0.map_or(b"", Str::bytes), Spaces::Plus)
    });
    models.add("urllib.parse.unquote(string)", |text: &Str| unquote(text.clone(), Spaces::Escaped));
    models.add("urllib.parse.unquote_plus(string)", |text: &Str| unquote(text.clone(), Spaces::Plus));
    models.add("urllib.parse.parse_qsl(qs, keep_blank_values=False)", parse_qsl);
    models.add("urllib.parse.parse_qs(qs, keep_blank_values=False)", parse_qs);
    models.add("urllib.parse.urlencode(query)", urlencode);
    models.add("urllib.parse.urlsplit(url)", urlsplit).returns(Tag::Object).needs_interpreter();
    models.add("urllib.parse.urlparse(url)", urlparse).returns(Tag::Object).needs_interpreter();
}

fn urlsplit(url: &Str) -> Outcome<Value> {
    record(c"SplitResult", &parts_of(url)?)
}

fn urlparse(url: &Str) -> Outcome<Value> {
    let [scheme, place, path, query, fragment] = parts_of(url)?;
    // Which schemes have parameters is a list that programs add to.
    if memchr(b';', path.bytes()).is_some() {
        return Err(Failure::Decline);
    }
    record(c"ParseResult", &[scheme, place, path, Str::literal(""), query, fragment])
}

fn record(class: &CStr, fields: &[Str]) -> Outcome<Value> {
    // SAFETY: these models run on the thread that has the GIL.
    unsafe { (host::get().url_record)(class, fields) }.ok_or(Failure::Decline)
}

/// The scheme, the network location, the path, the query and the fragment.
///
/// It declines what releases of CPython treat differently: control characters, a leading blank, a scheme that starts
/// with no letter, and a location that has brackets or is not ASCII.
fn parts_of(url: &Str) -> Outcome<[Str; 5]> {
    let bytes = url.bytes();
    let is_in_scheme = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    let colon = bytes.iter().position(|byte| !is_in_scheme(byte)).filter(|&end| end > 0 && bytes[end] == b':');
    let has_controls = bytes.chunks(scan::WINDOW).any(|window| scan::marks(window, scan::between(0, 0x1F)) != 0);
    if has_controls || bytes.starts_with(b" ") || colon.is_some() && !bytes[0].is_ascii_alphabetic() {
        return Err(Failure::Decline);
    }
    let rest = colon.map_or(0, |colon| colon + 1);
    let place = match &bytes[rest..] {
        [b'/', b'/', after @ ..] => rest + 2..rest + 2 + memchr3(b'/', b'?', b'#', after).unwrap_or(after.len()),
        _ => rest..rest,
    };
    if bytes[place.clone()].iter().any(|byte| matches!(byte, b'[' | b']' | 0x80..)) {
        return Err(Failure::Decline);
    }
    let cut = |mark, end| match memchr(mark, &bytes[place.end..end]) {
        Some(found) => (place.end + found, url.view(place.end + found + 1..end)),
        None => (end, Str::literal("")),
    };
    let (end, fragment) = cut(b'#', bytes.len());
    let (end, query) = cut(b'?', end);
    let mut scheme = StrBuilder::new();
    scheme.push_mapped(&bytes[..colon.unwrap_or(0)], |byte| byte.to_ascii_lowercase());
    Ok([scheme.finish(), url.view(place.clone()), url.view(place.end..end), query, fragment])
}

fn urlencode(fields: &Dict) -> Outcome<Str> {
    let mut out = StrBuilder::new();
    for (name, value) in fields.iter() {
        for (part, ending) in [(name, b'='), (value, b'&')] {
            // Bytes are quoted as they are, and not as they print.
            if part.tag() == Tag::Bytes || out.len() > LIMIT {
                return Err(Failure::Decline);
            }
            out.push_str(&quote(&format::build(|text| format::write_str(text, &part))?, b"", Spaces::Plus)?);
            out.push_byte(ending);
        }
    }
    let end = out.len().saturating_sub(1);
    Ok(out.finish().view(0..end))
}

/// How a space is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spaces {
    Escaped,
    Plus,
}

/// Declines text with a surrogate, which has no UTF-8.
#[inline]
fn encoded(text: &Str) -> Outcome<&[u8]> {
    let bytes = text.bytes();
    let is_fit = bytes.len() <= LIMIT && (text.is_ascii() || str::from_utf8(bytes).is_ok());
    if is_fit { Ok(bytes) } else { Err(Failure::Decline) }
}

fn quote(text: &Str, safe: &[u8], spaces: Spaces) -> Outcome<Str> {
    const UNRESERVED: u128 = set_of(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~");
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    let bytes = encoded(text)?;
    let kept = UNRESERVED | set_of(safe);
    let mut out = StrBuilder::with_capacity(bytes.len() + bytes.len() / 2);
    for &byte in bytes {
        match byte {
            b' ' if spaces == Spaces::Plus => out.push_byte(b'+'),
            ..0x80 if kept >> byte & 1 != 0 => out.push_byte(byte),
            _ => out.push_bytes([b'%', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]),
        }
    }
    Ok(out.finish())
}

/// A bit for each ASCII character among `bytes`.
const fn set_of(mut bytes: &[u8]) -> u128 {
    let mut set = 0;
    while let [byte, rest @ ..] = bytes {
        if byte.is_ascii() {
            set |= 1 << *byte;
        }
        bytes = rest;
    }
    set
}

fn unquote(text: Str, spaces: Spaces) -> Outcome<Str> {
    let space = if spaces == Spaces::Plus { b'+' } else { b'%' };
    if memchr2(b'%', space, text.bytes()).is_none() {
        return Ok(text);
    }
    let mut rest = encoded(&text)?;
    let mut out = StrBuilder::with_capacity(rest.len());
    let mut may_be_broken = false;
    while let [first, after @ ..] = rest {
        if let Some(byte) = escaped(rest) {
            may_be_broken |= !byte.is_ascii();
            out.push_byte(byte);
            rest = &rest[3..];
        } else {
            out.push_byte(if *first == b'+' && spaces == Spaces::Plus { b' ' } else { *first });
            rest = after;
        }
    }
    // Rust and Python put U+FFFD in the same places. No escape can complete a character that was not escaped.
    if may_be_broken && let Cow::Owned(mended) = String::from_utf8_lossy(out.bytes()) {
        return Ok(Str::new(mended));
    }
    Ok(out.finish())
}

/// The byte that an escape at the start of `text` stands for.
#[inline]
fn escaped(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

fn parse_qsl(query: &Str, keeps_blanks: Maybe<bool>) -> Outcome<List> {
    let pairs = List::with_capacity(4);
    for_each_field(query, keeps_blanks, |name, value| pairs.push(Tuple::from_iter([name, value]).into()))?;
    Ok(pairs)
}

fn parse_qs(query: &Str, keeps_blanks: Maybe<bool>) -> Outcome<Dict> {
    let fields = Dict::with_capacity(4);
    for_each_field(query, keeps_blanks, |name, value| match fields.get(name.value())?.as_ref().and_then(List::of) {
        Some(values) => values.push(value.into()),
        None => fields.insert(name.value(), List::from_iter([value]).into()),
    })?;
    Ok(fields)
}

fn for_each_field(
    query: &Str,
    keeps_blanks: Maybe<bool>,
    mut visit: impl FnMut(Str, Str) -> Outcome<()>,
) -> Outcome<()> {
    let mut start = 0;
    for field in encoded(query)?.split(|&byte| byte == b'&') {
        let end = start + field.len();
        let (name_end, value_start) = memchr(b'=', field).map_or((end, end), |sign| (start + sign, start + sign + 1));
        if value_start < end || keeps_blanks.0 == Some(true) && start < end {
            let part = |range| unquote(query.view(range), Spaces::Plus);
            visit(part(start..name_end)?, part(value_start..end)?)?;
        }
        start = end + 1;
    }
    Ok(())
}
