//! The replacement text of `re.sub`, with its escapes and its references to groups.

use smallvec::SmallVec;

use super::reader::{Reader, control_escape};
use super::{Captures, Regex};
use crate::{ALLOCATION_LIMIT, Failure, Outcome, Str, StrBuilder};

/// Parsing allocates nothing for a short template, so it is done for each call.
pub struct Template<'a>(SmallVec<[Piece<'a>; 8]>);

enum Piece<'a> {
    Text(&'a [u8]),
    Character(u32),
    Group(usize),
}

impl<'a> Template<'a> {
    /// Declines where `re` raises or warns.
    #[inline]
    pub fn parse(text: &'a [u8], regex: &Regex) -> Outcome<Template<'a>> {
        let mut pieces = SmallVec::new();
        let mut reader = Reader::new(text);
        while reader.peek().is_some() {
            pieces.push(if reader.eat("\\") {
                escape(&mut reader, regex).ok_or(Failure::Decline)?
            } else {
                Piece::Text(reader.take_while(usize::MAX, |byte| byte != b'\\'))
            });
        }
        Ok(Template(pieces))
    }

    /// Appends the replacement for one match in `subject`.
    #[inline]
    pub fn expand(&self, subject: &Str, captures: &Captures, out: &mut StrBuilder) -> Outcome<()> {
        for piece in &self.0 {
            match *piece {
                Piece::Text(text) => out.push_bytes(text),
                Piece::Character(code) => out.push_code_point(code),
                Piece::Group(group) => out.push_part(subject, captures.span(group).unwrap_or_default()),
            }
            if out.len() > ALLOCATION_LIMIT {
                return Err(Failure::Decline);
            }
        }
        Ok(())
    }
}

fn escape<'a>(reader: &mut Reader<'a>, regex: &Regex) -> Option<Piece<'a>> {
    let group = |number: u32| (number as usize <= regex.groups).then_some(Piece::Group(number as usize));
    if let Some(number) = reader.group_number() {
        group(number)
    } else if let Some(code) = reader.number(8, 3) {
        (code <= 0o377).then_some(Piece::Character(code))
    } else if reader.eat("g<") {
        let piece = match reader.number(10, 9) {
            Some(number) => group(number),
            None => regex.group_named(reader.word()).map(Piece::Group),
        };
        piece.filter(|_| reader.eat(">"))
    } else if reader.peek()?.is_ascii_alphabetic() {
        control_escape(reader.code_point()? as u8).map(|code| Piece::Character(code.into()))
    } else {
        // Two backslashes make one. Before anything else, a backslash stays.
        reader.eat("\\");
        Some(Piece::Text(b"\\"))
    }
}
