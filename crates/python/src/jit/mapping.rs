//! `f.map`, and the batches of other engines: many calls in one loop.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use augury_objects::Hold;
use augury_runtime::Value;
use augury_tracer::Tracer;
use pyo3::exceptions::PyException;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::columns::Column;
use super::compile::Setback;
use super::dispatcher::{Dispatcher, Target};
use super::results::Results;
use super::run::{Run, unboxed};
use super::speculation::{Path, Speculation, recursion_limit};
use super::unit::Unit;
use super::{options, parallel};

/// How many rows run between two looks at the clock and at signals.
const BATCH: usize = 512;

/// How fast batches have run, for code that calls into CPython and so may be slower than CPython.
#[derive(Default)]
pub struct Pace {
    /// The unit that was timed, by its news.
    news: Cell<u64>,
    /// How many batches were timed and the least time for a row, in machine code and in CPython.
    best: [Cell<(u32, Duration)>; 2],
    /// The time for a row in the latest round on all cores, if that went well. The next then need not be timed first.
    round: Cell<Option<Duration>>,
    /// How often in a row the globals could not be copied quickly for a round.
    pub slow_copies: Cell<u8>,
    /// Whether a thread may be waiting for LLVM. The others then had better run plain than trace.
    is_preparing: Cell<bool>,
}

impl Pace {
    const TRIALS: u32 = 3;

    fn prefers_plain(&self, unit: &Unit) -> bool {
        if self.news.replace(unit.news) != unit.news {
            self.best.iter().for_each(|best| best.set(Default::default()));
            self.round.take();
        }
        let [compiled, plain] = [self.best[0].get(), self.best[1].get()];
        if plain.0 < Pace::TRIALS { plain.0 < compiled.0 } else { plain.1 < compiled.1 }
    }

    fn note(&self, is_plain: bool, per_row: Duration) {
        self.best[usize::from(is_plain)]
            .update(|(count, best)| (count + 1, if count == 0 { per_row } else { best.min(per_row) }));
    }
}

pub struct Mapping<'a, 'py> {
    pub py: Python<'py>,
    pub target: &'a Target,
    pub columns: &'a [Column<'py>],
    /// Empty, or a byte for each row. If that is not zero there is no call: the row gives its only cell, or `None`.
    pub skipped: &'a [u8],
    /// Whether the function has no way to reach the columns.
    pub is_private: bool,
    null_errors: bool,
    end: usize,
    /// The seconds that the caller would spend on compiling. Without its word, the function's heat decides.
    budget: Option<f64>,
    /// What compiling would take, if the rows have stopped because that is more.
    price: Option<f64>,
    pub results: &'a mut Results,
    /// How many rows are left to one thread, after the others were of no use, and how many the next time.
    pub pause: (usize, usize),
}

pub fn map<'py>(
    py: Python<'py>,
    target: &Target,
    columns: &[Bound<'py, PyList>],
    null_errors: bool,
) -> PyResult<Bound<'py, PyList>> {
    let (columns, mut all) = (columns.iter().cloned().map(Column::List).collect::<Vec<_>>(), Results::new(true));
    let (columns, results, pause) = (&columns[..], &mut all, (0, BATCH));
    let forwarder = target.forwarder(py, columns.len(), Vec::new());
    let target = forwarder.as_deref().unwrap_or(target);
    Mapping {
        py,
        target,
        columns,
        skipped: &[],
        is_private: false,
        null_errors,
        end: usize::MAX,
        budget: None,
        price: None,
        results,
        pause,
    }
    .run()?;
    all.take_list(py)
}

/// Runs the rows that `results` lacks, up to `end`. After an error, their number is that of the row that raised it.
/// Nobody else may have the lists among the columns.
///
/// With a `budget` of zero they run in CPython. If compiling would take more seconds than any other, they stop, and this
/// gives how many.
#[pyfunction]
pub fn map_rows<'py>(
    function: &Bound<'py, Dispatcher>,
    columns: Vec<Column<'py>>,
    skipped: &[u8],
    null_errors: bool,
    end: usize,
    budget: f64,
    results: &mut Results,
) -> PyResult<Option<f64>> {
    let (py, columns, budget, pause) = (function.py(), &columns[..], Some(budget), (0, BATCH));
    let forwarder = function.get().0.get(py).forwarder(py, columns.len(), Vec::new());
    let (target, is_private, price) = (forwarder.as_deref().unwrap_or(function.get().0.get(py)), true, None);
    let mut mapping =
        Mapping { py, target, columns, skipped, is_private, null_errors, end, budget, price, results, pause };
    mapping.run().map(|()| mapping.price)
}

#[inline(always)]
pub fn is_skipped(skipped: &[u8], row: usize) -> bool {
    skipped.get(row).is_some_and(|&byte| byte != 0)
}

fn skip(py: Python<'_>, columns: &[Column<'_>], row: usize, results: &mut Results) -> PyResult<()> {
    match columns {
        [only] => results.push_object(only.object(row)?),
        _ => results.push_object(py.None().into_bound(py)),
    }
    Ok(())
}

/// Why a stretch of rows has ended.
enum Stop {
    AtEnd,
    /// An assumption or a column has changed.
    Changed,
    /// Only CPython has a value for a cell.
    Unfit,
    /// A row has left machine code.
    Left,
    Failed(PyErr),
}

/// Rows that run one after the other in machine code, with no look at the clock.
struct Stretch<'a, 'py> {
    py: Python<'py>,
    run: &'a Run<'a>,
    unit: &'a Unit,
    skipped: &'a [u8],
    results: &'a mut Results,
    /// How many rows have called into CPython, and how many were skipped.
    mixed: u64,
    idle: u64,
}

impl Stretch<'_, '_> {
    /// Runs up to the row `end`. The usual shapes get a loop of their own, which keeps its state in registers.
    fn run_to(&mut self, end: usize, columns: &[Column<'_>], arguments: &mut [Value]) -> Stop {
        // Code with effects could take a row out of its column.
        match (self.unit.image.has_effects, columns) {
            (true, _) => self.run_shaped::<true>(end, columns, arguments),
            (false, [only]) => self.run_shaped::<false>(end, std::slice::from_ref(only), arguments),
            (false, _) => self.run_shaped::<false>(end, columns, arguments),
        }
    }

    #[inline(always)]
    fn run_shaped<const COUNTS: bool>(&mut self, end: usize, columns: &[Column<'_>], arguments: &mut [Value]) -> Stop {
        assert!(columns.len() <= arguments.len());
        let (py, run, hold) = (self.py, self.run, if COUNTS { Hold::Counted } else { Hold::Borrowed });
        for index in self.results.len()..end {
            if is_skipped(self.skipped, index) {
                if let Err(error) = skip(py, columns, index, self.results) {
                    return Stop::Failed(error);
                }
                self.idle += 1;
                continue;
            }
            if !run.is_checked() && !run.recheck(py, self.unit) {
                return Stop::Changed;
            }
            for (argument, column) in arguments.iter_mut().zip(columns) {
                if index >= column.len() {
                    return Stop::Changed;
                }
                // SAFETY: the index is within the column, and this thread has the GIL.
                let Some(cell) = (unsafe { column.view().get(index, hold) }) else { return Stop::Unfit };
                *argument = cell;
            }
            // SAFETY: these are the function's parameters, and they outlive all that the call gives.
            let Some(result) = (unsafe { run.call(arguments) }) else { return Stop::Left };
            if let Err(error) = self.results.push_value(py, &result) {
                return Stop::Failed(error);
            }
            if run.has_called_python.get() {
                run.has_called_python.set(false);
                self.mixed += 1;
            }
        }
        Stop::AtEnd
    }
}

impl<'py> Mapping<'_, 'py> {
    fn run(&mut self) -> PyResult<()> {
        augury_tracer::finalizing::guard_thread();
        self.results.reserve(self.length().saturating_sub(self.results.len()));
        let mut last_offer = None;
        while self.results.len() < self.length() && self.price.is_none() {
            self.run_batch()?;
            Tracer::poll(self.py, &mut last_offer)?;
        }
        Ok(())
    }

    /// The function may change the columns.
    #[inline]
    pub fn length(&self) -> usize {
        self.columns.iter().map(Column::len).min().unwrap_or(0).min(self.end)
    }

    pub fn row(&self, index: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.columns.iter().map(|column| column.object(index)).collect()
    }

    fn run_batch(&mut self) -> PyResult<()> {
        let rows = self.results.len()..self.length().min(self.results.len() + BATCH);
        if self.budget == Some(0.0) || self.target.pace.is_preparing.get() {
            return self.run_plain(rows);
        }
        if is_skipped(self.skipped, rows.start) {
            return self
                .run_plain(rows.start..rows.clone().find(|&row| !is_skipped(self.skipped, row)).unwrap_or(rows.end));
        }
        let Some(speculation) = self.target.active(self.py)? else { return self.run_plain(rows) };
        let first = self.row(rows.start)?;
        let signature = &speculation.context.code.signature;
        let parameters = signature.parameters_for(speculation.function.bind(self.py), &first, &[""; 0]);
        let Some(parameters) =
            parameters.filter(|_| !signature.has_rest && !signature.has_keywords && !options::verifies())
        else {
            return self.run_each(rows, |this, row| this.target.call(this.py, row, None));
        };
        // The first version is compiled for several rows, and not for whichever came first.
        let traced = speculation.context.site(0).count.get();
        let needs_more = traced < (self.length() as u64 / 16).min(200);
        // The price is asked before a loop gets hot, and is compiled whatever that costs.
        if let Some(budget) = self.budget.filter(|budget| budget.is_finite() && traced > 0)
            && (!needs_more || speculation.context.weight() > options::heat() / 4)
        {
            self.price = Some(self.price_of(&speculation)?).filter(|&price| price > budget);
            self.budget = Some(f64::INFINITY);
            return Ok(());
        }
        if needs_more {
            return self.run_each(rows.start..rows.start + 1, |this, _| {
                (speculation.trace(this.py, &parameters), Path::Interpreted)
            });
        }
        if self.budget.is_some() && traced > 0 {
            speculation.expect_many_calls();
        }
        self.target.pace.is_preparing.set(true);
        let unit = speculation.ready_unit(self.py);
        self.target.pace.is_preparing.set(false);
        let Some(unit) = unit? else {
            return self.run_each(rows.start..rows.start + 1, |this, _| {
                (speculation.trace(this.py, &parameters), Path::Interpreted)
            });
        };

        let (is_plain, defaults) = (self.target.pace.prefers_plain(&unit), &parameters[first.len()..]);
        if let Some(per_row) = self.target.pace.round.get().filter(|_| self.pause.0 == 0) {
            self.run_round(&speculation, &unit, defaults, per_row)?;
            if self.results.len() > rows.start {
                return Ok(());
            }
        }
        let (start, mixed_before) = (Instant::now(), self.target.counts[Path::Mixed as usize].get());
        if is_plain {
            self.run_plain(rows.clone())
        } else {
            self.run_compiled(&speculation, &unit, rows.clone(), defaults)
        }?;
        let count = self.results.len() - rows.start;
        let per_row = start.elapsed() / count.max(1) as u32;
        let is_mixed = self.target.counts[Path::Mixed as usize].get() - mixed_before > count as u64 / 2;
        if (is_plain || is_mixed) && count == BATCH {
            self.target.pace.note(is_plain, per_row);
        }
        self.pause.0 = self.pause.0.saturating_sub(count);
        if is_plain || is_mixed || self.pause.0 > 0 || count == 0 {
            Ok(())
        } else {
            self.run_round(&speculation, &unit, defaults, per_row)
        }
    }

    fn price_of(&self, speculation: &Speculation) -> PyResult<f64> {
        let start = speculation.start_of_call(self.py);
        match speculation.draft(self.py, &start, false, false) {
            Ok(draft) => Ok(draft.price()),
            Err(Setback::Raised(error)) => Err(error),
            Err(Setback::Refused(_) | Setback::NotNow) => Ok(0.0),
        }
    }

    fn run_round(
        &mut self,
        speculation: &Speculation,
        unit: &Unit,
        defaults: &[Bound<'py, PyAny>],
        per_row: Duration,
    ) -> PyResult<()> {
        self.results.reserve(self.length().saturating_sub(self.results.len()));
        let per_row = parallel::run_round(self, speculation, unit, defaults, per_row)?;
        self.target.pace.round.set(per_row);
        Ok(())
    }

    fn run_plain(&mut self, rows: Range<usize>) -> PyResult<()> {
        self.run_each(rows, |this, row| {
            // SAFETY: a `Bound` is a pointer to a live object, and the result is a new reference or null.
            let result = unsafe {
                let result = ffi::PyObject_Vectorcall(
                    this.target.callable.as_ptr(),
                    row.as_ptr().cast(),
                    row.len(),
                    std::ptr::null_mut(),
                );
                Bound::from_owned_ptr_or_err(this.py, result)
            };
            (result, Path::Interpreted)
        })
    }

    fn run_each(
        &mut self,
        rows: Range<usize>,
        call: impl Fn(&Self, &[Bound<'py, PyAny>]) -> super::speculation::Outcome<'py>,
    ) -> PyResult<()> {
        let mut row = Vec::with_capacity(self.columns.len());
        for index in rows {
            row.clear();
            if self.columns.iter().any(|column| index >= column.len()) {
                break;
            }
            if is_skipped(self.skipped, index) {
                skip(self.py, self.columns, index, self.results)?;
                continue;
            }
            self.columns.iter().try_for_each(|column| column.object(index).map(|cell| row.push(cell)))?;
            let (result, path) = call(self, &row);
            self.accept(result, path)?;
        }
        Ok(())
    }

    #[inline]
    pub fn accept(&mut self, result: PyResult<Bound<'py, PyAny>>, path: Path) -> PyResult<()> {
        self.target.count(path, 1);
        self.results.push_object(match result {
            Err(error) if self.null_errors && error.is_instance_of::<PyException>(self.py) => {
                self.py.None().into_bound(self.py)
            }
            result => result?,
        });
        Ok(())
    }

    /// Runs rows until one leaves machine code, or the batch has taken long.
    fn run_compiled(
        &mut self,
        speculation: &Speculation,
        unit: &Rc<Unit>,
        rows: Range<usize>,
        defaults: &[Bound<'py, PyAny>],
    ) -> PyResult<()> {
        let py = self.py;
        let mut arguments: Vec<_> = self
            .columns
            .iter()
            .map(|_| Value::NONE)
            .chain(defaults.iter().map(|default| unboxed(Some(default))))
            .collect();
        let (run, start) = (Run::with_gil(unit, recursion_limit(py)), Instant::now());
        let mut stretch =
            Stretch { py, run: &run, unit, skipped: self.skipped, results: self.results, mixed: 0, idle: 0 };
        let mut end = rows.start + 1;
        let stop = loop {
            let stop = stretch.run_to(end, self.columns, &mut arguments);
            if !matches!(stop, Stop::AtEnd) || end == rows.end || start.elapsed() > Duration::from_millis(2) {
                break stop;
            }
            end = rows.end.min(end + 7 * (end - rows.start));
        };
        let (finished, mixed) = ((stretch.results.len() - rows.start) as u64 - stretch.idle, stretch.mixed);
        speculation.successes.update(|count| count + finished);
        self.target.count(Path::Native, finished - mixed);
        self.target.count(Path::Mixed, mixed);
        match stop {
            Stop::AtEnd | Stop::Changed => Ok(()),
            Stop::Unfit => self.run_plain(self.results.len()..self.results.len() + 1),
            Stop::Left => self.accept(speculation.after_exit(py, unit, &run), Path::Interpreted),
            Stop::Failed(error) => Err(error),
        }
    }
}
