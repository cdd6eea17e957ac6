//! Truth, identity, equality and membership.

use augury_abi::{Tag, Tags};
use augury_ir::generic::Comparison;
use augury_ir::shape::{Form, View};
use augury_ir::typed::{Kind, Op, Value};
use augury_ir::unit::Literal;
use pyo3::prelude::*;

use super::numbers::NUMBERS;
use crate::state::Item;
use crate::{Flow, Specializer};

/// The types that equal no string, and do not mind being asked.
const NEVER_TEXT: Tags = NUMBERS.union(Tags::of(&[Tag::None, Tag::Big, Tag::List, Tag::Tuple, Tag::Dict]));
const LONGEST_INLINE_TEXT: usize = 64;

impl Specializer<'_, '_> {
    pub(crate) fn known_truth(&self, item: Item) -> Option<bool> {
        match (self.literal_in(item), self.parts(item)) {
            _ if self.is(item, Tag::None) => Some(false),
            (Some(Literal::Bool(truth)), _) => Some(truth),
            (Some(Literal::Int(number)), _) => Some(number != 0),
            (Some(Literal::Float(bits)), _) => Some(f64::from_bits(bits) != 0.0),
            (Some(Literal::Constant { id, .. }), _) if self.is(item, Tag::Str | Tag::Tuple) => {
                self.object(id).is_truthy().ok()
            }
            (_, Some((_, Form::Tuple | Form::List | Form::Dict(_), fields))) => Some(!fields.is_empty()),
            (_, Some((_, Form::Frozen(piece), _))) if piece.tag != Tag::Object => {
                self.frozen_length(item).map(|it| it > 0)
            }
            (_, Some((_, Form::Function { .. } | Form::Method(_) | Form::Bound { .. }, _))) => Some(true),
            _ => None,
        }
    }

    pub(crate) fn truth(&mut self, item: Item) -> Flow<Value> {
        if let Some(truth) = self.known_truth(item) {
            return Ok(self.bool(truth));
        }
        if let Some(truth) = self.truth_of_number(item)? {
            return Ok(truth);
        }
        self.speculate(item)?;
        let inline = if self.tags(item) == Tags::ANY {
            Tags::EMPTY
        } else {
            NUMBERS | Tag::None | Tag::Str | Tag::List | Tag::Tuple | Tag::Match
        };
        let size = match self.pick(item, inline)? {
            Some(Tag::None) => return Ok(self.bool(false)),
            Some(Tag::Match) => return Ok(self.bool(true)),
            Some(Tag::Bool) => return Ok(self.unwrap(item)),
            Some(Tag::Int | Tag::Float) => self.unwrap(item),
            Some(Tag::Str) => self.text_size(item),
            Some(_) => self.length(item)?,
            None => {
                return self
                    .call_model("operator.truth", &[item], &[])?
                    .map_or_else(|| self.generic_here("an object decides whether it is true"), Ok);
            }
        };
        Ok(self.compare_with(Comparison::NotEqual, size, 0))
    }

    /// The length of a string in bytes.
    pub(super) fn text_size(&mut self, text: Item) -> Value {
        let text = self.leaf(text).expect("a string is a leaf");
        self.emit(Op::Payload, &[text], Kind::Int)
    }

    pub(super) fn is_same(&mut self, left: Item, right: Item) -> Flow {
        match self.same_object(left, right) {
            Some(same) => self.complete(same),
            None => self.by_model("operator.is_", &[left, right]),
        }
    }

    /// `is`, where that has an inline form.
    pub(crate) fn same_object(&mut self, left: Item, right: Item) -> Option<Value> {
        let is_unique = |this: &Self, item| this.form(item).is_some_and(Form::has_identity);
        let is_marker = |this: &Self, item| this.is(item, Tag::Object) && this.form(item).is_none();
        Some(match (self.leaf(left), self.leaf(right)) {
            _ if !self.tags(left).overlaps(self.tags(right)) => self.bool(false),
            (None, None) if self.current(left) == self.current(right) => self.bool(true),
            _ if is_unique(self, left) || is_unique(self, right) => self.bool(false),
            _ if self.is(right, Tag::None) => self.has_tag(left, Tag::None),
            _ if self.is(left, Tag::None) => self.has_tag(right, Tag::None),
            (Some(a), Some(b)) if is_marker(self, left) || is_marker(self, right) => {
                match (self.function.literal(a), self.function.literal(b)) {
                    (Some(a), Some(b)) => self.bool(a == b),
                    _ => self.emit(Op::SameObject, &[a, b], Kind::Bool),
                }
            }
            (Some(a), Some(b)) if self.function.root(a) == self.function.root(b) => self.bool(true),
            _ if self.is(left, Tag::Bool) && self.is(right, Tag::Bool) => {
                let (a, b) = (self.unwrap(left), self.unwrap(right));
                self.compare(Comparison::Equal, a, b)
            }
            _ => return None,
        })
    }

    pub(super) fn comparison(&mut self, comparison: Comparison, left: Item, right: Item) -> Flow {
        if let Some(result) = self.compare_numbers(comparison, left, right)? {
            return self.complete(result);
        }
        if !matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            return self.by_model(comparison.model(), &[left, right]);
        }
        let mut is_equal = self.equals_text(left, right).or_else(|| self.equals_text(right, left));
        if is_equal.is_none() && self.is(left, Tag::Str) && self.is(right, Tag::Str) {
            let texts = self.all_real(&[left, right])?;
            is_equal = Some(self.infallible("operator.eq", &texts));
        }
        let Some(is_equal) = is_equal else { return self.by_model(comparison.model(), &[left, right]) };
        let result = if comparison == Comparison::Equal { is_equal } else { self.not(is_equal) };
        self.complete(result)
    }

    /// Whether `item` equals `constant`, if that is a short string and the item's types are plain.
    fn equals_text(&mut self, item: Item, constant: Item) -> Option<Value> {
        let text = self
            .known_text(constant)
            .filter(|text| text.len() <= LONGEST_INLINE_TEXT && self.is(item, NEVER_TEXT | Tag::Str))?;
        Some(match (self.known_text(item), self.leaf(item)) {
            (Some(other), _) => self.bool(other == text),
            (_, Some(value)) if self.tags(item).has(Tag::Str) => {
                self.emit(Op::IsText(text.into()), &[value], Kind::Bool)
            }
            _ => self.bool(false),
        })
    }

    pub(super) fn contains(&mut self, container: Item, item: Item) -> Flow {
        if let Some(entry) = self.virtual_entry(container, item) {
            let is_there = self.bool(entry.is_some());
            return self.complete(is_there);
        }
        let found = match self.parts(container) {
            Some((_, Form::View(View::Keys), mapping)) => {
                return self.by_model("operator.contains", &[mapping[0], item]);
            }
            Some((_, Form::Range, bounds))
                if self.known_int(bounds[2]) == Some(1) && self.numbers(&[item])? == Some(false) =>
            {
                let [start, stop, number] = [bounds[0], bounds[1], item].map(|item| self.convert(item, Kind::Int));
                let (is_above, is_below) = (
                    self.compare(Comparison::LessOrEqual, start, number),
                    self.compare(Comparison::Less, number, stop),
                );
                Some(self.and(is_above, is_below))
            }
            _ => self.is_among_constants(container, item)?,
        };
        match found {
            Some(found) => self.complete(found),
            None => self.by_model("operator.contains", &[container, item]),
        }
    }

    /// Membership in a few constant strings or ints.
    fn is_among_constants(&mut self, container: Item, item: Item) -> Flow<Option<Value>> {
        let Some(members) = self.fixed_items(container).filter(|members| members.len() <= 8) else { return Ok(None) };
        self.speculate(item)?;
        let mut found = self.bool(false);
        for member in members {
            let is_equal = match self.known_int(member).filter(|_| self.is(item, Tag::Int)) {
                Some(known) => {
                    let number = self.unwrap(item);
                    Some(self.compare_with(Comparison::Equal, number, known))
                }
                None => self.equals_text(item, member),
            };
            let Some(is_equal) = is_equal else { return Ok(None) };
            found = self.or(found, is_equal);
        }
        Ok(Some(found))
    }
}
