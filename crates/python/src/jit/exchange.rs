//! A unit as bytes, and back in another process.
//!
//! The bytes hold the [`Image`], and for each constant a digest of what the code relies on. Loading finds each constant
//! anew from its origin, and refuses the unit if a digest differs.

use std::rc::Rc;

use augury_ir::unit::{ConstantId, ContextId, ContextOrigin, Origin, Usage};
use augury_tracer::profile::Context;
use augury_tracer::{origins, prelude};
use cranelift_entity::PrimaryMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::speculation::Speculation;
use super::unit::{Image, Unit};

fn version(py: Python<'_>) -> String {
    format!("{} {} {}", env!("CARGO_PKG_VERSION"), py.version_info().minor, augury_runtime::models::all().all().len())
}

fn digest(object: &Bound<'_, PyAny>, usage: Usage) -> PyResult<String> {
    if matches!(usage, Usage::Slot(_)) {
        Ok(String::new())
    } else {
        prelude::get(object.py(), "digest")?.call1((object,))?.extract()
    }
}

pub fn export(py: Python<'_>, unit: &Unit) -> PyResult<Vec<u8>> {
    let assumptions = &unit.bindings.assumptions;
    let digests = assumptions
        .constants
        .iter()
        .map(|(id, constant)| digest(assumptions.object(py, id), constant.usage))
        .collect::<PyResult<Vec<_>>>()?;
    postcard::to_stdvec(&(version(py), &unit.image, digests)).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn import(py: Python<'_>, speculation: &Speculation, bytes: &[u8]) -> PyResult<Unit> {
    let misfit = |what: &str| PyValueError::new_err(format!("the unit does not fit: {what}"));
    let (made_by, image, digests): (String, Image, Vec<String>) =
        postcard::from_bytes(bytes).map_err(|_| misfit("it cannot be read"))?;
    if made_by != version(py) {
        return Err(misfit("another version has made it"));
    }
    let mut objects: PrimaryMap<ConstantId, Py<PyAny>> = PrimaryMap::new();
    for (constant, expected) in image.tables.constants.values().zip(digests) {
        let object = match &constant.origin {
            Origin::Root => Some(speculation.function.bind(py).clone()),
            origin => origins::resolve(py, origin, |id| objects[id].bind(py).clone()),
        };
        let object = object.ok_or_else(|| misfit(&format!("{:?} is missing", constant.origin)))?;
        let has_other_tag =
            matches!(constant.usage, Usage::Slot(tags) if !tags.has(augury_tracer::tag_of(Some(&object))));
        if has_other_tag || digest(&object, constant.usage)? != expected {
            return Err(misfit(&format!("{:?} differs", constant.origin)));
        }
        objects.push(object.unbind());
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
            ContextOrigin::Seen(_) => None,
        };
        contexts.push(context.ok_or_else(|| misfit("it calls a function that cannot be found"))?);
    }
    Unit::load(py, image, objects, contexts, speculation.context.profile.news())
}
