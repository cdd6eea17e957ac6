//! The items of arrays, and views of them.

use augury_abi::{Container, Element, Layout, Species, Tag};
use augury_ir::generic::Comparison;
use augury_ir::shape::Form;
use augury_ir::typed::{IntOp, Kind, Op, Value};
use pyo3::prelude::*;

use super::numbers::{Class, Number};
use super::opening::Array;
use crate::state::Item;
use crate::{Flow, Specializer};

impl Specializer<'_, '_> {
    pub(super) fn get_array_item(&mut self, container: Item, key: Item) -> Flow<Option<Item>> {
        if let Some(Species::Array(of_key)) = self.species(key)? {
            return self.select_items(container, key, of_key);
        }
        match self.species(container)? {
            Some(Species::Array(_)) => {}
            Some(Species::Vec4) => return self.lane_of_vector(container, key),
            Some(_) => return Ok(None),
            // To a list or a string, NumPy's int is as good as Python's.
            None => {
                self.speculate(container)?;
                let is_sequence = self.is(container, Tag::List | Tag::Tuple | Tag::Str | Tag::Bytes);
                return match self.index(key)?.filter(|_| is_sequence) {
                    Some(index) => self.hand_over(|this| this.get_item(container, index.into())),
                    None => Ok(None),
                };
            }
        }
        let array = self.array(container)?.expect("it is one");
        self.subscript(&array, key)?.map(|part| self.part_as_item(part)).transpose()
    }

    pub(super) fn set_array_item(&mut self, container: Item, key: Item, value: Item) -> Flow<Option<Item>> {
        let Some(array) = self.array(container)?.filter(|array| self.may_write(array)) else { return Ok(None) };
        if let Some(Species::Array(Layout { element: Element::Bool, .. })) = self.species(key)? {
            return self.assign_where(&array, key, value);
        }
        let Some(part) = self.subscript(&array, key)? else { return Ok(None) };
        if !part.lengths.is_empty() {
            return self.assign(&part, value);
        }
        let Layout { container, element, .. } = array.layout;
        let is_taken = |number: &Number| {
            let Class { element: given, is_weak } = number.class;
            container.has_numpy_items() || given.is_int() || given == Element::Bool && is_weak || element.is_float()
        };
        let number = self.number_like(value, element)?.filter(is_taken);
        let Some(number) = number.map_or(Ok(None), |number| self.cast(number, element, false))? else {
            return Ok(None);
        };
        self.expect_writable(&array)?;
        self.compute_expressions()?;
        self.store(&array, part.data, number);
        Ok(Some(self.none()))
    }

    /// Code that is started over after an exit may not change what was there before.
    pub(super) fn may_write(&self, array: &Array) -> bool {
        !self.options.is_restartable || self.is_standalone() || self.is_newborn(array.owner)
    }

    /// The item at `position` of the first axis, which exists.
    pub(crate) fn array_item_at(&mut self, array: &Array, position: Value) -> Flow<Item> {
        let mut part = array.clone();
        part.data = self.moved(array.data, position, array.strides[0]);
        (part.lengths, part.strides) = (array.lengths[1..].to_vec(), array.strides[1..].to_vec());
        self.part_as_item(part)
    }

    fn part_as_item(&mut self, mut part: Array) -> Flow<Item> {
        if !part.lengths.is_empty() {
            let is_dense = |&axis: &usize| self.known_int(part.strides[axis]) == Some(part.layout.element.size());
            part.layout.dense_axis = [part.lengths.len() - 1, 0].into_iter().find(is_dense).map(|axis| axis as u8);
            (part.layout.rank, part.layout.width) = (part.lengths.len() as u8, 0);
            return Ok(self.view(part));
        }
        let mut number = self.load_number(&part, part.data);
        if !part.layout.container.has_numpy_items() {
            if part.layout.element == Element::UInt64 {
                self.expect_between(number.real, 0, i64::MAX)?;
            }
            number.class.is_weak = true;
        }
        Ok(self.number_as_item(number))
    }

    pub(super) fn load_number(&mut self, array: &Array, address: Value) -> Number {
        let element = array.layout.element;
        let mut load = |offset| {
            let address = self.add_int(address, offset);
            self.emit(Op::Load(element.part(), 0), &[array.owner, address], Kind::of(element))
        };
        Number { class: element.into(), real: load(0), imag: element.is_complex().then(|| load(element.size() / 2)) }
    }

    pub(super) fn store(&mut self, array: &Array, address: Value, number: Number) {
        let part = array.layout.element.part();
        for (index, value) in (0..).zip(number.parts()) {
            let address = self.add_int(address, index * part.size());
            self.emit_statement(Op::Store(part, 0), vec![array.owner, address, value]);
        }
        self.out.writes_arrays |= !self.is_newborn(array.owner);
        self.out.has_effects |= self.out.writes_arrays;
    }

    pub(super) fn moved(&mut self, address: Value, count: Value, stride: Value) -> Value {
        let distance = self.int_op(IntOp::Multiply, count, stride);
        self.int_op(IntOp::Add, address, distance)
    }

    /// What a key of ints, slices, `None` and `...` selects. One item has no lengths.
    fn subscript(&mut self, array: &Array, key: Item) -> Flow<Option<Array>> {
        let is_numpy = array.layout.container == Container::NumPy;
        let keys = self.fixed_items(key).filter(|_| is_numpy && self.is(key, Tag::Tuple)).unwrap_or(vec![key]);
        let is_ellipsis = |this: &Self, key| this.constant(key).is_some_and(|(_, key)| key.is(this.py.Ellipsis()));
        let ellipses = keys.iter().filter(|&&key| is_ellipsis(self, key)).count();
        let named = keys.iter().filter(|&&key| !self.is(key, Tag::None)).count() - ellipses;
        let Some(unnamed) = array.lengths.len().checked_sub(named).filter(|_| ellipses < 2 && keys.len() < 32) else {
            return Ok(None);
        };
        let mut axes = array.lengths.iter().copied().zip(array.strides.iter().copied());
        let (mut data, mut kept) = (array.data, Vec::new());
        for &key in &keys {
            if is_ellipsis(self, key) {
                kept.extend(axes.by_ref().take(unnamed));
            } else if self.is(key, Tag::None) {
                kept.push((self.int(1), self.int(0)));
            } else {
                let (length, stride) = axes.next().expect("the keys were counted");
                let first = match self.parts(key) {
                    Some((_, Form::Slice, bounds)) => self.slice(&bounds, length)?.map(|(first, count, step)| {
                        kept.push((count, self.int_op(IntOp::Multiply, stride, step)));
                        first
                    }),
                    _ => self.index(key)?.map(|index| self.position_within(index, length)).transpose()?,
                };
                let Some(first) = first else { return Ok(None) };
                data = self.moved(data, first, stride);
            }
        }
        let (lengths, strides): (Vec<_>, _) = kept.into_iter().chain(axes).unzip();
        let is_plain = if lengths.is_empty() { ellipses == 0 } else { is_numpy };
        Ok(is_plain.then(|| Array { data, lengths, strides, ..array.clone() }))
    }

    /// Until an index has been out of bounds, it is a bet that it does not count from the end.
    pub(super) fn position_within(&mut self, index: Value, length: Value) -> Flow<Value> {
        if self.is_standalone() {
            return self.position_alone(index, length);
        }
        let position = match self.known_int(index) {
            Some(..0) => self.int_op(IntOp::Add, index, length),
            None if self.site().is_slow.get() => self.emit(Op::FromStart, &[index, length], Kind::Int),
            _ => index,
        };
        let shared = self.known_int(position).filter(|&it| it >= 0).and_then(|it| self.shared_bounds_check(it, length));
        let exists = shared.unwrap_or_else(|| self.emit(Op::Below, &[position, length], Kind::Bool));
        self.expect(exists)?;
        Ok(position)
    }

    /// The first position of a slice, how many it has, and its step. NumPy gives an empty one the start 0 and the step 1.
    fn slice(&mut self, bounds: &[Item], length: Value) -> Flow<Option<(Value, Value, Value)>> {
        let step = if self.is(bounds[2], Tag::None) { Some(self.int(1)) } else { self.index(bounds[2])? };
        let Some(step) = step else { return Ok(None) };
        let (zero, one) = (self.int(0), self.int(1));
        let (rises, moves) =
            (self.compare_with(Comparison::Greater, step, 0), self.compare_with(Comparison::NotEqual, step, 0));
        self.expect(moves)?;
        self.expect_between(step, i32::MIN.into(), i32::MAX.into())?;
        let before = self.int(-1);
        let lowest = self.select(rises, zero, before);
        let highest = self.int_op(IntOp::Add, length, lowest);
        let mut ends = [self.select(rises, lowest, highest), self.select(rises, highest, lowest)];
        for (end, &bound) in ends.iter_mut().zip(bounds) {
            if !self.is(bound, Tag::None) {
                let Some(index) = self.index(bound)? else { return Ok(None) };
                let position = self.emit(Op::FromStart, &[index, length], Kind::Int);
                let position = self.better(Comparison::Greater, position, lowest);
                *end = self.better(Comparison::Less, position, highest);
            }
        }
        let count = self.range_length(&[ends[0].into(), ends[1].into(), step.into()])?;
        let has_items = self.compare_with(Comparison::Greater, count, 0);
        let step = if step == one { one } else { self.select(has_items, step, one) };
        Ok(Some((self.select(has_items, ends[0], zero), count, step)))
    }

    /// The lesser or the greater of two numbers, and otherwise the second.
    pub(super) fn better(&mut self, beats: Comparison, rival: Value, best: Value) -> Value {
        let wins = self.compare(beats, rival, best);
        self.select(wins, rival, best)
    }
}
