//! The hash table of a native set.
//!
//! A program sees a set's order whenever it loops over it, and that order follows from the hashes, the sequence of
//! probes, the moments of growth and the marks that removals leave. So this table is CPython's slot for slot, and
//! boxing copies it as it is. Any change here that is not invisible in `list(a_set)` is a wrong answer.

use super::nesting::dispose;
use crate::compare::same_or_equal;
use crate::text::scan::for_each_mark;
use crate::{Outcome, Tag, Value};

/// One place in a table.
#[derive(Clone)]
pub struct Slot {
    pub hash: i64,
    /// Absent in a slot that is unused or vacated.
    pub key: Value,
}

impl Slot {
    pub const UNUSED: Slot = Slot { hash: 0, key: Value::ABSENT };
    /// A search goes on past such a slot. No key has its hash.
    pub const VACATED: Slot = Slot { hash: -1, key: Value::ABSENT };

    #[inline]
    pub fn is_live(&self) -> bool {
        self.key.tag() != Tag::Absent
    }

    #[inline]
    fn is_unused(&self) -> bool {
        !self.is_live() && self.hash == 0
    }
}

/// The counts that decide when a table grows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SetShape {
    pub slots: usize,
    /// How many slots are live or vacated.
    pub filled: usize,
    pub len: usize,
}

/// The slots at which a key is looked for, without end: short runs of neighbours, between jumps that bring in the
/// upper bits of the hash.
#[inline]
pub fn probes(hash: i64, slots: usize) -> impl Iterator<Item = usize> {
    const NEIGHBOURS: usize = 9;
    let mask = slots - 1;
    let (mut start, mut offset, mut upper_bits) = (hash as usize & mask, 0, hash as usize);
    std::iter::from_fn(move || {
        let index = start + offset;
        if offset < NEIGHBOURS && start + NEIGHBOURS <= mask {
            offset += 1;
        } else {
            upper_bits >>= 5;
            (start, offset) = ((start * 5 + 1).wrapping_add(upper_bits) & mask, 0);
        }
        Some(index)
    })
}

/// Visits the slots that pass `test`, which is put to many at once, with no branch.
#[inline(always)]
fn for_each_where(slots: &mut [Slot], test: impl Fn(&Slot) -> bool, mut visit: impl FnMut(&mut Slot)) {
    for slots in slots.chunks_mut(64) {
        let marks = slots.iter().rfold(0_u64, |marks, slot| marks << 1 | u64::from(test(slot)));
        for_each_mark(marks, 0, |index| visit(&mut slots[index]));
    }
}

/// The slots of a table. Only the live ones are looked at when they are dropped.
#[derive(Clone)]
struct Slots(Vec<Slot>);

impl Slots {
    #[inline]
    fn unused(count: usize) -> Slots {
        Slots((0..count).map(|_| Slot::UNUSED).collect())
    }

    /// Gives the live slots to `take`, in order.
    #[inline(always)]
    fn drain(&mut self, mut take: impl FnMut(Slot)) {
        for_each_where(&mut self.0, Slot::is_live, |slot| take(std::mem::replace(slot, Slot::UNUSED)));
        // SAFETY: a vector can always be cut short, and what is left in it needs no drop.
        unsafe { self.0.set_len(0) };
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.drain(|slot| dispose(slot.key));
    }
}

/// The items of a set.
#[derive(Clone)]
pub struct SetTable {
    slots: Slots,
    filled: usize,
    len: usize,
    /// Where `pop` goes on.
    finger: usize,
}

impl Default for SetTable {
    #[inline]
    fn default() -> SetTable {
        SetTable { slots: Slots::unused(SetTable::MIN_SLOTS), filled: 0, len: 0, finger: 0 }
    }
}

impl SetTable {
    /// The size of the smallest table.
    pub const MIN_SLOTS: usize = 8;

    /// The table that has exactly these slots.
    pub fn from_slots(slots: Box<[Slot]>) -> SetTable {
        let filled = slots.iter().filter(|slot| !slot.is_unused()).count();
        let len = slots.iter().filter(|slot| slot.is_live()).count();
        SetTable { slots: Slots(slots.into()), filled, len, finger: 0 }
    }

    #[inline]
    pub fn slots(&self) -> &[Slot] {
        &self.slots.0
    }

    /// Which slots are live cannot be predicted, so that is found out for many at once, with no branch.
    #[inline]
    pub fn live_slots(&self) -> impl Iterator<Item = &Slot> {
        self.slots.0.chunks(64).flat_map(|slots| {
            let mut marks = slots.iter().rfold(0_u64, |marks, slot| marks << 1 | u64::from(slot.is_live()));
            std::iter::from_fn(move || {
                let slot = slots.get(marks.trailing_zeros() as usize)?;
                marks &= marks - 1;
                Some(slot)
            })
        })
    }

    #[inline]
    pub fn shape(&self) -> SetShape {
        SetShape { slots: self.slots.0.len(), filled: self.filled, len: self.len }
    }

    pub fn with_finger(self, finger: usize) -> SetTable {
        SetTable { finger, ..self }
    }

    pub fn finger(&self) -> usize {
        self.finger
    }

    /// The slot of `key`, or else the one that it would get.
    #[inline(always)]
    fn find(&self, key: &Value, hash: i64) -> Outcome<Result<usize, usize>> {
        let mut vacated = None;
        for index in probes(hash, self.slots.0.len()) {
            let slot = &self.slots.0[index];
            if slot.is_unused() {
                return Ok(Err(vacated.unwrap_or(index)));
            } else if !slot.is_live() {
                vacated = Some(index);
            } else if slot.hash == hash && same_or_equal(&slot.key, key)? {
                return Ok(Ok(index));
            }
        }
        unreachable!("the probes have no end")
    }

    #[inline]
    pub fn contains(&self, key: &Value, hash: i64) -> Outcome<bool> {
        Ok(self.find(key, hash)?.is_ok())
    }

    #[inline]
    pub fn add(&mut self, key: &Value, hash: i64) -> Outcome<()> {
        let Err(index) = self.find(key, hash)? else { return Ok(()) };
        let was_unused = self.slots.0[index].is_unused();
        self.slots.0[index] = Slot { hash, key: key.clone() };
        self.len += 1;
        self.filled += usize::from(was_unused);
        if was_unused && self.is_crowded(0) {
            self.resize(self.roomy_size());
        }
        Ok(())
    }

    /// Tells whether the key was there.
    #[inline]
    pub fn discard(&mut self, key: &Value, hash: i64) -> Outcome<bool> {
        Ok(self.find(key, hash)?.map(|index| self.take(index)).is_ok())
    }

    pub fn pop(&mut self) -> Option<Value> {
        if self.len == 0 {
            return None;
        }
        let mask = self.slots.0.len() - 1;
        let index = (self.finger..).map(|index| index & mask).find(|&index| self.slots.0[index].is_live())?;
        self.finger = index + 1;
        Some(self.take(index))
    }

    /// Takes the slots of `other`. Where `pop` goes on stays as it is. Gives the old table.
    pub fn replace_slots(&mut self, other: SetTable) -> SetTable {
        std::mem::replace(self, SetTable { finger: self.finger, ..other })
    }

    /// Adds the live slots of another set, each with its index there.
    pub fn merge(&mut self, other: SetShape, mut slots: impl Iterator<Item = (usize, Slot)>) -> Outcome<()> {
        if other.len == 0 {
            return Ok(());
        }
        self.reserve(other.len);
        if self.filled > 0 {
            return slots.try_for_each(|(_, slot)| self.add(&slot.key, slot.hash));
        }
        if self.slots.0.len() == other.slots && other.filled == other.len {
            slots.for_each(|(index, slot)| self.slots.0[index] = slot);
        } else {
            slots.for_each(|(_, slot)| self.place(slot));
        }
        (self.filled, self.len) = (other.len, other.len);
        Ok(())
    }

    /// As `merge`.
    pub fn merge_native(&mut self, other: &SetTable) -> Outcome<()> {
        let index_of =
            |slot: &Slot| (std::ptr::from_ref(slot).addr() - other.slots.0.as_ptr().addr()) / size_of::<Slot>();
        self.merge(other.shape(), other.live_slots().map(|slot| (index_of(slot), slot.clone())))
    }

    /// Grows once, ahead of the items of a set or a dict.
    pub fn reserve(&mut self, more: usize) {
        if self.is_crowded(more) {
            self.resize((self.len + more) * 2);
        }
    }

    /// Clears away the vacated slots, if they are more than a quarter.
    pub fn tidy(&mut self) {
        if self.filled - self.len > (self.slots.0.len() - 1) / 4 {
            self.resize(self.roomy_size());
        }
    }

    #[inline]
    fn is_crowded(&self, more: usize) -> bool {
        (self.filled + more) * 5 >= (self.slots.0.len() - 1) * 3
    }

    fn roomy_size(&self) -> usize {
        self.len * if self.len > 50_000 { 2 } else { 4 }
    }

    fn take(&mut self, index: usize) -> Value {
        self.len -= 1;
        std::mem::replace(&mut self.slots.0[index], Slot::VACATED).key
    }

    /// Moves to the smallest table that has more than `size` slots.
    #[inline(never)]
    fn resize(&mut self, size: usize) {
        let count = (size + 1).next_power_of_two().max(SetTable::MIN_SLOTS);
        if count == SetTable::MIN_SLOTS && self.slots.0.len() == SetTable::MIN_SLOTS && self.filled == self.len {
            return;
        }
        std::mem::replace(&mut self.slots, Slots::unused(count)).drain(|slot| self.place(slot));
        self.filled = self.len;
    }

    /// Puts a key that is known to be new in a table without vacated slots.
    #[inline(always)]
    fn place(&mut self, slot: Slot) {
        let free = probes(slot.hash, self.slots.0.len()).find(|&index| !self.slots.0[index].is_live());
        self.slots.0[free.expect("the probes have no end")] = slot;
    }
}
