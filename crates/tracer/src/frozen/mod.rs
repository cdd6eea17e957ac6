//! A callable with frozen keyword arguments, which `augury.specialize` makes.
//!
//! It does what `functools.partial` does, so its function may write to the data, or hand it to someone who will. Yet
//! machine code may have the data compiled in. Watching every write is not possible, and comparing the data at every
//! call would be slow. So a container is *sealed* while it is as it was, and nothing but the data itself refers to it:
//! then no one can change it. Machine code holds no reference to what is sealed. Whatever hands a part out to Python
//! makes the data *suspect*, and the next check of the assumptions audits it. What has changed, or what machine code
//! needs as an object, is *thawed* for good, and read from memory like any other.

mod contents;
mod frames;
mod parts;

pub use frames::Withheld;
pub use parts::{Nature, Parts};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMappingProxy, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};

use crate::UnderGil;

#[pyclass(frozen, weakref, module = "augury._native")]
pub struct Frozen {
    #[pyo3(get, name = "func")]
    pub function: Py<PyAny>,
    /// The name of each value, and which part it is.
    values: Vec<(String, u32)>,
    parts: UnderGil<Parts>,
}

impl Frozen {
    pub fn parts(&self, py: Python<'_>) -> &Parts {
        self.parts.get(py)
    }

    fn as_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let keywords = PyDict::new(py);
        self.values
            .iter()
            .try_for_each(|(name, index)| keywords.set_item(name, self.parts(py).hand_out(py, *index)))?;
        Ok(keywords)
    }

    /// Adds the frozen values to the arguments of a call, whose last ones have the names `keywords`.
    pub fn add_values<T>(&self, arguments: &mut Vec<T>, keywords: &mut Vec<String>, mut value: impl FnMut(u32) -> T) {
        let given = arguments.split_off(arguments.len() - keywords.len());
        let mut given: Vec<_> = std::mem::take(keywords).into_iter().zip(given).collect();
        for (name, index) in &self.values {
            let position = given.iter().position(|(other, _)| other == name);
            arguments.push(position.map_or_else(|| value(*index), |position| given.remove(position).1));
            keywords.push(name.clone());
        }
        for (name, argument) in given {
            arguments.push(argument);
            keywords.push(name);
        }
    }
}

#[pymethods]
impl Frozen {
    #[new]
    fn new(function: &Bound<'_, PyAny>, values: &Bound<'_, PyDict>) -> PyResult<Frozen> {
        if !function.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "specialize takes a callable, not {:?}",
                function.get_type().name()?
            )));
        }
        let (names, objects): (Vec<String>, Vec<_>) = (values.keys().extract()?, values.values().iter().collect());
        let parts = Parts::of(function.py(), &objects)?;
        let indices = objects.iter().map(|object| parts.index_of(object).expect("each value is a part"));
        let values = names.into_iter().zip(indices).collect();
        Ok(Frozen { function: function.clone().unbind(), values, parts: UnderGil::new(parts) })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let keywords = self.as_dict(args.py())?;
        kwargs.map_or(Ok(()), |kwargs| keywords.update(kwargs.as_mapping()))?;
        self.function.bind(args.py()).call(args, Some(&keywords))
    }

    #[getter]
    fn args<'py>(&self, py: Python<'py>) -> Bound<'py, PyTuple> {
        PyTuple::empty(py)
    }

    /// It cannot be assigned to, since that would change nothing.
    #[getter]
    fn keywords<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        Ok(PyMappingProxy::new(py, self.as_dict(py)?.as_mapping()))
    }

    #[getter]
    fn __signature__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let partial = py.import("functools")?.call_method("partial", (&self.function,), Some(&self.as_dict(py)?))?;
        py.import("inspect")?.call_method1("signature", (partial,))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        Ok((py.get_type::<Frozen>(), (&self.function, self.as_dict(py)?).into_pyobject(py)?))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let names: String = self.values.iter().map(|(name, _)| format!(", {name}=...")).collect();
        Ok(format!("augury.specialize({}{names})", self.function.bind(py).repr()?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.parts.get_while_collecting(&visit).traverse(&visit)
    }
}
