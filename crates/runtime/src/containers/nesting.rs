//! Containers inside containers: keeping out cycles, and freeing deep nests.

use std::cell::{Cell, RefCell};

use augury_abi::flag::{COUNTED, HOSTED, PINNED};

use super::{Deque, Mapping, Sequence, Set, home};
use crate::{Failure, Outcome, Tag, Tags, Value};

/// The containers that can lead to a mutable one. A set cannot, since its items are hashable.
const LINKS: Tags = Tags::of(&[Tag::Tuple, Tag::List, Tag::Dict, Tag::Counter, Tag::DefaultDict, Tag::Deque]);

/// How many items the search for a cycle looks at before it gives up.
const SEARCH_LIMIT: usize = 1024;

/// How deep a recursion over nested values may go.
pub const DEPTH_LIMIT: u32 = 100;

/// Whether `value` is a container with native items, which may be part of a nest of any depth.
#[inline]
pub fn is_native_nest(value: &Value) -> bool {
    is_native(value, LINKS | Tag::FrozenSet)
}

#[inline]
fn is_native(value: &Value, tags: Tags) -> bool {
    tags.has(value.tag()) && value.head() & (HOSTED | PINNED) == 0
}

/// Declines if storing `item` in the native `container` might close a cycle, which would never be freed.
#[inline]
pub fn admit(container: &Value, item: &Value) -> Outcome<()> {
    if !is_native(item, LINKS) {
        return Ok(());
    }
    // SAFETY: the container is native.
    let is_in_no_other = container.has(COUNTED) && unsafe { (*container.owner()).count.get() } == 1;
    if is_in_no_other && item.owner() != container.owner() {
        return Ok(());
    }
    search(item, container, &mut { SEARCH_LIMIT }, 0)
}

fn search(from: &Value, target: &Value, budget: &mut usize, depth: u32) -> Outcome<()> {
    if from.owner() == target.owner() || depth > DEPTH_LIMIT {
        return Err(Failure::Decline);
    }
    for_each_native_item(from, |item| {
        *budget = budget.checked_sub(1).ok_or(Failure::Decline)?;
        if is_native(item, LINKS) { search(item, target, budget, depth + 1) } else { Ok(()) }
    })
}

/// Visits the items of a native container, but not a dict's keys.
pub fn for_each_native_item(container: &Value, mut visit: impl FnMut(&Value) -> Outcome<()>) -> Outcome<()> {
    if let Some(sequence) = Sequence::of(container) {
        sequence.native_items().iter().try_for_each(visit)
    } else if let Some(mapping) = Mapping::of(container).filter(|_| home(container).is_none()) {
        mapping.try_for_each(|_, value| visit(value))
    } else if let Some(items) = Deque::of(container).and_then(Deque::native_items) {
        items.iter().try_for_each(visit)
    } else if let Some(table) = Set::of(container).and_then(Set::native_table) {
        table.live_slots().try_for_each(|slot| visit(&slot.key))
    } else {
        Ok(())
    }
}

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
    static HAS_POSTPONED: Cell<bool> = const { Cell::new(false) };
}

/// Drops an item of a container that is being freed, with a bounded depth of recursion.
#[inline(always)]
pub(super) fn dispose(item: Value) {
    // SAFETY: a counted value has an owner, and every owner starts with its count.
    if item.has(COUNTED) && unsafe { *item.owner().cast::<isize>() } == 1 && is_native_nest(&item) {
        free_nested(item);
    }
}

#[inline(never)]
fn free_nested(item: Value) {
    let depth = DEPTH.get();
    if depth >= DEPTH_LIMIT {
        POSTPONED.with_borrow_mut(|postponed| postponed.push(item));
        HAS_POSTPONED.set(true);
        return;
    }
    DEPTH.set(depth + 1);
    drop(item);
    if depth == 0 && HAS_POSTPONED.get() {
        while let Some(next) = POSTPONED.with_borrow_mut(Vec::pop) {
            drop(next);
        }
        HAS_POSTPONED.set(false);
    }
    DEPTH.set(depth);
}
