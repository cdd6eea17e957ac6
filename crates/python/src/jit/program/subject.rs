//! A loop or a function of the program, on its way from CPython through the tracer to machine code, or back.
//!
//! Unlike a function under `jit`, it has not been vouched for, and there is always CPython to go back to. So it is
//! traced only until it is hot, waits for LLVM in CPython, and stays there if it would not gain.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use augury_ir::generic::Op;
use augury_objects::{Hold, to_python, unbox};
use augury_tracer::capture::Start;
use augury_tracer::code::Refusal;
use augury_tracer::{Border, Frame, Pause, Slot, Tracer, binding, exceptions};
use pyo3::prelude::*;

use super::workshop::Ticket;
use super::{Mode, Program, frames, stubs};
use crate::jit::compile::{Draft, Setback};
use crate::jit::options;
use crate::jit::run::Run;
use crate::jit::speculation::{CROSSING, Speculation, recursion_limit};
use crate::jit::unit::Unit;

pub struct Subject {
    pub speculation: Speculation,
    /// Where the loop starts, or zero for a function.
    pub offset: u32,
    pub way: Way,
    pub calls: Cell<u64>,
    /// How often machine code has been entered.
    pub entries: Cell<u64>,
    /// Whether the latest unit has yet to be entered.
    is_untried: Cell<bool>,
    pub units: RefCell<Vec<(Start, Rc<Unit>)>>,
    /// The units that an executable carries for it and that are not loaded, each with how often that has failed.
    pub packed: RefCell<Vec<(Rc<[u8]>, u32)>>,
    /// In a training run, each way in which its own frame has reached a loop.
    pub starts: RefCell<Vec<Start>>,
    awaited: RefCell<Option<(Start, Draft, Ticket)>>,
    is_ordering: Cell<bool>,
    /// Whether the units that it has are good enough to go on with while it waits for a better one.
    pays: Cell<bool>,
    compilations: Cell<u32>,
    /// Since when the speculation's waste has been counted, and how much of that time the tracer has taken.
    since: Cell<Instant>,
    traced: Cell<Duration>,
}

pub enum Way {
    Loop(Border),
    Function(stubs::Stub),
}

/// The least that tracing an instruction takes.
const STEP: Duration = Duration::from_nanos(40);
const MOST_COMPILATIONS: u32 = 16;
const MOST_STARTS: usize = 32;
/// In the time of one call into CPython from machine code, CPython runs about this many instructions.
const GENERIC_COST: u64 = 30;
/// And this many in the time of a call through a stub.
const STUB_COST: u64 = 80;
/// Tracing this many times as much takes about as much time as compiling a nest of loops once more.
const PATIENCE_WITH_UNITS: u64 = 10;
const CALLS_TO_JUDGE_BY: u64 = 256;
/// How many instructions pass between two looks at whether LLVM is done.
const STEPS_BETWEEN_LOOKS: u64 = 2000;

impl Subject {
    pub fn new(py: Python<'_>, program: &Program, speculation: Speculation, offset: u32, way: Way) -> Rc<Subject> {
        let packed = match &program.mode {
            Mode::Built(pack) => pack.units(speculation.context.code.object.bind(py), offset),
            _ => Vec::new(),
        };
        let subject = Rc::new(Subject {
            speculation,
            offset,
            way,
            calls: Cell::new(0),
            entries: Cell::new(0),
            is_untried: Cell::new(false),
            units: RefCell::default(),
            packed: RefCell::new(packed.into_iter().map(|bytes| (bytes, 0)).collect()),
            starts: RefCell::default(),
            awaited: RefCell::default(),
            is_ordering: Cell::new(false),
            pays: Cell::new(false),
            compilations: Cell::new(0),
            since: Cell::new(Instant::now()),
            traced: Cell::default(),
        });
        program.subjects.borrow_mut().push(subject.clone());
        subject
    }

    pub fn border(&self) -> Option<&Border> {
        if let Way::Loop(border) = &self.way { Some(border) } else { None }
    }

    pub fn has_units(&self) -> bool {
        !self.units.borrow().is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.awaited.borrow().is_some()
    }

    pub fn is_refused(&self) -> bool {
        self.speculation.refusal.borrow().is_some()
    }

    /// Whether CPython should hand it over.
    pub fn is_open(&self, may_venture: bool) -> bool {
        !self.is_refused() && (self.pays.get() || !self.is_waiting()) && (may_venture || self.has_units())
    }

    /// `None` leaves the call to CPython.
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        program: &Program,
        parameters: &[Bound<'py, PyAny>],
    ) -> Option<PyResult<Bound<'py, PyAny>>> {
        self.calls.update(|calls| calls + 1);
        if self.calls.get() == CALLS_TO_JUDGE_BY && !self.has_units() && !self.outweighs_stub() {
            self.refuse(py, program, "its calls are too short to gain by themselves".into());
        } else if (self.is_hot(0) || self.keeps_being_taken_over())
            && let Err(error) = self.reconsider(py, program, self.speculation.start_of_call(py))
        {
            return Some(Err(error));
        }
        if !self.is_open(true) {
            return None;
        }
        let mut tracer = Tracer::without_frames(py);
        let pause = match self.unit_for_calls(py) {
            Some(unit) => self.run_call(py, &mut tracer, &unit, parameters),
            None => {
                tracer = self.speculation.tracer(py, parameters);
                Ok(None)
            }
        };
        let result = pause.and_then(|pause| self.drive(py, program, &mut tracer, pause));
        Some(result.map(|result| result.expect("a function gives a result")))
    }

    /// Whether its first unit starts at a loop, so that a call makes its containers in CPython before it gets there.
    fn keeps_being_taken_over(&self) -> bool {
        self.compilations.get() == 1 && !self.is_waiting() && self.units.borrow().iter().all(|it| it.0.is_mid_call)
    }

    pub fn outweighs_stub(&self) -> bool {
        self.speculation.context.weight() >= STUB_COST * self.calls.get()
    }

    fn unit_for_calls(&self, py: Python<'_>) -> Option<Rc<Unit>> {
        self.unit_for(py, |start| !start.is_mid_call)
    }

    /// A unit whose assumptions hold, for a caller that will run it.
    #[inline]
    fn unit_for(&self, py: Python<'_>, fits: impl Fn(&Start) -> bool) -> Option<Rc<Unit>> {
        let find = || self.units.borrow().iter().rev().find(|(start, _)| fits(start)).map(|(_, unit)| unit.clone());
        let unit = find().or_else(|| super::pack::load(py, self, &fits).then(find)?)?;
        let Err(changed) = unit.bindings.check(py) else {
            self.entries.update(|entries| entries + 1);
            let is_latest = || self.units.borrow().last().is_some_and(|(_, latest)| Rc::ptr_eq(latest, &unit));
            self.is_untried.update(|is_untried| is_untried && !is_latest());
            return Some(unit);
        };
        self.speculation.note_change(py, &unit, changed);
        // A script's data changes again and again, and each time would cost a compilation.
        unit.bindings.assumptions.changed_data(py).for_each(|source| self.speculation.expect_changes(source));
        let _retired: Vec<_> = self.units.borrow_mut().extract_if(.., |(_, it)| Rc::ptr_eq(it, &unit)).collect();
        None
    }

    fn run_call<'py>(
        &self,
        py: Python<'py>,
        tracer: &mut Tracer<'py>,
        unit: &Unit,
        parameters: &[Bound<'py, PyAny>],
    ) -> PyResult<Option<Pause<'py>>> {
        // SAFETY: the caller keeps the parameters alive.
        let lend = |parameter: &Bound<'py, PyAny>| unsafe { unbox(parameter.as_ptr(), Hold::Borrowed) };
        let arguments: smallvec::SmallVec<[_; 4]> = parameters.iter().map(lend).collect();
        let run = Run::with_gil(unit, recursion_limit(py) - tracer.frames.len() as i64);
        // SAFETY: these are the function's parameters, and they outlive all that the call gives.
        match unsafe { run.call(&arguments) } {
            Some(result) => Ok(tracer.deliver(Some(to_python(py, &result)?))),
            None => self.speculation.take_back(py, unit, &run, tracer),
        }
    }

    /// Gives the result of a call. A loop gives nothing, and leaves its frame in the tracer at a door or an exit.
    pub fn drive<'py>(
        &self,
        py: Python<'py>,
        program: &Program,
        tracer: &mut Tracer<'py>,
        mut pause: Option<Pause<'py>>,
    ) -> PyResult<Slot<'py>> {
        let waste = &self.speculation.waste;
        tracer.pause_at = if tracer.pause_at == u64::MAX { 0 } else { tracer.pause_at };
        loop {
            pause = match pause {
                Some(Pause::Done(result)) => return Ok(result),
                Some(Pause::AtEntry) => {
                    self.collect(py, program);
                    tracer.is_winding_down = !self.is_open(true);
                    if self.can_leave(tracer, tracer.is_winding_down) {
                        return Ok(None);
                    }
                    self.decide(py, program, tracer)?
                }
                None => {
                    let (before, began, paused) = (tracer.steps, Instant::now(), tracer.run());
                    self.traced.update(|traced| traced + began.elapsed());
                    waste.update(|waste| waste + tracer.steps - before);
                    Some(paused?)
                }
            };
        }
    }

    /// Whether a loop's frame is at an exit or, if any will do, at a door.
    fn can_leave(&self, tracer: &Tracer<'_>, takes_door: bool) -> bool {
        let ([frame], Some(border)) = (&tracer.frames[..], self.border()) else { return false };
        frame.context.code.graph[frame.pc].op == Op::Yield
            || takes_door && tracer.handled.is_none() && border.doors.iter().any(|door| door.pc == frame.pc)
    }

    /// Deals with a top frame that is at the start of a loop, or of a recursive call.
    fn decide<'py>(
        &self,
        py: Python<'py>,
        program: &Program,
        tracer: &mut Tracer<'py>,
    ) -> PyResult<Option<Pause<'py>>> {
        let frame = tracer.frames.last().expect("a tracer that pauses has a frame");
        let is_own = tracer.frames.len() == 1;
        tracer.pause_at = tracer.steps;
        if frame.generator.is_some() || tracer.handled.is_some() && !is_own {
            return Ok(None);
        } else if tracer.is_winding_down {
            return self.wind_down(py, tracer, is_own);
        }
        let is_call = self.is_call_of_itself(py, frame);
        let start = || {
            if is_call {
                self.speculation.start_of_call(py)
            } else {
                Start::of_frame(self.speculation.function.bind(py), frame, &tracer.handled, &Default::default()).0
            }
        };
        if is_own && matches!(program.mode, Mode::Train(_)) {
            self.note_start(start());
        }
        // The best place to compile from is the outermost, unless that takes too long to come round.
        // And there, only once a whole round has been seen. Code that has had to be compiled again is worth more patience.
        let is_first_round = frame.context.site(frame.pc).count.get() == 0 && self.has_units();
        let is_inner = frame.context.code.graph.is_in_inner_loop(frame.pc) || is_first_round;
        let depth = tracer.frames.len().saturating_sub(2).min(4) as u64;
        let more = 2 * u64::from(is_inner) + 4 * u64::from(!is_own) + depth;
        let more = if more > 0 && self.has_units() { more + PATIENCE_WITH_UNITS } else { more };
        let is_long = self.border().is_some() || tracer.steps > options::heat() / 2;
        if is_long && self.is_hot(if is_call || self.has_unit_at(frame) { 0 } else { more }) {
            if !self.has_units() && self.is_in_other_subject(program, tracer) {
                self.refuse(py, program, "its time goes to a function that is compiled by itself".into());
            } else if let Err(error) = self.reconsider(py, program, start()) {
                return tracer.raise(exceptions::value(py, error));
            }
            if !self.is_open(true) {
                return Ok(Some(Pause::AtEntry));
            }
        }
        if is_call {
            let Some(unit) = self.unit_for_calls(py) else { return Ok(None) };
            let registers = tracer.frames.pop().expect("it was just looked at").registers;
            let parameters: Vec<_> = registers.into_iter().flatten().map(|it| it.into_bound(py)).collect();
            return self.run_call(py, tracer, &unit, &parameters);
        }
        if !self.has_unit_at(frame) && self.packed.borrow().is_empty() {
            return Ok(None);
        }
        let (start, arguments) =
            Start::of_frame(self.speculation.function.bind(py), frame, &tracer.handled, &Default::default());
        match self.unit_for(py, |known| known.covers(&start)) {
            Some(unit) => self.speculation.hand_over(py, tracer, &unit, arguments),
            None => {
                self.speculation.waste.update(|waste| waste + CROSSING);
                Ok(None)
            }
        }
    }

    /// Whether the tracer is in a callee that CPython would call in machine code.
    fn is_in_other_subject(&self, program: &Program, tracer: &Tracer<'_>) -> bool {
        let is_called = |other: &Subject| {
            tracer.frames[1..].iter().any(|it| it.context.code.object.is(&other.speculation.context.code.object))
        };
        let takes_calls = |other: &Subject| other.units.borrow().iter().any(|(start, _)| !start.is_mid_call);
        program
            .subjects()
            .iter()
            .any(|it| !std::ptr::eq(&**it, self) && takes_calls(it) && is_called(it) && !it.is_refused())
    }

    fn has_unit_at(&self, frame: &Frame) -> bool {
        let is_here = |start: &Start| {
            start.shape.frames[0].place.pc == frame.pc && Rc::ptr_eq(&start.contexts[0], &frame.context)
        };
        self.units.borrow().iter().any(|(start, _)| is_here(start))
    }

    fn is_call_of_itself(&self, py: Python<'_>, frame: &Frame) -> bool {
        let Speculation { context, function, .. } = &self.speculation;
        let is_same = Rc::ptr_eq(&frame.context, context) && frame.home.is(function);
        frame.pc == 0 && is_same && binding::closure(function.bind(py)).is_none()
    }

    /// What will never be compiled is left to CPython in mid-call. What waits for LLVM is traced on.
    fn wind_down<'py>(&self, py: Python<'py>, tracer: &mut Tracer<'py>, is_own: bool) -> PyResult<Option<Pause<'py>>> {
        let is_excerpt = is_own && self.border().is_some();
        match (self.is_refused() && !is_excerpt).then(|| frames::finish_in_cpython(py, tracer)).flatten() {
            Some(Ok(result)) => Ok(tracer.deliver(Some(result))),
            Some(Err(error)) => tracer.raise(exceptions::value(py, error)),
            None => {
                tracer.pause_at += if self.border().is_some() { 0 } else { STEPS_BETWEEN_LOOKS };
                Ok(None)
            }
        }
    }

    fn note_start(&self, start: Start) {
        let mut starts = self.starts.borrow_mut();
        if starts.len() < MOST_STARTS && !starts.iter().any(|known| known.covers(&start)) {
            starts.retain(|known| !start.covers(known));
            starts.push(start);
        }
    }

    /// Whether enough has been traced for the next compilation, and then `more` times what the first needs.
    #[inline]
    fn is_hot(&self, more: u64) -> bool {
        self.speculation.waste.get() >= options::heat() * ((1 << (self.compilations.get().min(6) / 2)) + more)
    }

    fn forget_waste(&self) {
        self.speculation.waste.set(0);
        self.traced.take();
        self.since.set(Instant::now());
    }

    /// Compiles for this start, unless that would change nothing. Then it gives up if most of the time is wasted.
    #[cold]
    fn reconsider(&self, py: Python<'_>, program: &Program, start: Start) -> PyResult<()> {
        // What was traced on the way to a new unit's start says nothing of that unit.
        if self.is_untried.get() && self.units.borrow().last().is_some_and(|(known, _)| known.covers(&start)) {
            self.forget_waste();
            return Ok(());
        } else if !self.is_open(true) || self.is_ordering.replace(true) {
            return Ok(());
        }
        let news = self.speculation.context.profile.news();
        let is_fresh = self.units.borrow().iter().any(|(known, unit)| known.covers(&start) && unit.news == news);
        let (mut outcome, wastes_little) =
            (Ok(()), 4 * self.traced.get().max(self.wasted()) <= self.since.get().elapsed());
        self.pays.set(wastes_little && self.has_units());
        if self.is_waiting() {
            program.settle(py);
        } else if !is_fresh && self.compilations.get() < MOST_COMPILATIONS && !matches!(program.mode, Mode::Built(_)) {
            let began = Instant::now();
            match self.order(py, program, start) {
                Ok(()) | Err(Setback::NotNow) => {}
                Err(Setback::Raised(error)) => outcome = Err(error),
                Err(Setback::Refused(reason)) => {
                    program.lost.update(|lost| lost + began.elapsed());
                    self.refuse(py, program, reason);
                }
            }
        } else if !wastes_little {
            self.refuse(py, program, "it leaves machine code too often".into());
        }
        self.is_ordering.set(false);
        self.forget_waste();
        outcome
    }

    fn wasted(&self) -> Duration {
        STEP.saturating_mul(self.speculation.waste.get().try_into().unwrap_or(u32::MAX))
    }

    fn refuse(&self, py: Python<'_>, program: &Program, reason: Refusal) {
        program.lost.update(|lost| lost + self.wasted());
        self.speculation.refusal.replace(Some(reason));
        program.settle(py);
    }

    /// Sends the code to LLVM. Only a training run waits for it.
    pub fn order(&self, py: Python<'_>, program: &Program, start: Start) -> Result<(), Setback> {
        if let Mode::Train(varying) = &program.mode {
            let sources = varying.call0(py).and_then(|sources| sources.extract::<Vec<(usize, String)>>(py));
            sources.map_err(Setback::Raised)?.into_iter().for_each(|source| self.speculation.expect_changes(source));
        }
        let mut draft = self.speculation.draft(py, &start, false, false)?;
        if draft.generic_load() * GENERIC_COST > self.speculation.context.weight() {
            let obstacles = draft.usual_generics().map(|(spot, reason, _)| (spot, reason.into())).collect();
            self.speculation.report.borrow_mut().obstacles = obstacles;
            return Err(Setback::Refused("most of its operations need CPython".into()));
        }
        draft.empty_slots(py);
        let is_training = matches!(program.mode, Mode::Train(_));
        let ticket = program.workshop.order(py, draft.module(), is_training).map_err(Setback::Raised)?;
        self.compilations.update(|count| count + 1);
        self.awaited.replace(Some((start, draft, ticket)));
        self.collect(py, program);
        program.settle(py);
        Ok(())
    }

    /// Loads the unit that is waited for, if LLVM is done with it.
    pub fn collect(&self, py: Python<'_>, program: &Program) {
        let waits = matches!(program.mode, Mode::Train(_));
        let ready = self.awaited.borrow().as_ref().and_then(|(.., ticket)| program.workshop.collect(ticket, waits));
        let Some((object_code, (start, draft, _))) = ready.and_then(|ready| Some((ready, self.awaited.take()?))) else {
            return;
        };
        match object_code.map_err(Setback::Refused).and_then(|code| draft.load(py, |_| Ok(code))) {
            Ok((unit, listing)) => {
                let _retired: Vec<_> =
                    self.units.borrow_mut().extract_if(.., |(known, _)| start.covers(known)).collect();
                self.units.borrow_mut().push((start, unit));
                self.is_untried.set(true);
                self.speculation.report.borrow_mut().listings.push(listing);
            }
            Err(Setback::Refused(reason)) => self.refuse(py, program, reason),
            Err(Setback::Raised(error)) => augury_tracer::interruptions::raise_later(exceptions::value(py, error)),
            Err(Setback::NotNow) => {}
        }
        self.forget_waste();
        program.settle(py);
    }
}
