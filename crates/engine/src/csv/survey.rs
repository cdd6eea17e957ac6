//! A sample of a file's records, and what it says about the columns.

use std::borrow::Cow;

use super::cell::{Kind, Notation, Shape, shape};
use super::record::{Dialect, Split};
use crate::lines;

/// How people write that a value is missing. These stay text, but say nothing about their column.
const PLACEHOLDERS: &[&str] = &["n/a", "na", "n.a.", "null", "none", "nil", "-", "--", "?", ".", "\\n", "#n/a", ""];

/// A record that is not a blank line.
pub(super) struct Sample<'a> {
    pub start: usize,
    pub end: usize,
    /// Empty if the quoting is broken.
    pub cells: Vec<Cow<'a, [u8]>>,
}

impl Sample<'_> {
    pub(super) fn filled(&self) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().map(|cell| cell.trim_ascii()).filter(|cell| !cell.is_empty())
    }
}

/// Up to `count` records from `position` on.
pub(super) fn sample<'a>(
    dialect: &Dialect,
    data: &'a [u8],
    mut position: usize,
    is_all: bool,
    count: usize,
) -> Vec<Sample<'a>> {
    let (mut records, mut spans) = (Vec::new(), Vec::new());
    while position < data.len() && records.len() < count {
        let (end, cells) = match dialect.split(data, position, is_all, &mut spans) {
            Split::Whole { end } => (end, spans.iter().map(|span| dialect.unquoted(&data[span.clone()])).collect()),
            Split::Broken(_) => (lines::next(data, position), Vec::new()),
            Split::Unfinished => break,
        };
        if cells.len() != 1 || !data[position..end].trim_ascii().is_empty() {
            records.push(Sample { start: position, end, cells });
        }
        position = end;
    }
    records
}

/// The cells at one position of the records that have about the right width.
pub(super) fn column<'a>(rows: &'a [Sample], width: usize, cell: usize) -> impl Iterator<Item = &'a [u8]> {
    let fits =
        move |row: &&Sample| row.cells.get(width..).is_some_and(|beyond| beyond.iter().all(|cell| cell.is_empty()));
    rows.iter().filter(fits).map(move |row| &*row.cells[cell])
}

/// The type of a column with these cells: numbers or bools if two thirds are. `None` if no cell says anything.
pub(super) fn kind_of<'a>(cells: impl Iterator<Item = &'a [u8]>, notation: &Notation) -> Option<Kind> {
    let (mut ints, mut floats, mut bools, mut texts, mut placeholders) = (0, 0, 0, 0, 0);
    for cell in cells.filter(|cell| !notation.is_null(cell)).map(<[u8]>::trim_ascii) {
        match shape(cell, notation.decimal, false) {
            Shape::Code => return Some(Kind::Str),
            Shape::Int => ints += 1,
            Shape::Float => floats += 1,
            Shape::Bool(_) => bools += 1,
            Shape::Text if !PLACEHOLDERS.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes())) => texts += 1,
            Shape::Text | Shape::NotFinite => placeholders += 1,
        }
    }
    let all = ints + floats + bools + texts;
    match () {
        _ if all == 0 && placeholders == 0 => None,
        _ if (ints + floats) * 3 >= all * 2 => Some(if floats > 0 || all == 0 { Kind::Float } else { Kind::Int }),
        _ if bools * 3 >= all * 2 => Some(Kind::Bool),
        _ => Some(Kind::Str),
    }
}

/// The decimal mark. `1,234` could be either kind of number, so it is no evidence; alone, it stays text.
pub(super) fn decimal_mark(rows: &[Sample], delimiter: u8) -> u8 {
    let evidence = |mark: u8| {
        let could_group = |cell: &[u8]| {
            let digits = cell.strip_prefix(b"-").unwrap_or(cell);
            (5..=7).contains(&digits.len()) && digits[digits.len() - 4] == mark && digits[0] != b'0'
        };
        let is_evidence = |cell: &&[u8]| cell.contains(&mark) && shape(cell, mark, false) == Shape::Float;
        rows.iter().flat_map(Sample::filled).filter(is_evidence).filter(|cell| !could_group(cell)).count()
    };
    if delimiter != b',' && evidence(b',') > evidence(b'.') { b',' } else { b'.' }
}

/// Whether the first record names the columns of the `rows` under it. `None` if all are text, which cannot tell.
pub(super) fn is_header(first: &Sample, rows: &[Sample], notation: &Notation) -> Option<bool> {
    let is_year =
        |cell: &[u8]| matches!(cell, [b'1', b'9', _, _] | [b'2', b'0', _, _]) && cell.iter().all(u8::is_ascii_digit);
    let (mut values, mut years, mut is_like_a_row) = (0, 0, false);
    for (index, name) in first.cells.iter().enumerate() {
        let below = || column(rows, first.cells.len(), index);
        let is_typed = matches!(kind_of(below(), notation), Some(Kind::Int | Kind::Float | Kind::Bool));
        match kind_of([&**name].into_iter(), notation) {
            Some(Kind::Str) if is_typed => return Some(true),
            Some(_) if is_year(name) && !rows.is_empty() && !below().any(is_year) => years += 1,
            Some(_) if (is_typed || rows.is_empty()) && is_value(name, notation) => values += 1,
            // An index of pandas has no name, and sodium is `Na`.
            None if is_typed => is_like_a_row |= first.cells[..index].iter().any(|cell| !cell.is_empty()),
            Some(_) if is_typed => is_like_a_row |= **name != *b"Na",
            _ => is_like_a_row |= is_written_like(name, below()),
        }
    }
    if values + years > 0 { Some(values == 0) } else { is_like_a_row.then_some(false) }
}

/// Whether `cell` starts with a digit and differs from most `others` only in its digits, as a date or a code does.
fn is_written_like<'a>(cell: &[u8], others: impl Iterator<Item = &'a [u8]>) -> bool {
    let pattern = |cell: &[u8]| {
        let mut pattern: Vec<_> = cell.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte }).collect();
        pattern.dedup();
        pattern
    };
    let own = pattern(cell);
    own.starts_with(b"0") && others.map(|other| if pattern(other) == own { 1 } else { -1 }).sum::<i32>() > 0
}

pub(super) fn is_value(cell: &[u8], notation: &Notation) -> bool {
    !matches!(shape(cell.trim_ascii(), notation.decimal, false), Shape::Text | Shape::NotFinite)
}
