//! Attributes of instances, of classes and of `super()`.

use augury_abi::{Seat, Tag, Tags};
use augury_ir::shape::Form;
use augury_ir::typed::Value;
use augury_ir::unit::{ConstantId, Origin};
use augury_objects::instances;
use augury_tracer::callee;
use augury_tracer::classes::{self, Binding, Class, Reading};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

use crate::state::Item;
use crate::{Flow, Specializer};

/// The most attributes that a virtual instance has.
const MOST_ATTRIBUTES: usize = 64;

/// What is expected of an attribute.
#[derive(Clone, Copy, PartialEq)]
enum Hope {
    Unknown,
    /// It is there, and is the result of the instruction.
    Result,
    /// It does not change.
    Lasting,
}

impl<'py> Specializer<'_, 'py> {
    /// With a `default`, it is `getattr`.
    pub(super) fn attribute_of_instance(
        &mut self,
        owner: Item,
        class: &Class<'py>,
        name: &str,
        default: Option<Item>,
    ) -> Flow<Option<Item>> {
        let id = self.class_id(class);
        if name == "__class__" && self.holds(|it| it.reads_plainly(class) && it.is_default(class, &[name]))? {
            return Ok(Some(self.compiled_in(id).into()));
        }
        let Some((reading, binding)) = self.inquire(|inquiry| {
            let is_plain =
                inquiry.reads_plainly(class) && (default.is_none() || inquiry.member(class, "__getattr__").is_none());
            match is_plain.then(|| inquiry.reading(class, name))? {
                Reading::Unknown => None,
                reading @ Reading::Open { .. } => {
                    Some((reading, inquiry.binding(classes::member(class, name).as_ref())))
                }
                reading => Some((reading, Binding::Missing)),
            }
        })?
        else {
            return Ok(None);
        };
        let hope = if matches!((&binding, default), (Binding::Missing, None)) { Hope::Result } else { Hope::Unknown };
        let own = match reading {
            Reading::Reserved(seat) => self.own_attribute(owner, name, Some(seat), hope)?,
            Reading::Renamed(name) => self
                .seat(id, name)
                .map_or(Ok(None), |seat| self.own_attribute(owner, name, Some(seat), Hope::Lasting))?,
            Reading::Open { has_dict: true } => {
                self.seat(id, name).map_or(Ok(None), |seat| self.own_attribute(owner, name, Some(seat), hope))?
            }
            _ => self.own_attribute(owner, name, None, hope)?,
        };
        let Some(own) = own else { return Ok(None) };
        let (is_missing, origin) = (self.has_tag(own, Tag::Absent), Origin::Member(id, name.into()));
        let is_there = self.not(is_missing);
        match (&binding, default) {
            _ if self.known_bool(is_there) == Some(true) => {}
            (Binding::Missing, None) => self.require(is_there)?,
            (Binding::Missing, Some(default)) => self.unless(is_there, None, |this| this.complete(default))?,
            (Binding::Value, _) => self.unless(is_there, None, |this| match this.load(origin)? {
                Some(value) => this.complete(value),
                None => this.generic("the class has no such attribute"),
            })?,
            _ => {
                self.require(is_missing)?;
                let class = self.compiled_in(id).into();
                return self.bound(origin, &binding, Some(owner), class);
            }
        }
        self.assume(own, Tags::ANY);
        let seen = self.site().result.get();
        if self.literal_in(own).is_none() && self.tags(own) == Tags::ANY && !seen.is_empty() && default.is_none() {
            self.narrow(own, seen)?;
        }
        Ok(Some(own))
    }

    /// An attribute, on the bet that the instance has it itself.
    pub(super) fn present_attribute(&mut self, owner: Item, class: &Class<'py>, name: &str) -> Flow<Option<Item>> {
        let id = self.class_id(class);
        let seat = match self.inquire(|inquiry| inquiry.reads_plainly(class).then(|| inquiry.reading(class, name)))? {
            Some(Reading::Reserved(seat)) => Some(seat),
            Some(Reading::Open { has_dict: true }) => self.seat(id, name),
            _ => None,
        };
        let Some(own) = seat.map_or(Ok(None), |seat| self.own_attribute(owner, name, Some(seat), Hope::Unknown))?
        else {
            return Ok(None);
        };
        let is_there = self.has_tag(own, Tags::ANY);
        self.require(is_there)?;
        self.assume(own, Tags::ANY);
        Ok(Some(own))
    }

    /// Where the instances of a class keep an attribute that the class has no descriptor for.
    fn seat(&mut self, class: ConstantId, name: &str) -> Option<Seat> {
        self.identity(Origin::Seat(class, name.into()))
            .and_then(|id| self.object(id).extract().ok())
            .map(Seat::from_code)
    }

    /// What an instance has itself, which may be absent.
    fn own_attribute(&mut self, owner: Item, name: &str, seat: Option<Seat>, hope: Hope) -> Flow<Option<Item>> {
        let key = self.text(name);
        let Some(seat) = seat else { return Ok(Some(self.absent())) };
        match (self.parts(owner), seat) {
            (Some((_, Form::Frozen(_), _)), Seat::Item(index)) => {
                return Ok(self.frozen_record(owner).and_then(|items| items.get(index as usize).copied()));
            }
            (Some((_, Form::Frozen(piece), _)), _) => return Ok(self.frozen_attribute(&piece, name, seat)),
            (Some((_, Form::Instance { attributes, .. }, values)), _) => {
                let key = self.key(key);
                let position = key.and_then(|key| position_of(&attributes, key, seat));
                return Ok(Some(position.map_or_else(|| self.absent(), |position| values[position])));
            }
            (Some((_, _, items)), Seat::Item(index)) => return Ok(items.get(index as usize).copied()),
            (Some(_), _) => return Ok(None),
            (None, _) => {}
        }
        // Threads without the GIL read no instance. They have a copy of the attribute, as of a global.
        if let Some((id, object)) =
            self.constant(owner).filter(|_| hope == Hope::Lasting || self.options.is_restartable)
        {
            let origin = Origin::OwnAttribute(id, name.into());
            return match instances::attribute(&object, &PyString::intern(self.py, name)) {
                Some(Some(_)) => self.load(origin),
                Some(None) => self.assumed(origin).map(|_| Some(self.absent())),
                None => Ok(None),
            };
        }
        if self.options.is_restartable {
            return Ok(None);
        }
        let args = [self.real(owner)?, self.real(key)?, self.int(seat.code())];
        if let Some(value) = self.borrow(args[0], seat, hope == Hope::Result)? {
            return Ok(Some(value.into()));
        }
        Ok(Some(self.instance_model("instance.get", &args)?.into()))
    }

    /// What a member of `class` gives, when it is asked for on an instance or else on the class.
    fn bound(&mut self, origin: Origin, binding: &Binding, instance: Option<Item>, class: Item) -> Flow<Option<Item>> {
        let (attribute, receiver) = match binding {
            Binding::Missing | Binding::Unknown => return Ok(None),
            Binding::Value => return self.load(origin),
            Binding::Method => (None, instance),
            Binding::ClassMethod => (Some("__func__"), Some(class)),
            Binding::StaticMethod => (Some("__func__"), None),
        };
        let function = self.member(origin, attribute);
        let function = self.compiled_in(function).into();
        Ok(Some(match (receiver, self.constant(function)) {
            (Some(receiver), Some((function, _))) => self.create(Form::Bound { function }, [receiver]),
            _ => function,
        }))
    }

    /// An attribute of an item that is one of the users' classes, or a `super()`.
    pub(super) fn attribute_of_class(&mut self, owner: Item, name: &str) -> Flow<Option<Item>> {
        if let Some((_, Form::Super { class }, fields)) = self.parts(owner) {
            let Some((after, _)) = self.constant(fields[0]).filter(|_| name != "__class__") else { return Ok(None) };
            let origin = Origin::Inherited(class, after, name.into());
            let found =
                self.assumed(origin.clone())?.map(|id| self.object(id)).filter(|it| !it.is(classes::missing(self.py)));
            let own_class = self.object(class).cast_into().expect("it is a class");
            if found.as_ref().is_some_and(|found| !classes::applies_to(found, &own_class)) {
                return Ok(None);
            }
            let binding = self.inquire(|inquiry| Some(inquiry.binding(found.as_ref())))?.expect("there is an answer");
            let is_instance = self.constant(fields[1]).is_none_or(|(id, _)| id != class);
            let class = self.compiled_in(class).into();
            return self.bound(origin, &binding, is_instance.then_some(fields[1]), class);
        }
        let class = self.constant(owner).filter(|(_, class)| !callee::is_immutable_type(class));
        let Some((id, Ok(class))) = class.map(|(id, class)| (id, class.cast_into::<PyType>())) else { return Ok(None) };
        if classes::has_enum_member(&class, name) {
            self.assumed(Origin::Member(id, name.into()))?;
            return self.load(Origin::Attribute(id, name.into()));
        }
        let (metaclass, root) = (class.get_type(), self.py.get_type::<PyType>());
        let binding = self.inquire(|inquiry| {
            let is_silent = inquiry
                .member(&metaclass, name)
                .is_none_or(|found| callee::has_type_named(&found, &["wrapper_descriptor"]));
            let found = (is_silent && inquiry.keeps(&metaclass, "__getattribute__", &root))
                .then(|| inquiry.member(&class, name))?;
            Some(inquiry.binding(found.as_ref()))
        })?;
        binding.map_or(Ok(None), |binding| self.bound(Origin::Member(id, name.into()), &binding, None, owner))
    }

    /// What `object.__setattr__` does. Gives None, as an item.
    pub(super) fn store_attribute(
        &mut self,
        owner: Item,
        class: &Class<'py>,
        name: &str,
        value: Item,
    ) -> Flow<Option<Item>> {
        let (id, key) = (self.class_id(class), self.text(name));
        let seat = match self.inquire(|inquiry| Some(inquiry.reading(class, name)))? {
            // Those of an enum's member are compiled in.
            _ if matches!(name, "_name_" | "_value_") => None,
            Some(Reading::Reserved(seat @ Seat::Fixed(_))) => Some(seat),
            Some(Reading::Open { has_dict: true }) => self.seat(id, name),
            _ => None,
        };
        let (Some(seat), Some(name_id)) = (seat, self.key(key)) else { return Ok(None) };
        if let Some((node, Form::Instance { class, attributes }, old)) = self.parts(owner)
            && self.can_hold(node, value)
            && attributes.len() < MOST_ATTRIBUTES
        {
            if let Some(position) = position_of(&attributes, name_id, seat) {
                self.path.state[node].fields[position] = value;
                self.let_go(&old[position..=position]);
            } else {
                let attributes = attributes.iter().copied().chain([(name_id, seat)]).collect();
                self.path.state[node].form = Form::Instance { class, attributes };
                self.path.state[node].fields.push(value);
            }
            return Ok(Some(self.none()));
        }
        if self.options.is_restartable {
            return Ok(None);
        }
        self.compute_expressions()?;
        let place = [self.real(owner)?, self.real(key)?, self.int(seat.code())];
        self.renew_attribute(&place, value)?;
        let args = [place[0], place[1], place[2], self.real(value)?];
        if self.is_stressed_here() {
            self.stress()?;
        }
        self.instance_model("instance.set", &args)?;
        self.path.has_acted = true;
        self.note_python();
        Ok(Some(self.none()))
    }

    /// Where an attribute gets a new instance of nothing but numbers, as a position or a velocity does, the one that it
    /// had is mostly about to be freed. On that path it stands for the new one, and this completes the instruction.
    fn renew_attribute(&mut self, place: &[Value], value: Item) -> Flow {
        let Some((node, Form::Instance { class, attributes }, numbers)) = self.parts(value) else { return Ok(()) };
        let is_seated = attributes.iter().all(|attribute| matches!(attribute.1, Seat::Fixed(_) | Seat::Shared(_)));
        if !is_seated || numbers.is_empty() || !numbers.iter().all(|&number| self.is(number, Tag::Int | Tag::Float)) {
            return Ok(());
        }
        let mut args = [place, &[self.compiled_in(class)]].concat();
        for (attribute, number) in attributes.iter().zip(numbers) {
            args.extend([self.int(attribute.1.code()), self.real(number)?]);
        }
        let old = self.instance_model("instance.renew", &args)?;
        let is_in_use = self.has_tag(old.into(), Tag::None);
        self.unless(is_in_use, None, |this| {
            this.path.state[node].real = Some(this.alias(old, Tag::Object.into()));
            this.out.has_effects = true;
            let none = this.none();
            this.complete(none)
        })
    }

    /// The object for a virtual instance.
    pub(crate) fn real_instance(
        &mut self,
        class: ConstantId,
        attributes: &[(ConstantId, Seat)],
        values: &[Value],
    ) -> Flow<Value> {
        let class_value = self.compiled_in(class);
        let instance = self.instance_model("instance.new", &[class_value])?;
        for (&(name, seat), &value) in attributes.iter().zip(values) {
            let args = [instance, self.compiled_in(name), self.int(seat.code()), value];
            self.instance_model("instance.set", &args)?;
        }
        if attributes.iter().any(|attribute| attribute.1 == Seat::Unshared) {
            self.path.state.unsettle();
        }
        self.path.state.facts.classes.push((instance, class));
        Ok(instance)
    }
}

/// A slot may go by several names, and by one that is also a key of the instance's dict.
fn position_of(attributes: &[(ConstantId, Seat)], name: ConstantId, seat: Seat) -> Option<usize> {
    let is_slot = |seat: Seat| matches!(seat, Seat::Fixed(_));
    attributes
        .iter()
        .position(|&(own_name, own)| if is_slot(own) || is_slot(seat) { own == seat } else { own_name == name })
}
