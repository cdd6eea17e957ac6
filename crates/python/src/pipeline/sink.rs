//! Where rows go. One sink may take the rows of several jobs, one after another.
//!
//! A *relay* stands in for a sink in another process. It starts from that sink's `state`, and lists its *pieces*: rows,
//! text, encoded cells or the totals of each part. The sink then `absorb`s them, as if it had taken the rows itself.

use augury_objects::Hold;
use augury_runtime::{Tags, Tuple, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};

use super::columns::ColumnSink;
use super::output::OutputFile;
use super::text::{Target, TextForm, TextSink};
use super::worker::{Batch, Finished};

#[pyclass(module = "augury._native")]
pub struct Sink(Kind);

enum Kind {
    Count,
    Rows(Py<PyList>),
    Text(TextSink),
    Columns(ColumnSink),
    Totals {
        /// Those of the current part, by key.
        totals: Py<PyDict>,
        merge: Py<PyAny>,
        are_frozen: bool,
    },
}

/// What workers make of a stage's results.
#[derive(Clone, PartialEq)]
pub(super) enum Product {
    Count,
    Objects,
    Text(TextForm),
    Columns { has_cells: bool },
    Totals,
}

#[pymethods]
impl Sink {
    #[staticmethod]
    fn count() -> Sink {
        Sink(Kind::Count)
    }

    /// Appends the one item of each result to `rows`.
    #[staticmethod]
    fn rows(rows: Py<PyList>) -> Sink {
        Sink(Kind::Rows(rows))
    }

    #[staticmethod]
    fn csv(file: Bound<'_, OutputFile>, delimiter: char, header: bool, escapes_formulas: bool) -> Sink {
        let writer = augury_engine::csv::Writer { delimiter: delimiter as u8, escapes_formulas };
        Sink(Kind::Text(TextSink::csv(file.py(), Target::File(file.unbind()), writer, header)))
    }

    /// Writes the one string of each result as a line.
    #[staticmethod]
    fn lines(file: Bound<'_, OutputFile>) -> Sink {
        Sink(Kind::Text(TextSink::lines(file.py(), Target::File(file.unbind()))))
    }

    /// Gives `emit` batches of columns. `as_dict` makes a plain dict of a row.
    #[staticmethod]
    fn columns(emit: Py<PyAny>, as_dict: Py<PyAny>) -> Sink {
        Sink(Kind::Columns(ColumnSink::new(emit, as_dict)))
    }

    /// Takes a key and its new total. The stage gets the totals so far, and `merge` gets those of each whole part.
    #[staticmethod]
    fn totals(merge: Bound<'_, PyAny>) -> Sink {
        Sink(Kind::Totals { totals: PyDict::new(merge.py()).unbind(), merge: merge.unbind(), are_frozen: true })
    }

    #[staticmethod]
    fn relay(state: (String, Bound<'_, PyAny>), pieces: Bound<'_, PyList>) -> PyResult<Sink> {
        let (py, (kind, details)) = (pieces.py(), state);
        Ok(match &*kind {
            "rows" => Sink::rows(pieces.unbind()),
            "totals" => Sink::totals(pieces.getattr("append")?),
            "text" => {
                let mut text = TextSink::lines(py, Target::Relay(pieces.unbind()));
                text.set_state(details.extract()?);
                Sink(Kind::Text(text))
            }
            "columns" => {
                let (as_dict, has_cells): (_, bool) = details.extract()?;
                let mut sink = ColumnSink::new(py.None(), as_dict);
                (sink.cells, sink.relay) = (has_cells.then(Vec::new), Some(pieces.unbind()));
                Sink(Kind::Columns(sink))
            }
            _ => Sink::count(),
        })
    }

    /// Its kind, and what a relay must know of it.
    fn state(&self, py: Python<'_>) -> PyResult<(&'static str, Py<PyAny>)> {
        Ok(match &self.0 {
            Kind::Count => ("count", py.None()),
            Kind::Rows(_) => ("rows", py.None()),
            Kind::Totals { .. } => ("totals", py.None()),
            Kind::Text(text) => ("text", text.state(py).into_py_any(py)?),
            Kind::Columns(sink) => ("columns", (&sink.as_dict, sink.cells.is_some()).into_py_any(py)?),
        })
    }

    /// Whether its next row may change its state, so that only one relay at a time can stand in for it.
    fn is_undecided(&self) -> bool {
        matches!(&self.0, Kind::Text(text) if text.form.is_undecided())
    }

    /// Takes the pieces of a relay, and the state in which that ended.
    fn absorb(&mut self, pieces: Bound<'_, PyList>, state: (String, Bound<'_, PyAny>)) -> PyResult<()> {
        let py = pieces.py();
        if let Kind::Text(text) = &mut self.0 {
            text.set_state(state.1.extract()?);
        }
        pieces.iter().try_for_each(|piece| match &mut self.0 {
            Kind::Count => Ok(()),
            Kind::Rows(rows) => rows.bind(py).append(piece),
            Kind::Totals { merge, .. } => merge.call1(py, (piece,)).map(drop),
            Kind::Text(text) => text.write(py, piece.extract()?),
            Kind::Columns(sink) => {
                let (has_cells, bytes, others): (_, Bound<PyBytes>, Vec<_>) = piece.extract()?;
                sink.take(py, has_cells, bytes.as_bytes(), &others)
            }
        })
    }

    /// Tells of the columns of the next job's rows, if they are known. Gives whether its results are to be cells.
    fn expect(&mut self, py: Python<'_>, columns: Option<Bound<'_, PyList>>) -> PyResult<bool> {
        match &mut self.0 {
            Kind::Text(text) => text.expect(py, columns),
            Kind::Columns(sink) => Ok(sink.expect(columns.map(|columns| columns.extract()).transpose()?)),
            _ => Ok(false),
        }
    }

    /// Passes on the rows that it still holds, after the last job.
    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        if let Kind::Columns(sink) = &mut self.0 { sink.flush(py) } else { Ok(()) }
    }
}

impl Sink {
    pub(super) fn product(&self) -> Product {
        match &self.0 {
            Kind::Count => Product::Count,
            Kind::Rows(_) => Product::Objects,
            Kind::Text(text) => Product::Text(text.form.clone()),
            Kind::Columns(sink) => Product::Columns { has_cells: sink.cells.is_some() },
            Kind::Totals { .. } => Product::Totals,
        }
    }

    pub(super) fn current_totals<'py>(&self, py: Python<'py>) -> Option<&Bound<'py, PyDict>> {
        if let Kind::Totals { totals, .. } = &self.0 { Some(totals.bind(py)) } else { None }
    }

    /// Whether no total of the current part can be changed in place.
    pub(super) fn has_frozen_totals(&self) -> bool {
        !matches!(self.0, Kind::Totals { are_frozen: false, .. })
    }

    /// Takes the result of a row that ran here. The inner error is that row's failure, and the outer ends the job.
    pub(super) fn push(&mut self, result: &Bound<'_, PyAny>) -> PyResult<PyResult<()>> {
        let item = |index| result.cast::<PyTuple>()?.get_item(index);
        match &mut self.0 {
            Kind::Count => Ok(Ok(())),
            Kind::Rows(rows) => rows.bind(result.py()).append(item(0)?).map(Ok),
            Kind::Text(text) => text.push(result),
            Kind::Columns(sink) => sink.push(result),
            Kind::Totals { totals, are_frozen, .. } => {
                let total = item(1)?;
                // SAFETY: the total is alive, and this thread has the GIL.
                *are_frozen &= is_frozen(&unsafe { augury_objects::unbox(total.as_ptr(), Hold::Counted) }, 0);
                Ok(totals.bind(result.py()).set_item(item(0)?, total))
            }
        }
    }

    /// Takes what a worker made of some rows.
    pub(super) fn extend(&mut self, py: Python<'_>, batch: &mut Batch, finished: &Finished) -> PyResult<()> {
        match &mut self.0 {
            Kind::Count => Ok(()),
            Kind::Rows(rows) => {
                batch.objects[finished.values.clone()].iter().try_for_each(|row| rows.bind(py).append(row))
            }
            Kind::Text(text) => text.write(py, &batch.text[finished.text.clone()]),
            Kind::Columns(sink) => {
                let (bytes, others) = (&batch.text[finished.text.clone()], &batch.objects[finished.values.clone()]);
                sink.take(py, sink.cells.is_some(), bytes, others)
            }
            Kind::Totals { totals, are_frozen, .. } => {
                if let Some(folded) = batch.objects.pop() {
                    *are_frozen = !batch.has_mutable_totals;
                    *totals = folded.into_bound(py).cast_into()?.unbind();
                }
                Ok(())
            }
        }
    }

    pub(super) fn end_part(&mut self, py: Python<'_>) -> PyResult<()> {
        if let Kind::Totals { totals, merge, are_frozen } = &mut self.0 {
            *are_frozen = true;
            merge.call1(py, (std::mem::replace(totals, PyDict::new(py).unbind()),))?;
        }
        Ok(())
    }
}

/// Whether machine code can change nothing in a total.
pub(super) fn is_frozen(total: &Value, depth: u32) -> bool {
    match Tuple::of(total) {
        Some(tuple) => depth < 8 && tuple.items().iter().all(|item| is_frozen(item, depth + 1)),
        None => !Tags::HOLDERS.has(total.tag()),
    }
}
