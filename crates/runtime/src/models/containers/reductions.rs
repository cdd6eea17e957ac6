//! `sum`, `min`, `max`, `any` and `all`.

use super::sequence::builder_for;
use crate::compare::{less, truth};
use crate::model::{Maybe, Models};
use crate::models::number::operators::add;
use crate::number::{NUMBER, NUMPY, real};
use crate::{Failure, Iterable, List, Outcome, Tag, Tags, Value, host};

/// What a sum of numbers can be.
pub(super) const SUMS: Tags = Tags::of(&[Tag::Int, Tag::Big, Tag::Float, Tag::Float64, Tag::Int64]);

pub(super) fn declare(models: &mut Models) {
    let sum_numbers =
        |source: Iterable, Maybe(start): Maybe<&Value>| sum(source.iter()?, start.cloned().unwrap_or(0.into()));
    models.add("sum(iterable, /, start=0)", sum_numbers).takes(1, SUMS).returns(SUMS);
    models.add("sum(iterable, /, start)", join_lists);
    models.add("any(iterable, /)", |source| has_item(source, true));
    models.add("all(iterable, /)", |source| has_item(source, false).map(|has_false| !has_false));

    macro_rules! extremes {
        ($($name:literal $beats:expr),*) => {$(
            models.add(concat!($name, "(iterable, /, *, default=unset)"), |source: Iterable, Maybe(default): Maybe<&Value>| {
                let mut items = source.iter()?;
                let Some(first) = items.next() else { return default.cloned().ok_or(Failure::ValueError) };
                items.try_fold(first, |best, item| Ok(if $beats(&item, &best)? { item } else { best }))
            });
            let [int, float, text] = [Tag::Int, Tag::Float, Tag::Str].map(Tags::from);
            for tags in [int, float, text, int | float, NUMBER, NUMBER | NUMPY, Tags::ANY - Tag::Object] {
                models
                    .add(concat!($name, "(first, second, /, *others)"), |first, second, others| {
                        extreme(first, second, others, $beats)
                    })
                    .takes(0, tags)
                    .takes(1, tags)
                    .takes(2, tags)
                    .returns(tags);
            }
        )*};
    }
    extremes!("min" less, "max" greater);
}

#[inline]
fn greater(left: &Value, right: &Value) -> Outcome<bool> {
    less(right, left)
}

#[inline]
fn extreme(
    first: &Value,
    second: &Value,
    others: &[Value],
    beats: impl Fn(&Value, &Value) -> Outcome<bool>,
) -> Outcome<Value> {
    let better = |best, item| Ok(if beats(item, best)? { item } else { best });
    others.iter().try_fold(better(first, second)?, better).cloned()
}

fn has_item(source: Iterable, wanted_truth: bool) -> Outcome<bool> {
    for item in source.iter()? {
        if truth(&item)? == wanted_truth {
            return Ok(true);
        }
    }
    Ok(false)
}

/// CPython sums in up to three stages, and never goes back to an earlier one: while the total is a small int, while it
/// is a float, and in general. Only the second is compensated, so the stages show in the result.
pub(super) fn sum(mut items: impl Iterator<Item = Value>, mut total: Value) -> Outcome<Value> {
    if let Some(mut small) = total.as_int() {
        let overflowed =
            items.find(|item| item.as_int().and_then(|item| small.checked_add(item)).map(|sum| small = sum).is_none());
        total = overflowed.map_or(Ok(small.into()), |item| add_item(&small.into(), &item))?;
    }
    if let Some(start) = total.as_float() {
        let mut floats = FloatSum { total: start, error: 0.0 };
        let other = items.find(|item| floats.add(item).is_none());
        total = floats.finish().into();
        total = other.map_or(Ok(total.clone()), |item| add_item(&total, &item))?;
    }
    items.try_fold(total, |total, item| add_item(&total, &item))
}

fn add_item(total: &Value, item: &Value) -> Outcome<Value> {
    match item.tag() {
        tag if (NUMBER | NUMPY).has(tag) => add(total, item),
        Tag::None | Tag::Str if NUMBER.has(total.tag()) => Err(Failure::TypeError),
        _ => Err(Failure::Decline),
    }
}

/// Neumaier's summation.
struct FloatSum {
    total: f64,
    error: f64,
}

impl FloatSum {
    #[inline]
    fn add(&mut self, item: &Value) -> Option<()> {
        let term = match item.as_float() {
            Some(term) => term,
            // From 3.14, ints of any size are compensated too.
            None if host::get().minor_version >= 14 => {
                Some(item).filter(|item| Tags::INTEGER.has(item.tag())).and_then(|item| real(item).ok())?
            }
            None => {
                self.total += item.as_int()? as f64;
                return Some(());
            }
        };
        let sum = self.total + term;
        let (larger, smaller) = if self.total.abs() >= term.abs() { (self.total, term) } else { (term, self.total) };
        self.error += (larger - sum) + smaller;
        self.total = sum;
        Some(())
    }

    fn finish(self) -> f64 {
        let is_compensated = host::get().minor_version >= 12 && self.error != 0.0 && self.error.is_finite();
        if is_compensated { self.total + self.error } else { self.total }
    }
}

fn join_lists(source: Iterable, start: &List) -> Outcome<List> {
    let items = source.items()?;
    if items.is_empty() {
        return Ok(start.clone());
    }
    let lists = items.iter().map(List::of).collect::<Option<Vec<_>>>().ok_or(Failure::Decline)?;
    let mut result = builder_for(lists.iter().map(|list| list.len()).sum::<usize>() + start.len())?;
    result.extend(std::iter::once(start).chain(lists).flat_map(|list| list.iter()));
    Ok(result.finish())
}
