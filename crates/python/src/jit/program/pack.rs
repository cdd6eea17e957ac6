//! The units that an executable carries: made at the end of a training run, and loaded when their code is reached.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use augury_ir::generic::Pc;
use augury_ir::shape::Shape;
use augury_ir::unit::Origin;
use augury_tracer::capture::{Given, Start};
use augury_tracer::interruptions;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::Program;
use super::routes::{self, Route};
use super::subject::Subject;
use crate::jit::compile::Setback;
use crate::jit::unit::Unit;
use crate::jit::{caching, exchange, options};

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    needs_avx2: bool,
    prelude: &'a [u8],
    /// Each with the name of its subject.
    units: Vec<(u64, &'a [u8])>,
}

pub struct Pack(Vec<(u64, Rc<[u8]>)>);

#[derive(Serialize, Deserialize)]
struct Packed<'a> {
    shape: Shape,
    leaves: Vec<Given>,
    is_mid_call: bool,
    /// For each context of the start, the calls that lead to it.
    contexts: Vec<Vec<(Pc, Route)>>,
    homes: Vec<Route>,
    /// The constants that only the tracer has named.
    seen: Vec<Route>,
    unit: &'a [u8],
}

/// Code that has run fewer instructions in training is not worth the start of the tracer.
const LEAST_WEIGHT: u64 = 500;
const MOST_SUBJECTS: usize = 64;
/// What a unit relies on may not be defined yet when its code is first reached.
const MOST_ATTEMPTS: u32 = 1 << 10;

/// Whether this processor has all of x86-64-v3.
fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return options::lanes() >= 4
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("movbe");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// LLVM's name for a family of processors that this one is in, and to which the compiler keeps from now on.
pub fn choose_processor() -> &'static str {
    let (name, lanes) = if has_avx2() { ("x86-64-v3", 4) } else { ("x86-64", 2) };
    options::MOST_LANES.store(lanes, Relaxed);
    name
}

fn name_of(code: &Bound<'_, PyAny>, offset: u32) -> PyResult<u64> {
    let mut hasher = DefaultHasher::new();
    for part in ["co_filename", "co_qualname", "co_firstlineno", "co_code"] {
        code.getattr(part)?.repr()?.to_string_lossy().hash(&mut hasher);
    }
    offset.hash(&mut hasher);
    Ok(hasher.finish())
}

impl Pack {
    /// `None` if there is nothing in it that this processor can run.
    pub fn read(bytes: &[u8]) -> Option<Pack> {
        let Contents { needs_avx2, prelude, units } = postcard::from_bytes(bytes).ok()?;
        caching::CARRIED_PRELUDE.get_or_init(|| prelude.to_vec());
        let can_run = !units.is_empty() && (!needs_avx2 || has_avx2());
        can_run.then(|| Pack(units.into_iter().map(|(name, bytes)| (name, bytes.into())).collect()))
    }

    pub fn has(&self, code: &Bound<'_, PyAny>, offset: u32) -> bool {
        !self.units(code, offset).is_empty()
    }

    pub fn units(&self, code: &Bound<'_, PyAny>, offset: u32) -> Vec<Rc<[u8]>> {
        let name = name_of(code, offset).ok();
        self.0.iter().filter(|unit| Some(unit.0) == name).map(|unit| unit.1.clone()).collect()
    }
}

/// Compiles each start that the run has seen, with all that is known by now. Also gives the number of subjects.
pub fn write(py: Python<'_>, program: &Program) -> PyResult<(Vec<u8>, usize)> {
    let weight = |subject: &Rc<Subject>| subject.speculation.context.weight();
    let mut subjects = program.subjects();
    subjects.retain(|it| !it.is_refused() && weight(it) >= LEAST_WEIGHT && (it.has_units() || it.outweighs_stub()));
    subjects.sort_by_key(|subject| std::cmp::Reverse(weight(subject)));
    let (mut units, mut count) = (Vec::new(), 0);
    for subject in subjects.iter().take(MOST_SUBJECTS) {
        let mut starts = subject.starts.take();
        starts.extend(subject.border().is_none().then(|| subject.speculation.start_of_call(py)));
        for (start, _) in subject.units.take() {
            starts.extend((!starts.iter().any(|known| known.covers(&start))).then_some(start));
        }
        for start in starts {
            if let Err(Setback::Raised(error)) = subject.order(py, program, start) {
                return Err(error);
            }
        }
        let (name, before) = (name_of(subject.speculation.context.code.object.bind(py), subject.offset)?, units.len());
        for (start, unit) in subject.units.take() {
            units.extend(export(py, subject, &start, &unit)?.map(|bytes| (name, bytes)));
        }
        count += usize::from(units.len() > before);
    }
    let units = units.iter().map(|(name, bytes)| (*name, &bytes[..])).collect();
    Ok((to_bytes(&Contents { needs_avx2: has_avx2(), prelude: &caching::prelude_bytes(py)?, units })?, count))
}

fn to_bytes(value: &impl Serialize) -> PyResult<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn origin<'py>(py: Python<'py>, subject: &Subject) -> PyResult<Bound<'py, PyAny>> {
    routes::origin(subject.speculation.function.bind(py), subject.speculation.context.code.object.bind(py))
}

/// `None` if the unit relies on an object that no module leads to, such as a class that a function has made.
fn export(py: Python<'_>, subject: &Subject, start: &Start, unit: &Unit) -> PyResult<Option<Vec<u8>>> {
    let assumptions = &unit.bindings.assumptions;
    let is_seen = |&id: &_| matches!(assumptions.constants[id].origin, Origin::Seen(_));
    let seen: Vec<_> =
        assumptions.constants.keys().filter(is_seen).map(|id| assumptions.object(py, id).clone()).collect();
    let lineages: Vec<_> = start.contexts.iter().map(|context| context.lineage()).collect();
    let others = lineages.iter().flatten().map(|(_, code)| &code.object).chain(&start.homes);
    let wanted: Vec<_> = others.map(|object| object.bind(py).clone()).chain(seen.iter().cloned()).collect();
    let found = routes::search(&origin(py, subject)?, &wanted);
    if wanted.iter().any(|object| !found.contains_key(&object.as_ptr().addr())) {
        return Ok(None);
    }
    let route = |object: *mut pyo3::ffi::PyObject| found[&object.addr()].clone();
    let calls = |lineage: &Vec<(Pc, Rc<augury_tracer::code::Code>)>| {
        lineage.iter().map(|(pc, code)| (*pc, route(code.object.as_ptr()))).collect()
    };
    let packed = Packed {
        shape: start.shape.clone(),
        leaves: start.leaves.clone(),
        is_mid_call: start.is_mid_call,
        contexts: lineages.iter().map(calls).collect(),
        homes: start.homes.iter().map(|home| route(home.as_ptr())).collect(),
        seen: seen.iter().map(|object| route(object.as_ptr())).collect(),
        unit: &exchange::export(py, unit)?,
    };
    to_bytes(&packed).map(Some)
}

/// Loads a unit of the subject's whose start fits, and tells whether there was one.
#[inline]
pub fn load(py: Python<'_>, subject: &Subject, fits: &dyn Fn(&Start) -> bool) -> bool {
    let mut waiting = subject.packed.take();
    let attempt = |(bytes, attempts): &mut (Rc<[u8]>, u32)| {
        let packed: Packed = postcard::from_bytes(bytes).ok()?;
        let origin = interruptions::postponed(py, || origin(py, subject)).ok()?;
        let start = start_of(subject, &packed, &origin).filter(|start| fits(start))?;
        *attempts += 1;
        attempts.is_power_of_two().then_some(())?;
        let seen: Vec<_> = packed.seen.iter().map(|route| routes::follow(&origin, route)).collect::<Option<_>>()?;
        let import = || exchange::import(py, &subject.speculation, packed.unit, &seen, &start.contexts);
        let unit = interruptions::postponed(py, import).ok()?;
        *attempts = MOST_ATTEMPTS;
        subject.units.borrow_mut().push((start, Rc::new(unit)));
        Some(())
    };
    let is_loaded = waiting.iter_mut().any(|entry| attempt(entry).is_some());
    subject.packed.borrow_mut().extend(waiting.into_iter().filter(|entry| entry.1 < MOST_ATTEMPTS));
    is_loaded
}

fn start_of(subject: &Subject, packed: &Packed, origin: &Bound<'_, PyAny>) -> Option<Start> {
    let root = &subject.speculation.context;
    let context = |calls: &Vec<(Pc, Route)>| {
        calls.iter().try_fold(root.clone(), |caller, (pc, route)| {
            let code = root.profile.code(&routes::follow(origin, route)?).ok()?;
            ((*pc as usize) < caller.code.graph.instructions.len()).then(|| caller.callee(*pc, &code))?
        })
    };
    let home = |route| routes::follow(origin, route).filter(augury_tracer::binding::is_function).map(Bound::unbind);
    Some(Start {
        shape: packed.shape.clone(),
        contexts: packed.contexts.iter().map(context).collect::<Option<_>>()?,
        homes: packed.homes.iter().map(home).collect::<Option<_>>()?,
        leaves: packed.leaves.clone(),
        is_mid_call: packed.is_mid_call,
    })
}
