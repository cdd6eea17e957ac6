//! The models, for their tests and for the manual's table.

use std::sync::atomic::Ordering;

use augury_objects::{Hold, native_copies, to_python, unbox};
use augury_runtime::model::{Effect, Model, PANICS};
use augury_runtime::{Failure, Value, models};
use pyo3::exceptions::{PyAssertionError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(call_model, module)?)?;
    module.add_function(wrap_pyfunction!(chain_models, module)?)?;
    module.add_function(wrap_pyfunction!(list_models, module)?)?;
    module.add_function(wrap_pyfunction!(model_panics, module)?)
}

type Object<'py> = Bound<'py, PyAny>;

/// Calls the model that compiled code would choose, on the arguments in place or on native copies of them.
///
/// Gives the kind of outcome ("result", "exception", "decline" or "no model"), the result or the exception's class, and
/// all arguments as they are afterwards, those with names last.
#[pyfunction]
fn call_model<'py>(
    name: &str,
    mut args: Vec<Object<'py>>,
    kwargs: &Bound<'py, PyDict>,
    native: bool,
) -> PyResult<(&'static str, Option<Object<'py>>, Vec<Object<'py>>)> {
    let py = kwargs.py();
    if !augury_objects::layouts_hold() {
        return Err(PyRuntimeError::new_err("this interpreter's objects are not laid out as Augury expects"));
    }
    augury_objects::refresh(py);
    augury_objects::prepare_unicode(py);
    let keywords: Vec<String> = kwargs.keys().extract()?;
    args.extend(kwargs.values());
    // SAFETY: the arguments are alive, and this thread has the GIL.
    let hosted: Vec<_> = args.iter().map(|arg| unsafe { unbox(arg.as_ptr(), Hold::Counted) }).collect();
    let values = native.then(|| native_copies(&hosted)).flatten().unwrap_or(hosted);
    let Some((model, bound)) = choose(name, &values, &keywords) else { return Ok(("no model", None, args)) };
    let (kind, outcome) = match model.call(&bound) {
        Ok(result) if !model.result.has(result.tag()) => {
            return Err(PyAssertionError::new_err(format!(
                "{} gave an undeclared {:?}",
                model.signature,
                result.tag()
            )));
        }
        Ok(result) => ("result", Some(to_python(py, &result)?)),
        Err(failure) => match Failure::EXCEPTIONS.iter().find(|entry| entry.0 == failure) {
            Some(&(_, module, class)) => ("exception", Some(py.import(module)?.getattr(class)?)),
            None => ("decline", None),
        },
    };
    Ok((kind, outcome, values.iter().map(|value| to_python(py, value)).collect::<PyResult<_>>()?))
}

/// Calls models in turn, each with the unboxed result of the one before as its first argument. This reaches the methods
/// of values that only a model can make. Gives the last result, or the name of the first failure as a `RuntimeError`.
#[pyfunction]
fn chain_models<'py>(py: Python<'py>, calls: Vec<(String, Vec<Object<'py>>)>) -> PyResult<Object<'py>> {
    augury_objects::refresh(py);
    augury_objects::prepare_unicode(py);
    let mut result = None;
    for (name, args) in &calls {
        // SAFETY: the arguments are alive, and this thread has the GIL.
        let args = args.iter().map(|arg| unsafe { unbox(arg.as_ptr(), Hold::Counted) });
        let values: Vec<_> = result.into_iter().chain(args).collect();
        let (model, bound) = choose(name, &values, &[]).ok_or_else(|| PyAssertionError::new_err("no model"))?;
        result = Some(model.call(&bound).map_err(|failure| PyRuntimeError::new_err(format!("{failure:?}")))?);
    }
    to_python(py, &result.into())
}

/// The first model that takes these arguments, and the arguments as it wants them.
fn choose(name: &str, values: &[Value], keywords: &[String]) -> Option<(&'static Model, Vec<Value>)> {
    models::all().named(name).find_map(|(_, model)| {
        let slots = model.bind(values.len(), keywords)?;
        let bound: Vec<_> =
            slots.iter().map(|slot| slot.map_or(Value::ABSENT, |index| values[index].clone())).collect();
        let is_taken = bound.iter().enumerate().all(|(index, value)| model.accepted(index).has(value.tag()));
        is_taken.then_some((model, bound))
    })
}

/// Describes each model, in the order of declaration.
#[pyfunction(name = "models")]
fn list_models(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let describe = |model: &Model| {
        let parameters =
            model.params.iter().map(|param| (param.name, format!("{:?}", param.tags - augury_abi::Tag::Absent)));
        let entry = PyDict::new(py);
        entry.set_item("name", model.name)?;
        entry.set_item("signature", model.signature)?;
        entry.set_item("parameters", parameters.collect::<Vec<_>>())?;
        entry.set_item("result", format!("{:?}", model.result))?;
        entry.set_item("mutates", model.effect == Effect::Mutates)?;
        entry.set_item("is_internal", model.is_internal)?;
        Ok(entry)
    };
    models::all().all().iter().map(describe).collect()
}

/// How many calls of models have panicked, and so declined.
#[pyfunction]
fn model_panics() -> usize {
    PANICS.load(Ordering::Relaxed)
}
