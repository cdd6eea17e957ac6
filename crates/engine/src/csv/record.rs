//! Splits one record into cells, a byte at a time. This is the definition; `index` is a faster way to the same answer.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

use crate::lines;

#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Spaces at the start of a cell are not part of it.
    pub skips_spaces: bool,
    pub max_row_size: usize,
}

/// Where a cell is, with its quotes.
pub(crate) type Span = Range<usize>;

pub(crate) enum Split {
    /// The record is whole, and the next starts at `end`.
    Whole {
        end: usize,
    },
    Broken(Fault),
    /// The data ends inside quotes, and there is more.
    Unfinished,
}

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    TextAfterQuote,
    UnclosedQuote,
    TooLong,
    CellCount(usize),
}

impl Dialect {
    /// Puts the cells of the record at `start` into `spans`. `data` ends with a line, and `is_all` if the file does.
    pub(crate) fn split(&self, data: &[u8], start: usize, is_all: bool, spans: &mut Vec<Span>) -> Split {
        spans.clear();
        let allowed = &data[..data.len().min(start.saturating_add(self.max_row_size).saturating_add(1))];
        let is_border = |byte: u8| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        let mut position = start;
        loop {
            while self.skips_spaces && allowed.get(position) == Some(&b' ') {
                position += 1;
            }
            let cell_start = position;
            if let Some(quote) = self.quote.filter(|quote| allowed.get(position) == Some(quote)) {
                // A doubled quote closes the quotes and opens them again.
                while allowed.get(position) == Some(&quote) {
                    match memchr(quote, &allowed[position + 1..]) {
                        Some(offset) => position += offset + 2,
                        None if allowed.len() - start > self.max_row_size => return Split::Broken(Fault::TooLong),
                        None if is_all => return Split::Broken(Fault::UnclosedQuote),
                        None => return Split::Unfinished,
                    }
                }
                if allowed.get(position).is_some_and(|&byte| !is_border(byte)) {
                    return Split::Broken(Fault::TextAfterQuote);
                }
            } else {
                let rest = &allowed[position..];
                position += rest.iter().position(|&byte| is_border(byte)).unwrap_or(rest.len());
            }
            if position - start > self.max_row_size {
                return Split::Broken(Fault::TooLong);
            }
            spans.push(cell_start..position);
            if allowed.get(position) != Some(&self.delimiter) {
                return Split::Whole { end: lines::after(data, position) };
            }
            position += 1;
        }
    }

    /// The text of a cell that `split` found.
    #[inline]
    pub(crate) fn unquoted<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let [quote, inside @ .., _] = cell else { return cell.into() };
        if Some(*quote) != self.quote {
            return cell.into();
        }
        if memchr(*quote, inside).is_none() {
            return inside.into();
        }
        let (mut text, mut rest) = (Vec::with_capacity(inside.len()), inside);
        while let Some(offset) = memchr(*quote, rest) {
            text.extend_from_slice(&rest[..=offset]);
            rest = &rest[offset + 2..];
        }
        text.extend_from_slice(rest);
        text.into()
    }
}
