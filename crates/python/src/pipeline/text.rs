//! Sinks that write a file of text: CSV, or plain lines.

use std::borrow::Cow;
use std::sync::Arc;

use augury_engine::csv::Writer;
use augury_runtime::{Dict, Sequence, Str, Tag, Tuple, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::output::OutputFile;

/// How a stage's results become lines.
#[derive(Clone, PartialEq)]
pub(super) struct TextForm {
    writer: Writer,
    shape: Shape,
}

#[derive(Clone, PartialEq)]
enum Shape {
    /// A result is `(line,)`.
    Lines,
    /// The plan names the columns, and a result is their cells. It is a dict if a function changed the row's keys.
    Cells,
    /// A result is `(row,)`, and none has been written. The first decides between the next two shapes.
    Unknown,
    /// Rows are dicts. The keys are those of the first, unless one of them is not a string.
    Dicts(Option<Arc<[String]>>),
    /// Rows are tuples, lists or single values, and there is no header.
    Bare,
}

impl TextForm {
    pub(super) fn is_undecided(&self) -> bool {
        self.shape == Shape::Unknown
    }

    /// Appends the line for a result. If only CPython can write it or refuse it, appends nothing and gives false.
    #[inline]
    pub(super) fn write_value(&self, text: &mut Vec<u8>, result: &Value) -> bool {
        let Some(items) = Tuple::of(result).map(|result| result.items()) else { return false };
        match (&self.shape, &items[..]) {
            (Shape::Cells, cells) => self.writer.write_row(text, cells),
            (Shape::Dicts(Some(keys)), [row]) => Dict::of(row)
                .and_then(|row| cells_of(row, keys))
                .is_some_and(|cells| self.writer.write_row(text, &cells)),
            (Shape::Bare, [row]) => {
                let cells = Sequence::of(row).map_or(Cow::Borrowed(&items[..]), Sequence::items);
                self.writer.write_row(text, &cells[..])
            }
            (Shape::Lines, [line]) => {
                let line = Str::of(line).filter(|line| line.is_ascii() || str::from_utf8(line.bytes()).is_ok());
                line.map(|line| [line.bytes(), b"\n"].map(|bytes| text.extend_from_slice(bytes))).is_some()
            }
            _ => false,
        }
    }
}

/// The values of `keys`, with `None` for those that are missing, unless the row has others too.
fn cells_of(row: &Dict, keys: &[String]) -> Option<Vec<Value>> {
    let mut found = 0;
    let cell = |key: &String| {
        // SAFETY: the string is gone before the key is.
        let value = row.get(unsafe { Str::borrowed(key.as_bytes()) }.value()).ok()?;
        found += usize::from(value.is_some());
        Some(value.unwrap_or(Value::NONE))
    };
    keys.iter().map(cell).collect::<Option<Vec<_>>>().filter(|_| found == row.len())
}

pub(super) enum Target {
    File(Py<OutputFile>),
    /// A list of bytes, for a sink in another process.
    Relay(Py<PyList>),
}

/// All that decides how the next row is written: the name of the shape, the columns, the delimiter, whether there is a
/// header, and whether formulas are escaped.
pub(super) type TextState<'py> = (String, Bound<'py, PyList>, char, bool, bool);

pub(super) struct TextSink {
    target: Target,
    pub form: TextForm,
    has_header: bool,
    columns: Py<PyList>,
    line: Vec<u8>,
}

impl TextSink {
    pub(super) fn csv(py: Python<'_>, target: Target, writer: Writer, has_header: bool) -> TextSink {
        let (form, columns) = (TextForm { writer, shape: Shape::Unknown }, PyList::empty(py).unbind());
        TextSink { target, form, has_header, columns, line: Vec::new() }
    }

    pub(super) fn lines(py: Python<'_>, target: Target) -> TextSink {
        let mut sink = TextSink::csv(py, target, Writer { delimiter: b',', escapes_formulas: false }, false);
        sink.form.shape = Shape::Lines;
        sink
    }

    pub(super) fn state<'py>(&self, py: Python<'py>) -> TextState<'py> {
        let shape = match self.form.shape {
            Shape::Lines => "lines",
            Shape::Cells => "cells",
            Shape::Unknown => "unknown",
            Shape::Dicts(_) => "dicts",
            Shape::Bare => "bare",
        };
        let Writer { delimiter, escapes_formulas } = self.form.writer;
        (shape.to_owned(), self.columns.bind(py).clone(), delimiter.into(), self.has_header, escapes_formulas)
    }

    pub(super) fn set_state(&mut self, (shape, columns, delimiter, has_header, escapes_formulas): TextState<'_>) {
        let py = columns.py();
        (self.columns, self.has_header) = (columns.unbind(), has_header);
        let shape = match &*shape {
            "lines" => Shape::Lines,
            "cells" => Shape::Cells,
            "dicts" => self.dicts(py),
            "bare" => Shape::Bare,
            _ => Shape::Unknown,
        };
        self.form = TextForm { writer: Writer { delimiter: delimiter as u8, escapes_formulas }, shape };
    }

    /// As `Sink::expect`.
    pub(super) fn expect(&mut self, py: Python<'_>, columns: Option<Bound<'_, PyList>>) -> PyResult<bool> {
        self.form.shape = match (&self.form.shape, columns.filter(|columns| !columns.is_empty())) {
            (Shape::Unknown, Some(columns)) => {
                self.columns = columns.clone().unbind();
                if self.has_header {
                    self.line.clear();
                    self.format(columns)?;
                    self.write(py, &self.line)?;
                }
                Shape::Cells
            }
            (Shape::Cells | Shape::Dicts(_), Some(columns)) if columns.eq(&self.columns)? => Shape::Cells,
            (Shape::Cells, _) => self.dicts(py),
            (shape, _) => shape.clone(),
        };
        Ok(self.form.shape == Shape::Cells)
    }

    pub(super) fn write(&self, py: Python<'_>, text: &[u8]) -> PyResult<()> {
        match &self.target {
            _ if text.is_empty() => Ok(()),
            Target::File(file) => file.try_borrow_mut(py)?.write(py, text),
            Target::Relay(relay) => relay.bind(py).append(text),
        }
    }

    /// As `Sink::push`.
    pub(super) fn push(&mut self, result: &Bound<'_, PyAny>) -> PyResult<PyResult<()>> {
        self.line.clear();
        let formatted = match (&self.form.shape, result.cast::<PyTuple>()) {
            (Shape::Cells, Ok(cells)) => self.format(cells),
            (Shape::Cells, Err(_)) => self.format_dict(result.cast()?),
            (Shape::Lines, result) => result?.get_item(0)?.cast::<PyString>()?.to_str().map(|line| {
                self.line.extend_from_slice(line.as_bytes());
                self.line.push(b'\n');
            }),
            (_, result) => self.format_row(&result?.get_item(0)?),
        };
        if formatted.is_ok() {
            self.write(result.py(), &self.line)?;
        }
        Ok(formatted)
    }

    fn dicts(&self, py: Python<'_>) -> Shape {
        Shape::Dicts(self.columns.extract::<Vec<String>>(py).ok().map(Arc::from))
    }

    fn format_row(&mut self, row: &Bound<'_, PyAny>) -> PyResult<()> {
        match (&self.form.shape, row.cast::<PyDict>()) {
            (Shape::Dicts(_), Ok(row)) => self.format_dict(row),
            (Shape::Unknown, Ok(row)) => {
                self.columns = row.keys().unbind();
                if self.has_header {
                    self.format(row.keys())?;
                }
                self.format_dict(row)?;
                self.form.shape = self.dicts(row.py());
                Ok(())
            }
            (Shape::Unknown | Shape::Bare, Err(_)) => {
                match (row.cast::<PyTuple>(), row.cast::<PyList>()) {
                    (Ok(cells), _) => self.format(cells)?,
                    (_, Ok(cells)) => self.format(cells)?,
                    _ => self.format([row.clone()])?,
                }
                self.form.shape = Shape::Bare;
                Ok(())
            }
            (shape, _) => Err(PyTypeError::new_err(format!(
                "this row is a {}, but the rows before it are {}; make them all alike",
                row.get_type().name()?,
                if matches!(shape, Shape::Bare) { "not" } else { "dicts" },
            ))),
        }
    }

    /// As `csv.DictWriter` does, leaves a missing column empty and refuses an unknown one.
    fn format_dict(&mut self, row: &Bound<'_, PyDict>) -> PyResult<()> {
        let cells = self.columns.bind(row.py()).iter().map(|key| row.get_item(key)).collect::<PyResult<Vec<_>>>()?;
        if cells.iter().flatten().count() < row.len() {
            return Err(PyValueError::new_err(format!(
                "this row has the keys {}, but the file's columns are {}; give every row the same keys, or use select",
                row.keys(),
                self.columns,
            )));
        }
        self.format(cells.into_iter().map(|cell| cell.unwrap_or_else(|| row.py().None().into_bound(row.py()))))
    }

    fn format<'py>(&mut self, cells: impl IntoIterator<Item = Bound<'py, PyAny>>) -> PyResult<()> {
        let (writer, start, mut count) = (self.form.writer, self.line.len(), 0);
        for cell in cells {
            if count > 0 {
                self.line.push(writer.delimiter);
            }
            count += 1;
            format_cell(writer, &mut self.line, &cell)?;
        }
        writer.end_row(&mut self.line, start, count);
        Ok(())
    }
}

fn format_cell(writer: Writer, line: &mut Vec<u8>, cell: &Bound<'_, PyAny>) -> PyResult<()> {
    // SAFETY: the cell is alive.
    let number = match unsafe { augury_objects::tag_of(cell.as_ptr()) } {
        Tag::None => Some(Value::NONE),
        Tag::Bool => Some(cell.cast::<PyBool>()?.is_true().into()),
        Tag::Int => Some(cell.extract::<i64>()?.into()),
        Tag::Float => Some(cell.extract::<f64>()?.into()),
        _ => None,
    };
    if !number.is_some_and(|number| writer.write_cell(line, &number)) {
        let text = cell.cast::<PyString>().cloned().or_else(|_| cell.str())?;
        // A negative number is no formula.
        let escapes_formulas =
            writer.escapes_formulas && !cell.is_instance_of::<PyInt>() && !cell.is_instance_of::<PyFloat>();
        Writer { escapes_formulas, ..writer }.write_text(line, text.to_str()?.as_bytes());
    }
    Ok(())
}
