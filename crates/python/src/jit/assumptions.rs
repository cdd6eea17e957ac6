//! A unit's constants: the table that machine code reads, and the check that their origins still hold them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use augury_abi::{Tag, Tags};
use augury_ir::unit::{Constant, ConstantId, Origin, Usage};
use augury_objects::instances::class_version;
use augury_objects::{Hold, Snapshot, dict_version, globals, unbox};
use augury_runtime::Value;
use augury_specialize::{Source, source_of};
use augury_tracer::{Slot, binding, classes, origins, tag_of};
use cranelift_entity::PrimaryMap;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyModule, PyString};
use pyo3::{PyTraverseError, PyVisit, ffi};

/// A value in a table, which owns nothing.
pub type Words = [u64; 3];

pub fn words(value: &Value) -> Words {
    [value.head(), value.bits(), value.owner() as u64]
}

/// The address at which the version of a dict can be read from now on.
fn address(dict: &Bound<'_, PyDict>) -> usize {
    augury_objects::keep_version(dict);
    dict.as_ptr() as usize
}

/// What a unit was compiled for. It never changes, and any thread may hold it.
pub struct Assumptions {
    pub constants: PrimaryMap<ConstantId, Constant>,
    /// None stands for the object of a slot that can change, whose end must not wait for the unit's.
    objects: PrimaryMap<ConstantId, Py<PyAny>>,
    /// The table, with its slots empty.
    pub table: Vec<Words>,
    _copies: Vec<Snapshot>,
    /// The constants that can change and are found in dicts, and those dicts. The constants keep them alive.
    in_dicts: Vec<(ConstantId, Py<PyString>, Vec<usize>)>,
    dicts: Vec<usize>,
    /// The same for classes.
    in_classes: Vec<(ConstantId, Vec<ConstantId>)>,
    /// Modules that must not be given another class, each with one of the constants that are found in it.
    modules: Vec<(ConstantId, ConstantId)>,
    elsewhere: Vec<ConstantId>,
}

impl Assumptions {
    pub fn new(
        py: Python<'_>,
        constants: PrimaryMap<ConstantId, Constant>,
        mut objects: PrimaryMap<ConstantId, Py<PyAny>>,
    ) -> Assumptions {
        let (mut table, mut copies, mut in_dicts, mut elsewhere) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut in_classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut modules = BTreeMap::new();
        for (id, Constant { origin, usage }) in &constants {
            let object = objects[id].bind(py);
            if let Origin::ModuleAttribute(owner, _) | Origin::Variable(owner, _) = origin
                && origins::namespace(objects[*owner].bind(py)).is_some()
            {
                modules.insert(*owner, id);
            }
            table.push(match usage {
                Usage::Value if tag_of(Some(object)) == Tag::Object => {
                    // SAFETY: the object is kept for as long as the table.

                    words(&unsafe { unbox(object.as_ptr(), Hold::Pinned) })
                }
                Usage::Value => {
                    copies.push(Snapshot::take(py, object).expect("it was copied when it was compiled in"));
                    words(copies[copies.len() - 1].value())
                }
                _ => Words::default(),
            });
            let addresses = |dicts: &[Bound<'_, PyDict>]| dicts.iter().map(address).collect::<Vec<_>>();
            match origin {
                Origin::Global(function, name) => {
                    let namespaces =
                        binding::namespaces(objects[*function].bind(py)).expect("a home has plain namespaces");
                    in_dicts.push((id, PyString::intern(py, name).unbind(), addresses(&namespaces)));
                }
                Origin::Variable(_, name) => {
                    in_dicts.push((
                        id,
                        PyString::intern(py, name).unbind(),
                        vec![address(object.cast().expect("a variable is in a dict"))],
                    ));
                }
                Origin::ModuleAttribute(module, name) => {
                    let namespace = origins::namespace(objects[*module].bind(py)).expect("it is a plain module");
                    in_dicts.push((id, PyString::intern(py, name).unbind(), addresses(&[namespace])));
                }
                _ => match origin.class() {
                    Some(class) => in_classes.entry(class).or_default().push(id),
                    None => elsewhere.extend(origin.can_change().then_some(id)),
                },
            }
            if matches!(usage, Usage::Slot(_)) && origin.can_change() {
                objects[id] = py.None();
            }
        }
        let mut dicts: Vec<_> = in_dicts.iter().flat_map(|entry| entry.2.clone()).collect();
        dicts.sort_unstable();
        dicts.dedup();
        let (in_classes, modules) = (in_classes.into_iter().collect(), modules.into_iter().collect());
        Assumptions { constants, objects, table, _copies: copies, in_dicts, dicts, in_classes, modules, elsewhere }
    }

    pub fn object<'py>(&self, py: Python<'py>, id: ConstantId) -> &Bound<'py, PyAny> {
        self.objects[id].bind(py)
    }

    /// What the origin of a constant holds now.
    pub fn current<'py>(&self, py: Python<'py>, id: ConstantId) -> Slot<'py> {
        let origin = &self.constants[id].origin;
        if origin.can_change() {
            origins::resolve(py, origin, |id| self.object(py, id).clone())
        } else {
            Some(self.object(py, id).clone())
        }
    }

    /// Whether the code is still right with `found` in the place of a constant.
    pub fn allows(&self, id: ConstantId, found: &Bound<'_, PyAny>) -> bool {
        match self.constants[id].usage {
            // A class hands a member out as it is, unless that is a descriptor.
            Usage::Slot(_) if self.constants[id].origin.class().is_some() && classes::is_descriptor(found) => false,
            Usage::Slot(tags) => tags.has(tag_of(Some(found))),
            _ => found.is(&self.objects[id]),
        }
    }

    /// The globals that hold other data than was compiled for.
    pub fn changed_data(&self, py: Python<'_>) -> impl Iterator<Item = Source> {
        let is_other_data = move |id| {
            self.current(py, id).is_some_and(|found| tag_of(Some(&found)) != Tag::Object && !self.allows(id, &found))
        };
        let changed = self.in_dicts.iter().map(|entry| entry.0).filter(move |&id| is_other_data(id));
        changed.filter_map(move |id| source_of(&self.constants[id].origin, |id| self.object(py, id).clone()))
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.objects.values().try_for_each(|object| visit.call(object))
    }
}

/// The address of the table whose dicts were checked last, if they passed.
static LATEST: AtomicUsize = AtomicUsize::new(0);

/// The table for calls that hold the GIL. Its slots are valid from a check until Python next runs.
pub struct Bindings {
    pub assumptions: Arc<Assumptions>,
    table: Vec<Cell<Words>>,
    /// The values of the slots, but for those whose end could be noticed: their origins keep them alive.
    owned: RefCell<Vec<Value>>,
    /// The version of each dict at the latest check that passed.
    versions: Vec<Cell<u64>>,
    class_versions: Vec<Cell<u64>>,
}

impl Bindings {
    pub fn new(py: Python<'_>, assumptions: Assumptions) -> Bindings {
        let bindings = Bindings {
            table: assumptions.table.iter().copied().map(Cell::new).collect(),
            owned: RefCell::new(vec![Value::NONE; assumptions.table.len()]),
            versions: vec![Cell::new(u64::MAX); assumptions.dicts.len()],
            class_versions: vec![Cell::new(0); assumptions.in_classes.len()],
            assumptions: Arc::new(assumptions),
        };
        for (id, _) in bindings.assumptions.constants.iter().filter(|(_, constant)| !constant.origin.can_change()) {
            bindings
                .accept(id, Some(bindings.assumptions.object(py, id).clone()))
                .expect("it is the object that was compiled for");
        }
        bindings
    }

    pub fn table(&self) -> *const u64 {
        self.table.as_ptr().cast()
    }

    /// The address of each object that the table has now.
    pub fn slots(&self) -> Vec<u64> {
        let is_object = |words: &Words| words[0] as u8 == Tag::Object as u8;
        self.table.iter().map(Cell::get).filter(is_object).map(|words| words[2]).collect()
    }

    /// Checks every assumption and fills every slot, or gives a constant that has changed.
    #[inline]
    pub fn check(&self, py: Python<'_>) -> Result<(), ConstantId> {
        let assumptions = &*self.assumptions;
        // SAFETY: the constants keep the dicts alive.
        let version = |&dict: &usize| unsafe { dict_version(dict as *mut ffi::PyObject) };
        // If no other unit has run since the latest check, what compiled code has assigned is nothing that this one assumes.
        let is_latest = LATEST.load(Relaxed) == self.table.as_ptr().addr();
        LATEST.store(0, Relaxed);
        let telling = if is_latest { globals::CPYTHONS_VERSION } else { u64::MAX };
        if assumptions
            .dicts
            .iter()
            .zip(&self.versions)
            .any(|(dict, known)| (version(dict) ^ known.get()) & telling != 0)
        {
            for (id, name, dicts) in &assumptions.in_dicts {
                if matches!(assumptions.constants[*id].origin, Origin::Variable(..)) {
                    // SAFETY: as above.
                    let dict =
                        unsafe { Bound::from_borrowed_ptr(py, dicts[0] as *mut ffi::PyObject).cast_into_unchecked() };
                    self.table[id.as_u32() as usize].set(globals::variable(&dict, name.bind(py)));
                    continue;
                }
                // SAFETY: as above. The result is borrowed, or null.
                let find = |&dict: &usize| unsafe {
                    Bound::from_borrowed_ptr_or_opt(py, ffi::PyDict_GetItem(dict as *mut ffi::PyObject, name.as_ptr()))
                };
                self.accept(*id, dicts.iter().find_map(find).filter(globals::is_loaded))?;
            }
            self.versions.iter().zip(&assumptions.dicts).for_each(|(known, dict)| known.set(version(dict)));
        }
        LATEST.store(self.table.as_ptr().addr(), Relaxed);
        for ((class, ids), known) in assumptions.in_classes.iter().zip(&self.class_versions) {
            // SAFETY: the constants keep the class alive.
            let version = || unsafe { class_version(assumptions.objects[*class].as_ptr().cast()) };
            if known.get() == 0 || known.get() != version() {
                ids.iter().try_for_each(|&id| self.accept(id, assumptions.current(py, id)))?;
                known.set(version());
            }
        }
        for &(module, id) in &assumptions.modules {
            assumptions.object(py, module).is_exact_instance_of::<PyModule>().then_some(()).ok_or(id)?;
        }
        assumptions.elsewhere.iter().try_for_each(|&id| match assumptions.constants[id] {
            // Every call checks the code of each function.
            Constant { origin: Origin::Code(function), usage: Usage::Identity } => {
                let (function, known) = (assumptions.object(py, function), &assumptions.objects[id]);
                let is_known = |code: Bound<'_, PyAny>| {
                    code.is(known) || binding::behind_stub(&code).is_some_and(|it| it.is(known))
                };
                binding::installed_code(function).is_some_and(is_known).then_some(()).ok_or(id)
            }
            _ => self.accept(id, assumptions.current(py, id)),
        })
    }

    fn accept(&self, id: ConstantId, found: Slot<'_>) -> Result<(), ConstantId> {
        let found = found.filter(|found| self.assumptions.allows(id, found)).ok_or(id)?;
        if matches!(self.assumptions.constants[id].usage, Usage::Slot(_)) {
            // SAFETY: the object is alive, and this thread has the GIL.
            let (value, index) = (unsafe { unbox(found.as_ptr(), Hold::Counted) }, id.as_u32() as usize);
            self.table[index].set(words(&value));
            if !Tags::HOLDERS.has(value.tag()) {
                self.owned.borrow_mut()[index] = value;
            }
        }
        Ok(())
    }
}
