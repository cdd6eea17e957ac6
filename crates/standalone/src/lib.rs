//! The runtime as a part of a program that has no Python.
//!
//! An exported function that calls models holds a [`Manifest`], which has all that the runtime would otherwise ask the
//! interpreter for. `export` writes it with this crate, and the same crate, built as an object file, reads it before the
//! function's first call.

mod host;
mod unicode;
mod values;

use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use augury_runtime::{Value, models};
pub use host::install as install_host;
use serde::{Deserialize, Serialize};
pub use unicode::Unicode;
pub use values::{Freezer, Frozen};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    minor_version: u8,
    /// Of the list of models, since the code names them by their places in it.
    checksum: u32,
    models: Vec<u32>,
    constants: Frozen,
    unicode: Option<Unicode>,
}

impl Manifest {
    /// For the interpreter that is the host now.
    pub fn write(models: Vec<u32>, constants: Frozen, unicode: Option<Unicode>) -> Vec<u8> {
        let minor_version = augury_runtime::host::get().minor_version;
        let manifest = Manifest { minor_version, checksum: checksum(), models, constants, unicode };
        postcard::to_stdvec(&manifest).expect("a manifest is plain data")
    }
}

fn checksum() -> u32 {
    let signatures: String = models::all().all().iter().map(|model| model.signature).collect();
    crc32fast::hash(signatures.as_bytes())
}

/// Fills in a module's constants, and its table: the addresses of two hooks, and then of the models. Gives false if the
/// module was written by another version of Augury, or of Python, than one before it.
///
/// # Safety
/// All must belong to one module, which the code generator has written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn augury_start_runtime(
    is_ready: &AtomicBool,
    manifest: *const u8,
    size: usize,
    constants: *mut Value,
    table: *mut *const (),
) -> bool {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    if is_ready.load(Ordering::Acquire) {
        return true;
    }
    // SAFETY: as the caller promises.
    let Ok(manifest) = postcard::from_bytes::<Manifest>(unsafe { std::slice::from_raw_parts(manifest, size) }) else {
        return false;
    };
    install_host(manifest.minor_version);
    if augury_runtime::host::get().minor_version != manifest.minor_version || checksum() != manifest.checksum {
        return false;
    }
    manifest.unicode.into_iter().for_each(Unicode::install);
    let Some(thawed) = manifest.constants.thaw() else { return false };
    let entries = manifest.models.iter().map(|&index| models::all().all()[index as usize].entry as *const ());
    // SAFETY: the module has room for all of these, and no thread reads them before the flag is set.
    unsafe {
        thawed.into_iter().for_each(|(index, value)| constants.add(index as usize).write(value));
        let hooks = [Value::destroy as *const (), identity as *const ()];
        hooks.into_iter().chain(entries).enumerate().for_each(|(index, address)| table.add(index).write(address));
    }
    is_ready.store(true, Ordering::Release);
    true
}

/// An allocation that tells one NaN from another.
extern "C" fn identity() -> *mut augury_runtime::heap::Header {
    ManuallyDrop::new(Value::from(f64::NAN)).owner()
}
