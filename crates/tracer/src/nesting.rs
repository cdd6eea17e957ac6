//! `yield from`, and the operations of a generator that runs all the levels of its recursion in one frame.

use std::rc::Rc;

use augury_abi::Tags;
use augury_ir::generic::{Intrinsic, Nesting, Op};
use pyo3::exceptions::PyRecursionError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyTuple};

use crate::operations::Position;
use crate::twins::{self, Laziness};
use crate::{Frame, Generator, Slot, binding, callee, exceptions, prelude, tag_of};

/// The prelude's name for what stands for an absent value in a list.
pub const MARKER: &str = "_MISSING";

/// Performs one of the intrinsics that this module is for.
pub(crate) fn perform<'py>(position: &Position<'_, 'py>, which: Intrinsic, args: &[Slot<'py>]) -> PyResult<Slot<'py>> {
    let py = position.home.py();
    Ok(match (which, args) {
        (Intrinsic::Number(number), _) => Some(PyInt::new(py, number).into_any()),
        (Intrinsic::Stow, [None]) => Some(prelude::get(py, MARKER)?),
        (Intrinsic::Unstow, [Some(list)]) => {
            let marker = prelude::get(py, MARKER)?;
            Some(list.call_method0(pyo3::intern!(py, "pop"))?).filter(|item| !item.is(marker))
        }
        (Intrinsic::Adopt, [Some(iterator), Some(list), cells @ ..]) => adopt(position, iterator, list.len()?, cells)?,
        // The others have no `close`.
        (Intrinsic::Delegate, [Some(iterator)]) if twins::laziness(iterator) == Laziness::None => {
            Some(prelude::get(py, "delegate")?.call1((prelude::get(py, "Opened")?.call1((iterator,))?,))?)
        }
        _ => args[0].clone(),
    })
}

/// `iter`, which has words of its own for a coroutine if it is for a `yield from`.
pub(crate) fn iterator_over<'py>(
    position: &Position<'_, 'py>,
    iterable: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let next = &position.context.code.graph[position.pc + 1].op;
    if matches!(next, Op::Intrinsic(Intrinsic::Delegate | Intrinsic::Adopt))
        && callee::has_type_named(iterable, &["coroutine"])
    {
        return prelude::get(iterable.py(), "delegate")?.call1((iterable,))?.call_method0("__next__");
    }
    Ok(iterable.try_iter()?.into_any())
}

fn adopt<'py>(
    position: &Position<'_, 'py>,
    iterator: &Bound<'py, PyAny>,
    stowed: usize,
    cells: &[Slot<'py>],
) -> PyResult<Slot<'py>> {
    let (py, code) = (iterator.py(), &position.context.code);
    let Ok(generator) = iterator.cast_exact::<Generator>() else { return Ok(None) };
    let count = code.signature.parameters();
    let has_cell =
        |(own, cell): (&Option<Py<PyAny>>, &Slot)| own.as_ref().map(Py::as_ptr) == cell.as_ref().map(Bound::as_ptr);
    let is_new_level = |frame: &mut Frame| {
        Rc::ptr_eq(&frame.context, position.context)
            && frame.pc == 0
            && binding::share_namespaces(frame.home.bind(py), position.home)
            && frame.registers[count..].iter().zip(cells).all(has_cell)
    };
    let Some(frame) = generator.get().frame(py).borrow_mut().take_if(is_new_level) else { return Ok(None) };
    // SAFETY: the GIL is held.
    let limit = unsafe { ffi::Py_GetRecursionLimit() } as usize;
    if code.graph.nesting.as_ref().is_some_and(|nesting| stowed / nesting.width >= limit) {
        return Err(exceptions::chained(py, PyRecursionError::new_err("maximum recursion depth exceeded")));
    }
    Ok(Some(PyTuple::new(py, frame.registers.into_iter().flatten().take(count).collect::<Vec<_>>())?.into_any()))
}

/// The list of the levels that wait in a frame, if it has one.
pub(crate) fn waiting<'py>(py: Python<'py>, frame: &Frame) -> Option<Bound<'py, PyList>> {
    let graph = &frame.context.code.graph;
    frame.get(py, graph[frame.pc].variables[graph.nesting.as_ref()?.variable])?.cast_exact().ok().cloned()
}

/// Puts the levels that have waited in front of the traceback. `position` is any in their function.
pub(crate) fn add_to_traceback<'py>(
    exception: &Bound<'py, PyAny>,
    position: &Position<'_, 'py>,
    list: &Bound<'py, PyList>,
) {
    let Some(Nesting { width, own, sites, .. }) = &position.context.code.graph.nesting else { return };
    for level in list.iter().collect::<Vec<_>>().chunks_exact(*width).rev() {
        let Some(&pc) = level[width - 1].extract::<usize>().ok().and_then(|place| sites.get(place)) else { continue };
        let kept = own.iter().map(|&at| &level[at]).filter(|object| Tags::HOLDERS.has(tag_of(Some(object))));
        exceptions::add_to_traceback(exception, &Position { pc, ..*position }, kept.cloned().collect());
    }
}
