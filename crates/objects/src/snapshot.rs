//! Deep native copies of objects, for threads to read without the GIL.

use augury_abi::flag::{COUNTED, PINNED};
use augury_runtime::containers::{SetTable, Slot};
use augury_runtime::host::Hold;
use augury_runtime::{Deque, ListBuilder, Mapping, Sequence, Set, Tag, Tags, Value};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use crate::{layout, tag_of, unbox};

/// The most items, in all containers together, that are copied.
const ITEM_LIMIT: usize = 4_000_000;

/// An object and all that it holds, as they were at one moment.
///
/// Containers are copied, with their aliasing and their cycles. All else is used in place, or as unboxing copies it.
/// Boxing any part gives the original.
pub struct Snapshot {
    root: Value,
    /// Each object that was reached, in the order of discovery.
    nodes: Vec<Node>,
    positions: FxHashMap<*mut PyObject, usize>,
}

struct Node {
    /// A reference is held, so that no other object gets this address.
    object: *mut PyObject,
    /// The one counted reference to the copy. All others are uncounted, so cycles do no harm.
    copy: Value,
    /// What a container held, as `for_each_part` lists it.
    parts: Vec<*mut PyObject>,
}

// SAFETY: the values that can be reached are uncounted and pinned, so reading writes nothing. Dropping takes the GIL.
unsafe impl Send for Snapshot {}
// SAFETY: as for `Send`.
unsafe impl Sync for Snapshot {}

impl Snapshot {
    /// `None` if the object is too large, or holds a dict with keys that only Python can hash.
    pub fn take(_py: Python<'_>, object: &Bound<'_, PyAny>) -> Option<Snapshot> {
        let mut snapshot = Snapshot { root: Value::NONE, nodes: Vec::new(), positions: FxHashMap::default() };
        snapshot.discover(object.as_ptr())?;
        // Keys are hashed when they are inserted, so all else must be complete by then.
        for wanted in [Tags::ANY - Mapping::TAGS, Mapping::TAGS] {
            let mut nodes = snapshot.nodes.iter().filter(|node| wanted.has(node.copy.tag()));
            nodes.try_for_each(|node| snapshot.fill(node))?;
        }
        for node in &snapshot.nodes {
            if let Some(header) = node.copy.header().filter(|header| header.stand_in().is_none()) {
                // SAFETY: the token proves the GIL.
                header.object.set(unsafe { ffi::Py_NewRef(node.object) }.cast());
            }
        }
        snapshot.root = snapshot.pinned(object.as_ptr());
        Some(snapshot)
    }

    /// The copy. It is uncounted, as are its parts, so none of them may be used after the snapshot is gone.
    pub fn value(&self) -> &Value {
        &self.root
    }

    /// Whether every original still holds the same objects, in the same places.
    pub fn is_current(&self, _py: Python<'_>) -> bool {
        self.nodes.iter().filter(|node| Tags::MUTABLE.has(node.copy.tag())).all(|node| {
            let (mut parts, mut is_same) = (node.parts.iter(), true);
            // SAFETY: the token proves the GIL, and the node keeps its object alive.
            unsafe { for_each_part(node.object, node.copy.tag(), |part| is_same &= parts.next() == Some(&part)) };
            is_same && parts.next().is_none()
        })
    }

    /// Whether `object` is the original of the snapshot or of a part of it.
    pub fn holds(&self, object: *mut PyObject) -> bool {
        self.positions.contains_key(&object)
    }

    /// Makes a node for each object that `root` leads to. The copies of containers are still blank.
    fn discover(&mut self, root: *mut PyObject) -> Option<()> {
        let (mut pending, mut items) = (vec![root], 0);
        while let Some(object) = pending.pop() {
            if object.is_null() || self.holds(object) {
                continue;
            }
            let mut parts = Vec::new();
            // SAFETY: the caller holds the GIL, and no Python runs while the objects are read.
            let copy = unsafe {
                let tag = tag_of(object);
                for_each_part(object, tag, |part| parts.push(part));
                items += parts.len();
                (items <= ITEM_LIMIT).then(|| blank(ffi::Py_NewRef(object), tag, parts.len()))?
            };
            pending.extend(&parts);
            self.positions.insert(object, self.nodes.len());
            self.nodes.push(Node { object, copy, parts });
        }
        Some(())
    }

    fn fill(&self, node: &Node) -> Option<()> {
        if let Some(sequence) = Sequence::of(&node.copy) {
            // SAFETY: nothing reads the copy yet, and its items are uncounted.
            let items = unsafe { sequence.native_items_mut() };
            items.iter_mut().zip(&node.parts).for_each(|(item, &part)| *item = self.pinned(part));
        } else if let Some(mapping) = Mapping::of(&node.copy) {
            let mut pairs = node.parts.as_chunks().0.iter();
            pairs.try_for_each(|&[key, value]| mapping.insert(&self.pinned(key), self.pinned(value))).ok()?;
        } else if let Some(deque) = Deque::of(&node.copy) {
            deque.change(|items| items.extend(node.parts.iter().map(|&part| self.pinned(part)))).ok()?;
        } else if let Some(set) = Set::of(&node.copy) {
            // SAFETY: the original is a set, and the caller holds the GIL.
            let slots = unsafe { layout::set_slots(node.object) }.iter().map(|slot| Slot {
                hash: slot.hash,
                key: if slot.is_live() { self.pinned(slot.key) } else { Value::ABSENT },
            });
            let copy = SetTable::from_slots(slots.collect());
            set.change(|table| Ok(table.replace_slots(copy))).ok()?;
        }
        Some(())
    }

    fn pinned(&self, object: *mut PyObject) -> Value {
        let copy = &self.nodes[self.positions[&object]].copy;
        let pin = if (Tags::HOLDERS - Tag::Object).has(copy.tag()) { PINNED } else { 0 };
        // SAFETY: the node keeps the copy alive for as long as the snapshot.
        unsafe { Value::from_words(copy.head() & !COUNTED | pin, copy.bits(), copy.owner()) }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let nodes = std::mem::take(&mut self.nodes);
        // SAFETY: each node holds a reference, which is given up under the GIL.
        let free = |node: &Node| unsafe { crate::release(node.object.cast()) };
        let mut nodes = std::mem::ManuallyDrop::new(nodes);
        // While the interpreter shuts down, the objects are left to it.
        Python::try_attach(|_| std::mem::take(&mut *nodes).iter().for_each(free));
    }
}

/// An empty container of the right type and size, or for anything else its value.
unsafe fn blank(object: *mut PyObject, tag: Tag, parts: usize) -> Value {
    // SAFETY: the caller holds the GIL, and a reference to the object, which holds its factory.
    let original = unsafe { unbox(object, Hold::Pinned) };
    match Mapping::of(&original) {
        Some(mapping) => Mapping::new(tag, mapping.factory(), parts / 2).into(),
        None if Set::TAGS.has(tag) => Set::new(tag, SetTable::default()).into(),
        None if Sequence::TAGS.has(tag) => (0..parts).map(|_| ()).collect::<ListBuilder>().finish_as(tag),
        None => {
            Deque::of(&original).map_or(original.clone(), |deque| Deque::new(Default::default(), deque.limit()).into())
        }
    }
}

/// Lists the items of a sequence, the keys and values of a dict and then its factory, or the slots of a set, with null
/// for one that has no key.
unsafe fn for_each_part(object: *mut PyObject, tag: Tag, mut visit: impl FnMut(*mut PyObject)) {
    // SAFETY: the caller holds the GIL, and the tag is the object's.
    unsafe {
        if Sequence::TAGS.has(tag) {
            layout::sequence_items(object).iter().copied().for_each(visit);
        } else if tag == Tag::Deque {
            layout::deque_items(object).for_each(visit);
        } else if Set::TAGS.has(tag) {
            let slots = layout::set_slots(object).iter();
            slots.for_each(|slot| visit(if slot.is_live() { slot.key } else { std::ptr::null_mut() }));
        } else if Mapping::TAGS.has(tag) {
            let mut position = 0;
            while let Some((key, value)) = layout::dict_entry(object, &mut position) {
                visit(key);
                visit(value);
            }
            if tag == Tag::DefaultDict {
                visit(layout::default_factory(object));
            }
        }
    }
}
