//! The tokens that patterns and replacement templates share.

use crate::text::CodePoints;

/// The text that is still to be read. A copy is a bookmark.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8]) -> Reader<'a> {
        Reader(text)
    }

    pub fn peek(&self) -> Option<u8> {
        self.0.first().copied()
    }

    #[inline]
    pub fn sees(&self, prefix: &str) -> bool {
        self.0.starts_with(prefix.as_bytes())
    }

    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    pub fn code_point(&mut self) -> Option<u32> {
        let mut codes = CodePoints::new(self.0);
        let code = codes.next()?;
        self.0 = codes.rest();
        Some(code)
    }

    /// Skips one character, or a backslash and the character after it.
    pub fn skip_token(&mut self) -> Option<()> {
        self.eat("\\");
        self.code_point().map(drop)
    }

    /// The longest prefix, of at most `limit` bytes, that passes `test`.
    pub fn take_while(&mut self, limit: usize, test: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take(limit).take_while(|&&byte| test(byte)).count());
        self.0 = rest;
        taken
    }

    pub fn word(&mut self) -> &'a [u8] {
        self.take_while(usize::MAX, |byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    /// A number of one to `limit` digits. One that is too large, or longer than any sensible one, is `u32::MAX`.
    pub fn number(&mut self, radix: u32, limit: usize) -> Option<u32> {
        let digits = self.take_while(limit, |byte| char::from(byte).is_digit(radix));
        let values = digits.iter().filter_map(|&byte| char::from(byte).to_digit(radix));
        let number = values.reduce(|number, digit| number.saturating_mul(radix).saturating_add(digit))?;
        Some(if digits.len() > 100 { u32::MAX } else { number })
    }

    pub fn hexadecimal(&mut self, digits: usize) -> Option<u32> {
        let before = self.0.len();
        self.number(16, digits).filter(|_| before - self.0.len() == digits)
    }

    /// After a backslash, the number of a group. A leading zero or three octal digits make a character instead.
    pub fn group_number(&mut self) -> Option<u32> {
        match self.0 {
            [b'0', ..] | [b'1'..=b'7', b'0'..=b'7', b'0'..=b'7', ..] => None,
            _ => self.number(10, 2),
        }
    }
}

/// Whether a [`Reader::word`] is an identifier.
pub fn is_name(word: &[u8]) -> bool {
    word.first().is_some_and(|first| !first.is_ascii_digit())
}

/// The character that a backslash and `letter` stand for.
pub fn control_escape(letter: u8) -> Option<u8> {
    b"abtnvfr".iter().zip(7..).find_map(|(&known, code)| (known == letter).then_some(code))
}
