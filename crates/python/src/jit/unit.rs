//! Machine code that has been loaded, with all that it refers to.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use augury_codegen::Entry;
use augury_ir::unit::{Cause, ConstantId, ContextId, ExitId, Stored, Tables};
use augury_runtime::models;
use augury_runtime::number::libm;
use augury_tracer::profile::Context;
use augury_tracer::rebuild::References;
use cranelift_entity::PrimaryMap;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::assumptions::{Assumptions, Bindings};
use super::linking::{Linked, link};
use super::prange::Loops;
use super::report::Spot;
use super::run;

/// A unit that holds no address.
#[derive(Clone, Serialize, Deserialize)]
pub struct Image {
    pub object_code: Vec<u8>,
    pub symbols: BTreeSet<String>,
    pub tables: Tables,
    /// Whether it can run Python, or change what was there before the call.
    pub has_effects: bool,
    pub needs_gil: bool,
    pub is_recursive: bool,
    /// Whether it reads the items or the shape of an array in place.
    pub reads_arrays: bool,
    pub writes_arrays: bool,
    /// For each argument, whether the code reads it.
    pub uses_argument: Vec<bool>,
}

pub struct Unit {
    pub image: Image,
    pub code: Arc<MachineCode>,
    pub bindings: Bindings,
    pub contexts: PrimaryMap<ContextId, Rc<Context>>,
    /// How much news the profile had when this was compiled.
    pub news: u64,
    /// Its loops over `prange`, which it shares with the other units of its function.
    pub loops: OnceCell<Rc<Loops>>,
}

/// The part of a unit that threads without the GIL need.
pub struct MachineCode {
    pub entry: Entry,
    pub exits: PrimaryMap<ExitId, LoadedExit>,
    pub is_recursive: bool,
    _linked: Linked,
}

pub struct LoadedExit {
    pub words: Vec<Stored>,
    /// How often threads without the GIL have taken this exit since it was last looked at.
    pub count: AtomicU64,
}

impl Unit {
    pub fn load(
        py: Python<'_>,
        image: Image,
        objects: PrimaryMap<ConstantId, Py<PyAny>>,
        contexts: PrimaryMap<ContextId, Rc<Context>>,
        news: u64,
    ) -> PyResult<Unit> {
        if image.symbols.iter().any(|name| name.starts_with("model.")) {
            augury_objects::prepare_unicode(py);
            augury_objects::refresh(py);
        }
        let symbols = image.symbols.iter().map(|name| match address_of(name) {
            Some(address) => Ok((name.clone(), address)),
            None => Err(PyValueError::new_err(format!("the symbol {name} is unknown"))),
        });
        let name = || {
            let context = contexts.values().next().expect("a unit has a context").clone();
            let (file, function) = Spot { context, pc: 0 }.names(py);
            format!("{function}:{file}")
        };
        let linked = link(py, &image.object_code, symbols.collect::<PyResult<_>>()?, name)?;
        let exits = image
            .tables
            .exits
            .values()
            .map(|exit| LoadedExit { words: exit.words.clone(), count: AtomicU64::new(0) })
            .collect();
        // SAFETY: the code generator gives the entry this signature, and `linked` keeps it loaded.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(linked.address) };
        let code = Arc::new(MachineCode { entry, exits, is_recursive: image.is_recursive, _linked: linked });
        let bindings = Bindings::new(py, Assumptions::new(py, image.tables.constants.clone(), objects));
        Ok(Unit { image, code, bindings, contexts, news, loops: OnceCell::new() })
    }

    /// Tells the profile what the tracer cannot see for itself: which form of an operation was not enough.
    pub fn learn_from(&self, exit: ExitId, has_declined: bool) {
        let exit = &self.image.tables.exits[exit];
        let context = &self.contexts[exit.place.context];
        let flag = match exit.cause {
            Cause::Check => &context.site(exit.place.pc).is_slow,
            Cause::Entry => &context.site(exit.place.pc).has_declined,
            Cause::Model if has_declined => &context.site(exit.place.pc).has_declined,
            _ => return,
        };
        if !flag.replace(true) {
            context.profile.note_news();
        }
    }
}

impl References for Unit {
    fn constant<'py>(&self, py: Python<'py>, id: ConstantId) -> &Bound<'py, PyAny> {
        self.bindings.assumptions.object(py, id)
    }

    fn thrown<'py>(&self, exits: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        super::departures::thrown(self, exits)
    }

    fn context(&self, id: ContextId) -> &Rc<Context> {
        &self.contexts[id]
    }
}

fn address_of(symbol: &str) -> Option<usize> {
    match symbol.split_once('.') {
        Some(("model", index)) => Some(models::all().all().get(index.parse::<usize>().ok()?)?.entry as usize),
        Some(("libm", "pow")) => Some(libm::pow as *const () as usize),
        Some(("libm", "hypot")) => Some(libm::hypot as *const () as usize),
        Some(("libm", name)) => libm::INLINED.iter().find(|known| known.0 == name).map(|known| known.1 as usize),
        Some(("augury", name)) => run::hook(name),
        _ if symbol == "memcmp" => Some(libc::memcmp as *const () as usize),
        _ => augury_objects::symbol(symbol),
    }
}
