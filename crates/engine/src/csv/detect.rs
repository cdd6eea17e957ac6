//! Decides how to read a file, from the user's options and a fixed sample of its start.

use std::collections::HashSet;
use std::path::Path;

use super::cell::{Column, Kind, Notation};
use super::dialect;
use super::layout::{Layout, Table};
use super::survey::{self, Sample};
use crate::input::{HEAD_SIZE, Input};
use crate::{Error, Result, lines};

/// How many rows decide the types.
const SAMPLE_SIZE: usize = 1000;
/// With fewer records than this in the head of a file, a longer head is read.
const SMALLEST_SAMPLE: usize = 10;

/// What is `None` is detected.
#[derive(Default)]
pub struct Options {
    pub delimiter: Option<u8>,
    /// `Some(None)` makes quotes plain text.
    pub quote: Option<Option<u8>>,
    pub decimal: Option<u8>,
    pub header: Option<bool>,
    /// Names for the columns, in the order of the file.
    pub columns: Option<Vec<String>>,
    pub types: Vec<(String, Kind)>,
    pub null_values: Vec<String>,
    /// How many lines are above the table.
    pub skip_rows: Option<usize>,
    pub skip_spaces: Option<bool>,
    pub skip_empty_rows: Option<bool>,
}

/// The layout of a file, unless it has no rows. The first file that is not empty defines the `table`.
pub(crate) fn detect(
    path: &Path,
    input: &mut Input,
    options: &Options,
    max_row_size: usize,
    table: &mut Option<Table>,
) -> Result<Option<Layout>> {
    let mut length = HEAD_SIZE;
    loop {
        let (head, is_all) = input.head(length).map_err(Error::io(path))?;
        // The last byte could be half of a `\r\n`.
        let last_line =
            || memchr::memrchr2(b'\n', b'\r', &head[..head.len() - 1]).map_or(0, |end| lines::after(head, end));
        let head = if is_all { head } else { &head[..last_line()] };
        let (dialect, start) = dialect::detect(head, is_all, options, max_row_size);
        let records = survey::sample(&dialect, head, start, is_all, SAMPLE_SIZE + 1);
        let is_limit_reached = length > max_row_size;
        if is_all || records.len() >= SMALLEST_SAMPLE || is_limit_reached && !records.is_empty() {
            let survey = Survey { options, dialect, head, is_all, records: &records };
            return survey.layout(table).map_err(|message| Error::unreadable(path, message));
        }
        if is_limit_reached && lines::count(head) >= options.skip_rows.unwrap_or(0) as u64 {
            let message =
                format!("no row ends in the first {max_row_size} bytes; if that is meant, raise max_row_size=");
            return Err(Error::unreadable(path, message));
        }
        length *= 2;
    }
}

struct Survey<'a> {
    options: &'a Options,
    dialect: super::record::Dialect,
    head: &'a [u8],
    is_all: bool,
    /// From the header on.
    records: &'a [Sample<'a>],
}

impl Survey<'_> {
    fn layout(&self, table: &mut Option<Table>) -> std::result::Result<Option<Layout>, String> {
        let options = self.options;
        let Some((first, below)) = self.records.split_first() else { return Ok(None) };
        let skipped_lines = lines::count(&self.head[..first.start]);
        if first.cells.is_empty() && options.columns.is_none() {
            return Err(format!(
                "line {}, the first of the table, has broken quoting or is too long; see quote=, skip_rows= and \
                 max_row_size=",
                skipped_lines + 1
            ));
        }
        let decimal = options.decimal.unwrap_or_else(|| survey::decimal_mark(self.records, self.dialect.delimiter));
        let notation = Notation { decimal, nulls: options.null_values.clone() };
        let has_header = table.as_ref().map_or_else(|| self.has_header(&notation), |table| table.has_header);
        let rows = if has_header { below } else { self.records };

        let (names, padding) = self.names(has_header, rows)?;
        let table = table.get_or_insert_with(|| Table { names: names.clone(), has_header, columns: None });
        let cells = positions(&table.names, &names)?;
        if let Some((unknown, _)) = options.types.iter().find(|(name, _)| !names.contains(name)) {
            return Err(format!("types= names {unknown:?}, but the columns are {names:?}"));
        }
        if rows.is_empty() && self.is_all && (names.len() > 1 || first.end == self.head.len()) {
            return Ok(None);
        }

        let width = names.len();
        let column = |&cell: &usize| match options.types.iter().find(|(name, _)| *name == names[cell]) {
            Some(&(_, kind)) => Column { kind, is_declared: true },
            // In an int column every cell is what it is by itself, which suits one that nothing is known about.
            None => Column {
                kind: survey::kind_of(survey::column(rows, width, cell), &notation).unwrap_or(Kind::Int),
                is_declared: false,
            },
        };
        let columns = table.columns.get_or_insert_with(|| cells.iter().map(column).collect());
        Ok(Some(Layout {
            dialect: self.dialect,
            columns: cells.iter().copied().zip(columns.iter().copied()).collect(),
            notation,
            padding,
            skips_empty_rows: options.skip_empty_rows.unwrap_or_else(|| width > 2 && has_required_column(rows, width)),
            skipped_lines,
            data_start: if has_header { first.end } else { first.start },
        }))
    }

    fn has_header(&self, notation: &Notation) -> bool {
        let (first, below) = (&self.records[0], &self.records[1..]);
        let detected = || survey::is_header(first, below, notation);
        self.options.header.unwrap_or_else(|| match &self.options.columns {
            Some(names) => first.filled().eq(names.iter().map(String::as_bytes)) || detected() == Some(true),
            None => detected() != Some(false),
        })
    }

    /// The names of the file's columns, and how many empty cells may follow them.
    fn names(&self, has_header: bool, rows: &[Sample]) -> std::result::Result<(Vec<String>, usize), String> {
        let first = &self.records[0].cells;
        let is_unused =
            |cell: usize| self.records.iter().all(|row| row.cells.get(cell).is_none_or(|text| text.is_empty()));
        let used = (1..first.len()).rfind(|&cell| !has_header || !is_unused(cell)).map_or(1, |cell| cell + 1);
        let names = match &self.options.columns {
            Some(names) if has_header && !(used..=first.len()).contains(&names.len()) => {
                return Err(format!("columns= has {} names, but the header has {used}", names.len()));
            }
            Some(names) => names.clone(),
            None if has_header => distinct_names(first[..used].iter().map(|cell| &**cell))?,
            None => distinct_names(std::iter::repeat_n(&b""[..], used))?,
        };
        let is_padded = |row: &Sample| row.cells.len() == names.len() + 1 && row.cells[names.len()].is_empty();
        let in_header = if has_header { first.len() - names.len() } else { 0 };
        let padding = in_header.max(usize::from(rows.len() > 1 && rows.iter().all(is_padded)));
        Ok((names, padding))
    }
}

/// Names without the spaces around them. A missing one is `column_3`, and a repeated one `price_2`.
fn distinct_names<'a>(cells: impl Iterator<Item = &'a [u8]>) -> std::result::Result<Vec<String>, String> {
    let written = cells.map(|cell| str::from_utf8(cell).map(str::trim)).collect::<std::result::Result<Vec<_>, _>>();
    let written = written.map_err(|_| "the header cannot be decoded; name the file's encoding with encoding=")?;
    let mut taken: HashSet<String> = written.iter().map(|&name| name.to_owned()).collect();
    let mut seen = HashSet::new();
    let names = written.iter().enumerate().map(|(index, &name)| {
        if !name.is_empty() && seen.insert(name) {
            return name.to_owned();
        }
        let stem = if name.is_empty() { format!("column_{}", index + 1) } else { name.to_owned() };
        let candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}_{number}")));
        candidates.into_iter().find(|candidate| taken.insert(candidate.clone())).expect("there is no last candidate")
    });
    Ok(names.collect())
}

/// Where each of the table's columns is among those of one file.
fn positions(table: &[String], file: &[String]) -> std::result::Result<Vec<usize>, String> {
    if table == file {
        return Ok((0..table.len()).collect());
    }
    let found: Option<Vec<_>> = table.iter().map(|name| file.iter().position(|other| other == name)).collect();
    found.filter(|_| table.len() == file.len()).ok_or_else(|| {
        format!(
            "the columns are {file:?}, but the files before have {table:?}; if only the names differ, pass columns="
        )
    })
}

/// Whether some column has a value in every row that has any. A row with none is then no data.
fn has_required_column(rows: &[Sample], width: usize) -> bool {
    let filled: Vec<_> = rows.iter().filter(|row| row.cells.len() >= width && row.filled().next().is_some()).collect();
    filled.len() > 1 && (0..width).any(|cell| filled.iter().all(|row| !row.cells[cell].is_empty()))
}
