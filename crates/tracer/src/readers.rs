//! Functions that read their caller's frame. A function that names one runs in CPython.
//!
//! But `query`, `evaluate` and the like are *doubtful*. Those of pandas, NumExpr and DuckDB read their caller's variables,
//! and users give their own functions these names too.
//!
//! So it is left to the call. A function that can be traced is entered, as any other. For the rest, machine code is
//! left, and the tracer makes the call from a frame that has the variables. From then on the caller runs in CPython.

use std::rc::Rc;

use augury_ir::generic::{Edge, Graph, Instruction, Intrinsic, Op, Pc};
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyTuple};

use crate::code::Refusal;
use crate::{Frame, Slot, binding, depth, exceptions, prelude, twins};

const DOUBTFUL: &[&str] = &["query", "evaluate", "re_evaluate", "sql", "execute", "executemany", "from_query"];

/// Builtins that read the variables of the frame that calls them.
const READERS: &[&str] = &["locals", "vars", "dir", "eval", "exec", "breakpoint", "super"];
/// Functions and methods of libraries that do, or that watch the frame.
const LIBRARY_READERS: &[&str] = &["set_trace", "_getframe", "currentframe", "stack", "settrace", "setprofile"];

/// These tell how much room a container has spare, in which a native one differs.
const MEASURERS: &[&str] = &["getsizeof", "__sizeof__"];

/// A name that shows that the function, or something that it calls, looks at its frame.
pub(crate) fn frame_reader(graph: &Graph) -> Option<&str> {
    graph.instructions.iter().enumerate().find_map(|(pc, instruction)| {
        let (Op::LoadGlobal(name) | Op::GetAttr(name) | Op::ImportFrom(name)) = instruction.op else { return None };
        // Such a name is common for data too: `url.query`, `self.stack`.
        let rest_of_block = graph.instructions[pc + 1..].split_inclusive(|later| later.op.ends_block()).next()?;
        let is_kept = |later: &Instruction| {
            later.variables.contains(&instruction.result)
                || later.op.edges().any(|edge| edge.args.contains(&instruction.result))
        };
        let calls = |later: &Instruction| {
            matches!(later.op, Op::Call { .. } | Op::CallUnpacked) && later.args[0] == instruction.result
        };
        let may_be_called = rest_of_block.iter().any(|later| calls(later) || is_kept(later));
        let is_told = |later: &Instruction| {
            matches!(later.op, Op::Intrinsic(Intrinsic::Super) | Op::Call { .. })
                && later.args.len() == 3
                && later.args[0] == instruction.result
        };
        if graph.name(name) == "super" && rest_of_block.iter().any(is_told) {
            return None;
        }
        let is_attribute = matches!(instruction.op, Op::GetAttr(_));
        let is_left_to_call = DOUBTFUL.contains(&graph.name(name))
            && !matches!(instruction.op, Op::ImportFrom(_))
            && !rest_of_block.iter().any(is_kept);
        let is_other_stack =
            graph.name(name) == "stack" && is_attribute && !graph.names.iter().any(|it| it == "inspect");
        if is_left_to_call || is_other_stack {
            return None;
        }
        let (name, is_global) = (graph.name(name), matches!(instruction.op, Op::LoadGlobal(_)));
        let is_reader = READERS.contains(&name) && (is_global || may_be_called)
            || [LIBRARY_READERS, DOUBTFUL].concat().contains(&name) && may_be_called;
        (is_reader || name == "f_locals" || MEASURERS.contains(&name)).then_some(name)
    })
}

pub(crate) fn looks_at_frame(reader: &str) -> Refusal {
    let what =
        if MEASURERS.contains(&reader) { "measures CPython's own objects" } else { "can look at the running frame" };
    format!("it uses `{reader}`, which {what}").into()
}

pub(crate) fn may_read(name: &str) -> bool {
    [READERS, LIBRARY_READERS, DOUBTFUL, &["f_locals"]].iter().any(|names| names.contains(&name))
}

/// Each call of a doubtful name, with that name. If there is any, no variable may be dropped for being unread.
pub(crate) fn find(graph: &mut Graph) -> Vec<(Pc, &'static str)> {
    let call_at = |pc: usize| {
        let (Op::Call { .. } | Op::CallUnpacked) = graph.instructions[pc].op else { return None };
        let block = graph.instructions[..pc].iter().rev().take_while(|earlier| !earlier.op.ends_block());
        let mut sources = block.filter(|earlier| earlier.result == graph.instructions[pc].args[0]);
        let (Op::LoadGlobal(name) | Op::GetAttr(name)) = sources.next()?.op else { return None };
        Some((pc as Pc, *DOUBTFUL.iter().find(|&&doubtful| doubtful == graph.name(name))?))
    };
    let calls: Vec<_> = (0..graph.instructions.len()).filter_map(call_at).collect();
    let keep_all = |edge: &mut Edge| edge.is_read.fill(true);
    for instruction in graph.instructions.iter_mut().filter(|_| !calls.is_empty()) {
        instruction.handler.iter_mut().map(Rc::make_mut).for_each(keep_all);
        match &mut instruction.op {
            Op::Jump(edge) => keep_all(edge),
            Op::Branch { yes, no, .. } => [yes, no].into_iter().for_each(keep_all),
            _ => {}
        }
    }
    calls
}

/// The builtin that reads the variables, if an operation calls one under another name.
pub(crate) fn behind_alias(op: &Op, args: &[Slot<'_>]) -> Option<&'static str> {
    let (readers, callee): (&[_], _) = match (op, args) {
        (Op::Call { .. }, [Some(callee)]) => (&["locals", "vars", "dir"], callee),
        (Op::Call { .. }, [Some(callee), _]) => (&["eval", "exec"], callee),
        _ => return None,
    };
    // SAFETY: it is a builtin function, whose definition has a C string for a name.
    let own_name = unsafe {
        let function = callee.cast_exact::<PyCFunction>().ok()?.as_ptr().cast::<pyo3::ffi::PyCFunctionObject>();
        std::ffi::CStr::from_ptr((*(*function).m_ml).ml_name)
    };
    let reader = readers.iter().find(|reader| reader.as_bytes() == own_name.to_bytes())?;
    twins::builtin(callee).is_some_and(|(name, _)| *name == **reader).then_some(reader)
}

/// Performs the frame's instruction, which is such a call.
pub(crate) fn call<'py>(py: Python<'py>, frame: &Frame, args: &[Slot<'py>]) -> PyResult<Bound<'py, PyAny>> {
    let (code, instruction) = (&frame.context.code, &frame.context.code.graph[frame.pc]);
    let keywords: Option<Vec<_>> = match &instruction.op {
        Op::Call { keywords, .. } => Some(keywords.iter().map(|&name| code.name(py, name)).collect()),
        _ => None,
    };
    let count = code.graph.nesting.as_ref().map_or(usize::MAX, |nesting| nesting.variable);
    let held = instruction.variables.iter().take(count).enumerate();
    let variables: Vec<_> = held.filter_map(|(index, &register)| Some((index, frame.get(py, register)?))).collect();
    let (globals, line) = (binding::globals(frame.home.bind(py)), code.line(frame.pc));
    let made = prelude::get(py, "reader_call")?.call1((&code.object, line, globals, variables, args, keywords))?;
    let (stand_in, arguments): (Bound<'py, PyAny>, Bound<'py, PyTuple>) = made.extract()?;
    let own_code = binding::code(&stand_in).expect("it is a function");
    depth::counted_once(py, || stand_in.call1(arguments))
        .map_err(|error| exceptions::without_frames(py, error, |code| Ok(code.is(&own_code))))
}
