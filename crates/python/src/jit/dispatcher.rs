//! The native half of what `jit` returns.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use augury_tracer::code::Refusal;
use augury_tracer::{Slot, UnderGil, binding, prelude};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::report::Note;
use super::speculation::{Manner, Outcome, Path, Speculation, not_native};
use super::{mapping, options};

#[pyclass(frozen, subclass, weakref, module = "augury._native")]
pub struct Dispatcher(pub UnderGil<Target>);

/// A callable, and what is known of it.
pub struct Target {
    pub callable: Py<PyAny>,
    manner: Manner,
    known: RefCell<Option<Known>>,
    pub counts: [Cell<u64>; 3],
    pub pace: mapping::Pace,
}

/// The code that a callable had when it was last called, and what came of that.
type Known = (Option<Py<PyAny>>, Result<Rc<Speculation>, Refusal>);

/// Under `verify`, one call in this many is repeated in CPython.
const VERIFIED_SHARE: u64 = 64;

impl Target {
    pub fn new(callable: &Bound<'_, PyAny>, manner: Manner) -> Target {
        Target {
            callable: callable.clone().unbind(),
            manner,
            known: RefCell::default(),
            counts: Default::default(),
            pace: mapping::Pace::default(),
        }
    }

    /// What is known of the code that the callable has now.
    #[inline]
    pub fn speculation(&self, py: Python<'_>) -> Result<Rc<Speculation>, Refusal> {
        let code = binding::code(self.callable.bind(py));
        match &*self.known.borrow() {
            Some((known, speculation)) if known.as_ref().map(Py::as_ptr) == code.as_ref().map(Bound::as_ptr) => {
                return speculation.clone();
            }
            _ => {}
        }
        let speculation = Speculation::new(self.callable.bind(py), self.manner).map(Rc::new);
        self.known.replace(Some((code.map(Bound::unbind), speculation.clone())));
        speculation
    }

    /// The speculation, unless the call has to run in CPython.
    #[inline]
    pub fn active(&self, py: Python<'_>) -> PyResult<Option<Rc<Speculation>>> {
        if !options::may_compile(py) {
            return Ok(None);
        }
        let active = self
            .speculation(py)
            .and_then(|speculation| speculation.refusal.clone().take().map_or(Ok(speculation), Err));
        match active {
            Err(reason) if self.manner.is_strict => {
                let (file, function, line) =
                    prelude::get(py, "place_to_blame")?.call1((&self.callable, &*reason))?.extract()?;
                Err(not_native(py, &(file, function), line, &reason))
            }
            active => Ok(active.ok()),
        }
    }

    pub fn call<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Outcome<'py> {
        let plain =
            || (PyTuple::new(py, args).and_then(|args| self.callable.bind(py).call(args, kwargs)), Path::Interpreted);
        let speculation = match self.active(py) {
            Ok(Some(speculation)) => speculation,
            Ok(None) => return plain(),
            Err(error) => return (Err(error), Path::Interpreted),
        };
        let signature = &speculation.context.code.signature;
        let outcome = if kwargs.is_none() && signature.takes_exactly(args.len()) {
            speculation.call(py, args)
        } else {
            let bind = || {
                let keywords: Vec<String> = kwargs.map_or(Ok(Vec::new()), |kwargs| kwargs.keys().extract()).ok()?;
                let all: Vec<_> =
                    args.iter().cloned().chain(kwargs.iter().flat_map(|kwargs| kwargs.values())).collect();
                signature.parameters_for(self.callable.bind(py), &all, &keywords)
            };
            let Some(parameters) = bind() else { return plain() };
            speculation.call(py, &parameters)
        };
        let is_sampled = || {
            self.counts[Path::Native as usize].get().is_multiple_of(VERIFIED_SHARE)
                && speculation.unit.borrow().as_ref().is_some_and(|unit| !unit.image.has_effects)
        };
        match outcome {
            (Ok(result), Path::Native) if options::verifies() && is_sampled() => {
                (self.verified(result, plain().0), Path::Native)
            }
            outcome => outcome,
        }
    }

    fn verified<'py>(
        &self,
        result: Bound<'py, PyAny>,
        expected: PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        result.py().import("augury._verify")?.call_method1("agreed", (&self.callable, result, expected?))
    }

    pub fn count(&self, path: Path, calls: u64) {
        self.counts[path as usize].update(|count| count + calls);
    }

    fn latest(&self) -> Option<Result<Rc<Speculation>, Refusal>> {
        self.known.borrow().as_ref().map(|(_, speculation)| speculation.clone())
    }

    fn listed(&self, text: impl Fn(&super::report::Listing) -> String) -> Vec<String> {
        self.latest()
            .and_then(Result::ok)
            .map(|speculation| speculation.report.borrow().listings.iter().map(text).collect())
            .unwrap_or_default()
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (function, eager, strict, *_rest))]
    fn new(function: &Bound<'_, PyAny>, eager: bool, strict: bool, _rest: &Bound<'_, PyTuple>) -> Dispatcher {
        Dispatcher(UnderGil::new(Target::new(function, Manner { is_eager: eager, is_strict: strict })))
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let target = self.0.get(args.py());
        let (result, path) = target.call(args.py(), args.as_slice(), kwargs);
        target.count(path, 1);
        result
    }

    fn _map<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Bound<'py, PyList>>,
        null_errors: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        mapping::map(py, self.0.get(py), &columns, null_errors)
    }

    fn _counts(&self, py: Python<'_>) -> (u64, u64, u64, u64) {
        let target = self.0.get(py);
        let [native, mixed, interpreted] = target.counts.each_ref().map(Cell::get);
        (
            native,
            mixed,
            interpreted,
            target.latest().and_then(Result::ok).map_or(0, |speculation| speculation.deopts.get()),
        )
    }

    fn _ir(&self, py: Python<'_>) -> Vec<String> {
        self.0.get(py).listed(|listing| listing.program.values().map(ToString::to_string).collect())
    }

    fn _llvm_ir(&self, py: Python<'_>) -> Vec<String> {
        self.0.get(py).listed(|listing| listing.llvm_ir.clone())
    }

    fn _report(&self, py: Python<'_>) -> (Option<String>, Vec<Note>) {
        match self.0.get(py).latest() {
            None => (None, Vec::new()),
            Some(Err(reason)) => (Some(reason.to_string()), Vec::new()),
            Some(Ok(speculation)) => {
                (speculation.refusal.borrow().as_deref().map(String::from), speculation.report.borrow().notes(py))
            }
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let target = self.0.get_while_collecting(&visit);
        visit.call(&target.callable)?;
        match target.known.try_borrow().as_deref() {
            Ok(Some((_, Ok(speculation)))) => speculation.traverse(&visit),
            _ => Ok(()),
        }
    }

    fn __clear__(&self, py: Python<'_>) {
        self.0.get(py).known.take();
    }
}

/// The callable inside a dispatcher.
pub fn unwrap<'py>(object: &Bound<'py, PyAny>) -> Slot<'py> {
    Some(object.cast::<Dispatcher>().ok()?.get().0.get(object.py()).callable.bind(object.py()).clone())
}
