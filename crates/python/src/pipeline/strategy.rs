//! Decides how the next rows run: observed, on the workers, or one at a time with the GIL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use augury_optimize::sieve::Need;
use augury_tracer::{Effects, UnderGil};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::sifting::Sieve;
use super::sink::Product;
use super::table::Slice;
use super::worker::{Orders, Terms, Trial};
use crate::jit::{Path, Pinned, Stage, verify};

/// How many rows the compiler sees before its first attempt.
const OBSERVED_ROWS: u64 = 300;
/// How many rows run one at a time after the first change to what workers read. It grows with each change.
const FIRST_PAUSE: u64 = 2000;
/// About what a row costs in the tracer, and in machine code with the GIL.
const TRACED_ROW: Duration = Duration::from_micros(10);
const SERIAL_ROW: Duration = Duration::from_micros(1);
/// The time that checks may take beyond what the workers have saved. After it, the rows run one at a time.
const FREE_CHECKS: Duration = Duration::from_millis(500);

pub(super) struct Strategy {
    function: Function,
    pub tables: Arc<[Py<PyAny>]>,
    /// None if compilation is off.
    stage: Option<UnderGil<Stage>>,
    /// Whether rows may run ahead of the one that is being delivered.
    may_run_ahead: bool,
    phase: Phase,
    pause: u64,
    checks: Checks,
}

/// The cost of checking that all which the workers read is as it was. It grows with the size of that.
#[derive(Default)]
struct Checks {
    is_slow: bool,
    excess: Duration,
}

enum Phase {
    Observing {
        rows_left: u64,
    },
    Serial {
        rows_left: u64,
    },
    Parallel(Arc<Orders>),
    /// The latest row changed something that the workers' code had read.
    Disturbed,
}

impl Strategy {
    pub(super) fn new(
        function: &Bound<'_, PyAny>,
        tables: Vec<Py<PyAny>>,
        compiles: bool,
        may_run_ahead: bool,
    ) -> PyResult<Strategy> {
        let globals = function.getattr("__globals__")?.unbind();
        Ok(Strategy {
            function: Function { object: function.clone().unbind(), globals, is_brief: false },
            tables: tables.into(),
            stage: (compiles && augury_objects::layouts_hold()).then(|| UnderGil::new(Stage::new(function))),
            may_run_ahead,
            phase: Phase::Observing { rows_left: OBSERVED_ROWS },
            pause: FIRST_PAUSE,
            checks: Checks::default(),
        })
    }

    /// Says whether from now on the class of an exception is enough.
    pub(super) fn be_brief(&mut self, py: Python<'_>, is_brief: bool) -> PyResult<()> {
        let was_brief = std::mem::replace(&mut self.function.is_brief, is_brief);
        if was_brief == is_brief { Ok(()) } else { self.function.set_brief(py, is_brief) }
    }

    /// Runs a row that was given back.
    pub(super) fn run<'py>(
        &mut self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        trial: Trial,
    ) -> (PyResult<Bound<'py, PyAny>>, Path) {
        let function = self.function.object.bind(py);
        let plain = || PyTuple::new(py, args).and_then(|args| function.call1(args));
        let trial = match (trial, self.orders()) {
            (Trial::Sampled, Some(orders)) => {
                match self.function.briefly(py, || verify::compare_pinned(&orders.code, function, args)) {
                    Ok(true) => Trial::Finished,
                    Ok(false) => Trial::Left,
                    Err(error) => return (Err(error), Path::Interpreted),
                }
            }
            _ => trial,
        };
        let Some(stage) = self.stage.as_ref().filter(|_| trial != Trial::Finished).map(|stage| stage.get(py)) else {
            return (plain(), Path::Interpreted);
        };
        let orders = match &mut self.phase {
            Phase::Serial { rows_left } => {
                *rows_left -= 1;
                return stage.call(py, args);
            }
            Phase::Observing { rows_left } => {
                *rows_left -= 1;
                return (stage.observe(py, args).0, Path::Interpreted);
            }
            Phase::Disturbed => return (plain(), Path::Interpreted),
            Phase::Parallel(orders) => orders,
        };

        // CPython is much faster than the tracer, but does not say what it has changed, so all must be checked.
        let is_instructive = trial == Trial::Left && stage.take_back();
        let (result, effects) =
            if is_instructive || self.checks.is_slow { stage.observe(py, args) } else { (plain(), Effects::UNKNOWN) };
        let started = Instant::now();
        let survives = self.function.briefly(py, || Ok(orders.code.survives(py, &effects))).unwrap_or(false);
        let time = started.elapsed();
        if effects.is_unknown {
            self.checks.is_slow = time > TRACED_ROW;
            self.checks.excess += time.saturating_sub(TRACED_ROW);
        }
        let gain = SERIAL_ROW.mul_f64(orders.code.successes.load(Ordering::Relaxed) as f64);
        self.may_run_ahead &= self.checks.excess < gain + FREE_CHECKS;
        if !survives || !self.may_run_ahead {
            orders.is_cancelled.store(true, Ordering::Relaxed);
            self.phase = Phase::Disturbed;
        }
        (result, Path::Interpreted)
    }

    /// Reconsiders after each row that ran here. If it gives true, the workers must start over with new `orders`.
    pub(super) fn revise(&mut self, py: Python<'_>, terms: impl Fn() -> Terms) -> PyResult<bool> {
        let Some(stage) = self.stage.as_ref().map(|stage| stage.get(py)) else { return Ok(false) };
        let compile = || self.function.briefly(py, || stage.compile(py));
        let mut rows_left = u64::MAX;
        let code: Option<Arc<Pinned>> = match &self.phase {
            Phase::Observing { rows_left: 0 } | Phase::Serial { rows_left: 0 } if !self.may_run_ahead => None,
            Phase::Observing { rows_left: 0 } | Phase::Serial { rows_left: 0 } => compile()?,
            Phase::Parallel(orders) if stage.wants_recompiling() => {
                orders.is_cancelled.store(true, Ordering::Relaxed);
                compile()?
            }
            Phase::Parallel(orders) if orders.terms != terms() => Some(orders.code.clone()),
            Phase::Disturbed => {
                (rows_left, self.pause) = (self.pause, self.pause.saturating_mul(4));
                None
            }
            _ => return Ok(false),
        };
        let had_orders = matches!(self.phase, Phase::Parallel(_) | Phase::Disturbed);
        self.cancel();
        let orders = |code| Orders {
            code,
            terms: terms(),
            tables: self.tables.clone(),
            is_cancelled: AtomicBool::new(false),
            sieve: OnceLock::new(),
        };
        self.phase = code.map_or(Phase::Serial { rows_left }, |code| Phase::Parallel(Arc::new(orders(code))));
        Ok(had_orders || self.orders().is_some())
    }

    /// Gives the workers a sieve for slices like this one, once that is worth compiling.
    pub(super) fn consider_sieve(&self, py: Python<'_>, slice: &Slice, arity: usize) -> PyResult<()> {
        let (Some(orders), Some(stage)) = (self.orders(), self.stage.as_ref().map(|stage| stage.get(py))) else {
            return Ok(());
        };
        if orders.sieve.get().is_some() || orders.terms.is_plural || verify::verifies() || !stage.is_worth_a_sieve() {
            return Ok(());
        }
        let need = match orders.terms.product {
            Product::Count => Need::Nothing,
            Product::Columns { has_cells: true } => Need::Cells,
            _ => Need::Value,
        };
        let tag_of = |index| orders.code.uses_argument(index).then(|| slice.array(index)?.number_tag())?;
        let made = stage.sieve(py, &(0..arity).map(tag_of).collect::<Vec<_>>(), need)?;
        orders.sieve.get_or_init(|| made.map(|(code, plan)| Sieve { code, plan }));
        Ok(())
    }

    pub(super) fn orders(&self) -> Option<&Arc<Orders>> {
        if let Phase::Parallel(orders) = &self.phase { Some(orders) } else { None }
    }

    /// Leaves all further rows to CPython.
    pub(super) fn give_up(&mut self) {
        self.cancel();
        (self.stage, self.phase) = (None, Phase::Serial { rows_left: u64::MAX });
    }

    /// Stops the workers' machine code.
    pub(super) fn cancel(&self) {
        if let Some(orders) = self.orders() {
            orders.is_cancelled.store(true, Ordering::Relaxed);
        }
    }
}

/// A stage function. While its global `brief` is true, it gives the class of an exception, and so machine code never
/// has to make one.
struct Function {
    object: Py<PyAny>,
    globals: Py<PyAny>,
    is_brief: bool,
}

impl Function {
    /// Does `work` while the function is as the workers' code sees it.
    fn briefly<T>(&self, py: Python<'_>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        if self.is_brief {
            return work();
        }
        self.set_brief(py, true)?;
        let outcome = work();
        self.set_brief(py, false)?;
        outcome
    }

    fn set_brief(&self, py: Python<'_>, is_brief: bool) -> PyResult<()> {
        self.globals.bind(py).set_item(pyo3::intern!(py, "brief"), is_brief)
    }
}
