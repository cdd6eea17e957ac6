//! Names a function, a class or a code object by the way to it, so that another process can find its own.
//!
//! What is found need only be like the original: loading a unit checks that, and its guards compare identities.

use std::collections::VecDeque;

use augury_tracer::{Slot, binding, callee, operations, origins, prelude};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple, PyType};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// It starts at a tuple of the unit's own function and code, the prelude, and `sys.modules`.
pub type Route = Vec<Turn>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Turn {
    Name(String),
    Position(u32),
}

const LONGEST_ROUTE: usize = 10;
/// Larger containers are data.
const LARGEST_TABLE: usize = 256;

pub fn origin<'py>(function: &Bound<'py, PyAny>, code: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = function.py();
    let prelude = binding::globals(&prelude::get(py, "do_nothing")?);
    Ok((function, code, prelude, py.import("sys")?.getattr("modules")?).into_pyobject(py)?.into_any())
}

pub fn follow<'py>(origin: &Bound<'py, PyAny>, route: &Route) -> Slot<'py> {
    route.iter().try_fold(origin.clone(), |object, turn| match (turn, namespace(&object)) {
        (Turn::Name(name), Some(dict)) => dict.get_item(name).ok()?,
        _ => parts(&object).into_iter().find(|part| part.0 == *turn).map(|part| part.1),
    })
}

/// The routes to as many of the objects as can be found, by their addresses.
pub fn search(origin: &Bound<'_, PyAny>, wanted: &[Bound<'_, PyAny>]) -> FxHashMap<usize, Route> {
    let (mut missing, mut found): (FxHashSet<_>, _) =
        (wanted.iter().map(|it| it.as_ptr().addr()).collect(), FxHashMap::default());
    // A variable that holds a function now may hold another when the unit is loaded. So definitions come first.
    for takes_any in [false, true] {
        let (mut queue, mut seen) = (VecDeque::from([(origin.clone(), Route::new())]), FxHashMap::default());
        while let Some((object, route)) = queue.pop_front().filter(|_| !missing.is_empty()) {
            if missing.remove(&object.as_ptr().addr()) {
                found.insert(object.as_ptr().addr(), route.clone());
            }
            for (turn, part) in if route.len() < LONGEST_ROUTE { parts(&object) } else { Vec::new() } {
                let is_taken =
                    takes_any || route.is_empty() || namespace(&object).is_none() || is_definition(&turn, &part);
                if is_taken && seen.insert(part.as_ptr(), part.clone()).is_none() {
                    queue.push_back((part, [&route[..], &[turn]].concat()));
                }
            }
        }
    }
    found
}

const WRAPPERS: &[&str] = &["property", "staticmethod", "classmethod"];

fn is_definition(turn: &Turn, object: &Bound<'_, PyAny>) -> bool {
    let has_name = binding::is_function(object)
        || object.is_instance_of::<PyType>()
        || origins::namespace(object).is_some()
        || callee::has_type_named(object, &["builtin_function_or_method"]);
    let name = || object.getattr("__name__").and_then(|name| name.extract::<String>()).ok().map(Turn::Name);
    has_name && name().as_ref() == Some(turn) || callee::has_type_named(object, WRAPPERS)
}

fn namespace<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyDict>> {
    if let Ok(class) = object.cast::<PyType>() {
        // SAFETY: the class is alive, and keeps its dict, if it has one.
        let dict = unsafe { Bound::from_borrowed_ptr_or_opt(object.py(), (*class.as_type_ptr()).tp_dict) };
        return dict?.cast_into_exact().ok();
    }
    origins::namespace(object).or_else(|| object.cast_exact().ok().cloned())
}

/// What an object leads to, found without running any of the program's code.
fn parts<'py>(object: &Bound<'py, PyAny>) -> Vec<(Turn, Bound<'py, PyAny>)> {
    let numbered = |items: Vec<_>| (0..).map(Turn::Position).zip(items).take(LARGEST_TABLE).collect();
    let attributes = |names: &[&str]| {
        names.iter().filter_map(|&name| Some((Turn::Name(name.into()), object.getattr(name).ok()?))).collect()
    };
    if let Some(dict) = namespace(object) {
        let turn = |(index, (key, value)): (u32, (Bound<'py, PyAny>, _))| match key.cast_exact::<PyString>() {
            Ok(name) => Some((Turn::Name(name.to_str().ok()?.into()), value)),
            Err(_) => Some((Turn::Position(index), value)),
        };
        (0..).zip(dict.iter()).take(64 * LARGEST_TABLE).filter_map(turn).collect()
    } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
        numbered(tuple.iter().take(LARGEST_TABLE).collect())
    } else if let Ok(list) = object.cast_exact::<PyList>() {
        numbered(list.iter().take(LARGEST_TABLE).collect())
    } else if let Some(code) = binding::code(object) {
        [vec![(Turn::Name("__code__".into()), code)], attributes(&["__closure__", "__defaults__"])].concat()
    } else if callee::has_type_named(object, &["cell"]) {
        numbered(Vec::from_iter(operations::cell_contents(object)))
    // SAFETY: the object is alive.
    } else if unsafe { ffi::PyCode_Check(object.as_ptr()) } != 0 {
        attributes(&["co_consts"])
    } else if callee::has_type_named(object, &[WRAPPERS, &["method", "functools._lru_cache_wrapper"]].concat()) {
        attributes(&["fget", "fset", "__func__", "__wrapped__"])
    } else {
        Vec::new()
    }
}
