//! Sets.

use std::ptr;

use augury_runtime::containers::{SetShape, SetTable, Slot, probes};
use augury_runtime::{Outcome, Value};
use pyo3::ffi::{self, PyObject};

#[repr(C)]
struct Set {
    base: PyObject,
    filled: usize,
    len: usize,
    mask: usize,
    slots: *mut HostedSlot,
    hash: i64,
    finger: usize,
}

#[repr(C)]
pub struct HostedSlot {
    /// Null in an unused slot, and a placeholder in a vacated one.
    pub key: *mut PyObject,
    pub hash: i64,
}

impl HostedSlot {
    #[inline]
    pub fn is_live(&self) -> bool {
        !self.key.is_null() && self.hash != Slot::VACATED.hash
    }
}

#[inline]
pub unsafe fn set_shape(object: *mut PyObject) -> SetShape {
    // SAFETY: the object is a set.
    let set = unsafe { &*object.cast::<Set>() };
    SetShape { slots: set.mask + 1, filled: set.filled, len: set.len }
}

/// Where `pop` goes on.
pub unsafe fn set_finger(object: *mut PyObject) -> usize {
    // SAFETY: the object is a set.
    unsafe { (*object.cast::<Set>()).finger }
}

#[inline]
pub unsafe fn set_slots<'a>(object: *mut PyObject) -> &'a [HostedSlot] {
    // SAFETY: the object is a set, and has as many slots as its mask says.
    unsafe { std::slice::from_raw_parts((*object.cast::<Set>()).slots, set_shape(object).slots) }
}

/// Whether a key has the hash `hash` and satisfies `is_equal`.
#[inline]
pub unsafe fn set_contains(
    object: *mut PyObject,
    hash: i64,
    is_equal: impl Fn(*mut PyObject) -> Outcome<bool>,
) -> Outcome<bool> {
    // SAFETY: the object is a set.
    let slots = unsafe { set_slots(object) };
    for slot in probes(hash, slots.len()).map(|index| &slots[index]).take_while(|slot| !slot.key.is_null()) {
        if slot.hash == hash && is_equal(slot.key)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes a new, empty set a copy of `table`, slot for slot. `make` gives a new reference. This needs the GIL.
pub unsafe fn fill_set(
    object: *mut PyObject,
    table: &SetTable,
    mut make: impl FnMut(&Value) -> Option<*mut PyObject>,
) -> Option<()> {
    unsafe extern "C" {
        safe static _PySet_Dummy: *mut PyObject;
    }
    let set = object.cast::<Set>();
    let count = table.slots().len();
    // SAFETY: the set is empty, and frees a larger table with the allocator used here. Its counts are true at each step.
    unsafe {
        if count > (*set).mask + 1 {
            let Some(slots) = ptr::NonNull::new(ffi::PyMem_Calloc(count, size_of::<HostedSlot>())) else {
                ffi::PyErr_NoMemory();
                return None;
            };
            ((*set).slots, (*set).mask) = (slots.as_ptr().cast(), count - 1);
        }
        for (index, slot) in table.slots().iter().enumerate() {
            if slot.is_live() || slot.hash == Slot::VACATED.hash {
                let key = if slot.is_live() { make(&slot.key)? } else { _PySet_Dummy };
                (*set).slots.add(index).write(HostedSlot { key, hash: slot.hash });
                (*set).filled += 1;
                (*set).len += usize::from(slot.is_live());
            }
        }
        (*set).finger = table.finger();
    }
    Some(())
}
