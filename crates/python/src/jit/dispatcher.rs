//! The native half of what `jit` returns.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use augury_objects::species::layout_of;
use augury_tracer::code::Refusal;
use augury_tracer::{Slot, UnderGil, binding, depth};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

use super::forwarding::Forwarders;
use super::report::Note;
use super::speculation::{Manner, Outcome, Path, Speculation, not_native};
use super::{caching, mapping, options, vectorcall, verify};

#[pyclass(frozen, subclass, weakref, module = "augury._native")]
pub struct Dispatcher(pub UnderGil<Target>, pub vectorcall::Slot);

/// A callable, and what is known of it.
pub struct Target {
    pub callable: Py<PyAny>,
    /// What is traced and compiled: the callable, or a function that forwards to it.
    entry: Py<PyAny>,
    forwarders: OnceCell<Option<Forwarders>>,
    manner: Manner,
    known: RefCell<Option<Known>>,
    /// What is known of the same code on other kinds of arrays, the latest first.
    siblings: RefCell<Vec<Rc<Speculation>>>,
    pub counts: [Cell<u64>; 3],
    pub pace: mapping::Pace,
    /// How many calls `verify` has had to choose from.
    native_calls: Cell<u64>,
}

/// The code that a callable had when it was last called, and what came of that.
type Known = (Option<Py<PyAny>>, Result<Rc<Speculation>, Refusal>);

const MOST_SIBLINGS: usize = 16;

impl Target {
    pub fn new(callable: &Bound<'_, PyAny>, manner: Manner) -> Target {
        Target {
            callable: callable.clone().unbind(),
            entry: callable.clone().unbind(),
            forwarders: OnceCell::new(),
            manner,
            known: RefCell::default(),
            siblings: RefCell::default(),
            counts: Default::default(),
            pace: mapping::Pace::default(),
            native_calls: Cell::new(0),
        }
    }

    pub(super) fn entered_by(&self, forwarder: &Bound<'_, PyAny>) -> Target {
        let callable = self.callable.clone_ref(forwarder.py());
        Target { callable, ..Target::new(forwarder, self.manner) }
    }

    /// The target for calls of one shape, if the callable is no function but comes to one.
    pub fn forwarder(&self, py: Python<'_>, count: usize, keywords: Vec<String>) -> Option<Rc<Target>> {
        if binding::is_function(self.entry.bind(py)) || !options::may_compile(py) {
            return None;
        }
        if self.forwarders.get().is_none() {
            // Another thread may get there first.
            let _is_first = self.forwarders.set(Forwarders::of(self.callable.bind(py)));
        }
        self.forwarders.get()?.as_ref()?.get(py, self, count, keywords)
    }

    fn keyword_forwarder(&self, count: usize, kwargs: &Bound<'_, PyDict>) -> Option<Rc<Target>> {
        let keywords = kwargs.keys().iter().map(|name| name.cast_exact::<PyString>().ok()?.extract().ok());
        self.forwarder(kwargs.py(), count, keywords.collect::<Option<_>>()?)
    }

    fn all_forwarders(&self) -> Vec<Rc<Target>> {
        self.forwarders.get().into_iter().flatten().flat_map(Forwarders::all).collect()
    }

    #[inline(never)]
    fn forward<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Option<Outcome<'py>> {
        let Some(kwargs) = kwargs else {
            return Some(self.forwarder(py, args.len(), Vec::new())?.call(py, args, None));
        };
        let target = self.keyword_forwarder(args.len(), kwargs)?;
        let all: Vec<_> = args.iter().cloned().chain(kwargs.values()).collect();
        target.choose_by_arrays(py, &all);
        Some(match target.active(py) {
            Ok(Some(speculation)) => speculation.call(py, &all),
            Ok(None) => (self.call_plain(py, args, Some(kwargs)), Path::Interpreted),
            Err(error) => (Err(error), Path::Interpreted),
        })
    }

    /// What is known of the code that the callable has now.
    #[inline(always)]
    pub fn speculation(&self, py: Python<'_>) -> Result<Rc<Speculation>, Refusal> {
        let code = binding::code(self.entry.bind(py));
        if let Some((known, speculation)) = &*self.known.borrow()
            && known.as_ref().map(Py::as_ptr) == code.as_ref().map(Bound::as_ptr)
        {
            return speculation.clone();
        }
        self.start_over(py, code)
    }

    #[cold]
    fn start_over(&self, py: Python<'_>, code: Slot<'_>) -> Result<Rc<Speculation>, Refusal> {
        let speculation = Speculation::new(self.entry.bind(py), self.manner).map(Rc::new);
        let _outdated =
            (self.known.replace(Some((code.map(Bound::unbind), speculation.clone()))), self.siblings.take());
        speculation
    }

    /// Gives each combination of arrays a profile and machine code of its own, so that none slows another down.
    #[inline(never)]
    fn choose_by_arrays(&self, py: Python<'_>, args: &[Bound<'_, PyAny>]) {
        let arrays = || args.iter().enumerate().filter_map(|(position, arg)| Some((position, layout_of(arg)?)));
        let Ok(current) = self.speculation(py) else { return };
        let suits = |it: &Rc<Speculation>| it.arrays.get_or_init(|| arrays().collect()).iter().copied().eq(arrays());
        if suits(&current) {
            return;
        }
        let (found, count) = (self.siblings.borrow().iter().position(suits), self.siblings.borrow().len());
        let chosen = match found {
            Some(index) => Ok(self.siblings.borrow_mut().remove(index)),
            None if count < MOST_SIBLINGS => Speculation::new(self.entry.bind(py), self.manner).map(Rc::new),
            None => return,
        };
        if let (Some(chosen), Some(known)) = (chosen.ok().filter(suits), &mut *self.known.borrow_mut()) {
            chosen.stress.set(current.stress.get());
            known.1 = Ok(chosen);
            self.siblings.borrow_mut().insert(0, current);
        }
    }

    pub fn speculations(&self) -> Vec<Rc<Speculation>> {
        let mut all: Vec<_> = self.latest().and_then(Result::ok).into_iter().collect();
        all.extend(self.siblings.borrow().iter().cloned());
        all.extend(self.all_forwarders().iter().flat_map(|forwarder| forwarder.speculations()));
        all
    }

    /// The speculation, unless the call has to run in CPython.
    #[inline(always)]
    pub fn active(&self, py: Python<'_>) -> PyResult<Option<Rc<Speculation>>> {
        if !options::may_compile(py) {
            return Ok(None);
        }
        let refusal = match self.speculation(py) {
            Ok(speculation) if speculation.refusal.borrow().is_none() => return Ok(Some(speculation)),
            Ok(speculation) => speculation.refusal.borrow().clone(),
            Err(reason) => Some(reason),
        };
        refusal.filter(|_| self.manner.is_strict).map_or(Ok(None), |reason| Err(self.refused(py, &reason)))
    }

    #[cold]
    fn refused(&self, py: Python<'_>, reason: &str) -> PyErr {
        let place = || py.import("augury._advice")?.call_method1("place_of", (&self.callable, reason))?.extract();
        place().map_or_else(|error| error, |(file, function, line)| not_native(py, &(file, function), line, reason))
    }

    #[inline]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Outcome<'py> {
        if options::verifies() { self.call_verified(py, args, kwargs) } else { self.call_trusted(py, args, kwargs) }
    }

    fn call_trusted<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Outcome<'py> {
        if !binding::is_function(self.entry.bind(py))
            && let Some(outcome) = self.forward(py, args, kwargs)
        {
            return outcome;
        }
        if args.iter().any(|arg| !is_plain_scalar(arg) && layout_of(arg).is_some()) {
            self.choose_by_arrays(py, args);
        }
        let speculation = match self.active(py) {
            Ok(Some(speculation)) => speculation,
            Ok(None) => return (self.call_plain(py, args, kwargs), Path::Interpreted),
            Err(error) => return (Err(error), Path::Interpreted),
        };
        let signature = &speculation.context.code.signature;
        if kwargs.is_none() && signature.takes_exactly(args.len()) {
            return speculation.call(py, args);
        }
        self.bind_and_call(py, &speculation, args, kwargs)
    }

    #[inline(never)]
    fn bind_and_call<'py>(
        &self,
        py: Python<'py>,
        speculation: &Speculation,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Outcome<'py> {
        let (function, signature) = (self.callable.bind(py), &speculation.context.code.signature);
        if kwargs.is_none()
            && signature.takes_exactly(signature.positional)
            && let Some(defaults) = binding::defaults(function).and_then(|it| it.cast_into_exact::<PyTuple>().ok())
            && let Some(missing) = signature.positional.checked_sub(args.len())
            && let Some(first) = defaults.len().checked_sub(missing)
        {
            let mut parameters = SmallVec::<[_; 8]>::new();
            args.iter().chain(&defaults.as_slice()[first..]).for_each(|value| parameters.push(value.clone()));
            return speculation.call(py, &parameters);
        }
        let parameters = match kwargs {
            None => signature.parameters_for(function, args, &[""; 0]),
            Some(kwargs) => {
                let all: Vec<_> = args.iter().cloned().chain(kwargs.iter().map(|(_, value)| value)).collect();
                let names: Option<Vec<PyBackedStr>> = kwargs.iter().map(|(name, _)| name.extract().ok()).collect();
                names.and_then(|names| signature.parameters_for(function, &all, &names))
            }
        };
        match parameters {
            Some(parameters) => speculation.call(py, &parameters),
            None => (self.call_plain(py, args, kwargs), Path::Interpreted),
        }
    }

    fn call_plain<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let args = PyTuple::new(py, args)?;
        depth::counted_once(py, || self.callable.bind(py).call(args, kwargs))
    }

    #[cold]
    fn call_verified<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Outcome<'py> {
        match self.call_trusted(py, args, kwargs) {
            (Ok(result), Path::Native)
                if verify::is_sampled(self.native_calls.replace(self.native_calls.get() + 1)) =>
            {
                // A forwarder without keywords has verified its call by itself.
                let forwarder = kwargs.and_then(|kwargs| self.keyword_forwarder(args.len(), kwargs));
                let is_due = forwarder.as_deref().unwrap_or(self).is_repeatable();
                let compared = || verify::compare(self.callable.bind(py), args, kwargs, &result);
                (if is_due { compared().map(|()| result.clone()) } else { Ok(result) }, Path::Native)
            }
            outcome => outcome,
        }
    }

    /// Whether a native call of the latest code can be made again. Sums that may be reordered have no one right answer.
    fn is_repeatable(&self) -> bool {
        self.latest().and_then(Result::ok).is_some_and(|speculation| {
            speculation.unit.borrow().as_ref().is_some_and(|unit| !unit.image.has_effects)
                && !self.manner.may_reassociate
                && !speculation.report.borrow().has_prange()
        })
    }

    pub fn count(&self, path: Path, calls: u64) {
        self.counts[path as usize].update(|count| count + calls);
    }

    fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.callable)?;
        visit.call(&self.entry)?;
        self.all_forwarders().iter().try_for_each(|forwarder| forwarder.traverse(visit))?;
        self.siblings.try_borrow().iter().flat_map(|all| all.iter()).try_for_each(|it| it.traverse(visit))?;
        match self.known.try_borrow().as_deref() {
            Ok(Some((_, Ok(speculation)))) => speculation.traverse(visit),
            _ => Ok(()),
        }
    }

    fn latest(&self) -> Option<Result<Rc<Speculation>, Refusal>> {
        self.known.borrow().as_ref().map(|(_, speculation)| speculation.clone())
    }

    fn listed(&self, text: impl Fn(&super::report::Listing) -> String) -> Vec<String> {
        let listed = |it: &Rc<Speculation>| it.report.borrow().listings.iter().map(&text).collect::<Vec<_>>();
        self.speculations().iter().rev().flat_map(listed).collect()
    }
}

impl Dispatcher {
    #[inline]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let target = self.0.get(py);
        let (result, path) = depth::with_stack(|| target.call(py, args, kwargs));
        target.count(path, 1);
        result
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(function: &Bound<'_, PyAny>, is_eager: bool, is_strict: bool, may_reassociate: bool) -> Dispatcher {
        let manner = Manner { is_eager, is_strict, may_reassociate, is_stretch: false };
        Dispatcher(UnderGil::new(Target::new(function, manner)), vectorcall::Slot::default())
    }

    fn _enable_vectorcall(this: &Bound<'_, Self>) {
        vectorcall::enable(this);
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.call(args.py(), args.as_slice(), kwargs)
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
        let forwarders = target.all_forwarders();
        let count =
            |path: usize| target.counts[path].get() + forwarders.iter().map(|it| it.counts[path].get()).sum::<u64>();
        let [native, mixed, interpreted] = std::array::from_fn(count);
        (native, mixed, interpreted, target.speculations().iter().map(|speculation| speculation.deopts.get()).sum())
    }

    fn _is_repeatable(&self, py: Python<'_>, count: usize) -> bool {
        let target = self.0.get(py);
        target.forwarder(py, count, Vec::new()).as_deref().unwrap_or(target).is_repeatable()
    }

    /// Has LLVM make the code that rows of `count` cells would get now. It waits in a cache until they ask for it.
    fn _compile_ahead(&self, py: Python<'_>, count: usize) -> PyResult<()> {
        let target = self.0.get(py);
        let forwarder = target.forwarder(py, count, Vec::new());
        let Some(speculation) = forwarder.as_deref().unwrap_or(target).active(py)? else { return Ok(()) };
        let start = speculation.start_of_call(py);
        let Ok(draft) = speculation.draft(py, &start, false, false) else { return Ok(()) };
        caching::object_code(py, &draft.module().text, draft.module().is_heavy).map(drop)
    }

    fn _ir(&self, py: Python<'_>) -> Vec<String> {
        self.0.get(py).listed(|listing| listing.program.values().map(ToString::to_string).collect())
    }

    fn _llvm_ir(&self, py: Python<'_>) -> Vec<String> {
        self.0.get(py).listed(|listing| listing.llvm_ir.clone())
    }

    fn _report(&self, py: Python<'_>) -> (Option<String>, Vec<Note>) {
        let target = self.0.get(py);
        match target.all_forwarders().last().map_or_else(|| target.latest(), |forwarder| forwarder.latest()) {
            None => (None, Vec::new()),
            Some(Err(reason)) => (Some(reason.to_string()), Vec::new()),
            Some(Ok(speculation)) => {
                (speculation.refusal.borrow().as_deref().map(String::from), speculation.report.borrow().notes(py))
            }
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.get_while_collecting(&visit).traverse(&visit)
    }

    fn __clear__(&self, py: Python<'_>) {
        let _cleared = (self.0.get(py).known.take(), self.0.get(py).siblings.take());
        self.0.get(py).forwarders.get().into_iter().flatten().for_each(Forwarders::clear);
    }
}

#[inline(always)]
fn is_plain_scalar(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyString>()
}

/// The callable inside a dispatcher.
pub fn unwrap<'py>(object: &Bound<'py, PyAny>) -> Slot<'py> {
    Some(object.cast::<Dispatcher>().ok()?.get().0.get(object.py()).callable.bind(object.py()).clone())
}
