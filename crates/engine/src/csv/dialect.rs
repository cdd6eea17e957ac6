//! Detects the delimiter and the quoting, and where the table starts.

use super::cell::Notation;
use super::detect::Options;
use super::record::Dialect;
use super::survey::{self, Sample};
use crate::lines;

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_SIZE: usize = 100;
const MOST_TITLES: usize = 30;

/// The dialect of the file that starts with `head`, and where the first record of its table starts.
pub(super) fn detect(head: &[u8], is_all: bool, options: &Options, max_row_size: usize) -> (Dialect, usize) {
    let mut start = (0..options.skip_rows.unwrap_or(0).min(head.len())).fold(0, |start, _| lines::next(head, start));
    let mut delimiter = options.delimiter;
    if let Some(named) = named_delimiter(&head[start..lines::text_end(head, start)]) {
        (delimiter, start) = (delimiter.or(Some(named)), lines::next(head, start));
    }
    let trial = |dialect: Dialect| {
        let mut records = survey::sample(&dialect, head, start, is_all, SAMPLE_SIZE);
        if options.skip_rows.is_none() && options.header != Some(false) {
            records.drain(..count_titles(&records, dialect.delimiter));
        }
        Trial { dialect, records }
    };

    let plain = Dialect {
        delimiter: delimiter.unwrap_or(b','),
        quote: options.quote.unwrap_or(Some(b'"')),
        skips_spaces: options.skip_spaces.unwrap_or(false),
        max_row_size,
    };
    let mut best = trial(plain);
    for &other in DELIMITERS[1..].iter().filter(|_| delimiter.is_none()) {
        let other = trial(Dialect { delimiter: other, ..plain });
        if other.width() > 1 && (best.width() <= 1 || other.regularity() > best.regularity()) {
            best = other;
        }
    }
    if options.quote.is_none() {
        let single = trial(Dialect { quote: Some(b'\''), ..best.dialect });
        let is_wrapped = |cell: &[u8]| matches!(cell, [b'\'', .., b'\'']);
        let wraps_names = best.width() > 1 && best.records[0].cells.iter().all(|cell| is_wrapped(cell));
        if wraps_names || single.regularity().0 > best.regularity().0 && !head.contains(&b'"') {
            best = single;
        }
    }
    if options.skip_spaces.is_none() && best.has_spaces_after_delimiters(head) {
        best = trial(Dialect { skips_spaces: true, ..best.dialect });
    }
    (best.dialect, best.records.first().map_or(start, |record| record.start))
}

/// The delimiter in a first line such as `sep=;`, which Excel understands.
fn named_delimiter(line: &[u8]) -> Option<u8> {
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (key, [delimiter, padding @ ..]) = line.split_at_checked(4)? else { return None };
    let is_delimiter = !delimiter.is_ascii_alphanumeric() && delimiter.is_ascii();
    (key.eq_ignore_ascii_case(b"sep=") && is_delimiter && padding.iter().all(|byte| byte == delimiter))
        .then_some(*delimiter)
}

/// The start of the table, as one dialect reads it.
struct Trial<'a> {
    dialect: Dialect,
    records: Vec<Sample<'a>>,
}

impl Trial<'_> {
    fn width(&self) -> usize {
        self.records.first().map_or(0, |record| record.cells.len())
    }

    /// The percentage of records that are as wide as the first, and then that width.
    fn regularity(&self) -> (usize, usize) {
        let regular = self.records.iter().filter(|record| record.cells.len() == self.width()).count();
        (regular * 100 / self.records.len().max(1), self.width())
    }

    /// Whether every cell but the first of a row starts with a space, unless it is empty or quoted.
    fn has_spaces_after_delimiters(&self, head: &[u8]) -> bool {
        let is_spaced = |record: &Sample| {
            let mut position = record.start;
            record.cells.iter().enumerate().all(|(index, cell)| {
                let is_quoted = head.get(position).copied() == self.dialect.quote;
                let quotes = cell.iter().filter(|&&byte| Some(byte) == self.dialect.quote).count();
                position += cell.len() + 1 + if is_quoted { quotes + 2 } else { 0 };
                index == 0 || is_quoted || cell.first().is_none_or(|&byte| byte == b' ')
            })
        };
        // A quoted cell after a space is split at its delimiters here, so only regular records can tell.
        self.dialect.delimiter != b' '
            && self.records.first().is_some_and(|first| first.cells.iter().skip(1).any(|cell| cell.starts_with(b" ")))
            && self.records.iter().filter(|record| record.cells.len() == self.width()).all(is_spaced)
    }
}

/// How many records are titles and notes above the header.
///
/// Passing over a real header would lose it and a row in silence. So each title must be far emptier than the table,
/// and what follows must look like a header.
fn count_titles(records: &[Sample], delimiter: u8) -> usize {
    let notation = Notation { decimal: survey::decimal_mark(records, delimiter), nulls: Vec::new() };
    let empty =
        records.iter().take_while(|record| !record.cells.is_empty() && record.filled().next().is_none()).count();
    let is_header_at = |&index: &usize| {
        let (titles, header, rows) = (&records[..index], &records[index], &records[index + 1..]);
        let (width, names) = (header.cells.len(), header.filled().count());
        let is_comment = |title: &Sample| {
            title.cells.first().is_some_and(|cell| cell.starts_with(b"#")) && title.cells.len() != width
        };
        let is_title = |title: &Sample| {
            is_comment(title)
                || title.filled().count() * 2 <= names
                || title.cells.len() <= 2 && title.cells.len() < width
        };
        let is_set_apart = titles[index - 1].end < header.start || titles[index - 1].filled().next().is_none();
        let is_much_wider = width > 2 && titles.iter().all(|title| title.cells.len() == 1);
        names >= 2.max(width.saturating_sub(1))
            && titles.iter().all(is_title)
            && rows.iter().filter(|row| row.cells.len() == width).count() * 2 >= rows.len()
            && match survey::is_header(header, rows, &notation) {
                Some(is_header) => is_header && !rows.is_empty(),
                None => {
                    (is_set_apart || is_much_wider || titles.iter().all(is_comment))
                        && !header.filled().any(|name| survey::is_value(name, &notation))
                }
            }
    };
    (1..records.len().min(MOST_TITLES)).find(is_header_at).unwrap_or(if empty < records.len() { empty } else { 0 })
}
