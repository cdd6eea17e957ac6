//! Conversions between `str` and `bytes`, and Unicode normalization.

use super::{Text, builder_for};
use crate::model::{Maybe, Models};
use crate::{Bytes, Failure, Outcome, Str};

pub(super) fn declare(models: &mut Models) {
    models.add("str.encode(self, encoding='utf-8', errors='strict')", encode);
    models.add("bytes.decode(self, encoding='utf-8', errors='strict')", decode);
    models.add("bytes(source, encoding, errors='strict')", |text: &Str, encoding: &Str, errors: Maybe<&Str>| {
        encode(text, Maybe(Some(encoding)), errors)
    });
    models.add("str(object, encoding, errors='strict')", |data: &Bytes, encoding: &Str, errors: Maybe<&Str>| {
        decode(data, Maybe(Some(encoding)), errors)
    });
    models.add("bytes.hex(self)", hex);
    models.add("bytes.fromhex(string, /)", from_hex);
    models.add("unicodedata.normalize(form, unistr, /)", |form: &Str, text: &Str| {
        let is_normal = text.is_ascii() && matches!(form.bytes(), b"NFC" | b"NFD" | b"NFKC" | b"NFKD");
        if is_normal { Ok(text.clone()) } else { Err(Failure::Decline) }
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Utf8,
    Ascii,
    Latin1,
}

impl Encoding {
    /// Knows only names that CPython too resolves without the registry of codecs, which a program can change.
    fn named(name: Option<&Str>) -> Outcome<Encoding> {
        let Some(name) = name.filter(|name| name.bytes() != b"utf-8") else { return Ok(Encoding::Utf8) };
        let mut room = [0; 10];
        let plain = room.get_mut(..name.size()).ok_or(Failure::Decline)?;
        for (slot, &byte) in plain.iter_mut().zip(name.bytes()) {
            *slot = if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
        }
        match &*plain {
            b"utf-8" | b"utf8" => Ok(Encoding::Utf8),
            b"ascii" | b"us-ascii" => Ok(Encoding::Ascii),
            b"latin-1" | b"latin1" | b"iso-8859-1" | b"iso8859-1" => Ok(Encoding::Latin1),
            _ => Err(Failure::Decline),
        }
    }
}

/// What to do with an item that the other side cannot hold.
#[derive(Clone, Copy)]
enum Errors {
    Strict,
    Ignore,
    Replace,
}

impl Errors {
    fn named(name: Option<&Str>) -> Outcome<Errors> {
        match name.map(Str::bytes) {
            None | Some(b"strict") => Ok(Errors::Strict),
            Some(b"ignore") => Ok(Errors::Ignore),
            Some(b"replace") => Ok(Errors::Replace),
            Some(_) => Err(Failure::Decline),
        }
    }
}

fn encode(text: &Str, encoding: Maybe<&Str>, errors: Maybe<&Str>) -> Outcome<Bytes> {
    let (encoding, errors) = (Encoding::named(encoding.0)?, Errors::named(errors.0)?);
    if text.is_ascii() || encoding == Encoding::Utf8 && !has_surrogate(text.bytes()) {
        return Ok(text.to_bytes());
    }
    let mut result = builder_for(text.size())?;
    for code in text.code_points() {
        match (encoding, code, errors) {
            (Encoding::Utf8, ..0xD800 | 0xE000.., _) => result.push_code_point(code),
            (Encoding::Ascii, ..0x80, _) | (Encoding::Latin1, ..0x100, _) => result.push_byte(code as u8),
            (.., Errors::Strict) => return Err(Failure::UnicodeEncodeError),
            (.., Errors::Ignore) => {}
            (.., Errors::Replace) => result.push_byte(b'?'),
        }
    }
    Ok(result.finish_bytes())
}

fn has_surrogate(utf8: &[u8]) -> bool {
    memchr::memchr_iter(0xED, utf8).any(|offset| utf8[offset + 1] >= 0xA0)
}

fn decode(data: &Bytes, encoding: Maybe<&Str>, errors: Maybe<&Str>) -> Outcome<Str> {
    let (encoding, errors) = (Encoding::named(encoding.0)?, Errors::named(errors.0)?);
    let bytes = data.bytes();
    if let Some(text) = if encoding == Encoding::Utf8 || bytes.is_ascii() { data.to_str() } else { None } {
        return Ok(text);
    }
    let stand_in = || match errors {
        Errors::Strict => Err(Failure::UnicodeDecodeError),
        Errors::Ignore => Ok(""),
        Errors::Replace => Ok("\u{FFFD}"),
    };
    let mut result = builder_for(bytes.len().saturating_mul(3))?;
    match encoding {
        Encoding::Latin1 => bytes.iter().for_each(|&byte| result.push_code_point(byte.into())),
        Encoding::Ascii => {
            let stand_in = stand_in()?;
            for &byte in bytes {
                if byte.is_ascii() { result.push_byte(byte) } else { result.push_bytes(stand_in) }
            }
        }
        // Rust and CPython both take the longest start of a valid sequence as one error.
        Encoding::Utf8 => {
            let stand_in = stand_in()?;
            for chunk in bytes.utf8_chunks() {
                result.push_bytes(chunk.valid());
                result.push_bytes(if chunk.invalid().is_empty() { "" } else { stand_in });
            }
        }
    }
    Ok(result.finish())
}

fn hex(data: &Bytes) -> Outcome<Str> {
    let mut result = builder_for(data.size() * 2)?;
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    data.bytes().iter().for_each(|&byte| result.push_bytes([digit(byte >> 4), digit(byte & 15)]));
    Ok(result.finish())
}

fn from_hex(text: &Str) -> Outcome<Bytes> {
    let mut result = builder_for(text.size() / 2)?;
    let value = |digit: Option<&u8>| digit.and_then(|&digit| char::from(digit).to_digit(16)).ok_or(Failure::ValueError);
    let mut digits = text.bytes().iter();
    // Space may stand between pairs, but not within one.
    while let Some(first) = digits.find(|&&byte| !Bytes::is_space(byte.into())) {
        result.push_byte((value(Some(first))? << 4 | value(digits.next())?) as u8);
    }
    Ok(result.finish_bytes())
}
