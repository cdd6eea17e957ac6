//! The format specification: `[[fill]align][sign][z][#][0][width][grouping][.precision][type]`.

use crate::text::{CodePoints, utf8};
use crate::{Failure, Outcome, StrBuilder};

/// The largest width or precision that is modelled.
pub const WIDTH_LIMIT: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
    Center,
    /// The padding goes between the sign and the digits.
    AfterSign,
}

/// A parsed specification. A `%` conversion is expressed as one too.
#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub fill: Option<u32>,
    pub align: Option<Align>,
    /// `+`, `-` or a space.
    pub sign: Option<u8>,
    /// `z`: a float that rounds to zero loses its minus.
    pub drops_negative_zero: bool,
    /// `#`.
    pub is_alternate: bool,
    /// `0`.
    pub pads_with_zeros: bool,
    pub width: usize,
    /// `,` or `_`.
    pub separator: Option<u8>,
    pub precision: Option<usize>,
    /// The presentation type, such as `f`.
    pub kind: Option<u8>,
}

impl Spec {
    /// Declines what is malformed.
    #[inline]
    pub fn parse(text: &[u8]) -> Outcome<Spec> {
        let mut spec = Spec::default();
        let mut scanner = Scanner(text);
        let mut characters = CodePoints::new(text);
        let first = characters.next();
        if let [b'<' | b'>' | b'^' | b'=', ..] = characters.rest() {
            (spec.fill, scanner.0) = (first, characters.rest());
        }
        spec.align = scanner.one_of(b"<>^=").map(|symbol| match symbol {
            b'<' => Align::Left,
            b'>' => Align::Right,
            b'^' => Align::Center,
            _ => Align::AfterSign,
        });
        spec.sign = scanner.one_of(b"+- ");
        spec.drops_negative_zero = scanner.skips(b'z');
        spec.is_alternate = scanner.skips(b'#');
        spec.pads_with_zeros = spec.fill.is_none() && scanner.skips(b'0');
        spec.width = scanner.number()?.unwrap_or(0);
        spec.separator = scanner.one_of(b",_");
        if scanner.skips(b'.') {
            spec.precision = Some(scanner.number()?.ok_or(Failure::Decline)?);
        }
        spec.kind = scanner.one_of(b"fdsxXbcoeEFgG%");
        if scanner.0.is_empty() { Ok(spec) } else { Err(Failure::Decline) }
    }

    #[inline]
    pub fn fill(&self) -> u32 {
        self.fill.unwrap_or(if self.pads_with_zeros { b'0' } else { b' ' }.into())
    }

    /// How much padding goes before and after `length` characters.
    #[inline]
    pub fn padding(&self, length: usize, align: Align) -> (usize, usize) {
        let room = self.width.saturating_sub(length);
        match align {
            Align::Left => (0, room),
            Align::Center => (room / 2, room - room / 2),
            Align::Right | Align::AfterSign => (room, 0),
        }
    }

    /// Writes a string, cut to the precision and padded to the width.
    pub fn write_text(&self, out: &mut StrBuilder, mut text: &[u8]) {
        if let Some(precision) = self.precision {
            let mut characters = CodePoints::new(text);
            characters.by_ref().take(precision).for_each(drop);
            text = &text[..text.len() - characters.rest().len()];
        }
        let (before, after) = self.padding(utf8::count(text), self.align.unwrap_or(Align::Left));
        out.push_repeated(self.fill(), before);
        out.push_bytes(text);
        out.push_repeated(self.fill(), after);
    }
}

/// The unread part of a specification or a template.
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn one_of<const COUNT: usize>(&mut self, choices: &[u8; COUNT]) -> Option<u8> {
        let first = *self.0.first()?;
        if choices.contains(&first) { self.byte() } else { None }
    }

    #[inline]
    pub fn skips(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.byte().is_some()
    }

    /// Reads up to the first byte that `stops`, or to the end.
    #[inline]
    pub fn until(&mut self, mut stops: impl FnMut(u8) -> bool) -> &'a [u8] {
        let length = self.0.iter().position(|&byte| stops(byte)).unwrap_or(self.0.len());
        let read;
        (read, self.0) = self.0.split_at(length);
        read
    }

    /// Reads digits, if there are any. It declines above [`WIDTH_LIMIT`].
    #[inline]
    pub fn number(&mut self) -> Outcome<Option<usize>> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            let longer = number.unwrap_or(0) * 10 + usize::from(digit - b'0');
            if longer > WIDTH_LIMIT {
                return Err(Failure::Decline);
            }
            (number, self.0) = (Some(longer), rest);
        }
        Ok(number)
    }
}
