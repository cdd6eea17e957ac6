//! What the runtime asks of the interpreter that it runs in.

use std::ffi::c_void;
use std::sync::OnceLock;

/// A CPython object. The runtime knows only that it starts with its reference count.
pub type Object = *mut c_void;

/// The services of the running interpreter.
pub struct Host {
    /// The minor version of Python 3 whose behaviour the models follow.
    pub minor_version: u8,
    /// The interpreter's character database.
    pub unicode: crate::unicode::Database,
    /// Frees an object whose count has reached zero. This may run Python.
    pub destroy: unsafe fn(Object),
    /// Gives up one reference to an object. This may run Python.
    pub release: unsafe fn(Object),
}

static HOST: OnceLock<Host> = OnceLock::new();

/// Names the host, once, before any model runs.
pub fn install(host: Host) {
    HOST.get_or_init(|| host);
}

#[inline]
pub fn get() -> &'static Host {
    HOST.get().expect("the host is installed when the module is imported")
}

/// # Safety
/// The caller owns a reference to `object`, and holds the GIL.
#[cold]
pub unsafe fn release(object: Object) {
    // SAFETY: as the caller promises.
    unsafe { (get().release)(object) }
}
