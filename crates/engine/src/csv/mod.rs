//! Reading and writing CSV. Python's `csv` module, with `strict=True`, is the oracle for both.

mod cell;
mod detect;
mod dialect;
mod index;
mod layout;
mod record;
mod scan;
mod survey;
mod write;

pub use cell::Kind;
pub(crate) use cell::{Cells, view};
pub use detect::Options;
pub(crate) use detect::detect;
pub(crate) use layout::{Layout, Table};
pub(crate) use scan::{decode, scan};
pub use write::Writer;
