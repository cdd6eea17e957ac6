//! How one file holds the table, and so which of its records are rows.

use super::cell::{Column, Notation};
use super::record::{Dialect, Fault, Span, Split};
use crate::lines;

/// What all the files of a source have in common.
pub(crate) struct Table {
    pub names: Vec<String>,
    pub has_header: bool,
    /// Decided by the first file that has rows.
    pub columns: Option<Vec<Column>>,
}

pub(crate) struct Layout {
    pub dialect: Dialect,
    pub notation: Notation,
    /// For each column of the table, which cell of a record it is, and how to read it.
    pub columns: Vec<(usize, Column)>,
    /// How many empty cells a record may have beyond the columns, as where every line ends with a delimiter.
    pub padding: usize,
    /// Whether a record of nothing but delimiters is a spreadsheet's blank row, and not a row of `None`.
    pub skips_empty_rows: bool,
    /// The lines above the table.
    pub skipped_lines: u64,
    /// Where the first row starts.
    pub data_start: usize,
}

pub(crate) enum Record {
    Row,
    Blank,
    Malformed(Fault),
}

impl Layout {
    /// What the record at `start` is, and where the next starts. `None` if that depends on what follows `data`.
    ///
    /// A stray quote must not swallow the rows after it. So a record with broken quoting ends with its first line.
    pub(crate) fn read(
        &self,
        data: &[u8],
        start: usize,
        is_all: bool,
        spans: &mut Vec<Span>,
    ) -> Option<(Record, usize)> {
        Some(match self.dialect.split(data, start, is_all, spans) {
            Split::Unfinished => return None,
            Split::Broken(fault) => (Record::Malformed(fault), lines::next(data, start)),
            Split::Whole { end } if self.is_blank(data, spans) => (Record::Blank, end),
            Split::Whole { end } if self.fits(spans) => (Record::Row, end),
            Split::Whole { end } if self.swallows_rows(&data[start..end]) => {
                (Record::Malformed(Fault::UnclosedQuote), lines::next(data, start))
            }
            Split::Whole { end } => (Record::Malformed(Fault::CellCount(spans.len())), end),
        })
    }

    /// The first line of `window`, from the one at `line` on, that looks like the start of a row.
    pub(crate) fn guess_row_start(&self, window: &[u8], mut line: usize) -> Option<usize> {
        let mut spans = Vec::new();
        let mut starts_rows = |mut position| {
            (0..4).all(|checked| match self.read(window, position, false, &mut spans) {
                Some((record, end)) if end < window.len() => {
                    position = end;
                    !matches!(record, Record::Malformed(_))
                }
                _ => checked > 0,
            })
        };
        for _ in 0..32 {
            if line < window.len() && starts_rows(line) {
                return Some(line);
            }
            line = lines::next(window, line);
        }
        None
    }

    pub(crate) fn message(&self, fault: Fault) -> String {
        const PLAIN_QUOTES: &str = "if quotes are plain text in this file, pass quote=\"\"";
        match fault {
            Fault::TextAfterQuote => format!("a quoted cell goes on after its closing quote; {PLAIN_QUOTES}"),
            Fault::UnclosedQuote => format!("a quote is opened and not closed; {PLAIN_QUOTES}"),
            Fault::TooLong => format!(
                "the row is longer than {} bytes, or a quote in it is not closed; if it is meant, raise max_row_size=",
                self.dialect.max_row_size
            ),
            Fault::CellCount(count) => format!(
                "the row has {count} {}, but the table has {}; if most rows fail so, check delimiter= (now {:?}) and \
                 skip_rows= (now {})",
                if count == 1 { "cell" } else { "cells" },
                self.columns.len(),
                self.dialect.delimiter as char,
                self.skipped_lines,
            ),
        }
    }

    pub(crate) fn describe(&self, table: &Table) -> Vec<(&'static str, String)> {
        let truth = |truth| if truth { "True" } else { "False" }.to_owned();
        let character = |byte: u8| format!("{:?}", byte as char);
        let types = table.names.iter().zip(&self.columns).map(|(name, column)| format!("{name}: {}", column.1.name()));
        vec![
            ("delimiter", character(self.dialect.delimiter)),
            ("quote", self.dialect.quote.map_or("''".into(), character)),
            ("decimal", character(self.notation.decimal)),
            ("header", truth(table.has_header)),
            ("skip_rows", self.skipped_lines.to_string()),
            ("skip_spaces", truth(self.dialect.skips_spaces)),
            ("skip_empty_rows", truth(self.skips_empty_rows)),
            ("types", types.collect::<Vec<_>>().join(", ")),
        ]
    }

    fn fits(&self, spans: &[Span]) -> bool {
        let beyond = spans.get(self.columns.len()..);
        beyond.is_some_and(|beyond| beyond.len() <= self.padding && beyond.iter().all(Span::is_empty))
    }

    fn is_blank(&self, data: &[u8], spans: &[Span]) -> bool {
        match spans {
            [only] => only.is_empty() || self.columns.len() > 1 && data[only.clone()].trim_ascii().is_empty(),
            _ => self.skips_empty_rows && spans.iter().all(Span::is_empty),
        }
    }

    /// Whether a record with the wrong number of cells is several rows, between two stray quotes that happen to pair.
    fn swallows_rows(&self, record: &[u8]) -> bool {
        let mut spans = Vec::new();
        let second = lines::next(record, 0);
        let delimiters = record[..second].iter().filter(|&&byte| byte == self.dialect.delimiter).count();
        second < record.len()
            && delimiters + 1 >= self.columns.len()
            && matches!(self.dialect.split(record, second, true, &mut spans), Split::Whole { .. })
            && self.fits(&spans)
    }
}
