//! Single numbers of any type, Python's and NumPy's.

use augury_abi::{Element, Field, Species, Tag, Tags};
use augury_ir::generic::{Binary, Comparison};
use augury_ir::shape::Form;
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::Cause;
use pyo3::prelude::*;
use pyo3::types::PyComplex;

use super::ufuncs::{Manner, Ufunc};
use crate::state::Item;
use crate::{Flow, Specializer};

/// The type of a number. Python's own are *weak*: they take on the type of a NumPy operand of their sort.
#[derive(Clone, Copy, PartialEq)]
pub struct Class {
    pub element: Element,
    pub is_weak: bool,
}

#[derive(Clone, Copy)]
pub struct Number {
    pub class: Class,
    pub real: Value,
    pub imag: Option<Value>,
}

impl From<Element> for Class {
    fn from(element: Element) -> Class {
        Class { element, is_weak: false }
    }
}

impl Number {
    pub fn new(element: Element, real: Value) -> Number {
        Number { class: element.into(), real, imag: None }
    }

    pub fn parts(self) -> impl Iterator<Item = Value> {
        [self.real].into_iter().chain(self.imag)
    }
}

const INTS: Tags = Tags::of(&[Tag::Int, Tag::Int64]);
const NUMBERS: Tags = INTS.union(Tags::of(&[Tag::Bool, Tag::NumpyBool, Tag::Float, Tag::Float64]));

impl Specializer<'_, '_> {
    /// The item as a number, after the paths on which it has another type have been split off.
    pub(crate) fn number(&mut self, item: Item) -> Flow<Option<Number>> {
        if let Some(&Form::Scalar { element, or: Some(_) }) = self.form(item) {
            self.speculate(item)?;
            self.pick(item, element.tag())?;
        }
        let class = match self.species(item)? {
            Some(Species::Scalar(element)) => element.into(),
            Some(Species::Complex) => Class { element: Element::Complex128, is_weak: true },
            Some(_) => return Ok(None),
            None => {
                self.speculate(item)?;
                let tag = if Tags::ANY.is_within(self.tags(item)) { None } else { self.pick(item, NUMBERS)? };
                let element = match tag {
                    Some(Tag::Bool | Tag::NumpyBool) => Element::Bool,
                    Some(Tag::Int | Tag::Int64) => Element::Int64,
                    Some(_) => Element::Float64,
                    None => return Ok(None),
                };
                Class { element, is_weak: tag != Some(element.tag()) }
            }
        };
        Ok(Some(self.number_of_class(item, class)))
    }

    /// As `number`, where it makes no difference whether it is this element or Python's number of the same value.
    pub(super) fn number_like(&mut self, item: Item, like: Element) -> Flow<Option<Number>> {
        match self.form(item) {
            Some(&Form::Scalar { element, .. }) if element == like => Ok(Some(self.number_of_class(item, like.into()))),
            _ => self.number(item),
        }
    }

    pub(super) fn number_of_class(&mut self, item: Item, class: Class) -> Number {
        let constant = self.constant(item).and_then(|(_, object)| object.cast_into_exact::<PyComplex>().ok());
        let constant = constant
            .map(|number| [number.real(), number.imag()])
            .filter(|parts| !parts.iter().any(|part| part.is_nan()));
        let kind = Kind::of(class.element);
        let mut part = |index: u8| match (self.parts(item), self.leaf(item), constant) {
            (Some((_, _, fields)), ..) => self.unwrap(fields[usize::from(index)]),
            (.., Some(parts)) => self.float(parts[usize::from(index)]),
            (_, Some(value), _) if self.is(item, Tag::Object) => self.field(value, Field::Number(index), kind),
            (_, Some(value), _) if !self.is(item, Tag::Bool | Tag::Int | Tag::Float) => {
                self.emit(Op::Bits, &[value], kind)
            }
            _ => self.unwrap(item),
        };
        Number { class, real: part(0), imag: class.element.is_complex().then(|| part(1)) }
    }

    pub(crate) fn number_as_item(&mut self, number: Number) -> Item {
        match number.class {
            Class { element, is_weak: false } => self.create(Form::Scalar { element, or: None }, number.parts()),
            _ if number.imag.is_some() => self.create(Form::Complex, number.parts()),
            _ => number.real.into(),
        }
    }

    /// The same number as another value, so that a NaN does not share its identity.
    pub(super) fn copy_of(&mut self, value: Value) -> Value {
        if self.function.kind(value) != Kind::Float || self.function.literal(value).is_some() {
            return value;
        }
        let bits = self.emit(Op::Reinterpret, &[value], Kind::Int);
        self.emit(Op::Reinterpret, &[bits], Kind::Float)
    }

    /// The value of an int, Python's or NumPy's.
    pub(crate) fn index(&mut self, item: Item) -> Flow<Option<Value>> {
        // No profile has looked inside a tuple or a slice.
        if self.operand_position(item).is_none() && self.leaf(item).is_some() && self.tags(item).overlaps(INTS) {
            let is_int = self.has_tag(item, INTS);
            self.require(is_int)?;
            self.assume(item, INTS);
        }
        let number = match self.form(item) {
            Some(&Form::Scalar { element, .. }) => self.number_like(item, element)?,
            None if self.is(item, INTS) => Some(self.number_of_class(item, Element::Int64.into())),
            _ => self.number(item)?,
        };
        let number = number.filter(|number| number.class.element.is_int());
        Ok(number.map_or(Ok(None), |number| self.cast(number, Element::Int64, false))?.map(|number| number.real))
    }

    /// The operands of an operation, if all are numbers.
    pub(super) fn operands(&mut self, items: &[Item]) -> Flow<Option<Vec<Number>>> {
        let is_unsure = |item| matches!(self.form(item), Some(Form::Scalar { or: Some(_), .. }));
        let mut order: Vec<_> = (0..items.len()).collect();
        order.sort_by_key(|&index| is_unsure(items[index]));
        let mut numbers: Vec<Option<Number>> = vec![None; items.len()];
        for index in order {
            numbers[index] = match numbers.iter().flatten().find(|number| !number.class.is_weak) {
                Some(other) => self.number_like(items[index], other.class.element)?,
                None => self.number(items[index])?,
            };
            if numbers[index].is_none() {
                break;
            }
        }
        Ok(numbers.into_iter().collect())
    }

    /// An operator on numbers of which one is NumPy's, or complex.
    pub(super) fn operate_on_numbers(&mut self, ufunc: Ufunc, items: &[Item]) -> Flow<Option<Item>> {
        let Some(numbers) = self.operands(items)? else { return Ok(None) };
        let result = match numbers.iter().any(|number| number.imag.is_some()) {
            true => self.operate_on_complex(ufunc, &numbers)?,
            false if numbers.iter().all(|number| number.class.is_weak) => None,
            false if ufunc == Ufunc::Binary(Binary::Power) => self.scalar_power(numbers[0], numbers[1])?,
            false => self.apply_to_numbers(ufunc, &numbers, Manner::Operator)?,
        };
        Ok(result.map(|number| self.number_as_item(number)))
    }

    /// Compares two items of which one may be a NumPy scalar.
    pub(crate) fn compare_scalars(&mut self, comparison: Comparison, items: &[Item]) -> Flow<Option<Value>> {
        if self.path.is_past_inline || !items.iter().any(|&item| self.may_have_species(item)) {
            return Ok(None);
        }
        let result = self.operate_on_numbers(Ufunc::Compare(comparison), items)?;
        result.map(|result| self.truth(result)).transpose()
    }

    /// `min` or `max` of NumPy's ints of one type.
    pub(crate) fn extreme_of_scalars(&mut self, beats: Comparison, items: &[Item]) -> Flow<Option<Item>> {
        if self.path.is_past_inline || !items.iter().all(|&item| self.may_have_species(item)) {
            return Ok(None);
        }
        let numbers = items.iter().map(|&item| self.number(item)).collect::<Flow<Option<Vec<_>>>>()?;
        let are_alike = |all: &Vec<Number>| all.iter().all(|it| it.class == all[0].class && it.class.element.is_int());
        let best = numbers.filter(are_alike).into_iter().flatten().reduce(|best, rival| {
            let wins = self.compare_as(best.class.element, beats, rival.real, best.real);
            Number { real: self.select(wins, rival.real, best.real), ..best }
        });
        Ok(best.map(|best| self.number_as_item(best)))
    }

    /// The truth of an item that is a number with a species.
    pub(crate) fn truth_of_number(&mut self, item: Item) -> Flow<Option<Value>> {
        let number = match self.form(item) {
            Some(&Form::Scalar { element, .. }) => self.number_like(item, element)?,
            _ if self.may_have_species(item) => self.number(item)?,
            _ => None,
        };
        Ok(number.map(|number| self.is_nonzero(number)))
    }

    pub(super) fn is_nonzero(&mut self, number: Number) -> Value {
        let no = self.bool(false);
        number.parts().fold(no, |any, part| {
            let is_bool = self.function.kind(part) == Kind::Bool;
            let this = if is_bool { part } else { self.compare_with(Comparison::NotEqual, part, 0) };
            self.or(any, this)
        })
    }

    /// A condition under which NumPy neither warns nor raises. Only an error that is caught is worth a slow path.
    pub(super) fn expect(&mut self, condition: Value) -> Flow {
        match self.path.sweep {
            Some(super::sweeps::Pass::Trusting) => Ok(()),
            None if self.is_caught() && self.site().raised.get() > 0 => self.require(condition),
            _ => self.guard(condition, Cause::Check),
        }
    }

    pub(super) fn expect_between(&mut self, value: Value, low: i64, high: i64) -> Flow {
        let is_within = match (low, high) {
            (i64::MIN, i64::MAX) => return Ok(()),
            (_, i64::MAX) => self.compare_with(Comparison::GreaterOrEqual, value, low),
            _ => self.is_between(value, low, high),
        };
        self.expect(is_within)
    }
}
