//! One Python function on its way from the tracer to machine code, and back.
//!
//! The measure of all decisions is *waste*: the instructions that have been traced since the latest compilation. Each
//! compilation needs twice the waste of the one before, so compiling never takes much longer than tracing did.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;

use augury_abi::{Failure, Layout};
use augury_ir::generic::Op;
use augury_ir::unit::{Cause, ConstantId};
use augury_objects::{Hold, to_python, unbox};
use augury_specialize::{Options, Source, source_of};
use augury_tracer::capture::Start;
use augury_tracer::code::{Code, Refusal};
use augury_tracer::frozen::Withheld;
use augury_tracer::profile::{Context, Profile};
use augury_tracer::{Effects, Frame, Pause, Slot, Tracer, binding, exceptions};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, ffi};
use rustc_hash::FxHashMap;

use super::compile::{Draft, Setback};
use super::options;
use super::prange::Loops;
use super::report::{Report, Spot};
use super::run::{Run, unboxed};
use super::unit::Unit;

/// Where a call has run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Path {
    Native,
    Mixed,
    Interpreted,
}

pub type Outcome<'py> = (PyResult<Bound<'py, PyAny>>, Path);

#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub is_eager: bool,
    pub is_strict: bool,
    pub may_reassociate: bool,
    /// Whether it is some rounds of a loop over `prange`, whose inner loops keep to their thread.
    pub is_stretch: bool,
}

pub struct Speculation {
    pub function: Py<PyAny>,
    pub context: Rc<Context>,
    /// The positions and the layouts of the arrays that it is called with.
    pub arrays: OnceCell<Vec<(usize, Layout)>>,
    manner: Manner,
    loops: Rc<Loops>,
    pub unit: RefCell<Option<Rc<Unit>>>,
    /// The units that take over a frame in mid-call.
    takeovers: RefCell<Vec<(Start, Rc<Unit>)>>,
    /// Why calls now go straight to CPython.
    pub refusal: RefCell<Option<Refusal>>,
    pub report: RefCell<Report>,
    pub deopts: Cell<u64>,
    /// The guard that is made to fail, or zero, and whether it was reached in the latest call.
    pub stress: Cell<(u32, bool)>,
    is_stressed: Cell<bool>,
    pub waste: Cell<u64>,
    /// How many calls machine code has finished while that was wasted.
    pub successes: Cell<u64>,
    compilations: Cell<u32>,
    is_compiling: Cell<bool>,
    /// How often each global or cell has been found changed.
    changes: RefCell<FxHashMap<Source, u32>>,
}

const MOST_COMPILATIONS: u32 = 24;
/// What leaving or entering machine code costs, in traced instructions.
pub const CROSSING: u64 = 50;
/// A call into CPython from machine code costs about as much as this many instructions do in CPython.
const GENERIC_COST: u64 = 12;

impl Speculation {
    pub fn new(function: &Bound<'_, PyAny>, manner: Manner) -> Result<Speculation, Refusal> {
        let code = binding::code(function).ok_or("it is not a Python function")?;
        binding::namespaces(function).ok_or("its globals are not a plain dict")?;
        let profile = Rc::new(Profile::default());
        let code = profile.code(&code)?;
        if code.graph.is_generator {
            return Err("its generator goes to a caller that is not compiled".into());
        }
        Ok(Speculation::of_code(function, profile, code, manner))
    }

    pub fn of_code(function: &Bound<'_, PyAny>, profile: Rc<Profile>, code: Rc<Code>, manner: Manner) -> Speculation {
        Speculation {
            loops: Rc::new(Loops::new(manner)),
            function: function.clone().unbind(),
            context: Context::root(profile, code),
            arrays: OnceCell::new(),
            manner,
            unit: RefCell::default(),
            takeovers: RefCell::default(),
            refusal: RefCell::default(),
            report: RefCell::default(),
            deopts: Cell::default(),
            stress: Cell::default(),
            is_stressed: Cell::default(),
            waste: Cell::default(),
            successes: Cell::default(),
            compilations: Cell::default(),
            is_compiling: Cell::default(),
            changes: RefCell::default(),
        }
    }

    pub fn call<'py>(&self, py: Python<'py>, parameters: &[Bound<'py, PyAny>]) -> Outcome<'py> {
        match self.ready_unit(py) {
            Ok(Some(unit)) => self.run(py, &unit, parameters),
            Ok(None) => (self.trace(py, parameters), Path::Interpreted),
            Err(error) => (Err(error), Path::Interpreted),
        }
    }

    pub fn start_of_call(&self, py: Python<'_>) -> Start {
        Start::of_call(&self.context, self.function.bind(py))
    }

    pub fn tracer<'py>(&self, py: Python<'py>, parameters: &[Bound<'py, PyAny>]) -> Tracer<'py> {
        augury_objects::refresh(py);
        Tracer::new(py, Frame::new(self.context.clone(), self.function.bind(py), parameters.to_vec()))
    }

    pub fn trace<'py>(&self, py: Python<'py>, parameters: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
        self.finish(py, self.tracer(py, parameters), None)
    }

    /// Traces a whole call, and notes what it may have changed.
    pub fn observe<'py>(
        &self,
        py: Python<'py>,
        parameters: &[Bound<'py, PyAny>],
    ) -> (PyResult<Bound<'py, PyAny>>, Effects) {
        let mut tracer = self.tracer(py, parameters);
        (tracer.effects, tracer.pause_at) = (Some(Effects::default()), options::heat());
        let pause = tracer.run();
        self.waste.update(|waste| waste + tracer.steps);
        // Machine code may take over a call that is long, and notes nothing.
        let effects =
            tracer.effects.take().filter(|_| !matches!(pause, Ok(Pause::AtEntry))).unwrap_or(Effects::UNKNOWN);
        (pause.and_then(|pause| self.finish(py, tracer, Some(pause))), effects)
    }

    /// The unit for calls, with its assumptions checked. It is compiled first if that is due.
    #[inline(always)]
    pub fn ready_unit(&self, py: Python<'_>) -> PyResult<Option<Rc<Unit>>> {
        if self.waste.get() >= self.patience() {
            self.reconsider(py)?;
        }
        let Some(unit) = self.unit.borrow().clone() else { return Ok(None) };
        let Err(changed) = unit.bindings.check(py) else { return Ok(Some(unit)) };
        self.note_change(py, &unit, changed);
        self.unit.take();
        Ok(None)
    }

    /// Has the next call compile, for a caller that knows that many will follow.
    pub fn expect_many_calls(&self) {
        if self.compilations.get() == 0 {
            self.waste.set(self.patience());
        }
    }

    /// The waste at which the next compilation is due.
    fn patience(&self) -> u64 {
        match (self.manner.is_eager && !options::is_heat_set(), self.compilations.get()) {
            (true, 0) => 1,
            (true, count) => CROSSING << count.min(14),
            (false, count) => options::heat() << count.min(8),
        }
    }

    #[cold]
    fn reconsider(&self, py: Python<'_>) -> PyResult<()> {
        if self.unit.borrow().as_ref().is_none_or(|unit| self.is_stale(unit)) {
            let unit = self.compile(py, &self.start_of_call(py), false)?;
            unit.map(|unit| self.unit.replace(Some(unit)));
        } else if self.waste.get() >= 16 * options::heat().max(self.patience())
            && self.waste.take() > 4 * CROSSING * self.successes.take()
        {
            self.refusal.replace(Some("it leaves machine code too often".into()));
        }
        Ok(())
    }

    fn is_stale(&self, unit: &Unit) -> bool {
        unit.news != self.context.profile.news() && self.compilations.get() < MOST_COMPILATIONS
    }

    /// Has code read a global or a cell each time, instead of relying on what it holds.
    pub fn expect_changes(&self, source: Source) {
        self.changes.borrow_mut().insert(source, u32::MAX / 2);
    }

    pub fn note_change(&self, py: Python<'_>, unit: &Unit, changed: ConstantId) {
        let assumptions = &unit.bindings.assumptions;
        if let Some(source) = source_of(&assumptions.constants[changed].origin, |id| assumptions.object(py, id).clone())
        {
            *self.changes.borrow_mut().entry(source).or_default() += 1;
        }
        self.deopts.set(self.deopts.get() + 1);
    }

    pub fn draft(&self, py: Python<'_>, start: &Start, is_restartable: bool, is_blind: bool) -> Result<Draft, Setback> {
        let is_volatile = |source: &Source| self.changes.borrow().get(source).is_some_and(|&count| count > 1);
        Draft::new(
            py,
            start,
            &Options {
                root: &self.function,
                is_restartable,
                is_blind,
                standalone: None,
                is_stressed: self.is_stressed.get(),
                may_reassociate: self.manner.may_reassociate,
                may_spread: options::threads() > 1 && !self.manner.is_stretch && !is_restartable,
                is_volatile: &is_volatile,
            },
        )
    }

    pub fn compile(&self, py: Python<'_>, start: &Start, is_blind: bool) -> PyResult<Option<Rc<Unit>>> {
        if self.is_compiling.replace(true) {
            return Ok(None);
        }
        let attempt = || {
            if self.compilations.get() >= MOST_COMPILATIONS {
                return Err(Setback::Refused("what it relies on keeps changing".into()));
            }
            self.context.code.late_refusal().map_or(Ok(()), |reason| Err(Setback::Refused(reason)))?;
            let draft = self.draft(py, start, false, is_blind)?;
            let weighed = self.weigh(py, &draft, start);
            let obstacles = draft.usual_generics().filter(|_| weighed.is_err());
            self.report.borrow_mut().obstacles = obstacles.map(|(spot, reason, _)| (spot, reason.into())).collect();
            weighed?;
            draft.compile(py)
        };
        let compiled = attempt();
        self.is_compiling.set(false);
        self.waste.set(0);
        self.successes.set(0);
        match compiled {
            Ok((unit, listing)) => {
                self.compilations.set(self.compilations.get() + 1);
                self.report.borrow_mut().listings.push(listing);
                unit.loops.get_or_init(|| self.loops.clone());
                return Ok(Some(unit));
            }
            Err(Setback::Refused(reason)) => drop(self.refusal.replace(Some(reason))),
            Err(Setback::NotNow) => {}
            Err(Setback::Raised(error)) => return Err(error),
        }
        Ok(None)
    }

    /// Refuses code that would mostly call into CPython, unless the user has asked for it.
    fn weigh(&self, py: Python<'_>, draft: &Draft, start: &Start) -> Result<(), Setback> {
        if let Some((spot, reason, _)) = draft.usual_generics().next().filter(|_| self.manner.is_strict) {
            return Err(Setback::Raised(not_native(py, &spot.names(py), spot.line(), reason)));
        }
        let gains =
            self.manner.is_eager || start.is_mid_call || draft.generic_load() * GENERIC_COST <= self.context.weight();
        if gains { Ok(()) } else { Err(Setback::Refused("most of its operations need CPython".into())) }
    }

    /// Compiles so that guards can be made to fail.
    pub fn prepare_for_stress(&self, py: Python<'_>) -> PyResult<()> {
        if !self.is_stressed.replace(true) && self.unit.take().is_some() {
            self.unit.replace(self.compile(py, &self.start_of_call(py), false)?);
        }
        Ok(())
    }

    fn run<'py>(&self, py: Python<'py>, unit: &Rc<Unit>, parameters: &[Bound<'py, PyAny>]) -> Outcome<'py> {
        // SAFETY: the caller keeps the parameters alive.
        let lend = |parameter: &Bound<'py, PyAny>| unsafe { unbox(parameter.as_ptr(), Hold::Borrowed) };
        // Both are built in place. Moving either would add a tenth to the cost of a call.
        let mut arguments = smallvec::SmallVec::<[_; 4]>::new();
        parameters.iter().for_each(|parameter| arguments.push(lend(parameter)));
        let run = Run::with_gil(unit, recursion_limit(py));
        let (guard, _) = self.stress.get();
        run.stress(guard);
        // SAFETY: these are the function's parameters, and they outlive all that the call gives.
        let result = unsafe { run.call(&arguments) };
        self.stress.set((guard, run.was_stressed(guard)));
        match result {
            Some(result) => {
                self.successes.set(self.successes.get() + 1);
                (to_python(py, &result), if run.has_called_python.get() { Path::Mixed } else { Path::Native })
            }
            None => (self.after_exit(py, unit, &run), Path::Interpreted),
        }
    }

    /// Finishes a call that has left machine code.
    #[cold]
    pub fn after_exit<'py>(&self, py: Python<'py>, unit: &Unit, run: &Run) -> PyResult<Bound<'py, PyAny>> {
        let mut tracer = Tracer::without_frames(py);
        let pause = self.take_back(py, unit, run, &mut tracer)?;
        self.finish(py, tracer, pause)
    }

    /// Gives the tracer the frames that machine code has left.
    pub fn take_back<'py>(
        &self,
        py: Python<'py>,
        unit: &Unit,
        run: &Run,
        tracer: &mut Tracer<'py>,
    ) -> PyResult<Option<Pause<'py>>> {
        augury_objects::refresh(py);
        let departures = run.departures.take();
        let (id, exit) = (departures[0].0, &unit.image.tables.exits[departures[0].0]);
        let graph = &unit.contexts[exit.place.context].code.graph;
        let is_end_of_excerpt = graph[exit.place.pc].op == Op::Yield && !graph.is_generator;
        if !run.was_stressed(self.stress.get().0) {
            let status = exit.shape.as_ref().and_then(|shape| departures[0].1[shape.leaves()].as_int());
            unit.learn_from(id, status == Some(Failure::Decline as i64));
            self.waste.set(self.waste.get() + CROSSING);
        }
        if !is_end_of_excerpt {
            self.deopts.set(self.deopts.get() + 1);
            let spot = Spot { context: unit.contexts[exit.blame.context].clone(), pc: exit.blame.pc };
            self.report.borrow_mut().note_exit(spot, exit.cause);
        }
        tracer.pause_at = if exit.cause == Cause::Depth { tracer.steps } else { tracer.steps + CROSSING };
        super::departures::hand_back(py, unit, departures, tracer)
    }

    /// Traces to the end of the call. Machine code takes over each frame that gets hot on the way.
    fn finish<'py>(
        &self,
        py: Python<'py>,
        mut tracer: Tracer<'py>,
        mut pause: Option<Pause<'py>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if tracer.pause_at == u64::MAX {
            tracer.pause_at = if self.takeovers.borrow().is_empty() { self.steps_until_hot() } else { 0 };
        }
        loop {
            pause = match pause {
                Some(Pause::Done(result)) => return Ok(result.expect("a function gives a result")),
                Some(Pause::AtEntry) => self.take_over(py, &mut tracer)?,
                None => {
                    let (before, paused) = (tracer.steps, tracer.run());
                    self.waste.set(self.waste.get() + tracer.steps - before);
                    Some(paused?)
                }
            };
        }
    }

    /// Under `eager` too, one call has to show the types before a frame is taken over.
    fn steps_until_hot(&self) -> u64 {
        self.patience().max(options::heat()).saturating_sub(self.waste.get())
    }

    fn take_over<'py>(&self, py: Python<'py>, tracer: &mut Tracer<'py>) -> PyResult<Option<Pause<'py>>> {
        let frame = tracer.frames.last().expect("a tracer that pauses has a frame");
        // A generator is compiled with its consumer. And a frame that ends in machine code does not say which exception
        // its caller was handling.
        if frame.generator.is_some() || tracer.handled.is_some() && tracer.frames.len() > 1 {
            return Ok(None);
        }
        // From an inner loop, the rest of it and of each outer one would be compiled besides the whole nest.
        // Likewise, a callee has only some of the frozen data that its caller works on.
        let is_called_on_frozen = Withheld::is_any_in(py, &tracer.frames[..tracer.frames.len() - 1]);
        let is_inner = is_called_on_frozen || frame.context.code.graph.is_in_inner_loop(frame.pc);
        if is_inner && self.takeovers.borrow().is_empty() && self.waste.get() < self.patience().max(options::heat()) * 4
        {
            tracer.pause_at = tracer.steps;
            return Ok(None);
        }
        let is_root =
            Rc::ptr_eq(&frame.context, &self.context) || self.context.code.is_twin && tracer.frames.len() == 2;
        let frame = tracer.frames.last_mut().expect("it was just looked at");
        let withheld = if is_called_on_frozen { Withheld::default() } else { Withheld::take(py, frame) };
        let (start, arguments) = Start::of_frame(self.function.bind(py), frame, &tracer.handled, &withheld);
        let unit = self.takeover_for(py, start);
        if !matches!(unit, Ok(Some(_))) {
            withheld.put_back(py, frame);
        }
        let unit = match unit {
            Ok(Some(unit)) => unit,
            Ok(None) => {
                tracer.pause_at = tracer.steps + self.steps_until_hot().max(CROSSING);
                return Ok(None);
            }
            Err(error) => return tracer.raise(exceptions::value(py, error)),
        };
        let (deopts, pause) = (self.deopts.get(), self.hand_over(py, tracer, &unit, arguments));
        // A function that keeps being taken over had better start in machine code.
        if is_root && self.unit.borrow().is_none() && self.deopts.get() == deopts {
            self.waste.update(|waste| waste + self.patience());
        }
        pause
    }

    /// Runs a unit in the place of the top frame, which `arguments` were taken from.
    pub fn hand_over<'py>(
        &self,
        py: Python<'py>,
        tracer: &mut Tracer<'py>,
        unit: &Unit,
        arguments: Vec<Slot<'py>>,
    ) -> PyResult<Option<Pause<'py>>> {
        let values: Vec<_> = arguments.iter().map(|argument| ManuallyDrop::new(unboxed(argument.as_ref()))).collect();
        drop((arguments, tracer.frames.pop(), tracer.handled.take()));
        self.waste.set(self.waste.get() + CROSSING);
        let run = Run::with_gil(unit, recursion_limit(py) - tracer.frames.len() as i64);
        // SAFETY: the unit was compiled for these arguments, and takes over their references.
        match unsafe { run.call(std::slice::from_raw_parts(values.as_ptr().cast(), values.len())) } {
            Some(result) => Ok(tracer.deliver(Some(to_python(py, &result)?))),
            None => self.take_back(py, unit, &run, tracer),
        }
    }

    fn takeover_for(&self, py: Python<'_>, start: Start) -> PyResult<Option<Rc<Unit>>> {
        let mut unit = self.takeovers.borrow().iter().find(|(known, _)| *known == start).map(|(_, unit)| unit.clone());
        if self.steps_until_hot() == 0
            && unit.as_ref().is_none_or(|unit| self.is_stale(unit))
            && let Some(new) = self.compile(py, &start, false)?
        {
            let _retired: Vec<_> = self.takeovers.borrow_mut().extract_if(.., |(known, _)| *known == start).collect();
            self.takeovers.borrow_mut().push((start, new.clone()));
            unit = Some(new);
        }
        let Some((unit, Err(changed))) = unit.as_ref().map(|unit| (unit, unit.bindings.check(py))) else {
            return Ok(unit);
        };
        self.note_change(py, unit, changed);
        let _retired: Vec<_> =
            self.takeovers.borrow_mut().extract_if(.., |(_, known)| Rc::ptr_eq(known, unit)).collect();
        Ok(None)
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.context.traverse(visit)?;
        self.loops.traverse(visit)?;
        if let Ok(Some(unit)) = self.unit.try_borrow().as_deref() {
            unit.bindings.assumptions.traverse(visit)?;
        }
        for (start, unit) in self.takeovers.try_borrow().iter().flat_map(|takeovers| takeovers.iter()) {
            start.homes.iter().try_for_each(|home| visit.call(home))?;
            unit.bindings.assumptions.traverse(visit)?;
        }
        Ok(())
    }
}

pub fn recursion_limit(_py: Python<'_>) -> i64 {
    // SAFETY: the token proves the GIL.
    unsafe { ffi::Py_GetRecursionLimit() }.into()
}

/// The error that `strict=True` asks for.
pub fn not_native(py: Python<'_>, (file, function): &(String, String), line: i32, reason: &str) -> PyErr {
    py.import("augury._advice")
        .and_then(|advice| advice.call_method1("not_native", (file, function, line, reason)))
        .map_or_else(|error| error, PyErr::from_value)
}
