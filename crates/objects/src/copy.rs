//! Deep native copies that do not know their originals.

use augury_runtime::containers::nesting::DEPTH_LIMIT;
use augury_runtime::containers::{SetTable, Slot};
use augury_runtime::host::Hold;
use augury_runtime::{Big, Bytes, Deque, ListBuilder, Mapping, Sequence, Set, Str, Tag, Value};
use rustc_hash::FxHashMap;

use crate::{layout, unbox};

/// The values that compiled code would have, had it made these hosted ones itself. Aliasing is kept, and a NaN or an
/// instance of a library's type stays the object that it is.
///
/// `None` for a cycle, a deep nest, or a dict with keys that only Python can hash.
pub fn native_copies(values: &[Value]) -> Option<Vec<Value>> {
    let mut copier = Copier::default();
    values.iter().map(|value| copier.copy(value, 0)).collect()
}

#[derive(Default)]
struct Copier {
    copies: FxHashMap<usize, Value>,
}

impl Copier {
    fn copy(&mut self, value: &Value, depth: u32) -> Option<Value> {
        let Some(object) = value.stand_in() else { return Some(value.clone()) };
        if let Some(copy) = self.copies.get(&object.addr()) {
            return Some(copy.clone());
        }
        let copy = (depth <= DEPTH_LIMIT).then(|| self.make(value, depth + 1))??;
        self.copies.insert(object.addr(), copy.clone());
        Some(copy)
    }

    fn make(&mut self, value: &Value, depth: u32) -> Option<Value> {
        let tag = value.tag();
        Some(match tag {
            Tag::Int => value.as_int()?.into(),
            Tag::Big => Big::normalized(Big::of(value)?.number().clone()),
            Tag::Float if !value.as_float()?.is_nan() => value.as_float()?.into(),
            Tag::Str => Str::new(Str::of(value)?.bytes()).into(),
            Tag::Bytes => Bytes::new(Bytes::of(value)?.bytes()).into(),
            Tag::List | Tag::Tuple => {
                let items = Sequence::of(value)?.iter().map(|item| self.copy(&item, depth));
                items.collect::<Option<ListBuilder>>()?.finish_as(tag)
            }
            Tag::Dict | Tag::Counter | Tag::DefaultDict => {
                let original = Mapping::of(value)?;
                let copy = Mapping::new(tag, original.factory(), original.len());
                for (key, value) in original.iter() {
                    copy.insert(&self.copy(&key, depth)?, self.copy(&value, depth)?).ok()?;
                }
                copy.into()
            }
            Tag::Set | Tag::FrozenSet => {
                let set = value.object()?.cast();
                // SAFETY: the object is a set, and a counted value shows that this thread has the GIL.
                let (slots, finger) = unsafe { (layout::set_slots(set), layout::set_finger(set)) };
                let slots = slots.iter().map(|slot| {
                    // SAFETY: the set keeps its keys alive.
                    let key = if slot.is_live() { unsafe { unbox(slot.key, Hold::Counted) } } else { Value::ABSENT };
                    Some(Slot { hash: slot.hash, key: self.copy(&key, depth)? })
                });
                Set::new(tag, SetTable::from_slots(slots.collect::<Option<_>>()?).with_finger(finger)).into()
            }
            Tag::Deque => {
                let original = Deque::of(value)?;
                let items = original.items().iter().map(|item| self.copy(item, depth)).collect::<Option<_>>()?;
                Deque::new(items, original.limit()).into()
            }
            _ => value.clone(),
        })
    }
}
