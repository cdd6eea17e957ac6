//! What `collections.Counter` adds to a dict.

use super::dict::insert_all;
use super::reductions::{SUMS, sum};
use super::sorting::sorted_positions;
use crate::compare::less;
use crate::model::{Maybe, Models};
use crate::models::number::operators::{add, subtract};
use crate::number::NUMBER;
use crate::{Failure, Iterable, List, Mapping, Outcome, Tag, Tuple, Value, containers};

pub(super) fn declare(models: &mut Models) {
    let counter = Tag::Counter;
    models.add("collections.Counter(iterable=None, /)", new).returns(counter);
    models.add("collections.Counter.most_common(self, n=None)", most_common).takes(0, counter);
    models.add("collections.Counter.total(self, /)", total).takes(0, counter).returns(SUMS);
    models.add("collections.Counter.update(self, iterable, /)", update).takes(0, counter).mutates();
    models.add("collections.Counter.subtract(self, iterable, /)", take_away).takes(0, counter).mutates();
    models.add("operator.getitem(counter, key, /)", count_of).takes(0, counter);
    models.add("operator.delitem(counter, key, /)", delete).takes(0, counter).mutates();

    macro_rules! multiset_operators {
        ($($signature:literal $shared:expr, $only_right:expr;)*) => {$(
            models.add($signature, |a, b| combine(a, b, $shared, $only_right)).takes(0, counter).takes(1, counter).returns(counter);
        )*};
    }
    multiset_operators! {
        "operator.add(a, b, /)" add, |count| Ok(count.clone());
        "operator.sub(a, b, /)" subtract, |count| subtract(&0.into(), count);
        "operator.or_(a, b, /)" |a, b| Ok(if less(a, b)? { b } else { a }.clone()), |count| Ok(count.clone());
        "operator.and_(a, b, /)" |a, b| Ok(if less(a, b)? { a } else { b }.clone()), |_| Ok(0.into());
    }
}

fn new(Maybe(source): Maybe<Option<Iterable>>) -> Outcome<Mapping> {
    let Some(source) = source.flatten() else { return Ok(Mapping::new(Tag::Counter, Value::NONE, 0)) };
    if let Some(mapping) = Mapping::of(source.value()) {
        return mapping.copy_as(Tag::Counter, Value::NONE);
    }
    let counter = Mapping::new(Tag::Counter, Value::NONE, containers::len(source.value()).unwrap_or(8).min(64));
    let increment = |count: Option<&Value>| Ok((count.and_then(Value::as_int).unwrap_or(0) + 1).into());
    source.iter()?.try_for_each(|item| counter.update(&item, increment))?;
    Ok(counter)
}

fn count_of(counter: &Mapping, key: &Value) -> Outcome<Value> {
    Ok(counter.get(key)?.unwrap_or(0.into()))
}

fn delete(counter: &Mapping, key: &Value) -> Outcome<()> {
    counter.remove(key).map(drop)
}

fn total(counter: &Mapping) -> Outcome<Value> {
    sum(counter.iter().map(|(_, count)| count), 0.into())
}

fn most_common(counter: &Mapping, Maybe(wanted): Maybe<Option<i64>>) -> Outcome<List> {
    let (keys, counts): (Vec<_>, Vec<_>) = counter.iter().unzip();
    let wanted = wanted.flatten().map_or(usize::MAX, |wanted| wanted.max(0) as usize);
    let positions = sorted_positions(&counts, true)?.into_iter().take(wanted);
    Ok(positions.map(|position| Tuple::from_iter([keys[position].clone(), counts[position].clone()])).collect())
}

fn update(counter: &Mapping, source: Iterable) -> Outcome<()> {
    match Mapping::of(source.value()) {
        Some(other) if counter.is_empty() => insert_all(counter, other),
        _ => adjust(counter, source, add),
    }
}

fn take_away(counter: &Mapping, source: Iterable) -> Outcome<()> {
    adjust(counter, source, subtract)
}

/// Works out all new counts before it stores any.
fn adjust(counter: &Mapping, source: Iterable, apply: fn(&Value, &Value) -> Outcome<Value>) -> Outcome<()> {
    let changes = new(Maybe(Some(Some(source))))?;
    for (key, change) in changes.iter() {
        let count = count_of(counter, &key)?;
        // CPython counts one by one, which for a float rounds differently.
        if count.as_int().is_none() || change.as_int().is_none() {
            return Err(Failure::Decline);
        }
        changes.insert(&key, apply(&count, &change)?)?;
    }
    insert_all(counter, &changes)
}

/// The positive counts that `shared` gives for the keys of `a`, and `only_right` for the other keys of `b`.
fn combine(
    a: &Mapping,
    b: &Mapping,
    shared: fn(&Value, &Value) -> Outcome<Value>,
    only_right: fn(&Value) -> Outcome<Value>,
) -> Outcome<Mapping> {
    for counter in [a, b] {
        counter.try_for_each(|_, count| if NUMBER.has(count.tag()) { Ok(()) } else { Err(Failure::Decline) })?;
    }
    let result = Mapping::new(Tag::Counter, Value::NONE, a.len());
    let keep = |key: &Value, count: Value| if less(&0.into(), &count)? { result.insert(key, count) } else { Ok(()) };
    a.try_for_each(|key, count| keep(key, shared(count, &count_of(b, key)?)?))?;
    b.try_for_each(|key, count| if a.contains(key)? { Ok(()) } else { keep(key, only_right(count)?) })?;
    Ok(result)
}
