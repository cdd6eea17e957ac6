//! The tracer: an interpreter of generic SSA on CPython's own objects.
//!
//! It is the profiler, and it is the way back from machine code. It does each operation through the C API, so it is
//! right by construction, and it never touches CPython's private frames. Its own frames are on the heap: recursion
//! needs no C stack, and a generator is a frame that is put aside.

pub mod binding;
pub mod callee;
mod calls;
pub mod capture;
pub mod classes;
pub mod code;
mod constants;
pub mod depth;
mod effects;
pub mod exceptions;
pub mod finalizing;
mod frame;
pub mod frozen;
pub mod holdings;
mod interpreter;
pub mod interruptions;
pub mod nesting;
pub mod operations;
pub mod origins;
pub mod prelude;
pub mod profile;
mod readers;
pub mod rebuild;
pub mod rounds;
mod stand_in;
pub mod twins;

pub use augury_bytecode::{Border, Crossing, Loop};
pub use effects::Effects;
pub use frame::{Frame, Generator};
pub use interpreter::{Pause, Tracer, tag_of};

/// The contents of a register: an object, or nothing.
pub type Slot<'py> = Option<pyo3::Bound<'py, pyo3::PyAny>>;

/// Lets a value that is not thread safe live in a Python object or a static. The GIL is its lock.
#[derive(Default)]
pub struct UnderGil<T>(T);

// SAFETY: the contents are reached only with a proof that the GIL is held. Builds without a GIL compile nothing.
unsafe impl<T> Send for UnderGil<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for UnderGil<T> {}

impl<T> UnderGil<T> {
    pub const fn new(value: T) -> Self {
        UnderGil(value)
    }

    #[inline]
    pub fn get(&self, _py: pyo3::Python<'_>) -> &T {
        &self.0
    }

    /// For the garbage collector, which holds the GIL but offers no proof of it.
    pub fn get_while_collecting(&self, _visit: &pyo3::PyVisit<'_>) -> &T {
        &self.0
    }
}
