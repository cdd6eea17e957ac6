//! `ast.literal_eval`, for what `repr` makes of lists, tuples, dicts, strings, numbers, bools and `None`.
//!
//! Everything else declines, errors included: only Python's own parser can tell a `SyntaxError` from a `ValueError`.

use smallvec::SmallVec;

use super::json::integer;
use crate::containers::{Dict, ListBuilder};
use crate::model::Models;
use crate::{Failure, Outcome, Str, StrBuilder, Tag, Tags, Value, numeral};

/// Well below the depth at which Python's parser gives up.
const NESTING_LIMIT: u32 = 50;
const SIZE_LIMIT: usize = crate::ALLOCATION_LIMIT / 32;

pub(super) fn declare(models: &mut Models) {
    let results = Tag::None | Tags::INTEGER | Tag::Float | Tag::Str | Tag::Tuple | Tag::List | Tag::Dict;
    models.add("ast.literal_eval(node_or_string)", evaluate).returns(results);
}

fn evaluate(source: &Str) -> Outcome<Value> {
    let text = source.bytes();
    // Python cannot compile a source with a surrogate in it.
    if text.len() > SIZE_LIMIT || !source.is_ascii() && str::from_utf8(text).is_err() {
        return Err(Failure::Decline);
    }
    let mut parser = Parser { source, text, at: 0 };
    let value = parser.value(0).filter(|_| parser.token().is_none() || text[parser.at..] == *b"\n");
    value.ok_or(Failure::Decline)
}

struct Parser<'a> {
    source: &'a Str,
    text: &'a [u8],
    at: usize,
}

impl Parser<'_> {
    /// The caller looks at what follows, so `1j`, `Nonesuch` and `'a' 'b'` fail there.
    fn value(&mut self, depth: u32) -> Option<Value> {
        match self.token()? {
            quote @ (b'\'' | b'"') => self.string(quote).map(Value::from),
            b'-' | b'0'..=b'9' => self.number(),
            _ if depth >= NESTING_LIMIT => None,
            _ if self.eat("[") => {
                self.items(ListBuilder::with_capacity(6), "]", depth).map(|items| items.finish().into())
            }
            _ if self.eat("(") => self.parenthesized(depth),
            _ if self.eat("{") => self.dict(depth),
            _ if self.eat("None") => Some(Value::NONE),
            _ if self.eat("True") => Some(true.into()),
            _ if self.eat("False") => Some(false.into()),
            _ => None,
        }
    }

    fn items(&mut self, mut items: ListBuilder, close: &str, depth: u32) -> Option<ListBuilder> {
        while !self.eat(close) {
            items.push(self.value(depth + 1)?);
            if !self.eat(",") {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn parenthesized(&mut self, depth: u32) -> Option<Value> {
        let mut items = ListBuilder::with_capacity(4);
        if self.token()? != b')' {
            let first = self.value(depth + 1)?;
            if !self.eat(",") {
                return self.eat(")").then_some(first);
            }
            items.push(first);
        }
        self.items(items, ")", depth).map(|items| items.finish_tuple().into())
    }

    fn dict(&mut self, depth: u32) -> Option<Value> {
        let mut pairs = SmallVec::<[(Value, Value); 8]>::new();
        while self.token()? != b'}' {
            let key = self.value(depth + 1).filter(|_| self.eat(":"))?;
            pairs.push((key, self.value(depth + 1)?));
            if !self.eat(",") {
                break;
            }
        }
        self.eat("}").then(|| Dict::from_pairs(pairs.drain(..)))?.ok().map(Value::from)
    }

    fn number(&mut self) -> Option<Value> {
        let rest = &self.text[self.at..];
        let length =
            rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')).count();
        self.at += length;
        let text = &rest[..length];
        match text.strip_prefix(b"-").unwrap_or(text) {
            [b'0', b'0'..=b'9', ..] => None,
            digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit) => integer(text),
            _ => numeral::parse_float(text).map(Value::from),
        }
    }

    fn string(&mut self, quote: u8) -> Option<Str> {
        self.at += 1;
        let mut unescaped: Option<StrBuilder> = None;
        loop {
            let start = self.at;
            let end =
                start + self.text[start..].iter().position(|&byte| byte == quote || byte == b'\\' || byte < b' ')?;
            self.at = end + 1;
            let is_closed = self.text[end] == quote;
            if is_closed && unescaped.is_none() {
                return Some(self.source.view(start..end));
            }
            let out = unescaped.get_or_insert_with(StrBuilder::new);
            out.push_bytes(&self.text[start..end]);
            match self.text[end] {
                b'\\' => out.push_code_point(self.escape()?),
                _ => return unescaped.filter(|_| is_closed).map(StrBuilder::finish),
            }
        }
    }

    fn escape(&mut self) -> Option<u32> {
        let letter = *self.text.get(self.at)?;
        self.at += 1;
        let length = match letter {
            b'\\' | b'\'' | b'"' => return Some(letter.into()),
            b't' => return Some(b'\t'.into()),
            b'n' => return Some(b'\n'.into()),
            b'r' => return Some(b'\r'.into()),
            b'x' => 2,
            b'u' => 4,
            b'U' => 8,
            _ => return None,
        };
        let digits = self.text.get(self.at..self.at + length)?;
        self.at += length;
        let code = digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))?;
        (code <= char::MAX.into()).then_some(code)
    }

    /// Skips spaces, and gives the byte after them.
    #[inline]
    fn token(&mut self) -> Option<u8> {
        while *self.text.get(self.at)? == b' ' {
            self.at += 1;
        }
        Some(self.text[self.at])
    }

    /// Skips spaces, and passes `word` if it is next.
    #[inline(always)]
    fn eat(&mut self, word: &str) -> bool {
        let is_there = self.token().is_some() && self.text[self.at..].starts_with(word.as_bytes());
        if is_there {
            self.at += word.len();
        }
        is_there
    }
}
