//! From object code to an address. Our own loader is tried first, since importing llvmlite takes longer than all the rest.

use std::collections::HashMap;
use std::sync::Arc;

use augury_codegen::ENTRY;
use augury_link::Library;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::{options, perf};

/// Code in this process, which stays there while this lives.
#[pyclass(frozen, module = "augury._native")]
pub struct Linked {
    #[pyo3(get)]
    pub address: usize,
    _keeper: Arc<dyn Send + Sync>,
}

/// `name` tells a profiler what the code is. Symbols that are not listed come from the process.
pub fn link(
    py: Python<'_>,
    object_code: &[u8],
    symbols: HashMap<String, usize>,
    name: impl FnOnce() -> String,
) -> PyResult<Linked> {
    match own(object_code, &symbols, name) {
        Ok(linked) => Ok(linked),
        Err(error) if options::is_compiler_strict() && cfg!(all(target_os = "linux", target_arch = "x86_64")) => {
            Err(PyRuntimeError::new_err(format!("the loader has failed: {error}")))
        }
        Err(_) => {
            let arguments = (PyBytes::new(py, object_code), symbols, ENTRY);
            let loaded = py.import("augury._backend")?.call_method1("load", arguments)?;
            let (address, keeper): (usize, Py<PyAny>) = loaded.extract()?;
            Ok(Linked { address, _keeper: Arc::new(keeper) })
        }
    }
}

/// For tests.
#[pyfunction]
pub fn link_object(object_code: &[u8], symbols: HashMap<String, usize>) -> PyResult<Linked> {
    own(object_code, &symbols, String::new).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

fn own(
    object_code: &[u8],
    symbols: &HashMap<String, usize>,
    name: impl FnOnce() -> String,
) -> Result<Linked, augury_link::Error> {
    let library = Arc::new(Library::load(object_code, &|name| symbols.get(name).copied())?);
    let address = library.address_of(ENTRY)?;
    if perf::is_wanted() {
        perf::announce(&library, &name());
    }
    Ok(Linked { address, _keeper: library })
}
