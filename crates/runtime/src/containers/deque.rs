//! `collections.deque`.

use std::cell::{Cell, UnsafeCell};
use std::collections::VecDeque;

use super::nesting::{admit, dispose};
use super::{check_writable, hold, home};
use crate::{Failure, Outcome, Tag, Value, host, value_type};

value_type! {
    /// A `collections.deque`.
    Deque: Deque
}

/// One end of a deque.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

struct Body {
    items: UnsafeCell<VecDeque<Value>>,
    limit: Option<usize>,
    cursors: Cell<usize>,
    /// CPython's count of changes at the moment that the deque was boxed.
    changes_when_boxed: Cell<Option<usize>>,
}

impl Drop for Body {
    fn drop(&mut self) {
        self.items.get_mut().drain(..).for_each(dispose);
    }
}

impl Deque {
    /// There must be no more items than `limit`.
    pub fn new(items: VecDeque<Value>, limit: Option<usize>) -> Deque {
        let body =
            Body { items: UnsafeCell::new(items), limit, cursors: Cell::new(0), changes_when_boxed: Cell::new(None) };
        Deque(Value::allocated(Tag::Deque, 0, body))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len_and_limit().0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its `maxlen`.
    #[inline]
    pub fn limit(&self) -> Option<usize> {
        self.len_and_limit().1
    }

    #[inline]
    fn len_and_limit(&self) -> (usize, Option<usize>) {
        match home(&self.0) {
            None => (self.native().len(), self.body().limit),
            // SAFETY: the object is a deque.
            Some(object) => unsafe { (host::containers().deque_shape)(object) },
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value> {
        match home(&self.0) {
            None => self.native().get(index).cloned(),
            // SAFETY: the object is a deque.
            Some(object) => unsafe { (host::containers().deque_get)(object, index, hold(&self.0)) },
        }
    }

    /// A copy of the items.
    pub fn items(&self) -> Vec<Value> {
        match home(&self.0) {
            None => self.native().iter().cloned().collect(),
            // SAFETY: the object is a deque.
            Some(object) => unsafe { (host::containers().deque_items)(object, hold(&self.0)) },
        }
    }

    /// The items, if they are native.
    pub fn native_items(&self) -> Option<&VecDeque<Value>> {
        home(&self.0).is_none().then(|| self.native())
    }

    /// Declines unless `item` can be stored.
    #[inline]
    pub fn check_store(&self, item: &Value) -> Outcome<()> {
        check_writable(&self.0)?;
        if home(&self.0).is_none() { admit(&self.0, item) } else { Ok(()) }
    }

    /// Adds an item. A deque that is full loses one at its other end.
    #[inline]
    pub fn push(&self, end: End, item: &Value) -> Outcome<()> {
        self.check_store(item)?;
        let (len, limit) = self.len_and_limit();
        if let Some(object) = home(&self.0) {
            // If CPython freed the lost item, the run of its finalizer would go unnoticed.
            let _lost = (limit == Some(len) && len > 0).then(|| self.get(if end == End::Left { len - 1 } else { 0 }));
            // SAFETY: the object is a deque, and one that is not pinned is on the thread with the GIL.
            return unsafe { (host::containers().deque_push)(object, end, item) };
        }
        if limit == Some(0) {
            // Nothing is stored, but an iterator sees a change.
            return self.change(|_| ());
        }
        let is_full = limit == Some(len);
        let push = |items: &mut VecDeque<Value>| {
            let lost = is_full.then(|| if end == End::Left { items.pop_back() } else { items.pop_front() });
            if end == End::Left {
                items.push_front(item.clone())
            } else {
                items.push_back(item.clone())
            }
            lost
        };
        self.change(push).map(drop)
    }

    #[inline]
    pub fn pop(&self, end: End) -> Outcome<Value> {
        check_writable(&self.0)?;
        match home(&self.0) {
            Some(_) if self.is_empty() => Err(Failure::IndexError),
            // SAFETY: as in `push`.
            Some(object) => unsafe { (host::containers().deque_pop)(object, end) },
            None => self
                .change(|items| if end == End::Left { items.pop_front() } else { items.pop_back() })?
                .ok_or(Failure::IndexError),
        }
    }

    /// Changes a native deque. `change` must store only what [`Deque::check_store`] allows, keep to the limit, and drop
    /// no item, since a finalizer could use the deque.
    #[inline]
    pub fn change<T>(&self, change: impl FnOnce(&mut VecDeque<Value>) -> T) -> Outcome<T> {
        check_writable(&self.0)?;
        if home(&self.0).is_some() || self.cursors().get() > 0 {
            return Err(Failure::Decline);
        }
        // SAFETY: a deque that is not pinned is on one thread, and no other reference to its items is in use.
        Ok(change(unsafe { &mut *self.body().items.get() }))
    }

    /// Gives up the native items for good.
    ///
    /// # Safety
    /// The deque must be native, and its header must name the CPython object that now has the items.
    pub unsafe fn vacate(&self) {
        self.body().changes_when_boxed.set(self.changes());
        // SAFETY: nothing reads the items of a deque that has moved.
        unsafe { self.body().items.get().replace(VecDeque::new()) }.into_iter().for_each(dispose);
    }

    /// CPython's count of changes, unless the deque is native.
    #[inline]
    pub(super) fn changes(&self) -> Option<usize> {
        // SAFETY: the object is a deque.
        home(&self.0).map(|object| unsafe { (host::containers().deque_changes)(object) })
    }

    /// What [`Deque::changes`] was when a deque that was born native was boxed.
    pub(super) fn changes_when_boxed(&self) -> Option<usize> {
        self.body().changes_when_boxed.get()
    }

    /// How many cursors are open on a native deque.
    pub(super) fn cursors(&self) -> &Cell<usize> {
        &self.body().cursors
    }

    #[inline]
    fn body(&self) -> &Body {
        // SAFETY: every caller has seen that the deque is not hosted.
        unsafe { self.0.body() }
    }

    #[inline]
    fn native(&self) -> &VecDeque<Value> {
        // SAFETY: the items change only inside `change`, and no reference from here is held across that.
        unsafe { &*self.body().items.get() }
    }
}
