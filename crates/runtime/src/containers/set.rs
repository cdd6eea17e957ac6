//! Sets and frozen sets.

use std::cell::{Cell, UnsafeCell};

use super::{SetShape, SetTable, Slot, check_writable, hold, home};
use crate::hash::hash;
use crate::{Failure, Outcome, Tag, Value, host, value_type};

value_type! {
    /// A `set` or a `frozenset`.
    Set: Set | FrozenSet
}

struct Body {
    table: UnsafeCell<SetTable>,
    cursors: Cell<usize>,
}

impl Set {
    /// A set or a frozen set, as `tag` says.
    #[inline]
    pub fn new(tag: Tag, table: SetTable) -> Set {
        debug_assert!(Set::TAGS.has(tag));
        Set(Value::allocated(tag, 0, Body { table: UnsafeCell::new(table), cursors: Cell::new(0) }))
    }

    /// The set that adding `items` one by one gives.
    #[inline]
    pub fn from_items(tag: Tag, items: &[Value]) -> Outcome<Set> {
        let mut table = SetTable::default();
        items.iter().try_for_each(|item| table.add(item, hash(item)?))?;
        Ok(Set::new(tag, table))
    }

    #[inline]
    pub fn shape(&self) -> SetShape {
        match home(&self.0) {
            None => self.table().shape(),
            // SAFETY: the object is a set.
            Some(object) => unsafe { (host::containers().set_shape)(object) },
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape().len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn contains(&self, key: &Value) -> Outcome<bool> {
        self.contains_hashed(key, hash(key)?)
    }

    #[inline(always)]
    pub fn contains_hashed(&self, key: &Value, hash: i64) -> Outcome<bool> {
        match home(&self.0) {
            None => self.table().contains(key, hash),
            // SAFETY: the object is a set.
            Some(object) => unsafe { (host::containers().set_contains)(object, key, hash) },
        }
    }

    pub fn is_subset(&self, other: &Set) -> Outcome<bool> {
        if self.len() > other.len() {
            return Ok(false);
        }
        for (_, slot) in self.live_slots() {
            if !other.contains_hashed(&slot.key, slot.hash)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The first live slot at or after `position`, which is moved past it.
    #[inline]
    pub fn next_slot(&self, position: &mut usize) -> Option<Slot> {
        if let Some(object) = home(&self.0) {
            // SAFETY: the object is a set.
            return unsafe { (host::containers().set_next)(object, position, hold(&self.0)) };
        }
        loop {
            let slot = self.table().slots().get(*position)?;
            *position += 1;
            if slot.is_live() {
                return Some(slot.clone());
            }
        }
    }

    /// The live slots in order, each with its index.
    #[inline]
    pub fn live_slots(&self) -> impl ExactSizeIterator<Item = (usize, Slot)> + use<'_> {
        let mut position = 0;
        (0..self.len()).map(move |_| {
            let slot = self.next_slot(&mut position).expect("a set does not shrink while it is read");
            (position - 1, slot)
        })
    }

    /// The items, in CPython's order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value> + use<'_> {
        self.live_slots().map(|(_, slot)| slot.key)
    }

    #[inline]
    pub fn add(&self, key: &Value) -> Outcome<()> {
        check_writable(&self.0)?;
        let hash = hash(key)?;
        match home(&self.0) {
            None => self.change(|table| table.add(key, hash)),
            Some(_) if self.contains_hashed(key, hash)? => Ok(()),
            // SAFETY: the object is a set on the thread with the GIL, and the search for the key runs no Python.
            Some(object) => unsafe { (host::containers().set_add)(object, key) },
        }
    }

    /// Tells whether the key was there.
    pub fn discard(&self, key: &Value) -> Outcome<bool> {
        check_writable(&self.0)?;
        let hash = hash(key)?;
        match home(&self.0) {
            None => self.change(|table| table.discard(key, hash)),
            Some(_) if !self.contains_hashed(key, hash)? => Ok(false),
            // SAFETY: as in `add`.
            Some(object) => unsafe { (host::containers().set_discard)(object, key) }.map(|()| true),
        }
    }

    /// Changes the table of a native set that has no open cursor. `change` must use the set in no other way.
    #[inline]
    pub fn change<T>(&self, change: impl FnOnce(&mut SetTable) -> Outcome<T>) -> Outcome<T> {
        check_writable(&self.0)?;
        if home(&self.0).is_some() || self.cursors().get() > 0 {
            return Err(Failure::Decline);
        }
        // SAFETY: a set that is not pinned is on one thread, and no other reference to its table is in use.
        change(unsafe { &mut *self.body().table.get() })
    }

    /// The table, if it is native.
    pub fn native_table(&self) -> Option<&SetTable> {
        home(&self.0).is_none().then(|| self.table())
    }

    /// Gives up the native items for good.
    ///
    /// # Safety
    /// The set must be native, and its header must name the CPython object that now has the items.
    pub unsafe fn vacate(&self) {
        // SAFETY: nothing reads the table of a set that has moved.
        drop(unsafe { self.body().table.get().replace(SetTable::from_slots(Box::new([]))) });
    }

    /// How many cursors are open on a native set.
    pub(super) fn cursors(&self) -> &Cell<usize> {
        &self.body().cursors
    }

    #[inline]
    fn body(&self) -> &Body {
        // SAFETY: every caller has seen that the set is not hosted.
        unsafe { self.0.body() }
    }

    #[inline]
    fn table(&self) -> &SetTable {
        // SAFETY: the table changes only inside `change`, and no reference from here is held across that.
        unsafe { &*self.body().table.get() }
    }
}
