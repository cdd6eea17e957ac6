//! `json.loads`.
//!
//! The parser is ours and not `jiter`'s, because a `str` may hold lone surrogates, as they are or escaped, which
//! `jiter` refuses, and because a failure here must mean that `json` raises `JSONDecodeError` too. It builds values as
//! it reads, and a string without escapes is a view of the input.

use num_bigint::BigInt;
use smallvec::SmallVec;

use crate::containers::nesting::DEPTH_LIMIT;
use crate::containers::{Dict, ListBuilder};
use crate::model::{Maybe, Models};
use crate::number::DIGIT_LIMIT;
use crate::{Big, Bytes, Failure, Outcome, Str, StrBuilder, Tag, Tags, Value, host, numeral};

const MALFORMED: Failure = Failure::JsonDecodeError;
/// A document may take this many times its size as values.
const SIZE_LIMIT: usize = crate::ALLOCATION_LIMIT / 16;

pub(super) fn declare(models: &mut Models) {
    let results = Tag::None | Tags::INTEGER | Tag::Float | Tag::Str | Tag::List | Tag::Dict;
    let signature = "json.loads(s, *, strict=True)";
    models.add(signature, parse).returns(results);
    models.add(signature, parse_bytes).returns(results);
    // For a missing cell, or a column of several types.
    let any = |document: &Value, strict: Maybe<bool>| match (Str::of(document), Bytes::of(document)) {
        (Some(text), _) => parse(text, strict),
        (_, Some(bytes)) => parse_bytes(bytes, strict),
        _ => Err(Failure::TypeError),
    };
    models.add(signature, any).takes(0, Tags::ANY - Tag::Object).returns(results);
}

fn parse(source: &Str, strict: Maybe<bool>) -> Outcome<Value> {
    if source.bytes().len() > SIZE_LIMIT {
        return Err(Failure::Decline);
    }
    let mut parser = Parser { source, text: source.bytes(), at: 0, is_strict: strict.0.unwrap_or(true) };
    let value = parser.value(0)?;
    if parser.token().is_some() { Err(MALFORMED) } else { Ok(value) }
}

/// Covers plain UTF-8. `json` takes a zero byte near the start, or a byte order mark, as the sign of another encoding.
fn parse_bytes(bytes: &Bytes, strict: Maybe<bool>) -> Outcome<Value> {
    match str::from_utf8(bytes.bytes()) {
        Ok(text) if !text.starts_with('\u{FEFF}') && !text.bytes().take(4).any(|byte| byte == 0) => {
            parse(&Str::new(text), strict)
        }
        _ => Err(Failure::Decline),
    }
}

struct Parser<'a> {
    source: &'a Str,
    text: &'a [u8],
    at: usize,
    /// Whether a control character in a string must be escaped.
    is_strict: bool,
}

impl Parser<'_> {
    fn value(&mut self, depth: u32) -> Outcome<Value> {
        match self.token().ok_or(MALFORMED)? {
            b'"' => self.string(),
            b'[' | b'{' if depth >= DEPTH_LIMIT => Err(Failure::Decline),
            b'[' => self.array(depth + 1),
            b'{' => self.object(depth + 1),
            b'n' if self.eat(b"null") => Ok(Value::NONE),
            b't' if self.eat(b"true") => Ok(true.into()),
            b'f' if self.eat(b"false") => Ok(false.into()),
            b'N' if self.eat(b"NaN") => Ok((host::get().json_nan)()),
            b'I' if self.eat(b"Infinity") => Ok(f64::INFINITY.into()),
            b'-' if self.eat(b"-Infinity") => Ok(f64::NEG_INFINITY.into()),
            _ => self.number(),
        }
    }

    fn array(&mut self, depth: u32) -> Outcome<Value> {
        let mut has_more = self.open(b']');
        let mut items = ListBuilder::with_capacity(if has_more { 6 } else { 0 });
        while has_more {
            items.push(self.value(depth)?);
            has_more = self.separator(b']')?;
        }
        Ok(items.finish().into())
    }

    /// The pairs are gathered first, so that the dict is made once, in its final size.
    fn object(&mut self, depth: u32) -> Outcome<Value> {
        let mut pairs = SmallVec::<[(Value, Value); 16]>::new();
        let mut has_more = self.open(b'}');
        while has_more {
            if self.token() != Some(b'"') {
                return Err(MALFORMED);
            }
            let key = self.string()?;
            if self.token() != Some(b':') {
                return Err(MALFORMED);
            }
            self.at += 1;
            pairs.push((key, self.value(depth)?));
            has_more = self.separator(b'}')?;
        }
        Dict::from_pairs(pairs.drain(..)).map(Value::from)
    }

    /// Passes an opening bracket, and tells whether an item follows. If none does, it passes `close` too.
    #[inline]
    fn open(&mut self, close: u8) -> bool {
        self.at += 1;
        let is_empty = self.token() == Some(close);
        self.at += usize::from(is_empty);
        !is_empty
    }

    /// Passes a comma or `close`, and tells whether it was a comma.
    #[inline]
    fn separator(&mut self, close: u8) -> Outcome<bool> {
        let byte = self.token().filter(|&byte| byte == b',' || byte == close).ok_or(MALFORMED)?;
        self.at += 1;
        Ok(byte == b',')
    }

    #[inline]
    fn string(&mut self) -> Outcome<Value> {
        let start = self.at + 1;
        let end = start + plain_length(&self.text[start..]);
        self.at = end;
        if self.eat(b"\"") { Ok(self.source.view(start..end).into()) } else { self.escaped_string(start) }
    }

    /// Goes on with a string that is plain from `start` up to the position.
    fn escaped_string(&mut self, mut start: usize) -> Outcome<Value> {
        let mut out = StrBuilder::with_capacity(self.at - start + 32);
        loop {
            out.push_bytes(&self.text[start..self.at]);
            if self.eat(b"\"") {
                return Ok(out.finish().into());
            }
            out.push_code_point(self.escape().or_else(|| self.bare_control()).ok_or(MALFORMED)?);
            start = self.at;
            self.at += plain_length(&self.text[start..]);
        }
    }

    fn bare_control(&mut self) -> Option<u32> {
        let byte = *self.text.get(self.at).filter(|&&byte| byte < 0x20 && !self.is_strict)?;
        self.at += 1;
        Some(byte.into())
    }

    fn escape(&mut self) -> Option<u32> {
        let [b'\\', letter, ..] = self.text[self.at..] else { return None };
        let byte = match letter {
            b'"' | b'\\' | b'/' => letter,
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'f' => 12,
            b'r' => b'\r',
            _ => return self.unicode_escape(),
        };
        self.at += 2;
        Some(byte.into())
    }

    /// Two escaped surrogates that form a pair make one character. Any other surrogate stays as it is.
    fn unicode_escape(&mut self) -> Option<u32> {
        let first = self.code_unit()?;
        self.at += 6;
        if let (0xD800..0xDC00, Some(second @ 0xDC00..0xE000)) = (first, self.code_unit()) {
            self.at += 6;
            return Some(0x1_0000 + ((first & 0x3FF) << 10 | second & 0x3FF));
        }
        Some(first)
    }

    fn code_unit(&self) -> Option<u32> {
        let digits = self.text[self.at..].strip_prefix(b"\\u")?.get(..4)?;
        digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))
    }

    fn number(&mut self) -> Outcome<Value> {
        let start = self.at;
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        let whole_end = self.at;
        // `json` reads `1.` as an int and then fails on the point, but only after it has converted the int.
        if whole_end - start > DIGIT_LIMIT {
            return Err(Failure::Decline);
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"e") || self.eat(b"E") {
            let _has_sign = self.eat(b"+") || self.eat(b"-");
            self.digits()?;
        }
        let text = &self.text[start..self.at];
        let number = if self.at == whole_end { integer(text) } else { numeral::parse_float(text).map(Value::from) };
        number.ok_or(Failure::Decline)
    }

    #[inline]
    fn digits(&mut self) -> Outcome<()> {
        let count = self.text[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(MALFORMED) } else { Ok(()) }
    }

    /// Skips white space, and gives the byte after it.
    #[inline]
    fn token(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let is_there = self.text[self.at..].first_chunk() == Some(word);
        if is_there {
            self.at += N;
        }
        is_there
    }
}

/// The int that a sign and decimal digits stand for.
#[inline]
pub(in crate::models) fn integer(text: &[u8]) -> Option<Value> {
    let big = || Some(text).filter(|text| text.len() <= DIGIT_LIMIT).and_then(|text| BigInt::parse_bytes(text, 10));
    numeral::parse_int(text).map(Value::from).or_else(|| big().map(Big::normalized))
}

/// How many bytes precede the first quote, backslash or control character.
#[inline]
pub(super) fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // Sets the top bit of the first byte below `limit`. The borrow may set later ones too, but no earlier one.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & ONES << 7;
    let (words, rest) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let stops = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1);
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}
