//! Some rows of a table, whose columns `augury._arrow` loads when they are first wanted.

use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use augury_engine::arrow::{Array, Layout};
use augury_runtime::Value;
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::source::{Row, pin};

pub(super) struct Slice {
    /// An `augury._arrow.Slice`.
    loader: Py<PyAny>,
    columns: Box<[OnceLock<Column>]>,
    pub size: usize,
    pub range: Range<usize>,
}

pub(super) enum Column {
    /// The buffers live as long as the object, which is the array.
    Arrow(Array<'static>, Py<PyAny>),
    Objects(Py<PyTuple>),
    /// An array that only pyarrow can read, and not all of it.
    Faulty(Py<PyAny>),
}

/// An `augury._arrow.Buffers`.
#[derive(FromPyObject)]
pub struct Buffers {
    kind: String,
    width: usize,
    names: Vec<String>,
    offset: usize,
    /// The address and the size of each.
    extents: Vec<(usize, usize)>,
    children: Vec<Buffers>,
}

impl Slice {
    pub(super) fn new(loader: Bound<'_, PyAny>, width: usize) -> PyResult<Slice> {
        let (size, columns) = (loader.len()?, (0..width).map(|_| OnceLock::new()).collect());
        Ok(Slice { loader: loader.unbind(), columns, size, range: 0..size })
    }

    pub(super) fn column(&self, index: usize) -> PyResult<&Column> {
        if let Some(column) = self.columns[index].get() {
            return Ok(column);
        }
        let column = Python::attach(|py| -> PyResult<_> {
            let (owner, buffers): (Bound<PyAny>, Option<Buffers>) =
                self.loader.bind(py).call_method1("column", (index,))?.extract()?;
            Ok(match buffers {
                Some(buffers) => Column::Arrow(buffers.into_array()?, owner.unbind()),
                None if owner.is_instance_of::<PyTuple>() => Column::Objects(owner.cast_into()?.unbind()),
                None => Column::Faulty(owner.unbind()),
            })
        })?;
        Ok(self.columns[index].get_or_init(|| column))
    }

    /// A column that is read in place. An error is left to the scan.
    pub(super) fn array(&self, index: usize) -> Option<&Array<'static>> {
        if let Column::Arrow(array, _) = self.column(index).ok()? { Some(array) } else { None }
    }

    /// As [`super::source::Part::scan`], for some of the rows.
    ///
    /// # Safety
    /// As there.
    #[inline]
    pub(super) unsafe fn scan(
        &self,
        mut rows: impl Iterator<Item = usize>,
        wanted: &[bool],
        arguments: &mut [Value],
        mut visit: impl FnMut(Range<usize>, Option<&[Value]>) -> ControlFlow<()>,
    ) -> PyResult<ControlFlow<()>> {
        let in_use = (0..wanted.len()).filter(|&index| wanted[index]).map(|index| Ok((index, self.column(index)?)));
        let in_use = in_use.collect::<PyResult<Vec<_>>>()?;
        Ok(rows.try_for_each(|row| {
            // SAFETY: as the caller promises.
            let is_fit = in_use
                .iter()
                .all(|&(index, column)| unsafe { column.get(row).map(|cell| arguments[index] = cell).is_some() });
            visit(row..row + 1, is_fit.then_some(arguments))
        }))
    }

    pub(super) fn row<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Row<'py>> {
        let cell = |column: &Column| match column {
            Column::Faulty(array) => array.bind(py).get_item(row)?.call_method0("as_py"),
            Column::Objects(cells) => cells.bind(py).get_item(row),
            // SAFETY: boxing copies the value, which is gone at once.
            Column::Arrow(array, owner) => match unsafe { array.get(row) } {
                Some(value) => augury_objects::to_python(py, &value),
                None => owner.bind(py).get_item(row)?.call_method0("as_py"),
            },
        };
        let mut cells = Vec::with_capacity(self.columns.len());
        for index in 0..self.columns.len() {
            match cell(self.column(index)?) {
                Ok(cell) => cells.push(cell),
                Err(error)
                    if error.is_instance_of::<PyOverflowError>(py) || error.is_instance_of::<PyValueError>(py) =>
                {
                    let (number, cause) = (index + 1, error.value(py));
                    let message =
                        format!("Python has no value for the cell in column {number} ({cause}); cast that column");
                    return Ok(Row::Malformed { message, text: String::new() });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Row::Cells(cells))
    }

    /// The file, and the number in it of a row.
    pub(super) fn place<'py>(&self, py: Python<'py>, row: usize) -> PyResult<(Bound<'py, PyAny>, u64)> {
        self.loader.bind(py).call_method1("place", (row,))?.extract()
    }
}

impl Column {
    /// `None` if machine code cannot be given the cell.
    ///
    /// # Safety
    /// The value borrows from the column.
    #[inline]
    pub(super) unsafe fn get(&self, row: usize) -> Option<Value> {
        // SAFETY: as the caller promises. A tuple does not change, and no count is touched.
        unsafe {
            match self {
                Column::Arrow(array, _) => array.get(row),
                Column::Faulty(_) => None,
                Column::Objects(cells) => pin(&cells.bind(Python::assume_attached()).as_slice()[row]),
            }
        }
    }
}

impl Buffers {
    /// Whoever keeps the result must keep the owner of the buffers too.
    pub fn into_array(self) -> PyResult<Array<'static>> {
        let Buffers { kind, width, names, offset, extents, children } = self;
        let layout = match &*kind {
            "null" => Layout::Null,
            "bool" => Layout::Bool,
            "signed" => Layout::Signed { width },
            "unsigned" => Layout::Unsigned { width },
            "float" => Layout::Float { width },
            "text" => Layout::Text { width },
            "text view" => Layout::TextView,
            "bytes" => Layout::Bytes { width },
            "date" => Layout::Date,
            "timestamp" => Layout::Timestamp { unit: width as i64 },
            "duration" => Layout::Duration { unit: width as i64 },
            "list" => Layout::List { width },
            "struct" => Layout::Struct { names },
            "dictionary" => Layout::Dictionary,
            _ => return Err(PyValueError::new_err(format!("no layout is named {kind}"))),
        };
        let buffer = |(address, size): (usize, usize)| match size {
            0 => &[][..],
            // SAFETY: this is a buffer of an immutable array, which the column keeps alive.
            _ => unsafe { std::slice::from_raw_parts(address as *const u8, size) },
        };
        let children = children.into_iter().map(Buffers::into_array).collect::<PyResult<_>>()?;
        Ok(Array { layout, offset, buffers: extents.into_iter().map(buffer).collect(), children })
    }
}
