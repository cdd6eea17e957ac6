//! The containers, the functions over them, and the operations that apply to any value.

mod any;
mod counter;
mod deque;
mod dict;
mod list;
mod ordered;
mod reductions;
mod sequence;
mod set;
mod sorting;

use crate::model::{Models, Param};
use crate::{Failure, Outcome, Tag, Tags, Value};

/// Must be called last, since it ends with the models that take any value.
pub(super) fn declare(models: &mut Models) {
    sequence::declare(models);
    list::declare(models);
    dict::declare(models);
    counter::declare(models);
    set::declare(models);
    deque::declare(models);
    sorting::declare(models);
    ordered::declare(models);
    reductions::declare(models);
    any::declare(models);
}

/// A subscript. It may be an element of a NumPy array.
struct Index(i64);

impl Param<'_> for Index {
    const TAGS: Tags = Tags::of(&[Tag::Int, Tag::Bool, Tag::Int64]);
    #[inline]
    fn take(args: &[Value]) -> Option<Self> {
        args.first().filter(|index| Self::TAGS.has(index.tag())).map(|index| Index(index.bits() as i64))
    }
}

/// The position that `index` names among `length` items.
#[inline]
fn position(index: i64, length: usize) -> Outcome<usize> {
    let position = if index < 0 { index + length as i64 } else { index } as usize;
    if position < length { Ok(position) } else { Err(Failure::IndexError) }
}

/// The border between items that `index` names, or the nearest one that exists.
#[inline]
fn border(index: i64, length: usize) -> usize {
    (if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize
}

/// For a step at which CPython would raise only after it has changed something.
#[inline]
fn quietly<T>(outcome: Outcome<T>) -> Outcome<T> {
    outcome.or(Err(Failure::Decline))
}
