//! The thread that asks for samples. Each is taken on the main thread, between two instructions.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use pyo3::ffi;
use pyo3::prelude::*;

struct State {
    thread: Option<JoinHandle<()>>,
    /// Whether a sample has been asked for, and not taken yet. A program that waits for something is not woken.
    is_due: bool,
}

static STATE: Mutex<State> = Mutex::new(State { thread: None, is_due: false });
static CHANGED: Condvar = Condvar::new();

/// Waiting for the GIL adds 5 ms to each pause.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

fn state() -> MutexGuard<'static, State> {
    STATE.lock().expect("nothing panics with this lock")
}

pub fn start() {
    let mut state = state();
    if state.thread.is_some() {
        return;
    }
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. The thread inherits the mask, so it takes none of the signals.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        state.thread = std::thread::Builder::new().name("augury-sampler".into()).spawn(ask_for_samples).ok();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
    }
}

pub fn stop(py: Python<'_>) {
    let thread = state().thread.take();
    CHANGED.notify_all();
    thread.map(|thread| py.detach(|| thread.join()));
}

fn ask_for_samples() {
    let (started, own) = (Instant::now(), std::thread::current().id());
    let is_wanted = |state: &State| state.thread.as_ref().is_some_and(|thread| thread.thread().id() == own);
    loop {
        let pause = (Duration::from_micros(500) + started.elapsed() / 100).min(LONGEST_PAUSE);
        let taken = CHANGED.wait_while(state(), |state| state.is_due && is_wanted(state)).expect("nothing panics");
        let (rested, _) = CHANGED.wait_timeout_while(taken, pause, |state| is_wanted(state)).expect("nothing panics");
        if !is_wanted(&rested) {
            return;
        }
        drop(rested);
        // Python 3.11 notices a pending call from another thread only when it next takes the GIL.
        Python::try_attach(|py| {
            super::current(py).inspect(|program| program.watch.glance(py, program));
            // SAFETY: the function has the right signature, and takes no argument.
            state().is_due = unsafe { ffi::Py_AddPendingCall(Some(sample), std::ptr::null_mut()) } == 0
        });
    }
}

extern "C" fn sample(_: *mut c_void) -> c_int {
    Python::try_attach(|py| super::current(py).map(|program| program.watch.sample(py, &program)));
    state().is_due = false;
    CHANGED.notify_all();
    0
}

/// The processor time of this thread.
pub fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes the time.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
