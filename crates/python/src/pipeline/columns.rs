//! The sink that gathers rows into columns, and hands them to `augury._tables` a batch at a time.

use augury_engine::arrow::{Built, ColumnBuilder, Decoder, encode, encode_name};
use augury_objects::Hold;
use augury_runtime::{Mapping, Tag, Tuple, Value};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use rustc_hash::FxHashMap;

const BATCH_ROWS: usize = 1 << 17;
const BATCH_BYTES: usize = 4 << 20;

/// Appends a row: the cells of a result, or else the names and cells of its dict and then `None`. Cells that have no
/// encoding go to `others`. If it gives false, what it has appended is of no use.
pub(super) fn encode_row(has_cells: bool, result: &Value, out: &mut Vec<u8>, others: &mut Vec<Value>) -> bool {
    let Some(items) = Tuple::of(result).map(|result| result.items()) else { return false };
    let mut put = |out: &mut Vec<u8>, cell: &Value| others.extend((!encode(out, cell)).then(|| cell.clone()));
    if has_cells {
        items.iter().for_each(|cell| put(out, cell));
        return true;
    }
    let put_named = |name: &Value, cell: &Value| encode_name(out, name).then(|| put(out, cell)).ok_or(());
    Mapping::of(&items[0]).is_some_and(|row| row.try_for_each(put_named).is_ok()) && encode(out, &Value::NONE)
}

pub(super) struct ColumnSink {
    /// Takes a number of rows, and a dict of their columns.
    emit: Py<PyAny>,
    /// Makes a plain dict of any row.
    pub as_dict: Py<PyAny>,
    columns: Vec<Column>,
    positions: FxHashMap<Vec<u8>, usize>,
    /// The column of each cell, while results are cells.
    pub cells: Option<Vec<usize>>,
    /// If there is one, it gets the arguments of each `take`, for a sink in another process.
    pub relay: Option<Py<PyList>>,
    rows: usize,
    bytes: usize,
}

struct Column {
    name: Vec<u8>,
    builder: ColumnBuilder,
    others: Vec<Py<PyAny>>,
}

impl ColumnSink {
    pub(super) fn new(emit: Py<PyAny>, as_dict: Py<PyAny>) -> ColumnSink {
        let (columns, positions) = Default::default();
        ColumnSink { emit, as_dict, columns, positions, cells: None, relay: None, rows: 0, bytes: 0 }
    }

    /// As `Sink::expect`.
    pub(super) fn expect(&mut self, columns: Option<Vec<String>>) -> bool {
        let columns = columns.filter(|columns| !columns.is_empty());
        self.cells = columns.map(|names| names.iter().map(|name| self.position(name.as_bytes(), 0)).collect());
        self.cells.is_some()
    }

    /// As `Sink::push`.
    pub(super) fn push(&mut self, result: &Bound<'_, PyAny>) -> PyResult<PyResult<()>> {
        let py = result.py();
        let has_cells = self.cells.is_some() && result.is_exact_instance_of::<PyTuple>();
        let mut result = result.clone();
        if !has_cells {
            let row = if self.cells.is_some() { result } else { result.get_item(0)? };
            match self.as_dict.bind(py).call1((row,)) {
                Ok(row) => result = PyTuple::new(py, [row])?.into_any(),
                Err(error) => return Ok(Err(error)),
            }
        }
        let (mut bytes, mut others) = (Vec::new(), Vec::new());
        // SAFETY: the result is alive, and this thread has the GIL.
        let value = unsafe { augury_objects::unbox(result.as_ptr(), Hold::Counted) };
        if !encode_row(has_cells, &value, &mut bytes, &mut others) {
            return Ok(Err(PyTypeError::new_err("a column's name must be a str that UTF-8 can encode")));
        }
        let others = others.iter().map(|other| Ok(augury_objects::to_python(py, other)?.unbind()));
        self.take(py, has_cells, &bytes, &others.collect::<PyResult<Vec<_>>>()?).map(Ok)
    }

    /// Takes what [`encode_row`] made of some rows.
    pub(super) fn take(&mut self, py: Python<'_>, has_cells: bool, bytes: &[u8], others: &[Py<PyAny>]) -> PyResult<()> {
        if let Some(relay) = &self.relay {
            return relay.bind(py).append((has_cells, bytes, others));
        }
        let (mut cells, mut others) = (Decoder(bytes), others.iter());
        while !cells.0.is_empty() {
            let before = cells.0.len();
            match (cells.block(), &self.cells) {
                (Some(count), Some(positions)) => {
                    let rows = self.rows..self.rows + count;
                    positions
                        .iter()
                        .for_each(|&position| self.columns[position].builder.put_block(rows.clone(), &mut cells));
                    self.rows += count;
                }
                _ => self.take_row(py, has_cells, &mut cells, &mut others),
            }
            self.bytes += before - cells.0.len();
            if self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES {
                self.flush(py)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn take_row(
        &mut self,
        py: Python<'_>,
        has_cells: bool,
        cells: &mut Decoder,
        others: &mut std::slice::Iter<Py<PyAny>>,
    ) {
        for count in 0.. {
            let position = match self.cells.as_ref().filter(|_| has_cells) {
                Some(positions) => positions.get(count).copied(),
                None => cells.next().filter(|name| name.tag == Tag::Str).map(|name| self.position(name.text(), count)),
            };
            let Some(position) = position else { break };
            let (column, cell) = (&mut self.columns[position], cells.next().expect("a row is encoded whole"));
            column.builder.put(self.rows, cell);
            if cell.tag == Tag::Object {
                column.others.extend(others.next().map(|other| other.clone_ref(py)));
            }
        }
        self.rows += 1;
    }

    /// A column is a list, or the name of a type and the buffers of an array.
    pub(super) fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        let batch = PyDict::new(py);
        for Column { name, builder, others } in &mut self.columns {
            builder.pad(self.rows);
            let (name, mut others) = (String::from_utf8_lossy(name), std::mem::take(others).into_iter());
            match std::mem::take(builder).build() {
                Ok(built) => batch.set_item(name, (built.tag.type_name(), Buffer::all_of(built)))?,
                Err(builder) => {
                    let cells = builder.cells().map(|cell| match cell.value() {
                        Some(value) => augury_objects::to_python(py, &value),
                        None => Ok(others.next().expect("each mark has a value").into_bound(py)),
                    });
                    batch.set_item(name, PyList::new(py, cells.collect::<PyResult<Vec<_>>>()?)?)?;
                }
            }
        }
        self.bytes = 0;
        self.emit.call1(py, (std::mem::take(&mut self.rows), batch)).map(drop)
    }

    fn position(&mut self, name: &[u8], guess: usize) -> usize {
        if self.columns.get(guess).is_some_and(|column| column.name == name) {
            return guess;
        }
        self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.to_vec(), self.columns.len());
            self.columns.push(Column { name: name.to_vec(), builder: ColumnBuilder::default(), others: Vec::new() });
            self.columns.len() - 1
        })
    }
}

/// Memory that Arrow uses in place.
#[pyclass(frozen, module = "augury._native")]
pub struct Buffer {
    #[pyo3(get)]
    address: usize,
    #[pyo3(get)]
    size: usize,
    _owner: Box<dyn Send + Sync>,
}

impl Buffer {
    pub fn all_of(Built { tag, buffers, text }: Built) -> Vec<Buffer> {
        buffers.into_iter().map(Buffer::new).chain((tag == Tag::Str).then(|| Buffer::new(text))).collect()
    }

    fn new<T: Send + Sync + 'static>(items: Vec<T>) -> Buffer {
        Buffer { address: items.as_ptr() as usize, size: size_of_val(&items[..]), _owner: Box::new(items) }
    }
}
