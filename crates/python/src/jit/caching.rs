//! What is kept on disk between processes: object code, and the bytecode of the prelude.

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use augury_cache::{CAPACITY, Cache, Key};
use augury_tracer::prelude;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;

static CACHE: Mutex<Option<Cache>> = Mutex::new(None);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    prelude::set_compile(prelude_code);
    module.add_function(wrap_pyfunction!(set_cache, module)?)?;
    module.add_function(wrap_pyfunction!(survey_cache, module)?)
}

#[pyfunction]
fn set_cache(folder: Option<PathBuf>) {
    *CACHE.lock().expect("nothing panics with this lock") = folder.map(|folder| Cache { folder });
}

/// The files with their sizes, the most that they may take, and a folder that is not used, with the reason.
type Survey = (Vec<(PathBuf, u64)>, u64, Option<(PathBuf, String)>);

#[pyfunction]
fn survey_cache(folder: PathBuf) -> Survey {
    let cache = Cache { folder };
    let files = cache.entries().into_iter().map(|entry| (entry.path, entry.size)).collect();
    (files, CAPACITY, cache.objection().map(|(folder, error)| (folder, error.to_string())))
}

/// From LLVM, unless it has compiled this very text before. The text follows from the code, its callees and all that is
/// assumed, and names every address by a symbol. So an entry cannot be out of date.
pub fn object_code(py: Python<'_>, text: &str, is_thorough: bool) -> PyResult<Vec<u8>> {
    let compile = || py.import("augury._backend")?.call_method1("compile_unit", (text, is_thorough))?.extract();
    cached(|| key_of(py, text, is_thorough), compile)
}

pub fn key_of(py: Python<'_>, text: &str, is_thorough: bool) -> PyResult<Key> {
    Ok(Key::of(&[b"object code", toolchain(py)?, &[is_thorough.into()], text.as_bytes()]))
}

pub fn cache() -> Option<Cache> {
    CACHE.lock().expect("nothing panics with this lock").clone()
}

/// The bytecode of the prelude, for an executable to carry.
pub fn prelude_bytes(py: Python<'_>) -> PyResult<Vec<u8>> {
    py.import("marshal")?.call_method1("dumps", (prelude_code(py, prelude::SOURCES)?,))?.extract()
}

pub static CARRIED_PRELUDE: OnceLock<Vec<u8>> = OnceLock::new();

fn prelude_code<'py>(py: Python<'py>, sources: &[&str]) -> PyResult<Bound<'py, PyAny>> {
    let (sys, marshal) = (py.import("sys")?, py.import("marshal")?);
    if let Some(bytes) = CARRIED_PRELUDE.get() {
        return marshal.call_method1("loads", (PyBytes::new(py, bytes),));
    }
    let key = || {
        let optimization: i64 = sys.getattr("flags")?.getattr("optimize")?.extract()?;
        let interpreter = format!("{} {optimization}", Python::version_str());
        Ok(Key::of(&[b"prelude", interpreter.as_bytes(), sources.join("\0").as_bytes()]))
    };
    let bytes = cached(key, || marshal.call_method1("dumps", (prelude::compile(py, sources)?,))?.extract())?;
    marshal.call_method1("loads", (PyBytes::new(py, &bytes),))
}

fn cached(key: impl FnOnce() -> PyResult<Key>, make: impl FnOnce() -> PyResult<Vec<u8>>) -> PyResult<Vec<u8>> {
    let Some(cache) = cache() else { return make() };
    let key = key()?;
    if let Some(found) = cache.get(&key) {
        return Ok(found);
    }
    let made = make()?;
    let _failing_costs_only_time = cache.put(&key, &made);
    Ok(made)
}

/// All else that decides what LLVM makes of a text: the processor, llvmlite's version, and how it is driven.
fn toolchain(py: Python<'_>) -> PyResult<&'static [u8]> {
    static TOOLCHAIN: PyOnceLock<Vec<u8>> = PyOnceLock::new();
    if let Some(known) = TOOLCHAIN.get(py) {
        return Ok(known);
    }
    // Finders run Python, which may come back here. So they run before the lock is taken.
    let llvmlite = file_of(py, "llvmlite", "_version.py")?;
    let backend = beside(&py.import("augury")?.getattr("__file__")?, "_backend.py");
    Ok(TOOLCHAIN.get_or_init(py, || [augury_cache::processor(), llvmlite, backend].concat()))
}

/// Reads a file of a package without importing that. It is empty if there is none.
fn file_of(py: Python<'_>, package: &str, name: &str) -> PyResult<Vec<u8>> {
    for finder in py.import("sys")?.getattr("meta_path")?.try_iter()? {
        let Some(find) = finder?.getattr_opt("find_spec")? else { continue };
        let spec = find.call1((package, py.None()))?;
        if !spec.is_none() {
            return Ok(beside(&spec.getattr("origin")?, name));
        }
    }
    Ok(Vec::new())
}

fn beside(path: &Bound<'_, PyAny>, name: &str) -> Vec<u8> {
    path.extract::<PathBuf>().ok().and_then(|path| std::fs::read(path.with_file_name(name)).ok()).unwrap_or_default()
}
