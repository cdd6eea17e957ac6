//! Conversion between CPython objects and native values.
