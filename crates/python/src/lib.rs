//! The private extension module under the `augury` package.

mod jit;
mod model_hooks;
mod pipeline;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    augury_objects::install(module.py())?;
    jit::register(module)?;
    model_hooks::register(module)?;
    pipeline::register(module)?;
    Ok(())
}
