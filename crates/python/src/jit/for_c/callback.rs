//! The native half of `augury.cfunc`: what happens when C calls.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use augury_abi::Element;
use augury_codegen::standalone::trampoline;
use augury_ir::prototype::CType;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use pyo3::{PyTraverseError, PyVisit, ffi};
use smallvec::SmallVec;

use super::Signature;
use super::shortcut::Shortcut;
use crate::jit::dispatcher::Dispatcher;
use crate::jit::linking::{Linked, link};
use crate::jit::{caching, options};

/// One argument, as the entry of compiled code takes it. A number or an address is its first word.
type Words = [u64; 3];

#[pyclass(frozen, module = "augury._native")]
pub struct Callback {
    function: Py<Dispatcher>,
    parameters: Vec<Parameter>,
    result: Option<Element>,
    /// Whether None does for zero.
    gives_address: bool,
    /// What is returned after an error, as it is in a register.
    fallback: u64,
    shortcut: Option<Shortcut>,
    /// How many calls the shortcut has finished.
    shortcuts_taken: AtomicU64,
    trampoline: OnceLock<Linked>,
}

enum Parameter {
    Number(Element),
    /// A class of ctypes. Unless it is that of a pointer, the function gets the instance's `value`.
    Address {
        class: Py<PyAny>,
        is_pointer: bool,
    },
}

#[pymethods]
impl Callback {
    /// `classes` has one of ctypes for each parameter. `plain` is the function for a shortcut, if one may be tried.
    #[new]
    fn new(
        function: Py<Dispatcher>,
        plain: Option<Bound<'_, PyAny>>,
        signature: Signature,
        classes: Vec<Bound<'_, PyAny>>,
        fallback: u64,
        name: &str,
        py: Python<'_>,
    ) -> PyResult<Py<Callback>> {
        let gives_address = signature.results.iter().any(|result| result.kind == "address");
        let mut prototype = signature.prototype()?;
        prototype.results.iter_mut().filter(|_| gives_address).for_each(|it| *it = CType::Number(Element::UInt64));
        let element = |kind: &CType| if let CType::Number(element) = *kind { Some(element) } else { None };
        let parameter = |(kind, class): (&CType, Bound<'_, PyAny>)| match element(kind) {
            Some(element) => Ok(Parameter::Number(element)),
            None => {
                class.hasattr("contents").map(|is_pointer| Parameter::Address { class: class.unbind(), is_pointer })
            }
        };
        let plain = plain.filter(|_| options::may_compile(py));
        let callback = Callback {
            function,
            parameters: prototype.parameters.iter().zip(classes).map(parameter).collect::<PyResult<_>>()?,
            result: prototype.results.first().and_then(element),
            gives_address,
            fallback,
            shortcut: plain.map_or(Ok(None), |plain| Shortcut::new(&plain, &prototype, name))?,
            shortcuts_taken: AtomicU64::new(0),
            trampoline: OnceLock::new(),
        };
        let callback = Py::new(py, callback)?;
        let symbols = [
            ("augury.callee", std::ptr::from_ref(callback.get()).addr()),
            ("augury.enter", enter as *const () as usize),
        ];
        let symbols = symbols.into_iter().map(|(name, address)| (name.into(), address)).collect();
        let linked = link(py, &caching::object_code(py, &trampoline(&prototype), false)?, symbols, || name.into())?;
        callback.get().trampoline.get_or_init(|| linked);
        Ok(callback)
    }

    #[getter]
    fn address(&self) -> usize {
        self.trampoline.get().map_or(0, |linked| linked.address)
    }

    /// How many calls have ended without the GIL.
    #[getter]
    fn shortcuts_taken(&self) -> u64 {
        self.shortcuts_taken.load(Relaxed)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.shortcut.iter().try_for_each(|shortcut| shortcut.traverse(&visit))
    }
}

/// Gives the result as it is in a register.
///
/// # Safety
/// `words` must have an argument for each parameter, and room for one more.
unsafe extern "C" fn enter(callback: &Callback, words: *mut Words) -> u64 {
    // SAFETY: as the trampoline promises.
    let arguments = unsafe { std::slice::from_raw_parts_mut(words, callback.parameters.len() + 1) };
    let current = callback.shortcut.as_ref().filter(|shortcut| shortcut.is_current());
    if let Some(result) = current.and_then(|shortcut| callback.take(shortcut, arguments)) {
        return result;
    }
    let with_gil = |py: Python<'_>| {
        let renewed = callback.shortcut.as_ref().filter(|shortcut| current.is_none() && shortcut.renew(py));
        renewed.and_then(|shortcut| callback.take(shortcut, arguments)).unwrap_or_else(|| {
            callback.call(py, arguments).unwrap_or_else(|error| {
                error.write_unraisable(py, Some(callback.function.bind(py)));
                callback.fallback
            })
        })
    };
    Python::try_attach(with_gil).unwrap_or(callback.fallback)
}

impl Callback {
    #[inline(always)]
    fn take(&self, shortcut: &Shortcut, arguments: &mut [Words]) -> Option<u64> {
        let is_null = |(parameter, words): (&Parameter, &Words)| {
            matches!(parameter, Parameter::Address { is_pointer: true, .. }) && words[0] == 0
        };
        let mut result = 0_u64;
        arguments[self.parameters.len()][0] = (&raw mut result).expose_provenance() as u64;
        // SAFETY: C has given the arguments of the prototype.
        if self.parameters.iter().zip(&*arguments).any(is_null) || !unsafe { shortcut.run(arguments.as_ptr().cast()) } {
            return None;
        }
        self.shortcuts_taken.fetch_add(1, Relaxed);
        let is_narrow = self.result == Some(Element::Float32);
        Some(if is_narrow { f64::from(f32::from_bits(result as u32)).to_bits() } else { result })
    }

    fn call(&self, py: Python<'_>, arguments: &[Words]) -> PyResult<u64> {
        let mut objects = SmallVec::<[_; 6]>::new();
        for (parameter, words) in self.parameters.iter().zip(arguments) {
            objects.push(parameter.object(py, words[0])?);
        }
        let result = self.function.get().call(py, &objects, None)?;
        self.result.map_or(Ok(0), |element| word_of(&result, element, self.gives_address))
    }
}

impl Parameter {
    /// What a callback of ctypes would be given.
    fn object<'py>(&self, py: Python<'py>, word: u64) -> PyResult<Bound<'py, PyAny>> {
        Ok(match self {
            Parameter::Number(Element::Bool) => PyBool::new(py, word != 0).to_owned().into_any(),
            Parameter::Number(Element::UInt64) => PyInt::new(py, word).into_any(),
            Parameter::Number(element) if element.is_float() => PyFloat::new(py, f64::from_bits(word)).into_any(),
            Parameter::Number(_) => PyInt::new(py, word as i64).into_any(),
            Parameter::Address { class, is_pointer } => {
                let (object, mut view) = (class.bind(py).call0()?, ffi::Py_buffer::new());
                // SAFETY: the buffer of each of these classes is one address.
                unsafe {
                    if ffi::PyObject_GetBuffer(object.as_ptr(), &raw mut view, ffi::PyBUF_WRITABLE) != 0 {
                        return Err(PyErr::fetch(py));
                    }
                    view.buf.cast::<u64>().write(word);
                    ffi::PyBuffer_Release(&raw mut view);
                }
                if *is_pointer { object } else { object.getattr(pyo3::intern!(py, "value"))? }
            }
        })
    }
}

fn word_of(result: &Bound<'_, PyAny>, element: Element, is_address: bool) -> PyResult<u64> {
    let word = match element {
        Element::Bool => Some(result.is_truthy()?.into()),
        Element::UInt64 if is_address && result.is_none() => Some(0),
        Element::UInt64 => Some(result.extract()?),
        Element::Float64 => Some(result.extract::<f64>()?.to_bits()),
        Element::Float32 => {
            Some(result.extract::<f64>()?).filter(|&it| it.is_finite() == (it as f32).is_finite()).map(f64::to_bits)
        }
        _ => Some(result.extract()?)
            .filter(|it| (element.bounds().0..=element.bounds().1).contains(it))
            .map(|it| it as u64),
    };
    word.ok_or_else(|| {
        PyOverflowError::new_err(format!("the result {result} does not fit the type {}", element.name()))
    })
}
