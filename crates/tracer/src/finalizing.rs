//! Keeps a daemon thread from taking the process down when the interpreter exits.
//!
//! Before 3.14, CPython then ends such a thread with `pthread_exit` when it next wants the GIL. That unwinds its stack,
//! and unwinding through Rust or machine code aborts. So the thread is made to wait for the end of the process instead,
//! as it does in later versions.

use std::cell::Cell;
use std::ffi::c_void;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// For a thread that may come to run Python below Augury's frames.
#[inline]
pub fn guard_thread() {
    if cfg!(target_env = "gnu") && !IS_GUARDED.replace(true) {
        add_handler();
    }
}

#[cold]
fn add_handler() {
    /// Room for glibc's `_pthread_cleanup_buffer`.
    type Buffer = [usize; 4];
    thread_local! {
        static BUFFER: Cell<Buffer> = const { Cell::new([0; 4]) };
    }
    unsafe extern "C" {
        fn _pthread_cleanup_push(buffer: *mut Buffer, handler: extern "C" fn(*mut c_void), argument: *mut c_void);
    }
    // SAFETY: the buffer lasts as long as the thread. A loaded library's is not on the stack, so glibc takes its
    // frame for one that has been left, and runs the handler before it unwinds any.
    BUFFER.with(|buffer| unsafe { _pthread_cleanup_push(buffer.as_ptr(), wait_if_finalizing, std::ptr::null_mut()) });
}

extern "C" fn wait_if_finalizing(_: *mut c_void) {
    // SAFETY: it may be called at any time, from any thread.
    while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
        std::thread::sleep(std::time::Duration::MAX);
    }
}
