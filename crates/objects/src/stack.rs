//! From 3.14, CPython limits recursion in C by the address of the stack. So it has to hear of each new piece.

/// Runs `call` on a piece of stack that has just been entered, and has `room` bytes left. This needs the GIL.
#[cfg(Py_3_14)]
pub fn on_new_stack<T>(room: usize, call: impl FnOnce() -> T) -> T {
    /// Goes back to the bounds from before, also in a panic.
    struct Restore(Option<Bounds>);
    impl Drop for Restore {
        fn drop(&mut self) {
            replace_bounds(self.0);
        }
    }
    let top = (&raw const room).addr();
    let _restore = Restore(replace_bounds(Some((top - room, room))));
    call()
}

#[cfg(not(Py_3_14))]
pub fn on_new_stack<T>(_room: usize, call: impl FnOnce() -> T) -> T {
    call()
}

/// The lowest address, and the size.
#[cfg(Py_3_14)]
type Bounds = (usize, usize);

/// `None` stands for the thread's own stack.
#[cfg(Py_3_14)]
fn replace_bounds(bounds: Option<Bounds>) -> Option<Bounds> {
    use pyo3::ffi::{PyThreadState, PyThreadState_Get};
    type Set = unsafe extern "C" fn(*mut PyThreadState, usize, usize) -> std::ffi::c_int;
    type Reset = unsafe extern "C" fn(*mut PyThreadState);
    thread_local!(static CURRENT: std::cell::Cell<Option<Bounds>> = const { std::cell::Cell::new(None) });
    // SAFETY: the caller has the GIL, and the functions have these signatures. They are looked up because 3.14.0 lacks
    // them, and must still be able to load this module and run everything plain.
    unsafe {
        let find = |name: &std::ffi::CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let set: Option<Set> = std::mem::transmute(find(c"PyUnstable_ThreadState_SetStackProtection"));
        let reset: Option<Reset> = std::mem::transmute(find(c"PyUnstable_ThreadState_ResetStackProtection"));
        match (bounds, set.zip(reset)) {
            (Some((start, size)), Some((set, _))) => drop(set(PyThreadState_Get(), start, size)),
            (None, Some((_, reset))) => reset(PyThreadState_Get()),
            (_, None) => {}
        }
    }
    CURRENT.replace(bounds)
}
