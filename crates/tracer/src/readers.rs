//! Calls of `query`, `evaluate` and the like. Those of pandas, NumExpr and DuckDB read their caller's variables, but
//! users give their own functions these names too.
//!
//! So it is left to the call. A function that can be traced is entered, as any other. For the rest, machine code is
//! left, and the tracer makes the call from a frame that has the variables. From then on the caller runs in CPython.

use std::rc::Rc;

use augury_ir::generic::{Edge, Graph, Name, Op, Pc};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::{Frame, Slot, binding, depth, exceptions, prelude};

pub(crate) const DOUBTFUL: &[&str] =
    &["query", "evaluate", "re_evaluate", "sql", "execute", "executemany", "from_query"];

/// Each call of a doubtful name, with that name. If there is any, no variable may be dropped for being unread.
pub(crate) fn find(graph: &mut Graph) -> Vec<(Pc, Name)> {
    let call_at = |pc: usize| {
        let (Op::Call { .. } | Op::CallUnpacked) = graph.instructions[pc].op else { return None };
        let block = graph.instructions[..pc].iter().rev().take_while(|earlier| !earlier.op.ends_block());
        let mut sources = block.filter(|earlier| earlier.result == graph.instructions[pc].args[0]);
        let (Op::LoadGlobal(name) | Op::GetAttr(name)) = sources.next()?.op else { return None };
        DOUBTFUL.contains(&graph.name(name)).then_some((pc as Pc, name))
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
