//! Where rows come from, in parts that workers take one at a time.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use augury_engine::csv::{Kind, Options};
use augury_engine::{Chunk, Files, Format, Reading, Scanned};
use augury_runtime::host::Hold;
use augury_runtime::{Tag, Tags, Value};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::exception;

/// What workers can read while other threads run Python: the values that cannot change and hold no others.
const SCALARS: Tags = Tags::of(&[
    Tag::None,
    Tag::Bool,
    Tag::Int,
    Tag::Big,
    Tag::Float,
    Tag::Str,
    Tag::Bytes,
    Tag::Date,
    Tag::TimeDelta,
    Tag::Float64,
    Tag::Int64,
]);

/// The items that are looked at to tell whether workers can read most.
const ITEM_SAMPLE_SIZE: usize = 1000;

pub(super) type Parts = Box<dyn Iterator<Item = augury_engine::Result<Part>> + Send>;

/// An opened source, which one job can read.
#[pyclass(frozen, module = "augury._native")]
pub struct Source {
    parts: Mutex<Option<Parts>>,
    #[pyo3(get)]
    pub(super) columns: Option<Vec<String>>,
    /// The options that the first file is read with, detected or given.
    #[pyo3(get)]
    facts: Vec<(&'static str, String)>,
    pub(super) suits_workers: bool,
}

/// The options of `read_csv`, which Python has checked. What is `None` is detected.
#[derive(FromPyObject)]
struct CsvOptions {
    delimiter: Option<char>,
    quote: Option<String>,
    decimal: Option<char>,
    header: Option<bool>,
    columns: Option<Vec<String>>,
    types: Vec<(String, String)>,
    null_values: Vec<String>,
    skip_rows: Option<usize>,
    skip_spaces: Option<bool>,
    skip_empty_rows: Option<bool>,
}

#[pymethods]
impl Source {
    /// The rows of CSV files, or without `csv` the lines of text files.
    #[staticmethod]
    fn files(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        csv: Option<CsvOptions>,
        encoding: Option<String>,
        max_row_size: usize,
        chunk_size: usize,
    ) -> PyResult<Source> {
        let format = csv.map_or(Format::Text, |options| Format::Csv(options.into()));
        let reading = Reading { format, encoding, max_row_size, chunk_size };
        let files = py.detach(|| Files::open(paths, reading)).map_err(exception)?;
        let (columns, facts) = (files.columns().map(<[_]>::to_vec), files.describe());
        let parts = Box::new(files.map(|chunk| chunk.map(Part::Chunk)));
        Ok(Source { parts: Mutex::new(Some(parts)), columns, facts, suits_workers: true })
    }

    #[staticmethod]
    fn items(items: Bound<'_, PyTuple>, part_size: usize) -> Source {
        let count = items.len();
        let others = items.iter().take(ITEM_SAMPLE_SIZE).filter(|item| !is_scalar(item)).count();
        let items = Arc::new(items.unbind());
        let part = move |start: usize| Ok(Part::Items(items.clone(), start..count.min(start + part_size)));
        Source {
            parts: Mutex::new(Some(Box::new((0..count).step_by(part_size).map(part)))),
            columns: None,
            facts: Vec::new(),
            suits_workers: others * 10 <= count.min(ITEM_SAMPLE_SIZE),
        }
    }
}

impl Source {
    pub(super) fn take_parts(&self) -> PyResult<Parts> {
        let parts = self.parts.lock().ok().and_then(|mut parts| parts.take());
        parts.ok_or_else(|| PyRuntimeError::new_err("a source can be read only once"))
    }
}

impl From<CsvOptions> for Options {
    fn from(options: CsvOptions) -> Options {
        let kind = |name: &str| match name {
            "int" => Kind::Int,
            "float" => Kind::Float,
            "bool" => Kind::Bool,
            _ => Kind::Str,
        };
        Options {
            delimiter: options.delimiter.map(|character| character as u8),
            quote: options.quote.map(|quote| quote.bytes().next()),
            decimal: options.decimal.map(|character| character as u8),
            header: options.header,
            columns: options.columns,
            types: options.types.into_iter().map(|(column, name)| (column, kind(&name))).collect(),
            null_values: options.null_values,
            skip_rows: options.skip_rows,
            skip_spaces: options.skip_spaces,
            skip_empty_rows: options.skip_empty_rows,
        }
    }
}

/// Some consecutive rows. A row is named by a range: of a chunk's bytes, or of the items.
pub(super) enum Part {
    Chunk(Chunk),
    Items(Arc<Py<PyTuple>>, Range<usize>),
}

impl Part {
    /// Calls `visit` with each row, and with its `wanted` arguments if machine code can be given them.
    ///
    /// # Safety
    /// The arguments borrow from the part, and nothing made from them may be used once it is changed or gone.
    #[inline]
    pub(super) unsafe fn scan(
        &self,
        wanted: &[bool],
        mut visit: impl FnMut(Range<usize>, Option<&[Value]>) -> ControlFlow<()>,
    ) -> Scanned {
        let (items, range) = match self {
            // SAFETY: as the caller promises.
            Part::Chunk(chunk) => return unsafe { chunk.scan(wanted, visit) },
            Part::Items(items, range) => (items, range.clone()),
        };
        let values: Vec<_> = match wanted {
            [true] => Python::attach(|py| items.bind(py).as_slice()[range.clone()].iter().map(pin).collect()),
            _ => vec![Some(Value::NONE); range.len()],
        };
        let mut rows = range.zip(&values);
        let _ = rows.try_for_each(|(index, value)| visit(index..index + 1, value.as_ref().map(std::slice::from_ref)));
        Scanned::default()
    }

    /// Leaves the rows before `position` out of later scans.
    pub(super) fn resume_at(&mut self, position: usize) {
        match self {
            Part::Chunk(chunk) => chunk.resume_at(position),
            Part::Items(_, range) => range.start = position,
        }
    }
}

fn is_scalar(item: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the item is alive.
    SCALARS.has(unsafe { augury_objects::tag_of(item.as_ptr()) })
}

fn pin(item: &Bound<'_, PyAny>) -> Option<Value> {
    // SAFETY: the part's tuple keeps the item alive, and a scalar does not change.
    is_scalar(item).then(|| unsafe { augury_objects::unbox(item.as_ptr(), Hold::Pinned) })
}
