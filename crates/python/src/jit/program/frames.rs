//! Takes a loop out of one of CPython's frames, and puts the state back where the loop has ended.

use std::cell::RefCell;
use std::ffi::c_int;
use std::rc::Rc;

use augury_ir::generic::{Graph, Op, Pc};
use augury_objects::Halted;
use augury_tracer::code::{self, Code, Refusal};
use augury_tracer::profile::Profile;
use augury_tracer::{Border, Crossing, Frame, Pause, Slot, Tracer, binding, depth, interruptions, prelude};
use pyo3::ffi;
use pyo3::prelude::*;

use super::subject::{Subject, Way};
use super::{Known, Mode, Program};
use crate::jit::speculation::{Manner, Speculation};

pub fn code_of(py: Python<'_>, frame: *mut ffi::PyFrameObject) -> Bound<'_, PyAny> {
    // SAFETY: callers pass a live frame, and every frame has code.
    unsafe { Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame).cast()) }
}

pub fn is_prelude(code: &Bound<'_, PyAny>) -> bool {
    code.getattr("co_filename").and_then(|file| file.eq(prelude::FILENAME)).unwrap_or(false)
}

/// Sets this thread's trace function. `sys.gettrace()` does not show it.
pub fn set_trace(_py: Python<'_>, function: Option<ffi::Py_tracefunc>) {
    // SAFETY: the token proves the GIL.
    unsafe { ffi::PyEval_SetTrace(function, std::ptr::null_mut()) }
}

/// Whether a loop around this instruction could be entered, as far as is known.
pub fn has_prospect(py: Python<'_>, program: &Program, known: &Known, offset: u32, may_venture: bool) -> bool {
    let is_open = |start: u32| match known.loops.borrow().iter().find(|tried| tried.0 == start) {
        Some((_, tried)) => tried.as_ref().is_ok_and(|subject| subject.is_open(may_venture)),
        None => may_venture && program.may_have(known.code.bind(py), start),
    };
    known.survey(py).loops.iter().any(|it| it.holds(offset) && is_open(it.start))
}

/// A frame that stands at a door of a loop.
pub struct Visit<'py> {
    frame: Halted<'py>,
    subject: Rc<Subject>,
    known: Rc<Known>,
    door: Pc,
}

impl<'py> Visit<'py> {
    /// Finds the outermost loop that can be entered where the frame is.
    ///
    /// # Safety
    /// CPython must have called the trace function for a line of this frame, and wait for it while the visit lives.
    pub unsafe fn at_door(
        py: Python<'py>,
        program: &Program,
        known: &Rc<Known>,
        frame: *mut ffi::PyFrameObject,
    ) -> Option<Visit<'py>> {
        // SAFETY: as the caller promises.
        let frame = unsafe { Halted::new(frame, known.code.bind(py)) }?;
        let survey = known.survey(py);
        let offset = survey.loops.iter().find(|it| it.begins_at(frame.offset()))?.start;
        let depth = frame.size().checked_sub(survey.own_variables + survey.free_variables)? as u32;
        let (subject, door) = survey.loops.iter().filter(|it| it.holds(offset)).find_map(|outer| {
            let subject = subject_for(program, known, &frame, outer.start, (offset, depth))?;
            let door = subject.border()?.doors.iter().find(|door| door.offset == offset)?.pc;
            let is_at_home = binding::globals(subject.speculation.function.bind(py))?.is(frame.globals());
            let graph = &subject.speculation.context.code.graph;
            let fits = usize::from(graph[door].result) + fillers(graph, door).len() == frame.size()
                && fillers(graph, door).iter().all(|&index| frame.is_filler(index));
            (is_at_home && fits && subject.is_open(program.may_venture())).then_some((subject, door))
        })?;
        (super::may_compile(py) && frame.make_iterators()).then(|| Visit { frame, subject, known: known.clone(), door })
    }

    /// An error is one that CPython is to raise in the frame.
    pub fn run(self, py: Python<'py>, program: &Program) -> PyResult<()> {
        let (Visit { frame, subject, known, door }, survey) = (&self, self.known.survey(py));
        let free = survey.own_variables..survey.own_variables + survey.free_variables;
        let (Speculation { context, function, .. }, mut registers) = (&subject.speculation, Vec::new());
        let graph = &context.code.graph;
        for index in (0..frame.size()).filter(|index| !fillers(graph, *door).contains(index)) {
            // SAFETY: a free variable keeps its cell, and the other slots are filled before the frame goes on.
            unsafe {
                let held = frame.swap(index, None);
                frame.swap(index, held.clone().filter(|_| free.contains(&index)));
                registers.push(held.map(Bound::unbind));
            }
        }
        registers.resize_with(graph.registers, || None);
        let (context, home) = (context.clone(), function.clone_ref(py));
        let mut tracer = Tracer::new(py, Frame { context, home, pc: *door, registers, generator: None });
        augury_objects::refresh(py);
        // SAFETY: CPython has suspended tracing for this call, and expects to find it so.
        let outcome = unsafe {
            ffi::PyThreadState_LeaveTracing(ffi::PyThreadState_Get());
            let outcome = depth::with_stack(|| subject.drive(py, program, &mut tracer, Some(Pause::AtEntry)));
            ffi::PyThreadState_EnterTracing(ffi::PyThreadState_Get());
            outcome
        };
        let border = subject.border().expect("it is a loop");
        // Only a want of memory leaves no frame to give back.
        if let Err(error) = outcome {
            return self.abandon(py, border, error);
        }
        let left = tracer.frames.pop().expect("a loop ends at a door or an exit");
        let pc = left.pc;
        let mut state: Vec<_> = slots_of(left).into_iter().map(|it| it.map(|it| it.into_bound(py))).collect();
        let crossing = border.doors.iter().chain(&border.exits).find(|crossing| crossing.pc == pc);
        let Some(&Crossing { offset, lacks_offset, .. }) = crossing else {
            let exception = state.pop().flatten().expect("the escape has an exception");
            // SAFETY: these are the frame's variables.
            unsafe { fill(frame, known, state) };
            return self.abandon(py, border, PyErr::from_value(exception));
        };
        let (size, failing) = (state.len(), frame.offset());
        // SAFETY: the graph has the variables and the stack that the code has at this offset.
        unsafe {
            frame.jump(offset, size);
            fill(frame, known, state);
            if lacks_offset {
                frame.put_offset(size - 2, failing);
            }
        }
        Ok(())
    }

    /// Has an exception leave the frame, whose stack is empty, without meeting a handler.
    fn abandon(&self, py: Python<'py>, border: &Border, error: PyErr) -> PyResult<()> {
        let (frame, survey) = (&self.frame, self.known.survey(py));
        if let Some(reraise) = border.reraise {
            let (offset, variables) = (frame.offset(), survey.own_variables + survey.free_variables);
            // SAFETY: that instruction takes these two, and code that has it has room for them.
            unsafe {
                frame.jump(reraise, variables + 2);
                frame.put_offset(variables, offset);
                frame.swap(variables + 1, Some(error.into_value(py).into_bound(py).into_any()));
            }
            return Ok(());
        }
        // The code has no handler, and CPython will put the frame in the traceback.
        let own_entry = || {
            let (entry, code) = (error.traceback(py)?, self.known.code.bind(py));
            let traced =
                entry.getattr("tb_frame").and_then(|frame| frame.getattr("f_code")?.getattr("co_code")).ok()?;
            traced.eq(code.getattr("co_code").ok()?).ok()?.then_some(())?;
            Some((entry.getattr("tb_lasti").ok()?.extract().ok()?, entry.getattr("tb_next").ok()?))
        };
        let Some((offset, rest)) = own_entry() else { return Err(error) };
        // SAFETY: the frame does not go on, and its empty stack is only popped.
        unsafe { frame.jump(offset, frame.size()) };
        let exception = error.into_value(py).into_bound(py);
        // SAFETY: these are an exception, and a traceback or None.
        unsafe { ffi::PyException_SetTraceback(exception.as_ptr(), rest.as_ptr()) };
        Err(PyErr::from_value(exception.into_any()))
    }
}

fn fillers(graph: &Graph, pc: Pc) -> &[usize] {
    graph.fillers.get(&pc).map_or(&[], Vec::as_slice)
}

/// What CPython's frame holds where the tracer's stands, which is at the start of a block.
fn slots_of(Frame { context, pc, mut registers, .. }: Frame) -> Vec<Option<Py<PyAny>>> {
    registers.truncate(usize::from(context.code.graph[pc].result));
    fillers(&context.code.graph, pc).iter().for_each(|&index| registers.insert(index, None));
    registers
}

/// Compiled code drops a variable that nothing reads, but CPython insists on a cell for each free one.
///
/// # Safety
/// The state must be what the frame's code expects where the frame will go on.
unsafe fn fill<'py>(frame: &Halted<'py>, known: &Known, state: Vec<Slot<'py>>) {
    let survey = known.survey.get().expect("a frame is surveyed before it is entered");
    let free = survey.own_variables..survey.own_variables + survey.free_variables;
    for (index, value) in state.into_iter().enumerate().filter(|(index, _)| !free.contains(index)) {
        // SAFETY: as the caller promises.
        unsafe { frame.swap(index, value) };
    }
}

fn subject_for(
    program: &Program,
    known: &Known,
    frame: &Halted<'_>,
    start: u32,
    door: (u32, u32),
) -> Option<Rc<Subject>> {
    let (globals, py) = (frame.globals(), frame.globals().py());
    let code = known.code.bind(py);
    let flags: i32 = code.getattr("co_flags").and_then(|flags| flags.extract()).ok()?;
    if flags & ffi::CO_OPTIMIZED == 0 && !frame.names_globals() {
        return None;
    } else if let Some((_, tried)) = known.loops.borrow().iter().find(|tried| tried.0 == start) {
        return tried.clone().ok();
    } else if !program.may_venture() || !program.may_have(code, start) || !program.prepare(py) {
        return None;
    }
    let translate = || Ok((Code::of_loop(code, start, door)?, prelude::get(py, "home_in")?.call1((&globals,))?));
    let (translated, home) = interruptions::postponed(py, translate).ok()?;
    let subject = translated.and_then(|(code, border)| {
        binding::namespaces(&home).ok_or(Refusal::from("its globals are not a plain dict"))?;
        let speculation = Speculation::of_code(&home, Rc::new(Profile::default()), Rc::new(code), Manner::default());
        Ok(Subject::new(py, program, speculation, start, Way::Loop(border)))
    });
    known.loops.borrow_mut().push((start, subject.clone()));
    subject.ok()
}

impl Program {
    /// Whether there can ever be machine code for the loop at an offset, or at zero for the function.
    pub(super) fn may_have(&self, code: &Bound<'_, PyAny>, offset: u32) -> bool {
        if let Mode::Built(pack) = &self.mode { pack.has(code, offset) } else { true }
    }
}

/// The state that a new frame is to start with.
struct Transplant {
    code: Py<PyAny>,
    offset: u32,
    registers: Vec<Option<Py<PyAny>>>,
}

thread_local! {
    static TRANSPLANT: RefCell<Option<Transplant>> = const { RefCell::new(None) };
}

/// Whether a new frame is about to get its state, so that the trace function must stay as it is.
pub fn is_transplanting() -> bool {
    TRANSPLANT.with_borrow(Option::is_some)
}

/// Has CPython finish the call that the tracer's top frame is, from the start of a loop. `None` if it cannot.
pub fn finish_in_cpython<'py>(py: Python<'py>, tracer: &mut Tracer<'py>) -> Option<PyResult<Bound<'py, PyAny>>> {
    let top = tracer.frames.last()?;
    let (code, instruction) = (top.context.code.object.bind(py), &top.context.code.graph[top.pc]);
    if !matches!(instruction.op, Op::Poll { .. }) || tracer.handled.is_some() || !super::may_compile(py) {
        return None;
    }
    let prepare = || {
        let offset: u32 = prelude::get(py, "start_of")?.call1((code, instruction.offset))?.extract()?;
        let function = prelude::get(py, "empty_frame")?.call1((code, binding::globals(top.home.bind(py))))?;
        Ok((offset, function, code::survey(code)?))
    };
    let (offset, function, (_, own, free)) = interruptions::postponed(py, prepare).ok()?;
    let code = binding::code(&function)?.unbind();
    let mut registers = slots_of(tracer.frames.pop()?);
    for cell in &mut registers[own..own + free] {
        cell.get_or_insert_with(|| {
            augury_tracer::operations::new_cell(py, None).map_or_else(|_| py.None(), Bound::unbind)
        });
    }
    TRANSPLANT.set(Some(Transplant { code, offset, registers }));
    set_trace(py, Some(transplant));
    let result = function.call0();
    if TRANSPLANT.take().is_some() {
        end_transplant(py);
    }
    Some(result)
}

fn end_transplant(py: Python<'_>) {
    match super::current(py).filter(|program| program.watch.is_on_this_thread()) {
        Some(program) => program.watch.restore(py),
        None => set_trace(py, None),
    }
}

unsafe extern "C" fn transplant(
    _: *mut ffi::PyObject,
    frame: *mut ffi::PyFrameObject,
    event: c_int,
    _: *mut ffi::PyObject,
) -> c_int {
    Python::attach(|py| {
        let code = code_of(py, frame);
        let is_due = |it: &mut Transplant| event == ffi::PyTrace_LINE && code.is(&it.code);
        let Some(Transplant { offset, registers, .. }) = TRANSPLANT.with_borrow_mut(|it| it.take_if(is_due)) else {
            return;
        };
        end_transplant(py);
        // SAFETY: the frame waits at its first line, with an empty stack, and gets the state of its code at that offset.
        unsafe {
            let frame = Halted::new(frame, &code).expect("a frame of the program's has been taken over before");
            frame.jump(offset, registers.len());
            (0..).zip(registers).for_each(|(index, it)| drop(frame.swap(index, it.map(|it| it.into_bound(py)))));
        }
    });
    0
}
