//! What only the tests call.

use std::rc::Rc;

use augury_abi::Tag;
use augury_tracer::capture::Given;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::dispatcher::Dispatcher;
use super::speculation::Speculation;
use super::{exchange, options};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stress, module)?)?;
    module.add_function(wrap_pyfunction!(stress_fired, module)?)?;
    module.add_function(wrap_pyfunction!(set_heat, module)?)?;
    module.add_function(wrap_pyfunction!(twins, module)?)?;
    module.add_function(wrap_pyfunction!(compile_from_types, module)?)?;
    module.add_function(wrap_pyfunction!(export_unit, module)?)?;
    module.add_function(wrap_pyfunction!(import_unit, module)?)
}

/// The names of the builtins that have a twin.
#[pyfunction]
fn twins(py: Python<'_>) -> PyResult<Vec<String>> {
    augury_tracer::twins::names(py)
}

fn speculation(dispatcher: &Bound<'_, Dispatcher>) -> PyResult<Rc<Speculation>> {
    let py = dispatcher.py();
    dispatcher.get().0.get(py).speculation(py).map_err(|reason| PyValueError::new_err(reason.to_string()))
}

/// Makes the n-th guard that each call reaches fail. Zero ends that.
#[pyfunction]
fn stress(dispatcher: &Bound<'_, Dispatcher>, n: u32) -> PyResult<()> {
    let (py, _made) = (dispatcher.py(), speculation(dispatcher));
    dispatcher.get().0.get(py).speculations().into_iter().try_for_each(|speculation| {
        speculation.stress.set((n, false));
        if n > 0 { speculation.prepare_for_stress(py) } else { Ok(()) }
    })
}

/// Whether the latest call has reached that guard.
#[pyfunction]
fn stress_fired(dispatcher: &Bound<'_, Dispatcher>) -> bool {
    dispatcher.get().0.get(dispatcher.py()).speculations().iter().any(|speculation| speculation.stress.get().1)
}

/// Makes code hot after this many traced instructions. Zero restores the usual number.
#[pyfunction]
fn set_heat(operations: u64) {
    options::set_heat(operations);
}

/// Compiles with no profile. Later calls must have arguments of these builtin types.
#[pyfunction]
fn compile_from_types(dispatcher: &Bound<'_, Dispatcher>, types: Vec<Bound<'_, PyType>>) -> PyResult<()> {
    let (py, speculation) = (dispatcher.py(), speculation(dispatcher)?);
    let mut start = speculation.start_of_call(py);
    for (leaf, class) in start.leaves.iter_mut().zip(types) {
        let name = class.name()?;
        let tag = Tag::ALL
            .iter()
            .find(|tag| name == tag.type_name())
            .ok_or_else(|| PyValueError::new_err(format!("{name} has no tag")))?;
        *leaf = Given::Argument((*tag).into());
    }
    speculation.unit.replace(speculation.compile(py, &start, true)?);
    Ok(())
}

#[pyfunction]
fn export_unit(dispatcher: &Bound<'_, Dispatcher>) -> PyResult<Vec<u8>> {
    let unit = speculation(dispatcher)?.unit.borrow().clone();
    exchange::export(dispatcher.py(), unit.as_ref().ok_or_else(|| PyValueError::new_err("it has not been compiled"))?)
}

#[pyfunction]
fn import_unit(dispatcher: &Bound<'_, Dispatcher>, data: &[u8]) -> PyResult<()> {
    let speculation = speculation(dispatcher)?;
    speculation.unit.replace(Some(Rc::new(exchange::import(dispatcher.py(), &speculation, data, &[], &[])?)));
    Ok(())
}
