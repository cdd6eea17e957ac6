//! The compiler's two intermediate forms. This crate knows neither CPython nor LLVM.
//!
//! [`generic`] is a function as the bytecode has it, on any objects. [`typed`] is what the specializer makes of it for
//! the types that were seen. A [`shape`] leads back from the second to the first, and a [`unit`] holds the tables that
//! machine code needs beside it.

pub mod generic;
pub mod prototype;
pub mod shape;
pub mod typed;
pub mod unit;
