//! Iteration over a dict, a set or a deque, in a form that CPython's own iterator can take over at any point.
//!
//! What a loop sees of changes to its container depends on CPython's table. So a native container with an open cursor
//! declines to change its keys, which makes the caller box it, and the cursor follows it into the CPython object.
//! A native deque declines any change.

use std::cell::Cell;

use super::{Deque, Mapping, Set, home};
use crate::{Failure, Outcome, Tag, Value, value_type};

value_type! {
    /// An iterator over a dict, a set or a deque.
    Cursor: Cursor
}

/// What a loop over a dict yields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Keys,
    Values,
    Items,
}

/// What CPython's iterator needs in order to go on from a cursor.
pub struct CursorState {
    /// The container. At the end it is an empty one of its kind.
    pub container: Value,
    pub view: View,
    pub is_reversed: bool,
    /// Whether the container is a deque that has changed.
    pub is_stale: bool,
    /// The container's size when the cursor was opened.
    pub size: usize,
    pub remaining: usize,
    /// The next position in CPython's table. There is none in a deque, or in a pinned copy, which has not changed.
    pub position: Option<usize>,
}

struct Body {
    /// Absent at the end, where CPython lets go of the container too.
    container: Cell<Value>,
    is_over_set: bool,
    /// If so, `position` is the one after the next entry.
    is_reversed: bool,
    /// Of a deque in CPython, its count of changes when the cursor was opened.
    changes: Option<usize>,
    view: View,
    size: usize,
    remaining: Cell<usize>,
    position: Cell<usize>,
    /// Whether `position` counts in a native table.
    is_native: Cell<bool>,
    value: Cell<Value>,
}

/// Finding an item in CPython's deque takes time in proportion to its length, so a longer one is left to CPython.
const LONGEST_HOSTED_DEQUE: usize = 2048;

impl Cursor {
    pub fn open(container: &Value, view: View) -> Outcome<Cursor> {
        Cursor::open_at(container, view, 0, false)
    }

    pub fn open_reversed(mapping: &Mapping, view: View) -> Outcome<Cursor> {
        Cursor::open_at(mapping.value(), view, mapping.end(), true)
    }

    fn open_at(container: &Value, view: View, position: usize, is_reversed: bool) -> Outcome<Cursor> {
        let size = size_of_container(container).ok_or(Failure::Decline)?;
        let is_over_set = Set::of(container).is_some();
        let changes = Deque::of(container).and_then(Deque::changes);
        if Mapping::of(container).is_none() && view != View::Keys || changes.is_some() && size > LONGEST_HOSTED_DEQUE {
            return Err(Failure::Decline);
        }
        let is_native = home(container).is_none();
        if is_native {
            count_cursor(container, 1);
        }
        let body = Body {
            container: Cell::new(container.clone()),
            is_over_set,
            is_reversed,
            changes,
            view,
            size,
            remaining: Cell::new(size),
            position: Cell::new(position),
            is_native: Cell::new(is_native),
            value: Cell::new(Value::NONE),
        };
        Ok(Cursor(Value::allocated(Tag::Cursor, 0, body)))
    }

    /// The next key, or under [`View::Values`] the next value. Absent at the end.
    #[inline]
    pub fn advance(&self) -> Outcome<Value> {
        // Once the cursor is boxed, CPython's iterator has the position.
        if home(&self.0).is_some() {
            return Err(Failure::Decline);
        }
        let body = self.body();
        let container = body.container();
        if let Some(deque) = Deque::of(container) {
            return body.advance_in(deque);
        }
        match size_of_container(container) {
            None => return Ok(Value::ABSENT),
            Some(size) if size != body.size => return Err(Failure::Decline),
            Some(_) => body.follow(),
        }
        let mut position = body.position.get();
        let entry = match Mapping::of(container) {
            Some(mapping) if body.is_reversed => mapping.previous_entry(&mut position)?,
            Some(mapping) => mapping.next_entry(&mut position),
            None => Set::of(container).and_then(|set| set.next_slot(&mut position)).map(|slot| (slot.key, Value::NONE)),
        };
        let Some((key, value)) = entry else {
            body.close();
            return Ok(Value::ABSENT);
        };
        body.remaining.set(body.remaining.get().checked_sub(1).ok_or(Failure::Decline)?);
        body.position.set(position);
        match body.view {
            View::Keys => Ok(key),
            View::Values => Ok(value),
            View::Items => {
                body.value.set(value);
                Ok(key)
            }
        }
    }

    /// Under [`View::Items`], the value that goes with the last key.
    #[inline]
    pub fn last_value(&self) -> Value {
        // SAFETY: cloning a value does not touch the cell.
        unsafe { (*self.body().value.as_ptr()).clone() }
    }

    /// Where the cursor stands, once its container is boxed.
    pub fn state(&self) -> CursorState {
        let body = self.body();
        let container = body.container().clone();
        let Body { view, is_reversed, size, .. } = *body;
        let is_stale = Deque::of(&container).is_some_and(|deque| body.is_stale(deque));
        if container.tag() == Tag::Absent {
            let container = if body.is_over_set {
                Set::new(Tag::Set, Default::default()).into()
            } else {
                Mapping::new(Tag::Dict, Value::NONE, 0).into()
            };
            return CursorState { container, view, is_reversed, is_stale, size: 0, remaining: 0, position: Some(0) };
        }
        let position = match (body.is_native.get(), container.is_pinned()) {
            _ if container.tag() == Tag::Deque => None,
            (true, true) => None,
            (true, false) => Some(body.position_after_move()),
            (false, _) => Some(body.position.get()),
        };
        CursorState { container, view, is_reversed, is_stale, size, remaining: body.remaining.get(), position }
    }

    /// Lets go of the container, once CPython's iterator has taken over.
    pub fn vacate(&self) {
        self.body().close();
    }

    #[inline]
    fn body(&self) -> &Body {
        // SAFETY: a cursor is always native.
        unsafe { self.0.body() }
    }
}

impl Body {
    #[inline]
    fn container(&self) -> &Value {
        // SAFETY: only `close` changes the cell, and no reference from here is used after it.
        unsafe { &*self.container.as_ptr() }
    }

    /// Boxing keeps the slots of a set, and closes the gaps in a dict.
    fn position_after_move(&self) -> usize {
        match (self.is_over_set, self.is_reversed) {
            (true, _) => self.position.get(),
            (_, true) => self.remaining.get(),
            _ => self.size - self.remaining.get(),
        }
    }

    /// CPython's iterator keeps its deque after the end, and still minds a change.
    #[inline]
    fn advance_in(&self, deque: &Deque) -> Outcome<Value> {
        if self.is_stale(deque) {
            return Err(Failure::Decline);
        }
        let Some(remaining) = self.remaining.get().checked_sub(1) else { return Ok(Value::ABSENT) };
        let item = deque.get(self.size - 1 - remaining).ok_or(Failure::Decline)?;
        self.remaining.set(remaining);
        Ok(item)
    }

    #[inline]
    fn is_stale(&self, deque: &Deque) -> bool {
        let expected = if self.is_native.get() { deque.changes_when_boxed() } else { self.changes };
        expected.is_some() && deque.changes() != expected
    }

    #[inline]
    fn follow(&self) {
        if self.is_native.get() && home(self.container()).is_some() {
            self.position.set(self.position_after_move());
            self.is_native.set(false);
        }
    }

    fn close(&self) {
        let container = self.container.replace(Value::ABSENT);
        if self.is_native.replace(false) {
            count_cursor(&container, -1);
        }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.close();
    }
}

#[inline]
fn size_of_container(container: &Value) -> Option<usize> {
    Mapping::of(container)
        .map(Mapping::len)
        .or_else(|| Set::of(container).map(Set::len))
        .or_else(|| Deque::of(container).map(Deque::len))
}

fn count_cursor(native: &Value, change: isize) {
    let cursors = Mapping::of(native)
        .map(Mapping::cursors)
        .or_else(|| Set::of(native).map(Set::cursors))
        .or_else(|| Deque::of(native).map(Deque::cursors));
    if let Some(cursors) = cursors.filter(|_| !native.is_pinned()) {
        cursors.set(cursors.get().wrapping_add_signed(change));
    }
}
