//! Arrow's memory layouts, read in place and built. Whoever has the arrays says where their buffers are.

mod build;
mod read;

pub use build::{Built, Cell, ColumnBuilder, Decoder, encode, encode_name};
pub use read::{Array, Layout};
