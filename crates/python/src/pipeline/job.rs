//! The thread that called the action: it accepts the workers' batches in order, and runs the rows that they gave back.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use augury_engine::{Next, Pool, Splicer};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyIterator, PyList, PyString, PyTuple, PyType};

use super::ledger::{Ledger, SOURCE, Tally};
use super::sink::Sink;
use super::source::{Part, Row, Source};
use super::strategy::Strategy;
use super::worker::{self, Batch, GivenBack, Task, Terms};

/// How long Ctrl-C may go unnoticed.
const PATIENCE: Duration = Duration::from_millis(20);
/// How long to wait for a part before asking for the rows that it has. The job may end with them, and the row that its
/// worker is at may never. The wait doubles each time, so that slow rows are seldom disturbed.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// One run of a stage over a source.
#[pyclass(module = "augury._native")]
pub struct Job {
    /// None once the job is closed.
    pool: Option<Pool<Task, PyResult<Batch>>>,
    /// That of the source which the pool reads.
    is_abandoned: Arc<AtomicBool>,
    threads: usize,
    arity: usize,
    is_plural: bool,
    /// The step that is blamed for a row that the sink refuses.
    last_step: usize,
    splicer: Splicer,
    current: Option<Box<Current>>,
    strategy: Strategy,
    ledger: Ledger,
    /// Is told `read` after each part.
    advance: Option<Py<PyAny>>,
    /// The bytes or the items so far.
    read: usize,
    longest_wait: Duration,
    /// The position and the line at which a span has ended, unless it did with its file.
    #[pyo3(get)]
    end: Option<(usize, u64)>,
}

/// What a job needs of an `augury._stage.Stage`.
#[derive(FromPyObject)]
struct Stage<'py> {
    function: Bound<'py, PyAny>,
    tables: Vec<Py<PyAny>>,
    is_plural: bool,
    last_step: usize,
    event_count: usize,
    limits: Vec<(usize, u64)>,
    may_compile: bool,
    may_run_ahead: bool,
}

/// The batch that is being accepted.
struct Current {
    part: Part,
    batch: Batch,
    /// A row that ran here, its cells, and the entries that the stage has yet to give for it.
    unfinished: Option<(Range<usize>, Py<PyTuple>, Py<PyIterator>)>,
}

#[pymethods]
impl Job {
    #[new]
    #[pyo3(signature = (source, stage, report, advance, *, threads, stops_at_failure, malformed_row))]
    fn new(
        source: &Source,
        stage: Stage<'_>,
        report: Option<Py<PyAny>>,
        advance: Option<Py<PyAny>>,
        threads: usize,
        stops_at_failure: bool,
        malformed_row: Option<Py<PyType>>,
    ) -> PyResult<Job> {
        let ledger = Ledger {
            paths: [0; 3],
            vectorized: 0,
            written: 0,
            blank: 0,
            malformed: 0,
            events: vec![0; stage.event_count],
            limits: stage.limits,
            failures: PyDict::new(stage.function.py()).unbind(),
            report,
            stops_at_failure,
            malformed_row,
        };
        let mut job = Job {
            strategy: Strategy::new(
                &stage.function,
                stage.tables,
                stage.may_compile,
                stage.may_run_ahead && source.suits_workers,
            )?,
            pool: None,
            is_abandoned: Arc::default(),
            threads,
            arity: 0,
            is_plural: stage.is_plural,
            last_step: stage.last_step,
            splicer: Splicer::default(),
            current: None,
            ledger,
            advance,
            read: 0,
            longest_wait: FIRST_WAIT,
            end: None,
        };
        job.start(source)?;
        Ok(job)
    }

    /// After it has run to its end, readies it for another source of the same rows. It keeps its machine code, and
    /// counts from nothing.
    fn restart(
        &mut self,
        py: Python<'_>,
        source: &Source,
        sink: &Sink,
        report: Option<Py<PyAny>>,
        limits: Vec<(usize, u64)>,
    ) -> PyResult<()> {
        self.stop_workers(py);
        self.ledger.clear(py);
        (self.ledger.report, self.ledger.limits) = (report, limits);
        (self.splicer, self.current, self.read, self.end) = Default::default();
        self.strategy.be_brief(py, false)?;
        self.revise(py, sink)?;
        self.start(source)
    }

    /// Runs to the end, or with `is_stepwise` until one row is written. Gives whether it may have more.
    fn run(&mut self, py: Python<'_>, sink: &mut Sink, is_stepwise: bool) -> PyResult<bool> {
        augury_tracer::finalizing::guard_thread();
        let written = self.ledger.written;
        while !is_stepwise || self.ledger.written == written {
            py.check_signals()?;
            self.current = match self.current.take() {
                Some(current) if current.unfinished.is_some() => self.take_entry(py, current, sink)?,
                _ if self.ledger.reaches_limit(&Tally::default()) => return sink.end_part(py).map(|()| false),
                Some(current) => self.take_segment(py, current, sink)?,
                None => match self.next_batch(py, sink)? {
                    None => return Ok(false),
                    current => current,
                },
            };
        }
        Ok(true)
    }

    /// The rows so far that were native, mixed, interpreted, malformed, written, blank and vectorized; how often each
    /// event came; and the failures by step and class.
    fn counts(&self, py: Python<'_>) -> ([u64; 7], Vec<u64>, Py<PyDict>) {
        let Ledger { paths: [native, mixed, interpreted], written, malformed, blank, vectorized, .. } = self.ledger;
        let rows = [native, mixed, interpreted, malformed, written, blank, vectorized];
        (rows, self.ledger.events.clone(), self.ledger.failures.clone_ref(py))
    }

    /// Stops the workers.
    fn close(&mut self, py: Python<'_>) {
        self.strategy.cancel();
        (self.current, self.ledger.report, self.advance) = (None, None, None);
        self.stop_workers(py);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.pool.is_some() {
            Python::attach(|py| self.close(py));
        }
    }
}

/// The batch to go on with, if it is still the same.
type Onward = PyResult<Option<Box<Current>>>;

impl Job {
    fn start(&mut self, source: &Source) -> PyResult<()> {
        self.arity = source.columns.as_ref().map_or(1, Vec::len);
        let (arity, orders) = (self.arity, self.strategy.orders().cloned());
        let pool = Pool::start(self.threads, source.take_parts()?.map(Task::ahead), move |task, must_stop| {
            worker::work(task, must_stop, arity, orders.as_deref())
        })?;
        if self.strategy.orders().is_some() {
            pool.widen();
        }
        (self.pool, self.is_abandoned) = (Some(pool), source.is_abandoned.clone());
        Ok(())
    }

    fn stop_workers(&mut self, py: Python<'_>) {
        // A worker may be waiting for a pipe, or for the GIL.
        self.is_abandoned.store(true, Ordering::Relaxed);
        let pool = self.pool.take();
        py.detach(|| drop(pool));
    }

    /// The next batch whose part starts where a row does.
    fn next_batch(&mut self, py: Python<'_>, sink: &Sink) -> Onward {
        let Some(pool) = &self.pool else { return Ok(None) };
        let mut since = Instant::now();
        loop {
            match py.detach(|| pool.next(PATIENCE)) {
                Next::End => return Ok(None),
                Next::NotYet if since.elapsed() < self.longest_wait => {}
                Next::NotYet => {
                    pool.hurry();
                    (since, self.longest_wait) = (Instant::now(), self.longest_wait * 2);
                }
                Next::Ready(task, batch) => match (task.part?, batch?) {
                    (Part::Chunk(chunk), _) if !self.splicer.is_aligned() => {
                        if let Some(joined) = self.splicer.join(chunk) {
                            pool.put_back(Task::rest(Part::Chunk(joined), 0));
                        }
                    }
                    (Part::Chunk(chunk), _) if chunk.past_span.is_some() => {
                        self.end = chunk.past_span.map(|position| (position, self.splicer.line_at(&chunk, 0)));
                        return Ok(None);
                    }
                    (part, mut batch) => {
                        if let Part::Table(slice) = &part {
                            self.strategy.consider_sieve(py, slice, self.arity)?;
                        }
                        // A worker starts from no totals, which is wrong for the rest of a part.
                        if let (Some(totals), Some(orders)) = (sink.current_totals(py), self.strategy.orders())
                            && !totals.is_empty()
                        {
                            batch = worker::fold_on(&part, self.arity, orders, sink, py)?;
                        }
                        return Ok(Some(Box::new(Current { part, batch, unfinished: None })));
                    }
                },
            }
            py.check_signals()?;
        }
    }

    fn take_segment(&mut self, py: Python<'_>, mut current: Box<Current>, sink: &mut Sink) -> Onward {
        let Some(segment) = current.batch.segments.next() else {
            if let (Some(position), Some(pool)) = (current.batch.stopped_at, &self.pool) {
                pool.put_back(Task::rest(current.part, position));
                return Ok(None);
            }
            if let Part::Chunk(chunk) = &current.part {
                self.splicer.finish(chunk, current.batch.scanned);
            }
            sink.end_part(py)?;
            self.read += current.part.size(current.batch.scanned);
            if let Some(advance) = &self.advance {
                advance.call1(py, (self.read,))?;
            }
            return Ok(None);
        };
        if let Some(finished) = &segment.finished {
            if self.ledger.reaches_limit(&finished.tally) {
                self.strategy.give_up();
                return Ok(self.start_over(current.part, finished.start));
            }
            sink.extend(py, &mut current.batch, finished)?;
            self.ledger.add(py, &finished.tally)?;
        }
        let Some(GivenBack { row, trial }) = segment.given_back else { return Ok(Some(current)) };

        match current.part.row(py, row.clone())? {
            Row::Blank => self.ledger.blank += 1,
            Row::Malformed { message, text } => {
                self.ledger.malformed += 1;
                if let Some(class) = &self.ledger.malformed_row {
                    let (error, text) = (class.bind(py).call1((message,))?, PyString::new(py, &text));
                    self.fail(SOURCE, error, &current.part, row.start, || Ok(text.into_any()))?;
                }
            }
            Row::Cells(mut args) => {
                args.extend(self.strategy.tables.iter().map(|table| table.bind(py).clone()));
                args.extend(sink.current_totals(py).map(|totals| totals.clone().into_any()));
                if self.ledger.report.is_none() {
                    self.strategy.be_brief(py, true)?;
                }
                let (result, path) = self.strategy.run(py, &args, trial);
                self.ledger.paths[path as usize] += 1;
                let arity = self.arity;
                let cells = || PyTuple::new(py, &args[..arity]);
                if self.is_plural {
                    current.unfinished = Some((row, cells()?.unbind(), result?.try_iter()?.unbind()));
                    return Ok(Some(current));
                }
                if let Some((step, error)) = self.deliver(&result?, sink)? {
                    self.fail(step, error, &current.part, row.start, || Ok(cells()?.into_any()))?;
                }
            }
        }
        self.after_row(py, current, row.end, sink)
    }

    fn take_entry(&mut self, py: Python<'_>, mut current: Box<Current>, sink: &mut Sink) -> Onward {
        let (row, cells, entries) = current.unfinished.as_ref().expect("the caller has looked");
        let Some(entry) = entries.bind(py).clone().next() else {
            let end = row.end;
            current.unfinished = None;
            return self.after_row(py, current, end, sink);
        };
        if let Some((step, error)) = self.deliver(&entry?, sink)? {
            self.fail(step, error, &current.part, row.start, || Ok(cells.bind(py).clone().into_any()))?;
        }
        Ok(Some(current))
    }

    /// Counts an event, or writes a result. Gives the step and the exception if the entry is a failure or leads to one.
    fn deliver<'py>(
        &mut self,
        entry: &Bound<'py, PyAny>,
        sink: &mut Sink,
    ) -> PyResult<Option<(usize, Bound<'py, PyAny>)>> {
        if entry.is_exact_instance_of::<PyInt>() {
            self.ledger.events[entry.extract::<usize>()?] += 1;
        } else if let Ok(failure) = entry.cast_exact::<PyList>() {
            return Ok(Some((failure.get_item(0)?.extract()?, failure.get_item(1)?)));
        } else if let Err(error) = sink.push(entry)? {
            return Ok(Some((self.last_step, error.into_value(entry.py()).into_bound(entry.py()).into_any())));
        } else {
            self.ledger.written += 1;
        }
        Ok(None)
    }

    /// Reconsiders how the rows from `position` on are to run.
    fn after_row(&mut self, py: Python<'_>, mut current: Box<Current>, position: usize, sink: &Sink) -> Onward {
        if self.revise(py, sink)? {
            return Ok(self.start_over(current.part, position));
        }
        if let Some(orders) = self.strategy.orders().filter(|_| current.batch.is_cut_short) {
            current.part.resume_at(position);
            current.batch = worker::fold_on(&current.part, self.arity, orders, sink, py)?;
        }
        Ok(Some(current))
    }

    /// As [`Strategy::revise`].
    fn revise(&mut self, py: Python<'_>, sink: &Sink) -> PyResult<bool> {
        self.strategy.revise(py, || Terms {
            product: sink.product(),
            is_plural: self.is_plural,
            has_limit: !self.ledger.limits.is_empty(),
            reports_failures: self.ledger.report.is_some(),
        })
    }

    /// Discards all that the workers did after `position` in `part`, and has them follow the strategy's new orders.
    fn start_over(&self, part: Part, position: usize) -> Option<Box<Current>> {
        let (arity, orders) = (self.arity, self.strategy.orders().cloned());
        self.pool.as_ref()?.start_over(Task::rest(part, position), orders.is_none(), move |task, must_stop| {
            worker::work(task, must_stop, arity, orders.as_deref())
        });
        None
    }

    /// Reports the failure of the row at `position`. `row` gives its cells, or its text if it has none.
    fn fail<'py>(
        &mut self,
        step: usize,
        error: Bound<'py, PyAny>,
        part: &Part,
        position: usize,
        row: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let py = error.py();
        self.ledger.fail(step, error, || {
            let (source, line) = part.place(py, &mut self.splicer, position)?;
            Ok((source, line, row()?))
        })
    }
}
