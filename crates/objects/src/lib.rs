//! Conversion between CPython objects and native values.

pub mod unicode;
