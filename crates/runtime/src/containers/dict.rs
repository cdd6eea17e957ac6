//! Dicts, and the two subclasses that differ from them only in their methods.
//!
//! A native dict is its entries in order of insertion. A small one is searched linearly, and a larger one has an
//! index. Its order owes nothing to the hash, so it uses a quicker one than CPython's.

use std::cell::{Cell, UnsafeCell};

use hashbrown::HashTable;

use super::nesting::{admit, dispose};
use super::{check_writable, hold, home, widens};
use crate::compare::same_or_equal;
use crate::hash::quick_hash;
use crate::{Failure, Outcome, Tag, Value, host, value_type};

value_type! {
    /// A `dict`, a `Counter` or a `defaultdict`.
    Mapping: Dict | Counter | DefaultDict
}

value_type! {
    /// A `dict`. It is used as a [`Mapping`].
    Dict: Dict
}

widens!(Dict => Mapping);

impl Dict {
    #[inline]
    pub fn with_capacity(capacity: usize) -> Dict {
        Dict(Mapping::new(Tag::Dict, Value::NONE, capacity).0)
    }

    /// Declines if a key cannot be hashed or compared natively.
    #[inline]
    pub fn from_pairs(pairs: impl IntoIterator<Item = (Value, Value)>) -> Outcome<Dict> {
        let mut pairs = pairs.into_iter();
        let dict = Dict::with_capacity(pairs.size_hint().0);
        pairs.try_for_each(|(key, value)| dict.insert(&key, value))?;
        Ok(dict)
    }
}

impl Mapping {
    /// An empty mapping of the type `tag`. `factory` is a `defaultdict`'s, and otherwise `None`.
    #[inline]
    pub fn new(tag: Tag, factory: Value, capacity: usize) -> Mapping {
        let table = Table { entries: Vec::with_capacity(capacity), index: HashTable::new(), len: 0 };
        Mapping::with_table(tag, factory, table)
    }

    #[inline]
    fn with_table(tag: Tag, factory: Value, table: Table) -> Mapping {
        debug_assert!(Mapping::TAGS.has(tag));
        Mapping(Value::allocated(tag, 0, Body { table: UnsafeCell::new(table), cursors: Cell::new(0), factory }))
    }

    /// A new mapping with the same items.
    pub fn copy_as(&self, tag: Tag, factory: Value) -> Outcome<Mapping> {
        if home(&self.0).is_none() && self.table().len == self.table().entries.len() {
            let Table { entries, index, len } = self.table();
            // A copy is usually made in order to add to it.
            let mut copied = Vec::with_capacity(len + 2);
            copied.extend_from_slice(entries);
            return Ok(Mapping::with_table(tag, factory, Table { entries: copied, index: index.clone(), len: *len }));
        }
        let copy = Mapping::new(tag, factory, self.len() + 2);
        self.try_for_each(|key, value| copy.insert(key, value.clone()))?;
        Ok(copy)
    }

    #[inline]
    pub fn len(&self) -> usize {
        match home(&self.0) {
            None => self.table().len,
            // SAFETY: the object is a dict.
            Some(object) => unsafe { (host::containers().dict_len)(object) },
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under `key`. A subclass's `__missing__` is not asked.
    #[inline(always)]
    pub fn get(&self, key: &Value) -> Outcome<Option<Value>> {
        match home(&self.0) {
            None => Ok(self.find_native(key)?.cloned()),
            // SAFETY: the object is a dict.
            Some(object) => unsafe { (host::containers().dict_get)(object, key, hold(&self.0)) },
        }
    }

    #[inline]
    pub fn contains(&self, key: &Value) -> Outcome<bool> {
        match home(&self.0) {
            None => Ok(self.find_native(key)?.is_some()),
            // SAFETY: the object is a dict.
            Some(object) => unsafe { (host::containers().dict_contains)(object, key) },
        }
    }

    fn find_native(&self, key: &Value) -> Outcome<Option<&Value>> {
        let table = self.table();
        Ok(table.find(key, quick_hash(key)?)?.map(|position| &table.entries[position].value))
    }

    /// A `defaultdict`'s factory.
    pub fn factory(&self) -> Value {
        match home(&self.0) {
            // SAFETY: the object is a defaultdict.
            Some(object) if self.0.tag() == Tag::DefaultDict => unsafe {
                (host::containers().default_factory)(object, hold(&self.0))
            },
            Some(_) => Value::NONE,
            None => self.body().factory.clone(),
        }
    }

    /// The first key and value at or after `position`, which is moved past them.
    #[inline]
    pub fn next_entry(&self, position: &mut usize) -> Option<(Value, Value)> {
        if let Some(object) = home(&self.0) {
            // SAFETY: the object is a dict.
            return unsafe { (host::containers().dict_next)(object, position, hold(&self.0)) };
        }
        loop {
            let entry = self.table().entries.get(*position)?;
            *position += 1;
            if entry.is_live() {
                return Some((entry.key.clone(), entry.value.clone()));
            }
        }
    }

    /// The position after the last entry.
    pub(super) fn end(&self) -> usize {
        match home(&self.0) {
            // SAFETY: the object is a dict.
            Some(object) => unsafe { (host::containers().dict_end)(object) },
            None => self.table().entries.len(),
        }
    }

    /// The last key and value before `position`, which is moved to them.
    pub(super) fn previous_entry(&self, position: &mut usize) -> Outcome<Option<(Value, Value)>> {
        if *position > self.end() {
            return Err(Failure::Decline);
        }
        Ok((0..*position).rev().find_map(|index| {
            *position = index;
            match home(&self.0) {
                // SAFETY: the object is a dict that has this position.
                Some(object) => unsafe { (host::containers().dict_at)(object, index, hold(&self.0)) },
                None => {
                    let entry = &self.table().entries[index];
                    entry.is_live().then(|| (entry.key.clone(), entry.value.clone()))
                }
            }
        }))
    }

    /// The keys and values, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Value, Value)> + use<'_> {
        let mut position = 0;
        (0..self.len()).map(move |_| self.next_entry(&mut position).expect("a dict does not shrink while it is read"))
    }

    /// Visits the keys and values in order, in place if they are native. `visit` must not change the mapping.
    #[inline]
    pub fn try_for_each<E>(&self, mut visit: impl FnMut(&Value, &Value) -> Result<(), E>) -> Result<(), E> {
        if home(&self.0).is_some() {
            return self.iter().try_for_each(|(key, value)| visit(&key, &value));
        }
        let mut entries = self.table().entries.iter().filter(|entry| entry.is_live());
        entries.try_for_each(|entry| visit(&entry.key, &entry.value))
    }

    /// Sets the value under `key`. A key that is already there keeps its place and its object.
    #[inline]
    pub fn insert(&self, key: &Value, value: Value) -> Outcome<()> {
        if let Some(object) = home(&self.0) {
            check_writable(&self.0)?;
            // SAFETY: the object is a dict, and one that is not pinned is on the thread with the GIL.
            return unsafe { (host::containers().dict_set)(object, key, &value) };
        }
        self.update_native(key, |_| Ok(value))
    }

    /// Sets the value under `key` to what `compute` makes of the present one.
    #[inline]
    pub fn update(&self, key: &Value, compute: impl FnOnce(Option<&Value>) -> Outcome<Value>) -> Outcome<()> {
        match home(&self.0) {
            None => self.update_native(key, compute),
            Some(_) => self.insert(key, compute(self.get(key)?.as_ref())?),
        }
    }

    #[inline]
    fn update_native(&self, key: &Value, compute: impl FnOnce(Option<&Value>) -> Outcome<Value>) -> Outcome<()> {
        check_writable(&self.0)?;
        let hash = quick_hash(key)?;
        let position = self.table().find(key, hash)?;
        let value = compute(position.map(|position| &self.table().entries[position].value))?;
        admit(&self.0, &value)?;
        match position {
            Some(position) => drop(self.change(|table| std::mem::replace(&mut table.entries[position].value, value))),
            None => {
                self.check_keys_can_change()?;
                self.change(|table| table.append(Entry { hash, key: key.clone(), value }));
            }
        }
        Ok(())
    }

    /// Declines unless [`Mapping::insert`] would succeed. With it, a change of many keys is made whole or not at all.
    pub fn check_insert(&self, key: &Value, value: &Value) -> Outcome<()> {
        check_writable(&self.0)?;
        let is_new = !self.contains(key)?;
        if home(&self.0).is_none() {
            admit(&self.0, value)?;
            if is_new {
                self.check_keys_can_change()?;
            }
        }
        Ok(())
    }

    /// Takes out `key`, and gives its value.
    pub fn remove(&self, key: &Value) -> Outcome<Option<Value>> {
        check_writable(&self.0)?;
        if let Some(object) = home(&self.0) {
            // SAFETY: as in `insert`.
            return unsafe { (host::containers().dict_remove)(object, key) };
        }
        let Some(position) = self.table().find(key, quick_hash(key)?)? else { return Ok(None) };
        self.check_keys_can_change()?;
        Ok(Some(self.change(|table| table.take(position)).value))
    }

    /// Takes out the last key and value of a native mapping.
    pub fn remove_last(&self) -> Outcome<Option<(Value, Value)>> {
        self.check_keys_can_change()?;
        let last = self.table().entries.iter().rposition(Entry::is_live);
        Ok(last.map(|position| self.change(|table| table.take(position))).map(|entry| (entry.key, entry.value)))
    }

    /// Empties a native mapping.
    pub fn clear(&self) -> Outcome<()> {
        self.check_keys_can_change()?;
        drop(self.change(std::mem::take));
        Ok(())
    }

    /// Gives up the native items for good.
    ///
    /// # Safety
    /// The mapping must be native, and its header must name the CPython object that now has the items.
    pub unsafe fn vacate(&self) {
        drop(self.change(std::mem::take));
    }

    /// How many cursors are open on a native mapping.
    pub(super) fn cursors(&self) -> &Cell<usize> {
        &self.body().cursors
    }

    #[inline]
    fn check_keys_can_change(&self) -> Outcome<()> {
        check_writable(&self.0)?;
        if home(&self.0).is_none() && self.cursors().get() == 0 { Ok(()) } else { Err(Failure::Decline) }
    }

    #[inline]
    fn body(&self) -> &Body {
        // SAFETY: every caller has seen that the mapping is not hosted.
        unsafe { self.0.body() }
    }

    #[inline]
    fn table(&self) -> &Table {
        // SAFETY: the table changes only inside `change`, and no reference from here is held across that.
        unsafe { &*self.body().table.get() }
    }

    /// `change` must drop no value, since a finalizer could use the mapping.
    #[inline]
    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        // SAFETY: a mapping that is not pinned is on one thread, and `change` sees nothing but the table.
        change(unsafe { &mut *self.body().table.get() })
    }
}

struct Body {
    table: UnsafeCell<Table>,
    cursors: Cell<usize>,
    factory: Value,
}

/// The most entries that are searched without an index.
const LINEAR_LIMIT: usize = 12;

#[derive(Default)]
struct Table {
    entries: Vec<Entry>,
    /// The positions of the live entries, or empty while there are few.
    index: HashTable<usize>,
    len: usize,
}

#[derive(Clone)]
struct Entry {
    hash: u64,
    /// Absent once the entry is removed.
    key: Value,
    value: Value,
}

impl Entry {
    #[inline]
    fn is_live(&self) -> bool {
        self.key.tag() != Tag::Absent
    }
}

impl Table {
    #[inline(always)]
    fn find(&self, key: &Value, hash: u64) -> Outcome<Option<usize>> {
        let mut is_in_doubt = false;
        let mut matches = |entry: &Entry| {
            entry.hash == hash
                && entry.is_live()
                && same_or_equal(&entry.key, key).unwrap_or_else(|_| {
                    is_in_doubt = true;
                    true
                })
        };
        let position = if self.index.is_empty() {
            self.entries.iter().position(matches)
        } else {
            self.index.find(hash, |&position| matches(&self.entries[position])).copied()
        };
        if is_in_doubt { Err(Failure::Decline) } else { Ok(position) }
    }

    #[inline]
    fn append(&mut self, entry: Entry) {
        let hash = entry.hash;
        self.entries.push(entry);
        self.len += 1;
        if !self.index.is_empty() {
            self.index.insert_unique(hash, self.entries.len() - 1, |&position| self.entries[position].hash);
        } else if self.entries.len() > LINEAR_LIMIT {
            self.rebuild();
        }
    }

    fn take(&mut self, position: usize) -> Entry {
        let removed = Entry { hash: 0, key: Value::ABSENT, value: Value::ABSENT };
        let entry = std::mem::replace(&mut self.entries[position], removed);
        if let Ok(found) = self.index.find_entry(entry.hash, |&other| other == position) {
            found.remove();
        }
        self.len -= 1;
        while self.entries.pop_if(|last| !last.is_live()).is_some() {}
        if self.entries.len() > 2 * self.len + LINEAR_LIMIT {
            self.rebuild();
        }
        entry
    }

    /// Closes the gaps that removals left, and makes a new index.
    #[inline(never)]
    fn rebuild(&mut self) {
        self.entries.retain(Entry::is_live);
        self.index = HashTable::with_capacity(2 * self.len);
        for (position, entry) in self.entries.iter().enumerate() {
            self.index.insert_unique(entry.hash, position, |&position| self.entries[position].hash);
        }
    }
}

impl Drop for Table {
    #[inline]
    fn drop(&mut self) {
        self.entries.drain(..).for_each(|entry| dispose(entry.value));
    }
}
