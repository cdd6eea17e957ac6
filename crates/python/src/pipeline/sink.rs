//! Where rows go: into a list, a count or a CSV file.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use augury_engine::Output;
use augury_engine::csv::Writer;
use augury_runtime::{Dict, Sequence, Str, Tag, Tuple, Value};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::exception;
use super::worker::{Batch, Progress};

pub(super) enum Sink<'a, 'py> {
    Count,
    List { rows: &'a Bound<'py, PyList>, limit: usize },
    Csv(CsvSink<'a, 'py>),
}

/// What workers make of a stage's results.
pub(super) enum Product {
    Count,
    Objects,
    Csv(CsvForm),
}

impl<'py> Sink<'_, 'py> {
    pub(super) fn is_full(&self) -> bool {
        matches!(self, Sink::List { rows, limit } if rows.len() >= *limit)
    }

    pub(super) fn product(&self) -> Product {
        match self {
            Sink::Count => Product::Count,
            Sink::List { .. } => Product::Objects,
            Sink::Csv(csv) => Product::Csv(csv.form.clone()),
        }
    }

    /// Whether workers can now make more than `product` lets them.
    pub(super) fn has_outgrown(&self, product: &Product) -> bool {
        matches!((self, product), (Sink::Csv(csv), Product::Csv(form))
            if matches!(form.shape, Shape::Unknown) && !matches!(csv.form.shape, Shape::Unknown))
    }

    /// Takes the result of a row that ran here. The inner error is that row's failure, and the outer ends the job.
    pub(super) fn push(&mut self, result: &Bound<'py, PyAny>) -> PyResult<PyResult<()>> {
        match self {
            Sink::Count => Ok(Ok(())),
            Sink::List { rows, .. } => rows.append(result.cast::<PyTuple>()?.get_item(0)?).map(Ok),
            Sink::Csv(csv) => csv.push(result),
        }
    }

    /// Takes what a worker made between two points of a batch. Gives the point reached, which is earlier if it is full.
    pub(super) fn extend(&mut self, batch: &Batch, from: Progress, to: Progress) -> PyResult<Progress> {
        match self {
            Sink::Count => {}
            Sink::List { rows, limit } => {
                for kept in from.kept..to.kept {
                    let (row, finished) = &batch.objects[kept as usize];
                    rows.append(row)?;
                    if rows.len() >= *limit {
                        return Ok(Progress { finished: *finished, kept: kept + 1, ..to });
                    }
                }
            }
            Sink::Csv(csv) => csv.output.write(&batch.text[from.text_length..to.text_length]).map_err(exception)?,
        }
        Ok(to)
    }
}

/// How a stage's results become lines of a CSV file.
#[derive(Clone)]
pub(super) struct CsvForm {
    writer: Writer,
    shape: Shape,
}

#[derive(Clone)]
enum Shape {
    /// The plan names the columns, and a result is their cells. It is a dict if a function changed the row's keys.
    Cells,
    /// A result is `(row,)`, and none has been written. The first decides between the next two shapes.
    Unknown,
    /// Rows are dicts. The keys are those of the first, unless one of them is not a string.
    Dicts(Option<Arc<[String]>>),
    /// Rows are tuples, lists or single values, and there is no header.
    Bare,
}

impl CsvForm {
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

pub(super) struct CsvSink<'a, 'py> {
    output: &'a mut Output,
    form: CsvForm,
    has_header: bool,
    columns: Bound<'py, PyList>,
    line: Vec<u8>,
}

impl<'a, 'py> CsvSink<'a, 'py> {
    pub(super) fn start(
        py: Python<'py>,
        output: &'a mut Output,
        columns: Option<Bound<'py, PyList>>,
        writer: Writer,
        has_header: bool,
    ) -> PyResult<Self> {
        let form = CsvForm { writer, shape: if columns.is_some() { Shape::Cells } else { Shape::Unknown } };
        let columns = columns.unwrap_or_else(|| PyList::empty(py));
        let mut sink = CsvSink { output, form, has_header, columns, line: Vec::new() };
        if has_header && !sink.columns.is_empty() {
            sink.format(sink.columns.clone())?;
            sink.output.write(&sink.line).map_err(exception)?;
        }
        Ok(sink)
    }

    fn push(&mut self, result: &Bound<'py, PyAny>) -> PyResult<PyResult<()>> {
        self.line.clear();
        let formatted = match (&self.form.shape, result.cast::<PyTuple>()) {
            (Shape::Cells, Ok(cells)) => self.format(cells),
            (Shape::Cells, Err(_)) => self.format_dict(result.cast()?),
            (_, result) => self.format_row(&result?.get_item(0)?),
        };
        if formatted.is_ok() {
            self.output.write(&self.line).map_err(exception)?;
        }
        Ok(formatted)
    }

    fn format_row(&mut self, row: &Bound<'py, PyAny>) -> PyResult<()> {
        match (&self.form.shape, row.cast::<PyDict>()) {
            (Shape::Dicts(_), Ok(row)) => self.format_dict(row),
            (Shape::Unknown, Ok(row)) => {
                self.columns = row.keys();
                if self.has_header {
                    self.format(row.keys())?;
                }
                self.format_dict(row)?;
                self.form.shape = Shape::Dicts(self.columns.extract::<Vec<String>>().ok().map(Arc::from));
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
    fn format_dict(&mut self, row: &Bound<'py, PyDict>) -> PyResult<()> {
        let cells = self.columns.iter().map(|key| row.get_item(key)).collect::<PyResult<Vec<_>>>()?;
        if cells.iter().flatten().count() < row.len() {
            return Err(PyValueError::new_err(format!(
                "this row has the keys {}, but the file's columns are {}; give every row the same keys, or use select",
                row.keys(),
                self.columns,
            )));
        }
        self.format(cells.into_iter().map(|cell| cell.unwrap_or_else(|| row.py().None().into_bound(row.py()))))
    }

    fn format(&mut self, cells: impl IntoIterator<Item = Bound<'py, PyAny>>) -> PyResult<()> {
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

/// A file that replaces its target on `commit`, and otherwise leaves no trace.
#[pyclass(module = "augury._native")]
pub struct OutputFile(Option<Output>);

#[pymethods]
impl OutputFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<OutputFile> {
        py.detach(|| Output::create(&path)).map(|output| OutputFile(Some(output))).map_err(exception)
    }

    fn write(&mut self, bytes: &[u8]) -> PyResult<()> {
        self.output()?.write(bytes).map_err(exception)
    }

    fn commit(&mut self, py: Python<'_>) -> PyResult<()> {
        self.0.take().map_or(Ok(()), |output| py.detach(|| output.commit()).map_err(exception))
    }

    fn discard(&mut self) {
        self.0 = None;
    }
}

impl OutputFile {
    pub(super) fn output(&mut self) -> PyResult<&mut Output> {
        self.0.as_mut().ok_or_else(|| PyValueError::new_err("the file is closed"))
    }
}
