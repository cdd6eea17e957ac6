//! Native values, and the models of Python's operations on them.
//!
//! This crate knows neither the compiler nor CPython. What it needs of the running interpreter, it asks the
//! [`host`].

pub mod big;
pub mod compare;
pub mod containers;
pub mod dates;
pub mod digest;
pub mod format;
pub mod hash;
pub mod heap;
pub mod host;
pub mod memo;
pub mod memory;
pub mod model;
pub mod models;
pub mod number;
pub mod numeral;
pub mod regex;
pub mod text;
pub mod unicode;
pub mod value;

pub use augury_abi::{Failure, Tag, Tags, flag};
pub use big::Big;
pub use containers::{Cursor, Deque, Dict, Iterable, List, ListBuilder, Mapping, Sequence, Set, Tuple};
pub use memory::ALLOCATION_LIMIT;
pub use text::{Bytes, Str, StrBuilder};
pub use value::Value;

/// What a model gives. After a failure, nothing has changed.
pub type Outcome<T> = Result<T, Failure>;
