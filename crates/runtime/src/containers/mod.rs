//! Lists, tuples, dicts, sets and deques.
//!
//! One tag covers four states of a container, and each type has one interface over all of them:
//!
//! | state | its items are | it can change |
//! |---|---|---|
//! | native | in a native allocation | yes |
//! | hosted | in a CPython object, which is read in place through the [`host`](crate::host) | yes |
//! | moved | in the CPython object that boxing made of a native container | yes |
//! | pinned | in either, and read by several threads | no |
//!
//! Boxing moves the items and leaves the object's address in the allocation's header. Every value that points at the
//! allocation follows it there, so identity and aliasing need no map. A tuple cannot change, so it keeps its items.
//!
//! Two rules keep counting sound without a collector: a CPython object never holds a native value, and native
//! containers never form a cycle (see [`nesting`]).
//!
//! A slice of a container's items must not be held across a change of that container.

mod cursor;
mod deque;
mod dict;
mod iterable;
pub mod nesting;
mod sequence;
mod set;
mod set_table;

pub use cursor::{Cursor, CursorState, View};
pub use deque::{Deque, End};
pub use dict::{Dict, Mapping};
pub use iterable::Iterable;
pub use sequence::{List, ListBuilder, Sequence, Tuple};
pub use set::Set;
pub use set_table::{SetShape, SetTable, Slot, probes};

use augury_abi::flag::{HOSTED, PINNED};

use crate::host::{Hold, Object};
use crate::{Failure, Outcome, Value};

/// The CPython object that holds the items of a container other than a tuple, unless they are native.
#[inline]
pub fn home(container: &Value) -> Option<Object> {
    if container.has(HOSTED) {
        return Some(container.owner().cast());
    }
    // SAFETY: a container that is not hosted has a native owner.
    let object = unsafe { (*container.owner()).object.get() };
    (!object.is_null() && !container.has(PINNED)).then_some(object)
}

/// The number of items, if `value` is a container.
#[inline]
pub fn len(value: &Value) -> Option<usize> {
    (Sequence::of(value).map(Sequence::len))
        .or_else(|| Mapping::of(value).map(Mapping::len))
        .or_else(|| Set::of(value).map(Set::len))
        .or_else(|| Deque::of(value).map(Deque::len))
}

/// How the items of a hosted container are held once they are read.
#[inline]
fn hold(container: &Value) -> Hold {
    if container.is_pinned() { Hold::Pinned } else { Hold::Counted }
}

#[inline]
fn check_writable(container: &Value) -> Outcome<()> {
    if container.is_pinned() { Err(Failure::Decline) } else { Ok(()) }
}

/// Lets a container type be used as a wider one.
macro_rules! widens {
    ($narrow:ident => $wide:ident) => {
        impl std::ops::Deref for $narrow {
            type Target = $wide;
            #[inline]
            fn deref(&self) -> &$wide {
                // SAFETY: both are transparent wrappers of a value, and the wide type has the narrow one's tags.
                unsafe { &*std::ptr::from_ref(self).cast::<$wide>() }
            }
        }
    };
}
use widens;
