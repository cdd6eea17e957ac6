//! Virtual objects: reading them, and making real ones.

use augury_abi::Tag;
use augury_ir::shape::Form;
use augury_ir::typed::Value;
use augury_ir::unit::{Origin, Request};
use pyo3::prelude::*;

use crate::state::{Item, Node};
use crate::{Flow, Specializer};

/// The most items of a constant tuple, or of a list that grows, that are followed one by one.
pub const MOST_FIXED_ITEMS: usize = 32;

impl Specializer<'_, '_> {
    pub(crate) fn create(&mut self, form: Form, fields: impl IntoIterator<Item = impl Into<Item>>) -> Item {
        self.path.state.create(form, fields.into_iter().map(Into::into).collect())
    }

    /// The node, the form and the fields of an item that is virtual.
    pub(crate) fn parts(&self, item: Item) -> Option<(Node, Form, Vec<Item>)> {
        let Item::Virtual(node) = self.current(item) else { return None };
        let object = &self.path.state[node];
        Some((node, object.form.clone(), object.fields.iter().map(|&field| self.current(field)).collect()))
    }

    pub(crate) fn form(&self, item: Item) -> Option<&Form> {
        if let Item::Virtual(node) = self.current(item) { Some(&self.path.state[node].form) } else { None }
    }

    /// The items of a virtual tuple or list, of a short constant tuple, or of a short sequence that is frozen.
    pub(crate) fn fixed_items(&mut self, item: Item) -> Option<Vec<Item>> {
        if let Some((_, form, fields)) = self.parts(item) {
            return matches!(form, Form::Tuple | Form::List).then_some(fields).or_else(|| self.frozen_items(item));
        }
        let (id, tuple) = self.constant(item).filter(|_| self.is(item, Tag::Tuple))?;
        let length = tuple.len().ok().filter(|&length| length <= MOST_FIXED_ITEMS)?;
        Some((0..length as u32).map(|index| self.fixed(Origin::Item(id, index)).into()).collect())
    }

    /// The keys and the values of a virtual dict, or of a short one that is frozen.
    pub(crate) fn fixed_entries(&mut self, item: Item) -> Option<Vec<[Item; 2]>> {
        let (_, Form::Dict(keys), values) = self.parts(item)? else { return self.frozen_entries(item) };
        Some(keys.iter().zip(values).map(|(&key, value)| [self.compiled_in(key).into(), value]).collect())
    }

    /// The virtual objects of some forms that the state leads to.
    pub(crate) fn reachable(&self, is_wanted: impl Fn(&Form) -> bool) -> Vec<Item> {
        let mut found = Vec::new();
        let mut visit = |item| found.extend(self.form(item).is_some_and(&is_wanted).then_some(item));
        self.path.state.roots().for_each(|root| self.path.state.walk(&self.function, root, &mut visit));
        found
    }

    /// Whether `item` can go into the virtual object `container` without closing a cycle.
    pub(crate) fn can_hold(&self, container: Node, item: Item) -> bool {
        let mut is_cycle = false;
        self.path.state.walk(&self.function, item, &mut |inner| is_cycle |= inner == Item::Virtual(container));
        !is_cycle
    }

    /// The item as a tagged value. A virtual object with an identity is real from here on.
    pub(crate) fn real(&mut self, item: Item) -> Flow<Value> {
        let Some((node, form, fields)) = self.parts(item) else {
            let item = if item == Item::Empty { self.absent() } else { item };
            return Ok(self.wrap(self.leaf(item).expect("it is not virtual")));
        };
        if form.is_number() {
            return self.real_number(&form, &fields);
        } else if let Form::Frozen(piece) = &form {
            return self.real_frozen(node, piece);
        } else if matches!(form, Form::Expression(_)) {
            self.compute(item)?;
            return self.real(item);
        }
        let view = if form.is_view() { self.array(item)? } else { None };
        let mut values = self.all_real(&fields)?;
        let value = match &form {
            Form::Tuple => self.infallible("tuple.build", &values),
            Form::List => self.infallible("list.build", &values),
            Form::Dict(keys) => {
                values = keys.iter().zip(values).flat_map(|(&key, value)| [self.compiled_in(key), value]).collect();
                self.infallible("dict.build", &values)
            }
            Form::Instance { class, attributes } => self.real_instance(*class, attributes, &values)?,
            _ => self.rebuild(Request::Rebuild(form.clone()), &values, Tag::Object.into())?,
        };
        if let Some(mut view) = view {
            view.owner = self.function.root(value);
            self.assume(value.into(), Tag::Object);
            self.path.state.facts.arrays.push(view);
        }
        if form.has_identity() {
            self.path.state[node].real = Some(value);
        }
        Ok(value)
    }

    pub(crate) fn all_real(&mut self, items: &[Item]) -> Flow<Vec<Value>> {
        items.iter().map(|&item| self.real(item)).collect()
    }
}
