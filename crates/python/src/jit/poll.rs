//! What a loop's poll does while its thread has the GIL, or has let go of it for that loop.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use augury_abi::Container;
use augury_objects::species::outline;
use augury_tracer::Tracer;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

use super::run::Run;
use super::unit::Unit;

/// A loop keeps the GIL for this long, since taking it back from a busy thread costs 5 ms.
const PATIENCE: Duration = Duration::from_millis(1);
/// How long it then runs between two looks at signals.
const TIME_DETACHED: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Clock {
    last_offer: Cell<Option<Instant>>,
    /// When the thread last let go of the GIL, or else first polled.
    last_release: Cell<Option<Instant>>,
    last_tick: Cell<u64>,
}

/// A number that changes every few milliseconds, and takes a few nanoseconds to read.
///
/// A loop that calls models polls after every few calls, since each may take long. Most take next to no time, and
/// then a poll in the same tick as the one before does nothing.
fn tick() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: there is room for the time.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &raw mut now) };
    now.tv_nsec as u64
}

impl Clock {
    pub(super) fn has_passed(&self, deadline: Instant) -> bool {
        let tick = tick();
        let has_passed = self.last_tick.get() != tick && Instant::now() >= deadline;
        self.last_tick.set(if has_passed { u64::MAX } else { tick });
        has_passed
    }
}

impl Run<'_> {
    /// Gives whether the loop may go on.
    ///
    /// # Safety
    /// The arrays must be alive, and this run must have the GIL unless it has let go of it here.
    pub(super) unsafe fn poll(&self, unit: &Unit, arrays: &[*mut PyObject], may_detach: bool) -> PyResult<bool> {
        /// It is shared, so that a short call does not pay for a first poll of its own.
        static LAST_TICK: AtomicU64 = AtomicU64::new(0);
        let (is_detached, tick) = (self.with_machine(|machine| machine.detached != 0), tick());
        if !is_detached && !may_detach && LAST_TICK.load(Relaxed) == tick && !crate::allocator::is_short() {
            return Ok(true);
        }
        LAST_TICK.store(tick, Relaxed);
        let elapsed = self.clock.last_release.get().map(|then| then.elapsed());
        if is_detached && may_detach && elapsed < Some(TIME_DETACHED) {
            return Ok(true);
        }
        self.attach();
        // SAFETY: the GIL has just been taken, and the arrays are alive.
        let (py, outlines) =
            unsafe { (Python::assume_attached(), || arrays.iter().map(|&it| outline(it)).collect::<Vec<_>>()) };
        let slots = || if arrays.is_empty() { Vec::new() } else { unit.bindings.slots() };
        let (before, mut last_offer) = ((outlines(), slots()), self.clock.last_offer.get());
        // Compiled code allocates without collecting. A new container starts a collection if one is due.
        drop(pyo3::types::PySet::empty(py));
        Tracer::poll(py, &mut last_offer)?;
        self.clock.last_offer.set(last_offer);
        let holds = self.recheck(py, unit) && !crate::allocator::is_short() && before == (outlines(), slots());
        // Only NumPy refuses to resize an array that is in use.
        let are_fixed = before.0.iter().all(|it| it.as_ref().is_some_and(|it| it.0.container == Container::NumPy));
        let detaches = holds && may_detach && are_fixed && elapsed > Some(PATIENCE);
        if detaches || elapsed.is_none() {
            self.clock.last_release.set(Some(Instant::now()));
        }
        if detaches {
            // SAFETY: this thread has the GIL, and machine code takes it back before it touches an object.
            self.with_machine(|machine| machine.detached = unsafe { ffi::PyEval_SaveThread() }.expose_provenance());
        }
        Ok(holds)
    }

    /// Takes the GIL back, if a poll has let go of it.
    pub(super) fn attach(&self) {
        let state = self.with_machine(|machine| std::mem::take(&mut machine.detached));
        if state != 0 {
            // SAFETY: this is the thread's own state.
            unsafe { ffi::PyEval_RestoreThread(std::ptr::with_exposed_provenance_mut(state)) };
            self.note_python();
        }
    }
}
