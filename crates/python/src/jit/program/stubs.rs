//! Leads the calls of a hot function to the compiler. CPython calls a Python function without a look at anything but
//! its code, so that is swapped for a stub, for as long as it pays.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use augury_objects::frame_function;
use augury_tracer::{UnderGil, binding, depth, interruptions, prelude};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::subject::{Subject, Way};
use super::{Known, Program, frames};
use crate::jit::options;
use crate::jit::speculation::{Manner, Speculation};

pub struct Stub {
    code: Py<PyAny>,
    /// The count of calls at the latest look, and since when it has been that.
    use_seen: Cell<(u64, Instant)>,
}

/// What a stub calls. The garbage collector cannot see into code, so this keeps nothing of the program's alive.
#[pyclass(frozen, module = "augury._native")]
struct Entry {
    subject: UnderGil<RefCell<Weak<Subject>>>,
    code: Py<PyAny>,
}

/// A stub keeps its function's closure alive, so one that is out of use for this long is removed.
const PATIENCE: Duration = Duration::from_millis(200);

/// Gives a stub to the function that a running frame is a call of, unless that has been tried.
pub fn install(program: &Program, known: &Known, frame: *mut ffi::PyFrameObject, py: Python<'_>) {
    let code = known.code.bind(py);
    // SAFETY: the frame is running this code.
    let Some(function) = (known.stubs_left.get() > 0).then(|| unsafe { frame_function(frame, code) }).flatten() else {
        return;
    };
    if known.functions.borrow().iter().any(|subject| function.is(&subject.speculation.function)) {
        return;
    }
    let is_called_again = || {
        let (flags, name): (i32, String) = (code.getattr("co_flags")?.extract()?, code.getattr("co_name")?.extract()?);
        let suspends = flags & (ffi::CO_GENERATOR | ffi::CO_COROUTINE | ffi::CO_ASYNC_GENERATOR) != 0;
        PyResult::Ok(flags & ffi::CO_OPTIMIZED != 0 && !suspends && (name == "<lambda>" || !name.starts_with('<')))
    };
    known.stubs_left.update(|left| left - 1);
    if !is_called_again().unwrap_or(false) || !program.may_have(code, 0) || !program.prepare(py) {
        return known.stubs_left.set(0);
    }
    let speculation = match Speculation::new(&function, Manner::default()) {
        Ok(speculation) if speculation.context.code.object.is(code) => speculation,
        refused => return drop((known.refusal.replace(refused.err()), known.stubs_left.take())),
    };
    let make = || {
        let entry = Bound::new(py, Entry { subject: UnderGil::default(), code: code.clone().unbind() })?;
        Ok((prelude::get(py, "stub")?.call1((code, &entry))?, entry))
    };
    let Ok((stub, entry)) = interruptions::postponed(py, make) else { return };
    binding::note_stub(&stub, code);
    let way = Way::Function(Stub { code: stub.unbind(), use_seen: Cell::new((0, Instant::now())) });
    let subject = Subject::new(py, program, speculation, 0, way);
    entry.get().subject.get(py).replace(Rc::downgrade(&subject));
    settle(py, &subject, true);
    known.functions.borrow_mut().push(subject);
}

/// Gives the function its stub or its own code, unless the program has given it other code.
pub fn settle(py: Python<'_>, subject: &Subject, has_stub: bool) {
    let (Way::Function(stub), Speculation { function, context, .. }) = (&subject.way, &subject.speculation) else {
        return;
    };
    let (old, new) = if has_stub { (&context.code.object, &stub.code) } else { (&stub.code, &context.code.object) };
    if binding::installed_code(function.bind(py)).is_some_and(|code| code.is(old)) {
        let _an_audit_hook_may_object = function.setattr(py, "__code__", new);
    }
}

pub fn remove_if_idle(py: Python<'_>, program: &Program, subject: &Rc<Subject>) {
    let Way::Function(stub) = &subject.way else { return };
    let (calls, since) = stub.use_seen.get();
    if calls != subject.calls.get() || subject.is_waiting() {
        stub.use_seen.set((subject.calls.get(), Instant::now()));
    } else if since.elapsed() > PATIENCE && is_inner(subject.speculation.function.bind(py)) {
        settle(py, subject, false);
        let known = program.known(subject.speculation.context.code.object.bind(py));
        for subjects in [&known.functions, &program.subjects] {
            subjects.borrow_mut().retain(|other| !Rc::ptr_eq(other, subject));
        }
    }
}

/// Whether a call of another function has made it, so that it may not live until the program ends.
fn is_inner(function: &Bound<'_, PyAny>) -> bool {
    let name = binding::code(function).and_then(|code| code.getattr("co_qualname").ok()?.extract::<String>().ok());
    name.is_none_or(|name| name.contains('<'))
}

#[pymethods]
impl Entry {
    #[pyo3(signature = (*parameters))]
    fn __call__<'py>(&self, parameters: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        let py = parameters.py();
        let call = || {
            let subject =
                self.subject.get(py).borrow().upgrade().filter(|it| is_caller(it.speculation.function.bind(py)));
            if let (Some(subject), Some(program), true) = (subject, super::current(py), options::may_compile(py))
                && let Some(result) = subject.call(py, &program, parameters.as_slice())
            {
                return result;
            }
            let function = caller(py).ok_or_else(|| PyTypeError::new_err("only its stub can call this"))?;
            let plain = prelude::get(py, "plain_copy")?.call1((function, &self.code))?;
            depth::counted_once(py, || plain.call1(parameters))
        };
        depth::with_stack(|| depth::counted_once(py, call))
    }

    /// cloudpickle sends a function of the main module by its code, and so comes here.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let subject = self.subject.get(py).borrow().upgrade();
        let subject =
            subject.ok_or_else(|| PyTypeError::new_err("cannot pickle the stub of a function that has ended"))?;
        let plain = prelude::get(py, "plain_copy")?.call1((&subject.speculation.function, &self.code))?;
        prelude::get(py, "itself")?.call1((plain,))
    }
}

/// The function whose frame is on top.
fn caller(py: Python<'_>) -> Option<Bound<'_, PyAny>> {
    // SAFETY: the token proves the GIL, and the frame is running.
    unsafe {
        let frame = Some(ffi::PyEval_GetFrame()).filter(|frame| !frame.is_null())?;
        frame_function(frame, &frames::code_of(py, frame))
    }
}

/// The program may have put the stub in another function. With the same globals and no closure, that does the same.
fn is_caller(function: &Bound<'_, PyAny>) -> bool {
    match binding::closure(function) {
        Some(_) => caller(function.py()).is_some_and(|caller| caller.is(function)),
        // SAFETY: the GIL is held, and the address is only compared.
        None => binding::globals(function).is_some_and(|own| own.as_ptr() == unsafe { ffi::PyEval_GetGlobals() }),
    }
}
