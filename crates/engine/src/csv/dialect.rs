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
    let mut best = match delimiter {
        Some(_) => trial(plain),
        None => likeliest(DELIMITERS.map(|delimiter| trial(Dialect { delimiter, ..plain })).into(), head),
    };
    if options.quote.is_none() {
        let single = trial(Dialect { quote: Some(b'\''), ..best.dialect });
        let is_wrapped = |cell: &[u8]| matches!(cell, [b'\'', .., b'\'']);
        let wraps_names = best.width() > 1 && best.records[0].cells.iter().all(|cell| is_wrapped(cell));
        if wraps_names || single.regularity() > best.regularity() && !head.contains(&b'"') {
            best = single;
        }
    }
    if options.skip_spaces.is_none() && best.has_spaces_after_delimiters(head) {
        best = trial(Dialect { skips_spaces: true, ..best.dialect });
    }
    (best.dialect, best.records.first().map_or(start, |record| record.start))
}

/// The best of the trials of all the delimiters. The first is the comma's, which also stands for a single column.
fn likeliest<'a>(mut trials: Vec<Trial<'a>>, head: &[u8]) -> Trial<'a> {
    let is_table = |trial: &&Trial| {
        trial.width() > 1
            && !trials.iter().any(|rival| rival.has_as_row_the_first_of(trial))
            && !trials[0].is_one_column_of(trial, head)
    };
    let rank = |trial: &&Trial| (trial.regularity(), trial.tidiness(), trial.width());
    // Of equals, the last is taken.
    let best = trials.iter().rev().filter(is_table).max_by_key(rank).map(|best| best.dialect.delimiter);
    trials.swap_remove(DELIMITERS.iter().position(|&delimiter| Some(delimiter) == best).unwrap_or(0))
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

    /// The percentage of records that are as wide as the first.
    fn regularity(&self) -> usize {
        let regular = self.records.iter().filter(|record| record.cells.len() == self.width()).count();
        regular * 100 / self.records.len().max(1)
    }

    /// How well the cells came apart. A number speaks for that, and a quote or another delimiter in a cell against it.
    fn tidiness(&self) -> i64 {
        let notations = [b'.', b','].map(|decimal| Notation { decimal, nulls: Vec::new() });
        let score = |cell: &[u8]| {
            // A comma before a space is prose.
            let is_leftover = |(index, byte): (usize, &u8)| {
                (DELIMITERS.contains(byte) || *byte == b'"') && !cell[index..].starts_with(b", ")
            };
            match !cell.starts_with(b",") && notations.iter().any(|notation| survey::is_value(cell, notation)) {
                true => 100,
                false if cell.iter().enumerate().any(is_leftover) => -200,
                false => 0,
            }
        };
        let cells = || self.records.iter().flat_map(Sample::filled);
        cells().map(score).sum::<i64>() / cells().count().max(1) as i64
    }

    /// Whether this table starts above `other`'s, and runs on unbroken through that one's first line. What `other` takes
    /// for a title is then the header, and its delimiter is text in the cells.
    fn has_as_row_the_first_of(&self, other: &Trial) -> bool {
        let above = &self.records[..self.records.partition_point(|record| record.start <= other.records[0].start)];
        self.width() > 1
            && self.regularity() > 50
            && above.first().is_some_and(|first| first.start < other.records[0].start)
            && above.iter().all(|record| record.cells.len() == self.width())
            && above.windows(2).all(|pair| pair[0].end == pair[1].start)
    }

    /// Whether this is one column under a name of one word, and nothing shows that `other` has found a header below it.
    fn is_one_column_of(&self, other: &Trial, head: &[u8]) -> bool {
        let ([name, ..], [header, rows @ ..]) = (&self.records[..], &other.records[..]) else { return false };
        let notation = Notation { decimal: b'.', nulls: Vec::new() };
        self.width() == 1
            && self.regularity() == 100
            && other.dialect.delimiter != b'\t'
            && name.end == header.start
            && !head[name.start..name.end].iter().any(|byte| b" #".contains(byte))
            && survey::is_header(header, rows, &notation).is_none()
            && survey::is_header(header, rows, &Notation { decimal: b',', ..notation }).is_none()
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
