//! The tracer's loop: control flow, calls and unwinding. Every other operation is in [`crate::operations`].

use std::rc::Rc;
use std::time::{Duration, Instant};

use augury_abi::{Failure, Tag, Tags};
use augury_ir::generic::{Instruction, Op, Test};
use augury_objects::borrowing;
use pyo3::exceptions::{PyRecursionError, PyRuntimeError, PyStopIteration};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::callee;
use crate::calls::callee_frame;
use crate::operations::{self, Position};
use crate::profile::Context;
use crate::{Effects, Frame, Generator, Slot, exceptions, interruptions, nesting, readers};

pub struct Tracer<'py> {
    py: Python<'py>,
    /// Innermost last.
    pub frames: Vec<Frame>,
    /// The exception that a traced frame is handling.
    pub handled: Slot<'py>,
    /// How many instructions have been traced.
    pub steps: u64,
    /// From this many steps on, [`Tracer::run`] pauses wherever machine code could take over.
    pub pause_at: u64,
    /// What the traced code may have written to, if that is asked for.
    pub effects: Option<Effects>,
    /// Whether it has CPython make each call, so that its own frames end as soon as they can.
    pub is_winding_down: bool,
    /// How many of the frames were twins', when they were last counted.
    twin_frames: usize,
    next_poll: u64,
    last_offer: Option<Instant>,
}

/// Why the tracer has stopped.
pub enum Pause<'py> {
    /// The outermost frame has returned or yielded this. A generator that has finished gives nothing.
    Done(Slot<'py>),
    /// The top frame is at the start of a loop or of a recursive call, or at an exit of an excerpt.
    AtEntry,
}

/// An exception on its way up.
struct Raised<'py> {
    exception: Bound<'py, PyAny>,
    /// Whether the top frame is in its traceback already.
    is_reraised: bool,
}

type Step<'py> = Result<Option<Pause<'py>>, Raised<'py>>;

const STEPS_BETWEEN_POLLS: u64 = 4096;
/// NumPy works through about this many items of an array in the time of one traced instruction.
const ITEMS_PER_STEP: u64 = 64;

/// A waiting thread asks for the GIL after 5 ms without a switch, and an earlier offer would restart its clock.
const TIME_BETWEEN_OFFERS: Duration = Duration::from_millis(8);

pub fn tag_of(slot: Option<&Bound<'_, PyAny>>) -> Tag {
    // SAFETY: the pointer is a live object.
    slot.map_or(Tag::Absent, |object| unsafe { augury_objects::tag_of(object.as_ptr()) })
}

/// The tags that compiled code could give the object. It has a tag for the matches that it makes itself.
fn seen_tags(slot: Option<&Bound<'_, PyAny>>) -> Tags {
    match (tag_of(slot), slot) {
        (Tag::Object, Some(object)) if callee::has_type_named(object, &["re.Match"]) => Tag::Object | Tag::Match,
        (tag, _) => tag.into(),
    }
}

impl<'py> Tracer<'py> {
    pub fn new(py: Python<'py>, frame: Frame) -> Self {
        let mut tracer = Tracer::without_frames(py);
        tracer.frames.push(frame);
        tracer
    }

    pub fn without_frames(py: Python<'py>) -> Self {
        crate::finalizing::guard_thread();
        Tracer {
            py,
            frames: Vec::new(),
            handled: None,
            steps: 0,
            pause_at: u64::MAX,
            effects: None,
            is_winding_down: false,
            twin_frames: 0,
            next_poll: STEPS_BETWEEN_POLLS,
            last_offer: None,
        }
    }

    /// Runs to the end, without a pause.
    pub fn finish(&mut self) -> PyResult<Slot<'py>> {
        loop {
            if let Pause::Done(result) = self.run()? {
                return Ok(result);
            }
        }
    }

    pub fn run(&mut self) -> PyResult<Pause<'py>> {
        loop {
            let pause = match self.step() {
                Ok(pause) => pause,
                Err(raised) => self.unwind(raised)?,
            };
            if let Some(pause) = pause {
                return Ok(pause);
            }
        }
    }

    /// Goes on as if the top frame's instruction had raised `exception`.
    pub fn raise(&mut self, exception: Bound<'py, PyAny>) -> PyResult<Option<Pause<'py>>> {
        self.unwind(Raised { exception, is_reraised: false })
    }

    /// As `raise`, for an exception whose traceback has the top frame already.
    pub fn reraise(&mut self, exception: Bound<'py, PyAny>) -> PyResult<Option<Pause<'py>>> {
        self.unwind(Raised { exception, is_reraised: true })
    }

    /// Gives the result of a frame that has ended to the frame that waits for it.
    pub fn deliver(&mut self, result: Slot<'py>) -> Option<Pause<'py>> {
        let Some(frame) = self.frames.last_mut() else { return Some(Pause::Done(result)) };
        let context = frame.context.clone();
        let (site, tags) = (context.site(frame.pc), seen_tags(result.as_ref()));
        site.first_result.update(|first| first.or(tags.single()));
        context.widen(&site.result, tags);
        let instruction = &context.code.graph[frame.pc];
        if let (Op::GetAttr(_) | Op::LoadGlobal(_) | Op::LoadCell { .. }, Some(result)) = (&instruction.op, &result) {
            let has_moved = instruction
                .args
                .iter()
                .filter_map(|&owner| frame.get(self.py, owner))
                .any(borrowing::has_moved_attributes);
            if tags.single().is_some_and(|tag| !borrowing::can_borrow(result, tag))
                && !site.needs_any_reader.replace(true)
            {
                context.profile.note_news();
            }
            site.has_declined.update(|has| has || has_moved);
        }
        frame.complete(instruction, result);
        None
    }

    /// Handles signals, and lets other threads run if they have waited long enough.
    pub fn poll(py: Python<'_>, last_offer: &mut Option<Instant>) -> PyResult<()> {
        if last_offer.get_or_insert_with(Instant::now).elapsed() > TIME_BETWEEN_OFFERS {
            py.detach(|| {});
            *last_offer = Some(Instant::now());
            interruptions::receive(py)?;
        }
        py.check_signals()
    }

    fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a tracer that runs has a frame")
    }

    fn step(&mut self) -> Step<'py> {
        let py = self.py;
        self.steps += 1;
        let frame = self.frames.last_mut().expect("a tracer that runs has a frame");
        let context = frame.context.clone();
        let (instruction, site) = (&context.code.graph[frame.pc], context.site(frame.pc));
        let is_first = site.count.get() == 0;
        context.count(&site.count);
        if instruction.op != Op::Keep {
            for (operand, (seen, &register)) in site.operands.iter().zip(&instruction.args).enumerate() {
                let (object, tags) = (frame.get(py, register), seen_tags(frame.get(py, register)));
                context.widen(seen, tags);
                if let Some(object) = object.filter(|_| tags.has(Tag::Object)) {
                    context.note_species(site, operand, object);
                    context.note_class(site, operand, object);
                    if matches!(instruction.op, Op::Binary { .. } | Op::Unary(_) | Op::Compare(_)) {
                        self.steps += augury_objects::species::size_of_array(object) / ITEMS_PER_STEP;
                    }
                }
            }
        }
        let first = |frame: &Frame| frame.get(py, instruction.args[0]).cloned();
        match &instruction.op {
            Op::Keep | Op::Absent => frame.complete(instruction, None),
            Op::Jump(edge) => frame.follow(py, edge, None),
            Op::Branch { test, yes, no } => {
                let is_taken = match (test, frame.get(py, instruction.args[0])) {
                    (Test::IsAbsent, tested) => tested.is_none(),
                    (Test::IsNone, tested) => tested.is_some_and(|tested| tested.is_none()),
                    (Test::IsTrue, tested) => tested.is_some_and(|tested| tested.is_truthy().unwrap_or(false)),
                };
                if is_taken {
                    context.count(&site.taken);
                } else if !is_first && site.taken.get() + 1 == site.count.get() {
                    context.profile.note_news();
                }
                frame.follow(py, if is_taken { yes } else { no }, None);
            }
            Op::Poll { .. } => {
                for (register, seen) in (0..).zip(&site.operands) {
                    context.widen(seen, seen_tags(frame.get(py, register)));
                }
                self.poll_if_due()?;
                self.top().complete(instruction, None);
            }
            Op::Yield if !context.code.graph.is_generator => return Ok(Some(Pause::AtEntry)),
            Op::Return | Op::Yield => {
                let mut result = first(frame);
                let mut frame = self.frames.pop().expect("it was just used");
                match (&instruction.op, frame.generator.take()) {
                    (Op::Yield, Some(generator)) => {
                        frame.complete(instruction, Some(py.None().into_bound(py)));
                        generator.get().frame(py).replace(Some(frame));
                    }
                    (_, Some(_)) => result = None,
                    _ => drop(frame),
                }
                return Ok(self.deliver(result));
            }
            Op::SwapHandled => {
                let earlier = std::mem::replace(&mut self.handled, first(frame));
                frame.complete(instruction, earlier);
            }
            Op::Reraise => {
                return Err(Raised { exception: first(frame).expect("a handler has an exception"), is_reraised: true });
            }
            Op::Raise if instruction.args.is_empty() => {
                return Err(match self.handled.clone().or_else(|| exceptions::being_handled(py)) {
                    Some(exception) => Raised { exception, is_reraised: true },
                    None => self.raised(PyRuntimeError::new_err("No active exception to reraise")),
                });
            }
            _ => return self.operate(&context, instruction),
        }
        let is_due = self.steps >= self.pause_at && instruction.op.ends_block();
        Ok((is_due && matches!(context.code.graph[self.top().pc].op, Op::Poll { .. })).then_some(Pause::AtEntry))
    }

    fn poll_if_due(&mut self) -> Result<(), Raised<'py>> {
        if self.steps < self.next_poll {
            return Ok(());
        }
        self.next_poll = self.steps + STEPS_BETWEEN_POLLS;
        let (py, last_offer) = (self.py, &mut self.last_offer);
        let polled = exceptions::while_handling(self.handled.as_ref(), || Tracer::poll(py, last_offer));
        polled.map_err(|error| Raised { exception: exceptions::value(py, error), is_reraised: false })
    }

    /// An exception that the tracer itself raises.
    fn raised(&self, error: PyErr) -> Raised<'py> {
        let error = exceptions::while_handling(self.handled.as_ref(), || exceptions::chained(self.py, error));
        Raised { exception: exceptions::value(self.py, error), is_reraised: false }
    }

    /// Enters the frame that an operation calls for, or else performs it.
    fn operate(&mut self, context: &Rc<Context>, instruction: &Instruction) -> Step<'py> {
        let py = self.py;
        let frame = self.frames.last().expect("a tracer that runs has a frame");
        let args: SmallVec<[_; 4]> =
            instruction.args.iter().map(|&register| frame.get(py, register).cloned()).collect();
        if let (Op::Next, [Some(iterator)]) = (&instruction.op, &args[..])
            && let Ok(generator) = iterator.cast_exact::<Generator>()
        {
            if self.is_too_deep() {
                return Err(self.raised(PyRecursionError::new_err("maximum recursion depth exceeded")));
            }
            self.frames.extend(Generator::resume(generator));
            return Ok(if self.top().generator.as_ref().is_some_and(|top| top.is(generator)) {
                None
            } else {
                self.deliver(None)
            });
        }
        if let (Op::Next, [Some(iterator)]) = (&instruction.op, &args[..])
            && !operations::is_plain_iterator(iterator)
        {
            context.site(frame.pc).has_declined.set(true);
        }
        if let Op::StoreGlobal(name) = instruction.op
            && let Ok(old) = operations::global(frame.home.bind(py), context.code.name(py, name))
            && Tags::HOLDERS.has(tag_of(old.as_ref()))
        {
            context.site(frame.pc).has_declined.set(true);
        }
        if matches!(instruction.op, Op::CallUnpacked | Op::MergeKeywords) {
            note_length(context, frame, args[1].as_ref());
        }
        if !self.is_winding_down
            && let Some(callee) = callee_frame(frame, instruction, &args)
        {
            drop(args);
            return self.enter(instruction, callee);
        }

        if let Some(effects) = &mut self.effects {
            effects.note(&instruction.op, &args);
        }
        let position = Position { context, home: frame.home.bind(py), pc: frame.pc };
        let reader = context.code.doubtful_call(frame.pc).or_else(|| readers::behind_alias(&instruction.op, &args));
        let result = exceptions::while_handling(self.handled.as_ref(), || match reader {
            None => operations::perform(&position, &args),
            reader => {
                context.code.reader.set(reader);
                context.profile.note_news();
                readers::call(py, frame, &args).map(Some)
            }
        });
        drop(args);
        match result {
            Ok(result) => Ok(self.deliver(result)),
            Err(error) => Err(Raised { exception: exceptions::value(py, error), is_reraised: false }),
        }
    }

    fn enter(&mut self, instruction: &Instruction, callee: Frame) -> Step<'py> {
        if callee.context.code.graph.is_generator {
            let generator = Generator::new(self.py, Some(callee)).map_err(|error| self.raised(error))?;
            return Ok(self.deliver(Some(generator.into_any())));
        }
        if self.is_too_deep() {
            return Err(self.raised(PyRecursionError::new_err("maximum recursion depth exceeded")));
        }
        self.poll_if_due()?;
        self.top().release(instruction.handed_over());
        let is_entry = self.steps >= self.pause_at && callee.context.is_recursive.get();
        self.frames.push(callee);
        Ok(is_entry.then_some(Pause::AtEntry))
    }

    /// A builtin has no frame in CPython, so its twin's does not count.
    fn is_too_deep(&mut self) -> bool {
        // SAFETY: the GIL is held.
        let limit = unsafe { ffi::Py_GetRecursionLimit() } as usize;
        if self.frames.len() >= limit + self.twin_frames {
            self.twin_frames = self.frames.iter().filter(|frame| frame.context.code.is_twin).count();
        }
        self.frames.len() >= limit + self.twin_frames
    }

    fn unwind(&mut self, Raised { mut exception, mut is_reraised }: Raised<'py>) -> PyResult<Option<Pause<'py>>> {
        let py = self.py;
        while let Some(frame) = self.frames.last_mut() {
            let context = frame.context.clone();
            let instruction = &context.code.graph[frame.pc];
            note_exception(&context, frame, &exception);
            if !std::mem::take(&mut is_reraised) {
                let holds = |object: &&Bound<'py, PyAny>| Tags::HOLDERS.has(tag_of(Some(object)));
                let kept = instruction.variables.iter().filter_map(|&register| frame.get(py, register)).filter(holds);
                let position = Position { context: &context, home: frame.home.bind(py), pc: frame.pc };
                exceptions::add_to_traceback(&exception, &position, kept.cloned().collect());
            }
            if let Some(handler) = &instruction.handler {
                frame.follow(py, handler, Some(exception));
                return Ok(None);
            }
            let is_generator = frame.generator.is_some();
            let levels = nesting::waiting(py, frame).map(|list| (list, frame.home.bind(py).clone()));
            std::mem::take(&mut frame.registers).into_iter().rev().for_each(drop);
            self.frames.pop();
            if is_generator && exception.is_instance_of::<PyStopIteration>() {
                // A builtin iterator such as `map` ends there. A generator must not.
                if context.code.is_twin {
                    return Ok(self.deliver(None));
                }
                exception = exceptions::from_stop_iteration(&exception)?;
            }
            if let Some((list, home)) = &levels {
                nesting::add_to_traceback(&exception, &Position { context: &context, home, pc: 0 }, list);
            }
        }
        Err(PyErr::from_value(exception))
    }
}

fn note_exception(context: &Context, frame: &Frame, exception: &Bound<'_, PyAny>) {
    let site = context.site(frame.pc);
    context.count(&site.raised);
    let failure = exceptions::failure_of(exception).unwrap_or(Failure::Decline);
    if !site.exceptions.borrow().contains(&failure) {
        site.exceptions.borrow_mut().push(failure);
        context.profile.note_news();
    }
}

fn note_length(context: &Context, frame: &Frame, spread: Option<&Bound<'_, PyAny>>) {
    let length = spread
        .filter(|&spread| matches!(tag_of(Some(spread)), Tag::List | Tag::Tuple | Tag::Dict))
        .and_then(|spread| spread.len().ok());
    context.site(frame.pc).length.update(|known| known.or(length));
}
