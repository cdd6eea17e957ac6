//! The compiler, as a pipeline sees it. A stage is one Python function from the cells of a row to its result.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use augury_abi::Tag;
use augury_ir::shape::Place;
use augury_ir::typed::Program;
use augury_optimize::sieve::{self, Need, Plan};
use augury_specialize::Specialized;
use augury_tracer::Effects;
use pyo3::prelude::*;

use super::compile::{Draft, Setback};
use super::dispatcher::Target;
use super::options;
use super::pinned::{Pinned, Sharing};
use super::speculation::{Manner, Outcome};
use super::unit::Unit;

pub struct Stage {
    target: Target,
    /// The code that the workers run. After an exit, it leaves the whole row to `observe`.
    code: RefCell<Option<(Rc<Unit>, Arc<Pinned>)>>,
    /// What that code was made from.
    program: RefCell<Program>,
    compilations: Cell<u32>,
    /// How many rows the workers could not finish since the latest of them.
    returned: Cell<u64>,
}

const MOST_COMPILATIONS: u32 = 10;
/// Compiling takes about as long as observing this many rows.
const ROWS_PER_COMPILATION: u64 = 2000;
/// Of the rows beyond those, one in this many is observed. A prime seldom keeps step with the data.
const OBSERVED_SHARE: u64 = 31;

impl Stage {
    pub fn new(function: &Bound<'_, PyAny>) -> Stage {
        Stage {
            target: Target::new(function, Manner::default()),
            code: RefCell::default(),
            program: RefCell::default(),
            compilations: Cell::new(0),
            returned: Cell::new(0),
        }
    }

    /// Runs a row with the GIL, in machine code once that pays.
    pub fn call<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> Outcome<'py> {
        if let Ok(speculation) = self.target.speculation(py)
            && speculation.context.site(0).count.get() > 0
        {
            speculation.expect_many_calls();
        }
        self.target.call(py, args, None)
    }

    /// Counts a row that the workers could not finish, and says whether it should be observed.
    pub fn take_back(&self) -> bool {
        self.returned.update(|count| count + 1);
        self.returned.get() <= ROWS_PER_COMPILATION || self.returned.get().is_multiple_of(OBSERVED_SHARE)
    }

    /// Runs a row in the tracer, which learns from it and notes what it may have changed.
    pub fn observe<'py>(&self, py: Python<'py>, args: &[Bound<'py, PyAny>]) -> (PyResult<Bound<'py, PyAny>>, Effects) {
        match self.target.active(py) {
            Ok(Some(speculation)) => speculation.observe(py, args),
            _ => (self.call(py, args).0, Effects::UNKNOWN),
        }
    }

    /// Code for the workers, unless most rows would need CPython anyway.
    pub fn compile(&self, py: Python<'_>) -> PyResult<Option<Arc<Pinned>>> {
        let is_failing = self.is_failing();
        // Once workers have run, the profile is mostly of the rows that they could not finish.
        let is_typical = self.code.take().is_none();
        self.returned.set(0);
        self.compilations.update(|count| count + 1);
        let Some(speculation) = self.target.active(py)?.filter(|_| !is_failing) else { return Ok(None) };
        let rows = speculation.context.site(0).count.get();
        let compiled = speculation.draft(py, &speculation.start_of_call(py), true, false).and_then(|draft| {
            let is_generic = is_typical && draft.usual_generics().any(|(.., count)| 2 * count > rows);
            if is_generic { Err(Setback::NotNow) } else { draft.compile(py) }
        });
        let unit = match compiled {
            Ok((unit, listing)) => {
                self.program.replace(listing.program);
                unit
            }
            Err(Setback::Raised(error)) => return Err(error),
            Err(_) => return Ok(None),
        };
        let pinned = Pinned::new(py, &unit, Sharing::Copied).map(Arc::new);
        self.code.replace(pinned.clone().map(|pinned| (unit, pinned)));
        Ok(pinned)
    }

    /// Whether the workers have spent about as long on rows as compiling a sieve takes.
    pub fn is_worth_a_sieve(&self) -> bool {
        self.code.borrow().as_ref().is_some_and(|(_, pinned)| pinned.successes.load(Relaxed) >= 8 * options::heat())
    }

    /// The vectorized loop that decides many rows of the workers' code at once, if there is one.
    pub fn sieve(&self, py: Python<'_>, tags: &[Option<Tag>], need: Need) -> PyResult<Option<(Pinned, Plan)>> {
        let Some((unit, _)) = self.code.borrow().clone() else { return Ok(None) };
        let place = Place::in_root(0);
        let made = self.program.borrow().values().next().and_then(|stage| sieve::of(stage, tags, need, place));
        let Some((function, plan)) = made else { return Ok(None) };
        let (program, contexts) = ([function].into_iter().collect(), unit.contexts.clone());
        let compiled = Draft::optimized(py, || Ok(Specialized { program, contexts, ..Default::default() }), 0, false)
            .and_then(|draft| if draft.is_vectorized() { draft.compile(py) } else { Err(Setback::NotNow) });
        match compiled {
            Ok((unit, _)) => Ok(Pinned::new(py, &unit, Sharing::Copied).map(|code| (code, plan))),
            Err(Setback::Raised(error)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub fn wants_recompiling(&self) -> bool {
        self.returned.get() % 64 == 63 && (self.has_news() || self.is_failing())
    }

    /// Whether enough rows have come back, and have shown something new.
    fn has_news(&self) -> bool {
        let Some((unit, pinned)) = &*self.code.borrow() else { return false };
        pinned.teach(unit);
        let profile = &unit.contexts.values().next().expect("a unit has a context").profile;
        let is_due = self.returned.get() >= ROWS_PER_COMPILATION << self.compilations.get() >> 2;
        is_due && unit.news != profile.news() && self.compilations.get() < MOST_COMPILATIONS
    }

    /// Whether most rows come back, and compiling again would not help.
    fn is_failing(&self) -> bool {
        let successes = self.code.borrow().as_ref().map(|(_, pinned)| pinned.successes.load(Relaxed));
        let patience = ROWS_PER_COMPILATION << self.compilations.get().min(MOST_COMPILATIONS);
        successes.is_some_and(|successes| self.returned.get() > patience + successes) && !self.has_news()
    }
}
