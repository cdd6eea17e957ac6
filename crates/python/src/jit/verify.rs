//! `configure(verify=True)`: a sample of what machine code has given is compared with what CPython gives.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use augury_objects::{Hold, to_python, unbox};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::Pinned;
pub use super::options::verifies;

/// Code for threads looks at no signals.
const LONGEST_CALL: Duration = Duration::from_millis(500);

/// True of zero, and of one number in 64. The multiplier keeps the sample from falling into step with the data.
pub fn is_sampled(number: u64) -> bool {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58 == 0
}

/// Raises unless `function`, which must have no effects on these arguments, gives `result` in CPython too.
pub fn compare<'py>(
    function: &Bound<'py, PyAny>,
    args: &[Bound<'py, PyAny>],
    kwargs: Option<&Bound<'py, PyDict>>,
    result: &Bound<'py, PyAny>,
) -> PyResult<()> {
    let py = function.py();
    py.import("augury._verify")?.call_method1("compare", (function, PyTuple::new(py, args)?, kwargs, result)).map(drop)
}

/// Does so for the code that threads run. Gives false if that cannot finish the call.
pub fn compare_pinned<'py>(code: &Pinned, function: &Bound<'py, PyAny>, args: &[Bound<'py, PyAny>]) -> PyResult<bool> {
    // SAFETY: the caller keeps the arguments alive, and no Python runs while the values are in use.
    let values: Vec<_> = args.iter().map(|arg| unsafe { unbox(arg.as_ptr(), Hold::Pinned) }).collect();
    let (is_cancelled, deadline) = (AtomicBool::new(false), Instant::now() + LONGEST_CALL);
    let Some(value) = code.runner_until(&is_cancelled, Some(deadline)).run(&values) else { return Ok(false) };
    let result = to_python(function.py(), &value)?;
    drop((value, values));
    compare(function, args, None, &result).map(|()| true)
}
