//! Running Python functions through the compiler.
//!
//! A call goes to the [`dispatcher`], and from there to its function's [`speculation`]. That traces it, or runs a
//! [`unit`] of machine code in a [`run`], and lets the tracer finish after an exit.

mod assumptions;
mod caching;
mod columns;
mod compile;
mod departures;
mod dispatcher;
mod exchange;
mod for_c;
mod forwarding;
mod linking;
mod mapping;
mod options;
mod parallel;
mod perf;
mod pinned;
mod poll;
mod prange;
mod program;
mod report;
mod results;
mod run;
mod speculation;
mod stage;
mod testing;
mod unit;
mod vectorcall;
pub mod verify;

pub use pinned::Pinned;
use pyo3::prelude::*;
pub use speculation::Path;
pub use stage::Stage;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    augury_objects::set_ask(|py, question| augury_tracer::interruptions::postponed(py, question));
    augury_tracer::callee::set_unwrap(dispatcher::unwrap);
    module.add_class::<dispatcher::Dispatcher>()?;
    module.add_class::<augury_tracer::frozen::Frozen>()?;
    module.add_class::<columns::Packed>()?;
    module.add_class::<results::Results>()?;
    module.add_function(wrap_pyfunction!(mapping::map_rows, module)?)?;
    module.add_function(wrap_pyfunction!(options::set_options, module)?)?;
    module.add_function(wrap_pyfunction!(prange::prange, module)?)?;
    module.add_function(wrap_pyfunction!(perf::set_perf, module)?)?;
    module.add_function(wrap_pyfunction!(linking::link_object, module)?)?;
    module.add_class::<linking::Linked>()?;
    caching::register(module)?;
    for_c::register(module)?;
    program::register(module)?;
    testing::register(module)
}
