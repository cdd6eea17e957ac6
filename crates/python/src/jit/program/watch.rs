//! Finds what is hot, and waits for it to come round.
//!
//! CPython shows a frame's stack only to a trace function. That halves its speed, so one is set for a few thousand
//! lines at a time. The outermost hot loop may be entered at once, and each further one a little later.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use augury_objects::without_collecting;
use augury_tracer::{Slot, binding};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{Known, Mode, Program, clock, frames, may_compile, stubs};

#[derive(Default)]
pub struct Watch {
    /// When the latest sample was taken, and the processor time then.
    latest: Cell<Option<(Instant, Duration)>>,
    /// The code whose loops are waited for, outermost first. If there is none, any of the program's will do.
    wanted: RefCell<Vec<Rc<Known>>>,
    /// How many lines and calls have passed, and how many may. Zero while no trace function is set.
    events: Cell<(u64, u64)>,
    /// The thread that the trace function is for.
    watched: Cell<Option<ThreadId>>,
    /// The main thread, unless the process has forked since the latest sample.
    pub thread: Cell<Option<*mut ffi::PyThreadState>>,
    account: RefCell<Option<Account>>,
    /// The frames whose loops have been taken out.
    pub borrowed: RefCell<Vec<*mut ffi::PyFrameObject>>,
}

/// Code is left alone until it has run for this long.
const HOT: Duration = Duration::from_millis(15);
const EVENTS_PER_LOOP: u64 = 3000;
/// An executable watches this much after its start and after each loop, so that it enters the next one early.
const EVENTS_AHEAD: u64 = 50_000;
const DEEPEST_SAMPLE: usize = 48;

const IN_CPYTHON: usize = 0;
const IN_LIBRARY: usize = 1;
const IN_MACHINE_CODE: usize = 2;

/// Some code, and one of its times.
type Account = (Rc<Known>, usize);

/// A frame of the program's own code.
struct Sighting<'py> {
    frame: Bound<'py, PyAny>,
    known: Rc<Known>,
}

impl Watch {
    pub fn begin(&self, py: Python<'_>, program: &Program) {
        self.latest.set(Some((Instant::now(), clock::processor_time())));
        self.look_ahead(py, program);
    }

    fn look_ahead(&self, py: Python<'_>, program: &Program) {
        match program.mode {
            Mode::Run => {}
            Mode::Train(_) => self.wait_for(py, Vec::new(), u64::MAX),
            Mode::Built(_) => self.wait_for(py, Vec::new(), EVENTS_AHEAD),
        }
    }

    fn wait_for(&self, py: Python<'_>, wanted: Vec<Rc<Known>>, events: u64) {
        if may_compile(py) {
            self.watched.set(Some(std::thread::current().id()));
            self.wanted.replace(wanted);
            self.events.set((0, events));
            frames::set_trace(py, Some(trace));
        }
    }

    /// Sets the trace function as it should be, after another has been in its place.
    pub fn restore(&self, py: Python<'_>) {
        frames::set_trace(py, (self.events.get().1 > 0).then_some(trace));
    }

    pub fn is_on_this_thread(&self) -> bool {
        self.watched.get() == Some(std::thread::current().id())
    }

    pub fn stop(&self, py: Python<'_>) {
        // A debugger may have put its own function in the place of ours.
        if self.is_on_this_thread() && self.events.take().1 > 0 && crate::jit::options::may_compile(py) {
            frames::set_trace(py, None);
        }
    }

    pub fn sample(&self, py: Python<'_>, program: &Program) {
        let now = (Instant::now(), clock::processor_time());
        let before = self.latest.replace(Some(now)).unwrap_or(now);
        // SAFETY: this thread has the GIL. Its frame is borrowed, or null.
        let (thread, top) =
            unsafe { (ffi::PyThreadState_Get(), Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast())) };
        let (stack, account) = self.look_at(py, program, top);
        self.thread.set(Some(thread));
        if let Some((known, place)) = self.account.take().or(account) {
            known.times[place].update(|spent| spent + (now.0 - before.0));
        }
        let Some(stack) = stack else { return };
        for subject in program.subjects() {
            subject.collect(py, program);
            stubs::remove_if_idle(py, program, &subject);
        }
        program.settle(py);
        if !may_compile(py) {
            return;
        } else if self.events.get().1 > 0 {
            // A debugger may have come and gone.
            return self.restore(py);
        }
        let (mut wanted, may_venture) = (Vec::new(), program.may_venture());
        for Sighting { frame, known } in stack.iter().rev() {
            // One long call of a builtin is no heat.
            known.heat.update(|heat| heat + now.1.saturating_sub(before.1).min(HOT / 2));
            if known.heat.get() < HOT && matches!(program.mode, Mode::Run) {
                continue;
            }
            if may_venture {
                stubs::install(program, known, frame.as_ptr().cast(), py);
            }
            // SAFETY: it is a frame.
            let offset = unsafe { ffi::PyFrame_GetLasti(frame.as_ptr().cast()) } as u32;
            match known.misses.get() {
                _ if !frames::has_prospect(py, program, known, offset, may_venture) => {}
                (_, 0) => wanted.push(known.clone()),
                (misses, rest) => known.misses.set((misses, rest - 1)),
            }
        }
        if !wanted.is_empty() {
            let events = EVENTS_PER_LOOP * wanted.len() as u64;
            self.wait_for(py, wanted, events);
        }
    }

    /// Notes where the main thread was when it was stopped. The sample itself comes a few instructions later.
    pub fn glance(&self, py: Python<'_>, program: &Program) {
        let Some(thread) = self.thread.get() else { return };
        // SAFETY: the main thread lives as long as the program. A collection must not run its finalizers here.
        let top = || unsafe { Bound::from_owned_ptr_or_opt(py, ffi::PyThreadState_GetFrame(thread).cast()) };
        self.account.replace(without_collecting(py, || self.look_at(py, program, top())).1);
    }

    /// The frames of the program's own code that CPython is running, innermost first and one for each code object, or
    /// `None` if the compiler itself may be at work. And whose time this is.
    fn look_at<'py>(
        &self,
        py: Python<'py>,
        program: &Program,
        top: Slot<'py>,
    ) -> (Option<Vec<Sighting<'py>>>, Option<Account>) {
        // SAFETY: it is a frame, and its caller is a new reference or null.
        let caller = |frame: &Bound<'py, PyAny>| unsafe {
            Bound::from_owned_ptr_or_opt(py, ffi::PyFrame_GetBack(frame.as_ptr().cast()).cast())
        };
        let (mut stack, mut account, mut place) = (Vec::<Sighting>::new(), None, IN_CPYTHON);
        for frame in std::iter::successors(top, caller).take(DEEPEST_SAMPLE) {
            let code = frames::code_of(py, frame.as_ptr().cast());
            let behind_stub = binding::behind_stub(&code);
            let known = program.known(behind_stub.as_ref().unwrap_or(&code));
            if behind_stub.is_some() || self.borrowed.borrow().contains(&frame.as_ptr().cast()) {
                let is_compiled = place == IN_CPYTHON && known.subjects().iter().any(|subject| subject.has_units());
                account.get_or_insert((known, if is_compiled { IN_MACHINE_CODE } else { place }));
                return ((!stack.is_empty()).then_some(stack), account);
            } else if known.is_own {
                account.get_or_insert((known.clone(), place));
                if stack.iter().all(|inner| !Rc::ptr_eq(&inner.known, &known)) {
                    stack.push(Sighting { frame, known });
                }
            } else if !super::is_made_here(&code) && !frames::is_prelude(&code) {
                place = IN_LIBRARY;
            }
        }
        (Some(stack), account)
    }

    fn see(&self, py: Python<'_>, program: &Program, frame: *mut ffi::PyFrameObject, event: c_int) -> PyResult<()> {
        let (events, most) = self.events.get();
        self.events.set((events + 1, most));
        if events >= most {
            frames::set_trace(py, None);
            self.events.take();
            for known in self.wanted.take() {
                known.misses.update(|(misses, _)| (misses + 1, (1 << misses.min(8)) - 1));
            }
            return Ok(());
        }
        let known = program.known(&frames::code_of(py, frame));
        if !known.is_own {
            return Ok(());
        }
        let rank = self.wanted.borrow().iter().position(|wanted| Rc::ptr_eq(wanted, &known));
        let is_any_wanted = self.wanted.borrow().is_empty();
        let is_wanted = is_any_wanted || rank.is_some_and(|rank| rank as u64 * EVENTS_PER_LOOP <= events);
        if event == ffi::PyTrace_CALL && is_any_wanted {
            stubs::install(program, &known, frame, py);
        } else if event == ffi::PyTrace_LINE
            && is_wanted
            && !(is_any_wanted && is_first_time(&known, frame))
            // SAFETY: CPython has called the trace function for a line of this frame.
            && let Some(visit) = unsafe { frames::Visit::at_door(py, program, &known, frame) }
        {
            known.misses.take();
            frames::set_trace(py, None);
            self.events.take();
            self.borrowed.borrow_mut().push(frame);
            let outcome = visit.run(py, program);
            self.borrowed.borrow_mut().pop();
            self.look_ahead(py, program);
            return outcome;
        }
        Ok(())
    }
}

/// A training run leaves the first round of a loop to CPython, so that what it calls gets machine code of its own. That
/// serves an executable which finds itself in the middle of a long round.
fn is_first_time(known: &Known, frame: *mut ffi::PyFrameObject) -> bool {
    // SAFETY: the frame is alive.
    known.lines_seen.borrow_mut().insert(unsafe { ffi::PyFrame_GetLasti(frame) })
}

unsafe extern "C" fn trace(
    _: *mut ffi::PyObject,
    frame: *mut ffi::PyFrameObject,
    event: c_int,
    _: *mut ffi::PyObject,
) -> c_int {
    Python::attach(|py| {
        let seen = super::current(py).map_or(Ok(()), |program| program.watch.see(py, &program, frame, event));
        seen.map_err(|error| error.restore(py)).map_or(-1, |()| 0)
    })
}
