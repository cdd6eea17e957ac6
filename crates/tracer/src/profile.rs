//! What the tracer has seen, for each instruction in each calling context.
//!
//! A profile is only a hint: whatever compiled code takes from it, it guards.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use augury_abi::{Failure, Species, Tag, Tags};
use augury_ir::generic::{Instruction, Op, Pc};
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::FxHashMap;

use crate::callee;
use crate::classes::{self, Class};
use crate::code::{Code, Refusal};
use crate::frozen::Frozen;

/// Calls deeper than this are left to CPython.
const DEEPEST_CONTEXT: usize = 20;
/// So is a call that has had this many different callees.
const MOST_CALLEES: usize = 8;
/// An operand that has had more classes counts as any object.
const MOST_CLASSES: usize = 8;
/// An operand that has had more species counts as any object.
const MOST_SPECIES: usize = 4;

/// What all contexts of one compiled function share.
#[derive(Default)]
pub struct Profile {
    /// Grows whenever something new is seen, so that it tells whether compiling again could help.
    news: Cell<u64>,
    codes: RefCell<FxHashMap<usize, Translation>>,
    /// The callables with frozen data that have been called, which are not kept alive.
    frozen: RefCell<Vec<Py<PyWeakrefReference>>>,
}

/// A code object, and what became of it.
type Translation = (Py<PyAny>, Result<Rc<Code>, Refusal>);

/// One function, as it is reached by one chain of calls. A recursive call comes back to the context that it is inside.
pub struct Context {
    pub code: Rc<Code>,
    pub profile: Rc<Profile>,
    pub is_recursive: Cell<bool>,
    caller: Weak<Context>,
    sites: Box<[Site]>,
}

/// What was seen at one instruction.
#[derive(Default)]
pub struct Site {
    pub count: Cell<u64>,
    /// At the start of a loop, these are all the registers.
    pub operands: Box<[Cell<Tags>]>,
    /// For each operand that was an object with no tag of its own, its position and its species.
    species: RefCell<Vec<(usize, Option<Species>)>>,
    /// The same for classes, which are not kept alive.
    classes: RefCell<Vec<(usize, Option<Py<PyWeakrefReference>>)>>,
    pub result: Cell<Tags>,
    /// Most likely the usual one.
    pub first_result: Cell<Option<Tag>>,
    /// How often a branch went the way of `yes`.
    pub taken: Cell<u64>,
    /// How many arguments a `*` or a `**` gave first.
    pub length: Cell<Option<usize>>,
    pub raised: Cell<u64>,
    /// The exceptions that were raised here, as far as models can name them.
    pub exceptions: RefCell<Vec<Failure>>,
    /// Whether the inline form of the operation has failed.
    pub is_slow: Cell<bool>,
    /// Whether its model has left some values to CPython.
    pub has_declined: Cell<bool>,
    /// Whether it has read an object that machine code cannot borrow.
    pub needs_any_reader: Cell<bool>,
    pub called: RefCell<Called>,
    /// The contexts of the functions that were entered from here.
    callees: RefCell<Vec<Rc<Context>>>,
    pub(crate) stand_in: OnceCell<Py<PyAny>>,
}

/// What a call has called.
#[derive(Default)]
pub struct Called {
    /// Each with whether it came as the function of a bound method.
    pub known: Vec<(Py<PyAny>, bool)>,
    pub has_others: bool,
}

impl Site {
    /// The classes that an operand has had. `None` stands for any other object.
    pub fn classes<'py>(&self, py: Python<'py>, operand: usize) -> Vec<Option<Class<'py>>> {
        let seen = self.classes.borrow();
        let class = |class: &Option<Py<PyWeakrefReference>>| class.as_ref()?.bind(py).upgrade()?.cast_into().ok();
        seen.iter().filter(|seen| seen.0 == operand).map(|seen| class(&seen.1)).collect()
    }

    /// The species that an operand has had. `None` stands for any other object.
    pub fn species(&self, operand: usize) -> Vec<Option<Species>> {
        self.species.borrow().iter().filter(|seen| seen.0 == operand).map(|seen| seen.1).collect()
    }
}

impl Profile {
    pub fn news(&self) -> u64 {
        self.news.get()
    }

    pub fn note_news(&self) {
        self.news.set(self.news.get() + 1);
    }

    pub fn frozen<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, Frozen>> {
        self.frozen.borrow().iter().filter_map(|weak| weak.bind(py).upgrade()?.cast_into().ok()).collect()
    }

    pub(crate) fn note_frozen(&self, frozen: &Bound<'_, Frozen>) {
        let known = self.frozen(frozen.py());
        if known.len() < MOST_CALLEES && !known.iter().any(|known| known.is(frozen)) {
            let weak = known.iter().chain([frozen]).filter_map(|it| PyWeakrefReference::new(it).ok());
            self.frozen.replace(weak.map(Bound::unbind).collect());
        }
    }

    pub fn code(&self, object: &Bound<'_, PyAny>) -> Result<Rc<Code>, Refusal> {
        let key = object.as_ptr() as usize;
        if let Some((_, known)) = self.codes.borrow().get(&key) {
            return known.clone().and_then(|code| code.late_refusal().map_or(Ok(code), Err));
        }
        // A failure such as a RecursionError says nothing of the code, so it is not remembered.
        let translated = Code::translate(object).map_err(|error| Refusal::from(error.to_string()))?.map(Rc::new);
        self.codes.borrow_mut().entry(key).or_insert((object.clone().unbind(), translated)).1.clone()
    }
}

impl Context {
    pub fn root(profile: Rc<Profile>, code: Rc<Code>) -> Rc<Context> {
        Context::new(profile, code, Weak::new())
    }

    fn new(profile: Rc<Profile>, code: Rc<Code>, caller: Weak<Context>) -> Rc<Context> {
        let site = |count| Site { operands: vec![Cell::default(); count].into(), ..Site::default() };
        let watched = |instruction: &Instruction| match instruction.op {
            Op::Poll { .. } => usize::from(instruction.result),
            _ => instruction.args.len(),
        };
        let sites = code.graph.instructions.iter().map(watched).map(site).collect();
        Rc::new(Context { code, profile, is_recursive: Cell::new(false), caller, sites })
    }

    #[inline]
    pub fn site(&self, pc: Pc) -> &Site {
        &self.sites[pc as usize]
    }

    /// The context in which `code` runs when it is called at `pc`.
    pub fn callee(self: &Rc<Self>, pc: Pc, code: &Rc<Code>) -> Option<Rc<Context>> {
        let mut callees = self.site(pc).callees.borrow_mut();
        if let Some(known) = callees.iter().find(|callee| Rc::ptr_eq(&callee.code, code)) {
            return Some(known.clone());
        }
        let callers = || std::iter::successors(Some(self.clone()), |context| context.caller.upgrade());
        if let Some(outer) = callers().find(|outer| Rc::ptr_eq(&outer.code, code) && !code.is_twin) {
            outer.is_recursive.set(true);
            let is_new_level = Rc::ptr_eq(&outer, self) && code.graph.is_adopted(pc);
            return (!code.graph.is_generator || is_new_level).then_some(outer);
        }
        if callers().count() >= DEEPEST_CONTEXT || callees.len() >= MOST_CALLEES {
            return None;
        }
        callees.push(Context::new(self.profile.clone(), code.clone(), Rc::downgrade(self)));
        callees.last().cloned()
    }

    /// The calls that lead here from the root: where each is in its caller, and the code that it calls.
    pub fn lineage(&self) -> Vec<(Pc, Rc<Code>)> {
        let Some(caller) = self.caller.upgrade() else { return Vec::new() };
        let calls_this = |site: &Site| site.callees.borrow().iter().any(|callee| std::ptr::eq(&**callee, self));
        let pc = caller.sites.iter().position(calls_this).expect("a context is one of its caller's callees");
        [caller.lineage(), vec![(pc as Pc, self.code.clone())]].concat()
    }

    /// How many instructions were traced here and in all that was called from here.
    pub fn weight(&self) -> u64 {
        let of_callees = |site: &Site| site.callees.borrow().iter().map(|callee| callee.weight()).sum::<u64>();
        self.sites.iter().map(|site| site.count.get() + of_callees(site)).sum()
    }

    /// Shows the garbage collector the functions that are remembered.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        for site in &self.sites {
            site.called
                .try_borrow()
                .iter()
                .flat_map(|called| &called.known)
                .try_for_each(|known| visit.call(&known.0))?;
            visit.call(site.stand_in.get())?;
            site.callees
                .try_borrow()
                .iter()
                .flat_map(|callees| callees.iter())
                .try_for_each(|callee| callee.traverse(visit))?;
        }
        Ok(())
    }

    /// Adds `tags` to what `seen` holds.
    #[inline]
    pub fn widen(&self, seen: &Cell<Tags>, tags: Tags) {
        if !tags.is_within(seen.get()) {
            seen.set(seen.get() | tags);
            self.profile.note_news();
        }
    }

    pub(crate) fn note_species(&self, site: &Site, operand: usize, object: &Bound<'_, PyAny>) {
        let (species, mut seen) = (augury_objects::species::species_of(object), site.species.borrow_mut());
        if seen.contains(&(operand, species)) {
            return;
        }
        let has_room = seen.iter().filter(|seen| seen.0 == operand).count() < MOST_SPECIES;
        if has_room || !seen.contains(&(operand, None)) {
            seen.push((operand, species.filter(|_| has_room)));
            self.profile.note_news();
        }
    }

    pub(crate) fn note_class(&self, site: &Site, operand: usize, object: &Bound<'_, PyAny>) {
        let class = classes::class_of(object);
        let is_known = |(position, known): &(usize, Option<Py<PyWeakrefReference>>)| {
            let known = known.as_ref().map(|weak| weak.bind(object.py()).upgrade().map(|class| class.as_ptr()));
            *position == operand && known == class.as_ref().map(|class| Some(class.as_ptr()))
        };
        if site.classes.borrow().iter().any(is_known) {
            return;
        }
        let seen = site.classes(object.py(), operand);
        let has = |class: Option<&Class>| {
            seen.iter().any(|seen| seen.as_ref().map(Bound::as_ptr) == class.map(Bound::as_ptr))
        };
        let kept = class.as_ref().filter(|_| seen.len() < MOST_CLASSES);
        if !has(class.as_ref()) && !has(kept) {
            let weak = kept.and_then(|class| PyWeakrefReference::new(class).ok());
            site.classes.borrow_mut().push((operand, weak.map(Bound::unbind)));
            self.profile.note_news();
        }
    }

    pub(crate) fn note_callee(&self, site: &Site, callee: &Bound<'_, PyAny>) {
        let function = callee::unbind(callee).map(|[function, _]| function);
        let (target, is_bound) = (function.as_ref().unwrap_or(callee), function.is_some());
        let called = site.called.borrow();
        if called.has_others || called.known.iter().any(|known| known.0.is(target) && known.1 == is_bound) {
            return;
        }
        let has_room = called.known.len() < MOST_CALLEES;
        drop(called);
        // A method lives as long as its class, with whatever it holds.
        let is_harmless = if is_bound {
            matches!(callee::describe(callee), callee::Callee::Unknown)
        } else {
            callee::can_be_remembered(callee)
        };
        let mut called = site.called.borrow_mut();
        called.has_others = !(has_room && is_harmless);
        called.known.extend((has_room && is_harmless).then(|| (target.clone().unbind(), is_bound)));
        self.profile.note_news();
    }

    /// Adds one to `counter`.
    #[inline]
    pub fn count(&self, counter: &Cell<u64>) {
        if counter.replace(counter.get() + 1) == 0 {
            self.profile.note_news();
        }
    }
}
