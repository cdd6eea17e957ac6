//! A unit as threads without the GIL run it: on globals that are pinned, so that it can read them and change nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use augury_abi::Tags;
use augury_ir::unit::{ConstantId, Usage};
use augury_objects::{Hold, Snapshot, unbox};
use augury_runtime::Value;
use augury_tracer::{Effects, tag_of};
use pyo3::prelude::*;

use super::assumptions::{Assumptions, Words, words};
use super::run::{Access, Run};
use super::speculation::recursion_limit;
use super::unit::{MachineCode, Unit};

const SMALL: usize = 2000;

pub struct Pinned {
    code: Arc<MachineCode>,
    assumptions: Arc<Assumptions>,
    table: Vec<Words>,
    /// What each origin that can change held when this was made.
    found: Vec<(ConstantId, Py<PyAny>)>,
    copies: Vec<Snapshot>,
    uses_argument: Vec<bool>,
    reads_arrays: bool,
    depth: i64,
    /// How many calls it has finished.
    pub successes: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// The caller keeps the GIL, and runs no Python, for as long as threads run.
    InPlace,
    Copied,
    /// The same, but a long container is refused.
    CopiedIfSmall,
}

/// Calls on one thread.
pub struct Runner<'a> {
    pinned: &'a Pinned,
    run: Run<'a>,
    successes: std::cell::Cell<u64>,
}

impl Pinned {
    /// `None` if an assumption has failed, or a global cannot be copied.
    pub fn new(py: Python<'_>, unit: &Unit, sharing: Sharing) -> Option<Pinned> {
        augury_objects::prepare_unicode(py);
        let assumptions = unit.bindings.assumptions.clone();
        let (mut table, mut found, mut copies) = (assumptions.table.clone(), Vec::new(), Vec::new());
        for (id, constant) in &assumptions.constants {
            let object = assumptions.current(py, id).filter(|object| assumptions.allows(id, object))?;
            if matches!(constant.usage, Usage::Slot(_)) {
                table[id.as_u32() as usize] = if sharing == Sharing::InPlace && Tags::HOLDERS.has(tag_of(Some(&object)))
                {
                    // SAFETY: the origin or `found` keeps the object alive.
                    words(&unsafe { unbox(object.as_ptr(), Hold::Pinned) })
                } else {
                    let is_container = Tags::MUTABLE.has(tag_of(Some(&object)));
                    if sharing == Sharing::CopiedIfSmall && is_container && object.len().is_ok_and(|it| it > SMALL) {
                        return None;
                    }
                    copies.push(Snapshot::take(py, &object)?);
                    words(copies[copies.len() - 1].value())
                };
            }
            found.extend(constant.origin.can_change().then(|| (id, object.unbind())));
        }
        let (code, uses_argument) = (unit.code.clone(), unit.image.uses_argument.clone());
        Some(Pinned {
            code,
            assumptions,
            table,
            found,
            copies,
            uses_argument,
            reads_arrays: unit.image.reads_arrays,
            depth: recursion_limit(py),
            successes: AtomicU64::new(0),
        })
    }

    pub fn uses_argument(&self, index: usize) -> bool {
        self.uses_argument[index]
    }

    pub fn runner<'a>(&'a self, is_cancelled: &'a AtomicBool) -> Runner<'a> {
        self.runner_until(is_cancelled, None)
    }

    pub fn runner_until<'a>(&'a self, is_cancelled: &'a AtomicBool, deadline: Option<Instant>) -> Runner<'a> {
        let run = Run::new(
            &self.code,
            Access::Pinned { is_cancelled, deadline, is_resumed: false },
            self.table.as_ptr().cast(),
            self.depth,
        );
        Runner { pinned: self, run, successes: Default::default() }
    }

    /// For calls that go on from where they leave machine code.
    pub fn resumable_run<'a>(&'a self, is_cancelled: &'a AtomicBool, deadline: Instant) -> Run<'a> {
        let access = Access::Pinned { is_cancelled, deadline: Some(deadline), is_resumed: true };
        Run::new(&self.code, access, self.table.as_ptr().cast(), self.depth)
    }

    /// Whether all that the code reads is still as it was, after a call in CPython that had these effects.
    pub fn survives(&self, py: Python<'_>, effects: &Effects) -> bool {
        let is_touched =
            |copy: &&Snapshot| effects.is_unknown || effects.written.iter().any(|&object| copy.holds(object));
        let is_bound_alike = |(id, object): &(ConstantId, Py<PyAny>)| {
            self.assumptions.current(py, *id).is_some_and(|current| current.is(object))
        };
        (!effects.is_unknown && !effects.has_assigned && effects.written.is_empty()
            || self.found.iter().all(is_bound_alike))
            && self.copies.iter().filter(is_touched).all(|copy| copy.is_current(py))
            && !(self.reads_arrays && effects.is_unknown)
    }

    /// Tells the profile of the exits that the threads have taken.
    pub fn teach(&self, unit: &Unit) {
        for (id, departures) in &self.code.exits {
            if departures.count.load(Relaxed) > 0 {
                unit.learn_from(id, false);
                departures.count.store(0, Relaxed);
            }
        }
    }
}

impl Runner<'_> {
    /// The result, which may borrow from the arguments and from the [`Pinned`]. `None` leaves the call to CPython.
    #[inline]
    pub fn run(&self, arguments: &[Value]) -> Option<Value> {
        assert_eq!(arguments.len(), self.pinned.uses_argument.len());
        // SAFETY: the unit starts at a call, and so takes any values, which it borrows.
        let result = unsafe { self.run.call(arguments) }?;
        self.successes.update(|count| count + 1);
        Some(result)
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        self.pinned.successes.fetch_add(self.successes.get(), Relaxed);
    }
}
