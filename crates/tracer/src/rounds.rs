//! The rounds of a loop over `prange`, as a function of their own.

pub use augury_bytecode::Reduction;
use augury_bytecode::Split;
use augury_ir::generic::Pc;
use pyo3::prelude::*;

use crate::code::Code;
use crate::profile::Context;
use crate::twins;

/// The builtin that a call has always called.
pub fn callee_name(py: Python<'_>, context: &Context, call: Pc) -> Option<String> {
    let called = context.site(call).called.borrow();
    let ([(callee, false)], false) = (&called.known[..], called.has_others) else { return None };
    twins::builtin(callee.bind(py)).map(|(name, _)| name.to_string())
}

pub fn split(py: Python<'_>, context: &Context, header: Pc) -> Result<Split, &'static str> {
    if context.code.graph.is_generator || context.code.graph[header].handler.is_some() {
        return Err("it is in a generator, or in a try or with statement");
    }
    Split::of(&context.code.graph, header, &|call| callee_name(py, context, call))
}

/// The code of [`Split::function`]. Its lines in a traceback are those of the loop.
pub fn code(py: Python<'_>, context: &Context, split: &Split, cells: u16) -> PyResult<Option<Code>> {
    let Ok(mut code) = Code::translate(context.code.object.bind(py))? else { return Ok(None) };
    code.graph = split.function(&code.graph, cells);
    code.signature.names = vec![String::new(); 4 + split.inputs.len()];
    (code.signature.has_rest, code.signature.has_keywords) = (false, false);
    Ok(Some(code))
}
