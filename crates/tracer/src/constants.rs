//! What [`Op::Constant`](augury_ir::generic::Op::Constant) names: the entries of `co_consts`, then the parts of the
//! slices among them, and far behind those the constants that the bytecode only implies.

use augury_bytecode::{FIRST_IMPLIED, Kind};
use augury_ir::generic::Display;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCode, PySlice, PyTuple};

use crate::{Slot, prelude};

/// All but the implied ones.
pub(crate) fn listed<'py>(code: &Bound<'py, PyAny>) -> PyResult<(Vec<Bound<'py, PyAny>>, Vec<Kind>)> {
    let (mut all, mut kinds) = (code.getattr("co_consts")?.extract::<Vec<Bound<'py, PyAny>>>()?, Vec::new());
    while let Some(constant) = all.get(kinds.len()).cloned() {
        let (first, is_slice) = (all.len() as u32, |it: &Bound<'_, PyAny>| it.is_exact_instance_of::<PySlice>());
        kinds.push(if is_slice(&constant) {
            all.extend([constant.getattr("start")?, constant.getattr("stop")?, constant.getattr("step")?]);
            Kind::Built(Display::Slice, first..all.len() as u32)
        } else if let Some(tuple) =
            constant.cast_exact::<PyTuple>().ok().filter(|it| it.as_slice().iter().any(is_slice))
        {
            all.extend(tuple);
            Kind::Built(Display::Tuple, first..all.len() as u32)
        } else if constant.is_exact_instance_of::<PyCode>() && constant.getattr("co_name")?.eq("<genexpr>")? {
            Kind::Expression
        } else {
            Kind::Plain
        });
    }
    Ok((all, kinds))
}

pub(crate) fn implied(py: Python<'_>, index: u32) -> Slot<'_> {
    static ALL: PyOnceLock<Vec<Py<PyAny>>> = PyOnceLock::new();
    let position = index.checked_sub(FIRST_IMPLIED)? as usize;
    let all = ALL.get_or_try_init(py, || prelude::get(py, "IMPLIED_CONSTANTS")?.extract()).ok()?;
    Some(all.get(position)?.bind(py).clone())
}

pub(crate) fn find<'py>(code: &Bound<'py, PyAny>, index: u32) -> Slot<'py> {
    let entry = || code.getattr("co_consts").ok()?.cast_into::<PyTuple>().ok()?.get_item(index as usize).ok();
    implied(code.py(), index).or_else(entry).or_else(|| listed(code).ok()?.0.into_iter().nth(index as usize))
}
