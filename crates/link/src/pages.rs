//! Memory that is written first, and then becomes executable.

use std::io;

use crate::Error;

/// The size of a page on x86-64.
pub const PAGE: usize = 4096;

pub struct Pages {
    start: usize,
    size: usize,
}

impl Pages {
    /// Lets `fill` write `size` zeroed bytes where they will stay. The first `code_size`, which are whole pages, then
    /// turn from writable to executable.
    pub fn filled(
        size: usize,
        code_size: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Pages, Error> {
        assert!(code_size <= size);
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping replaces nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error().into());
        }
        let pages = Pages { start: start.expose_provenance(), size };
        // SAFETY: these bytes are mapped, and nothing else knows of them.
        fill(unsafe { std::slice::from_raw_parts_mut(start.cast(), size) })?;
        // SAFETY: they are within the mapping, and no longer borrowed.
        if unsafe { libc::mprotect(start, code_size, libc::PROT_READ | libc::PROT_EXEC) } != 0 {
            return Err(io::Error::last_os_error().into());
        }
        Ok(pages)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own. Whoever calls into it keeps the value alive.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.start), self.size) };
    }
}
