//! What becomes of the exits that a call has taken: frames for the tracer, or an exception that machine code catches.

use std::ptr;

use augury_abi::Tag;
use augury_ir::shape::{FrameShape, Part, Shape};
use augury_ir::unit::{Cause, ConstantId, ExitId};
use augury_runtime::Value;
use augury_runtime::containers::Tuple;
use augury_runtime::containers::nesting::is_native_nest;
use augury_tracer::{Pause, Slot, Tracer, classes, exceptions, rebuild};
use pyo3::exceptions::PySystemError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::run::{boxed, unboxed};
use super::unit::Unit;

/// Innermost first, each with its values.
pub type Departures = Vec<(ExitId, Vec<Value>)>;

fn shape_of(unit: &Unit, exit: ExitId) -> &Shape {
    unit.image.tables.exits[exit].shape.as_ref().expect("this code is not restartable")
}

/// Gives the tracer the frames that machine code has left, and the exception that it has left with.
pub fn hand_back<'py>(
    py: Python<'py>,
    unit: &Unit,
    mut departures: Departures,
    tracer: &mut Tracer<'py>,
) -> PyResult<Option<Pause<'py>>> {
    if is_raised_by_signal(unit, &departures[0]) && passes_all_frames(unit, &departures) {
        departures.iter_mut().try_for_each(|(id, values)| seal_variables(py, shape_of(unit, *id), values))?;
    }
    let leaves = |(id, values): (ExitId, Vec<Value>)| Ok((id, boxed(py, &values[..=shape_of(unit, id).leaves()])?));
    resume(py, unit, departures.into_iter().rev().map(leaves), tracer)
}

fn is_raised_by_signal(unit: &Unit, (id, values): &(ExitId, Vec<Value>)) -> bool {
    unit.image.tables.exits[*id].cause == Cause::Interrupt && values[shape_of(unit, *id).leaves()].tag() == Tag::Object
}

/// Whether an exception would end these frames without running any more of their code.
fn passes_all_frames(unit: &Unit, departures: &Departures) -> bool {
    let is_passed = |FrameShape { place, .. }: &FrameShape| {
        let graph = &unit.contexts[place.context].code.graph;
        !graph.is_generator && graph[place.pc].handler.is_none()
    };
    departures.iter().all(|(id, _)| shape_of(unit, *id).frames.iter().all(is_passed))
}

/// Puts each native container that a variable holds into a capsule, for frames whose variables will not be read again.
///
/// The traceback has to keep them alive, but Ctrl-C must not wait until each of their items has an object.
fn seal_variables(py: Python<'_>, shape: &Shape, values: &mut [Value]) -> PyResult<()> {
    unsafe extern "C" fn release(capsule: *mut ffi::PyObject) {
        // SAFETY: the capsule owns this box, and ends once.
        drop(unsafe { Box::from_raw(ffi::PyCapsule_GetPointer(capsule, ptr::null()).cast::<Value>()) });
    }
    let mut index = 0;
    for part in &shape.parts {
        if *part == Part::Leaf && is_native_nest(&values[index]) {
            let held = Box::into_raw(Box::new(values[index].clone())).cast();
            // SAFETY: the token proves the GIL, which a capsule's end has too.
            let capsule =
                unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(held, ptr::null(), Some(release))) }?;
            values[index] = unboxed(Some(&capsule));
        }
        index += part.leaves();
    }
    Ok(())
}

/// `exits` come outermost first, each with its leaves.
fn resume<'py>(
    py: Python<'py>,
    unit: &Unit,
    exits: impl Iterator<Item = PyResult<(ExitId, Vec<Slot<'py>>)>>,
    tracer: &mut Tracer<'py>,
) -> PyResult<Option<Pause<'py>>> {
    let mut last = (None, Cause::Unwinding);
    for exit in exits {
        let (id, mut leaves) = exit.map(|(id, leaves)| (id, leaves.into_iter()))?;
        let (frames, handled) = rebuild::frames(py, unit, shape_of(unit, id), &mut leaves)?;
        tracer.frames.extend(frames);
        (tracer.handled, last) = (handled, (leaves.next().flatten(), unit.image.tables.exits[id].cause));
    }
    if let (Cause::Throw(_), Some(top)) = (last.1, tracer.frames.last_mut()) {
        let register = usize::from(top.context.code.graph[top.pc].result);
        last.0 = top.registers[register].take().map(|exception| exception.into_bound(py));
    }
    match last {
        (None, _) | (_, Cause::Model) => Ok(None),
        (Some(exception), Cause::Rounds) => tracer.reraise(exception),
        (Some(exception), _) => tracer.raise(exception),
    }
}

/// Serves a [`augury_ir::unit::Request::Catch`]. The tuple has the number and the values of each exit, outermost first.
pub fn catch(py: Python<'_>, unit: &Unit, departures: &mut Departures, class: ConstantId) -> Value {
    let is_thrown = unit.image.tables.exits[departures[0].0].cause == Cause::Throw(class);
    if !is_thrown || !passes_all_frames(unit, departures) {
        return Value::ABSENT;
    }
    let marker = unboxed(Some(classes::missing(py)));
    let present = |value: Value| if value.tag() == Tag::Absent { marker.clone() } else { value };
    let items = |(id, values): (ExitId, Vec<Value>)| [i64::from(id.as_u32()).into()].into_iter().chain(values);
    departures.drain(..).rev().flat_map(items).map(present).collect::<Tuple>().into()
}

/// The exception that a tuple from [`catch`] stands for.
pub fn thrown<'py>(unit: &Unit, caught: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut items) = (caught.py(), caught.cast::<PyTuple>()?.iter());
    let exits = std::iter::from_fn(|| {
        let id = ExitId::from_u32(items.next()?.extract().ok()?);
        let values = items.by_ref().take(unit.image.tables.exits[id].words.len());
        Some(Ok((id, values.map(|value| Some(value).filter(|it| !it.is(classes::missing(py)))).collect())))
    });
    let mut tracer = Tracer::without_frames(py);
    match resume(py, unit, exits, &mut tracer).and_then(|_| tracer.finish()) {
        Err(error) => Ok(exceptions::value(py, error)),
        Ok(_) => Err(PySystemError::new_err("machine code has thrown an exception that CPython does not raise")),
    }
}
