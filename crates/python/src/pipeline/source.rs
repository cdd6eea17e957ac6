//! Where rows come from, in parts that workers take one at a time.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use augury_engine::csv::{Kind, Options};
use augury_engine::{Chunk, Decoded, Files, Format, Reading, Scanned, Span, Splicer};
use augury_runtime::host::Hold;
use augury_runtime::{Tag, Tags, Value};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};

use super::table::Slice;
use super::{exception, is_interrupted, raised};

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
    Tag::DateTime,
    Tag::Time,
    Tag::TimeDelta,
    Tag::Float64,
    Tag::Int64,
]);

/// The items that are looked at to tell whether workers can read most.
const ITEM_SAMPLE_SIZE: usize = 1000;

pub(super) type Parts = Box<dyn Iterator<Item = PyResult<Part>> + Send>;

/// An opened source, which one job can read.
#[pyclass(frozen, module = "augury._native")]
pub struct Source {
    parts: Mutex<Option<Parts>>,
    #[pyo3(get)]
    pub(super) columns: Option<Vec<String>>,
    /// The options that the first file is read with, detected or given.
    #[pyo3(get)]
    facts: Vec<(String, String)>,
    /// Where in its file the first part starts, if it has one.
    #[pyo3(get)]
    start: Option<usize>,
    pub(super) suits_workers: bool,
    /// Set when no more rows are wanted, so that a worker stops waiting for a pipe.
    pub(super) is_abandoned: Arc<AtomicBool>,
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
    /// The rows of CSV files, or without `csv` the lines of text files, which may leave out the blank ones.
    /// With `span`, which has the fields of a [`Span`], they are only those of a part of the last file.
    #[staticmethod]
    #[allow(clippy::too_many_arguments)]
    fn files(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        csv: Option<CsvOptions>,
        skips_blank_lines: bool,
        encoding: Option<String>,
        max_row_size: usize,
        chunk_size: usize,
        span: Option<(usize, bool, usize)>,
    ) -> PyResult<Source> {
        let format = csv.map_or(Format::Text { skips_blank_lines }, |options| Format::Csv(options.into()));
        let is_abandoned = Arc::<AtomicBool>::default();
        let (caller, flag) = (thread::current().id(), is_abandoned.clone());
        let watch =
            move || if thread::current().id() == caller { is_interrupted() } else { flag.load(Ordering::Relaxed) };
        let reading = Reading { format, encoding, max_row_size, chunk_size, watch: Arc::new(watch) };
        let open = || match span {
            Some((start, is_exact, stop)) => Files::open_span(&paths, reading, Span { start, is_exact, stop }),
            None => Files::open(paths, reading),
        };
        let files = py.detach(open).map_err(|error| raised(py, error))?;
        let (columns, start) = (files.columns().map(<[_]>::to_vec), files.position());
        let facts = files.describe().into_iter().map(|(option, value)| (option.to_owned(), value)).collect();
        let parts = Box::new(files.map(|chunk| chunk.map(Part::Chunk).map_err(exception)));
        Ok(Source { parts: Mutex::new(Some(parts)), columns, facts, start, suits_workers: true, is_abandoned })
    }

    /// `slices` gives an `augury._arrow.Slice` for each part.
    #[staticmethod]
    fn table(slices: Py<PyIterator>, columns: Vec<String>, facts: Vec<(String, String)>) -> Source {
        let width = columns.len();
        let next = move || {
            Python::attach(|py| Some(slices.bind(py).clone().next()?.and_then(|slice| Slice::new(slice, width))))
        };
        let parts = Box::new(std::iter::from_fn(next).map(|slice| slice.map(Part::Table)));
        Source {
            parts: Mutex::new(Some(parts)),
            columns: Some(columns),
            facts,
            start: None,
            suits_workers: true,
            is_abandoned: Arc::default(),
        }
    }

    /// With `columns`, each item is a tuple of cells.
    #[staticmethod]
    fn items(items: Bound<'_, PyTuple>, columns: Option<Vec<String>>, part_size: usize) -> Source {
        let (count, has_cells) = (items.len(), columns.is_some());
        let sample = items.as_slice().iter().take(ITEM_SAMPLE_SIZE);
        let others = sample.filter(|item| !cells(item, has_cells).iter().all(is_scalar)).count();
        let items = Arc::new(items.unbind());
        let part = move |start: usize| {
            let range = start..count.min(start + part_size);
            Ok(Part::Items { items: items.clone(), has_cells, size: range.len(), range })
        };
        Source {
            parts: Mutex::new(Some(Box::new((0..count).step_by(part_size).map(part)))),
            columns,
            facts: Vec::new(),
            start: None,
            suits_workers: others * 10 <= count.min(ITEM_SAMPLE_SIZE),
            is_abandoned: Arc::default(),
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
    Table(Slice),
    Items { items: Arc<Py<PyTuple>>, has_cells: bool, size: usize, range: Range<usize> },
}

/// A row, for CPython.
pub(super) enum Row<'py> {
    Cells(Vec<Bound<'py, PyAny>>),
    Blank,
    Malformed { message: String, text: String },
}

impl Part {
    pub(super) fn load(&mut self) -> PyResult<()> {
        if let Part::Chunk(chunk) = self { chunk.load().map_err(exception) } else { Ok(()) }
    }

    /// Where it starts, if it is only for finishing a row of the part before.
    pub(super) fn past_span(&self) -> Option<usize> {
        if let Part::Chunk(chunk) = self { chunk.past_span } else { None }
    }

    /// Calls `visit` with each row, and with `arguments` if machine code can be given the `wanted` cells in them.
    ///
    /// # Safety
    /// The arguments borrow from the part, and nothing made from them may be used once it is changed or gone.
    #[inline]
    pub(super) unsafe fn scan(
        &self,
        wanted: &[bool],
        arguments: &mut [Value],
        mut visit: impl FnMut(Range<usize>, Option<&[Value]>) -> ControlFlow<()>,
    ) -> PyResult<Scanned> {
        let (items, has_cells, range) = match self {
            // SAFETY: as the caller promises.
            Part::Chunk(chunk) => return Ok(unsafe { chunk.scan(wanted, arguments, visit) }),
            Part::Table(slice) => {
                // SAFETY: as the caller promises.
                return unsafe { slice.scan(slice.range.clone(), wanted, arguments, visit) }
                    .map(|_| Scanned::default());
            }
            Part::Items { items, has_cells, range, .. } => (items, *has_cells, range.clone()),
        };
        // SAFETY: only tuples and scalars are read, which do not change, and no count is touched.
        let items = items.bind(unsafe { Python::assume_attached() }).as_slice();
        let in_use: Vec<_> = (0..wanted.len()).filter(|&column| wanted[column]).collect();
        let _ = range.into_iter().try_for_each(|index| {
            let cells = cells(&items[index], has_cells);
            let is_fit =
                in_use.iter().all(|&column| pin(&cells[column]).map(|cell| arguments[column] = cell).is_some());
            visit(index..index + 1, is_fit.then_some(arguments))
        });
        Ok(Scanned::default())
    }

    /// Why [`Part::scan`] gave no arguments for a row.
    pub(super) fn fault(&self, row: Range<usize>) -> Decoded {
        match self {
            // SAFETY: the values are gone at once.
            Part::Chunk(chunk) => unsafe { chunk.decode(row, &mut Vec::new()) },
            Part::Table(_) | Part::Items { .. } => Decoded::Cells,
        }
    }

    pub(super) fn row<'py>(&self, py: Python<'py>, row: Range<usize>) -> PyResult<Row<'py>> {
        let chunk = match self {
            Part::Chunk(chunk) => chunk,
            Part::Table(slice) => return slice.row(py, row.start),
            Part::Items { items, has_cells, .. } => {
                return Ok(Row::Cells(cells(&items.bind(py).as_slice()[row.start], *has_cells).to_vec()));
            }
        };
        let mut values = Vec::new();
        // SAFETY: the values are gone before the chunk is used otherwise, and boxing copies them.
        Ok(match unsafe { chunk.decode(row.clone(), &mut values) } {
            Decoded::Cells => {
                Row::Cells(values.iter().map(|value| augury_objects::to_python(py, value)).collect::<PyResult<_>>()?)
            }
            Decoded::Blank => Row::Blank,
            Decoded::Malformed(message) => {
                Row::Malformed { message, text: String::from_utf8_lossy(chunk.text(row)).into_owned() }
            }
        })
    }

    /// The file of the row at `position`, or `None`, and its line or its number.
    pub(super) fn place<'py>(
        &self,
        py: Python<'py>,
        splicer: &mut Splicer,
        position: usize,
    ) -> PyResult<(Bound<'py, PyAny>, u64)> {
        Ok(match self {
            Part::Chunk(chunk) => {
                (chunk.path().as_os_str().into_pyobject(py)?.into_any(), splicer.line_at(chunk, position))
            }
            Part::Table(slice) => slice.place(py, position)?,
            Part::Items { .. } => (py.None().into_bound(py), position as u64 + 1),
        })
    }

    /// How many bytes or items it stands for.
    pub(super) fn size(&self, scanned: Scanned) -> usize {
        match self {
            Part::Chunk(_) => scanned.end,
            Part::Table(Slice { size, .. }) | Part::Items { size, .. } => *size,
        }
    }

    pub(super) fn start(&self) -> usize {
        match self {
            Part::Chunk(chunk) => chunk.start(),
            Part::Table(Slice { range, .. }) | Part::Items { range, .. } => range.start,
        }
    }

    /// Leaves the rows before `position` out of later scans.
    pub(super) fn resume_at(&mut self, position: usize) {
        match self {
            Part::Chunk(chunk) => chunk.resume_at(position),
            Part::Table(Slice { range, .. }) | Part::Items { range, .. } => range.start = position,
        }
    }
}

fn cells<'a, 'py>(item: &'a Bound<'py, PyAny>, has_cells: bool) -> &'a [Bound<'py, PyAny>] {
    match item.cast_exact::<PyTuple>() {
        Ok(cells) if has_cells => cells.as_slice(),
        _ => std::slice::from_ref(item),
    }
}

fn is_scalar(item: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the item is alive.
    SCALARS.has(unsafe { augury_objects::tag_of(item.as_ptr()) })
}

pub(super) fn pin(item: &Bound<'_, PyAny>) -> Option<Value> {
    // SAFETY: the part's tuple keeps the item alive, and a scalar does not change.
    is_scalar(item).then(|| unsafe { augury_objects::unbox(item.as_ptr(), Hold::Pinned) })
}
