//! Making instances, and the builtins that look at them.

use augury_abi::{Seat, Tag, Tags};
use augury_ir::shape::Form;
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::{Cause, Literal, Origin};
use augury_objects::instances::{METHOD_FUNCTION, METHOD_RECEIVER};
use augury_tracer::classes::{self, Class};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::calls::Arguments;
use crate::state::Item;
use crate::{Flow, Specializer};

impl<'py> Specializer<'_, 'py> {
    /// The result of a call of the builtin `name`, if it has an inline form for an instance or a class.
    pub(crate) fn call_on_instance(
        &mut self,
        name: &str,
        Arguments { items, keywords }: &Arguments,
    ) -> Flow<Option<Item>> {
        match (name, &items[..]) {
            _ if !keywords.is_empty() || self.path.is_past_inline => return Ok(None),
            ("object.__new__", &[class]) => {
                let Some(class) = self.simple_heir(class, &self.py.get_type::<PyAny>())? else { return Ok(None) };
                let class = self.class_id(&class);
                return Ok(Some(self.create(Form::Instance { class, attributes: [].into() }, [Item::Empty; 0])));
            }
            ("tuple.__new__", &[class, items]) => return self.new_record(class, items),
            ("super", &[after, instance]) => return self.new_super(after, instance),
            ("object.__init__", [_]) => return Ok(Some(self.none())),
            ("len" | "abs" | "iter" | "getattr" | "hasattr" | "setattr" | "object.__setattr__", [_, ..]) => {}
            _ => return Ok(None),
        }
        let Some(class) = self.instance_class(items[0])? else { return Ok(None) };
        let is_for_twin = self.context().code.is_twin;
        match (name, &items[1..], items.get(1).and_then(|&name| self.known_text(name))) {
            (_, [], _) => match self.inquire(|inquiry| inquiry.builtin(name, &class, is_for_twin))? {
                Some(plan) => {
                    let arguments = Arguments { items: items.clone(), keywords: Vec::new() };
                    self.hand_over(|this| this.follow_plan(&plan, &[], arguments))
                }
                None if name == "len" => match self.as_plain_tuple(items[0], &class)? {
                    Some(tuple) => Ok(Some(self.length(tuple)?.into())),
                    None => Ok(None),
                },
                None => Ok(None),
            },
            ("getattr", [_] | [_, _], Some(name)) => {
                self.attribute_of_instance(items[0], &class, &name, items.get(2).copied())
            }
            ("hasattr", [_], Some(name)) if classes::member(&class, &name).is_none() => {
                let no = self.bool(false).into();
                Ok(self.attribute_of_instance(items[0], &class, &name, Some(no))?.map(|_| self.bool(true).into()))
            }
            ("setattr", &[_, value], Some(name)) if self.holds(|inquiry| inquiry.writes_plainly(&class))? => {
                self.store_attribute(items[0], &class, &name, value)
            }
            ("object.__setattr__", &[_, value], Some(name))
                if self.holds(|it| it.is_simple(&class, &class.py().get_type::<PyAny>()))? =>
            {
                self.store_attribute(items[0], &class, &name, value)
            }
            _ => Ok(None),
        }
    }

    /// The items that are instances whose iterator is a generator, and which a twin can consume.
    pub(crate) fn generating_among(&mut self, items: &[Item]) -> Flow<Vec<Item>> {
        let mut found = Vec::new();
        for &item in items {
            let has_iterator = |class: &Class| classes::member(class, "__iter__").is_some();
            let known = self.known_class(item).and_then(|class| self.object(class).cast_into().ok());
            if self.seen_classes(item).iter().chain([&known]).flatten().any(has_iterator)
                && let Some(class) = self.instance_class(item)?
                && self.holds(|inquiry| inquiry.is_generating(&class))?
            {
                found.push(item);
            }
        }
        Ok(found)
    }

    /// What a class pattern gives for an instance: None, or the attributes that it names, if the instance has them itself.
    pub(crate) fn match_instance(
        &mut self,
        subject: Item,
        class: Item,
        positional: u32,
        names: Item,
    ) -> Flow<Option<Item>> {
        match self.is_instance(subject, class)?.filter(|_| !self.path.is_past_inline) {
            Some(true) => {}
            matches => return Ok(matches.map(|_| self.none())),
        }
        let (Some((id, _)), Some(own_class)) = (self.constant(class), self.instance_class(subject)?) else {
            return Ok(None);
        };
        let mut all = Vec::new();
        if positional > 0 {
            let metaclass = self.object(id).get_type();
            let is_plain = self.holds(|it| {
                it.member(&metaclass, "__match_args__").is_none()
                    && it.keeps(&metaclass, "__getattribute__", &metaclass.py().get_type::<PyType>())
            })?;
            let order = self
                .load(Origin::Member(id, "__match_args__".into()))?
                .filter(|&it| is_plain && self.is(it, Tag::Tuple));
            let order = order.and_then(|order| self.fixed_items(order)).unwrap_or_default();
            let Some(first) = order.get(..positional as usize) else { return Ok(None) };
            all.extend(first);
        }
        all.extend(self.fixed_items(names).into_iter().flatten());
        let names: Option<Vec<_>> = all.into_iter().map(|name| self.known_text(name)).collect();
        let are_different = |names: &Vec<String>| (0..names.len()).all(|index| !names[..index].contains(&names[index]));
        let Some(names) = names.filter(are_different) else { return Ok(None) };
        let values = names
            .iter()
            .map(|name| self.present_attribute(subject, &own_class, name))
            .collect::<Flow<Option<Vec<_>>>>()?;
        Ok(values.map(|values| self.create(Form::Tuple, values)))
    }

    /// The function and the receiver of a value, on the bet that it is a bound method.
    pub(crate) fn unbind(&mut self, method: Value) -> Flow<[Value; 2]> {
        let class = self.fixed(Origin::Prelude("MethodType".into()));
        let is_method = self.emit(Op::HasClass, &[method, class], Kind::Bool);
        self.guard(is_method, Cause::Callee)?;
        let none = self.literal(Literal::None);
        let mut field = |offset| {
            let seat = self.int(Seat::Fixed(offset).code());
            self.instance_model("instance.get", &[method, none, seat]).map(|field| self.alias(field, Tags::ANY))
        };
        Ok([field(METHOD_FUNCTION)?, field(METHOD_RECEIVER)?])
    }

    /// The item, if it is a class of the user's that adds only attributes to `base`.
    fn simple_heir(&mut self, class: Item, base: &Class<'py>) -> Flow<Option<Class<'py>>> {
        let class = self.constant(class).and_then(|(_, class)| class.cast_into::<PyType>().ok());
        self.inquire(|inquiry| class.filter(|class| !class.is(base) && inquiry.is_simple(class, base)))
    }

    fn new_record(&mut self, class: Item, items: Item) -> Flow<Option<Item>> {
        let class = self.simple_heir(class, &self.py.get_type::<PyTuple>())?.filter(|class| !classes::has_dict(class));
        let (Some(class), Some(items)) = (class, self.fixed_items(items)) else { return Ok(None) };
        let class = self.class_id(&class);
        Ok(Some(self.create(Form::Record { class }, items)))
    }

    pub(super) fn implicit_super(&mut self, args: &[Item]) -> Flow<Option<Item>> {
        let after = match self.constant(args[1]) {
            _ if self.builtin_name(args[0]).as_deref() != Some("super") => None,
            Some((_, class)) if class.is_instance_of::<PyType>() => Some(args[1]),
            Some((cell, _)) if self.py.version_info().minor == 11 => self.load(Origin::CellContents(cell))?,
            _ => None,
        };
        after.map_or(Ok(None), |after| self.new_super(after, args[2]))
    }

    fn new_super(&mut self, after: Item, instance: Item) -> Flow<Option<Item>> {
        let class = match self.constant(instance).and_then(|(_, class)| class.cast_into().ok()) {
            None => self.instance_class(instance)?,
            class => class,
        };
        let is_heir = |class: &Class| {
            self.constant(after).is_some_and(|(_, after)| classes::ancestors(class).iter().any(|base| base.is(&after)))
        };
        let Some(class) = class.filter(is_heir).map(|class| self.class_id(&class)) else { return Ok(None) };
        self.assumed(Origin::Ancestors(class))?;
        self.assume(instance, Tag::Object);
        Ok(Some(self.create(Form::Super { class }, [after, instance])))
    }
}
