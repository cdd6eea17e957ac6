//! Calls into CPython.
//!
//! A callee such as `warnings.warn`, `logging.info` or `namedtuple` looks at the frame of its caller, and neither the
//! tracer nor machine code has one. So the call goes through a tiny real function that has the caller's globals, file,
//! name and line.

use augury_abi::Tag;
use augury_ir::generic::Op;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::operations::Position;
use crate::{Slot, binding, depth, exceptions, prelude, tag_of};

/// Performs a call instruction.
pub(crate) fn call<'py>(position: &Position<'_, 'py>, args: &[Slot<'py>]) -> PyResult<Bound<'py, PyAny>> {
    let (py, code) = (position.home.py(), &position.context.code);
    let keywords = match &code.graph[position.pc].op {
        Op::Call { keywords, .. } => Some(keywords),
        _ => None,
    };
    let callee = args[0].as_ref().expect("a call has a callee");
    if keywords.is_some_and(|keywords| keywords.is_empty()) && never_looks_back(callee) {
        return vectorcall(callee, &args[1..]);
    } else if starts_expression(position) {
        return prelude::get(py, "start_expression")?.call1((callee, &args[1]));
    }

    let globals = binding::globals(position.home).expect("a home is a function");
    // SAFETY: these are a code object without free variables, and a dict.
    let with_globals = |code: &Bound<'py, PyAny>| unsafe {
        Bound::from_owned_ptr_or_err(py, ffi::PyFunction_New(code.as_ptr(), globals.as_ptr()))
    };
    let cached = &position.context.site(position.pc).stand_in;
    if cached.get().is_none() {
        let keywords: Option<Vec<_>> = keywords.map(|names| names.iter().map(|&name| code.name(py, name)).collect());
        let made = prelude::get(py, "stand_in")?.call1((&code.object, code.line(position.pc), args.len(), keywords))?;
        let function = with_globals(&made)?;
        cached.get_or_init(|| function.unbind());
    }
    let mut function = cached.get().expect("it was just made").bind(py).clone();
    let stand_in = binding::code(&function).expect("it is a function");
    if !binding::globals(&function).is_some_and(|own| own.is(&globals)) {
        function = with_globals(&stand_in)?;
    }
    depth::counted_once(py, || vectorcall(&function, args))
        .map_err(|error| exceptions::without_frames(py, error, |code| Ok(code.is(&stand_in))))
}

/// Whether it makes a generator expression of Python 3.15, whose iterator the same instruction has taken already.
fn starts_expression(&Position { context, pc, .. }: &Position<'_, '_>) -> bool {
    let graph = &context.code.graph;
    pc > 0 && graph[pc - 1].op == Op::GetIter && graph[pc - 1].offset == graph[pc].offset
}

/// Whether it is a method of a builtin value.
fn never_looks_back(callee: &Bound<'_, PyAny>) -> bool {
    // SAFETY: it is a builtin function, whose receiver is null or alive.
    let receiver = || unsafe {
        Bound::from_borrowed_ptr_or_opt(callee.py(), (*callee.as_ptr().cast::<ffi::PyCFunctionObject>()).m_self)
    };
    callee.is_instance_of::<PyCFunction>() && !matches!(tag_of(receiver().as_ref()), Tag::Object | Tag::Absent)
}

fn vectorcall<'py>(callee: &Bound<'py, PyAny>, args: &[Slot<'py>]) -> PyResult<Bound<'py, PyAny>> {
    const { assert!(size_of::<Slot>() == size_of::<*mut ffi::PyObject>()) };
    assert!(args.iter().all(Option::is_some));
    // SAFETY: a filled slot is a pointer to a live object, since `Bound` is a transparent non-null pointer.
    unsafe {
        let result = ffi::PyObject_Vectorcall(callee.as_ptr(), args.as_ptr().cast(), args.len(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(callee.py(), result)
    }
}
