//! Subscripts and unpacking.

use augury_abi::{Failure, Tag};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::Value;

use crate::state::Item;
use crate::{Flow, Specializer};

/// The most keys that a virtual dict has.
const MOST_KEYS: usize = 1024;

impl Specializer<'_, '_> {
    /// If the dict is virtual and the key a constant string: the value, if it has one.
    pub(crate) fn virtual_entry(&mut self, dict: Item, key: Item) -> Option<Option<Item>> {
        let (_, Form::Dict(keys), values) = self.parts(dict)? else { return None };
        let key = self.key(key)?;
        Some(keys.iter().position(|&other| other == key).map(|index| values[index]))
    }

    /// Stores in a virtual dict, if it can stay virtual.
    pub(super) fn store_in_virtual(&mut self, dict: Item, key: Item, value: Item) -> bool {
        let (Some((node, Form::Dict(keys), old)), Some(key)) = (self.parts(dict), self.key(key)) else { return false };
        if !self.can_hold(node, value) || keys.len() >= MOST_KEYS {
            return false;
        }
        let object = &mut self.path.state[node];
        match keys.iter().position(|&other| other == key) {
            Some(index) => {
                object.fields[index] = value;
                self.let_go(&old[index..=index]);
            }
            None => {
                object.form = Form::Dict(keys.iter().copied().chain([key]).collect());
                object.fields.push(value);
            }
        }
        true
    }

    /// The position that a constant index names among `count` items.
    fn position_among(&self, index: Item, count: usize) -> Option<usize> {
        let index = self.known_int(index)?;
        usize::try_from(if index < 0 { index + count as i64 } else { index }).ok().filter(|&position| position < count)
    }

    /// Takes an item out of a virtual list: the last, or the one at a constant index.
    pub(super) fn pop_virtual(&mut self, list: Item, index: Option<Item>) -> Option<Item> {
        let (node, Form::List, items) = self.parts(list)? else { return None };
        let position = index.map_or(items.len().checked_sub(1), |index| self.position_among(index, items.len()))?;
        Some(self.path.state[node].fields.remove(position))
    }

    pub(crate) fn get_item(&mut self, container: Item, key: Item) -> Flow {
        match self.virtual_entry(container, key) {
            Some(Some(value)) => return self.complete(value),
            Some(None) => return self.fail(Failure::KeyError),
            None => {}
        }
        if self.known_int(key).is_some()
            && let Some(items) = self.fixed_items(container)
            && let Some(position) = self.position_among(key, items.len())
        {
            return self.complete(items[position]);
        }
        self.by_subscript("operator.getitem", "operator.getslice", container, key, &[])
    }

    pub(super) fn set_item(&mut self, container: Item, key: Item, value: Item) -> Flow {
        if let Some((node, Form::List, old)) = self.parts(container)
            && let Some(position) = self.position_among(key, old.len()).filter(|_| self.can_hold(node, value))
        {
            self.path.state[node].fields[position] = value;
            self.let_go(&old[position..=position]);
        } else if !self.store_in_virtual(container, key, value) {
            return self.by_subscript("operator.setitem", "operator.setslice", container, key, &[value]);
        }
        self.complete_with_none()
    }

    pub(super) fn by_subscript(
        &mut self,
        for_key: &str,
        for_slice: &str,
        container: Item,
        key: Item,
        rest: &[Item],
    ) -> Flow {
        match self.parts(key) {
            Some((_, Form::Slice, bounds)) => self.by_model(for_slice, &[&[container], &bounds[..], rest].concat()),
            _ => self.by_model(for_key, &[&[container, key], rest].concat()),
        }
    }

    /// The length of a list or a tuple.
    pub(crate) fn length(&mut self, sequence: Item) -> Flow<Value> {
        if let Some(length) = self.frozen_length(sequence).or_else(|| self.fixed_items(sequence).map(|it| it.len())) {
            return Ok(self.int(length as i64));
        }
        let sequence = self.real(sequence)?;
        Ok(self.infallible("len", &[sequence]))
    }

    /// An item that a list or a tuple is known to have.
    pub(crate) fn item_at(&mut self, sequence: Item, index: i64) -> Flow<Item> {
        if let Some(items) = self.fixed_items(sequence) {
            return Ok(items[index.rem_euclid(items.len() as i64) as usize]);
        }
        let (sequence, index) = (self.real(sequence)?, self.int(index));
        Ok(self.infallible("operator.getitem", &[sequence, index]).into())
    }

    pub(super) fn unpack(&mut self, source: Item, before: u32, after: Option<u32>) -> Flow {
        let (before, needed) = (i64::from(before), i64::from(before + after.unwrap_or(0)));
        self.speculate(source)?;
        if self.path.is_past_inline {
            return self.fail(Failure::ValueError);
        }
        if self.pick(source, Tag::None | Tag::Int | Tag::Float)?.is_some() {
            return self.fail(Failure::TypeError);
        }
        let source = match self.pick(source, Tag::Tuple | Tag::List | Tag::Str)? {
            Some(Tag::Str) => self.call_model("list", &[source], &[])?.expect("a string can be listed").into(),
            Some(_) => source,
            None => return self.generic("this iterable has no native form"),
        };
        let length = self.length(source)?;
        let fits = self.compare_with(
            if after.is_some() { Comparison::GreaterOrEqual } else { Comparison::Equal },
            length,
            needed,
        );
        self.require(fits)?;
        let mut items = (0..before).map(|index| self.item_at(source, index)).collect::<Flow<Vec<_>>>()?;
        if after.is_some() {
            items.push(self.middle(source, before, needed - before, length)?);
            for index in before - needed..0 {
                items.push(self.item_at(source, index)?);
            }
        }
        self.complete_with(Form::Tuple, &items)
    }

    /// A list of all items but some at each end.
    fn middle(&mut self, sequence: Item, before: i64, after: i64, length: Value) -> Flow<Item> {
        if let Some(items) = self.fixed_items(sequence) {
            return Ok(self.create(Form::List, items[before as usize..items.len() - after as usize].to_vec()));
        }
        let none = self.none();
        let args = [self.real(sequence)?, self.int(before), self.add_int(length, -after), self.real(none)?];
        let part = self.infallible("operator.getslice", &args);
        let is_list = self.is(sequence, Tag::List);
        Ok(if is_list { part } else { self.infallible("list", &[part]) }.into())
    }
}
