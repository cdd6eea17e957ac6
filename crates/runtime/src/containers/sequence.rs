//! Lists and tuples. They share one layout, which machine code reads and writes too.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error, realloc};
use std::borrow::Cow;
use std::cell::Cell;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Range;
use std::{ptr, slice};

use augury_abi::flag::{COUNTED, HOSTED, WHOLE};
use augury_abi::offset;

use super::nesting::{admit, dispose};
use super::{check_writable, hold, home, widens};
use crate::compare::same_or_equal;
use crate::heap::{Header, Heap};
use crate::host::{self, Object};
use crate::{ALLOCATION_LIMIT, Failure, Outcome, Tag, Value, value_type};

value_type! {
    /// A `list` or a `tuple`.
    Sequence: List | Tuple
}

value_type! {
    /// A `list`. It is read as a [`Sequence`].
    List: List
}

value_type! {
    /// A `tuple`. It is read as a [`Sequence`].
    Tuple: Tuple
}

widens!(List => Sequence);
widens!(Tuple => Sequence);

impl Sequence {
    /// The most items that a model puts in a new sequence.
    pub const LIMIT: usize = ALLOCATION_LIMIT / size_of::<Value>();

    #[inline]
    pub fn len(&self) -> usize {
        match self.home() {
            None => self.body().length.get(),
            // SAFETY: the object is a list or a tuple.
            Some(object) => unsafe { (host::containers().sequence_items)(object) }.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value> {
        match self.home() {
            None => self.body().items().get(index).cloned(),
            // SAFETY: the object is a list or a tuple, and keeps its items alive.
            Some(object) => unsafe {
                let items = &*(host::containers().sequence_items)(object);
                items.get(index).map(|&item| (host::containers().unbox)(item, hold(&self.0)))
            },
        }
    }

    /// All items, if they can be read in place.
    #[inline]
    pub fn in_place(&self) -> Option<&[Value]> {
        self.home().is_none().then(|| self.body().items())
    }

    /// All items: in place if they are native, and otherwise a copy.
    #[inline]
    pub fn items(&self) -> Cow<'_, [Value]> {
        match self.home() {
            None => Cow::Borrowed(self.body().items()),
            // SAFETY: the object is a list or a tuple, and keeps its items alive.
            Some(object) => unsafe {
                let (host, hold) = (host::containers(), hold(&self.0));
                (*(host.sequence_items)(object)).iter().map(|&item| (host.unbox)(item, hold)).collect()
            },
        }
    }

    /// The items one by one, which copies no more of a hosted sequence than is asked for.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + use<'_> {
        (0..self.len()).map(|index| self.get(index).expect("a sequence does not shrink while it is read"))
    }

    /// The first position in `range` whose item is `wanted` or equals it. The range must not go past the end.
    #[inline]
    pub fn find(&self, range: Range<usize>, wanted: &Value) -> Outcome<Option<usize>> {
        if let Some(object) = self.home() {
            // SAFETY: the object is a list or a tuple.
            return unsafe { (host::containers().sequence_find)(object, range, wanted) };
        }
        let items = self.body().items();
        for index in range {
            if same_or_equal(&items[index], wanted)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// The items that are in a native allocation: none, for a sequence that is hosted or has moved.
    #[inline]
    pub fn native_items(&self) -> &[Value] {
        if self.0.has(HOSTED) { &[] } else { self.body().items() }
    }

    /// # Safety
    /// Nothing else may use the items meanwhile, and the caller must keep out cycles of counted values.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "a container is shared, and changes behind any of its values")]
    pub unsafe fn native_items_mut(&self) -> &mut [Value] {
        if self.0.has(HOSTED) {
            return &mut [];
        }
        // SAFETY: the items are initialized, and the caller promises that they are not in use.
        unsafe { slice::from_raw_parts_mut(self.body().items.get(), self.body().length.get()) }
    }

    #[inline]
    fn home(&self) -> Option<Object> {
        if self.0.tag() == Tag::Tuple { self.0.object() } else { home(&self.0) }
    }

    #[inline]
    fn body(&self) -> &Body {
        // SAFETY: every caller has seen that the sequence is not hosted.
        unsafe { self.0.body() }
    }
}

impl List {
    #[inline]
    pub fn with_capacity(capacity: usize) -> List {
        ListBuilder::with_capacity(capacity).finish()
    }

    #[inline]
    pub fn push(&self, item: Value) -> Outcome<()> {
        check_writable(&self.0)?;
        if let Some(object) = self.home() {
            // SAFETY: the object is a list, and one that is not pinned is on the thread with the GIL.
            return unsafe { (host::containers().list_push)(object, &item) };
        }
        admit(&self.0, &item)?;
        self.body().push(item);
        Ok(())
    }

    /// Replaces the item at `index`, which must exist.
    #[inline]
    pub fn set(&self, index: usize, item: Value) -> Outcome<()> {
        check_writable(&self.0)?;
        if let Some(object) = self.home() {
            // SAFETY: as in `push`.
            return unsafe { (host::containers().list_set)(object, index, &item) };
        }
        admit(&self.0, &item)?;
        // SAFETY: the item is admitted, and the old one is dropped only once the list is whole again.
        drop(std::mem::replace(unsafe { &mut self.native_items_mut()[index] }, item));
        Ok(())
    }

    /// Replaces the items in `range`, which must exist, by `items`.
    pub fn splice(&self, range: Range<usize>, items: &[Value]) -> Outcome<()> {
        check_writable(&self.0)?;
        if let Some(object) = self.home() {
            // SAFETY: as in `push`.
            return unsafe { (host::containers().list_splice)(object, range, items) };
        }
        let body = self.body();
        if items.len() > Sequence::LIMIT {
            return Err(Failure::Decline);
        }
        if body.items().as_ptr_range().contains(&items.as_ptr()) && !items.is_empty() {
            let copy: Tuple = items.iter().cloned().collect();
            return self.splice(range, copy.native_items());
        }
        items.iter().try_for_each(|item| admit(&self.0, item))?;
        // A finalizer must find the list whole, so the old items outlive the change.
        let old = &body.items()[range.clone()];
        let _removed = old.iter().any(|item| item.has(COUNTED)).then(|| ListBuilder::copy_of(old));
        let tail = body.items()[range.end..].len();
        let length = range.start + items.len() + tail;
        body.reserve(length);
        // SAFETY: there is room for `length` items. Each old one is dropped or moved once, and each gap is filled.
        unsafe {
            let start = body.items.get().add(range.start);
            ptr::drop_in_place(ptr::slice_from_raw_parts_mut(start, range.len()));
            if range.len() != items.len() {
                ptr::copy(start.add(range.len()), start.add(items.len()), tail);
            }
            items.iter().enumerate().for_each(|(index, item)| start.add(index).write(item.clone()));
        }
        body.length.set(length);
        Ok(())
    }

    /// Takes out the item at `index`, which must exist.
    #[inline]
    pub fn remove(&self, index: usize) -> Outcome<Value> {
        check_writable(&self.0)?;
        if self.home().is_some() {
            let item = self.get(index).ok_or(Failure::Decline)?;
            return self.splice(index..index + 1, &[]).map(|()| item);
        }
        let body = self.body();
        let tail = body.items()[index + 1..].len();
        body.length.set(index + tail);
        // SAFETY: the item exists and is moved out, and the tail closes the gap.
        unsafe {
            let place = body.items.get().add(index);
            let item = place.read();
            if tail > 0 {
                ptr::copy(place.add(1), place, tail);
            }
            Ok(item)
        }
    }

    /// Exchanges two items, which must exist.
    #[inline]
    pub fn swap(&self, first: usize, second: usize) -> Outcome<()> {
        check_writable(&self.0)?;
        // SAFETY: as in `push`, and the same items stay in the list.
        unsafe {
            match self.home() {
                None => self.native_items_mut().swap(first, second),
                Some(object) => (host::containers().list_swap)(object, first, second),
            }
        }
        Ok(())
    }

    /// Declines unless `item` can be stored. With it, a change of many items is made whole or not at all.
    #[inline]
    pub fn check_store(&self, item: &Value) -> Outcome<()> {
        check_writable(&self.0)?;
        if self.home().is_none() { admit(&self.0, item) } else { Ok(()) }
    }

    /// Lets `change` put the items in another order. It must use the list in no other way.
    #[inline]
    pub fn rearrange<T>(&self, change: impl FnOnce(&mut [Value]) -> Outcome<T>) -> Outcome<T> {
        check_writable(&self.0)?;
        if self.home().is_none() {
            // SAFETY: the same items stay in the list, which nothing else uses meanwhile.
            return change(unsafe { self.native_items_mut() });
        }
        let mut items = self.items().into_owned();
        let result = change(&mut items)?;
        self.splice(0..items.len(), &items).map(|()| result)
    }

    /// Gives up the native items for good.
    ///
    /// # Safety
    /// The list must be native, and its header must name the CPython list that now has the items.
    pub unsafe fn vacate(&self) {
        self.body().release();
    }
}

/// Makes a list or a tuple. Nothing else can see it yet, so no step can fail.
pub struct ListBuilder(List);

impl ListBuilder {
    #[inline]
    pub fn with_capacity(capacity: usize) -> ListBuilder {
        // SAFETY: the new allocation's one reference goes to the value.
        ListBuilder(List(unsafe { Value::from_words(Tag::List as u64 | COUNTED | WHOLE, 0, allocate(capacity)) }))
    }

    #[inline(always)]
    pub fn copy_of(items: &[Value]) -> ListBuilder {
        let mut builder = ListBuilder::with_capacity(items.len());
        builder.extend_exact(items.iter().cloned());
        builder
    }

    #[inline(always)]
    pub fn push(&mut self, item: impl Into<Value>) {
        self.0.body().push(item.into());
    }

    /// Makes room once, for as many items as the iterator says that it has.
    #[inline(always)]
    pub fn extend_exact(&mut self, items: impl ExactSizeIterator<Item = Value>) {
        let body = self.0.body();
        let (mut length, total) = (body.length.get(), body.length.get() + items.len());
        body.reserve(total);
        let places = body.items.get();
        for item in items.take(total - length) {
            // SAFETY: there is room for `total` items.
            unsafe { places.add(length).write(item) };
            length += 1;
        }
        body.length.set(length);
    }

    /// Appends the items of `source` in `range`, which must exist.
    #[inline]
    pub fn extend_from(&mut self, source: &Sequence, range: Range<usize>) {
        match source.home() {
            None => self.extend_exact(source.body().items()[range].iter().cloned()),
            // SAFETY: the object is a list or a tuple.
            Some(object) => unsafe { (host::containers().sequence_copy)(object, range, hold(&source.0), self) },
        }
    }

    #[inline]
    pub fn items(&mut self) -> &mut [Value] {
        // SAFETY: the builder has the only reference to the list.
        unsafe { self.0.native_items_mut() }
    }

    #[inline]
    pub fn finish(self) -> List {
        self.0
    }

    #[inline]
    pub fn finish_tuple(self) -> Tuple {
        let list = ManuallyDrop::new(self.0);
        // SAFETY: a tuple has a list's layout, and takes over the only reference.
        Tuple(unsafe { Value::from_words(Tag::Tuple as u64 | COUNTED | WHOLE, 0, list.0.owner()) })
    }

    /// A tuple if `tag` says so, and otherwise a list.
    #[inline]
    pub fn finish_as(self, tag: Tag) -> Value {
        if tag == Tag::Tuple { self.finish_tuple().0 } else { self.finish().0 }
    }
}

impl<T: Into<Value>> Extend<T> for ListBuilder {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl<T: Into<Value>> FromIterator<T> for ListBuilder {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> ListBuilder {
        let items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut builder = ListBuilder::with_capacity(least.max(most.unwrap_or(usize::MAX).min(8)));
        builder.extend(items);
        builder
    }
}

impl<T: Into<Value>> FromIterator<T> for List {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> List {
        ListBuilder::from_iter(items).finish()
    }
}

impl<T: Into<Value>> FromIterator<T> for Tuple {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Tuple {
        ListBuilder::from_iter(items).finish_tuple()
    }
}

/// The most items that share the allocation of their header.
const INLINE_LIMIT: usize = 32;

#[repr(C)]
struct Body {
    items: Cell<*mut Value>,
    length: Cell<usize>,
    capacity: Cell<usize>,
    /// How many items fit behind the body. They are elsewhere exactly when the capacity is greater.
    inline: usize,
}

const _: () = {
    let body = offset_of!(Heap<Body>, body);
    assert!(body + offset_of!(Body, items) == offset::ITEMS as usize);
    assert!(body + offset_of!(Body, length) == offset::LENGTH as usize);
    assert!(body + offset_of!(Body, capacity) == offset::CAPACITY as usize);
};

#[inline]
fn layout(prefix: usize, items: usize) -> Layout {
    let size = items.saturating_mul(size_of::<Value>()).saturating_add(prefix);
    Layout::from_size_align(size, align_of::<Value>()).expect("a sequence's size is limited")
}

#[inline(always)]
fn allocate(capacity: usize) -> *mut Header {
    unsafe fn destroy(header: *mut Header) {
        let heap = header.cast::<Heap<Body>>();
        // SAFETY: `allocate` made this allocation with this layout, and its last reference is gone.
        unsafe {
            let layout = layout(size_of::<Heap<Body>>(), (*heap).body.inline);
            (*heap).body.release();
            ptr::drop_in_place(heap);
            dealloc(heap.cast(), layout);
        }
    }
    let inline = if capacity <= INLINE_LIMIT { capacity } else { 0 };
    let layout = layout(size_of::<Heap<Body>>(), inline);
    // SAFETY: the layout is not empty, and has room for the header, the body and the inline items.
    unsafe {
        let heap = alloc(layout).cast::<Heap<Body>>();
        if heap.is_null() {
            handle_alloc_error(layout);
        }
        let items = Cell::new(heap.add(1).cast());
        let body = Body { items, length: Cell::new(0), capacity: Cell::new(inline), inline };
        heap.write(Heap { header: Header::new(destroy), body });
        (*heap).body.reserve(capacity);
        heap.cast()
    }
}

impl Body {
    #[inline]
    fn items(&self) -> &[Value] {
        // SAFETY: the first `length` items are initialized.
        unsafe { slice::from_raw_parts(self.items.get(), self.length.get()) }
    }

    #[inline(always)]
    fn push(&self, item: Value) {
        let length = self.length.get();
        self.reserve(length + 1);
        // SAFETY: there is room for one more.
        unsafe { self.items.get().add(length).write(item) };
        self.length.set(length + 1);
    }

    #[inline]
    fn reserve(&self, total: usize) {
        if total > self.capacity.get() {
            self.grow(total);
        }
    }

    #[inline(never)]
    fn grow(&self, total: usize) {
        let (old_items, old_capacity) = (self.items.get(), self.capacity.get());
        let capacity = total.max(old_capacity * 2).max(8);
        let new = layout(0, capacity);
        let is_inline = old_capacity <= self.inline;
        // SAFETY: items that are not inline were allocated here, with the layout of their capacity.
        unsafe {
            let items =
                if is_inline { alloc(new) } else { realloc(old_items.cast(), layout(0, old_capacity), new.size()) };
            if items.is_null() {
                handle_alloc_error(new);
            }
            if is_inline {
                ptr::copy_nonoverlapping(old_items, items.cast(), self.length.get());
            }
            self.items.set(items.cast());
        }
        self.capacity.set(capacity);
    }

    /// Drops the items, from the last to the first as CPython does, and leaves no room.
    #[inline(always)]
    fn release(&self) {
        let items = self.items.replace(ptr::dangling_mut());
        let (length, capacity) = (self.length.replace(0), self.capacity.replace(0));
        // SAFETY: the body no longer names the items, so each is dropped once, and so is their memory.
        unsafe {
            for index in (0..length).rev() {
                if (*items.add(index)).has(COUNTED) {
                    dispose(items.add(index).read());
                }
            }
            if capacity > self.inline {
                dealloc(items.cast(), layout(0, capacity));
            }
        }
    }
}
