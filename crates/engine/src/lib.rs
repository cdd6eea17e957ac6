//! The sources, sinks and scheduling of pipelines.
//!
//! This crate knows neither CPython nor how code is compiled. A file goes through it like this:
//!
//! 1. [`Files`] opens it, detects how it was saved, and cuts it into [`Chunk`]s at guessed starts of rows.
//! 2. A [`Pool`] hands the chunks to its workers, which load and [scan](Chunk::scan) them, and gives them back in order.
//! 3. A [`Splicer`] lets a chunk count only once the one before has ended where it starts.
//! 4. What the workers formatted with a [`csv::Writer`] goes to an [`Output`], which appears by atomic rename.

pub mod arrow;
mod chunk;
pub mod csv;
mod encoding;
mod error;
mod files;
mod input;
mod lines;
mod output;
mod pool;
mod watched;

pub use chunk::{Chunk, Decoded, Scanned, Splicer};
pub use error::{Error, Result};
pub use files::{Files, Format, Reading, Span};
pub use output::Output;
pub use pool::{Next, Pool};
pub use watched::Watch;
