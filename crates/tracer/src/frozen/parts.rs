//! All the objects that frozen values lead to, and which of them are sealed.

use std::cell::{Cell, RefCell};

use augury_abi::Tag;
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

use super::contents::{self, Contents};
use crate::{Slot, tag_of};

pub struct Parts {
    all: Vec<Part>,
    indices: FxHashMap<usize, u32>,
    /// It is replaced whenever a part thaws.
    token: RefCell<Py<PyAny>>,
    is_suspect: Cell<bool>,
    /// How many items audits may still look at. Each check that needs none adds to it.
    credit: Cell<i64>,
}

struct Part {
    object: Py<PyAny>,
    nature: Cell<Nature>,
    children: Vec<Option<u32>>,
    bytes: Vec<u8>,
    /// How many references the data has to it, with the one above.
    references: isize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// A number, a string, or anything else that is not looked into.
    Atom,
    /// A tuple or a frozenset that leads to nothing that is sealed.
    Immutable,
    Sealed,
    /// It is read from memory, for this reason.
    Thawed(&'static str),
}

/// A larger container is read from memory, and so is all beyond the total.
const MOST_ITEMS: usize = 1 << 16;
const MOST_PARTS: usize = 1 << 19;
/// About half a second of audits, and what a call in machine code is taken to save.
const MOST_CREDIT: i64 = 20_000_000;
const CREDIT_PER_CHECK: i64 = 20;

impl Parts {
    pub(super) fn of(py: Python<'_>, values: &[Bound<'_, PyAny>]) -> PyResult<Parts> {
        let mut parts = Parts::holding(py, values);
        let mut next = 0;
        while next < parts.all.len() {
            // Keeping such an object would put off its end, should the function drop it.
            if contents::has_finalizer(parts.all[next].object.bind(py)) {
                let parts = Parts::holding(py, values);
                let containers = parts.all.iter().filter(|part| contents::size(part.object.bind(py)).is_some());
                containers.for_each(|part| part.nature.set(Nature::Thawed("some of the data has a finalizer")));
                return Ok(parts);
            }
            parts.look_into(py, next)?;
            next += 1;
        }
        parts.seal_tuples();
        Ok(parts)
    }

    fn holding(py: Python<'_>, values: &[Bound<'_, PyAny>]) -> Parts {
        let mut parts = Parts {
            all: Vec::new(),
            indices: FxHashMap::default(),
            token: RefCell::new(PyList::empty(py).into_any().unbind()),
            is_suspect: Cell::new(true),
            credit: Cell::new(MOST_CREDIT),
        };
        for value in values {
            parts.add(value);
        }
        parts
    }

    fn add(&mut self, object: &Bound<'_, PyAny>) -> u32 {
        *self.indices.entry(object.as_ptr().addr()).or_insert_with(|| {
            let (object, nature) = (object.clone().unbind(), Cell::new(Nature::Atom));
            self.all.push(Part { object, nature, children: Vec::new(), bytes: Vec::new(), references: 1 });
            self.all.len() as u32 - 1
        })
    }

    fn look_into(&mut self, py: Python<'_>, index: usize) -> PyResult<()> {
        let object = self.all[index].object.bind(py).clone();
        let Some(size) = contents::size(&object) else { return Ok(()) };
        if size > MOST_ITEMS || self.all.len() > MOST_PARTS {
            self.all[index].nature.set(Nature::Thawed("it is too large to be compiled in"));
            return Ok(());
        }
        let Contents { objects, bytes, .. } = Contents::of(&object)?;
        let children: Vec<_> = objects.iter().map(|child| child.as_ref().map(|child| self.add(child))).collect();
        children.iter().flatten().for_each(|&child| self.all[child as usize].references += 1);
        let is_immutable = matches!(tag_of(Some(&object)), Tag::Tuple | Tag::FrozenSet);
        let part = &mut self.all[index];
        part.nature.set(if is_immutable { Nature::Immutable } else { Nature::Sealed });
        (part.children, part.bytes) = (children, bytes);
        Ok(())
    }

    /// Whoever has a tuple has what is in it.
    fn seal_tuples(&self) {
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            for part in self.all.iter().rev().filter(|part| part.nature.get() == Nature::Immutable) {
                if part.children.iter().flatten().any(|&child| self.nature(child) == Nature::Sealed) {
                    part.nature.set(Nature::Sealed);
                    is_changing = true;
                }
            }
        }
    }

    pub fn index_of(&self, object: &Bound<'_, PyAny>) -> Option<u32> {
        self.indices.get(&object.as_ptr().addr()).copied()
    }

    pub fn nature(&self, index: u32) -> Nature {
        self.all[index as usize].nature.get()
    }

    /// The items of a sequence or a set, or the keys and the values of a dict in turn.
    pub fn children(&self, index: u32) -> impl Iterator<Item = u32> {
        self.all[index as usize].children.iter().flatten().copied()
    }

    /// For the compiler, which changes nothing, and keeps nothing that is sealed.
    pub fn peek<'py>(&self, py: Python<'py>, index: u32) -> &Bound<'py, PyAny> {
        self.all[index as usize].object.bind(py)
    }

    pub fn hand_out<'py>(&self, py: Python<'py>, index: u32) -> Bound<'py, PyAny> {
        self.is_suspect.update(|is_suspect| is_suspect || self.nature(index) == Nature::Sealed);
        self.peek(py, index).clone()
    }

    /// Gives up the seal of a part, and of all that it leads to.
    pub fn thaw(&self, py: Python<'_>, index: u32, reason: &'static str) {
        let mut pending = vec![index];
        while let Some(index) = pending.pop() {
            if self.nature(index) == Nature::Sealed {
                self.all[index as usize].nature.set(Nature::Thawed(reason));
                pending.extend(self.children(index));
            }
        }
        self.token.replace(PyList::empty(py).into_any().unbind());
    }

    /// The token of what is sealed, unless some of that is in use elsewhere for now.
    pub fn seal<'py>(&self, py: Python<'py>) -> Slot<'py> {
        self.credit.update(|credit| MOST_CREDIT.min(credit + CREDIT_PER_CHECK));
        self.audit(py).is_empty().then(|| self.token.borrow().bind(py).clone())
    }

    /// Thaws what is in use elsewhere, so that there is a token.
    pub fn settle(&self, py: Python<'_>) {
        self.audit(py).into_iter().for_each(|index| self.thaw(py, index, "something else refers to it"));
        self.is_suspect.set(false);
    }

    /// Thaws what has changed, and gives what is in use elsewhere.
    fn audit(&self, py: Python<'_>) -> Vec<u32> {
        let mut shared = Vec::new();
        if !self.is_suspect.get() {
            return shared;
        }
        for (index, part) in (0..).zip(&self.all).filter(|(_, part)| part.nature.get() == Nature::Sealed) {
            self.credit.update(|credit| credit - 4 - (part.children.len() + part.bytes.len() / 64) as i64);
            let is_shared = contents::references_to(part.object.bind(py)) != part.references;
            match Contents::of(part.object.bind(py)).ok().filter(|contents| self.are_same(part, contents)) {
                None => self.thaw(py, index, "it has been changed"),
                Some(_) if self.credit.get() < 0 => self.thaw(py, index, "CPython has had to work on it too often"),
                Some(contents) => shared.extend((is_shared || contents.is_exposed).then_some(index)),
            }
        }
        self.credit.update(|credit| credit - self.all.len() as i64 / 8);
        shared.retain(|&index| self.nature(index) == Nature::Sealed);
        self.is_suspect.set(!shared.is_empty());
        shared
    }

    fn are_same(&self, part: &Part, contents: &Contents<'_>) -> bool {
        let before = part.children.iter().map(|child| child.map(|child| self.all[child as usize].object.as_ptr()));
        part.bytes == contents.bytes && before.eq(contents.objects.iter().map(|it| it.as_ref().map(Bound::as_ptr)))
    }

    pub(super) fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.all.iter().try_for_each(|part| visit.call(&part.object))
    }
}
