//! The objects that are known when compiling: which of them are compiled in, and which are read each time.

use std::rc::Rc;

use augury_abi::{Tag, Tags, flag};
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, Constant, ConstantId, ContextId, ContextOrigin, Literal, Origin, Usage};
use augury_objects::species::layout_of;
use augury_objects::{Hold, Snapshot, unbox};
use augury_tracer::callee::{self, Callee};
use augury_tracer::capture::Start;
use augury_tracer::frozen::Frozen;
use augury_tracer::profile::Context;
use augury_tracer::{binding, classes, holdings, origins, tag_of};
use cranelift_entity::PrimaryMap;
use pyo3::prelude::*;
use pyo3::types::{PyFrozenSet, PyModule, PyTuple, PyType};
use rustc_hash::FxHashMap;

use crate::state::Item;
use crate::{Flow, Specializer};

#[derive(Default)]
pub struct Known {
    ids: FxHashMap<Origin, ConstantId>,
    /// For each object that is compiled in, the literal that stands for it.
    literals: FxHashMap<usize, Literal>,
    /// The code object of each context.
    codes: PrimaryMap<ContextId, ConstantId>,
    seen: u32,
}

/// A place that can be assigned to: the address of a dict, a cell or a function, and a name in it.
pub type Source = (usize, String);

pub fn source_of<'py>(origin: &Origin, known: impl Fn(ConstantId) -> Bound<'py, PyAny>) -> Option<Source> {
    let (owner, name) = match origin {
        Origin::Global(function, name) => (binding::globals(&known(*function))?, name.as_str()),
        Origin::ModuleAttribute(owner, name)
        | Origin::KeywordDefault(owner, name)
        | Origin::Member(owner, name)
        | Origin::OwnAttribute(owner, name) => (known(*owner), name.as_str()),
        Origin::CellContents(owner) | Origin::Defaults(owner) | Origin::Code(owner) => (known(*owner), ""),
        Origin::Part(owner, index) => return Some((known(*owner).as_ptr().addr(), index.to_string())),
        _ => return None,
    };
    Some((owner.as_ptr().addr(), name.to_owned()))
}

/// Whether an object can be compiled in: it cannot change, or only its identity is used, and no one waits for its end.
pub fn is_constant(object: &Bound<'_, PyAny>) -> bool {
    is_constant_within(object, 8)
}

fn is_constant_within(object: &Bound<'_, PyAny>, depth: u32) -> bool {
    let is_inner =
        |item: Bound<'_, PyAny>| depth > 0 && !binding::is_function(&item) && is_constant_within(&item, depth - 1);
    match tag_of(Some(object)) {
        Tag::Tuple => object.cast::<PyTuple>().is_ok_and(|tuple| tuple.iter().all(is_inner)),
        Tag::FrozenSet => object.cast::<PyFrozenSet>().is_ok_and(|set| set.iter().all(is_inner)),
        Tag::Object => {
            object.is_instance_of::<PyType>()
                || object.is_instance_of::<PyModule>()
                || callee::has_type_named(object, &["code", "ellipsis", "complex"])
                || callee::getter_keys(object).is_some_and(is_inner)
                || classes::is_enum_member(object)
                || match callee::describe(object) {
                    Callee::Function(holder) | Callee::Named { receiver: Some(holder), .. } => {
                        !holdings::holds_finalizer(&holder)
                    }
                    known => !matches!(known, Callee::Unknown),
                }
        }
        Tag::Digest => false,
        tag => !Tags::MUTABLE.has(tag),
    }
}

/// The literal for a constant. If it needs a place in the table of constants, that is `id`.
pub fn literal_of(object: &Bound<'_, PyAny>, id: ConstantId) -> Option<Literal> {
    // SAFETY: the object outlives the value.
    let value = unsafe { unbox(object.as_ptr(), Hold::Pinned) };
    let head = match value.tag() {
        Tag::None => return Some(Literal::None),
        Tag::Bool => return Some(Literal::Bool(value.bits() != 0)),
        Tag::Int => return Some(Literal::Int(value.bits() as i64)),
        Tag::Float if !f64::from_bits(value.bits()).is_nan() => return Some(Literal::Float(value.bits())),
        Tag::Object => value.head(),
        _ => Snapshot::take(object.py(), object)?.value().head(),
    };
    Some(Literal::Constant { id, head: head & !flag::COUNTED })
}

impl<'py> Specializer<'_, 'py> {
    /// Gives the homes and the contexts of the start the first ids.
    pub(crate) fn adopt(&mut self, start: &Start) {
        for home in &start.homes {
            let origin = if home.is(self.options.root) { Origin::Root } else { self.new_sighting() };
            let id = self.register_constant(origin, home.bind(self.py).clone());
            if home.bind(self.py).is_exact_instance_of::<Frozen>() {
                self.adopt_frozen(id);
                self.identity(Origin::Seal(id));
            }
        }
        for (index, context) in (0..).zip(&start.contexts) {
            let root = ConstantId::from_u32(0);
            // The home of some rounds of a loop may be the function that has called the loop's own.
            let is_homes =
                binding::code(start.homes[0].bind(self.py)).is_some_and(|code| code.is(&context.code.object));
            let (origin, code) = match start.is_mid_call || !is_homes {
                true => (ContextOrigin::Seen(index), self.sighted(context.code.object.bind(self.py))),
                false => (ContextOrigin::Root, self.identity(Origin::Code(root)).expect("a function has code")),
            };
            self.register_context(origin, context.clone(), code);
        }
    }

    fn new_sighting(&mut self) -> Origin {
        self.constants.seen += 1;
        Origin::Seen(self.constants.seen)
    }

    /// The id of an object that only the profile has named.
    pub(crate) fn sighted(&mut self, object: &Bound<'py, PyAny>) -> ConstantId {
        let origin = self.new_sighting();
        self.register_constant(origin, object.clone())
    }

    /// The one id that a class has, however it was reached.
    pub(crate) fn class_id(&mut self, class: &Bound<'py, PyType>) -> ConstantId {
        if let Some(&Literal::Constant { id, .. }) = self.constants.literals.get(&class.as_ptr().addr()) {
            return id;
        }
        let id = self.sighted(class);
        self.compiled_in(id);
        id
    }

    fn register_constant(&mut self, origin: Origin, object: Bound<'py, PyAny>) -> ConstantId {
        self.out.objects.push(object.unbind());
        let id = self.out.tables.constants.push(Constant { origin: origin.clone(), usage: Usage::Identity });
        self.constants.ids.insert(origin, id);
        id
    }

    pub(crate) fn register_context(
        &mut self,
        origin: ContextOrigin,
        context: Rc<Context>,
        code: ConstantId,
    ) -> ContextId {
        if let Some((id, _)) = self.out.contexts.iter().find(|(_, known)| Rc::ptr_eq(known, &context))
            && !matches!(origin, ContextOrigin::Seen(_))
        {
            return id;
        }
        self.out.contexts.push(context);
        self.constants.codes.push(code);
        self.out.tables.contexts.push(origin)
    }

    /// The code object of the top frame.
    pub(crate) fn code_id(&self) -> ConstantId {
        self.constants.codes[self.place().context]
    }

    pub(crate) fn object(&self, id: ConstantId) -> Bound<'py, PyAny> {
        self.out.objects[id].bind(self.py).clone()
    }

    /// The id of what `origin` holds now, if it holds anything.
    pub(crate) fn identity(&mut self, origin: Origin) -> Option<ConstantId> {
        if let Some(&id) = self.constants.ids.get(&origin) {
            return Some(id);
        }
        let object = origins::resolve(self.py, &origin, |id| self.object(id))?;
        Some(self.register_constant(origin, object))
    }

    /// As `identity`, for an origin that can change: the code checks that it has not.
    pub(crate) fn assumed(&mut self, origin: Origin) -> Flow<Option<ConstantId>> {
        let id = self.identity(origin);
        self.recheck()?;
        Ok(id)
    }

    pub(crate) fn recheck(&mut self) -> Flow {
        if !self.path.state.is_checked {
            let holds = self.emit(Op::Recheck, &[], Kind::Bool);
            self.guard(holds, Cause::Assumption)?;
            self.path.state.is_checked = true;
        }
        Ok(())
    }

    /// The value of a constant, whatever its type.
    pub(crate) fn compiled_in(&mut self, id: ConstantId) -> Value {
        let object = self.object(id);
        let literal = *self
            .constants
            .literals
            .entry(object.as_ptr().addr())
            .or_insert_with(|| literal_of(&object, id).expect("a constant can be copied"));
        if let Literal::Constant { id, .. } = literal {
            self.out.tables.constants[id].usage = Usage::Value;
        }
        self.literal(literal)
    }

    /// The value of an origin that exists and cannot change, and whose object cannot either.
    pub(crate) fn fixed(&mut self, origin: Origin) -> Value {
        let id = self.identity(origin).expect("the origin exists");
        self.compiled_in(id)
    }

    /// The value that `origin` holds: compiled in if it can be, and otherwise read from a slot.
    pub(crate) fn load(&mut self, origin: Origin) -> Flow<Option<Item>> {
        if self.is_assigned(&origin) {
            return self.load_assigned(&origin);
        } else if let Origin::Part(owner, index) = origin {
            return Ok(Some(self.load_part(owner, index).into()));
        }
        let source = source_of(&origin, |id| self.object(id));
        let is_named = matches!(origin, Origin::Global(..) | Origin::CellContents(_));
        if let Some(slot) = self.path.state.facts.slots.iter().find(|slot| is_named && Some(&slot.0) == source.as_ref())
        {
            return Ok(Some(slot.1.into()));
        }
        let is_volatile = source.as_ref().is_some_and(self.options.is_volatile);
        let (can_change, is_own) = (origin.can_change(), matches!(origin, Origin::Prelude(_)));
        let Some(id) = self.identity(origin) else { return Ok(None) };
        if self.is_standalone() {
            return self.frozen(id);
        }
        let object = self.object(id);
        let is_slot = is_volatile || !is_own && !self.is_compiled_in(&object);
        if can_change || is_slot {
            self.recheck()?;
        }
        if !is_slot {
            return Ok(Some(self.compiled_in(id).into()));
        }
        let tags = if is_volatile { Tags::ANY } else { tag_of(Some(&object)).into() };
        self.out.tables.constants[id].usage = Usage::Slot(tags);
        let value = self.emit(Op::LoadSlot(id), &[], Kind::Tagged(tags));
        let source = source.filter(|_| is_named && layout_of(&object).is_some());
        self.path.state.facts.slots.extend(source.map(|source| (source, value)));
        Ok(Some(value.into()))
    }

    /// Code for a pipeline ends with its job, and so may keep an instance alive.
    pub(crate) fn is_compiled_in(&self, object: &Bound<'py, PyAny>) -> bool {
        let is_instance = || classes::class_of(object).is_some() || callee::unbind(object).is_some();
        self.options.is_restartable && is_instance() || is_constant(object)
    }

    /// The constant that an item is, unless it is a number, a bool or None.
    pub(crate) fn constant(&self, item: Item) -> Option<(ConstantId, Bound<'py, PyAny>)> {
        let Literal::Constant { id, .. } = self.literal_in(item)? else { return None };
        Some((id, self.object(id)))
    }

    /// The UTF-8 of a constant string.
    pub(crate) fn known_text(&self, item: Item) -> Option<String> {
        self.constant(item).filter(|_| self.is(item, Tag::Str))?.1.extract().ok()
    }

    /// The one id that all constant strings with this text have as keys.
    pub(crate) fn key(&mut self, item: Item) -> Option<ConstantId> {
        let origin = Origin::Text(self.known_text(item)?.into_bytes());
        let object = self.constant(item)?.1;
        Some(self.constants.ids.get(&origin).copied().unwrap_or_else(|| self.register_constant(origin, object)))
    }

    pub(crate) fn text(&mut self, text: &str) -> Item {
        self.fixed(Origin::Text(text.into())).into()
    }

    /// A class, if its module has been imported.
    pub(crate) fn class(&mut self, module: &str, name: &str) -> Option<Item> {
        let origin = match module {
            "builtins" => Origin::Prelude(name.into()),
            _ => Origin::Imported { module: module.into(), name: name.into() },
        };
        self.identity(origin).map(|id| self.compiled_in(id).into())
    }
}
