//! A unit as bytes, and back in another process.
//!
//! The bytes hold the [`Image`], and for each constant a digest of what the code relies on. Loading finds each constant
//! anew from its origin, and refuses the unit if a digest differs.

use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use augury_abi::Tag;
use augury_ir::unit::{Constant, ConstantId, ContextId, ContextOrigin, Origin, Tables, Usage};
use augury_tracer::profile::Context;
use augury_tracer::{origins, prelude};
use cranelift_entity::PrimaryMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::speculation::Speculation;
use super::unit::{Image, Unit};

fn version(py: Python<'_>) -> String {
    format!("{} {} {}", env!("CARGO_PKG_VERSION"), py.version_info().minor, augury_runtime::models::all().all().len())
}

fn digest(object: &Bound<'_, PyAny>, usage: Usage) -> PyResult<u64> {
    let mut hasher = DefaultHasher::new();
    if !matches!(usage, Usage::Slot(_)) {
        hasher.write(prelude::get(object.py(), "digest")?.call1((object,))?.extract::<String>()?.as_bytes());
    }
    Ok(hasher.finish())
}

/// For each constant whose identity counts, the first one that is the same object.
fn firsts<'py>(tables: &Tables, object: impl Fn(ConstantId) -> Bound<'py, PyAny>) -> Vec<u32> {
    let mut firsts = FxHashMap::default();
    let first = |(id, constant): (ConstantId, &Constant)| match constant.usage {
        Usage::Identity | Usage::Value if augury_tracer::tag_of(Some(&object(id))) == Tag::Object => {
            *firsts.entry(object(id).as_ptr()).or_insert(id.as_u32())
        }
        _ => id.as_u32(),
    };
    tables.constants.iter().map(first).collect()
}

pub fn export(py: Python<'_>, unit: &Unit) -> PyResult<Vec<u8>> {
    let (tables, object) = (&unit.image.tables, |id| unit.bindings.assumptions.object(py, id).clone());
    let describe = |((id, constant), first): ((_, &Constant), _)| Ok((digest(&object(id), constant.usage)?, first));
    let digests = tables.constants.iter().zip(firsts(tables, object)).map(describe).collect::<PyResult<Vec<_>>>()?;
    postcard::to_stdvec(&(version(py), &unit.image, digests)).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// `seen` stands for the objects that only the tracer had named, in their order, and `entered` for the start's contexts.
pub fn import<'py>(
    py: Python<'py>,
    speculation: &Speculation,
    bytes: &[u8],
    seen: &[Bound<'py, PyAny>],
    entered: &[Rc<Context>],
) -> PyResult<Unit> {
    let misfit = |what: &str| PyValueError::new_err(format!("the unit does not fit: {what}"));
    let (made_by, image, expected): (String, Image, Vec<(u64, u32)>) =
        postcard::from_bytes(bytes).map_err(|_| misfit("it cannot be read"))?;
    if made_by != version(py) {
        return Err(misfit("another version has made it"));
    }
    let mut objects: PrimaryMap<ConstantId, Py<PyAny>> = PrimaryMap::new();
    let mut seen = seen.iter().cloned();
    for (constant, expected) in image.tables.constants.values().zip(&expected) {
        let object = match &constant.origin {
            Origin::Root => Some(speculation.function.bind(py).clone()),
            Origin::Seen(_) => seen.next(),
            origin => origins::resolve(py, origin, |id| objects[id].bind(py).clone()),
        };
        let object = object.ok_or_else(|| misfit(&format!("{:?} is missing", constant.origin)))?;
        let has_other_tag =
            matches!(constant.usage, Usage::Slot(tags) if !tags.has(augury_tracer::tag_of(Some(&object))));
        if has_other_tag || digest(&object, constant.usage)? != expected.0 {
            return Err(misfit(&format!("{:?} differs", constant.origin)));
        }
        objects.push(object.unbind());
    }
    let firsts = firsts(&image.tables, |id| objects[id].bind(py).clone());
    if !firsts.into_iter().eq(expected.iter().map(|expected| expected.1)) {
        return Err(misfit("other constants are one object"));
    }
    let mut contexts: PrimaryMap<ContextId, Rc<Context>> = PrimaryMap::new();
    for origin in image.tables.contexts.values() {
        let context = match *origin {
            ContextOrigin::Root => Some(speculation.context.clone()),
            ContextOrigin::Callee { caller, pc, code } => speculation
                .context
                .profile
                .code(objects[code].bind(py))
                .ok()
                .and_then(|code| contexts[caller].callee(pc, &code)),
            ContextOrigin::Seen(index) => entered.get(index as usize).cloned(),
        };
        contexts.push(context.ok_or_else(|| misfit("it calls a function that cannot be found"))?);
    }
    Unit::load(py, image, objects, contexts, speculation.context.profile.news())
}
