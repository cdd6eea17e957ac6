//! What becomes of the exits that a call has taken: frames for the tracer, or an exception that machine code catches.

use augury_abi::Tag;
use augury_ir::shape::{FrameShape, Shape};
use augury_ir::unit::{Cause, ConstantId, ExitId};
use augury_runtime::Value;
use augury_runtime::containers::Tuple;
use augury_tracer::{Pause, Slot, Tracer, classes, exceptions, rebuild};
use pyo3::exceptions::PySystemError;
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
    departures: Departures,
    tracer: &mut Tracer<'py>,
) -> PyResult<Option<Pause<'py>>> {
    let leaves = |(id, values): (ExitId, Vec<Value>)| Ok((id, boxed(py, &values[..=shape_of(unit, id).leaves()])?));
    resume(py, unit, departures.into_iter().rev().map(leaves), tracer)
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
    let is_passed = |FrameShape { place, .. }: &FrameShape| {
        let graph = &unit.contexts[place.context].code.graph;
        !graph.is_generator && graph[place.pc].handler.is_none()
    };
    let is_thrown = unit.image.tables.exits[departures[0].0].cause == Cause::Throw(class);
    if !is_thrown || !departures.iter().all(|(id, _)| shape_of(unit, *id).frames.iter().all(is_passed)) {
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
