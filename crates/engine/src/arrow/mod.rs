//! Arrow's memory layouts, read in place and built. Whoever has the arrays says where their buffers are.

mod build;
mod read;

pub use build::{Built, Cell, ColumnBuilder, Decoder, encode, encode_block, encode_name, encode_words};
pub use read::{Array, Layout};
