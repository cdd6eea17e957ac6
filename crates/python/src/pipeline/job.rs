//! The thread that called the action: it accepts the workers' batches in order, and runs the rows that they gave back.

use std::ops::Range;
use std::time::Duration;

use augury_engine::csv::Writer;
use augury_engine::{Decoded, Next, Pool, Splicer};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use super::exception;
use super::sink::{CsvSink, OutputFile, Sink};
use super::source::{Part, Source};
use super::strategy::Strategy;
use super::worker::{self, Batch, Progress, Task};
use crate::jit::Path;

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(20);

/// One run of a stage over a source.
#[pyclass(module = "augury._native")]
pub struct Job {
    /// None once the job is closed.
    pool: Option<Pool<Task, PyResult<Batch>>>,
    arity: usize,
    splicer: Splicer,
    current: Option<Box<Current>>,
    strategy: Strategy,
    failures: Failures,
    counts: Counts,
}

/// The batch that is being accepted.
struct Current {
    part: Part,
    batch: Batch,
    accepted: Progress,
    /// How many of the rows that were given back have run.
    redone: usize,
}

#[derive(Default)]
struct Counts {
    /// By [`Path`].
    paths: [u64; 3],
    written: u64,
    malformed: u64,
    blank: u64,
}

struct Failures {
    /// Takes an exception, the file, the line and the row. Gives whether it wants the next failure too.
    report: Option<Py<PyAny>>,
    stops_job: bool,
    by_class: Py<PyDict>,
    malformed_row: Py<PyAny>,
}

#[pymethods]
impl Job {
    #[new]
    #[pyo3(signature = (source, stage, report, *, threads, compiles, may_run_ahead, stops_at_failure))]
    fn new(
        source: &Source,
        stage: &Bound<'_, PyAny>,
        report: Py<PyAny>,
        threads: usize,
        compiles: bool,
        may_run_ahead: bool,
        stops_at_failure: bool,
    ) -> PyResult<Job> {
        let py = stage.py();
        let arity = source.columns.as_ref().map_or(1, Vec::len);
        let strategy = Strategy::new(stage, compiles, may_run_ahead && source.suits_workers);
        let failures = Failures {
            report: Some(report),
            stops_job: stops_at_failure,
            by_class: PyDict::new(py).unbind(),
            malformed_row: py.import("augury._errors")?.getattr("MalformedRow")?.unbind(),
        };
        let pool = Pool::start(threads, source.take_parts()?, move |task| worker::work(task, arity, None))?;
        let (splicer, counts) = Default::default();
        Ok(Job { pool: Some(pool), arity, splicer, current: None, strategy, failures, counts })
    }

    /// The next rows, up to `limit`. Only a job that may not run ahead can be asked twice.
    fn take<'py>(&mut self, py: Python<'py>, limit: Option<usize>) -> PyResult<Bound<'py, PyList>> {
        let rows = PyList::empty(py);
        self.run(py, &mut Sink::List { rows: &rows, limit: limit.unwrap_or(usize::MAX) })?;
        Ok(rows)
    }

    fn count(&mut self, py: Python<'_>) -> PyResult<u64> {
        self.run(py, &mut Sink::Count)?;
        Ok(self.counts.written)
    }

    /// With `columns`, the stage gives their cells; without, whole rows.
    fn write_csv<'py>(
        &mut self,
        py: Python<'py>,
        file: &mut OutputFile,
        columns: Option<Bound<'py, PyList>>,
        delimiter: char,
        header: bool,
        escapes_formulas: bool,
    ) -> PyResult<()> {
        let writer = Writer { delimiter: delimiter as u8, escapes_formulas };
        self.run(py, &mut Sink::Csv(CsvSink::start(py, file.output()?, columns, writer, header)?))
    }

    /// The rows so far that were native, mixed, interpreted, malformed, written and blank, and the failures by class.
    fn counts(&self, py: Python<'_>) -> ([u64; 6], Py<PyDict>) {
        let Counts { paths: [native, mixed, interpreted], written, malformed, blank } = self.counts;
        ([native, mixed, interpreted, malformed, written, blank], self.failures.by_class.clone_ref(py))
    }

    /// Stops the workers.
    fn close(&mut self, py: Python<'_>) {
        self.strategy.cancel();
        (self.current, self.failures.report) = (None, None);
        // A worker may be waiting for the GIL.
        let pool = self.pool.take();
        py.detach(|| drop(pool));
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.pool.is_some() {
            Python::attach(|py| self.close(py));
        }
    }
}

impl Job {
    fn run<'py>(&mut self, py: Python<'py>, sink: &mut Sink<'_, 'py>) -> PyResult<()> {
        while !sink.is_full() {
            py.check_signals()?;
            let Some(mut current) = self.current.take().map_or_else(|| self.next_batch(py), |some| Ok(Some(some)))?
            else {
                break;
            };
            let given_back = current.batch.given_back.get(current.redone);
            let row = given_back.map(|given_back| given_back.row.clone());
            let until = given_back.map_or(current.batch.total, |given_back| given_back.before);

            let reached = sink.extend(&current.batch, current.accepted, until)?;
            self.counts.paths[Path::Native as usize] += reached.finished - current.accepted.finished;
            self.counts.written += reached.kept - current.accepted.kept;
            current.accepted = reached;
            match (row, &current.part) {
                _ if sink.is_full() => break,
                (None, Part::Chunk(chunk)) => self.splicer.finish(chunk, current.batch.scanned),
                (None, Part::Items(..)) => {}
                (Some(row), part) => {
                    self.redo(py, part, row.clone(), sink)?;
                    current.redone += 1;
                    if self.strategy.revise(py, sink)? {
                        self.start_over(current.part, row.end);
                    } else {
                        self.current = Some(current);
                    }
                }
            }
        }
        Ok(())
    }

    /// The next batch whose part starts where a row does.
    fn next_batch(&mut self, py: Python<'_>) -> PyResult<Option<Box<Current>>> {
        let Some(pool) = &self.pool else { return Ok(None) };
        loop {
            match py.detach(|| pool.next(PATIENCE)) {
                Next::End => return Ok(None),
                Next::NotYet => {}
                Next::Ready(task, batch) => match task.map_err(exception)? {
                    Part::Chunk(chunk) if !self.splicer.is_aligned() => {
                        if let Some(joined) = self.splicer.join(chunk) {
                            pool.put_back(Ok(Part::Chunk(joined)));
                        }
                    }
                    part => {
                        return Ok(Some(Box::new(Current {
                            part,
                            batch: batch?,
                            accepted: Progress::default(),
                            redone: 0,
                        })));
                    }
                },
            }
            py.check_signals()?;
        }
    }

    /// Discards all that the workers did after `position` in `part`, and has them follow the strategy's new orders.
    fn start_over(&self, mut part: Part, position: usize) {
        part.resume_at(position);
        let (arity, orders) = (self.arity, self.strategy.orders().cloned());
        if let Some(pool) = &self.pool {
            pool.start_over(Ok(part), move |task| worker::work(task, arity, orders.as_deref()));
        }
    }

    /// Runs a row that was given back, and delivers or reports it.
    fn redo<'py>(&mut self, py: Python<'py>, part: &Part, row: Range<usize>, sink: &mut Sink<'_, 'py>) -> PyResult<()> {
        let args = match part {
            Part::Items(items, _) => vec![items.bind(py).get_item(row.start)?],
            Part::Chunk(chunk) => {
                let mut values = Vec::new();
                // SAFETY: the values are gone before the chunk is used otherwise, and boxing copies them.
                match unsafe { chunk.decode(row.clone(), &mut values) } {
                    Decoded::Cells => {
                        values.iter().map(|value| augury_objects::to_python(py, value)).collect::<PyResult<_>>()?
                    }
                    Decoded::Blank => {
                        self.counts.blank += 1;
                        return Ok(());
                    }
                    Decoded::Malformed(message) => {
                        self.counts.malformed += 1;
                        let error = PyErr::from_value(self.failures.malformed_row.bind(py).call1((message,))?);
                        let text = || PyString::new(py, &String::from_utf8_lossy(chunk.text(row.clone()))).into_any();
                        return self.fail(py, error, part, row.start, || Ok(text()));
                    }
                }
            }
        };
        let (result, path) = self.strategy.run(py, &args);
        self.counts.paths[path as usize] += 1;
        let delivered = match result {
            Ok(result) if result.is_none() => return Ok(()),
            Ok(result) => sink.push(&result)?,
            Err(error) => Err(error),
        };
        match delivered {
            Ok(()) => self.counts.written += 1,
            Err(error) => self.fail(py, error, part, row.start, || Ok(PyTuple::new(py, &args)?.into_any()))?,
        }
        Ok(())
    }

    /// Counts and reports the failure of the row at `position`. `row` gives its arguments, or its text if it has none.
    fn fail<'py>(
        &mut self,
        py: Python<'py>,
        error: PyErr,
        part: &Part,
        position: usize,
        row: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        // Ctrl-C and `sys.exit` are not about the row.
        if !error.is_instance_of::<PyException>(py) {
            return Err(error);
        }
        let (by_class, class) = (self.failures.by_class.bind(py), error.get_type(py).name()?);
        let count = by_class.get_item(&class)?.map_or(Ok(0), |count| count.extract::<u64>())?;
        by_class.set_item(class, count + 1)?;

        let Some(report) = &self.failures.report else { return Ok(()) };
        let (source, line) = match part {
            Part::Chunk(chunk) => (Some(chunk.path().as_os_str()), self.splicer.line_at(chunk, position)),
            Part::Items(..) => (None, position as u64 + 1),
        };
        let error = error.into_value(py).into_bound(py);
        if !report.bind(py).call1((&error, source, line, row()?))?.is_truthy()? {
            self.failures.report = None;
        }
        if self.failures.stops_job { Err(PyErr::from_value(error.into_any())) } else { Ok(()) }
    }
}
