//! The private extension module under the `augury` package.

mod allocator;
mod jit;
mod model_hooks;
mod pipeline;
mod vec4;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    augury_objects::install(module.py())?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    jit::register(module)?;
    model_hooks::register(module)?;
    pipeline::register(module)?;
    vec4::register(module)?;
    Ok(())
}
