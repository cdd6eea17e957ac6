//! `set` and `frozenset`.
//!
//! The order of a result depends on which operand is walked, and on when the table grows. Each operation here takes
//! the same way as CPython's, also where another would be shorter.

use crate::compare::is_same;
use crate::containers::{SetTable, Slot};
use crate::hash::hash;
use crate::model::{Maybe, Model, Models};
use crate::number::NUMBER;
use crate::{Dict, Failure, Iterable, Outcome, Sequence, Set, Tag, Value};

pub(super) fn declare(models: &mut Models) {
    let set = Tag::Set;
    models.add("set.build(*items)", |items| Set::from_items(Tag::Set, items)).returns(set).internal();
    models.add("set(iterable=(), /)", |source| convert(source, Tag::Set)).returns(set);
    models.add("frozenset(iterable=(), /)", |source| convert(source, Tag::FrozenSet)).returns(Tag::FrozenSet);
    models.add("operator.contains(set, item, /)", Set::contains);

    macro_rules! shared {
        ($($name:literal $tag:ident),*) => {$(
            let tag = Tag::$tag;
            models.add(concat!($name, ".copy(self, /)"), copy).takes(0, tag).returns(tag);
            models.add(concat!($name, ".isdisjoint(self, other, /)"), is_disjoint).takes(0, tag);
            models.add(concat!($name, ".issubset(self, other, /)"), |a: &Set, b| a.is_subset(&as_set(b)?)).takes(0, tag);
            models.add(concat!($name, ".issuperset(self, other, /)"), |a: &Set, b| as_set(b)?.is_subset(a)).takes(0, tag);
            let combinations: [Declare; 4] = [
                |models| models.add(concat!($name, ".union(self, /, *others)"), union),
                |models| models.add(concat!($name, ".intersection(self, /, *others)"), intersect_all),
                |models| models.add(concat!($name, ".difference(self, /, *others)"), subtract_all),
                |models| models.add(concat!($name, ".symmetric_difference(self, other, /)"), symmetric_difference),
            ];
            for declare in combinations {
                declare(models).takes(0, tag).takes(1, Iterable::TAGS).returns(tag);
            }
        )*};
    }
    shared!("set" Set, "frozenset" FrozenSet);

    let operators: [Declare; 4] = [
        |models| models.add("operator.or_(a, b, /)", |a, b| union(a, std::slice::from_ref(b))),
        |models| models.add("operator.and_(a, b, /)", |a, b| intersection(a, b).map(|table| like(a, table))),
        |models| models.add("operator.sub(a, b, /)", |a, b| difference(a, b).map(|table| like(a, table))),
        |models| models.add("operator.xor(a, b, /)", symmetric_difference),
    ];
    for declare in operators {
        for tag in Set::TAGS.iter() {
            declare(models).takes(0, tag).takes(1, Set::TAGS).returns(tag);
        }
    }

    let changes: [Declare; 9] = [
        |models| models.add("set.add(self, element, /)", Set::add),
        |models| models.add("set.discard(self, element, /)", |set: &Set, key| set.discard(key).map(drop)),
        |models| models.add("set.remove(self, element, /)", remove),
        |models| models.add("set.pop(self, /)", |set: &Set| set.change(|table| table.pop().ok_or(Failure::KeyError))),
        |models| models.add("set.clear(self, /)", |set| replace(set, SetTable::default())),
        |models| models.add("set.update(self, other, /)", update),
        |models| models.add("set.intersection_update(self, other, /)", intersect_in_place),
        |models| models.add("set.difference_update(self, other, /)", subtract_in_place),
        |models| models.add("set.symmetric_difference_update(self, other, /)", toggle_in_place),
    ];
    for declare in changes {
        declare(models).takes(0, set).mutates();
    }
    let in_place: [Declare; 4] = [
        |models| models.add("operator.ior(a, b, /)", |a: &Set, b| update(a, b).map(|()| a.clone())),
        |models| models.add("operator.iand(a, b, /)", |a: &Set, b| intersect_in_place(a, b).map(|()| a.clone())),
        |models| models.add("operator.isub(a, b, /)", |a: &Set, b| subtract_in_place(a, b).map(|()| a.clone())),
        |models| models.add("operator.ixor(a, b, /)", |a: &Set, b| toggle_in_place(a, b).map(|()| a.clone())),
    ];
    for declare in in_place {
        declare(models).takes(0, set).takes(1, Set::TAGS).returns(set).mutates();
    }
}

/// Declares one of several models that are narrowed alike.
type Declare = fn(&mut Models) -> &mut Model;

fn like(set: &Set, table: SetTable) -> Set {
    Set::new(set.value().tag(), table)
}

fn iterable(value: &Value) -> Outcome<Iterable<'_>> {
    Iterable::of(value).ok_or(Failure::Decline)
}

/// Visits each item with its hash.
#[inline]
fn for_each(source: Iterable, mut visit: impl FnMut(&Value, i64) -> Outcome<()>) -> Outcome<()> {
    match Set::of(source.value()) {
        Some(set) => match set.native_table() {
            Some(table) => table.live_slots().try_for_each(|slot| visit(&slot.key, slot.hash)),
            None => set.live_slots().try_for_each(|(_, Slot { key, hash })| visit(&key, hash)),
        },
        None if Sequence::of(source.value()).is_some() => {
            source.items()?.iter().try_for_each(|item| visit(item, hash(item)?))
        }
        None => source.iter()?.try_for_each(|item| visit(&item, hash(&item)?)),
    }
}

fn add_all(table: &mut SetTable, source: Iterable) -> Outcome<()> {
    if let Some(other) = Set::of(source.value()).and_then(Set::native_table) {
        return table.merge_native(other);
    }
    if let Some(set) = Set::of(source.value()) {
        return table.merge(set.shape(), set.live_slots());
    }
    if let Some(dict) = Dict::of(source.value()) {
        table.reserve(dict.len());
    }
    for_each(source, |key, hash| table.add(key, hash))
}

fn remove_all(table: &mut SetTable, source: Iterable) -> Outcome<()> {
    for_each(source, |key, hash| table.discard(key, hash).map(drop))?;
    table.tidy();
    Ok(())
}

/// `source` must have no item twice.
fn toggle_all(table: &mut SetTable, source: Iterable) -> Outcome<()> {
    for_each(source, |key, hash| if table.discard(key, hash)? { Ok(()) } else { table.add(key, hash) })
}

fn table_of(source: &Value) -> Outcome<SetTable> {
    let mut table = SetTable::default();
    add_all(&mut table, iterable(source)?).map(|()| table)
}

fn as_set(source: Iterable) -> Outcome<Set> {
    Set::of(source.value()).map_or_else(|| Ok(Set::new(Tag::Set, table_of(source.value())?)), |set| Ok(set.clone()))
}

fn convert(Maybe(source): Maybe<Iterable>, tag: Tag) -> Outcome<Set> {
    match source {
        None => Ok(Set::new(tag, SetTable::default())),
        Some(source) if tag == Tag::FrozenSet && source.value().tag() == tag => as_set(source),
        Some(source) => Ok(Set::new(tag, table_of(source.value())?)),
    }
}

fn copy(set: &Set) -> Outcome<Set> {
    convert(Maybe(Iterable::of(set.value())), set.value().tag())
}

fn is_disjoint(set: &Set, other: Iterable) -> Outcome<bool> {
    let (searched, walked) = searched_and_walked(set, other)?;
    for item in walked.iter()? {
        if searched.contains(&item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Of two sets, the smaller is walked.
fn searched_and_walked<'a>(set: &'a Set, other: Iterable<'a>) -> Outcome<(&'a Set, Iterable<'a>)> {
    Ok(match Set::of(other.value()) {
        Some(larger) if larger.len() > set.len() => (larger, iterable(set.value())?),
        _ => (set, other),
    })
}

fn union(set: &Set, others: &[Value]) -> Outcome<Set> {
    let mut table = table_of(set.value())?;
    let mut others = others.iter().filter(|other| !is_same(other, set.value()));
    others.try_for_each(|other| add_all(&mut table, iterable(other)?))?;
    Ok(like(set, table))
}

fn intersection(set: &Set, other: Iterable) -> Outcome<SetTable> {
    if is_same(set.value(), other.value()) {
        return table_of(set.value());
    }
    let (searched, walked) = searched_and_walked(set, other)?;
    let mut table = SetTable::default();
    for_each(walked, |key, hash| if searched.contains_hashed(key, hash)? { table.add(key, hash) } else { Ok(()) })?;
    Ok(table)
}

fn intersect_all(set: &Set, others: &[Value]) -> Outcome<Set> {
    if others.is_empty() {
        return union(set, others);
    }
    others.iter().try_fold(set.clone(), |result, other| Ok(like(set, intersection(&result, iterable(other)?)?)))
}

fn difference(set: &Set, other: Iterable) -> Outcome<SetTable> {
    let (other_set, other_dict) = (Set::of(other.value()), Dict::of(other.value()));
    let other_len = other_set.map(Set::len).or(other_dict.map(|dict| dict.len()));
    if other_len.is_none_or(|other_len| set.len() / 4 > other_len) {
        let mut table = table_of(set.value())?;
        return remove_all(&mut table, other).map(|()| table);
    }
    let mut table = SetTable::default();
    for (_, Slot { key, hash }) in set.live_slots() {
        let is_in_set = other_set.map_or(Ok(false), |other| other.contains_hashed(&key, hash))?;
        if !is_in_set && !other_dict.map_or(Ok(false), |other| other.contains(&key))? {
            table.add(&key, hash)?;
        }
    }
    Ok(table)
}

fn subtract_all(set: &Set, others: &[Value]) -> Outcome<Set> {
    let Some((first, rest)) = others.split_first() else { return union(set, others) };
    let mut table = difference(set, iterable(first)?)?;
    rest.iter().try_for_each(|other| remove_all(&mut table, iterable(other)?))?;
    Ok(like(set, table))
}

fn symmetric_difference(set: &Set, other: Iterable) -> Outcome<Set> {
    let mut table = table_of(other.value())?;
    toggle_all(&mut table, iterable(set.value())?)?;
    Ok(like(set, table))
}

fn remove(set: &Set, key: &Value) -> Outcome<()> {
    if set.discard(key)? { Ok(()) } else { Err(Failure::KeyError) }
}

fn replace(set: &Set, new: SetTable) -> Outcome<()> {
    set.change(|table| Ok(table.replace_slots(new))).map(drop)
}

/// Declines unless every item of `other` can be compared with those of `set` and with its fellows, so that a change
/// cannot fail halfway.
fn check_comparable(set: &Set, other: Iterable) -> Outcome<()> {
    let mut fellows = SetTable::default();
    let mut has_only_scalars = true;
    for_each(other, |key, hash| {
        has_only_scalars &= (NUMBER | Tag::Str | Tag::None).has(key.tag());
        set.contains_hashed(key, hash).map(drop)
    })?;
    if has_only_scalars { Ok(()) } else { for_each(other, |key, hash| fellows.add(key, hash)) }
}

fn update(set: &Set, other: Iterable) -> Outcome<()> {
    if is_same(set.value(), other.value()) {
        return Ok(());
    }
    // This is how a display of constants is built.
    if set.shape().filled == 0 && set.native_table().is_some() && set.shape().slots == SetTable::MIN_SLOTS {
        return replace(set, table_of(other.value())?);
    }
    check_comparable(set, other)?;
    // The table of a hosted set cannot be made to grow ahead, as it must for these.
    if set.native_table().is_some() || (Set::TAGS | Tag::Dict).has(other.value().tag()) {
        return set.change(|table| add_all(table, other));
    }
    other.items()?.iter().try_for_each(|item| set.add(item))
}

fn intersect_in_place(set: &Set, other: Iterable) -> Outcome<()> {
    replace(set, intersection(set, other)?)
}

fn subtract_in_place(set: &Set, other: Iterable) -> Outcome<()> {
    if is_same(set.value(), other.value()) {
        return replace(set, SetTable::default());
    }
    check_comparable(set, other)?;
    set.change(|table| remove_all(table, other))
}

fn toggle_in_place(set: &Set, other: Iterable) -> Outcome<()> {
    if is_same(set.value(), other.value()) {
        return replace(set, SetTable::default());
    }
    let distinct = if Dict::of(other.value()).is_some() { other.value().clone() } else { as_set(other)?.into() };
    let distinct = iterable(&distinct)?;
    check_comparable(set, distinct)?;
    set.change(|table| toggle_all(table, distinct))
}
