//! Native code out: the three ways in which C comes to call compiled code.
//!
//! | module | behind | its code |
//! |---|---|---|
//! | `export` | `augury.export` | goes to a file, and needs no interpreter |
//! | `callback` | `augury.cfunc` | is that of `jit`, behind a trampoline |
//! | `shortcut` | `augury.cfunc` | is that of `export`, and is tried first |
//! | `builder` | `augury.Builder` | is written by the user as typed SSA |

mod builder;
mod callback;
mod constants;
mod export;
mod shortcut;

use augury_abi::{Element, Status, Tag};
use augury_ir::prototype::{CType, Prototype};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(export::export_module, module)?)?;
    module.add_function(wrap_pyfunction!(export::exported_runtime, module)?)?;
    module.add_function(wrap_pyfunction!(statuses, module)?)?;
    module.add_class::<callback::Callback>()?;
    module.add_class::<builder::Sketch>()
}

/// The number of each status that is named after an exception.
#[pyfunction]
fn statuses() -> Vec<(String, u8)> {
    Status::EXCEPTIONS.into_iter().map(|status| (status.name(), status as u8)).collect()
}

/// `augury._for_c.signature.Signature`
#[derive(FromPyObject)]
pub struct Signature {
    parameters: Vec<Type>,
    results: Vec<Type>,
}

#[derive(FromPyObject)]
struct Type {
    kind: String,
    element: String,
    lengths: Vec<Option<i64>>,
    is_const: bool,
}

impl Signature {
    fn prototype(self) -> PyResult<Prototype> {
        let convert = |all: Vec<Type>| all.into_iter().map(Type::convert).collect::<PyResult<_>>();
        Ok(Prototype { parameters: convert(self.parameters)?, results: convert(self.results)? })
    }
}

impl Type {
    fn convert(self) -> PyResult<CType> {
        let (Type { lengths, is_const, .. }, element) = (&self, element_named(&self.element)?);
        Ok(match self.kind.as_str() {
            "number" => CType::Number(element),
            "array" => CType::Array { element, lengths: lengths.clone(), is_const: *is_const },
            "str" => CType::Text { tag: Tag::Str, is_terminated: false },
            "bytes" => CType::Text { tag: Tag::Bytes, is_terminated: false },
            "string" => CType::Text { tag: Tag::Str, is_terminated: true },
            _ => CType::Pointer { element, is_const: *is_const },
        })
    }
}

fn element_named(name: &str) -> PyResult<Element> {
    let found = Element::ALL.into_iter().find(|element| element.name() == name);
    found.ok_or_else(|| PyValueError::new_err(format!("{name} is not an element")))
}

/// Here there is no CPython to fall back on, so a fault of the compiler is an error.
fn compiling<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    super::compile::catching_panics(work).map_err(fault)?
}

fn fault(message: impl AsRef<str>) -> PyErr {
    PyRuntimeError::new_err(format!("the compiler has failed: {}", message.as_ref()))
}
