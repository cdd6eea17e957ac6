//! Names for compiled code in Linux's `perf`, which reads them from a file of a fixed name.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use augury_link::Library;
use pyo3::prelude::*;

static IS_WANTED: AtomicBool = AtomicBool::new(false);

#[pyfunction]
pub fn set_perf(is_wanted: bool) {
    IS_WANTED.store(is_wanted, Relaxed);
}

pub fn is_wanted() -> bool {
    IS_WANTED.load(Relaxed)
}

/// Keeps the code for good, since the file cannot say that an address has gone to other code.
pub fn announce(library: &Arc<Library>, name: &str) {
    std::mem::forget(library.clone());
    let name = name.replace(char::is_control, " ");
    let lines = library.functions().iter().map(|it| format!("{:x} {:x} augury::{name}\n", it.address, it.size));
    let _a_profile_can_do_without = append(&lines.collect::<String>());
}

fn append(text: &str) -> io::Result<()> {
    // Anybody can have put something there.
    let (path, flags) = (format!("/tmp/perf-{}.map", std::process::id()), libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    let facts = file.metadata()?;
    // SAFETY: it has no preconditions.
    let is_own = facts.is_file() && facts.nlink() == 1 && facts.uid() == unsafe { libc::geteuid() };
    if is_own { file.write_all(text.as_bytes()) } else { Ok(()) }
}
