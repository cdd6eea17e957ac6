//! The settings of the process, as `augury.configure` last gave them.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

static THREADS: AtomicUsize = AtomicUsize::new(1);
static ENABLED: AtomicBool = AtomicBool::new(true);
static VERIFY: AtomicBool = AtomicBool::new(false);
static HEAT: AtomicU64 = AtomicU64::new(0);

/// About four milliseconds of tracing.
const USUAL_HEAT: u64 = 100_000;

#[pyfunction]
pub fn set_options(threads: usize, enabled: bool, verify: bool) {
    THREADS.store(threads, Relaxed);
    ENABLED.store(enabled, Relaxed);
    VERIFY.store(verify, Relaxed);
}

pub fn threads() -> usize {
    THREADS.load(Relaxed)
}

pub fn verifies() -> bool {
    VERIFY.load(Relaxed)
}

/// Whether code may run outside CPython now. A debugger or a coverage tool has to see every line.
#[inline]
pub fn may_compile(py: Python<'_>) -> bool {
    ENABLED.load(Relaxed)
        && augury_objects::layouts_hold()
        && is_unwatched(py)
        && is_unmonitored(py, DEBUGGER_AND_COVERAGE)
}

#[inline]
fn is_unwatched(py: Python<'_>) -> bool {
    static GET_TRACE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let Ok(get) = GET_TRACE.import(py, "sys", "gettrace") else { return false };
    // Every call pays for this, so the builtin's C function is called directly.
    // SAFETY: the flags say that it takes no argument, and it gives a new reference or null.
    let trace = unsafe {
        let builtin = get.as_ptr().cast::<ffi::PyCFunctionObject>();
        if ffi::PyCFunction_CheckExact(get.as_ptr()) == 0 || (*(*builtin).m_ml).ml_flags != ffi::METH_NOARGS {
            return get.call0().is_ok_and(|trace| trace.is_none());
        }
        let function = (*(*builtin).m_ml).ml_meth.PyCFunction;
        Bound::from_owned_ptr_or_err(py, function((*builtin).m_self, std::ptr::null_mut()))
    };
    trace.is_ok_and(|trace| trace.is_none())
}

/// The places that `sys.monitoring` has for these kinds of tool.
const DEBUGGER_AND_COVERAGE: &[i32] = &[0, 1];
pub const PROFILER: &[i32] = &[2];

/// From 3.12, a tool may use `sys.monitoring` in place of a trace function.
#[inline]
pub fn is_unmonitored(py: Python<'_>, places: &[i32]) -> bool {
    static GET_TOOL: PyOnceLock<Option<Py<PyAny>>> = PyOnceLock::new();
    let find = || Some(py.import("sys").ok()?.getattr("monitoring").ok()?.getattr("get_tool").ok()?.unbind());
    let Some(get) = GET_TOOL.get_or_init(py, find) else { return true };
    // SAFETY: as in `is_unwatched`, with one argument.
    let tool = |place: i32| unsafe {
        let (builtin, place) = (get.as_ptr().cast::<ffi::PyCFunctionObject>(), pyo3::types::PyInt::new(py, place));
        if ffi::PyCFunction_CheckExact(get.as_ptr()) == 0 || (*(*builtin).m_ml).ml_flags != ffi::METH_O {
            return get.bind(py).call1((place,));
        }
        Bound::from_owned_ptr_or_err(py, ((*(*builtin).m_ml).ml_meth.PyCFunction)((*builtin).m_self, place.as_ptr()))
    };
    places.iter().all(|&place| tool(place).is_ok_and(|tool| tool.is_none()))
}

/// How many traced instructions make code hot.
pub fn heat() -> u64 {
    Some(HEAT.load(Relaxed)).filter(|&heat| heat > 0).unwrap_or(USUAL_HEAT)
}

/// Whether a test has chosen the heat. That then goes for eager code too.
pub fn is_heat_set() -> bool {
    HEAT.load(Relaxed) > 0
}

pub fn set_heat(heat: u64) {
    HEAT.store(heat, Relaxed);
}

/// Whether the IR is verified after each pass, and a fault of the compiler is an error instead of a warning.
pub fn is_compiler_strict() -> bool {
    static IS_STRICT: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("AUGURY_STRICT_COMPILER").is_some_and(|value| value == "1"));
    *IS_STRICT
}

pub fn passes(may_reassociate: bool) -> augury_optimize::Options {
    augury_optimize::Options { is_verifying: is_compiler_strict(), lanes: lanes(), may_reassociate }
}

/// How many doubles this processor's widest vectors hold. Tests and benchmarks name another number in `AUGURY_LANES`.
pub fn lanes() -> u8 {
    let named = std::env::var("AUGURY_LANES").ok().and_then(|text| text.parse().ok());
    #[cfg(target_arch = "x86_64")]
    let own = [(is_x86_feature_detected!("avx512f"), 8), (is_x86_feature_detected!("avx"), 4)];
    #[cfg(not(target_arch = "x86_64"))]
    let own = [(false, 0)];
    let lanes = named.filter(|lanes| [1, 2, 4, 8].contains(lanes)).or(own.iter().find(|it| it.0).map(|it| it.1));
    lanes.unwrap_or(2).min(MOST_LANES.load(Relaxed))
}

/// It is lowered for code that has to run on other processors.
pub static MOST_LANES: AtomicU8 = AtomicU8::new(u8::MAX);
